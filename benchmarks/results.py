"""The benchmarks' options, and the results file from which a stopped run resumes."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

_KEYS = ["checkpoint", "table", "seed", "method"]


@dataclass(frozen=True)
class Options:
    """What to run on. With no `tables`, a job runs on all of its own."""

    data_dir: Path
    tables: list[str] | None
    seeds: int
    model: str
    output_dir: Path


def parse_options(description: str | None, jobs: list[str]) -> tuple[str, Options]:
    """Return the job and the options that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", help="default: all of the job's tables")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default="builtin", help="or a checkpoint's path")
    parser.add_argument("--output-dir", type=Path, default=Path("runs"), help="gets JOB.csv")
    arguments = vars(parser.parse_args())
    return arguments.pop("job"), Options(**arguments)


class Results:
    """A CSV file with rows for each table, seed and method."""

    def __init__(self, options: Options, job: str, columns: list[str]) -> None:
        self.options, self.path = options, options.output_dir / f"{job}.csv"
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(",".join(_KEYS + columns) + "\n")

    def lacks(self, table: str, seed: int, method: str) -> bool:
        """Whether this has yet to be measured."""
        return not (self.read()[_KEYS[1:]] == [table, seed, method]).all(axis=1).any()

    def add(self, table: str, seed: int, method: str, rows: list[list[Any]]) -> None:
        """Append what was measured."""
        new = pd.DataFrame([[self.options.model, table, seed, method, *row] for row in rows])
        new.to_csv(self.path, mode="a", header=False, index=False, float_format="%.5f")

    def read(self) -> pd.DataFrame:
        """Return the rows that the options ask for."""
        rows, options = pd.read_csv(self.path), self.options
        rows = rows[(rows["checkpoint"] == options.model) & (rows["seed"] < options.seeds)]
        return rows[rows["table"].isin(options.tables)] if options.tables else rows
