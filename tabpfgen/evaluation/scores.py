"""AUC and R², and how far they move by chance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats, Ints

_RESAMPLES = 40


class Estimate(NamedTuple):
    """A figure and its standard error."""

    value: float
    error: float


def auc(positive: Bools, scores: Floats) -> Estimate:
    """Return the AUC, ties counting half, and its error if the scores tell nothing."""
    n, m = int(positive.sum()), int((~positive).sum())
    if not n or not m:
        return Estimate(np.nan, np.nan)
    ranks = rankdata(scores.astype(float))
    value = (ranks[positive].mean() - (n + 1) / 2) / m
    return Estimate(float(value), float(ranks.std(ddof=1) / np.sqrt(n * m * (n + m))))


def score(y: Floats, predicted: Floats) -> float:
    """Return R², or for a column of scores per class code the macro one-vs-rest AUC.

    It is NaN unless y has two different values.
    """
    if len(values := np.unique(y)) < 2:
        return np.nan
    if predicted.ndim == 1:
        return float(1 - np.square(y - predicted).mean() / y.var())
    return float(np.mean([auc(y == code, predicted[:, int(code)]).value for code in values]))


def bootstrap(figure: Callable[[Ints], float], n: int, rng: np.random.Generator) -> float:
    """Return the standard error of a figure that is computed from some of n rows."""
    draws = np.array([figure(rng.integers(n, size=n)) for _ in range(_RESAMPLES if n else 0)])
    draws = draws[np.isfinite(draws)]
    return float(draws.std(ddof=1)) if len(draws) > _RESAMPLES / 2 else np.inf
