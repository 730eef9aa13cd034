"""The proposal q(x|y) for training rows: codes from trees, then normal scores given those."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.proposals.categories import CategoryTrees
from tabpfgen.proposals.mixture import fit_mixture, shrunk_covariance
from tabpfgen.proposals.neighbours import SPREAD, Neighbourhoods
from tabpfgen.proposals.rows import to_scores
from tabpfgen.table.codec import Encoded

_TIE_SWEEPS = 4
_MAX_EFFECTS = 500
_EFFECT_PRIOR_ROWS = 5.0


class Draws(NamedTuple):
    """Picked Gaussians and codes. A row's scores are `centres + factors[components] @ noise`."""

    components: Ints
    centres: Floats
    codes: Ints


class CopulaMixture:
    """For each class, a Gaussian mixture whose means shift with the discrete variables.

    If it `stays_near`, half of the draws come from the real rows' neighbourhoods.
    """

    def __init__(
        self, table: Encoded, labels: Ints, rng: np.random.Generator, stays_near: bool = False
    ) -> None:
        self.categories = CategoryTrees(table.codes, labels, rng)
        self.first_level = np.r_[0, (table.codes.max(0) + 1).cumsum()]
        levels = self._one_hot(table.codes)
        n_classes = labels.max() + 1
        common = np.argsort(-levels.sum(0), kind="stable")[:_MAX_EFFECTS]
        design = np.hstack([np.eye(n_classes)[labels], levels[:, common].toarray()])
        penalty = np.r_[np.zeros(n_classes), np.full(len(common), _EFFECT_PRIOR_ROWS)]
        ridge = np.linalg.solve(design.T @ design + np.diag(penalty), design.T)

        scores = to_scores(rng.uniform(table.low, table.high))
        alone = table.high - table.low < 1.5 / len(labels)
        scores[alone] = to_scores(table.middles())[alone]
        for _ in range(0 if alone.all() else _TIE_SWEEPS):
            _redraw_ties(scores, design @ (ridge @ scores), table, ~alone, rng)

        self.near = Neighbourhoods(scores, table.codes, labels, rng) if stays_near else None
        coefficients = ridge @ scores
        self.effects = np.zeros((levels.shape[1], scores.shape[1]))
        self.effects[common] = coefficients[n_classes:]
        pooled = _pooled_covariance(scores - design @ coefficients)
        scores -= levels @ self.effects
        mixtures = [fit_mixture(scores[labels == c], pooled, rng) for c in range(n_classes)]
        self.means = np.concatenate([m.means for m in mixtures], dtype=np.float32)
        self.factors: Floats = np.concatenate(
            [*(m.factors for m in mixtures), [SPREAD * np.eye(scores.shape[1])]], dtype=np.float32
        )
        # Class c's components divide the interval from c to c + 1.
        self.edges = np.concatenate(
            [c + np.r_[0, m.weights.cumsum()[:-1]] for c, m in enumerate(mixtures)]
        )

    def draw(self, labels: Ints, rng: np.random.Generator) -> Draws:
        """Draw codes and a component for each label."""
        codes = self.categories.draw(labels, rng)
        places = labels + rng.random(len(labels), dtype=np.float32)
        components = np.searchsorted(self.edges, places, side="right") - 1
        centres = self.means[components] + self._one_hot(codes) @ self.effects
        if self.near is not None:
            is_near = rng.random(len(labels)) < self.near.shares(labels)
            centres[is_near], codes[is_near] = self.near.draw(labels[is_near], rng)
            components[is_near] = len(self.factors) - 1
        return Draws(components, centres.astype(np.float32), codes)

    def _one_hot(self, codes: Ints) -> sparse.csr_array:
        columns = (codes + self.first_level[:-1]).ravel()
        starts = np.arange(len(codes) + 1) * codes.shape[1]
        shape = (len(codes), self.first_level[-1])
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=shape)


def _pooled_covariance(residuals: Floats) -> Floats:
    # A little of the columns' whole variance, 1, is left for tables whose classes are single rows.
    variances = (np.square(residuals).sum(0) + 0.25) / (len(residuals) + 1)
    return shrunk_covariance(residuals, np.diag(variances))


def _redraw_ties(
    scores: Floats, means: Floats, table: Encoded, tied: Bools, rng: np.random.Generator
) -> None:
    """Redraw tied and missing scores within their intervals, given the rest of their rows.

    Ties that were only spread at random would weaken every correlation of their column.
    """
    residuals = np.asfortranarray(scores - means)
    precision = np.linalg.inv(_pooled_covariance(residuals))
    for j in np.flatnonzero(tied.any(0)):
        rows, spread = np.flatnonzero(tied[:, j]), precision[j, j] ** -0.5
        centre = scores[rows, j] - (residuals @ precision[j])[rows] / precision[j, j]
        low, high = ndtri(table.low[rows, j]), ndtri(table.high[rows, j])
        quantiles = rng.uniform(ndtr((low - centre) / spread), ndtr((high - centre) / spread))
        scores[rows, j] = np.clip(centre + spread * to_scores(quantiles), low, high)
        residuals[rows, j] = scores[rows, j] - means[rows, j]
