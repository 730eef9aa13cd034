"""A figure beside what real rows score, and the rule that turns their difference into a status."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.stats import hypergeom, norm

from tabpfgen._arrays import Bools, Floats
from tabpfgen.evaluation.tables import Tables

type Status = Literal["pass", "fail", "unclear", "not assessed", "info"]

# The chance of a false alarm in one check.
ALARM = 0.001
# A false-positive rate of 1% cannot be measured on fewer people.
MIN_PEOPLE = 100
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
    are enough people to rule out the second bound. `p` replaces the normal approximation.
    """
    limit, ceiling = bounds
    is_real = excess > norm.isf(ALARM) * error if p is None else p < ALARM
    if excess > limit and is_real:
        return "fail"
    is_small = excess + _ONE_SIDED_95 * error < ceiling
    return "pass" if is_small and has_enough_people(tables) else "unclear"


def compare(
    tables: Tables, check: Check, is_member: Bools, shares: Floats, bounds: tuple[float, float]
) -> Check:
    """Judge how much more often something befalls training people than held-out people.

    `shares` is the part of each person's rows that it befalls.
    """
    sides = [shares[is_member], shares[~is_member]]
    value, baseline = (float(side.mean()) if len(side) else np.nan for side in sides)
    check = replace(check, value=value, baseline=baseline, status="unclear")
    (k, j), (n, m) = count_hits(sides), map(len, sides)
    if not n or not m:
        return check
    own, other = k / n, j / m
    error = np.sqrt(own * (1 - own) / n + other * (1 - other) / m)
    # What often happens by chance may differ by more before it tells on anyone.
    spread = np.sqrt(other * (1 - other))
    widened = bounds[0] + 0.1 * spread, bounds[1] + 0.2 * spread
    return replace(check, status=judge(tables, own - other, error, widened, fisher((k, j), (n, m))))


def count_hits(sides: Sequence[Floats]) -> list[int]:
    """Count each side's people with a hit in some row, and in as many rows as the median person.

    People with many rows may all have one hit by chance. Then this is Mood's median test.
    """
    everyone = np.concatenate(sides)
    least = np.median(everyone) if np.count_nonzero(everyone) > len(everyone) / 2 else 0
    return [int(((side > 0) & (side >= least)).sum()) for side in sides]


def fisher(hits: tuple[int, int], people: tuple[int, int]) -> float:
    """Return the chance that the first group gets this many of the hits, or more."""
    if not all(people):
        return 1.0
    return float(hypergeom.sf(hits[0] - 1, sum(people), sum(hits), people[0]))


def has_enough_people(tables: Tables) -> bool:
    """Whether there are enough training and held-out people for any check to pass."""
    return min(tables.n_people) >= MIN_PEOPLE


def percent(share: float) -> str:
    """Write a share so that a few rows in many do not read as none."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
