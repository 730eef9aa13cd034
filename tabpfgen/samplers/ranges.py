"""The ranges of a continuous target that the balancer treats as its rare classes.

References
----------
Branco, Torgo and Ribeiro, SMOGN: a pre-processing approach for imbalanced regression, 2017.
"""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Ints
from tabpfgen.table.constraints import Between
from tabpfgen.table.numbers import to_floats

# Its least and greatest value, both included. None is no bound.
type Range = tuple[Any, Any]

# A tail holds this share of the rows, and is rare if they lie this thinly beside the others.
_TAIL, _THINNESS = 0.1, 0.4
# Beside a longer tail, one must have this much of its length. Rows in it pull against the other's.
_SKEW = 0.6
# The default size of a rare range beside the common one. More trades overall error for the tail's.
_AUTO_RATIO = 0.5


def plan_ranges(
    y: pd.Series, strategy: float | str | Mapping[Any, int] | Callable[..., Any]
) -> dict[Range, int]:
    """Return how many rows to add to each range. It is empty if none is named, and none is rare."""
    strategy = strategy(y) if callable(strategy) else strategy
    if not isinstance(strategy, Mapping):
        tails = _rare_tails(y)
        sizes = np.bincount(number_ranges(y, tails))
        wanted = round((_AUTO_RATIO if isinstance(strategy, str) else strategy) * sizes[0])
        return {
            tail: max(wanted - int(size), 0) for tail, size in zip(tails, sizes[1:], strict=True)
        }
    for key, count in strategy.items():
        if not (isinstance(key, tuple) and len(key) == 2 and isinstance(count, Integral)):
            raise ValueError(
                "For a continuous target, sampling_strategy maps (low, high) to a count, as in "
                f"{{(500, None): 200}}; got {key!r}: {count!r}."
            )
    sizes = np.bincount(number_ranges(y, list(strategy)))[1:]
    for (key, count), size in zip(strategy.items(), sizes, strict=True):
        if count < size:
            raise ValueError(f"The range {key} has {size} rows, so it cannot be raised to {count}.")
    return {key: int(n - size) for (key, n), size in zip(strategy.items(), sizes, strict=True)}


def number_ranges(y: pd.Series, ranges: list[Range]) -> Ints:
    """Number each row's range from 1, with 0 for a row in none."""
    numbers = np.zeros(len(y), dtype=np.int64)
    for number, bounds in enumerate(ranges, 1):
        is_inside = _holds(y, bounds)
        if not is_inside.any():
            raise ValueError(f"No row has a target in the range {bounds}. Widen it.")
        if numbers[is_inside].any():
            other = ranges[numbers[is_inside].max() - 1]
            raise ValueError(f"The ranges {other} and {bounds} share rows. Both ends are included.")
        numbers[is_inside] = number
    return numbers


def confine(new: pd.Series, numbers: Ints, y: pd.Series, ranges: list[Range]) -> pd.Series:
    """Set each new target that strayed from its range to the nearest real one inside it."""
    for number, bounds in enumerate(ranges, 1):
        inside = y[_holds(y, bounds)]
        floats, strays = to_floats(inside), (numbers == number) & ~_holds(new, bounds)
        is_low = to_floats(new) < floats.min()
        new = new.mask(strays & is_low, inside.iloc[floats.argmin()])
        new = new.mask(strays & ~is_low, inside.iloc[floats.argmax()])
    return new


def _holds(y: pd.Series, bounds: Range) -> Bools:
    return Between("target", *bounds).holds(y.to_frame("target"))


def _rare_tails(y: pd.Series) -> list[Range]:
    floats = to_floats(y)
    order = floats.argsort()
    floats, cells, n = floats[order], y.take(order).tolist(), max(round(_TAIL * len(y)), 1)
    # Ties at a tail's edge stay with the common rows.
    n_low = floats.searchsorted(floats[n], "left")
    n_high = len(y) - floats.searchsorted(floats[-n - 1], "right")
    low, high = floats[n_low], floats[-n_high - 1]
    n_common, reaches = len(y) - n_low - n_high, (low - floats[0], floats[-1] - high)
    return [
        tail
        for tail, size, reach in zip(
            [(None, cells[n_low - 1]), (cells[-n_high], None)],
            (n_low, n_high),
            reaches,
            strict=True,
        )
        if size * (high - low) < _THINNESS * n_common * reach and reach >= _SKEW * max(reaches)
    ]
