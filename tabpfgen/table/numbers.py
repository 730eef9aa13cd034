"""Any table as a matrix of floats, for measuring distances and relations. It cannot be decoded."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats
from tabpfgen.table.kinds import sort_keys

DAY = 86_400
_MAX_LEVELS = 32
_STEPS = np.array([digit * 10.0**power for power in range(9, -11, -1) for digit in (5, 2.5, 2, 1)])
_TIME_STEPS = np.array([DAY, 3600, 1800, 900, 600, 300, 60, 1, 1e-3])
# A grid holds this share of the values, and with fewer values than this only decimals are one.
_ON_GRID, _GRID_VALUES = 0.98, 20


class Numbers:
    """Learns a table's categories and scales, and applies them to any rows with its columns."""

    def __init__(self, table: pd.DataFrame, kinds: list[str]) -> None:
        self.kinds = kinds
        self.levels = {
            j: _sorted_levels(table.iloc[:, j])
            for j, kind in enumerate(kinds)
            if kind == "categorical"
        }
        x = self.plain(table)
        self.common = {
            j: pd.Series(x[:, j]).value_counts().index[:_MAX_LEVELS].to_numpy()
            for j, levels in self.levels.items()
            if len(levels) > 2
        }
        self.scalar = [j for j, kind in enumerate(kinds) if kind != "id" and j not in self.common]
        known = np.ma.masked_invalid(x[:, self.scalar])
        self.mean, spread = known.mean(0).filled(0), known.std(0).filled(0)
        self.spread = np.where(spread > 0, spread, 1)

    def plain(self, table: pd.DataFrame) -> Floats:
        """Return a float for each cell: a category's place in sorted order, and 0 for an id.

        Missing cells and unseen categories are NaN.
        """
        x = np.zeros(table.shape, order="F")
        left: Iterable[int] = range(table.shape[1])
        if set(table.dtypes) == {np.dtype(float)}:
            # A pass through pandas for each column costs more than all the arithmetic.
            numeric, left = np.array(self.kinds) == "numeric", self.levels
            x[:, numeric] = table.to_numpy()[:, numeric]
        for j in left:
            cells = table.iloc[:, j]
            if j in self.levels:
                places = self.levels[j].get_indexer(pd.Index(cells.astype(object), dtype=object))
                x[:, j] = np.where(places < 0, np.nan, places)
            elif self.kinds[j] == "numeric":
                x[:, j] = to_floats(cells)
        return x

    def standardized(self, table: pd.DataFrame) -> Floats:
        """Return standardized numbers, with missing ones at the mean, and one-hot categories."""
        x = self.plain(table)
        scalars = np.nan_to_num((x[:, self.scalar] - self.mean) / self.spread)
        return np.hstack([scalars, *(x[:, [j]] == common for j, common in self.common.items())])


def to_floats(cells: pd.Series) -> Floats:
    """Return numbers as they are, times in seconds, and missing cells and words as NaN."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=float)
    present = cells.notna().to_numpy()
    keys = sort_keys(cells[present])
    if keys is None:
        keys = pd.to_numeric(cells[present].astype(object), errors="coerce")
    held = infer_dtype(keys)
    if held == "period":
        keys = keys.map(lambda period: period.ordinal)
    elif held.startswith("date"):
        keys = _seconds_since_1970(keys)
    elif held.startswith("time"):
        keys = pd.to_timedelta(keys.astype(str) if held == "time" else keys).dt.total_seconds()
    floats = np.full(len(cells), np.nan)
    floats[present] = keys.to_numpy(dtype=float)
    return np.where(np.isinf(floats), np.nan, floats)


def grid_step(floats: Floats, *, is_timed: bool = False) -> float:
    """Return the widest step, such as 0.01 or 50, of which nearly all values are multiples, or 0.

    Times are in seconds, and have steps such as a quarter of an hour.
    """
    known = floats[np.isfinite(floats) & (floats != 0)]
    known = known[:: len(known) // 500 + 1]
    steps = _TIME_STEPS if is_timed else _STEPS
    if not len(known):
        return 1.0
    is_few = len(np.unique(known)) < _GRID_VALUES
    if is_few and not is_timed:
        steps = steps[3::4][steps[3::4] <= 1]
    precision = 2e-7 if (known.clip(-1e30, 1e30).astype(np.float32) == known).all() else 1e-14
    with np.errstate(over="ignore", invalid="ignore"):
        counts = np.abs(known) / steps[:, None]
        is_on = np.abs(counts - counts.round()) <= np.minimum(precision * counts + 1e-9, 0.02)
        is_on &= (counts > 0.5) & (counts < 1e13)
    fits = is_on.mean(1) >= (1 if is_few else _ON_GRID)
    return float(steps[fits.argmax()]) if fits.any() else 0.0


def what_is_held(cells: pd.Series) -> str | None:
    """Return "numbers", "dates" or "text", or None for an empty column."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        return None if np.isnan(cells.to_numpy()).all() else "numbers"
    values = cells.dropna().head(1000)
    if values.empty:
        return None
    if (keys := sort_keys(values)) is not None and infer_dtype(keys).startswith("date"):
        return "dates"
    return "text" if np.isnan(to_floats(values)).all() else "numbers"


def _seconds_since_1970(dates: pd.Series) -> pd.Series:
    """Count in microseconds: nanoseconds do not reach 9999-12-31, which stands for "no end"."""
    if dates.dtype == object:
        dates = pd.Series(pd.DatetimeIndex(dates.to_numpy(), dtype="datetime64[us, UTC]"))
    ticks = pa.array(dates).cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return pd.Series(ticks.to_numpy() / 1e6)


def _sorted_levels(cells: pd.Series) -> pd.Index:
    levels = cells.dropna().drop_duplicates().astype(object)
    keys = levels.astype(str) if infer_dtype(levels) == "string" else sort_keys(levels)
    order = np.argsort((levels.astype(str) if keys is None else keys).to_numpy(), kind="stable")
    return pd.Index(levels.iloc[order], dtype=object)
