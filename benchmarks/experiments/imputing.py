"""Errors of imputers on cells removed from real tables, and the coverage of our draws."""

import time

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.methods import DEFAULT
from benchmarks.peers import imputers
from benchmarks.run import Figures, Run, Task, plain
from tabpfgen import TabPFGenImputer
from tabpfgen._arrays import Bools, Floats
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import Numbers

MECHANISMS = ("at random", "by other columns")
_REMOVED, _DECIDING = 0.2, 0.3
# KNNImputer's time grows with the square of the rows.
_MAX_ROWS = 10_000
_DRAWS, _DRAWN_ROWS = 100, 100


def remove_cells(x: Floats, mechanism: str, rng: np.random.Generator) -> Bools:
    """Pick a fifth of the cells: at random, or by a logistic model on columns that stay whole."""
    chances = np.full(x.shape, _REMOVED)
    if mechanism == "by other columns":
        deciding = rng.permutation(x.shape[1])[: max(1, round(_DECIDING * x.shape[1]))]
        z = np.nan_to_num(_standardize(pd.DataFrame(x[:, deciding]).rank().to_numpy()))
        logits = _standardize(z @ rng.normal(size=(len(deciding), x.shape[1])))
        share = _REMOVED / (1 - len(deciding) / x.shape[1])
        chances = expit(logits + brentq(lambda shift: expit(logits + shift).mean() - share, -9, 9))
        chances[:, deciding] = 0
    return (rng.random(x.shape) < chances) & ~np.isnan(x)


def _standardize(x: Floats) -> Floats:
    return (x - np.nanmean(x, 0)) / (np.nanstd(x, 0) + 1e-12)


def impute(run: Run, task: Task) -> Figures:
    """Remove cells as the case says. The two errors are means over the columns that lost cells."""
    table = _read_features(run, task.table)
    numbers = Numbers(table, kinds := infer_kinds(table, None))
    truth, is_category = numbers.plain(table), np.array(kinds) == "categorical"
    removed = remove_cells(truth, task.case, np.random.default_rng(task.seed))
    is_number = removed & ~is_category
    gapped, coverage, start = table.mask(removed), np.nan, time.process_time()
    if task.method == DEFAULT:
        imputer = TabPFGenImputer(model=run.model, verbose=False, random_state=task.seed)
        filled = imputer.fit_transform(gapped)
        seconds, guesses = time.process_time() - start, numbers.plain(filled)
        draws = [numbers.plain(draw) for draw in imputer.sample(gapped[:_DRAWN_ROWS], _DRAWS)]
        low, high = np.quantile(draws, [0.05, 0.95], axis=0)
        inside = (low <= truth[:_DRAWN_ROWS]) & (truth[:_DRAWN_ROWS] <= high)
        coverage = pd.Series(inside[is_number[:_DRAWN_ROWS]]).mean()
    else:
        guesses = imputers.impute(task, np.where(removed, np.nan, truth), is_category)
        seconds = time.process_time() - start
    errors = pd.DataFrame(np.square((guesses - truth) / np.nanstd(truth, 0))).where(is_number)
    wrong = pd.DataFrame(guesses != truth, dtype=float).where(removed & is_category)
    return plain(
        nrmse=(errors.mean() ** 0.5).mean(),
        category_error=wrong.mean().mean(),
        coverage=coverage,
        seconds=seconds,
    )


def _read_features(run: Run, name: str) -> pd.DataFrame:
    """Return a table's rows in random order, without its target, ids and constant columns."""
    table = run.table(name).rows.iloc[:, :-1]
    table = table.sample(min(len(table), _MAX_ROWS), random_state=0, ignore_index=True)
    return table.loc[:, (np.array(infer_kinds(table, None)) != "id") & (table.nunique() > 1)]
