"""A table made ready for the private method: its people found, and its identifiers taken out."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen.privacy.columns import Content
from tabpfgen.privacy.headers import Role
from tabpfgen.privacy.keys import Key, Standing
from tabpfgen.privacy.people import Survey
from tabpfgen.privacy.pseudonyms import is_attribute, relabel, suppress
from tabpfgen.privacy.refusals import NOT_PRIVATE, least_people
from tabpfgen.table.hiding import is_too_fine
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners
from tabpfgen.table.target import Target


class Reading:
    """`table` has fresh labels for the keys that are not its `people`'s, and `types` their types.

    If a level of the `index` says whose row it is, its levels join the table as its last columns,
    and `levels` maps these columns to the levels' own names.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        index: pd.Index | None,
        target: Target,
        person: Any,
        declared: Mapping[Any, str],
        min_count: int,
        rng: np.random.Generator,
    ) -> None:
        levels = _index_columns(index, table.columns)
        whole = pd.concat([table, levels], axis=1) if levels.shape[1] else table
        survey = Survey(whole, target.values if target.type else None, declared)
        if target.type == "classes" and survey.target and survey.target.content is Content.NAME:
            raise ValueError(
                "The target's classes are people's names or addresses, and new rows would give "
                f"them away. Choose another target, or number them. {NOT_PRIVATE}"
            )
        self.people, self.owners = survey.find_people(person, least_people(min_count))
        self.levels: dict[Hashable, Hashable] = {}
        if index is not None and levels.columns.isin(self.people.columns).any():
            table, self.levels = whole, dict(zip(levels.columns, index.names, strict=True))
        self.table, self.types, self.min_count = table.copy(deep=False), dict(declared), min_count
        self.relabelled: set[Hashable] = set()
        if self.people.basis == "key":
            (name,) = self.people.columns
            if next(column for column in survey.own if column.name == name).can_be_key:
                self.types[name] = "id"
        things = {column.name for column in survey.own if column.role is Role.THING}
        keys = [key for key in survey.keys if key.column.name in table.columns]
        keys = [key for key in keys if key.is_evident or key.column.name in declared]
        for key in keys:
            self._treat_key(key, rng)
        for key in (key for key in keys if key.standing not in (Standing.THING, Standing.EVENT)):
            if key.column.content is not Content.NAME_PART:
                self._protect_holders(whole[key.column.name], things, rng)

    def refuse_labels(self, names: Iterable[Hashable], consequence: str) -> None:
        """Refuse a request about the real values of a column that has fresh labels."""
        for name in self.relabelled.intersection(names):
            raise ValueError(f"Column {name!r} is an id, so {consequence}. Declare its type.")

    def treatments(self, fitted: LabelledTable) -> dict[Hashable, str]:
        """Say in a few words what is done with each column."""
        found = {}
        for name, kind in fitted.column_types.items():
            text = {
                "id": "fresh placeholders",
                "numeric": "drawn from a smooth curve, extremes withheld",
                "categorical": "drawn from the common categories",
            }[kind]
            if self.people.basis == "key" and name in self.people.columns and kind == "id":
                text = "fresh person keys"
            elif name in self.relabelled and kind != "id":
                text = "groups kept under fresh labels"
            elif fitted.is_personal(name):
                text += ", once for each person"
            found[name] = text
        return found

    def restore_index(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        """Move the columns of new rows that came from the index back into it."""
        if not self.levels:
            return X, y
        X = X.set_index(list(self.levels)).rename_axis(list(self.levels.values()))
        return X, None if y is None else y.set_axis(X.index)

    def _treat_key(self, key: Key, rng: np.random.Generator) -> None:
        name = key.column.name
        if self.people.basis == "key" and name in self.people.columns:
            return
        cells = self.table[name]
        if (
            (key.column.content is Content.NAME_PART and key.standing is Standing.LABEL)
            or (key.n_values < 2 and key.standing is not Standing.THING)
            or is_too_fine(cells, self.owners, self.min_count, False)
            or key.n_values == key.n_cells
        ):
            self.types[name] = "id"
        elif key.standing is Standing.THING:
            self.types[name] = "categorical"
        else:
            self._relabel(name, rng)

    def _relabel(self, name: Hashable, rng: np.random.Generator) -> None:
        self.table[name], self.types[name] = relabel(self.table[name], rng), "categorical"
        self.relabelled.add(name)

    def _protect_holders(
        self, key: pd.Series, things: set[Hashable], rng: np.random.Generator
    ) -> None:
        """Count what a key determines by its holders: a doctor's age is one person's."""
        codes = pd.factorize(key)[0]
        shared = self.owners.holders(codes + 1)[1:]
        if shared.max(initial=0) < max(self.min_count, 2):
            return
        holders = Owners(np.where(codes < 0, -1 - self.owners.of_rows, codes))
        for name in self.table.columns:
            if name in things or name in self.relabelled or self.types.get(name) == "id":
                continue
            if is_attribute(cells := self.table[name], holders, shared.sum() - len(shared)):
                if (hidden := suppress(cells, holders, self.min_count, rng)) is None:
                    self._relabel(name, rng)
                else:
                    self.table[name] = hidden


def _index_columns(index: pd.Index | None, taken: pd.Index) -> pd.DataFrame:
    """Return the levels of an index as columns, under names that the table does not use."""
    if index is None or (isinstance(index, pd.RangeIndex) and index.name is None):
        return pd.DataFrame()
    stand_ins = (
        ["(index)"] if index.nlevels == 1 else [f"(index {k})" for k in range(index.nlevels)]
    )
    names = [
        stand_in if name is None or name in taken or index.names.count(name) > 1 else name
        for name, stand_in in zip(index.names, stand_ins, strict=True)
    ]
    return index.to_frame(index=False, name=names if isinstance(index, pd.MultiIndex) else names[0])
