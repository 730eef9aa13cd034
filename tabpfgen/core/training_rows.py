"""An encoded table made ready for sampling: its start density, its energy, and blocks of chains."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from tabpfgen._arrays import Ints
from tabpfgen.core.blocks import Makers
from tabpfgen.core.chains import RowEnergy, run_from_density, run_from_rows
from tabpfgen.core.class_energy import Energy, plan_views
from tabpfgen.core.features import Features
from tabpfgen.model._tabpfn import load_model
from tabpfgen.proposals.copula import CopulaMixture
from tabpfgen.proposals.rows import Rows, to_scores
from tabpfgen.table.codec import Encoded
from tabpfgen.table.conditions import Conditions
from tabpfgen.table.target import Labels


@dataclass(frozen=True)
class Settings:
    """`TabPFGen`'s choices, with no "auto" left in `energy`: "exact", "tilted" or "paper"."""

    model: str | os.PathLike[str]
    device: str | torch.device
    energy: str
    n_steps: int
    step_size: float
    swap_weight: float


class Source:
    """Gives the quantiles and codes of new rows for given labels."""

    def __init__(
        self, table: Encoded, labels: Labels, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.table, self.labels, self.settings = table, labels, settings
        self.shares = labels.shares
        self.features = Features(table, labels.of_rows, hidden=labels.pivot)
        self.density = None
        if settings.energy != "paper":
            self.density = CopulaMixture(table, labels.of_rows, rng)
        model = load_model(settings.model, settings.device)
        self.views, self.serving = plan_views(
            self.features.real, labels.of_rows, labels.shares, model, rng
        )
        self._energy: Energy | None = None

    def makers(
        self, conditions: Conditions | None, keep_labels: bool, rng: np.random.Generator
    ) -> Makers:
        """Return how to make rows. There are no conditions, and every row keeps its label."""
        return Makers(self.make, self.make)

    def make(self, labels: Ints, rng: np.random.Generator) -> Rows:
        """Run one chain for each label of a block."""
        if (energy := self._energy) is None:
            model = load_model(self.settings.model, self.settings.device)
            real = self.features.real, self.labels.of_rows
            energy = Energy(model, *real, self.views, normalized=self.density is not None)
            self._energy = energy
        device, settings = energy.model.device, self.settings
        steps: dict[str, Any] = {"n_steps": settings.n_steps, "step_size": settings.step_size}
        with energy.model.own_modes():
            row_energy = self._row_energy(energy, labels, rng)
            if self.density is None:
                rows = self.labels.random_rows(labels, rng)
                start = to_scores(self.table.middles(rows))
                scores = energy.model.put(start)
                codes = self.table.codes[rows]
                scores = run_from_rows(scores, codes, row_energy, rng=rng, **steps)
            else:
                scores, codes = run_from_density(
                    self.density,
                    row_energy,
                    labels,
                    mixing=self.labels.shares if settings.energy == "exact" else None,
                    floor=0,  # The energy is -log p(y|x).
                    device=device,
                    rng=rng,
                    **steps,
                )
        quantiles = ndtr(scores.cpu().numpy().astype(float))
        quantiles = self.labels.confine(quantiles, labels, rng)
        return Rows(quantiles, codes, labels, np.arange(len(labels)))

    def _row_energy(self, energy: Energy, labels: Ints, rng: np.random.Generator) -> RowEnergy:
        """Give each chain a view, and return the chains' energy as a function of their scores."""
        paper = self.density is None
        turns = 0 if paper else rng.integers(self.serving.shape[1], size=len(labels))
        routes = self.serving[labels, turns]

        def row_energy(
            scores: Tensor, codes: Ints, chains: Ints, gradient: bool
        ) -> tuple[Tensor, Tensor]:
            x = self.features(scores, codes)
            values, gradients = energy(x, labels[chains], routes[chains], gradient)
            if paper and self.settings.swap_weight:
                swap_values, swap_gradients = energy.swapped(x, labels[chains], routes[chains])
                values += self.settings.swap_weight * swap_values
                gradients += self.settings.swap_weight * swap_gradients
            # The gradient passes straight through the stairs that ties make in the features.
            return values, gradients[:, : scores.shape[1]]

        return row_energy

    def __getstate__(self) -> dict[str, Any]:
        # Encoded contexts live on a device that the reader of a pickle may not have.
        return vars(self) | {"_energy": None}
