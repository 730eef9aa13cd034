"""The prior: labelled tables drawn from random causal models."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from pretraining.mechanisms import Array, log_uniform, random_function, standardize

Labels = NDArray[np.int64]
MAX_CLASSES = 10


def draw_table(rng: Generator, n_rows: int, n_columns: int) -> tuple[Array, Labels]:
    """Draw a table whose label causes the features, shares causes with them, or follows them."""
    shares = _class_shares(rng, n_rows)
    width = 1 if rng.random() < (0.8 if len(shares) == 2 else 0.35) else len(shares)
    n_signal = n_columns if rng.random() < 0.6 else max(1, int(n_columns * rng.uniform(0.2, 1)))
    role = rng.random()
    if role < 0.35:
        y = rng.choice(len(shares), size=n_rows, p=shares)
        x = _distort(rng, _causal_model(rng, _class_clusters(rng, y, n_signal), n_signal))
    elif role < 0.6:
        nodes = _causal_model(rng, _roots(rng, n_rows, n_signal + width), n_signal + width)
        x, y = _distort(rng, nodes[:, width:]), _classes(rng, nodes[:, :width], shares)
    else:
        x = _roots(rng, n_rows, n_signal)
        if x.shape[1] != n_signal or rng.random() < 0.6:
            x = _causal_model(rng, x, n_signal)
        x = _distort(rng, x)
        parents = rng.permutation(n_signal)[: int(log_uniform(rng, 2, 3 * n_signal + 2))]
        scores = random_function(rng, standardize(x[:, parents]), width, linear_share=0.4)
        y = _classes(rng, scores + rng.normal(0, log_uniform(rng, 0.03, 1.3), scores.shape), shares)
    if n_signal < n_columns:
        n_idle = n_columns - n_signal
        idle = _causal_model(rng, _roots(rng, n_rows, n_idle), n_idle)
        x = np.hstack([x, _distort(rng, idle)])
    if rng.random() < 0.15:
        y = np.where(rng.random(n_rows) < log_uniform(rng, 0.01, 0.2), rng.permutation(y), y)
    return _observe(rng, x[:, rng.permutation(n_columns)]), rng.permutation(len(shares))[y]


def _class_shares(rng: Generator, n_rows: int) -> Array:
    if rng.random() < 0.55:
        rare = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else log_uniform(rng, 8 / n_rows, 0.3)
        return rng.permutation([rare, 1 - rare])
    n_classes = int(log_uniform(rng, 3, MAX_CLASSES + 3))
    return rng.dirichlet(np.full(min(n_classes, MAX_CLASSES), log_uniform(rng, 1, 40)))


def _roots(rng: Generator, n_rows: int, n_columns: int) -> Array:
    """Draw causes: independent ones, or clusters."""
    width = n_columns if rng.random() < 0.4 else int(log_uniform(rng, 2, n_columns + 3))
    shape = (n_rows, width)
    x = rng.normal(size=shape) if rng.random() < 0.7 else rng.uniform(-1.7, 1.7, shape)
    if rng.random() < 0.3:
        centres = rng.normal(0, log_uniform(rng, 0.5, 3), (rng.integers(2, 9), width))
        x = standardize(x + centres[rng.integers(len(centres), size=n_rows)])
    return x


def _class_clusters(rng: Generator, y: Labels, n_columns: int) -> Array:
    """Draw causes that gather in a few clusters for each class, each of its own shape."""
    width = int(log_uniform(rng, 2, n_columns + 4))
    per_class = 1 if rng.random() < 0.55 else int(log_uniform(rng, 2, 9))
    cluster = y * per_class + rng.integers(per_class, size=len(y))
    shape = (MAX_CLASSES * per_class, width)
    centres = rng.normal(size=shape) * rng.lognormal(0, 0.6, width)
    centres *= log_uniform(rng, 0.6, 6) / np.sqrt(width)
    spreads = rng.lognormal(0, rng.uniform(0, 0.5), shape)
    noise = rng.normal(size=(len(y), width)) * spreads[cluster]
    if rng.random() < 0.4:
        tilts = rng.normal(0, rng.uniform(0.2, 1), shape)
        noise += tilts[cluster] * rng.normal(size=(len(y), 1))
    return standardize(centres[cluster] + noise)


def _causal_model(rng: Generator, roots: Array, n_columns: int) -> Array:
    """Grow groups of nodes, each a noisy function of earlier groups, and pick columns of them."""
    groups = [roots]
    n_groups = int(log_uniform(rng, 1, 5))
    noise, linear_share = log_uniform(rng, 0.03, 0.8), rng.uniform(0.2, 1)
    width = -(-n_columns // n_groups) + int(rng.integers(3))
    for _ in range(n_groups):
        parents = np.hstack([groups[i] for i in set(rng.integers(len(groups), size=2).tolist())])
        nodes = random_function(rng, parents, width, linear_share)
        groups.append(nodes + rng.normal(size=nodes.shape) * noise * rng.lognormal(0, 0.6, width))
    pool = np.hstack(groups if rng.random() < 0.5 else groups[1:])
    return pool[:, rng.permutation(pool.shape[1])[:n_columns]]


def _classes(rng: Generator, scores: Array, shares: Array) -> Labels:
    """Cut one score at the class shares, or take the best of one score for each class."""
    if scores.shape[1] > 1:
        return (scores + 0.5 * np.log(shares + 1e-3)).argmax(1)
    score = scores[:, 0] + rng.normal(0, 1e-6, len(scores))
    return np.searchsorted(np.quantile(score, shares.cumsum()[:-1].clip(max=1)), score)


def _distort(rng: Generator, x: Array) -> Array:
    """Turn some columns into counts, categories and spikes."""
    share = 0 if rng.random() < 0.35 else rng.random()
    for j in np.flatnonzero(rng.random(x.shape[1]) < share):
        column, kind = x[:, j], rng.random()
        if kind < 0.2:
            x[:, j] = np.maximum(column, rng.choice(column)) * rng.choice([-1, 1])
            continue
        cuts = np.sort(rng.choice(column, int(log_uniform(rng, 1, 16))))
        codes = np.searchsorted(cuts, column)
        x[:, j] = rng.permutation(len(cuts) + 1)[codes] if kind < 0.4 else codes
    return x


def _observe(rng: Generator, x: Array) -> Array:
    """Show columns as the generator does, in normal scores, or else raw and often skewed."""
    if rng.random() < 0.8:
        x = ndtri((rankdata(x, axis=0) - 0.5) / len(x))
    else:
        x = standardize(x)
        skew = rng.normal(0, rng.uniform(0.01, 0.8), x.shape[1])
        x = standardize(np.expm1(skew * x) / skew)
    if rng.random() < 0.15:
        rates = rng.uniform(0, 0.4, x.shape[1]) * (rng.random(x.shape[1]) < rng.random())
        x[rng.random(x.shape) < rates * (1 + rng.uniform(-1, 1) * np.tanh(x))] = np.nan
    return x
