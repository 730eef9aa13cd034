"""What makes continuous causes look like the columns of a real table."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri
from scipy.stats import rankdata

from pretraining.mechanisms import Array, log_uniform, standardize


def coarsen(rng: Generator, x: Array) -> Array:
    """Turn some columns into spikes, flags, counts, categories and one-hot groups."""
    x = x.copy()
    share = rng.choice([0, rng.random(), 1], p=[0.3, 0.55, 0.15])
    mix = rng.dirichlet([0.6, 1, 1.2, 0.5, 0.5])
    kinds = rng.choice(len(mix), (x.shape[1],), p=mix)
    free = np.flatnonzero(rng.random(x.shape[1]) < share).tolist()
    while free:
        j = free.pop()
        column, kind = x[:, j] * rng.choice([-1, 1]), kinds[j]
        if kind == 0:
            x[:, j] = np.maximum(column, rng.choice(column))
        elif kind == 1:
            rank = int(len(x) * 0.5 * rng.random() ** 1.5)
            x[:, j] = column <= np.partition(column, rank)[rank]
        else:
            cuts = np.sort(rng.choice(column, int(log_uniform(rng, 2, 16 if kind == 2 else 8))))
            codes, order = np.searchsorted(cuts, column), rng.permutation(len(cuts) + 1)
            if kind == 4:
                group = [j, *(free.pop() for _ in range(min(len(cuts), len(free))))]
                x[:, group] = codes[:, None] == order[: len(group)]
            else:
                x[:, j] = codes if kind == 2 else order[codes]
    return standardize(x)


def skew(rng: Generator, x: Array) -> Array:
    """Give standardized columns one long tail."""
    rates = rng.normal(rng.uniform(0, 0.6), rng.uniform(0.01, 0.6), x.shape[1])
    return standardize(np.expm1(rates * x) / rates)


def observe(rng: Generator, x: Array) -> Array:
    """Show columns in normal scores as the samplers do, or else as the stock classifier does."""
    if rng.random() < 0.7:
        x = ndtri((rankdata(x, axis=0) - 0.5) / len(x))
    else:
        x = skew(rng, x) if rng.random() < 0.5 else x
        low, middle, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
        x = (x - middle) / np.where(high > low, high - low, np.ptp(x, axis=0) / 2 + 1e-9)
        x = x / np.sqrt(1 + (x / 3) ** 2)
    if rng.random() < 0.15:
        rates = rng.uniform(0, 0.4, x.shape[1]) * (rng.random(x.shape[1]) < rng.random())
        # Cells go missing one by one, or several of a row together.
        draws = rng.random(x.shape if rng.random() < 0.6 else (len(x), 1))
        x[draws < rates * (1 + rng.uniform(-1, 1) * np.tanh(x))] = np.nan
    return x
