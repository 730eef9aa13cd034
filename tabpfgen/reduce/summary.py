"""A table's summary: k-means centres, moved by the distiller and decoded to valid rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats, Ints
from tabpfgen.model._tabpfn import Model
from tabpfgen.reduce.distill import Distiller, Ladders, Rows
from tabpfgen.reduce.sketch import k_means_rows
from tabpfgen.reduce.strata import random_rows
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.numbers import Numbers

_RUNGS = 4096
_HELD_SHARE = 0.15
_MAX_HELD_ROWS = 1500


class Summary:
    """`counts` rows for each stratum of a table, made without a few rows that are held out."""

    def __init__(
        self, table: LabelledTable, strata: Ints, counts: Ints, rng: np.random.Generator
    ) -> None:
        self.table, self.rng = table, rng
        sizes, share = np.bincount(strata), min(_HELD_SHARE, _MAX_HELD_ROWS / len(strata))
        self.held = random_rows(
            strata, np.minimum((share * sizes).astype(int), sizes - counts), rng
        )
        self.train = np.setdiff1d(np.arange(len(strata)), self.held)
        self.quantiles, self.codes, self.labels = k_means_rows(
            table, self.train, strata, counts, rng
        )

    def optimize(self, model: Model, max_steps: int, tick: Callable[[], object]) -> int:
        """Move the rows, and return the step at which they predicted the held-out ones best."""
        codec, real_labels = self.table.codec, self.table.labels.of_rows
        # The model predicts the pivot, so that is neither shown to it nor moved.
        variables, pivot = codec.variables(), self.table.labels.pivot
        shown = (variables >= 0) & (variables != pivot)
        present, labels = np.unique(self.labels, return_inverse=True)
        usable = np.isin(real_labels, present) | (pivot is not None)
        if not (shown.any() and len(present) > 1 and usable[self.held].any()):
            return 0

        plain, variables = Numbers(codec.table, codec.kinds).plain(codec.table), variables[shown]
        # Centred and scaled while they are float64, or dates would lose their precision.
        x = plain[:, shown] - np.nanmedian(plain[:, shown], axis=0)
        x /= np.nanmax(np.abs(x), axis=0).clip(np.finfo(float).tiny)
        rung_rows, start = self._ladders(plain)
        ladders = Ladders(np.take_along_axis(x, rung_rows[:, variables], 0), variables)
        missing = np.zeros(start.shape, dtype=bool)
        missing[:, : len(codec.scales)] = self.table.encoded.missing(self.codes)

        real_y: Any = np.searchsorted(present, real_labels)
        y: Any = labels
        if pivot is not None:
            column, scale = list(codec.scales.items())[pivot]
            real_y = plain[:, column]
            real_y = (real_y - real_y.mean()) / real_y.std()
            y = real_y[scale.nearest_rows(start[:, pivot])]

        def queries(rows: Ints) -> Rows:
            rows = self.rng.permutation(rows[usable[rows]])
            return x[rows], real_y[rows]

        distiller = Distiller(model, ladders, y, missing[:, variables], self.rng)
        rungs, step = distiller.run(start, queries(self.train), queries(self.held), max_steps, tick)
        for variable in np.unique(variables) if step else ():
            if (j := variable - len(codec.scales)) < 0:
                self.quantiles[:, variable] = (rungs[:, variable] + 0.5) / _RUNGS
            else:
                self.codes[:, j] = codec.codes[rung_rows[rungs[:, variable], variable], j]
        return step

    def decode(self) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return the rows and their targets."""
        return self.table.decode(self.quantiles, self.codes, self.labels, self.rng)

    def _ladders(self, plain: Floats) -> tuple[Ints, Floats]:
        """Return a real row for each rung of each variable, and the summary's quantiles on them."""
        codec, grid = self.table.codec, (np.arange(_RUNGS) + 0.5) / _RUNGS
        rows = [scale.nearest_rows(grid) for scale in codec.scales.values()]
        start = [self.quantiles]
        for j, column in enumerate(codec.categories):
            real = codec.codes[:, j]
            order = np.lexsort((real, plain[:, column]))
            rows.append(order[(grid * len(order)).astype(int)])
            middles = np.bincount(real[order], np.arange(len(order)) + 0.5) / np.bincount(real)
            start.append(middles[self.codes[:, [j]]] / len(order))
        return np.column_stack(rows), np.hstack(start)
