"""Give TabPFN 30 optimized rows in place of a thousand, which makes each prediction cheaper.

The table is Alpaydin and Kaynak's handwritten digits.
"""

import pandas as pd
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tabpfn import TabPFNClassifier

from tabpfgen import FeatureReducer, Sketcher, TabPFGenSummarizer, builtin_checkpoint

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=1000, stratify=y, random_state=0)
samplers = {
    "30 random rows": Sketcher(30, random_state=0),
    "30 summarized rows": TabPFGenSummarizer(30, max_steps=100, random_state=0),
    "all 1,000 rows": "passthrough",
}

scores = pd.Series(dtype=float)
for name, sampler in samplers.items():
    tabpfn = TabPFNClassifier(model_path=builtin_checkpoint(), n_estimators=2)
    pipeline = make_pipeline(FeatureReducer(12, "pca", random_state=0), sampler, tabpfn)
    scores[name] = pipeline.fit(X, y).score(X_test, y_test)

print("Accuracy on other digits:", scores.round(3).to_string(), sep="\n")
