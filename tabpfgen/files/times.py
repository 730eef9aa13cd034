"""Dates, times of day and durations as files spell them, several ways in one column if need be."""

import datetime
import re
from functools import cache, partial
from itertools import product

import pandas as pd

from tabpfgen.files.reading import Reading, keep_best
from tabpfgen.table.written import CLOCK, DATE, ELAPSED, MAX_STRAY_WORDS

_TIMES = (
    *("", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S", "T%H:%M:%SZ", ":%H:%M:%S"),
    *(" %I:%M %p", " %I:%M:%S %p"),
)
_UNMISTAKABLE = [
    *(f"%Y{gap}%m{gap}%d" for gap in "-/."),
    *(f"%d{gap}{m}{gap}{y}" for gap in (" ", "-", "") for m in ("%b", "%B") for y in ("%Y", "%y")),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%b %Y", "%B %Y", "%m/%Y"),
]
_DAYS = {
    "day-first": [f"%d{gap}%m{gap}{year}" for gap in "/.-" for year in ("%Y", "%y")],
    "month-first": [f"%m{gap}%d{gap}{year}" for gap in "/-" for year in ("%Y", "%y")],
}
# A two-digit year that lies further ahead than this is one of the last century.
_YEARS_AHEAD = 10
_EXAMPLES = 50


def read_times(words: pd.Series) -> dict[str, Reading]:
    """Return the best readings of a column's distinct words, by the order of day and month."""
    if len(dated := words[words.str.fullmatch(DATE)]):
        readings = {way: _read_dates(dated, way) for way in _DAYS}
        return keep_best({way: own for way, own in readings.items() if own}, words)
    if len(clocks := words[words.str.fullmatch(CLOCK)]):
        return keep_best({"": _read_clocks(clocks)}, words)
    if len(spans := words[words.str.fullmatch(ELAPSED)]):
        values = pd.to_timedelta(spans.astype(object)).set_axis(spans)
        return keep_best({"": Reading(values, str, is_exact=True)}, words)
    return {}


def _read_dates(words: pd.Series, way: str) -> Reading | None:
    """Read all words in the form of the first that is left, until none or only strays are."""
    by_form: dict[str, pd.Series] = {}
    left, n_strays = words, 0
    while len(left) and n_strays <= MAX_STRAY_WORDS:
        form = _find_form(left.iloc[0], way)
        if form is None or form in by_form:
            left, n_strays = left[1:], n_strays + 1
            continue
        values = pd.to_datetime(left, format=form, errors="coerce")
        if "%y" in form:
            last_year = datetime.date.today().year + _YEARS_AHEAD
            values = values.mask(values.dt.year > last_year, values - pd.DateOffset(years=100))
        by_form[form], left = values.set_axis(left).dropna(), left[values.isna()]
    if not (by_form := {form: values for form, values in by_form.items() if len(values)}):
        return None
    usual = max(by_form, key=lambda form: len(by_form[form]))
    is_exact = all("%Y" in form and "%d" in form and "Z" not in form for form in by_form)
    return Reading(pd.concat(by_form.values()), _speller(by_form[usual], usual), is_exact)


def _find_form(word: str, way: str) -> str | None:
    for day, time in product(_DAYS[way] + _UNMISTAKABLE, _TIMES):
        if _outline(day + time).fullmatch(word) and not pd.isna(
            pd.to_datetime(word, format=day + time, errors="coerce")
        ):
            return day + time
    return None


@cache
def _outline(form: str) -> re.Pattern[str]:
    """Return a pattern that rules out most forms far sooner than trying them would."""
    parts = {"%Y": "[0-9]{4}", "%b": "[A-Za-z]{3}", "%B": "[A-Za-z]+", "%p": "[A-Za-z]{2}"}
    return re.compile(re.sub("%.", lambda part: parts.get(part[0], "[0-9]{1,2}"), re.escape(form)))


def _speller(dates: pd.Series, form: str) -> partial[str]:
    """Return the way to spell a form, with or without padding and capitals, that real dates use."""
    examples = dates.iloc[:: max(len(dates) // _EXAMPLES, 1)]
    ways = [
        partial(_spell_date, form, days + hours, is_upper)
        for days, hours, is_upper in product(("", "d", "dm"), ("", "HI"), (False, True))
    ]
    return max(ways, key=lambda spell: sum(spell(day) == word for word, day in examples.items()))


def _spell_date(form: str, unpadded: str, is_upper: bool, date: pd.Timestamp) -> str:
    for letter in unpadded:
        form = form.replace(f"%{letter}", str(int(date.strftime(f"%{letter}"))))
    return date.strftime(form).upper() if is_upper else date.strftime(form)


def _read_clocks(words: pd.Series) -> Reading:
    """Read 9:05, 9:05:30 PM or 130:15 as the time since midnight, or since the start."""
    parts = words.str.extract(r"([0-9]+):([0-9]+):?([0-9]*)( ?[A-Za-z]*)")
    hours, minutes, seconds = (("0" + parts[j]).astype(int) for j in range(3))
    halves = parts[3].str.strip().str.upper()
    hours = hours.mask(halves != "", hours % 12 + 12 * (halves == "PM").astype(int))
    values = pd.to_timedelta(3600 * hours + 60 * minutes + seconds, unit="s").set_axis(words)
    width = 1 if (parts[0].str.len() == 1).any() else 2
    spell = partial(_spell_clock, width, bool((parts[2] != "").any()), parts[3].mode().iloc[0])
    return Reading(values, spell, is_exact=False)


def _spell_clock(width: int, has_seconds: bool, half: str, time: pd.Timedelta) -> str:
    minutes, seconds = divmod(round(time.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    if half:
        letter = "ap"[hours >= 12]
        half = half[:-2] + (letter.upper() if half.isupper() else letter) + half[-1]
        hours = (hours - 1) % 12 + 1
    return f"{hours:0{width}}:{minutes:02}" + f":{seconds:02}" * has_seconds + half
