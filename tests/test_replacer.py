"""Replaced tables: what they keep of awkward tables, and what they never give away."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from test_tables import N, Y, every_dtype

from tabpfgen import TabPFGen, TabPFGenReplacer, evaluate
from tabpfgen.evaluation import align, reference_attack_auc


def replaced(X, y=None, n_rows=None, seed=0, **options):
    replacer = TabPFGenReplacer(n_rows, generator=TabPFGen(**options), random_state=seed)
    return replacer.fit_resample(pd.DataFrame(X), y)[0]


def test_a_table_comes_back_in_its_own_shape(customers, device):
    X, y = customers
    X.index = y.index = [f"batch {k // 2}" for k in range(200)]
    before = X.copy()
    replacer = TabPFGenReplacer(generator=TabPFGen(device=device), random_state=0)
    new, labels = replacer.fit_resample(X, y)
    pd.testing.assert_frame_equal(X, before)
    pd.testing.assert_series_equal(new.dtypes, X.dtypes)
    pd.testing.assert_series_equal(labels.value_counts(), y.value_counts())
    assert new.index.tolist() == labels.index.tolist() == list(range(200))
    assert replacer.set_params(n_rows=5).fit_resample(X, y)[1].value_counts().tolist() == [4, 1]


def test_a_seed_gives_the_same_rows_in_any_mode(customers):
    state = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    first = replaced(*customers)
    with torch.inference_mode():
        pd.testing.assert_frame_equal(replaced(*customers), first)
    assert not replaced(*customers, seed=1).equals(first)
    assert (np.random.get_state()[1] == state[0]).all()  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), state[1])


def test_tabpfn_has_a_say_unless_it_is_left_out(blobs):
    labels = [TabPFGen(n_steps=n, random_state=0).fit(*blobs)._source.teacher for n in (None, 0)]
    assert labels[0].weights["tabpfn"] > 0.1
    assert "tabpfn" not in labels[1].weights


@pytest.mark.parametrize("missing", [False, True])
def test_every_dtype_gets_valid_new_values(rng, missing):
    X = every_dtype(rng)
    X["day as text"] = X["day"].sample(frac=1, random_state=0).dt.strftime("%Y-%m-%d").to_numpy()
    X["zoned text"] = X["zoned"].map(
        lambda day: (day + pd.Timedelta(rng.integers(9), "h")).isoformat()
    )
    X["number as text"] = [f"{value:.2f}" for value in rng.lognormal(5, 1, N)]
    for name in X.columns.difference(["bool", "int8", "uint64"], sort=False) if missing else ():
        X[name] = X[name].mask(rng.random(N) < 0.15)
    new = replaced(X, Y)
    pd.testing.assert_series_equal(new.dtypes, X.dtypes)
    for name in X:
        real, made = X[name].dropna(), new[name].dropna()
        assert len(made) == pytest.approx(len(real), abs=0.1 * N), name
        assert {type(cell) for cell in made} <= {type(cell) for cell in real}, name
        if real.nunique() < 10:
            assert set(made) == set(real), name
        elif name not in ("period", "int8"):
            assert made.isin(real).mean() < 0.5, name
        if real.nunique() >= 10 and "text" not in str(name):
            assert real.min() <= made.min() < made.max() <= real.max(), name
    assert new["day as text"].dropna().str.fullmatch(r"202\d-\d\d-\d\d").all()
    assert new["zoned text"].dropna().str.fullmatch(r"202\d-\d\d-\d\dT\d\d:00:00\+0[12]:00").all()
    assert new["number as text"].dropna().str.fullmatch(r"\d+\.\d\d").all()
    assert (new["zoned"].dropna().dt.hour == 0).all()


def test_precision_spikes_and_closed_sets_hold(rng):
    X = pd.DataFrame(
        {
            "price": rng.lognormal(3, 1, N).round(2),
            "age": np.r_[0.42, 0.83, 28.5, rng.integers(1, 80, N - 3)],
            "dose": np.r_[7.5, rng.choice([0.5, 2.5, 10], N - 1)],
            "zeros": np.where(rng.random(N) < 0.9, 0, rng.lognormal(size=N)),
            "capped": rng.normal(size=N).clip(max=0.5),
            "empty": np.nan,
            "same": "k",
        }
    )
    new = replaced(X, Y)
    assert (new["price"] == new["price"].round(2)).all()
    assert (new["age"] % 1 == 0).mean() > 0.97
    assert set(new["dose"]) == {0.5, 2.5, 10}
    for name, spike in (("zeros", 0), ("capped", 0.5)):
        assert (new[name] == spike).mean() == pytest.approx((X[name] == spike).mean(), abs=0.02)
    assert new["empty"].isna().all()
    assert set(new["same"]) == {"k"}


def test_rules_between_columns_hold(rng):
    level, amount, online = rng.integers(16, size=N), rng.normal(size=N), rng.random(N) < 0.7
    age, gone = rng.integers(18, 90, N), rng.random(N) < 0.3
    X = pd.DataFrame(
        {
            "education": np.array([f"school {k}" for k in rng.permutation(16)])[level],
            "years": level,
            "amount": amount,
            "copy": amount,
            "age": age,
            "retired": age > 64,
            "line": np.where(online, rng.choice(["dsl", "fibre"], N), "none"),
            "backup": np.where(online, rng.choice(["yes", "no"], N), "offline"),
            "a": np.where(gone, np.nan, rng.normal(size=N)),
            "b": np.where(gone, np.nan, rng.normal(size=N)),
            "tell-tale": np.where(Y, "closed", rng.choice(["open", "new"], N)),
        }
    ).join(hot := pd.get_dummies(rng.geometric(0.3, N), prefix="hot", dtype=int))
    new, y = TabPFGenReplacer(2000, random_state=0).fit_resample(X, Y)
    for group in (["education", "years"], ["line", "backup"]):
        assert set(new[group].itertuples(index=False)) == set(X[group].itertuples(index=False))
    assert (new["amount"] == new["copy"]).all()
    assert (new["retired"] == (new["age"] > 64)).all()
    assert (new["a"].isna() == new["b"].isna()).all()
    assert new["a"].isna().mean() == pytest.approx(gone.mean(), abs=0.05)
    assert ((new["tell-tale"] == "closed") == y).all()
    assert set(new[hot.columns].sum(axis=1)) == {1}


def test_ids_names_and_free_text_become_fresh_placeholders(rng):
    X = pd.DataFrame(
        {
            "row": np.arange(N),
            "name": pd.Categorical([f"Person {k}" for k in range(N)]),
            "contact": [f"{k}@example.org" for k in range(N)],
            "customer_id": rng.permutation(9000)[:N],
            "note": [f"synthetic-{k}" if k % 4 else None for k in range(N)],
            "x": rng.normal(size=N) + Y,
        }
    )
    generator = TabPFGen(random_state=0).fit(X, Y)
    first, second = generator.sample(N)[0], generator.sample(N)[0]
    assert list(generator.column_types_.values()) == ["id"] * 5 + ["numeric"]
    for name in X.columns[:5]:
        made = pd.concat([first[name], second[name]]).dropna()
        assert made.is_unique, name
        assert not set(made) & set(X[name]), name
    assert b"Person" not in pickle.dumps(first)
    assert first["note"].isna().mean() == pytest.approx(0.25, abs=0.08)
    assert first["contact"].str.endswith("@example.com").all()
    assert first["row"].dtype == X["row"].dtype


@pytest.mark.parametrize(
    "contain",
    [
        lambda X: X,
        lambda X: X.astype({"disease": "category"}),
        lambda X: pl.from_pandas(X).cast({"disease": pl.Enum(sorted(set(X["disease"])))}),
        lambda X: pl.from_pandas(X).cast({"disease": pl.Categorical}),
        lambda X: X.to_numpy().astype(str),
    ],
)
def test_rare_categories_are_withheld_from_cells_and_dtypes(rng, contain):
    X = pd.DataFrame(
        {"disease": rng.choice(["flu", "cold"], N), "n": rng.integers(99, size=N).astype(str)}
    )
    X.loc[:3, "disease"], X.loc[4:8, "disease"], X.loc[9, "n"] = "kuru", "gout", "kuru"
    new = TabPFGenReplacer(4000, random_state=0).fit_resample(contain(X), Y)[0]
    assert type(new) is type(contain(X))
    assert set(np.asarray(new)[:, 0]) == {"flu", "cold", "gout"}
    assert "kuru" not in str(np.asarray(new).tolist()) + repr(list(getattr(new, "dtypes", [])))


@pytest.mark.parametrize("n_levels", [70, 150])
def test_a_column_of_barely_common_categories_is_withheld_not_the_table(rng, n_levels):
    X = pd.DataFrame({"postcode": rng.integers(n_levels, size=400), "x": rng.normal(size=400)})
    X["postcode"] = X["postcode"].map("P{}".format)
    generator = TabPFGen(random_state=0).fit(X)
    assert generator.column_types_ == {"postcode": "id", "x": "numeric"}
    assert not set(generator.sample(400)[0]["postcode"]) & set(X["postcode"])


def test_the_sizes_of_many_small_categories_are_not_given_away(rng):
    sizes = np.r_[200, np.tile([11, 19], 15)]
    X = pd.DataFrame({"clinic": [f"c{k}" for k in np.repeat(np.arange(31), sizes)]})
    X[["a", "b", "c"]] = rng.normal(size=(len(X), 3))
    made = replaced(X)["clinic"].value_counts()[X["clinic"].unique()].to_numpy()
    assert made[0] == pytest.approx(200, abs=10)
    assert made[1::2].mean() == pytest.approx(made[2::2].mean(), abs=1.5)


@pytest.mark.parametrize("holders", [1, 4])
def test_extreme_values_are_withheld_and_the_bulk_is_unharmed(rng, holders):
    X = pd.DataFrame(
        {
            "salary": np.r_[[5e6] * holders, rng.normal(5e4, 5e3, N - holders)],
            "children": np.r_[[14] * holders, rng.integers(4, size=N - holders)],
            "debt": np.r_[[-9e5] * holders, np.zeros(N - holders)],
            "lonely": np.r_[[7.5] * holders, np.full(N - holders, np.nan)],
            "few": np.r_[np.arange(holders), np.full(N - holders, np.nan)],
        }
    )
    new, y = TabPFGenReplacer(4000, random_state=0).fit_resample(
        X.assign(double=2 * X["salary"]), X["salary"] + rng.normal(0, 3e3, N)
    )
    assert max(new["salary"].max(), new["double"].max() / 2, y.max()) < 8e4
    assert (new["children"].max(), set(new["debt"])) == (3, {0})
    assert new[["lonely", "few"]].isna().all(axis=None)
    deciles = [0.1, 0.5, 0.9]
    np.testing.assert_allclose(new["salary"].quantile(deciles), X["salary"].quantile(deciles), 0.02)


def test_new_values_do_not_gather_beside_real_ones(rng):
    # Interpolating between neighbouring real values would give this attack an AUC of 0.9.
    real, others = rng.normal(size=(2, 500, 30))
    new, rows = replaced(real).to_numpy(), np.vstack([real, others])
    gaps = sum(np.log(np.abs(rows[:, [j]] - new[:, j]).min(1)) for j in range(30))
    assert roc_auc_score(np.arange(1000) < 500, -gaps) < 0.57


def test_a_full_grid_leaves_no_holes(rng):
    grid = rng.permutation(np.indices([5] * 4).reshape(4, -1).T)
    new = set(replaced(grid[:312], n_rows=1000).itertuples(index=False, name=None))
    hits = np.array([tuple(row) in new for row in grid])
    assert hits[:312].mean() == pytest.approx(hits[312:].mean(), abs=0.1)


def test_a_wide_table_gets_a_smoother_model_that_foils_the_reference_attack():
    found, smoothings = [], []
    for seed in range(4):  # With 90 members, one attack's standard error is 0.03.
        table = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=seed)
        real, others, holdout = table[:90], table[90:180], table[180:]
        generator = TabPFGen(random_state=seed).fit(real)
        tables = align(real, generator.sample(90)[0], holdout, reference=replaced(others, seed=9))
        found.append(reference_attack_auc(tables))
        smoothings.append(generator.smoothing_)
    assert np.mean(smoothings) > 1
    assert np.mean(found) < 0.63


def test_a_small_class_is_not_singled_out():
    found = []
    for rng in map(np.random.default_rng, range(6)):
        X, y = rng.normal(size=(500, 15)), np.arange(500) < 200
        X[y, :3] += 2
        new = replaced(X[189:], y[189:], n_steps=0).to_numpy()
        found.append(roc_auc_score(np.arange(200) >= 189, -cdist(X[:200], new).min(1)))
    assert np.mean(found) < 0.58


@pytest.mark.parametrize(
    ("shape", "y", "message"),
    [
        ((12, 3), None, "12 rows cannot be protected"),
        ((20, 200), None, "20 rows and 200 columns cannot be protected"),
        ((100, 3), ["a"] * 96 + ["b"] * 4, "Fewer than 5 rows are of class 'b'"),
        ((100, 3), [0] * 50 + [1] * 48 + [2] * 2, "Fewer than 5 rows are of class 2"),
    ],
)
def test_what_cannot_be_protected_is_refused(rng, shape, y, message):
    with pytest.raises(ValueError, match=message):
        replaced(rng.normal(size=shape), y)


def test_the_tilted_energy_is_refused(blobs):
    with pytest.raises(ValueError, match="exaggerates relations"):
        replaced(*blobs, energy="tilted")


def test_a_score_with_rare_ends_is_read_as_a_quantity(rng):
    X = rng.normal(size=(N, 3))
    y = np.r_[9, (5.5 + X[1:, 0] / 2 + rng.normal(0, 0.6, N - 1)).round().clip(3, 8)].astype(int)
    generator = TabPFGen(random_state=0).fit(X, y)
    assert generator.target_type_ == "continuous"
    assert {5, 6} <= set(generator.sample(N)[1]) <= set(range(3, 9))


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(100, 1, 2), (100, 120, 2), (600, 5, 30), (60_000, 2, 2)]
)
def test_shapes_past_the_checkpoints_limits(rng, n_rows, n_columns, n_classes):
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns))
    X[:, -1] += 5 * y
    new, labels = TabPFGenReplacer(600, random_state=0).fit_resample(X, y)
    assert np.bincount(labels).tolist() == [600 // n_classes] * n_classes
    assert np.corrcoef(new[:, -1], labels)[0, 1] > 0.7


def test_all_categorical_with_200_levels(rng):
    y = np.tile(Y, 10)
    X = pd.DataFrame(
        {"city": rng.integers(100, size=len(y)) + 100 * y, "k": rng.integers(3, size=len(y))}
    )
    X = X.map("level {}".format)
    new, labels = TabPFGenReplacer(random_state=0).fit_resample(X, y)
    assert new["city"][labels == 1].isin(X["city"][y == 1]).mean() > 0.9
    assert new["city"].nunique() > 180


def test_nan_in_a_polars_frame_is_a_missing_cell(blobs):
    X = pl.DataFrame(np.where(np.arange(150)[:, None] < 30, np.nan, blobs[0]))
    new = TabPFGenReplacer(random_state=0).fit_resample(X, blobs[1])[0]
    assert new.null_count().row(0) == pytest.approx([30] * 3, abs=8)


def test_sparse_matrices_and_lists_stay_so(blobs):
    X = sparse.csr_array(blobs[0].clip(0).astype(np.float32))
    new = TabPFGenReplacer().fit_resample(X, blobs[1])[0]
    assert (type(new), new.dtype, new.shape) == (type(X), X.dtype, X.shape)
    new, y = TabPFGenReplacer().fit_resample(blobs[0].tolist(), blobs[1].tolist())
    assert (type(new), type(new[0][0]), type(y[0])) == (list, float, int)


def test_relations_are_as_strong_as_in_the_real_table(rng):
    X, y = load_diabetes(return_X_y=True)
    for model, target, scoring in (
        (LinearRegression(), y, "r2"),
        (LogisticRegression(C=100), y > 140, "roc_auc"),
    ):
        new = TabPFGenReplacer(random_state=0).fit_resample(X, target)
        real, made = (
            cross_val_score(model, *xy, scoring=scoring).mean() for xy in ((X, target), new)
        )
        assert made == pytest.approx(real, abs=0.035)


def test_the_products_own_audit_passes_a_replaced_table(rng):
    x = rng.multivariate_normal([0, 0, 0], np.eye(3) + 0.5, 3000)
    table = pd.DataFrame(
        {"a": np.exp(x[:, 0]).round(2), "b": x[:, 1], "c": np.where(x[:, 2] > 0, "p", "q")}
    )
    table["y"] = x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=3000) > 0
    real, holdout = train_test_split(table, test_size=0.5, random_state=0)
    new = pd.concat(
        TabPFGenReplacer(random_state=0).fit_resample(real.iloc[:, :3], real["y"]), axis=1
    )
    report = evaluate(real, new, holdout, "y").to_dict()
    assert [report[part]["status"] for part in ("privacy", "utility", "fidelity")] == ["pass"] * 3


@pytest.mark.parametrize("stand_in", [-999, 9999])
def test_no_value_is_made_up_on_the_way_to_a_far_stand_in(stand_in, rng):
    X = pd.DataFrame({"level": rng.normal(50, 10, 400).round(1), "other": rng.normal(size=400)})
    X.loc[:7, "level"] = stand_in
    new = TabPFGenReplacer(random_state=0).fit_resample(X, None)[0]["level"]
    assert (new == stand_in).sum() == pytest.approx(8, abs=3)
    assert new[new != stand_in].between(0, 100).all()
