"""The hour, weekday, day and month of a date, as variables of their own.

The date itself stays a variable, and says roughly when. It is then moved to the nearest moment that
has the modelled parts. A part is added only where it is uneven, or related to another column.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2, rankdata

from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.quantities import as_moments
from tabpfgen.table.rules.columns import Column
from tabpfgen.table.rules.steps import Step, Values

# In days. A part is modelled only if the dates span so many periods, or it would blur them.
PERIODS = {"month": 365.25, "day": 30.44, "weekday": 7.0, "time": 1.0}
_CYCLES = {"month": 2.5, "day": 6, "weekday": 6, "time": 4}
# The chance that an even and unrelated part is modelled, which costs little.
_ALARM = 1e-4
# A date with this share of the rows, such as 9999-12-31, is a stand-in and stays as it is.
_SPIKE_SHARE = 0.1
# A weekday with less than this share of the dates is none of the column's.
_STRAY_SHARE = 0.01
_LAST_DAY = 31
_HOURS = 24


def split_dates(wall: Floats) -> dict[str, Floats]:
    """Return the parts of local dates. Any month's last day is 31, and the time is in seconds."""
    moments = as_moments(wall)
    parts = {
        "month": moments.month,
        "day": np.where(moments.is_month_end, _LAST_DAY, moments.day),
        "weekday": moments.weekday,
        "time": ((wall - np.floor(wall + 1e-9)) * 86_400).round(3),
    }
    return {name: np.asarray(values, dtype=float) for name, values in parts.items()}


def find_spikes(values: Floats) -> Floats:
    """Return the dates that a large share of the rows have."""
    dates, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return dates[counts >= max(_SPIKE_SHARE * counts.sum(), 2)]


def find_parts(wall: Floats, others: Floats) -> tuple[dict[str, Floats], Bools | None]:
    """Return the parts worth modelling, and the weekdays that occur unless that is all of them.

    `wall` has NaN for the rows to ignore, and `others` are the table's other columns.
    """
    rows = ~np.isnan(wall)
    if not rows.any():
        return {}, None
    low, high = np.quantile(wall[rows], [0.02, 0.98])
    parts, evidence = split_dates(wall), dict[str, float]()
    even = split_dates(np.linspace(np.floor(low), np.floor(high) + 1, 20_011, endpoint=False))
    scores = np.nan_to_num(rankdata(others[rows], axis=0, nan_policy="omit"))
    scores = (scores - scores.mean(0)) / (scores.std(0) + 1e-9)
    for name, values in parts.items():
        is_daily = name == "time" and not values[rows].any()
        if high - low >= _CYCLES[name] * PERIODS[name] and not is_daily:
            unit = 86_400 / _HOURS if name == "time" else 1
            evidence[name] = _evidence(values[rows] // unit, even[name] // unit, scores)
    # A date cannot be moved to both a weekday and a day of the month.
    if {"day", "weekday"} <= evidence.keys():
        del evidence[min(("day", "weekday"), key=evidence.__getitem__)]
    shares = np.bincount(parts["weekday"][rows].astype(int), minlength=7) / rows.sum()
    weekdays = shares >= _STRAY_SHARE
    is_closed = len(np.unique(np.floor(wall[rows]))) * np.log(weekdays.mean()) < np.log(
        _ALARM / 100
    )
    kept = {name: parts[name] for name, strength in evidence.items() if strength > 1}
    return kept, weekdays if is_closed else None


def _evidence(bins: Floats, even: Floats, scores: Floats) -> float:
    """Return the largest chi-squared, over its limit, for uneven bins or for columns' means."""
    members = bins[:, None] == (levels := np.union1d(bins, even))
    counts, expected = members.sum(0), ((even[:, None] == levels).mean(0) + 1e-4) * len(bins)
    uneven = (np.square(counts - expected) / expected).sum()
    related = (np.square(members.T @ scores) / counts.clip(1)[:, None]).sum(0).max(initial=0)
    limits = chi2.isf(_ALARM / np.array([1, scores.shape[1] + 1]), len(levels) - 1)
    return float(np.max([uneven, related] / limits))


@dataclass(eq=False)
class Calendar(Step):
    """`parts` are the places of the added variables, among them the zone's "offset" from UTC."""

    stage = 1
    parts: dict[str, int]
    spikes: Floats

    def __call__(self, x: Values, own: Column, luck: Floats) -> Floats:
        """Move the dates to their parts. One that leaves the column's range goes a period back."""
        old, parts = x[self.column], {name: x[j] for name, j in self.parts.items()}
        assert own.quantities is not None
        offsets = parts.get("offset", own.quantities.offsets(old))
        wall = np.nan_to_num(old + offsets)
        days = np.floor(wall + 1e-9)
        time = parts["time"] / 86_400 if "time" in parts else wall - days
        low, high = (end + offsets - time for end in own.span)
        if "month" in parts or "day" in parts:
            dates = as_moments(days)
            months, period = np.asarray((dates.year - 1970) * 12 + dates.month - 1), 1
            if "month" in parts:
                months, period = months + (parts["month"] - 1 - months + 6) % 12 - 6, 12
            day = parts.get("day", np.asarray(dates.day))
            days = _date(months, day)
            days = _date(months + period * ((days < low) * 1 - (days > high)), day)
        if "weekday" in parts:
            days = days + (parts["weekday"] - days) % 7 - 3
        period = 7 if "weekday" in parts else 1
        if "day" not in parts:
            days = days + period * ((days < low) * 1 - (days > high))
        new = days + time - parts.get("offset", own.quantities.offsets(days + time - offsets))
        if "day" in parts and own.weekdays is not None:
            # A pay day or a month's last working day comes before the weekend.
            new = np.where(parts["day"] > 7, own.snap(new, -1), new)
        new = own.snap(new.clip(*own.span))
        return np.where(np.isnan(old) | np.isnan(new) | np.isin(old, self.spikes), old, new)


def _date(months: Floats, day: Floats) -> Floats:
    """Return a day of each month since 1970, or the month's last."""
    first, following = (
        (months.astype(np.int64) + k).astype("datetime64[M]").astype("datetime64[D]").astype(float)
        for k in (0, 1)
    )
    return np.minimum(first + day - 1, following - 1)


def usual(values: Floats) -> Floats:
    """Return a part with its commonest value in the rows that have no date."""
    return np.where(np.isnan(values), pd.Series(values).mode()[0], values)


def is_clock(values: Floats) -> bool:
    """Whether numbers are times of day such as 1435: many, and none with 60 minutes or more."""
    known = np.unique(values[~np.isnan(values)])
    if len(known) < 30 or known[0] < 0 or known[-1] > 2400 or (known % 1).any():
        return False
    is_spread = len(set(known // 100)) > 4 and len(set(known % 100)) > 3
    return bool(is_spread and (known % 100 < 60).all())
