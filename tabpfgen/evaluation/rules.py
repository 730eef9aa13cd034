"""The rules that the real table obeys, and how many rows of the other tables break them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats
from tabpfgen.evaluation.checks import Check, explain, fisher, judge, percent
from tabpfgen.evaluation.tables import Tables, take
from tabpfgen.table.constraints import must_hold
from tabpfgen.table.numbers import DAY
from tabpfgen.table.owners import Owners
from tabpfgen.table.quantities import as_moments
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.search import find_rules

# More rows would tell a share of 1% no better.
_CHECKED_ROWS = 20_000
_RULES = Check(
    "broken_rules",
    "Rows that break a rule",
    "Rows that break a formula, an order or a combination that the training rows obey, beside "
    "held-out rows, or training rows if there are none. 0% is ideal.",
    is_share=True,
)


class RuleCheck(NamedTuple):
    """A rule, and the shares of synthetic and of real rows that break it."""

    rule: str
    synthetic: float
    real: float


def check_rules(tables: Tables, min_count: int, seed: int) -> tuple[list[Check], list[RuleCheck]]:
    """Return the check, if the real table has any rule, and the rules' figures, worst first."""
    rng = np.random.default_rng(seed)
    kinds = ["numeric" if column.levels is None else "categorical" for column in tables.columns]
    real = _frame(tables, tables.real)
    rows = take(np.arange(len(real)), _CHECKED_ROWS, rng)
    owners = Owners(tables.real_people[rows])
    columns = Columns(real.take(rows).reset_index(drop=True), kinds, owners, min_count)
    if not (rules := [rule for rule in find_rules(columns) if must_hold(rule)]):
        return [], []
    sides = tables.synthetic, tables.holdout if len(tables.holdout) else tables.real
    frames = [_frame(tables, take(side, _CHECKED_ROWS, rng)) for side in sides]
    made, known = (np.array([~rule.holds(own, real) for rule in rules]) for own in frames)
    found = [
        RuleCheck(repr(rule), float(own.mean()), float(other.mean()))
        for rule, own, other in zip(rules, made, known, strict=True)
    ]
    found.sort(key=lambda one: one.real - one.synthetic)
    hits = int(made.any(0).sum()), int(known.any(0).sum())
    sizes = made.shape[1], known.shape[1]
    value, baseline = hits[0] / sizes[0], hits[1] / sizes[1]
    error = np.sqrt(value * (1 - value) / sizes[0] + baseline * (1 - baseline) / sizes[1])
    status = judge(tables, value - baseline, error, (0.02, 0.06), fisher(hits, sizes))
    if status == "unclear" and not len(tables.holdout):
        status = "info"
    finding = (
        f"{percent(value)} of the synthetic rows break a rule, against {percent(baseline)} of the "
        f"real ones. Most of all they break {found[0].rule}."
    )
    return [explain(replace(_RULES, value=value, baseline=baseline, status=status), finding)], found


def _frame(tables: Tables, x: Floats) -> pd.DataFrame:
    """Return coded rows with their dates and categories, in which the rules are then stated."""
    cells = {}
    for column, values in zip(tables.columns, x.T, strict=True):
        if column.levels is not None:
            levels = np.array([*column.levels, None], dtype=object)
            cells[column.name] = pd.Series(levels[np.nan_to_num(values, nan=-1).astype(int)])
        else:
            cells[column.name] = pd.Series(as_moments(values / DAY) if column.is_date else values)
    return pd.concat(cells.values(), axis=1, ignore_index=True).set_axis(
        pd.Index(list(cells), dtype=object, tupleize_cols=False), axis=1
    )
