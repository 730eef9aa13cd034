"""A figure beside what real rows score, and the rule that turns their difference into a status."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.stats import hypergeom, norm

from tabpfgen.evaluation.tables import Tables

type Status = Literal["pass", "fail", "unclear", "not assessed", "info"]

# The chance of a false alarm in one check.
ALARM = 0.001
# A false-positive rate of 1% cannot be measured on fewer rows.
MIN_ROWS = 100
_ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class Check:
    """One line of a report. `finding` is what the verdict says of it, if anything."""

    key: str
    title: str
    meaning: str
    value: float = np.nan
    baseline: float = np.nan
    status: Status = "not assessed"
    finding: str = ""
    is_share: bool = False

    def show(self, figure: float) -> str:
        """Write the value or the baseline."""
        if not np.isfinite(figure):
            return "n/a"
        return percent(figure) if self.is_share else f"{figure:.3f}"


def explain(check: Check, finding: str) -> Check:
    """Give a check the sentence for the verdict, if it failed."""
    return replace(check, finding=finding) if check.status == "fail" else check


def judge(
    tables: Tables, excess: float, error: float, bounds: tuple[float, float], p: float | None = None
) -> Status:
    """Judge by how much a figure is worse than its baseline.

    It fails if that is more than the first bound and than chance explains. It passes if there
    are enough rows to rule out the second bound. `p` replaces the normal approximation.
    """
    limit, ceiling = bounds
    is_real = excess > norm.isf(ALARM) * error if p is None else p < ALARM
    if excess > limit and is_real:
        return "fail"
    is_small = excess + _ONE_SIDED_95 * error < ceiling
    return "pass" if is_small and has_enough_rows(tables) else "unclear"


def judge_shares(
    tables: Tables, hits: tuple[int, int], rows: tuple[int, int], bounds: tuple[float, float]
) -> Status:
    """Judge how much more often something befalls training rows than held-out rows."""
    if not all(rows):
        return "unclear"
    shares = np.divide(hits, rows)
    error = np.sqrt((shares * (1 - shares) / rows).sum())
    # What often happens by chance may differ by more before it tells on anyone.
    spread = np.sqrt(shares[1] * (1 - shares[1]))
    widened = bounds[0] + 0.1 * spread, bounds[1] + 0.2 * spread
    return judge(tables, shares[0] - shares[1], error, widened, fisher(hits, rows))


def fisher(hits: tuple[int, int], rows: tuple[int, int]) -> float:
    """Return the chance that the first group gets this many of the hits, or more."""
    return float(hypergeom.sf(hits[0] - 1, sum(rows), sum(hits), rows[0]))


def has_enough_rows(tables: Tables) -> bool:
    """Whether there are enough training and held-out rows for any check to pass."""
    return min(len(tables.real), len(tables.holdout)) >= MIN_ROWS


def percent(share: float) -> str:
    """Write a share so that a few rows in many do not read as none."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
