"""A numeric column's distribution, reduced to what many people share.

Interpolating between neighbouring real values would put new values densely beside the real ones.
One column shows little of that, but a few dozen together tell who was in the table.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import percentile_filter
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.table.owners import Owners
from tabpfgen.table.scale import Scale, are_codes, between, is_open
from tabpfgen.table.styles import in_style_of, is_timed
from tabpfgen.table.suppression import is_common

# A bend in the distribution is kept when it is this many standard errors from a straight line.
_BEND = 3.0
# The knots at set quantiles, over the cube root of the rows.
_KNOTS = 1.5
# A value is kept as it is if it has this share of the rows, or stands out among its neighbours.
_SPIKE_SHARE = 0.04
_NEIGHBOURS = 5
# A spike is a stand-in, with nothing on the way to it, beyond a gap of this many times the range.
_FAR = 3
_MAX_DECIMALS = 7
# A column keeps to its common values, as dose levels must, if the others are this few.
_RARE_SHARE, _RARE_VALUES = 0.005, 3


class SmoothScale(Scale):
    """A scale whose spikes and two ends each rest on at least `min_count` people.

    Quantiles are shares of the rows. As evidence for a bend, a person's rows count for less, the
    more alike they are.
    """

    def __init__(self, cells: pd.Series, ranks: Ints, owners: Owners, min_count: int) -> None:
        super().__init__(cells, ranks)
        is_word = self.floats == -np.inf
        words = pd.factorize(cells.take(self.order[is_word]).astype(object))[0]
        self.word_places = np.flatnonzero(
            is_common(words, owners.take(self.order[is_word]), min_count)
        )
        people = owners.take(self.order[~is_word])
        values, places = np.unique(self.floats[~is_word], return_inverse=True)
        counts, holders = np.bincount(places), people.holders(places)
        common = holders >= min_count
        rare, self.reach = counts[~common], min(min_count / len(people), 1)
        if people.repeat:
            self.is_open = is_open(holders)
        self.is_open = not common.any() or (
            bool(rare.sum() > _RARE_SHARE * counts.sum())
            and (len(rare) > _RARE_VALUES or self.is_open)
        )
        self.is_open &= not (common.any() and are_codes(values, holders))
        self.levels = values[common]
        if not self.is_open:
            places = self.levels.searchsorted(nearest(self.levels, values))[places]
            values = np.arange(common.sum()) * 1.0
        self.decimals = _usual_decimals(self.floats[~is_word])
        self.step = float(np.diff(values).min()) if len(values) > 1 else 1.0
        if self.is_open and (usual := np.quantile(self.decimals, 0.9)) < _MAX_DECIMALS - 1:
            self.step = max(self.step, 10.0 ** -np.ceil(usual))
        self.ends = (
            _low_end(values, places, people, min_count),
            -_low_end(-values[::-1], len(values) - 1 - places, people, min_count),
        )
        rows, self.knots = _knots(values.clip(*self.ends), places, people, self.step, min_count)
        self.knot_quantiles = (rows + is_word.sum()) / len(self.order)

    def places(self, quantiles: Floats) -> Floats:
        """Return the places, among the sorted cells, of the smooth distribution's quantiles."""
        floats = np.interp(quantiles, self.knot_quantiles, self.knots).clip(*self.ends)
        if not self.is_open:
            floats = self.levels[np.rint(floats).astype(int)]
        else:
            near = self.floats[-len(self.decimals) :].searchsorted(floats).clip(1) - 1
            for decimals in np.setdiff1d(self.decimals, _MAX_DECIMALS):
                rounded = floats.round(decimals)
                is_inside = (rounded >= self.ends[0]) & (rounded <= self.ends[1])
                floats = np.where((self.decimals[near] == decimals) & is_inside, rounded, floats)
        if self.is_open and len(self.levels):
            # Common values may lie on a grid that rounding would miss, such as ninths.
            common = nearest(self.levels, floats)
            floats = np.where(np.abs(common - floats) <= 0.55 * self.step, common, floats)
        places = self.places_of(floats)
        if len(self.word_places):
            shares = quantiles / self.knot_quantiles[0]
            places[shares < 1] = self.word_places[
                (shares[shares < 1] * len(self.word_places)).astype(int)
            ]
        return places

    def near(self, rows: Ints, rng: np.random.Generator) -> pd.Series:
        """Return new cells for these rows, about `min_count` people's ranks away at most."""
        low, high = (edges[rows] for edges in self.intervals())
        quantiles = rng.uniform(low, high) + rng.uniform(-self.reach, self.reach, len(rows))
        return self.values(1 - np.abs(1 - np.abs(quantiles)))

    def places_of(self, floats: Floats) -> Floats:
        """Return the places of numbers, or of the nearest ones that may be given out."""
        if not self.is_open:
            floats = nearest(self.levels, floats)
        return super().places_of(floats.clip(*self.span()))

    def span(self) -> tuple[float, float]:
        """Return the least and the greatest number that new cells can hold."""
        return self.ends if self.is_open else (self.levels[0], self.levels[-1])

    def at(self, places: Floats) -> pd.Series:
        """Return cells at fractional places. Text, decimals and the like get new values too."""
        ordered = self.cells.take(self.order)
        if not self.is_open or between(ordered, places[:0]) is not None:
            return super().at(places)
        first = int(np.argmax(self.floats > -np.inf))
        cells = ordered.take(np.rint(places).astype(int)).to_numpy(dtype=object, copy=True)
        numbers = places >= first
        real, floats, unit = ordered[first:], pd.Series(self.floats[first:]), 1.0
        if is_timed(real):
            floats, unit = (floats * 1e6).round().astype(np.int64), 1e6
        new: Any = between(floats, self._on_grid(places)[numbers] - first)
        cells[numbers] = in_style_of(real, new.to_numpy() / unit)
        is_category = isinstance(self.cells.dtype, pd.CategoricalDtype)
        return pd.Series(cells, dtype="category" if is_category else self.cells.dtype)


def _usual_decimals(floats: Floats) -> Ints:
    """Return the decimals of most values around each one: ages are whole, but for infants."""
    decimals = np.full(len(floats), _MAX_DECIMALS)
    with np.errstate(over="ignore", invalid="ignore"):
        for places in reversed(range(_MAX_DECIMALS)):
            decimals[floats.round(places) == floats] = places
    return percentile_filter(decimals, 75, size=4 * _NEIGHBOURS + 1)


def _low_end(values: Floats, places: Ints, people: Owners, min_count: int) -> float:
    """Return the least value to give out, from each person's least. A rare one has no say."""
    lowest = np.full(len(people), len(values))
    np.minimum.at(lowest, people.of_rows, places)
    counts = np.bincount(lowest)
    if counts[0] >= min_count or len(values) == 1:
        return values[0]
    middle = counts.sum() // 2 + 1
    ranks = np.minimum([2, min_count, 3 * min_count], middle)
    second, safe, inner = values[np.searchsorted(counts.cumsum(), ranks)]
    # In an exponential tail, the rows beyond `safe` reach about as far as it lies from `inner`.
    return max(second, 2 * safe - inner, values[0] + np.diff(values).min())


def _knots(
    values: Floats, places: Ints, people: Owners, step: float, min_count: int
) -> tuple[Floats, Floats]:
    """Return row counts and values between which the smooth distribution is uniform."""
    holders = people.holders(places)
    counts = np.bincount(places, people.weights(people.correlation(rankdata(places))))
    counts = np.where(holders >= min_count, counts, np.minimum(counts, holders))
    values, merged = np.unique(values, return_inverse=True)
    is_spike = np.bincount(merged, holders >= min_count) > 0
    counts = np.bincount(merged, counts)
    is_spike &= _stands_out(values, counts, step)
    # The corners of the staircase on which each value fills one step of the column's grid.
    rows = _stairs(counts)
    corners = np.maximum.accumulate((values[:, None] + [-step / 2, step / 2]).ravel())
    kept = np.repeat(is_spike, 2)
    kept[[0, -1]] = True
    # Knots at set quantiles follow the broad shape, and tell less than those the values choose.
    reach = -ndtri(min(2 * min_count / rows[-1], 0.5))
    marks = ndtr(np.linspace(-reach, reach, round(_KNOTS * rows[-1] ** (1 / 3)))) * rows[-1]
    kept[rows.searchsorted(marks)] = True
    pieces = list(zip(np.flatnonzero(kept), np.flatnonzero(kept)[1:], strict=False))
    while pieces:
        start, end = pieces.pop()
        size, width = rows[end] - rows[start], corners[end] - corners[start]
        if size < min_count or end - start < 2 or width <= 0:
            continue
        below = rows[start + 1 : end] - rows[start]
        share = (corners[start + 1 : end] - corners[start]) / width
        pooled = (share + below / size) / 2
        bends = np.abs(below - size * share) / np.sqrt(size * pooled * (1 - pooled) + 1)
        smaller = np.minimum(below, size - below)
        bends[(smaller > 0) & (smaller < min_count)] = 0
        if bends.max() > _BEND:
            kept[cut := start + 1 + bends.argmax()] = True
            pieces += [(start, cut), (cut, end)]
    corners = _stop_short(corners, np.flatnonzero(kept), values, is_spike)
    # A spike has no width: the column's real grid may be finer than any gap between its values.
    inner = np.where(np.repeat(is_spike, 2), np.repeat(values, 2), corners)
    pairs = np.column_stack([corners, inner])
    pairs[1::2] = pairs[1::2, ::-1]
    return np.repeat(_stairs(np.bincount(merged[places]))[kept], 2), pairs[kept].ravel()


def _stop_short(corners: Floats, kept: Ints, values: Floats, is_spike: Bools) -> Floats:
    """End each piece that would lead to a far-off spike, such as the year 9999, where it starts."""
    gaps, below, above = np.diff(values), values[:-1] - values[0], values[-1] - values[1:]
    ups = 2 + 2 * np.flatnonzero(is_spike[1:] & (gaps > _FAR * below) & (below > 0))
    downs = 1 + 2 * np.flatnonzero(is_spike[:-1] & (gaps > _FAR * above) & (above > 0))
    stopped = corners.copy()
    stopped[ups] = corners[kept[kept.searchsorted(ups) - 1]]
    stopped[downs] = corners[kept[kept.searchsorted(downs) + 1]]
    return stopped


def _stairs(counts: Floats | Ints) -> Floats:
    """Return the running total before and after each count."""
    return np.repeat(np.r_[0.0, counts.cumsum()], 2)[1:-1]


def _stands_out(values: Floats, counts: Floats, step: float) -> Bools:
    """Whether each value has far more rows than the grid steps around it, or many in any case."""
    places, totals = np.arange(len(values)), np.r_[0, counts.cumsum()]
    low, high = (places - _NEIGHBOURS).clip(0), (places + _NEIGHBOURS).clip(max=len(values) - 1)
    around = (totals[high + 1] - totals[low] - counts) / ((values[high] - values[low]) / step).clip(
        1
    )
    return (counts > around + 4 * np.sqrt(around) + 1) | (counts >= _SPIKE_SHARE * counts.sum())
