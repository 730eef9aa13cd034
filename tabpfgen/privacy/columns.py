"""A column as the search for people sees it, and the identifiers that its content shows."""

from collections.abc import Hashable
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.headers import NOT_PEOPLE, PEOPLE, Role, read_header
from tabpfgen.table.names import are_full_names, are_name_parts, are_shaped_as_names
from tabpfgen.table.numbers import to_floats, what_is_held
from tabpfgen.table.placeholders import EMAIL
from tabpfgen.table.written import CLOCK, DATE, ELAPSED, FEW_VALUES

_READ_VALUES, _READ_LENGTH = 300, 200
_MOST = 0.8
# Whole numbers of this many digits are seldom measured, and codes of this many seldom categories.
_LONG_DIGITS, _CODE_DIGITS = 7, 4
# Longer ones than a card's are mostly nanoseconds and the like, unless they repeat.
_CARD_DIGITS = 17
# Unix time from 1990 to 2040, and the longest and shortest stretch of it that a table covers.
_EPOCH, _EPOCH_SPAN = (6.3e8, 2.2e9), (1e5, 7e8)
# Text with many digits that is no code: dates, times, quarters, amounts and ranges.
_QUANTITY = "|".join(
    [
        DATE,
        ELAPSED,
        r"[\[(].+, ?.+[\])]",
        rf"{CLOCK}.*",
        r"(?:19|20)\d\d[-/: ]?[A-Za-z]{0,3}\d{0,2}|[A-Za-z]\w{1,8}[-/ ](?:19|20)\d\d",
        r"\D*[\d,]*\d[.,]\d+\D*|\d+ ?[a-z%]{1,6}",
        r"\D*[\d,]*[01]\D{0,2} ?(?:-|to) ?\D?[\d,]*(?:00|99)\D*|(?:19|20)\d\d[-/](?:19|20)\d\d",
    ]
)


class Content(Enum):
    """The kinds of identifier."""

    NAME = auto()  # A full name or an e-mail address.
    NAME_PART = auto()
    CODE = auto()  # A long number, or a code with far more possible values than the table has.
    LABEL = auto()  # Numbered labels, or words shaped as names: they could be categories too.


class Column:
    """`codes` numbers a column's distinct `values` in their order, with -1 for a missing cell."""

    def __init__(self, name: Hashable, cells: pd.Series) -> None:
        self.name, (self.role, self.says_key, self.says_number) = name, read_header(name)
        codes, found = pd.factorize(cells)
        values = pd.Series(found)
        self.held = what_is_held(values)
        if self.held == "text":
            values = values.astype(object).map(str)
            values = values.mask(values.str.strip() == "", "(blank)")
            if values.head(_READ_VALUES).str.fullmatch(DATE).mean() > _MOST:
                self.held = "dates"
                values = pd.to_datetime(values, format="mixed", errors="coerce", utc=True)
        keys = values.to_numpy(object) if self.held == "text" else to_floats(values)
        order = np.argsort(keys, kind="stable")
        self.codes: Ints = np.r_[order.argsort(), -1][codes]
        self.values, self.counts = keys[order], np.bincount(self.codes + 1)[1:]
        self.is_whole = False
        if self.held == "numbers":
            self.numbers: Floats = self.values[~np.isnan(self.values)]
            is_plain = values.dtype.kind not in "mb" and self.numbers.min() >= -1
            if values.dtype.kind == "f" and not self._is_called_key:
                # Past its precision a float is whole, whatever it measures.
                bits = np.finfo(getattr(values.dtype, "numpy_dtype", values.dtype)).nmant
                is_plain &= self.numbers.max() < 2.0 ** (bits + 1)
            self.is_whole = bool(is_plain and (self.numbers == self.numbers.round()).all())
            self._read_calendar()
        elif self.held == "text" and self.role is None and (stem := self._stem()):
            self.role = read_header(stem).role

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def content(self) -> Content | None:
        """The kind of identifier that the values are, if any."""
        if self.held == "text":
            return self._read_text()
        return Content.CODE if self.is_whole and self._is_long() else None

    @cached_property
    def ranks(self) -> Floats:
        """Each cell's quantile, or a text's code. A missing cell is NaN."""
        middles = (self.counts.cumsum() - self.counts / 2) / (self.counts.sum() or 1)
        return np.r_[np.arange(len(self)) if self.held == "text" else middles, np.nan][self.codes]

    @property
    def can_be_key(self) -> bool:
        """Whether the values are of a type that keys have."""
        return self.held == "text" or self.is_whole

    @property
    def is_flat(self) -> bool:
        """Whether the values' frequencies follow no curve, as those of a measure would."""
        counts = np.log(self.counts)
        return bool(np.square(np.diff(counts)).mean() >= 1.2 * counts.var() - 1e-9)

    @property
    def is_numbered(self) -> bool:
        """Whether whole numbers look assigned: most in their range are used, or all are as long."""
        low, high = self.numbers.min(), self.numbers.max()
        is_as_long = low >= 10 ** (_CODE_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
        return bool(len(self) > (high - low) / 3 or (is_as_long and not self._is_round()))

    @property
    def _is_called_key(self) -> bool:
        return self.says_key or self.role in PEOPLE

    @cached_property
    def _texts(self) -> pd.Series:
        places = np.linspace(0, len(self) - 1, min(len(self), _READ_VALUES)).astype(int)
        return pd.Series(self.values[places], dtype=object).str[:_READ_LENGTH].str.strip()

    def _stem(self) -> str:
        """Return what comes before the number in numbered labels, such as `Shop` in `Shop 12`."""
        stems = self._texts.str.extract(r"^(\D*)\d+$")[0].value_counts()
        return stems.index[0] if stems.max() > _MOST * len(self._texts) else ""

    def _read_text(self) -> Content | None:
        texts = self._texts
        if texts.str.contains(EMAIL).mean() > 1 - _MOST:
            return Content.NAME
        words = texts.tolist()
        if are_full_names(words, in_doubt=self.role in NOT_PEOPLE):
            return Content.NAME
        is_expected = self.role in (Role.PERSON, Role.STAFF)
        if is_expected and are_shaped_as_names(words):
            return Content.NAME
        is_many = len(self) >= FEW_VALUES
        digits = texts.str.count(r"\d").where(~texts.str.fullmatch(_QUANTITY), 0)
        is_token = (
            (digits > 0) & texts.str.fullmatch(r"[\w+/=-]{8,}") & ~texts.str.contains("[g-z]{5}")
        )
        is_code = (digits >= _LONG_DIGITS) | (is_many & ((digits >= _CODE_DIGITS) | is_token))
        if is_code.mean() > _MOST:
            return Content.CODE
        if self.role is Role.NAME_PART or (
            self.role not in NOT_PEOPLE and are_name_parts(words, expected=is_expected)
        ):
            return Content.NAME_PART
        is_numbered = is_many and bool(self._stem()) and digits.mean() > _MOST
        return Content.LABEL if is_numbered or are_shaped_as_names(words) else None

    def _is_long(self) -> bool:
        digits = np.log10(self.numbers.clip(1)).astype(int) + 1
        usual = np.median(digits)
        is_even = (digits == usual).mean() > _MOST or (
            usual > _LONG_DIGITS + 1 and (np.abs(digits - usual) <= 2).mean() > _MOST
        )
        is_long = _LONG_DIGITS <= usual <= _CARD_DIGITS or (
            usual > _CARD_DIGITS and (self._is_called_key or self.counts.mean() > 1.5)
        )
        return bool(is_long and is_even and not self._is_round())

    def _is_round(self) -> bool:
        return bool((self.numbers % 100 == 0).mean() > 0.5 and self.numbers.max() < 2**53)

    def _read_calendar(self) -> None:
        """Read Unix times and YYYYMMDD as dates, unless the header says that they are keys."""
        if not self.is_whole or self._is_called_key or (low := self.numbers.min()) < 10**7:
            return
        days = self.values // 10 ** (len(f"{low:.0f}") - 8)
        seconds = self.values / 1000 ** ((len(f"{low:.0f}") - 9) // 3 if low > 1e9 else 0)
        if 1.8e7 < np.nanmin(days) <= np.nanmax(days) < 2.2e7:
            dates = pd.to_datetime(pd.Series(days), format="%Y%m%d", errors="coerce")
            if dates.notna().mean() > _MOST:
                self.held, self.is_whole, self.values = "dates", False, to_floats(dates)
                return
        low, high = np.nanmin(seconds), np.nanmax(seconds)
        is_spread = _EPOCH_SPAN[0] < high - low < _EPOCH_SPAN[1] or self.role is Role.THING
        if _EPOCH[0] < low and high < _EPOCH[1] and is_spread:
            self.held, self.is_whole, self.values = "dates", False, seconds
