"""One call of each public class with its defaults, to be timed."""

from typing import Any

import numpy as np
import pandas as pd
from imblearn.under_sampling import ClusterCentroids

import tabpfgen

COMMANDS = ("balance", "augment", "replace", "summarize", "impute", "evaluate")
SKETCHES = ("sketch random", "sketch kmeans", "sketch coreset", "sketch closest")
SUMMARY_ROWS = 100
_SKETCH_ROWS, _KEPT_COLUMNS, _DOWNSTREAM_ROWS = 1000, 2, 50


def do(job: str, model: str, X: pd.DataFrame, y: Any, device: str = "auto") -> Any:
    """Run a job on a table."""
    imputer = tabpfgen.TabPFGenImputer(model=model, device=device, random_state=0)
    if job == "impute":
        return imputer.fit_transform(with_gaps(X))
    if job == "evaluate":
        real, synthetic, holdout = thirds(X.assign(target=y))
        return tabpfgen.evaluate(real, synthetic, holdout, "target")
    if job == "reduce columns":
        return tabpfgen.FeatureReducer(_KEPT_COLUMNS, random_state=0).fit_transform(X, y)
    if job == "pseudo-features":
        third = X.shape[1] // 3
        upstream, downstream = X.iloc[:, :-third], X.iloc[:_DOWNSTREAM_ROWS, third:]
        return tabpfgen.PseudoFeatures(imputer).fit_transform(upstream, downstream)
    generator = tabpfgen.TabPFGen(model=model, device=device)
    return _sampler(job, generator, y).set_params(random_state=0).fit_resample(X, y)


def with_gaps(X: pd.DataFrame) -> pd.DataFrame:
    """Remove a fifth of the cells."""
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.2)


def thirds(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Deal rows out as a real, a synthetic and a held-out table."""
    return [rows.iloc[start::3] for start in range(3)]


def _sampler(job: str, generator: tabpfgen.TabPFGen, y: Any) -> Any:
    if job == "ClusterCentroids":
        counts = np.bincount(y).clip(max=_SKETCH_ROWS // 2)
        return ClusterCentroids(sampling_strategy=dict(enumerate(counts)))
    if job in SKETCHES:
        return tabpfgen.Sketcher(_SKETCH_ROWS, job.removeprefix("sketch "))
    return {
        "balance": tabpfgen.TabPFGenBalancer(),
        "augment": tabpfgen.TabPFGenAugmenter(),
        "replace": tabpfgen.TabPFGenReplacer(),
        "summarize": tabpfgen.TabPFGenSummarizer(SUMMARY_ROWS),
    }[job].set_params(generator=generator)
