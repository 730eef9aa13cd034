"""Checks on the caller's X and y, and the way from their containers to pandas and back."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable
from scipy import sparse
from sklearn.utils import Tags

from tabpfgen._arrays import Ints
from tabpfgen.table import limits


def read_xy(X: Any, y: Any, *, modelled: bool = True) -> tuple[pd.DataFrame, pd.Series | None]:
    """Return X and y as a frame and a series indexed from 0, or refuse them with the reason.

    A table that is only cut down, and not `modelled`, may be wider.
    """
    table = _read_table(X)
    limits.check_shape(len(table), table.shape[1], "X")
    if modelled:
        limits.check_width(table.shape[1])
    if not len(table) or not table.shape[1]:
        what = "feature(s)" if len(table) else "sample(s)"
        raise ValueError(
            f"X is empty: it has 0 {what} (shape={table.shape}) while a minimum of 1 is required."
        )
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"Column name {name!r} occurs more than once. Rename the columns.")
    for name, cells in table.items():
        _check_cells(cells, f"Column {name!r}")
        # Arrow and Polars keep NaN apart from null, but here both are missing.
        if cells.dtype.kind == "f" and not isinstance(cells.dtype, np.dtype):
            table[name] = cells.mask(np.isnan(cells.to_numpy(float, na_value=0)))
    if y is None:
        return table, None
    target = _read_target(y)
    if len(target) != len(table):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {len(table)} rows, but "
            f"{len(target)} labels. Give one label for each row."
        )
    if target.isna().any():
        raise ValueError(
            f"The target is missing (NaN) in {target.isna().sum()} of {len(target)} rows, first in "
            f"row {target.isna().argmax() + 1}. Drop those rows or label them."
        )
    _check_cells(target, "The target")
    return table, target


def note_columns(estimator: Any, table: pd.DataFrame) -> None:
    """Set scikit-learn's attributes on the input, which has names only if they are all text."""
    estimator.n_features_in_ = table.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in table.columns):
        estimator.feature_names_in_ = table.columns.to_numpy(dtype=object)


def check_columns(estimator: Any, table: pd.DataFrame, fitted: pd.Index) -> None:
    """Refuse a table that has other columns than the one that the estimator was fitted on."""
    name, expected = type(estimator).__name__, estimator.n_features_in_
    if table.shape[1] != expected:
        raise ValueError(
            f"X has {table.shape[1]} features, but {name} is expecting {expected} features "
            "as input."
        )
    if isinstance(fitted, pd.RangeIndex) or isinstance(table.columns, pd.RangeIndex):
        return
    for found, wanted in zip(table.columns, fitted, strict=True):
        if found != wanted:
            raise ValueError(
                f"X has the column {found!r} where {name} was fitted on {wanted!r}. The feature "
                "names should match those that were passed during fit, in the same order."
            )


def accept_tables(tags: Tags) -> Tags:
    """Declare that an estimator takes text, categories, missing cells and sparse matrices."""
    inputs = tags.input_tags
    inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
    return tags


def take_columns(X: Any, table: pd.DataFrame, columns: Ints) -> Any:
    """Return some columns of X, which was read as `table`, in its container and with its index."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, columns]
    if _is_polars(X):
        return X[:, columns.tolist()]
    return restore_rows(X, table.iloc[:, columns])


def restore_rows(X: Any, table: pd.DataFrame) -> Any:
    """Return a changed reading of X in its container and with its index. A list gives an array."""
    if isinstance(X, list | tuple):
        return table.infer_objects().to_numpy()
    restored = _restore_table(table.reset_index(drop=True), empty_like(X))
    return restored.set_axis(X.index) if isinstance(X, pd.DataFrame) else restored


def restore_xy(
    table: pd.DataFrame, target: pd.Series | None, like: tuple[Any, Any]
) -> tuple[Any, Any]:
    """Return X and y in the containers of which `like` holds the `empty_like`."""
    y = None if target is None else _restore_target(target, like[1])
    return _restore_table(table, like[0]), y


def empty_like(container: Any) -> Any:
    """Return what `restore_xy` needs to know of a container."""
    if container is None or isinstance(container, list | tuple):
        return container and [container[0]]
    if sparse.issparse(container):
        return container.tocsr()[:0].asformat(container.format)
    if isinstance(container, pd.DataFrame | pd.Series):
        return container.iloc[:0].copy()
    return container.clear() if _is_polars(container) else np.asarray(container)[:0].copy()


def _restore_table(table: pd.DataFrame, like: Any) -> Any:
    """Return the table in the kind of container, and with the dtypes, that `like` has."""
    if isinstance(like, pd.DataFrame):
        sparse_dtypes = {n: t for n, t in like.dtypes.items() if isinstance(t, pd.SparseDtype)}
        return table.astype(sparse_dtypes) if sparse_dtypes else table
    if _is_polars(like):
        # A private table's dtype differs where the real one lists values that are withheld.
        same = (_read_table(like).dtypes.reindex(table.columns) == table.dtypes).to_numpy()
        schema = {name: like.schema[name] for name in table.columns[same]}
        return sys.modules["polars"].from_pandas(table).cast(schema)
    if sparse.issparse(like):
        return type(like)(table.to_numpy(dtype=like.dtype))
    if isinstance(like, list):
        return table.astype(object).to_numpy().tolist()
    if like.dtype.kind in "US":
        text = table.to_numpy().astype(like.dtype.kind)
        return text.astype(np.result_type(text, like))
    return np.array(table.to_numpy(dtype=like.dtype))


def _restore_target(target: pd.Series, like: Any) -> Any:
    """Return the target in the container and shape of `like`, one-hot if that is."""
    width = np.shape(like)[1] if len(np.shape(like)) == 2 else None
    if width is None:
        if isinstance(like, pd.Series):
            return target.astype(like.dtype).rename(like.name)
        if _is_polars(like):
            return sys.modules["polars"].Series(like.name, target.tolist(), dtype=like.dtype)
        return target.tolist() if isinstance(like, list) else np.array(target, dtype=like.dtype)
    table = target.to_frame() if width == 1 else pd.DataFrame(np.eye(width, dtype=int)[target])
    table = table.set_axis(getattr(like, "columns", range(width)), axis=1)
    return _restore_table(
        table.astype(like.dtypes) if isinstance(like, pd.DataFrame) else table, like
    )


def stack(real: Any, new: Any) -> Any:
    """Put new rows under real ones, with the real ones' dtypes."""
    if isinstance(real, pd.Series):
        return pd.concat([real, new.astype(real.dtype)], ignore_index=True).astype(real.dtype)
    columns = [stack(real.iloc[:, j], new.iloc[:, j]) for j in range(real.shape[1])]
    return pd.concat(columns, axis=1, ignore_index=True).set_axis(real.columns, axis=1)


def _is_polars(container: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(container, polars.DataFrame | polars.Series)


def _read_table(X: Any) -> pd.DataFrame:
    if _is_polars(X) and len(X.shape) == 2:
        table = X.to_pandas(use_pyarrow_extension_array=True)
        for name, dtype in X.schema.items():
            if isinstance(dtype, sys.modules["polars"].Enum):
                table[name] = pd.Categorical(X[name].to_list(), dtype.categories.to_list())
        return table
    if isinstance(X, pd.DataFrame):
        dense = {n: t.subtype for n, t in X.dtypes.items() if isinstance(t, pd.SparseDtype)}
        table = pd.DataFrame(X).reset_index(drop=True)
        for name in dense:
            table[name] = table[name].sparse.to_dense()
        return table
    if sparse.issparse(X):
        if np.prod(X.shape, dtype=float) > limits.MAX_DENSE_CELLS:
            raise ValueError(
                f"X is a sparse matrix of shape {X.shape}, too large to make dense (the limit is "
                f"{limits.MAX_DENSE_CELLS:,} cells). Select columns, or resample before encoding."
            )
        X = X.toarray()
    is_list = isinstance(X, list | tuple)
    array = np.array(X, dtype=object) if is_list else np.asarray(X)
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows of equal length; got shape {array.shape}. Reshape your "
            "data with X.reshape(-1, 1) if it is a single column."
        )
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OUS" else None)


def _read_target(y: Any) -> pd.Series:
    if isinstance(y, pd.Series):
        return y.reset_index(drop=True)
    if isinstance(y, list | tuple) and np.ndim(y) == 1:
        return pd.Series(y)
    y = y if hasattr(y, "shape") else np.asarray(y)
    if len(y.shape) < 2:
        return pd.Series(np.asarray(y).reshape(-1))
    table = _read_table(y).infer_objects()
    if table.shape[1] == 1:
        return table.iloc[:, 0]
    if not (table.isin([0, 1]).all(axis=None) and (table.sum(axis=1) == 1).all()):
        raise ValueError(
            "Multilabel and multioutput targets are not supported. Give y as one column, or as a "
            "one-hot matrix."
        )
    return pd.Series(table.to_numpy().argmax(1))


def _check_cells(cells: pd.Series, subject: str) -> None:
    """Refuse cells that are not single, finite values."""
    is_plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"
    if is_plain and not np.isinf(cells.to_numpy()).any():
        return
    held = infer_dtype(cells)
    if held == "complex":
        raise ValueError(f"Complex data not supported. {subject} needs splitting into two parts.")
    if held in ("mixed", "mixed-integer", "unknown-array") and not all(
        is_hashable(cell) and not isinstance(cell, tuple) for cell in cells.tolist()
    ):
        raise ValueError(
            f"{subject} holds lists or other collections. Give one value in each cell, or drop it."
        )
    may_be_float = held in ("floating", "mixed-integer-float", "mixed", "mixed-integer")
    if may_be_float and (cells.eq(np.inf).any() or cells.eq(-np.inf).any()):
        raise ValueError(f"{subject} holds infinity. Replace it with a number or a missing value.")
