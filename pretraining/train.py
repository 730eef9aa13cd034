"""Train a TabPFN classifier on the prior, and then a regressor from its trunk.

The same command resumes a run. Every step's tables depend on the seed and the step's number alone,
so a run of a given number of steps ends with the same weights however often it is paused. Under
`torchrun`, two workers share each step.
"""

import argparse
import math
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import distributed
from torch.utils.data import DataLoader

from pretraining.batches import PARTS, draw_batches
from pretraining.network import compile_layers, training_attention
from pretraining.trainer import Recipe, Trainer
from tabpfgen.model import FILE_NAMES

_SAVE_SECONDS = 30
# The regressor starts from a trained trunk, so it needs the smaller share of a run.
_REGRESSOR_SHARE = 0.22


def train(
    output: Path,
    recipe: Recipe,
    *,
    deadline: float = math.inf,
    loaders: int = 0,
    device: str = "cpu",
    half: bool = True,
    compiled: bool = True,
) -> bool:
    """Train one network or resume it, and return whether it is finished.

    It pauses after the first step that ends past `deadline`, a reading of `time.monotonic`.
    """
    shared = distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
    if PARTS % workers:
        raise ValueError(f"A step has {PARTS} parts, which {workers} workers cannot share.")
    trainer = Trainer(output, recipe, device, half)
    if trainer.progress >= 1:
        return True
    if compiled:
        compile_layers(trainer.network)
    parts = range(rank, PARTS, workers)
    numbers: Any = range(trainer.step, 2**62)
    steps = DataLoader(
        numbers,
        batch_size=None,
        collate_fn=partial(
            draw_batches, task=recipe.task, seed=recipe.seed, scale=recipe.scale, parts=parts
        ),
        num_workers=loaders,
        worker_init_fn=_use_one_thread,
        prefetch_factor=4 if loaders else None,
        pin_memory=trainer.device.type == "cuda",
    )
    last, saved_step, saved_seconds = time.monotonic(), trainer.step, trainer.seconds
    with training_attention(), threadpool_limits(1, "blas"):
        for batches in steps:
            trainer.advance(batches, workers)
            now = time.monotonic()
            clock = torch.tensor([now - last, now > deadline], dtype=torch.float64)
            if shared:
                distributed.broadcast(clock, 0)
            last, trainer.seconds = now, trainer.seconds + float(clock[0])
            stop = trainer.progress >= 1 or bool(clock[1])
            if rank == 0 and (stop or trainer.seconds > saved_seconds + _SAVE_SECONDS):
                trainer.save()
                _log(trainer, trainer.step - saved_step)
                saved_step, saved_seconds = trainer.step, trainer.seconds
            if stop:
                break
    if shared:
        distributed.barrier()
    return trainer.progress >= 1


def train_both(
    output: Path, recipe: Recipe, regressor_share: float = _REGRESSOR_SHARE, **options: Any
) -> bool:
    """Share a recipe's length between the classifier and the regressor, and train them in turn."""

    def part(share: float, **changes: Any) -> Recipe:
        steps, minutes = (
            max(1, round(recipe.steps * share)),
            recipe.minutes and recipe.minutes * share,
        )
        return replace(recipe, steps=steps, minutes=minutes, **changes)

    if not 0 < regressor_share <= 1:
        raise ValueError(
            f"The regressor's share must be over 0 and at most 1; got {regressor_share}."
        )
    trunk = recipe.start_from
    if regressor_share < 1:
        if not train(output, part(1 - regressor_share), **options):
            return False
        trunk = str(output / FILE_NAMES["classifier"])
    return train(output, part(regressor_share, task="regressor", start_from=trunk), **options)


def _use_one_thread(_loader: int) -> None:
    # A loader that is not forked does not inherit its parent's limit.
    threadpool_limits(1, "blas")


def _log(trainer: Trainer, n_steps: int) -> None:
    loss, skipped = trainer.totals.tolist()
    trainer.totals.zero_()
    print(
        f"{trainer.recipe.task}, step {trainer.step}: loss {loss / n_steps:.4f}, "
        f"{skipped:.0f} skipped, {trainer.n_tables} tables, {trainer.seconds:.0f} s",
        flush=True,
    )


def main() -> None:
    """Train with the options of the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add, length = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--output", type=Path, required=True, help="folder for the run's state and checkpoints")
    length("--steps", type=int, default=Recipe.steps, help="length of the whole run")
    length("--minutes", type=float, help="or its length on the clock, over all its pieces")
    add("--pause-after", type=float, default=math.inf, metavar="MINUTES", help="of this piece")
    add("--start-from", help="a classifier to go on from, which may be smaller")
    add("--width", type=int, default=Recipe.width, help="channels for a cell: a multiple of 16")
    add("--layers", type=int, default=Recipe.layers, help="layers that compare rows")
    add("--regressor-share", type=float, default=_REGRESSOR_SHARE, help="of the run's length")
    add("--seed", type=int, default=Recipe.seed)
    add("--rate", type=float, default=Recipe.rate, help="the highest learning rate")
    add("--scale", type=int, default=Recipe.scale, help="multiplies a step's tables, to fill a GPU")
    add("--loaders", type=int, default=0, help="processes that draw tables ahead, to feed a GPU")
    add("--device", default="cpu")
    add("--fp32", dest="half", action="store_false", help="for processors without bfloat16")
    add("--eager", dest="compiled", action="store_false", help="for machines without a compiler")
    options = vars(parser.parse_args())
    names = ("steps", "minutes", "start_from", "seed", "rate", "scale", "width", "layers")
    recipe = Recipe(**{name: options.pop(name) for name in names})
    deadline = time.monotonic() + 60 * options.pop("pause_after")
    # Sharp attention gives weights so small that processors multiply them slowly.
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True
    # torch 2.11 fails in this analysis when it compiles for CUDA.
    os.environ.setdefault("TORCHINDUCTOR_COALESCE_TILING_ANALYSIS", "0")
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("gloo")
    is_done = train_both(recipe=recipe, deadline=deadline, **options)
    print("Finished." if is_done else "Paused. The same command resumes the run.")


if __name__ == "__main__":
    main()
