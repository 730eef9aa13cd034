"""Numbers and dates read from a file's text, and new ones spelled as the file spells them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", "."}
# A column of many numbers or dates may hold this many other words, such as "unknown" or "<5".
_STRAY_WORDS = 3
_MANY_VALUES = 20
_GROUPING = {".": "[,' \u00a0\u202f]", ",": "[.' \u00a0\u202f]"}
_NUMBERS = {
    mark: re.compile(
        r"(?P<sign>[-+\u2212(]?)(?P<before>[$€£¥₹]\s?)?(?P<late_sign>-?)(?=[.,]?[0-9])"
        rf"(?P<whole>[1-9][0-9]{{0,2}}(?:(?P<group>{group})[0-9]{{3}})+|[0-9]*)"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<power>[eE][-+]?[0-9]+)?(?P<after>\s?[%$€£])?"
        r"(?:\)|(?P<last_sign>-))?"
    )
    for mark, group in _GROUPING.items()
}
_LOOKS_LIKE_DATE = re.compile(
    r"[0-9]{1,4}[-/. ]\w{1,9}[-/. ][0-9]{1,4}|\w{3,9} [0-9]{1,2}, [0-9]{4}"
)
_TIMES = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %I:%M %p", " %I:%M:%S %p")
_DAYS = {
    "": [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%b %d, %Y",
        "%B %d, %Y",
    ],
    "day-first": [f"%d{gap}%m{gap}{year}" for gap in "/.-" for year in ("%Y", "%y")],
    "month-first": [f"%m{gap}%d{gap}{year}" for gap in "/-" for year in ("%Y", "%y")],
}


@dataclass(frozen=True)
class Reading:
    """One way to read a column: the value of each distinct text, and how to spell a new value."""

    values: pd.Series
    spell: Callable[[Any], str]


class Spelling:
    """Turns a table of text into `table`, of numbers, dates and text, and new rows back.

    `decimal` and `dates` settle what the file leaves open: "." or ",", and "day-first" or
    "month-first". The columns in `as_text` are not read as anything else.
    """

    def __init__(
        self,
        cells: pd.DataFrame,
        delimiter: str,
        decimal: str | None,
        dates: str | None,
        as_text: set[str],
    ) -> None:
        self.cells = cells
        cells = cells.astype("string[pyarrow]").apply(lambda c: c.str.normalize("NFC").str.strip())
        texts = {n: column.unique().tolist() for n, column in cells.items() if n not in as_text}
        numbers = {name: _read_numbers(words) for name, words in texts.items()}
        days = {name: _read_dates(words) for name, words in texts.items() if not numbers[name]}
        for name in (name for name, readings in numbers.items() if readings):
            if cells[name].str.fullmatch("[-+]?inf(inity)?", case=False).any():
                raise ValueError(
                    f"Column {name!r} holds infinity. Give a number or leave it empty."
                )
        # In a file that is not cut at semicolons, "1.234" has a decimal point.
        self.readings = {
            **_settle(numbers, decimal, "--decimal", habit="" if delimiter == ";" else "."),
            **_settle(days, dates, "--dates", habit=""),
        }
        self.table = cells.mask(cells == "")
        for name, reading in self.readings.items():
            self.table[name] = reading.values.reindex(cells[name]).array

    def spell(self, new: pd.DataFrame, seed: int | None) -> pd.DataFrame:
        """Return new rows as text. A value that the file has is spelled as it is there."""
        spelled, rng = {}, np.random.default_rng(seed)
        for name, values in self.table.loc[:, self.table.columns.isin(new.columns)].items():
            firsts, missing = ~values.duplicated(), new[name].isna().to_numpy()
            known = dict(zip(values[firsts], self.cells[name][firsts], strict=True))
            words = spelled[name] = np.empty(len(new), dtype=object)
            words[~missing] = [
                known.get(v) or self.readings[name].spell(v) for v in new[name][~missing]
            ]
            words[missing] = rng.choice(self.cells[name][values.isna()], missing.sum())
        return pd.DataFrame(spelled)

    def stray_words(self) -> list[str]:
        """List the words in numeric columns that were read as missing, but may mean more."""
        return [
            f"{word!r} in {name}"
            for name in self.readings
            for word in self.cells[name][self.table[name].isna()].unique()
            if word.strip().casefold() not in _MISSING
        ]


def _settle(
    columns: dict[Any, dict[str, Reading]], chosen: str | None, option: str, habit: str
) -> dict[Any, Reading]:
    """Pick each column's reading. Columns with only one show the file's convention."""
    shown = {next(iter(readings)) for readings in columns.values() if len(readings) == 1} - {""}
    convention = chosen or (shown.pop() if len(shown) == 1 else None)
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


def _keep_best(readings: dict[str, Reading], words: list[str]) -> dict[str, Reading]:
    """Keep the readings that explain most words, if that is enough. Equal ones become one, ""."""
    most = max((len(reading.values) for reading in readings.values()), default=0)
    unread = sum(word.casefold() not in _MISSING for word in words) - most
    if not most or unread > (_STRAY_WORDS if most > _MANY_VALUES else 0):
        return {}
    best = {way: reading for way, reading in readings.items() if len(reading.values) == most}
    first, *others = best.values()
    return {"": first} if others and first.values.equals(others[0].values) else best


def _read_numbers(words: list[str]) -> dict[str, Reading]:
    readings = {}
    for mark, pattern in _NUMBERS.items():
        matches = [match for match in map(pattern.fullmatch, words) if match]
        # Padded digits, long digits and mixed units are codes, which must stay as they are.
        if (
            not matches
            or any(re.match("0[0-9]", m["whole"]) or len(m["whole"]) > 18 for m in matches)
            or len({(m["before"], m["after"]) for m in matches if m["before"] or m["after"]}) > 1
        ):
            continue
        plain = [_plain(match) for match in matches]
        whole = not any(match["fraction"] or match["power"] for match in matches)
        values = pd.array([*map(int, plain)], "Int64") if whole else np.array(plain, dtype=float)
        places = {len(match["fraction"] or "") for match in matches}
        example = max(matches, key=lambda m: (bool(m["group"]), bool(m["before"] or m["after"])))
        spell = partial(_spell_number, example, mark, places.pop() if len(places) == 1 else None)
        readings[mark] = Reading(pd.Series(values, [match[0] for match in matches]), spell)
    return _keep_best(readings, words)


def _plain(match: re.Match[str]) -> str:
    negative = match["late_sign"] or match["last_sign"] or match["sign"] not in ("", "+")
    digits = re.sub("[^0-9]", "", match["whole"]) if match["group"] else match["whole"] or "0"
    fraction = f".{match['fraction']}" if match["fraction"] else ""
    return ("-" if negative else "") + digits + fraction + (match["power"] or "")


def _spell_number(example: re.Match[str], mark: str, places: int | None, value: Any) -> str:
    digits = str(abs(value))
    if isinstance(value, float):
        digits = np.format_float_positional(abs(value), min_digits=places or 0, trim="k")
    whole, _, fraction = digits.partition(".")
    whole = f"{int(whole):,}".replace(",", example["group"] or "")
    number = whole + (mark + fraction if fraction else "")
    return "-" * int(value < 0) + (example["before"] or "") + number + (example["after"] or "")


def _read_dates(words: list[str]) -> dict[str, Reading]:
    dated = pd.Series([word for word in words if _LOOKS_LIKE_DATE.match(word)], dtype=object)
    readings: dict[str, Reading] = {}
    for way, days in _DAYS.items() if len(dated) else ():
        for form in (day + time for day in days for time in _TIMES):
            if pd.to_datetime(dated[:20], format=form, errors="coerce").notna().any():
                values = (
                    pd.to_datetime(dated, format=form, errors="coerce").set_axis(dated).dropna()
                )
                if way not in readings or len(values) > len(readings[way].values):
                    readings[way] = Reading(values, partial(pd.Timestamp.strftime, format=form))
    return _keep_best(readings, words)
