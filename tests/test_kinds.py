"""Text that is nearly a quantity, and targets that are not really classes."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from tabpfgen import TabPFGen, TabPFGenBalancer
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import to_floats


def column(spell):
    return pd.DataFrame({"x": [spell(k) for k in range(80)]})


@pytest.mark.parametrize(
    "spell",
    [
        lambda k: f"{50 + k} {'lb' if k % 3 else 'kg'}",
        lambda k: f"€{k}.99",
        lambda k: f"{k}.5" if k % 3 else f"{k},5",
        lambda k: f"{k % 28 + 1}. März {1950 + k}",
        lambda k: f"{k % 12 + 1}/{k % 28 + 1}/{1950 + k}",
        lambda k: f"{k % 24}:{k % 50 + 10}",
        lambda k: f"{k}.25" if k % 4 else "no answer" + "!" * k,
    ],
)
def test_unreadable_quantities_are_refused_unless_declared(spell):
    with pytest.raises(ValueError, match=r"'x' is mostly numbers or dates.*column_types"):
        infer_kinds(column(spell), None)
    assert infer_kinds(column(spell), {"x": "id"}) == ["id"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda k: f"{100 + k}-{k % 90 + 10}-{4000 + k}",
        lambda k: f"+4670{1_000_000 + 7919 * k}",
        lambda k: f"10.0.{k}.1",
        lambda k: f"{1000 + k} {'ABCDEFGHJ'[k % 9]}K",
        lambda k: f"{k + 1} Mill Road",
        lambda k: f"{40_000_000 + k}Z",
        lambda k: f"{300 + k}" if k % 15 else f"{300 + k}b",
        lambda k: f"{17_000 + 13 * k}" if k % 4 else f"A/5 {21_000 + k}",
    ],
)
def test_codes_with_digits_are_ids(spell):
    assert infer_kinds(column(spell), None) == ["id"]


def test_several_words_for_missing_leave_a_column_numeric():
    words = ["refused", "n.k.", "not asked", "lost", "<2"]
    table = column(lambda k: words[k % 5] if k < 10 else f"{k}.5")
    assert infer_kinds(table, None) == ["numeric"]


def test_versions_are_categories():
    table = pd.DataFrame({"x": [f"3.{k % 25}" for k in range(100)]})
    assert infer_kinds(table, None) == ["categorical"]


def test_dates_past_the_reach_of_nanoseconds_are_numbers():
    days = pd.Series([dt.date(1970, 1, 2), dt.date(9999, 12, 31), None])
    np.testing.assert_equal(to_floats(days) / 86_400, [1, 2_932_896, np.nan])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (lambda rng: rng.integers(90, 900, 300) * 1000, "continuous, with no rare range"),
        (lambda rng: [f"case {k // 3 * 2 + k % 2}" for k in range(300)], "or an id"),
        (lambda rng: ["well"] * 70 + ["ill"] * 29 + ["ILL"], "both 'ill' and 'ILL'"),
        (lambda rng: ["low"] * 50 + ["high"] * 30 + ["low. "] * 20, "both 'low' and 'low. '"),
    ],
)
def test_false_classes_are_not_balanced_unless_declared(labels, message, rng):
    y = pd.Series(labels(rng))
    X = rng.normal(size=(len(y), 2))
    with pytest.raises(ValueError, match=message):
        TabPFGenBalancer().fit(X, y)
    insisting = TabPFGenBalancer(generator=TabPFGen(target_type="classes")).fit(X, y)
    assert len(insisting.sampling_strategy_) == y.nunique() - 1


def test_whole_amounts_are_balanced_as_a_quantity(rng):
    y = rng.lognormal(3, 1, 3000).round() * 50
    balancer = TabPFGenBalancer().fit(rng.normal(size=(3000, 2)), y)
    assert (balancer.target_type_, len(balancer.sampling_strategy_)) == ("continuous", 1)


@pytest.mark.parametrize(
    "y",
    [
        np.repeat(np.arange(100), 200 // np.arange(1, 101)),
        np.repeat(np.arange(60) * 37, np.arange(10, 70)),
        np.repeat(["AA", "Aa", "aa"], [50, 30, 6]),
        np.repeat(["A+", "A", "A-"], [50, 30, 1]),
    ],
)
def test_many_or_similar_classes_are_balanced(y, rng):
    balancer = TabPFGenBalancer().fit(rng.normal(size=(len(y), 2)), y)
    assert len(balancer.sampling_strategy_) == len(set(y)) - 1
