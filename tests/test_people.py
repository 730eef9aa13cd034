"""Whom the private method finds in a table, and which columns it takes for identifiers."""

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from populations import COUNTRIES, IDENTIFIERS, full_names, payslips, residents, staff, words

from tabpfgen.privacy.columns import Column, Content
from tabpfgen.privacy.people import Survey


def found(table, person="auto"):
    return Survey(table.reset_index(drop=True), None, {}).find_people(person, 20)[0]


def readings(rng, keys, n_each=8, effect=1.0):
    """Shuffled rows of a column `k`, whose groups differ in one measure."""
    groups = np.repeat(np.arange(len(keys)), n_each)
    level = effect * rng.normal(size=len(keys))[groups] + rng.normal(size=len(groups))
    table = pd.DataFrame({"k": np.asarray(keys)[groups], "a": level.round(2)})
    return table.assign(b=rng.normal(size=len(groups))).sample(frac=1, random_state=0)


@pytest.mark.parametrize("locale", ["pl_PL", "tr_TR", "ru_RU", "ar_AA", "hi_IN", "ja_JP", "ko_KR"])
@pytest.mark.parametrize("n_names", [6, 80])
def test_full_names_are_known_in_any_language(locale, n_names):
    fake = Faker(locale)
    fake.seed_instance(1)
    names = pd.Series([fake.name() for _ in range(n_names)])
    assert Column("c7", names).content is Content.NAME


@pytest.mark.parametrize(
    "spell", ["{1}, {0}".format, lambda *n: " ".join(n).upper(), lambda *n: ".".join(n).lower()]
)
def test_full_names_are_known_however_they_are_written(spell):
    fake = Faker("fr_FR")
    fake.seed_instance(1)
    names = pd.Series([spell(fake.first_name(), fake.last_name()) for _ in range(12)])
    assert Column("c7", names).content is Content.NAME


@pytest.mark.parametrize(
    "values",
    [
        COUNTRIES,
        ["San Diego", "Santa Ana", "Los Angeles", "New York", "Fort Worth", "Chicago"],
        ["Very Good", "Dark Brown", "Sales Manager", "High School", "Credit Card"],
        ["北京市", "金华市", "南京市", "马鞍山市", "黄石市"],
        [f"{low}-{low + 4999}" for low in range(10_000, 160_000, 5000)],
        pd.cut(np.arange(90_000), 5).categories,
        [f"{year}Q{quarter}" for year in range(2001, 2011) for quarter in range(1, 5)],
        1_600_000_000 + 86_413 * np.arange(300),
        1_600_000_000_000 + 86_413_017 * np.arange(300),
        pd.date_range("1950", periods=300, freq="43D").strftime("%Y%m%d").astype(int),
        10_000_000 + 250_000 * np.arange(300),
    ],
)
def test_places_ranges_times_and_round_amounts_are_no_identifiers(values):
    assert Column("c7", pd.Series(values)).content is None


def test_a_few_names_that_no_list_has_are_known_by_their_shape(rng):
    assert Column("c7", pd.Series(IDENTIFIERS["full names"](rng, 4))).content is not None


@pytest.mark.parametrize("title", ["", "Dr. "])
def test_a_few_surnames_of_staff_are_identifiers(title):
    names = pd.Series([title + name for name in ("Okafor", "Schmidt", "Rossi", "Novak")])
    assert Column("surgeon", names).content is not None


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_an_identifier_is_the_key_under_any_header(rng, kind):
    table = payslips(rng, staff(rng, 60).assign(c7=IDENTIFIERS[kind](rng, 60)))
    assert str(found(table)) == f"60 people in {len(table)} rows, known by 'c7'"


@pytest.mark.parametrize("spell", [int, "G{:03}".format])
def test_a_key_of_unknown_meaning_is_known_by_its_groups(rng, spell):
    assert found(readings(rng, [spell(k) for k in range(1, 91)])).columns == ("k",)


def test_a_key_is_known_by_its_runs_and_times(rng):
    table = readings(rng, np.sort(rng.permutation(900)[:40]), effect=0).sort_index()
    assert found(table.assign(c=np.tile(np.arange(8), 40))).columns == ("k",)


def test_a_key_is_known_by_its_times_in_shuffled_rows(rng):
    table = readings(rng, np.arange(40), effect=0)
    assert found(table.assign(c=table.index % 8)).columns == ("k",)


@pytest.mark.parametrize("name", ["branch_id", "WardCode", "bus route", "Filiale", "age", "price"])
def test_things_and_measures_are_not_people(rng, name):
    table = readings(rng, np.arange(1, 91)).rename(columns={"k": name})
    assert found(table).basis == "one row each"


def test_a_sorted_measure_is_not_a_key(rng):
    table = residents(rng, 2000).sort_values("years").set_axis(list("abcdefghi"), axis=1)
    table["j"] = table["a"] ** 2 + rng.normal(size=2000)
    assert found(table).basis == "one row each"
    assert found(pd.DataFrame(rng.integers(60, size=(3000, 2)))).basis == "one row each"


def test_the_patient_is_preferred_to_the_doctor_and_the_visit(rng):
    table = readings(rng, np.arange(100)).rename(columns={"k": "patient_no"})
    table["doctor_id"], table["visit_id"] = table["patient_no"] % 25, table.index // 2
    assert found(table).columns == ("patient_no",)
    assert found(table.assign(patient_no=table.index)).basis == "one row each"


def test_namesakes_are_parted_by_their_numbers(rng):
    names = IDENTIFIERS["full names"](rng, 55)
    people = staff(rng, 60).assign(client=names + names[:5], c=[f"Q{k}" for k in range(7000, 7060)])
    assert found(payslips(rng, people)).n_people == 60


@pytest.mark.parametrize("headers", [True, False])
def test_people_without_a_key_are_known_by_what_repeats_together(rng, headers):
    table = payslips(rng, staff(rng, 400))
    people = found(table if headers else table.set_axis(list("abcdefg"), axis=1))
    assert people.basis == "personal columns"
    assert people.n_people == pytest.approx(400, abs=1)
    assert found(staff(rng, 20_000)).basis == "one row each"


@pytest.mark.parametrize("headers", [True, False])
def test_a_birth_year_and_a_postcode_can_mark_people(rng, headers):
    people = staff(rng, 150)
    people = people.assign(born=people["born"].dt.year, zip=rng.integers(3000, 3040, 150))
    table = payslips(rng, people)
    table = table if headers else table.set_axis(list("abcdefg"), axis=1)
    assert found(table).n_people == pytest.approx(150, abs=2)


def test_rows_that_lack_their_key_join_their_person(rng):
    table = payslips(rng, staff(rng, 80).assign(employee_id=np.arange(80)))
    table["employee_id"] = table["employee_id"].mask(rng.random(len(table)) < 0.3)
    assert str(found(table)) == f"80 people in {len(table)} rows, known by 'employee_id'"


def test_given_and_family_names_mark_people_together(rng):
    table = readings(rng, np.arange(100), effect=0)
    given, family = np.array(words(rng, 10)), np.array(words(rng, 10))
    table["Vorname"], table["Nachname"] = given[table["k"] % 10], family[table.pop("k") // 10]
    assert found(table).n_people == 100


def test_duplicates_are_one_person_unless_chance_makes_them(rng):
    table = residents(rng, 200)
    people = found(table.loc[table.index.repeat(6)].assign(line=np.arange(1200)))
    assert (people.basis, people.n_people) == ("duplicate rows", 200)
    assert found(pd.DataFrame(rng.integers(3, size=(3000, 5)))).basis == "one row each"


def test_person_overrides_what_is_found(rng):
    table = payslips(rng, staff(rng, 60).assign(ssn=IDENTIFIERS["9 digits"](rng, 60)))
    assert str(found(table, None)) == f"{len(table)} people with one row each"
    assert found(table, "grade").n_people == 8
    assert found(table, ["grade", "sex"]).n_people == len(table.groupby(["grade", "sex"]))
    with pytest.raises(ValueError, match=r"person names 'sn'.* nearest are 'ssn'"):
        found(table, "sn")
    with pytest.raises(ValueError, match="empty list"):
        found(table, [])


def test_many_names_that_no_list_has_mark_people_whose_rows_are_not_alike(rng):
    table = payslips(rng, pd.DataFrame({"x": full_names(rng, 120)})).sample(frac=1, random_state=0)
    assert found(table).columns == ("x",)
