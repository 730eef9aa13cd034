"""The steps that read a person's other rows, which must be in the order of their turns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.owners import Owners
from tabpfgen.table.rules.columns import Column, Columns
from tabpfgen.table.rules.evidence import DIRTY
from tabpfgen.table.rules.steps import Step, Values

# The place, among a step's values, of the rows' people. Rows that are tried alone have none.
PEOPLE = -3
# Two columns are linked only if they have this many values. States agree by chance.
_LINK_VALUES = 10


@dataclass(eq=False)
class Rise(Step):
    """The clock never goes back, whatever calendars did to it, and if `strict` never stands still.

    It keeps within `bounds`: a personal column, 1 if it is a floor or else -1, and the least gap.
    """

    stage = 5
    strict: bool
    bounds: list[tuple[int, int, float]]

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Shift a history that starts too early, and squeeze one that ends too late."""
        new = x[self.column].copy()
        if PEOPLE not in x or not (known := ~np.isnan(new)).any():
            return new
        people = Owners(x[PEOPLE][known].astype(np.int64))
        times = new[known]
        limits = {1: np.full(len(times), own.span[0]), -1: np.full(len(times), own.span[1])}
        times[people.in_turn] = times[np.lexsort((times, people.of_rows))]
        for j, side, gap in self.bounds:
            limits[side] = side * np.fmax(side * limits[side], side * x[j][known] + gap)
        low, high = limits[1], limits[-1]
        first, last = (times[rows][people.of_rows] for rows in (people.firsts, people.lasts))
        start, length = np.maximum(first, low), last - first
        start = np.where(start + length > high, np.maximum(high - length, low), start)
        squeeze = np.minimum((high - start).clip(0) / np.where(length > 0, length, 1), 1)
        fitted = own.snap(start + (times - first) * squeeze)
        times = np.where((start != first) | (squeeze < 1), fitted, times)
        # Ties are parted forwards, backwards where that passes the limit, and forwards again.
        gap = self.strict * (own.step / 2 or 1e-6 * float(np.ptp(own.span)))
        for side, limit in ((1, low), (-1, high), (1, np.full(len(times), own.span[0]))):
            rows = people.in_turn[::side]
            is_past = side * (limit - times) > 0
            times[is_past] = own.snap(limit[is_past], side)
            times[rows] = _part(times[rows], people.of_rows[rows], own, side, gap)
        new[known] = times
        return new


def _part(times: Floats, people: Ints, own: Column, side: int, gap: float) -> Floats:
    """Move each time that is not `gap` past the one before it, as far as the column has values."""
    wrong = np.arange(1, len(times))
    while len(wrong):
        is_close = side * (times[wrong] - times[wrong - 1]) < gap
        wrong = wrong[is_close & (people[wrong] == people[wrong - 1])]
        moved = own.snap(times[wrong - 1] + side * gap, side)
        is_new = moved != times[wrong]
        times[wrong] = moved
        wrong = wrong[is_new & (wrong < len(times) - 1)] + 1
    return times


@dataclass(eq=False)
class Carry(Step):
    """The column is another's value in the next row, or with a `side` of -1 in the row before."""

    stage = 5
    side: int

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the carried values, and the modelled ones at that end of each history."""
        new = x[self.column].copy()
        if PEOPLE in x:
            people = Owners(x[PEOPLE].astype(np.int64))
            later = np.flatnonzero(people.turns)
            rows, others = (people.before[later], later)[:: self.side]
            new[rows] = x[self.reads[0]][others]
        return new


def find_links(columns: Columns) -> Iterator[tuple[int, int]]:
    """Yield pairs such as a stop and a start, of which one is the other in the next row."""
    later = np.flatnonzero(columns.owners.turns)
    before, ends = columns.owners.before[later], dict[int, Floats]()
    for j, kind in enumerate(columns.kinds):
        if kind == "numeric" and not np.isnan(values := columns[j].values).any():
            is_moving = (values[later] != values[before]).mean() > 0.5
            if is_moving and len(np.unique(values[later])) >= _LINK_VALUES:
                ends[j] = values[before]
    for start in ends:
        starts = columns[start].values[later]
        yield from ((j, start) for j in ends if (ends[j] != starts).mean() <= DIRTY)
