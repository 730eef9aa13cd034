"""`evaluate`, and the report of `replace`."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, seeded
from tabpfgen._writing import check_output, drafting
from tabpfgen.commands import LeakError
from tabpfgen.commands.inputs import Input
from tabpfgen.evaluation import Report, evaluate
from tabpfgen.evaluation.people import Person
from tabpfgen.evaluation.reading import identify_people
from tabpfgen.evaluation.report import SUFFIXES
from tabpfgen.evaluation.tables import MIN_COUNT
from tabpfgen.reduce.strata import apportion, random_rows
from tabpfgen.table.target import read_target

# A report needs a few hundred people to tell a leak from chance, and gains little past thousands.
_HELD_PEOPLE, _HELD_SHARE = (500, 10_000), (0.2, 1 / 3)


def evaluate_files(options: Namespace) -> str:
    """Run `evaluate`, and return the verdict and the figures."""
    check_report(options)
    source = Input(options)
    holdout = None if options.holdout is None else source.read_other(options.holdout)
    report = _audit(source, source.spelling.table, source.read_other(options.synthetic), holdout)
    return _publish(report, options)


def audit_replacement(
    source: Input,
    written: Path,
    held: Bools,
    options: Mapping[Any, Any],
    columns: Mapping[Any, Any],
) -> str:
    """Audit the draft of `replace`, and record the generator's options and its use of the columns.

    A leak raises `LeakError`, so that the draft never gets its name.
    """
    table = source.spelling.table
    holdout = table[held] if held.any() else None
    report = _audit(source, table[~held], source.read_other(written), holdout)
    refusal = f"The audit failed, so {source.options.output} was not written."
    return _publish(report.with_generator(options, columns), source.options, refusal)


def read_person(source: Input) -> Person:
    """Read --person: a column, several with commas between them, auto or none."""
    text = source.options.person
    if text == "auto":
        return text
    if text in source.file.cells.columns:
        return [text]
    if text.casefold() == "none":
        return None
    return [source.column(name.strip(), "--person") for name in text.split(",")]


def read_order(source: Input) -> str | None:
    """Read --order-by: a column, auto or none."""
    text = ["auto", *source.options.order_by][-1]
    if text == "auto" or text in source.file.cells.columns:
        return text
    return None if text.casefold() == "none" else source.column(text, "--order-by")


def check_report(options: Namespace) -> None:
    """Refuse a report that could not be written."""
    if options.report is not None:
        check_output(options.report, SUFFIXES, options.force)


def hold_back(source: Input, y: pd.Series | None) -> Bools:
    """Mark the rows of the people whom the generator must not see. Each class keeps enough."""
    options, table = source.options, source.spelling.table
    people = identify_people(table, source.file.target, read_person(source), source.declared)[1]
    share, n = options.holdout_share, people.max() + 1
    if share is None:
        share = min(np.clip(_HELD_PEOPLE[0] / n, *_HELD_SHARE), _HELD_PEOPLE[1] / n)
    elif not 0 < share < 1:
        raise ValueError(f"--holdout-share must lie between 0 and 1; got {share}.")
    # A person with rows of several classes goes with the rarest of them.
    classes = read_target(y, len(table), options.target_type).codes
    rarest = pd.Series(np.bincount(classes)[classes]).groupby(people).idxmin()
    strata = np.unique(classes[rarest], return_inverse=True)[1]
    sizes = np.bincount(strata)
    counts = np.minimum(apportion(round(share * n), sizes), (sizes - options.min_count).clip(0))
    return np.isin(people, random_rows(strata, counts, seeded(options.seed)))


def _audit(
    source: Input, real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame | None
) -> Report:
    """Evaluate tables as the options say. Nothing that the generator concluded is used."""
    options = source.options
    sensitive = options.sensitive
    return evaluate(
        real,
        synthetic,
        holdout,
        source.file.target,
        person=read_person(source),
        order_by=read_order(source),
        sensitive=None if sensitive is None else source.column(sensitive, "--sensitive"),
        column_types=source.declared or None,
        target_type=options.target_type,
        min_count=getattr(options, "min_count", MIN_COUNT),
        random_state=options.seed or 0,
    )


def save_report(report: Report, options: Namespace) -> str:
    """Save the page, if one was asked for, and return what to print."""
    if options.report is None:
        return str(report)
    with drafting(options.report, options.force) as draft:
        report.save(draft)
    return f"{report}\nWrote the report to {options.report}."


def _publish(report: Report, options: Namespace, *refusal: str) -> str:
    """Return what `save_report` does, or raise it for a leak."""
    text = save_report(report, options)
    if report.leaks:
        raise LeakError("\n".join([text, *refusal]))
    return text
