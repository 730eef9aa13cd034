"""What models learn from a table: XGBoost's score, a linear model's, and detection."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabpfgen._arrays import Floats, Ints, seeded
from tabpfgen._learners import fit_quietly
from tabpfgen.evaluation.scores import Estimate, auc, score
from tabpfgen.evaluation.space import row_keys
from tabpfgen.evaluation.tables import Tables, take

_FOLDS = 5


def xgboost_score(tables: Tables, rows: Floats, random_state: int = 0) -> float:
    """Return the held-out AUC or R² of XGBoost trained on `tables.synthetic` or `tables.real`."""
    return score(*xgboost_predictions(tables, rows, tables.holdout, random_state))


def linear_score(tables: Tables, rows: Floats, random_state: int = 0) -> float:
    """Return a linear model's cross-validated AUC or R² inside one of the tables."""
    return score(*linear_predictions(tables, rows, seeded(random_state)))


def detection_auc(tables: Tables, rows: Floats, random_state: int = 0) -> float:
    """Return the cross-validated AUC of XGBoost telling these rows from as many held-out ones."""
    return detection(tables, rows, len(rows), seeded(random_state)).value


def xgboost_predictions(
    tables: Tables, train: Floats, test: Floats, seed: int
) -> tuple[Floats, Floats]:
    """Return the test rows' target, and what XGBoost makes of it after seeing the training rows."""
    from xgboost import XGBClassifier, XGBRegressor

    (train, y), (test, truth) = labelled(tables, train), labelled(tables, test)
    x, x_test = (tables.space.for_trees(rows, tables.target) for rows in (train, test))
    model = (XGBClassifier if tables.has_classes else XGBRegressor)(random_state=seed)
    return truth, _predict(tables, model, x, y, x_test)


def linear_predictions(
    tables: Tables, rows: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the rows' target, and a linear model's prediction of it from the other folds."""
    rows, y = labelled(tables, rows)
    x = tables.space.points(rows)[:, tables.space.owners != tables.target]
    # Dealing out the rows in the target's order gives every fold its share of each class.
    folds = np.lexsort((rng.random(len(y)), y)).argsort() % _FOLDS
    model = make_pipeline(StandardScaler(), _linear_model(tables))
    predicted = _no_knowledge(tables, len(y))
    for test in (folds == fold for fold in np.unique(folds)):
        predicted[test] = _predict(tables, model, x[~test], y[~test], x[test])
    return y, predicted


def linear_coefficients(tables: Tables, rows: Floats) -> Floats:
    """Return a coefficient for each class and coordinate, on a scale that all the tables share.

    A quantity has one row. So do two classes: that of the later one.
    """
    rows, y = labelled(tables, rows)
    x = tables.space.points(rows) * (tables.space.owners != tables.target)
    found = np.zeros((len(classes(tables)) + 1 if tables.has_classes else 1, x.shape[1]))
    if len(seen := np.unique(y)) > 1:
        fitted = fit_quietly(_linear_model(tables), x, y).coef_
        if not tables.has_classes:
            return fitted[None]
        found[seen.astype(int)] = np.vstack([-fitted, fitted]) / 2 if len(seen) == 2 else fitted
    if not tables.has_classes:
        return found
    return found[[1]] - found[[0]] if len(found) == 3 else found[:-1]


def detection(tables: Tables, rows: Floats, n: int, rng: np.random.Generator) -> Estimate:
    """Tell at most n of these rows from as many held-out ones, with equal rows in one fold.

    So are the rows of one person, if people have several.
    """
    from xgboost import XGBClassifier

    n = min(n, len(rows), len(tables.holdout))
    own, held = (take(np.arange(len(side)), n, rng) for side in (rows, tables.holdout))
    both = np.vstack([rows[own], tables.holdout[held]])
    x, y = tables.space.for_trees(both), np.arange(2 * n) < n
    keys = row_keys(both)
    if tables.rows_each > 1:
        people = tables.real_people if rows is tables.real else tables.synthetic_people
        keys = np.r_[-1 - people[own], tables.holdout_people[held]]
    distinct, groups = np.unique(keys, return_inverse=True)
    folds = rng.permutation(len(distinct))[groups] % _FOLDS
    found = [
        auc(y[test], XGBClassifier().fit(x[~test], y[~test]).predict_proba(x[test])[:, 1])
        for test in (folds == fold for fold in range(_FOLDS))
        if len(set(y[test])) == len(set(y[~test])) == 2
    ]
    if not found:
        return Estimate(np.nan, np.nan)
    values, errors = np.array(found).T
    # The folds train on each other's rows, which can double the variance of their mean.
    return Estimate(float(values.mean()), float(np.sqrt(2 * np.square(errors).sum()) / len(found)))


def classes(tables: Tables) -> Ints:
    """Return the codes of the classes that real rows have, held-out or not."""
    return tables.space.numbers.levels[_target(tables)].to_numpy(dtype=int)


def labelled(tables: Tables, rows: Floats) -> tuple[Floats, Floats]:
    """Return the rows that have a target, and that target.

    A quantity is standardized. Classes are numbered as in `classes`, all others as one more.
    """
    j, numbers = _target(tables), tables.space.numbers
    rows = rows[~np.isnan(rows[:, j])]
    if not tables.has_classes:
        return rows, tables.space.points(rows)[:, numbers.scalar.index(j)]
    places = numbers.levels[j].get_indexer(rows[:, j].astype(object))
    return rows, np.where(places < 0, len(numbers.levels[j]), places).astype(float)


def _target(tables: Tables) -> int:
    if tables.target is None:
        raise ValueError("This measure needs a target. Name its column.")
    return tables.target


def _linear_model(tables: Tables) -> Any:
    return LogisticRegression(max_iter=500) if tables.has_classes else Ridge()


def _no_knowledge(tables: Tables, n: int) -> Floats:
    return np.zeros((n, len(classes(tables)) + 1) if tables.has_classes else n)


def _predict(tables: Tables, model: Any, x: Floats, y: Floats, x_test: Floats) -> Floats:
    """Fit and predict. A class that the training rows lack gets a probability of 0."""
    predicted = _no_knowledge(tables, len(x_test))
    seen, codes = np.unique(y, return_inverse=True)
    if not x.size or not len(x_test) or (tables.has_classes and len(seen) < 2):
        return predicted
    if not tables.has_classes:
        return fit_quietly(model, x, y).predict(x_test)
    predicted[:, seen.astype(int)] = fit_quietly(model, x, codes).predict_proba(x_test)
    return predicted
