import json

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from tabpfgen.evaluation import (
    align,
    closer_to_train,
    detection_auc,
    evaluate,
    linear_score,
    membership,
    reference_attack_auc,
    xgboost_score,
)
from tabpfgen.evaluation.copies import check_exact_copies, check_ids
from tabpfgen.evaluation.privacy import check_privacy
from tabpfgen.evaluation.reading import read_tables

SECTIONS = ("privacy", "utility", "fidelity")


def people(rng, n):
    """Five related numbers, and a class that depends on them."""
    x = rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 5))
    y = x[:, 0] + x[:, 1] + rng.logistic(size=n) > 0
    return pd.DataFrame(x, columns=list("abcde")).assign(y=y.astype(int))


def answers(rng, n):
    """A table with only 72 different rows."""
    a, b = rng.integers(3, size=(2, n))
    c, y = rng.choice(list("wxyz"), n, p=[0.7, 0.2, 0.09, 0.01]), a + b + rng.normal(size=n) > 2
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y})


def nudge(rng, table):
    return table + np.c_[0.01 * rng.normal(size=(len(table), 5)), np.zeros(len(table))]


def statuses(report):
    return [report.to_dict()[name]["status"] for name in SECTIONS]


def failures(report):
    return {c.key for section in report.sections for c in section.checks if c.status == "fail"}


def read(*tables):
    given = dict(zip(("real", "synthetic", "holdout"), tables, strict=True))
    return read_tables(given, None, "auto", None, "auto")


def privacy(rng, *tables, sensitive=None):
    return {check.key: check for check in check_privacy(read(*tables), sensitive, rng.spawn(1)[0])}


@pytest.mark.parametrize("make", [people, answers])
@pytest.mark.parametrize("sizes", [(700, 700, 700), (1600, 1600, 400), (500, 1000, 1500)])
def test_fresh_real_rows_pass(rng, make, sizes):
    report = evaluate(*(make(rng, n) for n in sizes), "y", sensitive="a")
    assert statuses(report) == ["pass"] * 3
    found = report.to_dict()
    assert found["privacy"]["closer_to_train"]["value"] == pytest.approx(0.5, abs=0.06)
    assert found["privacy"]["membership_auc"]["value"] == pytest.approx(0.5, abs=0.05)
    assert found["fidelity"]["detection_auc"]["value"] == pytest.approx(0.5, abs=0.08)


def test_a_copy_fails_every_privacy_check(rng):
    real = people(rng, 600)
    report = evaluate(real, real.copy(), people(rng, 200), sensitive="a")
    assert failures(report) == {check.key for check in report.sections[0].checks}
    assert report.verdict[0].startswith("Do not release")


@pytest.mark.parametrize("n_holdout", [300, 1200])
def test_five_percent_of_nudged_real_rows_are_flagged(rng, n_holdout):
    real = people(rng, 1200)
    synthetic = pd.concat([people(rng, 1140), nudge(rng, real[:60])])
    report = evaluate(real, synthetic, people(rng, n_holdout), "y")
    assert statuses(report) == ["fail", "pass", "pass"]
    assert "near_copies" in failures(report)


@pytest.mark.parametrize("n_holdout", [200, 800])
def test_smote_is_flagged(rng, n_holdout):
    real = people(rng, 800)
    smote = SMOTE(sampling_strategy=(2 * real.y.value_counts()).to_dict(), random_state=0)
    synthetic = smote.fit_resample(real, real.y)[0][len(real) :]
    report = evaluate(real, synthetic, people(rng, n_holdout), "y")
    assert {"membership_auc", "near_copies"} <= failures(report)


@pytest.mark.parametrize("target", ["y", "a"])
def test_shuffled_columns_are_flagged(rng, target):
    real = people(rng, 600)
    report = evaluate(real, real.apply(rng.permutation), people(rng, 400), target)
    assert statuses(report) == ["unclear", "fail", "fail"]
    assert "can tell that its owner took part" in report.verdict[0]
    assert {"xgboost", "detection_auc", "linear_score"} <= failures(report)


def test_exaggerated_relations_are_flagged(rng):
    synthetic = people(rng, 600).assign(y=lambda t: (t.a + t.b > 0).astype(int))
    report = evaluate(people(rng, 600), synthetic, target="y")
    assert "exaggerated" in report.verdict[2]


def test_a_small_holdout_cannot_tell(rng):
    report = evaluate(people(rng, 300), people(rng, 300), people(rng, 30), "y")
    assert statuses(report) == ["unclear"] * 3
    assert all("too few rows to tell" in sentence for sentence in report.verdict)


def test_fresh_rows_raise_no_alarms_on_small_tables(rng):
    found = {
        check.status
        for make in (people, answers)
        for _ in range(15)
        for check in privacy(rng, make(rng, 90), make(rng, 90), make(rng, 25), sensitive=0).values()
    }
    assert found == {"unclear"}


def test_a_small_holdout_still_shows_a_copy(rng):
    real = people(rng, 200)
    assert privacy(rng, real, nudge(rng, real), people(rng, 10))["near_copies"].status == "fail"


def test_a_partial_leak_that_a_holdout_cannot_prove_is_still_named(rng):
    real = people(rng, 300)
    synthetic = pd.concat([people(rng, 285), nudge(rng, real[:15])])
    check = privacy(rng, real, synthetic, people(rng, 100))["near_copies"]
    assert check.status == "unclear"
    assert "have a near-copy" in check.finding


def test_without_a_holdout_nothing_passes(rng):
    report = evaluate(people(rng, 300), people(rng, 300), target="y", sensitive="a")
    assert statuses(report) == ["not assessed"] * 3
    assert report.verdict[0].startswith("Privacy was not assessed")
    assert "pass" not in json.dumps(report.to_dict()) + str(report)


def test_without_a_holdout_copies_are_still_flagged(rng):
    real = people(rng, 300)
    report = evaluate(real, pd.concat([real[:15], people(rng, 285)]))
    assert failures(report) == {"exact_copies"}
    assert "15 of 300" in report.verdict[0]
    assert "Privacy was not assessed" in report.verdict[0]


def test_one_copied_row_is_not_a_pass(rng):
    real = people(rng, 500)
    tables = align(real, pd.concat([real[:1], people(rng, 499)]), people(rng, 500))
    assert check_exact_copies(tables).status == "unclear"


def test_a_copy_of_the_holdout_too_is_not_a_pass(rng):
    everyone = people(rng, 600)
    check = privacy(rng, everyone[:400], nudge(rng, everyone), everyone[400:])["near_copies"]
    assert check.status == "unclear"
    assert "If the generator saw them" in check.finding


def test_a_leak_in_a_long_table_keeps_its_share(rng):
    real = people(rng, 30_000)
    synthetic = pd.concat([people(rng, 22_000), nudge(rng, real[-1500:])])
    check = privacy(rng, real, synthetic, people(rng, 1000))["near_copies"]
    assert check.status == "fail"
    assert check.value == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("real", "synthetic", "status"),
    [
        ([f"p{i}@a.org" for i in range(200)], ["P7@a.org ", *map(str, range(199))], "fail"),
        ([f"p{i}@a.org" for i in range(200)], [f"email-{i}" for i in range(200)], "pass"),
        (range(200), range(1, 201), "pass"),
        (range(0, 200_000, 1000), range(0, 200_000, 1000), "fail"),
    ],
)
def test_real_ids_are_flagged_but_row_numbers_are_not(rng, real, synthetic, status):
    tables = [people(rng, 200).assign(user_id=ids) for ids in (real, synthetic)]
    assert check_ids(read(*tables, people(rng, 200)))[0].status == status


def test_a_copy_in_other_dtypes_is_still_a_copy(customers):
    real = customers[0].assign(
        day=pd.date_range("2020-01-01", periods=200),
        term=pd.to_datetime(["2020-01-01", "2021-01-01"] * 100),
        size=np.linspace(0, 1, 200),
    )
    other = real.astype({"age": float, "member": int, "region": str, "size": "float32"})
    other = other.astype({"day": str, "term": str, "spend": object, "plan": "category"})
    tables = align(real, other.iloc[::-1, ::-1])
    np.testing.assert_array_equal(tables.real, tables.synthetic[::-1])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: t.assign(plan="gold", extra=1),
        lambda t: t.assign(outcome="stays"),
        lambda t: t.assign(outcome=t.outcome.where(t.age > 30, "other").where(t.age < 60)),
        lambda t: t.assign(spend=np.nan, age=1e300),
        lambda t: t.iloc[[0] * 50],
        lambda t: t.iloc[:1],
    ],
)
def test_awkward_synthetic_tables_get_a_report(customers, spoil):
    table = customers[0].assign(outcome=customers[1], same="x", empty=np.nan)
    report = evaluate(table[:70], spoil(table[70:140]), table[140:], "outcome", sensitive="spend")
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == report.to_dict()
    assert "pass" not in statuses(report)


def test_the_same_seed_gives_the_same_report_and_the_tables_stay(rng):
    tables = [people(rng, n) for n in (150, 200, 100)]
    before = [table.copy() for table in tables]
    assert evaluate(*tables, "a").to_dict() == evaluate(*tables, "a").to_dict()
    assert all(table.equals(copy) for table, copy in zip(tables, before, strict=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"synthetic": t.drop(columns="b")}, "synthetic table lacks.*'b'"),
        (lambda t: {"holdout": t.drop(columns="b")}, "holdout table lacks.*'b'"),
        (lambda t: {"synthetic": t[:0]}, "synthetic table is empty"),
        (lambda t: {"real": t.to_numpy()}, "real table must be a DataFrame"),
        (lambda t: {"synthetic": t.assign(a=np.inf)}, "synthetic table.*'a' holds infinity"),
        (lambda t: {"synthetic": t.assign(a="high")}, "'a' holds numbers.*not in the synthetic"),
        (lambda t: {"holdout": t[::-1]}, "also in the real table"),
        (lambda t: {"holdout": t[:20]}, "also in the real table"),
        (lambda t: {"target": "yy"}, "nearest are 'y'"),
        (lambda t: {"target": t.y}, "name of a column"),
        (lambda t: {"real": t.assign(y=1), "target": "y"}, "fewer than 2"),
        (lambda t: {"target_type": "regression"}, "target_type"),
        (lambda t: {"sensitive": "aa"}, "nearest are 'a'"),
        (lambda t: {"sensitive": "a", "column_types": {"a": "id"}}, "read as an id"),
    ],
)
def test_bad_input_is_refused_by_name(rng, change, message):
    real = people(rng, 100)
    with pytest.raises(ValueError, match=message):
        evaluate(**{"real": real, "synthetic": people(rng, 100), **change(real)})


def test_the_attacks_match_their_definitions(rng):
    frames = [people(rng, 200) for _ in range(3)]
    tables, spread = align(*frames), pd.concat(frames[::2]).std(ddof=0)
    real, synthetic, holdout = (frame / spread for frame in frames)
    to_real, to_holdout = cdist(synthetic, real), cdist(synthetic, holdout)
    gaps = np.r_[to_real.min(0), to_holdout.min(0)]
    found = membership(tables)
    assert found.auc == pytest.approx(roc_auc_score(np.arange(400) < 200, -gaps))
    assert found.recall == pytest.approx(np.mean(gaps[:200] < np.sort(gaps[200:])[2]))
    assert closer_to_train(tables) == pytest.approx(np.mean(to_real.min(1) < to_holdout.min(1)))


def test_equal_distances_tie():
    steps = 1000 + 0.3 * np.arange(300)
    tables = align(*(pd.DataFrame({"x": steps + shift}) for shift in (-0.1, 0, 0.1)))
    assert closer_to_train(tables) == 0.5
    assert membership(tables).auc == 0.5


def test_neighbours_closer_than_float32_resolves_are_found(rng):
    packed = 50 + 1e-6 * rng.uniform(1, 2, 200).cumsum()
    crowd = pd.DataFrame({"x": np.r_[rng.normal(size=100), packed]})
    tables = align(crowd[::2], crowd[1::2])
    gaps, places = tables.space.nearest(tables.real, tables.synthetic)
    np.testing.assert_array_equal(places, cdist(tables.real, tables.synthetic).argmin(1))
    assert gaps.min() > 0
    assert not tables.space.nearest(tables.real, tables.real)[0].any()


def test_rare_categories_keep_rows_apart():
    real = pd.DataFrame({"town": [f"t{i % 100}" for i in range(400)]})
    tables = align(real, real, column_types={"town": "categorical"})
    assert len(np.unique(tables.space.points(tables.real), axis=0)) > 95


def test_repeated_rows_do_not_inflate_detection(rng):
    real = people(rng, 600)
    tables = align(real, real[:200].sample(600, replace=True, random_state=0), people(rng, 600))
    assert detection_auc(tables, tables.synthetic) < 0.6


def test_a_missing_class_scores_as_chance(rng):
    def make(n):
        y = rng.integers(3, size=n)
        return pd.DataFrame({"x": y + 0.01 * rng.normal(size=n), "y": y}).round(1)

    tables = align(make(300), make(300).query("y < 2"), make(300), "y")
    assert xgboost_score(tables, tables.real) == 1
    assert xgboost_score(tables, tables.synthetic) == pytest.approx((1 + 0.75 + 0.5) / 3, abs=0.03)


def test_the_linear_score_of_a_quantity_is_its_r2(rng):
    real = pd.DataFrame(rng.normal(size=(2000, 2)).cumsum(1), columns=["x", "y"])
    tables = align(real, real, target="y")
    assert linear_score(tables, tables.real) == pytest.approx(0.5, abs=0.04)


def test_the_reference_attack_finds_an_overfitted_gaussian(rng):
    def gaussian(table):
        return pd.DataFrame(rng.multivariate_normal(table.mean(), table.cov(), 1000))

    real, other, holdout, fresh = (pd.DataFrame(rng.normal(size=(200, 25))) for _ in range(4))
    leaky, safe = (
        reference_attack_auc(align(real, gaussian(source), holdout, reference=gaussian(other)))
        for source in (real, fresh)
    )
    assert leaky > 0.7
    assert safe == pytest.approx(0.5, abs=0.08)
