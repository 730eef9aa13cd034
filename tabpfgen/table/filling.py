"""A table's cells as floats for the imputer, and filled floats as cells of the table again."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.codec import rank_cells
from tabpfgen.table.kinds import sort_keys
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.scale import Scale


class Cells:
    """Knows each column's valid values.

    `modelled` columns have two values or more, `unfilled` ones are ids or have none, and the rest
    are constant. `is_category` and `flags` are by place among the modelled ones.
    """

    def __init__(self, table: pd.DataFrame, kinds: list[str]) -> None:
        self.table, self.numbers = table, Numbers(table, kinds)
        x, kind = pd.DataFrame(self.numbers.plain(table)), np.array(kinds)
        n_values = np.where(kind == "id", 0, x.nunique())
        self.modelled, self.unfilled = np.flatnonzero(n_values > 1), np.flatnonzero(n_values == 0)
        self.firsts = x.bfill().iloc[0].to_numpy()
        # A power of two scales exactly, and keeps the squares of any numbers within range.
        self.units = np.where(kind == "numeric", 2.0 ** (np.frexp(x.abs().max())[1] - 1), 1)
        self.is_category = kind[self.modelled] == "categorical"
        self.flags = [
            place
            for place, j in enumerate(self.modelled)
            if n_values[j] == 2
            and self.is_category[place]
            and sort_keys(table.iloc[:, j].dropna()[:50]) is not None
        ]

    def read(self, table: pd.DataFrame) -> Floats:
        """Return the modelled columns, with NaN for missing cells and unknown categories."""
        return (self.numbers.plain(table) / self.units)[:, self.modelled]

    def write(self, table: pd.DataFrame, x: Floats) -> pd.DataFrame:
        """Return the table with each missing cell taken from `x`, at the column's precision."""
        filled, places = table.copy(), dict(zip(self.modelled, x.T, strict=True))
        for j, (_, cells) in enumerate(table.items()):
            if j not in self.unfilled and (gaps := cells.isna().to_numpy()).any():
                floats = np.full(gaps.sum(), self.firsts[j])
                floats = places[j][gaps] * self.units[j] if j in places else floats
                filled.isetitem(j, fill_gaps(cells, gaps, self._values(j, floats)))
        return filled

    def _values(self, column: int, floats: Floats) -> pd.Series:
        real = self.table.iloc[:, column]
        if column in self.numbers.levels:
            return pd.Series(self.numbers.levels[column].take(floats.astype(int)), dtype=real.dtype)
        scale = Scale(real, rank_cells(real, "numeric"))
        return scale.at(scale.places_of(floats))


def fill_gaps(cells: pd.Series, gaps: Bools, values: pd.Series) -> pd.Series:
    """Put values into the gaps, in the cells' own dtype if that can hold them."""
    values = values.set_axis(cells.index[gaps])
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = pd.Index(values.astype(object).unique()).difference(cells.cat.categories, sort=False)
        cells = cells.cat.add_categories(new) if len(new) else cells
    # An empty column is of floats for no better reason than that it is empty.
    if not gaps.all() or values.dtype.kind in "iuf" or cells.dtype.kind != "f":
        with suppress(TypeError, ValueError):
            values = values.astype(cells.dtype)
    return values if gaps.all() else pd.concat([cells[~gaps], values]).sort_index()
