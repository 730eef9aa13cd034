"""Choose a regressor on a stratified sample, by the density-weighted score of the whole table."""

from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.tree import DecisionTreeRegressor

from tabpfgen import Sketcher, pdf_energy_score

X, X_test, y, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
X_sample, y_sample = Sketcher(150, random_state=0).fit_resample(X, y)

candidates = {
    "mean": DummyRegressor(),
    "ridge": RidgeCV(),
    "tree": DecisionTreeRegressor(random_state=0),
    "forest": RandomForestRegressor(random_state=0),
}
scorer = make_scorer(pdf_energy_score, reference=y, bins=20)
folds = KFold(5, shuffle=True, random_state=0)
scores = {
    name: cross_val_score(model, X_sample, y_sample, cv=folds, scoring=scorer).sum()
    for name, model in candidates.items()
}

for name in sorted(scores, key=scores.__getitem__, reverse=True):
    r2 = candidates[name].fit(X, y).score(X_test, y_test)
    print(f"{name:7} score on the sample {scores[name]:6.1f}   held-out R2 on all rows {r2:6.3f}")
