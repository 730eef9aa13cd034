"""A table's variables drawn one after another, each given those before it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.generate.blocks import Rows
from tabpfgen.generate.density import to_scores
from tabpfgen.generate.private.conditional import TERM_COST, Conditional, Smoothing
from tabpfgen.table.codec import Encoded

_MAX_LEVELS, _MAX_CLASS_LEVELS = 30, 64
_POOL_ROWS = (2000, 20_000)
# Past this smoothing few relations are left to drop, and the columns themselves are blurred.
_BLUR_FROM = 4
_CLASS_COST = 2.0
# With more levels than this of under that many rows, chance decides most of their order.
_SMALL_LEVELS, _SMALL_LEVEL_ROWS = 8, 20

# For each numeric variable, the raw draws for a whole table, in order.
type Pools = dict[int, Floats]


class _Step(NamedTuple):
    """A variable's conditional, and the real rows and leading features that it was fitted on."""

    variable: int
    conditional: Conditional
    rows: Ints
    n_features: int


class Sequence:
    """A row is floats: the numeric variables' quantiles, then the codes, then the class.

    The variables in `allowed`, and with `keeps_labels` the class, are given: they come first and
    are not drawn. A greater `smoothing` lets less of each real row through.
    """

    def __init__(
        self,
        table: Encoded,
        classes: Ints,
        smoothing: Smoothing,
        rng: np.random.Generator,
        allowed: Mapping[int, Floats] | None = None,
        keeps_labels: bool = True,
    ) -> None:
        self.real = np.column_stack([table.middles(), table.codes, classes])
        self.n_numbers, label = len(table.gates), self.real.shape[1] - 1
        self.gates, self.keeps_labels, allowed = table.gates, keeps_labels, allowed or {}
        # A number's gate comes before it, and is given whenever the number is.
        given = self.given = [*sorted(allowed, reverse=True), *[label] * keeps_labels]
        scores, present = ndtri(table.middles()), table.high - table.low < 1
        self.ladders = [np.sort(scores[present[:, v], v]) for v in range(self.n_numbers)]
        self.levels = {
            v: list(dict.fromkeys([*allowed.get(v, [])[:_MAX_LEVELS], *self._common_levels(v)]))
            for v in range(self.n_numbers, label + 1)
        }
        order = list(dict.fromkeys([*given, label, *_order(scores, table.codes)]))
        # The first feature is a constant, so that even the first variable has one.
        owners = np.array([-1, *(v for v in order for _ in self.levels.get(v, [0]))])
        self.columns = {v: np.flatnonzero(owners == v) for v in order}
        self.width = len(owners)
        x = np.zeros((len(classes), self.width), dtype=np.float32, order="F")
        for v in order:
            is_number = v < self.n_numbers
            x[:, self.columns[v]] = scores[:, [v]] if is_number else self._features(self.real, v)

        # Relations to the class are many and weak, so they are let in on less evidence, unless
        # the class has too few rows to hide behind that many columns.
        sizes = np.minimum((x != 0).sum(0), (x != 1).sum(0)).clip(1)
        costs = np.minimum(1 + _CLASS_COST * label / sizes, TERM_COST)
        costs[~np.isin(owners, [*given, label])] = TERM_COST
        self.steps = []
        for v in order[len(given) :]:
            known = self.columns[v][0]
            odds: Floats
            if v < self.n_numbers:
                rows = np.flatnonzero(present[:, v])
                y, odds = scores[rows, v], np.ones(len(rows))
            else:
                rows, y = np.arange(len(x)), x[:, self.columns[v]].astype(float)
                odds = _even_odds(self.real[:, v].astype(int), smoothing.local)
            parents = x[:, :known] if len(rows) == len(x) else x[rows, :known]
            conditional = Conditional(parents, y, costs[:known], odds, smoothing, rng)
            self.steps.append(_Step(v, conditional, rows, known))
        blur = max(np.log2(smoothing.broad / _BLUR_FROM), 0) / np.sqrt(len(x))
        self.blur = blur * rng.normal(size=(2, self.n_numbers)) if blur else None

    def start(self, labels: Ints) -> Floats:
        """Return rows that have only their classes."""
        return np.column_stack([np.zeros((len(labels), self.real.shape[1] - 1)), labels])

    def pools(self, rng: np.random.Generator) -> Pools:
        """Draw a whole table, for `draw` to place rows that are only a part of one."""
        pools: Pools = {}
        size = np.clip(2 * len(self.real), *_POOL_ROWS)
        self.draw(self.real[np.resize(rng.permutation(len(self.real)), size)], rng, pools)
        return pools

    def draw(self, rows: Floats, rng: np.random.Generator, pools: Pools | None = None) -> Rows:
        """Fill in all but the given variables.

        A raw draw becomes a quantile by its place in its pool. So each column keeps its
        distribution, and errors do not pile up. Without `pools`, the rows are a whole table, and
        are their own pool.
        """
        is_whole, pools = pools is None, {} if pools is None else pools
        x = np.zeros((len(rows), self.width), dtype=np.float32, order="F")
        for v in self.given:
            x[:, self.columns[v]] = self._features(rows, v)
        for v, conditional, fitted, n_features in self.steps:
            donors, shifts = conditional.draw(x[:, :n_features], is_whole, rng)
            rows[:, v] = self.real[fitted[donors], v]
            if v < self.n_numbers:
                raw = ndtri(rows[:, v]) + shifts + 1e-3 * rng.normal(size=len(rows))
                if v not in pools:
                    pools[v] = np.sort(raw[self._is_present(rows, v)])
                places = pools[v].searchsorted(raw) + rng.random(len(rows))
                rows[:, v] = (places / max(len(pools[v]), 1)).clip(max=1)
            x[:, self.columns[v]] = self._features(rows, v)
        if self.blur is not None:
            free = np.setdiff1d(np.arange(self.n_numbers), self.given)
            shift, stretch = self.blur[:, free]
            rows[:, free] = ndtr(to_scores(rows[:, free]) * np.exp(stretch / 2**0.5) + shift)
        codes = rows[:, self.n_numbers :].astype(np.int64)
        return Rows(rows[:, : self.n_numbers], codes[:, :-1], codes[:, -1])

    def _features(self, rows: Floats, v: int) -> Floats:
        """Return a number as the normal score of its middle rank, and categories one-hot."""
        if v >= self.n_numbers:
            return (rows[:, [v]] == self.levels[v]).astype(np.float32)
        ladder = self.ladders[v]
        scores = np.interp(rows[:, v] * len(ladder) - 0.5, np.arange(len(ladder)), ladder)
        return (scores * self._is_present(rows, v))[:, None]

    def _is_present(self, rows: Floats, v: int) -> Bools:
        if self.gates[v] < 0:
            return np.ones(len(rows), dtype=bool)
        return rows[:, self.n_numbers + self.gates[v]] == 0

    def _common_levels(self, v: int) -> list[int]:
        counts = np.bincount(self.real[:, v].astype(int))
        n_levels = np.count_nonzero(counts)
        limit = _MAX_CLASS_LEVELS if v == self.real.shape[1] - 1 else _MAX_LEVELS
        by_count = np.argsort(-counts, kind="stable")
        return by_count[: 1 if n_levels <= 2 else min(n_levels, limit)].tolist()


def _even_odds(codes: Ints, smoothing: float) -> Floats:
    """Weigh rows so that a column's many small levels come out equally often.

    A level is more common for holding a given person, and in a small one that shows.
    """
    counts = np.bincount(codes)
    small = (counts > 0) & (counts < _SMALL_LEVEL_ROWS * smoothing**0.5)
    if small.sum() <= _SMALL_LEVELS:
        return np.ones(len(codes))
    return np.where(small[codes], counts[small].mean() / counts[codes], 1)


def _order(scores: Floats, codes: Ints) -> list[int]:
    """Put categories first, the fewest levels first, then the numbers most tied to the rest."""
    standard = (scores - scores.mean(0)) / (scores.std(0) + 1e-9)
    numbers = np.argsort(-np.square(standard.T @ standard).sum(0), kind="stable")
    categories = np.argsort(codes.max(0), kind="stable") + scores.shape[1]
    return [*categories.tolist(), *numbers.tolist()]
