"""A table's variables drawn one after another, each given those before it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.proposals.column_model import TERM_COST, ColumnModel, Smoothing
from tabpfgen.proposals.rows import Rows, to_scores
from tabpfgen.proposals.traits import numeric_effect, size_quantiles, usual_category
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners

_MAX_LEVELS, _MAX_CLASS_LEVELS = 30, 64
_POOL_ROWS = (2000, 20_000)
# Past this smoothing few relations are left to drop, and the columns themselves are blurred.
_BLUR_FROM = 4
_CLASS_COST = 2.0
# A person's effect on a variable was made to predict it, and needs little more evidence.
EFFECT_COST = 1.0
# With more levels than this of under that many rows, chance decides most of their order.
_SMALL_LEVELS, _SMALL_LEVEL_ROWS = 8, 20

# For each numeric variable, the raw draws for a whole table, in order.
type Pools = dict[int, Floats]
# The evidence that a variable needs of each feature.
type Costs = Callable[[int], Floats]


class Step(NamedTuple):
    """A variable's conditional, and the real rows and leading features that it was fitted on."""

    variable: int
    conditional: ColumnModel
    rows: Ints
    n_features: int


class Features:
    """A table's features by row, and by person as the mean of each person's rows."""

    def __init__(self, people: Owners, width: int) -> None:
        self.people = people
        self.of_rows = np.zeros((len(people.of_rows), width), dtype=np.float32, order="F")
        self.of_people = people.means(self.of_rows).astype(np.float32, order="F", copy=False)

    def put(self, columns: Ints, values: Floats) -> None:
        """Set some features of all rows."""
        self.of_rows[:, columns] = values
        if self.people.repeat:
            self.of_people[:, columns] = self.people.means(values)


class Autoregressive:
    """A row is floats: the numeric variables' quantiles, the codes, the class, and then traits.

    The variables in `allowed`, and with `keeps_labels` the class, are given: they come first and
    are not drawn. A greater `smoothing` lets less of each real row through.

    Where people have several rows, the `personal` variables come next, and are drawn once for each
    person. The traits are among them: the person's number of rows, and their effects on the
    variables that change, which are then drawn row by row.
    """

    # The most rows that a new person can have.
    longest = np.inf
    # The most evidence that a variable needs of a feature.
    term_cost = TERM_COST

    def __init__(
        self,
        table: LabelledTable,
        smoothing: Smoothing,
        rng: np.random.Generator,
        allowed: Mapping[int, Floats] | None = None,
        keeps_labels: bool = True,
    ) -> None:
        encoded, owners, allowed = table.encoded, table.owners, allowed or {}
        self.real = np.column_stack([encoded.middles(), encoded.codes, table.class_codes])
        self.n_numbers, self.label = len(encoded.gates), self.real.shape[1] - 1
        self.owners, self.smoothing, self.keeps_labels = owners, smoothing, keeps_labels
        self.gates = {v: self.n_numbers + i for v, i in enumerate(encoded.gates) if i >= 0}
        # A number's gate comes before it, and is given whenever the number is.
        self.given = [*sorted(allowed, reverse=True), *[self.label] * keeps_labels]
        self.present = dict(enumerate((encoded.high - encoded.low < 1).T))
        order = [self.label, *_order(ndtri(encoded.middles()), encoded.codes)]
        order, favoured = [v for v in order if v not in self.given], [*self.given, self.label]
        self.personal: set[int] = set()
        self.exact = list(self.given)  # What neither blurring nor the chains may change.
        effects: dict[int, int] = {}
        if owners.repeat:
            self.personal = {v for v, own in enumerate(self.real.T) if owners.is_constant(own)}
            self._add_trait(size_quantiles(owners, owners), is_number=True)
            self.given.append(self.label + 1)
            order = self._add_helpers(order, table)
            effects = self._add_effects(order, rng)
            order = sorted([*order, *effects.values()], key=lambda v: v not in self.personal)
        self.ladders = {v: np.sort(ndtri(self.real[rows, v])) for v, rows in self.present.items()}
        self.levels = {
            v: list(dict.fromkeys([*allowed.get(v, [])[:_MAX_LEVELS], *self._common_levels(v)]))
            for v in range(self.real.shape[1])
            if v not in self.present
        }
        # The first feature is a constant, so that even the first variable has one.
        sources = np.array([-1, *(v for v in self.given + order for _ in self.levels.get(v, [0]))])
        self.columns = {v: np.flatnonzero(sources == v) for v in self.given + order}
        self.width = len(sources)
        x = Features(owners, self.width)
        for v, columns in self.columns.items():
            is_number = v in self.present
            x.put(columns, ndtri(self.real[:, [v]]) if is_number else self._features(self.real, v))

        # Relations to the class are many and weak, so they are let in on less evidence, unless
        # the class has too few people to hide behind that many columns.
        sizes = np.minimum((x.of_people != 0).sum(0), (x.of_people != 1).sum(0)).clip(1)
        usual = np.minimum(1 + _CLASS_COST * self.label / sizes, TERM_COST)
        usual = np.where(np.isin(sources, favoured), usual, TERM_COST).clip(max=self.term_cost)

        def costs(v: int) -> Floats:
            return np.where(sources == effects.get(v), EFFECT_COST / smoothing.broad, usual)

        self.steps: list[Step] = []
        self._fit_at_once([v for v in order if v in self.personal], x, costs, rng)
        self._fit_rows([v for v in order if v not in self.personal], x, costs, rng)
        blur = max(np.log2(smoothing.broad / _BLUR_FROM), 0) / np.sqrt(len(owners))
        self.blur = blur * rng.normal(size=(2, self.n_numbers)) if blur else None

    def start(self, labels: Ints, values: Mapping[int, Floats] | None = None) -> Floats:
        """Return rows that have only their classes, and these variables' values."""
        rows = np.zeros((len(labels), self.real.shape[1]))
        rows[:, self.label] = labels
        for v, own in (values or {}).items():
            rows[:, v] = own
        return rows

    def pools(self, rng: np.random.Generator) -> Pools:
        """Draw a whole table, for `draw` to place rows that are only a part of one."""
        pools: Pools = {}
        n_rows = len(self.real)
        turns = np.arange(max(int(np.clip(2 * n_rows, *_POOL_ROWS)), n_rows * self.owners.repeat))
        shuffled = rng.permutation(len(self.owners))[self.owners.of_rows].argsort(kind="stable")
        rows = shuffled[turns % n_rows]
        people = Owners(self.owners.of_rows[rows] + turns // n_rows * n_rows)
        self.draw(self.real[rows], people, rng, pools)
        return pools

    def draw(
        self, rows: Floats, people: Owners, rng: np.random.Generator, pools: Pools | None = None
    ) -> Rows:
        """Fill in all but the given variables, in rows that belong to these people.

        A raw draw becomes a quantile by its place in its pool. So each column keeps its
        distribution, and errors do not pile up. Without `pools`, the rows are a whole table, and
        are their own pool.
        """
        is_whole, pools = pools is None, {} if pools is None else pools
        x, firsts = Features(people, self.width), people.firsts[people.of_rows]
        if self.owners.repeat:
            rows[:, self.label + 1] = size_quantiles(people, self.owners)
        for v in self.given:
            rows[:, v] = rows[firsts if v in self.personal else slice(None), v]
            x.put(self.columns[v], self._features(rows, v))
        for v, conditional, fitted, n_features in self.steps:
            parents = x.of_people if v in self.personal else x.of_rows
            spread = people.of_rows if v in self.personal else slice(None)
            donors, shifts = conditional.draw(parents[:, :n_features], is_whole, rng)
            drawn = self.real[fitted[donors], v]
            if v in self.ladders:
                raw = ndtri(drawn) + shifts + 1e-3 * rng.normal(size=len(drawn))
                if v not in pools:
                    pools[v] = np.sort(raw[spread][self._is_present(rows, v)])
                low, high = pools[v].searchsorted(raw), pools[v].searchsorted(raw, "right")
                places = low + rng.random(len(raw)) * (high - low).clip(1)
                drawn = (places / max(len(pools[v]), 1)).clip(max=1)
            rows[:, v] = drawn[spread]
            x.put(self.columns[v], self._features(rows, v))
        self._draw_rows(rows, x, is_whole, rng)
        if self.blur is not None:
            free = np.setdiff1d(np.arange(self.n_numbers), self.exact)
            shift, stretch = self.blur[:, free]
            rows[:, free] = ndtr(to_scores(rows[:, free]) * np.exp(stretch / 2**0.5) + shift)
        codes = rows[:, self.n_numbers : self.label + 1].astype(np.int64)
        return Rows(rows[:, : self.n_numbers], codes[:, :-1], codes[:, -1], people.of_rows.copy())

    def _add_trait(self, values: Floats, *, is_number: bool) -> int:
        """Extend the real rows by a variable of their people, and return its number."""
        v, self.real = self.real.shape[1], np.column_stack([self.real, values])
        self.personal.add(v)
        if is_number:
            self.present[v] = np.ones(len(values), dtype=bool)
        return v

    def _add_effects(self, order: list[int], rng: np.random.Generator) -> dict[int, int]:
        """Return the trait that is each variable's person effect, if it has one."""
        effects = {}
        for v in (v for v in order if v not in self.personal and self._takes_effect(v)):
            if v in self.present:
                effect = numeric_effect(self.real[:, v], self.present[v], self.owners, rng)
            else:
                effect = usual_category(self.real[:, v].astype(int), self.owners, rng)
            if effect is not None:
                effects[v] = self._add_trait(effect, is_number=v in self.present)
        return effects

    def _fit_at_once(
        self, order: list[int], x: Features, costs: Costs, rng: np.random.Generator
    ) -> None:
        """Add the steps of variables that are drawn for all rows, or all people, in one go."""
        for v in order:
            features, rows = x.of_rows, np.arange(len(self.real))
            if v in self.personal:
                features, rows = x.of_people, self.owners.firsts
            known, present = self.columns[v][0], self.present.get(v)
            kept = slice(None) if present is None or present.all() else present[rows]
            parents, y = features[kept, :known], features[:, self.columns[v]][kept]
            self.steps.append(self._fit(v, rows[kept], parents, y, costs(v)[:known], rng))

    # `Histories` puts its own in the place of these four.

    _fit_rows = _fit_at_once

    def _add_helpers(self, order: list[int], table: LabelledTable) -> list[int]:
        return order

    def _takes_effect(self, v: int) -> bool:
        return True

    def _draw_rows(
        self, rows: Floats, x: Features, is_whole: bool, rng: np.random.Generator
    ) -> None:
        """Draw the variables that have no step."""

    def _fit(
        self, v: int, rows: Ints, x: Floats, y: Floats, costs: Floats, rng: np.random.Generator
    ) -> Step:
        """Fit a variable on real rows, whose parents are `x` and whose own features are `y`."""
        owners, smoothing = self.owners.take(rows), self.smoothing
        odds: Floats
        if v in self.present:
            y, odds = ndtri(self.real[rows, v]), np.ones(len(rows))
        else:
            y = y.astype(float)
            evidence = 1 / float(owners.design_effects(y).mean())
            odds = _even_odds(self.real[rows, v].astype(int), evidence, smoothing.local)
        return Step(v, ColumnModel(x, y, costs, odds, owners, smoothing, rng), rows, x.shape[1])

    def _features(self, rows: Floats, v: int) -> Floats:
        """Return a number as the normal score of its middle rank, and categories one-hot."""
        if v in self.levels:
            return (rows[:, [v]] == self.levels[v]).astype(np.float32)
        ladder = self.ladders[v]
        scores = np.interp(rows[:, v] * len(ladder) - 0.5, np.arange(len(ladder)), ladder)
        return (scores * self._is_present(rows, v))[:, None]

    def _is_present(self, rows: Floats, v: int) -> Bools:
        return rows[:, self.gates[v]] == 0 if v in self.gates else np.ones(len(rows), dtype=bool)

    def _common_levels(self, v: int) -> list[int]:
        counts = np.bincount(self.real[:, v].astype(int))
        n_levels = np.count_nonzero(counts)
        limit = _MAX_CLASS_LEVELS if v == self.label else _MAX_LEVELS
        by_count = np.argsort(-counts, kind="stable")
        return by_count[: 1 if n_levels <= 2 else min(n_levels, limit)].tolist()


def _even_odds(codes: Ints, evidence: float, smoothing: float) -> Floats:
    """Weigh rows so that a column's many small levels come out equally often.

    A level is more common for holding a given person, and in a small one that shows. `evidence`
    is what a row counts for.
    """
    counts = np.bincount(codes)
    small = (counts > 0) & (counts * evidence < _SMALL_LEVEL_ROWS * smoothing**0.5)
    if small.sum() <= _SMALL_LEVELS:
        return np.ones(len(codes))
    return np.where(small[codes], counts[small].mean() / counts[codes], 1)


def _order(scores: Floats, codes: Ints) -> list[int]:
    """Put categories first, the fewest levels first, then the numbers most tied to the rest."""
    standard = (scores - scores.mean(0)) / (scores.std(0) + 1e-9)
    numbers = np.argsort(-np.square(standard.T @ standard).sum(0), kind="stable")
    categories = np.argsort(codes.max(0), kind="stable") + scores.shape[1]
    return [*categories.tolist(), *numbers.tolist()]
