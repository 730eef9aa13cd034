"""The results file: a row for each figure. A stopped run resumes from it."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.run import Figures, Task

KEYS = list(Task._fields)
COLUMNS = [*KEYS, "model", "measure", "value", "reason"]
# The measure of a task that could not run. Its row holds the reason.
FAILED = "failed"


def read(path: Path) -> pd.DataFrame:
    """Return the rows. A task's failure is forgotten once it has succeeded."""
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS)
    types = dict.fromkeys(COLUMNS, str) | {"seed": int, "value": float}
    rows = pd.read_csv(path, dtype=types, keep_default_na=False, na_values={"value": [""]})
    rows = rows.drop_duplicates([*KEYS, "model", "measure"], keep="last")
    return rows[(rows["measure"] != FAILED) | ~rows.duplicated(KEYS, keep=False)]


def finished(rows: pd.DataFrame) -> set[Task]:
    """Return the tasks that need not run again."""
    keys = rows.loc[rows["measure"] != FAILED, KEYS].drop_duplicates()
    return set(map(Task._make, keys.itertuples(index=False)))


def append(path: Path, task: Task, outcome: Figures | str) -> None:
    """Add a task's figures, or the reason why it has none, in one write."""
    if isinstance(outcome, str):
        rows = [[*task, "", FAILED, np.nan, outcome]]
    else:
        rows = [[*task, *key, float(value), ""] for key, value in outcome.items()]
    text = pd.DataFrame(rows, columns=COLUMNS).to_csv(
        header=not path.exists(), index=False, float_format="%.5g", lineterminator="\n"
    )
    with path.open("a", encoding="utf-8") as file:
        file.write(text)
