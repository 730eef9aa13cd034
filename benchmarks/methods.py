"""New rows from any method, for the training rows of a task."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from benchmarks.peers import generators, oversamplers, synthcity
from benchmarks.peers.coding import TARGET, Coded
from benchmarks.peers.pool import draw_pool, first_of_classes
from benchmarks.run import Run, Task
from benchmarks.tables import Table
from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer, TabPFGenReplacer
from tabpfgen._writing import drafting

REAL, DEFAULT, PLAIN = "real rows", "TabPFGen", "without TabPFN"
OURS: dict[str, dict[str, Any]] = {
    DEFAULT: {},
    PLAIN: {"n_steps": 0},
    "paper, core": {"method": "paper", "swap_weight": 0},
    "paper, with swap": {"method": "paper"},
}
PUBLISHED = ("paper, core", "paper, with swap")
LEARNED = (*generators.NAMES, *synthcity.PLUGINS)


class Made(NamedTuple):
    """New rows, and the processor seconds that fitting and sampling took."""

    rows: pd.DataFrame
    seconds: float


def replacing(run: Run, task: Task, real: pd.DataFrame) -> Made:
    """Return as many rows as the real ones, to stand in for them."""
    if task.method in LEARNED:
        rows, seconds = _pool(run, task, real)
        return Made(rows[: len(real)], seconds)
    if task.method in OURS:
        return _kept(run, task, real, "replacing", partial(_ours, sampler=TabPFGenReplacer()))
    return _oversampled(run, task, real, pd.Series.value_counts)


def augmenting(run: Run, task: Task, real: pd.DataFrame, ratio: int | str) -> Made:
    """Return `ratio` rows for each real one, or with "auto" as many as our augmenter adds."""
    if task.method in LEARNED or task.method in PUBLISHED:
        if ratio != 1:
            raise ValueError(f"{task.method} only doubles a table.")
        return replacing(run, task, real)
    augmenter = TabPFGenAugmenter(ratio=ratio)
    if task.method in OURS:
        return _ours(run, task, real, augmenter)
    factor = augmenter.fit(real).sampling_strategy_
    return _oversampled(run, task, real, lambda y: (factor * y.value_counts()).round().astype(int))


def balancing(run: Run, task: Task, real: pd.DataFrame) -> Made:
    """Return the rows that raise every class to the largest one's count."""
    if task.method in LEARNED:
        rows, seconds = _pool(run, task, real)
        codes = pd.DataFrame(run.codes(task.table, rows), rows.index)
        lacking = _lacking(pd.Series(run.codes(task.table, real)))
        return Made(rows.loc[first_of_classes(codes, lacking).index], seconds)
    if task.method in OURS:
        return _ours(run, task, real, TabPFGenBalancer())
    return _oversampled(run, task, real, _lacking)


def _ours(run: Run, task: Task, real: pd.DataFrame, sampler: Any) -> Made:
    target_type = "classes" if run.table(task.table).has_classes else "continuous"
    generator = TabPFGen(model=run.model, target_type=target_type, verbose=False)
    sampler.set_params(generator=generator.set_params(**OURS[task.method]), random_state=task.seed)
    start = time.process_time()
    rows = pd.concat(sampler.fit_resample(real.iloc[:, :-1], real.iloc[:, -1]), axis=1)
    return Made(rows[getattr(sampler, "synthetic_mask_", slice(None))], time.process_time() - start)


def _oversampled(
    run: Run, task: Task, real: pd.DataFrame, count: Callable[[pd.Series], pd.Series]
) -> Made:
    """Have an oversampler make the rows that `count` asks of each class."""
    start, table = time.process_time(), Coded(Table(real, run.table(task.table).has_classes))
    new = oversamplers.oversample(task.method, table, count(table.frame[TARGET]), task.seed)
    return Made(table.restore(new, tidy=False), time.process_time() - start)


def _pool(run: Run, task: Task, real: pd.DataFrame) -> Made:
    return _kept(run, task, real, "pool", _draw_pool)


def _draw_pool(run: Run, task: Task, real: pd.DataFrame) -> Made:
    table = Coded(Table(real, run.table(task.table).has_classes))
    wanted = _lacking(table.frame[TARGET]) if TARGET in table.categories else pd.Series()
    if task.method in synthcity.PLUGINS:
        python = run.synthcity_python
        rows, seconds = synthcity.pool(python, task.method, table.frame, wanted, task.seed)
    else:
        fit = generators.prepare(task.method, table, task.seed)
        rows, seconds = draw_pool(fit, len(real), wanted)
    return Made(table.restore(rows, tidy=True), seconds)


def _lacking(classes: pd.Series) -> pd.Series:
    counts = classes.value_counts()
    return counts.max() - counts


def _kept(run: Run, task: Task, real: pd.DataFrame, kind: str, make: Callable[..., Made]) -> Made:
    """Make rows once for all experiments that have these training rows."""
    digest = pd.util.hash_pandas_object(real.index).sum()
    path = run.folder / "rows" / f"{task.table} {task.method} {task.seed} {kind} {digest}.pickle"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with drafting(path) as draft:
            pd.to_pickle(tuple(make(run, task, real)), draft)
    return Made(*pd.read_pickle(path))
