"""What a large upstream table adds to a few downstream rows that have partly other columns."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.resampling import classifiers, score
from benchmarks.results import Options, Results, parse_options
from tabpfgen import PseudoFeatures, TabPFGenImputer
from tabpfgen._arrays import Ints
from tabpfgen.reduce.strata import allocate, random_rows
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import Numbers

TABLES = (
    *("adult", "telco-churn", "bank-marketing", "sick", "cmc"),
    *("phoneme", "elevators", "eeg-eye-state", "pc4", "qsar-biodeg"),
)
SIZES = (10, 20, 100, 200)
METHODS = ("downstream rows", "shared columns", "pseudo-features")
_UPSTREAM_ROWS, _TEST_ROWS, _TARGET = 1000, 400, "(target)"


def prepare(
    table: pd.DataFrame, y: Ints, n_rows: int, method: str, model: str, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return training and test rows, with the columns dealt out as shared, up and down ones."""
    rng = np.random.default_rng(seed)
    dealt = rng.permutation(table.columns).tolist()
    shared, table = [*dealt[::3], _TARGET], table.assign(**{_TARGET: y})
    own = random_rows(y, allocate(n_rows, np.bincount(y), "proportional", 1), rng)
    test, rest = np.split(rng.permutation(np.setdiff1d(range(len(y)), own)), [_TEST_ROWS])
    upstream = table.iloc[rest[:_UPSTREAM_ROWS]][shared + dealt[1::3]]
    downstream, unseen = (table.iloc[rows][shared + dealt[2::3]] for rows in (own, test))
    if method == "downstream rows":
        return downstream, unseen
    if method == "shared columns":
        return pd.concat([upstream[shared], downstream[shared]]), unseen[shared]
    pseudo = PseudoFeatures(TabPFGenImputer(model=model, verbose=False), random_state=seed)
    return pd.concat(pseudo.fit_transform(upstream, downstream, _TARGET)), pseudo.transform(unseen)


def measure(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> list[list[Any]]:
    """Return each classifier's AUC."""
    X, X_test = train.drop(columns=_TARGET), test.drop(columns=_TARGET)
    numbers = Numbers(X, infer_kinds(X, None))
    found = []
    for title, fresh in classifiers("transfer", "builtin", seed).items():
        fresh.fit(numbers.standardized(X), train[_TARGET])
        chances = fresh.predict_proba(numbers.standardized(X_test))
        found.append([title, score(test[_TARGET].to_numpy(), chances)[0]])
    return found


def run(job: str, options: Options) -> pd.DataFrame:
    """Measure whatever the results file lacks, and return the results that were asked for."""
    results = Results(options, job, ["rows", "classifier", "auc"])
    for name, seed, method in product(options.tables or TABLES, range(options.seeds), METHODS):
        if results.lacks(name, seed, method):
            table, y = tables.load(options.data_dir, name)
            rows = [
                [n_rows, *scores]
                for n_rows in SIZES
                for scores in measure(*prepare(table, y, n_rows, method, options.model, seed), seed)
            ]
            results.add(name, seed, method, rows)
    return results.read()


def summarize(results: pd.DataFrame) -> str:
    """Return the mean AUC for each number of downstream rows."""
    return results.pivot_table("auc", ["classifier", "method"], "rows").round(4).to_string()


if __name__ == "__main__":
    print(summarize(run(*parse_options(__doc__, ["transfer"]))))
