"""No rows are left on disk by a job that does not finish, and no other job's file is lost."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from tabpfgen._writing import drafting
from tabpfgen.files.layout import Dialect, Layout
from tabpfgen.files.tables import read_table, write_table

ROWS = pd.DataFrame({"name": ["Ines Duarte", "Tomas Horak"], "age": [31, 58]})
STOPPED_JOB = """
import signal, sys
from pathlib import Path
import pandas as pd
from tabpfgen._writing import drafting
from tabpfgen.files.layout import Dialect
from tabpfgen.files.tables import write_table

def batches():
    yield pd.DataFrame({"name": ["Ines Duarte"] * 5000})
    with drafting(Path("report.html")) as inner:
        inner.write_text("Ines Duarte")
        signal.raise_signal(signal.Signals[sys.argv[2]])

if sys.argv[3:]:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
with drafting(Path(sys.argv[1])) as draft:
    write_table(draft, batches(), Dialect())
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def python(folder, *arguments, **environment):
    environment |= {"TMPDIR": str(folder), "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True)


@posix
@pytest.mark.parametrize(
    ("name", "stop"), [("out.csv", "SIGHUP"), ("out.xlsx", "SIGTERM"), ("out.parquet", "SIGTERM")]
)
def test_a_stopped_job_leaves_nothing(tmp_path, name, stop):
    assert python(tmp_path, "-c", STOPPED_JOB, name, stop).returncode == -signal.Signals[stop]
    assert list(tmp_path.iterdir()) == []


@posix
def test_a_job_under_nohup_goes_on(tmp_path):
    assert python(tmp_path, "-c", STOPPED_JOB, "out.csv", "SIGHUP", "nohup").returncode == 0
    assert len(pd.read_csv(tmp_path / "out.csv")) == 5000


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", "rows.xlsx", "rows.parquet"])
def test_the_temporary_folder_is_never_used(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    before = signal.getsignal(signal.SIGTERM)
    with drafting(path := tmp_path / name) as draft:
        write_table(draft, [ROWS], Dialect())
    assert read_table(path, Layout()).cells["name"].tolist() == ROWS["name"].tolist()
    assert (list(tmp_path.iterdir()), signal.getsignal(signal.SIGTERM)) == ([path], before)


def test_a_file_that_appears_meanwhile_is_replaced_only_by_force(tmp_path):
    def race(path, force):
        with drafting(path, force) as draft:
            draft.write_text("ours")
            path.write_text("theirs")

    with pytest.raises(ValueError, match="appeared during the run"):
        race(tmp_path / "kept.csv", force=False)
    race(tmp_path / "forced.csv", force=True)
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"kept.csv": "theirs", "forced.csv": "ours"}


def test_a_console_need_not_have_a_columns_letters(tmp_path):
    ROWS.rename(columns={"age": "年齢"}).to_csv(tmp_path / "in.csv", index=False)
    command = "-m", "tabpfgen", "impute", "in.csv", "-o", "out.csv"
    done = python(tmp_path, *command, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"\u5e74" in done.stdout


@posix
@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_a_failed_write_gives_one_line_and_leaves_nothing(tmp_path, name):
    ROWS.sample(40, replace=True, random_state=0).to_csv(tmp_path / "in.csv", index=False)
    script = (
        "import resource, sys; from tabpfgen.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); sys.exit(main())"
    )
    done = python(tmp_path, "-B", "-c", script, "impute", "in.csv", "--draws=30", "-o", name)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
