"""Rows to train on: the mixture proposes them, and chains move them on the class energy."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.blocks import Makers, Request
from tabpfgen.core.chains import RowEnergy, run_from_density, run_from_rows
from tabpfgen.core.class_energy import Energy, plan_views
from tabpfgen.core.distillation import Surrogate, log_chances, teach_classes, teach_mean
from tabpfgen.core.features import Features
from tabpfgen.core.teacher import Teacher, can_teach
from tabpfgen.model._tabpfn import load_model
from tabpfgen.proposals.copula import CopulaMixture
from tabpfgen.proposals.rows import Rows, to_scores
from tabpfgen.reduce.columns import mutual_information
from tabpfgen.table.labelled import LabelledTable

# With a teacher, chains sample `q(x|y) p(y|x)` to this power, so that few new rows are in doubt.
_TILT = 1.5
# With fewer people, a student learns more from classes that no teacher has sharpened.
_TAUGHT_PEOPLE = 80
# So many columns keep each class's rate of missing cells exactly. More would leave few jumps.
_WATCHED_COLUMNS = 4
# For more rows than this, the teacher's energy is distilled from its scores on so many proposals.
_DISTILLED_ROWS, _SURROGATE_ROWS = 12_000, 6000

# Gives each row the log of its own class's chance.
type Scorer = Callable[[Rows], Floats]


@dataclass(frozen=True)
class Settings:
    """`TabPFGen`'s choices, with no "auto" left in `energy`: "exact", "tilted" or "paper".

    In the quick mode TabPFN is no part of the teacher either.
    """

    model: str | os.PathLike[str]
    device: str | torch.device
    energy: str
    n_steps: int
    step_size: float
    swap_weight: float
    is_quick: bool
    may_distil: bool


class Source:
    """Gives the quantiles and codes of new rows for given labels.

    With the tilted energy a teacher decides the jumps, or else has the last word on the targets.
    """

    def __init__(self, table: LabelledTable, settings: Settings, rng: np.random.Generator) -> None:
        self.table, self.settings = table, settings
        self.labels = labels = table.labels
        self.shares, is_tilted = labels.shares, settings.energy == "tilted"
        self.features = Features(table, hidden=labels.pivot)
        self.proposal, self.teacher = None, None
        is_taught = is_tilted and (table.classes is None or len(table.owners) >= _TAUGHT_PEOPLE)
        if settings.energy != "paper":
            self.proposal = CopulaMixture(table.encoded, labels.of_rows, rng, stays_near=is_taught)
        if is_taught and can_teach(table):
            choice = settings.model, settings.device
            self.teacher = Teacher(table, None if settings.is_quick else choice, rng)
            self.teacher.read_all(self.shares, choice, rng)
        self.watched = _watched_cells(table, self.features.real) if is_tilted else {}
        model = load_model(settings.model, settings.device)
        self.views, self.serving = plan_views(
            self.features.real, labels.of_rows, labels.shares, model, rng
        )
        self._energy: Energy | None = None

    def makers(self, request: Request, rng: np.random.Generator) -> Makers:
        """Return how to make rows, which take no conditions."""
        has_classes = self.labels.pivot is None
        surrogate = None
        is_long = request.n_rows > _DISTILLED_ROWS and self.settings.may_distil
        if self.teacher is not None and has_classes and is_long:
            labels = np.resize(np.arange(len(self.shares)), _SURROGATE_ROWS)
            surrogate = Surrogate(self.teacher, self._run(labels, None, 0, rng), rng)
        make = partial(self._make, surrogate, not (request.keeps_labels and has_classes))
        return Makers(make, partial(self._make, surrogate, not has_classes))

    def _make(
        self,
        surrogate: Surrogate | None,
        is_relabelled: bool,
        labels: Ints,
        rng: np.random.Generator,
    ) -> Rows:
        """Run one chain for each label of a block. If relabelled, only the classes' counts hold."""
        teacher, n_steps = self.teacher, self.settings.n_steps
        if teacher is None:
            return self._run(labels, None, n_steps, rng)
        if self.labels.pivot is not None:
            rows = self._run(labels, None, n_steps, rng)
            teach_mean(rows, self.table, teacher, rng)
            return rows
        scorer = surrogate or (None if is_relabelled else partial(log_chances, teacher))
        rows = self._run(labels, scorer, n_steps, rng, has_gradient=surrogate is None)
        if is_relabelled:
            teach_classes(rows, self._kind_of(rows.codes), teacher, rng)
        return rows

    def _kind_of(self, codes: Ints) -> Ints:
        """Number rows by which of the watched cells they lack."""
        is_missing = codes[:, list(self.watched)] == list(self.watched.values())
        return is_missing @ 2 ** np.arange(len(self.watched))

    def _run(
        self,
        labels: Ints,
        scorer: Scorer | None,
        n_steps: int,
        rng: np.random.Generator,
        has_gradient: bool = True,
    ) -> Rows:
        """Run the chains. A `scorer` decides their jumps in TabPFN's place."""
        if (energy := self._energy) is None:
            model = load_model(self.settings.model, self.settings.device)
            real = self.features.real, self.labels.of_rows
            energy = Energy(model, *real, self.views, normalized=self.proposal is not None)
            self._energy = energy
        device, settings = energy.model.device, self.settings
        steps: dict[str, Any] = {"n_steps": n_steps, "step_size": settings.step_size * has_gradient}
        with energy.model.own_modes():
            row_energy = self._row_energy(energy, labels, rng)
            if scorer is not None:
                row_energy = partial(_taught_energy, scorer, row_energy, labels)
            if self.proposal is None:
                rows = self.labels.random_rows(labels, rng)
                start = to_scores(self.table.encoded.middles(rows))
                scores = energy.model.put(start)
                codes = self.table.encoded.codes[rows]
                scores = run_from_rows(scores, codes, row_energy, rng=rng, **steps)
            else:
                scores, codes = run_from_density(
                    self.proposal,
                    row_energy,
                    labels,
                    mixing=self.labels.shares if settings.energy == "exact" else None,
                    floor=0,  # The energy is -log p(y|x).
                    device=device,
                    kind_of=self._kind_of if self.watched else None,
                    rng=rng,
                    **steps,
                )
        quantiles = ndtr(scores.cpu().numpy().astype(float))
        quantiles = self.labels.confine(quantiles, labels, rng)
        return Rows(quantiles, codes, labels.copy(), np.arange(len(labels)))

    def _row_energy(self, energy: Energy, labels: Ints, rng: np.random.Generator) -> RowEnergy:
        """Give each chain a view, and return the chains' energy as a function of their scores."""
        paper = self.proposal is None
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


def _taught_energy(
    scorer: Scorer,
    own: RowEnergy,
    labels: Ints,
    scores: Tensor,
    codes: Ints,
    chains: Ints,
    gradient: bool,
) -> tuple[Tensor, Tensor]:
    """Return the teacher's energy for a jump, and for a step TabPFN's, which has a gradient."""
    if gradient:
        values, gradients = own(scores, codes, chains, True)
        return _TILT * values, _TILT * gradients
    rows = Rows(ndtr(scores.cpu().numpy().astype(float)), codes, labels[chains], chains)
    values = -_TILT * torch.from_numpy(scorer(rows)).to(scores)
    return values, torch.zeros_like(scores)


def _watched_cells(table: LabelledTable, x: Floats) -> dict[int, int]:
    """Map the discrete variables whose missing cells an energy would shun most to that code.

    A row that lacks a telling column is always in doubt, so chains would leave it.
    """
    codec, n_numbers = table.codec, len(table.encoded.gates)
    found = {v: (int(gate), 1) for v, gate in enumerate(table.encoded.gates) if gate >= 0}
    for i, j in enumerate(codec.categories):
        if codec.ranks[:, j].min() < 0:
            found[n_numbers + i] = i, 0
    telling = mutual_information(x[:, list(found)], table.labels.of_rows)
    return dict(list(found.values())[k] for k in np.argsort(-telling)[:_WATCHED_COLUMNS])
