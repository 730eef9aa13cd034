"""The demo: class balancing on the diabetes study that ships with scikit-learn."""

import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

from tabpfgen.samplers.adding import TabPFGenBalancer

_SCORES = {
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "balanced_accuracy": "Balanced accuracy",
}


def run_demo() -> str:
    """Return a table of held-out scores with no resampling, with SMOTE and with TabPFGen."""
    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = progression > progression.quantile(0.85)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    samplers = {
        "No resampling": "passthrough",
        "SMOTE": SMOTE(random_state=0),
        "TabPFGen": TabPFGenBalancer(random_state=0),
    }
    rows = {}
    for name, sampler in samplers.items():
        pipeline = make_pipeline(sampler, RandomForestClassifier(random_state=0))
        scores = cross_validate(
            pipeline, X, y, cv=folds, scoring=list(_SCORES), error_score="raise"
        )
        rows[name] = {title: scores[f"test_{key}"].mean() for key, title in _SCORES.items()}
    return (
        f"Which {y.sum()} of {len(y)} diabetes patients will be worst off in a year? "
        "(Efron et al., 2004)\n"
        "Held-out scores of a random forest: 5 folds, twice, resampling only the training rows.\n\n"
        + pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format)
    )
