"""imbalanced-learn's oversamplers, asked for a number of new rows in each class."""

from contextlib import suppress
from typing import Any

import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, SMOTEN, SMOTENC, RandomOverSampler

from benchmarks.peers.coding import TARGET, Coded

NAMES = ("random oversampling", "SMOTE", "SMOTENC", "ADASYN")
_NEIGHBOURS = 5


def oversample(method: str, table: Coded, wanted: pd.Series, seed: int) -> pd.DataFrame:
    """Return the new rows. A tiny class gets fewer neighbours, and a lone row is repeated.

    So are the rows of a class that ADASYN refuses: one that is nearly full, or far from all others.
    """
    X, y = table.frame.drop(columns=TARGET), table.frame[TARGET]
    parts = [table.frame[:0]]
    for label, count in wanted[wanted > 0].items():
        n_real = (y == label).sum()
        options = {"sampling_strategy": {label: n_real + count}, "random_state": seed}
        X_all, y_all = RandomOverSampler(**options).fit_resample(X, y)
        if (k := min(_NEIGHBOURS, n_real - 1)) and method == "ADASYN":
            with suppress(RuntimeError, ValueError):
                X_all, y_all = ADASYN(n_neighbors=k, **options).fit_resample(X, y)
        elif k and method != "random oversampling":
            X_all, y_all = _smote(table, k_neighbors=k, **options).fit_resample(X, y)
        parts.append(X_all.assign(**{TARGET: y_all})[len(X) :])
    return pd.concat(parts, ignore_index=True)


def _smote(table: Coded, **options: Any) -> Any:
    categories = [key for key in table.categories if key != TARGET]
    if len(categories) == table.frame.shape[1] - 1:
        return SMOTEN(**options)
    return SMOTENC(categories, **options) if categories else SMOTE(**options)
