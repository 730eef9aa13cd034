"""What a cell's nearest rows add to a smooth model's guess."""

import faiss
import numpy as np
from scipy.optimize import nnls

from tabpfgen._arrays import Floats, Ints

_ROWS, _NEAREST = 4000, 20
# A neighbour's say falls by e over this share of the median squared distance.
_FADE = 0.2
# The smooth guess counts as so many neighbours at that median, and as so many rows of the fit.
_OWN_SAY, _FIRMNESS = 10, 20
# Small whole coordinates make float32 exact, so a row has the same neighbours in any batch.
_STEPS, _REACH = 64, 4


class Neighbours:
    """Moves guesses toward the values, and by the errors, of rows that are alike in `others`.

    `own` has the moved guesses for the fitted rows, none of which is its own neighbour.
    """

    def __init__(
        self, others: Floats, guesses: Floats, values: Floats, rng: np.random.Generator
    ) -> None:
        z, errors = np.nan_to_num(others), values - guesses
        links = (values - values.mean()) @ z / len(z) / (z.std(0) * values.std() + 1e-12)
        weights = np.sqrt(np.square(links) + 0.02)
        self.steps, rows = _STEPS * weights / weights.max(), rng.permutation(len(z))[:_ROWS]
        points = self._place(others[rows])
        self.points = np.hstack([2 * points, -np.square(points)], dtype=np.float32)
        self.values, self.errors = values[rows], errors[rows]
        places = np.full(len(z), -1)
        places[rows] = np.arange(len(rows))
        moves = self._moves(others, guesses, places)
        firm = np.diag(np.sqrt(_FIRMNESS * np.square(moves).mean(0)) + 1e-12)
        self.shares = nnls(np.vstack([moves, firm]), np.r_[errors, 0, 0])[0]
        self.own = guesses + moves @ self.shares

    def adjust(self, others: Floats, guesses: Floats) -> Floats:
        """Return the moved guesses for new rows."""
        return guesses + self._moves(others, guesses, np.full(len(guesses), -1)) @ self.shares

    def _place(self, others: Floats) -> Floats:
        return np.rint(np.nan_to_num(others).clip(-_REACH, _REACH) * self.steps)

    def _moves(self, others: Floats, guesses: Floats, places: Ints) -> Floats:
        # As an inner product, the distance can skip each row's own gaps.
        queries = np.hstack([own := self._place(others), ~np.isnan(others)], dtype=np.float32)
        found, near = faiss.knn(queries, self.points, _NEAREST, faiss.METRIC_INNER_PRODUCT)
        gaps = np.square(own).sum(1, keepdims=True) - found + 4
        gaps[near == places[:, None]] = np.inf
        say = np.exp((1 - gaps / np.median(gaps, axis=1, keepdims=True)) / _FADE)
        say /= say.sum(1, keepdims=True) + _OWN_SAY
        moves = self.values[near] - guesses[:, None], self.errors[near]
        return (say * moves).sum(2).T
