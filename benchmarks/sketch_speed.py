"""Seconds to sketch long tables of 50 columns to 1,000 rows, beside `ClusterCentroids`."""

import argparse
import time
from typing import Any

import pandas as pd
from imblearn.under_sampling import ClusterCentroids
from sklearn.datasets import make_classification

from tabpfgen import Sketcher


def measure(n_rows: int) -> dict[str, float]:
    """Time every method once on one table."""
    X, y = make_classification(n_rows, 50, n_informative=20, random_state=0)
    samplers: dict[str, Any] = {
        method: Sketcher(1000, method, random_state=0)
        for method in ("random", "kmeans", "coreset", "closest")
    }
    samplers["ClusterCentroids"] = ClusterCentroids(
        sampling_strategy={0: 500, 1: 500}, random_state=0
    )
    seconds = {}
    for name, sampler in samplers.items():
        start = time.perf_counter()
        sampler.fit_resample(X, y)
        seconds[name] = time.perf_counter() - start
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most = parser.parse_args().rows
    measure(3000)  # Loads the libraries.
    table = pd.DataFrame({n: measure(n) for n in (most // 10, most)})
    table["growth"] = table[most] / table[most // 10]
    table["share of ClusterCentroids"] = table[most] / table.loc["ClusterCentroids", most]
    print(table.round(3).to_string())
