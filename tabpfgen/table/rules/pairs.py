"""The search among pairs of numbers or dates: orders, and equal cells in a part of the rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.constraints import Below, Formula
from tabpfgen.table.expressions import quote
from tabpfgen.table.rules.evidence import DIRTY, Sample, is_tight

# All pairs are compared in a few rows, and at most so many of them then in all rows.
_SCREEN_CELLS, _SCREEN_ROWS, _MAX_TRIED = 20_000_000, (40, 1000), 400
# An order that fails in more rows than this share, where columns are shuffled, is worth a step.
_AT_RISK = 0.02
# Equal cells are a rule from this share of the rows, and this many times what close cells explain.
_PART, _EXCESS = 0.02, 4
# A column is modelled as a copy of at most this many others.
_MAX_SOURCES = 3
# A column with up to this many values is a score, whose cells are often equal to another's.
_FEW_VALUES = 30


def find_pairs(sample: Sample, inputs: Mapping[int, list[int]]) -> list[Below | Formula]:
    """Return the orders and partial equalities. `inputs` are those of the computed columns."""
    groups: dict[tuple[bool, bool], list[int]] = {}
    for j in np.flatnonzero(sample.is_number).tolist():
        # A column that is another in other units adds nothing.
        if (own := sample.columns[j].quantities) is not None and len(inputs.get(j, ())) != 1:
            groups.setdefault((own.is_date, own.is_timed and not own.is_date), []).append(j)
    found: list[Below | Formula] = []
    for places in (np.array(group) for group in groups.values() if len(group) > 1):
        x = sample.x[: np.clip(_SCREEN_CELLS // len(places) ** 2, *_SCREEN_ROWS), places]
        above, by_chance, equal = (np.zeros((len(places),) * 2, dtype=np.int16) for _ in range(3))
        size = max(1_000_000 // len(places) ** 2, 1)
        for start in range(0, len(x), size):
            rows = x[start : start + size]
            others = np.take(x, np.arange(len(rows)) + start + 1, axis=0, mode="wrap")
            above += (rows[:, :, None] > rows[:, None]).sum(0, dtype=np.int16)
            by_chance += (rows[:, :, None] > others[:, None]).sum(0, dtype=np.int16)
            equal += (np.where(rows == 0, np.nan, rows)[:, :, None] == rows[:, None]).sum(0, "i2")
        is_likely = (above <= 1 + 2 * DIRTY * len(x)) & (by_chance > 4 * above)
        found += _orders(sample, _best(places, is_likely * by_chance), inputs)
        is_varied = sample.n_values[places] > _FEW_VALUES
        equal *= np.outer(is_varied, is_varied) & (equal > _PART * len(x) / 2)
        found += _equalities(sample, _best(places, np.triu(equal)), inputs)
    return found


def _best(places: Ints, scores: Ints) -> list[tuple[int, int]]:
    np.fill_diagonal(scores, 0)
    first, second = scores.nonzero()
    order = np.argsort(-scores[first, second], kind="stable")[:_MAX_TRIED]
    return list(zip(places[first[order]].tolist(), places[second[order]].tolist(), strict=True))


def _orders(
    sample: Sample, pairs: list[tuple[int, int]], inputs: Mapping[int, list[int]]
) -> Iterator[Below]:
    """Yield the orders that hold, the closest first, but none that follows from others."""
    held: dict[tuple[int, int], tuple[float, bool]] = {}
    for low, high in pairs:
        lows, highs = sample.x[:, low], sample.x[:, high]
        # Zeros go together whatever the columns measure.
        rows = ~np.isnan(lows + highs) & ((lows != 0) | (highs != 0))
        if low in inputs.get(high, ()) or high in inputs.get(low, ()) or not rows.any():
            continue
        lows, highs, gaps = lows[rows], highs[rows], (highs - lows)[rows]
        wrong, chance = (gaps < 0).mean(), np.sort(highs).searchsorted(lows).mean() / len(gaps)
        if wrong > min(DIRTY, chance / 10) or chance < _AT_RISK or not (gaps > 0).any():
            continue
        n_rows, n_tried = sample.count(rows, [low, high]), len(sample.usable) ** 2
        if not sample.is_beyond_chance(n_rows, 1 - wrong, 1 - chance, n_tried):
            continue
        # Gaps between skewed columns crowd at 0 only because small numbers do.
        shares = gaps / (np.abs(lows) + np.abs(highs))
        # Between scores of a few values, a rare step down is a tail and no dirt.
        if wrong and sample.n_values[[low, high]].max() <= _FEW_VALUES:
            continue
        if sample.columns[low].is_date or _has_wall(shares, is_tight(gaps, lows)):
            # It is strict if many rows are one step from being equal, and none is.
            is_strict = (gaps == sample.columns[low].step).sum() > 9
            is_strict &= not (sample.x[:, low] == sample.x[:, high]).any()
            held[low, high] = float(np.abs(gaps).mean() / (lows.std() + 1e-300)), bool(is_strict)
    is_complete = ~sample.missing.any(0)
    for (low, high), (_, is_strict) in sorted(held.items(), key=lambda item: item[1]):
        between = (k for first, k in held if first == low and (k, high) in held)
        if not any(is_complete[k] for k in between):
            yield Below(sample.name(low), sample.name(high), is_strict)


def _has_wall(gaps: Floats, is_tight: bool) -> bool:
    """Whether the gaps end at 0 where a tail would go on, as it does between related columns."""
    tenth, third = np.quantile(wide := gaps[gaps > 0], [0.1, 0.3])
    # An exponential tail thins threefold over the distance between those two quantiles.
    expected = len(wide) / 10 * 3 ** -(tenth / (third - tenth) if third > tenth else 0)
    n_equal = (gaps == 0).sum()
    if not (gaps < 0).any():
        return bool(is_tight or expected > 0.5 or n_equal > 9)
    # A few rows are dirty if they lie no closer to the wall than the others do.
    n_near, n_wrong = ((gaps < 0) & (gaps >= -tenth)).sum(), (gaps < 0).sum()
    return bool(expected > max(12 * n_near, 3 * n_wrong) or n_equal > 30 * n_wrong)


def _equalities(
    sample: Sample, pairs: list[tuple[int, int]], inputs: Mapping[int, list[int]]
) -> Iterator[Formula]:
    """Yield the pairs that are equal far more often than they are one step apart."""
    copied: dict[int, list[Floats]] = {}
    for pair in pairs:
        # The column that has more values of its own is the likelier source.
        source, j = sorted(pair, key=lambda k: (k not in inputs, -sample.n_values[k]))
        first, second = sample.x[:, source], sample.x[:, j]
        earlier = copied.get(j, [])
        rows = ~np.isnan(first + second) & (first != 0) & ~np.any(earlier, axis=0)
        if j in inputs or j in inputs.get(source, ()) or len(earlier) == _MAX_SOURCES:
            continue
        is_equal = rows & (first == second)
        if not _PART * len(rows) <= is_equal.sum() or len(np.unique(first[is_equal])) < 10:
            continue
        step = max(sample.columns[j].step, sample.columns[source].step)
        is_close = rows & ~is_equal & (np.abs(first - second) <= 2.01 * step)
        chance = max(is_close.sum() / 2, (first[rows] == np.roll(second[rows], 1)).sum())
        share, chance = is_equal.sum() / rows.sum(), _EXCESS * (chance + 1) / rows.sum()
        n_rows = sample.count(is_equal, pair) / share
        if chance < 1 and sample.is_beyond_chance(n_rows, share, chance, len(sample.usable) ** 2):
            copied.setdefault(j, []).append(is_equal)
            yield Formula(f"{quote(sample.name(j))} = {quote(sample.name(source))}", partial=True)
