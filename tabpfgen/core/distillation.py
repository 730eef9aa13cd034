"""Targets for rows that a student will learn from: the teacher's, with little noise.

A drawn target would be as noisy as a real one, and a student would fit that noise all over again.

References
----------
Fakoor, Mueller, Erickson, Chaudhari and Smola, Fast, accurate, and simple models for tabular data
via augmented distillation, NeurIPS 2020.
"""

import numpy as np
from scipy.special import log_expit, log_softmax

from tabpfgen._arrays import Floats, Ints
from tabpfgen.core.labelling import even_out, fit_shares, is_ruled_out
from tabpfgen.core.learners import Trees
from tabpfgen.core.teacher import Teacher
from tabpfgen.proposals.rows import Rows
from tabpfgen.reduce.strata import members
from tabpfgen.table.labelled import LabelledTable

# The factor on the teacher's log-odds. Deep trees want a large one, and shallow ones a small one.
_SHARPNESS = 4.0
# Log-odds in favour of the class that a row was made for, which knows what the teacher has missed.
_LOYALTY = 1.0


def teach_classes(rows: Rows, groups: Ints, teacher: Teacher, rng: np.random.Generator) -> None:
    """Relabel rows in place. Each class keeps its count within each of the groups."""
    scores = _SHARPNESS * teacher.predict(teacher.inputs(rows))
    n_classes = scores.shape[1]
    scores += _LOYALTY * np.eye(n_classes)[rows.labels] - 99 * is_ruled_out(rows, teacher.real)
    scores += rng.gumbel(size=scores.shape)
    for own in filter(len, members(groups)):
        counts = np.bincount(rows.labels[own], minlength=n_classes)
        log_p = fit_shares(scores[own], counts)
        rows.labels[own] = even_out(log_p.argmax(1), log_p, counts)


def teach_mean(
    rows: Rows, table: LabelledTable, teacher: Teacher, rng: np.random.Generator
) -> None:
    """Set each row's quantity to the teacher's mean, in place."""
    if (pivot := teacher.pivot) is not None:
        ladder = teacher.design.ladders[pivot]
        means = teacher.predict(teacher.inputs(rows))[:, 0]
        places = np.interp(means, ladder, np.arange(len(ladder)))
        if not list(table.codec.scales.values())[pivot].is_open:
            # A rating can only be rounded, and chance keeps that unbiased.
            places = np.floor(places + rng.random(len(places)))
        rows.quantiles[:, pivot] = (places + 0.5) / len(ladder)


def log_chances(teacher: Teacher, rows: Rows) -> Floats:
    """Return the log of the chance that the teacher gives each row's own class."""
    log_p = log_softmax(teacher.predict(teacher.inputs(rows), n_contexts=1), axis=1)
    return log_p[np.arange(len(log_p)), rows.labels]


class Surrogate:
    """Boosted trees that have learnt `log_chances` on some rows, and give them far faster."""

    def __init__(self, teacher: Teacher, rows: Rows, rng: np.random.Generator) -> None:
        log_p = log_chances(teacher, rows).clip(max=-1e-4)
        self.trees = Trees(self._inputs(rows), log_p - np.log(-np.expm1(log_p)), False, rng, 100)

    def __call__(self, rows: Rows) -> Floats:
        """Return the log of the chance of each row's own class."""
        return log_expit(self.trees(self._inputs(rows))[:, 0])

    def _inputs(self, rows: Rows) -> Floats:
        return np.column_stack([rows.quantiles, rows.codes, rows.labels])
