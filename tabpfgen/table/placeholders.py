"""Fresh identifiers in the format of a column's real ones, none of which they equal."""

import re
import string
from collections import Counter
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen._arrays import Bools
from tabpfgen.table.headers import fold
from tabpfgen.table.names import are_full_names
from tabpfgen.table.owners import Owners

EMAIL = r"[^@\s]+@[^@\s]+\.\w+"
# Numbers too long for their dtype to hold longer ones give way to short ones, if all exceed this.
_MOST_MADE = 10**12
# Whole numbers of this many digits have a format, as a card's do. Shorter ones only count.
_LONG_DIGITS = 7
# A format must be that of this share of the values, and of this many, or it would tell of a few.
_USUAL_SHARE, _USUAL_VALUES, _READ_VALUES = 0.8, 20, 2000
# A format is used while it has this many times the values that are taken. In a fuller one, those
# that never come out would be the real ones. All that were made are remembered, up to a limit.
_ROOM, _MOST_REMEMBERED = 4, 2_000_000

# The choices for each part of an identifier.
type Format = list[list[str]]


class Placeholders:
    """Fresh values for an id column: all different, in every call, and none of them real.

    Names, e-mail addresses and codes keep their format. All else is numbered, as in `synthetic-17`.
    """

    def __init__(self, cells: pd.Series) -> None:
        self.dtype, self.made, self.form = cells.dtype, 0, ""
        values = cells.dropna().drop_duplicates()
        if infer_dtype(values) in ("integer", "floating", "mixed-integer-float"):
            # A round number above every real id says no more than how many digits they have.
            self.made = 10 ** len(str(int(max(values.max(), 0))))
            is_long = values.min() >= 10 ** (_LONG_DIGITS - 1) and all(v == int(v) for v in values)
            is_long &= self._dtype(self.made) == self.dtype
            if self._dtype(self.made + 1) is object and not values.between(0, _MOST_MADE).any():
                self.made = 0
            texts = [str(int(value)) for value in values] if is_long else []
            self.format = _code_format(texts, is_number=True)
        else:
            texts, stem = values.astype(str).tolist(), "synthetic"
            while any(text.startswith(stem) for text in texts):
                stem += "x"
            is_email = sum(bool(re.fullmatch(EMAIL, t)) for t in texts[:100]) > len(texts[:100]) / 2
            self.form = stem + "-{}" + "@example.com" * is_email
            self.format = (
                _email_format() if is_email else _name_format(texts) or _code_format(texts)
            )
        self.taken = set(map(_key, texts)) if self.format else set()

    def make(
        self, missing: Bools, rng: np.random.Generator, owners: Owners | None = None
    ) -> pd.Series:
        """Return a placeholder for each row or owner, in the column's dtype if that can hold it."""
        places = np.arange(len(missing)) if owners is None else owners.of_rows
        n_new = int(places.max(initial=-1)) + 1
        room = np.prod([float(len(part)) for part in self.format]) / _ROOM if self.format else 0
        fresh: list[Any] = []
        if len(self.taken) + n_new <= min(room, _MOST_REMEMBERED):
            while n_left := n_new - len(fresh):
                parts = [
                    np.array(part)[rng.integers(len(part), size=n_left)] for part in self.format
                ]
                for text in map("".join, zip(*parts, strict=True)):
                    if (key := _key(text)) not in self.taken:
                        self.taken.add(key)
                        fresh.append(text if self.form else int(text))
        else:
            numbers = range(self.made + 1, self.made + n_new + 1)
            fresh = [self.form.format(n) if self.form else n for n in numbers]
            self.made += n_new
        cells = pd.Series(fresh, dtype=object).take(places).reset_index(drop=True)
        return cells.mask(missing, None).astype(self._dtype(self.made))

    def _dtype(self, largest: int) -> Any:
        if isinstance(self.dtype, pd.CategoricalDtype):
            return "category"
        if self.form:
            return self.dtype if pd.api.types.is_string_dtype(self.dtype) else object
        plain = np.dtype(getattr(self.dtype, "numpy_dtype", self.dtype))
        if plain.kind == "f":
            return self.dtype if largest <= 2 ** np.finfo(plain).nmant else object
        if plain.kind == "O" or largest <= np.iinfo(plain).max:
            return self.dtype
        return "Int64" if largest < 2**63 else object


def _key(text: str) -> str:
    """Return what is the same in "Doe, Jane" and "jane doe"."""
    words = re.findall(r"[^\W_]+", fold(text))
    return " ".join(sorted(words) if all(map(str.isalpha, words)) else words)


def _code_format(texts: list[str], *, is_number: bool = False) -> Format:
    """Return the characters that each place of codes such as MR483920 may have.

    A place keeps a character only if all the codes have it there.
    """
    texts = texts[:: len(texts) // _READ_VALUES + 1]
    shapes = [re.sub("[A-Za-z0-9]", "x", text) for text in texts]
    shape, count = Counter(shapes).most_common(1)[0] if texts else ("", 0)
    usual = [text for text, own in zip(texts, shapes, strict=True) if own == shape]
    if count < max(_USUAL_SHARE * len(texts), _USUAL_VALUES):
        return []
    if not all(re.search("[0-9]", text) for text in usual[:_USUAL_VALUES]):
        return []
    found: Format = []
    for place, seen in enumerate(map(set, zip(*usual, strict=True))):
        is_hex = seen <= set(string.hexdigits) and seen & set(string.digits)
        kinds = string.digits, string.ascii_uppercase, string.ascii_lowercase
        own = "".join(k[: 6 if is_hex and k.isalpha() else None] for k in kinds if seen & set(k))
        found.append(sorted(seen) if len(seen) == 1 else list(own[is_number and not place :]))
    # Serial codes fill their last digits, so those in front of them are set free.
    for part in found[::-1]:
        room = np.prod([float(len(own)) for own in found])
        if room < 100 * _ROOM * len(texts) and part == ["0"]:
            part[:] = string.digits
    return found


def _name_format(texts: list[str]) -> Format:
    """Return given and family names in the order and letter case of the real ones, if names."""
    texts = texts[:: len(texts) // 300 + 1]
    if not texts or not are_full_names(texts):
        return []
    given, family = _faker_names()
    parts = [given, [" "], family]
    if sum("," in text for text in texts) > len(texts) / 2:
        parts = [family, [", "], given]
    for case in (str.upper, str.lower):
        if all(text == case(text) != text.swapcase() for text in texts):
            return [list(map(case, part)) for part in parts]
    return parts


def _email_format() -> Format:
    """Return addresses at domains that are reserved for examples, and so reach nobody."""
    given, family = ([name.lower() for name in names] for names in _faker_names())
    return [given, ["."], family, list(map(str, range(100))), ["@example.com"]]


@cache
def _faker_names() -> tuple[list[str], list[str]]:
    provider = import_module("faker.providers.person.en_US").Provider
    return sorted(provider.first_names), sorted(provider.last_names)
