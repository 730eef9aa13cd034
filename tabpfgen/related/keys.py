"""Which columns of related tables point at which: found or declared, and then checked."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.table.headers import Role, fold, read_header
from tabpfgen.table.numbers import what_is_held

type Frames = Mapping[str, pd.DataFrame]

# A column with this share of different values is taken for a key, and refused for its duplicates.
_NEARLY_UNIQUE = 0.8
# The share of a column's values that a key must have, if their names match and if they do not.
# Below 1, so that orphans are refused and do not hide the link.
_NAMED_OVERLAP, _TEXT_OVERLAP = 0.5, 0.9
_HOW = "keys={'visits.patient_id': 'patients.id'} (--key visits.patient_id=patients.id)"


class Link(NamedTuple):
    """A foreign key: a `column` of the `child` table holds values of the `parent` table's `key`."""

    child: str
    column: Hashable
    parent: str
    key: Hashable

    def __str__(self) -> str:
        return f"{self.child}.{self.column} -> {self.parent}.{self.key}"

    def rows(self, tables: Frames) -> Ints:
        """Return the parent's row for each of the child's, or -1 where the cell is empty."""
        own, key = (_Values(tables, *pair) for pair in (self[:2], self[2:]))
        if not key.is_unique:
            row = int(np.argmax((key.codes < 0) | pd.Index(key.codes).duplicated())) + 1
            raise ValueError(
                f"{self.parent}.{self.key} is the key of {self.child}.{self.column}, but in row "
                f"{row:,} it is empty or repeats an earlier value. Give each row its own key."
            )
        rows = np.r_[key.texts.get_indexer(own.texts), -1][own.codes]
        if (is_orphan := (rows < 0) & (own.codes >= 0)).any():
            raise ValueError(
                f"{self.child}.{self.column} has a value that {self.parent}.{self.key} lacks in "
                f"{is_orphan.sum():,} of its rows, first in row {is_orphan.argmax() + 1:,}. Drop "
                f"those orphans, or add their rows to {self.parent}."
            )
        return rows


def read_links(
    tables: Frames, keys: str | Mapping[str, str], public: Collection[str]
) -> list[Link]:
    """Follow `replace_tables`' `keys`, or refuse them. A parent's links come before its child's."""
    if isinstance(keys, Mapping):
        links = [Link(*locate(tables, a), *locate(tables, b)) for a, b in keys.items()]
    elif isinstance(keys, str) and keys == "auto":
        links = _find_links(tables)
    else:
        raise ValueError(f"keys must be 'auto' or a dict, as in {_HOW}; got {keys!r}.")
    links = [link for link in links if not {link.child, link.parent} <= set(public)]
    linked = {name for link in links for name in (link.child, link.parent)}
    alone = [name for name in tables if name not in {*linked, *public}]
    if alone and keys == "auto" and len(tables) > 1:
        raise ValueError(
            f"No key was found that links {alone[0]!r} to another table. Add the table that has "
            f"one row for each of its keys, replace it by itself, or name all keys, as in {_HOW}."
        )
    parents = {name: [link.parent for link in links if link.child == name] for name in tables}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        circle = ", ".join(
            str(next(link for link in links if (link.parent, link.child) == pair))
            for pair in zip(error.args[1], error.args[1][1:], strict=False)
        )
        raise ValueError(
            f"These keys form a cycle: {circle}. Drop one of the columns, or name the other keys."
        ) from None
    for link in links:
        link.rows(tables)
        if link.child in public:
            raise ValueError(f"A public table cannot point at a replaced one, as {link} does.")
    return sorted(links, key=lambda link: order.index(link.child))


def locate(tables: Frames, text: str) -> tuple[str, Hashable]:
    """Return the table and the column that `table.column` names."""
    known = {f"{name}.{column}": (name, column) for name in tables for column in tables[name]}
    if text not in known:
        nearest = ", ".join(map(repr, get_close_matches(str(text), known, n=3, cutoff=0)))
        raise ValueError(f"{text!r} is not a table's column. The nearest are {nearest}.")
    return known[text]


def singular(name: str) -> str:
    """Return a table's name as that of one of its rows."""
    return re.sub("ies$", "y", _plain(name)).removesuffix("s")


class _Values:
    """A column's distinct values as `texts`, in which 7, 7.0 and "7" are one."""

    def __init__(self, tables: Frames, table: str, name: Hashable) -> None:
        self.table, self.name, self.header = table, name, read_header(name)
        self.codes, values = pd.factorize(tables[table][name])
        self.values, self.held = pd.Series(values), what_is_held(pd.Series(values))
        self.is_unique = len(values) == len(self.codes)
        self.is_whole = self.values.dtype.kind == "f" and not (values.to_numpy(float) % 1).any()

    @cached_property
    def texts(self) -> pd.Index:
        values = self.values.astype(object)
        return pd.Index((values.map(int) if self.is_whole else values).map(str), dtype=object)

    @property
    def can_be_key(self) -> bool:
        is_measure = self.header.role in (Role.MEASURE, Role.BIRTH) and not self.header.says_key
        is_fraction = self.values.dtype.kind == "f" and not self.is_whole
        return self.held is not None and not is_measure and not is_fraction


def _find_links(tables: Frames) -> list[Link]:
    """Give each column its likeliest key. A second link to a table must be flawless."""
    columns = [_Values(tables, name, column) for name in tables for column in tables[name]]
    columns = [own for own in columns if own.can_be_key]
    keys = [own for own in columns if len(own.values) > _NEARLY_UNIQUE * len(own.codes)]
    found: list[Link] = []
    for (_, is_unique, overlap), link in sorted(
        _candidates(columns, keys), key=lambda pair: pair[0], reverse=True
    ):
        is_taken = any(own[:2] == link[:2] or own[2:] + own[:2] == link for own in found)
        is_second = any({own.child, own.parent} == {link.child, link.parent} for own in found)
        is_named = read_header(link.column).says_key
        if not is_taken and (not is_second or is_named or (is_unique and overlap == 1)):
            found.append(link)
    return found


def _candidates(
    columns: list[_Values], keys: list[_Values]
) -> Iterator[tuple[tuple[bool, bool, float], Link]]:
    """Yield links with their merits. Of equal ones, those to the earlier table come first."""
    for key, own in product(keys, columns):
        name, other, thing = _plain(own.name), _plain(key.name), singular(key.table)
        is_called = own.header.says_key and key.header.says_key
        if own.table == key.table:
            is_boss = own.header.role is Role.STAFF and read_header(thing).role is Role.PERSON
            is_named = False
            is_own_kind = name.startswith("parent") or (is_boss and name.startswith("manager"))
            if own is key or not (is_called and (is_own_kind or key.held == "text")):
                continue
        else:
            # Most tables have an `id` of their own, which points nowhere.
            is_named = name == other and not (name == "id" and own.is_unique)
            is_named |= key.header.says_key and name in (thing, thing + other)
            if not is_named and not (own.held == key.held == "text" and len(own.values) > 2):
                continue
        overlap = float(own.texts.isin(key.texts).mean())
        least = _TEXT_OVERLAP if not is_named else 0 if is_called else _NAMED_OVERLAP
        # Of two tables that share a key, the parent has as many values, or the child has orphans.
        if overlap >= least and (key.is_unique or is_called or not own.is_unique):
            merit = is_named and is_called, key.is_unique, overlap
            yield merit, Link(own.table, own.name, key.table, key.name)


def _plain(name: Hashable) -> str:
    return re.sub(r"[\W_]", "", fold(str(name)))
