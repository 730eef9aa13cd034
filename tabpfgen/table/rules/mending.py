"""Rules for the imputer: cells that they determine, and guessed cells made to agree with them."""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.constraints import Below, Constraint, Formula, NotApplicable, label_of
from tabpfgen.table.expressions import can_solve, parse
from tabpfgen.table.filling import fill_gaps
from tabpfgen.table.rules.categories import find_blanks
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.evidence import Sample
from tabpfgen.table.rules.formulas import Formulas
from tabpfgen.table.rules.pairs import find_pairs
from tabpfgen.table.rules.steps import Bound, Compute, Values, any_missing


class Mender:
    """Knows the formulas, orders and cells that do not apply, as its `rules`.

    Only a known cell says that another does not apply: cells may go missing together by chance.
    """

    def __init__(self, columns: Columns, *, finds_rules: bool) -> None:
        self.columns, self.rules = columns, list[Constraint]()
        if finds_rules:
            with np.errstate(all="ignore"):
                formulas = Formulas(sample := Sample(columns))
                found = [*formulas.found.values(), *find_pairs(sample, formulas.inputs)]
                self.rules += [rule for rule in found if not getattr(rule, "partial", False)]
                self.rules += find_blanks(sample, formulas.found, by_missing=False)
        names = columns.table.columns
        self.places = [
            [names.get_loc(label_of(name, columns.table)) for name in rule.columns]
            for rule in self.rules
        ]

    def deduce(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with each cell that is the only one missing from a formula."""
        x = self._read(table)
        gaps = {j: np.isnan(x[j]) & own for j, own in self._gaps(table).items()}
        solvers = [step for steps in self._solvers() for step in steps]
        # Results and the terms of sums are exact. One formula may supply what another lacks.
        exact = [
            s for s in solvers if s.column == s.result or getattr(s.tree, "function", "+") in "+-"
        ]
        for step in 2 * exact + 2 * solvers:
            j = step.column
            rows = gaps[j] & np.isnan(x[j]) & ~any_missing(x[k] for k in step.reads)
            x[j] = np.where(rows, step.values(x, self.columns[j]), x[j])
        return self._write(table, x, {j: gaps[j] & ~np.isnan(x[j]) for j in x})

    def mend(self, table: pd.DataFrame, filled: pd.DataFrame) -> pd.DataFrame:
        """Return the table with the guesses in `filled`, changed where they break a rule."""
        x, columns = self._read(filled), self.columns
        gaps = self._gaps(table)
        for rule, places in zip(self.rules, self.places, strict=True):
            if isinstance(rule, NotApplicable):
                j, blank = places[0], columns[places[0]].values[rule.marks(columns.table)[0]][0]
                is_void = filled.iloc[:, places[1]].astype(object).isin(rule.values).to_numpy()
                x[j] = np.where(gaps[j] & is_void, blank, x[j])
            elif isinstance(rule, Below):
                # Of two guesses, neither is the surer, so the lower one goes half of the way.
                (low, high), is_wrong = places, x[places[0]] > x[places[1]]
                middle = columns[low].snap((x[low] + x[high]) / 2, -1)
                x[low] = np.where(gaps[low] & gaps[high] & is_wrong, middle, x[low])
                for j, other, side in ((*places[::-1], 1), (*places, -1)):
                    bound = Bound(j, (other,), side, rule.strict, mirrors=False)
                    x[j] = np.where(gaps[j], bound(x, columns[j], x[j]), x[j])
        free = {j: gaps[j] & ~np.isnan(x[j]) for j in x}
        for steps in self._solvers():
            is_open = np.ones(len(table), dtype=bool)
            for step in steps:
                j, new = step.column, step.values(x, columns[step.column])
                rows = is_open & free[j] & ~np.isnan(new)
                x[j] = np.where(rows, new.clip(*columns[j].span), x[j])
                # What is out of range is left for the next guessed cell to make up.
                is_open &= ~rows | (x[j] != new)
            for step in steps:
                free[step.column] &= False
        is_new = {j: table.iloc[:, j].isna().to_numpy() & ~np.isnan(x[j]) for j in x}
        mended = self._write(table, x, is_new)
        for j in set(range(table.shape[1])) - x.keys():
            mended.isetitem(j, filled.iloc[:, j])
        return mended

    def _gaps(self, table: pd.DataFrame) -> dict[int, Bools]:
        """Mark the missing cells of rows whose known cells keep the formulas and the orders."""
        real, is_sound = self.columns.table, np.ones(len(table), dtype=bool)
        for rule in (rule for rule in self.rules if isinstance(rule, Formula | Below)):
            is_sound &= rule.holds(table.set_axis(real.columns, axis=1), real)
        return {j: table.iloc[:, j].isna().to_numpy() & is_sound for p in self.places for j in p}

    def _solvers(self) -> list[list[Compute]]:
        """Return, for each formula, a step for its result and for each input that it determines."""
        found = []
        for rule, places in zip(self.rules, self.places, strict=True):
            if isinstance(rule, Formula):
                tree, names = parse(rule.text)[1], dict(zip(rule.columns, places, strict=True))
                solved = [j for name, j in names.items() if j == places[0] or can_solve(tree, name)]
                found.append(
                    [
                        Compute(j, tuple(k for k in places if k != j), places[0], tree, names)
                        for j in solved
                        if self.columns[j].is_number
                    ]
                )
        return found

    def _read(self, table: pd.DataFrame) -> Values:
        used = {j for places in self.places for j in places}
        return {j: self.columns[j].read(table.iloc[:, j]) for j in used}

    def _write(
        self, table: pd.DataFrame, x: dict[int, Floats], rows: dict[int, Bools]
    ) -> pd.DataFrame:
        table = table.copy(deep=False)
        for j in (j for j in x if rows[j].any()):
            new = self.columns[j].write(x[j][rows[j]])
            table.isetitem(j, fill_gaps(table.iloc[:, j], rows[j], new))
        return table
