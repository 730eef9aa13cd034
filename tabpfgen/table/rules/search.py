"""The rules that a table's rows obey."""

import numpy as np

from tabpfgen.table.constraints import Constraint, Lookup
from tabpfgen.table.rules.categories import Lookups, find_blanks
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.evidence import Sample
from tabpfgen.table.rules.formulas import Formulas
from tabpfgen.table.rules.pairs import find_pairs

# In fewer distinct rows, no rule could be told from chance.
_MIN_ROWS = 10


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
