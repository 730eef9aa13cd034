"""The class that each new row is made for."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.reduce.strata import apportion


def label_batches(
    n_rows: int,
    y: Any,
    classes: pd.Series | None,
    shares: Floats,
    batch_rows: int,
    rng: np.random.Generator,
) -> Iterator[Ints]:
    """Yield one batch of labels or more: those that `y` names, or else in the given shares."""
    starts = range(0, max(n_rows, 1), max(batch_rows, 1))
    if y is not None:
        named = np.broadcast_to(_number(y, n_rows, classes), n_rows)
        yield from (named[start : start + batch_rows].copy() for start in starts)
        return
    left = apportion(n_rows, shares)
    for _ in starts:
        counts = left if left.sum() <= batch_rows else apportion(batch_rows, left)
        left = left - counts
        yield rng.permutation(np.repeat(np.arange(len(counts)), counts))


def _number(y: Any, n_rows: int, classes: pd.Series | None) -> Ints:
    if classes is None:
        raise ValueError("y can only be chosen when the generator was fitted on classes.")
    wanted = list(y) if pd.api.types.is_list_like(y) else [y]
    if pd.api.types.is_list_like(y) and len(wanted) != n_rows:
        raise ValueError(f"y must be one class, or {n_rows} of them; got {len(wanted)}.")
    numbers = {label: number for number, label in enumerate(classes)}
    if unknown := set(wanted) - set(numbers):
        raise ValueError(f"y={unknown.pop()!r} is not among the classes {list(numbers)}.")
    return np.array([numbers[label] for label in wanted], dtype=np.int64)
