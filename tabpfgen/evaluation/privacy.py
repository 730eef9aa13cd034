"""The privacy checks. Each asks whether training people fare worse than held-out people."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.evaluation import attacks
from tabpfgen.evaluation.checks import Check, compare, explain, fisher, judge, percent
from tabpfgen.evaluation.combinations import GROUPS, VALUES, check_values
from tabpfgen.evaluation.copies import check_exact_copies, check_ids, check_people
from tabpfgen.evaluation.reading import Reading
from tabpfgen.evaluation.space import is_among
from tabpfgen.evaluation.tables import Tables, take

# In long tables a sample of rows is looked up, but always among all the rows of the other table.
# Sampling both would thin out the pairs of a row and its copy.
_PAIRS, _QUERIES = 2e9, (2000, 20_000)
# Each singling-out guess reads every row, so long tables get fewer guesses.
_GUESS_ROWS, _GUESSES = 5e7, (300, 2000)

_NEAR = Check(
    "near_copies",
    "Rows with a near-copy",
    "Training rows with a synthetic row five times nearer than any different row of another "
    "person, beside held-out rows with one.",
    is_share=True,
)
_CLOSER = Check(
    "closer_to_train",
    "Closer to train",
    "Synthetic rows nearer to a training row than to a held-out row, for equally many people.",
    is_share=True,
)
_AUC = Check(
    "membership_auc",
    "Membership AUC",
    "How well the distance to the nearest synthetic row tells training from held-out people.",
)
_RECALL = Check(
    "membership_recall",
    "Membership recall",
    "Training people whom this attack names while it wrongly names 1% of held-out people.",
    is_share=True,
)
_SINGLING_OUT = Check(
    "singling_out",
    "Singling out",
    "Descriptions of one synthetic person that fit exactly one real person, a training one, beside "
    "those that fit one of as many held-out people.",
    is_share=True,
)
_LINKABILITY = Check(
    "linkability",
    "Linkability",
    "Training rows whose two halves, cut by columns, are nearest to the same synthetic person, "
    "beside held-out rows.",
    is_share=True,
)
_SHARED = Check(
    "shared_people",
    "Held-out people in training",
    "Held-out people who have training rows too, and so are no control.",
    baseline=0.0,
    status="unclear",
    is_share=True,
)


def check_privacy(reading: Reading, sensitive: int | None, rng: np.random.Generator) -> list[Check]:
    """Run the checks that the tables allow, and list the others as not assessed."""
    tables, people = reading.tables, check_people(reading)
    if reading.is_split_by_rows:
        people.append(_report_shared(reading))
        # Such a holdout can still show that single rows were memorized.
        tables = tables.by_rows()
    copies = [check_exact_copies(tables), *check_ids(reading), *people]
    longest = max(len(tables.real) + len(tables.holdout), len(tables.synthetic))
    n = int(np.clip(_PAIRS / longest / max(len(tables.space.owners) / 50, 1), *_QUERIES))
    disclosure = [] if sensitive is None else [_check_disclosure(tables, sensitive, n, rng)]
    if not len(tables.holdout):
        unassessed = [VALUES, GROUPS, _NEAR, _CLOSER, _AUC, _RECALL, _SINGLING_OUT, _LINKABILITY]
        return [*copies, *unassessed, *disclosure]
    rows, places = _draw(tables, n, rng)
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    is_near = attacks.is_near_copied(tables, rows, gaps, places)
    return [
        *copies,
        *check_values(tables, reading.released, rng),
        _check_near_copies(tables, *attacks.by_person(tables, is_near, places)),
        _check_closer(tables, n, rng),
        *_check_membership(tables, *attacks.by_person(tables, gaps, places)),
        _check_singling_out(tables, int(np.clip(_GUESS_ROWS / longest, *_GUESSES)), rng),
        _check_linkability(tables, rng),
        *disclosure,
    ]


def _report_shared(reading: Reading) -> Check:
    shared, held = reading.n_shared, reading.tables.n_people[1]
    finding = (
        f"The holdout shares people with the training rows ({shared:,} of its {held:,}), so the "
        "attacks could compare only rows. Hold out whole people."
    )
    return replace(_SHARED, value=shared / held, finding=finding)


def _draw(
    tables: Tables, n: int, rng: np.random.Generator, column: int | None = None
) -> tuple[Floats, Ints]:
    """Return about n rows of each side, all with a cell in `column`, and their places.

    They are spread over as many people as possible, with the same cap for each on both sides.
    """
    rows = np.vstack([tables.real, tables.holdout])
    places = rng.permutation(len(rows))
    if column is not None:
        places = places[~np.isnan(rows[places, column])]
    is_member, people = tables.number_sides(places)
    chosen = np.concatenate(
        [take(np.flatnonzero(side), n, rng) for side in (is_member, ~is_member)]
    )
    cap = len(rows) if len(rows) <= 2 * n else max(n // max(tables.n_people), 1)
    turns = pd.Series(people).groupby(people).cumcount().to_numpy()
    places = places[np.isin(people, chosen) & (turns < cap)]
    return rows[places], places


def _check_near_copies(tables: Tables, is_member: Bools, shares: Floats) -> Check:
    check = compare(tables, _NEAR, is_member, shares, (0, 0.04))
    # A copy of the training and the held-out rows together would pass every comparison of the two.
    repeats = is_among(tables.holdout, tables.real).mean()
    by_chance = max(len(tables.synthetic) / len(tables.real), 1) * (repeats + attacks.NEAR)
    if check.status != "fail" and check.baseline > min(by_chance, 0.5 + repeats) + 0.4:
        finding = (
            f"{percent(check.baseline)} of held-out rows have a near-copy. If the generator saw "
            "them, they are no yardstick and the other privacy figures are void."
        )
        return replace(check, status="unclear", finding=finding)
    finding = (
        f"{percent(check.value)} of training rows have a near-copy, against "
        f"{percent(check.baseline)} of held-out rows."
    )
    if check.status == "unclear" and check.value > 2 * check.baseline + 0.02:
        return replace(check, finding=f"{finding} Hold out more rows to tell this from chance.")
    return explain(check, finding)


def _check_closer(tables: Tables, n: int, rng: np.random.Generator) -> Check:
    share, error = attacks.closer_share(tables, take(tables.synthetic, n, rng), rng)
    status = judge(tables, share - 0.5, error, (0.06, 0.15))
    return explain(
        replace(_CLOSER, value=share, baseline=0.5, status=status),
        f"{percent(share)} of synthetic rows are nearer to a training row than to a held-out row; "
        "chance gives 50%.",
    )


def _check_membership(tables: Tables, is_member: Bools, gaps: Floats) -> list[Check]:
    auc, recall, error = attacks.rank_members(is_member, gaps)
    status = judge(tables, auc - 0.5, error, (0.03, 0.10))
    by_auc = explain(
        replace(_AUC, value=auc, baseline=0.5, status=status),
        f"An attacker can tell who was in the training table (AUC {auc:.2f}; chance gives 0.50).",
    )
    n, m = int(is_member.sum()), int((~is_member).sum())
    allowed = int(attacks.FALSE_POSITIVES * m)
    # Few held-out people set a loose threshold, which lets more than 1% of anyone through.
    chance = (allowed + 1) / (m + 1)
    error = np.sqrt(chance * (1 - chance) * (1 / n + 1 / m))
    p = fisher((round(recall * n), allowed), (n, m))
    status = judge(tables, recall - chance, error, (0.02, 0.06), p)
    by_recall = explain(
        replace(_RECALL, value=recall, baseline=chance, status=status),
        f"An attacker can name {percent(recall)} of training people at 1% false positives.",
    )
    return [by_auc, by_recall]


def _check_singling_out(tables: Tables, n_guesses: int, rng: np.random.Generator) -> Check:
    found = attacks.single_out(tables, n_guesses, rng)
    is_member, people = tables.number_sides(found[found >= 0])
    (n, m), sizes = tables.n_people, np.bincount(people, minlength=len(is_member))
    # Each person adds the guesses that fit them, to whichever side the split put them on.
    # The figures are scaled to sides of equal size.
    scale = (n + m) / 2 / len(found)
    value, baseline = scale * sizes[is_member].sum() / n, scale * sizes[~is_member].sum() / m
    error = scale * np.linalg.norm(sizes) / np.sqrt(n * m)
    p = fisher((int(is_member.sum()), int((~is_member).sum())), (n, m))
    status = judge(tables, value - baseline, error, (0.05, 0.15), p)
    return explain(
        replace(_SINGLING_OUT, value=value, baseline=baseline, status=status),
        f"{percent(value)} of an attacker's guesses single out a training person, against "
        f"{percent(baseline)} for held-out people.",
    )


def _check_linkability(tables: Tables, rng: np.random.Generator) -> Check:
    if len(tables.columns) < 2:
        return replace(_LINKABILITY, status="info")
    rows, places = _draw(tables, _QUERIES[0], rng)
    is_member, shares = attacks.by_person(tables, attacks.is_linked(tables, rows, rng), places)
    check = compare(tables, _LINKABILITY, is_member, shares, (0.02, 0.08))
    return explain(
        check,
        f"The synthetic table joins the two halves of {percent(check.value)} of training rows, "
        f"against {percent(check.baseline)} of held-out rows.",
    )


def _check_disclosure(tables: Tables, column: int, n: int, rng: np.random.Generator) -> Check:
    name = tables.columns[column].name
    check = Check(
        "disclosure",
        f"Disclosure of {name!r}",
        "Training rows whose value is guessed from the synthetic row nearest in the other "
        "columns, beside held-out rows. A quantity counts within 5 percentiles.",
        is_share=True,
    )
    if not len(tables.holdout):
        return check
    rows, places = _draw(tables, n, rng, column)
    is_member, shares = attacks.by_person(tables, attacks.is_guessed(tables, rows, column), places)
    check = compare(tables, check, is_member, shares, (0, 0.06))
    return explain(
        check,
        f"{name!r} can be guessed for {percent(check.value)} of training rows, against "
        f"{percent(check.baseline)} of held-out rows.",
    )
