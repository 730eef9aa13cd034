"""One network's training: its steps, and the files from which it resumes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from pretraining.batches import SHAPES_PER_STEP, Batch
from pretraining.checkpoint import ARCHITECTURE, INFERENCE_CONFIG, LAYERS, WIDTH, configure
from pretraining.graphs import Replayed
from pretraining.muon import Muon
from pretraining.network import inherit, new_network
from pretraining.objective import loss
from tabpfgen.model import FILE_NAMES, Task
from tabpfgen.model._tabpfn import load_model, save_checkpoint

_WARM_UP_STEPS = 200
# The rate holds, and then falls in a line over this share of the run.
_COOL_DOWN = 0.7
# A GPU computes in float16, whose three more bits tell near values apart where bfloat16 cannot.
# Gradients would underflow in it, were the loss not multiplied by this.
_LOSS_SCALE = 1024.0


@dataclass(frozen=True)
class Recipe:
    """The options that decide a network's weights. It trains for `minutes`, or else for `steps`."""

    task: Task = "classifier"
    steps: int = 8400
    minutes: float | None = None
    seed: int = 0
    scale: int = 1
    rate: float = 3e-3
    start_from: str | None = None
    width: int = WIDTH
    layers: int = LAYERS


class Trainer:
    """A network with its optimizers, and the folder that keeps them."""

    def __init__(self, output: Path, recipe: Recipe, device: str, half: bool = False) -> None:
        self.output, self.recipe, self.device = output, recipe, torch.device(device)
        self.half, self.state_path = half, output / f"{recipe.task}.pt"
        torch.manual_seed(recipe.seed)
        self.config = configure(recipe.task, recipe.width, recipe.layers)
        self.network = new_network(self.config)
        if recipe.start_from is not None and not self.state_path.exists():
            inherit(self.network, load_model(recipe.start_from, "cpu").network)
        self.network.to(device).train()
        self.weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        linear = [module for module in self.network.modules() if isinstance(module, nn.Linear)]
        # The regressor's last layer is left to AdamW, as output layers are.
        inner = linear[:-1] if recipe.task == "regressor" else linear
        hidden = {module.weight for module in inner if min(module.weight.shape) >= 32}
        rest = [weight for weight in self.weights if weight not in hidden]
        self.optimizers = [
            Muon([weight for weight in self.weights if weight in hidden]),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
        ]
        self.gradient = torch.zeros(sum(w.numel() for w in self.weights), device=device)
        parts = self.gradient.split([weight.numel() for weight in self.weights])
        for weight, part in zip(self.weights, parts, strict=True):
            weight.grad = part.view_as(weight)
        # The summed loss and the number of skipped steps, which stay on the device until asked for.
        self.totals = torch.zeros(2, device=device)
        self._learn: Callable[[Batch], None] = self._add_gradient
        if self.device.type == "cuda":
            self._learn = Replayed(self._add_gradient, self.device)
        self.step, self.n_tables, self.seconds = 0, 0, 0.0
        if self.state_path.exists():
            self._resume(torch.load(self.state_path, map_location=device))

    @property
    def progress(self) -> float:
        """The share of the run that is done."""
        minutes = self.recipe.minutes
        return self.step / self.recipe.steps if minutes is None else self.seconds / 60 / minutes

    def advance(self, batches: list[Batch], workers: int = 1) -> None:
        """Take a step, on this worker's share of its batches."""
        self.gradient.zero_()
        for batch in batches:
            self._learn(batch)
            self.n_tables += batch.x.shape[1] * workers
        if workers > 1:
            distributed.all_reduce(self.gradient)
        self.gradient /= _LOSS_SCALE * SHAPES_PER_STEP * workers
        norm = self.gradient.norm()
        # One odd table in millions should not end a run.
        self.gradient.copy_(torch.where(norm.isfinite(), self.gradient / norm.clamp(min=1), 0))
        self.totals[1] += ~norm.isfinite()
        share = min(1, (self.step + 1) / _WARM_UP_STEPS, (1 - self.progress) / _COOL_DOWN)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.recipe.rate * share
            optimizer.step()
        self.step += 1

    def save(self) -> None:
        """Write the run's state, and the checkpoint so far."""
        state = {
            "recipe": asdict(self.recipe),
            "counts": (self.step, self.n_tables, self.seconds),
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }
        task, draft = self.recipe.task, self.state_path.with_suffix(".tmp")
        self.output.mkdir(parents=True, exist_ok=True)
        torch.save(state, draft)
        path = self.output / FILE_NAMES[task]
        save_checkpoint(path, self.network, ARCHITECTURE, self.config, INFERENCE_CONFIG)
        draft.replace(self.state_path)

    def _resume(self, state: dict[str, Any]) -> None:
        # A run may be given more or less time when it resumes.
        if state["recipe"] | {"minutes": self.recipe.minutes} != asdict(self.recipe):
            raise ValueError(f"{self.output} holds a run with {state['recipe']}.")
        self.network.load_state_dict(state["network"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.step, self.n_tables, self.seconds = state["counts"]

    def _add_gradient(self, batch: Batch) -> None:
        dtype = torch.float16 if self.device.type == "cuda" else torch.bfloat16
        with torch.autocast(self.device.type, dtype, enabled=self.half, cache_enabled=False):
            value = loss(self.network, batch)
        gradients = torch.autograd.grad(value * _LOSS_SCALE, self.weights)
        self.gradient += torch.cat([gradient.flatten() for gradient in gradients])
        self.totals[0] += value.detach().nan_to_num(0, 0, 0) / SHAPES_PER_STEP
