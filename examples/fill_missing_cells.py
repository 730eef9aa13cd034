"""Fill missing cells with best guesses, and carry their uncertainty into an interval.

The table is Wolberg, Street and Mangasarian's measurements of cell nuclei. A fifth of the cells
are removed, so that the guesses can be checked.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.impute import KNNImputer, SimpleImputer

from tabpfgen import TabPFGenImputer

truth = load_breast_cancer(as_frame=True).data.filter(like="mean")
truth /= truth.std()
X = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2)

ours = TabPFGenImputer(random_state=0)
imputers = {"mean": SimpleImputer(), "nearest rows": KNNImputer(), "TabPFGen": ours}
errors = pd.Series(
    {
        name: np.square(imputer.fit_transform(X) - truth).where(X.isna()).mean(axis=None) ** 0.5
        for name, imputer in imputers.items()
    }
)
print("Error, in standard deviations:", errors.round(3).to_string(), sep="\n")

# Rubin's rules: the variance within the draws, plus that between them.
draws = pd.DataFrame([draw["mean texture"] for draw in ours.sample(X, n_draws=10)])
means = draws.mean(axis=1)
variance = (draws.sem(axis=1) ** 2).mean() + (1 + 1 / len(draws)) * means.var()
print(
    f"Mean texture: {means.mean():.2f} ± {1.96 * variance**0.5:.2f}. "
    f"With no cell missing it is {truth['mean texture'].mean():.2f}."
)
