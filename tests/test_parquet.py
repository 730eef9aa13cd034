"""Parquet's less common types, and the index that pandas stores."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

N = 60


@pytest.fixture
def table(rng):
    return pd.DataFrame({"load": rng.normal(size=N), "kind": ["a", "a", "b"] * (N // 3)})


@pytest.fixture
def unusual(table, rng):
    def column(values, kind):
        return pa.array([*values[:-1], None], kind)

    picks = rng.integers(3, size=N).tolist()
    return pa.table(
        {
            "kind": table["kind"],
            "guid": column([uuid.UUID(bytes=rng.bytes(16)).bytes for _ in range(N)], pa.uuid()),
            "doc": column([f'{{"n": {k}}}' for k in range(N)], pa.json_()),
            "rate": column(
                [Decimal(int(k)) / 8 for k in rng.integers(99, size=N)], pa.decimal64(9, 3)
            ),
            "quarter": pa.array(pd.Series(pd.period_range("1990", periods=N, freq="Q"))),
            "view": column([["x", "y", "z"][k] for k in picks], pa.string_view()),
            "bytes": column(
                [[b"on", b"off", b"idle"][k] for k in rng.permutation(picks)], pa.binary()
            ),
            "blob": column([bytes([255, k]) for k in rng.permutation(picks)], pa.binary()),
            "half": pa.array(rng.normal(size=N).astype(np.float16)),
            "nothing": pa.nulls(N),
        }
    )


@pytest.mark.parametrize("command", ["balance", "impute", "summarize"])
def test_unusual_types_come_back(cli, unusual, command):
    pq.write_table(unusual, "in.parquet")
    cli.run(f"{command} in.parquet --target kind -o out.parquet")
    real, written = pq.read_table("in.parquet"), pq.read_table("out.parquet")
    for name in real.column_names:
        assert written[name].type == real[name].type
        assert written[name][: N - 1].to_pylist() == real[name][:-1].to_pylist()


@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "out.xlsx"])
def test_unusual_types_can_be_replaced_and_compared(cli, unusual, output):
    pq.write_table(unusual, "in.parquet")
    cli.run(f"replace in.parquet --target kind -o {output}")
    assert "Privacy was not assessed" in cli.run(f"evaluate in.parquet {output}")
    if output == "out.parquet":
        types = pq.read_schema(output)
        assert [f.name for f in unusual.schema if f.type != types.field(f.name).type] == ["doc"]


def test_a_nested_column_is_refused_by_name(cli, table):
    cli.save(table.assign(band=pd.cut(table["load"], 3).astype("interval")), "in.parquet")
    assert "'band' holds lists" in cli.refusal("augment in.parquet -o out.csv")


@pytest.mark.parametrize(
    "times",
    [
        pa.array([dt.datetime(1500 + 140 * k, 6, 1) for k in range(N)]),
        pa.array(10**15 * np.arange(-30, 30) + 7, pa.timestamp("ns")),
    ],
)
def test_int96_times_keep_their_years_and_their_nanoseconds(cli, table, times):
    stored = pa.table(table).append_column("at", times)
    pq.write_table(stored, "in.parquet", use_deprecated_int96_timestamps=True)
    cli.run("augment in.parquet --ratio 1 -o out.parquet")
    assert pq.read_table("out.parquet")["at"][:N].equals(pa.chunked_array([times]))


def test_impute_fills_nan_as_well_as_null(cli, table):
    load = pa.array([np.nan, None, *table["load"][2:]], from_pandas=False)
    pq.write_table(pa.table({"load": load, "kind": table["kind"]}), "in.parquet")
    cli.run("impute in.parquet -o out.parquet")
    assert pd.read_parquet("out.parquet")["load"].notna().all()


def test_an_index_without_a_name_is_not_modelled_and_impute_keeps_it(cli, table):
    table.set_axis([f"row {k}" for k in range(N)]).to_parquet("in.parquet")
    assert "index" not in cli.run("augment in.parquet -o out.parquet")
    assert pq.read_schema("out.parquet").names == ["load", "kind", "synthetic"]
    cli.run("impute in.parquet -o out.parquet --force")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_parquet("in.parquet"))


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (pd.RangeIndex(500, 500 + 2 * N, 2, name="lot"), "lot"),
        (pd.Index([f"L{k}" for k in range(N)], name="lot"), "lot"),
        (pd.Index([f"L{k}" for k in range(N)], name="kind"), "kind (index)"),
    ],
)
def test_a_named_index_is_a_column(cli, table, index, name):
    table.set_axis(index).to_parquet("in.parquet")
    cli.run("augment in.parquet -o out.csv")
    assert pd.read_csv("out.csv")[name][:N].tolist() == index.tolist()
