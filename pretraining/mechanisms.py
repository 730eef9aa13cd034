"""Random functions: the mechanisms on the edges of a causal model."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

type Array = NDArray[np.float64]

_ACTIVATIONS: tuple[Callable[[Array], Array], ...] = (
    np.tanh,
    np.tanh,
    np.abs,
    np.sin,
    np.square,
    np.sign,
    lambda x: np.maximum(x, 0),
    lambda x: np.maximum(x, 0),
    lambda x: np.exp(np.minimum(x, 3) / 2),
)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def standardize(x: Array) -> Array:
    """Give each column mean 0 and variance 1, and tame its outliers."""
    x = x - x.sum(0) / len(x)
    x /= np.sqrt(np.einsum("rc,rc->c", x, x) / len(x)) + 1e-9
    return x.clip(-8, 8, out=x)


def linear(rng: Generator, x: Array, width: int) -> Array:
    """Mix the inputs, some of which matter far more than others."""
    inputs = x.shape[1]
    weights = rng.normal(size=(inputs, width)) * rng.lognormal(0, rng.uniform(0, 1.2), (inputs, 1))
    if rng.random() < 0.5:
        kept = rng.random(weights.shape) < log_uniform(rng, 1 / inputs, 1)
        kept[rng.integers(inputs, size=width), np.arange(width)] = True
        weights *= kept
    return standardize(x @ weights)


def network(rng: Generator, x: Array, width: int) -> Array:
    """Apply a network with one hidden layer."""
    hidden = linear(rng, x, int(log_uniform(rng, 2, 24)))
    hidden = hidden * log_uniform(rng, 0.5, 2) + rng.normal(0, 0.7, hidden.shape[1])
    return linear(rng, standardize(_ACTIVATIONS[rng.integers(len(_ACTIVATIONS))](hidden)), width)


def gaussian_process(rng: Generator, x: Array, width: int) -> Array:
    """Apply a smooth function, drawn through random Fourier features."""
    phases = linear(rng, x, 24) * rng.normal(0, log_uniform(rng, 0.4, 3.5), 24)
    return standardize(np.cos(phases + rng.uniform(0, 7, 24)) @ rng.normal(size=(24, width)))


def trees(rng: Generator, x: Array, width: int) -> Array:
    """Add up a few trees that split on one input at each level."""
    total = np.zeros((len(x), width))
    for _ in range(int(log_uniform(rng, 1, 7))):
        depth = rng.integers(1, 5)
        inputs = rng.integers(x.shape[1], size=depth)
        thresholds = x[rng.integers(len(x), size=depth), inputs]
        leaves = (x[:, inputs] > thresholds) @ (2 ** np.arange(depth))
        total += rng.normal(size=(2**depth, width))[leaves]
    return standardize(total)


def product(rng: Generator, x: Array, width: int) -> Array:
    """Multiply pairs of shifted inputs, and mix the products."""
    terms = rng.integers(1, 6)
    factors = x[:, rng.integers(x.shape[1], size=(2, terms))] + rng.normal(0, 1.2, (2, terms))
    return linear(rng, standardize(factors.prod(1)), width)


def quadratic(rng: Generator, x: Array, width: int) -> Array:
    """Multiply pairs of shifted mixtures of the inputs, and mix the products."""
    terms = int(rng.integers(1, 7))
    factors = linear(rng, x, 2 * terms) + rng.normal(0, 1, 2 * terms)
    return linear(rng, standardize(factors[:, :terms] * factors[:, terms:]), width)


def distances(rng: Generator, x: Array, width: int) -> Array:
    """Score each row by its nearness to a few other rows."""
    centres = x[rng.integers(len(x), size=width * rng.integers(1, 5))]
    nearness = x @ centres.T - 0.5 * (np.square(centres).sum(1) + np.square(x).sum(1)[:, None])
    return standardize(nearness.reshape(len(x), width, -1).max(2))


def additive(rng: Generator, x: Array, width: int) -> Array:
    """Add up a slope, a bend and a step of each input. A few inputs matter most."""
    inputs = x.shape[1]
    knots = x[rng.integers(len(x), size=(2, inputs)), np.arange(inputs)]
    terms = np.stack([x, np.abs(x - knots[0]), x > knots[1]], axis=1)
    sizes = np.array([1, log_uniform(rng, 0.1, 1.5), log_uniform(rng, 0.1, 3)])
    weights = rng.normal(size=(3, inputs, width)) * sizes[:, None, None]
    weights *= rng.lognormal(0, rng.uniform(0.2, 1.5), (inputs, 1))
    return standardize(terms.reshape(len(x), -1) @ weights.reshape(-1, width))


def lookups(rng: Generator, x: Array, width: int) -> Array:
    """Add up an effect for each level of each input, in no order, as categories have."""
    inputs, n_cuts = np.arange(x.shape[1]), rng.integers(2, 9)
    cuts = x[rng.integers(len(x), size=(n_cuts, 1, len(inputs))), inputs]
    effects = rng.normal(size=(len(inputs), n_cuts + 1, width))
    effects *= rng.lognormal(0, rng.uniform(0, 1.3), (len(inputs), 1, 1))
    return standardize(effects[inputs, (x > cuts).sum(0)].sum(1))


def rules(rng: Generator, x: Array, width: int) -> Array:
    """Add up rules, each of which holds where a few inputs all pass their thresholds."""
    shape = int(log_uniform(rng, 1, 20)) + width - 1, rng.integers(2, 5)
    inputs = rng.choice(x.shape[1], shape, p=rng.dirichlet(np.ones(x.shape[1])))
    sides = rng.choice([-1, 1], shape)
    # A rule is drawn around a row, so that it holds somewhere.
    anchors = x[rng.integers(len(x), size=(shape[0], 1)), inputs] * sides
    thresholds = np.minimum(anchors, x[rng.integers(len(x), size=shape), inputs] * sides)
    holds = (x[:, inputs] * sides >= thresholds).all(2)
    return standardize(holds @ rng.normal(rng.uniform(0, 2), 1, (shape[0], width)))


def contrasts(rng: Generator, x: Array, width: int) -> Array:
    """Mix what is left of the inputs once their common movement is taken out."""
    covariance = x.T @ x / len(x) + log_uniform(rng, 0.002, 0.3) * np.eye(x.shape[1])
    return linear(rng, np.linalg.solve(np.linalg.cholesky(covariance), x.T).T, width)


def random_function(rng: Generator, x: Array, width: int, linear_share: float) -> Array:
    """Map `x` to `width` standardized columns, by a function of a random family."""
    if rng.random() < linear_share:
        return linear(rng, x, width)
    families = (network, network, gaussian_process, trees, trees, product, quadratic, distances)
    bent = families[rng.integers(len(families))](rng, x, width)
    if rng.random() < 0.35:
        return standardize(bent + log_uniform(rng, 0.3, 2) * linear(rng, x, width))
    return bent


def label_function(rng: Generator, x: Array, width: int) -> Array:
    """Map `x` to scores. As in most real tables, effects of single columns come first."""
    family = rng.random()
    if family < 0.3:
        return random_function(rng, x, width, linear_share=0.1)
    if family < 0.42:
        return standardize(rules(rng, x, width) + rng.uniform(0, 0.3) * linear(rng, x, width))
    singles = (linear, linear, linear, contrasts, contrasts, additive, additive, additive, lookups)
    main = singles[rng.integers(len(singles))](rng, x, width)
    if rng.random() < 0.45:
        joints = (product, rules, trees, quadratic, gaussian_process)
        joint = joints[rng.integers(len(joints))](rng, x, width)
        return standardize(main + log_uniform(rng, 0.2, 1.2) * joint)
    return main
