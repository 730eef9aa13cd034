"""The columns that are keys, and which of them says whose row it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen.privacy.agreement import Agreement, compare, is_contiguous
from tabpfgen.privacy.columns import Column, Content
from tabpfgen.table.headers import NOT_PEOPLE, PEOPLE, Role
from tabpfgen.table.owners import Owners
from tabpfgen.table.written import FEW_VALUES

# No value of a key has more than this share of the rows, unless its header or content vouches.
_LARGEST = 0.15
# Without a time or personal columns, it takes this many different words to be no category.
_MANY_WORDS = 50
# A number that follows another column this closely is a quantity.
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
    table: pd.DataFrame, columns: Sequence[Column], declared: Mapping[Any, str]
) -> list[Key]:
    """Return the keys among the table's columns, which `columns` begins with.

    A column that is declared as anything but an id is a key only if it surely stands for people.
    """
    keys = []
    for column in columns[: table.shape[1]]:
        others, kind = (
            [other for other in columns if other is not column],
            declared.get(column.name),
        )
        standing = read_standing(column, others, is_id=kind == "id")
        if standing is not None and (kind in (None, "id") or standing >= Standing.ACCOUNT):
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


def read_standing(column: Column, others: Sequence[Column], *, is_id: bool) -> Standing | None:
    """Return what a column stands for, or None if it is no key. `is_id` says that it is one."""
    role, content, is_many = column.role, column.content, len(column) >= FEW_VALUES
    if content is Content.NAME:
        if role in (*NOT_PEOPLE, Role.STAFF):
            return Standing.STAFF if role is Role.STAFF else Standing.LABEL
        return Standing.PERSON if role in (Role.PERSON, Role.NAME_PART) else Standing.ACCOUNT
    if content is Content.NAME_PART and role not in (Role.PERSON, Role.STAFF):
        return Standing.LABEL
    if not is_id and (not column.can_be_key or (len(column) < 3 and content is None)):
        return None
    if role in NOT_PEOPLE:
        is_code = role is Role.THING and (content is Content.CODE or (column.says_key and is_many))
        return Standing.LABEL if is_id else Standing.THING if is_code else None
    is_code = content is Content.CODE and (role is not None or not _is_quantity(column, others))
    is_marked = is_id or column.says_key or is_code
    if role in PEOPLE:
        is_key = is_marked or content is not None or _can_be_people(column, others)
        return Standing[role.name] if is_key else None
    if role is Role.EVENT:
        return Standing.EVENT if is_marked else None
    if is_many and is_code and column.is_whole:
        return Standing.ACCOUNT
    if is_many and (is_marked or _behaves_as_key(column, others)):
        return Standing.UNKNOWN
    return Standing.LABEL if is_marked or content is Content.LABEL else None


def _can_be_people(column: Column, others: Sequence[Column]) -> bool:
    """Whether a column named for people lists them, and is not their number or their kind."""
    if len(column) >= FEW_VALUES and (
        column.held == "text" or column.says_number or column.is_flat
    ):
        return True
    is_numbered = column.is_whole or _has_digits(column)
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
    if (is_run or found.is_found) and is_of_a_thing(column, others):
        return False
    is_serial = column.is_numbered if column.is_whole else _has_digits(column)
    if found.timed and (is_run or found.alike or is_serial):
        return True
    if column.is_whole:
        steps = np.sign(np.diff(column.codes))
        is_sorted = abs(steps.sum()) > np.abs(steps).sum() / 2
        is_key = (is_run and not is_sorted) or (found.alike and (is_run or column.is_numbered))
        return is_key and (bool(found.personal) or not _is_related(column, others))
    # Rows need not be alike to be one person's, so two lesser signs are enough.
    is_label, is_many = column.content is Content.LABEL, len(column) >= _MANY_WORDS
    signs = is_label + is_many + bool(found.alike or (is_run and is_many))
    return len(found.personal) > 1 or signs > 1


def _has_digits(column: Column) -> bool:
    return all(any(map(str.isdigit, text)) for text in column.values)


def _is_quantity(column: Column, others: Sequence[Column]) -> bool:
    """Whether long numbers are mostly different, and follow another quantity."""
    is_varied = len(column) >= max(int(column.counts.sum()) / 2, 3 * FEW_VALUES)
    return column.is_whole and is_varied and _is_related(column, others)


def _is_related(column: Column, others: Sequence[Column]) -> bool:
    """Whether numbers rise or fall with those of another column."""
    quantities = pd.DataFrame(
        {
            j: other.ranks
            for j, other in enumerate(others)
            if other.held == "numbers" and len(other) > 1 and not other.says_key
        }
    )
    return bool((quantities.corrwith(pd.Series(column.ranks)).abs() > _RELATED).any())
