"""An encoded table made ready for private sampling, as a whole or under conditions."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache, partial

import numpy as np

from tabpfgen._arrays import Bools, Floats, Ints, nearest
from tabpfgen.core.blocks import BLOCK_ROWS, Makers, Request
from tabpfgen.core.flow import Flow, Steps
from tabpfgen.core.labelling import relabel
from tabpfgen.core.teacher import Teacher
from tabpfgen.proposals.autoregressive import Autoregressive, Pools
from tabpfgen.proposals.column_model import Smoothing
from tabpfgen.proposals.dealing import Dealer
from tabpfgen.proposals.histories import Histories
from tabpfgen.proposals.rows import Rows, match_labels
from tabpfgen.reduce.strata import apportion, members
from tabpfgen.table.conditions import GRID
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners

# A block is calibrated as if it were the table, so it has the table's people, within these.
_WHOLE_PEOPLE = (200, 2000)
# A block with room for fewer people than this is only a part of a table.
_BLOCK_PEOPLE = 50
# Conditions take their joint distribution from a synthetic table if this many of its rows match.
_MATCHES = 100
# The fewest chains that run for rows of a chosen kind.
_PART_CHAINS = 300

# Makes a row for each of the labels, and for these people.
type PeopleMaker = Callable[[Ints, Owners, np.random.Generator], Rows]


class PrivateSource:
    """Makes the rows of new people: the proposal draws them, and the chains move them.

    A `teacher` then redraws the targets of those who have one row.
    """

    def __init__(
        self,
        table: LabelledTable,
        min_count: int,
        smoothing: Smoothing,
        steps: Steps,
        teacher: Teacher | None,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.smoothing, self.teacher = table, smoothing, teacher
        self.min_count, self.steps = min_count, steps
        # A class that changes in the course of a history is drawn with it.
        self.deals_labels = table.clock is None or table.owners.is_constant(table.class_codes)
        self.proposal = self._fit({}, True, rng)
        classes = table.class_codes if self.deals_labels else None
        self.deal = Dealer(table.owners, classes, min_count, self.proposal.longest)
        self.heir = self._fit_heir(rng)
        self.flow = Flow(table, steps) if steps.count else None
        self.shares = np.ones(1) if table.classes is None else table.labels.shares
        self.fits_a_block = bool(_BLOCK_PEOPLE * table.owners.totals.mean() <= BLOCK_ROWS)

    def _fit(
        self, allowed: dict[int, Floats], keeps_labels: bool, rng: np.random.Generator
    ) -> Autoregressive:
        model = Autoregressive if self.table.clock is None else Histories
        return model(self.table, self.smoothing, rng, allowed, keeps_labels and self.deals_labels)

    def _fit_heir(self, rng: np.random.Generator) -> Autoregressive | None:
        """Fit a child table's own variables, given those that it inherits from its parent."""
        variables = self.table.codec.deciding(self.table.inherited)
        return self._fit({v: np.zeros(0) for v in variables}, True, rng) if variables else None

    def keeping(
        self, names: Iterable[Hashable], in_order: bool, rng: np.random.Generator
    ) -> "PrivateSource":
        """Return a source that models these columns themselves, even if a rule gives them.

        Unless it is `in_order`, a person's rows are no history.
        """
        if (table := self.table.keeping(names, in_order=in_order)) is self.table:
            return self
        return PrivateSource(table, self.min_count, self.smoothing, self.steps, None, rng)

    def makers(self, request: Request, rng: np.random.Generator) -> Makers:
        """Return how to make the rows of a request, for people who are dealt on the way."""

        return Makers(
            *(partial(self._deal_and, own) for own in self.makers_for_people(request, rng))
        )

    def _deal_and(self, make: PeopleMaker, labels: Ints, rng: np.random.Generator) -> Rows:
        return make(labels, self.deal(labels, rng), rng)

    def makers_for_people(
        self, request: Request, rng: np.random.Generator
    ) -> tuple[PeopleMaker, PeopleMaker]:
        """Return how to make the rows of a request, and how to make a few of them again."""
        _, keep_labels, conditions = request
        allowed = {} if conditions is None else conditions.allowed
        if conditions is None and not keep_labels and self.fits_a_block:
            return self._make_whole, self._remake
        proposal, pool = self.proposal, None
        if allowed:
            # The proposal is fitted again with the given variables first, so that the rest follow.
            labels = self._labels(BLOCK_ROWS)
            pool = proposal.draw(proposal.start(labels), self.deal(labels, rng), rng)
            proposal = self._fit(allowed, keep_labels, rng)
        propose = partial(self._propose, proposal, proposal.pools(rng), allowed, pool)
        return partial(self._make_part, propose, allowed), propose

    def _make_whole(self, labels: Ints, people: Owners, rng: np.random.Generator) -> Rows:
        """Make a row for each label, where the labels are in the table's shares."""
        owners = self.table.owners
        least = min(np.clip(len(owners), *_WHOLE_PEOPLE) * owners.totals.mean(), BLOCK_ROWS)
        padding = rng.permutation(self._labels(max(round(least) - len(labels), 0)))
        everyone = np.r_[people.of_rows, self.deal(padding, rng).of_rows + len(labels)]
        rows = self.draw(np.r_[labels, padding], Owners(everyone), rng)
        if self.table.clock is not None:
            return rows.take(np.arange(len(labels)))
        return rows.take(match_labels(labels, rows.labels))

    def draw(
        self, labels: Ints, people: Owners, rng: np.random.Generator, start: Floats | None = None
    ) -> Rows:
        """Make a whole table for these people, with so many rows of each class.

        A child table's rows `start` with their parents' variables, or else get new parents.
        """
        proposal = self.heir or self.proposal
        if start is None and self.heir is not None:
            parents = self.proposal.draw(self.proposal.start(labels), people, rng)
            drawn = np.column_stack([parents.quantiles, parents.codes])
            start = self.heir.start(labels, dict(enumerate(drawn.T)))
        rows = proposal.draw(proposal.start(labels) if start is None else start, people, rng)
        if self.flow is not None:
            self.flow(rows, rng, None, proposal.exact)
        if self.teacher is not None:
            alone = np.flatnonzero(people.sizes[people.of_rows] == 1)
            rows.put(alone, relabel(rows.take(alone), self.teacher, rng))
        self.table.settle(rows.quantiles, rows.codes, people, rng)
        return rows

    def _remake(self, labels: Ints, people: Owners, rng: np.random.Generator) -> Rows:
        return self._propose(self.proposal, self.proposal.pools(rng), {}, None, labels, people, rng)

    def _make_part(
        self,
        propose: PeopleMaker,
        allowed: dict[int, Floats],
        labels: Ints,
        people: Owners,
        rng: np.random.Generator,
    ) -> Rows:
        """Make rows of a chosen kind, and move them toward the real rows of that kind."""
        rows = propose(labels, people, rng)
        if self.flow is None:
            return rows
        # Chains tell their density by their number, so a few rows run among others of their kind.
        if n_more := max(_PART_CHAINS - len(labels), 0):
            more = np.resize(labels, n_more)
            rows = rows.join(propose(more, self.deal(more, rng), rng))
        real, like = self.proposal.real, np.ones(len(self.proposal.real), dtype=bool)
        for v, values in allowed.items():
            like &= _is_near(real[:, v], values)
        self.flow(rows, rng, like if allowed else None, [*allowed, *self.proposal.exact])
        self.table.settle(rows.quantiles, rows.codes, Owners(rows.people), rng)
        return rows.take(np.arange(len(labels)))

    def completer(
        self, given: dict[int, Floats], keep_labels: bool, rng: np.random.Generator
    ) -> Callable[[Ints, Owners, Ints], Rows]:
        """Return a maker of rows whose variables have the `given` values at the asked places."""
        table, allowed = self.table, {v: np.unique(values) for v, values in given.items()}
        proposal = self.heir or self._fit(allowed, keep_labels, rng)
        pools = cache(partial(proposal.pools, rng))

        def make(labels: Ints, people: Owners, places: Ints) -> Rows:
            rows = proposal.start(labels, {v: values[places] for v, values in given.items()})
            if table.inherited and all(len(own) == len(places) for own in given.values()):
                return self.draw(labels, people, rng, rows)
            new = proposal.draw(rows, people, rng, pools())
            table.settle(new.quantiles, new.codes, people, rng)
            return new

        return make

    def _propose(
        self,
        proposal: Autoregressive,
        pools: Pools,
        allowed: dict[int, Floats],
        pool: Rows | None,
        labels: Ints,
        people: Owners,
        rng: np.random.Generator,
    ) -> Rows:
        rows = proposal.start(labels)
        if pool is not None:
            drawn = np.column_stack([pool.quantiles, pool.codes])
            # A single value needs no distribution, and hardly any row would match a number.
            loose = np.array([v for v, values in allowed.items() if len(values) > 1], dtype=int)
            matches = np.ones(len(drawn), dtype=bool)
            for v, values in allowed.items():
                is_code = v >= proposal.n_numbers
                near = _is_near(drawn[:, v], values)
                weights = (drawn[:, v] == values[:, None]).sum(1) + 0.1 if is_code else None
                rows[:, v] = rng.choice(
                    values, len(rows), p=None if weights is None else weights / weights.sum()
                )
                matches &= near if is_code or v in loose else True
            groups = members(labels) if proposal.keeps_labels else [np.arange(len(labels))]
            for label, own in enumerate(groups):
                donors = np.flatnonzero(
                    matches & ((pool.labels == label) | (not proposal.keeps_labels))
                )
                if len(donors) >= _MATCHES:
                    rows[np.ix_(own, loose)] = drawn[np.ix_(rng.choice(donors, len(own)), loose)]
        new = proposal.draw(rows, people, rng, pools)
        self.table.settle(new.quantiles, new.codes, people, rng)
        return new

    def _labels(self, n_rows: int) -> Ints:
        return np.repeat(np.arange(len(self.shares)), apportion(n_rows, self.shares))


def _is_near(found: Floats, values: Floats) -> Bools:
    """Whether each quantile or code is one of the values, give or take their grid."""
    return np.abs(found - nearest(np.sort(values), found)) <= 0.5 / GRID
