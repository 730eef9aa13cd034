"""Whole histories compared and attacked: lengths, gaps, persistence, and their course."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp, rankdata

from tabpfgen._arrays import Floats, Ints
from tabpfgen.evaluation import attacks, models
from tabpfgen.evaluation.checks import Check, explain, judge
from tabpfgen.evaluation.reading import Reading
from tabpfgen.evaluation.tables import Tables
from tabpfgen.table.order import in_order
from tabpfgen.table.owners import Owners

# More people would tell no more, and take longer.
_DETECTED_PEOPLE, _ATTACKED_PEOPLE = 3000, 10_000
# A plot has this many groups of people, and there are this many plots, of at most so many turns.
_GROUPS, _PLOTS, _TURNS = 4, 6, 50

_ATTACK = Check(
    "history_membership_auc",
    "Membership AUC by history",
    "How well the distance to the nearest synthetic history tells training from held-out people. "
    "A history is its length, and its mean, first and last row.",
)
_DETECTION = Check(
    "history_detection_auc",
    "Detection AUC by history",
    "How well XGBoost tells synthetic from held-out people by the length of their history, its "
    "mean, first and last row, and how much it changes, beside training people. 0.5 is ideal.",
)
_LENGTHS = Check(
    "history_lengths",
    "Rows for each person",
    "The Kolmogorov-Smirnov distance from the training people's numbers of rows, beside that of "
    "held-out people. 0 is ideal.",
)
_GAPS = Check(
    "history_gaps",
    "Gaps between rows",
    "The same distance for the time from each row to the person's next.",
)
_PERSISTENCE = Check(
    "persistence",
    "Persistence",
    "The largest error in a number's rank correlation with the row before, or in how often a "
    "category stays the same, beside that of held-out people. 0 is ideal.",
)


@dataclass(frozen=True)
class Course:
    """A number's mean in each turn, for groups of people who start alike. A hidden one is NaN."""

    name: str
    real: Floats
    synthetic: Floats


def sort_histories(reading: Reading, clock: int) -> Tables:
    """Return the tables with each person's rows in the order of a column."""
    tables, name = reading.tables, reading.tables.columns[clock].name
    for role, frame in reading.frames.items():
        people = getattr(tables, f"{role}_people")
        order = in_order(frame[name], Owners(people))
        ordered = {role: getattr(tables, role)[order], f"{role}_people": people[order]}
        tables = replace(tables, **ordered)
    return tables


def attack_histories(tables: Tables) -> Check:
    """Look for the training people among the synthetic histories."""
    if not len(tables.holdout):
        return _ATTACK
    auc, _, error = attacks.history_membership(tables, _ATTACKED_PEOPLE)
    status = judge(tables, auc - 0.5, error, (0.03, 0.10))
    return explain(
        replace(_ATTACK, value=auc, baseline=0.5, status=status),
        f"Whole histories tell who was in the training table (AUC {auc:.2f}; chance gives 0.50).",
    )


def compare_histories(tables: Tables, clock: int, rng: np.random.Generator) -> list[Check]:
    """Compare the synthetic histories with the real ones, beside what held-out people score."""
    sides = [(tables.real, tables.real_people), (tables.synthetic, tables.synthetic_people)]
    sides += [(tables.holdout, tables.holdout_people)] * bool(len(tables.holdout))
    owners = [Owners(people) for _, people in sides]
    pairs = [
        (x[own.before[own.turns > 0]], x[own.turns > 0])
        for (x, _), own in zip(sides, owners, strict=True)
    ]
    lengths = [_distance(owners[0].sizes, own.sizes) for own in owners[1:]]
    real, *others = ((later - earlier)[:, clock].round(6) for earlier, later in pairs)
    gaps = [_distance(real, own) for own in others]
    real, *others = (_persistence(tables, *pair) for pair in pairs)
    errors = [np.nan_to_num(np.abs(own - real)) for own in others]
    j = int(errors[0].argmax())
    worst = f"{tables.columns[j].name!r} has a persistence of {others[0][j]:.2f} from row to row"
    return [
        _judge(tables, _LENGTHS, lengths, "People have other numbers of rows than the real ones."),
        _judge(tables, _GAPS, gaps, "The gaps between a person's rows differ from the real ones."),
        _judge(
            tables, _PERSISTENCE, [float(e.max()) for e in errors], f"{worst}, not {real[j]:.2f}."
        ),
        _check_detection(tables, rng),
    ]


def trace_courses(tables: Tables, clock: int, min_count: int) -> list[Course]:
    """Follow the target and the first numbers that change. No real history is shown by itself."""
    real, made = Owners(tables.real_people), Owners(tables.synthetic_people)
    numbers = [
        j
        for j, column in enumerate(tables.columns)
        if column.levels is None and not column.is_date and j != clock
        if not real.is_personal(pd.factorize(tables.real[:, j])[0])
    ]
    return [
        Course(
            str(tables.columns[j].name),
            _course(tables.real[:, j], real, min_count),
            _course(tables.synthetic[:, j], made, min_count),
        )
        for j in sorted(numbers, key=lambda j: j != tables.target)[:_PLOTS]
    ]


def _course(values: Floats, people: Owners, min_count: int) -> Floats:
    starts = pd.Series(values).groupby(people.of_rows).first().rank(pct=True).to_numpy()
    groups = np.ceil(starts * _GROUPS)[people.of_rows] - 1
    cells = pd.Series(values).groupby([groups, people.turns]).agg(["mean", "count"])
    means = cells["mean"].where(cells["count"] >= min_count).unstack()
    return means.reindex(index=range(_GROUPS), columns=range(_TURNS)).to_numpy(float)


def _distance(one: Floats | Ints, other: Floats | Ints) -> float:
    one, other = (own[~np.isnan(own)] for own in (one, other))
    return float(ks_2samp(one, other, method="asymp").statistic) if len(one) and len(other) else 1


def _persistence(tables: Tables, earlier: Floats, later: Floats) -> Floats:
    """Return each number's rank correlation with the row before, and how often a category stays."""
    found = np.zeros(len(tables.columns))
    for j, column in enumerate(tables.columns):
        known = ~np.isnan(earlier[:, j] + later[:, j])
        old, new = earlier[known, j], later[known, j]
        if len(old) and column.levels is None and np.ptp(old) and np.ptp(new):
            found[j] = np.corrcoef(rankdata(old), rankdata(new))[0, 1]
        elif len(old):
            found[j] = (old == new).mean()
    return found


def _judge(tables: Tables, check: Check, figures: list[float], finding: str) -> Check:
    """Judge the synthetic people's distance by that of the held-out people, if there are any."""
    if len(figures) == 1:
        return replace(check, value=float(figures[0]), status="info")
    value, baseline = map(float, figures)
    error = 0.5 / np.sqrt(min(*tables.n_people, len(np.unique(tables.synthetic_people))))
    status = judge(tables, value - baseline, error, (0.1, 0.2))
    return explain(replace(check, value=value, baseline=baseline, status=status), finding)


def _check_detection(tables: Tables, rng: np.random.Generator) -> Check:
    if not len(tables.holdout):
        return _DETECTION
    people = attacks.by_histories(tables, with_changes=True)
    value, error = models.detection(people, people.synthetic, _DETECTED_PEOPLE, rng)
    baseline = models.detection(people, people.real, _DETECTED_PEOPLE, rng).value
    status = judge(tables, value - np.fmax(baseline, 0.5), error, (0.2, 0.3))
    return explain(
        replace(_DETECTION, value=value, baseline=baseline, status=status),
        f"XGBoost tells synthetic histories from real ones (AUC {value:.2f}; 0.50 is ideal).",
    )
