"""Rules that are found or declared, and that new rows then obey."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tabpfgen import (
    Below,
    Formula,
    Lookup,
    NotApplicable,
    TabPFGen,
    TabPFGenImputer,
    TabPFGenSummarizer,
    Together,
    evaluate,
)
from tabpfgen.impute.imputer import UnfilledWarning

N = 600
both = pytest.mark.parametrize("method", ["private", "density"])


def made(X, method="private", y=None, **options):
    """Return new rows, and the rules that were found."""
    generator = TabPFGen(method=method, n_steps=0, random_state=0, **options).fit(X, y)
    new, target = generator.sample(1000)
    pd.testing.assert_series_equal(new.dtypes, X.dtypes)
    return new if y is None else new.join(target), generator.rules_


def dates(rng, start="2018-01-01", days=1800, n=N):
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(days, size=n), "D"))


@pytest.fixture
def invoices(rng):
    X = pd.DataFrame({"hours": rng.integers(1, 40, N), "rate": rng.gamma(9, 8, N).round(2)})
    X["net"] = (X["hours"] * X["rate"]).round(2)
    X["sales tax"] = (0.19 * X["net"]).round(2)
    X["postage"] = np.where(rng.random(N) < 0.7, 0, rng.uniform(3, 9, N).round(2))
    return X.assign(gross=(X["net"] + X["sales tax"] + X["postage"]).round(2))


def add_up(X):
    sums = X["hours"] * X["rate"], 0.19 * X["net"], X["net"] + X["sales tax"] + X["postage"]
    return ((X[["net", "sales tax", "gross"]] - np.transpose(sums)).abs() < 0.0051).all(axis=1)


@pytest.fixture
def cars(rng):
    engine = rng.choice(["petrol", "diesel", "electric"], N, p=[0.5, 0.3, 0.2])
    has_tank = engine != "electric"
    return pd.DataFrame(
        {
            "engine": engine,
            "tank": np.where(has_tank, rng.normal(55, 8, N).round(1), np.nan),
            "co2": np.where(has_tank, rng.integers(90, 220, N), 0),
            "gearbox": np.where(has_tank, rng.choice(["manual", "automatic"], N), "none"),
            "weight": rng.normal(1400, 200, N).round(),
        }
    )


@both
def test_chained_formulas_hold_despite_dirty_rows(invoices, method):
    invoices.loc[:5, "gross"] *= 10
    new, rules = made(invoices, method)
    assert add_up(new).all()
    assert Formula("`sales tax` = 0.19 * net") in rules
    assert new["gross"].median() == pytest.approx(invoices["gross"].median(), rel=0.15)


def test_rules_can_be_passed_back_or_switched_off(invoices):
    rules = made(invoices)[1]
    off, none = made(invoices, rules=None)
    assert (add_up(off).mean(), none) == (pytest.approx(0, abs=0.01), [])
    assert add_up(made(invoices, rules=None, constraints=rules)[0]).all()
    assert pickle.loads(pickle.dumps(rules)) == rules


@both
def test_ratios_means_and_shares(rng, method):
    X = pd.DataFrame({"m": rng.normal(1.7, 0.1, N).round(2), "kg": rng.normal(75, 9, N).round(1)})
    X["bmi"] = (X["kg"] / X["m"] ** 2).round(1)
    X[["t1", "t2", "t3"]] = rng.integers(40, 100, (N, 3))
    X["mark"] = X[["t1", "t2", "t3"]].mean(axis=1).round(2)
    X[shares := ["sand", "silt", "clay", "rock"]] = rng.dirichlet([4, 2, 1, 1], N).round(3)
    new = made(X, method)[0]
    assert (new["bmi"] - new["kg"] / new["m"] ** 2).abs().max() < 0.0501
    assert (new["mark"] - new[["t1", "t2", "t3"]].mean(axis=1)).abs().max() < 0.0051
    assert (new[shares].sum(axis=1) - 1).abs().max() < 0.0021
    assert new[shares].min(axis=None) >= 0


def test_a_ratio_of_close_columns_keeps_its_spread(rng):
    X = pd.DataFrame({"voters": rng.lognormal(9, 1.2, N).round()})
    X["votes"] = (X["voters"] * rng.normal(0.6, 0.02, N)).round()
    new = made(X.assign(turnout=(100 * X["votes"] / X["voters"]).round(2)))[0]
    assert (new["turnout"] - 100 * new["votes"] / new["voters"]).abs().max() < 0.0051
    assert new["turnout"].std() == pytest.approx(2, rel=0.15)


def test_a_computed_column_keeps_extremes_withheld(rng):
    X = pd.DataFrame(rng.gamma(3, 900, (N, 3)).round(), columns=["pay", "rent", "gifts"])
    X.loc[0] = [90_000, 80_000, 70_000]
    new = made(X.assign(income=X.sum(axis=1)))[0]
    assert (new["income"] == new["pay"] + new["rent"] + new["gifts"]).all()
    assert new["income"].max() <= X.sum(axis=1)[1:].max()


@both
def test_a_target_that_is_a_total_stays_modelled(rng, method):
    X = pd.DataFrame(rng.gamma(4, [50, 20], (N, 2)).round(2), columns=["parts", "labour"])
    new = made(X, method, y := X.sum(axis=1).round(2).rename("bill"))[0]
    assert (new["bill"] - new["parts"] - new["labour"]).abs().max() < 0.0051
    assert new.min(axis=None) > 0
    assert new["bill"].std() == pytest.approx(y.std(), rel=0.15)


@both
@pytest.mark.parametrize("write", [lambda d: d, lambda d: d.dt.date, lambda d: d.astype(str)])
def test_ages_lengths_and_orders_of_dates(rng, method, write):
    born, hired = dates(rng, "1960-01-01", 12_000), dates(rng)
    left = hired + pd.to_timedelta(rng.geometric(0.03, N), "D")
    paid = left + pd.to_timedelta(rng.integers(0, 9, N), "D")

    def age(born, on):
        return on.dt.year - born.dt.year - (on.dt.strftime("%m%d") < born.dt.strftime("%m%d"))

    X = pd.DataFrame({"born": born, "hired": hired, "left": left, "paid": paid}).apply(write)
    new = made(X.assign(age=age(born, hired), served=(left - hired).dt.days), method)[0]
    born, hired, left, paid = (pd.to_datetime(new[name]) for name in X)
    assert (new["age"] == age(born, hired)).all()
    assert (new["served"] == (left - hired).dt.days).all()
    assert (paid - left).dt.days.between(0, 8).all()


@both
def test_orders_between_numbers(rng, method):
    seats = rng.integers(20, 300, N)
    X = pd.DataFrame({"seats": seats, "sold": rng.binomial(seats, rng.beta(2, 1, N))})
    new, rules = made(X, method)
    assert Below("sold", "seats") in rules
    assert (new["sold"] <= new["seats"]).all()
    np.testing.assert_allclose(new.mean(), X.mean(), rtol=0.1)


@both
def test_cells_that_do_not_apply(cars, method):
    new, rules = made(cars, method)
    assert NotApplicable("tank", "engine", ["electric"], only=True) in rules
    for is_blank in (new["tank"].isna(), new["co2"] == 0, new["gearbox"] == "none"):
        assert is_blank.equals(new["engine"] == "electric")
    assert new["tank"].mean() == pytest.approx(55, abs=1.5)


@both
def test_lookups_and_combinations(rng, method):
    size, zone = rng.integers(5, size=N), rng.integers(6, size=N)
    X = pd.DataFrame(
        {"size": np.array(list("SMLXY"))[size], "zone": np.array(list("abcdef"))[zone]}
    )
    X["fee"] = rng.uniform(3, 40, (5, 6)).round(2)[size, zone]
    X["depot"] = np.array(list("klmnop"))[(zone + rng.integers(2, size=N)) % 6]
    X["score"] = rng.normal(60, 15, N).round(3)
    X["grade"] = pd.cut(X["score"], [-99, 50, 70, 999], labels=list("CBA")).astype(str)
    new, rules = made(X, method, **{"person": None} if method == "private" else {})
    assert {Lookup("grade", "score"), Together("zone", "depot")} <= set(rules)
    for names in (["size", "zone", "fee"], ["zone", "depot"]):
        assert len(new.merge(X[names].drop_duplicates())) == len(new)
    assert set(new["grade"][new["score"].between(50.5, 69.5)]) == {"B"}


def test_a_lookup_brings_no_rare_value_back(rng):
    team, level = rng.integers(6, size=N), rng.integers(4, size=N)
    level[(team == 0) & (level == 3)] = 0
    team[:2], level[:2] = 0, 3
    X = pd.DataFrame(
        {"team": np.array(list("uvwxyz"))[team], "level": np.array(list("ABCD"))[level]}
    )
    X["salary"] = rng.integers(30_000, 90_000, (6, 4))[team, level]
    new, rules = made(X.assign(tenure=rng.gamma(2, 3, N)), person=None)
    assert Lookup("salary", "team", "level") in rules
    assert set(new["salary"]) == set(X["salary"][2:])


@both
def test_a_rule_in_part_of_the_rows_keeps_its_share(rng, method):
    asked = rng.lognormal(12, 0.4, N).round()
    sold = np.where(rng.random(N) < 0.3, asked, (asked * rng.normal(0.97, 0.05, N)).round())
    new = made(pd.DataFrame({"asked": asked, "sold": sold}), method)[0]
    assert (new["asked"] == new["sold"]).mean() == pytest.approx((asked == sold).mean(), abs=0.05)


def test_a_rare_class_that_breaks_a_formula_still_does(rng):
    X = pd.DataFrame(rng.gamma(4, [900, 50], (2000, 2)).round(2), columns=["before", "paid"])
    fraud = pd.Series(np.arange(2000) < 30, name="fraud")
    X["after"] = (X["before"] - X["paid"] * np.where(fraud, rng.uniform(2, 4, 2000), 1)).round(2)
    generator = TabPFGen(method="density", n_steps=0, random_state=0).fit(X, fraud)
    for label in (True, False):
        new = generator.sample(300, y=label)[0]
        is_off = (new["before"] - new["paid"] - new["after"]).abs() > 0.011
        assert is_off.mean() == pytest.approx(float(label), abs=0.1)


@pytest.mark.parametrize(("lengths", "months", "unit"), [([24, 48], 1, 100), ([10, 15, 30], 12, 1)])
def test_the_instalment_of_a_loan(rng, lengths, months, unit):
    def instalment(X):
        interest = X["apr"] / unit / 12
        return X["sum"] * interest / (1 - (1 + interest) ** (-months * X["length"]))

    X = pd.DataFrame({"sum": rng.integers(9, 90, N) * 500, "length": rng.choice(lengths, N)})
    X["apr"] = (rng.uniform(0.02, 0.09, N) * unit).round(4)
    new = made(X.assign(due=instalment(X).round(2)))[0]
    assert (new["due"] - instalment(new)).abs().max() < 0.0051


def test_counts_of_different_size_have_no_order(rng):
    size = rng.lognormal(4, 1, (N, 1))
    X = pd.DataFrame(size * [1, 4, 16] * rng.lognormal(0, 0.15, (N, 3))).round(1)
    assert made(X, "density")[1] == []


def test_one_persons_columns_stay_one_persons(rng):
    X = pd.DataFrame({"patient_id": np.arange(150), "born": dates(rng, "1950-01-01", 15_000, 150)})
    X = X.loc[X.index.repeat(4)].reset_index(drop=True).assign(seen=dates(rng))
    new = made(X.assign(age=(X["seen"] - X["born"]).dt.days // 365.25))[0]
    assert (new.groupby("patient_id")["born"].nunique() == 1).all()
    # On a birthday, days over 365.25 can be a year short of the calendar's age.
    excess = new["age"] - (new["seen"] - new["born"]).dt.days // 365.25
    is_birthday = new["seen"].dt.strftime("%m%d") == new["born"].dt.strftime("%m%d")
    assert ((excess == 0) | (is_birthday & (excess == 1))).all()


def test_shuffled_and_merely_related_columns_have_no_rule(invoices, cars, rng):
    shuffled = invoices.join(cars).apply(lambda cells: rng.permutation(cells))
    related = pd.DataFrame(rng.normal(size=(N, 1)) + rng.normal(0, 0.3, (N, 8))).round(2)
    assert made(shuffled, "density")[1] == made(related, "density")[1] == []


@both
def test_weekday_and_season_keep_their_relations(rng, method):
    day = dates(rng, n=1500)
    is_weekend, is_summer = day.dt.dayofweek > 4, day.dt.month.between(6, 8)
    X = pd.DataFrame({"day": day, "guests": rng.normal(50, 5, 1500) + 30 * is_weekend})
    new = made(X.assign(heat=rng.normal(10, 3, 1500) + 15 * is_summer), method)[0]
    assert new["guests"][new["day"].dt.dayofweek > 4].mean() > 72
    assert new["heat"][new["day"].dt.month.between(6, 8)].mean() > 20


@both
def test_calendars_and_grids(rng, method):
    opening = dates(rng) + pd.to_timedelta(rng.integers(36, 68, N) * 15, "min")
    X = pd.DataFrame(
        {
            "closed": rng.choice(pd.date_range("1950", "2020", freq="ME"), N),
            "slot": opening.dt.tz_localize("America/Chicago"),
            "filed": dates(rng).dt.strftime("%Y%m%d").astype(int),
            "shift": 100 * rng.integers(24, size=N) + rng.integers(60, size=N),
            "price": rng.integers(4, 4000, N) * 0.25,
        }
    )
    new = made(X, method)[0]
    assert new["closed"].dt.is_month_end.all()
    assert (new["slot"].dt.hour.between(9, 16) & (new["slot"].dt.minute % 15 == 0)).all()
    assert pd.to_datetime(new["filed"], format="%Y%m%d").dt.year.between(2018, 2022).all()
    assert (new["shift"] % 100 < 60).all()
    assert (new["price"] % 0.25 == 0).all()


def test_an_offset_follows_its_office(rng):
    office = rng.choice(["Lima", "Pune"], N)
    local = (dates(rng) + pd.to_timedelta(rng.integers(8 * 3600, 18 * 3600, N), "s")).astype(str)
    X = pd.DataFrame(
        {"office": office, "at": local + np.where(office == "Lima", "-05:00", "+05:30")}
    )
    new = made(X)[0]
    assert (new["at"].str.endswith("-05:00") == (new["office"] == "Lima")).mean() > 0.98
    assert new["at"].str[11:13].astype(int).between(8, 17).all()


def test_what_whole_numbers_mean(rng):
    X = pd.DataFrame(
        {
            "vintage": np.arange(1420, 2020) + 80,
            "day": np.arange(N),
            "row": np.arange(N),
            "zip": rng.choice(rng.integers(10_000, 99_999, 200), N),
            "device_id": rng.integers(100, size=N),
            "branch": rng.choice(rng.integers(100_000, 999_999, 250), N),
        }
    )
    generator = TabPFGen(method="density", n_steps=0, random_state=0).fit(X)
    kinds = ["numeric", "numeric", "id", "categorical", "categorical"]
    assert list(generator.column_types_.values())[:5] == kinds
    assert generator.sample(N)[0]["branch"].isin(X["branch"]).all()


@pytest.mark.parametrize(
    "text",
    [
        "total",
        "a + b = c",
        "a = a + 1",
        "a = 3",
        "a = b.real",
        "a = print(b)",
        "a = b; c = d",
        "a = [b]",
        "a = hour(b, 'Nowhere/Town')",
    ],
)
def test_text_that_is_no_formula_is_refused(text):
    with pytest.raises(ValueError, match="Cannot read the formula"):
        Formula(text)


def test_a_declared_formula_that_the_search_cannot_find(rng):
    X = np.column_stack(
        [rng.gamma(3, 9, N).round(2), rng.integers(1, 9, N), rng.random(N).round(2)]
    )
    X = pd.DataFrame(np.column_stack([X, (X[:, 0] * X[:, 1] * (1 - X[:, 2]) + 5).round(2)]))
    new = made(X, constraints=[Formula("`3` = `0` * `1` * (1 - `2`) + 5")])[0]
    assert (new[3] - new[0] * new[1] * (1 - new[2]) - 5).abs().max() < 0.0051
    with pytest.raises(ValueError, match="No row meets Formula"):
        made(X, constraints=[Formula("`3` = `0` + 900")])


def test_conditions_on_columns_that_rules_restore(invoices, cars):
    generator = TabPFGen(n_steps=0, random_state=0).fit(
        invoices[["hours", "rate", "net"]].join(cars)
    )
    new = generator.sample(200, where={"net": slice(2000, 2500), "co2": 0})[0]
    assert new["net"].between(2000, 2500).all()
    assert (new["net"] - new["hours"] * new["rate"]).abs().max() < 0.0051
    assert set(new["engine"]) == {"electric"}
    assert new["tank"].isna().all()


def test_a_frame_of_given_cells_is_completed_row_by_row(invoices, cars):
    X = invoices.join(cars).assign(hard=invoices["hours"] > 30)
    generator = TabPFGen(n_steps=0, random_state=0).fit(X, y := X.pop("hard"))
    given = X.loc[::-3, ["hours", "engine", "weight"]].assign(weight=9999.5)
    given.iloc[0, 1] = "steam"
    new, labels = generator.sample(where=given)
    pd.testing.assert_frame_equal(new[given.columns], given.reset_index(drop=True))
    assert add_up(new).all()
    assert new["tank"].isna().equals(new["engine"] == "electric")
    assert (labels.to_numpy() == y[::-3]).mean() > 0.9
    with pytest.raises(ValueError, match="n_rows is 3, but where has 200"):
        generator.sample(3, where=given)
    with pytest.raises(ValueError, match="'hours' holds numbers, but not in where"):
        generator.sample(where=pd.DataFrame({"hours": ["many"]}))


def test_fresh_identifiers_keep_their_format(rng):
    given, family = ["Anna", "James", "Maria", "Paul", "Laura"], ["Smith", "Jones", "Brown", "Lee"]
    X = pd.DataFrame(
        {
            "chart": [f"CH-{k:05}/{'ABC'[k % 3]}" for k in rng.permutation(90_000)[:N]],
            "card": rng.integers(10**11, 10**12, N),
            "mail": [f"user{k}@example.org" for k in range(N)],
            "doctor": rng.choice([f"{b}, {a}" for a in given for b in family], N),
            "pulse": rng.normal(70, 9, N),
        }
    )
    new = made(X)[0]
    shapes = r"CH-\d{5}/[A-Z]", r"\d{12}", r"[a-z.0-9]+@example\.com", r"[A-Z]\w+, [A-Z]\w+"
    for name, shape in zip(X, shapes, strict=False):
        assert new[name].astype(str).str.fullmatch(shape).all()
        assert not set(new[name]) & set(X[name])
    assert new[["chart", "card", "mail"]].nunique().tolist() == [1000] * 3


def test_the_imputer_keeps_the_rules(invoices, cars, rng):
    X = invoices.join(cars)
    holes = X.mask((rng.random(X.shape) < 0.05) & (X.columns != "engine"))
    imputer, is_electric = TabPFGenImputer(random_state=0).fit(holes), X["engine"] == "electric"
    with pytest.warns(UnfilledWarning, match="'tank' were left missing where they do not apply"):
        filled = imputer.transform(holes)
    assert filled["tank"].isna().equals(is_electric)
    assert (filled["co2"] == 0).equals(is_electric)
    alone = holes[invoices.columns].isna().sum(axis=1) == 1
    pd.testing.assert_series_equal(filled["gross"][alone], X["gross"][alone])
    assert add_up(filled).mean() > 0.97
    assert TabPFGenImputer(rules=None).fit_transform(holes).notna().all(axis=None)


def test_a_summary_keeps_the_rules(invoices):
    summarizer = TabPFGenSummarizer(30, max_steps=5, random_state=0)
    assert add_up(summarizer.fit_resample(invoices, invoices["rate"] > 70)[0]).all()


def test_evaluate_checks_the_rules_on_any_table(invoices):
    real, other = invoices[:400], invoices[400:].copy()
    assert evaluate(real, other).to_dict()["fidelity"]["broken_rules"]["value"] == 0
    other.iloc[:50, -1] += 1
    report = evaluate(real, other)
    found = report.to_dict()
    assert found["fidelity"]["broken_rules"] == {"value": 0.25, "baseline": 0, "status": "fail"}
    assert found["rules"][0]["rule"].startswith("Formula('gross = ")
    assert "`sales tax` = 0.19 * net" in report.to_html()


def test_the_command_line_lists_declares_and_drops_rules(cli, invoices):
    cli.save(invoices, "in.csv")
    assert "rule: Formula('`sales tax` = 0.19 * net')" in cli.run("replace in.csv -o a.csv")
    assert add_up(pd.read_csv("a.csv")).all()
    assert "rule:" not in cli.run("replace in.csv -o b.csv --no-rules --constraint net=hours*rate")
    new = pd.read_csv("b.csv")
    assert (new["net"] - new["hours"] * new["rate"]).abs().max() < 0.0051
    assert not add_up(new).all()
