"""The models that a teacher weighs. Each predicts class probabilities, or a quantity."""

import os
from typing import Any, Protocol

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from tabpfgen._arrays import Floats
from tabpfgen._learners import boosted, boosting_task, fit_quietly
from tabpfgen.core.class_energy import CONTEXT_ROWS, View, make_view
from tabpfgen.model import Task
from tabpfgen.model._tabpfn import load_model
from tabpfgen.model.context import Context
from tabpfgen.reduce.columns import informative_columns, quantile_bins

type ModelChoice = tuple[str | os.PathLike[str], str | torch.device]


class Learner(Protocol):
    """A fitted model. A target of floats is a quantity, and one of integers is classes."""

    def __call__(self, x: Floats) -> Floats:
        """Return a column for each class, or one for the quantity."""


class Linear:
    """A ridge regression, or a logistic one."""

    def __init__(self, x: Floats, y: Any) -> None:
        model = Ridge(3) if y.dtype.kind == "f" else LogisticRegression(C=0.5, tol=1e-3)
        self.model = fit_quietly(model, x, y)

    def __call__(self, x: Floats) -> Floats:
        """Predict the rows' target."""
        if isinstance(self.model, Ridge):
            return self.model.predict(x)[:, None]
        return self.model.predict_proba(x)


class Trees:
    """Boosted trees. On classes, random cuts follow slopes better, and the best ones thresholds."""

    def __init__(
        self, x: Floats, y: Any, random_cuts: bool, rng: np.random.Generator, rounds: int = 0
    ) -> None:
        import lightgbm

        self.n_classes = 0 if y.dtype.kind == "f" else int(y.max()) + 1
        options = {
            **boosting_task(self.n_classes),
            "learning_rate": 0.12,
            "num_leaves": int(np.clip(len(y) ** 0.5 / 2, 6, 64)),
            "min_data_in_leaf": 10,
            "feature_fraction": 0.6,
            "lambda_l2": 2,
            "max_bin": 127,
            "extra_trees": random_cuts,
            "seed": int(rng.integers(2**31)),
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
        }
        if not self.n_classes:
            # A quantity says more for each row than a class does, and repays a closer fit.
            options |= {"extra_trees": False, "min_data_in_leaf": 3}
            options |= {"feature_fraction": 0.8, "lambda_l2": 5}
        rounds = rounds or {0: 300, 2: 120}.get(self.n_classes, 50)
        self.model = lightgbm.train(options, lightgbm.Dataset(x, y), rounds)

    def __call__(self, x: Floats) -> Floats:
        """Predict the rows' target."""
        return boosted(self.model, x, self.n_classes)


class TabPFN:
    """The frozen classifier or regressor, with these rows as its context.

    `shares` are those of the classes in the whole table. A quantity needs none.
    """

    def __init__(
        self, x: Floats, y: Any, shares: Floats | None, model: ModelChoice, rng: np.random.Generator
    ) -> None:
        self.task: Task = "regressor" if y.dtype.kind == "f" else "classifier"
        self.model, loaded = model, load_model(*model, self.task)
        if shares is None or self.task == "regressor":
            rows = rng.permutation(len(y))[: min(loaded.max_rows, CONTEXT_ROWS)]
            columns = informative_columns(x[rows], quantile_bins(y[rows]), loaded.max_columns)
            self.view = View(rows, rng.permutation(columns), np.zeros(1, int), np.zeros(1))
            self.baseline, targets = y.mean(keepdims=True), y[rows]
        else:
            self.view = make_view(x, y, rng.permutation(len(shares)), shares, loaded, rng)
            self.baseline, targets = shares, self.view.slots[y[self.view.rows]]
        self.seen = x[np.ix_(self.view.rows, self.view.columns)], targets
        self._context: Context | None = None

    def __call__(self, x: Floats) -> Floats:
        """Predict the rows' target."""
        model, view = load_model(*self.model, self.task), self.view
        if not len(view.columns):
            return np.tile(self.baseline, (len(x), 1))
        with model.own_modes():
            if self._context is None:
                self._context = Context(model, *map(model.put, self.seen))
            found = self._context.predict(model.put(x[:, view.columns])).cpu().numpy()
        if self.task == "regressor":
            return found.astype(float)
        return softmax(found + view.log_shift, axis=1)[:, view.slots]

    def __getstate__(self) -> dict[str, Any]:
        # An encoded context lives on a device that the reader of a pickle may not have.
        return vars(self) | {"_context": None}
