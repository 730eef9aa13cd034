"""The steps that restore a column of new rows from what was modelled and from earlier columns.

A step gets the columns as floats in `x`, and a number from 0 to 1 for each row as its `luck`. It
returns the new values of its `column`. A column's steps run in the order of their `stage`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.table.expressions import Node, compute, solve, to_clock, to_minutes
from tabpfgen.table.rules.columns import Column, Columns

type Values = dict[int, Floats]

# In a row with an unknown combination, each modelled cell is taken to be right with these odds.
# Other columns follow a number more closely than they do one of many categories.
_TRUST, _NUMBER_TRUST = 20.0, 1e5
# Numbers agree if their quantiles are about this close.
_NEAR = 0.005
_CHUNK_CELLS = 2_000_000
# Stands for a missing cell where cells are compared.
_ABSENT = -1e300


@dataclass(eq=False)
class Step:
    """`reads` are the columns and added variables that must be restored first."""

    stage: ClassVar[int] = 0
    column: int
    reads: tuple[int, ...]

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the column's new values."""
        raise NotImplementedError


@dataclass(eq=False)
class Clock(Step):
    """Times such as 1435 are modelled as minutes since midnight, or since the column it reads."""

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the times as the column writes them."""
        return to_clock(x[self.column] + sum(to_minutes(np.nan_to_num(x[j])) for j in self.reads))


@dataclass(eq=False)
class Compute(Step):
    """The column is a formula's `result`, or one of its inputs, which is then solved for.

    With a `switch`, that is so only where this added variable has the given code.
    """

    result: int
    tree: Node
    places: dict[str, int]
    switch: tuple[int, int] | None = None

    @property
    def stage(self) -> int:  # type: ignore[override]
        """A partial formula overrules what the column would be without it."""
        return 0 if self.switch is None else 2

    def values(self, x: Values, own: Column) -> Floats:
        """Return what the formula gives, on the column's grid, or NaN where it gives nothing."""
        columns = {name: x[j] for name, j in self.places.items()}
        if self.column == self.result:
            new = compute(self.tree, columns)
        else:
            name = next(name for name, j in self.places.items() if j == self.column)
            new = solve(self.tree, name, x[self.result], columns)
            # Halfway between two values, as an age is between two years, the modelled one decides.
            new = new + 1e-6 * own.step * np.sign(np.nan_to_num(x[self.column] - new))
        return new if own.quantities is None else own.quantities.round(new)

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the computed values, and the modelled ones where the formula has none."""
        new = self.values(x, own)
        wanted = ~np.isnan(new) & ~np.isnan(x[self.column])
        if self.switch is not None:
            wanted &= (x[self.switch[0]] == self.switch[1]) & (new == new.clip(*own.span))
        return np.where(wanted, new, x[self.column])


@dataclass(eq=False)
class Shift(Step):
    """The column is another plus or minus a modelled gap, such as a length of stay."""

    side: int

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the shifted values, and the modelled ones where the other column is missing."""
        new = own.snap(x[self.reads[0]] + self.side * x[self.reads[1]])
        return np.where(np.isnan(new) | np.isnan(x[self.column]), x[self.column], new)


@dataclass(eq=False)
class Bound(Step):
    """The column is at least another, or with a `side` of -1 at most."""

    stage = 3
    side: int
    strict: bool
    # Where real rows are seldom equal, values are mirrored at the bound and not heaped on it.
    mirrors: bool

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Move the values that are on the wrong side."""
        old, bound = x[self.column], x[self.reads[0]]
        excess = self.side * (bound - old)
        if not (is_wrong := excess >= 0 if self.strict else excess > 0).any():
            return old
        least = bound + self.side * self.strict * (own.step / 2 or 1e-6 * (np.abs(bound) + 1e-6))
        mirrored = (bound + self.side * self.mirrors * excess).clip(*own.span)
        new = self.side * np.maximum(self.side * least, self.side * mirrored)
        return np.where(is_wrong, own.snap(new, self.side), old)


@dataclass(eq=False)
class Agree(Step):
    """The column has one of its `marks` where another has one of its `signs`, or lacks them.

    `fills` are the values for the rows that must get a mark, and for those that must lose one. No
    values mean that such rows are left.
    """

    stage = 4
    marks: Floats
    signs: Floats
    fills: tuple[Floats, Floats]

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the values, changed where the two columns disagree."""
        new, other = x[self.column].copy(), x[self.reads[0]]
        is_marked, is_signed = is_among(new, self.marks), is_among(other, self.signs)
        wrong = is_signed & ~is_marked, is_marked & ~is_signed & ~np.isnan(other)
        for rows, fills in zip(wrong, self.fills, strict=True):
            if len(fills):
                new[rows] = fills[(luck[rows] * len(fills)).astype(int)]
        return new


@dataclass(eq=False)
class Follow(Step):
    """The column has the value of the nearest of the sorted `keys`, as a grade follows a score."""

    keys: Floats
    values: Floats

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the values that follow from the key, and the modelled ones where it is missing."""
        key = x[self.reads[0]]
        places = self.keys.searchsorted(nearest(self.keys, np.nan_to_num(key)))
        return np.where(np.isnan(key), x[self.column], self.values[places])


class Combinations:
    """The combinations of some columns that may be given out, and how many rows have each."""

    def __init__(self, columns: Columns, places: list[int]) -> None:
        self.places = places
        cells = np.column_stack([_comparable(columns[j].values) for j in places])
        cells, codes, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        holders = columns.owners.holders(codes)
        is_shown = holders >= (columns.min_count or 1)
        self.cells, self.counts = cells[is_shown], counts[is_shown]
        self.ladders = {
            j: np.sort(_comparable(columns[j].values)) for j in places if columns[j].is_number
        }

    def odds(self, cells: Floats, given: tuple[int, ...], hints: list[int]) -> Floats:
        """Weigh the combinations for rows that must keep the `given` columns.

        A combination is likelier the more it agrees with the `hints`, and the rarer that is.
        """
        odds = np.tile(self.counts.astype(float), (len(cells), 1))
        for k, j in enumerate(self.places):
            agrees = (cells[:, [k]] == self.cells[:, k]) * 1.0
            if j in given:
                odds *= agrees
            elif j in hints:
                if (ladder := self.ladders.get(j)) is not None:
                    new, known = (ladder.searchsorted(own[:, k]) for own in (cells, self.cells))
                    agrees = np.exp(-np.abs(new[:, None] - known) / len(ladder) / _NEAR)
                shares = agrees @ self.counts / self.counts.sum()
                odds *= 1 + (_TRUST if ladder is None else _NUMBER_TRUST) * agrees / (
                    shares[:, None] + 1e-12
                )
        return odds


@dataclass(eq=False)
class Choose(Step):
    """The column makes a known combination with those that it reads, and nears it for the rest."""

    combinations: Combinations
    hints: list[int]

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Return the values, redrawn in the rows whose combination is unknown."""
        known, places = self.combinations.cells, self.combinations.places
        cells, new = np.column_stack([_comparable(x[j]) for j in places]), x[self.column].copy()
        used = [k for k, j in enumerate(places) if j in (*self.reads, *self.hints)]
        wrong = np.flatnonzero(~np.isin(_keys(cells[:, used]), _keys(known[:, used])))
        size = max(_CHUNK_CELLS // len(known), 1)
        for rows in (wrong[start : start + size] for start in range(0, len(wrong), size)):
            totals = self.combinations.odds(cells[rows], self.reads, self.hints).cumsum(1)
            picks = (totals[:, :-1] <= luck[rows, None] * totals[:, -1:]).sum(1)
            found = known[picks, places.index(self.column)]
            new[rows] = np.where(totals[:, -1] > 0, found, new[rows])
        return np.where(new == _ABSENT, np.nan, new)


def any_missing(columns: Iterable[Floats]) -> Bools:
    """Whether each row lacks a value in any of the columns."""
    return np.isnan(np.array(list(columns))).any(0)


def is_among(values: Floats, marks: Floats) -> Bools:
    """Whether each value is one of the marks, which may include NaN."""
    return np.isin(_comparable(values), _comparable(marks))


def _comparable(values: Floats) -> Floats:
    return np.where(np.isnan(values), _ABSENT, values) + 0.0


def _keys(cells: Floats) -> Ints:
    return np.ascontiguousarray(cells).view(f"V{cells.itemsize * cells.shape[1]}").ravel()
