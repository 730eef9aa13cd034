"""New people for rows whose classes are settled: how many rows each has, and which ones."""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.proposals.rows import match_labels
from tabpfgen.reduce.strata import members
from tabpfgen.table.owners import Owners
from tabpfgen.table.smooth import SmoothScale


class Dealer:
    """Deals rows to people who have about as many, and as mixed classes, as the real `owners`."""

    def __init__(self, owners: Owners, classes: Ints, min_count: int) -> None:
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
            for label, rows in enumerate(members(labels)):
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

    def _fill(self, n_rows: int, models: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Return the owner of each of so many rows, and the real person whom each is sized by.

        A size is taken from near the model's on the smooth scale, so that no rare one shows.
        """
        models = np.resize(rng.permutation(models), n_rows)
        sizes = self.sizes.near(models, rng).to_numpy(np.int64)
        return sizes.cumsum().searchsorted(np.arange(n_rows), "right"), models
