"""Exact rules that filled cells keep: one column determines another, and one-hot groups."""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats
from tabpfgen.impute.blocks import strongest
from tabpfgen.table.relations import LOG_CHANCE, find_one_hot_groups

_ONE_HOT_ROWS = 10


class Rules:
    """The rules that the known cells of `x` show. `flags` are the columns of zeros and ones."""

    def __init__(self, x: Floats, links: Floats, is_category: Bools, flags: list[int]) -> None:
        self.is_category, frame = is_category, pd.DataFrame(x)
        distinct = frame.drop_duplicates()  # Repeated rows are no evidence for a rule.
        shares = [cells.value_counts(normalize=True) for _, cells in distinct.items()]
        log_match = np.log([np.square(share).sum() for share in shares])
        # Each is a leader, its follower, and the follower's value for each of the leader's.
        self.lookups: list[tuple[int, int, pd.Series]] = []
        for leader in sorted(frame, key=lambda j: (-len(shares[j]), not is_category[j])):
            others = [j for j in strongest(links[leader]) if len(shares[j]) <= len(shares[leader])]
            if not others or len(shares[leader]) > distinct[leader].count() / 2:
                continue
            groups = distinct.groupby(leader)[others]
            values, repeats = groups.min(), (groups.count() - 1).clip(lower=0).sum()
            holds = ~(values < groups.max()).any() & (repeats * log_match[others] < LOG_CHANCE)
            self.lookups += [(leader, j, values[j].dropna()) for j in holds.index[holds]]
        self.groups = []
        for group in find_one_hot_groups(np.nan_to_num(x).astype(int), flags):
            totals = frame[group].dropna().sum(axis=1)
            if len(totals) >= _ONE_HOT_ROWS:
                self.groups.append((group, bool(totals.all())))

    def deduce(self, x: Floats) -> None:
        """Fill the gaps that a known cell determines."""
        for leader, follower, values in self.lookups:
            gaps = np.isnan(x[:, follower])
            x[gaps, follower] = values.reindex(x[gaps, leader])

    def enforce(self, x: Floats, guessed: Bools) -> None:
        """Make guessed cells agree. A guessed flag is a fraction: the higher, the likelier."""
        for group, is_complete in self.groups:
            cells, free = x[:, group], guessed[:, group]
            best = np.where(free, cells, -1).argmax(1)[:, None] == np.arange(len(group))
            hot = best & (is_complete | (cells > 0.5)) & ~(~free & (cells == 1)).any(1)[:, None]
            x[:, group] = np.where(free, hot, cells)
        x[:, self.is_category] = x[:, self.is_category].round()
        free = guessed.copy()
        for leader, follower, values in self.lookups:
            rows = free[:, leader]
            if not self.is_category[leader]:
                x[rows, leader] = _nearest(values.index, x[rows, leader])
            implied = values.reindex(x[:, leader]).to_numpy()
            clashes = rows & ~free[:, follower] & (implied != x[:, follower])
            for value in np.intersect1d(x[clashes, follower], values):
                own = clashes & (x[:, follower] == value)
                x[own, leader] = _nearest(values.index[values == value], x[own, leader])
            follows = guessed[:, leader] & free[:, follower] & ~np.isnan(implied)
            x[follows, follower], free[follows, follower] = implied[follows], False
            free[:, leader] = False


def _nearest(keys: pd.Index, values: Floats) -> Floats:
    return keys.to_numpy()[keys.get_indexer(values, method="nearest")]
