"""Exact rules between columns: one-hot groups, and columns that another one determines.

The functions take `ranks`, one column of numbered values for each column of the table.
"""

import numpy as np

from tabpfgen._arrays import Ints
from tabpfgen.table.owners import Owners

# A rule is believed when the log of the chance that it holds by accident is below this.
LOG_CHANCE = -25


def find_one_hot_groups(ranks: Ints, flags: list[int]) -> list[list[int]]:
    """Find runs of the two-valued columns `flags` in which no row has more than one 1."""
    groups, free = [], list(flags)
    # Complete groups go first, so that a rare flag before one cannot claim its first columns.
    for complete in (True, False):
        start, left = 0, []
        while start < len(free):
            hot, end = ranks[:, free[start]] == 1, start + 1
            while end < len(free) and not (hot & (ranks[:, free[end]] == 1)).any():
                hot |= ranks[:, free[end]] == 1
                end += 1
            if end - start > 1 and (hot.all() or not complete):
                groups.append(free[start:end])
                start = end
            else:
                left.append(free[start])
                start += 1
        free = left
    return groups


def find_leaders(
    ranks: Ints, preference: list[int], owners: Owners | None = None
) -> dict[int, int]:
    """Map each column that another determines to that other column.

    Of columns that determine each other, the one that comes first in `preference` leads. With
    `owners`, a rule must hold between different people: a birth date does not determine a sex.
    """
    _, distinct = np.unique(ranks.view([("", np.void, ranks[0].nbytes)]), return_index=True)
    distinct.sort()
    ranks = ranks[distinct] + 1  # Repeated rows are no evidence for a rule.
    people = Owners.one_each(len(ranks)) if owners is None else owners.take(distinct)
    counts = [np.bincount(column) for column in ranks.T]
    n_values = np.array([np.count_nonzero(count) for count in counts])
    log_match = np.log([np.square(count / len(ranks)).sum() for count in counts])
    order = sorted(preference, key=lambda column: -n_values[column])
    leaders: dict[int, int] = {}
    for place, leader in enumerate(order):
        if leader in leaders:
            continue
        others = np.array([j for j in order[place + 1 :] if j not in leaders], dtype=int)
        twins = others[n_values[others] == n_values[leader]]
        followers = [] if n_values[leader] < 10 else _agreeing(ranks, twins, ranks[:, [leader]])
        # A column of mostly unique values determines anything, and proves nothing.
        if n_values[leader] <= (n_held := people.holders(ranks[:, leader]).sum()) / 2:
            repeats = n_held - n_values[leader]
            followers += _determined(
                ranks, others[repeats * log_match[others] < LOG_CHANCE], leader
            )
        leaders.update(dict.fromkeys(followers, leader))
    return leaders


def _agreeing(ranks: Ints, columns: Ints, leader: Ints) -> list[int]:
    """Keep the columns that order the rows as the leader does."""
    for rows in _growing_slices(len(ranks)):
        columns = columns[(ranks[rows, columns] == leader[rows]).all(0)]
    return columns.tolist()


def _determined(ranks: Ints, columns: Ints, leader: int) -> list[int]:
    """Keep the columns that have one value for each value of the leader."""
    example = np.zeros(ranks[:, leader].max() + 1, dtype=int)
    example[ranks[:, leader]] = np.arange(len(ranks))
    for rows in _growing_slices(len(ranks)):
        expected = ranks[np.ix_(example[ranks[rows, leader]], columns)]
        columns = columns[(ranks[rows, columns] == expected).all(0)]
    return columns.tolist()


def _growing_slices(n_rows: int) -> list[slice]:
    """Cut the rows so that most false candidates are dropped after a few of them."""
    return [slice(0, 32), slice(32, 512), slice(512, n_rows)]
