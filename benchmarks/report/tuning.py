"""Tables that set resampling beside tuning and weighing."""

import pandas as pd

from benchmarks import tables
from benchmarks.experiments.tuning import AUGMENT, BALANCE
from benchmarks.methods import DEFAULT, REAL
from benchmarks.report import markdown
from benchmarks.report.markdown import number
from benchmarks.report.selection import means, pick

_GROUPS = {
    "paper": tables.PAPER,
    "imbalanced": tables.IMBALANCED,
    "mixed": tables.MIXED,
    "binary mixed": tables.MIXED_BINARY,
}
_JOBS = {AUGMENT: "augmented", BALANCE: "balanced"}


def classifiers(rows: pd.DataFrame) -> str:
    """Give AUC and average precision on each group of tables, for the methods that ran on all."""
    rows = _titled(rows.replace({"method": {"SMOTENC": "SMOTE"}}))
    parts = {}
    for group, names in _GROUPS.items():
        own = pick(rows, table=names)
        own = own[own.groupby(["method", "model"])["table"].transform("nunique") == len(names)]
        if len(own):
            parts[group] = _pairs(own, "auc", "average_precision")
    return markdown.table(pd.concat(parts), "Tables", "Rows") if parts else ""


def regressors(rows: pd.DataFrame) -> str:
    """Give R² and the error on rare high targets, and each table's gain from augmenting."""
    rows = _titled(rows)
    r2 = means(pick(rows, measure="r2"), ["method", "table"], "model")
    gains = r2.loc[f"{DEFAULT}, augmented"] - r2.loc[REAL]
    return markdown.join(
        markdown.table(_pairs(rows, "r2", "tail"), "R² / tail error"),
        markdown.folded(
            "Gain in R² from augmenting, by table",
            markdown.table(gains.sort_index().map(number, sign="+"), "Table"),
        ),
    )


def _titled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(method=rows["method"] + (", " + rows["case"].map(_JOBS)).fillna(""))


def _pairs(rows: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    left, right = (
        means(pick(rows, measure=measure), "method", "model").map(number)
        for measure in (first, second)
    )
    return (left + " / " + right).replace(" / ", "")
