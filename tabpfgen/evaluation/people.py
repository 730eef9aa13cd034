"""Whose row it is. The audit finds that out by itself, so that no generator's mistake fools it."""

from collections.abc import Hashable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tabpfgen._arrays import Bools, Ints
from tabpfgen.evaluation.headers import read_header
from tabpfgen.evaluation.identifiers import FEW_VALUES, identifier_keys, read_identifier
from tabpfgen.table.kinds import not_a_column
from tabpfgen.table.numbers import to_floats, what_is_held

type Person = Hashable | list[Hashable]

# A column is a trait if a group's rows agree on it by this much more than chance (Cohen's kappa).
_CONSTANT = 0.85
_PAIRS = 3000
# A key that only its traits give away needs this many groups, of a size between these.
_MANY_GROUPS, _GROUP_ROWS = 30, (2, 60)
_SEXES = ({"m", "f"}, {"m", "w"}, {"male", "female"}, {"man", "woman"})


def find_person(
    table: pd.DataFrame,
    person: Person = "auto",
    is_held: Bools | None = None,
    exempt: frozenset[Hashable] = frozenset(),
) -> list[Hashable]:
    """Return the columns that say whose row it is, or none if each row is another person's.

    `is_held` marks the held-out rows. The `exempt` columns are never taken for a key.
    """
    if isinstance(person, str) and person == "auto":
        return _Search(table, is_held, exempt).best()
    names = [] if person is None else person if isinstance(person, list) else [person]
    for name in names:
        if not is_hashable(name):
            raise ValueError(
                f"person must be 'auto', None, a column's name or a list of names; got "
                f"{type(name).__name__}."
            )
        if name not in table.columns:
            raise ValueError(f"person names {name!r}, {not_a_column(name, table)}")
    return list(dict.fromkeys(names))


def number_people(table: pd.DataFrame, columns: list[Hashable]) -> Ints:
    """Number each row's person from 0. A row with no key is a person of its own."""
    alone = np.arange(len(table))
    if not columns:
        return alone
    # One table may spell a key as 7 and another as "7".
    keys = [identifier_keys(table[name]) if len(columns) == 1 else table[name] for name in columns]
    codes = np.column_stack([pd.factorize(cells)[0] for cells in keys])
    return pd.factorize(np.where((codes < 0).all(1), -1 - alone, _groups(codes)))[0]


def constant_within(codes: Ints, groups: Ints) -> Bools:
    """Whether each column keeps its value within a group, although it varies between groups."""
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(groups)), groups))
    pairs = rng.permutation(np.flatnonzero(np.diff(groups[order]) == 0))[:_PAIRS]
    first, second = codes[order[pairs]], codes[order[pairs + 1]]
    by_chance = (first != rng.permutation(second)).sum(0)
    return (by_chance >= FEW_VALUES) & ((first != second).sum(0) <= (1 - _CONSTANT) * by_chance)


def _groups(codes: Ints) -> Ints:
    groups = np.zeros(len(codes), dtype=np.int64)
    for column in codes.T:
        groups = pd.factorize(groups * (column.max() + 2) + column + 1)[0]
    return groups


class _Search:
    """The evidence that a column, or a few personal ones together, stand for people."""

    def __init__(
        self, table: pd.DataFrame, is_held: Bools | None, exempt: frozenset[Hashable]
    ) -> None:
        codes = np.column_stack([pd.factorize(cells)[0] for _, cells in table.items()])
        # Within rows that are simply repeated, every column would look like a trait.
        distinct = np.unique(_groups(codes), return_index=True)[1]
        self.table, self.codes = table.iloc[distinct], codes[distinct]
        self.is_held = np.zeros(len(distinct), bool) if is_held is None else is_held[distinct]
        self.levels = self.codes.max(0) + 1
        self.headers = [read_header(name) for name in table.columns]
        self.usable = [j for j, name in enumerate(table.columns) if name not in exempt]
        self.is_personal = np.array([self._is_personal(j) for j in range(table.shape[1])])

    def best(self) -> list[Hashable]:
        """Return the key with the strongest evidence, and of those the one with most people."""
        keys = [(self._evidence(j), self.levels[j], -j) for j in self.usable if self._repeats(j)]
        evidence, _, j = max(keys, default=(0, 0, 0))
        found = [-j] if evidence else next(self._personal_keys(), [])
        if len(found) > 1 or (found and what_is_held(self.table.iloc[:, found[0]]) == "dates"):
            traits = constant_within(self.codes, _groups(self.codes[:, found]))
            found = sorted({*found, *np.flatnonzero(traits & self.is_personal).tolist()})
        return self.table.columns[found].tolist()

    def _repeats(self, j: int) -> bool:
        return 3 <= self.levels[j] <= 0.95 * (self.codes[:, j] >= 0).sum()

    def _evidence(self, j: int) -> int:
        """Rank a key. The holdout's keeping it whole counts most, then its content and header."""
        cells, header = self.table.iloc[:, j], self.headers[j]
        is_named = header in ("person", "key") and self._is_label(j)
        sort = read_identifier(cells.name, cells)
        is_identifier = header != "name" and sort is not None
        if self._is_split_by(j):
            return 5 + (is_identifier or is_named)
        if not (is_identifier or is_named or self._may_be_key(j)):
            return 0
        groups = number_people(self.table, [cells.name])
        if groups.max() >= 0.95 * len(groups):
            return 0
        traits = constant_within(self.codes, groups)
        traits[j] = False
        is_birth = np.array([header == "birth" for header in self.headers])
        # Namesakes, and the patients of one doctor, were born on different days.
        if is_birth.any() and not is_birth[j] and not traits[is_birth].any():
            return 0
        # Names that seldom repeat are namesakes', unless more than a sex repeats with them.
        if (
            sort == "name"
            and groups.max() > len(groups) / 1.5
            and not traits[self.levels > 2].any()
        ):
            return 0
        has_personal = bool((traits & self.is_personal).any())
        is_code = what_is_held(cells) != "text" or self._has_digits(j)
        # A few plain words under "customer" or "subject" are more likely segments or topics.
        is_plausible = has_personal or self.levels[j] >= _MANY_GROUPS
        if is_identifier or (is_named and header == "person" and (is_code or is_plausible)):
            return 3 + has_personal
        if is_named and is_plausible:
            return 2
        if not self._may_be_key(j):
            return 0
        witnesses = traits & (self.is_personal | is_code)
        return int(any(self._is_scattered(k, j) for k in np.flatnonzero(witnesses).tolist()))

    def _is_split_by(self, j: int) -> bool:
        """Whether held-out rows share this column's values with each other, but not with others."""
        codes = self.codes[:, j]
        held, real = (codes[side & (codes >= 0)] for side in (self.is_held, ~self.is_held))
        repeated = pd.Index(held).duplicated(keep=False).sum()
        if self.levels[j] < FEW_VALUES or repeated < max(2 * FEW_VALUES, 0.2 * len(held)):
            return False
        if np.isin(held, real).sum() > 0.1 * repeated:
            return False
        cells = self.table.iloc[:, j]
        if (content := what_is_held(cells)) == "text":
            return True
        # A split into earlier and later rows keeps days whole.
        x, is_time = to_floats(cells), content == "dates" or self.headers[j] == "thing"
        return not is_time or bool(np.nanmin(x[self.is_held]) < np.nanmax(x[~self.is_held]))

    def _is_label(self, j: int) -> bool:
        """Whether a column holds enough different words or whole numbers to tell people apart."""
        cells = self.table.iloc[:_PAIRS, j]
        content = what_is_held(cells)
        is_whole = content == "numbers" and not np.nansum(to_floats(cells) % 1)
        return self.levels[j] >= FEW_VALUES and (content == "text" or is_whole)

    def _may_be_key(self, j: int) -> bool:
        codes = self.codes[:, j]
        if not _are_groups_of_people(codes[codes >= 0]):
            return False
        if what_is_held(self.table.iloc[:, j]) == "dates":
            return bool(self.is_personal[j])
        return self.headers[j] in ("person", "key", "unknown") and self._is_label(j)

    def _has_digits(self, j: int) -> bool:
        texts = self.table.iloc[:_PAIRS, j].dropna().astype(str)
        return bool(texts.str.contains(r"\d").mean() > 0.9)

    def _is_scattered(self, trait: int, key: int) -> bool:
        """Whether a trait is more than another spelling of the key, or a function of its size."""
        cells = self.table.iloc[:, key]
        first = np.unique(self.codes[:, key], return_index=True)[1]
        cells, codes = cells.iloc[first], self.codes[first, trait]
        order = np.argsort(cells.astype(str) if what_is_held(cells) == "text" else to_floats(cells))
        return np.count_nonzero(np.diff(codes[order])) > 2 * self.levels[trait] + 2

    def _is_personal(self, j: int) -> bool:
        """Whether a column describes a person, as a sex or a birth date does."""
        if self.headers[j] in ("birth", "trait", "name"):
            return True
        cells = self.table.iloc[:, j]
        if self.levels[j] == 2:
            return {str(value).casefold() for value in cells.dropna().unique()} in _SEXES
        if self.levels[j] < _MANY_GROUPS or what_is_held(cells) != "dates":
            return False
        # Events fill their calendar, whereas birthdays lie scattered over decades.
        days = np.unique(to_floats(cells.dropna().drop_duplicates())) / 86_400
        gaps = np.diff(days)
        is_scattered = len(gaps) and np.median(gaps) > 1 and gaps.std() > gaps.mean() / 2
        return bool(is_scattered and np.ptp(days) > 15 * 365 and not (gaps % 1).any())

    def _personal_keys(self) -> Iterator[list[int]]:
        """Yield personal columns that together settle another column, which none does alone."""
        fine = [
            j
            for j in self.usable
            if self.levels[j] >= FEW_VALUES
            and (self.is_personal[j] or (self.headers[j] == "age" and "birth" not in self.headers))
        ]
        fine = sorted(fine, key=lambda j: -self.levels[j])[:4]
        alone = {j: constant_within(self.codes, self.codes[:, j]) for j in fine}
        for key in (list(own) for size in (2, 3) for own in combinations(fine, size)):
            groups = _groups(self.codes[:, key])
            is_new = ~np.any([alone[j] for j in key], axis=0)
            if _are_groups_of_people(groups) and constant_within(self.codes, groups)[is_new].any():
                yield key


def _are_groups_of_people(groups: Ints) -> bool:
    sizes = np.bincount(groups)
    # An amount that is mostly zero has many small groups too.
    if len(sizes) < _MANY_GROUPS or sizes.max() > len(groups) / 2:
        return False
    return bool(_GROUP_ROWS[0] <= sizes.mean() <= _GROUP_ROWS[1] and np.median(sizes) >= 2)
