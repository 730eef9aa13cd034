"""The labels that the energy conditions on: classes, or quantile bins of a numeric column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.codec import Encoded

_MAX_WHOLE_CLASSES = 50
_MAX_BINS = 8
_BIN_ROWS = 40


@dataclass(frozen=True)
class Labels:
    """The label of each encoded row, numbered from 0, and each label's share of the whole table.

    Where the labels are bins, `pivot` is the numeric variable that was cut into them.
    """

    of_rows: Ints
    shares: Floats
    pivot: int | None = None

    def random_rows(self, labels: Ints, rng: np.random.Generator) -> Ints:
        """Pick a row of each given label."""
        by_label, sizes = np.argsort(self.of_rows, kind="stable"), np.bincount(self.of_rows)
        return by_label[(sizes.cumsum() - sizes)[labels] + rng.integers(sizes[labels])]

    def confine(self, quantiles: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
        """Redraw the pivot wherever it lies outside the bin that the row was made for."""
        if self.pivot is not None:
            edges, value = np.r_[0, self.shares.cumsum()], quantiles[:, self.pivot]
            low, high = edges[labels], edges[labels + 1]
            outside = (value < low) | (value >= high)
            value[outside] = rng.uniform(low[outside], high[outside])
        return quantiles


def infer_target_type(y: pd.Series) -> str:
    """Return "continuous" for times, fractions and many whole numbers, and otherwise "classes"."""
    if y.nunique() <= 2:
        return "classes"
    held = infer_dtype(y)
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):
        few = y.nunique() <= min(_MAX_WHOLE_CLASSES, max(3, len(y) / 2))
        return "classes" if few and is_whole(y) else "continuous"
    return "continuous" if held.startswith(("date", "timedelta")) else "classes"


def is_whole(y: pd.Series) -> bool:
    """Whether no label is a fraction."""
    fractional = infer_dtype(y) in ("floating", "mixed-integer-float", "decimal")
    return not fractional or bool((y.to_numpy(dtype=float) % 1 == 0).all())


def choose_pivot(table: Encoded) -> int | None:
    """Pick a stand-in for an absent target: the complete numeric variable most tied to the rest."""
    complete = np.flatnonzero(table.gates < 0)
    if not len(complete):
        return None
    x = np.hstack([(table.low + table.high) / 2, table.codes])
    x = (x - x.mean(0)) / (x.std(0) + 1e-9)
    return int(complete[np.square(x.T @ x[:, complete]).sum(0).argmax()])


def bin_variable(table: Encoded, variable: int | None) -> Labels:
    """Cut a variable into bins of about equal size, tied values together. None gives one bin."""
    labels = np.zeros(len(table.codes), dtype=np.int64)
    if variable is not None:
        middles = (table.low[:, variable] + table.high[:, variable]) / 2
        n_bins = np.clip(len(middles) // _BIN_ROWS, 2, _MAX_BINS)
        labels = np.unique((middles * n_bins).astype(int), return_inverse=True)[1]
    return Labels(labels, np.bincount(labels) / len(labels), variable)
