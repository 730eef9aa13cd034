"""Values, alone or in groups of columns, that only one real person has and that come back.

Training and held-out people are pooled to find who has a value of their own. If the synthetic
table knows neither side, it returns the values of both equally often.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.evaluation.checks import (
    ALARM,
    Check,
    Status,
    count_hits,
    fisher,
    has_enough_people,
    percent,
)
from tabpfgen.evaluation.people import constant_within
from tabpfgen.evaluation.space import row_keys
from tabpfgen.evaluation.tables import MIN_COUNT, Tables

# The excess that fails is the first of these, plus the second times the baseline's spread: a
# faithful model meets more of the training people's values where chance meets many anyway.
_LIMIT = (0.02, 0.5)
# A column identifies people if this share of its values belong to one person each.
_OWN_VALUES = 0.8
# Other columns raise a doubt if their rare values tell on this share of all the people.
_EXPOSED = 0.1
# The cells that the search for groups may read, which bounds the columns that it pairs up.
_SEARCH_CELLS, _SEARCH_COLUMNS = 2e7, (6, 20)
_BEAM, _MAX_GROUP = 3, 6
# Numbers are also compared in this many quantile bins, in which a nudged copy still matches.
_BINS = 32
# The counts of fewer combinations than this may all be right by chance.
_FEW_CELLS = 12

VALUES = Check(
    "real_values",
    "Real values",
    "Training people whose own value, which nobody else has, comes back, beside chance. "
    "The column that tells most is shown.",
    is_share=True,
)
GROUPS = Check(
    "real_combinations",
    "Real combinations",
    "Training people whose own combination of values comes back, beside chance. The "
    "group of columns that tells most is shown.",
    is_share=True,
)


@dataclass(frozen=True)
class _Group:
    """Columns, and of the people with a value of their own in them, those whose value returns.

    `hits` and `people` count training people, held-out people, and for several columns the
    training people again, against synthetic columns that were shuffled one by one.
    """

    columns: tuple[int, ...]
    keys: Ints
    hits: list[int]
    people: list[int]

    @property
    def shares(self) -> Floats:
        return np.divide(self.hits, np.maximum(self.people, 1))

    @property
    def z(self) -> float:
        """A quick measure of the evidence, to steer the search."""
        hits, people = np.array(self.hits), np.maximum(self.people, 1)
        pooled = (hits[0] + hits[1:] + 1) / (people[0] + people[1:] + 2)
        errors = np.sqrt(pooled * (1 - pooled) * (1 / people[0] + 1 / people[1:]))
        return float(((self.shares[0] - self.shares[1:]) / errors).min())

    @property
    def p(self) -> float:
        rivals = zip(self.hits[1:], self.people[1:], strict=True)
        return max(fisher((self.hits[0], k), (self.people[0], n)) for k, n in rivals)

    @property
    def is_large(self) -> bool:
        baseline = self.shares[1:].max()
        limit = _LIMIT[0] + _LIMIT[1] * np.sqrt(baseline * (1 - baseline))
        return bool(self.shares[0] - baseline > limit)


class _Cells:
    """Codes for each column of the training, held-out, synthetic and shuffled synthetic rows."""

    def __init__(self, tables: Tables, rng: np.random.Generator, bins: int | None = None) -> None:
        self.is_member, self.people = tables.number_sides()
        self.n_real, self.n_pool = len(tables.real), len(self.people)
        self.made = slice(self.n_pool, self.n_pool + len(tables.synthetic))
        self.codes: list[Ints] = []
        self.is_rare: dict[int, Bools] = {}
        for j, column in enumerate(tables.columns):
            x = np.r_[tables.real[:, j], tables.holdout[:, j], tables.synthetic[:, j]]
            codes = pd.factorize(row_keys(x[:, None]))[0]
            if column.levels is not None:
                self.is_rare[j] = self.holders(codes)[codes[: self.n_pool]] < MIN_COUNT
            elif bins and codes[: self.n_pool].max() > bins:
                edges = np.nanquantile(x[: self.n_pool], np.arange(1, bins) / bins)
                codes = np.where(np.isnan(x), bins, np.searchsorted(edges, x))
            self.codes.append(np.r_[codes, rng.permutation(codes[self.made])].astype(np.int32))

    def holders(self, codes: Ints) -> Ints:
        """Count the real people who hold each code."""
        n = len(self.is_member)
        pairs = pd.unique(codes[: self.n_pool].astype(np.int64) * n + self.people)
        return np.bincount(pairs // n, minlength=codes.max() + 1)

    def measure(self, columns: tuple[int, ...], known: _Group | None = None) -> _Group:
        """Count the returning values of some columns, the first of which may be `known`."""
        keys = known.keys if known else self.codes[columns[0]].astype(np.int64)
        for j in columns[len(known.columns) if known else 1 :]:
            keys = keys * (self.codes[j].max() + 1) + self.codes[j]
            keys = pd.factorize(keys)[0] if keys.max() > len(keys) else keys
        pool, owners = keys[: self.n_pool], np.zeros(keys.max() + 1, dtype=np.int64)
        owners[pool] = self.people
        owners[pool[owners[pool] != self.people]] = -1
        is_own, sources = owners[pool] >= 0, [keys[self.made]]
        if len(columns) > 1:
            sources.append(keys[self.made.stop :])
            # A rare category brings along whatever depends on it, and is judged on its own.
            for j in self.is_rare.keys() & columns:
                is_own &= ~self.is_rare[j]
        pool, people = pool[is_own], self.people[is_own]
        sizes = np.bincount(people, minlength=len(self.is_member))
        is_member, shares = self.is_member[sizes > 0], []
        for source in sources:
            is_made = np.zeros(len(owners), dtype=bool)
            is_made[source] = True
            shares.append(np.bincount(people, is_made[pool], len(sizes))[sizes > 0])
        shares = [own / sizes[sizes > 0] for own in shares]
        sides = [shares[0][is_member], shares[0][~is_member], *(s[is_member] for s in shares[1:])]
        return _Group(columns, keys, count_hits(sides), [len(side) for side in sides])

    def has_real_counts(self, group: _Group) -> bool:
        """Whether every combination is exactly as frequent as among the training rows.

        That shows a copy of columns so coarse that nobody has a combination of their own. It does
        not if the columns' own counts settle them, or if held-out rows repeat them, as in a design.
        """
        sides = np.split(group.keys[: self.made.stop], [self.n_real, self.n_pool])
        real, held, made = (np.bincount(own, minlength=group.keys.max() + 1) for own in sides)
        levels = [len(np.unique(self.codes[j][: self.n_real])) for j in group.columns]
        needed = np.clip(2 * max(levels), _FEW_CELLS, sum(levels) + _FEW_CELLS)
        if np.count_nonzero(real) < needed or (real != made).any():
            return False
        return bool(np.abs(real - held * real.sum() / held.sum()).sum() > _FEW_CELLS)

    def likeliest_copies(self) -> list[int]:
        """Order the columns by how much closer their counts are to the real ones than is usual."""
        distances = {}
        for j, codes in enumerate(self.codes):
            real, made = (
                np.bincount(own, minlength=codes.max() + 1) / len(own)
                for own in (codes[: self.n_real], codes[self.made])
            )
            if real.max() < 1:
                distances[j] = np.square(real - made).sum() / (1 - np.square(real).sum())
        return sorted(distances, key=distances.__getitem__)


def check_values(
    tables: Tables, released: frozenset[Hashable], rng: np.random.Generator
) -> list[Check]:
    """Look in each column, and in groups of them, for what only one training person has."""
    cells = _Cells(tables, rng)
    return [_check_columns(tables, cells, released), _check_groups(tables, cells, rng)]


def _check_columns(tables: Tables, cells: _Cells, released: frozenset[Hashable]) -> Check:
    found: list[tuple[Status, float, int]] = []
    for j, column in enumerate(tables.columns):
        group, status = cells.measure((j,)), _unless_few(tables)
        if column.name not in released and group.is_large and group.p < ALARM / len(cells.codes):
            if _is_identifying(tables, cells, j):
                status = "fail"
            elif group.hits[0] - group.shares[1] * group.people[0] > _EXPOSED * tables.n_people[0]:
                status = "info"
        found.append((status, group.z, j))
    status, _, j = max(found, key=lambda f: (f[0] == "fail", f[0] == "info", f[1]))
    check = _describe(tables, VALUES, cells.measure((j,)), status)
    if status != "info":
        return check
    finding = f"{check.finding} Whoever knows such a value can tell that its owner took part."
    return replace(check, status="unclear", finding=finding)


def _is_identifying(tables: Tables, cells: _Cells, j: int) -> bool:
    """Whether a column's values point to people, as labels do, or measurements left in place."""
    holders = cells.holders(cells.codes[j])
    if (holders == 1).sum() < _OWN_VALUES * (holders > 0).sum():
        return False
    n = min(len(tables.real), len(tables.synthetic))
    real, made = cells.codes[j][:n], cells.codes[j][cells.made][:n]
    is_in_place = ((real == made) & (holders[real] == 1)).sum() > max(_LIMIT[0] * n, MIN_COUNT)
    return bool(is_in_place or not np.nansum(tables.real[:, j] % 1))


def _check_groups(tables: Tables, cells: _Cells, rng: np.random.Generator) -> Check:
    d = len(tables.columns)

    def rank(group: _Group) -> tuple[bool, float]:
        # The search could have ended at any group of this size (Bonferroni).
        is_real = group.p < ALARM / (2 * _MAX_GROUP) / min(comb(d, len(group.columns)), 1e200)
        return is_real and group.is_large, group.z

    groups = (own for each in (cells, _Cells(tables, rng, _BINS)) for own in _search(each))
    if (worst := max(groups, key=rank, default=None)) is None:
        return replace(GROUPS, status="info")
    if rank(worst)[0]:
        return _describe(tables, GROUPS, worst, "fail")
    third = cells.measure(tuple(cells.likeliest_copies()[: max(-(-d // 3), 2)]))
    if cells.has_real_counts(third):
        finding = f"The columns {_list(tables, third)} hold the real rows' cells, row for row."
        return replace(GROUPS, value=1.0, baseline=0.0, status="fail", finding=finding)
    return _describe(tables, GROUPS, worst, _unless_few(tables))


def _search(cells: _Cells) -> Iterator[_Group]:
    """Yield the people's traits, the likeliest copies, and the best groups of a beam search."""
    order = cells.likeliest_copies()
    pool = np.column_stack([codes[: cells.n_pool] for codes in cells.codes])
    if len(traits := np.flatnonzero(constant_within(pool, cells.people))) > 1:
        yield cells.measure(tuple(traits.tolist()))
    group = None
    for size in range(2, len(order) + 1):
        yield (group := cells.measure(tuple(order[:size]), group))
    order = order[: int(np.clip(np.sqrt(_SEARCH_CELLS / len(cells.codes[0])), *_SEARCH_COLUMNS))]
    steps: list[tuple[tuple[int, ...], _Group | None]] = [(p, None) for p in combinations(order, 2)]
    for _ in range(_MAX_GROUP - 1):
        beam = nlargest(_BEAM, (cells.measure(*step) for step in steps), key=lambda own: own.z)
        yield from beam
        wider = {
            frozenset((*own.columns, j)): ((*own.columns, j), own)
            for own in beam
            for j in order
            if j not in own.columns
        }
        steps = list(wider.values())


def _unless_few(tables: Tables) -> Status:
    return "pass" if has_enough_people(tables) else "unclear"


def _list(tables: Tables, group: _Group) -> str:
    names = [repr(tables.columns[j].name) for j in sorted(group.columns)]
    return ", ".join(names[:_MAX_GROUP]) + " and more" * (len(names) > _MAX_GROUP)


def _describe(tables: Tables, check: Check, group: _Group, status: Status) -> Check:
    # Shares of all the training people, whether or not they have a value of their own.
    scale = group.people[0] / tables.n_people[0]
    value, baseline = float(scale * group.shares[0]), float(scale * group.shares[1:].max())
    listed = _list(tables, group)
    finding = (
        f"Real values of {listed} come back for {percent(value)} of training people, who alone "
        f"have them{' together' * (len(group.columns) > 1)}; chance explains {percent(baseline)}."
    )
    finding *= status in ("fail", "info")
    return replace(check, value=value, baseline=baseline, status=status, finding=finding)
