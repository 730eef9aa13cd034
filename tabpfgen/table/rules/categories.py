"""The search for cells that do not apply, for look-ups, and for combinations that never occur."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.constraints import Lookup, NotApplicable, Together
from tabpfgen.table.rules.evidence import DIRTY, Sample

# A column with up to this many values may say, by any of them, that another does not apply.
_FEW_LEVELS = 20
# A number is often 0 in nearly all rows of a kind without a rule, so fewer of them may be dirty.
_DIRTY_ZEROS = DIRTY / 4
# Pairs of keys, and combinations, are sought among this many columns.
_MAX_KEYS = 24
_SCREEN_ROWS = 300
# A look-up leaves at most this share of the disagreement that there would be without it.
_LEFT = 0.05
# A rule is given up if more than this share of the rows would have to be withheld for it.
_WITHHELD = 0.25
# Combinations are a rule if unrelated columns would put this share of the rows outside them.
_OUTSIDE = 0.1


class _Mark(NamedTuple):
    """A value of a column, or NaN, and the rows that have it."""

    column: int
    value: float
    rows: Bools


def find_blanks(
    sample: Sample, computed: Collection[int], *, by_missing: bool = True
) -> list[NotApplicable]:
    """Return where cells are missing, 0 or one category because another column says so.

    With `by_missing`, it may say so by a missing cell of its own.
    """
    x, marks = sample.x, list[_Mark]()
    has_zeros = (x == 0).sum(0) > 2
    is_few = (sample.n_values <= _FEW_LEVELS) & sample.usable
    for j in np.flatnonzero(sample.usable & (is_few | has_zeros | sample.missing.any(0))).tolist():
        levels = np.unique(x[~sample.missing[:, j], j]) if is_few[j] else np.zeros(1)
        own = [_Mark(j, level, x[:, j] == level) for level in levels]
        marks += [m for m in [*own, _Mark(j, np.nan, sample.missing[:, j])] if m.rows.sum() > 2]
    is_text = [sample.columns[m.column].quantities is None for m in marks]
    blanks = [k for k, m in enumerate(marks) if is_text[k] or m.value == 0 or np.isnan(m.value)]
    if not blanks:
        return []
    rows = np.array([mark.rows for mark in marks], dtype=np.float32)
    sizes, owners = rows.sum(1), np.array([mark.column for mark in marks])
    shared = rows[blanks] @ rows.T
    # Chance is at most the blanks' share to the power of the rows, and this leaves a margin.
    is_pure = (shared >= sizes - np.floor(DIRTY * sizes + (sizes >= 20))) & (
        owners[blanks, None] != owners
    )
    is_pure &= by_missing | ~np.isnan([mark.value for mark in marks])
    surprise = -np.log(sizes[blanks, None] / len(x)) * shared * is_pure
    found: list[tuple[tuple[Any, ...], Bools, NotApplicable]] = []
    for place in np.flatnonzero(surprise.sum(1) > 15):
        blank = marks[blanks[place]]
        strength = np.bincount(owners, surprise[place])
        for when in np.argsort(-strength)[: min((strength > 15).sum(), 8)].tolist():
            signs = [marks[k] for k in np.flatnonzero(is_pure[place] & (owners == when))]
            if rule := _judge(sample, blank, signs, len(blanks) * len(sample.usable)):
                # Exact rules go first, and a category is a likelier cause than a missing cell.
                cause = when in computed, sample.is_number[when], None in rule.values
                key = not rule.only, *cause, -sample.n_values[when], when
                is_void = rule.marks(sample.columns.table)[1][sample.rows]
                found.append((key, is_void, rule))
    kept: list[NotApplicable] = []
    covered, exact = dict[Any, Any](), set[Any]()
    for _, is_void, rule in sorted(found, key=lambda one: one[0]):
        known = covered.get(mark := (rule.column, rule.blank), np.False_)
        is_echo = any(r.column == rule.when and r.when == rule.column for r in kept)
        is_root = any(r.when == rule.column and r.only and r.values == (rule.blank,) for r in kept)
        # Two categories that each say so need not agree in new rows.
        is_own = not (rule.only or None in rule.values or mark in exact)
        is_new = is_own or (is_void & ~known).sum() > 0.2 * is_void.sum()
        if is_new and not (is_echo or (is_root and rule.only)):
            exact |= {mark} if rule.only else set()
            covered[mark] = known | is_void
            kept.append(rule)
    return kept


def _judge(
    sample: Sample, blank: _Mark, signs: list[_Mark], n_tried: float
) -> NotApplicable | None:
    """Return the rule that these values of another column make a column blank, if it is one."""
    j, when, is_missing = blank.column, signs[0].column, np.isnan(blank.value)
    is_category = not is_missing and not sample.is_number[j]
    is_void = np.any([sign.rows for sign in signs], axis=0)
    rest = ~(sample.missing[:, when] | is_void) & (~sample.missing[:, j] | blank.rows)
    chance = blank.rows.sum() / (~sample.missing[:, j] | blank.rows).sum()

    def is_proven(rows: Bools, side: Bools, chance: float, n_tried: float) -> bool:
        n_rows = sample.count(rows, [j, when])
        return n_rows > 0 and sample.is_beyond_chance(n_rows, side[rows].mean(), chance, n_tried)

    n_wrong = (is_void & ~blank.rows).sum() + (rest & blank.rows).sum()
    n_fewer = min(is_void.sum(), rest.sum())
    # Categories often go together closely without a rule, so they must do so more exactly.
    n_dirty = max(2 * DIRTY * n_fewer, min(0.15 * n_fewer, DIRTY * len(rest) / 2))
    if only := bool(n_wrong <= (1 + n_fewer // 200 if is_category else n_dirty)):
        n_tried *= 2.0 ** len(signs)
        is_rule = is_proven(is_void, blank.rows, chance, n_tried)
        is_rule |= is_proven(rest, ~blank.rows, 1 - chance, n_tried)
        # A flag that another column decides is a look-up.
        is_rule &= not (is_category and (sample.n_values[j] <= 2 or len(signs) > 1))
    else:
        signs = [
            sign
            for sign in signs
            if blank.rows[sign.rows].mean() >= 1 - (DIRTY if is_missing else _DIRTY_ZEROS)
            and is_proven(sign.rows, blank.rows, chance, n_tried)
        ]
        # Zeros go together in any sparse table, and a rule accounts for most of the blanks.
        is_rule = bool(is_missing) or not (is_category or sample.is_number[when])
        is_rule &= bool(sum(sign.rows.sum() for sign in signs) > blank.rows.sum() / 2)
    signs = [sign for sign in signs if sample.count(sign.rows, [when])]
    if not is_rule or not signs:
        return None
    values = tuple(_cell(sample, sign) for sign in signs)
    return NotApplicable(sample.name(j), sample.name(when), values, _cell(sample, blank), only)


def _cell(sample: Sample, mark: _Mark) -> Any:
    cell = sample.columns.table.iloc[sample.rows[mark.rows.argmax()], mark.column]
    return None if pd.isna(cell) else cell.item() if isinstance(cell, np.number | np.bool) else cell


class Lookups:
    """`found` has the columns that one or two others determine, and then the sparse pairs.

    A key determines a column if rows that are neighbours when sorted by the key agree in it.
    """

    def __init__(
        self, sample: Sample, computed: Mapping[int, list[int]], blanks: list[NotApplicable]
    ) -> None:
        self.sample, self.found = sample, list[Lookup | Together]()
        self.n_values = n_values = sample.n_values + sample.missing.any(0)
        self.repeated = np.flatnonzero((sample.n_values > 1) & (n_values <= len(sample.x) / 2))
        if not len(self.repeated):
            return
        codes = [np.unique(sample.x[:, j], return_inverse=True)[1] for j in self.repeated]
        self.codes = np.array(codes, dtype=np.int16).T.copy()
        self.by_chance = np.array([_disagreement(own) for own in codes])
        self.is_free = ~np.isin(self.repeated, list(computed))
        self.computed = computed
        # That a flag is set where a number is 0 is better said the other way round.
        self.blanked = {
            (rule.column, rule.when)
            for rule in blanks
            if rule.only and sample.columns.table[rule.when].nunique() <= 2
        }
        self.keys: dict[int, tuple[int, ...]] = {}
        # Coarse keys make simpler rules, and a route is more surely a key than its distance is.
        keys = sorted(np.flatnonzero(sample.n_values > 1).tolist(), key=lambda j: n_values[j])
        coarse = [j for j in keys if not sample.is_number[j] or n_values[j] <= _FEW_LEVELS]
        coarse.sort(key=lambda j: (n_values[j], not sample.is_number[j]))
        rates = {j: self._try_key(j) for j in coarse if j in self.repeated}
        sparse = self._try_pairs(rates)
        for j in (j for j in keys if sample.is_number[j] and j not in rates):
            self._try_key(j)
        # Pairs that one cause makes blank together need no rule of their own.
        causes = {rule.column: rule.when for rule in blanks if rule.only}
        for first, second in (map(sample.name, pair) for _, pair in sorted(sparse, reverse=True)):
            if causes.get(first, first) != causes.get(second, second):
                self.found.append(Together(first, second))

    def _try_key(self, key: int) -> Floats:
        x = self.sample.x[:, key]
        rows = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
        if key in self.repeated:
            return self._follow((key,), rows, np.diff(x[rows]) == 0, self.by_chance)
        # Close numbers stand in for equal ones, as for a score that is cut into grades.
        baseline = self.by_chance * ~self.sample.is_number[self.repeated]
        return self._follow((key,), rows, np.ones(len(rows) - 1, dtype=bool), baseline)

    def _try_pairs(self, rates: dict[int, Floats]) -> list[tuple[float, tuple[int, int]]]:
        """Find look-ups on two keys, and return the other pairs that lack many combinations."""
        sample, sparse = self.sample, []
        keys = [j for j in rates if j not in self.keys]
        keys = sorted(keys, key=lambda j: (sample.is_number[j], -self.n_values[j]))[:_MAX_KEYS]
        for pair in combinations(keys, 2):
            first, second = self.codes[:, self.repeated.searchsorted(pair)].T.astype(np.int32)
            joint = first * self.n_values[pair[1]] + second
            is_tied = np.diff(joint[rows := np.argsort(joint)]) == 0
            if is_tied.mean() < 0.5 or self.keys.keys() & pair:
                continue
            # Neither key may come near to deciding the column alone.
            baseline, n_found = np.minimum(*(rates[j] for j in pair)), len(self.found)
            self._follow(pair, rows, is_tied, np.where(baseline < 10 * DIRTY, 0, baseline))
            is_open = n_found == len(self.found) and not sample.is_number[pair[1]]
            if is_open and (outside := _outside(sample, joint, *pair)):
                sparse.append((outside, pair))
        return sparse

    def _follow(
        self, keys: tuple[int, ...], rows: Ints, is_tied: Bools, baseline: Floats
    ) -> Floats:
        """Note the columns in which tied neighbours disagree far less than at the baseline.

        Return how often they do in each column.
        """
        sample, codes = self.sample, self.codes
        pairs = np.array([rows[:-1], rows[1:]])
        pairs = pairs[:, is_tied & (np.diff(sample.people[rows]) != 0)]
        if not pairs.size:
            return self.by_chance
        is_fine = sample.is_number[keys[0]] and self.n_values[keys[0]] > _FEW_LEVELS
        few = pairs[:, :: pairs.shape[1] // _SCREEN_ROWS + 1]
        rates: Floats = (codes[few[0]] != codes[few[1]]).sum(0, dtype=np.int16) / few.shape[1]
        for k in np.flatnonzero(self.is_free & (rates < 4 * _LEFT * baseline)):
            j = int(self.repeated[k])
            if (
                j in keys
                or (sample.name(keys[0]), sample.name(j)) in self.blanked
                or any(j in self.keys.get(key, self.computed.get(key, ())) for key in keys)
            ):
                continue
            left = (codes[pairs[0], k] != codes[pairs[1], k]).mean()
            # Where the key is known, the column may vary less than it does in the table.
            chance = min(baseline[k], _disagreement(codes[pairs.ravel(), k]))
            if left > _LEFT * chance or _is_withheld(sample, j, keys):
                continue
            # Along a number, a close relation would pass for a dirty look-up.
            n_changes = np.count_nonzero(np.diff(codes[rows, k]))
            is_blurred = n_changes > 2 * self.n_values[j] + DIRTY * len(rows) / 2
            if left and is_blurred and is_fine:
                continue
            n_pairs = min(pairs.shape[1], sample.count(~sample.missing[:, keys[0]], [j, *keys]))
            if sample.is_beyond_chance(n_pairs, 1 - left, 1 - chance, len(rates) ** 3):
                self.is_free[k], self.keys[j] = False, keys
                self.found.append(Lookup(sample.name(j), *map(sample.name, keys)))
        return rates


def _disagreement(codes: Ints) -> float:
    """Return the chance that two random rows differ."""
    return float(1 - np.square(np.bincount(codes) / len(codes)).sum())


def _is_withheld(sample: Sample, j: int, keys: tuple[int, ...]) -> bool:
    """Whether too many rows have a combination that too few people share, or one of their own."""
    columns, groups = sample.columns, sample.columns[j].codes
    for key in () if len(keys) == 1 and sample.is_number[keys[0]] else keys:
        is_kept = len(keys) > 1 or columns[key].is_common
        groups = pd.factorize(groups * len(groups) + columns[key].codes * is_kept)[0]
    is_rare = columns.owners.holders(groups)[groups] < max(columns.min_count or 1, 2)
    return bool(is_rare.mean() > _WITHHELD)


def _outside(sample: Sample, joint: Ints, first: int, second: int) -> float:
    """Return the share of rows that chance would give other combinations, if that is a rule.

    Between columns that are merely related, the counts fade out, and many are far too low.
    """
    cells, counts = np.unique(joint, return_counts=True)
    width = sample.n_values[second] + sample.missing[:, second].any()
    expected = np.prod([np.bincount(k, counts)[k] / len(joint) for k in divmod(cells, width)], 0)
    outside, thin = 1 - expected.sum(), expected[counts < expected * len(joint) / 4].sum()
    # The share of combinations seen once estimates the chance of a new one (Good-Turing).
    unseen = (counts == 1).sum() / len(joint)
    if outside < max(_OUTSIDE, 20 * unseen, 3 * thin) or unseen > DIRTY:
        return 0
    n_rows = sample.count(np.ones(len(joint), bool), [first, second]) - 2 * len(cells)
    is_sure = sample.is_beyond_chance(n_rows, 1 - unseen, 1 - outside, _MAX_KEYS**2)
    return float(outside) if is_sure and not _is_withheld(sample, first, (first, second)) else 0
