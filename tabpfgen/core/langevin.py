"""Batched Markov steps. They know nothing of tables or models: only an energy and its gradient."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# Maps one row for each chain to the chains' energies and the gradients of those.
type Potential = Callable[[Tensor], tuple[Tensor, Tensor]]


def normal_like(x: Tensor, rng: np.random.Generator) -> Tensor:
    """Draw standard normal noise from `rng`, so that a seed means the same on every device."""
    return torch.from_numpy(rng.standard_normal(x.shape, dtype=np.float32)).to(x)


def _accept(log_ratio: Tensor, rng: np.random.Generator) -> Tensor:
    """Take the Metropolis decision for each chain. A ratio that is NaN is a rejection."""
    threshold = torch.from_numpy(-rng.standard_exponential(len(log_ratio), dtype=np.float32))
    return log_ratio > threshold.to(log_ratio)


def adjusted_langevin(
    x: Tensor, potential: Potential, *, n_steps: int, step_size: float, rng: np.random.Generator
) -> Tensor:
    """Move the chains toward the density `N(x; 0, I) * exp(-potential(x))`.

    `step_size` is the time for which the Langevin diffusion runs in a step. Its Gaussian part is
    solved exactly, and a Metropolis test removes the rest of the bias, so steps can be large.
    """
    keep, variance = math.exp(-step_size), -math.expm1(-2 * step_size)
    energy, gradient = potential(x)
    for _ in range(n_steps):
        noise = normal_like(x, rng)
        new = keep * x - (1 - keep) * gradient + variance**0.5 * noise
        new_energy, new_gradient = potential(new)
        way_back = x - keep * new + (1 - keep) * new_gradient
        squares = x**2 - new**2 + noise**2 - way_back**2 / variance
        moved = _accept(energy - new_energy + squares.sum(1) / 2, rng)
        x = torch.where(moved[:, None], new, x)
        gradient = torch.where(moved[:, None], new_gradient, gradient)
        energy = torch.where(moved, new_energy, energy)
    return x


def sgld(
    x: Tensor,
    potential: Potential,
    *,
    n_steps: int,
    step_size: float,
    noise: float,
    rng: np.random.Generator,
) -> Tensor:
    """Repeat `x - step_size * gradient + noise * N(0, I)`. A chain skips a step that diverges."""
    for _ in range(n_steps):
        new = x - step_size * potential(x)[1] + noise * normal_like(x, rng)
        x = torch.where(new.isfinite().all(1, keepdim=True), new, x)
    return x
