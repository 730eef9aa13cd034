"""scikit-learn's imputers, and MissForest built from its parts."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

from benchmarks.run import Task
from tabpfgen._arrays import Bools, Floats

NAMES = ("mean and mode", "KNNImputer", "IterativeImputer", "MissForest")


class Forest(BaseEstimator):
    """MissForest's forests: a classifier for category codes, which alone are whole numbers."""

    def __init__(self, random_state: int) -> None:
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats) -> Self:
        """Fit 100 trees."""
        kind = RandomForestRegressor if (y % 1).any() else RandomForestClassifier
        self.forest_ = kind(max_features="sqrt", random_state=self.random_state).fit(X, y)
        return self

    def predict(self, X: Floats) -> Floats:
        """Predict numbers or codes."""
        return self.forest_.predict(X)


def impute(task: Task, x: Floats, is_category: Bools) -> Floats:
    """Fill the gaps in a matrix of numbers and category codes."""
    imputer = {
        "mean and mode": SimpleImputer(),
        "KNNImputer": KNNImputer(),
        "IterativeImputer": IterativeImputer(random_state=task.seed),
        "MissForest": IterativeImputer(Forest(task.seed), max_iter=4, random_state=task.seed),
    }[task.method]
    return _impute_with(imputer, task.method != "MissForest", x, is_category)


def _impute_with(imputer: Any, one_hot: bool, x: Floats, is_category: Bools) -> Floats:
    """Run one of scikit-learn's imputers on standardized numbers, and one-hot or coded levels."""
    mean = np.where(is_category, 0, np.nanmean(x, 0))
    spread = np.where(is_category, 1, np.nanstd(x, 0) + 1e-12)
    parts = list((x - mean).T[..., None] / spread[:, None, None])
    for j in np.flatnonzero(is_category & one_hot & (np.nanmax(x, 0) > 1)):
        parts[j] = (parts[j] == np.arange(np.nanmax(parts[j]) + 1)) + 0 * parts[j]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        filled = imputer.set_params(keep_empty_features=True).fit_transform(np.hstack(parts))
    parts = np.split(filled, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
    columns = [part[:, 0] if part.shape[1] == 1 else part.argmax(1) for part in parts]
    guesses = np.column_stack(columns) * spread + mean
    return np.where(is_category, guesses.round().clip(0, np.nanmax(x, 0)), guesses)
