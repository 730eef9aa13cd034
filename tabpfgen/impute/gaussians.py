"""Gaussians and their mixtures, fitted to rows with gaps and conditioned on any known cells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from tabpfgen._arrays import Floats, Ints

_BATCH_CELLS = 100_000
_EM_STEPS, _LLOYD_STEPS = 6, 4
_FLOOR = 1e-6
# A component is shrunk toward the pooled covariance by so many rows: for each column, and besides.
_POOLED_ROWS = (0.3, 4)


class Gaussian(NamedTuple):
    """A mean and a covariance."""

    mean: Floats
    covariance: Floats

    def fill(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the rows with gaps at their conditional means, and the gaps' mean covariance."""
        filled, size = x.copy(), x.shape[1]
        precision, doubt = np.linalg.inv(self.covariance), np.zeros(size * size)
        for rows, gaps in _by_gaps(x):
            centred, inverse = _condition(x[rows] - self.mean, gaps, precision)
            filled[rows] = centred + self.mean
            cells = gaps[:, :, None] * size + gaps[:, None]
            doubt += np.bincount(cells.ravel(), inverse.ravel(), size * size)
        return filled, doubt.reshape(size, size) / len(x)


def fit_gaussian(x: Floats, prior_rows: float) -> Gaussian:
    """Fit standardized columns by EM, as if `prior_rows` more rows showed them independent."""
    filled, known = np.nan_to_num(x), ~np.isnan(x) * 1.0
    # EM is slow where much is missing, so it starts from the correlations of the known pairs.
    sizes, axes = np.linalg.eigh(filled.T @ filled / (known.T @ known + 2))
    gaussian = Gaussian(filled.mean(0), axes * sizes.clip(max(0.01, -sizes[0])) @ axes.T)
    for _ in range(_EM_STEPS):
        gaussian = _moments(*gaussian.fill(x), np.eye(x.shape[1]), prior_rows)
    return gaussian


class Mixture:
    """Gaussians with their shares of the rows."""

    def __init__(self, shares: Floats, parts: list[Gaussian]) -> None:
        precisions = np.linalg.inv([part.covariance for part in parts])
        offsets = np.log(shares) + np.linalg.slogdet(precisions)[1] / 2
        self.parts = list(zip((part.mean for part in parts), precisions, offsets, strict=True))

    def assign(self, x: Floats) -> Ints:
        """Return the likeliest component of each whole row."""
        fits = [2 * offset - ((x - m) @ p * (x - m)).sum(1) for m, p, offset in self.parts]
        return np.argmax(fits, axis=0)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance of every cell, given the other known cells of its row.

        A known cell is predicted as if it were missing, so these predictions can be scored.
        """
        means, variances = np.empty(x.shape), np.empty(x.shape)
        for rows, gaps in _by_gaps(x):
            found = [_leave_out(x[rows], gaps, *part) for part in self.parts]
            mean, variance, fit = np.moveaxis(np.array(found), 1, 0)
            weights = softmax(fit, axis=0)
            means[rows] = (weights * mean).sum(0)
            variances[rows] = (weights * (variance + np.square(mean - means[rows]))).sum(0)
        return means, variances


def fit_mixture(
    x: Floats, start: Gaussian, size: int, prior_rows: float, rng: np.random.Generator
) -> Mixture:
    """Fit up to `size` Gaussians to clusters of the rows, and once more to the rows they claim."""
    filled, doubt = start.fill(x)
    identity, doubts = np.eye(x.shape[1]), dict.fromkeys(range(size), doubt)

    def estimate(labels: Ints) -> tuple[Floats, list[Gaussian]]:
        used, counts = np.unique(labels, return_counts=True)
        members = [(filled[labels == k], doubts[k]) for k in used.tolist()]
        prior: Floats = identity
        weight = prior_rows
        if len(members) > 1:
            within = np.vstack([rows - rows.mean(0) for rows, _ in members])
            doubt = np.average(np.stack([own for _, own in members]), 0, counts)
            prior = _moments(within, doubt, identity, prior_rows).covariance * (1 + 0.02 * identity)
            weight = _POOLED_ROWS[0] * len(prior) + _POOLED_ROWS[1]
        return counts / len(x), [_moments(*member, prior, weight) for member in members]

    shares, parts = estimate(_kmeans(filled, min(size, len(x)), rng))
    labels = Mixture(shares, parts).assign(filled)
    for k in np.unique(labels).tolist():
        filled[labels == k], doubts[k] = parts[k].fill(x[labels == k])
    return Mixture(*estimate(labels))


def _kmeans(x: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Run a few steps, on values clipped so that outliers get no clusters of their own."""
    x = x.clip(-4, 4)
    centres = kmeans_plusplus(x, size, random_state=int(rng.integers(2**31)))[0]
    for _ in range(_LLOYD_STEPS):
        labels = (np.square(centres).sum(1) - 2 * x @ centres.T).argmin(1)
        centres = np.array([x[labels == k].mean(0) for k in np.unique(labels)])
    return labels


def _moments(filled: Floats, doubt: Floats, prior: Floats, prior_rows: float) -> Gaussian:
    centred, n_rows = filled - filled.mean(0), len(filled)
    covariance = (centred.T @ centred + n_rows * doubt + prior_rows * prior) / (n_rows + prior_rows)
    return Gaussian(filled.mean(0), covariance + _FLOOR * np.eye(len(prior)))


def _by_gaps(x: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of rows with equally many gaps, and the columns of each row's gaps."""
    missing = np.isnan(x)
    counts = missing.sum(1)
    for count in np.unique(counts):
        own, size = np.flatnonzero(counts == count), _BATCH_CELLS // (x.shape[1] * (count + 1)) + 1
        for rows in np.split(own, range(size, len(own), size)):
            yield rows, np.nonzero(missing[rows])[1].reshape(len(rows), count)


def _condition(centred: Floats, gaps: Ints, precision: Floats) -> tuple[Floats, Floats]:
    """Fill the gaps of centred rows, and return each row's covariance of its gaps too."""
    places = np.arange(len(gaps))[:, None], gaps
    centred[places] = 0
    inverse = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None]])
    centred[places] = -(inverse @ (centred @ precision)[places][..., None])[..., 0]
    return centred, inverse


def _leave_out(
    x: Floats, gaps: Ints, mean: Floats, precision: Floats, offset: float
) -> tuple[Floats, Floats, Floats]:
    """Return each cell's mean and variance given the other known cells, and their log-density."""
    centred, inverse = _condition(x - mean, gaps, precision)
    pull, links, places = centred @ precision, precision[gaps], (np.arange(len(x))[:, None], gaps)
    # The diagonal of the precision that is left once the gaps are integrated out.
    sharpness = np.diag(precision) - np.einsum("rgc,rgc->rc", inverse @ links, links)
    sharpness[places] = 1 / np.diagonal(inverse, axis1=1, axis2=2)
    sharpness = sharpness.clip(1e-9)
    own = (np.log(sharpness) - np.square(pull) / sharpness) / 2
    own[places] = pull[places] = 0
    whole = offset + (np.linalg.slogdet(inverse)[1] - (centred * pull).sum(1)) / 2
    return mean + centred - pull / sharpness, 1 / sharpness, whole[:, None] - own
