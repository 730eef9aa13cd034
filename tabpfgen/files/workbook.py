"""Excel workbooks. Text is always written as text, never as a formula or a link."""

import datetime
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tabpfgen.files.layout import Layout
from tabpfgen.table import limits

# The first and the last cell of a merged range, each as its row and column.
type Merge = tuple[tuple[int, int], tuple[int, int]]

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT, _DIGITS = 1_048_575, 16_384, 32_767, 15
# Excel counts a 29 February 1900, so programs disagree on the days before it.
_FIRST_DAY = datetime.date(1900, 3, 1)
_FORMATS = {
    "day": "yyyy-mm-dd",
    "moment": "yyyy-mm-dd hh:mm:ss",
    "clock": "hh:mm:ss",
    "duration": "[h]:mm:ss",
}


class _Exact(float):
    """A float that keeps its 17th digit, which XlsxWriter's format would round away."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


def sheet_names(path: Path) -> list[str]:
    """List a workbook's sheets, hidden ones too."""
    with _opened(path) as book:
        return book.sheet_names


def table_sheets(path: Path) -> list[str]:
    """List the sheets that show a table."""
    return [sheet.name for sheet in _load(path, None)]


def read(path: Path, layout: Layout) -> tuple[pd.DataFrame, list[Merge]]:
    """Return a sheet's cells as they are stored, an empty one being "", and its merged ranges.

    The sheet is the layout's if the workbook has it, and else the only one that shows a table.
    """
    used = _load(path, layout.sheet)
    if not used:
        raise ValueError(f"{path} is empty, but for any hidden sheet. Name one with --sheet.")
    if len(used) > 1:
        names = [sheet.name for sheet in used]
        raise ValueError(f"{path} has the sheets {names}. Name one of them with --sheet.")
    if layout.is_modelled:
        limits.check_width(used[0].width, layout.target is not None)
    rows = [list(map(_as_read, row)) for row in used[0].to_python(skip_empty_area=False)]
    return pd.DataFrame(rows, dtype=object), used[0].merged_cell_ranges


def unmerge(stored: pd.DataFrame, merges: list[Merge]) -> pd.DataFrame:
    """Give every cell of a merged range the value that it shows."""
    cells = stored.to_numpy(copy=True)
    for (top, left), (bottom, right) in merges:
        if top < len(cells) and left < cells.shape[1]:
            cells[top : bottom + 1, left : right + 1] = cells[top, left]
    return pd.DataFrame(cells, dtype=object)


def as_text(stored: pd.DataFrame) -> pd.DataFrame:
    """Return stored cells as text that spells their values."""
    return pd.DataFrame(
        {j: pd.array(list(map(_spell, own)), "string[pyarrow]") for j, own in stored.items()}
    )


def type_column(stored: pd.Series, texts: pd.Series) -> pd.Series:
    """Return a column's own numbers, times or flags if it holds just one of those, or else text."""
    values = stored.mask(texts.str.strip() == "", None)
    held = set(map(type, values)) - {type(None)}
    if held == {datetime.datetime}:
        return pd.Series(values.to_numpy().astype("datetime64[us]"), values.index)
    if held == {datetime.timedelta}:
        return pd.Series(values.to_numpy().astype("timedelta64[us]"), values.index)
    if held == {datetime.time}:
        return values
    if held == {bool} or (held and held <= {int, float}):
        return values.astype("Float64" if float in held else "Int64" if int in held else "boolean")
    return texts


def check_size(n_rows: float, n_columns: int) -> None:
    """Refuse more rows or columns than a sheet has."""
    if n_rows > _MAX_ROWS or n_columns > _MAX_COLUMNS:
        raise ValueError(
            f"A workbook holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns at most. Write CSV "
            "or Parquet."
        )


def write(path: Path, sheets: Mapping[str, Iterable[pd.DataFrame]]) -> None:
    """Write batches of rows to each sheet. The files that this takes on the way lie beside it."""
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    book = xlsxwriter.Workbook(path, options)
    try:
        for name, batches in sheets.items():
            _fill(book, book.add_worksheet(name), batches)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
    finally:
        # After a failure the file of rows is still open, and Windows could not delete it.
        for sheet in book.worksheets():
            with suppress(OSError):
                sheet.row_data_fh.close()


def _load(path: Path, wanted: str | None) -> list[CalamineSheet]:
    """Return the wanted sheet if the workbook has it, and else those that show a table."""
    with _opened(path) as book:
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        names = [wanted] if wanted in book.sheet_names else names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    # Beside a table, a single column is a sheet of notes.
    return [s for s in sheets if s.width > 1] or [s for s in sheets if s.width]


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with zipfile.ZipFile(path) as parts:
            limits.check_file_size(sum(part.file_size for part in parts.infolist()), path)
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} is not a workbook that can be opened ({error}). Save it as .xlsx, without a "
            "password."
        ) from error


def _as_read(cell: Any) -> Any:
    """Undo two guesses of the reader: that all numbers are floats, and that midnights are days."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    return cell


def _spell(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(pd.Timedelta(cell) if isinstance(cell, datetime.timedelta) else cell)


def _fill(book: Any, sheet: Any, batches: Iterable[pd.DataFrame]) -> None:
    row = 0
    formats = {kind: book.add_format({"num_format": form}) for kind, form in _FORMATS.items()}
    for cells in batches:
        check_size(max(row - 1, 0) + len(cells), cells.shape[1])
        lines = cells.astype(object).where(cells.notna(), None).to_numpy().tolist()
        for line in lines if row else [cells.columns, *lines]:
            for column, cell in enumerate(line):
                # Arrow keeps NaN apart from a missing cell.
                if cell is None or cell != cell or cell == "":
                    continue
                if isinstance(cell, bool | np.bool_):
                    sheet.write_boolean(row, column, bool(cell))
                elif _is_number(cell):
                    sheet.write_number(row, column, _Exact(cell))
                elif kind := _kind_of_time(cell):
                    sheet.write_datetime(row, column, cell, formats[kind])
                elif sheet.write_string(row, column, str(cell)):
                    raise ValueError(
                        f"Column {cells.columns[column]!r} has text of over {_MAX_TEXT:,} "
                        "characters, which a workbook cannot hold. Write CSV or Parquet."
                    )
            row += 1


def _is_number(cell: Any) -> bool:
    """Whether Excel can hold this as a number. It would round a long whole one, or a decimal."""
    if isinstance(cell, float | np.floating):
        return math.isfinite(cell)
    if isinstance(cell, Decimal):
        return Decimal(f"{cell:.{_DIGITS}g}") == cell and abs(cell) < 10**_DIGITS
    return isinstance(cell, int | np.integer) and abs(int(cell)) < 10**_DIGITS


def _kind_of_time(cell: Any) -> str | None:
    """Name the format of a time that Excel can hold. It has no zones, and ends at milliseconds."""
    if isinstance(cell, datetime.timedelta):
        is_fine = cell.microseconds % 1000 or getattr(cell, "nanoseconds", 0)
        return None if is_fine or cell.days < 0 else "duration"
    if not isinstance(cell, datetime.date | datetime.time) or getattr(cell, "tzinfo", None):
        return None
    if getattr(cell, "microsecond", 0) % 1000 or getattr(cell, "nanosecond", 0):
        return None
    if isinstance(cell, datetime.time):
        return "clock"
    if cell.toordinal() < _FIRST_DAY.toordinal():
        return None
    return (
        "moment"
        if isinstance(cell, datetime.datetime) and cell.time() != datetime.time()
        else "day"
    )
