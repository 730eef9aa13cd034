"""The rows of a results file that belong in one table of the report."""

from collections.abc import Collection

import pandas as pd

from benchmarks import downstream, methods
from benchmarks.peers import oversamplers

# Peers from the simplest on, and our default last.
_ORDER = (
    *(methods.REAL, downstream.WEIGHTS, downstream.THRESHOLD),
    *(*oversamplers.NAMES, *methods.LEARNED, *reversed(methods.OURS)),
)
_PAIR = ["table", "case", "seed"]


def pick(rows: pd.DataFrame, **wanted: str | Collection[str]) -> pd.DataFrame:
    """Return the rows with these values, or with any of them, in the order of the methods."""
    for column, values in wanted.items():
        rows = rows[rows[column].isin([values] if isinstance(values, str) else list(values))]
    places = {method: place for place, method in enumerate(_ORDER)}
    return rows.sort_values("method", key=lambda names: names.map(places), kind="stable")


def means(rows: pd.DataFrame, index: str | list[str], columns: str | list[str]) -> pd.DataFrame:
    """Return the mean values, in the rows' order."""
    return rows.pivot_table("value", index, columns, sort=False)


def everywhere(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the methods that ran on every table and seed, as only their means can be compared."""
    counts = rows.drop_duplicates([*_PAIR, "method"])["method"].value_counts()
    return pick(rows, method=counts.index[counts == len(rows.drop_duplicates(_PAIR))])


def shared_by(rows: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Keep these methods, on the tables and seeds where all of them ran."""
    rows = pick(rows, method=names)
    return rows[rows.groupby(_PAIR)["method"].transform("nunique") == len(set(names))]
