"""Scores of predictions, and how far they move by chance."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score

from tabpfgen._arrays import Bools, Floats, Ints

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


def class_scores(y: Ints, chances: Floats, decided: Ints | None = None) -> dict[str, float]:
    """Return AUC, average precision, balanced accuracy and the Brier score.

    Of two classes, class 1 is scored. More are averaged, each against the rest, and their squared
    errors are summed and halved. `decided` is by default each row's likeliest class.
    """
    present = np.unique(y)
    decided = chances.argmax(1) if decided is None else decided
    scored = [1] if chances.shape[1] == 2 else present
    precisions = [average_precision_score(y == code, chances[:, code]) for code in scored]
    return {
        "auc": score(y.astype(float), chances),
        "average_precision": float(np.mean(precisions)),
        "balanced_accuracy": float(np.mean([(decided[y == c] == c).mean() for c in present])),
        "brier": float(np.square(chances - np.eye(chances.shape[1])[y]).sum(1).mean() / 2),
    }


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
