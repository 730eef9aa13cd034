"""The classifiers that learn from each method's rows, and their held-out scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.stats import loguniform, randint, uniform
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from tabpfn import TabPFNClassifier
from xgboost import XGBClassifier

from benchmarks.run import Figures, Run, Task
from benchmarks.tables import plain_kinds
from tabpfgen._arrays import Floats, Ints
from tabpfgen.evaluation.scores import class_scores
from tabpfgen.model._tabpfn import locate
from tabpfgen.reduce.strata import allocate, random_rows
from tabpfgen.table.numbers import Numbers

CLASSICAL = ("XGBoost", "random forest", "logistic regression")
MODELS = (*CLASSICAL, "TabPFN")
# These two methods add no rows. They change how a classifier learns, or how it decides.
WEIGHTS, THRESHOLD = "class weights", "tuned threshold"
REGULARISED: dict[str, Any] = {
    "max_depth": 3,
    "learning_rate": 0.05,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
}
# These score the checkpoint itself, so the stock classifier runs as it does for a user.
_STOCK = ("checkpoint", "tuning")
_TABPFN_ROWS, _TABPFN_ESTIMATORS = 2500, 2
_THRESHOLD_FOLDS = 3
TUNED = "tuned XGBoost"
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


def classifier(title: str, model: str, seed: int) -> Any:
    """Return a classifier. Only the regularised and the tuned XGBoost depart from defaults."""
    if title == "TabPFN":
        return TabPFNClassifier(
            model_path=locate(model), ignore_pretraining_limits=True, random_state=seed
        )
    if title == TUNED:
        search = {"n_iter": _TRIALS, "scoring": "roc_auc_ovr", "cv": _FOLDS, "random_state": seed}
        return RandomizedSearchCV(XGBClassifier(random_state=seed), _SEARCH, **search)
    if title == "LightGBM":
        return LGBMClassifier(random_state=seed, verbose=-1)
    if title == "regularised XGBoost":
        return XGBClassifier(**REGULARISED, random_state=seed)
    return {
        "XGBoost": XGBClassifier(random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
    }[title]


def encoder(run: Run, task: Task, train: pd.DataFrame) -> Numbers:
    """Return what turns the task's features into numbers, fitted to the training rows."""
    return Numbers(train.iloc[:, :-1], plain_kinds(run.table(task.table).rows.iloc[:, :-1]))


def scores(
    run: Run, task: Task, train: pd.DataFrame, test: pd.DataFrame, titles: Sequence[str] = MODELS
) -> Figures:
    """Train each classifier on some rows of the task's table, and score it on others."""
    X, X_test = train.iloc[:, :-1], test.iloc[:, :-1]
    numbers = encoder(run, task, train)
    standardized = numbers.standardized(X), numbers.standardized(X_test)
    y, y_test = run.codes(task.table, train), run.codes(task.table, test)
    figures: Figures = {}
    for title in titles:
        x, x_test = standardized
        if title == "TabPFN" and task.experiment in _STOCK:
            # The stock classifier numbers a table's categories, and keeps its missing cells.
            x, x_test = numbers.plain(X), numbers.plain(X_test)
        chances, decided = _predict(run, task, title, x, y, x_test), None
        if task.method == THRESHOLD:
            decided = (chances * _tuned_weights(run, task, title, x, y)).argmax(1)
        figures |= {(title, k): v for k, v in class_scores(y_test, chances, decided).items()}
    return figures


def _predict(run: Run, task: Task, title: str, x: Floats, y: Ints, x_test: Floats) -> Floats:
    """Return each class's chance. It is 0 for a class that the training rows lack."""
    chances = np.zeros((len(x_test), run.table(task.table).rows.iloc[:, -1].nunique()))
    seen, y = np.unique(y, return_inverse=True)
    model, options = classifier(title, run.model, task.seed), {}
    if title == "TabPFN":
        model.set_params(balance_probabilities=task.method == WEIGHTS)
        if task.experiment not in _STOCK:
            counts = allocate(_TABPFN_ROWS, np.bincount(y), "proportional", 1)
            rows = random_rows(y, counts, np.random.default_rng(task.seed))
            x, y = x[rows], y[rows]
            model.set_params(n_estimators=_TABPFN_ESTIMATORS)
    elif task.method == WEIGHTS:
        step = "logisticregression__" if title == "logistic regression" else ""
        options = {f"{step}sample_weight": compute_sample_weight("balanced", y)}
    chances[:, seen] = model.fit(x, y, **options).predict_proba(x_test) if len(seen) > 1 else 1
    return chances


def _tuned_weights(run: Run, task: Task, title: str, x: Floats, y: Ints) -> Floats:
    """Return the power of the class shares that gives the best balanced accuracy across folds.

    With two classes, weighing their chances is moving the threshold.
    """
    folds = list(KFold(_THRESHOLD_FOLDS, shuffle=True, random_state=task.seed).split(x))
    chances = np.vstack([_predict(run, task, title, x[a], y[a], x[b]) for a, b in folds])
    truth = np.concatenate([y[b] for _, b in folds])
    counts = np.bincount(y, minlength=chances.shape[1]).clip(1)
    weights = [counts**-power for power in np.linspace(0, 3, 31)]
    return max(weights, key=lambda w: (((chances * w).argmax(1) == truth) / counts[truth]).sum())
