"""Held-out accuracy of classifiers that see only a summary or a sketch of the training half."""

import time
from itertools import product
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.downstream import classifier
from benchmarks.run import Figures, Run, Task, plain
from tabpfgen import FeatureReducer, Sketcher, TabPFGen, TabPFGenSummarizer

SUMMARIES = ("100 random", "100 k-means", "100 summarized", "1,000 random")
GRID = tuple(
    "/".join(choice)
    for choice in product(
        ("random", "kmeans", "coreset", "closest"),
        ("proportional", "equal"),
        ("random", "mutual_info", "pca"),
    )
)
MODELS = ("TabPFN", "XGBoost", "logistic regression")
_ROWS, _GRID_FEATURES, _TEST_ROWS = 100, 10, 2000


def summarize(run: Run, task: Task) -> Figures:
    """Cut the training half to a few rows."""
    samplers = (
        Sketcher(_ROWS),
        Sketcher(_ROWS, "kmeans"),
        TabPFGenSummarizer(_ROWS, generator=TabPFGen(model=run.model, verbose=False)),
        Sketcher(10 * _ROWS),
    )
    return _accuracies(run, task, samplers[SUMMARIES.index(task.method)], *_halves(run, task))


def grid(run: Run, task: Task) -> Figures:
    """Cut it to a few rows and columns, by the sketch, allocation and reducer of the method."""
    sketch, allocation, features = task.method.split("/")
    X, X_test, y, y_test = _halves(run, task)
    reducer = FeatureReducer(_GRID_FEATURES, features, random_state=task.seed)
    X = reducer.set_output(transform="pandas").fit_transform(X, y)
    sampler = Sketcher(_ROWS, sketch, allocation)
    return _accuracies(run, task, sampler, X, reducer.transform(X_test), y, y_test)


def _halves(run: Run, task: Task) -> tuple[Any, ...]:
    X, y = run.xy(task.table)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=task.seed)
    return X, X_test[:_TEST_ROWS], y, y_test[:_TEST_ROWS]


def _accuracies(
    run: Run, task: Task, sampler: Any, X: pd.DataFrame, X_test: pd.DataFrame, y: Any, y_test: Any
) -> Figures:
    start = time.process_time()
    summary = sampler.set_params(random_state=task.seed).fit_resample(X, y)
    figures = plain(seconds=time.process_time() - start)
    for title in MODELS:
        model = classifier(title, run.model, task.seed)
        if title != "TabPFN":
            words = make_column_selector(dtype_exclude="number")
            encoder = make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore"), words),
                remainder=SimpleImputer(),
                sparse_threshold=0,
            )
            model = make_pipeline(encoder, model)
        figures[title, "accuracy"] = model.fit(*summary).score(X_test, y_test)
    return figures
