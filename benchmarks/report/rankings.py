"""Tables that rank the methods that make rows. Each function gets the rows of its section."""

import pandas as pd

from benchmarks import tables
from benchmarks.downstream import MODELS
from benchmarks.methods import DEFAULT, REAL
from benchmarks.report import markdown, quoted, statistics
from benchmarks.report.markdown import amount, number, with_margin
from benchmarks.report.selection import everywhere, means, pick, shared_by

SCORES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "balanced_accuracy": "Balanced accuracy",
    "brier": "Brier",
}
_PRIVACY = {
    "xgboost": "XGBoost",
    "linear": "Linear",
    "detection": "Detection",
    "membership": "Membership",
    "closer_to_train": "Closer to train",
    "reference_attack": "Reference attack",
}
_WITH_WORST = ("membership", "reference_attack")


def by_model(rows: pd.DataFrame) -> str:
    """Rank the methods for each downstream model, the first in full view."""
    complete = everywhere(rows)
    models = [model for model in MODELS if model in set(complete["model"])]
    texts = [_ranking(pick(complete, model=model), model) for model in models]
    others = map(markdown.folded, (f"With {model}" for model in models[1:]), texts[1:])
    aucs = pick(rows, measure="auc")
    return markdown.join(*texts[:1], *others, _on_fewer_tables(aucs, "model", "AUC"))


def _ranking(rows: pd.DataFrame, corner: str) -> str:
    cells = means(rows, "method", "measure")[list(SCORES)].rename(columns=SCORES).map(number)
    aucs = statistics.by_unit(pick(rows, measure="auc"))
    return markdown.table(cells.join(_standing(aucs)), corner)


def _standing(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean rank, and how our default compares with it."""
    cells = {"Rank": statistics.mean_ranks(scores).map("{:.1f}".format)}
    if DEFAULT in scores and scores.shape[1] > 1:
        leads = scores.drop(columns=DEFAULT).rsub(scores[DEFAULT], axis=0)
        cells |= {
            "Our lead": {name: with_margin(statistics.interval(d)) for name, d in leads.items()},
            "Ahead": (leads > 0).sum().map(lambda count: f"{count} of {len(leads)}"),
            "p": statistics.wilcoxon_holm(leads).map(_p_value),
        }
    return pd.DataFrame(cells)


def _p_value(p: float) -> str:
    return "<.001" if p < 0.001 else number(p)


def _on_fewer_tables(rows: pd.DataFrame, columns: str, what: str) -> str:
    """Set each method that ran on a part of the tables beside our default on that part."""
    cells = {}
    for method in rows["method"][~rows["method"].isin(everywhere(rows)["method"])].unique():
        if method != DEFAULT and len(pair := shared_by(rows, [method, DEFAULT])):
            both = means(pair, "method", columns).map(number)
            counts = {"Tables": pair["table"].nunique(), "Seeds": pair["seed"].nunique()}
            cells[method] = counts | dict(both.loc[method] + " / " + both.loc[DEFAULT])
    if not cells:
        return ""
    return markdown.table(pd.DataFrame(cells).T.rename(columns=_PRIVACY), f"{what}: theirs / ours")


def small(rows: pd.DataFrame) -> str:
    """Give the gains by the number of real rows. Every draw of every table is a unit."""
    rows = everywhere(pick(rows, measure="auc"))
    rows = rows.assign(table=rows["table"] + rows["seed"].astype(str))
    sizes = sorted(set(rows["case"]), key=int)
    cells = pd.concat({size: pd.DataFrame(_gains(pick(rows, case=size))) for size in sizes})
    return markdown.table(cells, "Rows", "Gain in AUC")


def _gains(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    columns = {}
    for model, own in rows.groupby("model", sort=False):
        aucs = statistics.by_unit(own)
        gains = aucs.drop(columns=REAL).sub(aucs[REAL], axis=0)
        columns[model] = {f"({REAL})": f"({number(aucs[REAL].mean())})"} | {
            method: with_margin(statistics.interval(gain)) for method, gain in gains.items()
        }
    return columns


def privacy(rows: pd.DataFrame) -> str:
    """Give what replaced tables keep and give away, and rank them by XGBoost's score."""
    halves = pick(rows, experiment="privacy")
    complete = pick(rows, method=set(everywhere(halves)["method"]))
    by_table = means(complete, ["method", "table"], "measure").groupby("method", sort=False)
    mean, worst = by_table.mean(), by_table.max()
    cells = mean[[measure for measure in _PRIVACY if measure in mean]].map(number)
    for measure in cells.columns.intersection(_WITH_WORST):
        cells[measure] += (" (" + worst[measure].map(number) + ")").replace(" ()", "")
    cells = cells.rename(columns=_PRIVACY).assign(Seconds=mean["seconds"].map(amount))
    standing = _standing(statistics.by_unit(pick(complete, measure="xgboost")))
    return markdown.join(
        markdown.table(cells.join(standing.filter(["Our lead", "p"])), "Method"),
        _on_fewer_tables(pick(halves, measure=_PRIVACY), "measure", "Score"),
    )


def diffusion(rows: pd.DataFrame) -> str:
    """Set our scores on the large tables beside the best quoted ones."""
    parts = {}
    for measure, title in {"detection_score": "Detection score", "auc": "AUC"}.items():
        ours = means(pick(rows, measure=measure), "method", "table")
        both = pd.concat([quoted.DIFFUSION[measure], ours])[list(ours)]
        parts[title] = both.assign(Mean=both.mean(axis=1)).map(number)
    seconds = means(pick(rows, measure="seconds"), "method", "table")
    parts["Seconds"] = seconds.assign(Mean=seconds.mean(axis=1)).map(amount)
    return markdown.table(pd.concat(parts), "Measure", "Method")


def beside_the_paper(rows: pd.DataFrame) -> str:
    """Set our mean AUC on the paper's tables beside its own."""
    parts = {}
    for experiment, theirs in {"augment": quoted.AUGMENT, "replace": quoted.REPLACE}.items():
        own = pick(rows, experiment=experiment, table=tables.PAPER, case="", measure="auc")
        if own["table"].nunique() == len(tables.PAPER):
            parts[experiment] = _beside(means(everywhere(own), "model", "method"), theirs).T
    if not parts:
        return ""
    own = pick(rows, experiment="balance", model="XGBoost", measure="auc")
    return markdown.join(
        markdown.table(pd.concat(parts), "Experiment", "Measured (quoted)"),
        markdown.table(_beside(means(own, "table", "method"), quoted.BALANCE), "Balancing"),
    )


def _beside(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    cells = ours.reindex_like(theirs).map(number) + " (" + theirs.map(number) + ")"
    return cells.map(str.strip)
