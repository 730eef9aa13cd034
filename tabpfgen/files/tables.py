"""A table read from a file of any format, under its header, and written to one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._writing import check_suffix
from tabpfgen.files import delimited, header, parquet, workbook
from tabpfgen.files.layout import Dialect, Layout
from tabpfgen.table import limits
from tabpfgen.table.kinds import not_a_column

_TYPED = (".parquet", ".xlsx")
SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", *_TYPED)


@dataclass(frozen=True)
class FileTable:
    """A file's cells. A column is typed if the format types it, and else text with "" for a gap."""

    cells: pd.DataFrame
    dialect: Dialect
    target: str | None = None
    # The columns that a workbook holds as text throughout, whatever they spell.
    stored_as_text: list[str] = field(default_factory=list)
    # A workbook's own cells, in the columns that mix text, numbers and dates.
    mixed: dict[str, pd.Series] = field(default_factory=dict)
    # The levels of an index without a name, which pandas stored in a Parquet file.
    row_labels: pd.DataFrame = field(default_factory=pd.DataFrame)


def has_types(path: Path) -> bool:
    """Whether a file's format tells numbers and dates from text."""
    return path.suffix.lower() in _TYPED


def is_workbook(path: Path) -> bool:
    """Whether a file has sheets."""
    return path.suffix.lower() == ".xlsx"


def is_text(cells: pd.Series) -> bool:
    """Whether a file's column is text that may yet spell numbers or dates."""
    return isinstance(cells.dtype, pd.StringDtype)


def read_table(path: Path, layout: Layout, keep_empty_rows: bool = False) -> FileTable:
    """Read a file, and find the column that the layout's target means."""
    check_suffix(path, SUFFIXES)
    limits.check_file_size(path.stat().st_size, path)
    if is_workbook(path):
        file = _read_workbook(path, layout, keep_empty_rows)
    elif has_types(path):
        cells, dialect = parquet.read(path, layout)
        is_label = [bool(parquet.ROW_LABELS.fullmatch(name)) for name in cells]
        labels, cells = cells.loc[:, is_label], cells.loc[:, np.logical_not(is_label)]
        file = FileTable(cells, dialect, row_labels=labels)
    else:
        rows, dialect = delimited.read(path, layout)
        first = header.find_header(rows, layout, path)
        names, cells = _under_header(rows, first, path, layout, keep_empty_rows)
        file = FileTable(cells.set_axis(names, axis=1).reset_index(drop=True), dialect)
    names = file.cells.columns
    if names.has_duplicates:
        name = names[names.duplicated()][0]
        raise ValueError(
            f"Column name {name!r} occurs more than once in the header of {path}. Rename one."
        )
    if layout.is_modelled:
        limits.check_width(len(names), layout.target is not None)
    if layout.target is None:
        return file
    return replace(file, target=find_column(file.cells, layout.target, "--target"))


def check_sheet(sheet: str, paths: list[Path]) -> None:
    """Refuse a sheet that none of these files has."""
    names = [name for path in filter(is_workbook, paths) for name in workbook.sheet_names(path)]
    if sheet not in names:
        remedy = f"The sheets are {names}." if names else "Only a workbook has sheets."
        files = " or ".join(map(str, paths))
        raise ValueError(f"--sheet names {sheet!r}, which is not a sheet of {files}. {remedy}")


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


def check_room(path: Path, n_rows: float, n_columns: int) -> None:
    """Refuse, before they are made, more rows or columns than a file's format holds."""
    if is_workbook(path):
        workbook.check_size(n_rows, n_columns)


def write_table(path: Path, batches: Iterable[pd.DataFrame], like: Dialect) -> int:
    """Write batches of rows in the format of the path's suffix, and return the rows' number."""
    sizes = []

    def counted() -> Iterator[pd.DataFrame]:
        for cells in batches:
            sizes.append(len(cells))
            yield cells.apply(lambda own: own.mask(own == "") if is_text(own) else own)

    if is_workbook(path):
        workbook.write(path, {"Sheet1": counted()})
    elif has_types(path):
        parquet.write(path, counted(), like)
    else:
        delimited.write(path, counted(), like)
    return sum(sizes)


def _read_workbook(path: Path, layout: Layout, keep_empty_rows: bool) -> FileTable:
    stored, merges = workbook.read(path, layout)
    rows = workbook.as_text(stored)
    first = header.find_header(rows, layout, path)
    if merges:
        # In a header of several rows, the last has a name for every column.
        first = max([first, *(end[0] for start, end in merges if start[0] <= first <= end[0])])
        rows = workbook.as_text(stored := workbook.unmerge(stored, merges))
    names, cells = _under_header(rows, first, path, layout, keep_empty_rows)
    stored = stored.loc[cells.index, cells.columns].reset_index(drop=True)
    cells = cells.reset_index(drop=True)
    cells = pd.DataFrame({j: workbook.type_column(stored[j], cells[j]) for j in cells})
    texts = {name: stored[j] for name, j in zip(names, cells, strict=True) if is_text(cells[j])}
    mixed = {name: own for name, own in texts.items() if infer_dtype(own) != "string"}
    return FileTable(
        cells.set_axis(names, axis=1),
        Dialect(encoding=layout.encoding),
        stored_as_text=[name for name in texts if name not in mixed],
        mixed=mixed,
    )


def _under_header(
    rows: pd.DataFrame, first: int, path: Path, layout: Layout, keep_empty_rows: bool
) -> tuple[list[str], pd.DataFrame]:
    """Return the names in row `first` and the records under them, which keep their labels."""
    below = rows.iloc[first + 1 :]
    filled = header.is_filled(below)
    has_cells, is_used = filled.any(axis=1), filled.any(axis=0)
    if not has_cells.any():
        raise ValueError(f"{path} has no rows under a header.")
    if first < 0:
        names = [f"column{j + 1}" for j in range(is_used.sum())]
    else:
        row = [cell.strip() for cell in rows.iloc[first : first + 1].fillna("").to_numpy()[0]]
        is_used |= np.array(row) != ""
        names = [name for name, used in zip(row, is_used, strict=True) if used]
    below = below.loc[:, is_used]
    is_record = has_cells.copy()
    is_record[has_cells] = ~header.is_repeated_header(names, below[has_cells].fillna(""))
    if not is_record.any():
        raise ValueError(f"{path} has no rows under a header.")
    cells = below[is_record].fillna("")
    if layout.header is None and not layout.has_names(names):
        header.refuse_record_as_header(names, cells, layout.target, f"Row {first + 1} of {path}")
    last = int(np.flatnonzero(is_record)[-1])
    # A line without delimiters is no record, unless the table has just one column.
    is_line = below.iloc[:, :2].notna().all(axis=1).to_numpy()
    if not layout.names:
        header.refuse_second_header(names, cells, path)
        header.refuse_footnote(cells, not (is_line[last] and has_cells[max(last - 1, 0)]), path)
    if not names[-1]:
        number = cells.index[header.is_filled(cells.iloc[:, -1:])[:, 0]][0] + 1
        quotes = "" if is_workbook(path) else ", put quotes around cells that hold the delimiter"
        raise ValueError(
            f"Row {number:,} of {path} has more cells than the header has names. Name that "
            f"column{quotes}, or give the header's row with --header."
        )
    # Empty rows only at the end are what a spreadsheet leaves of deleted ones.
    if keep_empty_rows and (is_empty := is_line & ~has_cells)[:last].any():
        cells = below[is_record | is_empty].fillna("")
    return names, cells
