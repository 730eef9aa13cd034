"""Held-out scores of classifiers after balancing or augmenting the training half of each table.

Results are appended to a CSV file as they come, and a run that is started again skips those.
"""

import argparse
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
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
from xgboost import XGBClassifier

from benchmarks import tables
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


def classifiers(job: str, model: str, seed: int) -> dict[str, Any]:
    """Return the downstream models, with their libraries' default settings."""
    models = {
        "XGBoost": XGBClassifier(random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
    }
    if job == "checkpoint":
        from tabpfn import TabPFNClassifier

        path = builtin_checkpoint() if model == "builtin" else model
        models["TabPFN"] = TabPFNClassifier(model_path=path, random_state=seed)
    return models


def score(y: Ints, probabilities: Floats) -> list[float]:
    """Score the rarer of two classes, or else average over the classes, each against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(y)
    ranking = [
        float(np.mean([measure(y == c, probabilities[:, c]) for c in classes]))
        for measure in (roc_auc_score, average_precision_score)
    ]
    return [*ranking, balanced_accuracy_score(y, probabilities.argmax(1))]


def run(
    job: str, data_dir: Path, names: list[str], seeds: int, model: str, output: Path
) -> pd.DataFrame:
    """Measure whatever `output` lacks, and return the results that were asked for."""
    keys = ["checkpoint", "table", "seed", "method"]
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(",".join([*keys, "classifier", *SCORES, "seconds"]) + "\n")
    done = set(pd.read_csv(output)[keys].itertuples(index=False, name=None))
    for name, seed in product(names, range(seeds)):
        X, y = tables.load(data_dir, name)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        for method, resample in resamplers(job, model, seed).items():
            key = (model, name, seed, method)
            if key in done:
                continue
            start = time.perf_counter()
            training = resample(X, y)
            seconds = time.perf_counter() - start
            rows = [
                [*key, title, *score(y_test, fresh.fit(*training).predict_proba(X_test)), seconds]
                for title, fresh in classifiers(job, model, seed).items()
            ]
            pd.DataFrame(rows).to_csv(
                output, mode="a", header=False, index=False, float_format="%.5f"
            )
    return pd.read_csv(output).query("checkpoint == @model and table in @names and seed < @seeds")


def summarize(results: pd.DataFrame) -> str:
    """Return the mean scores, and TabPFGen's lead with its standard error over tables."""
    by_table = results.groupby(["method", "classifier", "table"], sort=False)[SCORES].mean()
    parts = [by_table.groupby(["classifier", "method"]).mean().round(4)]
    if "TabPFGen" in results["method"].array:
        leads = by_table.drop("TabPFGen").rsub(by_table.xs("TabPFGen"))
        parts.append(leads.groupby(["classifier", "method"]).agg(["mean", "sem"]).round(4))
        parts.append(results.groupby("method")["seconds"].agg(["median", "max"]).round(2))
    titles = ["Mean scores", "TabPFGen's lead over each method", "Seconds to resample a table"]
    return "\n\n".join(f"{t}\n{part.to_string()}" for t, part in zip(titles, parts, strict=False))


def main() -> None:
    """Run the job that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=list(TABLES))
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", help="default: all of the job's tables")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--output", type=Path, help="default: runs/JOB.csv")
    a = parser.parse_args()
    names, output = a.tables or list(TABLES[a.job]), a.output or Path(f"runs/{a.job}.csv")
    print(summarize(run(a.job, a.data_dir, names, a.seeds, a.model, output)))


if __name__ == "__main__":
    main()
