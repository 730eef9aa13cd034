"""What training minimises."""

from typing import Any

import torch
from torch import Tensor, nn

from pretraining.batches import Batch
from pretraining.prior import MAX_CLASSES

_PROBED_COLUMNS = 8


class Objective(nn.Module):
    """The network, with two probes that are dropped after training.

    They predict a query's class from single cells and from the whole row, before rows are compared.
    That gives the column layers a direct reason to weigh each column's evidence, so that many weak
    columns can add up.
    """

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.row_probe = nn.Linear(network.icl_emsize, MAX_CLASSES)
        self.cell_probe = nn.Sequential(
            nn.RMSNorm(network.emsize), nn.Linear(network.emsize, MAX_CLASSES)
        )
        for head in (self.row_probe, self.cell_probe[1]):
            for weight in head.parameters():
                nn.init.zeros_(weight)
        network.column_aggregator.register_forward_hook(self._keep, with_kwargs=True)

    def _keep(self, _module: nn.Module, _args: Any, inputs: dict[str, Any], rows: Tensor) -> None:
        # The network goes on to add the labels to `rows` in place.
        self._cells, self._rows = inputs["x_BRiCE"], rows.flatten(2).clone()

    def forward(self, batch: Batch) -> Tensor:
        """Return the cross-entropies of the network, the row probe and the cell probe.

        The targets are the true chances, whose gradients are less noisy than a drawn label's. A
        class that the context lacks is left out. Tables with a rare class have little loss to
        lose, so they weigh more.
        """
        n_context = len(batch.labels)
        shares = nn.functional.one_hot(batch.labels.long(), MAX_CLASSES).float().mean(0)
        weights = (torch.special.entr(shares).sum(1, keepdim=True) + 0.1) ** -0.5 * (shares > 0)
        log_shares = (shares + 1e-9).log()
        own = self.network(batch.x, batch.labels).float()
        rows = self.row_probe(self._rows[:, n_context:]).transpose(0, 1) + log_shares
        cells = self.cell_probe(self._cells[:, n_context:, :_PROBED_COLUMNS]).permute(2, 1, 0, 3)
        log_p = (
            own.log_softmax(-1),
            rows.log_softmax(-1),
            (cells + log_shares).log_softmax(-1).mean(0),
        )
        return -(torch.stack(log_p) * batch.chances * weights).sum(3).mean((1, 2))
