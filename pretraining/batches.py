"""The tables of each training step."""

from bisect import bisect
from collections.abc import Sequence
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
# for every 36 rows of its table. Drawing a table has a fixed cost too, which a GPU would wait for.
_PART_COST, _TABLE_COST, _ROW_COST, _ROWS_PER_CELL = 38_000, 5000, 22, 36
# The longest and widest tables are slow, so they come only in the last part of a run.
_LARGE_FROM = 0.8
SHAPES_PER_STEP = 2
# A batch has this many parts, so that as many workers can share it evenly.
PARTS = 2


class Batch(NamedTuple):
    """Tables side by side, rows first: all cells, the context's labels, the queries' chances."""

    x: Tensor
    labels: Tensor
    chances: Tensor


def draw_batches(
    step: int, *, steps: int, seed: int, scale: int = 1, parts: Sequence[int] = range(PARTS)
) -> list[Batch]:
    """Draw these parts of a step's batches. They are the same whichever worker draws them."""
    rng, batches = np.random.default_rng([seed, step]), []
    large = step / steps > _LARGE_FROM
    rows, columns = ((80, 3200), (2.8, 140)) if large else ((54, 1500), (2.8, 100))
    for shape in range(SHAPES_PER_STEP):
        n_rows, n_columns = _snap(rng, _ROWS, *rows), _snap(rng, _COLUMNS, *columns)
        n_context = int(n_rows * rng.choice(_CONTEXT_SHARES))
        cost = _TABLE_COST + n_rows * (n_columns + _ROW_COST + n_rows / _ROWS_PER_CELL)
        tables = []
        for part in parts:
            own = np.random.default_rng([seed, step, shape + 1, part])
            for _ in range(max(1, round(scale * _PART_COST / cost))):
                x, chances = draw_table(own, n_rows, n_columns)
                tables.append((x, draw_labels(own, chances[:n_context]), chances[n_context:]))
        arrays = (np.stack(side, axis=1, dtype=np.float32) for side in zip(*tables, strict=True))
        batches.append(Batch(*map(torch.from_numpy, arrays)))
    return batches


def _snap(rng: np.random.Generator, sizes: Sequence[int], low: float, high: float) -> int:
    return sizes[bisect(sizes, log_uniform(rng, low, high)) - 1]
