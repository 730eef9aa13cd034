"""A table made ready for the private method: its people found, and its identifiers taken out."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen.privacy.columns import Content
from tabpfgen.privacy.keys import Key, Standing
from tabpfgen.privacy.people import People, Survey
from tabpfgen.privacy.pseudonyms import hide_attributes, relabel
from tabpfgen.privacy.refusals import NOT_PRIVATE, least_people
from tabpfgen.table.headers import Role
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners
from tabpfgen.table.suppression import is_too_fine
from tabpfgen.table.target import Target


@dataclass
class Reading:
    """What was found in a table: its `people`, the `types` that this settles, and its keys.

    The `relabelled` columns have fresh labels. If a level of the index says whose row it is, its
    levels join the table as its last columns, and `levels` maps these to the levels' own names.
    """

    people: People
    types: dict[Any, str]
    levels: dict[Hashable, Hashable]
    relabelled: set[Hashable] = field(default_factory=set)

    def refuse_labels(self, names: Iterable[Hashable], consequence: str) -> None:
        """Refuse a request about the real values of a column that has fresh labels."""
        for name in self.relabelled.intersection(names):
            raise ValueError(f"Column {name!r} is an id, so {consequence}. Declare its type.")

    def is_history(self, fitted: LabelledTable, y: Any, where: Any) -> bool:
        """Whether a request leaves room for histories: it chooses people, or lists their rows."""
        if fitted.clock is None or not (y is None or fitted.owners.is_constant(fitted.class_codes)):
            return False
        if isinstance(where, pd.DataFrame):
            return set(self.people.columns) <= set(where.columns)
        names = [name for name in where or () if name in fitted.real.table.columns]
        return all(map(fitted.is_personal, names))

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
            elif fitted.clock is not None and name == fitted.columns[fitted.clock]:
                text = "orders each person's rows, and moves on by drawn gaps"
            found[name] = text
        return found

    def restore_index(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        """Move the columns of new rows that came from the index back into it."""
        if not self.levels:
            return X, y
        X = X.set_index(list(self.levels)).rename_axis(list(self.levels.values()))
        return X, None if y is None else y.set_axis(X.index)


def read_people(
    table: pd.DataFrame,
    index: pd.Index | None,
    target: Target,
    person: Any,
    declared: Mapping[Any, str],
    min_count: int,
    rng: np.random.Generator,
) -> tuple[Reading, pd.DataFrame, Owners]:
    """Return what was found, the table with fresh labels for its further keys, and its owners."""
    levels = _index_columns(index, table.columns)
    whole = pd.concat([table, levels], axis=1) if levels.shape[1] else table
    survey = Survey(whole, target.values if target.type else None, declared)
    if target.type == "classes" and survey.target_names_people():
        raise ValueError(
            "Each class of the target is a person, whom new rows would give away. Choose another "
            f"target, or none. {NOT_PRIVATE}"
        )
    people, owners = survey.find_people(person, least_people(min_count))
    reading = Reading(people, dict(declared), {})
    if index is not None and levels.columns.isin(people.columns).any():
        table, reading.levels = whole, dict(zip(levels.columns, index.names, strict=True))
    table = table.copy(deep=False)

    def give_labels(name: Hashable) -> None:
        table[name], reading.types[name] = relabel(table[name], rng), "categorical"
        reading.relabelled.add(name)

    for column in survey.own if people.basis == "key" else ():
        if column.name in people.columns and column.can_be_key:
            reading.types.setdefault(column.name, "id")
    keys = [
        key
        for key in survey.keys
        if (name := key.column.name) in table.columns
        and declared.get(name, "id") == "id"
        and (key.is_evident or name in declared)
    ]
    for key in keys:
        name = key.column.name
        if _has_no_groups(key, people) or is_too_fine(table[name], owners, min_count, False):
            reading.types[name] = "id"
        elif key.standing is Standing.THING:
            reading.types[name] = "categorical"
        else:
            give_labels(name)

    # What a key determines is counted by its holders: a doctor's age is one person's.
    things = {column.name for column in survey.own if column.role is Role.THING}
    for key in (key for key in keys if key.standing not in (Standing.THING, Standing.EVENT)):
        spared = things | reading.relabelled | {n for n, t in reading.types.items() if t == "id"}
        others = table.loc[:, [name not in spared for name in table.columns]]
        for name, cells in hide_attributes(whole[key.column.name], others, owners, min_count, rng):
            if cells is None:
                give_labels(name)
            else:
                table[name] = cells
    return reading, table, owners


def _has_no_groups(key: Key, people: People) -> bool:
    """Whether the rows that share a key's value are one person's, or share it by chance."""
    if key.standing is Standing.THING:
        return False
    is_part = key.column.content is Content.NAME_PART and key.standing is Standing.LABEL
    return is_part or key.column.name in people.columns or key.n_values in (1, key.n_cells)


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
