"""Rules as a change of columns: what the generator models, and the steps that undo the change.

A formula's result is dropped, an end becomes a gap after its start, and cells that do not apply are
left out. Each step writes one column and reads others, and these dependencies form no circle.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.constraints import (
    Below,
    Between,
    Constraint,
    Formula,
    Lookup,
    NotApplicable,
    Together,
    label_of,
)
from tabpfgen.table.expressions import DAY_MINUTES, Call, can_solve, compute, parse, to_minutes
from tabpfgen.table.order import is_strict
from tabpfgen.table.rules import calendars, sequences, steps
from tabpfgen.table.rules.columns import Column, Columns
from tabpfgen.table.rules.evidence import DIRTY, FINE_SHARE, blur, is_tight, rank_error
from tabpfgen.table.rules.steps import Step
from tabpfgen.table.styles import zone_offsets

# Rules that leave a column no freedom get the first pick of the columns.
_TURNS = (Formula, Lookup, NotApplicable, Together, Below, Between)
# Values heap on a bound if this share of the real ones do.
_HEAP_SHARE = 0.02
# The gap between two numbers tends to grow with them, so it is modelled only if it is this small.
_TIGHT_NUMBERS = 0.1
# A gap of about a week or a month counts as one, so that the weekday or the day is modelled.
_GAP_SLACK = 1.1


class Plan:
    """The `steps` of each column, and the `rules` that they keep.

    `modelled` has the floats that stand in for columns, and the added variables after them. The
    `dropped` columns are modelled only as present or missing, and `gapless` variables are read
    even where they were drawn as missing. The `kept` columns are modelled as they are, and
    written by no rule. So is the `clock`, by which the rows of each person are sorted.
    """

    def __init__(
        self, columns: Columns, kept: Collection[int], target: int | None, clock: int | None
    ) -> None:
        self.columns, self.target, self.kept = columns, target, {*kept, target, clock}
        self.clock = None if clock in kept else clock
        self._bounds: list[tuple[int, int, float]] = []  # Of the clock.
        self.width = columns.table.shape[1]
        self.steps: dict[int, list[Step]] = {}
        self.rules: list[Constraint] = []
        self.modelled: dict[int, Floats] = {}
        self.added: dict[int, Column] = {}
        self.dropped, self.gapless, self.settled = set[int](), set[int](), set[int]()
        self.orders: list[tuple[int, int, bool]] = []
        self.offsets: dict[int, int] = {}
        self._void: dict[int, Bools] = {}
        self._switches: dict[int, int] = {}
        self._gaps: dict[int, float] = {}
        self._uses = Counter[int]()  # By formulas and look-ups.
        self._zones: dict[int, ZoneInfo] = {}

    def add(self, declared: Sequence[Constraint], found: Sequence[Constraint]) -> None:
        """Give the rules their steps, and leave out found ones for which no column is free."""
        lows: dict[object, set[object]] = {}
        for rule in declared:
            if isinstance(rule, Below):
                lows.setdefault(rule.high, set()).add(rule.low)
        try:
            TopologicalSorter(lows).prepare()
        except CycleError as error:
            raise ValueError(f"The Below constraints on {error.args[1]} form a circle.") from None

        def turn(rule: Constraint) -> int:
            return len(_TURNS) if getattr(rule, "partial", False) else _TURNS.index(type(rule))

        table, rules = self.columns.table, [*sorted(declared, key=turn), *sorted(found, key=turn)]
        used = [[table.columns.get_loc(label_of(n, table)) for n in rule.columns] for rule in rules]
        for rule, places in zip(rules, used, strict=True):
            # A column stays free if another is only the same in other units.
            is_unit = isinstance(rule, Formula) and len(places) == 2
            self._uses.update(places[: 1 if is_unit else None] if turn(rule) < 2 else ())
        for rule, places in zip(rules, used, strict=True):
            if rule in self.rules or self._add(rule, places, rule in declared):
                self.rules.append(rule)

    def add_sequence(self) -> None:
        """Keep the clock rising, and carry over what one row hands to the next."""
        columns, clock = self.columns, self.clock
        if clock is not None and columns[clock].is_number and columns[clock].is_plain:
            times = columns[clock].values
            gaps = (times - times[columns.owners.before])[columns.owners.turns > 0]
            reads = tuple(j for j, *_ in self._bounds)
            self._put(sequences.Rise(clock, reads, is_strict(gaps), self._bounds))
            self._gaps[clock] = _GAP_SLACK * float(np.nanmedian(gaps))
        for end, start in sequences.find_links(columns):
            for j, other, side in ((end, start, 1), (start, end, -1)):
                if self._can_write(j, [other], again=j in self._gaps):
                    self._put(sequences.Carry(j, (other,), side))
                    break

    def add_calendars(self, others: dict[int, Any], places: Iterable[int]) -> None:
        """Model the parts of dates and times. They may be related to the `others`."""
        clocks = []
        for j in places:
            column = self.columns[j]
            if column.quantities is None or j == self.target or not column.is_plain:
                continue
            if column.quantities.is_compact and j not in self.settled | (self.kept - {self.clock}):
                self.modelled[j] = column.values
            if column.is_date and (j not in self.settled or j in self._gaps):
                self._add_calendar(j, np.column_stack([v for k, v in others.items() if k != j]))
            elif not column.quantities.is_timed and calendars.is_clock(column.values):
                clocks.append(j)
        for j in clocks:
            if self._can_write(j, []):
                self._add_clock(j, clocks)

    def finish(self) -> list[int]:
        """Leave out of the model what the steps restore, and return the columns in their order."""
        for j, is_void in self._void.items():
            values = self.columns[j].values
            if not np.isnan(values[~is_void]).any():
                self.gapless.add(j)
            if j not in self.dropped:
                self.modelled[j] = np.where(is_void, np.nan, self.modelled.get(j, values))
        for j in self.dropped:
            is_missing = np.isnan(self.columns[j].values) & ~self._void.get(j, np.False_)
            reads = [k for k in self.steps[j][0].reads if k < self.width]
            is_missing &= ~steps.any_missing(self.columns[k].values for k in reads)
            self.modelled[j] = np.where(is_missing, np.nan, 0)
        for own in self.steps.values():
            own.sort(key=lambda step: step.stage)
        graph = {j: sorted(self.reads(j)) for j in self.steps}
        return [j for j in TopologicalSorter(graph).static_order() if j in self.steps]

    def reads(self, column: int) -> set[int]:
        """Return what a column's own steps read."""
        return {j for step in self.steps.get(column, ()) for j in step.reads}

    def sources(self, columns: Iterable[int]) -> set[int]:
        """Return these columns, and all that they are restored from."""
        found, left = set[int](), set(columns)
        while left:
            found |= left
            left = {k for j in left for k in self.reads(j)} - found
        return found

    def _add(self, rule: Constraint, places: list[int], is_declared: bool) -> bool:
        match rule:
            case Formula():
                return self._add_formula(rule, places)
            case Below():
                return self._add_order(places[0], places[1], rule.strict)
            case NotApplicable():
                return self._add_blanks(rule, *places)
            case Lookup() if len(places) == 2 and self.columns[places[0]].is_number:
                return self._add_follower(*places)
            case Lookup() | Together():
                n_fixed = int(isinstance(rule, Lookup) and len(places) == 2)
                return self._add_combinations(places, n_fixed, is_declared)
        return False

    def _can_write(self, j: int, reads: Sequence[int], *, again: bool = False) -> bool:
        """Whether a column is free, and would stay one value for each person if it is that."""
        column = self.columns[j]
        if j in self.kept or (j in self.settled and not again) or not column.is_plain:
            return False
        is_steady = not column.is_personal or all(self.columns[k].is_personal for k in reads)
        is_known = self.columns.are_enough(~np.isnan(column.values))
        return is_steady and is_known and j not in self.sources(reads)

    def _put(self, step: Step) -> None:
        self.steps.setdefault(step.column, []).append(step)

    def _new(self, values: Floats, kind: str) -> int:
        """Add a variable to the model, and return its place."""
        place = self.width + len(self.added)
        self.modelled[place] = values
        self.added[place] = replace_values(self.columns, values, kind)
        self.gapless.add(place)
        return place

    def _settle(self, step: Step, computable: Bools, *, drops: bool) -> None:
        """Let a step decide its column, which is dropped if the step has a value in its rows."""
        self.steps.setdefault(step.column, []).insert(0, step)
        self.settled.add(step.column)
        is_known = ~np.isnan(self.columns[step.column].values)
        n_spared = 0 if is_known.all() else DIRTY * is_known.sum()
        if drops and (is_known & ~computable).sum() <= n_spared:
            self.dropped.add(step.column)

    def _add_formula(self, rule: Formula, places: list[int]) -> bool:
        (result, *inputs), tree = places, parse(rule.text)[1]
        names = dict(zip(rule.columns[1:], inputs, strict=True))
        options = [result]
        if isinstance(tree, str) if rule.partial else result in self.kept:
            solvable = [j for name, j in names.items() if can_solve(tree, name)]
            options += sorted(solvable, key=lambda j: -self.columns[j].codes.max())
        for j in options:
            reads = tuple(k for k in places if k != j)
            again = rule.partial and j in self._gaps and self.steps[j][0].reads[0] not in reads
            if not (self.columns[j].is_number and self._can_write(j, reads, again=again)):
                continue
            step = steps.Compute(j, reads, result, tree, names)
            computed = compute(tree, {name: self.columns[k].values for name, k in names.items()})
            if rule.partial:
                is_known = ~np.isnan(computed + self.columns[j].values)
                return self._add_switch(step, rule.holds(self.columns.table) & is_known)
            if isinstance(tree, Call) and isinstance(zone := tree.arguments[-1], ZoneInfo):
                self._zones[inputs[0]] = zone
            if j == result and self.target not in places:
                self._solve_steadiest(step)
            # A teacher of the target must see all the columns that decide it.
            self._settle(step, ~np.isnan(computed), drops=j == result and self.target not in places)
            return True
        return False

    def _solve_steadiest(self, step: steps.Compute) -> None:
        """Model a ratio or difference of close columns itself, and solve for one of those.

        Small errors in them would be large ones in it. It is still computed, to their rounding.
        """
        columns, result = self.columns, step.result
        x = {j: columns[j].values for j in (result, *step.reads)}
        blurred, errors = {j: blur(values, j) for j, values in x.items()}, {}
        for name, j in step.places.items():
            reads, own = tuple(k for k in x if k != j), columns[j]
            is_free = own.is_number and self._uses[j] == 1 and self._can_write(j, reads)
            # A column of round numbers would lose them.
            is_fine = own.codes.max() > FINE_SHARE * columns[result].codes.max()
            if is_free and is_fine and can_solve(step.tree, name):
                solver = replace(step, column=j, reads=reads)
                errors[solver] = rank_error(x[j], solver.values(blurred, own))
        limit = rank_error(x[result], step.values(blurred, columns[result])) / 2
        if errors and errors[solver := min(errors, key=errors.__getitem__)] < limit:
            is_known = ~np.isnan(solver.values(x, columns[solver.column]))
            solver.result = self._new(x[result], "numeric")
            solver.reads = (solver.result, *solver.reads[1:])
            self._settle(solver, is_known, drops=True)

    def _add_switch(self, step: steps.Compute, holds: Bools) -> bool:
        """Model which of a column's partial formulas holds in each row, if any."""
        if step.column not in self._switches:
            self._switches[step.column] = self._new(np.zeros(len(holds)), "categorical")
        codes = self.modelled[switch := self._switches[step.column]]
        codes[holds & (codes == 0)] = code = int(codes.max()) + 1
        self.added[switch] = replace_values(self.columns, codes, "categorical")
        pair = {step.column, *step.reads}
        for bound in (own for j in pair for own in self.steps.get(j, ())):
            if isinstance(bound, steps.Bound) and {bound.column, *bound.reads} == pair:
                bound.mirrors = True  # The switch alone says which rows are equal.
        self._put(replace(step, reads=(*step.reads, switch), switch=(switch, code)))
        return True

    def _add_order(self, low: int, high: int, strict: bool) -> bool:
        """Later dates follow earlier ones, and smaller numbers larger ones, where they can."""
        gaps = self.columns[high].values - self.columns[low].values
        is_known = ~np.isnan(gaps)
        options = [(high, low, 1), (low, high, -1)][:: 1 if self.columns[low].is_date else -1]
        self.orders.append((low, high, strict))
        for j, anchor, side in options:
            own = self.columns[j]
            if not self._can_write(j, [anchor], again=j in self._gaps):
                continue
            is_free = j not in self.settled and self.target != anchor and own.scale.is_open
            is_timed = own.is_date or (own.quantities is not None and own.quantities.is_timed)
            is_close = is_tight(gaps, own.values, *() if is_timed else [_TIGHT_NUMBERS])
            if is_free and is_close and self.columns.are_enough(is_known):
                # Rounding drops the noise of the subtraction, which would hide repeated gaps.
                is_met = gaps > 0 if strict else gaps >= 0
                gap = self._new(np.where(is_met, gaps.round(9), np.nan), "numeric")
                self._settle(steps.Shift(j, (anchor, gap), side), is_known, drops=True)
                self._gaps[j] = float(np.nanmedian(gaps))
            mirrors = bool((gaps == 0).sum() < _HEAP_SHARE * is_known.sum())
            self._put(steps.Bound(j, (anchor,), side, strict, mirrors))
            return True
        for j, anchor, side in options:
            if j == self.clock and self.columns[anchor].is_personal:
                self._bounds.append((anchor, side, strict * self.columns[j].step / 2))
                return True
        # Two computed columns are kept in order by moving what they are computed from.
        return bool({low, high} & self.settled)

    def _add_blanks(self, rule: NotApplicable, j: int, when: int) -> bool:
        is_blank, is_void = rule.marks(self.columns.table)
        own, other = self.columns[j], self.columns[when]
        marks, signs = np.unique(own.values[is_blank]), np.unique(other.values[is_void])
        if self._can_write(j, [when], again=rule.blank is None or j in self._gaps):
            fills = marks, _fills(own, ~is_blank & rule.only)
            rest = ~(is_void & is_blank) & ~np.isnan(own.values)
            if own.is_number and self.columns.are_enough(rest & ~self._void.get(j, np.False_)):
                self._void[j] = (is_void & is_blank) | self._void.get(j, np.False_)
            self._put(steps.Agree(j, (when,), marks, signs, fills))
        elif j in self.kept and self._can_write(when, [j]):
            fills = _fills(other, is_void & rule.only), _fills(other, ~is_void)
            self._put(steps.Agree(when, (j,), signs, marks, fills))
        else:
            return False
        return True

    def _add_follower(self, key: int, j: int) -> bool:
        """Follow the runs of one value along the key that enough people share."""
        keys, own = self.columns[key].values, self.columns[j]
        if not self._can_write(j, [key]):
            return False
        rows = np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
        runs = np.r_[0, np.diff(own.codes[rows]) != 0].cumsum()
        rows = rows[self.columns.owners.take(rows).holders(runs)[runs] >= (own.min_count or 1)]
        if len(rows):
            self._put(steps.Follow(j, (key,), keys[rows], own.values[rows]))
            self.settled.add(j)
        return bool(len(rows))

    def _add_combinations(self, places: list[int], n_fixed: int, is_declared: bool) -> bool:
        """Choose the columns that are free, one after another, given those that are not."""
        combinations = steps.Combinations(self.columns, places)
        if not len(combinations.counts):
            if is_declared:
                names = ", ".join(repr(self.columns.table.columns[j]) for j in places)
                raise ValueError(
                    f"No combination of {names} is shared by min_count people, so none may be "
                    "shown. Drop the constraint, or coarsen the columns."
                )
            return False
        given = [j for k, j in enumerate(places) if k < n_fixed or not self._can_write(j, [])]
        free = [j for j in places if j not in given]
        free.sort(key=lambda j: not self.columns[j].is_personal)
        while stuck := [j for j in free if not self._can_write(j, given)]:
            given, free = [*given, stuck[0]], [j for j in free if j != stuck[0]]
        for place, j in enumerate(free):
            is_steady = self.columns[j].is_personal
            hints = [k for k in free[place:] if self.columns[k].is_personal or not is_steady]
            self._put(steps.Choose(j, (*given, *free[:place]), combinations, hints))
        self.settled.update(free)
        return bool(free)

    def _add_clock(self, j: int, clocks: list[int]) -> None:
        """Model times such as 1435 in minutes, since an earlier such time if one is always near."""
        minutes, reads = to_minutes(self.columns[j].values), tuple[int, ...]()
        for k in (k for k in clocks if k < j and self._can_write(j, [k])):
            gaps = (minutes - to_minutes(self.columns[k].values)) % DAY_MINUTES
            if np.isnan(gaps).sum() == np.isnan(minutes).sum() and is_tight(gaps, minutes):
                minutes, reads = gaps, (k,)
                break
        self.modelled[j] = minutes
        self.steps.setdefault(j, []).insert(0, steps.Clock(j, reads))

    def _add_calendar(self, j: int, others: Floats) -> None:
        column, spikes = self.columns[j], calendars.find_spikes(self.columns[j].values)
        assert column.quantities is not None
        column.quantities.clock_zone = self._zones.get(j, column.quantities.zone)
        zones = None if column.quantities.is_compact else zone_offsets(column.cells)
        wall = column.values + (
            column.quantities.offsets(column.values) if zones is None else zones
        )
        wall[np.isin(column.values, spikes)] = np.nan
        if not self.columns.are_enough(~np.isnan(wall)):
            return
        parts, column.weekdays = calendars.find_parts(wall, others)
        # After a short gap, the parts of the end are those of the start.
        parts = {
            name: values
            for name, values in parts.items()
            if self._gaps.get(j, np.inf) > calendars.PERIODS[name] or np.nanstd(values) == 0
        }
        places = {
            name: self._new(values, "numeric")
            if name == "time"
            else self._new(calendars.usual(values), "categorical")
            for name, values in (parts if zones is None else parts | {"offset": zones}).items()
        }
        if zones is not None:
            self.offsets[j] = places["offset"]
        if places or column.weekdays is not None or column.quantities.is_compact:
            self._put(calendars.Calendar(j, tuple(places.values()), places, spikes))


def replace_values(columns: Columns, values: Floats, kind: str) -> Column:
    """Return a column of these floats, with the table's people."""
    return Column(pd.Series(values), kind, columns.owners, columns.min_count)


def _fills(column: Column, rows: Bools) -> Floats:
    """Return the values of these rows that may be given out."""
    return np.sort(column.values[rows & column.is_common & ~np.isnan(column.values)])
