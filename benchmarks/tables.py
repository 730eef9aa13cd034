"""The tables, each with its target last: from a folder, from OpenML, or the user's own."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn import datasets

from tabpfgen.files.layout import Layout
from tabpfgen.files.spelling import Spelling
from tabpfgen.files.tables import read_table
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.numbers import to_floats
from tabpfgen.table.target import read_target


class Entry(NamedTuple):
    """Where OpenML keeps a table, and the rows and features that it must have."""

    openml_id: int | None
    rows: int
    features: int


_SKEWED_PAPER = {
    "kc2": Entry(1063, 522, 21),
    "pc1": Entry(1068, 1109, 21),
    "pc3": Entry(1050, 1563, 37),
    "pc4": Entry(1049, 1458, 37),
    "diabetes": Entry(37, 768, 8),
    "blood-transfusion-service-center": Entry(1464, 748, 4),
    "climate-model-simulation-crashes": Entry(40994, 540, 18),
}
# The 18 numeric tables of the TabPFGen paper.
PAPER = _SKEWED_PAPER | {
    "balance-scale": Entry(11, 625, 4),
    "vehicle": Entry(54, 846, 18),
    "analcatdata_authorship": Entry(458, 841, 70),
    "banknote-authentication": Entry(1462, 1372, 4),
    "qsar-biodeg": Entry(1494, 1055, 41),
    "wdbc": Entry(1510, 569, 30),
    "steel-plates-fault": Entry(40982, 1941, 27),
    "mfeat-morphological": Entry(18, 2000, 6),
    "mfeat-karhunen": Entry(16, 2000, 64),
    "mfeat-fourier": Entry(14, 2000, 76),
    "mfeat-zernike": Entry(22, 2000, 47),
}
# Imbalanced tables that the paper does not have.
SKEWED = {
    "ecoli": Entry(39, 336, 7),
    "haberman": Entry(43, 306, 3),
    "mammography": Entry(310, 11_183, 6),
    "oil-spill": Entry(311, 937, 49),
    "phoneme": Entry(1489, 5404, 5),
    "yeast": Entry(181, 1484, 8),
}
IMBALANCED = _SKEWED_PAPER | SKEWED
MIXED = {
    "adult": Entry(1590, 48_842, 14),
    "credit-g": Entry(31, 1000, 20),
    "heart-cleveland": Entry(49, 303, 13),
    "credit-approval": Entry(29, 690, 15),
    "sick": Entry(38, 3772, 29),
    "cmc": Entry(23, 1473, 9),
    "titanic": Entry(None, 891, 10),
    "penguins": Entry(42585, 344, 6),
    "telco-churn": Entry(42178, 7043, 20),
    "bank-marketing": Entry(1558, 4521, 16),
}
MIXED_BINARY = tuple(name for name in MIXED if name not in ("cmc", "penguins"))
MIXED_IMBALANCED = ("credit-g", "sick", "cmc", "bank-marketing")
REGRESSION = {
    "california-housing": Entry(537, 20_640, 8),
    "abalone": Entry(183, 4177, 8),
    "insurance": Entry(None, 1338, 6),
    "concrete": Entry(4353, 1030, 8),
    "wine-quality": Entry(287, 6497, 11),
    "diamonds": Entry(42225, 53_940, 9),
}
# The regressor is scored on two more.
_BEIJING = {"beijing": Entry(None, 41_757, 11)}
QUANTITIES = (*REGRESSION, *_BEIJING, "diabetes-progression")
LARGE = {
    "pendigits": Entry(32, 10_992, 16),
    "eeg-eye-state": Entry(1471, 14_980, 14),
    "hill-valley": Entry(1479, 1212, 100),
    "elevators": Entry(846, 16_599, 18),
    "skin-segmentation": Entry(1502, 245_057, 3),
    "connect-4": Entry(40668, 67_557, 42),
    "mfeat-factors": Entry(12, 2000, 216),
    "mfeat-pixel": Entry(40979, 2000, 240),
    "semeion": Entry(1501, 1593, 256),
    "adult": MIXED["adult"],
    "phoneme": IMBALANCED["phoneme"],
}
# The tables with classes in the benchmark of TabSyn and TabDiff.
DIFFUSION = {
    "adult": MIXED["adult"],
    "default": Entry(None, 30_000, 23),
    "shoppers": Entry(None, 12_330, 17),
    "magic": Entry(None, 19_020, 10),
}
CATALOGUE = DIFFUSION | PAPER | IMBALANCED | MIXED | REGRESSION | _BEIJING | LARGE
# These ship with scikit-learn.
_BUNDLED = {
    "breast-cancer": datasets.load_breast_cancer,
    "wine": datasets.load_wine,
    "diabetes-progression": datasets.load_diabetes,
}


class Table(NamedTuple):
    """Rows with the target last, and whether that target is classes."""

    rows: pd.DataFrame
    has_classes: bool


@lru_cache(maxsize=4)
def read_named(name: str, folder: Path | None) -> Table:
    """Read `NAME.csv.gz` from a folder, or else fetch the table from OpenML, once."""
    if name in _BUNDLED:
        rows = _BUNDLED[name](as_frame=True).frame
    elif folder is not None:
        rows = pd.read_csv(folder / f"{name}.csv.gz")
    else:
        rows = _fetch(name)
    return Table(rows, name not in QUANTITIES)


def _fetch(name: str) -> pd.DataFrame:
    if name not in CATALOGUE or (entry := CATALOGUE[name]).openml_id is None:
        raise ValueError(f"No OpenML id is known for {name}. Give a folder with --data-dir.")
    found = datasets.fetch_openml(data_id=entry.openml_id, as_frame=True)
    # Where OpenML names no target, it is the last column.
    rows = pd.concat([found.data, found.target], axis=1)
    if rows.shape != (entry.rows, entry.features + 1):
        raise ValueError(
            f"OpenML's table {entry.openml_id} has the shape {rows.shape}, so it is not the {name} "
            "that the results are for. Give a folder with --data-dir."
        )
    return rows.apply(_as_in_a_file)


def _as_in_a_file(cells: pd.Series) -> pd.Series:
    """Read categories that spell numbers as numbers, as a CSV reader would."""
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    return numbers if numbers.count() == cells.count() else cells.astype(object)


@lru_cache(maxsize=1)
def read_own(path: Path, target: str) -> Table:
    """Read a user's file as the commands do. Ids are dropped, and dates become numbers."""
    file = read_table(path, Layout(target=target))
    X = Spelling(file.cells, file.dialect.delimiter, None, None, set()).table.copy()
    y = X.pop(file.target)
    if y.isna().any():
        raise ValueError(f"The target {file.target!r} has missing cells. Drop those rows.")
    kinds = dict(zip(X.columns, infer_kinds(X, None), strict=True))
    for name, kind in kinds.items():
        if kind == "numeric" and not is_numeric_dtype(X[name]):
            X[name] = to_floats(X[name])
    X = X.loc[:, np.array(list(kinds.values())) != "id"]
    return Table(pd.concat([X, y], axis=1), read_target(y, len(y), "auto").type == "classes")


def plain_kinds(X: pd.DataFrame) -> list[str]:
    """Return the columns' types as other tools see them: whatever is stored as numbers is."""
    return [
        "numeric" if kind == "categorical" and cells.dtype.kind in "iuf" else kind
        for kind, (_, cells) in zip(infer_kinds(X, None), X.items(), strict=True)
    ]
