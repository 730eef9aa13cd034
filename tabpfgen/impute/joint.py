"""First guesses for every cell, from Gaussians and mixtures over all the columns at once."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from tabpfgen._arrays import Floats
from tabpfgen.impute.gaussians import Mixture, fit_gaussian, fit_mixture

_FOLDS = 4
# Components of the mixture of warped columns: for each root of a row, and at most.
_COMPONENTS = (0.4, 16)
# How firmly the models' weights are held near equal, in rows.
_EVENNESS = 5.0
# In standard deviations: where a warp may turn from straight to logarithmic.
_WIDTHS = np.array([100, 3, 1, 0.3, 0.1, 0.03, 0.01])
_SLIGHT_SKEW = 0.3
_FAR = 1e4


class Guesses(NamedTuple):
    """For each cell, a guess from the rest of its row, and about how far off that may be."""

    means: Floats
    spreads: Floats


def moments(x: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean, and its standard deviation or 1 if it has none."""
    is_constant = np.nanmin(x, 0) == np.nanmax(x, 0)
    return np.nanmean(x, 0), np.where(is_constant, 1, np.nanstd(x, 0))


class Warp:
    """Takes the skew out of standardized columns, so that products of columns become sums.

    The number 0 lies at `zeros`.
    """

    def __init__(self, x: Floats, zeros: Floats) -> None:
        self.low, self.high = np.nanmin(x, 0), np.nanmax(x, 0)
        starts = np.where((zeros <= self.low) & (self.low - zeros < 1), zeros, self.low)
        self.origin = np.where(np.nanmean(x * x * x, 0) > 0, starts, self.high)
        reach = np.abs(x - self.origin)
        widths = np.maximum(_WIDTHS[:, None], np.where(reach > 0, reach, 1).min(0) / 2)
        skews = [_skew(np.arcsinh((x - self.origin) / width)) for width in widths]
        self.width = widths[np.maximum(skews, _SLIGHT_SKEW).argmin(0), np.arange(x.shape[1])]
        self.mean, self.spread = moments(np.arcsinh((x - self.origin) / self.width))

    def __call__(self, x: Floats) -> Floats:
        """Return the warped columns, standardized again."""
        return (np.arcsinh((x - self.origin) / self.width) - self.mean) / self.spread

    def back(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance that normal warped cells have before the warp."""
        nodes = means + np.sqrt(3 * variances) * np.array([-1, 0, 1])[:, None, None]
        nodes = np.sinh((nodes * self.spread + self.mean).clip(-50, 50)) * self.width + self.origin
        nodes, weights = nodes.clip(2 * self.low, 2 * self.high), np.array([1, 4, 1]) / 6
        mean = np.tensordot(weights, nodes, 1)
        return mean, np.tensordot(weights, np.square(nodes - mean), 1)


class Joint:
    """A Gaussian and a mixture, on the columns as they are and on warped ones, weighed together.

    `own` has the guesses for the fitted rows, each made by models that did not see the row.
    """

    def __init__(self, x: Floats, rng: np.random.Generator) -> None:
        self.mean, self.spread = moments(x)
        z = self._standardize(x)
        self.warp = Warp(z, -self.mean / self.spread)
        self.folds = rng.permutation(len(x)) % min(_FOLDS, len(x))
        prior_rows = min(0.2 + 90 * (x.shape[1] / len(x)) ** 2, len(x) / 2)
        most = min(_COMPONENTS[0] * len(x) ** 0.5, _COMPONENTS[1])
        # For each model, a mixture without each fold, and last one from all the rows.
        self.models: list[tuple[bool, list[Mixture]]] = []
        for is_warped, cells in ((False, z), (True, self.warp(z))):
            start = fit_gaussian(cells, prior_rows)
            for size in sorted({1, max(round(most / (2 - is_warped)), 1)}):
                parts = (cells[self.folds != k] for k in range(self.folds.max() + 2))
                mixtures = [fit_mixture(part, start, size, prior_rows, rng) for part in parts]
                self.models.append((is_warped, mixtures))
        found = self._by_fold(z)
        self.weights = np.array([_weigh(found[:-1, :, j], z[:, j]) for j in range(z.shape[1])]).T
        self.own = self._blend(found)

    def predict(self, x: Floats) -> Guesses:
        """Guess every cell of new rows."""
        return self._blend(self._ask(self._standardize(x), -1))

    def predict_own(self, x: Floats) -> Guesses:
        """Return `own` for the fitted rows with more of their cells missing."""
        return self._blend(self._by_fold(self._standardize(x)))

    def warped(self, x: Floats) -> Floats:
        """Return the columns standardized, and without their skew."""
        return self.warp(self._standardize(x))

    def _standardize(self, x: Floats) -> Floats:
        return ((x - self.mean) / self.spread).clip(-_FAR, _FAR)

    def _by_fold(self, z: Floats) -> Floats:
        found = np.empty((len(self.models) + 2, *z.shape))
        for fold in np.unique(self.folds).tolist():
            found[:, self.folds == fold] = self._ask(z[self.folds == fold], fold)
        return found

    def _ask(self, z: Floats, fold: int) -> Floats:
        """Stack the models' guesses, one that trusts whichever is surest, and the spreads."""
        warp, found = self.warp, []
        for is_warped, mixtures in self.models:
            predict = mixtures[fold].predict
            found.append(warp.back(*predict(warp(z))) if is_warped else predict(z))
        means, variances = np.moveaxis(np.array(found), 1, 0)
        means, variances = means.clip(1.5 * warp.low, 1.5 * warp.high), variances + 1e-8
        surest = np.average(means, 0, variances**-2)
        return np.array([*means, surest, np.exp(np.log(variances).mean(0) / 2)])

    def _blend(self, found: Floats) -> Guesses:
        means = (found[:-1] * self.weights[:, None]).sum(0)
        return Guesses(means * self.spread + self.mean, found[-1] * self.spread)


def _skew(x: Floats) -> Floats:
    mean, spread = moments(x)
    z = (x - mean) / spread
    return np.abs(np.nanmean(z * z * z, 0))


def _weigh(guesses: Floats, truth: Floats) -> Floats:
    """Return weights for the guesses, held near equal in proportion to their errors."""
    known, even = ~np.isnan(truth), np.full(len(guesses), 1 / len(guesses))
    guesses, truth = guesses[:, known], truth[known]
    firmness = np.sqrt(_EVENNESS * np.square(guesses - truth).mean(1).min() + 1e-6)
    rows = np.vstack([guesses.T, firmness * np.eye(len(even))])
    return nnls(rows, np.r_[truth, firmness * even], maxiter=100)[0]
