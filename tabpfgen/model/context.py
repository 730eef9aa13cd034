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
        self.batch_rows = rows_in_batch(model, x.shape[1])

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

        self.batch_rows = in_batches(len(x), self.batch_rows, run)
        return values, gradients

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        """Return the rows' outputs."""
        parts: list[Tensor] = []
        self.batch_rows = in_batches(
            len(x), self.batch_rows, lambda batch: parts.append(self.outputs(x[batch]))
        )
        return torch.cat(parts)


def rows_in_batch(model: Model, n_columns: int) -> int:
    """Return how many queries of this width to run at once."""
    size = max(1, sum(weight.numel() for weight in model.network.parameters()) / 1e6) ** 0.5
    cells = _BATCH_CELLS.get(model.device.type, _BATCH_CELLS["cpu"]) / size
    return max(1, int(cells / (n_columns + _CELLS_FOR_ROW)))


def in_batches(n_items: int, size: int, run: Callable[[slice], None]) -> int:
    """Run batches of this size, or of what fits in memory, and return the size that did."""
    start = 0
    while start < n_items:
        try:
            run(slice(start, start + size))
            start += size
        except RuntimeError as error:
            if not is_oom_error(error) or size == 1:
                raise
            size //= 2
    return size
