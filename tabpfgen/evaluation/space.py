"""Coded rows as points, and the search for the nearest one."""

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.numbers import Numbers

_BLOCK_CELLS = 4_000_000
_SHORTLISTS = (4, 32, 256)
_SIGNS = 16
# In standard deviations: any farther value would overflow float32, any nearer one is equal.
_FAR, _EQUAL = 1e6, 1e-9


class Space:
    """Standardized numbers, one-hot categories, and a flag for each missing number.

    `owners` gives each coordinate's column, and `codes` the category that it marks, or NaN.
    The first `n_plain` coordinates are numbers and common categories.
    """

    def __init__(self, rows: Floats, kinds: list[str]) -> None:
        self.numbers = numbers = Numbers(pd.DataFrame(rows, copy=False), kinds)
        self.gapped = [j for j in numbers.scalar if np.isnan(rows[:, j]).any()]
        # Categories too many for a coordinate each get random signs, which keep them apart.
        rng = np.random.default_rng(0)
        self.signs = {
            j: rng.choice([-1, 1], (len(numbers.levels[j]) + 1, _SIGNS)) / _SIGNS**0.5
            for j, common in numbers.common.items()
            if len(common) < len(numbers.levels[j])
        }
        plain = [(j, [*numbers.levels.get(j, []), np.nan][:2][-1]) for j in numbers.scalar]
        for j, common in numbers.common.items():
            plain += [(j, numbers.levels[j][int(place)]) for place in common]
        self.n_plain = len(plain)
        rest = [*self.gapped, *np.repeat(list(self.signs), _SIGNS)]
        self.owners = np.array([j for j, _ in plain] + rest, dtype=int)
        self.codes = np.array([code for _, code in plain] + [np.nan] * len(rest))

    def points(self, rows: Floats) -> Floats:
        """Return the rows' coordinates."""
        parts = [self.numbers.standardized(pd.DataFrame(rows)), np.isnan(rows[:, self.gapped])]
        for j, signs in self.signs.items():
            places = self.numbers.levels[j].get_indexer(rows[:, j].astype(object))
            parts.append(signs[places] * ~np.isin(places, self.numbers.common[j])[:, None])
        return np.hstack(parts).clip(-_FAR, _FAR)

    def for_trees(self, rows: Floats, without: int | None = None) -> Floats:
        """Return the cells as they are, missing ones too, and then the one-hot categories."""
        hot = np.flatnonzero(np.isin(self.owners[: self.n_plain], list(self.numbers.common)))
        x = np.hstack([rows.clip(-1e30, 1e30), rows[:, self.owners[hot]] == self.codes[hot]])
        return x[:, np.r_[: rows.shape[1], self.owners[hot]] != without]

    def nearest(
        self, queries: Floats, rows: Floats, *, people: tuple[Ints, Ints] | None = None
    ) -> tuple[Floats, Ints]:
        """Return each query's distance to its nearest row, and that row's place.

        Every row is searched, a block at a time. If `people` says whose the queries and the rows
        are, a query skips its own person's rows and any that equal it.
        """
        points, wanted = self.points(queries), row_keys(queries)
        keys, distinct = np.unique(row_keys(rows), return_index=True)
        best, places = np.full(len(queries), np.inf), np.zeros(len(queries), dtype=np.int64)
        step = max(_BLOCK_CELLS // len(self.owners), 1)
        for block in np.split(distinct, range(step, len(distinct), step)):
            owners = None if people is None else (people[0], people[1][block])
            gaps, found = _search(points, self.points(rows[block]), owners)
            places = np.where(gaps < best, block[found], places)
            best = np.minimum(gaps, best)
        if people is None:
            equal = pd.Index(keys).get_indexer(wanted)
            best[equal >= 0], places[equal >= 0] = 0, distinct[equal[equal >= 0]]
        # Dropping the last digits lets distances that differ only by rounding tie.
        return best.astype(np.float32), places


def row_keys(rows: Floats) -> Ints:
    """Hash each row, ignoring the last 4 of 16 digits, which a trip through text may change."""
    keys = np.zeros(len(rows), dtype=np.uint64)
    for cells in rows.T:
        bits = np.where(np.isnan(cells), np.nan, cells + 0.0).view(np.uint64)
        keys = pd.util.hash_array(keys ^ ((bits + np.uint64(2048)) >> np.uint64(12)))
    return keys


def is_among(rows: Floats, others: Floats) -> Bools:
    """Whether each row equals one of the others."""
    return pd.Index(row_keys(rows)).isin(row_keys(others))


def is_repeated(rows: Floats) -> Bools:
    """Whether each row equals another of the same table."""
    return pd.Index(row_keys(rows)).duplicated(keep=False)


def _search(
    queries: Floats, points: Floats, people: tuple[Ints, Ints] | None
) -> tuple[Floats, Ints]:
    """Shortlist neighbours in float32 and measure them in float64, more of them where in doubt."""
    import faiss

    best, places = np.full(len(queries), np.inf), np.zeros(len(queries), dtype=np.int64)
    unsure, index = np.arange(len(queries)), np.ascontiguousarray(points, dtype=np.float32)
    skipped = 0 if people is None else int(np.bincount(people[1]).max())
    for k in (*_SHORTLISTS[:-1], _SHORTLISTS[-1] + skipped):
        own = np.ascontiguousarray(queries[unsure])
        rough, shortlist = faiss.knn(own.astype(np.float32), index, min(k, len(points)))
        for found in shortlist.T:
            gaps = np.linalg.norm(own - points[found], axis=1)
            gaps[gaps < _EQUAL] = 0
            if people is not None:
                gaps[(gaps == 0) | (people[0][unsure] == people[1][found])] = np.inf
            closer = gaps < best[unsure]
            best[unsure[closer]], places[unsure[closer]] = gaps[closer], found[closer]
        rounding = 4e-6 * (np.square(own).sum(1) + rough[:, -1])
        unsure = unsure[(rough[:, -1] - rounding < best[unsure] ** 2) & (best[unsure] > 0)]
        if not len(unsure) or k >= len(points):
            break
    return best, places
