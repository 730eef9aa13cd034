"""The audit's own reading of the tables: their people, their identifiers and their indexes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype

from tabpfgen._arrays import Bools, Ints
from tabpfgen.evaluation.identifiers import FEW_VALUES, identifier_keys, read_identifier
from tabpfgen.evaluation.people import Person, find_person, number_people
from tabpfgen.evaluation.tables import Tables, code_tables, read_frames, read_kinds
from tabpfgen.table.numbers import to_floats, what_is_held

# A holdout is a control for people until more of its people than this are training people too.
_SHARED = 0.05
_ROW_NUMBERS = 1_000_000


@dataclass(frozen=True)
class Reading:
    """The coded tables, and as `frames` the cells that they came from, index included.

    `ids` are the columns that the coded tables leave out, each with the reason. The values of the
    `released` columns were declared to be categories.
    """

    tables: Tables
    frames: dict[str, pd.DataFrame]
    person: list[Hashable]
    ids: dict[Hashable, str]
    released: frozenset[Hashable]

    @property
    def extra(self) -> list[Hashable]:
        """The columns that only the synthetic table has."""
        return [name for name in self.frames["synthetic"] if name not in self.frames["real"]]

    @property
    def n_shared(self) -> int:
        """The number of people who have both training and held-out rows."""
        return len(np.intersect1d(self.tables.real_people, self.tables.holdout_people))

    @property
    def is_split_by_rows(self) -> bool:
        """Whether too many held-out people are training people for them to be a control."""
        return self.n_shared > _SHARED * self.tables.n_people[1]


@dataclass(frozen=True)
class IndexLevel:
    """The name of the column that holds a level of a table's index."""

    name: Hashable

    def __repr__(self) -> str:
        return "the index" if self.name is None else f"the index {self.name!r}"


def read_tables(
    given: dict[str, Any],
    target: Hashable,
    person: Person,
    column_types: Mapping[Any, str] | None,
    target_type: str,
) -> Reading:
    """Find the people and the identifiers of the "real" table, and code all the tables."""
    frames, declared = read_frames(given), dict(column_types or {})
    kinds = read_kinds(frames["real"], target, declared, target_type)
    frames = {role: _with_index(frame, given[role]) for role, frame in frames.items()}
    real, synthetic = frames["real"], frames["synthetic"]
    # The holdout may lack an id column, but has no column of its own to offer.
    pool = pd.concat([frames[role] for role in ("real", "holdout") if role in frames])
    pool = pool[real.columns].reset_index(drop=True)
    is_held = np.arange(len(pool)) >= len(real)
    key, people = identify_people(pool, target, _in_index(person, real), declared, is_held)

    ids: dict[Hashable, str] = {}
    for name, cells in pool.items():
        if name == target or declared.get(name, "id") != "id":
            continue
        if key == [name] and (name not in kinds or _holds_labels(cells)):
            ids[name] = "person key"
        elif kinds.get(name, "id") == "id" or read_identifier(name, cells):
            ids[name] = "identifier"
        elif name in synthetic and _is_relabelled(cells, synthetic[name], kinds[name]):
            ids[name] = "fresh labels"
    kinds |= dict.fromkeys(ids, "id")
    tables = code_tables(frames, kinds, target, (people[: len(real)], people[len(real) :]))
    if all(name in synthetic for name in key):
        tables = replace(tables, synthetic_people=number_people(synthetic, key))
    released = frozenset(name for name, kind in declared.items() if kind == "categorical")
    return Reading(tables, frames, key, ids, released)


def identify_people(
    table: pd.DataFrame,
    target: Hashable,
    person: Person,
    declared: Mapping[Any, str],
    is_held: Bools | None = None,
) -> tuple[list[Hashable], Ints]:
    """Return the person key and each row's person. The target and declared data are no key."""
    exempt = frozenset({target, *(name for name, kind in declared.items() if kind != "id")})
    key = find_person(table, person, is_held, exempt)
    return key, number_people(table, key)


def _with_index(frame: pd.DataFrame, table: Any) -> pd.DataFrame:
    """Add the levels of the given table's index as columns, unless they only number its rows."""
    levels = {}
    for place in range(table.index.nlevels if isinstance(table, pd.DataFrame) else 0):
        level = table.index.get_level_values(place)
        name = place if level.name is None and table.index.nlevels > 1 else level.name
        is_counted = is_integer_dtype(level) and level.min() <= level.max() / 10 < _ROW_NUMBERS / 10
        if level.name is not None or not (is_counted or isinstance(level, pd.RangeIndex)):
            levels[IndexLevel(name)] = pd.Series(level)
    return frame.set_axis(frame.columns.to_flat_index(), axis=1).join(pd.DataFrame(levels))


def _in_index(person: Person, real: pd.DataFrame) -> Person:
    """Let `person` name levels of the index too."""
    if isinstance(person, list):
        return [_level_or_column(name, real) for name in person]
    return _level_or_column(person, real)


def _level_or_column(name: Hashable, real: pd.DataFrame) -> Hashable:
    is_level = isinstance(name, str) and name not in real and IndexLevel(name) in real
    return IndexLevel(name) if is_level else name


def _holds_labels(cells: pd.Series) -> bool:
    content = what_is_held(cells)
    return content == "text" or (content == "numbers" and not np.nansum(to_floats(cells) % 1))


def _is_relabelled(real: pd.Series, synthetic: pd.Series, kind: str) -> bool:
    """Whether a generator gave a column's labels new ones, as it does with what it hides."""
    real, synthetic = (cells.dropna().drop_duplicates() for cells in (real, synthetic))
    # A few labels that all differ, such as "F" for "female", are a fault of the table.
    if min(len(real), len(synthetic)) < FEW_VALUES / 2 or not _holds_labels(real):
        return False
    if kind == "categorical":
        return not identifier_keys(synthetic).dropna().isin(identifier_keys(real)).any()
    # Fresh keys count upwards, clear of the real ones.
    old, new = to_floats(real), to_floats(synthetic)
    return bool(new.min() > np.nanmax(old) and np.ptp(new) < 2 * len(new) and not (new % 1).any())
