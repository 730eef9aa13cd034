"""Train a small TabPFN on the prior: `python -m pretraining.train --output runs/first`.

Every step's tables depend on the seed and the step's number alone, so a run that is stopped and
started again with the same command ends with the same weights. Under `torchrun`, two workers share
each step.
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, distributed, nn

from pretraining.batches import BATCHES_PER_STEP, PARTS, Batch, draw_batches
from pretraining.checkpoint import ARCHITECTURE, CONFIG, FILE_NAME, INFERENCE_CONFIG
from pretraining.muon import Muon
from pretraining.objective import Objective
from tabpfgen.model._tabpfn import build_network, load_model, save_checkpoint, use_matmul_attention

LEARNING_RATE, WARM_UP_STEPS = 1.5e-3, 100
ROW_PROBE_WEIGHT, CELL_PROBE_WEIGHT = 0.4, 1.5
SAVE_EVERY = 100


class Trainer:
    """A network with its optimizers, and the folder that keeps them."""

    def __init__(
        self, output: Path, steps: int, seed: int, start_from: Path | None, device: str
    ) -> None:
        self.output, self.steps, self.seed, self.device = output, steps, seed, torch.device(device)
        self.recipe = {"steps": steps, "seed": seed, "start_from": start_from and str(start_from)}
        torch.manual_seed(seed)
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
        elif start_from is not None:
            self._inherit(start_from)

    def _resume(self, state: dict[str, Any]) -> None:
        if state["recipe"] != self.recipe:
            raise ValueError(f"{self.output} holds a run with {state['recipe']}.")
        self.objective.load_state_dict(state["objective"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.step, self.n_tables = state["step"], state["n_tables"]

    def _inherit(self, path: Path) -> None:
        """Take a checkpoint's weights. Layers that it lacks start by passing their input on."""
        weights = load_model(path, "cpu").network.state_dict()
        if unused := self.network.load_state_dict(weights, strict=False).unexpected_keys:
            raise ValueError(f"{path} has weights that this network lacks, such as {unused[0]}.")

    def compile(self) -> None:
        """Compile the network's stages, with sizes left open so that shapes share kernels."""
        torch.compiler.config.recompile_limit = 32
        network = self.network
        layers = (*network.feature_distribution_embedder.layers, *network.icl_blocks)
        for stage in (*layers, network.column_aggregator):
            stage.forward = torch.compile(stage.forward, dynamic=True)

    def advance(self, parts: range, bf16: bool) -> Tensor:
        """Take a step, of which this worker computes these parts, and return their mean losses."""
        self.step += 1
        progress, losses = self.step / self.steps, []
        # The probes fade out, so that the run ends on the loss that matters.
        probing = min(1, max(0.02, 1.5 - 2 * progress))
        shares = torch.tensor([1, probing * ROW_PROBE_WEIGHT, probing * CELL_PROBE_WEIGHT])
        for batch in draw_batches(self.seed, self.step, progress, parts):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                loss = self.objective(Batch(*(tensor.to(self.device) for tensor in batch)))
            (loss @ shares.to(self.device) / BATCHES_PER_STEP).backward()
            losses.append(loss.detach())
            self.n_tables += batch.x.shape[1] * PARTS // len(parts)
        if len(parts) < PARTS:
            self._add_up_gradients()
        nn.utils.clip_grad_norm_(self.weights, 1, error_if_nonfinite=True)
        rate = LEARNING_RATE * min(1, self.step / WARM_UP_STEPS, 1.4 * (1 - progress) + 0.005)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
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
            "recipe": self.recipe,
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
    *,
    steps: int,
    stop_at: int | None = None,
    seed: int = 0,
    start_from: Path | None = None,
    device: str = "cpu",
    bf16: bool = True,
    compiled: bool = True,
) -> None:
    """Train, or resume the run in the output folder."""
    shared = distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
    if PARTS % workers:
        raise ValueError(f"A step has {PARTS} parts, which {workers} workers cannot share.")
    trainer = Trainer(output, steps, seed, start_from, device)
    if compiled:
        trainer.compile()
    last, losses, start = min(stop_at or steps, steps), [], time.perf_counter()
    with use_matmul_attention(), threadpool_limits(1, "blas"):
        while trainer.step < last:
            losses.append(trainer.advance(range(rank, PARTS, workers), bf16))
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
    add("--steps", type=int, default=7500, help="length of the whole run")
    add("--stop-at", type=int, help="pause after this step")
    add("--start-from", type=Path, help="a checkpoint to go on from, in place of random weights")
    add("--seed", type=int, default=0)
    add("--device", default="cpu")
    add("--fp32", dest="bf16", action="store_false", help="for processors without bfloat16")
    add("--eager", dest="compiled", action="store_false", help="for machines without a compiler")
    options = vars(parser.parse_args())
    # Sharp attention gives weights so small that processors multiply them slowly.
    torch.set_flush_denormal(True)
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("gloo")
    train(**options)


if __name__ == "__main__":
    main()
