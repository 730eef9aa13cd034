"""Errors of imputers on cells removed from real tables, and the coverage of our draws."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

import tabpfgen
from benchmarks import tables
from benchmarks.results import Options, Results, parse_options
from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import Numbers

SCORES = ["nrmse", "category_error", "coverage", "seconds"]
MECHANISMS = ("at random", "by other columns")
_REMOVED, _DECIDING = 0.2, 0.3
# KNNImputer's time grows with the square of the rows.
_MAX_ROWS = 10_000
_DRAWS, _DRAWN_ROWS = 100, 100


class Forest(BaseEstimator):
    """MissForest's forests: a classifier for category codes, which alone are whole numbers."""

    def __init__(self, random_state: int) -> None:
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats) -> Self:
        """Fit 100 trees."""
        kind = RandomForestRegressor if (y % 1).any() else RandomForestClassifier
        self.forest_ = kind(max_features="sqrt", random_state=self.random_state).fit(X, y)
        return self

    def predict(self, X: Floats) -> Floats:
        """Predict numbers or codes."""
        return self.forest_.predict(X)


def remove_cells(x: Floats, mechanism: str, rng: np.random.Generator) -> Bools:
    """Pick a fifth of the cells: at random, or by a logistic model on columns that stay whole."""
    chances = np.full(x.shape, _REMOVED)
    if mechanism == "by other columns":
        deciding = rng.permutation(x.shape[1])[: max(1, round(_DECIDING * x.shape[1]))]
        z = np.nan_to_num(_standardize(pd.DataFrame(x[:, deciding]).rank().to_numpy()))
        logits = _standardize(z @ rng.normal(size=(len(deciding), x.shape[1])))
        share = _REMOVED / (1 - len(deciding) / x.shape[1])
        chances = expit(logits + brentq(lambda shift: expit(logits + shift).mean() - share, -9, 9))
        chances[:, deciding] = 0
    return (rng.random(x.shape) < chances) & ~np.isnan(x)


def _standardize(x: Floats) -> Floats:
    return (x - np.nanmean(x, 0)) / (np.nanstd(x, 0) + 1e-12)


def impute_with(imputer: Any, one_hot: bool, x: Floats, is_category: Bools) -> Floats:
    """Run one of scikit-learn's imputers on standardized numbers, and one-hot or coded levels."""
    mean = np.where(is_category, 0, np.nanmean(x, 0))
    spread = np.where(is_category, 1, np.nanstd(x, 0) + 1e-12)
    parts = list((x - mean).T[..., None] / spread[:, None, None])
    for j in np.flatnonzero(is_category & one_hot & (np.nanmax(x, 0) > 1)):
        parts[j] = (parts[j] == np.arange(np.nanmax(parts[j]) + 1)) + 0 * parts[j]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        filled = imputer.set_params(keep_empty_features=True).fit_transform(np.hstack(parts))
    parts = np.split(filled, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
    columns = [part[:, 0] if part.shape[1] == 1 else part.argmax(1) for part in parts]
    guesses = np.column_stack(columns) * spread + mean
    return np.where(is_category, guesses.round().clip(0, np.nanmax(x, 0)), guesses)


def peers(seed: int) -> dict[str, Callable[[Floats, Bools], Floats]]:
    """Return the imputers that ours is compared with."""
    forests = IterativeImputer(Forest(seed), max_iter=4, random_state=seed)
    return {
        "mean and mode": partial(impute_with, SimpleImputer(), True),
        "KNNImputer": partial(impute_with, KNNImputer(), True),
        "IterativeImputer": partial(impute_with, IterativeImputer(random_state=seed), True),
        "MissForest": partial(impute_with, forests, False),
    }


def measure(table: pd.DataFrame, method: str, mechanism: str, seed: int) -> list[float]:
    """Return the `SCORES`. The two errors are means over the columns that lost cells."""
    numbers = Numbers(table, kinds := infer_kinds(table, None))
    truth, is_category = numbers.plain(table), np.array(kinds) == "categorical"
    removed = remove_cells(truth, mechanism, np.random.default_rng(seed))
    is_number = removed & ~is_category
    gapped, coverage, start = table.mask(removed), np.nan, time.perf_counter()
    if method == "TabPFGen":
        imputer = tabpfgen.TabPFGenImputer(random_state=seed)
        filled = imputer.fit_transform(gapped)
        seconds, guesses = time.perf_counter() - start, numbers.plain(filled)
        draws = [numbers.plain(draw) for draw in imputer.sample(gapped[:_DRAWN_ROWS], _DRAWS)]
        low, high = np.quantile(draws, [0.05, 0.95], axis=0)
        inside = (low <= truth[:_DRAWN_ROWS]) & (truth[:_DRAWN_ROWS] <= high)
        coverage = pd.Series(inside[is_number[:_DRAWN_ROWS]]).mean()
    else:
        guesses = peers(seed)[method](np.where(removed, np.nan, truth), is_category)
        seconds = time.perf_counter() - start
    errors = pd.DataFrame(np.square((guesses - truth) / np.nanstd(truth, 0))).where(is_number)
    wrong = pd.DataFrame(guesses != truth, dtype=float).where(removed & is_category)
    return [(errors.mean() ** 0.5).mean(), wrong.mean().mean(), coverage, seconds]


def read_features(options: Options, name: str) -> pd.DataFrame:
    """Return a table's rows in random order, without its target, ids and constant columns."""
    table = tables.read(options.data_dir, name).iloc[:, :-1]
    table = table.sample(min(len(table), _MAX_ROWS), random_state=0, ignore_index=True)
    return table.loc[:, (np.array(infer_kinds(table, None)) != "id") & (table.nunique() > 1)]


def run(job: str, options: Options) -> pd.DataFrame:
    """Measure whatever the results file lacks, and return the results that were asked for."""
    results = Results(options, job, ["mechanism", *SCORES])
    names = options.tables or [*tables.PAPER, *tables.MIXED]
    for seed, name in product(range(options.seeds), names):
        for method in ("TabPFGen", *peers(seed)):
            if results.lacks(name, seed, method):
                table = read_features(options, name)
                rows = [[way, *measure(table, method, way, seed)] for way in MECHANISMS]
                results.add(name, seed, method, rows)
    return results.read()


def summarize(results: pd.DataFrame) -> str:
    """Return the means over tables, and the range of our time as a share of MissForest's."""
    means = results.groupby(["mechanism", "method"])[SCORES].mean()
    seconds = results.groupby(["table", "method"])["seconds"].mean().unstack()
    shares = (seconds["TabPFGen"] / seconds["MissForest"]).agg(["min", "median", "max"])
    return f"{means.round(4)}\n\nTabPFGen's time over MissForest's\n{shares.round(3).to_string()}"


if __name__ == "__main__":
    print(summarize(run(*parse_options(__doc__, ["impute"]))))
