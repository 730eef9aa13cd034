"""CSV and TSV files, read and written as text so that real cells never change."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa

from tabpfgen.files.layout import Dialect, Layout
from tabpfgen.table import limits

_DELIMITERS, _MARK = ",;\t|", "\ufeff"
# A file is taken in pieces of so many characters, and the first rows of the first show its layout.
_PIECE, _TOP_ROWS = 2**22, 100
_BATCH_CELLS = 500_000


def read(path: Path, layout: Layout) -> tuple[pd.DataFrame, Dialect]:
    """Return every line's cells. An empty one is "", and those that a short line lacks are NA."""
    csv.field_size_limit(2**31 - 1)
    encoding = layout.encoding
    try:
        with _opener(path)(path, "rt", encoding=encoding, newline="") as file:
            is_marked = (top := file.read(_PIECE)).startswith(_MARK)
            if "\0" in top:
                raise ValueError(
                    f"{path} holds NUL characters. Remove them, or give --encoding if it is utf-16."
                )
            delimiter, rows = _find_delimiter(top.removeprefix(_MARK), path, layout)
            width = max(map(_filled_width, rows), default=0)
            limits.check_shape(0, width, path)
            if layout.is_modelled:
                limits.check_width(width, layout.target is not None)
            _check_length(file, top, path)
            if not width:
                raise ValueError(f"{path} is empty.")
            file.seek(0)
            file.read(int(is_marked))
            # Where every delimiter is followed by a space, the space is no part of a cell.
            is_spaced = all(cell[:1] == " " for cell in max(rows, key=len)[1:]) and width > 1
            cells = _to_frame(_cut(file, delimiter, is_spaced, width, path), width)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding, as in --encoding cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error
    is_marked &= encoding.lower() in ("utf-8", "utf8")
    return cells, Dialect(delimiter, "utf-8-sig" if is_marked else encoding)


def write(path: Path, batches: Iterable[pd.DataFrame], like: Dialect) -> None:
    """Write batches of rows, with tabs in a .tsv file and none in a .csv file."""
    suffix, delimiter = _suffix(path), like.delimiter
    if suffix == ".tsv" or (suffix == ".csv" and delimiter == "\t"):
        delimiter = "\t" if suffix == ".tsv" else ","
    with _opener(path)(path, "wt", encoding=like.encoding, newline="") as file:
        for number, cells in enumerate(batches):
            cells.to_csv(file, sep=delimiter, index=False, header=not number)


def _find_delimiter(top: str, path: Path, layout: Layout) -> tuple[str, list[list[str]]]:
    """Return the delimiter that gives most rows, the header too, one length, and those rows."""

    def cut(delimiter: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(top, newline=""), delimiter=delimiter)
        return list(islice(filter(_filled_width, rows), _TOP_ROWS + (layout.header or 0)))

    if layout.delimiter is not None:
        rows = cut(layout.delimiter)
        if not layout.names or any(map(layout.has_names, rows)):
            return layout.delimiter, rows
    cuts, scores = {delimiter: cut(delimiter) for delimiter in _DELIMITERS}, {}
    for delimiter, rows in cuts.items():
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        if lengths.total() >= max(len(rows) / 2, 1):
            scores[delimiter] = max(lengths.values())
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if not best or ("\t" in best and _suffix(path) == ".tsv"):
        best = ["\t" if _suffix(path) == ".tsv" else ","]
    if len(best) > 1:
        options = " or ".join(f"--delimiter {'tab' if d == '\t' else repr(d)}" for d in best)
        raise ValueError(f"{path} can be cut into columns in more than one way. Pass {options}.")
    return best[0], cuts[best[0]]


def _filled_width(row: list[str]) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _check_length(file: TextIO, top: str, path: Path) -> None:
    """Refuse too much text or too many lines, without keeping any."""
    size, n_lines = len(top), top.count("\n")
    limits.check_file_size(size, path)
    for piece in iter(partial(file.read, _PIECE), ""):
        size, n_lines = size + len(piece), n_lines + piece.count("\n")
        limits.check_file_size(size, path)
    limits.check_shape(n_lines - 1, 0, path)


def _cut(
    file: TextIO, delimiter: str, is_spaced: bool, width: int, path: Path
) -> Iterator[list[Any]]:
    """Yield each row, at the given width."""
    rows, line = csv.reader(file, delimiter=delimiter, skipinitialspace=is_spaced, strict=True), 1
    try:
        for row in rows:
            if len(row) > width and _filled_width(row) > width:
                raise ValueError(
                    f"Line {line:,} of {path} has more cells than the header has names. Name that "
                    f"column, or put quotes around cells that contain {delimiter!r}."
                )
            yield row if len(row) == width else [*row, *[None] * (width - len(row))][:width]
            line = rows.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"Line {line:,} of {path} cannot be cut into cells at {delimiter!r}. Check that its "
            "quotes are closed and that a quote inside a quoted cell is doubled, or give "
            "--delimiter."
        ) from error


def _to_frame(rows: Iterable[list[Any]], width: int) -> pd.DataFrame:
    """Gather rows a batch at a time, as Python's strings take many times the memory of Arrow's."""
    batches = [
        [pa.array(cells, pa.large_string()) for cells in zip(*batch, strict=True)]
        for batch in batched(rows, max(_BATCH_CELLS // width, 100))
    ]
    columns = (pa.chunked_array(parts) for parts in zip(*batches, strict=True))
    return pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, columns))))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open
