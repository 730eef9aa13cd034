"""The privacy checks. Each asks whether training rows fare worse than held-out rows."""

from dataclasses import replace

import numpy as np

from tabpfgen._arrays import Bools, Floats
from tabpfgen.evaluation import attacks
from tabpfgen.evaluation.checks import Check, explain, fisher, judge, judge_shares, percent
from tabpfgen.evaluation.copies import check_exact_copies, check_ids
from tabpfgen.evaluation.space import is_among
from tabpfgen.evaluation.tables import Tables, take

# In long tables a sample of rows is looked up, but always among all the rows of the other table.
# Sampling both would thin out the pairs of a row and its copy.
_PAIRS, _QUERIES = 2e9, (2000, 20_000)

_NEAR = Check(
    "near_copies",
    "Rows with a near-copy",
    "Training rows with a synthetic row five times nearer than any different real row, beside "
    "held-out rows with one.",
    is_share=True,
)
_CLOSER = Check(
    "closer_to_train",
    "Closer to train",
    "Synthetic rows nearer to a training row than to a held-out row, in sets of equal size.",
    is_share=True,
)
_AUC = Check(
    "membership_auc",
    "Membership AUC",
    "How well the distance to the nearest synthetic row tells training rows from held-out rows.",
)
_RECALL = Check(
    "membership_recall",
    "Membership recall",
    "Training rows that this attack names while it wrongly names 1% of held-out rows.",
    is_share=True,
)


def check_privacy(tables: Tables, sensitive: int | None, rng: np.random.Generator) -> list[Check]:
    """Run the checks that the tables allow, and list the others as not assessed."""
    copies = [check_exact_copies(tables), *check_ids(tables)]
    longest = max(len(tables.real) + len(tables.holdout), len(tables.synthetic))
    n = int(np.clip(_PAIRS / longest / max(len(tables.space.owners) / 50, 1), *_QUERIES))
    disclosure = [] if sensitive is None else [_check_disclosure(tables, sensitive, n, rng)]
    if not len(tables.holdout):
        return [*copies, _NEAR, _CLOSER, _AUC, _RECALL, *disclosure]
    places = np.arange(len(tables.real) + len(tables.holdout))
    places = np.concatenate([take(own, n, rng) for own in np.split(places, [len(tables.real)])])
    rows, is_member = np.vstack([tables.real, tables.holdout])[places], places < len(tables.real)
    gaps = tables.space.nearest(rows, tables.synthetic)[0]
    return [
        *copies,
        _check_near_copies(tables, attacks.is_near_copied(tables, rows, gaps, places), is_member),
        _check_closer(tables, n, rng),
        *_check_membership(tables, gaps, is_member),
        *disclosure,
    ]


def _draw(real: Floats, holdout: Floats, n: int, rng: np.random.Generator) -> tuple[Floats, Bools]:
    rows = np.vstack([take(real, n, rng), take(holdout, n, rng)])
    return rows, np.arange(len(rows)) < min(n, len(real))


def _compare(
    tables: Tables, check: Check, hit: Bools, is_member: Bools, bounds: tuple[float, float]
) -> Check:
    hits = int(hit[is_member].sum()), int(hit[~is_member].sum())
    rows = int(is_member.sum()), int((~is_member).sum())
    value, baseline = (k / n if n else np.nan for k, n in zip(hits, rows, strict=True))
    status = judge_shares(tables, hits, rows, bounds)
    return replace(check, value=value, baseline=baseline, status=status)


def _check_near_copies(tables: Tables, hit: Bools, is_member: Bools) -> Check:
    check = _compare(tables, _NEAR, hit, is_member, (0, 0.04))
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


def _check_membership(tables: Tables, gaps: Floats, is_member: Bools) -> list[Check]:
    auc, recall, error = attacks.rank_members(is_member, gaps)
    status = judge(tables, auc - 0.5, error, (0.03, 0.10))
    by_auc = explain(
        replace(_AUC, value=auc, baseline=0.5, status=status),
        f"An attacker can tell who was in the training rows (AUC {auc:.2f}; chance gives 0.50).",
    )
    n, m = int(is_member.sum()), int((~is_member).sum())
    allowed = int(attacks.FALSE_POSITIVES * m)
    # Few held-out rows set a loose threshold, which lets more than 1% of any rows through.
    chance = (allowed + 1) / (m + 1)
    error = np.sqrt(chance * (1 - chance) * (1 / n + 1 / m))
    p = fisher((round(recall * n), allowed), (n, m))
    status = judge(tables, recall - chance, error, (0.02, 0.06), p)
    by_recall = explain(
        replace(_RECALL, value=recall, baseline=chance, status=status),
        f"An attacker can name {percent(recall)} of training rows at 1% false positives.",
    )
    return [by_auc, by_recall]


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
    real, holdout = (rows[~np.isnan(rows[:, column])] for rows in (tables.real, tables.holdout))
    rows, is_member = _draw(real, holdout, n, rng)
    check = _compare(tables, check, attacks.is_guessed(tables, rows, column), is_member, (0, 0.06))
    return explain(
        check,
        f"{name!r} can be guessed for {percent(check.value)} of training rows, against "
        f"{percent(check.baseline)} of held-out rows.",
    )
