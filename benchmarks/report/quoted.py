"""Figures that others published, and that were not reproduced here."""

import pandas as pd

from benchmarks.downstream import MODELS
from benchmarks.methods import DEFAULT, REAL

_MAKERS = ["SMOTE", "CTGAN", "TVAE", "TabDDPM", DEFAULT]

# From Ma, Dankar, Stein, Yu and Caterini (arXiv 2406.05216), on TabPFN v1: the mean AUC on their 18
# tables, with a row for each downstream model.
AUGMENT = pd.DataFrame(
    [
        [0.924, 0.926, 0.912, 0.914, 0.927, 0.934],
        [0.906, 0.906, 0.898, 0.904, 0.911, 0.912],
        [0.920, 0.914, 0.904, 0.909, 0.885, 0.921],
        [0.934, 0.927, 0.930, 0.931, 0.929, 0.935],
    ],
    MODELS,
    [REAL, *_MAKERS],
)
REPLACE = pd.DataFrame(
    [
        [0.907, 0.842, 0.858, 0.812, 0.927],
        [0.894, 0.837, 0.844, 0.814, 0.906],
        [0.893, 0.843, 0.873, 0.876, 0.920],
        [0.920, 0.888, 0.887, 0.894, 0.934],
    ],
    MODELS,
    _MAKERS,
)
# The authors' slides give only the tables' initials. Their "PC" could be any of three.
BALANCE = pd.DataFrame.from_dict(
    {
        "kc2": [0.823, 0.875, 0.872, 0.877],
        "blood-transfusion-service-center": [0.731, 0.757, 0.756, 0.767],
        "climate-model-simulation-crashes": [0.925, 0.935, 0.949, 0.955],
        "diabetes": [0.837, 0.832, 0.832, 0.844],
    },
    orient="index",
    columns=[REAL, "random oversampling", "SMOTE", DEFAULT],
)
# From the TabPC authors' rerun of all three generators.
DIFFUSION = {
    measure: pd.DataFrame(
        rows,
        ["TabSyn (quoted)", "TabDiff (quoted)", "TabPC (quoted)"],
        ["adult", "default", "shoppers", "magic"],
    )
    for measure, rows in {
        "detection_score": [
            [0.794, 0.402, 0.655, 0.760],
            [0.841, 0.591, 0.736, 0.773],
            [0.855, 0.262, 0.894, 0.860],
        ],
        "auc": [
            [0.910, 0.759, 0.914, 0.937],
            [0.913, 0.763, 0.917, 0.936],
            [0.916, 0.744, 0.897, 0.932],
        ],
    }.items()
}
