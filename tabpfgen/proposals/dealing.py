"""New people for rows whose classes are settled: how many rows each has, and which ones."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.proposals.rows import match_labels
from tabpfgen.reduce.strata import members
from tabpfgen.table.owners import Owners
from tabpfgen.table.smooth import SmoothScale


class Dealer:
    """Deals rows to people who have about as many, and as mixed classes, as the real `owners`.

    Without `classes`, the rows' classes have no say. Nobody gets more rows than `longest`.
    """

    def __init__(
        self, owners: Owners, classes: Ints | None, min_count: int, longest: float
    ) -> None:
        self.has_classes, self.longest = classes is not None, longest
        classes = np.zeros_like(owners.of_rows) if classes is None else classes
        self.owners, self.classes = owners, classes
        self.is_personal = owners.is_constant(classes)
        if owners.repeat:
            ranks = np.unique(owners.totals, return_inverse=True)[1]
            everyone = Owners.one_each(len(owners))
            self.sizes = SmoothScale(pd.Series(owners.totals), ranks, everyone, min_count)
            # Two rows both keep to their person's class with the square of this chance.
            self.loyalty = max(owners.agreement(classes), 0) ** 0.5

    def __call__(self, labels: Ints, rng: np.random.Generator) -> Owners:
        """Return the owners of rows with these classes."""
        if not self.owners.repeat or not len(labels):
            return Owners.one_each(len(labels))
        people = np.empty(len(labels), dtype=np.int64)
        if self.is_personal:
            for label, rows in enumerate(members(labels * self.has_classes)):
                own = np.flatnonzero(self.classes[self.owners.firsts] == label)
                if len(rows):
                    people[rows] = self._fill(len(rows), own, rng)[0] + label * len(labels)
            return Owners(people)
        seats, models = self._fill(len(labels), np.arange(len(self.owners)), rng)
        shuffled = rng.permutation(len(self.classes))
        usual = self.classes[
            shuffled[np.unique(self.owners.of_rows[shuffled], return_index=True)[1]]
        ]
        is_loyal = rng.random(len(labels)) < self.loyalty
        wishes = np.where(is_loyal, usual[models][seats], rng.permutation(labels))
        turns = rng.permutation(len(labels))
        picks = match_labels(labels, wishes[turns])
        picks[picks < 0] = np.setdiff1d(np.arange(len(labels)), picks)
        return Owners(seats[turns[picks]])

    def whole(
        self, batches: Iterable[Ints], n_rows: int, rng: np.random.Generator
    ) -> Iterator[tuple[Ints, Owners]]:
        """Yield the labels and owners of so many rows, person by person.

        A batch's end cuts nobody short: the last person of each class waits for the next batch.
        """
        waiting = np.zeros(0, dtype=np.int64)
        for batch in batches:
            labels, n_rows = np.r_[waiting, batch], n_rows - len(batch)
            people = self(labels, rng)
            ends = [own[-1] for own in members(labels * self.has_classes) if len(own) and n_rows]
            waits = np.isin(people.of_rows, people.of_rows[ends])
            rows = rng.permutation(len(people))[people.of_rows].argsort(kind="stable")
            waiting, rows = labels[waits], rows[~waits[rows]]
            if len(rows):
                yield labels[rows], people.take(rows)

    def _fill(self, n_rows: int, models: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Return the owner of each of so many rows, and the real person whom each is sized by.

        A size is taken from near the model's on the smooth scale, so that no rare one shows.
        """
        models = np.resize(rng.permutation(models), n_rows)
        sizes = self.sizes.near(models, rng).clip(upper=self.longest).to_numpy(np.int64)
        return sizes.cumsum().searchsorted(np.arange(n_rows), "right"), models
