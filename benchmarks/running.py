"""Runs the tasks that a results file lacks."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from multiprocessing import get_context
from operator import attrgetter

from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from benchmarks import results
from benchmarks.experiments import (
    checkpoints,
    imputing,
    privacy,
    published,
    speed,
    summaries,
    training,
    transfer,
    tuning,
)
from benchmarks.run import Figures, Run, Task

type Experiment = Callable[[Run, Task], Figures]
type Outcome = tuple[Task, Figures | str]

_QUALITY: list[Experiment] = [
    *(training.balance, training.augment, training.replace, training.small),
    *(checkpoints.checkpoint, checkpoints.regressor, tuning.tuning, tuning.quantities),
    *(privacy.privacy, privacy.reference, privacy.diffusion, summaries.summarize, summaries.grid),
    *(imputing.impute, transfer.transfer),
]
_TIMING: list[Experiment] = [
    *(speed.peers, speed.growth, speed.commands, speed.devices),
    published.published,
]
EXPERIMENTS = {experiment.__name__: experiment for experiment in _QUALITY + _TIMING}
_fit_of = attrgetter("seed", "table", "method")


def complete(run: Run, tasks: list[Task], n_jobs: int) -> None:
    """Measure quality in workers of one thread, and then time on a quiet machine."""
    path = run.folder / "results.csv"
    done = results.finished(results.read(path))
    left = [task for task in tasks if task not in done]
    for task, outcome in tqdm(_outcomes(run, left, n_jobs), total=len(left), disable=None):
        results.append(path, task, outcome)


def _outcomes(run: Run, tasks: list[Task], n_jobs: int) -> Iterator[Outcome]:
    alone = [task for task in tasks if EXPERIMENTS[task.experiment] in _TIMING]
    shared = sorted((task for task in tasks if task not in alone), key=_fit_of)
    # Tasks that can share a fitted generator go to one worker.
    with parallel_config("loky", inner_max_num_threads=1):
        for outcomes in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
            delayed(_attempt)(run, *group) for _, group in groupby(shared, _fit_of)
        ):
            yield from outcomes
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for task in alone:
            yield from pool.submit(_attempt, run, task).result()


def _attempt(run: Run, *tasks: Task) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for task in tasks:
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.append((task, EXPERIMENTS[task.experiment](run, task)))
        except Exception as error:  # Peers fail in many ways, and the report lists each.
            outcomes.append((task, " ".join((str(error) or repr(error)).split())[:300]))
    return outcomes
