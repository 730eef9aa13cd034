"""New rows before they are decoded."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabpfgen._arrays import Floats, Ints
from tabpfgen.reduce.strata import members


@dataclass
class Rows:
    """Quantiles, codes and classes. Rows with the same number in `people` are one person's."""

    quantiles: Floats
    codes: Ints
    labels: Ints
    people: Ints

    def take(self, rows: Ints) -> "Rows":
        """Return some of the rows."""
        return Rows(self.quantiles[rows], self.codes[rows], self.labels[rows], self.people[rows])

    def join(self, other: "Rows") -> "Rows":
        """Return these rows, and then those of other people."""
        people = np.r_[self.people, other.people + self.people.max() + 1]
        quantiles = np.vstack([self.quantiles, other.quantiles])
        codes = np.vstack([self.codes, other.codes])
        return Rows(quantiles, codes, np.r_[self.labels, other.labels], people)

    def put(self, rows: Ints, new: "Rows") -> None:
        """Replace some of the rows with those of other people."""
        self.quantiles[rows], self.codes[rows] = new.quantiles, new.codes
        self.labels[rows], self.people[rows] = new.labels, new.people + self.people.max() + 1


def to_scores(quantiles: Floats) -> Floats:
    """Return the finite normal scores of quantiles."""
    return ndtri(quantiles.clip(1e-7, 1 - 1e-7))


def match_labels(wanted: Ints, offered: Ints) -> Ints:
    """Give each wanted label the place of the first offered one that is left, or else -1."""
    picks = np.full(len(wanted), -1)
    for places, offers in zip(
        members(wanted), members(offered) if len(offered) else [], strict=False
    ):
        picks[places[: len(offers)]] = offers[: len(places)]
    return picks
