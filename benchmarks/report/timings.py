"""Tables of seconds and memory."""

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.experiments.jobs import COMMANDS
from benchmarks.methods import DEFAULT
from benchmarks.report import markdown
from benchmarks.report.markdown import amount
from benchmarks.report.selection import means


def peers(rows: pd.DataFrame) -> str:
    """Set our seconds beside the faster peer's."""
    seconds = means(rows, "table", "model")
    ours = seconds.pop(DEFAULT)
    faster = seconds.min(axis=1)
    each = pd.DataFrame({DEFAULT: ours, "The faster peer": faster})
    is_paper = each.index.isin(tables.PAPER)
    groups = each.groupby(np.where(is_paper, f"{is_paper.sum()} paper tables", each.index))
    ratios = (faster / ours).groupby(groups.ngroup())
    cells = groups.sum().assign(Ratio=lambda sums: sums["The faster peer"] / sums[DEFAULT])
    cells["Lowest"], cells["Highest"] = ratios.min().to_numpy(), ratios.max().to_numpy()
    return markdown.table(cells.map(amount), "Seconds")


def published(rows: pd.DataFrame) -> str:
    """Set our step and our two ways of making rows beside the stock step and the published loop."""
    s = means(rows, "table", "measure")
    s.loc["together"] = s.sum()
    cells = {
        "Stock step": s["stock_step"].map(amount),
        "Our step": _with_ratio(s["our_step"], s["stock_step"]),
        "Published loop": s["published_loop"].map(amount),
        "Replacer": _with_ratio(s["replacer"], s["published_loop"]),
        "Augmenter": _with_ratio(s["chains"], s["published_loop"]),
    }
    return markdown.table(pd.DataFrame(cells), "Seconds (times as fast)")


def _with_ratio(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    return ours.map(amount) + " (" + (theirs / ours).map(amount) + ")"


def commands(rows: pd.DataFrame) -> str:
    """Give each job's seconds in a warm process and as a command."""
    return _pairs(rows, ("python", "command"), "{} / {}", "Python / command")


def devices(rows: pd.DataFrame) -> str:
    """Give each job's seconds with TabPFN on the CPU and on the GPU."""
    return _pairs(rows.assign(method=rows["model"]), ("CPU", "GPU"), "{} / {}", "CPU / GPU")


def growth(rows: pd.DataFrame) -> str:
    """Give each job's seconds and peak memory by the table's shape."""
    return _pairs(rows, ("seconds", "gib"), "{} ({})", "Seconds (GiB)")


def _pairs(rows: pd.DataFrame, measures: tuple[str, str], form: str, corner: str) -> str:
    values = means(rows, ["method", "table"], "measure")[list(measures)].map(amount)
    cells = values.agg(lambda pair: form.format(*pair), axis=1).unstack()
    jobs = [job for job in (*COMMANDS, *rows["method"]) if job in cells.index]
    # Made-up tables are named by their shapes, and go by width and then by length.
    names = sorted(cells, key=lambda name: [int(n) for n in name.split()[::-1] if n.isdigit()])
    return markdown.table(cells.loc[list(dict.fromkeys(jobs)), names], corner)
