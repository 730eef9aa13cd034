"""What classifiers learn from a training half that was balanced, augmented or replaced."""

import numpy as np
import pandas as pd

from benchmarks import downstream, methods
from benchmarks.run import Figures, Run, Task, plain
from tabpfgen.reduce.strata import allocate, random_rows

_NO_ROWS = (methods.REAL, downstream.WEIGHTS, downstream.THRESHOLD)
_SMALL_MODELS = (*downstream.MODELS, "regularised XGBoost")
_SMALL_TEST_ROWS = 500


def balance(run: Run, task: Task) -> Figures:
    """Raise every class to the largest one's count."""
    real, test = run.halves(task)
    if task.method in _NO_ROWS:
        return downstream.scores(run, task, real, test)
    new, seconds = methods.balancing(run, task, real)
    return downstream.scores(run, task, pd.concat([real, new]), test) | plain(seconds=seconds)


def augment(run: Run, task: Task) -> Figures:
    """Double the rows."""
    real, test = run.halves(task)
    return _augmented(run, task, real, test, 1, downstream.MODELS)


def replace(run: Run, task: Task) -> Figures:
    """Train on as many synthetic rows as there were real ones, and on those alone."""
    real, test = run.halves(task)
    new, seconds = methods.replacing(run, task, real)
    return downstream.scores(run, task, new, test) | plain(seconds=seconds)


def small(run: Run, task: Task) -> Figures:
    """Augment as many real rows as the case says. The seed numbers the draw."""
    rows, y = run.table(task.table).rows, run.xy(task.table)[1]
    rng = np.random.default_rng(task.seed)
    own = random_rows(y, allocate(int(task.case), np.bincount(y), "proportional", 2), rng)
    others = rng.permutation(np.setdiff1d(range(len(y)), own))[:_SMALL_TEST_ROWS]
    return _augmented(run, task, rows.iloc[own], rows.iloc[others], "auto", _SMALL_MODELS)


def _augmented(
    run: Run,
    task: Task,
    real: pd.DataFrame,
    test: pd.DataFrame,
    ratio: int | str,
    titles: tuple[str, ...],
) -> Figures:
    if task.method == methods.REAL:
        return downstream.scores(run, task, real, test, titles)
    new, seconds = methods.augmenting(run, task, real, ratio)
    train = pd.concat([real, new])
    return downstream.scores(run, task, train, test, titles) | plain(seconds=seconds)
