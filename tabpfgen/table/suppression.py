"""What a private table withholds: ids, and categories that few people have."""

from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabpfgen._arrays import Bools, Ints
from tabpfgen.table.owners import Owners
from tabpfgen.table.written import FEW_VALUES

# Shares of the people: the least in categories that are shown, and the most in those that just are.
_SHOWN, _AT_THRESHOLD, _AT_THRESHOLD_NOISE = 0.25, 0.05, 0.7
_DONORS = 200
_DONOR_COLUMNS = 100


def is_common(ranks: Ints, owners: Owners, min_count: int) -> Bools:
    """Whether each row's value, or its lack of one, is that of at least `min_count` people."""
    return owners.holders(ranks + 1)[ranks + 1] >= min_count


def private_kinds(
    table: pd.DataFrame, kinds: list[str], declared: Container[Any], owners: Owners, min_count: int
) -> list[str]:
    """Read as ids the categorical columns whose values are too rare."""
    return [
        "id"
        if kind == "categorical" and is_too_fine(cells, owners, min_count, name in declared)
        else kind
        for (name, cells), kind in zip(table.items(), kinds, strict=True)
    ]


def is_too_fine(cells: pd.Series, owners: Owners, min_count: int, is_declared: bool) -> bool:
    """Whether showing only a column's common categories would distort it, or tell on people."""
    holders = owners.holders(pd.factorize(cells)[0] + 1)
    counts, total = holders[1:], holders.sum()
    if not len(counts) or counts.sum() < 2 * min_count <= holders[0]:
        return False
    if len(counts) <= FEW_VALUES or min_count == 1 or is_declared:
        return bool(counts.max() < min_count)
    # A category at the threshold is shown only because each of its holders is in the table.
    at_threshold = counts[np.abs(counts - min_count) <= 1].sum() / 3 / total
    is_telling = at_threshold > _AT_THRESHOLD + _AT_THRESHOLD_NOISE / total**0.5
    return bool(is_telling or counts[counts >= min_count].sum() < _SHOWN * counts.sum())


def hide_rare(codes: Ints, ranks: Ints, numeric: Bools, owners: Owners, min_count: int) -> Ints:
    """Give each row with a rare code that of the most similar row with a common one.

    A random code would break the rules between columns. `ranks` is the whole table's.
    """
    common = is_common(codes, owners, min_count)
    if common.all():
        return codes
    donors = np.flatnonzero(common if common.any() else codes == np.bincount(codes).argmax())
    rng = np.random.default_rng(len(donors))
    donors = rng.permutation(donors)[:_DONORS]
    # Ties are broken at random, or one code would get all the rows.
    gaps = 1e-3 * rng.random(((~common).sum(), len(donors)), dtype=np.float32)
    for column, is_number in zip(ranks.T[:_DONOR_COLUMNS], numeric, strict=False):
        differences = np.abs(column[~common, None] - column[donors])
        gaps += differences / max(column.max(), 1) if is_number else differences > 0
    hidden = codes.copy()
    hidden[~common] = codes[donors[gaps.argmin(1)]]
    pairs = owners.pairs(codes)
    return hidden[pairs.firsts][pairs.of_rows]


def forget_categories(cells: pd.Series, real: pd.Series, shown: pd.Series) -> pd.Series:
    """Take withheld categories out of the dtype, whose list goes wherever the cells go."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and shown.nunique() < real.nunique():
        return cells.cat.set_categories(cells.cat.categories[cells.cat.categories.isin(shown)])
    if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_dictionary(cells.dtype.pyarrow_dtype):
        arrow_type = cells.dtype.pyarrow_dtype
        used = pa.array(cells).cast(arrow_type.value_type).dictionary_encode().cast(arrow_type)
        return pd.Series(used, cells.index, cells.dtype, cells.name)
    return cells
