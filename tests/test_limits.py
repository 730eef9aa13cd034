import gzip

import numpy as np
import pandas as pd
import pytest

from tabpfgen import (
    FeatureReducer,
    Sketcher,
    TabPFGen,
    TabPFGenAugmenter,
    TabPFGenBalancer,
    TabPFGenImputer,
    TabPFGenReplacer,
    TabPFGenSummarizer,
    evaluate,
)
from tabpfgen.cli import main
from tabpfgen.table import limits

Y = np.arange(30) % 3 // 2


@pytest.fixture
def wide(rng):
    return pd.DataFrame(rng.normal(size=(30, 5001)))


@pytest.fixture
def refusal(tmp_path, capsys):
    def refusal(source):
        assert main(["augment", str(source), "-o", str(tmp_path / "out.csv")]) == 1
        assert list(tmp_path.iterdir()) == [source]
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize(
    "job",
    [
        TabPFGen().fit,
        TabPFGenBalancer().fit_resample,
        TabPFGenSummarizer(10).fit_resample,
        Sketcher(10, "kmeans").fit_resample,
        TabPFGenImputer().fit,
        lambda X, _: evaluate(X, X),
    ],
)
def test_too_many_columns_to_model_are_refused_with_the_remedy(wide, job):
    with pytest.raises(ValueError, match=r"5,001 columns, and at most 5,000 .* FeatureReducer"):
        job(wide, Y)


def test_a_table_too_wide_to_model_can_be_cut_down(wide):
    assert FeatureReducer(4, "random").fit_transform(wide).shape == (30, 4)
    assert Sketcher(9).fit_resample(wide, Y)[0].shape == (9, 5001)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 29)
    with pytest.raises(ValueError, match="X has 30 rows, and at most 29"):
        Sketcher(9).fit_resample(np.eye(30), Y)


def test_a_file_over_the_limit_is_refused_unread(tmp_path, refusal):
    with (source := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert "holds over 4 GB" in refusal(source)


def test_a_gzip_file_counts_at_its_unpacked_size(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    (source := tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1000))
    assert "holds over" in refusal(source)


def test_a_file_with_too_many_columns_is_refused(tmp_path, refusal):
    (source := tmp_path / "in.csv").write_text(("1," * 100_000 + "1\n") * 3)
    assert "100,001 columns, and at most 100,000" in refusal(source)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_may_have_just_as_many_rows_as_the_limit(tmp_path, refusal, monkeypatch, suffix):
    source, table = tmp_path / f"in.{suffix}", pd.DataFrame({"a": Y, "b": Y[::-1]})
    getattr(table, f"to_{suffix}")(source, index=False)
    monkeypatch.setattr(limits, "MAX_ROWS", 29)
    assert f"{source} has 30 rows" in refusal(source)
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    assert main(["augment", str(source), "-o", str(tmp_path / "out.csv"), "--ratio=1"]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("replace -o out.csv --rows 100000001", "--rows asks for more than 100,000,000 rows"),
        ("augment -o out.csv --ratio inf", "--ratio asks for more"),
        ("impute -o out.csv --draws 4000000", "--draws asks for more"),
        (f"balance -o out.csv --target b --strategy 1={10**30}", "strategy asks for more"),
        ("augment -o out.xlsx --ratio 34952", "A workbook holds 1,048,575 rows"),
        ("balance -o out.xlsx --target b --strategy 1=1048570", "A workbook holds"),
        ("impute -o out.xlsx --draws 35000", "A workbook holds"),
    ],
)
def test_too_many_new_rows_are_refused_before_the_model_loads(options, message, cli):
    pd.DataFrame({"a": np.arange(30) % 7, "b": Y}).to_csv("in.csv", index=False)
    assert message in cli.refusal(f"{options} in.csv --model absent.ckpt")


@pytest.mark.parametrize(
    "job",
    [
        lambda X: TabPFGenAugmenter(ratio=1e300).fit_resample(X, Y),
        lambda X: TabPFGenBalancer(sampling_strategy={1: 10**10}).fit_resample(X, Y),
        lambda X: TabPFGenReplacer(10**20).fit_resample(X, Y),
        lambda X: TabPFGen(method="density").fit(X).sample(10**11),
        lambda X: TabPFGenImputer().fit(X).sample(X, 10**9),
    ],
)
def test_too_many_new_rows_are_a_value_error(job, rng):
    with pytest.raises(ValueError, match="asks for more than 100,000,000 rows"):
        job(rng.normal(size=(30, 2)))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_file_too_wide_to_model_is_refused_but_can_be_cut_down(suffix, cli, monkeypatch, rng):
    monkeypatch.setattr(limits, "MAX_MODELLED_COLUMNS", 6)
    table = pd.DataFrame(rng.normal(size=(30, 9))).add_prefix("x").assign(y=Y)
    cli.save(table, f"in.{suffix}")
    assert "has 10 columns, and at most 6" in cli.refusal(f"impute in.{suffix} -o out.csv")
    cli.run(f"summarize in.{suffix} --target y --features 2 -o out.csv")
    assert pd.read_csv("out.csv").shape == (30, 3)
