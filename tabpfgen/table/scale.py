"""A numeric column's values in order, and valid new values between them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.numbers import grid_step, to_floats

# The share of values seen only once estimates the chance that the next one is new (Good-Turing).
# Below this share a column is taken to be a closed set, such as ratings or dose levels.
_OPEN_SHARE = 0.05
# Codes have 4 to 6 digits, lie this far apart, and are at most this share of the cells in number.
_CODE_RANGE, _CODE_SPACING, _CODE_SHARE = (1000, 1_000_000), 10, 0.5


def is_open(counts: Ints) -> bool:
    """Whether a column whose values are held so many times is likely to take new ones."""
    return bool((counts == 1).sum() > _OPEN_SHARE * counts.sum())


def are_codes(values: Floats, counts: Ints) -> bool:
    """Whether sorted numbers are like postcodes: equally long, not round, and far apart.

    They then repeat far more often than measurements over that range would.
    """
    low, high = values[0], values[-1]
    if not _CODE_RANGE[0] <= low <= high < _CODE_RANGE[1] or (values % 1).any():
        return False
    is_even = len(f"{low:.0f}") == len(f"{high:.0f}")
    # Prices end in the same few digits.
    is_round = np.bincount((values % 10).astype(int)).max() > len(values) / 2
    is_sparse = high - low > _CODE_SPACING * len(values)
    is_repeated = len(values) < _CODE_SHARE * counts.sum()
    return bool(is_even and is_sparse and is_repeated and not is_round)


class Scale:
    """Maps cells to the quantiles that they cover, and quantiles back to cells.

    `ranks` numbers the distinct values of `cells` in order, with -1 for a missing cell.
    """

    def __init__(self, cells: pd.Series, ranks: Ints) -> None:
        self.cells, self.ranks = cells, ranks
        self.order = np.argsort(ranks, kind="stable")[(ranks < 0).sum() :]
        self.counts = np.bincount(ranks[self.order])
        self.is_open = is_open(self.counts)
        if self.is_open and len(self.counts) < _CODE_SHARE * len(self.order):
            self.is_open = not are_codes(np.unique(self.floats), self.counts)

    @cached_property
    def floats(self) -> Floats:
        """The values in order, with minus infinity for stray words."""
        return np.nan_to_num(to_floats(self.cells.take(self.order)), nan=-np.inf)

    def intervals(self) -> tuple[Floats, Floats]:
        """Return the quantiles between which each cell lies; a missing cell may lie anywhere."""
        edges = np.r_[0, self.counts.cumsum()] / len(self.order)
        return np.r_[edges[:-1], 0][self.ranks], np.r_[edges[1:], 1][self.ranks]

    def nearest_rows(self, quantiles: Floats) -> Ints:
        """Return rows that hold the real values at these quantiles."""
        return self.order[np.rint(self.places(quantiles)).astype(int)]

    def values(self, quantiles: Floats) -> pd.Series:
        """Return cells at these quantiles, within the column's range, precision and dtype."""
        return self.at(self.places(quantiles))

    def at(self, places: Floats) -> pd.Series:
        """Return cells at fractional places among the sorted ones."""
        ordered = self.cells.take(self.order)
        new = between(ordered, self._on_grid(places)) if self.is_open else None
        if new is None:
            new = ordered.take(np.rint(places).astype(int))
        return new.astype(self.cells.dtype).reset_index(drop=True)

    def _on_grid(self, places: Floats) -> Floats:
        """Move places between real values to multiples of 50, say, if nearly all of those are."""
        if not (step := self._wide_step):
            return places
        floats = np.interp(places, np.arange(len(self.floats)), self.floats)
        low, high = np.ceil(self.span()[0] / step), np.floor(self.span()[1] / step)
        moved = self.places_of((floats / step).round().clip(low, high) * step)
        return np.where(np.isin(floats, self.floats) | ~np.isfinite(floats), places, moved)

    @cached_property
    def _wide_step(self) -> float:
        """The column's grid, or 0 if its decimals are all there is to it."""
        step = 0 if self.cells.dtype.kind in "mM" else grid_step(self.floats)
        return step if step > 1 or (step and np.log10(step).round(6) % 1) else 0

    def places(self, quantiles: Floats) -> Floats:
        """Return the places of quantiles among the sorted cells."""
        return np.clip(quantiles.astype(float) * len(self.order) - 0.5, 0, len(self.order) - 1)

    def places_of(self, floats: Floats) -> Floats:
        """Return the places of numbers among the sorted cells."""
        known = np.flatnonzero(self.floats > -np.inf)
        return np.interp(floats, self.floats[known], known)

    def quantiles_of(self, floats: Floats) -> Floats:
        """Return the middle of the quantiles that give each number."""
        wanted, ends = self.places_of(floats), []
        values = np.interp(wanted, np.arange(len(self.floats)), self.floats)
        for is_below in (np.less, np.less_equal):
            quantiles = np.full(len(floats), 0.5)
            for halving in range(2, 42):
                found = np.interp(self.places(quantiles), np.arange(len(self.floats)), self.floats)
                quantiles += np.where(is_below(found, values), 1, -1) * 2.0**-halving
            ends.append(quantiles)
        return np.mean(ends, axis=0)

    def span(self) -> tuple[float, float]:
        """Return the least and the greatest number that new cells can hold."""
        return self.floats[self.floats > -np.inf][0], self.floats[-1]


def between(ordered: pd.Series, places: Floats) -> pd.Series | None:
    """Interpolate sorted cells at fractional places; None for types that cannot be."""
    if ordered.dtype == object and infer_dtype(ordered) in ("floating", "mixed-integer-float"):
        ordered = ordered.astype(float)
    elif ordered.dtype == object:
        ordered = ordered.infer_objects()
    if isinstance(ordered.dtype, pd.DatetimeTZDtype):
        return _between_zoned(ordered, places)
    if ordered.dtype.kind not in "iufmM":
        return None
    values = ordered.to_numpy()
    if values.dtype.kind == "f":
        return pd.Series(_between_floats(values, places))
    return pd.Series(_between_whole(values, places)) if values.dtype != object else None


def _between_floats(values: Floats, places: Floats) -> Floats:
    exact = values.astype(float)
    new = np.interp(places, np.arange(len(values)), exact)
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(np.finfo(values.dtype).precision):
            if (exact.round(decimals).astype(values.dtype) == values).all():
                new = new.round(decimals) + 0.0  # Adding zero turns -0.0 into 0.0.
                break
    return new.astype(values.dtype).clip(values[0], values[-1])


def _between_whole(values: np.ndarray[Any, Any], places: Floats) -> np.ndarray[Any, Any]:
    """Interpolate integers or times on their own grid: whole days stay whole days."""
    # Unsigned differences are exact for any 64-bit values, where floats are not.
    ticks = (values.view(np.int64) if values.dtype.kind in "mM" else values).astype(np.uint64)
    gaps = np.diff(ticks, append=ticks[-1:])
    step = max(np.gcd.reduce(gaps), np.uint64(1))
    left = places.astype(int)
    room = gaps[left] // step
    new = ticks[left] + np.minimum(np.rint((places - left) * room).astype(np.uint64), room) * step
    return (
        new.view(np.int64).view(values.dtype)
        if values.dtype.kind in "mM"
        else new.astype(values.dtype)
    )


def _between_zoned(ordered: pd.Series, places: Floats) -> pd.Series:
    """Interpolate on the wall clock, so that midnights stay midnights across clock changes."""
    wall = np.sort(ordered.dt.tz_localize(None).to_numpy())
    new = pd.Series(_between_whole(wall, places))
    zoned = new.dt.tz_localize(ordered.dt.tz, ambiguous="NaT", nonexistent="NaT")
    return zoned.fillna(ordered.iloc[places.astype(int)].reset_index(drop=True))
