"""A table's columns as floats, with the values that new cells of each may take."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.table.codec import rank_cells
from tabpfgen.table.owners import Owners
from tabpfgen.table.quantities import Quantities
from tabpfgen.table.scale import Scale
from tabpfgen.table.smooth import SmoothScale

# Floats count exactly up to here.
_EXACT = 2.0**53


class Column:
    """`values` are quantities, or else the numbers of categories, with NaN for a missing cell.

    With a `min_count`, new cells take only what that many of the `owners` hold.
    """

    def __init__(self, cells: pd.Series, kind: str, owners: Owners, min_count: int | None) -> None:
        self.cells, self.kind, self.owners, self.min_count = cells, kind, owners, min_count
        self.is_number = kind == "numeric"
        # Flags are categories, but may be added up.
        is_flag = kind == "categorical" and cells.dtype.kind in "biuf" and cells.nunique() <= 2
        self.quantities = Quantities(cells) if self.is_number or is_flag else None
        # For dates: the days of the week on which they may fall.
        self.weekdays: Bools | None = None
        if self.quantities is not None:
            self.values = self.quantities.values
        else:
            codes, self.categories = pd.factorize(cells)
            self.values = np.where(codes < 0, np.nan, codes)

    @cached_property
    def is_plain(self) -> bool:
        """Whether floats say all that the cells do: it is no id, and has no words among numbers."""
        if not self.is_number:
            return self.kind != "id"
        is_read = np.isnan(self.values).sum() == self.cells.isna().sum() < len(self.cells)
        is_listed = isinstance(self.cells.dtype, pd.CategoricalDtype)
        return bool(is_read and not is_listed and np.nanmax(np.abs(self.values)) < _EXACT)

    @property
    def is_date(self) -> bool:
        """Whether the values are days since 1970."""
        return self.quantities is not None and self.quantities.is_date

    @property
    def step(self) -> float:
        """The grid of the values, or 0."""
        return 1.0 if self.quantities is None else self.quantities.step

    @cached_property
    def codes(self) -> Ints:
        """Each row's place among the sorted values, with a missing cell last."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def is_common(self) -> Bools:
        """Whether each row's value may be given out."""
        return self.owners.holders(self.codes)[self.codes] >= (self.min_count or 1)

    @cached_property
    def is_personal(self) -> bool:
        """Whether people have several rows, and nobody has two values."""
        codes = np.where(np.isnan(self.values), -1, self.codes)
        return self.owners.repeat and self.owners.is_personal(codes)

    @cached_property
    def scale(self) -> Scale:
        """The scale from which the column would be drawn on its own."""
        cells = pd.Series(self.values)
        ranks = rank_cells(cells, "numeric")
        if self.min_count is None:
            return Scale(cells, ranks)
        return SmoothScale(cells, ranks, self.owners, self.min_count)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest value of new cells."""
        low, high = self.scale.span()
        inner = self._to_grid(np.array([low]), 1)[0], self._to_grid(np.array([high]), -1)[0]
        return inner if inner[0] <= inner[1] and self.scale.is_open else (low, high)

    def snap(self, values: Floats, side: int = 0) -> Floats:
        """Return the nearest valid values, or with a `side` those at or above or below them."""
        if not self.scale.is_open:
            levels = np.unique(self.values[self.is_common & ~np.isnan(self.values)])
            places = levels.searchsorted(values - side * 1e-9) - (side < 0)
            found = levels[places.clip(0, len(levels) - 1)] if side else nearest(levels, values)
            return np.where(np.isnan(values), np.nan, found)
        values = self._to_grid(values, side)
        if self.weekdays is not None:
            # The epoch was a Thursday. From the column's last day, the only way is back.
            sides = np.where(values + 3 > self.span[1], side or -1, side or 1)
            offsets = 0 if self.quantities is None else self.quantities.offsets(values)
            for _ in range(6):
                weekdays = (np.floor(np.nan_to_num(values + offsets) + 1e-9).astype(int) + 3) % 7
                values = values + sides * ~self.weekdays[weekdays]
        return values

    def read(self, cells: pd.Series) -> Floats:
        """Return the values of new cells."""
        if self.quantities is not None:
            return self.quantities.read(cells)
        known = pd.Index(self.categories.astype(object), dtype=object)
        codes = known.get_indexer(pd.Index(cells.astype(object), dtype=object))
        return np.where(codes < 0, np.nan, codes)

    def write(self, values: Floats, offsets: Floats | None = None) -> pd.Series:
        """Return the cells of values, which may be NaN only if real ones are."""
        is_known = ~np.isnan(values)
        levels, examples = np.unique(self.values, return_index=True)
        places = levels.searchsorted(values).clip(max=len(levels) - 1)
        new: Any = self.cells.take(examples[places]).reset_index(drop=True)
        if not self.is_number or self.quantities is None or not is_known.any():
            return new
        own = None if offsets is None else offsets[is_known]
        return put(new, is_known, self.quantities.write(values[is_known], own))

    def _to_grid(self, values: Floats, side: int) -> Floats:
        if self.quantities is None:
            return values
        return self.quantities.round(values + side * self.step * (0.5 - 1e-4))


def put(cells: pd.Series, rows: Bools, new: pd.Series) -> pd.Series:
    """Return the cells, with the new ones in these rows."""
    both = pd.concat([cells[~rows], new.astype(cells.dtype)], ignore_index=True)
    return both.take(np.argsort(rows, kind="stable").argsort()).reset_index(drop=True)


class Columns(dict[int, Column]):
    """The columns of a table by their places, each read when it is first needed."""

    def __init__(
        self,
        table: pd.DataFrame,
        kinds: list[str],
        owners: Owners | None = None,
        min_count: int | None = None,
    ) -> None:
        self.table, self.kinds, self.min_count = table, kinds, min_count
        self.owners = owners or Owners.one_each(len(table))

    def __missing__(self, j: int) -> Column:
        self[j] = Column(self.table.iloc[:, j], self.kinds[j], self.owners, self.min_count)
        return self[j]

    def are_enough(self, rows: Bools) -> bool:
        """Whether these rows are those of enough people for anything to be learnt from them."""
        return len(np.unique(self.owners.of_rows[rows])) >= (self.min_count or 1)
