"""A table as the generator models it, and new rows of that as rows of the real table."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.codec import Codec
from tabpfgen.table.constraints import Constraint
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.owners import Owners
from tabpfgen.table.rules import steps
from tabpfgen.table.rules.columns import Columns, put
from tabpfgen.table.rules.plan import Plan
from tabpfgen.table.rules.sequences import PEOPLE
from tabpfgen.table.rules.steps import Values

# A restored value that is out of range is brought back by moving what it was restored from, by the
# least of these shares of the way to their middles, to their low ends or to their high ends.
_PULLS = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9])
# Calendars are tested for relations to this many of the columns.
_RELATED_COLUMNS = 50


class Change:
    """`table` and `kinds` are what is modelled: the columns in their places, then added variables.

    With `classes`, the parts of dates are modelled too. `Plan` explains the other arguments.
    """

    def __init__(
        self,
        columns: Columns,
        declared: Sequence[Constraint],
        found: Sequence[Constraint],
        kept: Collection[int],
        target: int | None,
        classes: Ints | None,
        clock: int | None,
    ) -> None:
        self.columns, self.plan = columns, Plan(columns, kept, target, clock)
        plan, self.table, self.kinds = self.plan, columns.table, list(columns.kinds)
        plan.add(declared, found)
        if clock is not None:
            plan.add_sequence()
        if classes is not None:
            numbers = [j for j, kind in enumerate(self.kinds) if kind == "numeric"]
            shown = [j for j, kind in enumerate(self.kinds) if kind != "id"][:_RELATED_COLUMNS]
            plan.add_calendars({j: columns[j].values for j in shown} | {-1: classes}, numbers)
        self.order = plan.finish()
        if plan.modelled:
            cells = [own for _, own in self.table.items()] + [None] * len(plan.added)
            for j, values in plan.modelled.items():
                cells[j] = pd.Series(values)
            names = [*self.table.columns, *(f"(variable {j})" for j in plan.added)]
            self.table = pd.concat(cells, axis=1, ignore_index=True).set_axis(
                pd.Index(names, dtype=object, tupleize_cols=False), axis=1
            )
            self.kinds += [column.kind for column in plan.added.values()]

    def restore(
        self,
        table: pd.DataFrame,
        codec: Codec,
        quantiles: Floats,
        fixed: Collection[int],
        people: Owners | None,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        """Return the real table's columns for decoded rows. The `fixed` ones stay as they are."""
        plan, columns = self.plan, self.columns
        if not self.order or not len(table):
            return columns.table[:0] if plan.modelled else table
        drawn = {j: self._read(j, table, codec, quantiles) for j in plan.sources(self.order)}
        # The same rows must restore alike, or they could not be checked before they are given out.
        luck = quantiles.sum(1) * 1e6 % 1 if quantiles.size else rng.random(len(table))
        start = drawn | {
            -1: luck,
            -2: luck if people is None else luck[people.firsts][people.of_rows],
        }
        if people is not None:
            start[PEOPLE] = people.of_rows * 1.0
        x = self._run(start, self.order, fixed)
        tied = {*codec.leaders, *codec.leaders.values(), *fixed}
        for j in self.order:
            if self._is_wrong(j, x).any():
                start |= self._pull(j, start, self._is_wrong(j, x), tied, fixed)
                x = self._run(start, self.order, fixed)
        for step in (own[0] for own in plan.steps.values() if isinstance(own[0], steps.Compute)):
            if step.result in plan.kept - {*fixed, plan.clock} and step.switch is None:
                # An input has been solved for, and the result moves by no more than its rounding.
                forward = replace(step, column=step.result)
                start[step.result] = forward(x, columns[step.result], luck)
                x = self._run(start, self.order, fixed)

        cells = [own for _, own in table.iloc[:, : plan.width].items()]
        for j in (j for j in drawn if j < plan.width and j not in fixed):
            offsets = x[plan.offsets[j]] if j in plan.offsets else None
            if j in plan.modelled or offsets is not None:
                cells[j] = columns[j].write(x[j], offsets)
            elif (moved := (x[j] != drawn[j]) & ~(np.isnan(x[j]) & np.isnan(drawn[j]))).any():
                cells[j] = put(cells[j], moved, columns[j].write(x[j][moved]))
        return pd.concat(cells, axis=1, ignore_index=True).set_axis(columns.table.columns, axis=1)

    def _read(self, j: int, table: pd.DataFrame, codec: Codec, quantiles: Floats) -> Floats:
        if j not in self.plan.modelled:
            return self.columns[j].read(table.iloc[:, j])
        values = to_floats(table.iloc[:, j])
        if j in self.plan.dropped:
            # What the steps cannot compute is missing, if real cells ever are.
            return values + np.nanmedian(self.columns[j].span)
        if j in self.plan.gapless and np.isnan(values).any():
            if j in codec.scales:
                own = to_floats(codec.scales[j].values(quantiles[:, list(codec.scales).index(j)]))
            else:
                own = np.full(len(values), pd.Series(self.plan.modelled[j]).mode()[0])
            return np.where(np.isnan(values), own, values)
        return values

    def _run(self, start: Values, order: Sequence[int], fixed: Collection[int]) -> Values:
        x = dict(start)
        for j in (j for j in order if j not in fixed):
            own = self.columns[j]
            for turn, step in enumerate(self.plan.steps[j]):
                luck = x[-2 if own.is_personal else -1] * (1009 + 97 * j + turn) % 1
                x[j] = step(x, own, luck)
                if not turn and j in self.plan.dropped and np.isnan(own.values).any():
                    x[j] = np.where(steps.any_missing(x[k] for k in step.reads), np.nan, x[j])
        return x

    def _is_wrong(self, j: int, x: Values) -> Bools:
        """Whether a restored number is out of its range, or out of order with an earlier column."""
        own, wrong = self.columns[j], np.zeros(len(x[j]), dtype=bool)
        if own.is_number and j in self.plan.settled:
            low, high = own.span
            wrong |= (x[j] < low - 1e-9) | (x[j] > high + 1e-9)
            wrong &= ~np.isin(x[j], own.values[own.is_common]) if wrong.any() else False
        for low, high, strict in self.plan.orders:
            if j in (low, high) and low in x and high in x:
                wrong |= x[high] <= x[low] if strict else x[high] < x[low]
        return wrong

    def _pull(
        self, j: int, start: Values, wrong: Bools, tied: set[int], fixed: Collection[int]
    ) -> Values:
        """Return the modelled numbers behind a column, moved so that its wrong rows are right."""
        plan, rows = self.plan, np.flatnonzero(wrong)
        others = [k for order in plan.orders if j in order[:2] for k in order[:2] if k in start]
        sources, n_tries = plan.sources([j, *others]), 3 * len(_PULLS)
        tries = {k: np.tile(values[rows], n_tries) for k, values in start.items() if k != PEOPLE}
        pulls, moved = _PULLS.repeat(3 * len(rows)), []
        for k in plan.sources([j]) - tied - plan.kept - plan.dropped:
            own = plan.added[k] if k in plan.added else self.columns[k]
            is_clock = any(isinstance(step, steps.Clock) for step in plan.steps.get(k, ()))
            is_free = not own.is_personal or all(self.columns[i].is_personal for i in (j, *others))
            if own.is_number and own.is_plain and is_free and not is_clock:
                goals = np.repeat([np.nanmedian(own.values), *own.span], len(rows))
                pulled = tries[k] + pulls * (np.tile(goals, len(_PULLS)) - tries[k])
                tries[k] = own.snap(pulled)
                moved.append(k)
        x = self._run(tries, [k for k in self.order if k in sources], fixed)
        is_right = ~self._is_wrong(j, x).reshape(n_tries, len(rows))
        picks = (is_right.argmax(0) * len(rows) + np.arange(len(rows)))[is_right.any(0)]
        found = {k: start[k].copy() for k in moved}
        for k, values in found.items():
            values[rows[is_right.any(0)]] = tries[k][picks]
        return found
