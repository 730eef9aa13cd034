"""A Gaussian mixture for one class, its size and smoothness chosen by held-out likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from tabpfgen._arrays import Floats, Ints

# Weights, in rows, that a covariance may give to the broader one that it is shrunk toward.
_PRIOR_ROWS = np.array([0.5, 2, 8, 32, 128, 512, 4096])
_MIN_COMPONENT_ROWS = 6
_MAX_COMPONENTS = 64
_MAX_ROWS = 6000
_EM_STEPS = 4
_JITTER = 1e-5


@dataclass(frozen=True)
class Mixture:
    """Weights, means and lower Cholesky factors of Gaussian components."""

    weights: Floats
    means: Floats
    factors: Floats

    def log_joint(self, x: Floats) -> Floats:
        """Return log p(row, component), up to a constant."""
        distances = [
            np.square(_whiten(x - mean, factor)).sum(1)
            for mean, factor in zip(self.means, self.factors, strict=True)
        ]
        volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(1)
        return np.log(self.weights) - volumes - np.array(distances).T / 2


def shrunk_covariance(x: Floats, prior: Floats) -> Floats:
    """Blend the rows' covariance with `prior`, as far as leave-one-out likelihood asks."""
    n_rows, n_columns = x.shape
    if n_rows < 4:
        return prior
    centred = x - x.mean(0)
    white = _whiten(centred, np.linalg.cholesky(prior))
    scatter, axes = np.linalg.eigh(white.T @ white)
    spread = scatter.clip(0) + _PRIOR_ROWS[:, None]
    # Leaving a row out is a rank-one change of the scatter, so it needs no refit.
    stretch = n_rows / (n_rows - 1)
    leverage = (stretch * np.square(white @ axes) @ (1 / spread).T).clip(max=1 - 1e-9)
    degrees = n_rows - 2 + _PRIOR_ROWS
    log_volume = np.log(spread).sum(1) - n_columns * np.log(degrees) + np.log1p(-leverage)
    # The loss is Student's, not Gaussian, so that a few wild rows do not decide it.
    distance = degrees * leverage / (1 - leverage)
    loss = (log_volume + (n_columns + 8) * np.log1p(distance / 8)).mean(0)
    rows = _PRIOR_ROWS[loss.argmin()]
    return (centred.T @ centred + rows * prior) / (n_rows - 1 + rows) + _JITTER * np.eye(n_columns)


def fit_mixture(x: Floats, pooled: Floats, rng: np.random.Generator) -> Mixture:
    """Fit one class's rows. `pooled` is the covariance within classes over the whole table."""
    x = x[rng.permutation(len(x))[:_MAX_ROWS]]
    n_held = len(x) // 4
    held, rest = x[:n_held], x[n_held:]
    best_size, best_rows, size = 1, 0.0, 2
    largest = min(_MAX_COMPONENTS, len(rest) // max(_MIN_COMPONENT_ROWS, x.shape[1] // 4))
    if size <= largest and x.shape[1]:
        broad = shrunk_covariance(rest, pooled)
        best = _score(_single(rest, broad), held)
        while size <= largest and size <= 4 * best_size:
            members = np.eye(size)[_k_means(rest, size, rng)]
            candidates = _PRIOR_ROWS[1:5]
            scores = [_score(_maximize(rest, members, broad, rows), held) for rows in candidates]
            rows = candidates[np.argmax(scores)]
            score = _score(_refine(rest, members, broad, rows), held)
            if score > best:
                best, best_size, best_rows = score, size, rows
            size *= 2
    broad = shrunk_covariance(x, pooled)
    if best_size == 1:
        return _single(x, broad)
    return _refine(x, np.eye(best_size)[_k_means(x, best_size, rng)], broad, best_rows)


def _whiten(x: Floats, factor: Floats) -> Floats:
    return solve_triangular(factor, x.T, lower=True, check_finite=False).T


def _single(x: Floats, covariance: Floats) -> Mixture:
    return Mixture(np.ones(1), x.mean(0)[None], np.linalg.cholesky(covariance)[None])


def _score(mixture: Mixture, held: Floats) -> float:
    return float(np.logaddexp.reduce(mixture.log_joint(held), axis=1).mean())


def _k_means(x: Floats, size: int, rng: np.random.Generator) -> Ints:
    centres = x[rng.choice(len(x), size, replace=False)]
    for _ in range(6):
        nearest = (x @ centres.T - np.square(centres).sum(1) / 2).argmax(1)
        members = np.eye(size)[nearest]
        centres = members.T @ x / members.sum(0).clip(1)[:, None]
    return nearest


def _refine(x: Floats, members: Floats, broad: Floats, prior_rows: float) -> Mixture:
    """Run a few steps of expectation-maximization."""
    mixture = _maximize(x, members, broad, prior_rows)
    for _ in range(_EM_STEPS):
        log_joint = mixture.log_joint(x)
        members = np.exp(log_joint - log_joint.max(1, keepdims=True))
        mixture = _maximize(x, members / members.sum(1, keepdims=True), broad, prior_rows)
    return mixture


def _maximize(x: Floats, members: Floats, broad: Floats, prior_rows: float) -> Mixture:
    """Fit components to soft memberships, each shrunk toward the components' common shape."""
    members = members[:, members.sum(0) > 0.5]
    sizes = members.sum(0)
    means = members.T @ x / sizes[:, None]
    scatters = np.empty((len(sizes), x.shape[1], x.shape[1]))
    for k, member in enumerate(members.T):
        near = member > 1e-3
        centred = (x[near] - means[k]) * np.sqrt(member[near, None])
        scatters[k] = centred.T @ centred
    common = (scatters.sum(0) + x.shape[1] * broad) / (len(x) - len(sizes) + x.shape[1])
    covariances = (scatters + prior_rows * common) / (sizes.clip(1) - 1 + prior_rows)[:, None, None]
    return Mixture(sizes / sizes.sum(), means, np.linalg.cholesky(covariances))
