"""One variable given the ones before it: a sparse linear index, a pruned tree, and donors.

Every coefficient and every split lets a little of each row through, so each one has to be
significant. That keeps the leak in step with what the table really shows.
"""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabpfgen._arrays import Floats, Ints
from tabpfgen.table.owners import Owners

# What a coefficient and a split must explain, in units of the noise's variance.
TERM_COST, _SPLIT_COST = 10.0, 10.0
_MIN_LEAF, _MIN_DONORS, _EVEN_ROWS = 12, 24, 4
_CANDIDATES, _MAX_TERMS, _TREE_PARENTS = 96, 40, 32
_SPIKES, _SPIKE_SHARE = 3, 0.05


class Smoothing(NamedTuple):
    """Factors on the evidence needed for the trees' splits, and for the linear terms."""

    local: float = 1.0
    broad: float = 1.0


class ColumnModel:
    """Finds a donor for each new row: a real row in the same leaf, with a similar index.

    `x` holds the real rows' features and `y` their normal scores, or their one-hot categories.
    `costs` is the evidence that each feature needs, and `odds` each row's weight as a donor.
    Evidence is counted in people: the rows of one of the `owners` count for less, the more alike
    they are, and no leaf is that of a few people.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        costs: Floats,
        odds: Floats,
        owners: Owners,
        smoothing: Smoothing,
        rng: np.random.Generator,
    ) -> None:
        n_rows, self.smoothing, favoured = len(x), smoothing, costs < TERM_COST
        centred = (y - y.mean(0)).reshape(n_rows, -1)
        spread = x.std(0) + 1e-6
        links = np.square(x.T @ centred.astype(x.dtype) / n_rows).sum(1) / spread**2
        self.parents = np.argsort(-(links + favoured), kind="stable")[:_CANDIDATES]
        x, spread = x[:, self.parents], spread[self.parents]
        standard = (x - x.mean(0, dtype=float)) / spread
        gram = standard.T @ standard / n_rows
        lead = _most_predictable(centred, standard, gram)
        costs = costs[self.parents] * smoothing.broad * owners.design_effects(x)
        self.weights = (
            _select(gram, standard.T @ lead / n_rows, float(lead.var()), costs, n_rows) / spread
        )

        index = self._index(x)
        if y.ndim == 1:
            targets = _aspects(y, y - index)
        else:
            targets = centred / np.sqrt(centred.var(0).mean() + 1e-9)
        strength = np.square(standard.T @ (targets - targets.mean(0)) / n_rows).sum(1)
        strength += links[self.parents] + (self.weights != 0) + favoured[self.parents]
        self.splitters = np.argsort(-strength, kind="stable")[:_TREE_PARENTS]
        evidence = owners.weights(
            np.average(owners.correlation(centred), weights=centred.var(0) + 1e-12)
        )
        self.rows_per_donor, least = 1 / evidence.mean(), round(_MIN_LEAF * smoothing.local**0.5)
        self.tree = DecisionTreeRegressor(
            min_samples_leaf=least,
            min_weight_fraction_leaf=min(least / evidence.sum(), 0.5) * owners.repeat,
            min_impurity_decrease=_SPLIT_COST
            * smoothing.local
            / targets.size
            * self.rows_per_donor,
            random_state=0,
        ).fit(inputs := self._tree_input(x, index), targets, evidence if owners.repeat else None)
        self.pruned = _prune(self.tree, inputs, owners, least / 2)
        leaves = self._leaves(x, index)
        self.rows = np.lexsort((rng.random(n_rows), index, leaves))
        self.starts = np.searchsorted(leaves[self.rows], np.arange(self.tree.tree_.node_count + 1))
        shares = odds / np.bincount(leaves, odds)[leaves] * np.bincount(leaves)[leaves]
        self.edges = shares[self.rows].cumsum()
        self.index, self.reach = index, (index.min() - 1, index.max() + 1)
        self.keys = self._keys(leaves, index)[self.rows]
        self.slopes = _slopes(leaves, index, y) if y.ndim == 1 else np.zeros(len(self.starts))

    def draw(self, x: Floats, is_whole: bool, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Return each row's donor, and what to add to its score for the gap between the indices.

        Rows that make up a whole table use each leaf's donors evenly. Chance would use some twice
        and others never, and boosted trees notice such lumps.
        """
        x = x[:, self.parents]
        index = self._index(x)
        leaves = self._leaves(x, index)
        keys, first, end = self._keys(leaves, index), self.starts[leaves], self.starts[leaves + 1]
        place = rng.uniform(self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right"))
        width = np.maximum(_MIN_DONORS, ((end - first) / self.rows_per_donor) ** (2 / 3))
        width = np.minimum(width * self.rows_per_donor * self.smoothing.local**0.5, end - first)
        place = np.clip(place - width / 2, first, end - width) + width * rng.random(len(x))
        if is_whole:
            sizes = np.bincount(leaves)
            ranks = place.argsort().argsort() - (sizes.cumsum() - sizes)[leaves]
            even = first + (ranks + rng.random(len(x))) / sizes[leaves] * (end - first)
            place = np.where(sizes[leaves] >= _EVEN_ROWS, even, place)
        donors = self.rows[self.edges.searchsorted(place, "right").clip(first, end - 1)]
        return donors, self.slopes[leaves] * (index - self.index[donors])

    def _index(self, x: Floats) -> Floats:
        used = self.weights != 0
        # Rounding lets rows with the same features tie, whatever the order of the sum.
        return (x[:, used] @ self.weights[used]).round(6)

    def _tree_input(self, x: Floats, index: Floats) -> Floats:
        return np.column_stack([index, x[:, self.splitters]]).astype(np.float32)

    def _leaves(self, x: Floats, index: Floats) -> Ints:
        return self.pruned[self.tree.apply(self._tree_input(x, index), check_input=False)]

    def _keys(self, leaves: Ints, index: Floats) -> Floats:
        """Return numbers that sort rows by leaf, and then by index."""
        return leaves * (np.ptp(self.reach) + 1) + index.clip(*self.reach)


def _prune(tree: DecisionTreeRegressor, x: Floats, owners: Owners, least: float) -> Ints:
    """Map each node to the one that stands for it, undoing splits that set few people apart."""
    nodes = np.arange(tree.tree_.node_count)
    if owners.repeat:
        rows = owners.sums(tree.decision_path(x).astype(float))
        # The effective number of people: one who has most of a node's rows counts as nearly all.
        people = np.square(rows.sum(0)) / rows.power(2).sum(0)
        children = np.column_stack([tree.tree_.children_left, tree.tree_.children_right])
        for node in np.flatnonzero(children[:, 0] >= 0):
            if nodes[node] != node or people[children[node]].min() < least:
                nodes[children[node]] = nodes[node]
    return nodes


def _most_predictable(y: Floats, x: Floats, gram: Floats) -> Floats:
    """Return the mix of the columns of y that x explains best."""
    if y.shape[1] == 1:
        return y[:, 0]
    links = x.T @ y
    explained = links.T @ np.linalg.solve(gram + 0.05 * np.eye(len(gram)), links)
    return y @ np.linalg.eigh(explained)[1][:, -1]


def _select(gram: Floats, links: Floats, variance: float, costs: Floats, n_rows: int) -> Floats:
    """Add standardized features to a regression, one at a time, while they repay their costs."""
    left, room, noise = links.copy(), np.diag(gram).copy(), variance
    basis, chosen = np.zeros((0, len(links))), list[int]()
    while len(chosen) < min(len(links), n_rows // 4, _MAX_TERMS):
        gains = np.where(room > 1e-4, np.square(left) / room.clip(1e-4), 0)
        best = int((gains / costs).argmax())
        if gains[best] * (n_rows - len(chosen) - 1) <= costs[best] * max(noise - gains[best], 1e-7):
            break
        axis = (gram[best] - basis[:, best] @ basis) / np.sqrt(room[best])
        left, room = left - axis * left[best] / np.sqrt(room[best]), room - axis**2
        basis, chosen, noise = np.vstack([basis, axis]), [*chosen, best], noise - gains[best]
    weights = np.zeros(len(links))
    ridge = 2 * max(noise / (variance + 1e-12), 1e-6) / n_rows * np.eye(len(chosen))
    weights[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)] + ridge, links[chosen])
    return weights


def _aspects(scores: Floats, residuals: Floats) -> Floats:
    """Return what a tree should tell apart: the residuals, their size, and the column's spikes."""
    residuals = residuals - residuals.mean()
    values, counts = np.unique(scores, return_counts=True)
    spikes = [k for k in np.argsort(-counts)[:_SPIKES] if counts[k] > _SPIKE_SHARE * len(scores)]
    aspects = np.column_stack([residuals, np.abs(residuals), scores[:, None] == values[spikes]])
    return aspects / (aspects.std(0) + 1e-4) * np.r_[1, 0.7, np.ones(len(spikes))]


def _slopes(leaves: Ints, index: Floats, scores: Floats) -> Floats:
    """Return how fast the score follows the index in each leaf: near 1, and 0 in a pure leaf."""
    sizes = np.bincount(leaves).clip(1)
    x, y = (v - (np.bincount(leaves, v) / sizes)[leaves] for v in (index, scores))
    prior = 4 * np.bincount(leaves, y * y) / sizes
    slopes = (np.bincount(leaves, x * y) + prior) / (np.bincount(leaves, x * x) + prior + 1e-9)
    return slopes.clip(0, 2)
