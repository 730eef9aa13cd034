"""The target given the rest of a row: TabPFN, boosted trees and a linear model, weighed together.

TabPFN reads at most a thousand rows, so on long tables the trees take over. The weights come from
rows that each model has not seen.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tabpfgen._arrays import Floats
from tabpfgen.core.features import Features
from tabpfgen.core.learners import Learner, Linear, ModelChoice, TabPFN, Trees
from tabpfgen.core.linear import Design
from tabpfgen.model._tabpfn import load_model
from tabpfgen.proposals.rows import Rows
from tabpfgen.table.labelled import LabelledTable

_FOLDS, _MAX_CLASSES = 4, 10
_HELD_ROWS = 1000
# A model with less weight than this is not worth its time.
_MIN_WEIGHT = 0.05
# How firmly the weights are held near equal, in units of log-likelihood.
_EVENNESS = 8.0
# Rows of evidence for each term at which missed slopes count half, and their ridge.
_ROWS_PER_SLOPE, _SLOPE_RIDGE = 3.0, 2.0
_FLOOR = 1e-5


def can_teach(table: LabelledTable) -> bool:
    """Whether a table has a target that a teacher can learn, and enough people to test it on."""
    labels, owners = table.labels, table.owners
    n_variables = len(table.codec.scales) + table.codec.codes.shape[1]
    return bool(
        table.target_type is not None
        and 1 < len(labels.shares) <= _MAX_CLASSES
        and n_variables > (table.classes is None)
        and np.bincount(labels.of_rows[owners.firsts], minlength=len(labels.shares)).min() > 1
        and len(owners) >= 2 * _FOLDS
    )


class Inputs(NamedTuple):
    """Rows as normal scores, for TabPFN and the trees, and in their own units."""

    scores: Floats
    units: Floats

    def take(self, rows: Any) -> "Inputs":
        """Return some of the rows."""
        return Inputs(self.scores[rows], self.units[rows])


class Teacher:
    """Predicts log-probabilities of the classes, or in one column a standardized quantity.

    `truth` is the real rows' target. `scores` are the predictions for the rows `held`, each made
    without that person. With no `model`, TabPFN is left out.
    """

    def __init__(
        self, table: LabelledTable, model: ModelChoice | None, rng: np.random.Generator
    ) -> None:
        labels, encoded = table.labels, table.encoded
        self.pivot, self.design = labels.pivot, Design(table)
        self.features = Features(table, hidden=self.pivot)
        self.real = Rows(encoded.middles(), encoded.codes, labels.of_rows, table.owners.of_rows)
        self.truth: Any = labels.of_rows
        if self.pivot is not None:
            self.truth = self.design.numbers(self.real.quantiles)[:, self.pivot]
        n_parts = max(_FOLDS, len(self.truth) // _HELD_ROWS)
        folds = table.owners.deal(labels.of_rows, n_parts, rng)[:_FOLDS]
        self.held, self.folds = np.concatenate(folds), list[dict[str, Learner]]()
        x, found = Inputs(self.features.real, self.design(self.real)), []
        for fold, held in enumerate(folds):
            rows = np.setdiff1d(np.arange(len(self.truth)), held)
            seen = x.scores[rows], self.truth[rows]
            learners: dict[str, Learner] = {
                "linear": Linear(x.units[rows], self.truth[rows]),
                "trees": Trees(*seen, fold % 2 == 0, rng),
            }
            if model is not None and len(labels.shares) <= load_model(*model).max_classes:
                learners["tabpfn"] = TabPFN(*seen, labels.shares, model, rng)
            self.folds.append(learners)
            found.append([self._ask(learner, x.take(held)) for learner in learners.values()])
        scores = np.concatenate(found, axis=1)
        self.weights = dict(zip(learners, _weigh(scores, self.truth[self.held]), strict=True))
        self.scores = np.tensordot(list(self.weights.values()), scores, 1)

    def read_all(self, shares: Floats, model: ModelChoice, rng: np.random.Generator) -> None:
        """Give TabPFN's contexts the rows that were held out too, as they have done their job."""
        for learners in self.folds:
            if "tabpfn" in learners:
                learners["tabpfn"] = TabPFN(self.features.real, self.truth, shares, model, rng)

    def slopes(self) -> Floats:
        """Return the linear part that the models shrank away: a Newton step on the held-out errors.

        It is trusted as far as the rows outnumber its terms.
        """
        x, truth = self.design(self.real.take(self.held)), self.truth[self.held]
        x = x - x.mean(0)
        if self.pivot is None:
            chances = softmax(self.scores, axis=1)
            errors, weights = np.eye(chances.shape[1])[truth] - chances, chances * (1 - chances)
            # Each class's step is taken as if it were alone, which counts it twice with two.
            errors *= 1 - 1 / chances.shape[1]
        else:
            errors, weights = truth[:, None] - self.scores, np.ones_like(self.scores)
        ridge = _SLOPE_RIDGE * np.eye(x.shape[1])
        steps = [
            np.linalg.solve((x.T * w) @ x + ridge, x.T @ e)
            for e, w in zip(errors.T, weights.T, strict=True)
        ]
        evidence = weights.sum(0)
        return np.transpose(steps) * evidence / (evidence + _ROWS_PER_SLOPE * x.shape[1])

    def inputs(self, rows: Rows) -> Inputs:
        """Return rows as the models see them, which is without the target."""
        x = self.features.of(rows)
        if self.pivot is not None:
            x[:, self.pivot] = 0
        return Inputs(x, self.design(rows))

    def predict(self, x: Inputs, n_contexts: int = 2) -> Floats:
        """Score new rows. TabPFN takes nearly all the time, so each asks a few of its contexts."""
        total = np.zeros((len(x.scores), self.scores.shape[1]))
        for kind, weight in self.weights.items():
            n_asked = n_contexts if kind == "tabpfn" else _FOLDS
            for turn, learners in enumerate(self.folds if weight else ()):
                asked = (np.arange(len(total)) + turn) % _FOLDS < n_asked
                if asked.any():
                    total[asked] += weight / n_asked * self._ask(learners[kind], x.take(asked))
        return total

    def _ask(self, learner: Learner, x: Inputs) -> Floats:
        found = learner(x.units if isinstance(learner, Linear) else x.scores)
        return np.log(found + _FLOOR) if self.pivot is None else found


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
