"""New values for quantities that are held as objects or text, written as the real ones are."""

import datetime
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Floats
from tabpfgen.table.kinds import sort_keys

_NO_TIME, _ONE_DAY = datetime.timedelta(), datetime.timedelta(days=1)
_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)?(?P<zone> ?(Z|[+-]\d\d(:?\d\d)?))$")


def in_style_of(real: pd.Series, numbers: Floats, offsets: Floats | None = None) -> list[Any]:
    """Write floats as the real cells are written, with times in seconds.

    `offsets` are the days by which each time's zone is ahead of UTC, if that differs by row.
    """
    example: Any = real.iloc[len(real) // 2]
    if is_timed(real):
        ahead = [np.nan] * len(numbers) if offsets is None else offsets
        return [_as_time(round(n * 1e6), example, k) for n, k in zip(numbers, ahead, strict=True)]
    if isinstance(example, pd.Period):
        return [pd.Period(ordinal=int(number), freq=example.freq) for number in numbers]
    if not isinstance(example, str | Decimal):
        is_whole = infer_dtype(real) in ("integer", "mixed-integer")
        return [round(n) if is_whole else n for n in numbers.tolist()]
    texts = real.astype(str).str.strip()
    decimals = texts.str.partition(".")[2].str.len().min()
    width = texts.str.len().min() if texts.str.match("0[0-9]").any() else 0
    spelt = (np.format_float_positional(n, min_digits=decimals, trim="k") for n in numbers)
    return [type(example)(text.rstrip(".").zfill(width)) for text in spelt]


def is_timed(real: pd.Series) -> bool:
    """Whether cells hold dates, times or durations."""
    return infer_dtype(sort_keys(real.iloc[:: len(real) // 100 + 1])).startswith(("date", "time"))


def zone_offsets(cells: pd.Series) -> Floats | None:
    """Return the days by which each text or object is ahead of UTC, if they do not all agree."""
    if cells.dtype.kind in "Miuf" or pd.Timestamp(cells.dropna().iloc[0]).tzinfo is None:
        return None
    stamps = [pd.Timestamp(cell) for cell in cells.dropna().tolist()]
    if len({str(stamp.tzinfo) for stamp in stamps}) == 1:
        return None
    offsets = np.full(len(cells), np.nan)
    offsets[cells.notna()] = [(stamp.utcoffset() or _NO_TIME) / _ONE_DAY for stamp in stamps]
    return offsets


def _as_time(microseconds: int, example: Any, offset: float) -> Any:
    elapsed = datetime.timedelta(microseconds=microseconds)
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + elapsed
    if isinstance(example, datetime.timedelta):
        return elapsed
    if isinstance(example, datetime.time):
        return moment.time()
    if not isinstance(example, str | datetime.datetime):
        return moment.date()
    zone = pd.Timestamp(example).tzinfo
    if not np.isnan(offset):
        zone = datetime.timezone(datetime.timedelta(minutes=round(offset * 1440)))
    moment = moment.astimezone(zone) if zone else moment.replace(tzinfo=None)
    if not isinstance(example, str):
        return pd.Timestamp(moment) if isinstance(example, pd.Timestamp) else moment
    suffix = found["zone"] if (found := _ZONE.search(example)) else ""
    text = moment.replace(tzinfo=None).isoformat(example[10:11] or "T", "microseconds")
    text = text.replace("-", example[4])[: len(example) - len(suffix)]
    if np.isnan(offset):
        return text + suffix
    form = "%z" if re.search(r"\d{4}", suffix) else "%:z"
    return text + " " * suffix.startswith(" ") + moment.strftime(form)
