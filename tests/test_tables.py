"""Awkward and bad tables, each with its right outcome."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from tabpfgen import (
    FeatureReducer,
    Sketcher,
    TabPFGen,
    TabPFGenAugmenter,
    TabPFGenBalancer,
    TabPFGenSummarizer,
)

N = 400
Y = np.tile([0, 0, 0, 1], N // 4)


def synthetic(X, y=Y, ratio=2, **options):
    sampler = TabPFGenAugmenter(ratio=ratio, generator=TabPFGen(**options), random_state=0)
    out = sampler.fit_resample(pd.DataFrame(X), y)[0]
    pd.testing.assert_frame_equal(out[: len(y)], pd.DataFrame(X), check_exact=True)
    return out[len(y) :]


def every_dtype(rng):
    def whole(high=5000):
        return rng.integers(high, size=N)

    def words():
        return rng.choice(["a", "b", "NA"], N)

    def days():
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(whole(2000), "D")

    return pd.DataFrame(
        {
            "str": words(),
            "object": pd.Series(words(), dtype=object),
            "string": pd.array(words(), "string"),
            "category": pd.Categorical(words(), ["b", "a", "NA", "unseen"], ordered=True),
            "mixed": pd.Series([1, "two", 3.5], dtype=object)[whole(3)].to_numpy(),
            "bool": whole(2) == 1,
            "boolean": pd.array(whole(2) == 1, "boolean"),
            "int8": (whole(256) - 128).astype(np.int8),
            "Int64": pd.array(2**60 + whole(10**9), "Int64"),
            "uint64": np.uint64(2**63) + whole(10**9).astype(np.uint64),
            "float32": rng.normal(size=N).astype(np.float32),
            "Float64": pd.array(rng.normal(size=N), "Float64"),
            "arrow int": pd.array(2**60 + whole(10**9), "int64[pyarrow]"),
            "arrow float": pd.array(rng.normal(size=N), "float32[pyarrow]"),
            "arrow text": pd.array(words(), pd.ArrowDtype(pa.string())),
            "arrow date": pd.array(days().date, pd.ArrowDtype(pa.date32())),
            "arrow zoned": pd.Series(days().tz_localize("UTC")).astype(
                "timestamp[us, tz=UTC][pyarrow]"
            ),
            "day": days(),
            "zoned": days().tz_localize("Europe/Berlin"),
            "duration": pd.to_timedelta(whole(), "min"),
            "period": days().to_period("M"),
            "date": days().date,
            "time": [datetime.time(m // 60, m % 60) for m in whole(1440)],
            "decimal": [Decimal(int(cents)) / 100 for cents in whole()],
            "interval": pd.cut(whole(), 4),
            7: pd.Series(whole(), dtype=object),
        }
    )


@pytest.mark.parametrize("missing", [False, True])
def test_every_dtype_comes_back_valid(rng, missing):
    X = every_dtype(rng)
    if missing:
        for name in X.columns.difference(["bool", "int8", "uint64"], sort=False):
            X[name] = X[name].mask(rng.random(N) < 0.15)
    new = synthetic(X, ratio=1)
    pd.testing.assert_series_equal(new.dtypes, X.dtypes)
    for name in X:
        real, made = X[name].dropna(), new[name].dropna()
        assert len(made) == pytest.approx(len(real), abs=0.1 * N), name
        assert {type(cell) for cell in made} <= {type(cell) for cell in real}, name
        if real.nunique() < 10:
            assert set(made) == set(real), name
        else:
            assert real.min() <= made.min() < made.max() <= real.max(), name
    for name in ("Int64", "uint64", "float32", "arrow int", "day", "zoned", "duration"):
        assert not set(new[name].dropna()) <= set(X[name].dropna()), name
    for name in ("day", "zoned"):
        assert (new[name].dropna().dt.hour == 0).all()


@pytest.mark.parametrize(
    "sampler",
    [Sketcher(40, "kmeans"), Sketcher(40, "coreset"), TabPFGenSummarizer(40, max_steps=25)],
)
def test_every_dtype_can_be_reduced(rng, sampler):
    X = every_dtype(rng)
    for name in X.columns.difference(["bool", "int8", "uint64"], sort=False):
        X[name] = X[name].mask(rng.random(N) < 0.15)
    out, _ = sampler.set_params(random_state=0).fit_resample(X, Y)
    pd.testing.assert_series_equal(out.dtypes, X.dtypes)
    assert len(out) == 40
    assert np.isfinite(FeatureReducer(5, "pca").fit(X).transform(out)).all()


def test_precision_and_grids_hold(rng):
    new = synthetic(
        {
            "price": rng.lognormal(3, 1, N).round(2),
            "count": rng.integers(0, 900, N).astype(float),
            "dose": rng.choice([0.5, 2.5, 10], N),
            "fifties": 50 * rng.integers(0, 900, N),
        }
    )
    assert (new["price"] == new["price"].round(2)).all()
    assert (new["count"] % 1 == 0).all()
    assert set(new["dose"]) == {0.5, 2.5, 10}
    assert (new["fifties"] % 50 == 0).all()


def test_missing_cells_keep_their_rate_and_patterns(rng):
    X = pd.DataFrame(rng.normal(size=(N, 4)))
    gone = rng.random(N) < 0.3
    X.loc[gone, [0, 1]] = np.nan
    X.loc[~gone & (rng.random(N) < 0.3), 2] = np.nan
    new = synthetic(X, ratio=4).isna()
    np.testing.assert_allclose(new.mean(), X.isna().mean(), atol=0.04)
    assert set(map(tuple, new.to_numpy())) == set(map(tuple, X.isna().to_numpy()))


def test_empty_and_constant_columns_stay_so(rng):
    some = np.where(rng.random(N) < 0.5, 3.0, np.nan)
    new = synthetic(
        {"x": rng.normal(size=N), "empty": np.nan, "none": None, "same": "k", "some": some}
    )
    assert new[["empty", "none"]].isna().all(axis=None)
    assert set(new["same"]) == {"k"}
    assert set(new["some"].dropna()) == {3}


def test_spikes_keep_their_share_and_an_outlier_harms_nothing(rng):
    X = pd.DataFrame(
        {
            "zeros": np.where(rng.random(N) < 0.9, 0, rng.lognormal(size=N)),
            "capped": rng.normal(size=N).clip(max=0.5),
            "wild": np.r_[1000, rng.normal(10, 1, N - 1)],
        }
    )
    new = synthetic(X, ratio=4)
    for name, spike in (("zeros", 0), ("capped", 0.5)):
        assert (new[name] == spike).mean() == pytest.approx((X[name] == spike).mean(), abs=0.04)
    deciles = [0.1, 0.5, 0.9]
    np.testing.assert_allclose(
        new["wild"].quantile(deciles), X["wild"].quantile(deciles), atol=0.25
    )


def test_rules_between_columns_hold(rng):
    level, amount, online = rng.integers(16, size=N), rng.normal(size=N), rng.random(N) < 0.7
    X = pd.DataFrame(
        {
            "education": np.array([f"school {k}" for k in rng.permutation(16)])[level],
            "years": level,
            "graduate": level > 11,
            "amount": amount,
            "copy": amount,
            "line": np.where(online, rng.choice(["dsl", "fibre"], N), "none"),
            "backup": np.where(online, rng.choice(["yes", "no"], N), "offline"),
        }
    )
    new = synthetic(X)
    for group in (["education", "years", "graduate"], ["line", "backup"]):
        assert set(new[group].itertuples(index=False)) == set(X[group].itertuples(index=False))
    assert (new["amount"] == new["copy"]).all()


def test_one_hot_groups_hold_with_rare_levels_or_a_dropped_one(rng):
    full = pd.get_dummies(rng.geometric(0.3, N), prefix="a", dtype=int)
    dropped = pd.get_dummies(rng.geometric(0.3, N), prefix="b", drop_first=True)
    new = synthetic(pd.concat([full, dropped], axis=1))
    assert set(new[full.columns].sum(axis=1)) == {1}
    assert set(new[dropped.columns].sum(axis=1)) == {0, 1}


def test_ids_say_nothing_about_the_class(rng):
    y = np.sort(Y)
    X = pd.DataFrame({"row": np.arange(N), "email": [f"{i}@example.org" for i in range(N)]})
    X["x"] = rng.normal(size=N) + y
    sampler = TabPFGenBalancer(random_state=0)
    new = sampler.fit_resample(X, y)[0][N:]
    assert sampler.generator_.column_types_ == {"row": "id", "email": "id", "x": "numeric"}
    assert set(new["email"]) <= set(X["email"])
    assert (new["row"] >= 300).mean() == pytest.approx(0.25, abs=0.1)


def test_column_types_can_be_declared(rng):
    X = pd.DataFrame({"zip": rng.choice(rng.integers(10_000, 99_999, 300), N), "t": np.arange(N)})
    declared = {"zip": "categorical", "t": "numeric"}
    assert set(synthetic(X, column_types=declared)["zip"]) <= set(X["zip"])
    assert TabPFGen(column_types=declared).fit(X, Y).column_types_ == declared
    with pytest.raises(ValueError, match=r"'zap', which is not a column\. The nearest are 'zip'"):
        TabPFGen(column_types={"zap": "id"}).fit(X, Y)


def test_dates_and_numbers_held_as_text_keep_their_signal(rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=N) + 400 * Y, "D")
    X = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "n": (rng.random(N) + Y).astype(str)})
    X["gappy"] = np.where(rng.random(N) < 0.1, " ", (rng.random(N) + Y).astype(str))
    new = TabPFGenBalancer(random_state=0).fit_resample(X, Y)[0][N:]
    assert (new["gappy"][new["gappy"] != " "].astype(float) > 1).mean() > 0.8
    assert set(new["gappy"]) <= set(X["gappy"])
    assert (new["day"] > "2021").mean() > 0.8
    assert (new["n"].astype(float) > 1).mean() > 0.8


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(100, 1, 2), (12, 40, 2), (60, 1000, 2), (600, 5, 30)]
)
def test_shapes_past_the_checkpoints_limits(rng, n_rows, n_columns, n_classes):
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns))
    X[:, -1] += 5 * y
    X_out, y_out = TabPFGenAugmenter(ratio=2, random_state=0).fit_resample(X, y)
    assert np.bincount(y_out).tolist() == [3 * n_rows // n_classes] * n_classes
    assert np.corrcoef(X_out[n_rows:, -1], y_out[n_rows:])[0, 1] > 0.7


def test_a_long_table_keeps_its_rare_class(rng):
    y = (np.arange(200_000) < 50).astype(int)
    X = rng.normal(size=(200_000, 3)) + 3 * y[:, None]
    X_out, _ = TabPFGenBalancer(sampling_strategy={1: 550}, random_state=0).fit_resample(X, y)
    assert X_out[200_000:].mean() == pytest.approx(3, abs=0.5)


def test_all_categorical_with_200_levels(rng):
    y = np.tile(Y, 5)
    X = pd.DataFrame(
        {"city": rng.integers(100, size=len(y)) + 100 * y, "k": rng.integers(3, size=len(y))}
    )
    X = X.map("level {}".format)
    new = TabPFGenBalancer(random_state=0).fit_resample(X, y)[0][len(y) :]
    assert new["city"].isin(X["city"][y == 1]).mean() > 0.97
    assert new["city"].nunique() > 90


@pytest.mark.parametrize("make", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_stays_sparse(blobs, make):
    X = make(blobs[0].clip(0).astype(np.float32))
    out, _ = TabPFGenBalancer().fit_resample(X, blobs[1])
    assert (type(out), out.dtype, out.shape) == (type(X), np.float32, (240, 3))


def test_lists_keep_their_cells_types(customers):
    rows = customers[0][["age", "plan", "member"]].astype(object).to_numpy().tolist()
    X, y = TabPFGenBalancer().fit_resample(rows, customers[1].tolist())
    assert (X[:200], y[-1]) == (rows, "leaves")
    assert {tuple(map(type, row)) for row in X} == {(int, str, bool)}


def test_polars_in_polars_out(customers):
    X, y = pl.from_pandas(customers[0]), pl.from_pandas(customers[1])
    X = X.with_columns(
        pl.col("plan").cast(pl.Enum(["plus", "basic"])), day=pl.col("age").cast(pl.Date)
    )
    X_out, y_out = TabPFGenBalancer().fit_resample(X, y)
    assert X_out[:200].equals(X)
    assert (X_out.schema, y_out.name, y_out.dtype, len(y_out)) == (X.schema, y.name, y.dtype, 320)


@pytest.mark.parametrize(
    "shape", [pd.get_dummies, pd.Series.to_frame, lambda y: y.astype("category")]
)
def test_the_target_keeps_its_shape(customers, shape):
    y = shape(customers[1])
    out = TabPFGenBalancer().fit_resample(customers[0], y)[1]
    assert out[:200].equals(y)
    assert out.value_counts().tolist() == [160, 160]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X[:0], y[:0]), "X is empty"),
        (lambda X, y: (X, y[1:]), "200 rows, but 199 labels"),
        (lambda X, y: (X, y.mask(y.index < 3)), "missing .* in 3 of 200 rows"),
        (lambda X, y: (X, X["age"] + 0.5), "Balancing needs classes"),
        (lambda X, y: (np.ones((2000, 2)), np.arange(2000)), "2,000 different values"),
        (lambda X, y: (X, X["age"] * 0), "more than 1 class"),
        (lambda X, y: (X, y.astype(object).mask(y == "stays", 1)), "mixes types"),
        (lambda X, y: (X.assign(spend=X["spend"].fillna(np.inf)), y), "'spend' holds infinity"),
        (lambda X, y: (X.rename(columns={"plan": "age"}), y), "'age' occurs more than once"),
        (lambda X, y: (X.assign(tags=[["a"]] * 200), y), "'tags' holds lists"),
        (lambda X, y: (pl.DataFrame({"tags": [["a"]] * 200}), y), "'tags' holds lists"),
        (lambda X, y: (sparse.csr_array((200, 10**7)), y), "too large to make dense"),
    ],
)
def test_bad_input_is_refused_by_name(customers, spoil, message):
    with pytest.raises(ValueError, match=message):
        TabPFGenBalancer().fit_resample(*spoil(*customers))
