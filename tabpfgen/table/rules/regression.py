"""The terms and weights of a linear relation that holds in most rows, whatever the others hold.

References
----------
Rousseeuw and Van Driessen, Computing LTS regression for large data sets, DMKD 12 (2006).
"""

from typing import NamedTuple

import numpy as np

from tabpfgen._arrays import Floats
from tabpfgen.table.rules.evidence import DIRTY

# More rows fix the weights to more digits, and take longer.
FIT_ROWS = 600
# Up to this many columns, the search looks twice to see past wild cells.
_TRIMMED_COLUMNS = 200


class Fit(NamedTuple):
    """The weights of some columns and then of a constant, their standard errors, and the misfit."""

    terms: list[int]
    weights: Floats
    errors: Floats
    misfit: float


def correlations(x: Floats) -> tuple[Floats, Floats]:
    """Return the correlations, with far-off rows counting less, and the shares of missing cells."""
    is_missing = np.isnan(x)
    z = np.where(is_missing, 0, x)
    z = np.where(is_missing, 0, z - z.sum(0) / (~is_missing).sum(0).clip(1))
    z /= np.abs(z).mean(0) + 1e-300
    weights = 1 / (np.abs(z).max(1) / 6).clip(1)
    gram = _weighted_correlations(z, weights)
    if 5 * z.shape[1] < len(z) and z.shape[1] <= _TRIMMED_COLUMNS:
        # Dirty rows lie far out in the very directions in which the others do not vary.
        z = (z - z.mean(0)) / (z.std(0) + 1e-300)
        reach = (z @ np.linalg.inv(gram + 1e-4 * np.eye(len(gram))) * z).sum(1)
        gram = _weighted_correlations(z, weights * (reach <= np.quantile(reach, 1 - 3 * DIRTY)))
    return gram, is_missing.mean(0)


def _weighted_correlations(z: Floats, weights: Floats) -> Floats:
    z = (z - weights**2 @ z / (weights @ weights)) * weights[:, None]
    gram = z.T @ z
    # A column that no longer varies is related to nothing.
    spreads = np.where(np.diag(gram) > 1e-12, np.sqrt(np.diag(gram)), np.inf)
    gram = gram / spreads / spreads[:, None]
    np.fill_diagonal(gram, 1)
    return gram


def select_terms(gram: Floats, target: int, barred: list[int], most: int, n_rows: int) -> list[int]:
    """Add the column that explains most of the rest, for as long as chance would explain less."""
    left, shared, basis = np.diag(gram).copy(), gram[target].copy(), np.zeros((0, len(gram)))
    chosen: list[int] = []
    least = min((2 * np.log(len(gram)) + 8) / n_rows, 0.3)
    while len(chosen) < most and left[target] > 1e-13:
        gains = np.where(left > 1e-11, np.square(shared) / left.clip(1e-11), 0)
        gains[[target, *barred, *chosen]] = 0
        if gains[best := int(gains.argmax())] <= least * left[target]:
            break
        direction = (gram[best] - basis[:, best] @ basis) / np.sqrt(left[best])
        left, shared = left - direction**2, shared - direction * direction[target]
        basis = np.vstack([basis, direction])
        chosen.append(best)
    return chosen


def trimmed_fit(x: Floats, j: int, terms: list[int]) -> Fit | None:
    """Fit a column to the rows that it fits best, without the terms that add nothing there."""
    cells = x[:, [*terms, j]]
    cells = cells[~np.isnan(cells).any(1)][:FIT_ROWS]
    if len(cells) < 2 * len(terms) + 6:
        return trimmed_fit(x, j, terms[:-1]) if len(terms) > 1 else None
    centres = np.median(cells, axis=0)
    units = np.abs(cells - centres).mean(0) + 1e-300
    z = (cells - centres) / units
    a, y = np.column_stack([z[:, :-1], np.ones(len(z))]), z[:, -1]
    trust = 1 / (np.abs(z).max(1) / 3).clip(1)
    for _ in range(6):
        weighted = a * trust[:, None]
        inverse = np.linalg.inv(weighted.T @ weighted + 1e-12 * np.eye(a.shape[1]))
        weights = inverse @ (weighted.T @ (y * trust))
        misses = np.abs(y - a @ weights)
        misfit = np.partition(misses, kept := int(0.7 * len(y)))[kept] + 1e-11
        trust = (misses <= 2.5 * misfit) * 1.0
    errors = misfit * np.sqrt(np.abs(np.diag(inverse)))
    is_needed = np.abs(weights[:-1]) > 6 * errors[:-1] + 1e-9
    if not is_needed.all():
        needed = np.array(terms)[is_needed].tolist()
        return trimmed_fit(x, j, needed) if needed else None
    scale = units[-1] / np.r_[units[:-1], 1]
    return Fit(terms, weights * scale, errors * scale, float(misfit * units[-1]))
