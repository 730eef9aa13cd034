"""Columns that identify people, known by what they hold."""

import re
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats
from tabpfgen.evaluation.headers import is_about_things, read_header, words
from tabpfgen.evaluation.tables import spelling_key
from tabpfgen.table.numbers import to_floats, what_is_held

# Two people may have the same name, but not the same e-mail address or account number.
type Identifier = Literal["name", "code"]

# Fewer different values are a category unless the header says otherwise.
FEW_VALUES = 10
_SAMPLE = 1000
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([ T].*)?|\d{4}\D\d{4}")
_EAST_ASIAN_NAME = re.compile(
    "[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林高罗郑梁佐鈴田伊渡中小加"
    r"김이박최정강조윤장임한][\u3040-\u9fff\uac00-\ud7af]{1,4}"
)
_FILLER = re.compile(
    r"(?i)\W*|-\d|0+|9{6,}|n\W?a|none|null|missing|unknown|anonymous|guest|no[tn]?\W.*"
)


def read_identifier(name: Hashable, cells: pd.Series) -> Identifier | None:
    """Return which sort of identifier a column holds, if any."""
    header, cells = read_header(name), cells.dropna()
    values = cells.drop_duplicates()
    rows_each, values = len(cells) / max(len(values), 1), values.iloc[:: len(values) // _SAMPLE + 1]
    values = values.astype(object)
    if (held := what_is_held(values)) == "text":
        texts = _without_fillers(values).dropna().astype(str).str.strip()
        if texts.map(_EMAIL.fullmatch).notna().mean() > 0.5:
            return "code"
    if header in ("thing", "birth", "age", "trait") or held not in ("text", "numbers"):
        return None
    if len(values) < (3 if header == "person" else FEW_VALUES):
        return None
    if held == "numbers":
        # Short numbers are quantities, unless a few of them come back row after row.
        digits = 6 if rows_each > 2.5 or header == "person" else 8
        return "code" if _are_long_numbers(to_floats(values), digits) else None
    if texts.map(_is_long_code).mean() > 0.8:
        return "code"
    return "name" if header == "name" or _are_full_names(texts) else None


def _without_fillers(cells: pd.Series) -> pd.Series:
    """Blank what stands in for an identifier, such as "unknown" or 0."""
    values = cells.dropna().drop_duplicates().astype(object)
    texts = values.map(lambda value: str(value).strip().removesuffix(".0")).astype(object)
    is_filler, is_word = texts.map(_FILLER.fullmatch).notna(), texts.map(str.isalpha).astype(bool)
    # A lone word among numbers or full names is a filler in any language.
    if is_word.sum() <= min(3, len(values) / FEW_VALUES):
        is_filler |= is_word & texts.map(_EAST_ASIAN_NAME.fullmatch).isna()
    # Where people are numbered from 0, that is somebody's number.
    if (texts == "1").any():
        is_filler &= texts != "0"
    return cells.astype(object).mask(cells.isin(values[is_filler]))


def identifier_keys(cells: pd.Series) -> pd.Series:
    """Return what is the same in "Doe, Jane" and "jane doe", or in 123-45-6789 and 123456789.

    Fillers and missing cells give None.
    """
    codes, values = pd.factorize(_without_fillers(cells))
    return pd.Series(np.array([*map(_key, values), None], dtype=object)[codes], dtype=object)


def _key(value: Any) -> Any:
    key = spelling_key(value)
    if not isinstance(key, str):
        return key
    parts = words(key)
    joined = "".join(parts)
    if joined.isdecimal() and len(joined) < 40:
        return int(joined)
    return " ".join(sorted(parts) if joined.isalpha() and "@" not in key else parts) or None


def _are_long_numbers(numbers: Floats, digits: int) -> bool:
    """Whether whole numbers are about equally long, and neither rounded amounts nor dates."""
    numbers = numbers[numbers > 0]
    if not len(numbers) or (numbers % 1).any():
        return False
    # Amounts have a long upper tail, which numbers of a fixed length lack.
    is_even = np.quantile(numbers, 0.95) < 3 * np.median(numbers)
    days = pd.to_datetime([f"{n:.0f}" for n in numbers], format="%Y%m%d", errors="coerce")
    return bool(
        (numbers >= 10 ** (digits - 1)).mean() > 0.85
        and is_even
        and (numbers % 100 == 0).mean() < 0.3
        and days.isna().mean() > 0.1
    )


def _is_long_code(text: str) -> bool:
    return sum(map(str.isdigit, text)) >= 6 and len(text) <= 64 and not _DATE.fullmatch(text)


def _are_full_names(texts: pd.Series) -> bool:
    def is_name(text: str) -> bool:
        parts = text.replace(",", " ").split()
        is_capitalized = bool(parts) and not (parts[0].islower() or parts[-1].islower())
        return 2 <= len(parts) <= 5 and is_capitalized and not re.search(r"[\d/&_:<>+]", text)

    if texts.map(_EAST_ASIAN_NAME.fullmatch).notna().mean() > 0.4:
        return True
    return texts.map(is_name).mean() >= 0.9 and texts.map(is_about_things).mean() < 0.25
