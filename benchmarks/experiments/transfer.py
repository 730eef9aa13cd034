"""What a large upstream table adds to a few downstream rows that have partly other columns."""

import numpy as np
import pandas as pd

from benchmarks.downstream import CLASSICAL, classifier
from benchmarks.run import Figures, Run, Task
from tabpfgen import PseudoFeatures, TabPFGenImputer
from tabpfgen.evaluation.scores import score
from tabpfgen.reduce.strata import allocate, random_rows
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import Numbers

TABLES = (
    *("adult", "telco-churn", "bank-marketing", "sick", "cmc"),
    *("phoneme", "elevators", "eeg-eye-state", "pc4", "qsar-biodeg"),
)
SIZES = ("10", "20", "100", "200")
METHODS = ("downstream rows", "shared columns", "pseudo-features")
_UPSTREAM_ROWS, _TEST_ROWS, _TARGET = 1000, 400, "(target)"


def transfer(run: Run, task: Task) -> Figures:
    """Return each classifier's AUC, with as many downstream rows as the case says."""
    train, test = _prepare(run, task)
    X, X_test = train.drop(columns=_TARGET), test.drop(columns=_TARGET)
    numbers, figures = Numbers(X, infer_kinds(X, None)), {}
    for title in CLASSICAL:
        model = classifier(title, run.model, task.seed).fit(numbers.standardized(X), train[_TARGET])
        chances = model.predict_proba(numbers.standardized(X_test))
        figures[title, "auc"] = score(test[_TARGET].to_numpy(), chances)
    return figures


def _prepare(run: Run, task: Task) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return training and test rows, with the columns dealt out as shared, up and down ones."""
    (table, y), rng = run.xy(task.table), np.random.default_rng(task.seed)
    dealt = rng.permutation(table.columns).tolist()
    shared, table = [*dealt[::3], _TARGET], table.assign(**{_TARGET: y})
    own = random_rows(y, allocate(int(task.case), np.bincount(y), "proportional", 1), rng)
    test, rest = np.split(rng.permutation(np.setdiff1d(range(len(y)), own)), [_TEST_ROWS])
    upstream = table.iloc[rest[:_UPSTREAM_ROWS]][shared + dealt[1::3]]
    downstream, unseen = (table.iloc[rows][shared + dealt[2::3]] for rows in (own, test))
    if task.method == "downstream rows":
        return downstream, unseen
    if task.method == "shared columns":
        return pd.concat([upstream[shared], downstream[shared]]), unseen[shared]
    imputer = TabPFGenImputer(model=run.model, verbose=False)
    pseudo = PseudoFeatures(imputer, random_state=task.seed)
    return pd.concat(pseudo.fit_transform(upstream, downstream, _TARGET)), pseudo.transform(unseen)
