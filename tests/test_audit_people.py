import pickle
import re

import numpy as np
import pandas as pd
import pytest
from populations import full_names, numbers, payslips, residents, split_rows, staff

from tabpfgen import __version__, evaluate
from tabpfgen.evaluation.people import find_person, number_people


@pytest.mark.parametrize(
    ("header", "make"),
    [
        ("x", full_names),
        ("x", lambda rng, n: numbers(rng, n, 10)),
        ("x", lambda rng, n: np.arange(n)),
        ("x", lambda rng, n: [f"K{k}" for k in range(n)]),
        ("StoreManager", lambda rng, n: [name.lower() for name in full_names(rng, n)]),
    ],
)
def test_a_key_is_found(rng, header, make):
    table = payslips(rng, staff(rng, 150).assign(**{header: make(rng, 150)}))
    found = find_person(table.reset_index(drop=True))
    np.testing.assert_array_equal(number_people(table, found), table.index)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.assign(born=t.born.astype(str)).set_axis(range(t.shape[1]), axis=1),
        lambda t: t.assign(born=t.born.dt.year),
    ],
)
def test_people_without_a_key_are_found_by_their_traits(rng, change):
    table = change(payslips(rng, staff(rng, 150)))
    people = number_people(table, find_person(table.reset_index(drop=True)))
    assert 140 <= people.max() + 1 <= 150
    assert pd.Series(people).groupby(table.index).nunique().max() == 1


def test_the_key_that_the_holdout_keeps_whole_is_the_person(rng):
    table = payslips(rng, pd.DataFrame({"herd": range(90)})).reset_index(drop=True)
    assert find_person(table) == []
    assert find_person(table, is_held=(table.herd % 3 == 0).to_numpy()) == ["herd"]


def test_rows_of_different_people_have_no_key(rng):
    table = residents(rng, 3000).join(staff(rng, 3000))
    table = table.assign(decade=table.years // 10, day=np.arange(3000) // 20)
    assert find_person(table, is_held=np.arange(3000) >= 2000) == []
    assert find_person(table.sample(9000, replace=True, random_state=0)) == []


def test_a_row_without_a_key_is_a_person_of_its_own():
    table = pd.DataFrame({"x": ["a1", "a1", None, None, "unknown", "unknown", "b2"]})
    assert number_people(table, ["x"]).tolist() == [0, 0, 1, 2, 3, 4, 5]


@pytest.fixture
def panel(rng):
    """Training, fresh and held-out rows of 40, 40 and 20 people, whom only "x" tells apart."""
    table = payslips(rng, pd.DataFrame({"x": np.arange(100), "half": np.arange(100) % 2}))
    return [
        table[(table.index >= a) & (table.index < b)] for a, b in ((0, 40), (60, 100), (40, 60))
    ]


@pytest.mark.parametrize("person", ["x", ["x", "half"], None])
def test_person_overrides_the_search(panel, person):
    report = evaluate(*panel, person=person)
    people = (40, 20) if person else (len(panel[0]), len(panel[2]))
    assert tuple(report.to_dict()["people"].values()) == people
    assert ("too few people to tell" in report.verdict[0]) == (person is not None)


def test_columns_may_have_names_of_several_levels(panel):
    tables = [pd.concat({"pay": table}, axis=1) for table in panel]
    assert evaluate(*tables, person=("pay", "x")).people == {"real": 40, "holdout": 20}


def test_person_may_name_the_index(panel):
    report = evaluate(*(table.set_index("x") for table in panel), person="x")
    assert "People are told apart by the index 'x': 40 training" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"person": "xx"}, "person names 'xx'.*nearest are 'x'"),
        ({"person": ["x", "hafl"]}, "person names 'hafl'"),
        ({"person": {"x"}}, "person must be"),
        ({"min_count": 0}, "min_count"),
    ],
)
def test_bad_options_are_refused_by_name(panel, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*panel, **options)


def test_a_split_by_rows_is_named_and_never_passes(rng):
    table, fresh = (payslips(rng, staff(rng, 300).assign(x=full_names(rng, 300))) for _ in range(2))
    real, holdout = split_rows(table)
    report = evaluate(real, fresh, holdout)
    assert report.to_dict()["privacy"]["status"] == "unclear"
    assert "The holdout shares people with the training rows" in report.verdict[0]


def test_fresh_labels_do_not_count_against_fidelity(rng):
    real, fresh, holdout = (
        residents(rng, 400).assign(depot=rng.integers(40, size=400)) for _ in range(3)
    )
    found = evaluate(real, fresh.assign(depot=fresh.depot + 101), holdout).to_dict()
    assert found["record"]["columns"]["depot"].startswith("fresh labels")
    assert found["privacy"]["status"] == found["fidelity"]["status"] == "pass"


@pytest.mark.parametrize(("min_count", "n_rare"), [(5, 4), (12, 11)])
def test_the_report_shows_nothing_that_few_people_have(rng, min_count, n_rare):
    names, is_rare = full_names(rng, 90), np.arange(90) < n_rare
    people = pd.DataFrame(
        {
            "x": names,
            "y": numbers(rng, 90, 9),
            "faith": np.where(is_rare, "Zurvanite", rng.choice(["none", "other"], 90)),
            "leave": np.where(is_rare, "sabbatical", rng.choice(["sick", "paid"], 90)),
            "shares": np.where(is_rare, 765_432, rng.normal(50, 9, 90)),
        }
    )
    table = payslips(rng, people)
    real, holdout = table[table.index < 60], table[table.index >= 60]
    report = evaluate(real, real, holdout, "leave", min_count=min_count)
    labels = [label for h in report.histograms for axis in h.axes for label in axis.labels]
    shown = pickle.dumps(report).decode("latin-1") + report.to_html()
    assert not re.search("|".join([*names, *map(str, people.y), "Zurvanite", "sabbatical"]), shown)
    assert "other" in labels
    assert max(float(label) for label in labels if label.isdecimal()) < 1000


def test_the_report_records_how_it_was_made(panel):
    audited = evaluate(*panel, person="x", random_state=None)
    report = audited.with_generator({"smoothing": 2}, {"x": "<i>fresh keys", "gone": "dropped"})
    found, page = report.to_dict(), report.to_html()
    record = found.pop("record")
    assert record["version"] == __version__
    assert record["options"]["person"] == "'x'"
    assert record["columns"]["x"].startswith("person key")
    assert record["generator_options"] == {"smoothing": "2"}
    for text in (f"seed {record['seed']}", "smoothing=2", "&lt;i&gt;fresh keys", "dropped"):
        assert text in page
    again = evaluate(*panel, person="x", random_state=record["seed"]).to_dict()
    assert found == {key: again[key] for key in found}


def test_an_amount_that_is_mostly_zero_is_no_key(rng):
    amounts = rng.choice(np.arange(100, 9000), 60, replace=False)
    which = np.where(rng.random(3000) < 0.9, -1, rng.integers(60, size=3000))
    table = pd.DataFrame({"gain": np.r_[amounts, 0][which], "hours": rng.normal(size=3000)})
    table["band"] = np.r_[rng.integers(4, size=60), 0][which]
    assert find_person(table) == []
