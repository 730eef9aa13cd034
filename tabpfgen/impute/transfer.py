"""Two related tables, each given the columns that only the other has."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from tabpfgen.impute.imputer import TabPFGenImputer
from tabpfgen.table.containers import read_xy, restore_rows
from tabpfgen.table.kinds import not_a_column
from tabpfgen.table.numbers import what_is_held


class PseudoFeatures(BaseEstimator):
    """Align a large upstream table with a small downstream one whose columns overlap in part.

    Each gets the columns that it lacks, guessed from those that they share (Levin et al., ICLR
    2023). The fitted object holds real rows.

    Parameters
    ----------
    imputer : TabPFGenImputer, optional
        How to guess. It is cloned.
    random_state : int or RandomState, optional
        If given, it replaces the imputer's.

    Attributes
    ----------
    columns_ : list
        The downstream table's columns, and then those that only the upstream one has.
    shared_ : list
        The columns that both have.
    imputer_ : TabPFGenImputer
        The imputer, fitted on the rows of both.
    """

    def __init__(
        self,
        imputer: TabPFGenImputer | None = None,
        *,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.imputer = imputer
        self.random_state = random_state

    def fit(self, upstream: Any, downstream: Any, target: Any = None) -> Self:
        """Learn from two frames, whose columns are matched by name.

        `target` names a column of both that is to be predicted. If it were not named, the guesses
        would give it away.
        """
        up, down = _read(upstream), _read(downstream)
        self._targets = [] if target is None else [target]
        if target is not None and not (target in up and target in down):
            raise ValueError(
                f"The target {target!r} must be a column of both tables. Leave out one that only "
                "the downstream table has; one that only the upstream table has is a feature."
            )
        self.shared_ = [name for name in down if name in up]
        if self.shared_ == self._targets:
            raise ValueError("The tables share no feature. Give matching columns the same name.")
        for name in self.shared_:
            held = what_is_held(up[name]), what_is_held(down[name])
            if all(held) and held[0] != held[1]:
                raise ValueError(
                    f"Column {name!r} holds {held[0]} upstream and {held[1]} downstream. "
                    "Convert one of them, or give them different names."
                )
        self._empty = pd.concat([down[:0], up[:0].drop(columns=self.shared_)], axis=1)
        self.columns_ = self._empty.columns.tolist()
        self.imputer_ = TabPFGenImputer() if self.imputer is None else clone(self.imputer)
        # A column that one table lacks would look as if it did not apply to that table's rows.
        self.imputer_.set_params(rules=None)
        if self.random_state is not None:
            self.imputer_.set_params(random_state=self.random_state)
        self.imputer_.fit(pd.concat([self._widen(down), self._widen(up)], ignore_index=True))
        return self

    def transform(self, X: Any) -> Any:
        """Return rows of either table, with the best guesses for the columns that they lack.

        Their own cells do not change. The target is neither used nor added.
        """
        check_is_fitted(self)
        table = _read(X)
        if unknown := [name for name in table if name not in self._empty]:
            raise ValueError(f"X has {unknown[0]!r}, {not_a_column(unknown[0], self._empty)}")
        features = self._widen(table.drop(columns=self._targets, errors="ignore"))
        return self._finish(X, table, self.imputer_.transform(features))

    def fit_transform(self, upstream: Any, downstream: Any, target: Any = None) -> tuple[Any, Any]:
        """Return both tables with the same columns.

        With a target, the upstream cells are drawn at random, given it. Best guesses are smoother
        than real cells, and would teach a model to trust the real ones too far.
        """
        down = self.fit(upstream, downstream, target).transform(downstream)
        if target is None:
            return self.transform(upstream), down
        table = _read(upstream)
        return self._finish(upstream, table, self.imputer_.sample(self._widen(table), 1)[0]), down

    def _finish(self, X: Any, table: pd.DataFrame, filled: pd.DataFrame) -> Any:
        for name, like in self._empty.items():
            if name in table:
                filled[name] = table[name]
            elif name in self._targets:
                del filled[name]
            elif name not in self.imputer_.unfilled_:
                filled[name] = filled[name].astype(like.dtype)
        return restore_rows(X, filled)

    def _widen(self, table: pd.DataFrame) -> pd.DataFrame:
        lacking = self._empty.drop(columns=table.columns).reindex(table.index)
        return pd.concat([table, lacking], axis=1)[self.columns_]


def _read(X: Any) -> pd.DataFrame:
    if not hasattr(X, "columns"):
        raise ValueError(f"Columns are matched by name, so give frames; got {type(X).__name__}.")
    return read_xy(X, None)[0]
