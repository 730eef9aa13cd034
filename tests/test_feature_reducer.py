import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from sklearn.utils import estimator_checks

from tabpfgen import FeatureReducer


@pytest.fixture
def signals(rng):
    """Noise, ids and many-valued categories, around four columns that tell the class."""
    n = 1000
    y = (rng.random(n) < 0.3).astype(int)
    X = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("noise")
    X["name"] = [f"row {i}" for i in range(n)]
    X["town"] = rng.integers(200, size=n).astype(str)
    X["town"] = "town " + X["town"]
    X["spread"] = rng.normal(size=n) * (1 + 2 * y)
    X["word"] = np.where(rng.random(n) < 0.2 + 0.5 * y, "b", rng.choice(["a", "c"], n))
    X["gaps"] = np.where(rng.random(n) < 0.1 + 0.4 * y, np.nan, rng.normal(size=n))
    X["flag"] = rng.random(n) < 0.99 - 0.25 * y
    return X.set_axis(np.arange(n)[::-1]), y


def test_mutual_information_finds_signals_of_any_type(signals):
    X, y = signals
    reducer = FeatureReducer(4).fit(X, y)
    assert reducer.get_feature_names_out().tolist() == ["spread", "word", "gaps", "flag"]
    pd.testing.assert_frame_equal(reducer.transform(X), X.iloc[:, -4:])


def test_mutual_information_with_a_continuous_target(rng):
    X = rng.normal(size=(500, 20))
    np.testing.assert_array_equal(
        FeatureReducer(2).fit_transform(X, X[:, 3] ** 2 + X[:, 9]), X[:, [3, 9]]
    )


def test_pca_on_numbers_is_scikit_learns_on_standardized_ones(rng):
    X = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6))
    np.testing.assert_allclose(
        FeatureReducer(3, "pca").fit_transform(X), PCA(3).fit_transform(scale(X)), atol=1e-9
    )


def test_pca_takes_new_rows_with_unseen_categories(signals):
    X, _ = signals
    reducer = FeatureReducer(3, "pca").set_output(transform="pandas").fit(X)
    out = reducer.transform(X[:5].assign(word="unseen", spread=np.nan))
    assert out.columns.tolist() == ["pca0", "pca1", "pca2"]
    assert out.index.equals(X.index[:5])
    assert out.notna().all(axis=None)


@pytest.mark.parametrize("method", ["random", "mutual_info", "pca"])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_names_and_output_containers(method, check):
    check("FeatureReducer", FeatureReducer(2, method, random_state=0))


def test_other_columns_at_transform_are_refused(signals):
    X, y = signals
    with pytest.raises(ValueError, match="'flag' where FeatureReducer was fitted on 'noise0'"):
        FeatureReducer(4).fit(X, y).transform(X.iloc[:, ::-1])
