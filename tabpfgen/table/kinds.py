"""What each column holds: numbers, categories, or identifiers that carry no signal."""

import re
from collections.abc import Hashable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabpfgen.table.headers import PEOPLE, read_header
from tabpfgen.table.written import FEW_VALUES, is_mostly_read, unread_quantities, zeros_tell_apart

KINDS = ("numeric", "categorical", "id")
_ORDERED = {
    *("integer", "floating", "mixed-integer-float", "decimal", "period"),
    *("datetime64", "datetime", "date", "time", "timedelta64", "timedelta"),
}
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$)|[a-z](ID|Id)$")
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(year|yr|quarter|month|week|day|hour|time|age|period)s?$")
_POSTCODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|(zip|post|postal)[\W_]?code|plz|cep|fips)\d?$")
_YEARS = (1500, 2100)
# Text whose values have fewer rows than this on average is too thin to be learnt as categories.
_THIN_ROWS = 8


def infer_kinds(table: pd.DataFrame, declared: Mapping[Any, str] | None) -> list[str]:
    """Return each column's kind: the declared one, or else the one that its values suggest."""
    declared = declared or {}
    for name, kind in declared.items():
        if name not in table.columns:
            raise ValueError(f"column_types names {name!r}, {not_a_column(name, table)}")
        if kind not in KINDS:
            raise ValueError(f"The type of column {name!r} must be one of {KINDS}; got {kind!r}.")
        if kind == "numeric" and sort_keys(table[name].dropna()) is None:
            raise ValueError(
                f"Column {name!r} is declared numeric, but not all its values are numbers or "
                "dates. Convert it, or declare it categorical."
            )
    # Repeated rows, as in a bootstrap sample, would hide that an id is unique. But where the other
    # columns allow few combinations, rows repeat by chance, and dropping them makes ids of cities.
    distinct = table[~table.duplicated()]
    by_chance = np.zeros(table.shape[1], dtype=bool)
    if len(distinct) < len(table):
        variety = np.log(distinct.nunique(dropna=False).to_numpy())
        by_chance = variety.sum() - variety < np.log(len(distinct))
    return [
        declared.get(name) or _infer(name, (table if keep else distinct).iloc[:, j].dropna())
        for j, (name, keep) in enumerate(zip(table.columns, by_chance, strict=True))
    ]


def not_a_column(name: Hashable, table: pd.DataFrame) -> str:
    """Finish a message about an unknown column with the nearest names."""
    names = [str(column) for column in table.columns]
    nearest = get_close_matches(str(name), names, n=3, cutoff=0)
    return f"which is not a column. The nearest are {', '.join(map(repr, nearest))}."


def sort_keys(values: pd.Series) -> pd.Series | None:
    """Return keys that sort the values as quantities, or None if they are not quantities.

    Stray words among numbers get minus infinity.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    held = infer_dtype(values)
    if held in _ORDERED or held in ("boolean", "empty"):
        return values
    if held not in ("string", "mixed", "mixed-integer"):
        return None
    values = values.astype(object)
    numbers = pd.to_numeric(values, errors="coerce")
    stray = ~np.isfinite(numbers)
    if not stray.any():
        return numbers
    if is_mostly_read(values[~stray].nunique(), values[stray].unique()):
        return numbers.mask(stray, -np.inf)
    dates = pd.to_datetime(values.astype(str), format="ISO8601", errors="coerce", utc=True)
    return dates if dates.notna().all() else None


def _infer(name: Hashable, values: pd.Series) -> str:
    n_distinct = values.nunique()
    if n_distinct <= 2 < len(values) or isinstance(values.dtype, pd.CategoricalDtype):
        return "categorical"
    unique = n_distinct == len(values) > 2
    if unique and ID_NAME.search(str(name)):
        return "id"
    is_text = infer_dtype(values) not in _ORDERED
    if is_text and n_distinct <= FEW_VALUES and not (unique and n_distinct >= 10):
        return "categorical"
    keys = sort_keys(values)
    if keys is not None and not (_are_codes(values) if is_text else _is_called_code(name, keys)):
        return "id" if unique and _is_serial(keys) and not _counts_time(name, keys) else "numeric"
    is_thin = n_distinct > len(values) / _THIN_ROWS and not ID_NAME.search(str(name))
    if keys is None and is_thin and (examples := unread_quantities(values)):
        raise ValueError(
            f"Column {name!r} is mostly numbers or dates, but its text cannot be read as one "
            f"quantity: it has {', '.join(map(repr, examples))}. Spell them one way or convert "
            "them, or set the type to categorical or id with column_types (--type)."
        )
    return "id" if n_distinct > len(values) / 2 else "categorical"


def _are_codes(numerals: pd.Series) -> bool:
    """Whether text that reads as numbers holds telephone numbers, or codes such as 250.10."""
    texts = numerals.drop_duplicates().astype(str)
    is_phone = texts.str.fullmatch(r"\+[0-9]{7,}")
    return bool(is_phone.mean() > 0.5) or zeros_tell_apart(texts, len(numerals))


def _is_called_code(name: Hashable, numbers: pd.Series) -> bool:
    """Whether whole numbers are postcodes or repeated keys, by their header."""
    role, _, says_number = read_header(name)
    is_key = ID_NAME.search(str(name)) or (says_number and role in PEOPLE)
    if not (is_key or _POSTCODE_NAME.search(str(name))) or numbers.dtype.kind not in "iuf":
        return False
    # A few values under `child_no` are a count.
    is_many = numbers.nunique() > FEW_VALUES
    return bool((is_many or not says_number) and (numbers.to_numpy(dtype=float) % 1 == 0).all())


def _counts_time(name: Hashable, serial: pd.Series) -> bool:
    """Whether serial numbers are years, or by their header another measure of time."""
    if _TIME_NAME.search(str(name)):
        return True
    is_called_key = read_header(name).says_number or read_header(name).role in PEOPLE
    return bool(_YEARS[0] <= serial.min() and serial.max() <= _YEARS[1] and not is_called_key)


def _is_serial(unique: pd.Series) -> bool:
    """Whether whole numbers lie too densely to be all different by chance."""
    if infer_dtype(unique) not in ("integer", "floating") or unique.min() == -np.inf:
        return False
    numbers = unique.to_numpy(dtype=float)
    expected_repeats = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
    return bool((numbers % 1 == 0).all() and expected_repeats > 20)
