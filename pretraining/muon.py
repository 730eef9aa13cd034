"""Muon (Jordan et al., 2024): momentum whose matrices are made nearly orthogonal."""

from collections import defaultdict

import torch
from torch import Tensor, nn

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.02
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Steps in float32, for all matrices of a shape at once.

    torch's own Muon works in bfloat16, which many processors can only emulate.
    """

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move each matrix by about as much as AdamW would at the same rate."""
        rate = self.param_groups[0]["lr"]
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            wide = (weight.T, ahead.T) if len(weight) > weight.shape[1] else (weight, ahead)
            by_shape[wide[0].shape].append(wide)
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            for weight, move in zip(weights, _orthogonalize(torch.stack(directions)), strict=True):
                weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(move, alpha=0.2 * rate * shape[1] ** 0.5)


def _orthogonalize(x: Tensor) -> Tensor:
    """Push the singular values of wide matrices towards 1, by Newton-Schulz iterations."""
    a, b, c = _POLYNOMIAL
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
