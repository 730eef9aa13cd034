"""Parquet files and workbooks, through every command."""

import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tabpfgen.cli import main

COMMANDS = {
    "balance": [],
    "augment": ["--ratio", "0.1"],
    "replace": [],
    "impute": [],
    "summarize": ["--rows", "200"],
}


@pytest.fixture
def table(customers, rng):
    return customers[0].assign(
        joined=pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=200), "D"),
        postcode=rng.choice(["01067", "10115", "04109"], 200),
        note=rng.choice(["=1+1", "NA", "https://example.org", "Côte", None], 200),
        outcome=customers[1],
    )


def save(table, path, **options):
    if path.suffix == ".xlsx":
        as_text = {"options": {"strings_to_formulas": False}}
        table.to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=as_text, **options)
    else:
        (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
    return path


def load(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    gaps = {"keep_default_na": False, "na_values": [""], "dtype": {"postcode": str}}
    if path.suffix == ".csv":
        return pd.read_csv(path, parse_dates=["joined"], **gaps)
    return pd.read_excel(path, engine="openpyxl", **gaps)


def run(command, source, output, *options):
    arguments = [command, str(source), "-o", str(output), "--seed", "0", "--target", "outcome"]
    return main([*arguments, *COMMANDS[command], *map(str, options)])


def as_text(table):
    return table.astype(object).where(table.notna(), None).map(str).apply(lambda c: c.str.lower())


@pytest.mark.parametrize("source", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("output", ["csv", "parquet", "xlsx"])
def test_real_rows_and_types_pass_between_any_formats(table, tmp_path, source, output):
    path = tmp_path / f"out.{output}"
    assert run("augment", save(table, tmp_path / f"in.{source}"), path) == 0
    out = load(path)
    assert out.pop("synthetic").tolist() == [False] * 200 + [True] * 20
    pd.testing.assert_frame_equal(as_text(out[:200]), as_text(table))
    assert [out[name].dtype.kind for name in ("age", "spend", "joined")] == ["i", "f", "M"]
    assert set(out["postcode"]) == set(table["postcode"])


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
@pytest.mark.parametrize("command", ["balance", "replace", "impute", "summarize"])
def test_every_command_takes_them(table, tmp_path, suffix, command):
    source, path = save(table, tmp_path / f"in.{suffix}"), tmp_path / f"out.{suffix}"
    report = ["--report", tmp_path / "report.html"] * (command == "replace")
    assert run(command, source, path, *report) == 0
    out = load(path)[list(table)]
    assert len(out) == (320 if command == "balance" else 200)
    assert out["spend"].isna().any() == (command != "impute")
    assert out["joined"].between(table["joined"].min(), table["joined"].max()).all()


def test_parquet_keeps_its_schema_and_its_exact_values(table, tmp_path, rng):
    table = table.drop(columns="region").assign(
        big=2**60 + rng.integers(50, size=200),
        small=rng.normal(size=200).astype(np.float32),
        money=[Decimal(int(cents)).scaleb(-2) for cents in rng.integers(9999, size=200)],
        zoned=table["joined"].dt.tz_localize("Europe/Berlin"),
        digits=rng.choice([" 1", "2", ""], 200),
    )
    source, path = save(table, tmp_path / "in.parquet"), tmp_path / "out.parquet"
    assert run("balance", source, path) == 0
    assert pq.read_table(path).drop_columns("synthetic")[:200].equals(pq.read_table(source))
    assert run("replace", source, path, "--force") == 0
    assert pq.read_schema(path).equals(pq.read_schema(source))


def test_text_stays_text_in_a_workbook(table, tmp_path):
    table = table.assign(**{"=header": 2**60 + table["age"] % 3})
    path = tmp_path / "out.xlsx"
    assert run("impute", save(table, tmp_path / "in.csv"), path) == 0
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in sheet
    assert "hyperlink" not in sheet
    assert all(f"<t>{text}</t>" in sheet for text in ("=1+1", "=header", "01067", 2**60 + 1))


def test_a_workbooks_digits_stay_text_or_numbers_as_they_were(table, tmp_path):
    table = table.assign(
        postcode=(10_000 + table["age"]).astype(str), age=["NA", *table["age"][1:]]
    )
    path = tmp_path / "out.xlsx"
    assert run("impute", save(table, tmp_path / "in.xlsx"), path) == 0
    out = pd.read_excel(path, engine="openpyxl", dtype=object)
    assert out["postcode"].tolist() == table["postcode"].tolist()
    assert {type(cell) for cell in out["age"]} == {int}


def test_a_workbook_may_have_a_title_and_other_sheets(table, tmp_path, capsys):
    with pd.ExcelWriter(source := tmp_path / "in.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"about": ["Customers"]}).to_excel(book, sheet_name="Notes")
        table.drop(columns="note").to_excel(
            book, sheet_name="Data", index=False, startrow=2, startcol=1
        )
        book.sheets["Data"].write(0, 0, "Customers, 2024")
    path = tmp_path / "out.csv"
    assert run("impute", source, path) == 1
    assert "['Notes', 'Data']. Name one of them with --sheet" in capsys.readouterr().err
    assert run("impute", source, path, "--sheet", "Data") == 0
    assert load(path)["age"].equals(table["age"])


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_a_broken_file_is_named(table, tmp_path, capsys, suffix):
    source = save(table, tmp_path / f"in.{suffix}")
    source.write_bytes(source.read_bytes()[:900])
    assert run("impute", source, tmp_path / "out.csv") == 1
    assert f"in.{suffix} is not a" in capsys.readouterr().err
