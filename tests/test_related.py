"""Related tables, replaced together."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tabpfgen import TabPFGen, replace_tables
from tabpfgen.related.family import Family

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = TabPFGen(n_steps=0)


def shop(rng, n):
    """Customers, their orders, each order's lines, the couriers and a list of products."""
    products = pd.DataFrame({"sku": ["tea", "jam", "rye"], "price": [3.5, 4.0, 2.25]})
    couriers = pd.DataFrame({"id": np.arange(30) + 1, "speed": rng.normal(30, 8, 30).round(1)})
    customers = pd.DataFrame({"id": np.arange(n) + 1, "income": rng.normal(50, 10, n).round()})
    who = np.arange(n).repeat(rng.integers(1, 5, n) * (rng.random(n) > 0.25))
    by = rng.integers(30, size=len(who))
    orders = pd.DataFrame(
        {
            "id": np.arange(len(who)) + 1,
            "customer_id": who + 1,
            "courier_id": by + 1,
            "day": pd.Series(rng.integers(5, 40, len(who))).groupby(who).cumsum(),
            "budget": (customers["income"].to_numpy()[who] + rng.normal(0, 6, len(who))).round(2),
            "wait": (60 - couriers["speed"].to_numpy()[by] + rng.normal(0, 3, len(who))).round(1),
        }
    )
    of = orders.loc[orders.index.repeat(rng.integers(1, 3, len(orders)))].reset_index(drop=True)
    lines = pd.DataFrame(
        {
            "order_id": of["id"],
            "customer_id": of["customer_id"],
            "item": rng.choice(products["sku"], len(of)),
            "weight": (of["budget"] / 10 + rng.normal(0, 0.5, len(of))).round(2),
        }
    )
    names = "lines", "orders", "customers", "couriers", "products"
    return dict(zip(names, (lines, orders, customers, couriers, products), strict=True))


def pair(rng, n=30):
    tables = shop(rng, n + 10)
    return {"customers": tables["customers"], "orders": tables["orders"][["customer_id", "budget"]]}


def across(tables, child, column, parent, one, other):
    joined = tables[child].merge(tables[parent], left_on=column, right_on="id")
    assert len(joined) == len(tables[child])
    return joined[one].corr(joined[other])


@pytest.fixture(scope="module")
def real():
    return shop(np.random.default_rng(0), 1200)


@pytest.fixture(scope="module")
def new(real):
    return replace_tables(real, public=["products"], generator=QUICK, random_state=0)


@pytest.mark.parametrize(
    "link",
    [
        ("orders", "customer_id", "customers", "budget", "income"),
        ("lines", "order_id", "orders", "weight", "budget"),
        ("orders", "courier_id", "couriers", "wait", "speed"),
    ],
)
def test_no_row_is_an_orphan_and_relations_survive(real, new, link):
    assert across(new, *link) == pytest.approx(across(real, *link), abs=0.1)


def test_keys_are_fresh_and_agree(real, new):
    assert {name: list(new[name]) for name in new} == {name: list(real[name]) for name in real}
    for name in ("customers", "orders", "couriers"):
        assert new[name]["id"].is_unique
        assert set(new[name]["id"]).isdisjoint(real[name]["id"])
    owners = new["orders"].set_index("id")["customer_id"]
    assert new["lines"]["order_id"].map(owners).equals(new["lines"]["customer_id"])
    assert new["products"].equals(real["products"])
    assert set(new["lines"]["item"]) == {"tea", "jam", "rye"}


def test_children_keep_their_numbers_and_their_order(real, new):
    def childless(tables):
        return 1 - tables["orders"]["customer_id"].nunique() / len(tables["customers"])

    assert len(new["customers"]) == 1200
    assert childless(new) == pytest.approx(childless(real), abs=0.03)
    assert len(new["lines"]) == pytest.approx(len(real["lines"]), rel=0.1)
    assert new["orders"].groupby("customer_id")["day"].diff().min() > 0


def test_declared_keys_an_index_and_polars(rng):
    customers, orders = pair(rng).values()
    tables = {"a": customers.set_index("id"), "b": pl.from_pandas(orders)}
    new = replace_tables(tables, keys={"b.customer_id": "a.id"}, generator=QUICK, random_state=0)
    assert (new["a"].index.name, type(new["b"])) == ("id", pl.DataFrame)
    assert set(new["b"]["customer_id"]) < set(new["a"].index)


def test_a_child_counts_the_people_of_its_root(rng):
    """Three customers have 60 orders, and each of those has a line of a secret kind."""
    tables = pair(rng)
    orders = pd.DataFrame({"id": range(120), "customer_id": np.r_[[1, 2, 3] * 20, 4:34, 4:34]})
    lines = pd.DataFrame({"order_id": range(120), "kind": ["secret"] * 60 + ["a", "b"] * 30})
    new = replace_tables(tables | {"orders": orders, "lines": lines}, generator=QUICK)
    assert set(new["lines"]["kind"]) == {"a", "b"}


def test_tables_that_only_share_an_id_column_are_not_linked(real):
    with pytest.raises(ValueError, match="No key was found that links 'customers'"):
        Family({name: real[name] for name in ("customers", "couriers")}, "auto", ())


@pytest.mark.parametrize(
    ("name", "change", "options", "message"),
    [
        (
            "customers",
            lambda t: t[4:],
            {},
            r"orders.customer_id has a value that customers.id lacks",
        ),
        ("customers", lambda t: pd.concat([t, t[:1]]), {}, "customers.id is the key.* row 41"),
        ("orders", lambda t: t.shift(), {}, "orders.customer_id is empty in 1 rows"),
        ("customers", lambda t: t.assign(parent_id=1), {}, "cycle: customers.parent_id -> cust"),
        (
            "orders",
            lambda t: t,
            {"keys": {"orders.custom_id": "customers.id"}},
            "'orders.customer_id'",
        ),
        ("orders", lambda t: t, {"public": ["prices"]}, "public names 'prices'"),
        ("orders", lambda t: t, {"public": ["orders"]}, "public table cannot point"),
        ("orders", lambda t: t, {"generator": {"order": QUICK}}, "generator names 'order'"),
        ("orders", lambda t: t, {"generator": {"orders": TabPFGen(order_by="dya")}}, "names 'dya'"),
        ("orders", lambda t: t[:0], {}, "In table 'orders'.* empty"),
    ],
)
def test_bad_tables_are_refused_by_name(rng, name, change, options, message):
    tables = pair(rng)
    with pytest.raises(ValueError, match=message):
        replace_tables(tables | {name: change(tables[name])}, **options)


def test_a_cycle_of_two_tables_and_a_small_look_up_are_refused(real):
    customers = real["customers"].assign(order_id=1)
    with pytest.raises(ValueError, match=r"cycle: .*customers.order_id -> orders.id"):
        replace_tables({"customers": customers, "orders": real["orders"]})
    with pytest.raises(ValueError, match=r"In table 'products'.* can be named as public"):
        replace_tables({name: real[name] for name in ("products", "lines")})


def test_files_become_a_folder_whole_or_not_at_all(cli, rng):
    customers, orders = pair(rng).values()
    cli.save(customers, "customers.csv", sep=";")
    cli.save(orders, "orders.parquet")
    command = "replace customers.csv orders.parquet -o out"
    assert "key: orders.customer_id -> customers.id" in cli.run(command)
    new = pd.read_csv("out/customers.csv", sep=";"), pd.read_parquet("out/orders.parquet")
    assert set(new[1]["customer_id"]) < set(new[0]["id"])
    assert "pass --force" in cli.refusal(command)
    assert "holds the real tables" in cli.refusal(f"{command} -o . --force")
    assert "--target is for one table" in cli.refusal(f"{command}2 --target income")
    assert "In table 'orders'" in cli.refusal(f"{command}2 --order-by orders.budget --min-count 9")
    Path("out/notes.txt").write_text("mine")
    assert "notes.txt, which would be lost" in cli.refusal(f"{command} --force")


def test_sheets_become_sheets_and_each_gets_a_report(cli, rng):
    with pd.ExcelWriter("in.xlsx") as book:
        for name, table in pair(rng, 50).items():
            table.to_excel(book, sheet_name=name, index=False)
    assert "Table orders" in cli.run("replace in.xlsx -o out.xlsx --report audit.html")
    new = pd.read_excel("out.xlsx", sheet_name=None)
    assert (list(new), len(new["customers"])) == (["customers", "orders"], 60)
    assert set(new["orders"]["customer_id"]) < set(new["customers"]["id"])
    assert "customers.income" in Path("audit-orders.html").read_text("utf-8")


def test_the_example_keeps_its_links():
    figures = runpy.run_path(str(EXAMPLES / "replace_related_tables.py"))["figures"]
    assert figures["synthetic"].tolist() == pytest.approx(figures["real"].tolist(), abs=0.05)
