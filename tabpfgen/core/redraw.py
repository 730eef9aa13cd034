"""The last guard of constraints and conditions: new draws for the few rows that break one."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.core.blocks import BLOCK_ROWS, Maker
from tabpfgen.core.private_rows import PeopleMaker
from tabpfgen.proposals.rows import Rows, match_labels
from tabpfgen.table.conditions import Conditions
from tabpfgen.table.constraints import Constraint, must_hold
from tabpfgen.table.given import Given
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.order import in_order
from tabpfgen.table.owners import Owners

_ROUNDS = 30
# Each turn of a block has a fixed cost, so histories run in longer blocks than single rows.
HISTORY_ROWS = 4 * BLOCK_ROWS


def complete_rows(
    frame: pd.DataFrame,
    labels: Ints,
    completer: Callable[[dict[int, Floats]], Callable[[Ints, Owners, Ints], Rows]],
    table: LabelledTable,
    keys: Sequence[Hashable],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, Ints]:
    """Return a new row and its class for each row of the frame, with its cells as given.

    Rows are one person's where the frame has the `keys` and they agree. Given the encoded cells,
    `completer` returns a maker of rows for labels, their people and their places in the frame.
    """
    people = Owners.one_each(len(frame))
    order = people.in_turn
    if keys and set(keys) <= set(frame.columns):
        groups = frame.groupby(list(keys), dropna=False, sort=False, observed=True).ngroup()
        people = Owners(groups.to_numpy())
        if table.clock is not None and (clock := table.columns[table.clock]) in frame.columns:
            order = in_order(frame[clock], people)
    given, people, labels = table.given(frame.take(order), rng), people.take(order), labels[order]
    make = completer(given.variables)
    rows = make(labels, people, np.arange(len(frame)))
    cells = redraw_people(rows, people, make, table, given, rng)
    return cells.take(order.argsort()).reset_index(drop=True), rows.labels[order.argsort()]


def make_histories(
    labels: Ints,
    people: Owners,
    makers: tuple[PeopleMaker, PeopleMaker],
    table: LabelledTable,
    conditions: Conditions | None,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, Ints]:
    """Return the cells and classes of these people's rows, made in blocks of whole people."""
    (make, remake), n_blocks = makers, max(len(labels) // HISTORY_ROWS, 1)
    parts = [own for own in people.deal(labels, n_blocks, rng) if len(own)]
    rows = reduce(Rows.join, (make(labels[own], people.take(own), rng) for own in parts))
    rows = rows.take(np.concatenate(parts).argsort())
    cells = redraw_people(
        rows, people, lambda y, own, _: remake(y, own, rng), table, conditions, rng
    )
    return cells, rows.labels


def redraw_people(
    rows: Rows,
    people: Owners,
    make: Callable[[Ints, Owners, Ints], Rows],
    table: LabelledTable,
    where: Conditions | Given | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the cells of rows, after drawing anew, in place, each person who breaks a rule."""
    conditions = [where] if isinstance(where, Conditions) else []
    rules = [*filter(must_hold, table.constraints), *conditions]
    for _ in range(_ROUNDS):
        cells = table.cells(rows.quantiles, rows.codes, rng, where, people)
        held = np.array([rule.holds(cells, table.real.table) for rule in rules], ndmin=2)
        if held.all():
            return cells
        again = np.flatnonzero(np.isin(people.of_rows, people.of_rows[~held.all(0)]))
        rows.put(again, make(rows.labels[again], people.take(again), again))
    rule = rules[held.sum(1).argmin()]
    if isinstance(where, Given):
        raise ValueError(
            f"Row {held.all(0).argmin() + 1} of where cannot meet {rule}. Change the row, or "
            "loosen the constraint."
        )
    raise ValueError(
        f"Hardly any history can meet {rule} in all its rows, along with the other conditions and "
        "constraints. Loosen one of them, or set order_by to None."
    )


def redraw_invalid(
    rows: Rows,
    make: Maker,
    table: LabelledTable,
    constraints: Sequence[Constraint],
    conditions: Conditions | None,
    rng: np.random.Generator,
) -> Rows:
    """Return rows that all meet the rules, or refuse. Each round gives a row more tries.

    A row is redrawn as that of a new person, whose own columns may be what broke the rule.
    """
    rules = [*filter(must_hold, constraints), *([] if conditions is None else [conditions])]
    if not rules:
        return rows

    def check(rows: Rows) -> Bools:
        cells = table.cells(rows.quantiles, rows.codes, rng, conditions)
        return np.array([rule.holds(cells, table.real.table) for rule in rules])

    held = check(rows)
    broken = np.flatnonzero(~held.all(0))
    for turn in range(_ROUNDS):
        if not len(broken):
            break
        tries = int(np.clip(BLOCK_ROWS // len(broken), 1, 2 ** (turn + 1)))
        left = []
        for part in np.split(broken, range(BLOCK_ROWS, len(broken), BLOCK_ROWS)):
            new = make(np.repeat(rows.labels[part], tries), rng)
            # Rows are taken person by person, so that new people have several too.
            valid = np.flatnonzero((held := check(new)).all(0))
            valid = valid[new.people[valid].argsort(kind="stable")]
            picks = match_labels(rows.labels[part], rows.labels[part][valid // tries])
            rows.put(part[picks >= 0], new.take(valid[picks[picks >= 0]]))
            left.append(part[picks < 0])
        broken = np.concatenate(left)
    if len(broken):
        raise ValueError(
            f"Hardly any row can meet {rules[held.sum(1).argmin()]} along with the other "
            "conditions and constraints. Loosen one of them."
        )
    return rows
