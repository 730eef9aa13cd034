"""Move a few context rows down the swap energy, until TabPFN predicts a whole table from them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.model._tabpfn import Model
from tabpfgen.reduce.columns import mutual_information, quantile_bins

_LEARNING_RATE = 0.05
# Adam moves every variable equally far, so past this many a row's step is held to one length.
_FULL_RATE_VARIABLES = 25
_QUERY_ROWS = 256
# A wide table's columns are shown in proportion to their mutual information, or at least this.
_LEAST_INFORMATION = 0.01
_CHECK_EVERY = 50
_PATIENCE = 200
_MAX_SCORE = 2.5
# A small context makes TabPFN cautious. At its own temperature, rows would bunch together to win
# confidence, and not move to where they win accuracy.
_SHARPNESS = 1.5

# Cells, and their classes or their quantity.
type Rows = tuple[Floats, Any]


@dataclass(frozen=True)
class Ladders:
    """The cells that a row can have, as rungs on which each of its free variables stands.

    Column j belongs to the variable `variables[j]`, and holds `values[r, j]` on rung r.
    """

    values: Floats
    variables: Ints


class Distiller:
    """Optimizes the rungs of a context with fixed targets `y` and fixed `missing` cells.

    The model is shown the cells that will be written, scaled as `tabpfn`'s estimators scale them
    for the built-in checkpoints. Each step has its own order of columns and classes, so the rows do
    not come to depend on one.
    """

    def __init__(
        self, model: Model, ladders: Ladders, y: Any, missing: Bools, rng: np.random.Generator
    ) -> None:
        self.model, self.y, self.rng = model, y, rng
        self.values, self.variables = model.put(ladders.values), model.put(ladders.variables)
        self.merits: Floats = np.zeros(len(ladders.variables))
        self.missing = model.put(missing) > 0
        # Rungs are stairs, so the gradient follows each column's overall slope instead.
        scores = ndtri((np.arange(len(ladders.values)) + 0.5) / len(ladders.values))
        self.slopes = model.put(scores @ np.nan_to_num(ladders.values) / len(scores))

    def run(
        self, start: Floats, train: Rows, held: Rows, max_steps: int, tick: Callable[[], object]
    ) -> tuple[Ints, int]:
        """From the quantiles `start`, return the rungs that predict `held` best, and their step."""
        labels = train[1] if self.model.distribution is None else quantile_bins(train[1])
        self.merits = np.log(mutual_information(train[0], labels).clip(_LEAST_INFORMATION))
        scores = self.model.put(ndtri(start).clip(-_MAX_SCORE, _MAX_SCORE)).requires_grad_()
        # The first optimizer makes torch inspect every module, tabpfn's deprecated aliases too.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            optimizer = torch.optim.Adam([scores], betas=(0.9, 0.99))
        rate = _LEARNING_RATE * min(1, _FULL_RATE_VARIABLES / start.shape[1]) ** 0.5
        parts = np.array_split(np.arange(len(held[1])), min(4, len(held[1])))
        checks = [(held[0][part], held[1][part], *self._draw_view()) for part in parts]

        @torch.no_grad()
        def held_loss() -> float:
            return sum(float(self._loss(scores, *check)) for check in checks)

        best_loss, best, best_step = held_loss(), self._rungs(scores), 0
        for step in range(1, max_steps + 1):
            batch = self.rng.choice(len(train[1]), min(_QUERY_ROWS, len(train[1])), replace=False)
            loss = self._loss(scores, train[0][batch], train[1][batch], *self._draw_view())
            scores.grad = torch.autograd.grad(loss, scores)[0].nan_to_num(0, 0, 0)
            left = 1 - (step - 1) / max_steps
            optimizer.param_groups[0]["lr"] = rate * min(1, 1.5 * left)
            optimizer.step()
            scores.data.clamp_(-_MAX_SCORE, _MAX_SCORE)
            tick()
            if step % _CHECK_EVERY == 0 or step == max_steps:
                if (loss_now := held_loss()) < best_loss:
                    best_loss, best, best_step = loss_now, self._rungs(scores), step
                elif step - best_step >= _PATIENCE:
                    break
        return best.cpu().numpy(), best_step

    def _rungs(self, scores: Tensor) -> Tensor:
        return (torch.special.ndtr(scores.detach()) * len(self.values)).long()

    def _draw_view(self) -> tuple[Ints, Ints | None]:
        """Draw columns, and a label for each class. Classes past the model's limit share one."""
        luck = self.rng.gumbel(size=len(self.merits))
        columns = self.rng.permutation(np.argsort(-self.merits - luck)[: self.model.max_columns])
        if self.model.distribution is not None:
            return columns, None
        slots = self.rng.permutation(self.y.max() + 1)
        return columns, slots.clip(max=self.model.max_classes - 1)

    def _loss(self, scores: Tensor, x: Floats, y: Any, columns: Ints, slots: Ints | None) -> Tensor:
        """Return the summed energy of the rows `x` with the summary as their context."""
        put, own = self.model.put, scores[:, self.variables]
        cells = self.values.gather(0, self._rungs(own)) + (own - own.detach()) * self.slopes
        context = cells.masked_fill(self.missing, torch.nan)[:, columns]
        context, queries = squash(context, put(x[:, columns]))
        if slots is None:
            return (self.model.outputs(context, put(self.y), queries)[:, 0] - put(y)).square().sum()
        logits = _SHARPNESS * self.model.outputs(context, put(slots[self.y]), queries)
        return torch.nn.functional.cross_entropy(logits, put(slots[y]), reduction="sum")


def squash(context: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Scale by the context's median and quartiles, or else its range, and bend outliers to 3."""
    levels = context.new_tensor([0, 0.25, 0.5, 0.75, 1])
    least, low, middle, high, most = context.nanquantile(levels, 0).nan_to_num()
    spread = torch.where(high > low, high - low, (most - least) / 2)
    rows = torch.cat([context, queries])
    z = (rows.nan_to_num() - middle) / torch.where(spread > 0, spread, 1) * (spread > 0)
    z = (z / (1 + z**2 / 9).sqrt()).masked_fill(rows.isnan(), torch.nan)
    return z[: len(context)], z[len(context) :]
