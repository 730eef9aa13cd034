"""The rules that a table's rows obey."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.table.constraints import Constraint, Formula, Lookup, must_hold
from tabpfgen.table.rules.categories import Lookups, find_blanks
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.evidence import DIRTY, Sample
from tabpfgen.table.rules.formulas import Formulas
from tabpfgen.table.rules.pairs import find_pairs

# In fewer distinct rows, no rule could be told from chance.
_MIN_ROWS = 10
# Rows that break a rule are no dirt if they are this many of a class, and this share of it.
_CLASS_ROWS, _CLASS_SHARE = 3, 0.2


def find_rules(columns: Columns) -> list[Constraint]:
    """Return the rules that chance would not explain, and that enough people share."""
    sample = Sample(columns)
    if len(sample.x) < _MIN_ROWS or sample.usable.sum() < 2:
        return []
    # Sums of numbers near the limits of floats overflow, and then hold in no row.
    with np.errstate(all="ignore"):
        formulas = Formulas(sample)
        blanks = find_blanks(sample, formulas.found)
        lookups = Lookups(sample, formulas.inputs, blanks).found
        tied = [set(rule.columns) for rule in lookups if isinstance(rule, Lookup)]
        blanks = [rule for rule in blanks if rule.blank is None or set(rule.columns) not in tied]
        return [*formulas.found.values(), *lookups, *blanks, *find_pairs(sample, formulas.inputs)]


def spare_classes(
    rules: list[Constraint], table: pd.DataFrame, classes: Ints
) -> Iterator[Constraint]:
    """Yield the rules, but none that a rare class is known by breaking, as fraud may be.

    Such a formula becomes a partial one, which keeps its share in each class.
    """
    sizes = np.bincount(classes)
    limits = np.maximum(_CLASS_SHARE * sizes, _CLASS_ROWS)
    could_hide = limits.min() <= 2 * DIRTY * len(classes)
    for rule in rules:
        is_checked = could_hide and must_hold(rule)
        if not is_checked or (np.bincount(classes, ~rule.holds(table)) < limits).all():
            yield rule
        elif isinstance(rule, Formula):
            yield replace(rule, partial=True)
