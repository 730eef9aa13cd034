"""The rows in which rules are sought, and the test that chance does not explain one."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.rules.columns import Columns

# A rule may fail in this share of the rows that it is about. New rows meet it all the same.
DIRTY = 0.02
# The log of the odds that a table of unrelated columns yields no rule of a kind.
_LOG_ODDS = 14
# More rows find rules about rarer cases, and take longer.
_CELLS, _ROWS = 1_000_000, (2000, 5000)
# A gap that varies less than this, beside a column, describes the rows better than the column.
_TIGHT = 0.5
# A column with under this share of another's different values is taken to favour round ones.
FINE_SHARE = 0.6
# About the error, in quantiles, with which a generator relates one column to another.
_BLUR = 0.03


class Sample:
    """Distinct rows in a random order: their `people`, and their floats in `x`.

    `usable` marks the columns that vary and can have rules, and `is_number` the numeric ones.
    """

    def __init__(self, columns: Columns) -> None:
        self.columns, (n_rows, width) = columns, columns.table.shape
        rows = np.random.default_rng(0).permutation(n_rows)[: np.clip(_CELLS // width, *_ROWS)]
        x = np.full((len(rows), width), np.nan, order="F")
        for j in (j for j in range(width) if columns.kinds[j] != "id" and columns[j].is_plain):
            x[:, j] = columns[j].values[rows]
        # Repeated rows are no evidence for a rule.
        is_first = ~pd.Series(_hash(x)).duplicated().to_numpy()
        self.rows, self.x = rows[is_first], x if is_first.all() else np.asfortranarray(x[is_first])
        self.people, self.missing = columns.owners.of_rows[self.rows], np.isnan(self.x)
        ordered = np.sort(self.x, axis=0)
        self.lows, self.highs = ordered[0], np.fmax.reduce(ordered)
        self.n_values = (np.diff(ordered, axis=0) > 0).sum(0) + ~self.missing.all(0)
        self.usable = self.n_values + self.missing.any(0) > 1
        self.is_number = self.usable & (np.array(columns.kinds) == "numeric") & (self.n_values > 2)

    def name(self, column: int) -> Hashable:
        """Return a column's label."""
        return self.columns.table.columns[column]

    def count(self, rows: Bools, columns: Sequence[int]) -> int:
        """Count the rows that are evidence: one person's only where they differ in these columns.

        Rows of too few people are none.
        """
        if len(np.unique(self.people[rows])) < (self.columns.min_count or 1):
            return 0
        if not self.columns.owners.repeat:
            return int(rows.sum())
        return len(np.unique(_hash(np.column_stack([self.x[:, columns], self.people])[rows])))

    def is_beyond_chance(self, n: float, share: float, chance: float, n_tried: float) -> bool:
        """Whether a rule that holds in this share of n rows is too good for the best of so many.

        This is Chernoff's bound on the binomial tail.
        """
        chance = np.clip(chance, 1 / (2 * len(self.x)), 1 - 1e-12)
        surprise = n * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance))
        return bool(share > chance and surprise > _LOG_ODDS + np.log(n_tried))


def is_tight(gaps: Floats, values: Floats, share: float = _TIGHT) -> bool:
    """Whether the gaps from one column to another vary much less than the values do."""
    rows = gaps >= 0
    return bool(rows.sum() > 1 and _spread(gaps[rows]) < share * _spread(values[rows]))


def blur(values: Floats, seed: int) -> Floats:
    """Return the values a few ranks off, as a generator would draw them."""
    ladder = np.sort(values[~np.isnan(values)])
    noise = np.random.default_rng(seed).normal(0, _BLUR * len(ladder), len(values))
    places = (ladder.searchsorted(values) + noise).round().clip(0, len(ladder) - 1)
    return ladder[places.astype(int)] + 0 * values if len(ladder) else values


def rank_error(values: Floats, guesses: Floats) -> float:
    """Return how many ranks apart values and guesses of them are, on average."""
    rows = ~np.isnan(values + guesses)
    first, second = np.sort(values[rows]).searchsorted([values[rows], guesses[rows]])
    return float(np.abs(first - second).mean()) if rows.any() else np.inf


def _spread(values: Floats) -> float:
    return float(np.abs(values - np.median(values)).mean())


def _hash(x: Floats) -> Floats:
    bits = np.asfortranarray(x).T.view(np.uint64)
    mixers = np.random.default_rng(0).integers(2**63, size=len(bits), dtype=np.uint64) * 2 + 1
    return mixers @ (bits ^ (bits >> np.uint64(29)))
