"""Muon (Jordan et al., 2024): momentum whose matrices are made nearly orthogonal."""

import torch
from torch import Tensor, nn

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.04
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Steps in float32, for all matrices of a shape at once.

    torch's own Muon works in bfloat16, which many processors can only emulate.
    """

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        shapes = sorted({matrix.shape for matrix in matrices})
        groups = [{"params": [m for m in matrices if m.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move each matrix by about as much as AdamW would at the same rate."""
        for group in self.param_groups:
            rate, weights = group["lr"], group["params"]
            gradients = torch.stack([weight.grad for weight in weights])
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
            ahead = gradients.lerp(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM)
            height, width = weights[0].shape
            moves = _orthogonalize(ahead.mT).mT if height > width else _orthogonalize(ahead)
            moved = torch.stack(weights) * (1 - rate * _WEIGHT_DECAY)
            moved.sub_(moves, alpha=0.2 * rate * max(height, width) ** 0.5)
            torch._foreach_copy_(weights, moved.unbind())


def _orthogonalize(x: Tensor) -> Tensor:
    """Push the singular values of wide matrices towards 1, by Newton-Schulz iterations."""
    a, b, c = _POLYNOMIAL
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
