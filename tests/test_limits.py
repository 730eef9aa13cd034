import gzip

import numpy as np
import pandas as pd
import pytest

from tabpfgen import (
    FeatureReducer,
    Sketcher,
    TabPFGen,
    TabPFGenBalancer,
    TabPFGenImputer,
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
    assert main(["augment", str(source), "-o", str(tmp_path / "out.csv")]) == 0
