"""Attacks that try to learn about the training people from a synthetic table.

A person's score is the mean over their rows, so figures and their errors count people.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.metrics import roc_curve

from tabpfgen._arrays import Bools, Floats, Ints, nearest, seeded
from tabpfgen.evaluation.scores import Estimate, auc
from tabpfgen.evaluation.space import Space
from tabpfgen.evaluation.tables import Column, Tables, take
from tabpfgen.table.owners import Owners

FALSE_POSITIVES = 0.01
# A near-copy is this much nearer to a real row than any different row of another person is.
NEAR = 0.2
# A guessed quantity is right when no more than this share of real rows lies between.
CLOSE_GUESS = 0.05
_MAX_PARTS = 5
_MAX_CONDITIONS = 12


class Membership(NamedTuple):
    """How well training people are recognized: AUC, and recall at 1% false positives."""

    auc: float
    recall: float
    auc_error: float


def membership(tables: Tables) -> Membership:
    """Tell training from held-out people by their rows' distance to the nearest synthetic row."""
    gaps = tables.space.nearest(_rows(tables), tables.synthetic)[0]
    return rank_members(*by_person(tables, gaps))


def near_copies(tables: Tables) -> Estimate:
    """Return how much more of a training person's rows than of a held-out one's are near-copied."""
    rows = _rows(tables)
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    is_member, shares = by_person(tables, is_near_copied(tables, rows, gaps))
    error = shares.std() * np.sqrt(1 / is_member.sum() + 1 / (~is_member).sum())
    return Estimate(float(shares[is_member].mean() - shares[~is_member].mean()), float(error))


def closer_to_train(tables: Tables, random_state: int = 0) -> float:
    """Return the share of synthetic rows nearer to a training row than to a held-out row."""
    return closer_share(tables, tables.synthetic, seeded(random_state)).value


def reference_attack_auc(tables: Tables, ridge: float = 1e-3) -> float:
    """Tell training from held-out people by the log-density ratio of two Gaussians.

    One is fitted to the synthetic table, the other to the reference table.
    """
    if not len(tables.reference):
        raise ValueError("The reference attack needs a reference table.")
    points = tables.space.points(_rows(tables))
    own, other = (
        _log_density(points, tables.space.points(rows), ridge)
        for rows in (tables.synthetic, tables.reference)
    )
    return auc(*by_person(tables, own - other)).value


def history_membership(tables: Tables, n: int | None = None) -> Membership:
    """Tell training from held-out people by their history's distance to the nearest synthetic one.

    Of more than `n` people, only every so many are looked up.
    """
    people = by_histories(tables)
    rows = _rows(people)
    places = np.arange(0, len(rows), -(-len(rows) // (n or len(rows))))
    gaps = people.space.nearest(rows[places], people.synthetic)[0]
    return rank_members(places < len(people.real), gaps)


def by_histories(tables: Tables, *, with_changes: bool = False) -> Tables:
    """Return tables of one row each: a person's number of rows, and their mean, first and last.

    Each person's rows must be in order. `with_changes` adds how far they move from row to row.
    """

    def summarize(rows: Floats, people: Ints) -> Floats:
        x, owners = tables.space.points(rows), Owners(people)
        changes = [owners.means(np.abs(x - x[owners.before]))] if with_changes else []
        ends = x[owners.firsts], x[owners.lasts]
        return np.column_stack([owners.sizes, owners.means(x), *ends, *changes])

    real = summarize(tables.real, tables.real_people)
    holdout = summarize(tables.holdout, tables.holdout_people)
    made = summarize(tables.synthetic, tables.synthetic_people)
    columns = [Column(j) for j in range(real.shape[1])]
    space = Space(np.vstack([real, holdout]), ["numeric"] * len(columns))
    people = np.split(np.arange(len(real) + len(holdout)), [len(real)])
    return Tables(
        real,
        made,
        holdout,
        made[:0],
        columns,
        None,
        space,
        people[0],
        people[1],
        np.arange(len(made)),
    )


def by_person(
    tables: Tables, values: Floats | Bools, places: Ints | None = None
) -> tuple[Bools, Floats]:
    """Return whether each person is a training one, and the mean of their rows' values.

    The values are those of the training rows and then the held-out rows, or of these `places`.
    """
    is_member, codes = tables.number_sides(places)
    return is_member, np.bincount(codes, values) / np.bincount(codes)


def rank_members(is_member: Bools, gaps: Floats) -> Membership:
    """Score the attack that takes the people with the smallest gaps for members."""
    false, true, _ = roc_curve(is_member, -gaps, drop_intermediate=False)
    found = auc(is_member, -gaps)
    # Between two thresholds the attacker picks among tied people at random.
    return Membership(found.value, float(np.interp(FALSE_POSITIVES, false, true)), found.error)


def closer_share(tables: Tables, queries: Floats, rng: np.random.Generator) -> Estimate:
    """Compare equally many training and held-out people, ties counting half.

    The larger set is cut into parts of the smaller one's size, and their results are averaged.
    """
    _rows(tables)
    sides = [(tables.holdout, tables.holdout_people), (tables.real, tables.real_people)]
    sides = [(rows, np.unique(people, return_inverse=True)[1]) for rows, people in sides]
    (small, few), (large, many) = sorted(sides, key=lambda side: side[1].max())
    n, order = few.max() + 1, rng.permutation(many.max() + 1)
    gaps, places = tables.space.nearest(queries, small)
    shares, errors = [], []
    for part in range(min(-(-len(order) // n), _MAX_PARTS)):
        chosen = np.isin(many, order.take(range(part * n, (part + 1) * n), mode="wrap"))
        rival_gaps, rivals = tables.space.nearest(queries, large[chosen])
        shares.append(np.mean((rival_gaps < gaps) + (rival_gaps == gaps) / 2))
        # The queries around one person all follow the side on which the split put that person.
        winners = np.where(rival_gaps < gaps, many[chosen][rivals] + n, few[places])
        errors.append(np.linalg.norm(np.bincount(winners[rival_gaps != gaps])) / (2 * len(queries)))
    share = float(np.mean(shares))
    return Estimate(share if large is tables.real else 1 - share, float(np.mean(errors)))


def is_near_copied(tables: Tables, rows: Floats, gaps: Floats, places: Ints | None = None) -> Bools:
    """Whether each real row has a near-copy, given its gap to the nearest synthetic row.

    The rows are the training rows and then the held-out rows, or these `places` among them.
    """
    people = np.r_[tables.real_people, tables.holdout_people]
    own = people if places is None else people[places]
    return gaps <= NEAR * tables.space.nearest(rows, _rows(tables), people=(own, people))[0]


def is_guessed(tables: Tables, rows: Floats, column: int) -> Bools:
    """Whether each row's cell is that of the synthetic row nearest in the other columns."""
    known = tables.synthetic[~np.isnan(tables.synthetic[:, column])]
    if not len(known):
        return np.zeros(len(rows), dtype=bool)
    places = _nearest_without(tables, rows, known, np.arange(rows.shape[1]) == column)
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


def is_linked(tables: Tables, rows: Floats, rng: np.random.Generator) -> Bools:
    """Whether two halves of each row, cut by columns, are nearest to the same synthetic person.

    An attacker who holds the halves apart could then join them: the linkability attack of
    Anonymeter (Giomi et al., 2023), with one neighbour.
    """
    half = rng.permutation(rows.shape[1]) % 2 == 0
    one, other = (_nearest_without(tables, rows, tables.synthetic, own) for own in (half, ~half))
    return tables.synthetic_people[one] == tables.synthetic_people[other]


def single_out(tables: Tables, n_guesses: int, rng: np.random.Generator) -> Ints:
    """Return for each guess a real row of the only person who fits it, or else -1.

    A guess takes a synthetic row's cells, in random order, as conditions until no other synthetic
    person meets them: a category must be equal, and a number at least about as far from the
    median. This is the singling-out attack of Anonymeter (Giomi et al., 2023). The real rows are
    the training rows and then the held-out rows.
    """
    real, made = np.asfortranarray(_rows(tables)), np.asfortranarray(tables.synthetic)
    people = np.r_[tables.real_people, tables.holdout_people]
    medians = np.ma.median(np.ma.masked_invalid(made), axis=0).filled(0)

    def guess(row: Floats) -> int:
        rivals, suspects = np.arange(len(made)), np.arange(len(real))
        for j in rng.permutation(len(row))[:_MAX_CONDITIONS].tolist():
            own, cells = made[:, j][rivals], real[:, j][suspects]
            if np.isnan(row[j]):
                fits = np.isnan(own), np.isnan(cells)
            elif tables.columns[j].levels is not None:
                fits = own == row[j], cells == row[j]
            else:
                fits = _beyond(
                    *((row[j], own, cells) if row[j] > medians[j] else (-row[j], -own, -cells))
                )
            rivals, suspects = rivals[fits[0]], suspects[fits[1]]
            if _is_one_person(tables.synthetic_people, rivals):
                return int(suspects[0]) if _is_one_person(people, suspects) else -1
        return -1

    return np.array([guess(row) for row in take(tables.synthetic, n_guesses, rng)])


def _beyond(value: float, synthetic: Floats, real: Floats) -> tuple[Bools, Bools]:
    """Cut halfway to the next synthetic number below, so that a nudged copy finds its source."""
    cut = (value + np.where(synthetic < value, synthetic, -np.inf).max()) / 2
    return synthetic >= cut, real >= cut


def _is_one_person(people: Ints, rows: Ints) -> bool:
    return len(rows) > 0 and people[rows[0]] == people[rows[-1]] and np.ptp(people[rows]) == 0


def _nearest_without(tables: Tables, queries: Floats, rows: Floats, hidden: Bools) -> Ints:
    return tables.space.nearest(*(np.where(hidden, np.nan, x) for x in (queries, rows)))[1]


def _rows(tables: Tables) -> Floats:
    """Return the training rows followed by the held-out rows."""
    if not len(tables.holdout):
        raise ValueError("This measure needs held-out rows. Give a holdout table.")
    return np.vstack([tables.real, tables.holdout])


def _log_density(points: Floats, sample: Floats, ridge: float) -> Floats:
    """Return the log-density, less a constant, of a Gaussian fitted to the sample."""
    centred = sample - sample.mean(0)
    root = np.linalg.cholesky(centred.T @ centred / len(sample) + ridge * np.eye(sample.shape[1]))
    return -np.square(solve_triangular(root, (points - sample.mean(0)).T, lower=True)).sum(0) / 2
