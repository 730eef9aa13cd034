"""The array types, and the few operations on them that many modules need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]


def seeded(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    """Return a generator for a scikit-learn `random_state`, leaving the global one untouched."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def nearest(ordered: NDArray[Any], values: Floats) -> NDArray[Any]:
    """Return, for each value, the nearest one in a sorted array."""
    return ordered[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)]
