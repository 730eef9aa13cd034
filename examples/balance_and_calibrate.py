"""Balance inside cross-validation, beside SMOTE, and get real risks back by calibration.

The table is the diabetes study of Efron et al. (2004). The rare class is the patients who were
worst off a year later.
"""

import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from tabpfgen import TabPFGenBalancer

X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = progression > progression.quantile(0.85)
folds = StratifiedKFold(3, shuffle=True, random_state=0)

# A pipeline resamples only the rows that it is fitted on, so every fold is scored on real rows.
forest = RandomForestClassifier(random_state=0)
balanced = make_pipeline(TabPFGenBalancer(random_state=0), forest)
models = {
    "no resampling": forest,
    "SMOTE": make_pipeline(SMOTE(random_state=0), forest),
    "TabPFGen": balanced,
    # Calibration goes around the whole pipeline, so that it sees the real class shares.
    "TabPFGen, calibrated": CalibratedClassifierCV(balanced, cv=3),
}

scores = pd.DataFrame()
for name, model in models.items():
    risk = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    scores.loc[name, "average precision"] = average_precision_score(y, risk)
    scores.loc[name, "Brier score"] = brier_score_loss(y, risk)
    scores.loc[name, "mean risk"] = risk.mean()

print(f"The real risk is {y.mean():.3f}.\n{scores.round(3)}")
