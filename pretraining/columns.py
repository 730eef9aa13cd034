"""What makes continuous causes look like the columns of a real table."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri
from scipy.stats import rankdata

from pretraining.mechanisms import Array, log_uniform, standardize


def coarsen(rng: Generator, x: Array) -> Array:
    """Turn some columns into spikes, flags, counts, categories and one-hot groups."""
    if rng.random() < 0.08:
        return _one_scale(rng, x)
    x = x.copy()
    share = rng.choice([0, rng.random(), 1], p=[0.3, 0.55, 0.15])
    mix = rng.dirichlet([0.6, 1, 1.2, 0.5, 0.5, 0.5])
    kinds = rng.choice(len(mix), (x.shape[1],), p=mix)
    free = np.flatnonzero(rng.random(x.shape[1]) < share).tolist()
    while free:
        j = free.pop()
        column, kind = x[:, j] if rng.random() < 0.5 else -x[:, j], kinds[j]
        if kind == 0:
            x[:, j] = np.maximum(column, column[rng.integers(len(x))])
        elif kind == 1:
            rank = int(len(x) * 0.5 * rng.random() ** 1.5)
            x[:, j] = column <= np.partition(column, rank)[rank]
        elif kind == 5:
            x[:, j] = np.floor(np.exp(rng.uniform(0.3, 1.2) * column + rng.uniform(-0.5, 2.5)))
        else:
            n_cuts = int(log_uniform(rng, 2, 8 if kind == 4 else 16))
            cuts = np.sort(column[rng.integers(len(x), size=n_cuts)])
            codes, order = np.searchsorted(cuts, column), rng.permutation(len(cuts) + 1)
            if kind == 4:
                group = [j, *(free.pop() for _ in range(min(len(cuts), len(free))))]
                x[:, group] = codes[:, None] == order[: len(group)]
            else:
                x[:, j] = codes if kind == 2 else order[codes]
    return standardize(x)


def _one_scale(rng: Generator, x: Array) -> Array:
    """Give all columns the same few levels, as in a survey, a designed trial or a sequence."""
    n_levels = int(log_uniform(rng, 2, 8))
    shares = rng.dirichlet(np.full(n_levels, log_uniform(rng, 2, 200)))
    codes = np.searchsorted(ndtri(shares.cumsum()[:-1]), x)
    order = np.arange(n_levels) if rng.random() < 0.6 else rng.permutation(n_levels)
    return standardize(order[codes].astype(float))


def skew(rng: Generator, x: Array) -> Array:
    """Give standardized columns one long tail."""
    rates = rng.normal(rng.uniform(0, 0.6), rng.uniform(0.01, 0.6), x.shape[1])
    return standardize(np.expm1(rates * x) / rates)


def observe(rng: Generator, x: Array) -> Array:
    """Show columns in normal scores as the samplers do, or else as the stock classifier does."""
    if rng.random() < 0.5:
        x = ndtri((rankdata(x, axis=0) - 0.5) / len(x))
    else:
        x = skew(rng, x) if rng.random() < 0.35 else x
        low, middle, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
        x = (x - middle) / np.where(high > low, high - low, np.ptp(x, axis=0) / 2 + 1e-9)
        x = x / np.sqrt(1 + (x / 3) ** 2)
    if rng.random() < 0.15:
        rates = rng.uniform(0, 0.4, x.shape[1]) * (rng.random(x.shape[1]) < rng.random())
        # Cells go missing one by one, or several of a row together.
        draws = rng.random(x.shape if rng.random() < 0.6 else (len(x), 1))
        x[draws < rates * (1 + rng.uniform(-1, 1) * np.tanh(x))] = np.nan
    return x
