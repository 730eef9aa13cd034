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
from tabpfgen.table.scale import between

_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)?(?P<zone> ?(Z|[+-]\d\d(:?\d\d)?))$")


def in_style_of(ordered: pd.Series, floats: Floats, places: Floats) -> list[Any]:
    """Interpolate sorted cells, whose `to_floats` are given, at fractional places."""
    example: Any = ordered.iloc[len(ordered) // 2]
    held = infer_dtype(sort_keys(ordered))
    if held.startswith(("date", "time")):
        ticks: Any = between(pd.Series(np.rint(floats * 1e6).astype(np.int64)), places)
        return [_as_time(int(tick), example) for tick in ticks]
    numbers: Any = between(pd.Series(floats), places)
    if isinstance(example, pd.Period):
        return [pd.Period(ordinal=int(number), freq=example.freq) for number in numbers]
    if not isinstance(example, str | Decimal):
        return numbers.tolist()
    texts = ordered.astype(str).str.strip()
    decimals = texts.str.partition(".")[2].str.len().min()
    width = texts.str.len().min() if texts.str.match("0[0-9]").any() else 0
    spelt = (np.format_float_positional(n, min_digits=decimals, trim="k") for n in numbers)
    return [type(example)(text.rstrip(".").zfill(width)) for text in spelt]


def _as_time(microseconds: int, example: Any) -> Any:
    elapsed = datetime.timedelta(microseconds=microseconds)
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + elapsed
    if isinstance(example, datetime.timedelta):
        return elapsed
    if isinstance(example, datetime.time):
        return moment.time()
    if not isinstance(example, str | datetime.datetime):
        return moment.date()
    zone = pd.Timestamp(example).tzinfo
    moment = moment.astimezone(zone) if zone else moment.replace(tzinfo=None)
    if not isinstance(example, str):
        return moment
    suffix = found["zone"] if (found := _ZONE.search(example)) else ""
    text = moment.replace(tzinfo=None).isoformat(example[10:11] or "T", "microseconds")
    return text.replace("-", example[4])[: len(example) - len(suffix)] + suffix
