"""Excel workbooks. Text is always written as text, never as a formula or a link."""

import datetime
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import python_calamine
import xlsxwriter

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_575, 16_384, 32_767
_EXACT_BELOW, _FIRST_YEAR = 10**15, 1900


def read(path: Path, sheet: str | None) -> pd.DataFrame:
    """Return the cells of a sheet as they are stored, an empty one being ""."""
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except python_calamine.CalamineError as error:
        raise ValueError(f"{path} is not a workbook that can be opened ({error}).") from error
    if not (used := [name for name, cells in sheets.items() if cells.size]):
        raise ValueError(f"{path} is empty.")
    if len(used) == 1 or sheet in used:
        return sheets[used[0] if len(used) == 1 else sheet]
    raise ValueError(f"{path} has the sheets {used}. Name one of them with --sheet.")


def type_column(stored: pd.Series, texts: pd.Series) -> pd.Series:
    """Return a column's own numbers, dates or flags if it holds just one of those, or else text."""
    typed = stored.mask(texts == "", None).infer_objects().convert_dtypes()
    is_typed = typed.dtype.kind in "biufmM" or pd.api.types.infer_dtype(typed) == "time"
    return typed if is_typed else texts


def write(path: Path, batches: Iterable[pd.DataFrame]) -> None:
    """Write batches of rows to one sheet."""
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            _fill(book, batches)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _fill(book: Any, batches: Iterable[pd.DataFrame]) -> None:
    sheet, row = book.add_worksheet(), 0
    day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))
    for cells in batches:
        if max(row - 1, 0) + len(cells) > _MAX_ROWS or cells.shape[1] > _MAX_COLUMNS:
            raise ValueError(
                f"A workbook holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns at most. Write "
                "CSV or Parquet."
            )
        lines = cells.astype(object).where(cells.notna(), None).to_numpy().tolist()
        for line in lines if row else [cells.columns, *lines]:
            for column, cell in enumerate(line):
                if isinstance(cell, bool | np.bool_):
                    sheet.write_boolean(row, column, bool(cell))
                elif _is_number(cell):
                    sheet.write_number(row, column, cell)
                elif _is_date(cell):
                    has_time = pd.Timestamp(cell) != pd.Timestamp(cell).normalize()
                    sheet.write_datetime(row, column, cell, moment if has_time else day)
                elif cell is not None and sheet.write_string(row, column, str(cell)):
                    raise ValueError(
                        f"Column {cells.columns[column]!r} has text of over {_MAX_TEXT:,} "
                        "characters, which a workbook cannot hold. Write CSV or Parquet."
                    )
            row += 1


def _is_number(cell: Any) -> bool:
    """Whether Excel can hold this as a number. It would round the digits of a long whole one."""
    return isinstance(cell, float) or (
        isinstance(cell, Real | Decimal) and abs(float(cell)) < _EXACT_BELOW
    )


def _is_date(cell: Any) -> bool:
    """Whether Excel can hold this as a date. It knows no time zones."""
    is_plain = isinstance(cell, datetime.date) and getattr(cell, "tzinfo", None) is None
    return is_plain and cell.year >= _FIRST_YEAR
