"""Replaced tables in which people have several rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from populations import IDENTIFIERS, full_names, payslips, residents, staff

from tabpfgen import Below, Between, TabPFGen, TabPFGenReplacer, Together, evaluate
from tabpfgen.evaluation import align, membership
from tabpfgen.privacy.bounding import rows_to_fit
from tabpfgen.table.owners import Owners

PERSONAL = ["badge", "holder", "born", "sex", "grade", "left", "union"]


def workforce(rng, n):
    people = staff(rng, n).drop(columns="zip")
    people = people.assign(
        badge=[f"W{k}" for k in rng.choice(10**6, n, replace=False)],
        holder=full_names(rng, n),
        left=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        union=rng.choice(["yes", "no"], n),
        pace=rng.normal(size=n),
    )
    table = payslips(rng, people).reset_index(drop=True)
    table["pace"] = (table["pace"] + table["grade"] / 3 + rng.normal(size=len(table))).round(2)
    table["paid"] = table["left"] - pd.to_timedelta(rng.integers(400, size=len(table)), "D")
    # Filled in only some of a person's rows.
    table["union"] = table["union"].mask(rng.random(len(table)) < 0.3)
    return table


@pytest.fixture(scope="module")
def real():
    return workforce(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def generator(real):
    return TabPFGen(random_state=0).fit(real.drop(columns="sex"), real["sex"])


def replaced(table, y=None, **options):
    replacer = TabPFGenReplacer(generator=TabPFGen(**options), random_state=0)
    return replacer.fit_resample(table, y)[0]


def assert_personal(table, key="badge", columns=PERSONAL):
    assert table.groupby(key)[columns].nunique().max().max() == 1


def intraclass(table, key, name):
    return 1 - table.groupby(key)[name].var().mean() / table[name].var()


def test_new_people_have_fresh_keys_that_repeat_as_the_real_ones_do(real, generator):
    new = pd.concat(generator.sample(len(real)), axis=1)
    assert str(generator.people_) == f"300 people in {len(real):,} rows, known by 'holder'"
    assert_personal(new)
    for name in ("badge", "holder"):
        assert set(new[name]).isdisjoint(real[name])
    sizes, wanted = new["badge"].value_counts(), real["badge"].value_counts()
    assert (sizes.mean(), sizes.std()) == pytest.approx((wanted.mean(), wanted.std()), abs=0.4)
    assert (new["badge"] != new["badge"].shift()).sum() == len(sizes)
    assert new["sex"].value_counts().equals(real["sex"].value_counts())
    assert new["union"].isna().mean() == pytest.approx(0.3, abs=0.05)


def test_real_combinations_do_not_come_back(real, generator):
    new = pd.concat(generator.sample(len(real)), axis=1)
    assert new.merge(real, on=["born", "sex", "grade"])["badge_y"].nunique() <= 3


def test_relations_within_and_between_people_are_kept(real, generator):
    new = generator.sample(3 * len(real))[0]
    for name in ("pace", "hours"):
        wanted = intraclass(real, "badge", name)
        assert intraclass(new, "badge", name) == pytest.approx(wanted, abs=0.08)
    for one, other in (("pace", "grade"), ("hours", "bonus")):
        assert new[one].corr(new[other]) == pytest.approx(real[one].corr(real[other]), abs=0.1)


def test_each_column_says_what_is_done_with_it(real):
    replacer = TabPFGenReplacer(random_state=0)
    replacer.fit_resample(real[["badge", "holder", "sex", "hours"]])
    assert replacer.people_.columns == ("holder",)
    assert replacer.column_treatments_ == {
        "holder": "fresh person keys",
        "badge": "fresh placeholders, once for each person",
        "sex": "drawn from the common categories, once for each person",
        "hours": "drawn from a smooth curve, extremes withheld",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"y": "F"},
        {"y": ["F", "M", "M"] * 200},
        {"where": {"grade": [2, 3], "shift": "late"}},
        {"where": {"hours": slice(160, None)}, "y": "M"},
        {"where": {"born": slice("1970", "1980"), "union": "yes"}},
    ],
)
def test_conditions_keep_people_whole(generator, options):
    new, y = generator.sample(600, **options)
    assert_personal(new.assign(sex=y))
    assert 600 / new["badge"].nunique() > 4
    assert "y" not in options or (y == options["y"]).all()


def test_batches_and_calls_share_nobody(generator, monkeypatch):
    monkeypatch.setattr("tabpfgen.generator._BATCH_CELLS", 1)
    batches = [*generator.sample_batches(10_000), generator.sample(7), generator.sample(0)]
    new = pd.concat([pd.concat(batch, axis=1) for batch in batches], ignore_index=True)
    assert (len(batches), len(new)) == (4, 10_007)
    assert_personal(new)
    assert sum(X["badge"].nunique() for X, _ in batches) == new["badge"].nunique()


def test_constraints_keep_people_whole(real):
    rules = [Below("paid", "left"), Between("hours", 120), Together("grade", "shift")]
    new = replaced(real, constraints=rules)
    assert_personal(new)
    assert (new["paid"] <= new["left"]).all()
    assert new["hours"].min() >= 120
    assert len(new) / new["badge"].nunique() > 4


def test_a_class_that_changes_stays_as_clustered(real):
    y = real["pace"] > 2
    new, labels = TabPFGenReplacer(random_state=0).fit_resample(real[["badge", "hours"]], y)
    made = intraclass(new.assign(y=labels * 1.0), "badge", "y")
    assert made == pytest.approx(intraclass(real.assign(y=y * 1.0), "badge", "y"), abs=0.1)
    assert labels.sum() == y.sum()


def test_what_a_few_people_hold_is_withheld_however_many_rows_they_have(real, rng):
    few = real[real["badge"].isin(real["badge"].unique()[:3])]
    few = few.sample(400, replace=True, random_state=0).assign(shift="on call")
    few["bonus"] = rng.normal(9000, 50, 400).round(2)
    new = replaced(pd.concat([real, few], ignore_index=True))
    assert "on call" not in set(new["shift"])
    assert new["bonus"].max() < 1000
    assert new["badge"].value_counts().max() < 20


def test_a_key_in_the_index_gets_fresh_keys(real):
    table = real.assign(month=real.groupby("badge").cumcount()).set_index(["badge", "month"])
    X, y = TabPFGenReplacer(random_state=0).fit_resample(table[["born", "hours"]], table["sex"])
    assert (X.index.names, list(X)) == (["badge", "month"], ["born", "hours"])
    assert X.index.equals(y.index)
    assert set(X.index.get_level_values("badge")).isdisjoint(real["badge"])
    assert_personal(X.assign(sex=y), columns=["born", "sex"])


def test_people_without_a_key_are_new_too(real):
    table = real[["born", "sex", "grade", "hours"]]
    new = replaced(table)
    assert len(new.groupby(["born", "sex", "grade"])) == pytest.approx(300, abs=25)
    assert new.merge(table, on=["born", "sex", "grade"])["born"].nunique() <= 3


@pytest.mark.parametrize("contain", [lambda X: X.astype({"holder": "category"}), pl.from_pandas])
def test_no_name_stays_in_a_dtype(real, contain):
    new = replaced(contain(real[["holder", "hours"]]))
    assert not any(name.encode() in pickle.dumps(new) for name in real["holder"].unique())


def test_a_further_key_keeps_its_groups_under_fresh_labels(rng):
    doctors = staff(rng, 25).add_prefix("doctor_").drop(columns="doctor_zip")
    doctors = doctors.assign(doctor=full_names(rng, 25), wait=rng.normal(30, 10, 25))
    doctors["doctor_habit"] = ["cigars"] + ["none"] * 12 + ["tea"] * 12
    table = doctors.sample(1500, replace=True, random_state=0).reset_index(drop=True)
    table = table.assign(patient_id=np.arange(1500), wait=table["wait"] + rng.normal(0, 3, 1500))
    generator = TabPFGen(random_state=0).fit(table)
    new = generator.sample(1500)[0]
    assert (generator.people_.n_people, generator.column_types_["doctor"]) == (1500, "id")
    assert new["doctor"].nunique() == 25
    assert set(new["doctor"]).isdisjoint(table["doctor"])
    assert intraclass(new, "doctor", "wait") > 0.7
    assert set(new["doctor_habit"]) == {"none", "tea"}
    assert len(set(new["doctor_born"]) & set(table["doctor_born"])) <= 2
    with pytest.raises(ValueError, match="'doctor' is an id"):
        generator.sample(5, where={"doctor": table["doctor"][0]})


def test_a_shop_stays_a_category(rng):
    table = residents(rng, 1500).assign(shop_id=rng.integers(30, size=1500) * 7)
    assert set(replaced(table)["shop_id"]) == set(table["shop_id"])


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_no_identifier_is_released_even_if_rows_are_said_to_be_people(rng, kind):
    table = payslips(rng, staff(rng, 40).assign(c7=IDENTIFIERS[kind](rng, 40)))
    new = replaced(table[["c7", "hours"]].rename(columns={"c7": "ref_id"}), person=None)
    assert set(new["ref_id"]).isdisjoint(table["c7"])


def test_a_few_people_with_two_rows_do_not_cost_the_teacher(rng):
    table = residents(rng, 400).assign(member_id=np.r_[np.arange(390), np.arange(10)])
    y = pd.Series(table["savings"][:390] > 0).take(table["member_id"])
    generator = TabPFGen(n_steps=0, random_state=0).fit(table, y)
    assert generator._source.teacher is not None
    new, labels = generator.sample(2000)
    assert_personal(new.assign(y=labels), "member_id", ["y"])
    assert 1900 < new["member_id"].nunique() < 2000


def test_too_few_people_are_refused_by_their_key(real):
    with pytest.raises(ValueError, match=r"15 people in .* known by 'holder' cannot be protected"):
        replaced(real.loc[real["holder"].isin(real["holder"].unique()[:15]), ["holder", "hours"]])
    rare = real["badge"].isin(real["badge"].unique()[:4])
    with pytest.raises(ValueError, match="Fewer than 5 people are of class True"):
        replaced(real, rare)
    with pytest.raises(ValueError, match="Each class of the target is a person"):
        replaced(real[["hours"]], real["holder"].rename("customer"))


def test_a_long_table_is_cut_by_people_and_keeps_its_small_classes(rng):
    owners = Owners(np.repeat(np.arange(30_000), 4))
    classes = (owners.of_rows < 6).astype(int)
    rows = rows_to_fit(owners, classes, 10_000, 5, rng)
    assert len(rows) == pytest.approx(10_000, rel=0.1)
    assert (owners.take(rows).sizes == 4).mean() > 0.99
    assert owners.take(rows).holders(classes[rows])[1] == 6


def test_the_default_passes_its_own_audit_by_people(real, generator):
    holdout = workforce(np.random.default_rng(1), 300)
    new = pd.concat(generator.sample(len(real)), axis=1)
    assert generator.leak_["membership_auc"] <= 0.025
    assert evaluate(real, new, holdout).to_dict()["privacy"]["status"] == "pass"
    ids, people = dict.fromkeys(["badge", "holder"], "id"), (real["badge"], holdout["badge"])
    assert membership(align(real, new, holdout, column_types=ids, people=people)).auc < 0.57
