"""What numbers, dates and times look like as text. The patterns suit both Python and Arrow."""

import re
from collections.abc import Collection

import pandas as pd

# Text with no more distinct values than this is a category, whatever it looks like.
FEW_VALUES = 20
# Many numbers may have among them this many other values of any kind, and this many that are plain
# words or bounds, such as "refused" or "<5".
_STRAYS, MAX_STRAY_WORDS = 3, 12
_WORD_OR_BOUND = re.compile(r"\D*|[<>≤≥].*|.*\d\+")

SPACES = " \u00a0\u202f"
SYMBOLS = "$€£¥₹₩₽₺₪%"
GROUPING = {".": f"[,'\u2019{SPACES}]", ",": f"[.'\u2019{SPACES}]"}
# Other letters before digits make a code, such as "MRN 20417".
_CURRENCIES = (
    "AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|"
    r"PHP|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|USD|ZAR|(?:US|AU?|CA?|HK|NZ|R|S)\$|Rs\.?|kr\.?|Fr\."
)
_LETTERS = "A-Za-z°-\u1fff\u2100-\u214f\u3040-\ud7a3"
_UNIT = f"[{SYMBOLS}/{_LETTERS}][{SYMBOLS}/{_LETTERS}]{{0,11}}(?:[{SPACES}][{_LETTERS}]{{1,3}})?"
NUMBERS = {
    mark: f"[-+\u2212(]?(?P<before>(?:[{SYMBOLS}]|{_CURRENCIES})[{SPACES}]?)?[-\u2212(]?"
    f"(?P<digits>(?:[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2}})*(?P<group>{group})[0-9]{{3}})+"
    f"|[0-9]+)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?|[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?)"
    rf"\)?(?P<after>[{SPACES}]?(?:{_UNIT}|[cmk]?m[23])[.]?)?[-)]?"
    for mark, group in GROUPING.items()
}
NUMBER = "(?:{})".format(re.sub(r"\?P<\w+>", "?:", "|".join(NUMBERS.values())))
# Padded digits, long digits, telephone numbers, digits with a check letter, and file names.
CODE = r"^[^0-9.,]*(?:0[0-9]|[0-9]{19})|^\+[0-9][0-9 ]{6,}$|^[0-9]{6,}[A-Za-z]+$|[0-9]\.[a-z]{2}"

_DAY, _MONTH, _YEAR = "(?:[012]?[0-9]|3[01])", "(?:0?[1-9]|1[012])", "[12][0-9]{3}"
_MONTH_NAME = f"[{_LETTERS}]{{3,10}}"
_ENGLISH = "(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
CLOCK = r"[0-9]{1,3}:[0-5][0-9](?::[0-5][0-9])?(?: ?[AaPp][Mm])?"
ELAPSED = r"-?[0-9]+ days? \+?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
DATE = (
    f"(?:(?:[A-Za-z]{{3,9}},? )?(?:[0-9]{{4}}[-/.年]{_MONTH}[-/.月]{_DAY}日?"
    f"|(?:{_DAY}[-/. ]{_MONTH}|{_MONTH}[-/.]{_DAY})[-/.](?:{_YEAR}|[0-9]{{2}})"
    f"|{_DAY}[a-z]{{0,2}}[-/. ]*{_ENGLISH}[-/., ]*(?:{_YEAR}|[0-9]{{2}})"
    f"|{_DAY}[.]? (?:de )?{_MONTH_NAME}[.]? (?:de )?{_YEAR}"
    f"|{_ENGLISH}[.]? (?:{_DAY}[a-z]{{0,2}},? )?{_YEAR}|{_MONTH}/{_YEAR})"
    "(?:[ T,:]+[0-9]{1,2}:[0-9]{2}.{0,20})?)"
)
QUANTITY = rf"(?:[<>≤≥~]?=? ?{NUMBER}|{DATE}|{CLOCK}(?:\.[0-9]+)?|{ELAPSED})"
# More different units than this are the letters of a code, as in the postcode "1012 AB".
_MAX_UNITS = 4


def is_mostly_read(n_read: int, unread: Collection[object]) -> bool:
    """Whether text holds quantities, given how many distinct values are read and which are not."""
    if n_read <= FEW_VALUES:
        return n_read > 0 and not len(unread)
    if len(unread) > min(MAX_STRAY_WORDS, n_read / 2):
        return False
    return sum(not _WORD_OR_BOUND.fullmatch(str(word)) for word in unread) <= _STRAYS


def zeros_tell_apart(texts: pd.Series, n_cells: int) -> bool:
    """Whether distinct numerals are a list of codes in which 250.1 and 250.10 are not the same."""
    if len(texts) > n_cells / 3:
        return False
    fractions = texts[texts.str.fullmatch(r"[0-9]+\.[0-9]*[1-9]0*")]
    return bool(fractions.str.rstrip("0").duplicated().any())


def unread_quantities(values: pd.Series) -> list[str]:
    """Return a cell of each of the commonest shapes if most are quantities, or else nothing."""
    texts = values.iloc[:: max(len(values) // 1000, 1)].astype(str).astype("string[pyarrow]")
    texts = texts.str.strip()
    is_number = texts.str.fullmatch(NUMBER)
    is_quantity = texts.str.fullmatch(QUANTITY) & ~(is_number & texts.str.contains(CODE))
    if is_quantity.mean() <= 0.5:
        return []
    units = texts[is_number].str.replace(f"[^{_LETTERS}]", "", regex=True)
    # Bare digits are codes too beside many values such as "PC 17599", or any such as "207b".
    has_codes = (texts.str.contains("[0-9]") & ~is_quantity).mean() > 0.1
    has_codes |= texts.str.fullmatch("[0-9]+[A-Da-d]").any()
    is_bare = texts[is_quantity].str.isdecimal().mean() > 0.5
    if units.value_counts(normalize=True)[_MAX_UNITS:].sum() > 0.1 or (has_codes and is_bare):
        return []
    shapes = texts.str.replace("[0-9]+", "0", regex=True)
    return [texts[shapes == shape].iloc[0] for shape in shapes.value_counts().index[:3]]
