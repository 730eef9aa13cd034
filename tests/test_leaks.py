"""Planted leaks, all of which the audit must fail, and honest tables, none of which it may."""

import numpy as np
import pandas as pd
import pytest
from populations import (
    COUNTRIES,
    IDENTIFIERS,
    answers,
    full_names,
    numbers,
    payslips,
    residents,
    split_rows,
    staff,
    words,
)

from tabpfgen.evaluation.privacy import check_privacy
from tabpfgen.evaluation.reading import read_tables


def audit(real, synthetic, holdout, person="auto"):
    """Return the privacy checks that fail or are in doubt."""
    given = {"real": real, "synthetic": synthetic, "holdout": holdout}
    reading = read_tables(given, None, person, None, "auto")
    checks = check_privacy(reading, None, np.random.default_rng(0))
    return {check.key: check.status for check in checks if check.status in ("fail", "unclear")}


def shuffled(table):
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.fixture
def tables(rng):
    """Training, fresh and held-out people with one row each."""
    return [residents(rng, n) for n in (600, 600, 300)]


def with_ids(rng, tables, sort):
    return [table.assign(x=IDENTIFIERS[sort](rng, len(table))) for table in tables]


def panels(rng, key=None):
    """The rows of training, fresh and held-out people, and the training people themselves."""
    groups = [staff(rng, n) for n in (200, 200, 120)]
    if key:
        groups = with_ids(rng, groups, key)
    return [payslips(rng, group).reset_index(drop=True) for group in groups], groups[0]


@pytest.mark.parametrize("sort", IDENTIFIERS)
def test_a_copied_identifier_column_fails(rng, tables, sort):
    real, fresh, holdout = with_ids(rng, tables, sort)
    assert audit(real, fresh, holdout) == {}
    assert "fail" in audit(real, fresh.assign(x=rng.permutation(real.x)), holdout).values()


@pytest.mark.parametrize("sort", ["full names", "6 digits", "9 digits", "hashes"])
def test_identifiers_copied_in_a_few_rows_fail(rng, tables, sort):
    real, fresh, holdout = with_ids(rng, tables, sort)
    fresh.loc[:29, "x"] = real.x[-30:].to_numpy()
    assert "fail" in audit(real, fresh, holdout).values()


def test_an_identifier_that_few_people_have_fails_but_its_filler_does_not(rng, tables):
    real, fresh, holdout = (
        table.assign(x=table.x.where(table.years < 30, "unbekannt"))
        for table in with_ids(rng, tables, "phone numbers")
    )
    assert audit(real, fresh, holdout) == {}
    assert audit(real, fresh.assign(x=real.x), holdout) == {"real_ids": "fail"}


@pytest.mark.parametrize(
    ("sort", "respell"),
    [
        ("full names", lambda name: ", ".join(name.upper().split()[::-1])),
        ("9 digits", lambda k: f"{k // 10**6}-{k % 10**6:06}"),
        ("9 digits", float),
    ],
)
def test_respelt_identifiers_fail(rng, tables, sort, respell):
    real, fresh, holdout = with_ids(rng, tables, sort)
    assert audit(real, fresh.assign(x=real.x.map(respell)), holdout) == {"real_ids": "fail"}


@pytest.mark.parametrize("sort", ["full names", "9 digits"])
@pytest.mark.parametrize(
    "move",
    [
        lambda real, made, held: (real.set_index("x"), made.set_index("x"), held.set_index("x")),
        lambda real, made, held: (real, made.set_index("x").rename_axis(None), held),
        lambda real, made, held: (real.set_index("x"), made, held.set_index("x")),
        lambda real, made, held: (real, made.rename(columns={"x": "source"}), held),
    ],
)
def test_identifiers_in_the_index_or_another_column_fail(rng, tables, sort, move):
    real, fresh, holdout = with_ids(rng, tables, sort)
    assert audit(*move(real, fresh, holdout)) == {}
    assert audit(*move(real, fresh.assign(x=real.x), holdout)) == {"real_ids": "fail"}


def test_a_copy_of_the_held_out_people_too_fails(rng, tables):
    real, fresh, holdout = with_ids(rng, tables, "full names")
    everyone = shuffled(pd.concat([real, holdout]))
    assert audit(real, fresh.assign(x=everyone.x), holdout) == {"real_ids": "fail"}
    assert audit(real, everyone.drop(columns="x"), holdout)["exact_copies"] == "fail"


def test_chance_matches_with_rows_that_never_repeat_are_no_leak(rng):
    design = answers(rng, 5000).iloc[:, :6].drop_duplicates()
    assert "fail" not in audit(design[:450], answers(rng, 700).iloc[:, :6], design[450:]).values()


def test_row_numbers_in_the_index_are_no_leak(rng):
    everyone = residents(rng, 900).sample(frac=1, random_state=0)
    real, holdout = everyone[:600], everyone[600:]
    assert audit(real, residents(rng, 600).set_axis(real.index), holdout) == {}


@pytest.mark.parametrize(
    "columns",
    [
        ["rent", "savings", "pets"],
        ["years", "commute", "rooms"],
        ["origin", "tenure", "heating"],
        ["years", "origin", "pets"],
    ],
)
def test_a_third_of_the_columns_fails(tables, columns):
    real, fresh, holdout = tables
    fresh[columns] = real[columns]
    assert audit(real, shuffled(fresh), holdout)["real_combinations"] == "fail"


def test_a_third_of_the_columns_fails_however_coarse(rng):
    real, fresh, holdout = (answers(rng, n) for n in (600, 600, 300))
    assert audit(real, real.apply(rng.permutation), holdout) == {}
    fresh[["q1", "q4", "q6"]] = real[["q1", "q4", "q6"]]
    assert audit(real, shuffled(fresh), holdout)["real_combinations"] == "fail"


def test_a_third_of_the_columns_fails_in_a_fifth_of_the_rows(tables):
    real, fresh, holdout = tables
    fresh.loc[:119, ["years", "rent", "heating"]] = real[:120]
    assert audit(real, shuffled(fresh), holdout)["real_combinations"] == "fail"


def test_a_nudged_third_of_the_columns_fails(rng, tables):
    real, fresh, holdout = tables
    for name in ("rent", "savings", "commute"):
        fresh[name] = real[name] * (1 + 0.002 * rng.normal(size=600))
    assert audit(real, shuffled(fresh), holdout)["real_combinations"] == "fail"


def test_exact_measurements_fail_in_place_and_raise_a_doubt_elsewhere(rng, tables):
    real, fresh, holdout = tables
    assert audit(real, fresh.assign(rent=real.rent), holdout) == {"real_values": "fail"}
    mixed = fresh.assign(rent=rng.permutation(real.rent))
    assert audit(real, mixed, holdout) == {"real_values": "unclear"}


def test_noisy_copies_are_singled_out_and_linked(rng):
    real, holdout = (pd.DataFrame(rng.normal(size=(n, 10))) for n in (600, 300))
    found = audit(real, real + 0.003 * rng.normal(size=real.shape), holdout)
    assert found["linkability"] == found["singling_out"] == "fail"


@pytest.mark.parametrize("key", ["full names", "9 digits", None])
def test_real_people_with_new_rows_fail(rng, key):
    (real, fresh, holdout), people = panels(rng, key)
    assert "fail" not in audit(real, fresh, holdout).values()
    leak = payslips(rng, people.drop(columns="x", errors="ignore"))
    assert audit(real, leak.reset_index(drop=True), holdout)["real_combinations"] == "fail"


def test_a_few_real_people_among_fresh_ones_fail(rng):
    (real, fresh, holdout), people = panels(rng, "hashes")
    leak = pd.concat([fresh, payslips(rng, people[:30])], ignore_index=True).drop(columns="x")
    assert "fail" in audit(real, leak, holdout).values()


@pytest.mark.parametrize("sort", IDENTIFIERS)
def test_repeated_identifiers_fail_although_the_holdout_shares_them(rng, sort):
    def make():
        return payslips(rng, pd.DataFrame({"x": IDENTIFIERS[sort](rng, 80)})).reset_index(drop=True)

    (real, holdout), fresh = split_rows(make()), make()
    assert audit(real, fresh, holdout) == {"shared_people": "unclear"}
    leak = fresh.assign(x=rng.choice(real.x, len(fresh)))
    assert audit(real, leak, holdout)["real_ids"] == "fail"


@pytest.mark.parametrize("key", ["e-mail addresses", None])
@pytest.mark.parametrize("has_holdout", [True, False])
def test_real_traits_fail_without_a_control(rng, key, has_holdout):
    (table, fresh, _), people = panels(rng, key)
    real, holdout = split_rows(table) if has_holdout else (table, None)
    assert "fail" not in audit(real, fresh, holdout).values()
    leak = payslips(rng, people.drop(columns="x", errors="ignore")).reset_index(drop=True)
    assert audit(real, leak, holdout)["real_people"] == "fail"


def test_serial_keys_fail_only_with_their_owners_traits(rng):
    def make():
        return staff(rng, 200)[["sex", "grade"]].assign(worker=range(1, 201))

    people = make()
    real, holdout = split_rows(payslips(rng, people))
    assert "fail" not in audit(real, payslips(rng, make()), holdout).values()
    assert audit(real, payslips(rng, people), holdout)["real_people"] == "fail"
    others = payslips(rng, make().assign(worker=range(201, 401)))
    assert "fail" not in audit(real, payslips(rng, make()), others).values()
    assert audit(real, payslips(rng, people), others)["real_people"] == "fail"


@pytest.mark.parametrize(
    ("header", "make"),
    [
        ("shop", lambda rng: [f"S{k:03}" for k in range(80)]),
        ("store_id", lambda rng: numbers(rng, 60, 4)),
        ("merchant", lambda rng: full_names(rng, 40)),
        ("barcode", lambda rng: numbers(rng, 50, 13)),
        ("x", lambda rng: [f"{word} Ward" for word in words(rng, 30)]),
        ("x", lambda rng: COUNTRIES),
        ("customer", lambda rng: words(rng, 12)),
        ("depot_id", lambda rng: range(20)),
        ("x", lambda rng: words(rng, 120)),
    ],
)
def test_ordinary_categories_may_be_kept(rng, tables, header, make):
    labels = make(rng)
    places = pd.DataFrame({header: labels, "floor": rng.integers(5, size=len(labels))})
    real, fresh, holdout = (
        table.join(places.sample(len(table), replace=True, random_state=seed, ignore_index=True))
        for seed, table in enumerate(tables)
    )
    assert audit(real, fresh, holdout) == {}


def test_namesakes_are_no_leak(rng, tables):
    names = full_names(rng, 8000)
    real, fresh, holdout = (table.assign(x=rng.choice(names, len(table))) for table in tables)
    assert set(real.x) & set(fresh.x)
    assert "real_ids" not in audit(real, fresh, holdout)
