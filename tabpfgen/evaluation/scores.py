"""AUC and R², and how far they move by chance."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats

_RESAMPLES = 40
_RARE_CLASS = 10
# The bootstrap keeps the fitted models, so it misses their part of the noise.
_REFITTING = 1.25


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


def score_error(
    y: Floats, predicted: Floats, rng: np.random.Generator, rival: Floats | None = None
) -> float:
    """Return the standard error of `score`, or of its difference from a rival's on these rows."""
    draws = np.array(
        [
            score(y[i], predicted[i]) - (0 if rival is None else score(y[i], rival[i]))
            for i in rng.integers(max(len(y), 1), size=(_RESAMPLES, len(y)))
        ]
    )
    if np.isfinite(draws).sum() < _RESAMPLES / 2:
        return np.inf
    variance = _REFITTING**2 * np.nanvar(draws, ddof=1)
    if predicted.ndim == 2:
        # Resampling a class of a few rows hardly moves its AUC, which may be anything.
        sizes = np.unique(y, return_counts=True)[1]
        n_scores = 1 if rival is None else 2
        variance += n_scores * (1 / (12 * sizes[sizes < _RARE_CLASS])).sum() / len(sizes) ** 2
    return float(np.sqrt(variance))
