"""Seconds on the clock, and peak memory. These tasks run alone, in new processes, on Linux."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.experiments import jobs
from benchmarks.methods import DEFAULT
from benchmarks.peers import generators
from benchmarks.peers.coding import Coded
from benchmarks.run import Figures, Run, Task, plain

_WARM_UP_ROWS = 150


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    """Return the seconds that a call takes."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def peers(run: Run, task: Task) -> Figures:
    """Fit to a whole table and replace it. TVAE is `ctgan`'s own, without SDV's overhead."""
    from ctgan import TVAE

    table = run.table(task.table)

    def replace(method: str, rows: pd.DataFrame) -> None:
        if method == DEFAULT:
            jobs.do("replace", run.model, rows.iloc[:, :-1], rows.iloc[:, -1])
            return
        coded = Coded(table._replace(rows=rows))
        if method == "TVAE":
            (model := TVAE()).fit(coded.frame, coded.categories)
            model.sample(len(rows))
        else:
            generators.prepare(method, coded, task.seed)()(len(rows))

    figures: Figures = {}
    for method in (DEFAULT, "TVAE", "ARF"):
        replace(method, table.rows.sample(2 * _WARM_UP_ROWS, random_state=0).iloc[:, -3:])
        # Only the faster peer counts, and ARF can take many times as long.
        limit = figures.get(("TVAE", "seconds"), 0)
        figures[method, "seconds"] = _timed_within(limit, replace, method, table.rows)
    return figures


def growth(run: Run, task: Task) -> Figures:
    """Run the method's job on a made-up table: its name is its shape, the case its rare share."""
    n_rows, n_columns = map(int, task.table.split(" x "))
    X, y = make_classification(
        n_rows,
        n_columns,
        n_informative=min(n_columns, 4),
        n_redundant=0,
        weights=[1 - float(task.case)],
        flip_y=0,
        random_state=task.seed,
    )
    seconds = _timed_warm(task.method, run, pd.DataFrame(X, copy=False), y)
    return plain(seconds=seconds, gib=_peak_gib())


def commands(run: Run, task: Task) -> Figures:
    """Run a job on a real table: as a command, and in Python after a first call."""
    rows = run.table(task.table).rows
    X, y = rows.iloc[:, :-1], rows.iloc[:, -1]
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.csv") for number in range(3)]
        parts, options = [rows], ["--target", y.name, "-o", files[1], "--model", run.model]
        if task.method == "evaluate":
            parts, options = jobs.thirds(rows), [files[1], "--holdout", files[2], *options[:2]]
        elif task.method == "impute":
            parts, options = [jobs.with_gaps(X)], options[2:]
        elif task.method == "summarize":
            options += ["--rows", str(jobs.SUMMARY_ROWS)]
        for part, file in zip(parts, files, strict=False):
            part.to_csv(file, index=False)
        command = [sys.executable, "-m", "tabpfgen", task.method, files[0], *options]
        cold = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    return plain(command=cold, python=_timed_warm(task.method, run, X, y))


def devices(run: Run, task: Task) -> Figures:
    """Run the jobs that lean on TabPFN with it on the CPU, and then on the GPU."""
    X, y = run.xy(task.table)
    return {
        (job, title): _timed_warm(job, run, X, y, device)
        for job in ("balance", "augment", "replace", "summarize")
        for title, device in {"CPU": "cpu", "GPU": "auto"}.items()
    }


def _timed_warm(job: str, run: Run, X: pd.DataFrame, y: Any, device: str = "auto") -> float:
    rng = np.random.default_rng(0)
    few = pd.DataFrame(rng.normal(size=(_WARM_UP_ROWS, 3))), np.arange(_WARM_UP_ROWS) % 5 % 2
    jobs.do(job, run.model, *few, device)
    return timed(jobs.do, job, run.model, X, y, device)


def _peak_gib() -> float:
    """Return this process's peak memory. `getrusage` would count its parent's too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**20


def _timed_within(limit: float, work: Callable[..., Any], *arguments: Any) -> float:
    """Return the seconds that a call takes, or infinity if it is stopped. A limit of 0 is none."""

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
