"""The cells of `sample(where=frame)`, as the values that encoded variables take row by row."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats
from tabpfgen.table.codec import Codec
from tabpfgen.table.numbers import to_floats, what_is_held


class Given:
    """`variables` has a quantile or code for each row, by the numbers of `Codec.variables`.

    A cell that the model does not know, such as an id or a withheld category, is kept all the same.
    The rest of its row follows a random value, so it does not tell whether the table has that cell.
    """

    def __init__(self, codec: Codec, frame: pd.DataFrame, rng: np.random.Generator) -> None:
        places = [codec.table.columns.get_loc(name) for name in frame.columns]
        self.cells = {
            j: _typed_like(codec.table.iloc[:, j], cells, codec.kinds[j])
            for j, (_, cells) in zip(places, frame.items(), strict=True)
        }
        self.listed, self.variables = set(places), dict[int, Floats]()
        variables, n_numbers = codec.variables(), len(codec.scales)
        real = np.column_stack([codec.encode().middles(), codec.codes])
        for v in sorted(set(variables[places].tolist()) - {-1}):
            own = [j for j in places if variables[j] == v]
            column = list(codec.scales)[v] if v < n_numbers else None
            if column is not None and column in own:
                floats = to_floats(self.cells[column])
                distinct, spread = np.unique(np.nan_to_num(floats), return_inverse=True)
                found = codec.scales[column].quantiles_of(distinct)[spread]
                self.variables[v] = np.where(np.isnan(floats), 0.5, found.clip(1e-4, 1 - 1e-4))
            else:
                self.variables[v] = self._like_real_rows(codec, own, v, real[:, v], rng)
            if column in codec.gates and column in own:
                gate = n_numbers + codec.gates[column]
                is_missing = self.cells[column].isna().to_numpy()
                self.variables[gate] = np.maximum(is_missing, real[:, gate].min())
                self.variables[gate] = np.minimum(self.variables[gate], real[:, gate].max())

    def set_exact(self, cells: pd.DataFrame, quantiles: Floats) -> pd.DataFrame:
        """Write the given cells into their rows."""
        for j, given in self.cells.items():
            cells.isetitem(j, given)
        return cells

    def _like_real_rows(
        self, codec: Codec, columns: list[int], v: int, real: Floats, rng: np.random.Generator
    ) -> Floats:
        """Take a variable from a random real row with these cells, or else from any row."""
        rows = np.arange(len(real))
        if (i := v - len(codec.scales)) >= 0:
            rows = codec.examples[i][codec.codes[:, i]]  # A withheld category is not among these.
        both = {
            j: pd.concat([codec.table.iloc[rows, j].astype(object), self.cells[j].astype(object)])
            for j in columns
        }
        codes = np.column_stack([pd.factorize(cells)[0] for cells in both.values()])
        known, wanted = np.split(np.unique(codes, axis=0, return_inverse=True)[1], [len(rows)])
        order = np.argsort(known, kind="stable")
        low, high = (known[order].searchsorted(wanted, side) for side in ("left", "right"))
        low, high = np.where(low < high, [low, high], [[0], [len(rows)]])
        return real[order[rng.integers(low, high)]]


def _typed_like(real: pd.Series, cells: pd.Series, kind: str) -> pd.Series:
    """Return the cells in the column's dtype if that loses nothing. Refuse other content."""
    if kind == "numeric" and what_is_held(cells) not in (None, held := what_is_held(real)):
        raise ValueError(f"Column {real.name!r} holds {held}, but not in where. Convert it.")
    if not isinstance(real.dtype, pd.CategoricalDtype) and real.dtype != cells.dtype:
        with suppress(TypeError, ValueError):
            typed = cells.astype(real.dtype)
            old, new = (to_floats(own) if kind == "numeric" else own for own in (cells, typed))
            if pd.Series(old, dtype=object).equals(pd.Series(new, dtype=object)):
                return typed
    return cells
