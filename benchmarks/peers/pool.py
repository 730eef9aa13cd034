"""Rows drawn from one fitted generator for all experiments, since fitting is the slow part.

It imports nothing of this project, as synthcity's environment runs it too.
"""

import time
from collections.abc import Callable

import pandas as pd

type Draw = Callable[[int], pd.DataFrame]
# A generator that makes too few rows of a class in this many draws gives only those.
_BATCH_ROWS, _MAX_BATCHES = 5000, 20


def draw_pool(
    fit: Callable[[], Draw], n_rows: int, wanted: pd.Series
) -> tuple[pd.DataFrame, float]:
    """Return `n_rows` rows as they come, then those that the `wanted` class counts still lack.

    The processor seconds are those of the fit and the first rows. The class is the last column.
    """
    start = time.process_time()
    draw = fit()
    rows = draw(n_rows)
    seconds = time.process_time() - start
    for _ in range(_MAX_BATCHES):
        lacking = wanted.sub(_classes(rows).value_counts(), fill_value=0)
        if not (lacking > 0).any():
            break
        rows = pd.concat([rows, first_of_classes(draw(_BATCH_ROWS), lacking)], ignore_index=True)
    return rows, seconds


def first_of_classes(rows: pd.DataFrame, counts: pd.Series) -> pd.DataFrame:
    """Return up to this many rows of each class."""
    classes = _classes(rows)
    return rows[classes.groupby(classes).cumcount() < classes.map(counts)]


def _classes(rows: pd.DataFrame) -> pd.Series:
    return rows.iloc[:, -1].astype(float)
