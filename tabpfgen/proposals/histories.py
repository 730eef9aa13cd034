"""The autoregressive model with a person's earlier rows among each variable's parents.

References
----------
Diggle, Heagerty, Liang and Zeger, Analysis of Longitudinal Data (2002), on transition models.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.proposals.autoregressive import EFFECT_COST, Autoregressive, Costs, Features, Step
from tabpfgen.proposals.column_model import TERM_COST
from tabpfgen.proposals.dynamics import Ruler, States, direction, is_sticky, persistence
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners
from tabpfgen.table.smooth import SmoothScale

# A category of up to so many states has a model for each, if it persists or alternates this much.
# Smoothing would blur its rates of change, but each model sees only part of the rows.
_FORKED_STATES, _PERSISTENT = 12, 0.1
# With so few states, that serves better than a switch even where the category is sticky.
_FEW_STATES = 4
# How often a draw that cannot follow the row before is made again, before the old value is kept.
_TRIES = 8
# The past begins with so many features of a row's place in its history. One says if it is last.
_PLACES, _IS_LAST = 4, 3
# A person's rows tell far more than one row does, and weak terms add little to what leaks. So they
# need only this much evidence, plus the number of pairs of variables for each person.
_TERM_COST = 2.0


class _Memory:
    """What each person's rows so far have shown: every variable's last features and their mean."""

    def __init__(self, people: Owners, columns: dict[int, Ints], n_variables: int) -> None:
        self.people, self.columns = people, columns
        self.owned = np.array([v for v, own in columns.items() for _ in own], dtype=int)
        self.lags = np.zeros((len(people), len(self.owned)), dtype=np.float32)
        self.sums = self.lags.copy()
        self.counts = np.zeros((len(people), n_variables), dtype=np.float32)
        self.last = np.full((len(people), n_variables), np.nan)

    def turns(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield everyone's first rows, then their second, with their people and their past."""
        people = self.people
        by_turn = np.split(people.turns.argsort(kind="stable"), np.bincount(people.turns).cumsum())
        for turn, rows in enumerate(by_turn[:-1]):
            who = people.of_rows[rows]
            left = people.sizes[who] - 1 - turn
            share = (turn - left) / people.sizes[who]
            place = [share, np.full(len(rows), np.log1p(turn)), np.log1p(left), left == 0]
            # A mean of few rows is shrunk, so that one coefficient serves every turn.
            means = self.sums[who] / (self.counts[who][:, self.owned] + 1)
            yield rows, who, np.column_stack([*place, self.lags[who], means]).astype(np.float32)

    def note(self, v: int, who: Ints, values: Floats, features: Floats) -> None:
        """Remember a variable's values, and their features."""
        own = who[:, None], np.flatnonzero(self.owned == v)
        self.lags[own], self.last[who, v] = features, values
        self.sums[own] += features
        self.counts[who, v] += 1


class Histories(Autoregressive):
    """Draws the person, and then their rows in turn, all people at once.

    A variable has one model for its first value and one for its later ones. A number that only
    rises or falls, as the clock does, moves by gaps. One that often stays as it was has a switch
    for that. Gaps and switches are `helpers`: variables of their own, drawn just before it.
    """

    def _add_helpers(self, order: list[int], table: LabelledTable) -> list[int]:
        self.rulers: dict[int, Ruler] = {}
        self.states: dict[int, States] = {}
        self.helpers: dict[int, int] = {}
        self.forks: set[int] = set()
        self.min_count = table.real.min_count or 1
        self.term_cost = min(_TERM_COST + self.label**2 / 2 / len(self.owners), TERM_COST)
        scales = dict(enumerate(table.codec.scales.values()))
        clock = -1 if table.clock is None else int(table.codec.variables()[table.clock])
        extended = []
        for v in sorted(order, key=lambda v: v not in (self.gates.get(clock), clock)):
            if v not in self.personal:
                rows, scale = self._rows_with(v), scales.get(v)
                values, owners = self.real[rows, v], self.owners.take(rows)
                assert scale is None or isinstance(scale, SmoothScale)
                side = 1 if v == clock else 0 if scale is None else direction(values, owners)
                has_words = scale is not None and scale.floats[0] == -np.inf
                if side and owners.repeat and not has_words:
                    self.rulers[v] = ruler = Ruler(values, owners, scale, side, self.min_count)
                    gap = self._add_helper(v, rows[owners.turns > 0], ruler.real_gaps)
                    self.exact.append(v)
                    extended += [*self._add_switch(gap), gap]
                else:
                    if scale is None:
                        self.states[v] = States(values.astype(int), owners, self.min_count)
                    extended += self._add_switch(v)
            extended.append(v)
        if (own := self.rulers.get(clock)) and own.least:
            self.longest = (own.high - own.low) // own.least + 1
        return extended

    def _rows_with(self, v: int) -> Ints:
        """Return the real rows in which a variable has a value."""
        for helped, helper in self.helpers.items():
            if helper == v:
                rows = self._rows_with(helped)
                return rows[self.owners.take(rows).turns > 0]
        return np.flatnonzero(self.present.get(v, np.ones(len(self.real), dtype=bool)))

    def _add_helper(self, v: int, rows: Ints, values: Floats | Bools) -> int:
        self.helpers[v] = helper = self.real.shape[1]
        is_number = values.dtype != bool
        self.real = np.column_stack([self.real, np.full(len(self.real), 0.5 * is_number)])
        self.real[rows, helper] = values
        if is_number:
            self.present[helper] = np.isin(np.arange(len(self.real)), rows)
        return helper

    def _add_switch(self, v: int) -> list[int]:
        rows = self._rows_with(v)
        values, owners = self.real[rows, v], self.owners.take(rows)
        n_states = np.inf if v in self.present else len(np.unique(values))
        if n_states <= _FEW_STATES or not is_sticky(values, owners):
            if n_states <= _FORKED_STATES and abs(persistence(values, owners)) > _PERSISTENT:
                self.forks.add(v)
            return []
        later = owners.turns > 0
        return [self._add_helper(v, rows[later], (values == values[owners.before])[later])]

    def _takes_effect(self, v: int) -> bool:
        is_switch = v in self.helpers.values() and v not in self.present
        return v not in self.helpers and not is_switch and np.ptp(self.real[:, v]) > 0

    def _fit_rows(
        self, order: list[int], x: Features, costs: Costs, rng: np.random.Generator
    ) -> None:
        self.changing = [v for v in self.given if v not in self.personal] + order
        self.remembered = np.array([j for v in self.changing for j in self.columns[v]], dtype=int)
        memory = self._memory(self.owners)
        past = np.zeros((len(self.real), _PLACES + 2 * len(self.remembered)), dtype=np.float32)
        has = {v: np.isin(np.arange(len(past)), self._rows_with(v)) for v in self.changing}
        for rows, who, found in memory.turns():
            past[rows] = found
            for v in self.changing:
                own = rows[kept := has[v][rows]]
                features = x.of_rows[own[:, None], self.columns[v]]
                memory.note(v, who[kept], self.real[own, v], features)

        # For each variable, the model of each stratum, and last as -1 any for the other strata.
        self.models: dict[int, dict[int, Step]] = {}
        for v in order:
            rows, known = np.flatnonzero(has[v]), self.columns[v][0]
            parents = self._parents(v, past, x.of_rows)
            prices = np.full(parents.shape[1], self.term_cost)
            is_own = np.tile(np.isin(self.remembered, self.columns[v]), 2)
            prices[_PLACES : past.shape[1]] = np.where(
                is_own, EFFECT_COST / self.smoothing.broad, TERM_COST
            )
            prices[past.shape[1] :][:known] = costs(v)[:known]
            y = x.of_rows[:, self.columns[v]]
            self.models[v] = {
                stratum: self._fit(v, part, parents[part], y[part], prices, rng)
                for stratum, part in self._stratify(v, rows, past[rows]).items()
            }

    def _strata(self, v: int, old: Floats, past: Floats) -> Ints:
        """Part first values from later ones, which may go on from each state by its own model.

        Last rows are apart too, if some state ends a history.
        """
        starts = np.nan_to_num(old * (v in self.forks), nan=-1).astype(int) + 1
        return 2 * starts + (past[:, _IS_LAST] == 1) * (
            v in self.states and self.states[v].final.any()
        )

    def _stratify(self, v: int, rows: Ints, past: Floats) -> dict[int, Ints]:
        """Return the real rows for each of a variable's models. None is that of a few people."""
        owners = self.owners.take(rows)
        old = np.where(owners.turns > 0, self.real[rows[owners.before], v], np.nan)
        strata, is_drawn = self._strata(v, old, past), self._is_drawn(v, old, self.real[rows])
        parts = {int(k): rows[is_drawn & (strata == k)] for k in np.unique(strata[is_drawn])}
        parts = {k: own for k, own in parts.items() if len(self.owners.take(own)) >= self.min_count}
        is_covered = parts.keys() == ({0} if v in self.rulers else {0, 2}) and v not in self.states
        return parts if is_covered else parts | {-1: rows}

    def _memory(self, people: Owners) -> _Memory:
        return _Memory(people, {v: self.columns[v] for v in self.changing}, self.real.shape[1])

    def _parents(self, v: int, past: Floats, x: Floats) -> Floats:
        """Return the past, the features before a variable's own, and how those have changed.

        A change, from the last row or from the mean, differs within people, so each of their rows
        is evidence for it. So does a personal feature times the row's place, by which groups can
        take different courses.
        """
        known = self.columns[v][0]
        drawn = np.flatnonzero(self.remembered < known)
        now = x[:, self.remembered[drawn]]
        changes = [now - past[:, _PLACES + start + drawn] for start in (0, len(self.remembered))]
        courses = np.delete(x[:, :known], self.remembered[drawn], axis=1) * past[:, :1]
        return np.hstack([past, x[:, :known], *changes, courses])

    def _is_drawn(self, v: int, old: Floats, rows: Floats) -> Bools:
        """Whether a value comes from a model, and not from the `old` one by a gap or a switch."""
        if v not in self.helpers:
            return np.ones(len(old), dtype=bool)
        return np.isnan(old) | ((rows[:, self.helpers[v]] == 0) & (v not in self.rulers))

    def _draw_rows(
        self, rows: Floats, x: Features, is_whole: bool, rng: np.random.Generator
    ) -> None:
        people, memory = x.people, self._memory(x.people)
        has = {v: np.zeros(len(rows), dtype=bool) for v in self.changing}
        positions = {v: np.zeros(len(rows)) for v in self.rulers}
        reached = {v: np.zeros(len(people)) for v in self.rulers}
        for now, who, past in memory.turns():
            block, features, last = rows[now], x.of_rows[now], memory.last[who]
            # Only everyone's first rows are a whole table of first values.
            is_even = is_whole and not people.turns[now[0]]
            for v in self.changing:
                has[v][now] = present = self._is_due(v, block, last)
                if v not in self.given:
                    parents, old = self._parents(v, past, features), last[:, v]
                    new = np.where(present, old, 0.5 * (v in self.ladders))
                    strata, left = (
                        self._strata(v, old, past),
                        present & self._is_drawn(v, old, block),
                    )
                    for stratum, step in self.models[v].items():
                        own = left & ((strata == stratum) | (stratum < 0))
                        new[own] = self._advance(
                            step, parents[own], old[own], is_even and stratum >= 0, rng
                        )
                        left &= ~own
                    if ruler := self.rulers.get(v):
                        is_first, is_later = present & np.isnan(old), present & ~np.isnan(old)
                        reached[v][who[is_first]] = ruler.read(new[is_first])
                        reached[v][who[is_later]] += ruler.gaps(block[is_later, self.helpers[v]])
                        positions[v][now], new = reached[v][who], ruler.write(reached[v][who])
                    block[:, v] = new
                features[:, self.columns[v]] = found = self._features(block, v) * present[:, None]
                memory.note(v, who[present], block[present, v], found[present])
            rows[now] = block
        for v, ruler in self.rulers.items():
            rows[has[v], v] = ruler.write(ruler.fit(positions[v][has[v]], people.take(has[v])))
        for v in self.models.keys() - self.rulers.keys():
            if is_whole and v < self.n_numbers:
                # Each column gets its distribution back, and equal cells stay equal.
                rows[has[v], v] = (rankdata(rows[has[v], v]) - 0.5) / has[v].sum()

    def _is_due(self, v: int, block: Floats, last: Floats) -> Bools:
        """Whether a variable has a value in new rows. A helper needs an earlier one to go from."""
        for helped, helper in self.helpers.items():
            if helper == v:
                return self._is_due(helped, block, last) & ~np.isnan(last[:, helped])
        return self._is_present(block, v)

    def _advance(
        self, step: Step, parents: Floats, old: Floats, is_even: bool, rng: np.random.Generator
    ) -> Floats:
        """Draw a variable for rows of one turn, and again where it cannot follow the `old`."""
        v, new, left = step.variable, np.zeros(len(old)), np.arange(len(old))
        for turn in range(_TRIES):
            if not len(left):
                return new
            donors, shifts = step.conditional.draw(parents[left], is_even and not turn, rng)
            drawn = self.real[step.rows[donors], v]
            if v in self.ladders:
                drawn = ndtr(ndtri(drawn) + shifts + 1e-3 * rng.normal(size=len(left)))
            new[left], is_wrong = drawn, np.zeros(len(left), dtype=bool)
            if v in self.helpers:
                is_wrong |= self._are_equal(v, drawn, np.nan_to_num(old[left])) & ~np.isnan(
                    old[left]
                )
            if v in self.states:
                is_wrong |= self.states[v].refuses(old[left], drawn, parents[left, _IS_LAST] == 1)
            left = left[is_wrong]
        new[left] = np.nan_to_num(old[left], nan=self.states[v].usual if v in self.states else 0)
        return new

    def _are_equal(self, v: int, one: Floats, other: Floats) -> Bools:
        """Whether codes are equal, or quantiles are those of one real value."""
        if (ladder := self.ladders.get(v)) is not None:
            one, other = (ladder[(q * (len(ladder) - 1)).astype(int)] for q in (one, other))
        return one == other
