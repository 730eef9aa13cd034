"""Strata of a table, how many rows each one gets, and random rows in those numbers."""

import numpy as np
from scipy.optimize import brentq

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.target import Target

DEFAULT_BINS = 100
# Every bin gets a row, so more bins than this allows would flatten a small sample's distribution.
_ROWS_PER_BIN = 10


def find_strata(target: Target, n_rows: int, bins: int) -> Ints:
    """Number each row's stratum: its class, or its equal-width bin of a continuous target."""
    if target.type != "continuous":
        if target.codes.max() >= n_rows:
            raise ValueError(
                f"n_rows={n_rows} cannot hold all {target.codes.max() + 1} classes. Ask for more "
                "rows, or read the target as continuous."
            )
        return target.codes
    values = to_floats(target.values)
    edges = np.histogram_bin_edges(values, min(bins, max(n_rows // _ROWS_PER_BIN, min(n_rows, 2))))
    places = np.searchsorted(edges[1:-1], values, side="right")
    return (np.bincount(places) > 0).cumsum()[places] - 1


def apportion(total: int, weights: Floats | Ints) -> Ints:
    """Split `total` into whole numbers in proportion to `weights`, by largest remainders."""
    quotas = total * (weights / weights.sum())
    counts = np.floor(quotas + 1e-6).astype(np.int64)
    counts[np.argsort(counts - quotas, kind="stable")[: total - counts.sum()]] += 1
    return counts


def allocate(total: int, sizes: Ints, allocation: str, least: Ints | int = 1) -> Ints:
    """Share out `total` rows, "equal" or "proportional", within `least` and each stratum's size."""
    floor = np.minimum(least, sizes)
    if not floor.sum() < total < sizes.sum():
        return floor if total <= floor.sum() else sizes
    weights = np.ones(len(sizes)) if allocation == "equal" else sizes / sizes.max()
    scale = brentq(lambda s: np.clip(s * weights, floor, sizes).sum() - total, 0, sizes.max())
    return apportion(total, np.clip(scale * weights, floor, sizes))


def count_rows(target: Target, n_rows: int, bins: int, allocation: str) -> Ints:
    """Return how many of `n_rows` rows each of the target's strata gets."""
    return allocate(n_rows, np.bincount(find_strata(target, n_rows, bins)), allocation)


def random_rows(strata: Ints, counts: Ints, rng: np.random.Generator) -> Ints:
    """Pick so many rows of each stratum, and return them in the table's order."""
    picks = [
        rng.choice(rows, n, replace=False) for rows, n in zip(members(strata), counts, strict=True)
    ]
    return np.sort(np.concatenate(picks))


def at_most(limit: int, strata: Ints, rng: np.random.Generator) -> Ints:
    """Pick up to `limit` random rows by cutting only the largest strata. None is lost."""
    if len(strata) <= limit:
        return np.arange(len(strata))
    return random_rows(strata, allocate(limit, np.bincount(strata), "equal"), rng)


def members(strata: Ints) -> list[Ints]:
    """List the rows of each stratum."""
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")
    return np.split(order, np.bincount(strata).cumsum()[:-1])
