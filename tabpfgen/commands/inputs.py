"""A command's input file and options, read into tables, types and constraints."""

import re
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen.files.layout import Layout
from tabpfgen.files.spelling import Spelling
from tabpfgen.files.tables import (
    check_sheet,
    find_column,
    has_types,
    is_text,
    is_workbook,
    read_table,
)
from tabpfgen.files.totals import refuse_totals
from tabpfgen.table.constraints import Below, Between, Constraint, Formula, Together

_LISTED = 12


class Input:
    """The real table: as text in `file`, and as numbers, dates and text in `spelling.table`."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        if options.sheet is not None:
            paths = (getattr(options, role, None) for role in ("input", "synthetic", "holdout"))
            check_sheet(options.sheet, [path for path in paths if path is not None])
        self._layout = Layout(
            options.encoding,
            options.delimiter,
            options.sheet,
            options.header,
            options.target,
            is_modelled=getattr(options, "features", None) is None,
        )
        self.file = file = read_table(options.input, self._layout, options.command == "impute")
        self.declared = {
            find_column(file.cells, name, "--type"): kind
            for name, kind in pairs(options.types, "--type", "COLUMN=TYPE")
        }
        if file.target in self.declared:
            raise ValueError(f"--type does not apply to the target, {file.target!r}. Leave it out.")
        as_text = {name for name, kind in self.declared.items() if kind != "numeric"}
        self.spelling = Spelling(
            file.cells, file.dialect.delimiter, options.decimal, options.dates, as_text
        )
        refuse_totals(self.spelling.table, file.cells, as_text, options.input)
        if _has_row_numbers(self.spelling.table) and file.cells.columns[0] != file.target:
            self.declared.setdefault(file.cells.columns[0], "id")
        if "output" in options and is_workbook(options.output):
            self.spelling.prefer_stored(file.mixed)
            self.spelling.prefer_types(unless=[*file.stored_as_text, *file.mixed])
        elif "output" in options and has_types(options.output):
            self.spelling.prefer_types(unless=file.stored_as_text)

    def xy(self) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return the table without its target, and the target."""
        X = self.spelling.table.copy()
        y = None if self.file.target is None else X.pop(self.file.target)
        if X.columns.empty:
            raise ValueError(f"{self.options.input} has no column besides the target.")
        return X, y

    def read_other(self, path: Path) -> pd.DataFrame:
        """Read another file with these columns. Where it is unclear, it follows this one."""
        own = self.spelling
        layout = replace(
            self._layout,
            delimiter=self.file.dialect.delimiter,
            target=None,
            names=frozenset(own.cells),
            is_modelled=False,
        )
        file = read_table(path, layout)
        delimiter = file.dialect.delimiter
        decimal = own.decimal if delimiter == self.file.dialect.delimiter else self.options.decimal
        names = file.cells.columns
        # A name in another letter case is this file's too, where only one fits.
        lacking = {name.casefold(): name for name in own.cells if name not in names}
        loose = names[~names.str.casefold().duplicated(keep=False) & ~names.isin(own.cells.columns)]
        cells = file.cells.rename(columns={n: lacking.get(n.casefold(), n) for n in loose})
        as_text = {n for n in cells if n not in own.table or infer_dtype(own.table[n]) == "string"}
        for name in own.table.columns.intersection(cells.columns).difference(own.readings):
            cells[name] = _typed_like(own.table[name], cells[name])
        return Spelling(cells, delimiter, decimal, own.dates, as_text).table

    def constraints(self) -> list[Constraint]:
        """Read --constraint and --together."""
        groups = [text.split(",") for text in getattr(self.options, "together", [])]
        if any(len(names) < 2 for names in groups):
            raise ValueError("--together takes two or more columns, as in city,state.")
        return [
            *map(self._constraint, getattr(self.options, "constraints", [])),
            *(Together(*(self.column(n.strip(), "--together") for n in names)) for names in groups),
        ]

    def column(self, name: str, option: str) -> str:
        """Return the column that an option means."""
        return find_column(self.file.cells, name, option)

    def check_marker(self, job: str) -> None:
        """Refuse to add a column under a name that the table has."""
        if self.options.marker in self.file.cells.columns:
            raise ValueError(
                f"The table already has a column {self.options.marker!r}. Name the column that "
                f"{job} with --marker."
            )

    def _constraint(self, text: str) -> Constraint:
        if re.fullmatch(r"(`[^`]*`|[^<>=])+=[^=].*", text):
            return Formula(text.strip())
        if not (found := re.fullmatch(r"\s*(.+?)\s*([<>]=?)\s*(.+?)\s*", text)):
            raise ValueError(f"--constraint takes a rule such as 'start<=end'; got {text!r}.")
        left, sign, right = self.column(found[1], "--constraint"), found[2], found[3]
        if right in self.file.cells.columns or not re.match(r"[-+.]?[0-9]", right):
            columns = left, self.column(right, "--constraint")
            return Below(*(columns if "<" in sign else columns[::-1]), strict="=" not in sign)
        if "=" not in sign or not re.fullmatch(r"[0-9]{4}-.*|[-+]?[0-9]*\.?[0-9]+(e.+)?", right):
            raise ValueError(
                f"--constraint takes a bound as in 'age>=18' or 'day<=2024-12-31'; got {text!r}."
            )
        return Between(left, high=right) if "<" in sign else Between(left, low=right)


def _typed_like(typed: pd.Series, cells: pd.Series) -> pd.Series:
    """Read the text in which a typed file's periods are written, or its dates of any year."""
    is_period = isinstance(typed.dtype, pd.PeriodDtype)
    if is_text(cells) and (is_period or typed.dtype.kind == "M"):
        with suppress(ValueError):
            dtype = typed.dtype if is_period else "timestamp[us][pyarrow]"
            return cells.mask(cells == "").astype(dtype)
    return cells


def _has_row_numbers(table: pd.DataFrame) -> bool:
    """Whether the first column is the index that pandas and R write, under no name of its own."""
    first = table.iloc[:, 0]
    return first.name in ("", "Unnamed: 0") and first.dtype.kind in "iu" and first.is_unique


def pairs(items: list[str], option: str, form: str) -> list[tuple[str, str]]:
    """Cut each of an option's values at its last equals sign."""
    for item in items:
        if "=" not in item:
            raise ValueError(f"{option} takes {form}; got {item!r}.")
    return [(name, value) for name, _, value in (item.rpartition("=") for item in items)]


def describe_types(types: dict[str, str]) -> list[str]:
    """Return a line for each type, with its columns."""
    kinds = sorted(set(types.values()))
    return [f"{kind}: {some([name for name in types if types[name] == kind])}" for kind in kinds]


def describe_rules(rules: list[Constraint]) -> list[str]:
    """Return a line for each of the first rules that were found."""
    lines = [f"rule: {rule}" for rule in rules[: 2 * _LISTED]]
    more = f" and {len(rules) - len(lines):,} more" * (len(rules) > len(lines))
    return [*lines, f"New cells keep these rules{more}, unless you pass --no-rules."] * bool(rules)


def some(names: list[str]) -> str:
    """List the first few names, and count the rest."""
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(name or "(unnamed)" for name in names[:_LISTED]) + more
