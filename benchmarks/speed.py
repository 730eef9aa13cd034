"""Our time beside TVAE's and ARF's, beside the published loop, and as tables grow."""

import resource
import signal
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale
from tabpfn import TabPFNClassifier

from benchmarks import tables
from benchmarks.results import Options, Results, parse_options
from tabpfgen import TabPFGen, TabPFGenBalancer, TabPFGenReplacer, builtin_checkpoint
from tabpfgen.model._tabpfn import load_model
from tabpfgen.model.context import Context

_CHAINS, _PUBLISHED_STEPS, _TIMED_STEPS = 2000, 200, 3


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    """Return the seconds that a call takes."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def ours(table: pd.DataFrame, seed: int) -> Any:
    """Replace a table whose last column is the target."""
    return TabPFGenReplacer(random_state=seed).fit_resample(table.iloc[:, :-1], table.iloc[:, -1])


def tvae(table: pd.DataFrame, seed: int) -> Any:
    """Fit and sample `ctgan`'s TVAE."""
    from ctgan import TVAE

    table = _for_peers(table).apply(lambda c: c.astype(object) if c.dtype == "category" else c)
    model = TVAE()
    model.set_random_state(seed)
    model.fit(table, [name for name in table if table[name].dtype == object])
    return model.sample(len(table))


def arf(table: pd.DataFrame, seed: int) -> Any:
    """Fit and sample `arfpy`'s adversarial random forest."""
    from arfpy import arf

    # arfpy calls np.in1d, which NumPy has dropped.
    with patch.object(np, "in1d", np.isin, create=True):
        model = arf.arf(_for_peers(table), verbose=False, random_state=seed)
        model.forde()
        return model.forge(len(table))


def _for_peers(table: pd.DataFrame) -> pd.DataFrame:
    """Return numbers without gaps, and the rest as categories."""
    numbers = table.iloc[:, :-1].select_dtypes("number")
    words = table.drop(columns=numbers.columns).astype(str).fillna("missing").astype("category")
    return pd.concat([numbers.fillna(numbers.median()).astype(float), words], axis=1)


def run_peers(options: Options) -> pd.DataFrame:
    """Time fit plus sample on whole tables, after a first call has loaded each library."""
    results = Results(options, "peers", ["seconds"])
    names = options.tables or [*tables.PAPER, "adult"]
    warnings.simplefilter("ignore")
    for method in (ours, tvae, arf):
        method(tables.read(options.data_dir, names[0]).sample(100, random_state=0), 0)
    for name, seed in product(names, range(options.seeds)):
        if results.lacks(name, seed, "ARF"):
            table = tables.read(options.data_dir, name)
            seconds = {"TabPFGen": timed(ours, table, seed), "TVAE": timed(tvae, table, seed)}
            # Only the faster peer counts, and ARF can take many times as long.
            seconds["ARF"] = _timed_within(seconds["TVAE"], arf, table, seed)
            for title, taken in seconds.items():
                results.add(name, seed, title, [[taken]])
    found = results.read().pivot_table("seconds", "table", "method")
    return found.assign(ratio=found[["TVAE", "ARF"]].min(axis=1) / found["TabPFGen"])


def _timed_within(limit: float, work: Callable[..., Any], *arguments: Any) -> float:
    """Return the seconds that a call takes, or infinity if it is stopped at the limit."""

    def stop(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        return timed(work, *arguments)
    except TimeoutError:
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_published(options: Options) -> pd.DataFrame:
    """Time a step, and a whole table, beside the stock classifier with one estimator."""
    path, found = builtin_checkpoint() if options.model == "builtin" else options.model, {}
    for name in options.tables or ("diabetes", "vehicle", "pc4", "mfeat-karhunen"):
        table, labels = tables.load(options.data_dir, name)
        rows = np.random.default_rng(0).permutation(len(table))[: len(table) // 2]
        x, y = torch.tensor(scale(table)[rows], dtype=torch.float32), torch.tensor(labels[rows])
        stock = TabPFNClassifier(
            model_path=path, n_estimators=1, differentiable_input=True, device="cpu"
        )
        stock.fit_with_differentiable_input(x, y)
        context, chains = (
            Context(load_model(options.model, "cpu"), x, y),
            torch.arange(_CHAINS) % len(x),
        )
        generator = TabPFGen(model=options.model, device="cpu", random_state=0)
        found[name] = {
            "stock step": _per_step(_stock_step, stock, x[chains], y[chains]),
            "our step": _per_step(context.query, x[chains], y[chains], _energy, True),
            "published loop": _PUBLISHED_STEPS * _per_step(_stock_step, stock, x, y),
            "TabPFGen": timed(
                TabPFGenReplacer(generator=generator).fit_resample, table.iloc[rows], labels[rows]
            ),
        }
    times = pd.DataFrame(found).T
    return times.assign(
        step_ratio=times["stock step"] / times["our step"],
        loop_ratio=times["published loop"] / times["TabPFGen"],
    )


def _energy(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return -logits.gather(1, y[:, None])[:, 0]


def _stock_step(stock: TabPFNClassifier, x: torch.Tensor, y: torch.Tensor) -> None:
    x = x.clone().requires_grad_()
    torch.autograd.grad(
        _energy(stock.forward(x, use_inference_mode=True, return_logits=True), y).sum(), x
    )


def _per_step(step: Callable[..., Any], *arguments: Any) -> float:
    return min(timed(step, *arguments) for _ in range(_TIMED_STEPS))


def grow(job: str, n_rows: int, n_columns: int) -> dict[str, Any]:
    """Run a job on a made-up table. In a fresh process, the peak memory is the job's own."""
    rare = 0.002 if job == "balance" else 0.3
    X, y = make_classification(
        n_rows,
        n_columns,
        n_informative=4,
        n_redundant=0,
        weights=[1 - rare],
        flip_y=0,
        random_state=0,
    )
    sampler = TabPFGenBalancer if job == "balance" else TabPFGenReplacer
    seconds = timed(sampler(random_state=0).fit_resample, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"job": job, "rows": n_rows, "columns": n_columns, "seconds": seconds, "GiB": peak}


def run_growth(options: Options) -> pd.DataFrame:
    """Time balancing and replacing on tables that grow tenfold."""
    jobs = [("balance", n, 30) for n in (3000, 30_000, 300_000)]
    jobs += [("replace", n, 10) for n in (100, 1000, 10_000, 100_000, 1_000_000)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return pd.DataFrame(pool.map(grow, *zip(*jobs, strict=True)))


if __name__ == "__main__":
    JOBS = {"peers": run_peers, "published": run_published, "growth": run_growth}
    chosen, given = parse_options(__doc__, list(JOBS))
    print(JOBS[chosen](given).round(3).to_string())
