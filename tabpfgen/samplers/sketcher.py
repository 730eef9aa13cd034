"""The sampler that picks or clusters rows. It needs no model."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from tabpfgen._arrays import seeded
from tabpfgen.reduce.sketch import draw_pool, k_means_rows, pick_rows
from tabpfgen.reduce.strata import DEFAULT_BINS, count_rows, find_strata, random_rows
from tabpfgen.samplers.base import TableSampler
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers
from tabpfgen.table.target import read_target


class Sketcher(TableSampler):
    """Shrink a table to exactly `n_rows` rows, losing no class and no tail of the target.

    Parameters
    ----------
    n_rows : int, default=1000
        Rows to return. A table that has no more comes back whole.
    method : {"random", "kmeans", "coreset", "closest"}, default="random"
        Within each stratum: random rows; cluster centres, as valid rows; rows as far from each
        other as possible; or the rows nearest to the mean. All but "random" work on a random pool
        of a long table.
    allocation : {"proportional", "equal"}, default="proportional"
        How rows are shared among the strata. Each gets at least one, and no more than it has.
    bins : int, default=100
        The strata of a continuous target: equal-width bins, at most one for every ten rows.
    column_types : dict, optional
        As in `TabPFGen`.
    target_type : {"auto", "classes", "continuous"}, default="auto"
        "auto" reads whole numbers as classes when there are at most 50 different ones.
    random_state : int or RandomState, optional

    Attributes
    ----------
    sampling_strategy_ : ndarray of int
        The rows kept of each stratum: of the sorted classes, or of the bins that are not empty.
    sample_indices_ : ndarray of int
        Positions of the returned rows in the input. Not set by "kmeans".
    target_type_ : {"classes", "continuous", None}
        How the target was read.

    References
    ----------
    Feuer, Hegde and Cohen, Scaling TabPFN: sketching and feature selection for tabular prior-data
    fitted networks, 2023.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> Sketcher(30, "kmeans", random_state=0).fit_resample(X, y)[0].shape
    (30, 13)
    """

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_rows": [Interval(Integral, 1, None, closed="left")],
        "method": [StrOptions({"random", "kmeans", "coreset", "closest"})],
        "allocation": [StrOptions({"proportional", "equal"})],
        "bins": [Interval(Integral, 1, None, closed="left")],
        "column_types": [Mapping, None],
        "target_type": [StrOptions({"auto", "classes", "continuous"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_rows: int = 1000,
        method: str = "random",
        allocation: str = "proportional",
        *,
        bins: int = DEFAULT_BINS,
        column_types: Mapping[Any, str] | None = None,
        target_type: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_rows = n_rows
        self.method = method
        self.allocation = allocation
        self.bins = bins
        self.column_types = column_types
        self.target_type = target_type
        self.random_state = random_state

    def _fit_resample(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        target = read_target(y, len(X), self.target_type)
        strata = find_strata(target, self.n_rows, self.bins)
        counts, rng = self.sampling_strategy_, seeded(self.random_state)
        self.__dict__.pop("sample_indices_", None)
        if self.method == "random" or len(X) <= self.n_rows:
            rows = random_rows(strata, counts, rng)
        else:
            pool = draw_pool(strata, counts, X.shape[1], rng)
            if self.method == "kmeans":
                table = LabelledTable(X, target, pool, self.column_types)
                centres = k_means_rows(table, np.arange(len(pool)), strata[pool], counts, rng)
                return table.decode(*centres, rng)
            candidates = X.take(pool)
            x = Numbers(candidates, infer_kinds(candidates, self.column_types)).standardized(
                candidates
            )
            rows = pool[pick_rows(self.method, x, strata[pool], counts)]
        if self.method != "kmeans":
            self.sample_indices_ = rows
        X_out = X.take(rows).reset_index(drop=True)
        return X_out, None if y is None else y.take(rows).reset_index(drop=True)

    def _models_columns(self) -> bool:
        return self.method == "kmeans"

    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        read = read_target(target, len(table), self.target_type)
        self.target_type_ = read.type
        self.sampling_strategy_ = count_rows(read, self.n_rows, self.bins, self.allocation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.sample_indices = self.method != "kmeans"
        return tags
