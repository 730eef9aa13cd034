"""Utility against privacy, and against time."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.methods import DEFAULT, LEARNED, OURS
from benchmarks.peers import oversamplers
from benchmarks.report.selection import everywhere, means, shared_by

# Each plot's file, and the measure and the title of its horizontal axis.
PLOTS = {
    "utility-privacy.png": ("membership", "Membership attack's AUC (0.5 is chance)"),
    "utility-time.png": ("seconds", "Processor seconds to fit and sample"),
}
_KNOWN = (*OURS, *LEARNED, *oversamplers.NAMES)
_MARKERS = "os^vDP<>Xhp"


def draw(rows: pd.DataFrame, folder: Path) -> None:
    """Plot the methods that ran on all the tables, and beside them all methods where all ran."""
    panels = [everywhere(rows)]
    if panels[0]["method"].nunique() < rows["method"].nunique():
        panels.append(shared_by(rows, set(rows["method"])))
    panels = [panel for panel in panels if len(panel)]
    for name, (measure, title) in PLOTS.items() if panels else ():
        figure = Figure((2 + 4.5 * len(panels), 4.2), layout="constrained")
        for axes, panel in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
        ):
            _scatter(axes, panel, measure)
            axes.set_xlabel(title)
        figure.axes[0].set_ylabel("XGBoost's score, less that with real rows")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.savefig(folder / name, dpi=110)


def _scatter(axes: Axes, rows: pd.DataFrame, measure: str) -> None:
    for method, point in means(rows, "method", "measure").iterrows():
        place = _KNOWN.index(method)
        marker, size = ("*", 260) if method == DEFAULT else (_MARKERS[place % len(_MARKERS)], 55)
        axes.scatter(
            point[measure], point["xgboost"], size, f"C{place}", marker=marker, label=method
        )
    axes.axhline(0, color="grey", linewidth=0.7)
    axes.set_xscale("log" if measure == "seconds" else "linear")
    axes.set_title(f"Tables: {rows['table'].nunique()}, seeds: {rows['seed'].nunique()}")
    axes.spines[["top", "right"]].set_visible(False)
