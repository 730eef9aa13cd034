import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tabpfgen import Sketcher
from tabpfgen.reduce.strata import allocate

METHODS = ["random", "kmeans", "coreset", "closest"]


@pytest.mark.parametrize(
    ("total", "sizes", "allocation", "expected"),
    [
        (10, [46, 33, 21], "proportional", [5, 3, 2]),
        (10, [980, 19, 1], "proportional", [8, 1, 1]),
        (10, [980, 19, 1], "equal", [5, 4, 1]),
        (3, [980, 19, 1], "proportional", [1, 1, 1]),
        (99, [5, 4], "equal", [5, 4]),
    ],
)
def test_allocation_by_largest_remainders(total, sizes, allocation, expected):
    assert allocate(total, np.array(sizes), allocation).tolist() == expected


@pytest.mark.parametrize("allocation", ["proportional", "equal"])
def test_allocation_is_always_exact_and_within_bounds(rng, allocation):
    for _ in range(500):
        sizes = rng.lognormal(3, 3, rng.integers(1, 40)).astype(int) + 1
        total = rng.integers(len(sizes), sizes.sum() + 1)
        counts = allocate(total, sizes, allocation)
        assert counts.sum() == total
        assert ((counts >= 1) & (counts <= sizes)).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("allocation", "counts"), [("proportional", [24, 6]), ("equal", [15, 15])])
def test_exact_counts_and_real_rows_where_promised(customers, method, allocation, counts):
    X, y = customers
    sketcher = Sketcher(30, method, allocation, random_state=0)
    X_out, y_out = sketcher.fit_resample(X, y)
    assert y_out.value_counts()[["stays", "leaves"]].tolist() == counts
    pd.testing.assert_series_equal(X_out.dtypes, X.dtypes)
    assert hasattr(sketcher, "sample_indices_") == (method != "kmeans")
    if method != "kmeans":
        assert len(set(sketcher.sample_indices_)) == 30
        pd.testing.assert_frame_equal(
            X_out, X.iloc[sketcher.sample_indices_].reset_index(drop=True)
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_long_table_loses_no_class(rng, method):
    y = np.r_[np.zeros(99_997, dtype=int), 1, 2, 2]
    X = rng.normal(size=(100_000, 2)) + 10 * y[:, None]
    X_out, y_out = Sketcher(50, method, random_state=0).fit_resample(X, y)
    assert np.bincount(y_out).tolist() == [48, 1, 1]
    assert np.abs(X_out[:, 0] - 10 * y_out).max() < 6


@pytest.mark.parametrize("method", METHODS)
def test_a_continuous_target_keeps_its_tails(rng, method):
    y = np.r_[rng.normal(size=4998), -40, 60]
    X = y[:, None] + rng.normal(0, 0.1, (5000, 2))
    X_out, y_out = Sketcher(200, method, random_state=0).fit_resample(X, y)
    assert (len(y_out), y_out.min(), y_out.max()) == (200, -40, 60)
    assert np.abs(X_out[:, 0] - y_out).max() < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_repeated_rows_still_give_the_exact_count(method):
    X, _ = Sketcher(20, method, random_state=0).fit_resample(np.tile([[1, 5], [2, 7]], (50, 1)))
    assert len(X) == 20
    assert set(map(tuple, X)) <= {(1, 5), (2, 7)}


def test_each_method_does_what_its_name_says(rng):
    X = rng.normal(size=(3000, 2))
    gaps = {m: cdist(X, Sketcher(40, m, random_state=0).fit_resample(X)[0]).min(1) for m in METHODS}
    assert min(gaps, key=lambda m: np.square(gaps[m]).mean()) == "kmeans"
    assert min(gaps, key=lambda m: gaps[m].max()) == "coreset"
    assert np.linalg.norm(Sketcher(40, "closest").fit_resample(X)[0], axis=1).max() < 0.3


def test_a_short_table_comes_back_and_too_few_rows_are_refused(customers):
    pd.testing.assert_frame_equal(
        Sketcher(method="kmeans").fit_resample(*customers)[0], customers[0]
    )
    with pytest.raises(ValueError, match="n_rows=1 cannot hold all 2 classes"):
        Sketcher(1).fit_resample(*customers)
