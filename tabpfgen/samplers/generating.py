"""What the samplers that ask a generator for rows share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tabpfgen.generator import TabPFGen, clone_generator
from tabpfgen.samplers.base import TableSampler
from tabpfgen.table.containers import empty_like, restore_xy


class GeneratingSampler(TableSampler):
    """A sampler that only decides how many rows of which class it wants."""

    generator: TabPFGen | None
    random_state: int | np.random.RandomState | None
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "generator": [TabPFGen, None],
        "random_state": ["random_state"],
    }

    def fit_batches(self, X: Any, y: Any = None) -> Iterator[tuple[Any, Any]]:
        """Fit now, and return the synthetic rows alone as batches that are made when asked for."""
        real, like = self._read(X, y), (empty_like(X), empty_like(y))
        wanted = self._fit_generator(*real)
        batches = self.generator_.sample_batches(*wanted)
        return (restore_xy(*self._finish(*rows, *real), like) for rows in batches)

    def _generate(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        wanted = self._fit_generator(X, y)
        return self._finish(*self.generator_.sample(*wanted), X, y)

    def _finish(self, X_new: Any, y_new: Any, X: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, Any]:
        """Turn the generator's rows into the sampler's."""
        return X_new, y_new

    def _new_generator(self, method: str) -> TabPFGen:
        """Set `generator_` to an unfitted copy, in which "auto" stands for this method."""
        self.generator_ = generator = clone_generator(self.generator, self.random_state)
        return generator.set_params(method=method) if generator.method == "auto" else generator

    @abstractmethod
    def _fit_generator(self, X: pd.DataFrame, y: Any) -> tuple[int, Any]:
        """Fit `generator_`, and return the number of rows wanted and their classes, or None."""
