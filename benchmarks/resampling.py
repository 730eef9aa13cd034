"""Held-out scores of classifiers after balancing or augmenting the training half of each table."""

import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabpfn import TabPFNClassifier
from xgboost import XGBClassifier

from benchmarks import tables
from benchmarks.results import Options, Results, parse_options
from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer, builtin_checkpoint
from tabpfgen._arrays import Floats, Ints

Resampler = Callable[[Floats, Ints], tuple[Floats, Ints]]
SCORES = ["auc", "average_precision", "balanced_accuracy"]
TABLES = {"balance": tables.IMBALANCED, "augment": tables.PAPER, "checkpoint": tables.PAPER}


def smote(X: Floats, y: Ints, seed: int) -> tuple[Floats, Ints]:
    """Run SMOTE with as many neighbours, up to 5, as each class has. A lone row is repeated."""
    counts = np.bincount(y)
    for label in np.flatnonzero(counts < counts.max()):
        options = {"sampling_strategy": {label: counts.max()}, "random_state": seed}
        k = min(5, counts[label] - 1)
        X, y = (
            SMOTE(k_neighbors=k, **options) if k else RandomOverSampler(**options)
        ).fit_resample(X, y)
    return X, y


def resamplers(job: str, model: str, seed: int) -> dict[str, Resampler]:
    """Return the methods that a job compares."""
    methods: dict[str, Resampler] = {"no resampling": lambda X, y: (X, y)}
    if job == "checkpoint":
        return methods
    if job == "balance":
        methods["SMOTE"] = lambda X, y: smote(X, y, seed)
    sampler = TabPFGenBalancer if job == "balance" else TabPFGenAugmenter
    for name, n_steps in (("start density", 0), ("TabPFGen", None)):
        generator = TabPFGen(model=model, n_steps=n_steps, verbose=False)
        methods[name] = sampler(generator=generator, random_state=seed).fit_resample
    return methods


def stock_tabpfn(model: str, seed: int) -> TabPFNClassifier:
    """Return `tabpfn`'s own classifier on the built-in checkpoint or on a path."""
    path = builtin_checkpoint() if model == "builtin" else model
    return TabPFNClassifier(model_path=path, random_state=seed)


def classifiers(job: str, model: str, seed: int) -> dict[str, Any]:
    """Return the downstream models, with their libraries' default settings."""
    models = {
        "XGBoost": XGBClassifier(random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
    }
    if job == "checkpoint":
        models["TabPFN"] = stock_tabpfn(model, seed)
    return models


def score(y: Ints, probabilities: Floats) -> list[float]:
    """Score the rarer of two classes, or else average over the classes, each against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(y)
    ranking = [
        float(np.mean([measure(y == c, probabilities[:, c]) for c in classes]))
        for measure in (roc_auc_score, average_precision_score)
    ]
    return [*ranking, balanced_accuracy_score(y, probabilities.argmax(1))]


def run(job: str, options: Options) -> pd.DataFrame:
    """Measure whatever the results file lacks, and return the results that were asked for."""
    results = Results(options, job, ["classifier", *SCORES, "seconds"])
    for name, seed in product(options.tables or TABLES[job], range(options.seeds)):
        table, y = tables.load(options.data_dir, name)
        X, X_test, y, y_test = train_test_split(
            table.to_numpy(dtype=float), y, test_size=0.5, stratify=y, random_state=seed
        )
        for method, resample in resamplers(job, options.model, seed).items():
            if results.lacks(name, seed, method):
                start = time.perf_counter()
                training = resample(X, y)
                seconds = time.perf_counter() - start
                rows = [
                    [title, *score(y_test, fresh.fit(*training).predict_proba(X_test)), seconds]
                    for title, fresh in classifiers(job, options.model, seed).items()
                ]
                results.add(name, seed, method, rows)
    return results.read()


def summarize(results: pd.DataFrame) -> str:
    """Return the mean scores, and TabPFGen's lead with its standard error over tables."""
    by_table = results.groupby(["method", "classifier", "table"])[SCORES].mean()
    parts = [by_table.groupby(["classifier", "method"]).mean().round(4)]
    if "TabPFGen" in results["method"].array:
        leads = by_table.drop("TabPFGen").rsub(by_table.xs("TabPFGen"))
        parts.append(leads.groupby(["classifier", "method"]).agg(["mean", "sem"]).round(4))
        parts.append(results.groupby("method")["seconds"].agg(["median", "max"]).round(2))
    titles = ["Mean scores", "TabPFGen's lead over each method", "Seconds to resample a table"]
    return "\n\n".join(f"{t}\n{part.to_string()}" for t, part in zip(titles, parts, strict=False))


if __name__ == "__main__":
    print(summarize(run(*parse_options(__doc__, list(TABLES)))))
