"""Which row names the columns, and which of the rows under it are not records."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools
from tabpfgen.files.layout import Layout
from tabpfgen.files.reading import MISSING
from tabpfgen.table.written import QUANTITY

_TITLE_ROWS = 30
# A row is compared with so many of the rows beside it, in so many columns.
_ROWS, _COLUMNS = 500, 60
# How much more it says whether a cell has the form of a number than whether it is a known category.
_STRONG = 3
_QUANTITY = re.compile(QUANTITY)


def find_header(rows: pd.DataFrame, layout: Layout, path: Path) -> int:
    """Return the label of the row of names, or -1 if the layout says that there is none."""
    top = rows[is_filled(rows).any(axis=1)].head(_TITLE_ROWS).fillna("")
    for label, row in zip(top.index, top.to_numpy(), strict=True):
        if layout.has_names(row):
            return int(label)
    if layout.header is not None:
        if layout.header and not is_filled(rows[layout.header - 1 : layout.header]).any():
            raise ValueError(f"--header names row {layout.header} of {path}, which is empty.")
        return layout.header - 1
    if top.empty:
        raise ValueError(f"{path} is empty.")
    # Titles fill few of the columns.
    words = np.array([[cell.strip().casefold() for cell in row] for row in top.to_numpy()], object)
    filled = (words != "").sum(axis=1)
    is_header = filled > np.median(filled) / 2
    if layout.target is not None:
        named = (words == layout.target.strip().casefold()).any(axis=1) & (filled > 1)
        is_header = named if named.any() else is_header
    return int(top.index[is_header.argmax()])


def is_filled(rows: pd.DataFrame) -> Bools:
    """Mark the cells that hold more than spaces, in one call for any number of columns."""
    cells = pd.concat([own for _, own in rows.items()], ignore_index=True)
    return (cells.str.strip() != "").to_numpy(bool, na_value=False).reshape(rows.shape, order="F")


def is_repeated_header(names: list[str], cells: pd.DataFrame) -> Bools:
    """Mark the rows that say the names again, as joined files and printed pages do."""
    marked, counts = np.ones(len(cells), dtype=bool), []
    for name, (_, own) in zip(names, cells.items(), strict=True):
        is_name = (own.str.strip("\ufeff ").str.lower() == name.lower()).to_numpy(bool)
        if not (marked := marked & is_name).any():
            return marked
        counts.append(is_name.sum())
    # A real row may be "smoker,male" under "smoker,male", but then each word occurs alone too.
    return marked & (len(names) > 1 and min(counts) == marked.sum())


def refuse_record_as_header(
    names: list[str], cells: pd.DataFrame, target: str | None, where: str
) -> None:
    """Refuse names that are not unlike the cells under them: they would be someone's values."""
    numbered, evidence = _numbered_columns(names), 0
    for j, column in _sample(cells.head(_ROWS)).items():
        if j in numbered:
            evidence += len(numbered) == len(names) or len(numbered) > 3 or names[j] not in column
        else:
            evidence += _evidence_of_name(names[j], [cell for cell in column if cell])
    for j, name in enumerate(names):
        if target is not None and name.casefold() == target.strip().casefold():
            evidence += 10**6 * (not cells.iloc[:_ROWS, j].str.strip().eq(name).any())
    if evidence <= 0:
        raise ValueError(
            f"{where} looks like the rows under it, and not like a header. Pass --header 0 if the "
            "columns have no names, or else the number of the row that names them."
        )


def refuse_second_header(names: list[str], cells: pd.DataFrame, path: Path) -> None:
    """Refuse a first row that is unlike the others in every column, as questions and units are."""
    strange = _strange_cells(cells.head(_ROWS), 0)
    if len(strange) > 1 or (strange and is_filled(cells[:1]).sum() == 1 < len(names) - 1):
        raise ValueError(
            f"The first row under the header of {path} is unlike the rest, with cells such as "
            f"{cells.iloc[0, strange[0]]!r} in column {names[strange[0]]!r}. If they are units or "
            "a second header, delete that row."
        )


def refuse_footnote(cells: pd.DataFrame, is_apart: bool, path: Path) -> None:
    """Refuse a last row of one cell that stands apart from the table, or fits no column."""
    filled = is_filled(cells[-1:])[0]
    if filled.sum() == filled[0] == 1 < len(filled) - 1 and (
        is_apart or _strange_cells(cells.tail(_ROWS), -1)
    ):
        raise ValueError(
            f"The last row of {path} holds only {cells.iloc[-1, 0][:60]!r}. If that is a note, or "
            "a row that was cut short, delete it."
        )


def _sample(cells: pd.DataFrame) -> dict[int, list[str]]:
    places = np.unique(np.linspace(0, cells.shape[1] - 1, _COLUMNS).round().astype(int))
    return {j: cells.iloc[:, j].str.strip().tolist() for j in places.tolist()}


def _numbered_columns(names: list[str]) -> set[int]:
    """Return the places of names that count evenly, such as 0, 1, 2 or 2019, 2020."""
    numbers = {j: int(name) for j, name in enumerate(names) if re.fullmatch("[0-9]{1,4}", name)}
    values = list(numbers.values())
    if len(steps := set(np.diff(values))) != 1 or (step := steps.pop()) == 0:
        return set()
    are_years = min(values) >= 1900 and max(values) <= 2100 and abs(step) <= 10
    return set(numbers) if len(values) > 2 or are_years or values == [0, 1] else set()


def _evidence_of_name(name: str, column: list[str]) -> int:
    """Return over 0 if `name` is unlike the column's cells, and under 0 if it is like them."""
    if name.casefold() in MISSING or not column:
        return 0
    counts, shape = Counter(column), _shape(name)
    if name in counts:
        return -_STRONG if shape else -1
    has_quantities = _has_quantities(column)
    if not has_quantities and sum(n == 1 for n in counts.values()) <= len(column) / 10:
        return 1
    shapes = [_shape(cell) for cell in column if cell.casefold() not in MISSING]
    if shape and shape in shapes:
        return -_STRONG
    if shape:
        return has_quantities * (1 if _QUANTITY.fullmatch(name) else _STRONG)
    return _STRONG * (shapes.count("") < len(shapes) / 2)


def _shape(cell: str) -> str:
    """Return the order of a cell's numbers, words and signs, or "" for plain words."""
    if "@" in cell:
        return "@"
    numbers = re.sub(r"\d[\d.,]*([eE][-+]?\d+)?", "0", cell.strip("-+\u2212()."))
    return re.sub(r"[^\W\d]+", "a", numbers) if "0" in numbers else ""


def _has_quantities(column: list[str]) -> bool:
    known = [cell for cell in column if cell.casefold() not in MISSING]
    return sum(bool(_QUANTITY.fullmatch(cell)) for cell in known) > len(known) / 2


def _strange_cells(cells: pd.DataFrame, row: int) -> list[int]:
    """List the places of a row's cells that do not fit their columns, unless any other does."""
    strange = []
    for j, column in _sample(cells).items():
        cell, counts = column[row], Counter(column)
        # Among units, a dash stands for none.
        if cell.casefold() in MISSING - {"-"}:
            continue
        has_quantities = _has_quantities(column)
        if _QUANTITY.fullmatch(cell) if has_quantities else counts[cell] > _STRONG:
            return []
        n_single = sum(n == 1 for n in counts.values())
        if counts[cell] == 1 and (has_quantities or n_single <= min(3, len(column) / 5)):
            strange.append(j)
    return strange
