"""The columns that are keys, and which of them says whose row it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from tabpfgen.privacy.agreement import Agreement, compare, is_contiguous
from tabpfgen.privacy.columns import Column, Content
from tabpfgen.privacy.headers import NOT_PEOPLE, Role
from tabpfgen.table.kinds import FEW_VALUES
from tabpfgen.table.owners import Owners

# No value of a key has more than this share of the rows, unless its header or content vouches.
_LARGEST = 0.15
# Without a time or personal columns, it takes this many different words to be no category.
_MANY_WORDS = 50
# A long number that follows another column this closely is a quantity.
_RELATED = 0.4


class Standing(IntEnum):
    """How surely a key stands for the people whom the rows are about."""

    THING = 0
    LABEL = 1  # Its groups are kept under fresh labels, but nothing shows that they are people.
    EVENT = 2
    STAFF = 3
    UNKNOWN = 4
    ACCOUNT = 5
    PERSON = 6


@dataclass(eq=False)
class Key:
    """A column of identifiers, with `n_values` in the whole table's `n_cells` filled cells."""

    column: Column
    standing: Standing
    others: Sequence[Column]
    n_values: int
    n_cells: int

    @cached_property
    def agreement(self) -> Agreement:
        """What the rows of each value have in common."""
        return compare(self.column.codes, self.others)

    @property
    def is_evident(self) -> bool:
        """Whether more than its groups speak for it. A person's height groups rows as well."""
        column = self.column
        return self.standing is not Standing.UNKNOWN or column.says_key or bool(column.content)

    @property
    def names_people(self) -> bool:
        """Whether each value is known to be one person."""
        return self.standing is Standing.PERSON or (
            self.standing is Standing.ACCOUNT and self.column.content is Content.NAME
        )


def find_keys(
    table: pd.DataFrame, columns: Sequence[Column], free: Sequence[Column], ids: Sequence[Column]
) -> list[Key]:
    """Return the keys among the `free` columns, whose type is open, and the declared `ids`."""
    keys = []
    for column in [*free, *ids]:
        others = [other for other in columns if other is not column]
        standing = _standing(column, others, column in ids)
        if standing is not None:
            cells = table[column.name]
            keys.append(Key(column, standing, others, cells.nunique(), cells.count()))
    return keys


def is_of_a_thing(column: Column, others: Sequence[Column]) -> bool:
    """Whether a shop, a year or the like determines the column."""
    return any(
        other.role is Role.THING
        and len(column) <= len(other) <= len(other.codes) / 2
        and Owners(other.codes).is_personal(column.codes)
        for other in others
    )


def _standing(column: Column, others: Sequence[Column], is_declared: bool) -> Standing | None:
    role, content, is_many = column.role, column.content, len(column) >= FEW_VALUES
    if content is Content.NAME:
        if role in (*NOT_PEOPLE, Role.STAFF):
            return Standing.STAFF if role is Role.STAFF else Standing.LABEL
        return Standing.PERSON if role in (Role.PERSON, Role.NAME_PART) else Standing.ACCOUNT
    if content is Content.NAME_PART and role not in (Role.PERSON, Role.STAFF):
        return Standing.LABEL
    if not is_declared and (not column.can_be_key or (len(column) < 3 and content is None)):
        return None
    if role in NOT_PEOPLE:
        is_code = role is Role.THING and (content is Content.CODE or (column.says_key and is_many))
        return Standing.LABEL if is_declared else Standing.THING if is_code else None
    if (
        content is Content.CODE
        and not column.says_key
        and role is None
        and _is_related(column, others)
    ):
        return None
    is_marked = is_declared or column.says_key or content is Content.CODE
    if role in (Role.PERSON, Role.ACCOUNT, Role.STAFF):
        if is_marked or content is not None or _can_be_people(column, others):
            return Standing[role.name]
        return None
    if role is Role.EVENT:
        return Standing.EVENT if is_marked else None
    if is_marked or (is_many and _behaves_as_key(column, others)):
        if is_of_a_thing(column, others) and column.counts.max() > 1 and not is_marked:
            return None
        if content is Content.CODE and column.is_whole and is_many:
            return Standing.ACCOUNT
        return Standing.UNKNOWN if is_many else Standing.LABEL
    return Standing.LABEL if content is Content.LABEL else None


def _can_be_people(column: Column, others: Sequence[Column]) -> bool:
    """Whether a column named for people lists them, and is not their number or their kind."""
    if len(column) >= FEW_VALUES and (column.held == "text" or column.says_number or column.is_flat):
        return True
    is_numbered = column.is_whole or all(any(map(str.isdigit, v)) for v in column.values)
    found = compare(column.codes, others)
    is_grouped = found.timed or is_contiguous(column.codes)
    return is_numbered and (is_grouped or (len(column) >= FEW_VALUES and found.alike))


def _behaves_as_key(column: Column, others: Sequence[Column]) -> bool:
    """Whether a column of unknown meaning groups rows as a person's key would."""
    counts = column.counts
    if counts.max() > _LARGEST * counts.sum() or counts[counts > 1].sum() < counts.sum() / 2:
        return False
    is_run = is_contiguous(column.codes)
    if column.is_whole and not (is_run or column.is_flat):
        return False
    found = compare(column.codes, others)
    if found.timed and (is_run or found.alike):
        return True
    if column.is_whole:
        steps = np.sign(np.diff(column.codes))
        is_sorted = abs(steps.sum()) > np.abs(steps).sum() / 2
        return (is_run and (found.alike or not is_sorted)) or (column.is_numbered and found.alike)
    is_label = column.content is Content.LABEL or len(column) >= _MANY_WORDS
    return len(found.personal) > 1 or (is_label and found.alike)


def _is_related(column: Column, others: Sequence[Column]) -> bool:
    """Whether long numbers, most of them different, rise or fall with another quantity."""
    if not column.is_whole or len(column) < max(column.counts.sum() / 2, 3 * FEW_VALUES):
        return False
    quantities = pd.DataFrame(
        {
            j: other.ranks
            for j, other in enumerate(others)
            if other.held == "numbers" and len(other) > 1 and not other.says_key
        }
    )
    return bool((quantities.corrwith(pd.Series(column.ranks)).abs() > _RELATED).any())
