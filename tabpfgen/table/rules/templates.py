"""Formulas of a known shape, which no sum or product finds: times, logarithms and instalments.

Each is screened on a few rows. What passes is only a guess, for the whole sample to confirm.
"""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from tabpfgen.table.expressions import (
    DATE_PARTS,
    DAY_MINUTES,
    compute,
    find_zone,
    parse,
    quote,
    to_minutes,
)
from tabpfgen.table.rules.calendars import is_clock
from tabpfgen.table.rules.evidence import Sample

# A column, those that it may be computed from, and the ways to write that.
type Guess = tuple[int, list[int], list[str]]

# These bound the work: the rows of a screen, and the columns that are tried in each role.
_SCREEN_ROWS, _MAX_TIMES, _MAX_LOAN_COLUMNS = 50, 8, 20
# A logarithm has at least two decimals.
_LOG_ERROR = 0.006


def guess_formulas(sample: Sample, numbers: list[int], flags: list[int]) -> Iterator[Guess]:
    """Yield the formulas that the first rows meet. `flags` are numbers with two values."""
    dates = [j for j in numbers if sample.columns[j].is_date]
    is_whole = np.nansum(sample.x[:_SCREEN_ROWS] % 1, axis=0) == 0
    whole = [j for j in numbers if is_whole[j] and j not in dates]
    for date in dates[:_MAX_TIMES]:
        yield from _date_parts(sample, date, whole)
    yield from _clocks(sample, whole)
    yield from _logarithms(sample, numbers)
    yield from _instalments(sample, numbers, whole + flags)


def _date_parts(sample: Sample, date: int, whole: list[int]) -> Iterator[Guess]:
    head, column, name = sample.x[:_SCREEN_ROWS], sample.columns[date], sample.name(date)
    zone = getattr(column.quantities, "zone", None)
    zones = [] if zone is None or column.step >= 1 else [str(zone)]
    for j in (j for j in whole if sample.lows[j] >= 0 and sample.highs[j] < 24):
        days, hours = head[~np.isnan(head[:, [date, j]]).any(1)][:, [date, j]].T
        zones += filter(None, [find_zone(days, hours)])
    for part, suffix in product(DATE_PARTS, [*zones[:1], None]):
        text = f"{part}({quote(name)}{f', {suffix!r}' if suffix else ''})"
        try:
            values = compute(parse(f"`` = {text}")[1], {str(name): head[:, date]})
        except ValueError:  # The zone has no name.
            continue
        for shift in (0, 1) if part == "weekday" else (0,):
            agree = (head[:, whole] == values[:, None] + shift).mean(0) > 0.5
            for j in np.array(whole, dtype=int)[agree].tolist():
                yield j, [date], [text + " + 1" * shift]


def _clocks(sample: Sample, whole: list[int]) -> Iterator[Guess]:
    """Yield the times of day that are another plus some minutes."""
    head = sample.x[:_SCREEN_ROWS]
    clocks = [j for j in whole if 500 < sample.highs[j] <= 2400 and is_clock(sample.x[:, j])]
    clocks = sorted(clocks[:_MAX_TIMES], key=lambda j: -sample.n_values[j])
    for j, start in permutations(clocks, 2):
        gaps = to_minutes(head[:, [j]]) - to_minutes(head[:, [start]]) - head[:, whole]
        for k in np.array(whole)[(gaps % DAY_MINUTES == 0).mean(0) > 0.5].tolist():
            first, minutes = quote(sample.name(start)), quote(sample.name(k))
            yield j, [start, k], [f"clock(minutes({first}) + {minutes})"]


def _logarithms(sample: Sample, numbers: list[int]) -> Iterator[Guess]:
    head = sample.x[:_SCREEN_ROWS, numbers]
    sizes = np.fmax.reduce(np.abs(head))
    small = np.flatnonzero((sizes > 0.5) & (sizes < 30))
    for text, logs in (("log({})", np.log(head)), ("log({} + 1)", np.log1p(head))):
        # Each row rules out nearly all the pairs that are left.
        first, second = np.nonzero(~(np.abs(head[0, small, None] - logs[0]) > _LOG_ERROR))
        first = small[first]
        for cells, own in zip(head[1:4], logs[1:4], strict=True):
            is_left = ~(np.abs(cells[first] - own[second]) > _LOG_ERROR)
            first, second = first[is_left], second[is_left]
        misses = np.abs(head[:, first] - logs[:, second])
        is_met = (misses < _LOG_ERROR).sum(0) > (misses > _LOG_ERROR).sum(0).clip(3)
        for j, k in np.take(numbers, [first[is_met], second[is_met]]).T.tolist():
            yield j, [k], [text.format(quote(sample.name(k)))]


def _instalments(sample: Sample, numbers: list[int], whole: list[int]) -> Iterator[Guess]:
    """Yield the monthly payments of loans, at a yearly rate, over so many months or years."""
    lows, highs, n_values = sample.lows, sample.highs, sample.n_values
    lengths = [j for j in whole if lows[j] >= 1 and highs[j] <= 600 and n_values[j] <= 60]
    rates = [j for j in numbers if lows[j] >= 0 and highs[j] < 60 and j not in whole]
    amounts = [j for j in numbers if lows[j] > 0 and highs[j] > 100][: 2 * _MAX_LOAN_COLUMNS]
    head = sample.x[:5]
    ratios = head[:, amounts, None] / head[:, None, amounts]
    for length, rate in product(lengths[:_MAX_LOAN_COLUMNS], rates[:_MAX_LOAN_COLUMNS]):
        periods = 1200 if highs[rate] > 1 else 12
        for months in (1, 12) if highs[length] <= 50 else (1,):
            interest = head[:, rate, None, None] / periods
            factors = interest / (1 - (1 + interest) ** -(months * head[:, length, None, None]))
            for pair in np.argwhere((np.abs(ratios / factors - 1) < 0.005).sum(0) > 2):
                j, loan = (amounts[k] for k in pair)
                p, r, n = (quote(sample.name(k)) for k in (loan, rate, length))
                r, n = f"{r} / {periods}", f"-{n}" if months == 1 else f"(-12 * {n})"
                text = f"{p} * {r} / (1 - (1 + {r}) ** {n})"
                # Lenders often round up.
                yield j, [loan, rate, length], [text, f"{text} + {sample.columns[j].step / 2:g}"]
