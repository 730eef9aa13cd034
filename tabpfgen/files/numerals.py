"""Numbers as files spell them: with either decimal mark, thousands separators, signs and units."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabpfgen._arrays import Floats
from tabpfgen.files.reading import Reading, keep_best
from tabpfgen.table.written import CODE, GROUPING, NUMBERS, SYMBOLS, zeros_tell_apart

_NEGATIVE = "^[^0-9]*[-\u2212(]|-$"
# Fewer values with a word after them, such as "4G" and "5G", are categories.
_UNIT_VALUES = 10
_EXACT_FLOATS = 2**53
_CODE_PLACES = 4


def read_numbers(words: pd.Series, n_cells: int) -> dict[str, Reading]:
    """Return the best readings of a column's distinct words, by their decimal marks."""
    readings: dict[str, Reading] = {}
    for mark, pattern in NUMBERS.items():
        numbers = words[words.str.fullmatch(pattern)]
        if len(numbers) < max((len(reading.values) for reading in readings.values()), default=1):
            continue
        if numbers.str.contains(CODE).any() or zeros_tell_apart(numbers, n_cells):
            continue
        if reading := _read(numbers, mark):
            readings[mark] = reading
    return keep_best(readings, words)


def _read(numbers: pd.Series, mark: str) -> Reading | None:
    """Read the numbers that have the column's usual unit."""
    found = pc.extract_regex(pa.array(numbers), f"^(?:{NUMBERS[mark]})$")
    before, digits, group, after = (
        pd.Series(pd.arrays.ArrowStringArray(pc.struct_field(found, part)), numbers.index)
        for part in ("before", "digits", "group", "after")
    )
    units, unit = (before + after).str.strip(), ""
    if (has_unit := units != "").any():
        unit = units[has_unit].mode().iloc[0]
        is_word = not any(symbol in unit for symbol in SYMBOLS)
        # Beside "1.2k", a bare 950 is not in thousands. Beside "$1.20", it is in dollars.
        is_bare = ~has_unit & (digits == "0" if is_word else True)
        if is_word and (units == unit).sum() < _UNIT_VALUES:
            unit, is_bare = "", ~has_unit
        kept = (units == unit) | is_bare
        numbers, digits, group, has_unit = (own[kept] for own in (numbers, digits, group, has_unit))
    if numbers.empty:
        return None
    digits = digits.str.replace(GROUPING[mark], "", regex=True).str.replace(mark, ".")
    is_whole = not digits.str.contains("[.eE]").any()
    values = digits.astype("int64[pyarrow]" if is_whole else "float64[pyarrow]")
    values = values.mask(numbers.str.contains(_NEGATIVE), -values)
    values = values.astype("Int64" if is_whole else float)
    # New numbers get the decimals that all real ones have, and the fullest spelling of any.
    places = len(digits.iloc[0].partition(".")[2])
    places *= bool(digits.str.fullmatch(rf"[0-9]*\.[0-9]{{{places}}}").all())
    fullness = (group != "").to_numpy(int) + has_unit.to_numpy(int)
    example = re.fullmatch(NUMBERS[mark], numbers.iloc[fullness.argmax()])
    is_exact = not unit and (is_whole or _are_plain_floats(digits, values.to_numpy()))
    return Reading(values.set_axis(numbers), partial(_spell, example, mark, places), is_exact)


def _are_plain_floats(digits: pd.Series, values: Floats) -> bool:
    """Whether floats lose nothing: no digit, and no last zero that is more than padding."""
    texts = digits.to_numpy(object).astype(np.dtypes.StringDType())
    places = np.strings.str_len(texts) - np.strings.find(texts, ".") - 1
    places[is_whole := np.strings.isdecimal(texts)] = 0
    if (np.abs(values[is_whole]) >= _EXACT_FLOATS).any():
        return False
    # Codes such as 428.0 have few decimals, and some are not whole.
    if places.max() > _CODE_PLACES or (values % 1 == 0).all():
        return True
    is_padded = (np.strings.endswith(texts, "0") & (places > 1)).any()
    if is_padded and len(np.unique(places[places > 0])) > 1:
        return False
    return not np.isin(values[is_whole], values[~is_whole]).any()


def _spell(example: Any, mark: str, places: int, value: Any) -> str:
    digits = str(abs(value))
    if isinstance(value, float):
        digits = np.format_float_positional(abs(value), min_digits=places, trim="k")
    whole, _, fraction = digits.partition(".")
    whole = f"{int(whole):,}".replace(",", example["group"] or "")
    number = whole + (mark + fraction if fraction else "")
    return "-" * int(value < 0) + (example["before"] or "") + number + (example["after"] or "")
