"""Rows as an analyst's linear model sees them, and how strong a relation that model finds."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from tabpfgen._arrays import Floats
from tabpfgen.proposals.rows import Rows
from tabpfgen.table.labelled import LabelledTable

_MAX_LEVELS = 20


class Design:
    """Standardized numbers in their own units, and one-hot categories. The target is left out."""

    def __init__(self, table: LabelledTable) -> None:
        self.encoded, self.pivot = table.encoded, table.labels.pivot
        self.ladders = []
        for scale in table.codec.scales.values():
            values = scale.floats.clip(*scale.span())
            values = values / (np.abs(values).max() or 1)
            self.ladders.append((values - values.mean()) / (values.std() or 1))
        self.levels = [
            np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_LEVELS]
            for counts in map(np.bincount, self.encoded.codes.T)
        ]

    def numbers(self, quantiles: Floats) -> Floats:
        """Return the standardized values at these quantiles."""
        values = np.empty(quantiles.shape)
        for j, ladder in enumerate(self.ladders):
            values[:, j] = np.interp(
                quantiles[:, j] * len(ladder) - 0.5, range(len(ladder)), ladder
            )
        return values

    def __call__(self, rows: Rows) -> Floats:
        """Return the rows' coordinates, with a missing number at the mean."""
        numbers = self.numbers(rows.quantiles) * ~self.encoded.missing(rows.codes)
        if self.pivot is not None:
            numbers[:, self.pivot] = 0
        return np.hstack(
            [numbers, *(rows.codes[:, [j]] == own for j, own in enumerate(self.levels))]
        )


class Strength:
    """The leave-one-out R², or mean AUC, of least squares from fixed rows to any target."""

    def __init__(self, x: Floats) -> None:
        x = x[:, x.std(0) > 0]
        self.x = np.column_stack([(x - x.mean(0)) / x.std(0), np.full(len(x), 10.0)])
        self.solver = np.linalg.solve(self.x.T @ self.x + 2 * np.eye(self.x.shape[1]), self.x.T)
        self.leverage = (self.x * self.solver.T).sum(1, keepdims=True)

    def fitted(self, y: Floats) -> Floats:
        """Return the part of each column of y that is linear in the rows."""
        return self.x @ (self.solver @ y)

    def __call__(self, y: Any) -> float:
        """Score the target y: floats, or classes."""
        truth = y[:, None] if y.dtype.kind == "f" else (y[:, None] == np.unique(y)) * 1.0
        predicted = (self.fitted(truth) - self.leverage * truth) / (1 - self.leverage)
        if y.dtype.kind == "f":
            return float(1 - np.square(predicted - truth).mean() / (truth.var() + 1e-12))
        sizes = truth.sum(0)
        wins = (rankdata(predicted, axis=0) * truth).sum(0) / sizes - (sizes + 1) / 2
        return float(np.mean(wins / (len(y) - sizes).clip(1)))
