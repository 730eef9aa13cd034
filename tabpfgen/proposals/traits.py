"""What makes one person's rows alike beyond the personal columns: their number, and effects.

References
----------
Laird and Ware, Random-effects models for longitudinal data, Biometrics 38 (1982).
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from tabpfgen._arrays import Bools, Floats, Ints
from tabpfgen.table.owners import Owners

# An effect is one more variable to learn, so a weaker intraclass correlation goes without.
_MIN_CORRELATION = 0.04


def size_quantiles(people: Owners, real: Owners) -> Floats:
    """Place each row's person, by their number of rows, among the people of the real rows."""
    known, sizes = np.sort(real.totals[real.of_rows]), people.totals[people.of_rows]
    return (known.searchsorted(sizes) + known.searchsorted(sizes, "right")) / (2 * len(known))


def numeric_effect(
    quantiles: Floats, present: Bools, owners: Owners, rng: np.random.Generator
) -> Floats | None:
    """Return the quantile of each row's random intercept, or None if people hardly differ.

    It is drawn from its posterior. A person's mean would carry the noise of their few rows into
    all of a new person's, and make those too alike.
    """
    scores = ndtri(quantiles[present])
    alike = owners.take(present).correlation(scores)
    if not _is_worth_an_effect(alike, owners.take(present)):
        return None
    scores, alike = (scores - scores.mean()) / scores.std(), min(alike, 1 - 1e-6)
    people = owners.of_rows[present]
    precision = 1 / alike + np.bincount(people, minlength=len(owners)) / (1 - alike)
    means = np.bincount(people, scores, len(owners)) / (1 - alike) / precision
    effects = rng.normal(means, precision**-0.5)
    return (rankdata(effects[owners.of_rows]) - 0.5) / len(quantiles)


def usual_category(codes: Ints, owners: Owners, rng: np.random.Generator) -> Floats | None:
    """Return the most frequent code of each row's person, or None if people hardly differ."""
    if not _is_worth_an_effect(owners.agreement(codes), owners):
        return None
    pairs = owners.pairs(codes)
    holders = owners.of_rows[pairs.firsts]
    by_count = np.lexsort((pairs.sizes + rng.random(len(pairs)), holders))
    usual = codes[pairs.firsts][by_count][np.bincount(holders).cumsum() - 1]
    return usual[owners.of_rows].astype(float)


def _is_worth_an_effect(correlation: float, owners: Owners) -> bool:
    n_pairs = (owners.sizes * (owners.sizes - 1)).sum() / 2
    return bool(correlation > _MIN_CORRELATION + 2 / np.sqrt(n_pairs + 1))
