"""`evaluate`, and the report of `replace`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, seeded
from tabpfgen._writing import check_output
from tabpfgen.commands.inputs import Input
from tabpfgen.evaluation import Report, evaluate
from tabpfgen.evaluation.report import SUFFIXES
from tabpfgen.reduce.strata import apportion, random_rows
from tabpfgen.table.target import read_target

# A report needs a few hundred rows to tell a leak from chance, and gains little past thousands.
_HELD_ROWS, _HELD_SHARE = (500, 10_000), (0.2, 1 / 3)


def evaluate_files(options: Namespace) -> str:
    """Run `evaluate`, and return the verdict and the figures."""
    check_report(options)
    source = Input(options)
    holdout = None if options.holdout is None else source.read_other(options.holdout)
    synthetic = source.read_other(options.synthetic)
    report = audit(
        source, source.spelling.table, synthetic, holdout, source.declared, options.target_type
    )
    if options.report is None:
        return str(report)
    report.save(options.report)
    return f"{report}\nWrote the report to {options.report}."


def check_report(options: Namespace) -> None:
    """Refuse a report that could not be written."""
    if options.report is not None:
        check_output(options.report, SUFFIXES, options.force)


def hold_back(source: Input, y: pd.Series | None) -> Bools:
    """Mark the rows that the generator must not see. Each class keeps enough to be replaced."""
    options, n_rows = source.options, len(source.file.cells)
    share = options.holdout_share
    if share is None:
        share = min(np.clip(_HELD_ROWS[0] / n_rows, *_HELD_SHARE), _HELD_ROWS[1] / n_rows)
    elif not 0 < share < 1:
        raise ValueError(f"--holdout-share must lie between 0 and 1; got {share}.")
    strata = read_target(y, n_rows, options.target_type).codes
    sizes = np.bincount(strata)
    counts = np.minimum(
        apportion(round(share * n_rows), sizes), (sizes - options.min_count).clip(0)
    )
    return np.isin(np.arange(n_rows), random_rows(strata, counts, seeded(options.seed)))


def audit(
    source: Input,
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None,
    column_types: dict[Any, str],
    target_type: str,
) -> Report:
    """Evaluate tables with the target, the sensitive column and the seed of the options."""
    sensitive, seed = source.options.sensitive, source.options.seed
    return evaluate(
        real,
        synthetic,
        holdout,
        source.file.target,
        sensitive=None if sensitive is None else source.column(sensitive, "--sensitive"),
        column_types=column_types,
        target_type=target_type,
        random_state=seed or 0,
    )
