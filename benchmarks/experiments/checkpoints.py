"""The checkpoints in `tabpfn`'s stock estimators, beside other models on the same real rows."""

import numpy as np
import pandas as pd
from scipy.stats import loguniform, randint, uniform
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import RandomizedSearchCV
from tabpfn import TabPFNRegressor
from xgboost import XGBClassifier, XGBRegressor

from benchmarks import downstream
from benchmarks.run import Figures, Run, Task
from benchmarks.tables import plain_kinds
from tabpfgen.evaluation.scores import class_scores
from tabpfgen.model._tabpfn import locate
from tabpfgen.table.numbers import Numbers

TUNED, COVERAGE = "tuned XGBoost", "coverage"
_CLASS_ROWS, _QUANTITY_ROWS, _TEST_ROWS = 600, 300, 1500
_TRIALS, _FOLDS = 20, 3
_SEARCH = {
    "n_estimators": randint(50, 400),
    "max_depth": randint(2, 8),
    "learning_rate": loguniform(0.015, 0.3),
    "subsample": uniform(0.5, 0.5),
    "colsample_bytree": uniform(0.3, 0.7),
    "min_child_weight": loguniform(0.3, 8),
    "reg_lambda": loguniform(0.3, 20),
}


def checkpoint(run: Run, task: Task) -> Figures:
    """Score the classifiers on half of a table."""
    return downstream.scores(run, task, *run.halves(task))


def tuned(run: Run, task: Task) -> Figures:
    """Score the classifier on a few rows, and XGBoost after a random search on those rows."""
    train, test, numbers = _few(run, task, _CLASS_ROWS)
    x, x_test = (numbers.standardized(rows.iloc[:, :-1]) for rows in (train, test))
    y, y_test = run.codes(task.table, train), run.codes(task.table, test)
    search = RandomizedSearchCV(
        XGBClassifier(random_state=task.seed),
        _SEARCH,
        n_iter=_TRIALS,
        scoring="roc_auc_ovr",
        cv=_FOLDS,
        random_state=task.seed,
    )
    auc = class_scores(y_test, search.fit(x, y).predict_proba(x_test), None)["auc"]
    return {(TUNED, "auc"): auc} | downstream.scores(run, task, train, test, ["TabPFN"])


def regressor(run: Run, task: Task) -> Figures:
    """Score the regressors on a few rows, and count the targets inside TabPFN's 90% intervals."""
    train, test, numbers = _few(run, task, _QUANTITY_ROWS)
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


def _few(run: Run, task: Task, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame, Numbers]:
    """Return this many training rows or 70% of a shorter table, test rows, and their encoder."""
    rows = run.table(task.table).rows
    train, test = run.split(task, rows, min(n_rows, int(0.7 * len(rows))))
    return train, test[:_TEST_ROWS], Numbers(train.iloc[:, :-1], plain_kinds(rows.iloc[:, :-1]))
