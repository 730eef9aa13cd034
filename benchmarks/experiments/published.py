"""Our step and our replacer, timed beside the published loop through the stock classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import scale
from tabpfn import TabPFNClassifier

from benchmarks.experiments.speed import timed
from benchmarks.run import Figures, Run, Task, plain
from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenReplacer
from tabpfgen.model._tabpfn import load_model, locate
from tabpfgen.model.context import Context

_CHAINS, _PUBLISHED_STEPS, _REPEATS = 2000, 200, 3


def published(run: Run, task: Task) -> Figures:
    """Time both sides with half of a table as the context, and one estimator in a step."""
    table, labels = run.xy(task.table)
    rows = np.random.default_rng(task.seed).permutation(len(table))[: len(table) // 2]
    model = load_model(run.model)
    x, y = model.put(scale(table)[rows]), model.put(labels[rows])
    stock = TabPFNClassifier(
        model_path=locate(run.model), n_estimators=1, differentiable_input=True, device=x.device
    )
    stock.fit_with_differentiable_input(x, y)
    context, chains = Context(model, x, y), torch.arange(_CHAINS) % len(x)
    generator = TabPFGen(model=run.model, random_state=task.seed)
    real = table.iloc[rows], labels[rows]
    return plain(
        stock_step=_best(_stock_step, stock, x[chains], y[chains]),
        our_step=_best(context.query, x[chains], y[chains], _energy, True),
        published_loop=_PUBLISHED_STEPS * _best(_stock_step, stock, x, y),
        replacer=_best(TabPFGenReplacer(generator=generator).fit_resample, *real),
        chains=_best(TabPFGenAugmenter(ratio=1, generator=generator).fit_resample, *real),
    )


def _energy(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return -logits.gather(1, y[:, None])[:, 0]


def _stock_step(stock: TabPFNClassifier, x: torch.Tensor, y: torch.Tensor) -> None:
    x = x.clone().requires_grad_()
    logits = stock.forward(x, use_inference_mode=True, return_logits=True)
    torch.autograd.grad(_energy(logits, y).sum(), x)


def _best(work: Callable[..., Any], *arguments: Any) -> float:
    def finish() -> None:
        work(*arguments)
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()

    return min(timed(finish) for _ in range(_REPEATS))
