"""People in a table that has no key: personal columns, or whole rows, that repeat together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import entropy

from tabpfgen._arrays import Ints
from tabpfgen.privacy.agreement import coinciding_pairs, compare
from tabpfgen.privacy.columns import Column, Content
from tabpfgen.privacy.keys import is_of_a_thing
from tabpfgen.table.headers import Role
from tabpfgen.table.written import FEW_VALUES

_DAY, _GENERATION = 86_400, 15 * 365 * 86_400
# Birth dates, postcodes and sexes mark people if rows share them this many times more often than
# independent columns would, and this share of rows does.
_COINCIDENCE, _REPEATED = 5, 0.1
# Any other column must repeat in this share of rows, along with one of at most so many values.
_NEARLY_ALL, _COARSE = 0.8, 10
# Without an age, a sex or a time to go with it, this share of its values must repeat.
_EVERY = 0.95
# Duplicates are people if this share of rows has one, and of distinct rows about two thirds of it.
_DUPLICATED = (0.5, 0.35)


def joint_codes(columns: Sequence[Column]) -> Ints:
    """Number the combinations of the columns' values, in order, with -1 where all are missing."""
    codes = np.zeros(len(columns[0].codes), dtype=np.int64)
    for column in columns:
        codes = np.unique(codes * (len(column) + 1) + column.codes + 1, return_inverse=True)[1]
    return np.where(np.all([column.codes < 0 for column in columns], axis=0), -1, codes)


def find_demographics(columns: Sequence[Column], suspects: Sequence[Column]) -> list[Column]:
    """Return a birth date or the like, and the columns that repeat with it, if they mark people.

    The `suspects` are tried along with the columns whose names say that they are personal.
    """
    finest = {column.role: column for column in sorted(columns, key=len)}
    seed = [finest[role] for role in (Role.BIRTH, Role.POSTCODE, Role.SEX) if role in finest]
    parts = [column for column in columns if column.content is Content.NAME_PART]
    seed = list(dict.fromkeys([*parts[:2], *suspects[:2], *seed]))
    if len(seed) > 1:
        groups = joint_codes(seed)
        chance = np.prod([coinciding_pairs(column.codes + 1) for column in seed])
        is_telling = coinciding_pairs(groups) > _COINCIDENCE * chance
        if is_telling and _repeated(groups) > _REPEATED:
            return _with_companions(seed, columns)
    for column in sorted(columns, key=lambda column: column.role is not Role.BIRTH):
        if column.held == "dates" and _could_be_births(column):
            personal = compare(column.codes, _without([column], columns)).personal
            is_sure = column.role is Role.BIRTH and _repeated(column.codes) > _NEARLY_ALL
            if personal or (is_sure and _is_scattered(column)):
                return _with_companions([column], columns)
    return []


def find_baselines(columns: Sequence[Column]) -> list[Column]:
    """Return a fine measure that repeats along with other columns, as a person's own would."""
    for column in sorted(columns, key=len, reverse=True):
        if (
            column.held != "text"
            and column.role not in (Role.THING, Role.POSTCODE)
            and len(column) >= FEW_VALUES
            and column.counts[column.counts > 1].sum() > _NEARLY_ALL * len(column.codes)
            and (column.counts > 1).mean() > 0.5
        ):
            others = _without([column], columns)
            _, personal, timed = compare(column.codes, others)
            is_found = len(personal) > 1 and min(map(len, personal)) <= _COARSE
            is_human = any(own.role in (Role.BIRTH, Role.SEX) for own in (column, *personal))
            is_panel = timed or (column.counts > 1).mean() > _EVERY
            if is_found and (is_human or is_panel) and not is_of_a_thing(column, others):
                return _with_companions([column], columns)
    return []


def are_copies(hashes: pd.Series, columns: Sequence[Column]) -> bool:
    """Whether most rows have duplicates, although the columns vary far too much for chance."""
    sizes = hashes.value_counts().to_numpy()
    shares = sizes[sizes > 1].sum() / sizes.sum(), (sizes > 1).mean()
    if not np.greater(shares, _DUPLICATED).all() or len(sizes) < FEW_VALUES:
        return False
    return bool(sum(entropy(c.counts) for c in columns if len(c)) > 2.5 * np.log(len(sizes)))


def _with_companions(seed: list[Column], columns: Sequence[Column]) -> list[Column]:
    """Add the personal columns, which part those who share the seed by chance."""
    personal = compare(joint_codes(seed), _without(seed, columns)).personal
    complete = [column for column in personal if _is_missing_together(column, seed)]
    return [*seed, *complete]


def _is_missing_together(column: Column, seed: list[Column]) -> bool:
    """Whether a column is not one that is filled in only some of a person's rows."""
    n_groups = joint_codes(seed).max() + 1
    return bool(joint_codes([*seed, column]).max() + 1 < 1.5 * n_groups)


def _could_be_births(column: Column) -> bool:
    if len(column) < FEW_VALUES or column.role not in (Role.BIRTH, None):
        return False
    return (
        column.role is Role.BIRTH
        or np.nanmax(column.values) - np.nanmin(column.values) > _GENERATION
    )


def _is_scattered(column: Column) -> bool:
    """Whether dates leave most days between them unused, and keep to no calendar's steps."""
    gaps = np.diff(column.values) / _DAY
    on_first = pd.to_datetime(column.values, unit="s").day.value_counts(normalize=True).max()
    return bool(np.nanmedian(gaps) > 3 and on_first < 0.5)


def _repeated(groups: Ints) -> float:
    """Return the share of rows that are not alone in their group."""
    sizes = np.bincount(groups + 1)[1:]
    return float(sizes[sizes > 1].sum() / len(groups))


def _without(chosen: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column not in chosen]
