"""The counts behind the plots. No label, cell or end of an axis rests on only a few people."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.evaluation.tables import Tables, take

MAX_COLUMNS, _MAX_PAIRS = 24, 6
_CATEGORIES, _BINS, _PAIR_BINS = 8, 20, 8
_RANKING_ROWS = 20_000


@dataclass(frozen=True)
class Axis:
    """A column cut into cells: `values` one by one and then the rest, or else at `edges`.

    The outer cells reach beyond their edges. `labels` names each cell, or each edge.
    """

    name: str
    labels: list[str]
    values: Floats | None = None
    edges: Floats | None = None

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self.labels) - (self.edges is not None)

    def cells(self, x: Floats) -> Ints:
        """Return the cell of each value. That of a missing one means nothing."""
        if self.edges is not None:
            return np.searchsorted(self.edges[1:-1], x, side="right")
        places = pd.Index(self.values).get_indexer(x)
        return np.where(places < 0, self.size - 1, places)


@dataclass(frozen=True)
class Histogram:
    """The share of each table's rows in the cells of one or two axes. A hidden cell is NaN."""

    axes: list[Axis]
    real: Floats
    synthetic: Floats
    missing: tuple[float, float]


def count_for_plots(tables: Tables, min_count: int, rng: np.random.Generator) -> list[Histogram]:
    """Count the target, the columns that differ most, and their most related pairs."""
    real, synthetic = (take(rows, _RANKING_ROWS, rng) for rows in (tables.real, tables.synthetic))
    coarse = {
        j: axis
        for j in range(len(tables.columns))
        if (axis := _axis(tables, j, _PAIR_BINS, min_count))
    }

    def unlikeness(j: int) -> float:
        own, other = (_count({j: coarse[j]}, rows) / len(rows) for rows in (real, synthetic))
        return np.inf if j == tables.target else float(np.abs(own - other).sum())

    def relation(pair: dict[int, Axis]) -> float:
        return max(_dependence(_count(pair, rows)) for rows in (real, synthetic))

    shown = sorted(sorted(coarse, key=unlikeness, reverse=True)[:MAX_COLUMNS])
    singles = [{j: _axis(tables, j, _BINS, min_count) or coarse[j]} for j in shown]
    pairs = [{i: coarse[i], j: coarse[j]} for i in shown for j in shown if i < j]
    pairs = sorted(pairs, key=relation, reverse=True)[:_MAX_PAIRS]
    found = [_histogram(tables, axes, min_count) for axes in singles + pairs]
    return [histogram for histogram in found if np.nansum(histogram.real)]


def _axis(tables: Tables, j: int, n_bins: int, min_count: int) -> Axis | None:
    from matplotlib.ticker import MaxNLocator

    column, cells = tables.columns[j], pd.Series(tables.real[:, j], tables.real_people).dropna()
    ends = cells.groupby(level=0).agg(["min", "max"])
    if len(ends) < 2 * min_count:
        return None
    tail = max(min_count, len(ends) // 100)
    low, high = np.sort(ends["min"])[tail - 1], np.sort(ends["max"])[-tail]

    def write(value: float) -> str:
        if column.levels is not None:
            return column.levels[int(value)]
        if column.is_date:
            unit = "D" if high - low > 10 * 86_400 else "m"
            return str(np.datetime64(int(value), "s").astype(f"datetime64[{unit}]"))
        return f"{value + 0.0:.10g}"

    holders = pd.DataFrame({"person": cells.index, "value": cells.to_numpy()}).drop_duplicates()
    values, counts = np.unique(holders["value"], return_counts=True)
    if column.levels is not None or len(values) <= _CATEGORIES or low == high:
        common = np.argsort(-counts, kind="stable")[:_CATEGORIES]
        values = values[np.sort(common[counts[common] >= min_count])]
        labels = [*map(write, values), "(other)"]
        return Axis(str(column.name), labels, values) if len(values) else None
    # Round edges, taken from well inside the range, give no extreme value away.
    is_whole = bool((values % 1 == 0).all())
    locator = MaxNLocator(n_bins, steps=[1, 2, 5, 10], integer=is_whole)
    edges = np.asarray(locator.tick_values(low, high + is_whole / 2))
    return Axis(str(column.name), [*map(write, edges)], edges=edges)


def _cells(axes: dict[int, Axis], rows: Floats) -> Ints:
    """Return each row's cell, counted through all the axes, or -1 if it lacks a value."""
    x = rows[:, list(axes)]
    cells = [axis.cells(own) for axis, own in zip(axes.values(), x.T, strict=True)]
    flat = np.ravel_multi_index(cells, [axis.size for axis in axes.values()])
    return np.where(np.isnan(x).any(axis=1), -1, flat)


def _count(axes: dict[int, Axis], rows: Floats) -> Floats:
    cells, shape = _cells(axes, rows), [axis.size for axis in axes.values()]
    return np.bincount(cells[cells >= 0], minlength=math.prod(shape)).reshape(shape).astype(float)


def _dependence(counts: Floats) -> float:
    """Return the share of rows that would have to move to make two columns independent."""
    joint = counts / max(float(counts.sum()), 1)
    return float(np.abs(joint - np.outer(joint.sum(1), joint.sum(0))).sum() / 2)


def _histogram(tables: Tables, axes: dict[int, Axis], min_count: int) -> Histogram:
    first, *others = axes.values()
    shape = [axis.size for axis in axes.values()]
    groups: Ints = np.arange(math.prod(shape))
    if first.edges is not None and not others:
        groups = _merge(_cells(axes, tables.real), tables.real_people, first.size, min_count)
    # Rows that lack a value make one more group.
    groups = np.r_[groups, groups.max() + 1]
    widths, shares = np.bincount(groups), []
    # The synthetic rows may be copies, of people whose key was dropped, so thin cells go there too.
    ratio = max(len(tables.synthetic) / len(tables.real), 1) if others else 1
    for rows, people, least_rows in (
        (tables.real, tables.real_people, min_count),
        (tables.synthetic, tables.synthetic_people, min_count * tables.rows_each * ratio),
    ):
        own = groups[_cells(axes, rows)]
        totals = np.bincount(own, minlength=len(widths))
        holders = np.bincount(
            np.unique(people * len(widths) + own) % len(widths), None, len(widths)
        )
        is_shown = (holders >= min_count) & (totals >= least_rows)
        shares.append((np.where(is_shown, totals, np.nan) / widths / len(rows))[groups])
    real, synthetic = shares
    missing = float(real[-1]), float(synthetic[-1])
    return Histogram(
        [first, *others], real[:-1].reshape(shape), synthetic[:-1].reshape(shape), missing
    )


def _merge(cells: Ints, people: Ints, n_cells: int, min_count: int) -> Ints:
    """Group neighbouring cells until each group holds enough people."""
    groups, start = np.zeros(n_cells, dtype=np.int64), 0
    for end in range(1, n_cells):
        sides = (cells >= start) & (cells < end), cells >= end
        if all(len(pd.unique(people[side])) >= min_count for side in sides):
            groups[end:], start = groups[end] + 1, end
    return groups
