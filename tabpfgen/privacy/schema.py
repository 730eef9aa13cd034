"""A table read once: its people, types and rules, and the rows that a fit learns from."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen.privacy.bounding import histories_to_fit, rows_to_fit
from tabpfgen.privacy.people import Survey
from tabpfgen.privacy.reading import Reading, read_people
from tabpfgen.privacy.refusals import least_people, refuse_exposed
from tabpfgen.reduce.strata import at_most
from tabpfgen.table.constraints import Below, Between, Constraint
from tabpfgen.table.labelled import LabelledTable, keep_valid_rows
from tabpfgen.table.order import find_clock, in_order
from tabpfgen.table.owners import Owners
from tabpfgen.table.target import is_bell_shaped, read_target

# A fit reads at most this many cells of a table, within these numbers of rows.
_FIT_CELLS, _FIT_ROWS, _PRIVATE_FIT_ROWS = 3_000_000, (2000, 20_000), (2000, 50_000)


@dataclass(frozen=True)
class Schema:
    """What `TabPFGen`'s options say about a table. The rest is inferred."""

    column_types: Mapping[Any, str]
    target_type: str
    constraints: Sequence[Constraint]
    finds_rules: bool
    person: Any
    min_count: int
    order_by: Hashable
    inherited: Sequence[Hashable]

    def read(
        self, table: pd.DataFrame, y: pd.Series | None, rng: np.random.Generator
    ) -> LabelledTable:
        """Read a table whose values may be shown. Its people only keep folds apart."""
        target = read_target(y, len(table), self.target_type)
        table, target, _ = keep_valid_rows(table, target, self.constraints)
        rows = at_most(np.clip(_FIT_CELLS // table.shape[1], *_FIT_ROWS), target.codes, rng)
        values = target.values.take(rows) if target.type else None
        survey = Survey(table.take(rows).reset_index(drop=True), values, self.column_types)
        return LabelledTable(
            table,
            target,
            rows,
            self.column_types,
            self.constraints,
            owners=survey.find_people(self.person, least_people(self.min_count))[1],
            finds_rules=self.finds_rules,
        )

    def read_private(
        self,
        table: pd.DataFrame,
        index: pd.Index | None,
        y: pd.Series | None,
        rng: np.random.Generator,
    ) -> tuple[LabelledTable, Reading]:
        """Read a table of which nothing is shown that few people hold, or refuse it."""
        target, min_count = read_target(y, len(table), self.target_type), self.min_count
        reading, whole, owners = read_people(
            table, index, target, self.person, self.column_types, min_count, rng
        )
        is_refused = owners.holders(target.codes).min() < min_count
        if is_refused and self.target_type == "auto" and is_bell_shaped(target):
            target = read_target(y, len(table), "continuous")
        for rule in self.constraints:
            if isinstance(rule, Between | Below):
                reading.refuse_labels(rule.columns, "it cannot have bounds")
        whole, target, valid = keep_valid_rows(whole, target, self.constraints)
        owners = Owners(owners.of_rows[valid])
        refuse_exposed(target, reading.people, owners, min_count)
        limit = int(np.clip(_FIT_CELLS // whole.shape[1], *_PRIVATE_FIT_ROWS))
        ids = {name for name, kind in reading.types.items() if kind == "id"} | reading.relabelled
        clock = find_clock(whole, owners, self.order_by, {*ids, *self.inherited})
        if clock is None:
            rows = rows_to_fit(owners, target.codes, limit, min_count, rng)
        else:
            if clock in ids:
                raise ValueError(f"order_by names {clock!r}, which is an id. Declare its type.")
            if whole[clock].dtype.kind in "iu" and whole[clock].is_unique:
                reading.types.setdefault(clock, "numeric")  # It would be taken for an id.
            order = in_order(whole[clock], owners)
            rows = order[
                histories_to_fit(owners.take(order), target.codes[order], limit, min_count, rng)
            ]
        labelled = LabelledTable(
            whole,
            target,
            rows,
            reading.types,
            self.constraints,
            min_count,
            owners.take(rows),
            finds_rules=self.finds_rules,
            clock=None if clock is None else whole.columns.get_loc(clock),
            inherited=frozenset(map(whole.columns.get_loc, self.inherited)),
        )
        return labelled, reading
