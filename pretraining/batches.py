"""The tables of each training step."""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pretraining.mechanisms import Array, log_uniform
from pretraining.prior import draw_labels, draw_regression_table, draw_table
from tabpfgen.model import Task

# Few distinct shapes, because each gets a CUDA graph, or on a CPU its own bfloat16 kernels.
_ROWS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2560, 4096, 6144)
_COLUMNS = (2, 3, 4, 6, 9, 13, 18, 25, 36, 52, 72, 100)
_CONTEXT_SHARES = (0.5, 0.625, 0.8125)
# The longest tables are slow, so only this share of the batches holds them.
_LONG_SHARE = 0.07
# Costs are in cells. In the layers that compare rows, a row costs as much as 14 cells, and one more
# for every 120 rows of its table. Drawing a table has a fixed cost too, which a GPU would wait for.
_PART_COST, _TABLE_COST, _ROW_COST, _ROWS_PER_CELL = 38_000, 4000, 14, 120
# CUDA's attention takes fewer than 2**16 sequences at once, and each row is one.
_MAX_ROWS = 2**16 - 1
SHAPES_PER_STEP = 2
# A batch has this many parts, so that as many workers can share it evenly.
PARTS = 2


class Batch(NamedTuple):
    """Tables side by side, rows first: all cells, the context's targets, and the queries' answers.

    An answer is each class's chance, or several draws of a quantity.
    """

    x: Tensor
    y: Tensor
    answers: Tensor


def draw_batches(
    step: int, *, task: Task, seed: int, scale: int = 1, parts: Sequence[int] = range(PARTS)
) -> list[Batch]:
    """Draw these parts of a step's batches. They are the same whichever worker draws them."""
    key = [seed, task == "regressor", step]
    rng, batches = np.random.default_rng(key), []
    draw = _classes if task == "classifier" else _quantities
    for shape in range(SHAPES_PER_STEP):
        i = _snap(rng, _ROWS, *((2560, 9000) if rng.random() < _LONG_SHARE else (56, 2560)))
        j = _snap(rng, _COLUMNS, 2.8, 125)
        n_rows, n_columns = _ROWS[i], _COLUMNS[j]
        n_context = int(n_rows * _CONTEXT_SHARES[(i + j) % len(_CONTEXT_SHARES)])
        cost = _TABLE_COST + n_rows * (n_columns + _ROW_COST + n_rows / _ROWS_PER_CELL)
        n_tables = min(max(1, round(scale * _PART_COST / cost)), _MAX_ROWS // (n_rows * PARTS))
        tables = []
        for part in parts:
            own = np.random.default_rng([*key, shape + 1, part])
            tables += [draw(own, n_rows, n_columns, n_context) for _ in range(n_tables)]
        arrays = (np.stack(side, axis=1, dtype=np.float32) for side in zip(*tables, strict=True))
        batches.append(Batch(*map(torch.from_numpy, arrays)))
    return batches


def _classes(
    rng: np.random.Generator, n_rows: int, n_columns: int, n_context: int
) -> tuple[Array, Array, Array]:
    x, chances = draw_table(rng, n_rows, n_columns)
    return x, draw_labels(rng, chances[:n_context]).astype(float), chances[n_context:]


def _quantities(
    rng: np.random.Generator, n_rows: int, n_columns: int, n_context: int
) -> tuple[Array, Array, Array]:
    x, draws = draw_regression_table(rng, n_rows, n_columns)
    seen = draws[:n_context, 0]
    draws = ((draws - seen.mean()) / (seen.std() + 1e-9)).clip(-100, 100)
    return x, draws[:n_context, 0], draws[n_context:]


def _snap(rng: np.random.Generator, sizes: Sequence[int], low: float, high: float) -> int:
    """Draw a size, and return the position of the nearest one below it."""
    return bisect(sizes, log_uniform(rng, low, high)) - 1
