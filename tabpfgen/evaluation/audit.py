"""`evaluate`: run every check on a synthetic table, and put the outcome in plain words."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tabpfgen import __version__
from tabpfgen._arrays import seeded
from tabpfgen.evaluation.bins import MAX_COLUMNS, count_for_plots
from tabpfgen.evaluation.checks import MIN_PEOPLE, Check, Status, fisher, has_enough_people
from tabpfgen.evaluation.coefficients import compare_coefficients
from tabpfgen.evaluation.fidelity import QUALITY_COLUMNS, check_fidelity, check_utility
from tabpfgen.evaluation.histories import (
    attack_histories,
    compare_histories,
    sort_histories,
    trace_courses,
)
from tabpfgen.evaluation.models import classes
from tabpfgen.evaluation.people import Person
from tabpfgen.evaluation.privacy import check_privacy
from tabpfgen.evaluation.reading import IndexLevel, Reading, read_tables
from tabpfgen.evaluation.report import Record, Report, Section
from tabpfgen.evaluation.rules import check_rules
from tabpfgen.evaluation.space import is_among, is_repeated, row_keys
from tabpfgen.evaluation.tables import MIN_COUNT, Tables
from tabpfgen.table.kinds import not_a_column
from tabpfgen.table.order import find_clock
from tabpfgen.table.owners import Owners

_SUMMARIES = {
    "privacy": {
        "pass": "No leak was found: the attacks learn about as much about held-out people as "
        "about training people.",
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
    person: Person = "auto",
    order_by: Hashable = "auto",
    sensitive: Hashable | None = None,
    column_types: Mapping[Any, str] | None = None,
    target_type: str = "auto",
    min_count: int = MIN_COUNT,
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
        The rows of real people, split off at random, whom the generator never saw. Without them,
        privacy, utility and detection are not assessed.
    target : column name, optional
        The classes or quantity that the models predict.
    person : "auto", column name, list of column names or None
        What says whose row it is. "auto" looks for it, and None means one row for each person.
    order_by : "auto", column name or None
        What orders a person's rows. With it, whole histories are compared and attacked too.
    sensitive : column name, optional
        A column that an attacker tries to guess from the others.
    column_types : dict, optional
        "numeric", "categorical" or "id" for columns whose inferred type is wrong.
    target_type : {"auto", "classes", "continuous"}
        How the target is read.
    min_count : int
        The report shows no value that fewer real people hold than this, or than 5.
    random_state : int, RandomState or None
        Seeds the folds and the samples of long tables.

    Returns
    -------
    Report
        With `verdict`, `to_dict()`, `to_html()` and `save(path)`.
    """
    if not isinstance(min_count, int | np.integer) or min_count < 1:
        raise ValueError(f"min_count must be a whole number of at least 1; got {min_count!r}.")
    given = {"real": real, "synthetic": synthetic, "holdout": holdout}
    reading = read_tables(given, target, person, column_types, target_type)
    tables, least = reading.tables, max(int(min_count), MIN_COUNT)
    column = None if sensitive is None else _find_sensitive(reading, sensitive)
    clock = _find_clock(reading, order_by)
    _check_holdout(tables)
    if not isinstance(random_state, int | np.integer):
        random_state = int(seeded(random_state).integers(2**31))
    rng = seeded(seed := int(random_state))
    # Models are tested on rows, which are independent enough if the split took them one by one.
    modelled = tables.by_rows() if reading.is_split_by_rows else tables
    agreement, coefficients = compare_coefficients(tables, least, rng)
    obedience, rules = check_rules(tables, least, seed)
    checks = {
        "privacy": check_privacy(reading, column, rng),
        "utility": check_utility(modelled, rng),
        "fidelity": check_fidelity(modelled, rng) + agreement + obedience,
    }
    courses = []
    if clock is not None:
        ordered = sort_histories(reading, clock)
        checks["privacy"] += [attack_histories(ordered)]
        checks["fidelity"] += compare_histories(ordered, clock, rng)
        courses = trace_courses(ordered, clock, least)
    options = {
        "target": target,
        "person": person,
        "order_by": order_by,
        "sensitive": sensitive,
        "column_types": column_types,
        "target_type": target_type,
        "min_count": min_count,
    }
    return Report(
        [_summarize(modelled, name, own) for name, own in checks.items()],
        {role: len(getattr(tables, role)) for role in given},
        dict(zip(("real", "holdout"), tables.n_people, strict=True)),
        _notes(reading, clock, detection=checks["fidelity"][0]),
        coefficients,
        count_for_plots(tables, least, rng),
        least,
        Record(__version__, seed, {k: repr(v) for k, v in options.items()}, _treatments(reading)),
        rules,
        courses,
    )


def _find_clock(reading: Reading, order_by: Hashable) -> int | None:
    """Return the column that orders people's rows, if the tables have whole histories."""
    tables, real = reading.tables, reading.frames["real"]
    names = [column.name for column in tables.columns]
    name = find_clock(real, Owners(tables.real_people), order_by, set(real) - set(names))
    if name is not None and name not in names:
        raise ValueError(f"order_by names {name!r}, which is read as an id. Declare its type.")
    is_keyed = all(own in reading.frames["synthetic"] for own in reading.person)
    return None if name is None or not is_keyed or reading.is_split_by_rows else names.index(name)


def _find_sensitive(reading: Reading, name: Hashable) -> int:
    names = [column.name for column in reading.tables.columns]
    if not is_hashable(name):
        raise ValueError(f"sensitive must be the name of one column; got {type(name).__name__}.")
    if name in reading.ids:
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
    unit = "rows" if tables.rows_each == 1 else "people"
    if not has_enough_people(tables):
        summary += (
            f": too few {unit} to tell. It takes {MIN_PEOPLE} training and held-out {unit} each"
        )
    elif titles := [check.title for check in doubts if not check.finding]:
        summary += f": too few {unit} to tell ({'; '.join(titles)})"
    return Section(name, status, summary + ".", checks)


def _treatments(reading: Reading) -> dict[str, str]:
    """Say what the audit did with each column."""
    found = {name: f"{reason}: searched for real values" for name, reason in reading.ids.items()}
    for column in reading.tables.columns:
        kind = (
            "categories" if column.levels is not None else "dates" if column.is_date else "numbers"
        )
        found[column.name] = f"compared as {kind}" + ", and part of the person key" * (
            column.name in reading.person
        )
    found |= dict.fromkeys(reading.extra, "only in the synthetic table: searched for real ids")
    return {str(name): found[name] for name in [*reading.frames["real"], *reading.extra]}


def _notes(reading: Reading, clock: int | None, detection: Check) -> list[str]:
    tables = reading.tables
    notes = ["Each row counts as one person. If people have several, name their key as person."]
    if reading.person:
        notes = [
            f"People are told apart by {', '.join(map(repr, reading.person))}: "
            f"{tables.n_people[0]:,} training and {tables.n_people[1]:,} held-out people. If these "
            "are not people, set person."
        ]
    if clock is not None:
        notes.append(
            f"A person's rows are a history in the order of {tables.columns[clock].name!r}."
        )
    if reading.n_shared and not reading.is_split_by_rows:
        notes.append(f"{reading.n_shared:,} of the held-out people have training rows too.")
    if tables.target is not None:
        kind = f"{len(classes(tables))} classes" if tables.has_classes else "a quantity"
        notes.append(f"The target {tables.columns[tables.target].name!r} is read as {kind}.")
    if reading.ids:
        names = ", ".join(map(repr, reading.ids))
        notes.append(f"Read as ids, and left out of distances, models and plots: {names}.")
    if extra := [repr(name) for name in reading.extra if not isinstance(name, IndexLevel)]:
        notes.append(f"Only in the synthetic table, and not compared: {', '.join(extra)}.")
    if (n := len(tables.columns)) > QUALITY_COLUMNS:
        notes.append(f"SDMetrics' quality score covers a random {QUALITY_COLUMNS} of {n} columns.")
    if n > MAX_COLUMNS:
        notes.append(
            f"The plots cover the {MAX_COLUMNS} columns that differ most, or are the target."
        )
    if detection.baseline > 0.7 and has_enough_people(tables):
        notes.append(
            f"The held-out rows differ from the training rows (AUC {detection.baseline:.2f}), "
            "which can look like a leak or hide a flaw. Split the rows at random."
        )
    return notes
