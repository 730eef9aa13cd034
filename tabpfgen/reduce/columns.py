"""How much each column says about the label."""

from collections.abc import Container

import numpy as np
from scipy.special import xlogy

from tabpfgen._arrays import Floats, Ints

_MAX_BINS = 16


def quantile_bins(x: Floats) -> Ints:
    """Cut values into bins of about equal size. Missing ones get a bin of their own."""
    known = x[~np.isnan(x)]
    if not len(known):
        return np.zeros(len(x), dtype=np.int64)
    n_bins = int(np.clip((len(x) / 10) ** 0.5, 2, _MAX_BINS))
    edges = np.unique(np.quantile(known, np.arange(1, n_bins) / n_bins))
    bins = np.searchsorted(edges, x) + 1
    # Where the top value fills several bins, it is an edge too, and would join the values below.
    return np.where(np.isnan(x), 0, bins + (x == known.max()) * (edges[-1] == known.max()))


def mutual_information(x: Floats, labels: Ints, categorical: Container[int] = ()) -> Floats:
    """Estimate each column's mutual information with the labels. A constant column gets -inf."""
    scores, n_labels = np.full(x.shape[1], -np.inf), labels.max() + 1
    for j, column in enumerate(x.T):
        bins = np.nan_to_num(column + 1).astype(int) if j in categorical else quantile_bins(column)
        if np.ptp(bins):
            counts = np.bincount(bins * n_labels + labels, minlength=(bins.max() + 1) * n_labels)
            joint = counts.reshape(-1, n_labels) / len(labels)
            margins = joint.sum(0), joint.sum(1)
            # Chance alone gives this much, which would favour columns of many values.
            chance = np.prod([np.count_nonzero(m) - 1 for m in margins]) / (2 * len(labels))
            scores[j] = xlogy(joint, joint).sum() - sum(xlogy(m, m).sum() for m in margins) - chance
    return scores


def informative_columns(x: Floats, labels: Ints, limit: int) -> Ints:
    """Pick at most `limit` columns that vary: those that say most about the labels."""
    scores = mutual_information(x, labels)
    return np.sort(np.argsort(-scores, kind="stable")[: min(limit, np.isfinite(scores).sum())])
