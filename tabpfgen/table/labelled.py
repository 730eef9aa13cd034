"""A table together with its target: encoded, with a label for each row, and decoded again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.codec import Codec
from tabpfgen.table.target import Labels, Target, bin_variable, choose_pivot

# The name of a continuous target while it is a column of the table.
_TARGET = "(target)"


class LabelledTable:
    """The chosen `rows` of a table, which must include every class.

    Classes are kept beside the table. A continuous target joins it as its last column.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        target: Target,
        rows: Ints,
        column_types: Mapping[Any, str] | None,
    ) -> None:
        self.columns, self.target_type, self.classes = table.columns, target.type, target.classes
        table, declared = table.take(rows).reset_index(drop=True), dict(column_types or {})
        if target.type == "continuous":
            values = target.values.take(rows).reset_index(drop=True)
            table = pd.concat([table, values.rename(_TARGET)], axis=1)
            declared[_TARGET] = "numeric"
        self.codec = Codec(table, declared)
        self.column_types = dict(zip(self.columns, self.codec.kinds, strict=False))
        self.encoded = self.codec.encode()
        if target.type == "classes":
            self.labels = Labels(target.codes[rows], np.bincount(target.codes) / len(target.codes))
        elif target.type is None:
            self.labels = bin_variable(self.encoded, choose_pivot(self.encoded))
        else:
            pivot = int(self.codec.variables()[-1])
            is_numeric = 0 <= pivot < len(self.codec.scales)
            self.labels = bin_variable(self.encoded, pivot if is_numeric else None)

    def decode(
        self, quantiles: Floats, codes: Ints, labels: Ints, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return the rows that have these quantiles and codes, and their targets."""
        table = self.codec.decode(quantiles, codes, rng)
        X = table.iloc[:, : len(self.columns)].set_axis(self.columns, axis=1)
        if self.classes is not None:
            return X, self.classes.take(labels).reset_index(drop=True)
        return X, table.iloc[:, -1] if self.target_type else None
