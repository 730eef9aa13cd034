"""Give XGBoost more to learn from than 24 rows.

The table is Forina et al.'s chemical analyses of wines from three cultivars. So few rows are mostly
noise, so the scores are means over several draws.
"""

import pandas as pd
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from xgboost import XGBClassifier

from tabpfgen import TabPFGenAugmenter

X, y = load_wine(return_X_y=True, as_frame=True)
draws = StratifiedShuffleSplit(10, train_size=24, random_state=0)
models = {
    "real rows": XGBClassifier(),
    "augmented": make_pipeline(TabPFGenAugmenter(random_state=0), XGBClassifier()),
}
scores = pd.DataFrame({name: cross_val_score(m, X, y, cv=draws) for name, m in models.items()})
print("Accuracy on the other wines:", scores.agg(["mean", "sem"]).round(3), sep="\n")
