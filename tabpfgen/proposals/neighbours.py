"""Rows near the real ones, which keep the interactions that a mixture smooths away.

References
----------
Bucilua, Caruana and Niculescu-Mizil, Model compression, KDD 2006, on MUNGE.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from tabpfgen._arrays import Floats, Ints
from tabpfgen.reduce.strata import members

# A row takes each number from one of so many neighbours with this chance.
_NEIGHBOURS, _SWAPPED = 10, 0.3
# The noise on its normal scores.
SPREAD = 0.15
# Rows of a class that are searched for neighbours.
_MAX_ROWS = 2000
# The share of such rows among a class's proposals. A class of fewer rows than this gets less.
_SHARE, _FULL_ROWS = 0.5, 20


class Neighbourhoods:
    """Real rows as the centres of narrow Gaussians, with numbers swapped among neighbours."""

    def __init__(self, scores: Floats, codes: Ints, labels: Ints, rng: np.random.Generator) -> None:
        groups = [rng.permutation(rows)[:_MAX_ROWS] for rows in members(labels)]
        self.sizes = np.array([len(rows) for rows in groups])
        self.starts, kept = self.sizes.cumsum() - self.sizes, np.concatenate(groups)
        self.scores, self.codes = scores[kept].astype(np.float32), codes[kept]
        # Any two levels of a category lie about as far apart as two numbers do.
        places = [rng.standard_normal((own.max() + 1, 4))[own] / 2 for own in self.codes.T]
        x = np.hstack([self.scores, *places, np.zeros((len(kept), 1))], dtype=np.float32)
        self.neighbours = np.vstack(
            [
                start + _nearest(x[start : start + size])
                for start, size in zip(self.starts, self.sizes, strict=True)
            ]
        )

    def shares(self, labels: Ints) -> Floats:
        """Return the chance that a proposal for each label comes from here."""
        return _SHARE * ((self.sizes[labels] - 1) / _FULL_ROWS).clip(max=1)

    def draw(self, labels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Return a centre and codes for each label."""
        rows = (self.starts[labels] + rng.integers(self.sizes[labels]))[:, None]
        shape = len(labels), self.scores.shape[1]
        lenders = self.neighbours[rows, rng.integers(_NEIGHBOURS, size=shape)]
        lenders = np.where(rng.random(shape) < _SWAPPED, lenders, rows)
        centres = np.take_along_axis(self.scores, lenders, 0) * np.sqrt(1 - SPREAD**2)
        return centres, self.codes[rows[:, 0]]


def _nearest(x: Floats) -> Ints:
    n = min(_NEIGHBOURS + 1, len(x))
    found = NearestNeighbors(n_neighbors=n, algorithm="brute").fit(x).kneighbors(x)[1]
    return found[:, np.arange(1, _NEIGHBOURS + 1) % n]
