"""The search for formulas: sums among the columns, and products as sums among their logarithms.

A column that the others nearly determine gets its terms by forward selection, and their weights by
least trimmed squares. What is believed is the simplest rounding of these that holds row by row.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.constraints import Formula
from tabpfgen.table.expressions import compute, parse, quote
from tabpfgen.table.rules.evidence import DIRTY, FINE_SHARE, Sample
from tabpfgen.table.rules.regression import FIT_ROWS, Fit, correlations, select_terms, trimmed_fit
from tabpfgen.table.rules.templates import guess_formulas
from tabpfgen.table.rules.writing import count_numbers, write_products, write_sums

# A column is tried if others leave less of its variance than this, plus what missing cells leave.
_UNEXPLAINED = 0.15
# The search ends after this many columns in a row without a formula.
_PATIENCE = 12
# Longer sums and products take longer to find, and are seldom meant.
_MAX_TERMS, _MAX_FACTORS = 60, 5
# Among columns with no more values than this, none is taken to favour round numbers.
_FEW_VALUES = 50
# A column with this share of missing cells is tried again, as are those of so many patterns.
_GAPPED, _MAX_PATTERNS = 0.1, 6
# A formula that holds in this share of the rows, but not in nearly all, is a partial one.
_PART = 0.6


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
        flags = [j for j in flags if self.columns[j].quantities is not None]
        self.terms = self.numbers + flags
        # About the median of each column's absolute values other than 0.
        ordered = np.sort(np.where(sample.x[:500] == 0, np.nan, np.abs(sample.x[:500])), axis=0)
        self.sizes = ordered[(ordered > 0).sum(0) // 2 % len(ordered), range(len(names))]
        self.sizes = np.nan_to_num(self.sizes, nan=1)
        if len(self.terms) > 1 and self.numbers:
            for guess in guess_formulas(sample, self.numbers, flags):
                self._accept(*guess)
            self._search(self.terms, sample.x, is_product=False)
            logs = np.log(np.abs(sample.x))
            factors = [j for j in self.numbers if not self.columns[j].is_date]
            self._search(factors, np.where(np.isinf(logs), np.nan, logs), is_product=True)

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
            rows = np.flatnonzero(~np.isnan(x[:, targets[0]]))[:FIT_ROWS]
            self._search_rows(terms, x[rows], set(targets), earlier, is_product)
        new = [j for j in self.found if j not in earlier]
        for j in (j for j in new if self._cost(j, is_product) > (False, False, 0, 2)):
            self._simplify(j, [k for k in self.found if k != j and k not in earlier], x, is_product)

    def _cost(self, j: int, is_product: bool) -> tuple[bool, bool, int, int]:
        rule, n_inputs = self.found[j], len(self.inputs[j])
        n_numbers = count_numbers(rule.text) if n_inputs > 1 and not is_product else 0
        return rule.partial, rule.tolerance is not None, n_numbers, n_inputs

    def _simplify(self, j: int, others: list[int], x: Floats, is_product: bool) -> None:
        """Put another formula into this one where that gives a plainer or more exact one.

        With a tax of 19%, `gross = 1.19 * net + postage` becomes `net + tax + postage`.
        """
        rule, inputs, cost = self.found[j], self.inputs[j], self._cost(j, is_product)
        related = [own for k in others if (own := {k, *self.inputs[k]}) & set(inputs)]
        del self.found[j], self.inputs[j]
        for own in related[:_MAX_FACTORS]:
            options = [(own | set(inputs)) - {j, k} for k in sorted(own & set(inputs))]
            for terms in [own | set(inputs)] * (j not in own) + options[:_MAX_FACTORS]:
                if self._try(j, sorted(terms), x, is_product):
                    if self._cost(new := next(reversed(self.found)), is_product) < cost:
                        return
                    del self.found[new], self.inputs[new]
        self.found[j], self.inputs[j] = rule, inputs

    def _search_rows(
        self, terms: list[int], x: Floats, targets: set[int], earlier: set[int], is_product: bool
    ) -> None:
        gram, gaps = correlations(x[:, terms])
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
            chosen = [terms[k] for k in select_terms(gram, place, barred, most, len(x))]
            is_found = bool(chosen) and self._try(j, chosen, x, is_product)
            n_misses = 0 if is_found else n_misses + (not barred)
            if n_misses > _PATIENCE:
                return

    def _try(self, j: int, terms: list[int], x: Floats, is_product: bool) -> bool:
        """Fit a relation, and write it for the column that it suits best."""
        fit = trimmed_fit(x, j, terms)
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
            if own := fit if k == j else trimmed_fit(x, k, [i for i in weights if i != k]):
                written = (write_products if is_product else write_sums)(self.sample, k, own)
                options.append((k, own.terms, list(dict.fromkeys(written))))
                if self._accept(*options[-1]):
                    return True
        # Weights that were fitted, and roots, would bring any smooth relation within reach.
        options = [
            (k, own, [t for t in texts if count_numbers(t) < 2]) for k, own, texts in options
        ]
        return any(self._accept(*option, slack=True) for option in options) or any(
            self._accept(*option, part=_PART) for option in options[:1]
        )

    def _rounding(self, j: int, fit: Fit, is_product: bool) -> float:
        """Return the most misfit that the columns' rounding could cause."""
        places, weights = [j, *fit.terms], np.abs(np.r_[1, fit.weights[:-1]])
        sizes = self.sizes[places]
        steps = np.array([self.columns[k].step for k in places]) + 1e-6 * sizes
        misses = weights * (steps / np.fmax(sizes, steps) if is_product else steps)
        # Whole numbers are counts and exact, but for the one that was computed.
        return float(misses.max() + misses[steps < 1].sum()) / 2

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
