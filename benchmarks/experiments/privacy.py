"""What a replaced table keeps and what it gives away, by `evaluate`'s own measures."""

from typing import Any

import pandas as pd

from benchmarks import downstream, methods
from benchmarks.run import Figures, Run, Task, plain
from tabpfgen import evaluation
from tabpfgen.evaluation.tables import Tables

# The reference table gets a seed of its own.
_OTHER_SEED = 1000


def privacy(run: Run, task: Task) -> Figures:
    """Measure a replaced half. The two models' scores are given less those with real rows."""
    real, holdout = run.halves(task)
    synthetic, seconds = methods.replacing(run, task, real)
    tables, seed = _align(run, task, real, synthetic, holdout), task.seed
    models = {"xgboost": evaluation.xgboost_score, "linear": evaluation.linear_score}
    membership = evaluation.membership(tables)
    return plain(
        **{
            name: score(tables, tables.synthetic, seed) - score(tables, tables.real, seed)
            for name, score in models.items()
        },
        detection=evaluation.detection_auc(tables, tables.synthetic, seed),
        membership=membership.auc,
        membership_recall=membership.recall,
        closer_to_train=evaluation.closer_to_train(tables, seed),
        seconds=seconds,
    )


def reference(run: Run, task: Task) -> Figures:
    """Run the reference attack, which needs thirds of a table and two fits."""
    real, rest = run.split(task, run.table(task.table).rows, 1 / 3)
    others, holdout = run.split(task, rest, 1 / 2)
    synthetic = methods.replacing(run, task, real).rows
    second = methods.replacing(run, task._replace(seed=task.seed + _OTHER_SEED), others).rows
    tables = _align(run, task, real, synthetic, holdout, reference=second)
    return plain(reference_attack=evaluation.reference_attack_auc(tables))


def diffusion(run: Run, task: Task) -> Figures:
    """Follow the diffusion models' benchmark, whose detector sees the training rows themselves."""
    share = 2 / 3 if task.table == "adult" else 0.9
    real, test = run.split(task, run.table(task.table).rows, share)
    synthetic, seconds = methods.replacing(run, task, real)
    tables = _align(run, task, real, synthetic, real)
    found = 2 - 2 * evaluation.detection_auc(tables, tables.synthetic, task.seed)
    scores = downstream.scores(run, task, synthetic, test, ["regularised XGBoost"])
    return plain(detection_score=found, auc=scores["regularised XGBoost", "auc"], seconds=seconds)


def _align(run: Run, task: Task, *frames: pd.DataFrame, **options: Any) -> Tables:
    target_type = "classes" if run.table(task.table).has_classes else "continuous"
    real, synthetic, holdout = frames
    return evaluation.align(
        real, synthetic, holdout, real.columns[-1], target_type=target_type, **options
    )
