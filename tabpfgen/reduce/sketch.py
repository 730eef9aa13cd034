"""Sketches that look at the rows' values (Feuer, Hegde and Cohen, 2023), one stratum at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri

from tabpfgen._arrays import Floats, Ints
from tabpfgen.reduce.strata import allocate, members, random_rows
from tabpfgen.table.codec import Encoded
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers

type _Singles = NDArray[np.float32]

# A sketch looks at a random pool of rows, which makes its cost independent of the table's length.
_POOL_PER_ROW = 40
_POOL_ROWS = 20_000
_POOL_CELLS = 3_000_000
_K_MEANS_STEPS = 15


def draw_pool(strata: Ints, counts: Ints, n_columns: int, rng: np.random.Generator) -> Ints:
    """Pick the rows among which a sketch with these counts is made."""
    wanted = max(_POOL_ROWS, _POOL_PER_ROW * int(counts.sum()))
    total = min(wanted, max(_POOL_CELLS // n_columns, 2000))
    return random_rows(
        strata, allocate(total, np.bincount(strata), "proportional", 4 * counts), rng
    )


def pick_rows(method: str, x: Floats, strata: Ints, counts: Ints) -> Ints:
    """Return the rows that "coreset" or "closest" picks, in the table's order."""
    pick: Callable[[_Singles, int], Ints] = _coreset if method == "coreset" else _closest
    picks = [
        rows[pick(_for_faiss(x[rows]), n)] for rows, n in zip(members(strata), counts, strict=True)
    ]
    return np.sort(np.concatenate(picks))


def k_means_rows(
    table: LabelledTable, rows: Ints, strata: Ints, counts: Ints, rng: np.random.Generator
) -> tuple[Floats, Ints, Ints]:
    """Cluster these rows within their strata. Return the centres' quantiles, codes and labels."""
    cells = table.codec.table
    x = Numbers(cells, table.codec.kinds).standardized(cells)[rows]
    clusters = np.empty(len(x), dtype=np.int64)
    for own, n, first in zip(members(strata[rows]), counts, counts.cumsum() - counts, strict=True):
        clusters[own] = first + _k_means(_for_faiss(x[own]), int(n), rng)
    quantiles, codes = _centres(table.encoded, rows, clusters)
    if table.classes is None:
        return quantiles, codes, table.labels.bins_of(quantiles)
    return quantiles, codes, np.repeat(np.arange(len(counts)), counts)


def _centres(table: Encoded, rows: Ints, clusters: Ints) -> tuple[Floats, Ints]:
    """Return each cluster's quantiles, at the mean normal score, and its most common codes."""
    member = sparse.csr_array(
        (np.ones(len(rows)), (clusters, rows)), (clusters.max() + 1, len(table.codes))
    )
    known = (table.high - table.low < 1).astype(float)
    scores = member @ ndtri(table.middles()) / (member @ known).clip(1)
    codes = np.empty((member.shape[0], table.codes.shape[1]), dtype=np.int64)
    for j, column in enumerate(table.codes[rows].T):
        codes[:, j] = sparse.csr_array((np.ones(len(rows)), (clusters, column))).argmax(axis=1)
    return ndtr(scores), codes


def _for_faiss(x: Floats) -> _Singles:
    return np.ascontiguousarray(x if x.shape[1] else np.zeros((len(x), 1)), dtype=np.float32)


def _closest(x: _Singles, n: int) -> Ints:
    """Take the rows nearest to the mean row."""
    import faiss

    return faiss.knn(x.mean(0, keepdims=True), x, int(n))[1][0]


def _coreset(x: _Singles, n: int) -> Ints:
    """Start at the most central row, then always take the row farthest from those taken."""
    import faiss

    picks, gaps = _closest(x, 1).tolist(), np.full(len(x), np.inf, dtype=np.float32)
    while len(picks) < n:
        np.minimum(gaps, faiss.pairwise_distances(x[picks[-1:]], x)[0], out=gaps)
        gaps[picks[-1]] = -np.inf
        picks.append(gaps.argmax())
    return np.array(picks)


def _k_means(x: _Singles, n: int, rng: np.random.Generator) -> Ints:
    import faiss

    seed = int(rng.integers(2**31))
    k_means = faiss.Kmeans(
        x.shape[1], n, niter=_K_MEANS_STEPS, seed=seed, min_points_per_centroid=1
    )
    k_means.train(x)
    clusters = k_means.assign(x)[1]
    # Repeated rows can leave a centre with no rows. It takes one from the largest cluster.
    sizes = np.bincount(clusters, minlength=n)
    for empty in np.flatnonzero(sizes == 0):
        largest = sizes.argmax()
        clusters[(clusters == largest).argmax()] = empty
        sizes[largest] -= 1
    return clusters
