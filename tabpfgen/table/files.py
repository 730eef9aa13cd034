"""Delimited text files, read and written as text so that real cells never change."""

import gzip
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd

from tabpfgen._writing import check_suffix
from tabpfgen.table.kinds import not_a_column

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_TITLE_ROWS = 30
_UNSPLIT = (
    "{} cannot be cut into columns at commas, semicolons, tabs or bars. Check that its quotes are "
    "closed, and that a quote inside a quoted cell is doubled."
)


@dataclass(frozen=True)
class TextTable:
    """A file's cells, an empty one being "", and what it takes to write another like it."""

    cells: pd.DataFrame
    target: str | None
    delimiter: str
    encoding: str


def read_table(path: Path, target: str | None, encoding: str) -> TextTable:
    """Read a file, and find the column that `target` means."""
    check_suffix(path, SUFFIXES)
    try:
        with _opener(path)(path, "rt", encoding=encoding, newline=None) as file:
            text = file.read()
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding, as in --encoding cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error
    if "\0" in text:
        raise ValueError(f"{path} is not {encoding} text. Save it as CSV, or give --encoding.")
    rows, delimiter = _split(text, path)
    rows = rows[rows.apply(lambda cells: cells.str.strip() != "").any(axis=1)]
    if len(rows) < 2:
        raise ValueError(f"{path} has no rows under a header.")

    if rows.shape[1] == 1 and (target is not None or rows.iloc[0].str.contains("[,;\t]").any()):
        raise ValueError(_UNSPLIT.format(path))

    first = _find_header(rows.head(_TITLE_ROWS), target)
    header, cells = rows.iloc[first].str.strip().astype(object), rows.iloc[first + 1 :]
    used = (header != "") | (cells != "").any()
    beyond = cells.loc[:, (header[::-1] != "").cumsum()[::-1] == 0] != ""
    if beyond.any(axis=None):
        start = delimiter.join(cells[beyond.any(axis=1)].iloc[0])[:60]
        raise ValueError(
            f"{path} has a row with more cells than the header has names: {start!r}. Name that "
            f"column, or put quotes around cells that contain {delimiter!r}."
        )
    cells = cells.loc[:, used].set_axis(header[used].tolist(), axis=1).reset_index(drop=True)
    if cells.columns.has_duplicates:
        name = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(f"Column name {name!r} occurs more than once in {path}. Rename one.")
    marked = text.startswith("\ufeff") and encoding.lower() in ("utf-8", "utf8")
    found = None if target is None else find_column(cells, target, "--target")
    return TextTable(cells, found, delimiter, "utf-8-sig" if marked else encoding)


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


def write_table(path: Path, batches: Iterable[pd.DataFrame], like: TextTable) -> int:
    """Write batches of rows to a file in the manner of another, and return the rows' number."""
    delimiter, n_rows = like.delimiter, 0
    if _suffix(path) == ".tsv" or (_suffix(path) == ".csv" and delimiter == "\t"):
        delimiter = "\t" if _suffix(path) == ".tsv" else ","
    with _opener(path)(path, "wt", encoding=like.encoding, newline="") as file:
        for number, cells in enumerate(batches):
            cells.to_csv(file, sep=delimiter, index=False, header=not number)
            n_rows += len(cells)
    return n_rows


def _split(text: str, path: Path) -> tuple[pd.DataFrame, str]:
    """Cut text into cells. The dialect is sniffed, but no line may be skipped as a comment."""
    if not text.strip("\ufeff \n"):
        raise ValueError(f"{path} is empty.")
    options = "all_varchar=true, header=false, comment='', null_padding=true, sample_size=-1"
    with TemporaryDirectory() as folder, duckdb.connect() as connection:
        copy = Path(folder, "table.csv")
        copy.write_text(text, encoding="utf-8", newline="")
        source = f"(?, {options}, quote='\"', escape='\"', parallel=false)"
        try:
            sniffed = connection.execute(f"SELECT Delimiter FROM sniff_csv{source}", [str(copy)])
            delimiter = sniffed.fetchall()[0][0]
            rows = connection.execute(f"FROM read_csv{source}", [str(copy)]).df()
        except duckdb.Error as error:
            raise ValueError(_UNSPLIT.format(path)) from error
    return rows.astype("string[pyarrow]").fillna(""), delimiter


def _find_header(top: pd.DataFrame, target: str | None) -> int:
    """Return the place of the first row that is not a title: titles fill few of the columns."""
    top = top.apply(lambda cells: cells.str.strip().str.casefold())
    filled = (top != "").sum(axis=1)
    is_header = filled > filled.median() / 2
    if target is not None:
        named = (top == target.strip().casefold()).any(axis=1) & (filled > 1)
        is_header = named if named.any() else is_header
    return int(is_header.to_numpy().argmax())


def _opener(path: Path) -> Any:
    return gzip.open if _is_gzip(path) else open


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if _is_gzip(path) else path).suffix.lower()
