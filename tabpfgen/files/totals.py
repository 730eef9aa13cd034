"""Rows that sum up other rows, which a model would take for records."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from tabpfgen._arrays import Bools, Floats, Ints

_LABEL = (
    r"(?:.* )?(?:(?:sub-?)?total(?:e|es|s|t)?|totaal|sum|summe|somme|suma|gesamt|insgesamt|"
    r"average|avg|mean|mittelwert|moyenne|итого|合計|合计|总计|합계)(?:[ :.].*)?"
)
# Without a label, so many rows at each end are tested, and a sum needs so many terms.
_END_ROWS, _TERMS = 3, 5
# Past this many rows, a label such as "total" is a category.
_MAX_LABELLED = 200


def refuse_totals(
    table: pd.DataFrame, cells: pd.DataFrame, kept: Collection[str], path: Path
) -> None:
    """Refuse a table with a row of totals or averages. The words in `kept` columns are no labels.

    `table` has the values of `cells`.
    """
    numeric = [name for name, own in table.items() if own.dtype.kind in "iuf"]
    if not numeric or len(table) <= _TERMS:
        return
    x = table[numeric].to_numpy(float, na_value=np.nan)
    for row in (0, *range(len(x) - _END_ROWS, len(x))):
        # Totals at the end are often followed by averages and the like.
        is_sum = _is_sum(x[row], x[:row] if row else x[1:], _TERMS)
        is_likely = is_sum.sum() > np.count_nonzero(np.nan_to_num(x[row])) / 3
        if is_likely and not _has_category(table, row):
            raise _refusal(path, row, "total", numeric[is_sum.argmax()])
    rows = _labelled_rows(cells.drop(columns=list(kept)), table)
    for start, row in zip([-1, *rows], rows, strict=False):
        # A subtotal is of the rows since the last one. At the end, a total may be of all.
        is_last = row >= len(x) - _END_ROWS
        records = np.delete(x[:row], rows[rows < row], axis=0) if is_last else x[:0]
        is_sum = _is_sum(x[row], x[start + 1 : row], 3) | _is_sum(x[row], records, 3)
        if is_sum.any():
            raise _refusal(path, row, "total", numeric[is_sum.argmax()])
        if (is_mean := _is_mean(x[row], records)).sum() > np.isfinite(x[row]).sum() / 2:
            raise _refusal(path, row, "average", numeric[is_mean.argmax()])


def _has_category(table: pd.DataFrame, row: int) -> bool:
    """Whether a row shares a word with several others, as a record does and a total does not."""
    texts = (own for _, own in table.items() if own.dtype.kind in "OU" and pd.notna(own.iloc[row]))
    return any((own == own.iloc[row]).sum() > _END_ROWS for own in texts)


def _labelled_rows(cells: pd.DataFrame, table: pd.DataFrame) -> Ints:
    labelled = np.zeros(len(cells), dtype=bool)
    for name, own in cells.items():
        may_have_words = is_string_dtype(table[name].dtype) or table[name].hasnans
        if may_have_words and own.dtype != object and is_string_dtype(own.dtype):
            is_label = (
                own.str.strip().str.lower().str.fullmatch(_LABEL).to_numpy(bool, na_value=False)
            )
            labelled |= is_label & (is_label.sum() <= min(_MAX_LABELLED, len(own) / 4))
    return np.flatnonzero(labelled)


def _is_sum(row: Floats, others: Floats, n_terms: int) -> Bools:
    """Mark the columns in which a row holds the sum of others, and more than any one of them."""
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(others))
        is_large = (np.abs(row) > sizes.max(0, initial=0)) & ((sizes > 0).sum(0) >= n_terms)
        return is_large & np.isclose(np.nansum(others, 0), row, rtol=1e-4, atol=_rounding(row))


def _is_mean(row: Floats, others: Floats) -> Bools:
    with np.errstate(all="ignore"):
        means = np.nansum(others, 0) / np.isfinite(others).sum(0)
        return np.isclose(means, row, rtol=1e-2, atol=_rounding(row))


def _rounding(row: Floats) -> Floats:
    """Return how far each number may have been rounded, which is by a hundredth of it at most."""
    return np.minimum(np.where(row % 1 == 0, 0.5, 0.05), np.nan_to_num(np.abs(row)) / 100)


def _refusal(path: Path, row: int, what: str, column: str) -> ValueError:
    return ValueError(
        f"Row {row + 1:,} under the header of {path} holds the {what} of other rows in column "
        f"{column!r}. Delete the rows of totals and averages."
    )
