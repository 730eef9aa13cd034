"""Labelled rows, encoded once and then queried in batches of bounded memory."""

from collections.abc import Callable

import torch
from torch import Tensor

from tabpfgen.model._tabpfn import Model, is_oom_error

# Query cells in a batch, for a network of a million weights. Activations grow about as the square
# root of the weights' number. The CPU's batch is small enough to stay in its cache.
_BATCH_CELLS = {"cpu": 20_000, "cuda": 1_000_000, "mps": 200_000}
_CELLS_FOR_ROW = 20


class Context:
    """A frozen model that has read the rows `x` with targets `y`. Classes count from 0."""

    def __init__(self, model: Model, x: Tensor, y: Tensor) -> None:
        self.outputs = model.encode(x, y)
        size = max(1, sum(weight.numel() for weight in model.network.parameters()) / 1e6) ** 0.5
        cells = _BATCH_CELLS.get(model.device.type, _BATCH_CELLS["cpu"]) / size
        self.batch_rows = max(1, int(cells / (x.shape[1] + _CELLS_FOR_ROW)))

    def query(
        self, x: Tensor, y: Tensor, energy: Callable[[Tensor, Tensor], Tensor], gradient: bool
    ) -> tuple[Tensor, Tensor]:
        """Return `energy(outputs, y)` for each row, and its gradient (zeros unless asked for)."""
        values, gradients = x.new_empty(len(x)), torch.zeros_like(x)

        def run(batch: slice) -> None:
            with torch.set_grad_enabled(gradient):
                rows = x[batch].detach().requires_grad_(gradient)
                value = energy(self.outputs(rows), y[batch])
                if gradient:
                    # Queries never see each other, so the sum's gradient is each row's own.
                    gradients[batch] = torch.autograd.grad(value.sum(), rows)[0]
            values[batch] = value.detach()

        self._in_batches(len(x), run)
        return values, gradients

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        """Return the rows' outputs."""
        parts: list[Tensor] = []
        self._in_batches(len(x), lambda batch: parts.append(self.outputs(x[batch])))
        return torch.cat(parts)

    def _in_batches(self, n_rows: int, run: Callable[[slice], None]) -> None:
        start = 0
        while start < n_rows:
            batch = slice(start, start + self.batch_rows)
            try:
                run(batch)
                start = batch.stop
            except RuntimeError as error:
                if not is_oom_error(error) or self.batch_rows == 1:
                    raise
                self.batch_rows //= 2
