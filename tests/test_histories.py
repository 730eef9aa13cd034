"""Replaced panels, in which each person's rows follow from one another."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabpfgen import Below, Between, TabPFGen, evaluate
from tabpfgen.table.order import find_clock
from tabpfgen.table.owners import Owners

EXAMPLES = Path(__file__).parents[1] / "examples"


def workers(rng, n, n_years=5):
    """A regular panel with a wandering wage, a sticky trade, and a retirement that lasts."""
    shocks = rng.normal(size=(n, n_years))
    for year in range(1, n_years):
        shocks[:, year] = 0.7 * shocks[:, year - 1] + 0.71 * shocks[:, year]
    spells = (rng.random((n, n_years)) < 0.15).cumsum(1)
    trades = np.take_along_axis(rng.choice(list("abcdefgh"), (n, n_years + 1)), spells, 1)
    years = np.tile(np.arange(n_years), n)
    return pd.DataFrame(
        {
            "worker_id": np.arange(n).repeat(n_years) + 1,
            "year": 2001 + years,
            "sex": rng.choice(["F", "M"], n).repeat(n_years),
            "age": rng.integers(25, 50, n).repeat(n_years) + years,
            "wage": (20 + 3 * shocks.ravel() + 0.5 * years).round(2),
            "trade": trades.ravel(),
            "retired": (rng.random((n, n_years)) < 0.1).cumsum(1).ravel() > 0,
        }
    )


def stays(rng, n):
    """Irregular stays on working days, each until the next, and sometimes a death in the last."""
    who = np.arange(n).repeat(rng.integers(1, 7, n))
    lengths = pd.Series(rng.integers(10, 60, len(who)))
    ends = lengths.groupby(who).cumsum() + rng.integers(500, size=n)[who]
    days = pd.bdate_range("2020-01-01", periods=1000)
    is_last = np.r_[np.diff(who) > 0, True]
    return pd.DataFrame(
        {
            "patient_id": who + 1,
            "joined": days[(ends - lengths).groupby(who).transform("min")] - pd.offsets.Week(1),
            "start": days[ends - lengths],
            "stop": days[ends],
            "died": np.where(is_last & (rng.random(len(who)) < 0.4), "yes", "no"),
        }
    )


def steps(table, name, key="worker_id"):
    return table.groupby(key)[name].diff().dropna()


def lag_one(table, name):
    return table[name].corr(table.groupby("worker_id")[name].shift())


def changes(table, name):
    before = table.groupby("worker_id")[name].shift()
    return (table[name] != before)[before.notna()].mean()


@pytest.fixture(scope="module")
def real():
    return workers(np.random.default_rng(0), 150)


@pytest.fixture(scope="module")
def generator(real):
    shuffled = real.sample(frac=1, random_state=0)
    return TabPFGen(n_steps=0, random_state=0).fit(shuffled.drop(columns="sex"), shuffled["sex"])


@pytest.fixture(scope="module")
def new(generator):
    return pd.concat(generator.sample(3000), axis=1)


def test_a_regular_panel_stays_regular(real, generator, new):
    assert generator.order_by_ == "year"
    assert new["year"].tolist() == [2001, 2002, 2003, 2004, 2005] * 600
    assert set(steps(new, "age")) == {1}
    assert new["sex"].value_counts().equals(4 * real["sex"].value_counts())
    assert set(new["worker_id"]).isdisjoint(real["worker_id"])


def test_persistence_and_trends_are_kept(real, new):
    assert lag_one(new, "wage") == pytest.approx(lag_one(real, "wage"), abs=0.05)
    assert steps(new, "wage").mean() == pytest.approx(steps(real, "wage").mean(), abs=0.2)
    for name in ("trade", "retired"):
        assert changes(new, name) == pytest.approx(changes(real, name), abs=0.025)


def test_a_state_that_never_reverses_does_not(new):
    assert set(steps(new.astype({"retired": int}), "retired")) == {0, 1}


def test_batches_cut_no_history_short(generator, monkeypatch):
    monkeypatch.setattr("tabpfgen.generator._BATCH_CELLS", 1)
    batches = [X for X, _ in generator.sample_batches(9000)]
    assert len(batches) == 2
    assert pd.concat(batches)["year"].tolist() == [2001, 2002, 2003, 2004, 2005] * 1800
    assert [len(generator.sample(n)[0]) for n in (0, 1, 7)] == [0, 1, 7]


def test_chosen_people_have_histories_and_chosen_rows_do_not(generator):
    women, sex = generator.sample(100, y="F")
    assert (set(sex), set(steps(women, "year"))) == ({"F"}, {1})
    late = generator.sample(100, where={"year": 2005})[0]
    assert set(late["year"]) == {2005}
    frame = pd.DataFrame({"worker_id": [7, 8, 7, 8], "year": [2002, 2001, 2001, 2002]})
    ages = generator.sample(where=frame)[0]["age"]
    assert (ages[0] - ages[2], ages[3] - ages[1]) == (1, 1)


def test_the_chains_keep_orders_and_a_changing_class_follows_the_history(rng):
    real = workers(rng, 120, 3).assign(hours=lambda t: t["wage"] + rng.normal(size=len(t)))
    generator = TabPFGen(constraints=[Between("wage", 14)], random_state=0)
    generator.fit(real.drop(columns=["retired", "trade"]), real["retired"])
    assert generator.n_steps_ > 0
    new = pd.concat(generator.sample(900), axis=1)
    assert steps(new, "year").min() == steps(new, "age").min() == 1
    assert steps(new.astype({"retired": int}), "retired").min() == 0
    assert lag_one(new, "wage") == pytest.approx(lag_one(real, "wage"), abs=0.1)
    assert new["wage"].min() >= 14
    assert generator.sample(y=True, where=pd.DataFrame({"worker_id": [1, 1, 2, 2]}))[1].all()


def test_dates_rise_by_real_gaps_within_their_bounds_and_death_comes_last(rng):
    real = stays(rng, 130)
    generator = TabPFGen(n_steps=0, constraints=[Below("joined", "start")], random_state=0)
    new = generator.fit(real).sample(2000)[0]
    gaps, wanted = (steps(table, "start", "patient_id").dt.days for table in (new, real))
    assert gaps.min() > 0
    assert (gaps.mean(), gaps.std()) == pytest.approx((wanted.mean(), wanted.std()), abs=4)
    assert new["start"].dt.weekday.max() == 4
    assert (new["joined"] <= new["start"]).all()
    following = new.groupby("patient_id")["start"].shift(-1)
    assert (new["stop"] == following)[following.notna()].all()
    assert set(new["died"][following.notna()]) == {"no"}
    assert (new["died"] == "yes").mean() == pytest.approx((real["died"] == "yes").mean(), abs=0.04)


def test_follow_up_starts_on_day_zero(rng):
    who = np.arange(60).repeat(4)
    days = pd.Series(rng.integers(300, 400, 240) * np.tile([0, 1, 1, 1], 60)).groupby(who).cumsum()
    generator = TabPFGen(n_steps=0, random_state=0)
    new = generator.fit(pd.DataFrame({"patient_id": who, "day": days})).sample(240)[0]
    assert set(new["day"][::4]) == {0}


def test_visits_may_have_names(rng):
    real = workers(rng, 40, 3)[["worker_id", "wage"]]
    real["visit"] = ["screening", "week 4", "week 12"] * 40
    new = TabPFGen(n_steps=0, random_state=0).fit(real).sample(60)[0]
    assert new["visit"].tolist() == ["screening", "week 4", "week 12"] * 20


def test_a_measure_is_no_clock(real, rng):
    table = real[["sex", "wage"]].assign(time=rng.gamma(3, size=750), hours=rng.poisson(40, 750))
    assert find_clock(table, Owners(real["worker_id"].to_numpy()), "auto") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order_by": "yaer"}, "order_by names 'yaer', which is not a column.*'year'"),
        ({"order_by": "sex"}, "the same in all of a person's rows"),
        ({"order_by": "year", "person": None}, "everyone has one row"),
    ],
)
def test_a_wrong_order_is_refused(real, options, message):
    with pytest.raises(ValueError, match=message):
        TabPFGen(**options).fit(real)


def test_the_audit_tells_histories_from_shuffled_and_from_copied_ones(real, new, rng):
    real = real[["worker_id", "year", "wage", "trade"]]
    holdout = workers(np.random.default_rng(1), 150)[list(real)].assign(
        worker_id=lambda t: t["worker_id"] + 500
    )
    report = evaluate(real, new[list(real)][:750], holdout)
    found = report.to_dict()
    assert found["fidelity"]["persistence"]["status"] != "fail"
    assert found["fidelity"]["history_gaps"]["value"] == 0
    assert found["privacy"]["history_membership_auc"]["value"] < 0.6
    assert "trajectories of wage" in report.to_html()
    assert report.courses[0].real[:, 0] == pytest.approx(report.courses[0].synthetic[:, 0], abs=1)

    copied = real.assign(worker_id=real["worker_id"] + 1000)
    found = evaluate(real, copied, holdout).to_dict()
    assert found["privacy"]["history_membership_auc"]["status"] == "fail"
    copied["worker_id"] = copied.groupby("year")["worker_id"].transform(rng.permutation)
    found = evaluate(real, copied, holdout).to_dict()
    assert found["fidelity"]["persistence"]["status"] == "fail"
    assert found["fidelity"]["history_detection_auc"]["status"] == "fail"


def test_the_command_takes_an_order_or_none(cli, rng):
    cli.save(workers(rng, 30, 3)[["worker_id", "year", "sex"]], "in.csv")
    assert "in the order of 'year'" in cli.run("replace in.csv --order-by YEAR -o out.csv")
    assert pd.read_csv(Path("out.csv"))["year"].tolist() == [2001, 2002, 2003] * 30
    assert "order of" not in cli.run("replace in.csv --order-by none -o other.csv")


def test_the_example_keeps_the_course_of_each_arm():
    falls = runpy.run_path(str(EXAMPLES / "replace_a_panel.py"))["falls"]
    assert falls["synthetic"].tolist() == pytest.approx(falls["real"].tolist(), abs=0.6)
