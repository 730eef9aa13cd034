"""The checkpoints in `tabpfn`'s stock estimators, beside other models on the same real rows."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from tabpfn import TabPFNRegressor
from xgboost import XGBRegressor

from benchmarks import downstream
from benchmarks.run import QUANTITY_ROWS, Figures, Run, Task
from tabpfgen.model._tabpfn import locate

COVERAGE = "coverage"


def checkpoint(run: Run, task: Task) -> Figures:
    """Score the classifiers on half of a table."""
    return downstream.scores(run, task, *run.halves(task))


def regressor(run: Run, task: Task) -> Figures:
    """Score the regressors on a few rows, and count the targets inside TabPFN's 90% intervals."""
    train, test = run.few(task, QUANTITY_ROWS)
    numbers = downstream.encoder(run, task, train)
    (X, y), (X_test, y_test) = ((rows.iloc[:, :-1], rows.iloc[:, -1]) for rows in (train, test))
    others = {
        "regularised XGBoost": XGBRegressor(**downstream.REGULARISED, random_state=task.seed),
        "random forest": RandomForestRegressor(random_state=task.seed),
        "ridge": RidgeCV(np.geomspace(0.01, 1000, 11)),
    }
    x, x_test = numbers.standardized(X), numbers.standardized(X_test)
    figures = {
        (title, "r2"): model.fit(x, y).score(x_test, y_test) for title, model in others.items()
    }
    stock = TabPFNRegressor(model_path=locate(run.model, "regressor"), random_state=task.seed)
    found = stock.fit(numbers.plain(X), y).predict(
        numbers.plain(X_test), output_type="main", quantiles=[0.05, 0.95]
    )
    return figures | {
        ("TabPFN", "r2"): r2_score(y_test, found["mean"]),
        ("TabPFN", COVERAGE): y_test.between(*found["quantiles"]).mean(),
    }
