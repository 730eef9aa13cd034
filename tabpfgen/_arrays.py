"""The array types and the random generators that the modules pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def seeded(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    """Return a generator for a scikit-learn `random_state`, leaving the global one untouched."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
