"""Fresh labels for a key that is not the rows' person, such as their doctor."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from tabpfgen.table.codec import rank_cells
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.owners import Owners
from tabpfgen.table.placeholders import Placeholders
from tabpfgen.table.relations import LOG_CHANCE
from tabpfgen.table.smooth import SmoothScale
from tabpfgen.table.suppression import forget_categories, is_common


def relabel(cells: pd.Series, rng: np.random.Generator) -> pd.Series:
    """Give each value a placeholder, in an order that says nothing of it."""
    codes, values = pd.factorize(cells)
    fresh = Placeholders(cells).make(np.arange(len(values) + cells.hasnans) == len(values), rng)
    return fresh.take(np.r_[rng.permutation(len(values)), -1][codes]).set_axis(cells.index)


def hide_attributes(
    key: pd.Series, table: pd.DataFrame, owners: Owners, min_count: int, rng: np.random.Generator
) -> Iterator[tuple[Hashable, pd.Series | None]]:
    """Yield the columns that a key determines, without the values that few of its holders have.

    None stands for a column that has no other values.
    """
    codes = pd.factorize(key)[0]
    shared = owners.holders(codes + 1)[1:]
    if shared.max(initial=0) >= max(min_count, 2):
        holders = Owners(np.where(codes < 0, -1 - owners.of_rows, codes))
        for name, cells in table.items():
            if _is_attribute(cells, holders, int(shared.sum()) - len(shared)):
                yield name, _suppress(cells, holders, min_count, rng)


def _is_attribute(cells: pd.Series, holders: Owners, n_repeats: int) -> bool:
    """Whether each of a key's `holders` has one value, more surely than chance would have it.

    `n_repeats` counts the people who share a holder with an earlier person.
    """
    codes = pd.factorize(cells)[0]
    shares = np.bincount(codes + 1)[1:] / (np.count_nonzero(codes >= 0) or 1)
    log_chance = n_repeats * (codes >= 0).mean() * np.log(np.square(shares).sum() or 1)
    return bool(log_chance < LOG_CHANCE) and holders.is_personal(codes)


def _suppress(
    cells: pd.Series, holders: Owners, min_count: int, rng: np.random.Generator
) -> pd.Series | None:
    """Move numbers a few ranks along a smooth scale, and turn rare categories into common ones."""
    present = cells.notna().to_numpy()
    holders = holders.take(present)
    own = cells[present].take(holders.firsts).reset_index(drop=True)
    everyone, (kind,) = Owners.one_each(len(own)), infer_kinds(cells.to_frame(), None)
    ranks = rank_cells(own, kind)
    common = is_common(ranks, everyone, min_count)
    if common.all():
        return cells
    if kind == "numeric" and len(own) >= min_count:
        new = SmoothScale(own, ranks, everyone, min_count).near(np.arange(len(own)), rng)
    elif common.any():
        new = own.take(
            np.where(common, np.arange(len(own)), rng.choice(common.nonzero()[0], len(own)))
        )
    else:
        return None
    spread = new.take(holders.of_rows).set_axis(cells.index[present]).reindex(cells.index)
    return forget_categories(spread, cells, new)
