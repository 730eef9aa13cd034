"""Discrete variables, each drawn given the class and the ones before it."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabpfgen._arrays import Floats, Ints

_MIN_LEAF = 10
# Weight, in rows, of a leaf's other classes beside its rows of the class being drawn.
_BORROWED_ROWS = 1.0
_MAX_LEVELS = 12
_MAX_PARENTS = 48


class CategoryTrees:
    """A chain of decision trees. A new code is that of a real row in the same leaf."""

    def __init__(self, codes: Ints, labels: Ints, rng: np.random.Generator) -> None:
        self.n_classes = int(labels.max()) + 1
        # The class is variable 0. Each level that is common enough becomes a yes-or-no feature.
        known = np.column_stack([labels, codes])
        self.order = 1 + np.argsort(codes.max(0), kind="stable")
        levels = [
            (variable, level)
            for variable in (0, *self.order)
            for level in _common_levels(known[:, variable])
        ]
        self.variable, self.level = np.array(levels, dtype=int).reshape(-1, 2).T
        features = self._features(known, np.arange(len(levels)))
        centred = features - features.mean(0)
        centred /= np.linalg.norm(centred, axis=0) + 1e-9
        weights = 1 / np.sqrt(np.bincount(labels))[labels]

        self.steps = []
        for variable in self.order:
            own = np.flatnonzero(self.variable == variable)
            strength = np.square(centred[:, : own[0]].T @ centred[:, own]).sum(1)
            parents = np.argsort(-strength, kind="stable")[:_MAX_PARENTS]
            tree = DecisionTreeRegressor(
                min_samples_leaf=_MIN_LEAF, random_state=int(rng.integers(2**31))
            ).fit(features[:, parents], features[:, own], sample_weight=weights)
            cells = tree.apply(features[:, parents]) * self.n_classes + labels
            by_cell = np.argsort(cells, kind="stable")
            starts = np.searchsorted(
                cells[by_cell], np.arange(tree.tree_.node_count * self.n_classes + 1)
            )
            self.steps.append((variable, parents, tree, starts, known[by_cell, variable]))

    def draw(self, labels: Ints, rng: np.random.Generator) -> Ints:
        """Draw a row of codes for each label."""
        known = np.zeros((len(labels), 1 + len(self.order)), dtype=np.int64)
        known[:, 0] = labels
        for variable, parents, tree, starts, values in self.steps:
            leaf = tree.apply(self._features(known, parents), check_input=False) * self.n_classes
            first, end = starts[leaf + labels], starts[leaf + labels + 1]
            borrow = rng.random(len(labels)) * (end - first + _BORROWED_ROWS) >= end - first
            first = np.where(borrow, starts[leaf], first)
            end = np.where(borrow, starts[leaf + self.n_classes], end)
            known[:, variable] = values[rng.integers(first, end)]
        return known[:, 1:]

    def _features(self, known: Ints, which: Ints) -> Floats:
        return (known[:, self.variable[which]] == self.level[which]).astype(np.float32)


def _common_levels(codes: Ints) -> Ints:
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_LEVELS]
