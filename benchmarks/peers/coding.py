"""A table in the one form that every peer accepts, and the way back."""

import numpy as np
import pandas as pd

from benchmarks.tables import Table, plain_kinds

TARGET = "target"
_MAX_DECIMALS = 10


class Coded:
    """`frame` has floats without gaps, and whole-number codes in the columns of `categories`.

    A gap in a number becomes the median and a flag. Ids are left out, and the target is last.
    """

    def __init__(self, table: Table) -> None:
        self.real = real = table.rows
        kinds = [*plain_kinds(real.iloc[:, :-1]), "categorical" if table.has_classes else "numeric"]
        keys = [*(f"c{j}" for j in range(real.shape[1] - 1)), TARGET]
        self.names = {k: n for k, n, kind in zip(keys, real, kinds, strict=True) if kind != "id"}
        self.levels: dict[str, pd.Index] = {}
        columns = {}
        for key, name, kind in zip(keys, real, kinds, strict=True):
            if kind == "categorical":
                columns[key], self.levels[key] = pd.factorize(real[name], use_na_sentinel=False)
            elif kind == "numeric":
                numbers = real[name].astype(float)
                if numbers.isna().any():
                    columns[f"{key}_gap"] = numbers.isna().to_numpy(dtype=int)
                columns[key] = numbers.fillna(numbers.median()).fillna(0).to_numpy()
        self.frame = pd.DataFrame(columns)
        self.categories = [key for key in columns if key in self.levels or key.endswith("_gap")]

    def restore(self, rows: pd.DataFrame, tidy: bool) -> pd.DataFrame:
        """Decode rows. `tidy` gives numbers the real range and decimals, as SDV does by itself."""
        columns = {}
        for key, name in self.names.items():
            values = rows[key].to_numpy(dtype=float)
            if key in self.levels:
                columns[name] = self.levels[key].take(values.round().astype(int))
                continue
            if tidy:
                real = self.frame[key]
                fits = (d for d in range(_MAX_DECIMALS) if real.round(d).equals(real))
                values = values.clip(real.min(), real.max()).round(next(fits, _MAX_DECIMALS))
            is_gap = np.asarray(rows.get(f"{key}_gap", 0), dtype=float) > 0.5
            columns[name] = np.where(is_gap, np.nan, values)
        return pd.DataFrame(columns).reindex(columns=self.real.columns)
