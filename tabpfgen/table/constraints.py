"""Rules that new rows meet, whether they were declared or found.

`holds(table, real)` checks the rows of a table. The `real` one says how its columns are rounded and
which combinations exist, and is by default the table itself.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.expressions import compute, names_in, parse
from tabpfgen.table.kinds import not_a_column, sort_keys
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.owners import Owners
from tabpfgen.table.quantities import Quantities


@dataclass(frozen=True)
class Between:
    """A column of numbers or dates stays from `low` to `high`, both included. None is no bound."""

    column: Hashable
    low: Any = None
    high: Any = None

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that the rule is about."""
        return (self.column,)

    def bounds(self, table: pd.DataFrame) -> tuple[float, float]:
        """Return the bounds as `to_floats` gives the column."""
        cells = table[self.column]
        return (
            -np.inf if self.low is None else as_float(self.low, cells),
            np.inf if self.high is None else as_float(self.high, cells),
        )

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets the rule. A missing cell does."""
        (low, high), values = self.bounds(table), _quantities(table[self.column])
        return ~((values < low) | (values > high))


@dataclass(frozen=True)
class Below:
    """The column `low` is at most the column `high`, or with `strict` less than it."""

    low: Hashable
    high: Hashable
    strict: bool = False

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that the rule is about."""
        return self.low, self.high

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets the rule. A row with either cell missing does."""
        low, high = (_read(name, table, real)[1] for name in self.columns)
        return ~(high <= low if self.strict else high < low)


@dataclass(frozen=True, init=False)
class Together:
    """The columns take only combinations of values that real rows have."""

    columns: tuple[Hashable, ...]

    def __init__(self, *columns: Hashable) -> None:
        if len(columns) < 2 or any(isinstance(column, list) for column in columns):
            raise ValueError("Together takes two or more column names, as in Together('a', 'b').")
        object.__setattr__(self, "columns", columns)

    def __repr__(self) -> str:
        return f"Together{self.columns!r}"

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row's combination is a real one."""
        return _are_among(table, real, list(self.columns))


@dataclass(frozen=True, init=False)
class Lookup:
    """A column has the value that real rows with the same `keys` have.

    One numeric key may take new values, as a score that is cut into grades does.
    """

    column: Hashable
    keys: tuple[Hashable, ...]

    def __init__(self, column: Hashable, *keys: Hashable) -> None:
        if not keys or any(isinstance(key, list) for key in keys):
            raise ValueError("Lookup takes a column and its keys, as in Lookup('state', 'city').")
        object.__setattr__(self, "column", column)
        object.__setattr__(self, "keys", keys)

    def __repr__(self) -> str:
        return f"Lookup{(self.column, *self.keys)!r}"

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that the rule is about."""
        return *self.keys, self.column

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets the rule. A new number has the value of a real one next to it."""
        is_new = ~_are_among(table, real, list(self.keys))
        key, *others = self.keys
        if real is not None and not others and real[key].dtype.kind in "iufmM":
            known = real.dropna(subset=[key]).sort_values(key)
            numbers = to_floats(table[key])
            above = to_floats(known[key]).searchsorted(numbers)
            codes = pd.factorize(pd.concat([known[self.column], table[self.column]]))[0]
            beside = codes[np.clip([above - 1, above], 0, len(known) - 1)]
            is_new &= (beside == codes[len(known) :]).any(0) | np.isnan(numbers)
        return is_new | _are_among(table, real, list(self.columns))


@dataclass(frozen=True)
class Formula:
    """One column is computed from others, as in `Formula("total = net + tax")`.

    The text is parsed, and never run as code. Dates and durations count in days. A row meets the
    rule to the column's rounding, or within `tolerance`. A `partial` formula holds in some of the
    real rows, and so in as many new ones.
    """

    text: str
    tolerance: float | None = None
    partial: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise ValueError(f"Formula takes text, as in 'total = net + tax'; got {self.text!r}.")
        parse(self.text)

    def __repr__(self) -> str:
        options = f", tolerance={self.tolerance!r}" * (self.tolerance is not None)
        return f"Formula({self.text!r}{options}{', partial=True' * self.partial})"

    @property
    def columns(self) -> tuple[str, ...]:
        """The column that is computed, and then the others, by their names as text."""
        result, tree = parse(self.text)
        return result, *dict.fromkeys(names_in(tree))

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets the rule. One with a missing cell or a division by 0 does."""
        read = {name: _read(label_of(name, table), table, real) for name in self.columns}
        quantities, values = read[self.columns[0]]
        computed = compute(parse(self.text)[1], {name: own for name, (_, own) in read.items()})
        return ~(np.abs(values - computed) > quantities.slack(computed, self.tolerance))


@dataclass(frozen=True)
class NotApplicable:
    """A column holds `blank` where the column `when` has one of the `values`.

    None stands for a missing cell. With `only`, the column is blank in no other row.
    """

    column: Hashable
    when: Hashable
    values: tuple[Any, ...]
    blank: Any = None
    only: bool = False

    def __post_init__(self) -> None:
        values = self.values if pd.api.types.is_list_like(self.values) else [self.values]
        object.__setattr__(self, "values", tuple(values))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that the rule is about."""
        return self.column, self.when

    def marks(self, table: pd.DataFrame) -> tuple[Bools, Bools]:
        """Return the rows in which the column is blank, and those to which it does not apply."""
        return is_in(table[self.column], [self.blank]), is_in(table[self.when], self.values)

    def holds(self, table: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets the rule. One does if a missing cell leaves that open."""
        is_blank, is_void = self.marks(table)
        is_open = (table[self.column].isna() & ~is_blank) | (table[self.when].isna() & ~is_void)
        return (is_blank == is_void) | (is_blank & (not self.only)) | is_open.to_numpy()


Constraint = Between | Below | Together | Lookup | Formula | NotApplicable


def label_of(name: Hashable, table: pd.DataFrame) -> Hashable:
    """Return the label that a rule's name stands for: a formula has only text for any."""
    if name in table.columns or not isinstance(name, str):
        return name
    return next((label for label in table.columns if str(label) == name), name)


def is_in(cells: pd.Series, values: Iterable[Any]) -> Bools:
    """Whether each cell has one of the values, of which None stands for a missing one."""
    known = [value for value in values if not pd.isna(value)]
    found = cells.astype(object).isin(known).to_numpy() if known else np.zeros(len(cells), bool)
    return found | (cells.isna().to_numpy() & any(map(pd.isna, values)))


def must_hold(rule: Constraint) -> bool:
    """Whether a rule is about every row."""
    return not (isinstance(rule, Formula) and rule.partial)


def find_valid_rows(table: pd.DataFrame, constraints: Iterable[Constraint]) -> Bools:
    """Return which real rows meet all the constraints, or refuse if none does."""
    valid = np.ones(len(table), dtype=bool)
    for rule in constraints:
        if not isinstance(rule, Constraint):
            raise ValueError(
                "constraints takes Between, Below and Together, or Formula, Lookup and "
                f"NotApplicable; got {rule!r}."
            )
        for name in (names := [label_of(name, table) for name in rule.columns]):
            if name not in table.columns:
                raise ValueError(f"{rule} names {name!r}, {not_a_column(name, table)}")
        valid &= rule.holds(table) | (not must_hold(rule))
        filled = table[names].notna().all(axis=1).to_numpy()
        if not valid.any() or (filled.any() and not valid[filled].any()):
            others = " along with the constraints before it" * bool(rule.holds(table)[filled].any())
            raise ValueError(f"No row meets {rule}{others}. Loosen it, or check its columns.")
    return valid


def as_float(value: Any, cells: pd.Series) -> float:
    """Return a value as `to_floats` would if it were one of the cells."""
    if cells.isna().all():
        return 0.0  # There is nothing to compare it with.
    keys = sort_keys(cells.dropna().head(100))
    example = 0.0 if keys is None else keys.iloc[0]
    try:
        if isinstance(example, pd.Period):
            value = pd.Period(value, example.freq)
        elif hasattr(example, "year"):
            if isinstance(value, int | float):
                raise TypeError
            value = pd.Timestamp(value)
            value = value if value.tz else value.tz_localize(getattr(example, "tzinfo", None))
        elif hasattr(example, "total_seconds"):
            value = pd.Timedelta(value)
        elif not hasattr(example, "hour"):
            # In the column's own precision, or 0.1 would never equal a float32's 0.1.
            value = example.dtype.type(value) if isinstance(example, np.floating) else float(value)
        number = float(to_floats(pd.Series([value]))[0])
    except (TypeError, ValueError):
        number = np.nan
    if np.isnan(number):
        raise ValueError(f"{value!r} cannot be compared with the values of column {cells.name!r}.")
    return number


def _read(
    name: Hashable, table: pd.DataFrame, real: pd.DataFrame | None
) -> tuple[Quantities, Floats]:
    _quantities(table[name])
    quantities = Quantities((table if real is None else real)[name])
    return quantities, quantities.read(table[name])


def _are_among(table: pd.DataFrame, real: pd.DataFrame | None, names: list[Hashable]) -> Bools:
    if real is None:
        return np.ones(len(table), dtype=bool)
    both = pd.concat([real[names].astype(object), table[names].astype(object)], ignore_index=True)
    groups = Owners(np.zeros(len(both), dtype=np.int64))
    for _, cells in both.items():
        groups = groups.pairs(pd.factorize(cells)[0])
    return groups.firsts[groups.of_rows[len(real) :]] < len(real)


def _quantities(cells: pd.Series) -> Floats:
    if sort_keys(cells.dropna()) is None:
        raise ValueError(
            f"Column {cells.name!r} must hold numbers or dates to be given bounds or a formula."
        )
    return to_floats(cells)
