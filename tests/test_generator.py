import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes, make_moons
from sklearn.linear_model import LinearRegression

from tabpfgen import TabPFGen


@pytest.fixture
def gaussians(rng):
    """Classes at 0 and 1 in the first column, and a second column correlated with it."""
    y = np.repeat([0, 1], [1400, 600])
    X = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000)
    return X + y[:, None] * [1, 0.6], y


def gap(X, y):
    return X[y == 1, 0].mean() - X[y == 0, 0].mean()


@pytest.mark.parametrize("method", ["private", "density"])
def test_sample_recovers_the_classes_distributions(gaussians, device, method):
    X, y = TabPFGen(method=method, random_state=0, device=device).fit(*gaussians).sample(4000)
    assert np.bincount(y).tolist() == [2800, 1200]
    assert gap(X, y) == pytest.approx(gap(*gaussians), abs=0.12)
    np.testing.assert_allclose(np.cov(X[y == 0].T), [[1, 0.6], [0.6, 1]], atol=0.12)


def test_the_tilted_energy_moves_the_classes_apart(gaussians):
    X, y = TabPFGen(energy="tilted", random_state=0).fit(*gaussians).sample(2000)
    assert gap(X, y) > gap(*gaussians) + 0.35


def test_the_start_density_follows_curved_classes():
    X, y = make_moons(1000, noise=0.05, random_state=0)
    new, labels = TabPFGen(method="density", n_steps=0, random_state=0).fit(X, y).sample(1000)
    distances = cdist(new, X)
    assert np.quantile(distances.min(1), 0.9) < 0.08
    assert (y[distances.argmin(1)] == labels).mean() > 0.97


def test_sample_takes_one_class_or_one_for_each_row(customers):
    generator = TabPFGen(random_state=0).fit(*customers)
    X, y = generator.sample(200, y="leaves")
    assert set(y) == {"leaves"}
    assert (X["plan"] == "basic").mean() > 0.55
    assert generator.sample(2, y=["stays", "leaves"])[1].tolist() == ["stays", "leaves"]
    with pytest.raises(ValueError, match="'left' is not among the classes"):
        generator.sample(2, y="left")


def test_calls_differ_but_their_sequence_is_seeded(blobs):
    generator = TabPFGen(random_state=0).fit(*blobs)
    first, second = generator.sample(20)[0], generator.sample(20)[0]
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(generator.fit(*blobs).sample(20)[0], first)


@pytest.mark.parametrize("method", ["private", "density"])
def test_a_pickle_goes_on_where_the_generator_was(customers, device, method):
    generator = TabPFGen(method=method, random_state=0, device=device).fit(*customers)
    generator.sample(10)
    saved = pickle.dumps(generator)
    assert b"torch" not in saved
    pd.testing.assert_frame_equal(pickle.loads(saved).sample(10)[0], generator.sample(10)[0])


@pytest.fixture(scope="module")
def cluster():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


@pytest.mark.parametrize("method", ["private", "density"])
def test_threads_and_a_cluster_do_not_change_the_rows(blobs, cluster, method):
    def sample(n_jobs):
        generator = TabPFGen(method=method, n_steps=1, n_jobs=n_jobs, random_state=0)
        return generator.fit(*blobs).sample(8500)[0]

    alone = sample(1)
    np.testing.assert_array_equal(sample(2), alone)
    with joblib.parallel_config(backend="dask"), get_task_stream(cluster) as stream:
        np.testing.assert_array_equal(sample(-1), alone)
    assert len(stream.data) >= 2


@pytest.mark.parametrize("method", ["private", "density"])
def test_batches_add_up_to_the_exact_counts(blobs, method):
    generator = TabPFGen(method=method, n_steps=0, random_state=0).fit(*blobs)
    batches = [y for _, y in generator.sample_batches(130_005)]
    assert len(batches) > 1
    assert np.bincount(np.concatenate(batches)).tolist() == [104_004, 26_001]
    wanted = np.arange(130_000) // 120_000
    made = np.concatenate([y for _, y in generator.sample_batches(len(wanted), y=wanted)])
    np.testing.assert_array_equal(made, wanted)


@pytest.mark.parametrize(
    ("y", "declared", "reading"),
    [
        (np.arange(150) % 4, "auto", "classes"),
        (np.arange(150) % 4, "continuous", "continuous"),
        (np.arange(150) * 7, "auto", "continuous"),
        (np.arange(150) % 60, "classes", "classes"),
        (np.arange(150) % 4 + 0.5, "auto", "continuous"),
    ],
)
def test_the_targets_reading_is_stated_and_can_be_set(blobs, y, declared, reading):
    generator = TabPFGen(target_type=declared, min_count=2, random_state=0).fit(blobs[0], y)
    new = generator.sample(300)[1]
    assert (generator.target_type_, new.dtype) == (reading, y.dtype)
    assert new.mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("method", ["private", "density"])
def test_sample_keeps_the_strength_of_a_continuous_targets_relation(method):
    X, y = load_diabetes(return_X_y=True)
    real = LinearRegression().fit(X, y)
    new = TabPFGen(method=method, random_state=0).fit(X, y).sample(2000)
    assert real.score(*new) == pytest.approx(real.score(X, y), abs=0.08)


def test_an_energy_that_is_asked_for_acts_on_a_continuous_targets_bins():
    X, y = load_diabetes(return_X_y=True)
    real = LinearRegression().fit(X, y)
    new = TabPFGen(energy="tilted", random_state=0).fit(X, y).sample(1000)
    assert real.score(*new) > real.score(X, y) + 0.04


@pytest.mark.parametrize("method", ["private", "density"])
def test_without_a_target_correlations_hold(gaussians, method):
    X, y = TabPFGen(method=method, random_state=0).fit(gaussians[0]).sample(3000)
    assert y is None
    np.testing.assert_allclose(np.cov(X.T), np.cov(gaussians[0].T), atol=0.1)


@pytest.mark.parametrize("swap_weight", [0, 1])
def test_the_paper_method_starts_at_real_rows_and_descends(blobs, swap_weight):
    def sample(n_steps):
        generator = TabPFGen(
            method="paper", n_steps=n_steps, swap_weight=swap_weight, random_state=0
        )
        return generator.fit(*blobs).sample(100)

    (start, y), (end, _) = sample(0), sample(40)
    distances = cdist(start, blobs[0])
    assert np.median(distances.min(1)) < 0.05
    np.testing.assert_array_equal(blobs[1][distances.argmin(1)], y)
    assert not np.allclose(start, end, atol=0.1)
    if not swap_weight:
        assert gap(end, y) > gap(start, y) + 0.02


def test_the_swap_term_changes_the_rows(blobs):
    core, full = (
        TabPFGen(method="paper", n_steps=10, swap_weight=w, random_state=0)
        .fit(*blobs)
        .sample(50, y=1)[0]
        for w in (0, 1)
    )
    assert np.abs(core - full).max() > 0.01


@pytest.mark.parametrize("verbose", ["auto", True])
def test_progress_is_shown_only_when_asked_for(blobs, capsys, verbose):
    TabPFGen(verbose=verbose, random_state=0).fit(*blobs).sample(7)
    shown = capsys.readouterr().err
    assert ("Fitting" in shown, "7/7" in shown) == (verbose is True,) * 2
