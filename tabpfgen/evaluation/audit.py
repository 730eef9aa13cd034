"""`evaluate`: run every check on a synthetic table, and put the outcome in plain words."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tabpfgen._arrays import seeded
from tabpfgen.evaluation.bins import MAX_COLUMNS, count_for_plots
from tabpfgen.evaluation.checks import MIN_ROWS, Check, Status, fisher, has_enough_rows
from tabpfgen.evaluation.coefficients import compare_coefficients
from tabpfgen.evaluation.fidelity import QUALITY_COLUMNS, check_fidelity, check_utility
from tabpfgen.evaluation.models import classes
from tabpfgen.evaluation.privacy import check_privacy
from tabpfgen.evaluation.report import Report, Section
from tabpfgen.evaluation.space import is_among, is_repeated, row_keys
from tabpfgen.evaluation.tables import Tables, align
from tabpfgen.table.kinds import not_a_column

_SUMMARIES = {
    "privacy": {
        "pass": "No leak was found: the attacks learn about as much about held-out rows as about "
        "training rows.",
        "fail": "Do not release this table: it gives real data away.",
        "not assessed": "Privacy was not assessed, because no rows were held out.",
    },
    "utility": {
        "pass": "A model learns about as much from the synthetic rows as from the real ones.",
        "fail": "A model learns less from the synthetic rows than from the real ones.",
        "not assessed": "Utility was not assessed: it needs a target and held-out rows.",
    },
    "fidelity": {
        "pass": "The synthetic rows resemble the real ones.",
        "fail": "The synthetic rows differ from the real ones.",
        "not assessed": "Fidelity was measured only in part, because no rows were held out.",
    },
}


def evaluate(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None = None,
    target: Hashable | None = None,
    *,
    sensitive: Hashable | None = None,
    column_types: Mapping[Any, str] | None = None,
    target_type: str = "auto",
    random_state: int | np.random.RandomState | None = 0,
) -> Report:
    """Measure the privacy, utility and fidelity of a synthetic table from any tool.

    A pass is measured protection against a few attacks, not differential privacy.

    Parameters
    ----------
    real : DataFrame
        The rows that the generator was fitted on.
    synthetic : DataFrame
        Its output. The columns may differ in order and dtype, and id columns may be absent.
    holdout : DataFrame, optional
        Real rows, split off at random, that the generator never saw. Without them, privacy,
        utility and detection are not assessed.
    target : column name, optional
        The classes or quantity that the models predict.
    sensitive : column name, optional
        A column that an attacker tries to guess from the others.
    column_types : dict, optional
        "numeric", "categorical" or "id" for columns whose inferred type is wrong.
    target_type : {"auto", "classes", "continuous"}
        How the target is read.
    random_state : int, RandomState or None
        Seeds the folds and the samples of long tables.

    Returns
    -------
    Report
        With `verdict`, `to_dict()`, `to_html()` and `save(path)`.
    """
    tables = align(
        real, synthetic, holdout, target, column_types=column_types, target_type=target_type
    )
    column = None if sensitive is None else _find_sensitive(tables, sensitive)
    _check_holdout(tables)
    rng = seeded(random_state)
    agreement, coefficients = compare_coefficients(tables, rng)
    checks = {
        "privacy": check_privacy(tables, column, rng),
        "utility": check_utility(tables, rng),
        "fidelity": check_fidelity(tables, rng) + agreement,
    }
    return Report(
        [_summarize(tables, name, own) for name, own in checks.items()],
        {role: len(getattr(tables, role)) for role in ("real", "synthetic", "holdout")},
        _notes(tables, detection=checks["fidelity"][0]),
        coefficients,
        count_for_plots(tables, rng),
    )


def _find_sensitive(tables: Tables, name: Hashable) -> int:
    names = [column.name for column in tables.columns]
    if not is_hashable(name):
        raise ValueError(f"sensitive must be the name of one column; got {type(name).__name__}.")
    if name in tables.ids:
        raise ValueError(
            f"The sensitive column {name!r} is read as an id. Name another column, or declare it "
            "categorical or numeric with column_types."
        )
    if name not in names:
        raise ValueError(
            f"sensitive names {name!r}, {not_a_column(name, pd.DataFrame(columns=names))}"
        )
    return names.index(name)


def _check_holdout(tables: Tables) -> None:
    """Refuse held-out rows that are in the real table more often than its own rows repeat."""
    real, holdout = tables.real, tables.holdout
    if not len(holdout):
        return
    shared, repeated = int(is_among(holdout, real).sum()), int(is_repeated(real).sum())
    is_same = np.array_equal(np.sort(row_keys(real)), np.sort(row_keys(holdout)))
    is_overlap = shared / len(holdout) > repeated / len(real) + 0.1
    # Repeats come in groups, so their counts vary more than the test assumes.
    if is_same or (is_overlap and fisher((shared, repeated), (len(holdout), len(real))) < 1e-9):
        raise ValueError(
            f"{shared:,} of the holdout's {len(holdout):,} rows are also in the real table. Split "
            "the rows before fitting, and give as real only those that the generator saw."
        )


def _summarize(tables: Tables, name: str, checks: list[Check]) -> Section:
    found, summaries = {check.status for check in checks}, _SUMMARIES[name]
    is_assessed = len(tables.holdout) > 0 and "not assessed" not in found
    status: Status = "fail" if "fail" in found else "unclear" if "unclear" in found else "pass"
    if not is_assessed:
        if status != "fail":
            return Section(name, "not assessed", summaries["not assessed"], checks)
        return Section(name, status, f"{summaries[status]} {summaries['not assessed']}", checks)
    if status != "unclear":
        return Section(name, status, summaries[status], checks)
    doubts = [check for check in checks if check.status == "unclear"]
    summary = f"{name.capitalize()} is not established"
    if not has_enough_rows(tables):
        summary += f": too few rows to tell. It takes {MIN_ROWS} training and held-out rows each"
    elif titles := [check.title for check in doubts if not check.finding]:
        summary += f": too few rows to tell ({'; '.join(titles)})"
    return Section(name, status, summary + ".", checks)


def _notes(tables: Tables, detection: Check) -> list[str]:
    notes = []
    if tables.target is not None:
        reading = f"{len(classes(tables))} classes" if tables.has_classes else "a quantity"
        notes.append(f"The target {tables.columns[tables.target].name!r} is read as {reading}.")
    if tables.ids:
        names = ", ".join(map(repr, tables.ids))
        notes.append(f"Read as ids, and left out of distances, models and plots: {names}.")
    if tables.ignored:
        notes.append(
            f"Only in the synthetic table, and not checked: {', '.join(map(repr, tables.ignored))}."
        )
    if (n := len(tables.columns)) > QUALITY_COLUMNS:
        notes.append(f"SDMetrics' quality score covers a random {QUALITY_COLUMNS} of {n} columns.")
    if n > MAX_COLUMNS:
        notes.append(
            f"The plots cover the {MAX_COLUMNS} columns that differ most, or are the target."
        )
    if detection.baseline > 0.7 and has_enough_rows(tables):
        notes.append(
            f"The held-out rows differ from the training rows (AUC {detection.baseline:.2f}), "
            "which can look like a leak or hide a flaw. Split the rows at random."
        )
    return notes
