"""Delimiters, headers, and the rows of a file that are not records."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tabpfgen.files.layout import Layout
from tabpfgen.files.tables import read_table

N = 60


@pytest.fixture
def orders(rng):
    return pd.DataFrame(
        {
            "buyer": [f"{a} {b}son" for a in ("Ida", "Per", "Eva") for b in "ABCDEFGHIJKLMNOPQRST"],
            "shop": np.repeat(["Oslo", "Turku", "Malmö"], N // 3),
            "items": rng.integers(1, 30, N),
            "paid": rng.uniform(5, 400, N).round(2),
            "returned": np.where(np.arange(N) % 5, "kept", "sent back"),
        }
    )


def write(lines):
    Path("in.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def lines_of(table, **options):
    return table.to_csv(index=False, **options).splitlines()


def read(name="in.csv", **layout):
    return read_table(Path(name), Layout(**layout)).cells


def book_of(table, *above):
    book = openpyxl.Workbook()
    for row in [*above, list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    return book


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("title", [[], ["Prices, 2025"]])
def test_decimal_commas_do_not_cut_cells(cli, rng, delimiter, title):
    prices = pd.DataFrame(rng.uniform(1, 9, (N, 2)).round(2), columns=["net", "gross"])
    write(title + lines_of(prices, sep=delimiter, decimal=","))
    cli.run("impute in.csv -o out.parquet")
    assert pd.read_parquet("out.parquet").equals(prices)


def test_two_delimiters_that_both_fit_are_asked_about(cli, rng):
    write(["Mass, kg;Span, m", *(f"{k},5;{k % 7},25" for k in range(N))])
    assert "--delimiter ',' or --delimiter ';'" in cli.refusal("impute in.csv -o out.csv")
    cli.run("impute in.csv -o out.csv --delimiter ';'")
    assert list(read("out.csv", delimiter=";")) == ["Mass, kg", "Span, m"]
    cli.run("evaluate in.csv in.csv --delimiter ';'", status=3)


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: ["sep=,", *lines],
        lambda lines: [*lines[:9], "   ", ",,,,", *lines[9:]],
        lambda lines: [*lines[:30], "\ufeff" + lines[0].upper(), *lines[30:], lines[0]],
        lambda lines: [", ".join(f'"{cell}"' for cell in line.split(",")) for line in lines],
        lambda lines: [line + ",,," for line in lines],
    ],
)
def test_layouts_give_the_same_cells(cli, orders, change):
    write(lines_of(orders))
    clean = read()
    write(change(lines_of(orders)))
    pd.testing.assert_frame_equal(read(), clean)


def test_a_record_that_spells_the_header_is_kept(cli):
    write(["smoker,male", *["smoker,male", "smoker,female", "never,male"] * 9])
    assert len(read(header=1)) == 27


def test_a_long_cell_is_read_whole(cli, orders):
    orders.loc[0, "buyer"] = "a, b\r\n" * 900_000
    cli.save(orders, "in.csv")
    assert read()["buyer"].tolist() == orders["buyer"].tolist()


def test_damage_is_named(cli, orders):
    packed = gzip.compress(orders.to_csv().encode())
    Path("in.csv.gz").write_bytes(packed[:12] + bytes(40) + packed[52:])
    assert "in.csv.gz is not a whole gzip" in cli.refusal("impute in.csv.gz -o out.csv")
    write([*lines_of(orders)[:7], '"Ida, Oslo,3,1.5,kept', *lines_of(orders)[7:]])
    assert "Line 8 of in.csv" in cli.refusal("impute in.csv -o out.csv")


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
def test_impute_fills_rows_with_no_known_cell(cli, orders, name):
    orders = orders.drop(columns="buyer")
    orders.iloc[[0, 17, 18]] = np.nan
    cli.save(orders, name)
    assert "filled like the others: 3" in cli.run(f"impute {name} -o out.parquet")
    filled = pd.read_parquet("out.parquet")
    assert (len(filled), filled.isna().any(axis=None)) == (N, False)
    assert filled["paid"][19:].tolist() == orders["paid"][19:].tolist()


def test_impute_makes_no_records_of_padding(cli, orders):
    write([*lines_of(orders), ",,,,", ",,,,"])
    assert "Wrote 60 rows" in cli.run("impute in.csv -o out.csv")


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
@pytest.mark.parametrize(
    "columns",
    [
        ["buyer", "shop", "items", "paid"],
        ["buyer", "returned"],
        ["buyer"],
        ["buyer", "mail", "born"],
        ["buyer", "first", "second"],
        ["buyer", "unasked", "paid", "items"],
    ],
)
def test_a_first_record_is_not_taken_for_the_header(cli, orders, name, columns):
    orders = orders.assign(
        mail=orders["buyer"].str.replace(" ", ".") + "@example.org",
        born=pd.date_range("1961-03-01", periods=N, freq="97D"),
        first=np.arange(N) % 2,
        second=1 - np.arange(N) % 3 // 2,
        unasked=["not asked", *range(1, N)],
    )
    cli.save(orders[columns], name, header=False)
    assert "--header 0" in cli.refusal(f"replace {name} -o out.csv")
    assert read(name, header=0).shape == (N, len(columns))


def test_a_file_without_a_header_can_be_replaced_and_compared(cli, orders):
    cli.save(orders, "in.csv", header=False)
    cli.run("replace in.csv --header 0 --target column5 -o out.csv")
    assert list(read("out.csv")) == [f"column{j}" for j in range(1, 6)]
    assert "Ida" not in Path("out.csv").read_text(encoding="utf-8")
    assert len(read("out.csv", header=0, names=frozenset(read(header=0)))) == N


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["site", "2023", "2024"], ["q1", "q2", "q3"], ["7d", "30d", "90d"]]
)
def test_names_may_have_digits(cli, rng, names):
    cli.save(pd.DataFrame(rng.integers(3, size=(N, 3)), columns=names), "in.csv")
    assert list(read()) == names


def test_the_header_can_be_pointed_at(cli, rng):
    spectra = pd.DataFrame(rng.random((N, 3)), columns=["400.5", "401.25", "403.0"])
    write(["Lamp,cold,2", "", *lines_of(spectra)])
    assert list(read(header=3)) == list(spectra)
    assert "row 2 of in.csv, which is empty" in cli.refusal("impute in.csv --header 2 -o out.csv")


@pytest.mark.parametrize(
    ("columns", "second"),
    [
        (["shop", "returned"], "Where did you buy?,Did you keep it?"),
        (["paid", "returned"], "Amount in kronor,What happened next"),
        (["buyer", "shop", "paid"], ",,SEK"),
    ],
)
def test_a_second_header_is_refused(cli, orders, columns, second):
    first, *rest = lines_of(orders[columns])
    write([first, second, *rest])
    assert "second header" in cli.refusal("augment in.csv -o out.csv")


@pytest.mark.parametrize(
    ("place", "line", "message"),
    [
        (61, "Yhteensä,,{sum[items]:.0f},{sum[paid]:.2f},", "Row 61 under the header"),
        (1, ",,,{sum[paid]:.0f},", "total of other rows in column 'paid'"),
        (61, "Average,,{mean[items]:.1f},{mean[paid]:.1f},", "the average of other rows"),
        (21, "Oslo total,Oslo,,{oslo:.2f},kept", "Row 21 under the header"),
        (61, "Exported by the till on Monday", "If that is a note"),
    ],
)
def test_totals_and_notes_are_refused(cli, orders, place, line, message):
    numbers, lines = orders[["items", "paid"]], lines_of(orders)
    oslo = orders["paid"][:20].sum()
    lines.insert(place, line.format(sum=numbers.sum(), mean=numbers.mean(), oslo=oslo))
    write(lines)
    assert message in cli.refusal("augment in.csv -o out.csv")


def test_a_buyer_may_be_called_total(cli, orders):
    orders.loc[N - 1, "buyer"] = "Total"
    cli.save(orders, "in.csv")
    assert "Wrote 60 rows" in cli.run("impute in.csv -o out.csv")


def test_merged_cells_hold_for_their_whole_range(cli, orders):
    book = book_of(orders, ["Orders"], ["buyer", "shop", "Basket", None, "returned"])
    for cells in ("A1:E1", "A2:A3", "B2:B3", "C2:D2", "E2:E3", "B4:B23", "B24:B43", "B44:B63"):
        book.active.merge_cells(cells)
    book.save("in.xlsx")
    cli.run("impute in.xlsx -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), orders)


def test_hidden_sheets_and_notes_are_read_only_when_named(cli, orders):
    book = book_of(orders)
    book.create_sheet("About", 0).append(["Made by the till"])
    lists = book.create_sheet("Lists")
    for row in [["rate", "limit"], [1, 5], [2, 9]]:
        lists.append(row)
    lists.sheet_state = "hidden"
    book.save("in.xlsx")
    assert list(read("in.xlsx")) == list(orders)
    assert list(read("in.xlsx", sheet="Lists")) == ["rate", "limit"]
    assert "The sheets are ['About'" in cli.refusal("impute in.xlsx --sheet May -o out.csv")
    cli.save(orders, "in.parquet")
    assert "Only a workbook" in cli.refusal("impute in.parquet --sheet Sheet -o out.csv")
    cli.run("evaluate in.parquet in.xlsx --sheet Sheet", status=3)


def test_a_workbooks_mixed_column_keeps_each_cells_type(cli, orders):
    orders["paid"] = ["free", None, *orders["paid"][2:]]
    orders["shop"] = [12, "12b", "007"] * (N // 3)
    book_of(orders).save("in.xlsx")
    cli.run("balance in.xlsx --target returned -o out.xlsx")
    _, *rows = openpyxl.load_workbook("out.xlsx").active.values
    assert [list(row[:-1]) for row in rows[:N]] == orders.to_numpy().tolist()
    assert {row[1] for row in rows[N:]} <= {12, "12b", "007"}
    assert all(row[3] in ("free", None) or 5 <= row[3] <= 400 for row in rows[N:])


def test_row_numbers_without_a_name_are_an_id(cli, orders):
    orders.set_axis(np.arange(N) ** 2).to_csv("in.csv")
    assert "id: (unnamed), buyer" in cli.run("impute in.csv -o out.csv")
