"""The tables of each training step."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pretraining.mechanisms import log_uniform
from pretraining.prior import draw_labels, draw_table

# Few distinct shapes, because the CPU backend generates its bfloat16 kernels anew for each one.
_ROWS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2560)
_COLUMNS = (2, 3, 4, 6, 9, 13, 18, 25, 36, 52, 72, 100)
_CONTEXT_SHARES = (0.5, 0.625, 0.8125)
# Costs are in cells. In the layers that compare rows, a row costs as much as 22 cells, and one more
# for every 36 rows of its table.
_BATCH_COST, _ROW_COST, _ROWS_PER_CELL = 38_000, 22, 36
# The longest and widest tables are slow, so they come only in the last part of a run.
_LARGE_FROM = 0.85
_SHAPES_PER_STEP = 2
# A step has this many batches of each shape, so that as many workers can share it evenly.
PARTS = 2
BATCHES_PER_STEP = PARTS * _SHAPES_PER_STEP


class Batch(NamedTuple):
    """Tables side by side, rows first: all cells, the context's labels, the queries' chances."""

    x: Tensor
    labels: Tensor
    chances: Tensor


def draw_batches(seed: int, step: int, progress: float, parts: Sequence[int]) -> Iterator[Batch]:
    """Draw these parts of a step. They are the same whichever worker draws them."""
    rng = np.random.default_rng([seed, step])
    rows, columns = ((96, 3200), (2.8, 140)) if progress > _LARGE_FROM else ((54, 1000), (2.8, 85))
    for shape in range(_SHAPES_PER_STEP):
        n_rows, n_columns = _snap(rng, _ROWS, *rows), _snap(rng, _COLUMNS, *columns)
        n_context = int(n_rows * rng.choice(_CONTEXT_SHARES))
        cost = n_rows * (n_columns + _ROW_COST + n_rows / _ROWS_PER_CELL)
        for part in parts:
            own = np.random.default_rng([seed, step, shape + 1, part])
            count = max(1, round(_BATCH_COST / cost))
            tables = [draw_table(own, n_rows, n_columns) for _ in range(count)]
            x, chances = (np.stack(arrays, axis=1) for arrays in zip(*tables, strict=True))
            arrays = x, draw_labels(own, chances[:n_context]), chances[n_context:]
            yield Batch(*(torch.from_numpy(array).float() for array in arrays))


def _snap(rng: np.random.Generator, sizes: Sequence[int], low: float, high: float) -> int:
    return sizes[bisect(sizes, log_uniform(rng, low, high)) - 1]
