"""Histograms and trajectories as SVG images, drawn without pyplot."""

import warnings
from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tabpfgen.evaluation.bins import Axis, Histogram
from tabpfgen.evaluation.histories import Course

REAL, SYNTHETIC = "#9db4cc", "#d1590a"
_LABEL_LENGTH = 16
_STYLE = {
    # The browser draws the text, so it may be in any script, and "$x$" is not a formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "tabpfgen",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
}


def draw(counted: Histogram | Course) -> str:
    """Return the plot as a data URL."""
    image = BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        if isinstance(counted, Course):
            figure = _draw_course(counted)
        else:
            figure = _draw_column(counted) if len(counted.axes) == 1 else _draw_pair(counted)
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()


def _draw_course(course: Course) -> Figure:
    figure, turns = Figure((3.6, 2.2)), np.arange(course.real.shape[1]) + 1
    plot = figure.add_axes((0.17, 0.2, 0.78, 0.75))
    plot.plot(turns, course.real.T, color=REAL, linewidth=3)
    plot.plot(turns, course.synthetic.T, color=SYNTHETIC, linewidth=1.2)
    plot.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    plot.set_xlabel("A person's rows, in order")
    return figure


def _draw_column(histogram: Histogram) -> Figure:
    (axis,), figure = histogram.axes, Figure((3.6, 2.2))
    real, synthetic = np.nan_to_num(histogram.real), np.nan_to_num(histogram.synthetic)
    if axis.edges is not None:
        plot = figure.add_axes((0.13, 0.13, 0.78, 0.82))
        plot.stairs(real, fill=True, color=REAL)
        plot.stairs(synthetic, color=SYNTHETIC, linewidth=1.6)
        _label(plot.xaxis, axis, axis.size, 36)
        shares: Any = plot.yaxis
    else:
        n, left = _cells_in_use(histogram, 0), _margin(axis) / 3.6
        plot = figure.add_axes((left, 0.13, 0.95 - left, 0.82))
        plot.barh(np.arange(n) + 0.3, real[:n], 0.4, color=REAL)
        plot.barh(np.arange(n) + 0.7, synthetic[:n], 0.4, color=SYNTHETIC)
        plot.invert_yaxis()
        _label(plot.yaxis, axis, n)
        shares = plot.xaxis
    shares.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    shares.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _draw_pair(histogram: Histogram) -> Figure:
    (across, up), figure = histogram.axes, Figure((5.2, 3))
    n_across, n_up = _cells_in_use(histogram, 0), _cells_in_use(histogram, 1)
    plots = figure.subplots(1, 2, sharey=True)
    left, bottom = (_margin(up) + 0.25) / 5.2, (0.65 * _margin(across) + 0.35) / 3
    figure.subplots_adjust(left, bottom, 0.97, 0.91, wspace=0.12)
    tables = {"Real": histogram.real, "Synthetic": histogram.synthetic}
    norm = PowerNorm(0.5, 0, np.nanmax(list(tables.values())))
    for plot, (title, shares), colours in zip(
        plots, tables.items(), ("Blues", "Oranges"), strict=True
    ):
        plot.pcolormesh(shares[:n_across, :n_up].T, cmap=colours, norm=norm)
        plot.set_title(title, fontsize=9)
        _label(plot.xaxis, across, n_across, rotation=40, ha="right", rotation_mode="anchor")
    _label(plots[0].yaxis, up, n_up)
    figure.supxlabel(_shorten(across.name, 50), fontsize=9, x=(left + 0.97) / 2)
    plots[0].set_ylabel(_shorten(up.name, 28))
    return figure


def _cells_in_use(histogram: Histogram, dimension: int) -> int:
    """Count an axis's cells, without that of the other categories if it is empty."""
    axis = histogram.axes[dimension]
    last = [shares.take(-1, dimension) for shares in (histogram.real, histogram.synthetic)]
    return axis.size - int(axis.edges is None and np.isnan(np.array(last)).all())


def _label(line: Any, axis: Axis, n_cells: int, room: int | None = None, **text: Any) -> None:
    """Name the cells, or as many of the edges as fit in `room` characters."""
    labels = [_shorten(label) for label in axis.labels]
    if axis.edges is None:
        line.set_ticks(np.arange(n_cells) + 0.5, labels[:n_cells], **text)
    else:
        fitting = 5 if room is None else min(room // (max(map(len, labels)) + 1), 7)
        step = -(-len(labels) // fitting)
        line.set_ticks(range(0, len(labels), step), labels[::step], **text)


def _margin(axis: Axis) -> float:
    """Return the inches that an axis's labels take up."""
    return 0.2 + 0.08 * max(len(_shorten(label)) for label in axis.labels)


def _shorten(text: str, length: int = _LABEL_LENGTH) -> str:
    # Control characters are not allowed in SVG.
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else text[: length - 1] + "…"
