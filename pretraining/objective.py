"""What training minimises."""

from typing import Any

import torch
from torch import Tensor

from pretraining.batches import Batch
from pretraining.network import predict

# The log score alone would spend the network on tables with little noise, and it does not know that
# neighbouring buckets are alike.
_LOG_SCORE_WEIGHT = 0.15


def loss(network: Any, batch: Batch) -> Tensor:
    """Return the batch's mean loss for a query."""
    logits = predict(network, batch.x, batch.y).float()
    if network.task_type == "regression":
        return _quantity_loss(logits, batch.answers, network.regression_borders)
    return _class_loss(logits, batch.answers, batch.y)


def _class_loss(logits: Tensor, chances: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy to the true chances, which are less noisy than a drawn label.

    A class that the context lacks is left out. Tables with a rare class have little loss to lose,
    so they weigh more.
    """
    classes = torch.arange(logits.shape[-1], device=logits.device)
    shares = (labels[..., None] == classes).float().mean(0)
    weights = (0.1 - torch.xlogy(shares, shares).sum(1, keepdim=True)) ** -0.5 * (shares > 0)
    return -(logits.log_softmax(-1) * chances * weights).sum(2).mean()


def _quantity_loss(logits: Tensor, draws: Tensor, borders: Tensor) -> Tensor:
    """Return a sum of two proper scores: the log score, and the CRPS less its constant part."""
    buckets = torch.bucketize(draws, borders[1:-1])
    shares = torch.zeros_like(logits).scatter_add_(2, buckets, torch.ones_like(draws))
    shares, log_p = shares / draws.shape[2], logits.log_softmax(-1)
    crps = ((log_p.exp() - shares).cumsum(2).square() * borders.diff()).sum(2)
    return (crps - _LOG_SCORE_WEIGHT * (shares * log_p).sum(2)).mean()
