"""What the teacher gives the balancer and the augmenter."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier, XGBRegressor

from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer, TabPFGenReplacer


def noisy(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 5)).round(3)).add_prefix("x")
    return X, X["x0"] + 0.6 * X["x1"] + rng.normal(size=n)


@pytest.fixture
def prices(rng):
    X, score = noisy(rng, 400)
    return X, np.exp(5 + score / 2).round().astype(int).rename("price")


def test_augmented_classes_have_less_noise_and_lift_boosted_trees(rng):
    (X, y), (X_test, y_test) = (
        (X, score > 0.5) for X, score in (noisy(rng, 200), noisy(rng, 3000))
    )
    X_out, y_out = TabPFGenAugmenter(random_state=0).fit_resample(X, y)
    assert roc_auc_score(y_out[200:], (X_out["x0"] + 0.6 * X_out["x1"])[200:]) > 0.93
    real, more = (
        roc_auc_score(y_test, XGBClassifier().fit(*rows).predict_proba(X_test)[:, 1])
        for rows in ((X, y), (X_out, y_out))
    )
    assert more > real + 0.015


def test_augmenting_lifts_a_boosted_regressor(rng):
    real, test = noisy(rng, 200), noisy(rng, 3000)
    more = TabPFGenAugmenter(random_state=0).fit_resample(*real)
    assert XGBRegressor().fit(*more).score(*test) > XGBRegressor().fit(*real).score(*test) + 0.08


@pytest.mark.parametrize("sampler", [TabPFGenBalancer, TabPFGenAugmenter])
@pytest.mark.parametrize("is_text", [False, True])
def test_a_class_keeps_its_rate_of_missing_cells(rng, sampler, is_text):
    X, score = noisy(rng, 1000)
    y = score + X["x0"] > 2
    if is_text:
        X["x0"] = pd.cut(X["x0"], [-9, -1, 0, 0.5, 1, 9], labels=list("abcde")).astype(object)
    X = X.mask(rng.random(X.shape) < 0.25)
    X_out, y_out = sampler(random_state=0).fit_resample(X, y)
    rate = X_out["x0"][1000:][y_out[1000:]].isna().mean()
    assert rate == pytest.approx(X["x0"][y].isna().mean(), abs=0.05)


def test_the_teacher_is_tested_on_people_that_it_has_not_seen(rng):
    people = pd.DataFrame(rng.normal(size=(80, 3)).round(2), columns=["u", "v", "w"])
    people = people.assign(patient_id=rng.permutation(9000)[:80], ill=rng.random(80) < 0.3)
    X = people.loc[people.index.repeat(6)].assign(pulse=rng.normal(70, 9, 480).round())
    sampler = TabPFGenBalancer(random_state=0)
    sampler.fit_resample(X.drop(columns="ill"), X["ill"])
    teacher = sampler.generator_._source.teacher
    assert roc_auc_score(teacher.truth[teacher.held], np.diff(teacher.scores)[:, 0]) < 0.75


def test_a_long_request_gets_rows_like_a_short_one(rng):
    X, score = noisy(rng, 600)
    generator = TabPFGen(energy="tilted", random_state=0).fit(X, score > 1.5)
    short, long = (generator.sample(n, y=True)[0]["x0"].mean() for n in (1500, 15_000))
    assert long == pytest.approx(short, abs=0.12)
    assert long > X["x0"][score > 1.5].mean() + 0.2


def test_a_quantity_gets_rows_in_its_rare_tail(prices):
    X, y = prices
    sampler = TabPFGenBalancer(random_state=0)
    X_out, y_out = sampler.fit_resample(X, y)
    (((low, high), n_added),) = sampler.sampling_strategy_.items()
    assert (sampler.target_type_, high) == ("continuous", None)
    assert low == pytest.approx(y.quantile(0.9), rel=0.03)
    assert (y_out >= low).sum() == pytest.approx((y < low).sum() / 2, abs=1)
    assert (len(y_out), y_out.dtype, y_out.name) == (400 + n_added, y.dtype, "price")
    assert X_out[:400].equals(X)
    assert y_out[400:].between(low, y.max()).all()
    assert X_out["x0"][400:].mean() == pytest.approx(X["x0"][y >= low].mean(), abs=0.3)


def test_named_ranges_reach_their_counts_in_arrays_and_batches(prices):
    X, y = (part.to_numpy() for part in prices)
    sampler = TabPFGenBalancer(sampling_strategy={(None, 70): 120, (300, 500): 150})
    ((X_new, y_new),) = sampler.set_params(random_state=0).fit_batches(X, y)
    both = np.r_[y, y_new]
    assert ((both <= 70).sum(), ((both >= 300) & (both <= 500)).sum()) == (120, 150)
    assert X_new.shape == (len(y_new), 5)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ({500: 100}, r"maps \(low, high\)"),
        ({(10**6, None): 100}, "No row has a target"),
        ({(200, None): 300, (None, 300): 400}, "share rows"),
        ({(200, None): 3}, "cannot be raised to 3"),
    ],
)
def test_bad_ranges_are_refused(prices, strategy, message):
    with pytest.raises(ValueError, match=message):
        TabPFGenBalancer(sampling_strategy=strategy).fit(*prices)


def test_a_quantity_with_no_rare_range_is_refused(rng):
    with pytest.raises(ValueError, match="no rare range"):
        TabPFGenBalancer().fit(rng.normal(size=(300, 2)), rng.random(300))


def test_replaced_rows_keep_modest_coefficients():
    pairs = []
    for seed in range(6):
        X, y = noisy(rng := np.random.default_rng(seed), 400)
        X["treated"] = (rng.random(400) < 0.5 + 0.2 * np.sign(X["x0"])) * 1
        real = X, y + 0.15 * X["x2"] + 0.3 * X["treated"]
        new = TabPFGenReplacer(generator=TabPFGen(n_steps=0), random_state=seed).fit_resample(*real)
        pairs.append([LinearRegression().fit(*rows).coef_[[0, 1, 2, 5]] for rows in (real, new)])
    real, kept = np.mean(pairs, axis=0)
    assert kept == pytest.approx(real, abs=0.03)
    assert (kept / real).mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(("strategy", "said"), [("auto", "with price from"), ("300..=150", "300")])
def test_the_command_balances_a_quantity(cli, prices, strategy, said):
    pd.concat(prices, axis=1).to_csv("in.csv", index=False)
    printed = cli.run(f"balance in.csv --target price --strategy {strategy} -o out.csv")
    assert said in printed
    assert "target price, read as a quantity" in printed
    written = pd.read_csv("out.csv")
    assert written["price"][written["synthetic"]].min() >= prices[1].quantile(0.85)
    assert strategy == "auto" or (written["price"] >= 300).sum() == 150


def test_a_range_of_classes_is_refused(prices):
    with pytest.raises(ValueError, match="read as classes"):
        TabPFGenBalancer(sampling_strategy={(1, None): 400}).fit(prices[0], prices[1] > 200)
