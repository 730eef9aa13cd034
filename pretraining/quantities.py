"""What makes a score look like the target of a regression."""

import numpy as np
from numpy.random import Generator

from pretraining.mechanisms import Array, log_uniform

# A query's loss is averaged over this many draws of its target, which steadies the gradient.
DRAWS = 8


def draw_quantities(rng: Generator, score: Array, noise: float, x: Array) -> Array:
    """Draw `DRAWS` targets for each row from its standardized score, plus noise of this size."""
    shape, form = (len(score), DRAWS), rng.random()
    errors = rng.normal(size=shape)
    if form < 0.2:
        errors = rng.standard_t(rng.uniform(3, 8), shape) * 0.8
    elif form < 0.32:
        errors = (rng.gumbel(size=shape) - np.euler_gamma) * rng.choice([-0.8, 0.8, 0.8])
    elif form < 0.4:
        # A few rows are far off, for a reason that no column shows.
        far = rng.random(shape) < log_uniform(rng, 0.01, 0.15)
        errors = 0.6 * errors + far * rng.normal(rng.normal(0, 4), 1.5, shape)
    if rng.random() < 0.35:
        driver = score if rng.random() < 0.5 else x[:, rng.integers(x.shape[1])]
        errors *= np.exp(rng.normal(0, 0.4) * driver.clip(-2.5, 2.5))[:, None]
    return _record(rng, (score[:, None] + noise * errors) / np.hypot(1, noise))


def _record(rng: Generator, y: Array) -> Array:
    """Record a standardized quantity as a price, a count, a rating or a capped amount might be."""
    form = rng.random()
    if form < 0.25:
        y = np.exp(rng.uniform(0.1, 0.9) * y.clip(-4, 4)) * (1 if rng.random() < 0.85 else -1)
    elif form < 0.32:
        y = rng.poisson(np.exp(rng.uniform(0.3, 1) * y.clip(-4, 4) + rng.uniform(0, 4))) * 1.0
    elif form < 0.39:
        y = np.round(y * log_uniform(rng, 0.7, 4) + rng.random())
    elif form < 0.44:
        y = np.tanh(rng.uniform(0.3, 1.2) * y + rng.normal(0, 0.6))
    if rng.random() < 0.12:
        spike = rng.uniform(0.02, 0.6)
        y = y.clip(*np.quantile(y, [spike, 1] if rng.random() < 0.7 else [0, 1 - spike / 3]))
    return y
