"""Tables of customers and accounts: categories, flags, amounts and counts that act together."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

from pretraining.mechanisms import Array, log_uniform, standardize

type Levels = NDArray[np.int64]

_MAX_LEVELS = 32
_CATEGORY, _FLAG, _AMOUNT, _SPIKE, _COUNT, _MEASURE = range(6)


def business_table(rng: Generator, causes: Array, width: int) -> tuple[Array, Array]:
    """Turn standardized causes into columns, and return them with `width` scores for each row."""
    mix = rng.dirichlet([1.6, 1.2, 0.8, 0.6, 0.6, 1.1])
    kinds = rng.choice(len(mix), (causes.shape[1],), p=mix)
    drawn = [
        _column(rng, cause, kind) for cause, kind in zip(causes.T, kinds.tolist(), strict=True)
    ]
    x, levels = (np.column_stack(side) for side in zip(*drawn, strict=True))
    x = standardize(x.astype(float))
    weights = rng.lognormal(0, rng.uniform(0.4, 1.6), len(kinds))
    parents = np.argsort(-weights)[: int(log_uniform(rng, 3, 40))]
    is_number = kinds[parents] >= _AMOUNT
    # An amount acts through its own size or through its logarithm. Levels may have an order.
    trends = np.where(is_number & (rng.random() < 0.5), x[:, parents], causes[:, parents])
    for j in np.flatnonzero(~is_number):
        own = levels[:, parents[j]]
        trends[:, j] = (np.bincount(own, trends[:, j]) / np.bincount(own).clip(1))[own]
    levels, weights = levels[:, parents], weights[parents] / weights[parents].sum()
    steps = np.where(is_number, log_uniform(rng, 0.03, 1.2), log_uniform(rng, 0.3, 2))
    table = rng.normal(size=(len(parents), _MAX_LEVELS, width)) * (steps * weights)[:, None, None]
    slopes = rng.normal(size=(len(parents), width)) * weights[:, None]
    scores = standardize(table[np.arange(len(parents)), levels].sum(1) + trends @ slopes)
    if rng.random() < 0.7:
        terms = range(int(log_uniform(rng, 1, 9)))
        joint = sum(_interaction(rng, levels, trends, weights, width) for _ in terms)
        scores = standardize(scores + log_uniform(rng, 0.2, 2.5) * standardize(np.asarray(joint)))
    return x, scores


def _column(rng: Generator, cause: Array, kind: int) -> tuple[Array | Levels, Levels]:
    """Return a column's cells and their levels. A number's levels lie between its thresholds."""
    cause = cause if rng.random() < 0.5 else -cause
    if kind == _CATEGORY:
        n_levels = int(log_uniform(rng, 3, 9 if rng.random() < 0.7 else _MAX_LEVELS))
        shares = rng.dirichlet(np.full(n_levels, log_uniform(rng, 0.5, 8)))
        levels = np.searchsorted(shares.cumsum()[:-1], ndtr(cause))
        return levels if rng.random() < 0.25 else rng.permutation(n_levels)[levels], levels
    if kind == _FLAG:
        levels = (ndtr(cause) < 0.5 * rng.random() ** 1.3 + 0.01).astype(np.int64)
        return levels, levels
    cells = cause if kind == _MEASURE else np.exp(rng.uniform(0.2, 1.3) * cause.clip(-4, 4))
    if kind == _COUNT:
        cells = rng.poisson(cells * log_uniform(rng, 0.2, 10)).astype(float)
    elif kind == _SPIKE:
        cells = cells * (
            (ndtr(cause) if rng.random() < 0.5 else rng.random(len(cause))) > rng.random()
        )
    thresholds = np.sort(cells[rng.integers(len(cells), size=rng.integers(1, 4))])
    return cells, np.searchsorted(thresholds, cells)


def _interaction(
    rng: Generator, levels: Levels, trends: Array, weights: Array, width: int
) -> Array:
    """Draw a joint effect. Columns that matter alone are likelier to matter together."""
    order = np.argsort(rng.exponential(size=len(weights)) / weights**0.7)
    chosen, form = order[: 2 if rng.random() < 0.65 else 3], rng.random()
    if form < 0.3:
        # One column's slope differs with another's level.
        effect = (
            rng.normal(size=(_MAX_LEVELS, width))[levels[:, chosen[0]]] * trends[:, chosen[-1:]]
        )
    elif form < 0.7:
        # Groups of levels cross, and each cell of their table has its own effect.
        n_groups = rng.integers(2, 5)
        groups = (levels[:, chosen] + rng.integers(n_groups)) % n_groups
        table = rng.normal(size=(n_groups ** len(chosen), width))
        effect = table[groups @ n_groups ** np.arange(len(chosen))]
    else:
        # A pattern: the rows that agree with one row in all of these columns.
        agrees = (levels[:, chosen] == levels[rng.integers(len(levels)), chosen]).all(1)
        effect = agrees[:, None] * rng.normal(0, 2, width)
    return effect * rng.lognormal(0, 0.5)
