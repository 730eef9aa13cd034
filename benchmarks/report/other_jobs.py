"""Tables for imputing, borrowing rows and summarizing, and the checkpoint's own score."""

import pandas as pd

from benchmarks import tables
from benchmarks.downstream import CLASSICAL
from benchmarks.experiments import imputing, summaries, transfer
from benchmarks.experiments.checkpoints import COVERAGE
from benchmarks.methods import DEFAULT
from benchmarks.peers import imputers
from benchmarks.report import markdown
from benchmarks.report.markdown import amount, number
from benchmarks.report.selection import means, pick

_ERRORS = {"nrmse": "Error of numbers", "category_error": "Wrong categories", "coverage": "Covered"}
_GROUPS = {"paper": tables.PAPER, "mixed": tables.MIXED, "imbalanced": tables.SKEWED}


def impute(rows: pd.DataFrame) -> str:
    """Give each imputer's errors under both ways of removing cells."""
    first, second = (
        means(pick(rows, case=case, measure=_ERRORS), "method", "measure").map(number)
        for case in imputing.MECHANISMS
    )
    cells = (first + " / " + second).replace(" / ", "").filter(_ERRORS).rename(columns=_ERRORS)
    seconds = means(rows, "method", "measure")["seconds"].map(amount)
    cells = cells.assign(Seconds=seconds).filter([*imputers.NAMES, DEFAULT], axis=0)
    return markdown.table(cells, "Imputer")


def borrow(rows: pd.DataFrame) -> str:
    """Give the AUC by the number of downstream rows."""
    cells = means(rows, ["model", "method"], "case").reindex(transfer.METHODS, level="method")
    cells = cells.filter(transfer.SIZES).add_suffix(" rows").map(number)
    return markdown.table(cells, "Classifier", "Trained on")


def summarize(rows: pd.DataFrame) -> str:
    """Give the mean accuracy of each model, and TabPFN's on each table."""
    rows = pick(rows, measure="accuracy")
    overall = means(rows, "model", "method").filter(summaries.SUMMARIES)
    each = means(pick(rows, model="TabPFN"), "table", "method").filter(summaries.SUMMARIES)
    return markdown.join(
        markdown.table(overall.map(number), "Accuracy"),
        markdown.folded("TabPFN by table", markdown.table(each.sort_index().map(number), "Table")),
    )


def grid(rows: pd.DataFrame) -> str:
    """Give the three models' accuracy for each sketch, allocation and reducer."""
    scores = means(pick(rows, measure="accuracy"), "method", "model")[list(summaries.MODELS)]
    cells = scores.map(number).agg(" / ".join, axis=1).filter(summaries.GRID)
    cells.index = cells.index.str.split("/", expand=True)
    return markdown.table(cells.unstack(sort=False), "Sketch", "Allocation")


def checkpoint(rows: pd.DataFrame) -> str:
    """Give each model's AUC on the real rows, and that of each table's best other model."""
    each = means(pick(rows, measure="auc"), "table", "model")
    each.insert(len(CLASSICAL), "best of the three", each[list(CLASSICAL)].max(axis=1))
    groups = {name: group for group, names in _GROUPS.items() for name in names}
    cells = each.groupby(lambda name: groups.get(name, "other")).mean()
    cells = cells.filter([*_GROUPS, "other"], axis=0)
    return markdown.table(cells.map(number, digits=4), "Mean AUC")


def regressor(rows: pd.DataFrame) -> str:
    """Give each model's R² on each table, and how often TabPFN's intervals hold."""
    cells = means(pick(rows, measure="r2"), "table", "model")
    cells["in its 90% interval"] = pick(rows, measure=COVERAGE).groupby("table")["value"].mean()
    return _with_mean(cells, "R²")


def _with_mean(cells: pd.DataFrame, corner: str) -> str:
    cells = pd.concat([cells.sort_index(), cells.mean().to_frame("**Mean**").T])
    return markdown.table(cells.map(number), corner)
