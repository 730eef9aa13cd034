"""A transformer that selects or projects columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from tabpfgen._arrays import Ints, seeded
from tabpfgen.reduce.columns import mutual_information, quantile_bins
from tabpfgen.reduce.strata import allocate, random_rows
from tabpfgen.table.containers import (
    accept_tables,
    check_columns,
    note_columns,
    read_xy,
    take_columns,
)
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import Numbers, to_floats
from tabpfgen.table.target import read_target

_FIT_ROWS = 20_000
_BATCH_ROWS = 20_000


class FeatureReducer(TransformerMixin, BaseEstimator):
    """Reduce a table of any column types, with missing cells, to `n_features` columns.

    It is a pipeline step of its own, because a pipeline skips samplers when it predicts.

    Parameters
    ----------
    n_features : int, default=100
        Columns to return. A table that has no more keeps those it has.
    method : {"mutual_info", "random", "pca"}, default="mutual_info"
        The first two select columns, and return them unchanged in the input's container.
        "mutual_info" takes those that say most about `y`. "pca" returns an array of the first
        principal components of the standardized numbers and one-hot categories.
    column_types : dict, optional
        As in `TabPFGen`.
    target_type : {"auto", "classes", "continuous"}, default="auto"
        How "mutual_info" reads `y`.
    random_state : int or RandomState, optional
        Seed of the random columns, and of the 20,000 rows that a longer table is fitted on.

    Attributes
    ----------
    selected_ : ndarray of int or None
        Positions of the selected columns, in order. None for "pca".

    References
    ----------
    Feuer, Hegde and Cohen, Scaling TabPFN: sketching and feature selection for tabular prior-data
    fitted networks, 2023.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> FeatureReducer(3).fit_transform(X, y).shape
    (178, 3)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_features": [Interval(Integral, 1, None, closed="left")],
        "method": [StrOptions({"mutual_info", "random", "pca"})],
        "column_types": [Mapping, None],
        "target_type": [StrOptions({"auto", "classes", "continuous"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_features: int = 100,
        method: str = "mutual_info",
        *,
        column_types: Mapping[Any, str] | None = None,
        target_type: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_features = n_features
        self.method = method
        self.column_types = column_types
        self.target_type = target_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the columns or the components."""
        self._validate_params()
        if self.method == "mutual_info" and y is None:
            raise ValueError(
                "method='mutual_info' requires y to be passed, but the target y is None. Without "
                "a target, use method='pca' or 'random'."
            )
        table, values = read_xy(X, y if self.method == "mutual_info" else None, modelled=False)
        note_columns(self, table)
        self._columns, rng = table.columns, seeded(self.random_state)
        self.selected_: Ints | None = None
        if self.method == "random":
            self.selected_ = np.sort(rng.permutation(table.shape[1])[: self.n_features])
            return self
        target = read_target(values, len(table), self.target_type)
        labels = (
            quantile_bins(to_floats(target.values)) if target.type == "continuous" else target.codes
        )
        # A rare class keeps enough rows to show which columns set it apart.
        rows = random_rows(
            labels, allocate(_FIT_ROWS, np.bincount(labels), "proportional", 200), rng
        )
        table = table.take(rows)
        self._numbers = Numbers(table, infer_kinds(table, self.column_types))
        if self.method == "mutual_info":
            scores = mutual_information(
                self._numbers.plain(table), labels[rows], self._numbers.levels
            )
            self.selected_ = np.sort(np.argsort(-scores, kind="stable")[: self.n_features])
            return self
        x = self._numbers.standardized(table)
        if len(x) < 2 or not x.any():
            raise ValueError("PCA needs a column that varies, and so more than 1 sample.")
        self._pca = PCA(min(self.n_features, *x.shape), random_state=int(rng.integers(2**31)))
        self._pca.set_output(transform="default").fit(x)
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns, or the components."""
        check_is_fitted(self)
        table, _ = read_xy(X, None, modelled=False)
        check_columns(self, table, self._columns)
        if self.selected_ is not None:
            # Names that the fit never saw would contradict `get_feature_names_out`.
            same_names = table.columns.equals(self._columns)
            return take_columns(
                X if same_names or not hasattr(X, "columns") else np.asarray(X),
                table,
                self.selected_,
            )
        batches = (table.iloc[i : i + _BATCH_ROWS] for i in range(0, len(table), _BATCH_ROWS))
        return np.vstack([self._pca.transform(self._numbers.standardized(b)) for b in batches])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output's columns."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        return (
            self._pca.get_feature_names_out() if self.selected_ is None else names[self.selected_]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = accept_tables(super().__sklearn_tags__())
        tags.target_tags.required = self.method == "mutual_info"
        return tags
