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

from benchmarks import tables
from benchmarks.resampling import classifiers, stock_tabpfn
from benchmarks.results import Options, Results, parse_options
from tabpfgen import FeatureReducer, Sketcher, TabPFGen, TabPFGenSummarizer

ROWS = 100
GRID_FEATURES = 10
TEST_ROWS = 2000


def reductions(job: str, model: str, seed: int) -> dict[str, tuple[Any, Any]]:
    """Return each method's column reducer, or None, and its sampler."""
    if job == "grid":
        grid = product(
            ("random", "kmeans", "coreset", "closest"),
            ("proportional", "equal"),
            ("random", "mutual_info", "pca"),
        )
        return {
            f"{sketch}/{allocation}/{features}": (
                FeatureReducer(GRID_FEATURES, features, random_state=seed),
                Sketcher(ROWS, sketch, allocation, random_state=seed),
            )
            for sketch, allocation, features in grid
        }
    generator = TabPFGen(model=model, verbose=False)
    return {
        "100 random": (None, Sketcher(ROWS, random_state=seed)),
        "100 k-means": (None, Sketcher(ROWS, "kmeans", random_state=seed)),
        "100 summarized": (None, TabPFGenSummarizer(ROWS, generator=generator, random_state=seed)),
        "1,000 random": (None, Sketcher(10 * ROWS, random_state=seed)),
    }


def judges(job: str, model: str, seed: int) -> dict[str, Any]:
    """Return the classifiers. All but TabPFN get one-hot categories."""
    found = {"TabPFN": stock_tabpfn(model, seed)}
    for title in ("XGBoost", "logistic regression"):
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
            remainder=SimpleImputer(),
            sparse_threshold=0,
        )
        found[title] = make_pipeline(encoder, classifiers(job, model, seed)[title])
    return found


def run(job: str, options: Options) -> pd.DataFrame:
    """Measure whatever the results file lacks, and return the results that were asked for."""
    results = Results(options, job, ["classifier", "accuracy", "seconds"])
    for name, seed in product(options.tables or tables.LARGE, range(options.seeds)):
        X, y = tables.load(options.data_dir, name)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        X_test, y_test = X_test[:TEST_ROWS], y_test[:TEST_ROWS]
        for method, (reducer, sampler) in reductions(job, options.model, seed).items():
            if results.lacks(name, seed, method):
                start, seen, test = time.perf_counter(), X, X_test
                if reducer is not None:
                    reducer.set_output(transform="pandas")
                    seen, test = reducer.fit_transform(X, y), reducer.transform(X_test)
                summary = sampler.fit_resample(seen, y)
                seconds = time.perf_counter() - start
                rows = [
                    [title, judge.fit(*summary).score(test, y_test), seconds]
                    for title, judge in judges(job, options.model, seed).items()
                ]
                results.add(name, seed, method, rows)
    return results.read()


def summarize(job: str, results: pd.DataFrame) -> str:
    """Return the mean accuracies and, but for the grid, TabPFN's on each table."""
    parts = [results.pivot_table("accuracy", "method", "classifier", sort=False)]
    if job != "grid":
        tabpfn = results[results["classifier"] == "TabPFN"]
        parts.append(tabpfn.pivot_table("accuracy", "table", "method", sort=False))
        parts.append(tabpfn.groupby("method")["seconds"].agg(["median", "max"]).add_suffix(" s"))
    return "\n\n".join(part.round(4).to_string() for part in parts)


if __name__ == "__main__":
    chosen, given = parse_options(__doc__, ["summarize", "grid"])
    print(summarize(chosen, run(chosen, given)))
