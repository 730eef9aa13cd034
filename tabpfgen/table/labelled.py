"""A table together with its target: encoded, with a label for each row, and decoded again."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.codec import Codec
from tabpfgen.table.conditions import Conditions
from tabpfgen.table.constraints import Constraint, Together, find_valid_rows, label_of
from tabpfgen.table.containers import read_xy
from tabpfgen.table.given import Given
from tabpfgen.table.kinds import infer_kinds, not_a_column
from tabpfgen.table.owners import Owners
from tabpfgen.table.placeholders import Placeholders
from tabpfgen.table.private_codec import PrivateCodec
from tabpfgen.table.rules.change import Change
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.search import find_rules, spare_classes
from tabpfgen.table.suppression import private_kinds
from tabpfgen.table.target import Labels, Target, bin_variable, choose_pivot

# The name of a continuous target while it is a column of the table, if it has none of its own.
_TARGET = "(target)"


def with_target(table: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Return the table with a continuous target as its last column."""
    if target.type != "continuous":
        return table
    name = target.values.name
    name = _TARGET if name is None or name in table.columns else name
    return pd.concat([table, target.values.rename(name)], axis=1)


def keep_valid_rows(
    table: pd.DataFrame, target: Target, constraints: Sequence[Constraint]
) -> tuple[pd.DataFrame, Target, Ints]:
    """Return the rows that meet the constraints, and their places. Refuse if a class has none."""
    valid = find_valid_rows(with_target(table, target), constraints) if constraints else None
    if valid is None or valid.all():
        return table, target, np.arange(len(table))
    if target.classes is not None and not (counts := np.bincount(target.codes, valid)).all():
        label = target.classes.tolist()[counts.argmin()]
        raise ValueError(f"No row of class {label!r} meets the constraints. Loosen them.")
    if valid.sum() < 2:
        raise ValueError("Only one row meets the constraints. Loosen them.")
    values = target.values[valid].reset_index(drop=True) if target.type else target.values
    kept = replace(target, values=values, codes=target.codes[valid])
    return table[valid].reset_index(drop=True), kept, np.flatnonzero(valid)


class LabelledTable:
    """The chosen `rows` of a table, which must include every class and meet the constraints.

    Classes are kept beside the table. A continuous target joins it, after its columns. With a
    `min_count`, nothing is given out that fewer people hold; `owners` are those of `rows`.

    What is encoded is the table as the constraints change it, and with `finds_rules` the `rules`
    that it obeys too. `codec.table` has the columns in their places, and then added variables.

    With a `clock`, each person's rows are a history, and `rows` must have them in the order of that
    column. The `inherited` columns are those of a parent table: new rows are given their cells.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        target: Target,
        rows: Ints,
        column_types: Mapping[Any, str] | None,
        constraints: Sequence[Constraint] = (),
        min_count: int | None = None,
        owners: Owners | None = None,
        *,
        finds_rules: bool = False,
        clock: int | None = None,
        inherited: frozenset[int] = frozenset(),
    ) -> None:
        self.owners = owners = owners or Owners.one_each(len(rows))
        self.clock, self.inherited = clock if owners.repeat else None, inherited
        self.columns, self.target_type, self.classes = table.columns, target.type, target.classes
        self.class_codes = target.codes[rows]
        whole, declared = with_target(table, target), dict(column_types or {})
        table = whole.take(rows).reset_index(drop=True)
        if target.type == "continuous":
            declared[table.columns[-1]] = "numeric"
        kinds = infer_kinds(table, declared)
        if min_count is not None:
            kinds = private_kinds(table, kinds, declared, owners, min_count)
        for rule in constraints:
            for name in (label_of(name, table) for name in rule.columns):
                if kinds[j := table.columns.get_loc(name)] == "id":
                    raise ValueError(
                        f"Column {name!r} is read as an id, so it cannot have a constraint. Set "
                        "its type with column_types."
                    )
                if isinstance(rule, Together) and j < len(self.columns):
                    kinds[j] = "categorical"
        self.real, self.constraints = Columns(table, kinds, owners, min_count), constraints
        self._found = find_rules(self.real) if finds_rules else None
        if self._found and target.type == "classes":
            self._found = list(spare_classes(self._found, table, self.class_codes))
        self._ids = {
            j: Placeholders(whole.iloc[:, j])
            for j, kind in enumerate(kinds)
            if kind == "id" and min_count is not None
        }
        self._shares = np.bincount(target.codes) / len(target.codes)
        self._encode(inherited)
        self.rules = [rule for rule in self.change.plan.rules if rule not in constraints]
        self.column_types = dict(zip(self.columns, self.codec.kinds, strict=False))

    def _encode(self, kept: frozenset[int]) -> None:
        """Encode what the rules leave to be modelled, which includes the columns `kept`."""
        min_count = self.real.min_count
        target = len(self.columns) if self.target_type == "continuous" else None
        classes = None if self._found is None else self.class_codes
        rules = self.constraints, self._found or ()
        self.change = Change(self.real, *rules, kept, target, classes, self.clock)
        table, kinds = self.change.table, self.change.kinds
        self.codec: Codec
        if min_count is None:
            self.codec = Codec(table, kinds)
        else:
            self.codec = PrivateCodec(table, kinds, self.owners, min_count, self._ids, self.clock)
        self.encoded = self.codec.encode()
        if self.target_type == "classes":
            self.labels = Labels(self.class_codes, self._shares)
        elif self.target_type is None:
            self.labels = bin_variable(self.encoded, choose_pivot(self.encoded))
        else:
            pivot = int(self.codec.variables()[len(self.columns)])
            is_numeric = 0 <= pivot < len(self.codec.scales)
            self.labels = bin_variable(self.encoded, pivot if is_numeric else None)

    def keeping(self, names: Iterable[Hashable], *, in_order: bool = True) -> Self:
        """Return the table with these columns modelled as they are, so that they can be given."""
        known = self.real.table.columns
        kept = frozenset(known.get_loc(name) for name in names if name in known)
        clock = self.clock if in_order else None
        if clock == self.clock and not (kept - self.inherited) & self.change.plan.steps.keys():
            return self
        other = copy(self)
        other.clock = clock
        other._encode(kept | self.inherited)
        return other

    def is_personal(self, name: Any) -> bool:
        """Whether people have several rows, and nobody has two values in this column."""
        return self.real[self.real.table.columns.get_loc(name)].is_personal

    def conditions(self, where: Mapping[Any, Any]) -> Conditions:
        """Read conditions on the table's columns, or refuse those that no row can meet."""
        self._check_names(where)
        return Conditions(self.codec, where)

    def given(self, frame: pd.DataFrame, rng: np.random.Generator) -> Given:
        """Read the cells that each new row must have."""
        self._check_names(frame.columns)
        return Given(self.codec, read_xy(frame, None)[0], rng)

    def _check_names(self, names: Iterable[Hashable]) -> None:
        known = self.real.table
        for name in names:
            if name not in known.columns:
                hint = " Choose a class with y=." * (self.classes is not None)
                raise ValueError(f"where names {name!r}, {not_a_column(name, known)}{hint}")

    def refuse_clashes(self, conditions: Conditions, labels: Ints) -> None:
        """Refuse conditions that no row of one of these classes can meet."""
        if self.classes is not None:
            names, codes = self.classes.tolist(), self.class_codes
            conditions.refuse_clashes({f"y={names[c]!r}": codes == c for c in np.unique(labels)})

    def settle(
        self, quantiles: Floats, codes: Ints, people: Owners, rng: np.random.Generator
    ) -> None:
        """Change new rows, in place, so that nobody has two values in a personal column."""
        if isinstance(self.codec, PrivateCodec) and self.codec.personal:
            self.codec.settle(quantiles, codes, people, rng)

    def cells(
        self,
        quantiles: Floats,
        codes: Ints,
        rng: np.random.Generator,
        where: Conditions | Given | None = None,
        people: Owners | None = None,
    ) -> pd.DataFrame:
        """Return the rows that have these quantiles and codes, with a continuous target."""
        if isinstance(self.codec, PrivateCodec):
            table = self.codec.decode(quantiles, codes, rng, people)
        else:
            table = self.codec.decode(quantiles, codes, rng)
        if where is not None:
            table = where.set_exact(table, quantiles)
        fixed = () if where is None else where.listed
        return self.change.restore(table, self.codec, quantiles, fixed, people, rng)

    def split(self, cells: pd.DataFrame, labels: Ints) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return X and y."""
        X = cells.iloc[:, : len(self.columns)].set_axis(self.columns, axis=1)
        if self.classes is not None:
            return X, self.classes.take(labels).reset_index(drop=True)
        return X, cells.iloc[:, -1] if self.target_type else None

    def decode(
        self, quantiles: Floats, codes: Ints, labels: Ints, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return the rows that have these quantiles and codes, and their targets."""
        return self.split(self.cells(quantiles, codes, rng), labels)
