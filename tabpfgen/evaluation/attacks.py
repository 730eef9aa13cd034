"""Attacks that try to learn about the training rows from a synthetic table."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.metrics import roc_curve

from tabpfgen._arrays import Bools, Floats, nearest, seeded
from tabpfgen.evaluation.scores import Estimate, auc
from tabpfgen.evaluation.tables import Tables

FALSE_POSITIVES = 0.01
# A near-copy is this much nearer to a real row than any different real row is.
NEAR = 0.2
# A guessed quantity is right when no more than this share of real rows lies between.
CLOSE_GUESS = 0.05
_MAX_PARTS = 5


class Membership(NamedTuple):
    """How well training rows are told from held-out ones: AUC, and recall at 1% false positives."""

    auc: float
    recall: float
    auc_error: float


def membership(tables: Tables) -> Membership:
    """Tell training rows from held-out rows by the distance to the nearest synthetic row."""
    rows = np.vstack([tables.real, tables.holdout])
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    return rank_members(_is_member(tables), gaps)


def closer_to_train(tables: Tables, random_state: int = 0) -> float:
    """Return the share of synthetic rows nearer to a training row than to a held-out row."""
    return closer_share(tables, tables.synthetic, seeded(random_state)).value


def reference_attack_auc(tables: Tables, ridge: float = 1e-3) -> float:
    """Tell training rows from held-out rows by the log-density ratio of two Gaussians.

    One is fitted to the synthetic table, the other to the reference table.
    """
    if not len(tables.reference):
        raise ValueError("The reference attack needs a reference table.")
    points = tables.space.points(np.vstack([tables.real, tables.holdout]))
    own, other = (
        _log_density(points, tables.space.points(rows), ridge)
        for rows in (tables.synthetic, tables.reference)
    )
    return auc(_is_member(tables), own - other).value


def rank_members(is_member: Bools, gaps: Floats) -> Membership:
    """Score the attack that takes the rows with the smallest gaps for members."""
    false, true, _ = roc_curve(is_member, -gaps, drop_intermediate=False)
    found = auc(is_member, -gaps)
    # Between two thresholds the attacker picks among tied rows at random.
    return Membership(found.value, float(np.interp(FALSE_POSITIVES, false, true)), found.error)


def closer_share(tables: Tables, queries: Floats, rng: np.random.Generator) -> Estimate:
    """Compare training and held-out sets of equal size, ties counting half.

    The larger set is cut into parts of the smaller one's size, and their results are averaged.
    """
    _is_member(tables)
    small, large = sorted([tables.holdout, tables.real], key=len)
    n, order = len(small), rng.permutation(len(large))
    gaps, places = tables.space.nearest(queries, small)
    shares, errors = [], []
    for part in range(min(-(-len(large) // n), _MAX_PARTS)):
        rows = large[order.take(range(part * n, (part + 1) * n), mode="wrap")]
        rival_gaps, rivals = tables.space.nearest(queries, rows)
        shares.append(np.mean((rival_gaps < gaps) + (rival_gaps == gaps) / 2))
        # The queries around one real row all follow the side on which the split put that row.
        winners = np.where(rival_gaps < gaps, rivals + n, places)[rival_gaps != gaps]
        errors.append(np.linalg.norm(np.bincount(winners)) / (2 * len(queries)))
    share = float(np.mean(shares))
    return Estimate(share if large is tables.real else 1 - share, float(np.mean(errors)))


def is_near_copied(tables: Tables, rows: Floats, gaps: Floats) -> Bools:
    """Whether each real row has a near-copy, given its gap to the nearest synthetic row."""
    everyone = np.vstack([tables.real, tables.holdout])
    return gaps <= NEAR * tables.space.nearest(rows, everyone, other=True)[0]


def is_guessed(tables: Tables, rows: Floats, column: int) -> Bools:
    """Whether each row's cell is that of the synthetic row nearest in the other columns."""
    known = tables.synthetic[~np.isnan(tables.synthetic[:, column])]
    if not len(known):
        return np.zeros(len(rows), dtype=bool)
    hidden = np.arange(rows.shape[1]) == column
    _, places = tables.space.nearest(*(np.where(hidden, np.nan, x) for x in (rows, known)))
    truth, guess = rows[:, column], known[places, column]
    if tables.columns[column].levels is not None:
        return truth == guess
    values = np.r_[tables.real[:, column], tables.holdout[:, column]]
    values = np.sort(values[~np.isnan(values)])
    # A guess stands for the real value nearest to it, so that 0.001 for 0 is right.
    guess = nearest(values, guess)
    ranks = [
        values.searchsorted(v, "left") + values.searchsorted(v, "right") for v in (truth, guess)
    ]
    return np.abs(ranks[0] - ranks[1]) / 2 <= CLOSE_GUESS * len(values)


def _is_member(tables: Tables) -> Bools:
    """Mark the training rows among the training rows followed by the held-out rows."""
    if not len(tables.holdout):
        raise ValueError("This measure needs held-out rows. Give a holdout table.")
    return np.arange(len(tables.real) + len(tables.holdout)) < len(tables.real)


def _log_density(points: Floats, sample: Floats, ridge: float) -> Floats:
    """Return the log-density, less a constant, of a Gaussian fitted to the sample."""
    centred = sample - sample.mean(0)
    root = np.linalg.cholesky(centred.T @ centred / len(sample) + ridge * np.eye(sample.shape[1]))
    return -np.square(solve_triangular(root, (points - sample.mean(0)).T, lower=True)).sum(0) / 2
