"""Filled cells: how close they come, what they keep, and what is never changed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from test_tables import N, every_dtype

from tabpfgen import TabPFGenImputer
from tabpfgen.impute.gaussians import Gaussian, Mixture


def filled(X, **options):
    return TabPFGenImputer(random_state=0, **options).fit_transform(X)


def gapped(X, rng, share=0.2):
    return pd.DataFrame(X).mask(rng.random(X.shape) < share)


def rmse(found, truth, where):
    return np.square(np.asarray(found) - np.asarray(truth))[np.asarray(where)].mean() ** 0.5


def test_a_mixture_predicts_each_cell_from_the_other_known_ones(rng):
    parts = [Gaussian(rng.normal(size=4), np.cov(rng.normal(size=(4, 9)))) for _ in range(2)]
    row = np.array([0.3, np.nan, -1, 0.5])
    means = Mixture(np.array([0.3, 0.7]), parts).predict(row[None])[0][0]
    for j in range(4):
        rest = [k for k in (0, 2, 3) if k != j]
        weights, guesses = [], []
        for share, (mean, covariance) in zip((0.3, 0.7), parts, strict=True):
            known = covariance[np.ix_(rest, rest)]
            weights.append(share * multivariate_normal(mean[rest], known).pdf(row[rest]))
            guesses.append(
                mean[j] + covariance[j, rest] @ np.linalg.solve(known, (row - mean)[rest])
            )
        assert means[j] == pytest.approx(np.average(guesses, weights=weights))


def test_guesses_beat_nearest_neighbours_on_a_real_table(rng):
    X = load_breast_cancer().data
    mean, spread, holes = X.mean(0), X.std(0), gapped(X, rng)
    ours, theirs = (
        (filled(holes) - mean) / spread,
        KNNImputer().fit_transform((holes - mean) / spread),
    )
    errors = [rmse(found, (X - mean) / spread, holes.isna()) for found in (ours, theirs)]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize(("n_rows", "n_levels"), [(300, 3), (1500, 3), (3000, 200)])
def test_categories_follow_the_other_columns(rng, device, n_rows, n_levels):
    level = rng.integers(n_levels, size=n_rows)
    places = rng.permutation(np.indices((15, 15)).reshape(2, -1).T)[level]
    X = pd.DataFrame(places + rng.normal(0, 0.05, (n_rows, 2))).assign(k=[f"k{k}" for k in level])
    holes = X.assign(k=X["k"].mask(gone := rng.random(n_rows) < 0.2))
    assert (filled(holes, device=device)["k"] == X["k"])[gone].mean() > 0.9


def test_every_dtype_is_filled_and_known_cells_stay_bit_for_bit(rng):
    X = every_dtype(rng).set_axis([f"row {k // 2}" for k in range(N)])
    for name in X.columns.difference(["bool", "int8", "uint64"], sort=False):
        X[name] = X[name].mask(rng.random(N) < 0.15)
    before, imputer = X.copy(), TabPFGenImputer(random_state=0).fit(X)
    for out in (imputer.transform(X), *imputer.sample(X, 2)):
        pd.testing.assert_series_equal(out.dtypes, X.dtypes)
        pd.testing.assert_index_equal(out.index, X.index)
        assert out.notna().all(axis=None)
        for name in X:
            known = X[name].notna().to_numpy()
            pd.testing.assert_series_equal(out[name][known], X[name][known], check_exact=True)
            assert {type(cell) for cell in out[name]} == {type(cell) for cell in X[name][known]}
        assert (out["zoned"].dt.hour == 0).all()
    pd.testing.assert_frame_equal(X, before)


def test_precision_ranges_and_spikes_hold(rng):
    X = pd.DataFrame(
        {
            "price": rng.lognormal(3, 1, 2000).round(2),
            "count": rng.poisson(3, 2000),
            "dose": rng.choice([0.5, 2.5, 10], 2000),
            "zeros": np.where(rng.random(2000) < 0.9, 0, rng.lognormal(size=2000)),
            "same": "k",
        }
    )
    holes = gapped(X, rng)
    imputer = TabPFGenImputer(random_state=0).fit(holes)
    for out in (imputer.transform(holes), draw := imputer.sample(holes, 1)[0]):
        assert out["price"].equals(out["price"].round(2).clip(X["price"].min(), X["price"].max()))
        assert [set(out[n]) - set(X[n]) for n in ("count", "dose", "same")] == [set()] * 3
    assert (draw["zeros"][holes["zeros"].isna()] == 0).mean() == pytest.approx(0.9, abs=0.05)


def test_rules_between_columns_hold(rng):
    level, age = rng.integers(16, size=1000), rng.integers(18, 90, 1000)
    X = pd.DataFrame(
        {
            "education": np.array([f"school {k}" for k in rng.permutation(16)])[level],
            "years": level,
            "age": age,
            "retired": np.where(age > 64, "yes", "no"),
        }
    ).join(hot := pd.get_dummies(rng.integers(4, size=1000), prefix="hot", dtype=int))
    holes = gapped(X, rng, 0.3)
    imputer = TabPFGenImputer(random_state=0).fit(holes)
    for out in (imputer.transform(holes), *imputer.sample(holes, 2)):
        for pair in (["education", "years"], ["age", "retired"]):
            assert out.merge(X[pair].drop_duplicates()).shape == X.shape, pair
        assert set(out[hot.columns].sum(axis=1)) == {1}


def test_one_outlier_does_not_harm_the_bulk(rng):
    x = rng.normal(50, 5, 600)
    X = pd.DataFrame({"x": x, "y": x + rng.normal(0, 1, 600)})
    X.loc[0, "y"] = 5000
    holes = X.assign(y=X["y"].mask(gone := np.arange(600) >= 500))
    assert rmse(filled(holes)["y"], X["y"], gone) < 2


@pytest.mark.parametrize("n_known", [30, 300, 2000])
def test_columns_that_go_missing_together_are_guessed_from_the_rest(rng, n_known):
    x, shared = rng.normal(size=(2, 3000))
    X = pd.DataFrame({"x": x, "a": 2 * x + shared, "b": 2 * x + shared + rng.normal(0, 0.1, 3000)})
    X["side"] = np.where(X["a"] > 0, "high", "low")
    holes, gone = X.copy(), np.arange(3000) >= n_known
    holes.loc[gone, ["a", "b", "side"]] = np.nan
    imputer = TabPFGenImputer(random_state=0).fit(holes)
    out, draw = imputer.transform(holes), imputer.sample(holes, 1)[0][gone]
    assert rmse(out["a"], X["a"], gone) < (1.25 if n_known < 100 else 1.06)
    assert (out["side"] == X["side"])[gone].mean() > 0.8
    assert (draw["a"] - draw["b"]).std() < 0.6
    # With few known rows, draws are wider for what those leave unsure.
    assert 0.85 < (draw["a"] - 2 * draw["x"]).std() < (1.6 if n_known < 100 else 1.2)


def test_intervals_cover_and_draws_keep_relations(rng):
    x = rng.normal(size=1500)
    X = pd.DataFrame({"x": x, "y": np.exp(x / 2) * rng.normal(3, 1, 1500), "z": rng.normal(x)})
    holes = gapped(X, rng)
    draws = np.array(TabPFGenImputer(random_state=0).fit(holes).sample(holes, 100))
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert 0.85 < ((low <= X) & (high >= X)).to_numpy()[holes.isna()].mean() < 0.95
    found = np.mean([np.corrcoef(draw.T) for draw in draws], axis=0)
    np.testing.assert_allclose(found, X.corr(), atol=0.03)


def test_new_rows_may_lack_any_column_and_have_new_categories(customers):
    X = customers[0].dropna().assign(twice=lambda X: 2 * X["age"] + X["spend"] // 100)
    imputer = TabPFGenImputer(random_state=0).fit(X)
    new = X[:20].assign(age=np.nan, plan=np.nan, region=["W", None] * 10)
    out = imputer.transform(new)
    assert rmse(out["age"], X["age"][:20], np.ones(20, bool)) < 2
    assert set(out["plan"]) <= {"basic", "plus"}
    assert set(out["region"][::2]) == {"W"}
    assert set(out["region"][1::2]) <= {"N", "S", "E"}


def test_a_row_is_filled_alike_in_any_batch_and_after_pickling(customers, rng):
    X = gapped(customers[0], rng)
    imputer = TabPFGenImputer(random_state=0).fit(X)
    whole, copy = imputer.transform(X), pickle.loads(pickle.dumps(imputer))
    pd.testing.assert_frame_equal(copy.transform(X[::-1])[::-1], whole)
    pd.testing.assert_frame_equal(
        pd.concat(imputer.transform(X[k : k + 1]) for k in range(20)), whole[:20]
    )
    first, second = imputer.sample(X, 1)[0], imputer.sample(X, 1)[0]
    pd.testing.assert_frame_equal(copy.sample(X, 1)[0], first)
    assert not first.equals(second)


def test_what_cannot_be_learnt_is_left_missing_and_named(rng):
    X = gapped(
        pd.DataFrame({"name": [f"Person {k}" for k in range(99)], "x": rng.normal(size=99)}), rng
    )
    imputer = TabPFGenImputer()
    with pytest.warns(UserWarning, match="'name', 'empty' were left missing"):
        out = imputer.fit_transform(X.assign(empty=np.nan))
    assert imputer.unfilled_ == ["name", "empty"]
    assert out.isna().sum().tolist() == [X["name"].isna().sum(), 0, 99]


@pytest.mark.parametrize(
    "contain", [np.float32, sparse.csr_array, pl.DataFrame, pd.DataFrame, np.ndarray.tolist]
)
def test_containers_come_back(blobs, rng, contain):
    X = contain(gapped(blobs[0], rng).to_numpy())
    out = filled(X)
    assert type(out) is (np.ndarray if isinstance(X, list) else type(X))
    assert getattr(out, "dtype", float) == getattr(X, "dtype", float)
    assert np.isfinite(out.toarray() if sparse.issparse(out) else np.asarray(out)).all()


def test_it_serves_a_pipeline_with_set_output(blobs, rng):
    X = gapped(blobs[0], rng).to_numpy()
    pipeline = make_pipeline(TabPFGenImputer(random_state=0), LogisticRegression())
    pipeline.set_output(transform="pandas").fit(X, blobs[1])
    assert pipeline[0].transform(X).columns.tolist() == ["x0", "x1", "x2"]
    assert pipeline.score(X, blobs[1]) > 0.85


@pytest.mark.parametrize("shape", [(3, 2), (200, 1), (40, 130), (30_000, 2)])
def test_odd_shapes(rng, shape):
    X = rng.normal(size=(shape[0], 1)) + rng.normal(0, 0.1, shape)
    holes = np.where(np.arange(X.size).reshape(shape) % 7 == 0, np.nan, X)
    limit = 0.25 if shape[0] > 3 and shape[1] > 1 else 3
    assert rmse(filled(holes), X, np.isnan(holes)) < limit


def test_bad_input_is_refused(blobs):
    with pytest.raises(ValueError, match="not a checkpoint"):
        TabPFGenImputer(model="nowhere").fit(blobs[0])
    with pytest.raises(ValueError, match="n_draws"):
        TabPFGenImputer().fit(blobs[0]).sample(blobs[0], 0)


def test_a_row_that_breaks_the_rules_is_not_completed_by_them(rng):
    size = rng.gamma(9, 10, 300).round(1)
    table = pd.DataFrame({"size": size, "like": (size + rng.normal(0, 3, 300)).round(1)})
    table = table.assign(share=(size / 50).round(3), double=2 * table["like"])
    # A junk row, whose share would make its size 250.
    table.loc[0] = [np.nan, 40, 5, 5]
    imputer = TabPFGenImputer(random_state=0).fit(table)
    sound = table[:1].assign(double=80.0)
    assert imputer.transform(sound)["size"].item() == pytest.approx(250, abs=0.1)
    assert imputer.transform(table[:1])["size"].item() < 240
