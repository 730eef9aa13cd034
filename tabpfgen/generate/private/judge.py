"""The target given the rest of a row: TabPFN, boosted trees and a linear model, weighed together.

TabPFN reads at most a thousand rows, so on long tables the trees take over. The weights come from
rows that each model has not seen.
"""

import os
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tabpfgen._arrays import Floats, Ints
from tabpfgen.generate.blocks import Rows
from tabpfgen.generate.density import to_scores
from tabpfgen.generate.energy import View, make_view
from tabpfgen.generate.features import Features
from tabpfgen.generate.private.linear import Design, fit_linear
from tabpfgen.model._tabpfn import load_model
from tabpfgen.model.context import Context
from tabpfgen.table.labelled import LabelledTable

_FOLDS = 4
_HELD_ROWS = 1000
# A model with less weight than this is not worth its time.
_MIN_WEIGHT = 0.05
# How firmly the weights are held near equal, in units of log-likelihood.
_EVENNESS = 8.0
_FLOOR = 1e-5
_VIEWS = 2

ModelChoice = tuple[str | os.PathLike[str], str | torch.device]


class Judge:
    """Predicts log-probabilities of the classes, or in one column a standardized quantity.

    `truth` is the real rows' target in the same terms. `scores` are the predictions for the rows
    `held`, each made without that row. With no `model`, TabPFN is left out.
    """

    def __init__(
        self, table: LabelledTable, model: ModelChoice | None, rng: np.random.Generator
    ) -> None:
        labels, encoded = table.labels, table.encoded
        self.labels, self.model, self.design = labels, model, Design(table)
        self.features = Features(encoded, labels.of_rows, hidden=labels.pivot)
        self.real = Rows(encoded.middles(), encoded.codes, labels.of_rows)
        self.truth: Any = labels.of_rows
        if labels.pivot is not None:
            values = self.design.numbers(self.real.quantiles)[:, labels.pivot]
            self.truth = (values - values.mean()) / (values.std() + 1e-12)
        # Dealing out the rows class by class gives every fold its share of each.
        dealt = np.lexsort((rng.random(len(self.truth)), labels.of_rows))
        n_parts = max(_FOLDS, len(dealt) // _HELD_ROWS)
        folds = [dealt[part::n_parts] for part in range(_FOLDS)]
        self.held, self.members = np.concatenate(folds), list[dict[str, Any]]()
        x, linear, found = self.features.real, self.design(self.real), []
        for held in folds:
            rows = np.setdiff1d(dealt, held)
            members = {
                "linear": fit_linear(linear[rows], self.truth[rows]),
                "trees": _fit_trees(x[rows], self.truth[rows], rng),
            }
            if model is not None:
                slots = rng.permutation(len(labels.shares))
                members["tabpfn"] = (
                    rows,
                    make_view(
                        x[rows], labels.of_rows[rows], slots, labels.shares, load_model(*model), rng
                    ),
                )
            self.members.append(members)
            found.append([self._ask(k, members[k], x[held], linear[held]) for k in members])
        scores = np.concatenate(found, axis=1)
        self.weights = dict(zip(members, _weigh(scores, self.truth[self.held]), strict=True))
        self.scores = np.tensordot(list(self.weights.values()), scores, 1)

    def inputs(self, rows: Rows) -> Floats:
        """Return rows as TabPFN and the trees see them."""
        scores = torch.from_numpy(to_scores(rows.quantiles).astype(np.float32))
        x = self.features(scores, rows.codes).numpy()
        if self.labels.pivot is not None:
            x[:, self.labels.pivot] = 0
        return x

    def predict(self, x: Floats, linear: Floats) -> Floats:
        """Score new rows, given their `inputs` and their `design`."""
        total = np.zeros((len(x), self.scores.shape[1]))
        for kind, weight in self.weights.items():
            # TabPFN takes nearly all the time, so each row is put to only some of its contexts.
            n_asked = _VIEWS if kind == "tabpfn" else _FOLDS
            for turn, members in enumerate(self.members if weight else ()):
                asked = (np.arange(len(x)) + turn) % _FOLDS < n_asked
                found = self._ask(kind, members[kind], x[asked], linear[asked])
                total[asked] += weight / n_asked * found
        return total

    def _ask(self, kind: str, member: Any, x: Floats, linear: Floats) -> Floats:
        is_quantity = self.labels.pivot is not None
        if kind == "tabpfn":
            found = self._ask_tabpfn(member[0], member[1], x)
            if is_quantity:
                bins = self.labels.of_rows
                found = found @ (np.bincount(bins, self.truth) / np.bincount(bins))
        elif kind == "trees":
            found = member.predict(x, num_threads=1)
        else:
            found = member.predict(linear) if is_quantity else member.predict_proba(linear)
        if is_quantity:
            return found[:, None]
        return np.log((np.column_stack([1 - found, found]) if found.ndim == 1 else found) + _FLOOR)

    def _ask_tabpfn(self, rows: Ints, view: View, x: Floats) -> Floats:
        """Return the probability of each class or bin."""
        model = load_model(*self.model or ())
        if not len(view.columns):
            return np.tile(self.labels.shares, (len(x), 1))
        rows = rows[view.rows]
        seen = self.features.real[np.ix_(rows, view.columns)], view.slots[self.labels.of_rows[rows]]
        with model.own_modes():
            logits = Context(model, *map(model.put, seen)).predict(model.put(x[:, view.columns]))
        return softmax(logits.cpu().numpy() + view.log_shift, axis=1)[:, view.slots]


def _fit_trees(x: Floats, y: Any, rng: np.random.Generator) -> Any:
    import lightgbm

    n_classes = 0 if y.dtype.kind == "f" else y.max() + 1
    options = {
        "objective": {0: "l2", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "learning_rate": 0.12,
        "num_leaves": int(np.clip(len(x) ** 0.5 / 2, 6, 64)),
        "min_data_in_leaf": 10,
        "feature_fraction": 0.6,
        "lambda_l2": 2,
        "max_bin": 127,
        # Random cuts are smoother, and sit on no real value.
        "extra_trees": len(x) < 2000,
        "seed": int(rng.integers(2**31)),
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    rounds = {0: 120, 2: 80}.get(n_classes, 40)
    return lightgbm.train(options, lightgbm.Dataset(x, y), rounds)


def _weigh(scores: Floats, truth: Any) -> Floats:
    """Return the models' weights that best predict the rows which they did not see."""
    even = np.full(len(scores), 1 / len(scores))

    def loss(weights: Floats) -> float:
        mixed = np.tensordot(weights, scores, 1)
        if truth.dtype.kind == "f":
            misfit = np.log(np.square(mixed[:, 0] - truth).mean() + 1e-12) * len(truth) / 2
        else:
            misfit = -log_softmax(mixed, axis=1)[np.arange(len(truth)), truth].sum()
        return float(misfit + _EVENNESS * np.square(weights - even).sum())

    weights = minimize(loss, even, bounds=[(0, 3)] * len(even)).x
    return weights * (weights >= _MIN_WEIGHT)
