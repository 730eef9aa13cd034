"""Paired comparisons. A frame of scores has a column for each method and a row for each unit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

_CONFIDENCE = 0.95


class Interval(NamedTuple):
    """A mean, and half the width of its t interval."""

    mean: float
    margin: float


def by_unit(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one measure's means by table. The seeds are the units only of a single table."""
    unit = "table" if rows["table"].nunique() > 1 else "seed"
    return rows.pivot_table("value", unit, "method", sort=False)


def interval(values: pd.Series) -> Interval:
    """Return the mean with its 95% interval, which a single value does not have."""
    if (n := values.count()) < 2:
        return Interval(values.mean(), np.nan)
    return Interval(values.mean(), stats.t.ppf((1 + _CONFIDENCE) / 2, n - 1) * values.sem())


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Rank the methods in each unit, the highest score first, and average the ranks."""
    return scores.rank(axis=1, ascending=False).mean()


def wilcoxon_holm(leads: pd.DataFrame) -> pd.Series:
    """Test each column of paired differences against 0, two-sided, corrected for their number."""
    p = pd.Series({name: _wilcoxon(own) for name, own in leads.items()}, dtype=float).sort_values()
    return (p * np.arange(len(p), 0, -1)).cummax().clip(upper=1)


def _wilcoxon(leads: pd.Series) -> float:
    # Left to choose its method, SciPy treats zeros differently from one release to the next.
    untied = leads[leads != 0]
    return stats.wilcoxon(untied, method="exact").pvalue if len(untied) else 1.0
