"""The search for formulas: sums among the columns, and products as sums among their logarithms.

A column that the others nearly determine gets its terms by forward selection, and their weights by
least trimmed squares. What is believed is the simplest rounding of these that holds row by row.

References
----------
Rousseeuw and Van Driessen, Computing LTS regression for large data sets, DMKD 12 (2006).
"""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.constraints import Formula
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
from tabpfgen.table.rules.evidence import DIRTY, FINE_SHARE, Sample

# A column is tried if others leave less of its variance than this, plus what missing cells leave.
_UNEXPLAINED = 0.15
# The search ends after this many columns in a row without a formula.
_PATIENCE = 12
_MAX_TERMS, _MAX_FACTORS, _FIT_ROWS, _MAX_DATES = 60, 5, 600, 8
_FEW_VALUES = 50
# Up to this many columns, the search looks twice to see past wild cells.
_TRIMMED_COLUMNS = 200
# A column with this share of missing cells is tried again, as are those of so many patterns.
_GAPPED, _MAX_PATTERNS = 0.1, 6
# A formula that holds in this share of the rows, but not in nearly all, is a partial one.
_PART = 0.6
# Weights between units of time, which are preferred to any rounding.
_UNITS = np.array([1, 7, 24, 30.4375, 60, 365, 365.25, DAY_MINUTES, 86_400])


class _Fit(NamedTuple):
    """The weights of some columns and then of a constant, their standard errors, and the misfit."""

    terms: list[int]
    weights: Floats
    errors: Floats
    misfit: float


class Formulas:
    """`found` maps each computed column to its formula, and `inputs` to what that reads."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.columns = sample, sample.columns
        self.found: dict[int, Formula] = {}
        self.inputs: dict[int, list[int]] = {}
        names = [str(name) for name in self.columns.table.columns]
        self.places = {name: j for j, name in enumerate(names)}
        is_named = np.array([self.places[name] == j for j, name in enumerate(names)])
        self.numbers = np.flatnonzero(sample.is_number & is_named).tolist()
        flags = np.flatnonzero((sample.n_values == 2) & is_named).tolist()
        self.terms = self.numbers + [j for j in flags if self.columns[j].quantities is not None]
        self.dates = [j for j in self.numbers if self.columns[j].is_date]
        # About the median of each column's absolute values other than 0.
        ordered = np.sort(np.where(sample.x[:500] == 0, np.nan, np.abs(sample.x[:500])), axis=0)
        self.sizes = ordered[(ordered > 0).sum(0) // 2 % len(ordered), range(len(names))]
        self.sizes = np.nan_to_num(self.sizes, nan=1)
        if len(self.terms) > 1 and self.numbers:
            self._search_times()
            self._search_logs()
            self._search(self.terms, sample.x, is_product=False)
            logs = np.log(np.abs(sample.x))
            factors = [j for j in self.numbers if j not in self.dates]
            self._search(factors, np.where(np.isinf(logs), np.nan, logs), is_product=True)

    def _search_times(self) -> None:
        """Find the parts of dates, and times of day that are another plus some minutes."""
        x, low, high = self.sample.x, self.sample.sorted[0], np.fmax.reduce(self.sample.sorted)
        head, name = x[:50], lambda j: quote(self.sample.name(j))
        whole = [j for j in self.numbers if not np.nansum(head[:, j] % 1) and j not in self.dates]
        for date in self.dates[:_MAX_DATES]:
            zone = getattr(self.columns[date].quantities, "zone", None)
            zones = [] if zone is None or self.columns[date].step >= 1 else [str(zone)]
            for j in (j for j in whole if low[j] >= 0 and high[j] < 24):
                days, hours = head[~np.isnan(head[:, [date, j]]).any(1)][:, [date, j]].T
                zones += filter(None, [find_zone(days, hours)])
            for part, suffix in ((p, z) for p in DATE_PARTS for z in [*zones[:1], None]):
                text = f"{part}({name(date)}{f', {suffix!r}' if suffix else ''})"
                try:
                    values = compute(parse(f"`` = {text}")[1], self._read(head, [date]))
                except ValueError:  # The zone has no name.
                    continue
                for shift in (0, 1) if part == "weekday" else (0,):
                    agree = (head[:, whole] == values[:, None] + shift).mean(0) > 0.5
                    for j in np.array(whole, dtype=int)[agree].tolist():
                        self._accept(j, [date], [text + " + 1" * shift])
        clocks = [j for j in whole if 500 < high[j] <= 2400 and is_clock(x[:, j])][:_MAX_DATES]
        for j, start in permutations(sorted(clocks, key=lambda j: -self.sample.n_values[j]), 2):
            gaps = to_minutes(head[:, [j]]) - to_minutes(head[:, [start]]) - head[:, whole]
            for k in np.array(whole)[(gaps % DAY_MINUTES == 0).mean(0) > 0.5].tolist():
                self._accept(j, [start, k], [f"clock(minutes({name(start)}) + {name(k)})"])

    def _search_logs(self) -> None:
        """Find the columns that are another's logarithm."""
        head = self.sample.x[: _FIT_ROWS // 20, self.numbers]
        sizes = np.fmax.reduce(np.abs(head))
        small = np.flatnonzero((sizes > 0.5) & (sizes < 30))
        for text, logs in (("log({})", np.log(head)), ("log({} + 1)", np.log1p(head))):
            close = np.zeros((len(small), len(self.numbers)), dtype=np.int8)
            # The first rows rule out nearly all pairs.
            for cells, own in zip(head[:4, small], logs, strict=False):
                close += ~(np.abs(cells[:, None] - own) > 0.006)
            for first, second in np.argwhere(close == 4):
                misses = np.abs(head[:, small[first]] - logs[:, second])
                j, k = self.numbers[small[first]], self.numbers[second]
                if (misses < 0.006).sum() > max((misses > 0.006).sum(), 3):
                    self._accept(j, [k], [text.format(quote(self.sample.name(k)))])

    def _search(self, terms: list[int], x: Floats, *, is_product: bool) -> None:
        """Search all rows, and then those in which a column with many missing cells is known."""
        if len(terms) < 2:
            return
        earlier, is_missing = set(self.found), np.isnan(x[:, terms])
        self._search_rows(terms, x, set(terms), earlier, is_product)
        patterns: dict[bytes, list[int]] = {}
        for k in np.flatnonzero((is_missing.mean(0) > _GAPPED) & ((~is_missing).sum(0) > 20)):
            patterns.setdefault(is_missing[:, k].tobytes(), []).append(terms[k])
        shared = sorted(patterns.values(), key=len, reverse=True)
        for targets in shared[: min(_MAX_PATTERNS, 400 // len(terms))]:
            rows = np.flatnonzero(~np.isnan(x[:, targets[0]]))[:_FIT_ROWS]
            self._search_rows(terms, x[rows], set(targets), earlier, is_product)

    def _search_rows(
        self, terms: list[int], x: Floats, targets: set[int], earlier: set[int], is_product: bool
    ) -> None:
        gram, gaps = _correlations(x[:, terms])
        if len(x) > 1.5 * len(terms):
            factor = lapack.dpotrf(gram + 1e-9 * np.eye(len(gram)))[0]
            unexplained = 1 / np.diag(lapack.dpotri(factor)[0]).clip(1)
        else:
            unexplained = 0.1 * (1 - np.abs(gram - np.eye(len(gram))).max(1))
        n_misses, limit = 0, _UNEXPLAINED + 3 * np.maximum(gaps, gaps.mean()).clip(max=0.2)
        for place in (k for k in np.argsort(unexplained) if unexplained[k] < limit[k]):
            if (j := terms[place]) in self.found or j not in targets or j not in self.numbers:
                continue
            # A column's known formulas would be found again, and hide any other.
            known = self.found.keys() - earlier
            barred = [terms.index(k) for k in known if j in self._sources([k])]
            most = _MAX_FACTORS if is_product else min(_MAX_TERMS, len(x) // 5)
            chosen = [terms[k] for k in _select(gram, place, barred, most, len(x))]
            is_found = bool(chosen) and self._try(j, chosen, x, is_product)
            n_misses = 0 if is_found else n_misses + (not barred)
            if n_misses > _PATIENCE:
                return

    def _try(self, j: int, terms: list[int], x: Floats, is_product: bool) -> bool:
        """Fit a relation, and write it for the column that it suits best."""
        fit = _fit(x, j, terms)
        if fit is None or fit.misfit > self._rounding(j, fit, is_product):
            return False
        weights = dict(zip([j, *fit.terms], [-1, *fit.weights], strict=False))
        signs, n_values = np.sign(list(weights.values())), self.sample.n_values
        finest = max(n_values[k] for k in weights)

        steps = {k: abs(weight) * self.columns[k].step for k, weight in weights.items()}

        def merit(k: int) -> tuple[Any, ...]:
            is_alone = (signs == np.sign(weights[k])).sum() == 1
            if is_product:
                return -self.columns[k].step / self.sizes[k], is_alone, k
            # A column of round numbers would lose them, and a total is safer than a remainder.
            size = k if len(weights) == 2 else np.nanstd(x[:, k]) * abs(weights[k])
            is_varied = n_values[k] > FINE_SHARE * finest or finest < _FEW_VALUES
            return is_varied, steps[k] <= 1.5 * min(steps.values()), is_alone, size

        options = []
        for k in sorted(set(weights) & set(self.numbers), key=merit, reverse=True)[:4]:
            if own := fit if k == j else _fit(x, k, [i for i in weights if i != k]):
                written = self._products(k, own) if is_product else self._sums(k, own)
                options.append((k, own.terms, list(dict.fromkeys(written))))
                if self._accept(*options[-1]):
                    return True
        # Weights that were fitted, and roots, would bring any smooth relation within reach.
        options = [(k, own, [t for t in texts if _is_simple(t)]) for k, own, texts in options]
        return any(self._accept(*option, slack=True) for option in options) or any(
            self._accept(*option, part=_PART) for option in options[:1]
        )

    def _rounding(self, j: int, fit: _Fit, is_product: bool) -> float:
        """Return the most misfit that the columns' rounding could cause."""
        places, weights = [j, *fit.terms], np.abs(np.r_[1, fit.weights[:-1]])
        sizes = self.sizes[places]
        steps = np.array([self.columns[k].step for k in places]) + 1e-6 * sizes
        misses = weights * (steps / np.fmax(sizes, steps) if is_product else steps)
        # Whole numbers are counts and exact, but for the one that was computed.
        return float(misses.max() + misses[steps < 1].sum()) / 2

    def _sums(self, j: int, fit: _Fit) -> Iterator[str]:
        x, names = self.sample.x, [quote(self.sample.name(k)) for k in fit.terms]
        has_dates = bool(set(self.dates) & {j, *fit.terms})
        for reach in (4, 1):
            pairs = zip(fit.weights[:-1], reach * fit.errors, strict=False)
            weights = np.array([_simplest(*pair, has_dates) for pair in pairs])
            text = _write_sum(weights, names)
            yield text
            if len(names) == 2 and set(fit.terms) <= set(self.dates) and abs(weights[0]) < 0.01:
                yield f"years({names[weights.argmin()]}, {names[weights.argmax()]})"
            yield f"floor({text})"
            if len(names) > 1 and (weights % 1).any():
                continue
            rest = x[:, j] - x[:, fit.terms] @ weights
            low, high = np.nanquantile(rest, [DIRTY, 1 - DIRTY])
            for middle in ((low + high) / 2, np.nanmedian(rest)):
                for error in np.array([0.2, 0.005]) * (high - low) + 1e-9 * abs(middle):
                    if constant := _simplest(middle, error, False, reciprocal=False):
                        shifted = f"{text} {'+-'[int(constant < 0)]} {_spell(abs(constant))}"
                        yield f"{_spell(constant)} {text}" if text[0] == "-" else shifted

    def _products(self, j: int, fit: _Fit) -> Iterator[str]:
        powers = np.round(2 * fit.weights[:-1]) / 2
        if not powers.all() or np.abs(powers - fit.weights[:-1]).max() > 0.1:
            return
        with np.errstate(all="ignore"):
            ratios = self.sample.x[:, j] / np.prod(self.sample.x[:, fit.terms] ** powers, axis=1)
        if not len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
            return
        text = "".join(
            f" {'*/'[int(power < 0)]} {quote(self.sample.name(k))}"
            + f" ** {abs(power):g}" * int(abs(power) != 1)
            for power, k in sorted(zip(powers, fit.terms, strict=True), key=lambda p: p[0] < 0)
        )
        for error in (fit.misfit, fit.misfit / 30):
            factor = _simplest(middle := np.median(ratios), abs(middle) * error, False, False)
            yield (_spell(factor) + text).removeprefix("1 * ")

    def _accept(
        self,
        j: int,
        inputs: list[int],
        texts: list[str],
        slack: bool = False,
        part: float = 1 - DIRTY,
    ) -> bool:
        """Keep the text that holds best, if that is good enough and far better than chance.

        With `slack`, the inputs may have been rounded after the column was computed.
        """
        sample, own = self.sample, self.columns[j]
        if j in self.found or j in self._sources(inputs) or not texts or own.quantities is None:
            return False
        y, name = sample.x[:, j], quote(sample.name(j))
        levels, counts = np.unique(y, return_counts=True)
        usual, best = levels[counts.argmax()], (0.0, "", y, y, 0.0)
        for text in texts:
            tree, read = parse(f"{name} = {text}")[1], self._read(sample.x, inputs)
            computed, tolerance = compute(tree, read), own.step / 2
            for k in inputs if slack else ():
                label, half = str(sample.name(k)), self.columns[k].step / 2
                # Whole numbers are counts, and exact.
                moved = compute(tree, read | {label: read[label] + half * (half < 0.5)})
                tolerance += np.fmax.reduce(np.abs(moved - computed), initial=0)
            reach = own.quantities.slack(computed, tolerance)
            rows = self._telling(y, computed, reach, usual)
            share = (np.abs(y - computed) <= reach)[rows].sum() / max(rows.sum(), 1)
            if share > best[0]:
                best = share, text, computed, reach, tolerance
            if share == 1:
                break
        share, text, computed, reach, tolerance = best
        rows = self._telling(y, computed, reach, usual)
        extra = _PART < share < 1 and not slack and self._extra(j, inputs, computed, reach)
        if extra and self._accept(j, [*inputs, extra[0]], [f"{text} {extra[1]}"]):
            return True
        if share < part or len(np.unique(y[rows])) < 4:
            return False
        chance = (np.abs(np.roll(y[rows], 1) - computed[rows]) <= reach[rows]).mean()
        is_vague = slack or part == _PART
        # Each weight was free to fit a row, and a wide tolerance is met by any close relation.
        n_rows = sample.count(rows, [j, *inputs]) - 2 * len(inputs)
        if chance > (0.03 if is_vague else 0.5) or (
            slack and tolerance > 30 * (own.step or np.inf)
        ):
            return False
        if not sample.is_beyond_chance(n_rows, share, chance, len(self.terms) ** 3):
            return False
        loose = float(f"{1.05 * tolerance:.2g}") if slack else None
        self.found[j] = Formula(f"{name} = {text}", loose, partial=bool(share < 1 - DIRTY))
        self.inputs[j] = inputs
        return True

    @staticmethod
    def _telling(y: Floats, computed: Floats, reach: Floats, usual: float) -> Bools:
        """Leave out the rows in which a mostly constant column meets any formula."""
        return ~np.isnan(y + computed) & ((y != usual) | (np.abs(computed - usual) > reach))

    def _extra(
        self, j: int, inputs: list[int], computed: Floats, reach: Floats
    ) -> tuple[int, str] | None:
        """Return a term that is mostly 0, such as a late fee, and explains the rows that fail."""
        x, rest = self.sample.x, self.sample.x[:, j] - computed
        fails = np.abs(rest) > reach
        for sign in (1, -1):
            mended = (
                np.abs(rest[fails, None] - sign * x[fails][:, self.terms]) <= reach[fails, None]
            )
            k = self.terms[mended.sum(0).argmax()]
            n_left = (np.abs(rest - sign * x[:, k]) > reach).sum()
            if (
                k != j
                and k not in inputs
                and n_left <= fails.sum() - 2
                and n_left < fails.sum() / 2
            ):
                return k, f"{'+-'[sign < 0]} {quote(self.sample.name(k))}"
        return None

    def _read(self, x: Floats, places: list[int]) -> dict[str, Floats]:
        return {str(self.sample.name(j)): x[:, j] for j in places}

    def _sources(self, places: list[int]) -> set[int]:
        return set(places).union(
            *(self._sources(self.inputs[j]) for j in places if j in self.inputs)
        )


def _correlations(x: Floats) -> tuple[Floats, Floats]:
    """Return the correlations, with far-off rows counting less, and the shares of missing cells."""
    is_missing = np.isnan(x)
    z = np.where(is_missing, 0, x)
    z = np.where(is_missing, 0, z - z.sum(0) / (~is_missing).sum(0).clip(1))
    z /= np.abs(z).mean(0) + 1e-300
    weights = 1 / (np.abs(z).max(1) / 6).clip(1)
    gram = _weighted_correlations(z, weights)
    if 5 * z.shape[1] < len(z) and z.shape[1] <= _TRIMMED_COLUMNS:
        # Dirty rows lie far out in the very directions in which the others do not vary.
        z = (z - z.mean(0)) / (z.std(0) + 1e-300)
        reach = (z @ np.linalg.inv(gram + 1e-4 * np.eye(len(gram))) * z).sum(1)
        gram = _weighted_correlations(z, weights * (reach <= np.quantile(reach, 1 - 3 * DIRTY)))
    return gram, is_missing.mean(0)


def _weighted_correlations(z: Floats, weights: Floats) -> Floats:
    z = (z - weights**2 @ z / (weights @ weights)) * weights[:, None]
    gram = z.T @ z
    # A column that no longer varies is related to nothing.
    spreads = np.where(np.diag(gram) > 1e-12, np.sqrt(np.diag(gram)), np.inf)
    gram = gram / spreads / spreads[:, None]
    np.fill_diagonal(gram, 1)
    return gram


def _select(gram: Floats, target: int, barred: list[int], most: int, n_rows: int) -> list[int]:
    """Add the column that explains most of the rest, for as long as chance would explain less."""
    left, shared, basis = np.diag(gram).copy(), gram[target].copy(), np.zeros((0, len(gram)))
    chosen: list[int] = []
    least = min((2 * np.log(len(gram)) + 8) / n_rows, 0.3)
    while len(chosen) < most and left[target] > 1e-13:
        gains = np.where(left > 1e-11, np.square(shared) / left.clip(1e-11), 0)
        gains[[target, *barred, *chosen]] = 0
        if gains[best := int(gains.argmax())] <= least * left[target]:
            break
        direction = (gram[best] - basis[:, best] @ basis) / np.sqrt(left[best])
        left, shared = left - direction**2, shared - direction * direction[target]
        basis = np.vstack([basis, direction])
        chosen.append(best)
    return chosen


def _fit(x: Floats, j: int, terms: list[int]) -> _Fit | None:
    """Fit a column to the rows that it fits best, without the terms that add nothing there."""
    cells = x[:, [*terms, j]]
    cells = cells[~np.isnan(cells).any(1)][:_FIT_ROWS]
    if len(cells) < 2 * len(terms) + 6:
        return _fit(x, j, terms[:-1]) if len(terms) > 1 else None
    centres = np.median(cells, axis=0)
    units = np.abs(cells - centres).mean(0) + 1e-300
    z = (cells - centres) / units
    a, y = np.column_stack([z[:, :-1], np.ones(len(z))]), z[:, -1]
    trust = 1 / (np.abs(z).max(1) / 3).clip(1)
    for _ in range(6):
        weighted = a * trust[:, None]
        inverse = np.linalg.inv(weighted.T @ weighted + 1e-12 * np.eye(a.shape[1]))
        weights = inverse @ (weighted.T @ (y * trust))
        misses = np.abs(y - a @ weights)
        misfit = np.partition(misses, kept := int(0.7 * len(y)))[kept] + 1e-11
        trust = (misses <= 2.5 * misfit) * 1.0
    errors = misfit * np.sqrt(np.abs(np.diag(inverse)))
    is_needed = np.abs(weights[:-1]) > 6 * errors[:-1] + 1e-9
    if not is_needed.all():
        needed = np.array(terms)[is_needed].tolist()
        return _fit(x, j, needed) if needed else None
    scale = units[-1] / np.r_[units[:-1], 1]
    return _Fit(terms, weights * scale, errors * scale, float(misfit * units[-1]))


def _simplest(value: float, error: float, is_timed: bool, reciprocal: bool = True) -> float:
    """Return the number with the fewest digits within the error, or one over such a number."""
    error += 1e-9 * abs(value)
    units = np.sign(value) * np.r_[_UNITS, 1 / _UNITS]
    if is_timed and np.abs(units - value).min() <= error:
        return float(units[np.abs(units - value).argmin()])
    if abs(value) <= error:
        return 0.0
    for digits in range(1, 13):
        options = float(f"{value:.{digits}g}"), 1 / float(f"{1 / value:.{digits}g}")
        for option in options[: 1 + (reciprocal and abs(value) < 1)]:
            if abs(option - value) <= error:
                return option
    return value


def _is_simple(text: str) -> bool:
    """Whether a formula has no root, and at most one number but for squares."""
    bare = re.sub(r"`(?:[^`]|``)*`|\b[^\W\d]\w*|\*\* 2\b", "", text)
    return "**" not in bare and len(re.findall(r"[\d.e]+", bare)) <= 1


def _spell(number: float) -> str:
    return f"{number:.12g}"


def _write_sum(weights: Floats, names: list[str]) -> str:
    """Write a sum with its positive terms first, and a weight that all share only once."""
    size = abs(weights[0])
    if size not in (0, 1) and len(names) > 1 and (np.abs(weights) == size).all():
        return _write_sum(np.array([size]), [f"({_write_sum(weights / size, names)})"])
    text = ""
    for weight, name in sorted(zip(weights, names, strict=True), key=lambda pair: pair[0] < 0):
        times, over = _spell(abs(weight)), _spell(1 / (abs(weight) or 1))
        term = f"{name} / {over}" if len(over) + 1 < len(times) else f"{times} * {name}"
        text += f" {'+-'[int(weight < 0)]} {name if times == '1' else term}"
    return text.removeprefix(" + ").strip()
