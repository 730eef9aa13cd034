"""The rows that a private fit reads: not too many, and not too many of one person."""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints
from tabpfgen.reduce.strata import allocate, members, random_rows
from tabpfgen.table.owners import Owners

_CLASS_PEOPLE = 50
# A long table is cut to this many people before their rows are thinned.
_KEPT_PEOPLE = 2000
# Histories are not thinned, so of long ones fewer are read, but at least this many.
_KEPT_HISTORIES = 300


def rows_to_fit(
    owners: Owners, classes: Ints, limit: int, min_count: int, rng: np.random.Generator
) -> Ints:
    """Pick up to about `limit` rows, in the classes' shares but for the smallest classes.

    Nobody keeps more rows than `min_count` people have, or the columns' distributions would be
    one person's. This is the contribution bounding of user-level privacy.
    """
    least = max(_CLASS_PEOPLE, min_count)
    if not owners.repeat:
        counts = allocate(limit, np.bincount(classes), "proportional", least)
        return random_rows(classes, counts, rng)
    sizes = owners.sizes.clip(max=np.sort(owners.sizes)[-min_count])
    share = min(limit / sizes.sum(), 1)
    kept = max(share, min(_KEPT_PEOPLE / len(owners), 1))
    quotas = np.ceil(sizes * share / kept) * (rng.random(len(owners)) < kept)
    rows = rng.permutation(len(classes))
    people = owners.of_rows[rows]
    is_read = pd.Series(people).groupby(people).cumcount().to_numpy() < quotas[people]
    by_priority = np.r_[rows[is_read], rows[~is_read]]
    firsts = by_priority[owners.take(by_priority).pairs(classes[by_priority]).firsts]
    needed = [firsts[own[:least]] for own in members(classes[firsts])]
    return np.unique(np.concatenate([rows[is_read], *needed]))


def histories_to_fit(
    owners: Owners, classes: Ints, limit: int, min_count: int, rng: np.random.Generator
) -> Ints:
    """Pick whole people as `rows_to_fit` picks rows. The few longest histories lose their ends."""
    is_read = owners.turns < np.sort(owners.sizes)[-min_count]
    luck = rng.random(len(owners))
    is_kept = luck < max(limit / is_read.sum(), _KEPT_HISTORIES / len(owners))
    firsts = owners.pairs(classes).firsts
    firsts = firsts[luck[owners.of_rows[firsts]].argsort()]
    for own in members(classes[firsts]):
        needed = firsts[own[: max(_CLASS_PEOPLE, min_count)]]
        is_kept[owners.of_rows[needed]] = is_read[needed] = True
    return np.flatnonzero(is_read & is_kept[owners.of_rows])
