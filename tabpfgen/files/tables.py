"""A table read from a file of any format, under its header, and written to one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from tabpfgen._arrays import Bools
from tabpfgen._writing import check_suffix
from tabpfgen.files import delimited, parquet, workbook
from tabpfgen.files.delimited import Dialect
from tabpfgen.table import limits
from tabpfgen.table.kinds import not_a_column

_TYPED = (".parquet", ".xlsx")
SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", *_TYPED)
_TITLE_ROWS = 30


@dataclass(frozen=True)
class FileTable:
    """A file's cells. A column is typed if the format types it, and else text with "" for a gap."""

    cells: pd.DataFrame
    target: str | None
    dialect: Dialect
    # The columns that a workbook holds as text throughout, whatever they spell.
    stored_as_text: list[str]


def has_types(path: Path) -> bool:
    """Whether a file's format tells numbers and dates from text."""
    return path.suffix.lower() in _TYPED


def is_text(cells: pd.Series) -> bool:
    """Whether a file's column is text that may yet spell numbers or dates."""
    return isinstance(cells.dtype, pd.StringDtype)


def read_table(path: Path, target: str | None, encoding: str, sheet: str | None) -> FileTable:
    """Read a file, and find the column that `target` means."""
    check_suffix(path, SUFFIXES)
    limits.check_file_size(path.stat().st_size, path)
    dialect, as_text = Dialect(encoding=encoding), []
    if path.suffix.lower() == ".parquet":
        cells = parquet.read(path)
    elif path.suffix.lower() == ".xlsx":
        stored = workbook.read(path, sheet)
        names, cells = _under_header(stored.astype("string[pyarrow]").fillna(""), path, target)
        stored = stored.loc[cells.index, cells.columns]
        typed = {j: workbook.type_column(stored[j], cells[j]) for j in cells}
        as_text = [n for n, j in zip(names, cells, strict=True) if is_string_dtype(stored[j])]
        cells = pd.DataFrame(typed).set_axis(names, axis=1)
    else:
        rows, dialect = delimited.read(path, encoding)
        if rows.shape[1] == 1 and (target is not None or rows.iloc[0].str.contains("[,;\t]").any()):
            raise ValueError(delimited.UNSPLIT.format(path))
        names, cells = _under_header(rows, path, target, dialect.delimiter)
        cells = cells.set_axis(names, axis=1)
    if cells.columns.has_duplicates:
        name = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(f"Column name {name!r} occurs more than once in {path}. Rename one.")
    found = None if target is None else find_column(cells, target, "--target")
    return FileTable(cells.reset_index(drop=True), found, dialect, as_text)


def find_column(cells: pd.DataFrame, name: str, option: str) -> str:
    """Return the column of this name, in another letter case if only one fits."""
    if name in cells.columns:
        return name
    matches = [c for c in cells.columns if c.casefold() == name.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{option} {name!r} could be any of {matches}. Give its exact name.")
    raise ValueError(f"{option} names {name!r}, {not_a_column(name, cells)}")


def write_table(path: Path, batches: Iterable[pd.DataFrame], like: Dialect) -> int:
    """Write batches of rows in the format of the path's suffix, and return the rows' number."""
    sizes = []

    def counted() -> Iterator[pd.DataFrame]:
        for cells in batches:
            sizes.append(len(cells))
            yield cells.apply(lambda own: own.mask(own == "") if is_text(own) else own)

    if path.suffix.lower() == ".parquet":
        parquet.write(path, counted())
    elif path.suffix.lower() == ".xlsx":
        workbook.write(path, counted())
    else:
        delimited.write(path, counted(), like)
    return sum(sizes)


def _under_header(
    rows: pd.DataFrame, path: Path, target: str | None, delimiter: str | None = None
) -> tuple[list[str], pd.DataFrame]:
    """Return the header's names and the cells under them, without titles and blank lines."""
    rows = rows[_is_filled(rows).any(axis=1)]
    if len(rows) < 2:
        raise ValueError(f"{path} has no rows under a header.")
    first = _find_header(rows.head(_TITLE_ROWS), target)
    header, cells = rows.iloc[first].str.strip().astype(object), rows.iloc[first + 1 :]
    used = header != ""
    used[~used] = (cells.loc[:, ~used] != "").any()
    beyond = cells.loc[:, (header[::-1] != "").cumsum()[::-1] == 0] != ""
    if beyond.any(axis=None):
        start = (delimiter or ",").join(cells[beyond.any(axis=1)].iloc[0])[:60]
        quotes = f", or put quotes around cells that contain {delimiter!r}" if delimiter else ""
        raise ValueError(
            f"{path} has a row with more cells than the header has names: {start!r}. Name that "
            f"column{quotes}."
        )
    return header[used].tolist(), cells.loc[:, used]


def _is_filled(rows: pd.DataFrame) -> Bools:
    """Mark the cells that hold more than spaces, in one call for any number of columns."""
    cells = pd.concat([own for _, own in rows.items()], ignore_index=True)
    return (cells.str.strip() != "").to_numpy(bool).reshape(rows.shape, order="F")


def _find_header(top: pd.DataFrame, target: str | None) -> int:
    """Return the place of the first row that is not a title: titles fill few of the columns."""
    words = np.array([[cell.strip().casefold() for cell in row] for row in top.to_numpy()], object)
    filled = (words != "").sum(axis=1)
    is_header = filled > np.median(filled) / 2
    if target is not None:
        named = (words == target.strip().casefold()).any(axis=1) & (filled > 1)
        is_header = named if named.any() else is_header
    return int(is_header.argmax())
