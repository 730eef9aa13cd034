"""Best guesses, and draws, for the gaps in a matrix of numbers and category codes."""

import os
from typing import Any

import numpy as np
from scipy import sparse

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen._progress import progress_bar
from tabpfgen.impute.blocks import Block, Reader, find_links, plan_blocks
from tabpfgen.impute.columns import CategoryModel, Evidence, NumberModel
from tabpfgen.impute.joint import moments
from tabpfgen.impute.rules import Rules

_BATCH_CELLS = 500_000
# A row's gaps are drawn in this many turns, each given the turns before it.
_TURNS = 8
_COMMON_LEVELS = 12
# The few values that lie this many times as far out as all the others are not learnt from.
_STRAY_SHARE, _STRAY_REACH, _STRAY_ROWS = 0.005, 8, 20


class Filler:
    """Learns from `x`, in which every column has two values or more.

    The models of columns without gaps are fitted when rows first need them.
    """

    def __init__(
        self,
        x: Floats,
        is_category: Bools,
        flags: list[int],
        model: tuple[str | os.PathLike[str], Any],
        verbose: bool | str,
        rng: np.random.Generator,
    ) -> None:
        self.is_category, self.model, self.verbose = is_category, model, verbose
        self.scores = _score_levels(x, is_category)
        self.links = find_links(self._scored(x))
        self.rules = Rules(x, self.links, is_category, flags)
        self.x = np.where(_is_stray(x) & ~is_category, np.nan, x)
        self.plan = list(plan_blocks(~np.isnan(self.x), self.links))
        self.seed = int(rng.integers(2**31))
        self.blocks: dict[int, Block] = {}
        self.models: dict[int, tuple[Reader, NumberModel | CategoryModel]] = {}
        self._prepare(x)

    def fill(self, x: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Return the rows with the best guess in each gap, or with an `rng` a draw."""
        x = x.copy()
        self.rules.deduce(x)
        self._prepare(x)
        gapped, size = np.flatnonzero(np.isnan(x).any(1)), _BATCH_CELLS // x.shape[1]
        turns = np.zeros(x.shape[1], dtype=int) if rng is None else self._turns()
        with progress_bar(self.verbose, total=len(gapped), desc="Filling", unit="row") as bar:
            for rows in (gapped[start : start + size] for start in range(0, len(gapped), size)):
                part = x[rows]
                guessed = np.isnan(part)
                for turn in np.unique(turns):
                    self._fill_turn(part, guessed & (turns == turn), rng)
                self.rules.enforce(part, guessed)
                x[rows] = part
                bar.update(len(rows))
        return x

    def _fill_turn(self, x: Floats, wanted: Bools, rng: np.random.Generator | None) -> None:
        scored = self._scored(x)
        for number, (served, _, columns) in enumerate(self.plan):
            rows = np.flatnonzero(wanted[:, served].any(1))
            if not len(rows):
                continue
            cells = scored[np.ix_(rows, columns)]
            guesses = self.blocks[number].joint.predict(cells)
            for j in served[wanted[:, served].any(0)]:
                read, model = self.models[j]
                x[wanted[:, j], j] = _answer(model, read(cells, guesses, wanted[rows, j]), rng)

    def _prepare(self, x: Floats) -> None:
        """Fit the models that the gaps of these rows need. Each has a seed of its own."""
        needed = set(np.flatnonzero(np.isnan(x).any(0))) - set(self.models)
        work = [(k, j) for k, plan in enumerate(self.plan) for j in plan.served if j in needed]
        for k, j in progress_bar(self.verbose, iterable=work, desc="Fitting") if work else ():
            if k not in self.blocks:
                rng = np.random.default_rng([self.seed, 0, k])
                self.blocks[k] = Block(self._scored(self.x), self.plan[k], self.links, rng)
            read, seen, rows = self.blocks[k].reader(j)
            rng, values = np.random.default_rng([self.seed, 1, j]), self.x[rows, j]
            if self.is_category[j]:
                self.models[j] = read, CategoryModel(seen, values, self.model, rng)
            else:
                self.models[j] = read, NumberModel(seen, values, rng)

    def _scored(self, x: Floats) -> Floats:
        """Return the rows with each category as its score."""
        x = x.copy()
        for j, scores in self.scores.items():
            x[:, j] = np.r_[scores, np.nan][np.nan_to_num(x[:, j].round(), nan=-1).astype(int)]
        return x

    def _turns(self) -> Ints:
        """Give each column a turn, apart from the columns that it is most tied to."""
        turns = np.zeros(len(self.links), dtype=int)
        for j in range(1, len(turns)):
            ties = np.square(self.links[j, :j].clip(0)) + 1
            turns[j] = np.bincount(turns[:j], ties, _TURNS).argmin()
        return turns


def _answer(
    model: NumberModel | CategoryModel, rows: Evidence, rng: np.random.Generator | None
) -> Floats:
    if isinstance(model, NumberModel):
        return model.guess(rows) if rng is None else model.draw(rows, rng)
    chances = model.chances(rows)
    picks = chances.argmax(1)
    if rng is not None:
        picks = (chances.cumsum(1)[:, :-1] < rng.random((len(chances), 1))).sum(1)
    # A fraction that rounding removes tells one-hot groups which of their flags is likeliest.
    return model.levels[picks] + 0.4 * (chances[:, -1] - picks) * (len(model.levels) == 2)


def _is_stray(x: Floats) -> Bools:
    """Mark lone outliers, each of which would outweigh the rest of its column."""
    reach, counts = np.nan_to_num(np.abs(x - np.nanmedian(x, 0))), (~np.isnan(x)).sum(0)
    places = -1 - np.ceil(_STRAY_SHARE * counts).astype(int)
    usual = np.sort(reach, axis=0)[places, np.arange(x.shape[1])]
    return (reach > _STRAY_REACH * usual) & (usual > 0) & (counts >= _STRAY_ROWS)


def _score_levels(x: Floats, is_category: Bools) -> dict[int, Floats]:
    """Place each column's categories along the main direction in which their rows differ."""
    many = [j for j in range(x.shape[1]) if is_category[j] and np.nanmax(x[:, j]) > 1]
    if not many:
        return {}
    codes = {j: np.nan_to_num(x[:, j], nan=-1).astype(int) for j in many}
    sizes = {j: np.bincount(own[own >= 0]) for j, own in codes.items()}
    parts = [
        x[:, [j]]
        if j not in codes
        else (x[:, [j]] == np.argsort(-sizes[j])[:_COMMON_LEVELS]) + 0 * x[:, [j]]
        for j in range(x.shape[1])
    ]
    owners, z = np.repeat(range(len(parts)), [part.shape[1] for part in parts]), np.hstack(parts)
    mean, spread = moments(z)
    z, scores = np.nan_to_num((z - mean) / spread).clip(-4, 4), {}
    for j in many:
        rows = np.flatnonzero(codes[j] >= 0)
        members = sparse.csr_array(
            (np.ones(len(rows)), (codes[j][rows], rows)), (len(sizes[j]), len(x))
        )
        root = np.sqrt(sizes[j] + 3)
        axis = np.linalg.svd(members @ z * (owners != j) / root[:, None], full_matrices=False)[0]
        # The last term keeps categories apart even where their rows do not differ.
        scores[j] = axis[:, 0] / root * len(rows) ** 0.5 + 1e-3 * np.linspace(0, 1, len(root))
    return scores
