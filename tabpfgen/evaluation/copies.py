"""Real rows and real ids that come back unchanged. Every row is looked at, however many."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from tabpfgen.evaluation.checks import ALARM, Check, Status, fisher, judge_shares, percent
from tabpfgen.evaluation.space import is_among, is_repeated
from tabpfgen.evaluation.tables import MIN_COUNT, Tables, spelling_key


def check_exact_copies(tables: Tables) -> Check:
    """Count the training rows that the synthetic table holds, beside those that match by chance."""
    real, synthetic, holdout = tables.real, tables.synthetic, tables.holdout
    copied, repeated = int(is_among(real, synthetic).sum()), is_repeated(np.vstack([real, holdout]))
    if len(holdout):
        matched, rivals = is_among(holdout, synthetic), "held-out rows"
        status = judge_shares(
            tables, (copied, int(matched.sum())), (len(real), len(holdout)), (0, 0.04)
        )
        baseline = float(matched.mean())
    else:
        matched, rivals = repeated, "real rows that equal another real row"
        # More synthetic rows give each real row more chances of a match.
        baseline = 1 - (1 - repeated.mean()) ** max(len(synthetic) / len(real), 1)
        p = fisher((copied, round(baseline * len(real))), (len(real), len(real)))
        status = "fail" if p < ALARM else "info"
    finding = (
        f"{copied:,} of {len(real):,} training rows ({percent(copied / len(real))}) are in the "
        f"synthetic table unchanged; chance explains {percent(baseline)}."
    )
    # Where no other pair of rows is equal, all those pairs show how rare a chance match is.
    if copied and status != "fail" and not (matched.any() or repeated.any()):
        pairs = len(real) * len(synthetic)
        others = len(holdout) * len(synthetic) + len(repeated) ** 2 / 2
        status = "fail" if (pairs / (pairs + others)) ** copied < ALARM else "unclear"
    elif status != "fail":
        finding = ""
    meaning = f"Training rows that the synthetic table holds unchanged, beside {rivals}."
    share = copied / len(real)
    return Check("exact_copies", "Rows copied", meaning, share, baseline, status, finding, True)


def check_ids(tables: Tables) -> list[Check]:
    """Look for the values of id columns, such as names, in the synthetic table."""
    if not tables.ids:
        return []
    counts = {name: _count_returned(*cells) for name, cells in tables.ids.items()}
    leaks = [f"{k:,} of {name!r}" for name, (k, _) in counts.items() if k]
    status: Status = "fail" if leaks else "pass" if len(tables.holdout) else "info"
    check = Check(
        "real_ids",
        "Real ids",
        "Real values that come back, in the id column that has most. Row numbers do not count.",
        max(k / max(n, 1) for k, n in counts.values()),
        0.0,
        status,
        is_share=True,
    )
    finding = f"The synthetic table holds real id values: {', '.join(leaks)}." if leaks else ""
    return [replace(check, finding=finding)]


def _count_returned(real: pd.Series, synthetic: pd.Series) -> tuple[int, int]:
    """Return how many different real ids come back, and how many there are."""
    # A value that many rows share, such as "unknown", names nobody.
    counts = real.value_counts()
    own, made = _keys(counts.index[counts.between(1, MIN_COUNT - 1)]), _keys(synthetic.dropna())
    returned = len(own & made)
    if returned and all(isinstance(key, int | float) and key % 1 == 0 for key in own | made):
        # Fresh numbers meet real ones as often as they fill their range, and row numbers always.
        low, high = min(made), max(made)
        in_range = sum(low <= key <= high for key in own)
        if binom.sf(returned - 1, in_range, len(made) / (high - low + 1)) >= ALARM:
            returned = 0
    return returned, len(own)


def _keys(values: pd.Series | pd.Index) -> set[Any]:
    return {spelling_key(str(value).casefold()) for value in values.unique().tolist()} - {""}
