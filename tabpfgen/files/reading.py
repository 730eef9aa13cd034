"""One way to read a column's text as values, and the choice among several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tabpfgen.table.written import is_mostly_read

MISSING = {
    *("", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "\\n"),
    *("?", "-", "--", "\u2013", "\u2014", "."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}


@dataclass(frozen=True)
class Reading:
    """The value of each distinct text, and how to spell a new value.

    It `is_exact` if the values say all that the texts do, so that they may be stored instead.
    """

    values: pd.Series
    spell: Callable[[Any], str]
    is_exact: bool


def keep_best(readings: dict[str, Reading], words: pd.Series) -> dict[str, Reading]:
    """Keep the readings that explain most words, if that is enough. Equal ones become one, ""."""
    most = max((len(reading.values) for reading in readings.values()), default=0)
    if not most:
        return {}
    best = {way: reading for way, reading in readings.items() if len(reading.values) == most}
    first, *others = best.values()
    said = words[~words.str.lower().isin(MISSING)]
    if not is_mostly_read(
        most, said[first.values.index.get_indexer(said) < 0] if len(said) > most else []
    ):
        return {}
    return {"": first} if others and first.values.equals(others[0].values) else best


def settle(
    columns: dict[Any, dict[str, Reading]], convention: str | None, option: str, habit: str
) -> dict[Any, Reading]:
    """Pick each column's reading: by the convention, or else the habit if that is a mark in it."""
    settled = {}
    for name, readings in columns.items():
        if len(readings) == 1:
            (settled[name],) = readings.values()
        elif readings:
            first, second = (reading.values for reading in readings.values())
            word = first.index[
                (first != second.reindex(first.index)).to_numpy(bool, na_value=True)
            ][0]
            choice = convention or (habit if habit and habit in word else None)
            if choice is None:
                options = " or ".join(f"{option} {way}" for way in readings)
                raise ValueError(
                    f"{word!r} in column {name!r} can be read two ways. Pass {options}."
                )
            settled[name] = readings[choice]
    return settled


def find_convention(columns: dict[Any, dict[str, Reading]]) -> str | None:
    """Return the way of reading shown by the columns that can be read in only one."""
    shown = {next(iter(readings)) for readings in columns.values() if len(readings) == 1} - {""}
    return shown.pop() if len(shown) == 1 else None
