"""A linear model's coefficients on each table: would an analyst draw the same conclusions?"""

from typing import NamedTuple

import numpy as np

from tabpfgen._arrays import Bools, Floats
from tabpfgen.evaluation.checks import Check
from tabpfgen.evaluation.fidelity import model_rows
from tabpfgen.evaluation.models import classes, linear_coefficients
from tabpfgen.evaluation.tables import Tables, take

_SHOWN = 12


class Coefficient(NamedTuple):
    """A term's coefficient on each table. `outcome` is the class that it speaks for, if any."""

    term: str
    outcome: str | None
    real: float
    synthetic: float
    holdout: float


def compare_coefficients(
    tables: Tables, min_count: int, rng: np.random.Generator
) -> tuple[list[Check], list[Coefficient]]:
    """Return how well all the coefficients agree, and those that matter most."""
    if tables.target is None or len(tables.columns) == 1:
        return [], []
    n = model_rows(tables)

    def fit(rows: Floats, n: int) -> Floats:
        return linear_coefficients(tables, take(rows, n, rng))

    real, synthetic = fit(tables.real, n), fit(tables.synthetic, n)
    holdout = fit(tables.holdout, n) if len(tables.holdout) else np.full_like(real, np.nan)
    # Agreement rises with the number of rows, so each table gives the same number.
    fewer = min(n, len(tables.synthetic), len(tables.holdout) or n)
    # Unweighted, the noisy coefficients of rare categories would drown the others.
    spread = tables.space.points(take(tables.real, n, rng)).std(0)
    value, baseline = (
        _cosine(spread * real, spread * (fit(rows, fewer) if len(rows) > fewer else fitted))
        for rows, fitted in ((tables.synthetic, synthetic), (tables.holdout, holdout))
    )
    meaning = (
        "Cosine between a linear model's standardized coefficients on the synthetic and on the "
        "training rows, beside as many held-out rows. 1 is ideal."
    )
    check = Check(
        "coefficient_agreement", "Coefficient agreement", meaning, value, baseline, "info"
    )

    terms, outcomes = _terms(tables, min_count), _outcomes(tables, tables.target, min_count)
    cells = [(i, j) for i in outcomes for j in terms]
    cells.sort(key=lambda cell: -spread[cell[1]] * max(abs(real[cell]), abs(synthetic[cell])))
    return [check], [
        Coefficient(terms[j], outcomes[i], *(float(c[i, j]) for c in (real, synthetic, holdout)))
        for i, j in cells[:_SHOWN]
    ]


def _cosine(a: Floats, b: Floats) -> float:
    size = np.linalg.norm(a) * np.linalg.norm(b)
    return float((a * b).sum() / size) if size else np.nan


def _count_people(tables: Tables, rows: Bools) -> int:
    return len(np.unique(tables.real_people[rows]))


def _terms(tables: Tables, min_count: int) -> dict[int, str]:
    """Name the coordinates that enough real people share, and enough do not."""
    space, terms = tables.space, {}
    for place, j in enumerate(space.owners[: space.n_plain]):
        column, cells = tables.columns[j], tables.real[:, j]
        is_known, name = ~np.isnan(cells), str(column.name)
        if j == tables.target or len(np.unique(cells[is_known])) < 2:
            continue
        if column.levels is None:
            groups = [cells != np.nanmedian(cells)]
        else:
            groups = [cells == space.codes[place], cells != space.codes[place]]
            name = f"{name} = {column.levels[int(space.codes[place])]}"
        if all(_count_people(tables, rows & is_known) >= min_count for rows in groups):
            terms[place] = name
    return terms


def _outcomes(tables: Tables, target: int, min_count: int) -> dict[int, str | None]:
    """Name the rows of coefficients, except those of classes with few real people."""
    levels = tables.columns[target].levels
    if levels is None:
        return {0: None}
    codes = classes(tables)
    is_common = [
        _count_people(tables, tables.real[:, target] == code) >= min_count for code in codes
    ]
    if len(codes) == 2:
        return {0: levels[codes[1]]} if all(is_common) else {}
    return {i: levels[code] for i, code in enumerate(codes) if is_common[i]}
