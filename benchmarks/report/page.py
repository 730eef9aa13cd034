"""The report's sections, written as a page of their own or into the docs."""

import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks import results, settings, tables
from benchmarks.methods import DEFAULT, REAL
from benchmarks.report import markdown, other_jobs, plots, rankings, timings, tuning
from benchmarks.report.selection import everywhere, pick

_HEADLINE_METHODS = (REAL, "class weights", "SMOTE", "CTGAN", "TVAE", "ARF", DEFAULT)
_BLOCK = re.compile(r"(<!-- (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


class Section(NamedTuple):
    """How to lay out some rows, and which: as for `pick`, with `group` for a kind of table."""

    lay_out: Callable[[pd.DataFrame], str]
    wanted: dict[str, Any]


def _section(lay_out: Callable[[pd.DataFrame], str], experiments: str, **wanted: Any) -> Section:
    return Section(lay_out, {"experiment": experiments.split(), **wanted})


def _headline(rows: pd.DataFrame) -> str:
    """Give the few columns that the README shows."""
    columns = {
        "Balanced: average precision": ("balance", "XGBoost", "average_precision"),
        "Balanced: balanced accuracy": ("balance", "XGBoost", "balanced_accuracy"),
        "Doubled: AUC": ("augment", "XGBoost", "auc"),
        "Replaced: AUC": ("replace", "XGBoost", "auc"),
        "Replaced: membership attack": ("privacy", "", "membership"),
    }
    cells = {}
    for title, (experiment, model, measure) in columns.items():
        own = everywhere(pick(rows, experiment=experiment, model=model, measure=measure))
        cells[title] = own.groupby("method")["value"].mean().map(markdown.number)
    return markdown.table(pd.DataFrame(cells).reindex(_HEADLINE_METHODS), "XGBoost")


SECTIONS = {
    "Balancing": _section(rankings.by_model, "balance", group=""),
    "Balancing mixed tables": _section(rankings.by_model, "balance", group="mixed"),
    "Doubling": _section(rankings.by_model, "augment", case=""),
    "Beside tuning": _section(tuning.classifiers, "tuning"),
    "Quantities": _section(tuning.regressors, "quantities"),
    "Augmenting a few rows": _section(rankings.small, "small"),
    "Replacing": _section(rankings.by_model, "replace"),
    "Privacy": _section(rankings.privacy, "privacy reference", group=""),
    "Privacy of mixed tables": _section(rankings.privacy, "privacy reference", group="mixed"),
    "Privacy of regression tables": _section(
        rankings.privacy, "privacy reference", group="regression"
    ),
    "Beside the diffusion models": _section(rankings.diffusion, "diffusion"),
    "Beside the paper": _section(rankings.beside_the_paper, "augment replace balance"),
    "Imputing": _section(other_jobs.impute, "impute"),
    "Borrowing rows": _section(other_jobs.borrow, "transfer"),
    "Summarizing": _section(other_jobs.summarize, "summarize"),
    "Sketches and columns": _section(other_jobs.grid, "grid"),
    "The checkpoint": _section(other_jobs.checkpoint, "checkpoint"),
    "The regressor": _section(other_jobs.regressor, "regressor"),
    "Beside TVAE and ARF": _section(timings.peers, "peers"),
    "Beside the published loop": _section(timings.published, "published"),
    "Commands": _section(timings.commands, "commands"),
    "With a GPU": _section(timings.devices, "devices"),
    "As tables grow": _section(timings.growth, "growth", case=settings.EVEN),
    "Balancing a rare class": _section(timings.growth, "growth", case=settings.RARE),
    "Sketching": _section(timings.growth, "growth", case=settings.HALF),
}


def sections(rows: pd.DataFrame, machine: dict[str, str]) -> dict[str, str]:
    """Return the text of each section that has rows."""
    texts = {"The run": "\n".join(f"- {key}: {value}" for key, value in machine.items())}
    figures = _figures(rows)
    for title, (lay_out, wanted) in SECTIONS.items():
        if len(own := pick(figures, **wanted)):
            texts[title] = lay_out(own)
    texts["What could not run"] = _failures(rows[rows["measure"] == results.FAILED])
    return {title: text for title, text in texts.items() if text}


def write_report(folder: Path) -> str:
    """Write `report.md` and its plots beside a run's results, and return the text."""
    rows, machine = _read(folder / "results.csv")
    parts = [f"## {title}\n\n{text}" for title, text in sections(rows, machine).items()]
    _plot(rows, folder)
    parts += [f"![]({name})" for name in plots.PLOTS if (folder / name).exists()]
    text = markdown.join("# Benchmark", *parts) + "\n"
    (folder / "report.md").write_text(text, encoding="utf-8")
    return text


def publish(folder: Path, root: Path) -> None:
    """Copy a full run's results into the docs, and rewrite the tables and plots from them."""
    rows, kept = results.read(folder / "results.csv"), root / "docs" / "results"
    text = rows.to_csv(index=False, lineterminator="\n")
    (kept / "results.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    (kept / "run.json").write_bytes((folder / "run.json").read_bytes())
    _plot(rows, kept)
    for page, text in published_pages(root).items():
        page.write_text(text, encoding="utf-8")


def published_pages(root: Path) -> dict[Path, str]:
    """Return the pages with each marked block as the published results give it."""
    rows, machine = _read(root / "docs" / "results" / "results.csv.gz")
    texts = sections(rows, machine) | {
        "Headline": _headline(pick(_figures(rows), group="", case=""))
    }
    return {
        page: _BLOCK.sub(
            lambda block: f"{block[1]}{texts[block[2]]}\n{block[3]}", page.read_text("utf-8")
        )
        for page in (root / "README.md", root / "docs" / "benchmarks.md")
    }


def _read(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    return results.read(path), json.loads(path.with_name("run.json").read_text("utf-8"))


def _figures(rows: pd.DataFrame) -> pd.DataFrame:
    groups = dict.fromkeys(tables.MIXED, "mixed") | dict.fromkeys(tables.REGRESSION, "regression")
    rows = rows[rows["measure"] != results.FAILED]
    return rows.assign(group=rows["table"].map(groups).fillna(""))


def _plot(rows: pd.DataFrame, folder: Path) -> None:
    if len(own := pick(_figures(rows), experiment="privacy", group="")):
        plots.draw(own, folder)


def _failures(rows: pd.DataFrame) -> str:
    lines = [
        f"- {method}, on {', '.join(own['table'].unique())}: {reason}"
        for (method, reason), own in rows.groupby(["method", "reason"])
    ]
    return "\n".join(lines) or "Every task ran."
