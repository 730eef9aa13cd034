"""The column that orders each person's rows: their clock."""

import re
from collections.abc import Container, Hashable

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.headers import fold
from tabpfgen.table.kinds import not_a_column
from tabpfgen.table.numbers import to_floats, what_is_held
from tabpfgen.table.owners import Owners

_TIME_WORDS = """
    time timestamp date day week month quarter year yr period wave visit round occasion session
    trial cycle step seq sequence t zeit datum tag woche monat jahr temps jour semaine mois annee
    fecha dia semana mes ano
"""
# Below this share of rows that follow another, the teacher is worth more than an order.
_LATER_SHARE = 0.1
# The share of a clock's cells that may be missing, and of its steps that may go back in the file.
_SLIPS = 0.02
# A date that stands still in more of its steps than this may as well be a birth date with typos.
_MOST_TIES = 0.95
# A clock with fewer ties than this share of its steps has none in new rows.
_STRAY_TIES = 0.005
# A pattern is no accident if it is seen in this many steps where chance would have broken it.
_SURE_STEPS = 20
# Finding the order of labels takes time that grows with the cube of their number.
_MAX_LABELS = 300
# The search reads the people of about this many rows.
_READ_ROWS = 50_000


def find_clock(
    table: pd.DataFrame, owners: Owners, order_by: Hashable, exempt: Container[Hashable] = ()
) -> Hashable | None:
    """Follow `TabPFGen`'s `order_by`. The `exempt` columns are never taken for a clock."""
    if order_by is None:
        return None
    if not (isinstance(order_by, str) and order_by == "auto"):
        _check_clock(table, owners, order_by)
        return order_by
    if 1 - len(owners) / len(table) < _LATER_SHARE:
        return None
    rows = np.flatnonzero(owners.of_rows < max(_READ_ROWS * len(owners) // len(table), 1))
    people = owners.take(rows)
    merits = {
        name: merit
        for name, cells in table.take(rows).items()
        if name not in exempt and (merit := _merit(name, cells, people))
    }
    return max(merits, key=merits.__getitem__, default=None)


def in_order(cells: pd.Series, owners: Owners) -> Ints:
    """Sort rows by person and time. Ties keep the file's order, read backwards if it runs so."""
    times = read_times(cells, owners)
    is_backwards = np.nansum(np.sign(_steps(times, owners))) < 0
    # A row without a time stays next to the one above it.
    times = pd.Series(times).groupby(owners.of_rows).ffill().fillna(-np.inf).to_numpy()
    return np.lexsort((np.arange(len(times)) * (-1) ** is_backwards, times, owners.of_rows))


def read_times(cells: pd.Series, owners: Owners) -> Floats:
    """Return floats that sort the cells. Plain labels go by their order in people's rows."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered:
        return np.where(cells.isna(), np.nan, cells.cat.codes)
    if what_is_held(cells) != "text":
        return to_floats(cells)
    codes = pd.factorize(cells)[0]
    return np.r_[rank_states(codes, owners), np.nan][codes]


def is_strict(gaps: Floats) -> bool:
    """Whether the gaps between people's rows are as good as never 0."""
    return bool((gaps == 0).mean() < _STRAY_TIES)


def rank_states(codes: Ints, owners: Owners) -> Ints:
    """Place each code by how many lead to it in people's rows, and then by its mean turn."""
    known, n_codes = codes >= 0, codes.max() + 1
    codes, owners = codes[known], owners.take(known)
    turns = np.bincount(codes, owners.turns, n_codes) / np.bincount(codes, None, n_codes).clip(1)
    leads = closure(count_moves(codes, owners, n_codes) > 0) | np.eye(n_codes, dtype=bool)
    return np.lexsort((turns, leads.sum(0))).argsort()


def count_moves(codes: Ints, owners: Owners, n_codes: int) -> Ints:
    """Count the people who go from each code to each code in their next row."""
    later = owners.turns > 0
    moves = codes[owners.before[later]] * n_codes + codes[later]
    holders = owners.take(later).holders(moves)
    return np.pad(holders, (0, n_codes**2 - len(holders))).reshape(n_codes, n_codes)


def closure(links: Bools) -> Bools:
    """Return which states lead to which, by any number of links."""
    while ((wider := links | (links.astype(np.float32) @ links > 0)) != links).any():
        links = wider
    return links


def _check_clock(table: pd.DataFrame, owners: Owners, name: Hashable) -> None:
    if not is_hashable(name):
        raise ValueError(f"order_by must be 'auto', None or one column's name; got {name!r}.")
    if name not in table.columns:
        raise ValueError(f"order_by names {name!r}, {not_a_column(name, table)}")
    if not owners.repeat:
        raise ValueError(
            f"order_by names {name!r}, but everyone has one row. Say whose row it is with person."
        )
    if what_is_held(table[name]) == "text" and table[name].nunique() > _MAX_LABELS:
        raise ValueError(
            f"order_by names {name!r}, whose text has no order. Convert it to dates or numbers."
        )
    if owners.is_personal(pd.factorize(table[name])[0]):
        raise ValueError(
            f"order_by names {name!r}, which is the same in all of a person's rows. Name a column "
            "that changes, such as a date or a visit's number."
        )


def _merit(name: Hashable, cells: pd.Series, owners: Owners) -> tuple[float, ...]:
    """Rank a column as a clock, or return nothing if it is none."""
    held, codes = what_is_held(cells), pd.factorize(cells)[0]
    words = re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))))
    words = [word for word in words if word not in ("no", "nr", "num", "number")]
    is_named = bool(words) and words[-1] in _TIME_WORDS.split()
    is_ranked = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
    is_labels = held == "text" and not is_ranked
    ties = (len(codes) - len(owners.pairs(codes))) / max(len(codes) - len(owners), 1)
    # Labels are a clock only as a schedule that many people share, and none twice.
    if is_labels and not (is_named and ties == 0 and codes.max() < _MAX_LABELS):
        return ()
    if held is None or cells.isna().mean() > _SLIPS or ties > _MOST_TIES:
        return ()
    signs = np.sign(np.nan_to_num(_steps(read_times(cells, owners), owners)))
    ups, downs = int((signs > 0).sum()), int((signs < 0).sum())
    is_sorted = ups + downs >= _SURE_STEPS and min(ups, downs) <= _SLIPS * (ups + downs)
    n_pairs = (owners.sizes * (owners.sizes - 1)).sum() / 2
    clashes = n_pairs * np.square(np.bincount(codes + 1) / len(codes)).sum()
    is_schedule = clashes >= _SURE_STEPS and ties <= _SLIPS * clashes / n_pairs
    # A header alone is not enough for fractions: a `time` may be how long something took.
    is_counted = is_named and ties < 0.5 and not np.nansum(to_floats(cells) % 1)
    is_moment = held == "dates" and ties < 0.5
    if not (is_moment or is_counted or is_schedule or (is_sorted and (is_named or ties < 0.8))):
        return ()
    # Of equal clocks the coarser wins, as a year over an age, and then the first, as a start.
    fineness = round(np.log2(codes.max() + 1))
    return bool(is_sorted or is_schedule), held == "dates", is_named, ties <= _SLIPS, -fineness


def _steps(times: Floats, owners: Owners) -> Floats:
    return (times - times[owners.before])[owners.turns > 0]
