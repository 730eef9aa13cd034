"""Whose row it is: by a key, by personal columns that repeat together, or one row each."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.privacy.columns import Column, Content
from tabpfgen.privacy.keyless import are_copies, find_baselines, find_demographics, joint_codes
from tabpfgen.privacy.keys import Key, Standing, find_keys, read_standing
from tabpfgen.table.headers import Role
from tabpfgen.table.kinds import not_a_column
from tabpfgen.table.owners import Owners
from tabpfgen.table.written import FEW_VALUES

_READ_CELLS, _READ_ROWS = 2_000_000, (2000, 50_000)
# Two ways to group the rows find the same people if neither has this many times more groups.
_SAME_PEOPLE = 1.25
_NEARLY_UNIQUE = 0.9
_SHOWN_COLUMNS = 6

type Basis = Literal["key", "personal columns", "duplicate rows", "one row each"]


@dataclass(frozen=True)
class People:
    """How the people in a table were told apart. `str` gives it in one line.

    Attributes
    ----------
    basis : {"key", "personal columns", "duplicate rows", "one row each"}
        What tells them apart.
    columns : tuple
        The columns, or levels of the index, in which one person's rows agree.
    n_people, n_rows : int
        How many there are of each.
    """

    basis: Basis
    columns: tuple[Hashable, ...]
    n_people: int
    n_rows: int

    def of(self, table: pd.DataFrame) -> Owners:
        """Return whose row each is, in any table with these columns."""
        owners = _group(table, self.columns)
        return _with_unkeyed_rows(table, self.columns[0], owners) if self.basis == "key" else owners

    def __str__(self) -> str:
        if self.basis == "one row each":
            return f"{self.n_people:,} people with one row each"
        names = ", ".join(map(repr, self.columns[:_SHOWN_COLUMNS]))
        names += ", ..." * (len(self.columns) > _SHOWN_COLUMNS)
        way = {"key": names, "personal columns": f"{names} together"}.get(self.basis, self.basis)
        who = "person" if self.n_people == 1 else "people"
        return f"{self.n_people:,} {who} in {self.n_rows:,} rows, known by {way}"


class Survey:
    """Reads a table's columns, or a sample of a long one's, for keys and people.

    `own` are the table's columns, and `columns` has the target too, which is only evidence.
    """

    def __init__(
        self, table: pd.DataFrame, target: pd.Series | None, declared: Mapping[Any, str]
    ) -> None:
        self.table = table
        limit = int(np.clip(_READ_CELLS // table.shape[1], *_READ_ROWS))
        rows = np.sort(np.random.default_rng(0).permutation(len(table))[:limit])
        named = [(name, cells.take(rows)) for name, cells in table.items()]
        if target is not None:
            named.append((target.name, target.take(rows)))
        codes = pd.DataFrame({j: pd.factorize(cells)[0] for j, (_, cells) in enumerate(named)})
        # Duplicates agree in everything and prove nothing, and a row number would hide them.
        self.is_serial = np.array([_is_row_number(*pair) for pair in named])
        self.is_serial &= not self.is_serial.all()
        self.hashes = pd.util.hash_pandas_object(codes.loc[:, ~self.is_serial], index=False)
        distinct = ~self.hashes.duplicated().to_numpy()
        self.columns = [Column(name, cells[distinct]) for name, cells in named]
        self.own = self.columns[: table.shape[1]]
        self.keys = find_keys(table, self.columns, declared)

    def target_names_people(self) -> bool:
        """Whether the target's values are people themselves."""
        standing = read_standing(self.columns[-1], self.own, is_id=False)
        return self.columns[-1].content is Content.NAME or standing in (
            Standing.PERSON,
            Standing.ACCOUNT,
        )

    def find_people(self, person: Any, least: int) -> tuple[People, Owners]:
        """Follow `TabPFGen`'s `person`. A key of under `least` values is a last resort."""
        basis: Basis
        names: list[Hashable]
        if person is None:
            basis, names = "one row each", []
        elif isinstance(person, str) and person == "auto":
            basis, names = self._search(least)
        else:
            names = list(dict.fromkeys(person)) if isinstance(person, list) else [person]
            basis = "key" if len(names) == 1 else "personal columns"
            if not names:
                raise ValueError("person is an empty list. Name a column, or pass None.")
            for name in names:
                if name not in self.table.columns:
                    raise ValueError(f"person names {name!r}, {not_a_column(name, self.table)}")
        owners = _group(self.table, names)
        if basis == "key":
            owners = _with_unkeyed_rows(self.table, names[0], owners)
        if not owners.repeat:
            basis, names = "one row each", []
        return People(basis, tuple(names), len(owners), len(self.table)), owners

    def _search(self, least: int) -> tuple[Basis, list[Hashable]]:
        repeated = [key for key in self.keys if key.n_values < key.n_cells]
        listed = [key for key in repeated if key.n_values >= least]
        sure = [key for key in listed if key.standing >= Standing.ACCOUNT]
        singles = [
            key
            for key in self.keys
            if key.names_people and key.n_values > _NEARLY_UNIQUE * len(self.table)
        ]
        if singles:
            # Beside a column that gives each row its own person, a key must show its worth.
            sure = [key for key in sure if key not in singles and key.agreement.is_found]
            sure = sure or [max(singles, key=lambda key: key.n_values)]
        if sure:
            return "key", [_best(sure, listed).column.name]

        few = [key for key in repeated if key not in listed and _is_surely_people(key)]
        if named := [key for key in few if key.standing is Standing.PERSON]:
            return "key", [named[0].column.name]
        likely = [key for key in listed if key.standing >= Standing.EVENT]
        key = _best(likely, listed) if likely else None
        open_columns = [column for column in self.own if column.content is not Content.CODE]
        # Numbers that only group rows may be a birth year and a postcode, under other names.
        loose = [key.column for key in likely if not key.is_evident and key.column.is_whole]
        is_firm = key is not None and (key.agreement.personal or key.agreement.timed)
        personal = find_demographics(open_columns, [] if is_firm else loose)
        if key and (not personal or _are_the_same(key.column.codes, joint_codes(personal))):
            return "key", [key.column.name]
        parts = [column for column in self.own if column.content is Content.NAME_PART]
        personal = personal or (parts if len(parts) > 1 else [])
        if not personal and few:
            return "key", [few[0].column.name]
        if personal := personal or find_baselines(open_columns):
            return "personal columns", [column.name for column in personal]
        plain = [c for c, is_serial in zip(self.own, self.is_serial, strict=False) if not is_serial]
        if plain and are_copies(self.hashes, plain):
            return "duplicate rows", [column.name for column in plain]
        return "one row each", []


def _best(keys: Sequence[Key], rivals: Sequence[Key]) -> Key:
    """Pick the surest key, and the finest of those. Take one that also parts namesakes, if any."""

    def merit(key: Key) -> tuple[int, bool, int]:
        # A key that nearly every row has to itself would protect nobody.
        return key.standing, key.n_values < _NEARLY_UNIQUE * key.n_cells, key.n_values

    best = max(keys, key=merit)
    same = [
        key
        for key in rivals
        if key.standing >= Standing.UNKNOWN
        and key.n_values > best.n_values
        and _are_the_same(key.column.codes, best.column.codes)
    ]
    return max(same, key=merit, default=best)


def _is_surely_people(key: Key) -> bool:
    """Whether a key with few values is one of too few people, and not of their doctors, say."""
    is_bare_id = key.column.role is None and str(key.column.name).casefold() == "id"
    is_called_so = key.column.role is Role.PERSON and key.standing is Standing.PERSON
    is_account = key.column.role is Role.ACCOUNT and key.column.content is Content.CODE
    return is_called_so or is_account or (key.n_values > 2 and (key.names_people or is_bare_id))


def _are_the_same(one: Ints, other: Ints) -> bool:
    return len(Owners(one).pairs(other)) <= _SAME_PEOPLE * min(len(set(one)), len(set(other)))


def _is_row_number(name: Hashable, cells: pd.Series) -> bool:
    """Whether a column holds nothing but a different whole number or text for every row."""
    is_plain = cells.dtype.kind in "iu" or pd.api.types.is_string_dtype(cells)
    if not is_plain or len(cells) < FEW_VALUES or not cells.is_unique:
        return False
    column = Column(name, cells)
    return column.held == "text" or (column.is_whole and column.is_numbered)


def _group(table: pd.DataFrame, names: Sequence[Hashable]) -> Owners:
    """Group rows by their values. A row that has none is a person of its own."""
    if not names:
        return Owners.one_each(len(table))
    owners, is_known = Owners(np.zeros(len(table), dtype=np.int64)), np.zeros(len(table), bool)
    for name in names:
        codes = pd.factorize(table[name])[0]
        owners, is_known = owners.pairs(codes), is_known | (codes >= 0)
    return Owners(np.where(is_known, owners.of_rows, -1 - np.arange(len(table))))


def _with_unkeyed_rows(table: pd.DataFrame, key: Hashable, owners: Owners) -> Owners:
    """Give the rows that lack their key to the person whose personal columns they share."""
    has_key = table[key].notna().to_numpy()
    keyed = owners.take(has_key)
    if has_key.all() or not keyed.repeat:
        return owners
    personal = [
        name
        for name, cells in table.items()
        if name != key and keyed.is_constant(pd.factorize(cells[has_key])[0])
    ]
    alike = _group(table, personal)
    if len(alike.take(has_key)) < len(keyed) / 2:
        return owners
    keyed_first = np.argsort(~has_key, kind="stable")
    models = keyed_first[np.unique(alike.of_rows[keyed_first], return_index=True)[1]]
    return Owners(np.where(has_key, owners.of_rows, owners.of_rows[models][alike.of_rows]))
