"""Numbers, dates and durations as floats for arithmetic, and such floats as cells again.

Dates are days since 1970 and durations are days, so a date plus a number is a date.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats
from tabpfgen.table.kinds import sort_keys
from tabpfgen.table.numbers import DAY, grid_step, to_floats
from tabpfgen.table.styles import in_style_of

# Whole numbers in this range are read as dates, such as 20210131, if nearly all are valid ones.
_COMPACT, _VALID_SHARE = (18_000_101, 22_001_231), 0.98
_FINEST_DECIMALS = 12
# The relative error of a few operations in single precision, in which many tables were computed.
_SINGLE = 5e-7


def as_moments(days: Floats) -> pd.DatetimeIndex:
    """Return days since 1970 as moments in UTC, to the microsecond."""
    known = np.abs(days) < 3e6  # The year 10000.
    ticks = np.where(known, np.rint(days * (DAY * 1e6)), 0).astype(np.int64)
    moments = np.where(known, ticks.view("datetime64[us]"), np.datetime64("NaT", "us"))
    return pd.DatetimeIndex(np.atleast_1d(moments), tz="UTC")


class Quantities:
    """How a column writes its quantities. `values` are its own, with NaN for words and gaps."""

    def __init__(self, cells: pd.Series) -> None:
        self.cells, floats = cells, to_floats(cells)
        known, held = floats[~np.isnan(floats)], "number"
        if cells.dtype.kind not in "biuf" and len(known):
            held = infer_dtype(sort_keys(cells[~np.isnan(floats)].head(100)))
        self.is_timed = held.startswith(("date", "time"))
        self.is_compact = not self.is_timed and _are_compact_dates(known)
        self.is_date = self.is_compact or held.startswith("date")
        self.zone = getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)
        # The zone whose clocks tell the hour, which another column may show to be a different one.
        self.clock_zone = self.zone
        # Local midnights are whole days apart, whatever the clocks do in between.
        self.is_local = False
        if self.zone is not None:
            self.is_local = not ((known + self.offsets(known / DAY) * DAY).round() % DAY).any()
        self.values = self._from_floats(floats)

    @cached_property
    def step(self) -> float:
        """The grid that nearly all values lie on, or 0."""
        if self.is_timed or self.is_date:
            return grid_step((self.values * DAY).round(3), is_timed=True) / DAY
        return grid_step(self.values)

    def read(self, cells: pd.Series) -> Floats:
        """Return the floats of other cells of this column."""
        return self._from_floats(to_floats(cells))

    def round(self, floats: Floats) -> Floats:
        """Put floats on the column's grid."""
        if not self.step:
            return floats
        rounded = np.round(floats / self.step) * self.step + 0.0
        if self.is_timed:
            return np.round(rounded * DAY, 3) / DAY
        return rounded.round(min(2 - int(np.log10(self.step)), _FINEST_DECIMALS))

    def slack(self, floats: Floats, tolerance: float | None = None) -> Floats:
        """Return how far from these floats a cell may lie and still be their rounded value."""
        if self.is_timed or self.is_date:
            return np.full(len(floats), (tolerance or self.step / 2) + 1e-9)
        return (tolerance or self.step / 2) + _SINGLE * (np.abs(floats) + self._usual_size)

    @cached_property
    def _usual_size(self) -> float:
        return float(np.median(np.abs(self.values[np.abs(self.values) > 0].tolist() or [0])))

    def offsets(self, days: Floats) -> Floats:
        """Return by how many days the column's time zone is ahead of its floats."""
        if self.clock_zone is None or self.is_local:
            return np.zeros(len(days))
        wall = as_moments(days).tz_convert(self.clock_zone).tz_localize(None)
        return np.round((to_floats(pd.Series(wall)) / DAY - days) * 1440) / 1440

    def write(self, floats: Floats, offsets: Floats | None = None) -> pd.Series:
        """Return cells for floats that are not NaN, in zones this many days ahead of UTC."""
        dtype, real = self.cells.dtype, self.cells[~np.isnan(self.values)]
        if self.is_compact:
            moments = as_moments(np.round(floats))
            floats = np.asarray(moments.year * 10_000 + moments.month * 100 + moments.day, float)
        if dtype.kind in "iu":
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            floats = floats.round().clip(limits.min, limits.max)
        if dtype.kind in "biuf":
            return pd.Series(floats).astype(dtype)
        new: Any = as_moments(floats)
        if dtype.kind == "m":
            return pd.Series(new - pd.Timestamp(0, tz="UTC").as_unit("us")).astype(dtype)
        if dtype.kind != "M":
            cells = in_style_of(real, floats * DAY if self.is_timed else floats, offsets)
            return pd.Series(cells, dtype=object).astype(dtype)
        if self.is_local:
            new = new.tz_localize(None).tz_localize(self.zone, True, "shift_forward")
        return pd.Series(new.tz_convert(self.zone)).astype(dtype)

    def _from_floats(self, floats: Floats) -> Floats:
        if self.is_compact:
            return _compact_days(floats)
        if self.is_local:
            wall = as_moments(floats / DAY).tz_convert(self.zone).tz_localize(None)
            floats = to_floats(pd.Series(wall))
        return floats / DAY if self.is_timed else floats


def _are_compact_dates(numbers: Floats) -> bool:
    if not len(numbers) or not _COMPACT[0] <= np.median(numbers[:9]) <= _COMPACT[1]:
        return False
    moments = as_moments(_compact_days(numbers))
    written = moments.year * 10_000 + moments.month * 100 + moments.day
    return bool(np.mean(written == numbers) >= _VALID_SHARE)


def _compact_days(numbers: Floats) -> Floats:
    """Read numbers such as 20210131. One that is no date gives one close by."""
    whole = np.nan_to_num(numbers).clip(10_101, 99_991_231).astype(np.int64)
    months = (whole // 10_000 - 1970) * 12 + (whole // 100 % 100).clip(1, 12) - 1
    firsts = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return np.where(np.isnan(numbers), np.nan, firsts + (whole % 100).clip(1, 31) - 1)
