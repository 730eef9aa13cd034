"""The utility and fidelity checks: what models and SDMetrics make of the synthetic table."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabpfgen._arrays import Floats
from tabpfgen.evaluation import models
from tabpfgen.evaluation.checks import Check, explain, judge
from tabpfgen.evaluation.scores import score, score_error
from tabpfgen.evaluation.tables import Tables, take

_MODEL_CELLS, _MODEL_ROWS = 1_000_000, (2000, 20_000)
_DETECTION_CELLS, _DETECTION_ROWS = 60_000, (500, 5000)
_SDMETRICS_ROWS = 5000
# The quality report's time grows with the square of the columns.
QUALITY_COLUMNS = 20

_DETECTION = Check(
    "detection_auc",
    "Detection AUC",
    "How well XGBoost tells synthetic rows from held-out rows, beside training rows from "
    "held-out rows. 0.5 is ideal.",
)
_QUALITY = Check(
    "quality",
    "SDMetrics quality",
    "How alike the columns and their pairs are to the training rows', beside as many held-out "
    "rows. 1 is ideal.",
)
_DIAGNOSTIC = Check(
    "diagnostic",
    "SDMetrics diagnostic",
    "Data validity: cells within the training rows' ranges and categories, beside as many "
    "held-out rows. 1 is ideal.",
)


def model_rows(tables: Tables) -> int:
    """Return the most rows that a model of the target is trained or tested on."""
    n_models = len(models.classes(tables)) - 1 if tables.has_classes else 1
    return int(np.clip(_MODEL_CELLS / len(tables.space.owners) / n_models, *_MODEL_ROWS))


def check_utility(tables: Tables, rng: np.random.Generator) -> list[Check]:
    """Train XGBoost on the synthetic and on the real rows, and test both on the held-out rows."""
    metric, bounds = _metric(tables)
    check = Check(
        "xgboost",
        f"XGBoost {metric}",
        "Trained on synthetic rows, beside trained on real rows. Both are tested on held-out rows.",
    )
    if tables.target is None or not len(tables.holdout):
        return [check]
    n = model_rows(tables)
    test = take(tables.holdout, n, rng)
    (y, made), (_, real) = (
        models.xgboost_predictions(tables, take(rows, n, rng), test, 0)
        for rows in (tables.synthetic, tables.real)
    )
    value, baseline = score(y, made), score(y, real)
    status = judge(
        tables, baseline - value, _by_people(tables, score_error(y, made, rng, real)), bounds
    )
    finding = f"XGBoost's {metric} falls from {baseline:.3f} to {value:.3f}."
    return [explain(replace(check, value=value, baseline=baseline, status=status), finding)]


def check_fidelity(tables: Tables, rng: np.random.Generator) -> list[Check]:
    """Compare the synthetic table with the real one, beside what held-out rows score."""
    linear = [] if tables.target is None else [_check_linear(tables, rng)]
    return [_check_detection(tables, rng), *_check_sdmetrics(tables, rng), *linear]


def _by_people(tables: Tables, error: float) -> float:
    """Widen a standard error, since all of a person's rows may tell no more than one of them."""
    return float(error * np.sqrt(tables.rows_each))


def _metric(tables: Tables) -> tuple[str, tuple[float, float]]:
    if tables.target is None:
        return "score", (0, 0)
    return ("AUC", (0.03, 0.10)) if tables.has_classes else ("R²", (0.06, 0.20))


def _check_detection(tables: Tables, rng: np.random.Generator) -> Check:
    if not len(tables.holdout):
        return _DETECTION
    n = int(np.clip(_DETECTION_CELLS / len(tables.space.owners), *_DETECTION_ROWS))
    value, error = models.detection(tables, tables.synthetic, n, rng)
    baseline = models.detection(tables, tables.real, n, rng).value
    status = judge(tables, value - np.fmax(baseline, 0.5), _by_people(tables, error), (0.2, 0.3))
    return explain(
        replace(_DETECTION, value=value, baseline=baseline, status=status),
        f"XGBoost tells synthetic rows from real ones (AUC {value:.2f}; 0.50 is ideal).",
    )


def _check_linear(tables: Tables, rng: np.random.Generator) -> Check:
    metric, bounds = _metric(tables)
    n = min(model_rows(tables), len(tables.real), len(tables.synthetic))

    def measure(rows: Floats) -> tuple[float, float]:
        y, predicted = models.linear_predictions(tables, take(rows, n, rng), rng)
        return score(y, predicted), score_error(y, predicted, rng)

    (value, own_error), (baseline, error) = measure(tables.synthetic), measure(tables.real)
    status = judge(
        tables, abs(value - baseline), _by_people(tables, np.hypot(own_error, error)), bounds
    )
    if status == "unclear" and not len(tables.holdout):
        status = "info"
    meaning = (
        "Cross-validated inside the synthetic table, beside inside as many real rows. Higher "
        "means exaggerated relations, lower means lost ones."
    )
    return explain(
        Check("linear_score", f"Linear model {metric}", meaning, value, baseline, status),
        f"Relations to the target are {'exaggerated' if value > baseline else 'weakened'}: a "
        f"linear model's {metric} is {value:.3f}, against {baseline:.3f} in the real table.",
    )


def _check_sdmetrics(tables: Tables, rng: np.random.Generator) -> list[Check]:
    # Both scores rise with the number of rows, so each table gives the same number.
    n = min(_SDMETRICS_ROWS, len(tables.synthetic), len(tables.holdout) or _SDMETRICS_ROWS)
    real, order = take(tables.real, _SDMETRICS_ROWS, rng), rng.permutation(len(tables.columns))
    chosen = sorted(order.tolist(), key=lambda j: j != tables.target)[:QUALITY_COLUMNS]
    values, baselines = (
        _run_sdmetrics(tables, real, take(rows, n, rng), chosen) if len(rows) else (np.nan, np.nan)
        for rows in (tables.synthetic, tables.holdout)
    )
    # About the noise of a single column's score; an average of columns has less.
    errors = np.array([0.4, 0.15]) / np.sqrt(min(n, len(real)))
    checks = []
    for check, value, baseline, error in zip(
        (_QUALITY, _DIAGNOSTIC), values, baselines, errors, strict=True
    ):
        status = judge(tables, baseline - value, _by_people(tables, error), (0.05, 0.12))
        status = status if len(tables.holdout) else "info"
        finding = f"{check.title} is {value:.2f}, against {baseline:.2f} for held-out rows."
        checks.append(
            explain(replace(check, value=value, baseline=baseline, status=status), finding)
        )
    return checks


def _run_sdmetrics(
    tables: Tables, real: Floats, rows: Floats, chosen: list[int]
) -> tuple[float, float]:
    """Return the quality score of the chosen columns, and the data validity of all."""
    from sdmetrics.reports import DiagnosticReport, QualityReport

    def run(report: Any, real: Floats, columns: list[int]) -> Any:
        is_text = {f"c{j}": tables.columns[j].levels is not None for j in columns}
        types = {n: {"sdtype": "categorical" if t else "numerical"} for n, t in is_text.items()}
        frames = (pd.DataFrame(x[:, columns], columns=list(is_text)) for x in (real, rows))
        metadata = {"tables": {"table": {"columns": types}}}
        report.generate(*({"table": frame} for frame in frames), metadata, verbose=False)
        return report

    with warnings.catch_warnings():
        # The reports warn of every constant column, under names that are not the user's.
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("ignore", category)
        quality = run(QualityReport(), real, chosen).get_score()
        diagnostic = run(DiagnosticReport(), tables.real, list(range(len(tables.columns))))
        # Its other half, the structure, is the same in any tables that have been aligned.
        validity = diagnostic.get_properties().set_index("Property").Score["Data Validity"]
    return float(quality), float(validity)
