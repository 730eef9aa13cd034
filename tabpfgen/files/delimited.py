"""CSV and TSV files, read and written as text so that real cells never change."""

import gzip
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd

from tabpfgen.table import limits

_PIECE = 2**20
UNSPLIT = (
    "{} cannot be cut into columns at commas, semicolons, tabs or bars. Check that its quotes are "
    "closed, and that a quote inside a quoted cell is doubled."
)


@dataclass(frozen=True)
class Dialect:
    """What it takes to write a file like another."""

    delimiter: str = ","
    encoding: str = "utf-8"


def read(path: Path, encoding: str) -> tuple[pd.DataFrame, Dialect]:
    """Return every line's cells, an empty one being ""."""
    try:
        with _opener(path)(path, "rt", encoding=encoding, newline=None) as file:
            # A single read of the limit's size would reserve that much memory for any file.
            pieces = iter(partial(file.read, _PIECE), "")
            text = "".join(islice(pieces, limits.MAX_FILE_BYTES // _PIECE + 1))
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding, as in --encoding cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error
    limits.check_file_size(len(text), path)
    # Cutting text into cells is slow, so lines and the first one's separators stand in for them.
    first_line = text[: text.find("\n")]
    limits.check_shape(text.count("\n") - 1, max(map(first_line.count, ",;\t|")) + 1, path)
    if "\0" in text:
        raise ValueError(f"{path} is not {encoding} text. Save it as CSV, or give --encoding.")
    rows, delimiter = _split(text, path)
    marked = text.startswith("\ufeff") and encoding.lower() in ("utf-8", "utf8")
    return rows, Dialect(delimiter, "utf-8-sig" if marked else encoding)


def write(path: Path, batches: Iterable[pd.DataFrame], like: Dialect) -> None:
    """Write batches of rows, with tabs in a .tsv file and none in a .csv file."""
    suffix, delimiter = Path(path.name.lower().removesuffix(".gz")).suffix, like.delimiter
    if suffix == ".tsv" or (suffix == ".csv" and delimiter == "\t"):
        delimiter = "\t" if suffix == ".tsv" else ","
    with _opener(path)(path, "wt", encoding=like.encoding, newline="") as file:
        for number, cells in enumerate(batches):
            cells.to_csv(file, sep=delimiter, index=False, header=not number)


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
            raise ValueError(UNSPLIT.format(path)) from error
    return rows.astype("string[pyarrow]").fillna(""), delimiter


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open
