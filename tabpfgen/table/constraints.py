"""Rules that every synthetic row must meet."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.kinds import not_a_column, sort_keys
from tabpfgen.table.numbers import to_floats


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

    def holds(self, table: pd.DataFrame) -> Bools:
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

    def gaps(self, table: pd.DataFrame) -> Floats:
        """Return by how much `high` exceeds `low` in each row."""
        return _quantities(table[self.high]) - _quantities(table[self.low])

    def holds(self, table: pd.DataFrame) -> Bools:
        """Whether each row meets the rule. A row with either cell missing does."""
        return ~(self.gaps(table) <= 0 if self.strict else self.gaps(table) < 0)


@dataclass(frozen=True, init=False)
class Together:
    """The columns take only combinations of values that real rows have."""

    columns: tuple[Hashable, ...]

    def __init__(self, *columns: Hashable) -> None:
        if len(columns) < 2 or any(isinstance(column, list) for column in columns):
            raise ValueError("Together takes two or more column names, as in Together('a', 'b').")
        object.__setattr__(self, "columns", columns)

    def holds(self, table: pd.DataFrame) -> Bools:
        """Every row does: real rows define the rule, and new rows take these cells from them."""
        return np.ones(len(table), dtype=bool)


Constraint = Between | Below | Together


def find_valid_rows(table: pd.DataFrame, constraints: Iterable[Constraint]) -> Bools:
    """Return which real rows meet all the constraints, or refuse if none does."""
    valid = np.ones(len(table), dtype=bool)
    for rule in constraints:
        if not isinstance(rule, Constraint):
            raise ValueError(f"constraints takes Between, Below and Together; got {rule!r}.")
        for name in rule.columns:
            if name not in table.columns:
                raise ValueError(f"{rule} names {name!r}, {not_a_column(name, table)}")
        valid &= rule.holds(table)
        filled = table[list(rule.columns)].notna().all(axis=1).to_numpy()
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


def _quantities(cells: pd.Series) -> Floats:
    if sort_keys(cells.dropna()) is None:
        raise ValueError(f"Column {cells.name!r} must hold numbers or dates to be given bounds.")
    return to_floats(cells)
