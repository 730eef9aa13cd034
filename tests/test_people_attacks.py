import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from tabpfgen.evaluation import align, attacks


def visits(rng, traits, n_visits=8):
    """Rows that lie close around each person's traits, and whose they are."""
    who = np.arange(len(traits)).repeat(n_visits)
    return pd.DataFrame(traits[who] + 0.02 * rng.normal(size=(len(who), traits.shape[1]))), who


def aligned(rng, n_people, n_visits, leak=False):
    traits = rng.normal(size=(3, n_people, 5))
    (real, who), (fresh, _), (holdout, _) = (visits(rng, own, n_visits) for own in traits)
    synthetic = visits(rng, traits[0], n_visits)[0] if leak else fresh
    return align(real, synthetic, holdout, people=(who, who + n_people))


def test_membership_ranks_people_by_their_mean_distance(rng):
    tables = aligned(rng, 50, 8)
    rows = tables.space.points(np.vstack([tables.real, tables.holdout]))
    gaps = cdist(rows, tables.space.points(tables.synthetic)).min(1).reshape(100, 8).mean(1)
    found = attacks.membership(tables)
    assert found.auc == pytest.approx(roc_auc_score(np.arange(100) < 50, -gaps))
    assert found.auc_error == pytest.approx(np.sqrt(101 / (12 * 50 * 50)))


def test_errors_cover_the_spread_of_honest_tables(rng):
    scores = []
    for tables in (aligned(rng, 40, 12) for _ in range(40)):
        auc, _, auc_error = attacks.membership(tables)
        share, error = attacks.closer_share(tables, tables.synthetic, rng)
        scores.append([(auc - 0.5) / auc_error, (share - 0.5) / error])
    assert np.std(scores, axis=0) == pytest.approx([1, 1], abs=0.35)


@pytest.mark.parametrize(("n_people", "n_visits"), [(60, 8), (6, 300)])
def test_new_visits_of_real_people_are_near_copies(rng, n_people, n_visits):
    tables = aligned(rng, n_people, n_visits, leak=True)
    assert attacks.near_copies(tables).value > 0.9
    assert attacks.closer_to_train(tables) == 1


def test_people_must_label_every_row(rng):
    real = pd.DataFrame(rng.normal(size=(30, 2)))
    with pytest.raises(ValueError, match="30 real rows and the 10 held-out"):
        align(real, real, real[:10], people=(range(30), range(9)))
