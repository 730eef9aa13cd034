"""The sampler that optimizes a few rows to stand in for a large table."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval

from tabpfgen._arrays import seeded
from tabpfgen._progress import progress_bar
from tabpfgen.generator import TabPFGen, clone_generator
from tabpfgen.model._tabpfn import load_model
from tabpfgen.reduce.sketch import draw_pool
from tabpfgen.reduce.strata import DEFAULT_BINS, count_rows, find_strata
from tabpfgen.reduce.summary import Summary
from tabpfgen.samplers.base import TableSampler
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.target import read_target


class TabPFGenSummarizer(TableSampler):
    """Return a few valid rows from which TabPFN predicts the whole table.

    The rows start as k-means centres and move down the swap energy, the loss of real rows with the
    summary as context, until held-out rows stop gaining. They are neither private nor typical.

    Parameters
    ----------
    n_rows : int, default=1000
        Rows to return, in the table's class shares. A table that has no more comes back whole.
    max_steps : int, default=300
        The most steps to take. Their size falls to zero by the last.
    generator : TabPFGen, optional
        Its `model`, `device`, `column_types`, `target_type`, `rules` and `verbose` apply.
    random_state : int or RandomState, optional
        If given, it replaces the generator's.

    Attributes
    ----------
    sampling_strategy_ : ndarray of int
        The rows returned of each stratum, as in `Sketcher`.
    n_steps_ : int
        The step at which the returned rows were reached. With 0, they did not move.
    rules_ : list
        The rules that were found in the table, which the summary obeys.
    column_types_ : dict
        The type of each column.
    target_type_ : {"classes", "continuous", None}
        How the target was read.

    References
    ----------
    In-Context Data Distillation, arXiv 2402.06971.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> TabPFGenSummarizer(12, max_steps=20, random_state=0).fit_resample(X, y)[0].shape
    (12, 13)
    """

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_rows": [Interval(Integral, 1, None, closed="left")],
        "max_steps": [Interval(Integral, 0, None, closed="left")],
        "generator": [TabPFGen, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_rows: int = 1000,
        *,
        max_steps: int = 300,
        generator: TabPFGen | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_rows = n_rows
        self.max_steps = max_steps
        self.generator = generator
        self.random_state = random_state

    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        choices = clone_generator(self.generator, None)
        if choices.constraints:
            raise ValueError(
                "A summary cannot keep to constraints. Leave them out of the generator."
            )
        read = read_target(target, len(table), choices.target_type)
        self.target_type_ = read.type
        self.sampling_strategy_ = count_rows(read, self.n_rows, DEFAULT_BINS, "proportional")

    def _fit_resample(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        choices = clone_generator(self.generator, self.random_state)
        model, rng = load_model(choices.model, choices.device), seeded(choices.random_state)
        target = read_target(y, len(X), choices.target_type)
        strata, counts = find_strata(target, self.n_rows, DEFAULT_BINS), self.sampling_strategy_
        pool = draw_pool(strata, counts, X.shape[1], rng)
        table = LabelledTable(
            X, target, pool, choices.column_types, finds_rules=bool(choices.rules)
        )
        self.column_types_, self.rules_, self.n_steps_ = table.column_types, table.rules, 0
        if len(X) <= self.n_rows:
            return X, y
        if table.labels.pivot is not None:
            model = load_model(choices.model, choices.device, "regressor")
        summary = Summary(table, strata[pool], counts, rng)
        with progress_bar(choices.verbose, total=self.max_steps) as progress, model.own_modes():
            self.n_steps_ = summary.optimize(model, self.max_steps, progress.update)
        return summary.decode()
