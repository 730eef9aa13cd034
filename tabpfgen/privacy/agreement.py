"""Whether the rows that share a value behave as one person's do.

Rows that share a measure, such as an age, are alike too, but no more than rows of neighbouring
ages. Rows that share a key are alike, and those of the next key are anyone's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabpfgen._arrays import Floats, Ints
from tabpfgen.privacy.columns import Column

_PAIRS = 2000
# The wider the table, the fewer of its first columns each one is compared with, within these.
_COMPARISONS, _COMPARED_COLUMNS = 3000, (8, 60)
# In standard errors. It is high because every column is tried against every other.
_SIGNIFICANT = 4.5
# By what share of the distance between any two rows a group's must be nearer than its neighbours'.
_ALIKE, _PERSONAL = 0.08, 0.3
# A personal column may differ this often, for typing errors and for people who share a birthday.
_SLIPS = 0.2
# A column numbers a person's rows if chance would have repeated it in this many pairs of them.
_CLASHES = 15


class Agreement(NamedTuple):
    """What the rows of each group have in common.

    They are `alike` in some column, share their values of the `personal` ones, and are `timed` if
    a number or date tells them all apart.
    """

    alike: bool = False
    personal: tuple[Column, ...] = ()
    timed: bool = False

    @property
    def is_found(self) -> bool:
        """Whether they have anything in common."""
        return self.alike or self.timed


def compare(groups: Ints, others: Sequence[Column]) -> Agreement:
    """Compare pairs of rows in one group with pairs in neighbouring groups. -1 is no group."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(groups >= 0))
    rows = rows[groups[rows].argsort(kind="stable")]
    _, starts, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
    chosen = rng.permutation(np.flatnonzero(sizes > 1))[:_PAIRS]
    if len(chosen) < 3:
        return Agreement()
    # Every group gets as many pairs, so that a large one, such as a count's zeros, decides nothing.
    turns, size = np.arange(min(_PAIRS // len(chosen), int(sizes.max()) - 1)), sizes[chosen, None]
    beside = np.where(chosen + 1 < len(sizes), chosen + 1, chosen - 1)[:, None]
    own = rows[starts[chosen, None] + turns % size]
    mates = rows[starts[chosen, None] + (turns + 1) % size]
    neighbours = rows[starts[beside] + turns % sizes[beside]]
    strangers, is_new = rng.choice(rows, own.shape), turns < size - 1

    n_compared = np.clip(_COMPARISONS // (len(others) + 1), *_COMPARED_COLUMNS)
    others = [column for column in others if len(column) > 1][:n_compared]
    alike, personal, timed = False, [], False
    for column in others:
        near, far, any_two = (_gaps(column, own, b) for b in (mates, neighbours, strangers))
        known = ~np.isnan(near + far) & is_new
        if (used := known.any(1)).sum() < 3 or not np.nansum(any_two):
            continue
        gains = np.where(known, far - near, 0).sum(1)[used] / known.sum(1)[used]
        gain = gains.mean() / np.nanmean(any_two)
        if gain > _ALIKE and gains.mean() * len(gains) ** 0.5 > _SIGNIFICANT * gains.std():
            alike = True
            differs = (near[known] > 0).mean() / (far[known] > 0).mean()
            personal += [column] * bool(gain > _PERSONAL and differs <= _SLIPS)
        if column.held != "text" and not (near[known] == 0).any():
            timed |= all((gaps[known] == 0).sum() >= _CLASHES for gaps in (far, any_two))
    # Duplicate rows are gone, so a lone other column tells the rows apart whatever it is.
    return Agreement(alike, tuple(personal), timed and len(others) > 1)


def is_contiguous(groups: Ints) -> bool:
    """Whether each group's rows follow one another."""
    return bool(np.count_nonzero(np.diff(groups)) < 1.05 * len(np.unique(groups)))


def coinciding_pairs(groups: Ints) -> float:
    """Return the share of pairs of rows that are in one group."""
    sizes = np.bincount(groups + 1)[1:].astype(float)
    return float((sizes * (sizes - 1)).sum() / len(groups) ** 2)


def _gaps(column: Column, rows: Ints, others: Ints) -> Floats:
    gaps = np.abs(column.ranks[rows] - column.ranks[others])
    return np.sign(gaps) if column.held == "text" else gaps
