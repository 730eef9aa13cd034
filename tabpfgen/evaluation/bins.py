"""The counts behind the plots. No label, cell or end of an axis rests on only a few real rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.evaluation.tables import MIN_COUNT, Tables, take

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
        """Return the cell of each value, none of which may be missing."""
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


def count_for_plots(tables: Tables, rng: np.random.Generator) -> list[Histogram]:
    """Count the target, the columns that differ most, and their most related pairs."""
    real, synthetic = (take(rows, _RANKING_ROWS, rng) for rows in (tables.real, tables.synthetic))
    coarse = {j: axis for j in range(len(tables.columns)) if (axis := _axis(tables, j, _PAIR_BINS))}

    def unlikeness(j: int) -> float:
        own, other = (_count({j: coarse[j]}, rows) / len(rows) for rows in (real, synthetic))
        return np.inf if j == tables.target else float(np.abs(own - other).sum())

    def relation(pair: dict[int, Axis]) -> float:
        return max(_dependence(_count(pair, rows)) for rows in (real, synthetic))

    shown = sorted(sorted(coarse, key=unlikeness, reverse=True)[:MAX_COLUMNS])
    singles = [{j: _axis(tables, j, _BINS) or coarse[j]} for j in shown]
    pairs = [{i: coarse[i], j: coarse[j]} for i in shown for j in shown if i < j]
    pairs = sorted(pairs, key=relation, reverse=True)[:_MAX_PAIRS]
    found = [_histogram(tables, axes) for axes in singles + pairs]
    return [histogram for histogram in found if np.nansum(histogram.real)]


def _axis(tables: Tables, j: int, n_bins: int) -> Axis | None:
    from matplotlib.ticker import MaxNLocator

    column, x = tables.columns[j], tables.real[:, j]
    x = np.sort(x[~np.isnan(x)])
    if len(x) < 2 * MIN_COUNT:
        return None

    def write(value: float) -> str:
        if column.levels is not None:
            return column.levels[int(value)]
        if column.is_date:
            unit = "D" if x[-MIN_COUNT] - x[MIN_COUNT - 1] > 10 * 86_400 else "m"
            return str(np.datetime64(int(value), "s").astype(f"datetime64[{unit}]"))
        return f"{value + 0.0:.10g}"

    values, counts = np.unique(x, return_counts=True)
    tail = max(MIN_COUNT, len(x) // 100)
    low, high = x[tail - 1], x[-tail]
    if column.levels is not None or len(values) <= _CATEGORIES or low == high:
        common = np.argsort(-counts, kind="stable")[:_CATEGORIES]
        values = values[np.sort(common[counts[common] >= MIN_COUNT])]
        labels = [*map(write, values), "(other)"]
        return Axis(str(column.name), labels, values) if len(values) else None
    # Round edges, taken from well inside the range, give no extreme value away.
    is_whole = bool((values % 1 == 0).all())
    locator = MaxNLocator(n_bins, steps=[1, 2, 5, 10], integer=is_whole)
    edges = np.asarray(locator.tick_values(low, high + is_whole / 2))
    return Axis(str(column.name), [*map(write, edges)], edges=edges)


def _count(axes: dict[int, Axis], rows: Floats) -> Floats:
    x = rows[:, list(axes)]
    x, shape = x[~np.isnan(x).any(axis=1)], [axis.size for axis in axes.values()]
    cells = [axis.cells(own) for axis, own in zip(axes.values(), x.T, strict=True)]
    counts = np.bincount(np.ravel_multi_index(cells, shape), minlength=np.prod(shape))
    return counts.reshape(shape).astype(float)


def _dependence(counts: Floats) -> float:
    """Return the share of rows that would have to move to make two columns independent."""
    joint = counts / max(counts.sum(), 1)
    return float(np.abs(joint - np.outer(joint.sum(1), joint.sum(0))).sum() / 2)


def _histogram(tables: Tables, axes: dict[int, Axis]) -> Histogram:
    counts = [_count(axes, rows) for rows in (tables.real, tables.synthetic)]
    first, *others = axes.values()
    is_merged = first.edges is not None and not others
    groups = _merge(counts[0]) if is_merged else np.arange(counts[0].size)
    shares, missing = [], []
    for own, rows in zip(counts, (tables.real, tables.synthetic), strict=True):
        # The synthetic rows may be copies, so their thin cells are hidden too.
        least = MIN_COUNT * max(len(rows) / len(tables.real), 1) if others else MIN_COUNT
        totals = np.bincount(groups, own.ravel())
        spread = np.where(totals < least, np.nan, totals) / np.bincount(groups) / len(rows)
        shares.append(spread[groups].reshape(own.shape))
        absent = len(rows) - own.sum()
        missing.append(absent / len(rows) if absent >= MIN_COUNT else np.nan)
    return Histogram([first, *others], shares[0], shares[1], (missing[0], missing[1]))


def _merge(counts: Floats) -> Ints:
    """Group neighbouring cells until each group holds enough rows."""
    groups, group, held = np.empty(len(counts), dtype=np.int64), 0, 0.0
    for cell, count in enumerate(counts):
        groups[cell], held = group, held + count
        if held >= MIN_COUNT and counts[cell + 1 :].sum() >= MIN_COUNT:
            group, held = group + 1, 0.0
    return groups
