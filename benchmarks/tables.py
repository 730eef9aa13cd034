"""The benchmark tables, read from a folder of `NAME.csv.gz` files with the target last."""

from pathlib import Path

import numpy as np
import pandas as pd

from tabpfgen._arrays import Ints

_SKEWED_PAPER = (
    *("kc2", "pc1", "pc3", "pc4", "diabetes"),
    *("blood-transfusion-service-center", "climate-model-simulation-crashes"),
)
# The 18 numeric OpenML tables of the TabPFGen paper.
PAPER = (
    *_SKEWED_PAPER,
    *("balance-scale", "vehicle", "analcatdata_authorship", "banknote-authentication"),
    *("qsar-biodeg", "wdbc", "steel-plates-fault"),
    *("mfeat-morphological", "mfeat-karhunen", "mfeat-fourier", "mfeat-zernike"),
)
IMBALANCED = (*_SKEWED_PAPER, "ecoli", "haberman", "mammography", "oil-spill", "phoneme", "yeast")
LARGE = (
    *("pendigits", "eeg-eye-state", "hill-valley", "elevators", "skin-segmentation", "connect-4"),
    *("mfeat-factors", "mfeat-pixel", "semeion", "adult", "phoneme"),
)
MIXED = (
    *("adult", "credit-g", "heart-cleveland", "credit-approval", "sick", "cmc", "titanic"),
    *("penguins", "telco-churn", "bank-marketing"),
)
REGRESSION = ("california-housing", "abalone", "insurance", "concrete", "wine-quality", "diamonds")


def read(folder: Path, name: str) -> pd.DataFrame:
    """Return a table as it is stored."""
    return pd.read_csv(folder / f"{name}.csv.gz")


def load(folder: Path, name: str) -> tuple[pd.DataFrame, Ints]:
    """Return a table and its classes, numbered from the largest to the smallest."""
    table = read(folder, name)
    y = table.pop(table.columns[-1])
    return table, np.asarray(y.value_counts().index.get_indexer(y))
