"""What a run is made of: its options, and tasks that each give a few figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks import tables
from tabpfgen._arrays import Ints

CLASS_ROWS, QUANTITY_ROWS, _TEST_ROWS = 600, 300, 1500

# A task's values, by downstream model ("" for none) and measure.
type Figures = dict[tuple[str, str], float]


class Task(NamedTuple):
    """One method on one table. `case` is a size or a variant of the experiment, or ""."""

    experiment: str
    table: str
    case: str
    seed: int
    method: str


@dataclass(frozen=True)
class Run:
    """Where tables come from, and where results go. `own` is a user's file and its target."""

    folder: Path
    model: str = "builtin"
    data_dir: Path | None = None
    own: tuple[Path, str] | None = None
    synthcity_python: Path | None = None

    def table(self, name: str) -> tables.Table:
        """Return a table by name."""
        return tables.read_own(*self.own) if self.own else tables.read_named(name, self.data_dir)

    def xy(self, name: str) -> tuple[pd.DataFrame, Ints]:
        """Return a table's features and its classes, numbered from the largest to the smallest."""
        rows = self.table(name).rows
        return rows.iloc[:, :-1], self.codes(name, rows)

    def codes(self, name: str, rows: pd.DataFrame) -> Ints:
        """Return the numbers of these rows' classes in the named table."""
        classes = self.table(name).rows.iloc[:, -1].value_counts().index
        return np.asarray(classes.get_indexer(rows.iloc[:, -1]))

    def halves(self, task: Task) -> list[pd.DataFrame]:
        """Return the training and the held-out half, which are the same for every method."""
        return self.split(task, self.table(task.table).rows, 1 / 2)

    def few(self, task: Task, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return this many training rows, or 70% of a shorter table, and test rows."""
        rows = self.table(task.table).rows
        train, test = self.split(task, rows, min(n_rows, int(0.7 * len(rows))))
        return train, test[:_TEST_ROWS]

    def split(self, task: Task, rows: pd.DataFrame, share: float) -> list[pd.DataFrame]:
        """Split rows of the task's table in two, by class if it has classes."""
        strata = rows.iloc[:, -1] if self.table(task.table).has_classes else None
        return train_test_split(rows, train_size=share, stratify=strata, random_state=task.seed)


def plain(**values: float) -> Figures:
    """Return figures that involve no downstream model."""
    return {("", measure): value for measure, value in values.items()}
