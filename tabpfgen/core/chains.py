"""One block of chains of all classes, from their start to their last step."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.langevin import adjusted_langevin, normal_like, sgld
from tabpfgen.proposals.copula import Draws
from tabpfgen.proposals.rows import match_labels

# Maps scores, codes, the numbers of their chains and whether gradients are wanted to energies and
# their gradients by the scores.
type RowEnergy = Callable[[Tensor, Ints, Ints, bool], tuple[Tensor, Tensor]]

_JUMPS_PER_STEP = 2
_PAPER_NOISE = 0.01


class Density(Protocol):
    """A mixture of Gaussians for each class."""

    factors: Floats

    def draw(self, labels: Ints, rng: np.random.Generator) -> Draws:
        """Pick a Gaussian, and the discrete part of a row, for each label."""


def run_from_density(
    density: Density,
    energy: RowEnergy,
    labels: Ints,
    *,
    mixing: Floats | None,
    n_steps: int,
    step_size: float,
    floor: float,
    device: torch.device,
    rng: np.random.Generator,
    kind_of: Callable[[Ints], Ints] | None = None,
) -> tuple[Tensor, Ints]:
    """Sample `q(x|y) * exp(-energy)`, or `q(x) * exp(-energy)` with `mixing` as q's class shares.

    A Langevin step cannot leave its Gaussian or change a category. So chains first jump: a fresh
    draw from q is proposed, and kept or not by a Metropolis test. That sets the weights of the
    components and the categories; the Langevin steps then refine the numbers.

    No energy lies below `floor`. A draw that would win the test even against that value has passed
    a rejection sampler's test, so it is an exact sample, and its chain stops there.

    `kind_of` numbers rows by their codes. A chain then keeps to the kind that it started as.
    """
    factors = torch.from_numpy(density.factors).to(device)

    def place(draws: Draws, noise: Tensor) -> Tensor:
        centres = torch.from_numpy(draws.centres).to(device)
        return centres + _multiply(noise, factors.mT, draws.components)

    def propose(sources: Ints) -> tuple[Draws, Tensor]:
        draws = density.draw(sources, rng)
        return draws, normal_like(torch.from_numpy(draws.centres), rng).to(device)

    draws, noise = propose(labels)
    if n_steps == 0:
        return place(draws, noise), draws.codes
    running, current = np.arange(len(labels)), np.full(len(labels), np.inf)
    for jump in range(1 + _JUMPS_PER_STEP * n_steps):
        sources = own = labels[running]
        if jump and mixing is not None:
            # Half the proposals come from the chain's own class, which a rare class needs.
            anyone = rng.choice(len(mixing), len(own), p=mixing)
            sources = np.where(rng.random(len(own)) < 0.5, own, anyone)
        new, new_noise = propose(sources) if jump else (draws, noise)
        is_offered = np.ones(len(own), dtype=bool)
        if jump and kind_of is not None:
            wanted, offered = (
                kind_of(c) * (labels.max() + 1) + own for c in (draws.codes[running], new.codes)
            )
            picks = match_labels(wanted, offered)
            new, is_offered = Draws._make(field[picks] for field in new), picks >= 0
        cost = energy(place(new, new_noise), new.codes, running, False)[0].cpu().numpy()
        if mixing is not None:
            cost = cost + np.log1p((sources == own) / mixing[sources])
        lowered = np.where(is_offered, cost, np.inf) - rng.standard_exponential(len(cost))
        moved = lowered < current[running]
        current[running[moved]], noise[running[moved]] = cost[moved], new_noise[moved]
        for field, new_field in zip(draws, new, strict=True):
            field[running[moved]] = new_field[moved]
        # With `mixing`, the start is not a draw from the proposals' distribution.
        if jump or mixing is None:
            running = running[~(lowered < floor)]
        if not len(running):
            return place(draws, noise), draws.codes

    left = Draws._make(field[running] for field in draws)

    def potential(noise: Tensor) -> tuple[Tensor, Tensor]:
        value, gradient = energy(place(left, noise), left.codes, running, True)
        return value, _multiply(gradient, factors, left.components)

    if noise.shape[1] and step_size:
        moving = torch.from_numpy(running)
        noise[moving] = adjusted_langevin(
            noise[moving], potential, n_steps=n_steps, step_size=step_size, rng=rng
        )
    return place(draws, noise), draws.codes


def run_from_rows(
    scores: Tensor,
    codes: Ints,
    energy: RowEnergy,
    *,
    n_steps: int,
    step_size: float,
    rng: np.random.Generator,
) -> Tensor:
    """Run the published chains: plain SGLD from real rows, whose categories stay as they are."""
    return sgld(
        scores + _PAPER_NOISE * normal_like(scores, rng),
        lambda x: energy(x, codes, np.arange(len(x)), True),
        n_steps=n_steps if scores.shape[1] else 0,
        step_size=step_size,
        noise=_PAPER_NOISE,
        rng=rng,
    )


def _multiply(x: Tensor, matrices: Tensor, which: Ints) -> Tensor:
    """Multiply each row by its own matrix, without a copy of the matrix for each row."""
    order = torch.from_numpy(np.argsort(which, kind="stable")).to(x.device)
    used, counts = np.unique(which, return_counts=True)
    parts = zip(x[order].split(counts.tolist()), used, strict=True)
    out = torch.empty_like(x)
    out[order] = torch.cat([part @ matrices[k] for part, k in parts])
    return out
