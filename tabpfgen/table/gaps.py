"""Keeping one column below another by modelling the gap between them, such as a length of stay."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from tabpfgen.table.codec import Codec
from tabpfgen.table.constraints import Below
from tabpfgen.table.numbers import to_floats

# A gap that varies less than this, beside its upper column, describes the rows better than it.
_TIGHT = 0.5


@dataclass(frozen=True)
class Gap:
    """The places of a rule's two columns, and of the column that holds their difference."""

    rule: Below
    low: int
    high: int
    column: int
    is_tight: bool


def add_gaps(table: pd.DataFrame, rules: Sequence[Below]) -> tuple[pd.DataFrame, list[Gap]]:
    """Add a column for each rule. Of a chain of rules, the lowest comes first."""
    graph = {rule.high: {other.low for other in rules if other.high == rule.high} for rule in rules}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ValueError(f"The Below constraints on {error.args[1]} form a circle.") from None
    gaps = []
    for rule in sorted(rules, key=lambda rule: order.index(rule.high)):
        # Rounding drops the noise of the subtraction, which would hide repeated gaps.
        values, high = pd.Series(rule.gaps(table)).round(9), pd.Series(to_floats(table[rule.high]))
        places = table.columns.get_loc(rule.low), table.columns.get_loc(rule.high), table.shape[1]
        gaps.append(Gap(rule, *places, is_tight=bool(values.std() < _TIGHT * high.std())))
        table = pd.concat([table, values.rename(f"(gap {len(gaps)})")], axis=1)
    return table, gaps


def apply_gaps(
    table: pd.DataFrame,
    gaps: Sequence[Gap],
    codec: Codec,
    fixed: Container[int],
    personal: Container[int],
) -> pd.DataFrame:
    """Set upper columns from their lower ones, or lower from upper where those are fixed.

    Columns tied to others cannot move alone, nor can a personal column follow one that changes,
    so some rows may still break a rule.
    """

    def can_follow(column: int, anchor: int) -> bool:
        return column not in fixed and (column not in personal or anchor in personal)

    moves = [(gap, gap.high, gap.low, 1) for gap in gaps if can_follow(gap.high, gap.low)]
    moves += [
        (gap, gap.low, gap.high, -1)
        for gap in gaps[::-1]
        if not can_follow(gap.high, gap.low) and can_follow(gap.low, gap.high)
    ]
    moved = set()
    for gap, column, anchor, sign in moves:
        if column not in codec.scales or column in codec.leaders.values():
            continue
        scale, old = codec.scales[column], table.iloc[:, column]
        new = to_floats(table.iloc[:, anchor]) + sign * to_floats(table.iloc[:, gap.column])
        wanted = ~gap.rule.holds(table) | (gap.is_tight and column not in moved)
        wanted &= ~np.isnan(new) & old.notna().to_numpy()
        table.isetitem(column, old.mask(wanted, scale.at(scale.places_of(np.nan_to_num(new)))))
        moved.add(column)
    return table
