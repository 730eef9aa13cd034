"""Rows made in independent blocks, so that memory is bounded and workers can share the work."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from tabpfgen._arrays import Ints
from tabpfgen.proposals.rows import Rows
from tabpfgen.table.codec import Encoded
from tabpfgen.table.conditions import Conditions

BLOCK_ROWS = 8192

# Makes a row for each of the labels.
type Maker = Callable[[Ints, np.random.Generator], Rows]


class Request(NamedTuple):
    """What a call asks for. If it `keeps_labels`, each row must have the class it is made for."""

    n_rows: int
    keeps_labels: bool
    conditions: Conditions | None


class Makers(NamedTuple):
    """How rows are made, and how the few that break a constraint are made again."""

    make: Maker
    remake: Maker


def run_blocks(
    make: Maker,
    labels: Ints,
    table: Encoded,
    size: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Any,
) -> Rows:
    """Give each block its own seed, so that the rows do not depend on how blocks are scheduled."""
    order = rng.permutation(len(labels))
    blocks = [order[start : start + size] for start in range(0, len(labels), size)]
    # The multiprocessing backend cannot stream results, and torch is not safe in its forks.
    backend = None if get_active_backend()[0].supports_return_generator else "threading"
    results = Parallel(n_jobs, backend, prefer="threads", return_as="generator")(
        delayed(make)(labels[block], block_rng)
        for block, block_rng in zip(blocks, rng.spawn(len(blocks)), strict=True)
    )
    rows = Rows(
        np.empty((len(labels), table.low.shape[1])),
        np.empty((len(labels), table.codes.shape[1]), dtype=np.int64),
        labels.copy(),
        np.zeros(len(labels), dtype=np.int64),
    )
    for result, block in zip(results, blocks, strict=True):
        rows.put(block, result)
        progress.update(len(block))
    return rows
