import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tabpfgen.cli import main

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.mps.is_available(), reason="no MPS")),
]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class CommandLine:
    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, command, status=0):
        """Return what a command prints. It must end with this exit status."""
        ended, printed = main([*shlex.split(command), "--seed=0"]), self.capsys.readouterr()
        assert ended == status, printed.err
        return printed.out

    def refusal(self, command):
        """Return a command's error. It must be one line, and leave no file."""
        before = set(Path().iterdir())
        assert main([*shlex.split(command), "--seed=0"]) == 1
        (line,) = self.capsys.readouterr().err.splitlines()
        assert set(Path().iterdir()) == before
        return line

    def save(self, table, name, **options):
        writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
        writers[Path(name).suffix](name, index=False, **options)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys)


@pytest.fixture
def blobs(rng):
    """Two overlapping classes of 120 and 30 rows."""
    y = rng.permutation(np.repeat([0, 1], [120, 30]))
    return rng.normal(size=(150, 3)) + 1.5 * y[:, None], y


@pytest.fixture
def customers(rng):
    """A mixed table with missing cells, and classes of 160 and 40 rows."""
    y = pd.Series(rng.permutation(np.repeat(["stays", "leaves"], [160, 40])), name="outcome")
    leaves = (y == "leaves").to_numpy()
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 70, 200) + 10 * leaves,
            "spend": np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(5, 1, 200).round(2)),
            "plan": np.where(rng.random(200) < 0.2 + 0.6 * leaves, "basic", "plus"),
            "region": pd.Categorical(rng.choice(["N", "S", "E"], 200), ["N", "S", "E", "unused"]),
            "member": rng.random(200) < 0.5,
        }
    )
    return X, y
