"""Real rows and chains cut together into small cells, in which the two can be compared."""

from typing import NamedTuple

import numpy as np

from tabpfgen._arrays import Floats, Ints

# A direction of a cut is estimated from this many rows of each side.
_DIRECTION_ROWS = 200


class Cells(NamedTuple):
    """Each cell's real rows and chains, in random order. A short cell repeats one of its own."""

    real: Ints
    chains: Ints


def cut_cells(real: Floats, chains: Floats, n_cells: int, rng: np.random.Generator) -> Cells:
    """Halve both sets again and again, along random directions in which they vary most.

    Each set is cut at its own median. That gives cells of one size, which run as one batch, and
    makes a region that lacks chains show as a shift between the two sets.
    """

    def halve(rows: Ints, own: Ints, n: int) -> list[tuple[Ints, Ints]]:
        rows, own = rng.permutation(rows), rng.permutation(own)
        if n == 1:
            return [(rows, own)]
        some = np.vstack([real[rows[:_DIRECTION_ROWS]], chains[own[:_DIRECTION_ROWS]]])
        some -= some.mean(0)
        direction = some.T @ (some @ rng.standard_normal(some.shape[1], dtype=np.float32))
        left, right = zip(
            *(
                np.split(part[(x[part] @ direction).argsort()], [len(part) * (n // 2) // n])
                for x, part in ((real, rows), (chains, own))
            ),
            strict=True,
        )
        return halve(left[0], left[1], n // 2) + halve(right[0], right[1], n - n // 2)

    cells = halve(np.arange(len(real)), np.arange(len(chains)), n_cells)
    return Cells._make(
        np.array([np.resize(part, max(map(len, side))) for part in side])
        for side in zip(*cells, strict=True)
    )


def related_columns(x: Floats, anchors: Ints, width: int, rng: np.random.Generator) -> Ints:
    """Pick columns in each cell of standardized rows: an anchor's kin, in random order.

    A few related columns show what a detector would find. Comparing all at once would mostly fit
    the sample's noise, which is what leaks.
    """
    anchor = x[np.arange(len(x)), :, rng.choice(anchors, len(x))]
    kinship = np.square(np.einsum("cr,crv->cv", anchor, x) / x.shape[1]) + 1e-3
    chosen = np.argsort(-np.log(kinship) - rng.gumbel(size=kinship.shape), axis=1)[:, :width]
    return rng.permuted(chosen, axis=1)
