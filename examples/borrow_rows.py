"""Help a small table with a large one that has partly other columns.

Two scanners read handwritten digits. The old one has read a thousand, but misses their lower
edge. The new one has read a few, and misses their upper edge.
"""

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

from tabpfgen import PseudoFeatures

table = load_digits(as_frame=True).frame
old, rest = train_test_split(table, train_size=1000, random_state=0)
old, rest = (
    old.filter(regex="pixel_[1-5]_[2-5]|target"),
    rest.filter(regex="pixel_[3-7]_[2-5]|target"),
)


def forest(rows: pd.DataFrame) -> ExtraTreesClassifier:
    """Fit trees to rows that have the target."""
    return ExtraTreesClassifier(random_state=0).fit(rows.drop(columns="target"), rows["target"])


def accuracy(model: ExtraTreesClassifier, rows: pd.DataFrame) -> float:
    """Score a model on rows that have the target."""
    return model.score(rows[model.feature_names_in_], rows["target"])


def stack(theirs: ExtraTreesClassifier, rows: pd.DataFrame) -> pd.DataFrame:
    """Add another model's predictions as columns. Its target need not be the same."""
    chances = theirs.predict_proba(rows[theirs.feature_names_in_])
    return rows.join(pd.DataFrame(chances, rows.index).add_prefix("theirs "))


scores, theirs = pd.DataFrame(), forest(old)
for n_rows in (10, 20, 100, 200):
    new, test = train_test_split(rest, train_size=n_rows, stratify=rest["target"], random_state=0)
    scores.loc[n_rows, "own rows"] = accuracy(forest(new), test)

    pseudo = PseudoFeatures(random_state=0)
    wide_old, wide_new = pseudo.fit_transform(old, new, target="target")
    wide_test = pseudo.transform(test)
    scores.loc[n_rows, "stacking"] = accuracy(
        forest(stack(theirs, wide_new)), stack(theirs, wide_test)
    )
    scores.loc[n_rows, "aligned rows"] = accuracy(
        forest(pd.concat([wide_old, wide_new])), wide_test
    )

print(scores.rename_axis("new rows").round(3))
