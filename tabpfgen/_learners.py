"""What the small models of the imputer, the private method and the report share."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tabpfgen._arrays import Floats


def fit_quietly(model: Any, x: Floats, y: Any) -> Any:
    """Fit a scikit-learn model, without warnings on choices that the user did not make."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return model.fit(x, y)


def boosting_task(n_classes: int) -> dict[str, Any]:
    """Return LightGBM's objective for so many classes, or with 0 for a quantity."""
    if n_classes > 2:
        return {"objective": "multiclass", "num_class": n_classes}
    return {"objective": "binary" if n_classes else "l2"}


def boosted(booster: Any, x: Floats, n_classes: int) -> Floats:
    """Return a LightGBM model's column for each class, or its one for a quantity."""
    found = np.reshape(booster.predict(x, num_threads=1), (len(x), -1))
    return np.hstack([1 - found, found]) if n_classes == 2 else found
