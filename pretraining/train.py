"""Train a small TabPFN on the prior: `python -m pretraining.train --output runs/first`.

Every step's tables depend on the seed and the step's number alone, so a run that is stopped and
started again with the same command ends with the same weights. Under `torchrun`, two workers share
each step.
"""

import argparse
import os
import time
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, distributed, nn
from torch.fx.experimental import _config as shape_config
from torch.utils.data import DataLoader

from pretraining.batches import PARTS, SHAPES_PER_STEP, Batch, draw_batches
from pretraining.checkpoint import ARCHITECTURE, CONFIG, FILE_NAME, INFERENCE_CONFIG
from pretraining.muon import Muon
from pretraining.objective import Objective
from tabpfgen.model._tabpfn import build_network, load_model, save_checkpoint, training_attention

WARM_UP_STEPS = 100
ROW_PROBE_WEIGHT, CELL_PROBE_WEIGHT = 0.4, 1.5
SAVE_EVERY = 200


@dataclass(frozen=True)
class Recipe:
    """The options that decide a run's weights. A run resumes only with the same ones."""

    steps: int = 8400
    seed: int = 0
    scale: int = 1
    rate: float = 1.5e-3
    probing: float = 1.0
    start_from: str | None = None


class Trainer:
    """A network with its optimizers, and the folder that keeps them."""

    def __init__(self, output: Path, recipe: Recipe, device: str) -> None:
        self.output, self.recipe, self.device = output, recipe, torch.device(device)
        torch.manual_seed(recipe.seed)
        self.network = build_network(ARCHITECTURE, CONFIG)
        self.objective = Objective(self.network).to(device).train()
        self.weights = [weight for weight in self.objective.parameters() if weight.requires_grad]
        linear = {m.weight for m in self.objective.modules() if isinstance(m, nn.Linear)}
        hidden = {weight for weight in linear if min(weight.shape) >= 32}
        rest = [weight for weight in self.weights if weight not in hidden]
        self.optimizers = [
            Muon([weight for weight in self.weights if weight in hidden]),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
        ]
        self.step = self.n_tables = 0
        if (output / "state.pt").exists():
            self._resume(torch.load(output / "state.pt", map_location=device))
        elif recipe.start_from is not None:
            self._inherit(recipe.start_from)

    def _resume(self, state: dict[str, Any]) -> None:
        if state["recipe"] != asdict(self.recipe):
            raise ValueError(f"{self.output} holds a run with {state['recipe']}.")
        self.objective.load_state_dict(state["objective"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.step, self.n_tables = state["step"], state["n_tables"]

    def _inherit(self, path: str) -> None:
        """Take a checkpoint's weights. Layers that it lacks start by passing their input on."""
        weights = load_model(path, "cpu").network.state_dict()
        if unused := self.network.load_state_dict(weights, strict=False).unexpected_keys:
            raise ValueError(f"{path} has weights that this network lacks, such as {unused[0]}.")

    def compile(self) -> None:
        """Compile the network's stages, with sizes left open so that shapes share kernels."""
        torch.compiler.config.recompile_limit = 32
        # Or else sizes that happen to be equal in one batch are compiled as one size.
        shape_config.use_duck_shape = False
        network = self.network
        columns = network.feature_distribution_embedder, network.column_aggregator
        for stage in (*columns, *network.icl_blocks):
            stage.forward = torch.compile(stage.forward, dynamic=True)

    def advance(self, batches: list[Batch], workers: int, bf16: bool) -> Tensor:
        """Take a step, on this worker's share of its batches, and return their mean losses."""
        self.step += 1
        progress, losses = self.step / self.recipe.steps, []
        # The probes fade out, so that the run ends on the loss that matters.
        probing = max(0.02, self.recipe.probing * (1 - 2.5 * progress))
        shares = torch.tensor([1, probing * ROW_PROBE_WEIGHT, probing * CELL_PROBE_WEIGHT])
        shares = shares.to(self.device) / (SHAPES_PER_STEP * workers)
        for batch in batches:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                loss = self.objective(Batch(*(tensor.to(self.device) for tensor in batch)))
            (loss @ shares).backward()
            losses.append(loss.detach())
            self.n_tables += batch.x.shape[1] * workers
        if workers > 1:
            self._add_up_gradients()
        # One odd table in millions should not end a run. Its step's loss shows as nan in the log.
        usable = nn.utils.clip_grad_norm_(self.weights, 1).isfinite().item()
        rate = self.recipe.rate * min(1, self.step / WARM_UP_STEPS, 1.4 * (1 - progress) + 0.005)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            if usable:
                optimizer.step()
            optimizer.zero_grad()
        return torch.stack(losses).mean(0)

    def _add_up_gradients(self) -> None:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        total = nn.utils.parameters_to_vector(gradients)
        distributed.all_reduce(total)
        nn.utils.vector_to_parameters(total, gradients)

    def save(self) -> None:
        """Write the run's state, and the checkpoint so far."""
        state = {
            "recipe": asdict(self.recipe),
            "step": self.step,
            "n_tables": self.n_tables,
            "objective": self.objective.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }
        self.output.mkdir(parents=True, exist_ok=True)
        torch.save(state, self.output / "state.tmp")
        path = self.output / FILE_NAME
        save_checkpoint(path, self.network, ARCHITECTURE, CONFIG, INFERENCE_CONFIG)
        (self.output / "state.tmp").replace(self.output / "state.pt")


def train(
    output: Path,
    recipe: Recipe,
    *,
    stop_at: int | None = None,
    loaders: int = 0,
    device: str = "cpu",
    bf16: bool = True,
    compiled: bool = True,
) -> None:
    """Train, or resume the run in the output folder."""
    shared = distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
    if PARTS % workers:
        raise ValueError(f"A step has {PARTS} parts, which {workers} workers cannot share.")
    trainer = Trainer(output, recipe, device)
    if compiled:
        trainer.compile()
    steps, parts = recipe.steps, range(rank, PARTS, workers)
    last, losses, start = min(stop_at or steps, steps), [], time.perf_counter()
    draw = partial(draw_batches, steps=steps, seed=recipe.seed, scale=recipe.scale, parts=parts)
    numbers: Any = range(trainer.step + 1, last + 1)
    with training_attention(), threadpool_limits(1, "blas"):
        for batches in DataLoader(numbers, batch_size=None, collate_fn=draw, num_workers=loaders):
            losses.append(trainer.advance(batches, workers, bf16))
            if rank == 0 and (trainer.step % SAVE_EVERY == 0 or trainer.step == last):
                trainer.save()
                loss, row, cell = torch.stack(losses).mean(0)
                print(
                    f"step {trainer.step}: loss {loss:.4f}, probes {row:.4f} and {cell:.4f}, "
                    f"{trainer.n_tables} tables, {time.perf_counter() - start:.0f} s",
                    flush=True,
                )
                losses.clear()


def main() -> None:
    """Train with the options of the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, required=True, help="folder for the run's state and checkpoint")
    add("--steps", type=int, help="length of the whole run")
    add("--stop-at", type=int, help="pause after this step")
    add("--start-from", help="a checkpoint to go on from, in place of random weights")
    add("--seed", type=int)
    add("--rate", type=float, help="the highest learning rate")
    add("--probing", type=float, help="the probes' weight at the start; 0 to finish a run off")
    add("--scale", type=int, help="multiplies the tables in a step, to fill a GPU")
    add("--loaders", type=int, default=0, help="processes that draw tables ahead, to feed a GPU")
    add("--device", default="cpu")
    add("--fp32", dest="bf16", action="store_false", help="for processors without bfloat16")
    add("--eager", dest="compiled", action="store_false", help="for machines without a compiler")
    parser.set_defaults(**asdict(Recipe()))
    options = vars(parser.parse_args())
    recipe = Recipe(**{field.name: options.pop(field.name) for field in fields(Recipe)})
    # Sharp attention gives weights so small that processors multiply them slowly.
    torch.set_flush_denormal(True)
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("gloo")
    train(recipe=recipe, **options)


if __name__ == "__main__":
    main()
