"""Real cells survive every pair of formats, in tables drawn from a seed."""

import csv
import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pandas import Timedelta, to_timedelta

from tabpfgen.cli import main

N = 48
FORMATS = ["csv", "parquet", "xlsx"]
WORDS = ["=A1", "NA", " padded ", 'say "hi"', "a;b,c", "two\nlines", "<r>x</r>", "Łódź", "1e5x"]


def days(rng, first, span):
    return [first + dt.timedelta(int(k)) for k in rng.integers(span, size=N)]


def pick(rng, values):
    return [values[k] for k in rng.permutation(np.arange(N) % len(values))]


def moment(cell):
    return dt.datetime.fromisoformat(str(cell))


def exact_float(cell):
    return float(str(cell))


# How to draw a column, and how to get its value from a cell, be that typed or text.
KINDS = {
    "whole": (lambda rng: rng.integers(-999, 999, N).tolist(), lambda cell: Decimal(str(cell))),
    "huge": (lambda rng: (2**62 + rng.integers(9, size=N)).tolist(), int),
    "float": (lambda rng: (rng.normal(size=N) * 10.0 ** rng.integers(-9, 9)).tolist(), exact_float),
    "money": (
        lambda rng: [Decimal(int(k)).scaleb(-2) for k in rng.integers(10**6, size=N)],
        lambda cell: Decimal(str(cell)),
    ),
    "flag": (lambda rng: pick(rng, [True, False]), str),
    "day": (lambda rng: days(rng, dt.date(1950, 1, 1), 30_000), moment),
    "early": (lambda rng: days(rng, dt.date(1899, 12, 1), 120), moment),
    "endless": (
        lambda rng: [
            *days(rng, dt.datetime(2020, 1, 1), 900)[8:],
            *[dt.datetime(9999, 12, 31)] * 8,
        ],
        moment,
    ),
    "instant": (
        lambda rng: [
            dt.datetime(2024, 1, 1) + dt.timedelta(microseconds=int(k))
            for k in rng.integers(10**13, size=N)
        ],
        moment,
    ),
    "zoned": (lambda rng: days(rng, dt.datetime(2024, 1, 1, 9, tzinfo=dt.UTC), 300), moment),
    "clock": (
        lambda rng: [dt.time(*divmod(int(k), 60)) for k in rng.integers(1440, size=N)],
        lambda cell: dt.time.fromisoformat(str(cell)),
    ),
    "span": (
        lambda rng: [dt.timedelta(seconds=int(k)) for k in rng.integers(10**6, size=N)],
        lambda cell: to_timedelta([cell])[0],
    ),
    # Text has to come back as the same text.
    "words": (lambda rng: pick(rng, WORDS), repr),
    "padded": (lambda rng: [f"{k:06}" for k in rng.integers(50_000, size=N)], repr),
    "phone": (lambda rng: [f"+3531{k}" for k in rng.integers(10**6, 10**7, N)], repr),
    "version": (lambda rng: pick(rng, ["3.1", "3.10", "3.2", "3.20"]), repr),
    "chapter": (lambda rng: pick(rng, ["7.10", "8.2", "9.25"]), repr),
    "short_year": (
        lambda rng: [f"{day:%d.%m.%y}" for day in days(rng, dt.date(1935, 1, 1), 25_000)],
        repr,
    ),
    "unit": (lambda rng: [f"{k / 10} mg/dL" for k in rng.integers(700, 1900, N)], repr),
}


def draw_table(seed):
    rng = np.random.default_rng(seed)
    table = {name: KINDS[name][0](rng) for name in rng.permutation(list(KINDS)).tolist()}
    for cells in table.values():
        for row in rng.choice(np.arange(1, N - 1), rng.integers(4)):
            cells[row] = None
    return table


def for_excel(cell):
    """Keep as text what a workbook cannot hold, as a careful person would."""
    if isinstance(cell, dt.date):
        is_early = cell.toordinal() < dt.date(1900, 3, 1).toordinal()
        if is_early or getattr(cell, "tzinfo", None) or getattr(cell, "microsecond", 0):
            return str(cell)
    return str(cell) if isinstance(cell, int) and cell > 2**53 else cell


def save(table, path):
    rows = [list(table), *zip(*table.values(), strict=True)]
    if path.suffix == ".parquet":
        pq.write_table(pa.table(table), path)
    elif path.suffix == ".csv":
        rows = [[Timedelta(c) if isinstance(c, dt.timedelta) else c for c in row] for row in rows]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            forms = {dt.date: "d/m/yyyy", dt.time: "h:mm", dt.timedelta: "[h]:mm:ss"}
            forms = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
            forms[dt.datetime] = forms[dt.date]
            for i, row in enumerate(rows):
                for j, cell in enumerate(map(for_excel, row)):
                    sheet.write(i, j, cell, forms.get(type(cell)))


def load(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path).to_pydict()
    else:
        if path.suffix == ".csv":
            with path.open(encoding="utf-8", newline="") as file:
                rows = list(csv.reader(file))
        else:
            rows = list(openpyxl.load_workbook(path).active.values)
        table = {name: cells for name, *cells in zip(*rows, strict=True)}
    return {
        name: [None if cell in (None, "") else KINDS[name][1](cell) for cell in table[name][:N]]
        for name in KINDS
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_real_cells_survive(tmp_path, source, output, seed):
    source, output = tmp_path / f"in.{source}", tmp_path / f"out.{output}"
    save(draw_table(seed), source)
    assert main(["augment", str(source), "-o", str(output), "--ratio", "0.5", "--seed", "0"]) == 0
    real, written = load(source), load(output)
    for name in KINDS:
        assert written[name] == real[name], name


@pytest.mark.parametrize(
    ("source", "output"), [*zip(FORMATS * 2, sorted(FORMATS * 2), strict=True)]
)
def test_impute_changes_only_the_gaps(tmp_path, source, output):
    source, output = tmp_path / f"in.{source}", tmp_path / f"out.{output}"
    save(draw_table(7), source)
    assert main(["impute", str(source), "-o", str(output), "--seed", "0"]) == 0
    real, written = load(source), load(output)
    for name in KINDS:
        pairs = zip(real[name], written[name], strict=True)
        assert all(after == before for before, after in pairs if before is not None), name
        assert None not in written[name] or name == "phone"


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_a_written_file_is_read_like_its_source(tmp_path, source, output):
    source, output = tmp_path / f"in.{source}", tmp_path / f"out.{output}"
    save(draw_table(11), source)
    assert main(["replace", str(source), "-o", str(output), "--seed", "0", "--min-count=2"]) == 0
    assert main(["evaluate", str(source), str(output)]) != 1
