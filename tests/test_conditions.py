"""`sample(where=...)` and constraints."""

import numpy as np
import pandas as pd
import pytest

from tabpfgen import (
    Below,
    Between,
    TabPFGen,
    TabPFGenAugmenter,
    TabPFGenBalancer,
    TabPFGenReplacer,
    TabPFGenSummarizer,
    Together,
)

N = 1500


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    country = rng.choice(["DE", "FR", "LU"], N, p=[0.5, 0.48, 0.02])
    age, female = rng.integers(18, 80, N), rng.random(N) < 0.5
    income = (20 + age / 2 + 40 * (country == "LU") + rng.normal(0, 4, N)).round(2)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=N), "D")
    X = pd.DataFrame(
        {
            "country": np.r_[["VA"], country[1:]],
            "age": age,
            "income": income,
            "female": female,
            "pregnant": female & (rng.random(N) < 0.1),
            "weight": np.where(
                rng.random(N) < 0.1 + 0.4 * (age > 60), np.nan, rng.normal(80, 9, N)
            ),
            "start": start,
            "end": start + pd.to_timedelta(rng.geometric(0.25, N), "D"),
            "email": [f"{k}@example.org" for k in range(N)],
        }
    )
    return X, pd.Series(np.where(income + rng.normal(0, 5, N) > 55, "rich", "poor"))


@pytest.fixture(scope="module")
def generator(people):
    constraints = [Below("start", "end", strict=True)]
    return TabPFGen(constraints=constraints, random_state=0).fit(*people)


def test_a_rare_category_brings_its_own_numbers_and_classes(generator, people):
    X, y = generator.sample(300, where={"country": "LU"})
    real = people[0][people[0]["country"] == "LU"]
    assert set(X["country"]) == {"LU"}
    assert X["income"].mean() == pytest.approx(real["income"].mean(), abs=10)
    assert (y == "rich").mean() > 0.9


@pytest.mark.parametrize(("income", "age"), [(34.56, 29), (55.01, 69)])
def test_an_exact_number_is_met_and_the_rest_follows(generator, income, age):
    X, _ = generator.sample(300, where={"income": income, "country": ["DE", "FR"]})
    assert (set(X["income"]), set(X["country"])) == ({income}, {"DE", "FR"})
    assert X["age"].mean() == pytest.approx(age, abs=5)


def test_ranges_and_a_class_keep_their_joint_distribution(generator, people):
    X, y = generator.sample(1000, y="rich", where={"age": slice(50, 70), "income": slice(None, 60)})
    real = people[0][people[1] == "rich"].query("50 <= age <= 70 and income <= 60")
    assert set(y) == {"rich"}
    assert (X["age"].min(), X["age"].max()) == (50, 70)
    assert X["income"].max() <= 60
    np.testing.assert_allclose(X[["age", "income"]].mean(), real[["age", "income"]].mean(), atol=2)


def test_missing_cells_and_dates_can_be_conditions(generator, people):
    X, _ = generator.sample(500, where={"weight": None, "end": "2022-03-04"})
    assert X["weight"].isna().all()
    assert X["age"].mean() > people[0]["age"].mean() + 4
    assert (X["end"] == "2022-03-04").all()
    assert (X["end"] - X["start"]).dt.days.between(1, 40).all()
    assert generator.sample(50, where={"weight": 80.123456789})[0]["weight"].eq(80.123456789).all()


def test_a_continuous_target_can_be_a_condition(people):
    X = people[0][["age", "female"]]
    generator = TabPFGen(random_state=0).fit(X, people[0]["income"])
    new, y = generator.sample(300, where={"income": slice(None, 33)})
    assert y.max() <= 33
    assert new["age"].mean() < 32


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"contry": "DE"}}, "nearest are 'country'"),
        ({"where": {"country": "XX"}}, "No row can meet where={'country': 'XX'}"),
        ({"where": {"country": "VA"}}, "withheld"),
        ({"where": {"age": 200}}, "No row can meet"),
        ({"where": {"age": 30.5}}, "No row can meet"),
        ({"where": {"age": None}}, "No row can meet"),
        ({"where": {"age": slice(60, 50)}}, "No row can meet"),
        ({"where": {"age": "old"}}, "cannot be compared"),
        ({"where": {"country": slice("A", "F")}}, "cannot be compared"),
        ({"where": {"email": "1@example.org"}}, "is an id"),
        ({"where": {"female": False, "pregnant": True}}, "No row can meet both"),
        ({"where": {"age": slice(18, 25), "income": slice(50, 60)}}, "No row can meet both"),
        ({"where": {"income": slice(None, 35)}, "y": "rich"}, "No row can meet both"),
        ({"where": {"start": "2022-03-04", "end": "2021-01-01"}}, "Hardly any row can meet Below"),
        ({"where": "age > 3"}, "must be a dict"),
    ],
)
def test_conditions_that_no_row_can_meet_are_refused(generator, options, message):
    with pytest.raises(ValueError, match=message):
        generator.sample(10, **options)


@pytest.mark.parametrize("make", [TabPFGenReplacer, TabPFGenBalancer, TabPFGenAugmenter])
def test_constraints_hold_in_every_new_row(people, rng, make):
    X, y = (part[:600] for part in people)
    X = X.assign(limit=(limit := rng.choice([500, 1000, 5000], 600)))
    X = X.assign(used=(limit * rng.random(600)).round(), shelf=rng.integers(12, size=600))
    X = X.assign(aisle=(X["shelf"] + rng.integers(2, size=600)) * 7 % 12)
    constraints = [
        Between("age", 21, 70),
        Between("start", high="2023-06-30"),
        Below("start", "end", strict=True),
        Below("used", "limit"),
        Together("shelf", "aisle"),
    ]
    sampler = make(generator=TabPFGen(constraints=constraints), random_state=0)
    new, labels = sampler.fit_resample(X, y)
    wanted = make(generator=TabPFGen(n_steps=0)).fit_resample(X[["age"]], y)[1]
    assert len(labels) == len(wanted)
    new = new[getattr(sampler, "synthetic_mask_", slice(None))]
    assert new["age"].between(21, 70).all()
    assert (new["start"] <= "2023-06-30").all()
    assert (new["used"] <= new["limit"]).all()
    assert set(new["limit"]) == {500, 1000, 5000}
    assert set(zip(new["shelf"], new["aisle"], strict=True)) <= set(
        zip(X["shelf"], X["aisle"], strict=True)
    )
    stays = (new["end"] - new["start"]).dt.days
    assert stays.min() == 1
    assert stays.mean() == pytest.approx(4, abs=0.8)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([Between("age", 90)], "No row meets Between"),
        ([Between("weight", 900)], "No row meets Between"),
        ([Between("age", 50), Between("age", high=40)], "along with the constraints before it"),
        ([Below("end", "start")], "No row meets Below"),
        ([Between("income", high=32)], "No row of class 'rich'"),
        ([Between("agge", 1)], "nearest are 'age'"),
        ([Between("country", 1)], "must hold numbers or dates"),
        ([Between("start", 5)], "cannot be compared"),
        ([Together("email", "age")], "read as an id"),
        (["age > 3"], "takes Between, Below and Together"),
    ],
)
def test_constraints_that_no_row_can_meet_are_refused(people, constraints, message):
    with pytest.raises(ValueError, match=message):
        TabPFGen(constraints=constraints).fit(*people)


def test_what_cannot_honour_a_rule_says_so(people):
    with pytest.raises(ValueError, match="where needs method='private'"):
        TabPFGen(method="density").fit(*people).sample(1, where={"age": 30})
    with pytest.raises(ValueError, match="cannot keep to constraints"):
        TabPFGenSummarizer(generator=TabPFGen(constraints=[Between("age", 30)])).fit(*people)
