"""How a variable goes from one of a person's rows to the next: by steps, or between states.

References
----------
Jackson, Multi-state models for panel data, Journal of Statistical Software 38 (2011).
"""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.table.codec import rank_cells
from tabpfgen.table.order import closure, count_moves, is_strict, rank_states
from tabpfgen.table.owners import Owners
from tabpfgen.table.smooth import SmoothScale

# A number only ever rises, or falls, if at most this share of its changes go the other way, and if
# this many people show it. Fewer could all have risen by chance.
_SLIPS, _SURE_PEOPLE = 0.01, 20
# A variable is sticky if it repeats this much more than by chance (kappa). Trees could not copy
# each of many values, but a switch for "as before" hides a variable's parents from it.
_STICKY = 0.3
# Gaps are looked up at this many quantiles.
_GAP_GRID = 4096
# Moves are counted between at most this many states.
_MAX_STATES = 300
# A state ends a history if chance would have put a row after it this many times.
_SURE_ROWS = 8


class Ruler:
    """Maps a variable that runs one way to positions, which rise by its gaps, and back.

    On a schedule, or any closed set of values, positions count the values. Else they are the
    numbers themselves. `values` are real ones, as quantiles of the `scale` or as codes.
    """

    def __init__(
        self, values: Floats, owners: Owners, scale: SmoothScale | None, side: int, min_count: int
    ) -> None:
        self.is_open, self.side = scale is not None and scale.is_open, side
        self.marks: Floats
        self.positions: Floats
        if scale is None:
            codes = rank_states(values.astype(int), owners).argsort()
            self.marks = codes[np.isin(codes, values)].astype(float)
            self.positions = np.arange(len(self.marks)) * 1.0
            real = self.read(values)
        else:
            real = scale.floats[scale.counts.cumsum()[scale.ranks[scale.ranks >= 0]] - 1]
            if self.is_open:
                self.marks, self.positions = scale.knot_quantiles, scale.knots
                self._nudge = scale.step / 100
            else:
                self.marks = scale.quantiles_of(scale.levels)
                self.positions = np.arange(len(self.marks)) * 1.0
                real = scale.levels.searchsorted(nearest(scale.levels, real)) * 1.0
        ends = scale.span() if scale is not None and self.is_open else self.positions[[0, -1]]
        self.low, self.high = sorted(side * end for end in ends)

        later = owners.turns > 0
        # Rounding drops the noise of the subtraction, which would hide repeated gaps.
        gaps = (side * (real - real[owners.before]))[later].round(6)
        self.least = float(gaps[gaps > 0].min(initial=np.ptp(ends)))
        self.least *= is_strict((values - values[owners.before])[later])
        cells = pd.Series(gaps.clip(self.least))
        smooth = SmoothScale(cells, rank_cells(cells, "numeric"), owners.take(later), min_count)
        self.real_gaps: Floats = np.mean(smooth.intervals(), axis=0)
        self._gaps = smooth.values((np.arange(_GAP_GRID) + 0.5) / _GAP_GRID).to_numpy()

    def read(self, values: Floats) -> Floats:
        """Return the positions of quantiles or codes."""
        if self.is_open:
            return self.side * np.interp(values, self.marks, self.positions)
        order = self.marks.argsort()
        places = self.marks[order].searchsorted(nearest(self.marks[order], values))
        return self.side * self.positions[order[places]]

    def write(self, positions: Floats) -> Floats:
        """Return the quantiles or codes at positions."""
        positions = self.side * positions
        if not self.is_open:
            return np.interp(positions.round(), self.positions, self.marks)
        # A spike, such as day 0, covers a range of quantiles, and only the inner ones give it back.
        sides = (positions + nudge for nudge in (-self._nudge, self._nudge))
        return np.mean([np.interp(own, self.positions, self.marks) for own in sides], axis=0)

    def gaps(self, quantiles: Floats) -> Floats:
        """Return the gaps at these quantiles."""
        return self._gaps[(quantiles * _GAP_GRID).astype(int).clip(0, _GAP_GRID - 1)]

    def fit(self, positions: Floats, people: Owners) -> Floats:
        """Start earlier the histories that run off the end, and hurry those still too long."""
        first, last = (positions[rows][people.of_rows] for rows in (people.firsts, people.lasts))
        moved = positions - np.minimum(last - self.high, first - self.low).clip(0)
        left = people.sizes[people.of_rows] - 1 - people.turns
        return np.minimum(moved, self.high - left * self.least).clip(self.low)


def direction(values: Floats, owners: Owners) -> int:
    """Return 1 for a number that never falls within a person, -1 if it never rises, and else 0."""
    later = owners.turns > 0
    signs = np.sign(values - values[owners.before])[later]
    for side in (1, -1):
        is_shown = len(owners.take(later).take(signs == side)) >= _SURE_PEOPLE
        if is_shown and (signs == -side).sum() <= _SLIPS * (signs == side).sum():
            return side
    return 0


def persistence(values: Floats, owners: Owners) -> float:
    """Return how much more often than by chance a value is that of the row before (kappa)."""
    chance = np.square(np.unique(values, return_counts=True)[1] / len(values)).sum()
    stays = (values == values[owners.before])[owners.turns > 0]
    return float((stays.mean() - chance) / (1 - chance + 1e-12)) if len(stays) else 0.0


def is_sticky(values: Floats, owners: Owners) -> bool:
    """Whether a variable often stays as it was in the row before."""
    return persistence(values, owners) > _STICKY


class States:
    """The moves between a category's states that are `barred`, and the states that are `final`.

    A move is barred if nobody makes it, and `min_count` people go the other way or stay put.
    """

    def __init__(self, codes: Ints, owners: Owners, min_count: int) -> None:
        n_states = codes.max() + 1
        self.barred = np.zeros((n_states, n_states), dtype=bool)
        self.final = np.zeros(n_states, dtype=bool)
        if n_states > _MAX_STATES:
            return
        moves, is_other = count_moves(codes, owners, n_states), ~np.eye(n_states, dtype=bool)
        is_absorbing = ~(moves * is_other).any(1) & (moves.diagonal() >= min_count)
        is_undone = closure(moves >= min_count).T & ~closure(moves > 0)
        self.barred = (is_undone | is_absorbing[:, None]) & is_other
        expected = owners.holders(codes) * (1 - len(owners) / len(codes))
        self.final = ~moves.any(1) & (expected >= max(_SURE_ROWS, min_count))
        self.usual = int(np.argmax(np.bincount(codes) * ~self.final))

    def refuses(self, old: Floats, new: Floats, is_last: Bools) -> Bools:
        """Whether each move cannot be made. `old` is NaN in a person's first row."""
        codes, is_later = new.astype(int), ~np.isnan(old)
        is_barred = self.barred[np.nan_to_num(old).astype(int), codes] & is_later
        return is_barred | (self.final[codes] & ~is_last)
