"""What the samplers share: reading X and y, and returning rows in the same containers."""

from abc import abstractmethod
from typing import Any, Self

import pandas as pd
from imblearn.base import BaseSampler
from sklearn.utils import Tags

from tabpfgen.table.containers import accept_tables, empty_like, note_columns, read_xy, restore_xy


class TableSampler(BaseSampler):
    """A sampler whose `_fit_resample` takes and returns a frame, and a series or None.

    imbalanced-learn's own conversion of X and y would round large integers, turn mixed rows into
    text and reject missing cells, so `fit` and `fit_resample` do without it.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the input and work out how many rows are wanted, without making them."""
        self._read(X, y)
        return self

    def fit_resample(self, X: Any, y: Any = None) -> tuple[Any, Any]:
        """Return the resampled X and y, in the input's containers.

        An index starts again at 0, unless it says whose row it is and the rows are replaced.
        """
        table, target = self._fit_resample(*self._read(X, y))
        return restore_xy(table, target, (empty_like(X), empty_like(y)))

    def _read(self, X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series | None]:
        self._validate_params()
        table, target = read_xy(X, y, modelled=self._models_columns())
        note_columns(self, table)
        self._plan(table, target)
        return table, target

    def _models_columns(self) -> bool:
        """Whether the sampler relates the columns to each other, which limits their number."""
        return True

    @abstractmethod
    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        """Set `sampling_strategy_`, or refuse the input."""

    def __sklearn_tags__(self) -> Tags:
        tags = accept_tables(super().__sklearn_tags__())
        tags.target_tags.required = self._sampling_type != "bypass"
        return tags
