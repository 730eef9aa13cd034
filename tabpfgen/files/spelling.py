"""Numbers and dates read from a file's text, and new ones spelled as the file spells them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen.files.tables import is_text
from tabpfgen.table.kinds import is_mostly_read

_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", "."}
_SPACES = " \u00a0\u202f"
_GROUPING = {".": f"[,'{_SPACES}]", ",": f"[.'{_SPACES}]"}
_UNITS = "$€£¥₹%"
_SIGNS = "-+\u2212()"
_NUMBERS = {
    mark: f"[{_SIGNS}]?(?P<before>[{_UNITS}][{_SPACES}]?)?-?"
    f"(?:(?:[1-9][0-9]{{0,2}}(?:(?P<group>{group})[0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
    f"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?(?P<after>[{_SPACES}]?[{_UNITS}])?[-)]?"
    for mark, group in _GROUPING.items()
}
_NEGATIVE = "^[^0-9]*[-\u2212(]|-$"
_PADDED_OR_LONG = "^[^0-9.,]*(?:0[0-9]|[0-9]{19})"
_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789.,+-/:%"}
_UNIT_CHECK_ROWS = 50
_LOOKS_LIKE_DATE = r"(?:[0-9]{1,4}[-/. ]\w{1,9}[-/. ][0-9]{1,4}|\w{3,9} [0-9]{1,2}, [0-9]{4})"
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
    """Turns a file's cells into `table`, of numbers, dates and text, and new rows back.

    `decimal` and `dates` settle what the file leaves open: "." or ",", and "day-first" or
    "month-first". The columns in `as_text`, and typed ones, are not read as anything else.
    """

    def __init__(
        self,
        cells: pd.DataFrame,
        delimiter: str,
        decimal: str | None,
        dates: str | None,
        as_text: set[str],
    ) -> None:
        self.cells, self.table = cells.copy(), cells.copy()
        cells = pd.DataFrame({name: _tidy(own) for name, own in cells.items() if is_text(own)})
        _refuse_units(cells.head(_UNIT_CHECK_ROWS))
        texts = {n: column.drop_duplicates() for n, column in cells.items() if n not in as_text}
        numbers = {name: _read_numbers(words) for name, words in texts.items()}
        days = {name: _read_dates(words) for name, words in texts.items() if not numbers[name]}
        for name in (name for name, readings in numbers.items() if readings):
            if cells[name].str.fullmatch("[-+]?inf(inity)?", case=False).any():
                raise ValueError(
                    f"Column {name!r} holds infinity. Give a number or leave it empty."
                )
        self.decimal, self.dates = decimal or _convention(numbers), dates or _convention(days)
        # In a file that is not cut at semicolons, "1.234" has a decimal point.
        self.readings = {
            **_settle(numbers, self.decimal, "--decimal", habit="" if delimiter == ";" else "."),
            **_settle(days, self.dates, "--dates", habit=""),
        }
        for name, own in cells.items():
            self.table[name] = own.mask(own == "")
        for name, reading in self.readings.items():
            self.table[name] = reading.values.reindex(cells[name]).array

    def prefer_types(self, unless: list[str]) -> None:
        """Keep numbers and dates typed from now on, in the columns that lose no word by it."""
        for name in self.readings.keys() - unless:
            has_unit = self.cells[name].str.contains(f"[{_UNITS}]").any()
            if not has_unit and self.is_blank(name).equals(self.table[name].isna()):
                self.cells[name] = self.table[name]

    def spell(self, new: pd.DataFrame, seed: int | None, min_count: int = 1) -> pd.DataFrame:
        """Return new rows as text, spelled as in the file where `min_count` of its cells agree."""
        spelled, rng = {}, np.random.default_rng(seed)
        for name, values in self.table.loc[:, self.table.columns.isin(new.columns)].items():
            if not is_text(cells := self.cells[name]):
                spelled[name] = new[name].array
                continue
            common = cells.map(cells.value_counts()).to_numpy() >= min_count
            firsts = values[common].dropna().drop_duplicates()
            known = dict(zip(firsts, cells[firsts.index], strict=True))
            missing = new[name].isna().to_numpy()
            words = np.empty(len(new), dtype=object)
            words[~missing] = [
                known.get(value)
                or (value if isinstance(value, str) else self.readings[name].spell(value))
                for value in new[name][~missing]
            ]
            blanks = cells[values.isna() & common]
            words[missing] = rng.choice(blanks, missing.sum()) if len(blanks) else ""
            spelled[name] = pd.array(words, cells.dtype)
        return pd.DataFrame(spelled)

    def is_blank(self, name: str) -> pd.Series:
        """Mark a column's cells that say nothing but that they are missing."""
        blank = self.table[name].isna()
        if is_text(self.cells[name]):
            words = self.cells[name][blank].str.strip().str.casefold()
            blank[blank] = words.isin(_MISSING).to_numpy(dtype=bool)
        return blank

    def stray_words(self) -> list[str]:
        """List the words in numeric columns that were read as missing, but may mean more."""
        return [
            f"{word!r} in {name}"
            for name in self.readings
            if self.table[name].hasnans
            for word in self.cells[name][self.table[name].isna() & ~self.is_blank(name)].unique()
        ]


def _tidy(cells: pd.Series) -> pd.Series:
    """Drop outer spaces, and give accented letters and full-width digits one encoding."""
    cells = cells.astype("string[pyarrow]").str.strip()
    if not cells.str.contains("[^ -~]").any():
        return cells
    return cells.str.normalize("NFC").str.translate(_FULL_WIDTH)


def _refuse_units(top: pd.DataFrame) -> None:
    """Refuse a first row that has only words above numbers, as a row of units has."""
    if top.empty:
        return
    number = "|".join(re.sub(r"\?P<\w+>", "?:", pattern) for pattern in _NUMBERS.values())
    # All cells are matched in one call, as a table may have thousands of columns.
    cells = pd.Series(top.to_numpy().ravel(), dtype="string[pyarrow]")
    is_number = cells.str.fullmatch(f"(?:{number})").to_numpy(bool).reshape(top.shape)
    # Among units, a dash stands for none.
    is_blank = cells.str.lower().isin(_MISSING - {"-"}).to_numpy(bool).reshape(top.shape)
    is_word = ~is_number & ~is_blank
    units = top.columns[is_word[0] & is_number[1:].any(0) & ~is_word[1:].any(0)]
    if len(units) > 1 and not is_number[0].any():
        raise ValueError(
            f"The first row under the header has words above numbers, such as "
            f"{top[units[0]].iloc[0]!r} in column {units[0]!r}. If they are units or a second "
            "header, delete that row."
        )


def _convention(columns: dict[Any, dict[str, Reading]]) -> str | None:
    """Return the way of reading shown by the columns that can be read in only one."""
    shown = {next(iter(readings)) for readings in columns.values() if len(readings) == 1} - {""}
    return shown.pop() if len(shown) == 1 else None


def _settle(
    columns: dict[Any, dict[str, Reading]], convention: str | None, option: str, habit: str
) -> dict[Any, Reading]:
    """Pick each column's reading."""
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


def _keep_best(readings: dict[str, Reading], words: pd.Series) -> dict[str, Reading]:
    """Keep the readings that explain most words, if that is enough. Equal ones become one, ""."""
    most = max((len(reading.values) for reading in readings.values()), default=0)
    unread = (~words.str.lower().isin(_MISSING)).sum() - most
    if not is_mostly_read(most, unread):
        return {}
    best = {way: reading for way, reading in readings.items() if len(reading.values) == most}
    first, *others = best.values()
    return {"": first} if others and first.values.equals(others[0].values) else best


def _read_numbers(words: pd.Series) -> dict[str, Reading]:
    readings: dict[str, Reading] = {}
    for mark, pattern in _NUMBERS.items():
        numbers = words[words.str.fullmatch(pattern)]
        if len(numbers) < max((len(reading.values) for reading in readings.values()), default=1):
            continue
        has_unit = numbers.str.contains(f"[{_UNITS}]").to_numpy(bool)
        units = set(_UNITS).intersection("".join(numbers[has_unit]))
        # Padded digits, long digits and mixed units are codes, which must stay as they are.
        if len(units) > 1 or numbers.str.contains(_PADDED_OR_LONG).any():
            continue
        digits = numbers.str.strip(_SIGNS + _UNITS + _SPACES)
        grouped = digits.str.contains(_GROUPING[mark])
        digits = digits.str.replace(_GROUPING[mark], "", regex=True).str.replace(mark, ".")
        is_whole = not digits.str.contains("[.eE]").any()
        values = digits.astype("int64[pyarrow]" if is_whole else "float64[pyarrow]")
        values = values.mask(numbers.str.contains(_NEGATIVE), -values)
        # New numbers get the decimals that all real ones have, and the fullest spelling of any.
        places = len(digits.iloc[0].partition(".")[2])
        places *= bool(digits.str.fullmatch(rf"[0-9]*\.[0-9]{{{places}}}").all())
        fullness = grouped.to_numpy(int) + has_unit
        spell = partial(
            _spell_number, re.fullmatch(pattern, numbers.iloc[fullness.argmax()]), mark, places
        )
        readings[mark] = Reading(
            values.astype("Int64" if is_whole else float).set_axis(numbers), spell
        )
    return _keep_best(readings, words)


def _spell_number(example: Any, mark: str, places: int, value: Any) -> str:
    digits = str(abs(value))
    if isinstance(value, float):
        digits = np.format_float_positional(abs(value), min_digits=places, trim="k")
    whole, _, fraction = digits.partition(".")
    whole = f"{int(whole):,}".replace(",", example["group"] or "")
    number = whole + (mark + fraction if fraction else "")
    return "-" * int(value < 0) + (example["before"] or "") + number + (example["after"] or "")


def _read_dates(words: pd.Series) -> dict[str, Reading]:
    dated = words[words.str.match(_LOOKS_LIKE_DATE)]
    readings: dict[str, Reading] = {}
    for way, days in _DAYS.items() if len(dated) else ():
        for form in (day + time for day in days for time in _TIMES):
            if pd.to_datetime(dated.head(20), format=form, errors="coerce").notna().any():
                values = (
                    pd.to_datetime(dated, format=form, errors="coerce").set_axis(dated).dropna()
                )
                if way not in readings or len(values) > len(readings[way].values):
                    readings[way] = Reading(values, partial(pd.Timestamp.strftime, format=form))
    return _keep_best(readings, words)
