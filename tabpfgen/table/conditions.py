"""The conditions of `sample(where=...)`, as the values that encoded variables may take."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.codec import Codec
from tabpfgen.table.constraints import Between, as_float
from tabpfgen.table.numbers import to_floats

GRID = 4096
# Two conditions are taken to exclude each other when chance would have put this many rows in both.
_RULE_ROWS = 5


@dataclass(frozen=True)
class _Condition:
    """A column's wanted values: a slice, or a list in which None stands for a missing cell."""

    name: Hashable
    column: int
    wanted: slice | list[Any]
    is_number: bool

    def __str__(self) -> str:
        if isinstance(self.wanted, list) and len(self.wanted) == 1:
            return f"{self.name!r}: {self.wanted[0]!r}"
        return f"{self.name!r}: {self.wanted!r}"

    def holds(self, table: pd.DataFrame) -> Bools:
        cells = table.iloc[:, self.column]
        if isinstance(self.wanted, slice):
            inside = Between(self.name, self.wanted.start, self.wanted.stop).holds(table)
            return inside & ~np.isnan(to_floats(cells))
        values = [value for value in self.wanted if not pd.isna(value)]
        if self.is_number:
            found = np.isin(to_floats(cells), self.floats(cells))
        else:
            found = cells.astype(object).isin(values).to_numpy()
        return found | (cells.isna().to_numpy() & (len(values) < len(self.wanted)))

    def floats(self, cells: pd.Series) -> Floats:
        """Return numbers that would meet the condition."""
        if isinstance(self.wanted, slice):
            bounds = Between(self.name, self.wanted.start, self.wanted.stop).bounds(
                cells.to_frame()
            )
            return np.linspace(*bounds, 101) if np.isfinite(bounds).all() else np.zeros(0)
        return np.array([as_float(value, cells) for value in self.wanted if not pd.isna(value)])


class Conditions:
    """`allowed` has the quantiles or codes that each conditioned variable may take.

    Variables are numbered as in `Codec.variables`. Quantiles repeat as often as they are likely.
    """

    def __init__(self, codec: Codec, where: Mapping[Any, Any]) -> None:
        self.codec = codec
        self.conditions = [self._read(name, wanted) for name, wanted in where.items()]
        self.columns = {condition.column for condition in self.conditions}
        self.listed = {c.column for c in self.conditions if isinstance(c.wanted, list)}
        self.allowed: dict[int, Floats] = {}
        # Columns that are set to given numbers, with those numbers' quantiles and cells.
        self.exact: dict[int, tuple[Floats, pd.Series]] = {}
        self.real = {f"where={{{c}}}": c.holds(self.codec.table) for c in self.conditions}
        self.refuse_clashes({})
        variables = self.codec.variables()
        for v in sorted({variables[j] for j in self.columns}, reverse=True):
            own = [c for c in self.conditions if variables[c.column] == v]
            if v < 0:
                self._allow(-1, np.flatnonzero(self._hold(own, self.codec.table[:1])), own)
            elif (i := v - len(self.codec.scales)) >= 0:
                codes = np.unique(self.codec.codes[:, i])
                examples = self.codec.table.take(self.codec.examples[i][codes])
                self._allow(v, codes[self._hold(own, examples)], own)
            else:
                self._allow_numbers(v, own)

    def __str__(self) -> str:
        return " and ".join(self.real)

    def refuse_clashes(self, classes: Mapping[str, Bools]) -> None:
        """Refuse conditions, and classes, that are each common but never occur together."""
        pairs = [*combinations(self.real.items(), 2)]
        pairs += [(own, label) for own in self.real.items() for label in classes.items()]
        for (name, rows), (other, others) in pairs:
            if rows.mean() * others.sum() >= _RULE_ROWS and not (rows & others).any():
                raise ValueError(f"No row can meet both {name} and {other}. Drop one of them.")

    def holds(self, cells: pd.DataFrame, real: pd.DataFrame | None = None) -> Bools:
        """Whether each row meets all the conditions."""
        return self._hold(self.conditions, cells)

    def set_exact(self, cells: pd.DataFrame, quantiles: Floats) -> pd.DataFrame:
        """Write the numbers that were asked for, of which decoding may miss the last digit."""
        for j, (places, values) in self.exact.items():
            picks = np.abs(quantiles[:, [self.codec.variables()[j]]] - places).argmin(1)
            old = cells.iloc[:, j]
            cells.isetitem(j, old.mask(old.notna(), values.take(picks).set_axis(old.index)))
        return cells

    def _read(self, name: Hashable, wanted: Any) -> _Condition:
        kind = self.codec.kinds[column := self.codec.table.columns.get_loc(name)]
        if kind == "id":
            raise ValueError(f"Column {name!r} is an id, so where cannot set it. Declare its type.")
        if not isinstance(wanted, slice):
            wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        return _Condition(name, column, wanted, kind == "numeric")

    def _allow_numbers(self, v: int, own: list[_Condition]) -> None:
        """Decode a grid of the variable's quantiles, and keep those that meet the conditions."""
        column, scale = list(self.codec.scales.items())[v]
        grid = (np.arange(GRID) + 0.5) / GRID
        found: Floats = grid[self._hold(own, self._decode(grid))]
        direct = [c for c in own if c.column == column]
        if direct and (not len(found) or (scale.is_open and isinstance(direct[0].wanted, list))):
            floats = direct[0].floats(scale.cells)
            floats = floats[(floats >= scale.span()[0]) & (floats <= scale.span()[1])]
            found, values = scale.quantiles_of(floats), scale.at(scale.places_of(floats))
            if scale.is_open and values.dtype.kind == "f" and isinstance(direct[0].wanted, list):
                values = pd.Series(floats).astype(values.dtype)
            cells = self._decode(found)
            cells.isetitem(column, values)
            met = self._hold(own, cells)
            found, self.exact[column] = found[met], (found[met], values[met])
        if (gate := self.codec.gates.get(column)) is not None:
            example = self.codec.table.take(self.codec.examples[gate][1:])
            codes = np.flatnonzero(np.r_[len(found), self._hold(own, example).any()])
            self._allow(
                len(self.codec.scales) + gate, np.intersect1d(codes, self.codec.codes[:, gate]), own
            )
            if not len(found):
                self.exact.pop(column, None)
                return
        self._allow(v, found, own)

    def _decode(self, quantiles: Floats) -> pd.DataFrame:
        """Return rows in which every number is present and has these quantiles."""
        codes = np.tile(self.codec.codes[0], (len(quantiles), 1))
        codes[:, list(self.codec.gates.values())] = 0
        every = np.tile(quantiles[:, None], len(self.codec.scales))
        return self.codec.decode(every, codes, np.random.default_rng(0))

    def _allow(self, v: int, values: Any, own: list[_Condition]) -> None:
        values = np.intersect1d(self.allowed[v], values) if v in self.allowed else values
        if not len(values):
            raise ValueError(
                f"No row can meet where={{{', '.join(map(str, own))}}}: the table has no such "
                "value, or so few rows have it that it is withheld. Ask for another."
            )
        if v >= 0:
            self.allowed[int(v)] = values

    @staticmethod
    def _hold(conditions: list[_Condition], cells: pd.DataFrame) -> Bools:
        return np.all([condition.holds(cells) for condition in conditions], axis=0)
