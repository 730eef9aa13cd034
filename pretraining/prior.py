"""The prior: labelled tables drawn from random causal models."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, softmax

from pretraining.business import business_table
from pretraining.columns import coarsen, observe, skew
from pretraining.mechanisms import (
    Array,
    label_function,
    linear,
    log_uniform,
    random_function,
    standardize,
)
from pretraining.quantities import draw_quantities

MAX_CLASSES = 10


def draw_table(rng: Generator, n_rows: int, n_columns: int) -> tuple[Array, Array]:
    """Draw a table, and each row's true chance of each of `MAX_CLASSES` classes.

    The label causes the features, shares causes with them, or follows from them.
    """
    shares, n_signal = _class_shares(rng, n_rows), _count_signal(rng, n_columns)
    width = 1 if rng.random() < (0.9 if len(shares) == 2 else 0.35) else len(shares)
    role = rng.random()
    if role < 0.28:
        causes, chances = _class_clusters(rng, n_rows, n_signal, shares)
        x = coarsen(rng, _effects(rng, causes, n_signal))
    elif role < 0.42:
        x, scores = _shared_causes(rng, n_rows, n_signal, width)
        chances = _chances(rng, scores, shares, log_uniform(rng, 0.02, 0.3))
    else:
        x, scores = _scored(rng, n_rows, n_signal, width)
        noise = log_uniform(rng, 0.02, 0.3) if rng.random() < 0.5 else rng.uniform(0.2, 1.1)
        chances = _chances(rng, scores, shares, noise)
    x = _add_idle(rng, x, n_columns)
    if rng.random() < 0.15:
        chances += log_uniform(rng, 0.01, 0.2) * (chances.mean(0) - chances)
    if rng.random() < 0.08:
        x, first = _repeat_rows(rng, x)
        outcomes = np.eye(len(shares))[draw_labels(rng, chances)]
        chances = (chances + rng.random() * (outcomes - chances))[first]
    padded = np.zeros((n_rows, MAX_CLASSES))
    padded[:, rng.permutation(len(shares))] = chances
    return observe(rng, x), padded


def draw_regression_table(rng: Generator, n_rows: int, n_columns: int) -> tuple[Array, Array]:
    """Draw a table, and several draws of each row's quantity, which has the roles of a label."""
    n_signal, role = _count_signal(rng, n_columns), rng.random()
    noise = log_uniform(rng, 0.02, 0.4)
    if role < 0.1:
        causes = _roots(rng, n_rows, n_signal // 2 + 1)
        x, scores = coarsen(rng, _effects(rng, causes, n_signal)), linear(rng, causes, 1)
    elif role < 0.28:
        x, scores = _shared_causes(rng, n_rows, n_signal, 1)
    else:
        x, scores = _scored(rng, n_rows, n_signal, 1)
        noise = log_uniform(rng, 0.04, 0.6) if rng.random() < 0.5 else log_uniform(rng, 0.4, 3)
    x, score = _add_idle(rng, x, n_columns), scores[:, 0]
    if rng.random() < 0.1:
        x, first = _repeat_rows(rng, x)
        score = (score + rng.random() * noise * rng.normal(size=n_rows))[first]
    quantities = draw_quantities(rng, score, noise, x)
    return observe(rng, x), quantities


def draw_labels(rng: Generator, chances: Array) -> NDArray[np.int64]:
    """Draw a class for each row."""
    return (chances.cumsum(-1) > rng.random((*chances.shape[:-1], 1))).argmax(-1)


def _class_shares(rng: Generator, n_rows: int) -> Array:
    if rng.random() < 0.6:
        rarest = min(10 / n_rows, 0.2)
        rare = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else log_uniform(rng, rarest, 0.3)
        return rng.permutation([rare, 1 - rare])
    n_classes = int(log_uniform(rng, 3, MAX_CLASSES + 3))
    return rng.dirichlet(np.full(min(n_classes, MAX_CLASSES), log_uniform(rng, 1, 40)))


def _count_signal(rng: Generator, n_columns: int) -> int:
    return n_columns if rng.random() < 0.7 else max(1, int(n_columns * rng.uniform(0.2, 1)))


def _add_idle(rng: Generator, x: Array, n_columns: int) -> Array:
    """Fill a table up with columns that say nothing of its target, and shuffle its columns."""
    if n_idle := n_columns - x.shape[1]:
        x = np.hstack([x, coarsen(rng, _features(rng, len(x), n_idle))])
    return x[:, rng.permutation(n_columns)]


def _shared_causes(rng: Generator, n_rows: int, n_columns: int, width: int) -> tuple[Array, Array]:
    """Draw columns and scores that are all nodes of one causal model."""
    nodes = _causal_model(rng, _roots(rng, n_rows, n_columns + width), n_columns + width)
    return coarsen(rng, nodes[:, width:]), standardize(nodes[:, :width])


def _scored(rng: Generator, n_rows: int, n_columns: int, width: int) -> tuple[Array, Array]:
    """Draw columns, and scores that follow from them."""
    x = _features(rng, n_rows, n_columns)
    if rng.random() < 0.33:
        return business_table(rng, standardize(x), width)
    x = coarsen(rng, x)
    x = skew(rng, x) if rng.random() < 0.25 else x
    parents = rng.permutation(n_columns)[: int(log_uniform(rng, 2, 5 * n_columns + 2))]
    return x, label_function(rng, x[:, parents], width)


def _roots(rng: Generator, n_rows: int, n_columns: int) -> Array:
    """Draw causes: independent ones, or clusters."""
    width = n_columns if rng.random() < 0.4 else int(log_uniform(rng, 2, n_columns + 3))
    shape = (n_rows, width)
    x = rng.normal(size=shape) if rng.random() < 0.7 else rng.uniform(-1.7, 1.7, shape)
    if rng.random() < 0.3:
        centres = rng.normal(0, log_uniform(rng, 0.5, 3), (rng.integers(2, 9), width))
        x = standardize(x + centres[rng.integers(len(centres), size=n_rows)])
    return x


def _features(rng: Generator, n_rows: int, n_columns: int) -> Array:
    """Draw columns that have no label yet: from a causal model, or with a few common factors."""
    if rng.random() < 0.45:
        return _causal_model(rng, _roots(rng, n_rows, n_columns), n_columns)
    common = linear(rng, _roots(rng, n_rows, n_columns // 3 + 1), n_columns)
    strengths = log_uniform(rng, 0.05, 8) * rng.lognormal(0, 0.7, n_columns)
    return standardize(common * strengths + rng.normal(size=common.shape))


def _effects(rng: Generator, causes: Array, n_columns: int) -> Array:
    """Draw columns that follow from the causes, and often from a nuisance such as a row's size."""
    if rng.random() < 0.55:
        return _causal_model(rng, causes, n_columns)
    x = causes if causes.shape[1] == n_columns else linear(rng, causes, n_columns)
    nuisance = linear(rng, rng.normal(size=(len(x), rng.integers(1, 4))), n_columns)
    noise = rng.normal(0, log_uniform(rng, 0.03, 0.7), x.shape)
    return standardize(x + noise + nuisance * log_uniform(rng, 0.1, 3) * rng.random(n_columns))


def _class_clusters(
    rng: Generator, n_rows: int, n_columns: int, shares: Array
) -> tuple[Array, Array]:
    """Draw causes that gather in a few clusters for each class, and their classes' chances."""
    width = n_columns if rng.random() < 0.3 else int(log_uniform(rng, 2, n_columns + 4))
    per_class = 1 if rng.random() < 0.5 else int(log_uniform(rng, 2, 4 + 40 / len(shares)))
    sizes = (shares[:, None] * rng.dirichlet(np.full(per_class, 2), len(shares))).ravel()
    shape = (len(sizes), width)
    centres = rng.normal(size=shape) * rng.uniform(0.5, 1.2)
    centres += rng.normal(size=(len(shares), width)).repeat(per_class, 0) * rng.random()
    centres *= rng.lognormal(0, 0.6, width) * log_uniform(rng, 0.6, 6) / np.sqrt(width)
    spreads = rng.lognormal(0, rng.uniform(0, 0.5) * min(1, 3 / np.sqrt(width)), shape)
    # In units of its spreads, a cluster's covariance is the identity plus the square of its tilts.
    rank = int(log_uniform(rng, 1, min(width, 8) + 1))
    tilts = rng.normal(0, rng.uniform(0.2, 1.2) / rank**0.25, (*shape, rank)) * (
        rng.random() < 0.55
    )
    own = rng.choice(len(sizes), n_rows, p=sizes)
    along = np.einsum("rwk,rk->rw", tilts[own], rng.normal(size=(n_rows, rank)))
    x = centres[own] + spreads[own] * (rng.normal(size=(n_rows, width)) + along)
    gaps = (x - centres[:, None]) / spreads[:, None]
    # Woodbury's identity inverts it.
    stretch = np.linalg.cholesky(np.eye(rank) + tilts.mT @ tilts)
    tilted = gaps @ np.linalg.solve(stretch, tilts.mT).mT
    squares = np.einsum("crw,crw->rc", gaps, gaps) - np.einsum("crk,crk->rc", tilted, tilted)
    volumes = np.log(spreads).sum(1) + np.log(stretch.diagonal(0, 1, 2)).sum(1)
    log_p = np.log(sizes) - volumes - squares / 2
    return standardize(x), softmax(log_p, axis=1).reshape(n_rows, -1, per_class).sum(2)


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


def _chances(rng: Generator, scores: Array, shares: Array, noise: float) -> Array:
    """Cut one noisy score at the class shares, or take the best of one for each class."""
    logits = scores / noise
    if scores.shape[1] > 1:
        return softmax(logits + np.log(shares + 1e-3) * max(1, 0.5 / noise), axis=1)
    noisy = logits + rng.logistic(size=logits.shape)
    below = expit(np.quantile(noisy, shares.cumsum()[:-1].clip(max=1)) - logits)
    return np.diff(below, prepend=0, append=1)


def _repeat_rows(rng: Generator, x: Array) -> tuple[Array, NDArray[np.int64]]:
    """Make rows come in batches that share some of their cells, and return each one's first row."""
    first = rng.integers(max(8, int(len(x) / log_uniform(rng, 2, 15))), size=len(x))
    shared = rng.random(x.shape[1]) < rng.uniform(0.4, 1)
    pull = rng.uniform(0.7, 1)
    return np.where(shared, x[first], pull * x[first] + (1 - pull) * x), first
