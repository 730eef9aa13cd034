"""Resampling a few hundred rows, beside what a user would do instead: tune or weigh a model."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from xgboost import XGBRegressor

from benchmarks import downstream, methods
from benchmarks.run import CLASS_ROWS, QUANTITY_ROWS, Figures, Run, Task

AUGMENT, BALANCE, WEIGHTS = "augment", "balance", "sample weights"
STUDENTS = ("XGBoost", "regularised XGBoost", "logistic regression")
# The case in which the slow baselines learn from the real rows.
SLOW = "slow baselines"
# Rare high targets are those from this quantile on.
_TAIL = 0.9


def tuning(run: Run, task: Task) -> Figures:
    """Train fixed classifiers after the case's job. On the real rows, train the baselines too."""
    real, test = run.few(task, CLASS_ROWS)
    if task.method == methods.REAL:
        titles = (downstream.TUNED, "TabPFN") if task.case == SLOW else (*STUDENTS, "LightGBM")
        return downstream.scores(run, task, real, test, titles)
    return downstream.scores(run, task, _resampled(run, task, real), test, STUDENTS)


def quantities(run: Run, task: Task) -> Figures:
    """Train regressors after the case's job. The tail's error is its RMSE over y's deviation."""
    real, test = run.few(task, QUANTITY_ROWS)
    train = real if task.method in (methods.REAL, WEIGHTS) else _resampled(run, task, real)
    numbers, y, truth = downstream.encoder(run, task, real), train.iloc[:, -1], test.iloc[:, -1]
    x, x_test = (numbers.standardized(rows.iloc[:, :-1]) for rows in (train, test))
    edge, weights = real.iloc[:, -1].quantile(_TAIL), None
    if task.method == WEIGHTS:
        weights = np.where(y >= edge, (y < edge).sum() / (y >= edge).sum(), 1)
    models: dict[str, Any] = {
        "XGBoost": XGBRegressor(random_state=task.seed),
        "regularised XGBoost": XGBRegressor(**downstream.REGULARISED, random_state=task.seed),
        "random forest": RandomForestRegressor(random_state=task.seed),
        "LightGBM": LGBMRegressor(random_state=task.seed, verbose=-1),
    }
    figures: Figures = {}
    for title, model in models.items():
        found = model.fit(x, y, sample_weight=weights).predict(x_test)
        tail = np.sqrt(np.square(found - truth)[truth >= edge].mean()) / truth.std()
        figures |= {(title, "r2"): r2_score(truth, found), (title, "tail"): tail}
    return figures


def _resampled(run: Run, task: Task, real: pd.DataFrame) -> pd.DataFrame:
    if task.case == BALANCE:
        return pd.concat([real, methods.balancing(run, task, real).rows])
    return pd.concat([real, methods.augmenting(run, task, real, "auto").rows])
