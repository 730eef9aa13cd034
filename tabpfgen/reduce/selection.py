"""Random rows that keep small classes whole, and the columns that say most about the class."""

import numpy as np

from tabpfgen._arrays import Floats, Ints


def apportion(total: int, weights: Floats | Ints) -> Ints:
    """Split `total` into whole numbers in proportion to `weights`, by largest remainders."""
    quotas = total * (weights / weights.sum())
    counts = np.floor(quotas).astype(np.int64)
    counts[np.argsort(counts - quotas, kind="stable")[: total - counts.sum()]] += 1
    return counts


def select_rows(labels: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Pick about `limit` rows at most, by cutting only the largest classes. No class is lost."""
    if len(labels) <= limit:
        return np.arange(len(labels))
    counts = np.bincount(labels)
    ascending = np.sort(counts)
    left = limit - (ascending.cumsum() - ascending)
    cap = max(1, (left // np.arange(len(counts), 0, -1)).max())
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    place = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return np.sort(by_class[place < cap])


def select_columns(x: Floats, labels: Ints, limit: int) -> Ints:
    """Pick at most `limit` varying columns: those whose mean or spread differs most by class."""
    x = np.nan_to_num(x)
    varying = np.flatnonzero(np.ptp(x, axis=0) > 0)
    if len(varying) <= limit:
        return varying
    members = labels == np.unique(labels)[:, None]
    explained = np.zeros(len(varying))
    for moment in (x[:, varying], x[:, varying] ** 2):
        sums = members @ (moment - moment.mean(0))
        between = (sums**2 / members.sum(1, keepdims=True)).sum(0)
        explained = np.maximum(explained, between / (moment.var(0) + 1e-9))
    return varying[np.argsort(-explained, kind="stable")[:limit]]
