"""Whose each row is, and the counts and averages that are taken by person."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tabpfgen._arrays import Bools, Floats, Ints


class Owners:
    """Numbers people from 0, in the order of their first rows, given any label for each row.

    `sizes` counts each person's rows. Where these are a sample, `totals` counts the whole table's.
    """

    def __init__(self, labels: Ints, totals: Ints | None = None) -> None:
        self.of_rows: Ints = pd.factorize(labels)[0]
        self.sizes = np.bincount(self.of_rows)
        self.firsts = np.unique(self.of_rows, return_index=True)[1]
        self.totals = self.sizes if totals is None else totals[self.firsts]
        self.repeat = len(self.sizes) < len(self.of_rows)

    @classmethod
    def one_each(cls, n_rows: int) -> Self:
        """Return a person for each row."""
        return cls(np.arange(n_rows))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def in_turn(self) -> Ints:
        """The rows, person by person. In a history, a person's rows are in the order of time."""
        return self.of_rows.argsort(kind="stable")

    @cached_property
    def turns(self) -> Ints:
        """How many rows of its person come before each row."""
        return self.in_turn.argsort() - (self.sizes.cumsum() - self.sizes)[self.of_rows]

    @cached_property
    def before(self) -> Ints:
        """The person's row before each row, or that row itself if it is their first."""
        return self.in_turn[self.in_turn.argsort() - (self.turns > 0)]

    @property
    def lasts(self) -> Ints:
        """Each person's last row."""
        return self.in_turn[self.sizes.cumsum() - 1]

    def take(self, rows: Ints | Bools) -> "Owners":
        """Return the owners of some of the rows."""
        return Owners(self.of_rows[rows], self.totals[self.of_rows[rows]])

    def pairs(self, codes: Ints) -> "Owners":
        """Split each person by the codes that they hold, which may start at -1."""
        return Owners(self.of_rows * (codes.max(initial=0) + 2) + codes + 1)

    def holders(self, codes: Ints) -> Ints:
        """Count the people who hold each code."""
        return np.bincount(codes[self.pairs(codes).firsts] if self.repeat else codes)

    def is_constant(self, values: Any) -> bool:
        """Whether all the rows of each person agree."""
        return bool((values == values[self.firsts][self.of_rows]).all())

    def is_personal(self, ranks: Ints) -> bool:
        """Whether each person has one value at most, where -1 is a missing cell."""
        return self.take(ranks >= 0).is_constant(ranks[ranks >= 0])

    def sums(self, x: Any) -> Any:
        """Add up each person's rows."""
        return self._membership @ x

    def means(self, x: Floats) -> Floats:
        """Average each person's rows."""
        return (self.sums(x).T / self.sizes).T if self.repeat else x

    def correlation(self, x: Floats) -> Any:
        """Return each column's intraclass correlation: 1 if it is constant within people."""
        if not self.repeat:
            return np.zeros(x.shape[1:])
        x, several = x - x.mean(0, dtype=float), self.sizes > 1
        squares = self.sums(np.square(x - self.means(x)[self.of_rows]))
        within = (squares[several].T / (self.sizes[several] - 1)).mean(-1)
        return (1 - within / (x.var(0) + 1e-12)).clip(0)

    def agreement(self, codes: Ints) -> float:
        """Return how much more often than by chance two rows of a person share a code (kappa)."""
        pairs, several = self.pairs(codes), self.sizes > 1
        agreeing = np.bincount(self.of_rows[pairs.firsts], pairs.sizes * (pairs.sizes - 1))
        found = (agreeing[several] / (self.sizes * (self.sizes - 1))[several]).mean()
        chance = np.square(np.bincount(codes) / len(codes)).sum()
        return float((found - chance) / (1 - chance + 1e-12))

    def weights(self, correlation: float) -> Floats:
        """Weigh rows as evidence: at a correlation of 1, a person's rows count as one.

        References
        ----------
        Kish, Survey Sampling (1965), on the design effect of clusters.
        """
        return 1 / (1 + (self.sizes[self.of_rows] - 1) * correlation)

    def design_effects(self, x: Floats) -> Floats:
        """Return how many rows tell as much of each column as one independent row would."""
        return 1 + (self.sizes[self.of_rows].mean() - 1) * self.correlation(x)

    def deal(self, strata: Ints, n_parts: int, rng: np.random.Generator) -> list[Ints]:
        """Deal whole people into parts, so that each part gets its share of every stratum."""
        dealt = np.lexsort((rng.random(len(self)), strata[self.firsts]))
        turns = dealt.argsort()[self.of_rows]
        rows = turns.argsort(kind="stable")
        return [rows[turns[rows] % n_parts == part] for part in range(n_parts)]

    @cached_property
    def _membership(self) -> sparse.csr_array:
        rows = np.arange(len(self.of_rows))
        return sparse.csr_array((np.ones(len(rows)), (self.of_rows, rows)))
