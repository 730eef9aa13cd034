"""Chains that start at a proposal's rows and descend the contrast energy, refreshed at each step.

Only the numbers move, and each column gets its starting values back by rank. So distributions,
spikes, rounding and suppression stay as the proposal made them, and relations alone change.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial

import numpy as np

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.core.cells import cut_cells, related_columns
from tabpfgen.core.contrast import CONTEXT_ROWS, gaussian_moves, tabpfn_moves
from tabpfgen.core.features import Features
from tabpfgen.core.learners import ModelChoice
from tabpfgen.model._tabpfn import load_model
from tabpfgen.proposals.dynamics import direction, is_sticky
from tabpfgen.proposals.rows import Rows, to_scores
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners

# Further steps gain little at the same leak.
N_STEPS, STEP_SIZE = 4, 0.15
# The Gaussian part is cheap, so each step has several moves on it, each this much of the way.
_GAUSSIAN_MOVES, _GAUSSIAN_STEP = 6, 0.7
# Columns in a cell, for the Gaussian part and for TabPFN. Wide tables get more moves instead.
_GAUSSIAN_WIDTH, _TABPFN_WIDTH, _MAX_MOVES = 8, 12, 12
# People in a Gaussian cell of a table of 1,000. Cells grow with the table, so that leaks fade.
_CELL_PEOPLE, _CELL_GROWTH = 100, 0.25
# A class with fewer people than this stays where it is, and so does one with too few chains.
_MIN_PEOPLE, _MIN_CHAINS = 30, 10
# TabPFN's logits spread about this much between two samples of one distribution. So many cells
# are asked first, and if they show no more, the class takes no further step on TabPFN.
_FLAT, _PROBED_CELLS = 0.13, 5
# On a longer table with less reach, the trees know the states well, and chains only blur that.
_LONG_ROWS, _LITTLE_REACH = 8000, 0.6
# A value with this share of its column is a state, such as "no children", and no chain leaves it.
# States can have jagged relations, which the proposal's trees keep and smooth moves would blur.
_STATE_SHARE, _STATE_ROWS = 0.03, 10


@dataclass(frozen=True)
class Steps:
    """How the chains run.

    If `stops_early`, a class leaves TabPFN out once that no longer tells it from the real rows.
    """

    model: ModelChoice
    count: int = N_STEPS
    size: float = STEP_SIZE
    stops_early: bool = True
    min_people: float = _MIN_PEOPLE


class Flow:
    """Moves new rows toward a table's. Numbers that are constant within a person stay.

    In a history, each row is compared along with the numbers of the row before it. A number that
    only rises or falls, or often stays as it was, does not move.
    """

    def __init__(self, table: LabelledTable, steps: Steps) -> None:
        self.steps, self.classes, self.owners = steps, table.class_codes, table.owners
        self.features = Features(table, hidden=None)
        self.real = np.nan_to_num(self.features.real)
        numbers = self.features.real[:, : len(table.encoded.gates)].T
        self.is_free = ~np.array([self._is_tied(column, table) for column in numbers], dtype=bool)
        self.states = [_states(column) for column in numbers]
        n_free = sum(
            (~np.isnan(column) & ~np.isin(column, states)).sum() * is_free
            for is_free, column, states in zip(self.is_free, numbers, self.states, strict=True)
        )
        has_rows = self.owners.holders(self.classes).max() >= steps.min_people
        # The share of the cells that chains can move.
        self.reach = n_free / self.real.size if has_rows and self.real.shape[1] > 1 else 0.0
        if steps.stops_early and len(self.real) > _LONG_ROWS and self.reach < _LITTLE_REACH:
            self.reach = 0.0
        self.lagged = np.flatnonzero(self.is_free & (table.clock is not None))
        self.real = np.hstack([self.real, _lags(self.real[:, self.lagged], self.owners)])

    def _is_tied(self, column: Floats, table: LabelledTable) -> bool:
        if not self.owners.repeat:
            return False
        owners, values = self.owners.take(~np.isnan(column)), column[~np.isnan(column)]
        if owners.is_constant(values) or table.clock is None:
            return owners.is_constant(values)
        return bool(direction(values, owners)) or is_sticky(values, owners)

    def __call__(
        self,
        rows: Rows,
        rng: np.random.Generator,
        like: Bools | None = None,
        given: Container[int] = (),
    ) -> None:
        """Move rows in place, toward the real rows that are `like` them. `given` numbers stay."""
        free = {j: self.states[j] for j in np.flatnonzero(self.is_free).tolist() if j not in given}
        chains = _Chains(rows, self.features.of(rows), free, self.lagged)
        # The calibration has not seen a chosen subset, so that must fill a cell.
        groups, least = [], self.steps.min_people if like is None else _CELL_PEOPLE
        for label in np.unique(rows.labels):
            real = np.flatnonzero((self.classes == label) & (True if like is None else like))
            own = np.flatnonzero(rows.labels == label)
            if len(own) >= _MIN_CHAINS and len(self.owners.take(real)) >= least:
                groups.append(_Group(self, real, own))
        if not groups or not chains.anchors.size:
            return
        n_steps = self.steps.count
        n_moves = np.clip(self.real.shape[1] // 4, _GAUSSIAN_MOVES, _MAX_MOVES)
        for step in range(n_steps):
            for move in range(n_moves):
                for group in groups:
                    group.gaussian_move(chains, rng)
                if move % 2 or move == n_moves - 1:
                    chains.rerank()
            # Steps shrink by half, so that the last ones leave little noise.
            size = self.steps.size * (1 - step / n_steps / 2)
            for group in groups:
                group.tabpfn_move(chains, size, rng)
            chains.rerank()
        chains.write()


class _Chains:
    """The rows as the model's input `x`, which `rerank` takes back to the columns' own values."""

    def __init__(self, rows: Rows, x: Floats, states: dict[int, Floats], lagged: Ints) -> None:
        """Let the columns that `states` lists move, but for those values and missing cells."""
        self.people, self.lagged = Owners(rows.people), lagged
        x = np.hstack([x, _lags(x[:, lagged], self.people)])
        self.rows, self.x, self.is_moving = rows, np.nan_to_num(x), np.zeros(x.shape, dtype=bool)
        for j, values in states.items():
            self.is_moving[:, j] = ~np.isnan(x[:, j]) & ~np.isin(x[:, j], values)
        self.anchors = np.flatnonzero(self.is_moving.any(0))
        self.places = [np.flatnonzero(self.is_moving[:, j]) for j in self.anchors]
        self.ladders = []
        for k, j in enumerate(self.anchors.tolist()):
            self.places[k] = own = self.places[k][rows.quantiles[self.places[k], j].argsort()]
            quantiles = rows.quantiles[own, j]
            # Tied values keep a place within their tie, so that small moves add up.
            self.ladders.append((quantiles, self.x[own, j], to_scores(quantiles) - self.x[own, j]))

    def rerank(self) -> None:
        for k, (_, values, offsets) in enumerate(self.ladders):
            j, own = self.anchors[k], self.places[k]
            self.places[k] = own = own[(self.x[own, j] + offsets).argsort()]
            self.x[own, j] = values
        if len(self.lagged):
            self.x[:, -len(self.lagged) :] = _lags(self.x[:, self.lagged], self.people)

    def write(self) -> None:
        for j, own, (quantiles, *_) in zip(self.anchors, self.places, self.ladders, strict=True):
            self.rows.quantiles[own, j] = quantiles


class _Group:
    """The real rows and the chains of one class."""

    def __init__(self, flow: Flow, real: Ints, own: Ints) -> None:
        owners = flow.owners.take(real)
        self.flow, self.real, self.own = flow, flow.real[real], own
        # A person's rows lie close together, and count as one.
        self.rows_each = float(owners.sizes[owners.of_rows].mean())
        self.is_apart = True

    def gaussian_move(self, chains: _Chains, rng: np.random.Generator) -> None:
        size = _CELL_PEOPLE * max(len(self.flow.owners) / 1000, 1) ** _CELL_GROWTH

        def moves(real: Floats, own: Floats) -> Floats:
            noise = self.rows_each / real.shape[1] + 1 / own.shape[1]
            return _GAUSSIAN_STEP * gaussian_moves(real, own, noise)

        self._move(chains, size, _GAUSSIAN_WIDTH, moves, rng)

    def tabpfn_move(self, chains: _Chains, size: float, rng: np.random.Generator) -> None:
        steps = self.flow.steps
        ask = partial(tabpfn_moves, load_model(*steps.model))

        def moves(real: Floats, own: Floats) -> Floats:
            found, probed = np.zeros_like(own), rng.permutation(len(own)) < _PROBED_CELLS
            found[probed], spreads = ask(real[probed], own[probed])
            self.is_apart = not steps.stops_early or bool(spreads.mean() > _FLAT)
            if self.is_apart and not probed.all():
                found[~probed] = ask(real[~probed], own[~probed])[0]
            return size * found * self.is_apart

        if self.is_apart:
            self._move(chains, CONTEXT_ROWS, _TABPFN_WIDTH, moves, rng)

    def _move(
        self,
        chains: _Chains,
        people: float,
        width: int,
        moves: Callable[[Floats, Floats], Floats],
        rng: np.random.Generator,
    ) -> None:
        """Cut new cells of so many people, and move the chains in a few columns of each."""
        n_cells = max(round(min(len(self.real) / self.rows_each, len(self.own)) / people), 1)
        cells = cut_cells(self.real, chains.x[self.own], n_cells, rng)
        own, n_real = self.own[cells.chains], cells.real.shape[1]
        x = np.concatenate([self.real[cells.real], chains.x[own]], axis=1)
        x -= x.mean(1, keepdims=True)
        spread = x.std(1, keepdims=True)
        x /= np.where(spread > 1e-4, spread, np.inf)
        columns = related_columns(x, chains.anchors, width, rng)[:, None]
        x = np.take_along_axis(x, columns, 2)
        found = moves(x[:, :n_real], x[:, n_real:]) * np.take_along_axis(spread, columns, 2)
        chains.x[own[..., None], columns] += found * chains.is_moving[own[..., None], columns]


def _lags(x: Floats, people: Owners) -> Floats:
    """Return the row before each row, and zeros for a person's first."""
    return x[people.before] * (people.turns > 0)[:, None] if x.size else x


def _states(column: Floats) -> Floats:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return values[counts >= max(_STATE_SHARE * counts.sum(), _STATE_ROWS)]
