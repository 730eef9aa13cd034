"""The samplers' contract with imbalanced-learn and scikit-learn."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes, load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder

from tabpfgen import TabPFGen, TabPFGenAugmenter, TabPFGenBalancer


@pytest.mark.parametrize(
    "strategy",
    [
        *("auto", "all", "minority", "not minority", "not majority"),
        {70: 45, 3: 12},
        lambda y: {70: 2 * int((y == 70).sum())},
    ],
)
def test_every_strategy_gives_smotes_counts(rng, strategy):
    X, y = rng.normal(size=(90, 2)), np.repeat([5, 70, 3], [60, 20, 10])
    _, ours = TabPFGenBalancer(sampling_strategy=strategy).fit_resample(X, y)
    np.testing.assert_array_equal(ours, SMOTE(sampling_strategy=strategy).fit_resample(X, y)[1])


def test_a_float_strategy_is_the_final_ratio(blobs):
    _, y = TabPFGenBalancer(sampling_strategy=0.5).fit_resample(*blobs)
    assert np.bincount(y).tolist() == [120, 60]


@pytest.mark.parametrize("labels", [[False, True], ["a", "b"], [3, 70], [1.0, 2.0]])
def test_labels_come_back_as_they_were(blobs, labels):
    y = np.array(labels)[blobs[1]]
    _, out = TabPFGenBalancer().fit_resample(blobs[0], y)
    assert out.dtype == y.dtype
    assert [(out == label).sum() for label in labels] == [120, 120]


def test_real_rows_come_first_and_the_mask_marks_the_rest(customers):
    X, y = customers
    X.index = y.index = np.arange(200) // 2 + 1000
    before = X.copy(), y.copy()
    sampler = TabPFGenBalancer(random_state=0)
    X_out, y_out = sampler.fit_resample(X, y)
    assert sampler.synthetic_mask_.tolist() == [False] * 200 + [True] * 120
    pd.testing.assert_frame_equal(X_out[:200], X.reset_index(drop=True))
    pd.testing.assert_series_equal(y_out[:200], y.reset_index(drop=True))
    pd.testing.assert_index_equal(X_out.index, y_out.index)
    pd.testing.assert_frame_equal(X, before[0])
    pd.testing.assert_series_equal(y, before[1])


def test_a_balanced_table_comes_back(customers):
    X, y = customers[0], pd.Series([0, 1] * 100)
    X_out, y_out = TabPFGenBalancer().fit_resample(X, y)
    pd.testing.assert_frame_equal(X_out, X)
    pd.testing.assert_series_equal(y_out, y)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_tiny_class_gets_new_rows_near_its_own(rng, size):
    X, y = rng.normal(size=(80 + size, 4)), np.repeat([0, 1], [80, size])
    X[80:, 0] = 2 + 0.1 * X[80:, 0]
    new = TabPFGenBalancer(random_state=0).fit_resample(X, y)[0][len(X) :]
    assert len(np.unique(np.vstack([X, new]), axis=0)) == 160
    assert new[:, 0].mean() > 1.2


def test_augmenting_keeps_the_class_shares(customers):
    _, y = TabPFGenAugmenter(ratio=1.5).fit_resample(*customers)
    assert y.value_counts().to_dict() == {"stays": 400, "leaves": 100}


def test_auto_adds_more_to_small_tables(rng):
    ratios = [TabPFGenAugmenter().fit(rng.random((n, 2))).sampling_strategy_ for n in (50, 50_000)]
    assert ratios[0] > 4 * ratios[1] > 0


def test_augmenting_a_continuous_target_gives_its_mean_without_noise():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    sampler = TabPFGenAugmenter(ratio=2, random_state=0)
    X_out, y_out = sampler.fit_resample(X, y)
    assert sampler.generator_.target_type_ == "continuous"
    assert (y_out.name, y_out.mean()) == (y.name, pytest.approx(y.mean(), rel=0.02))
    real = LinearRegression().fit(X, y)
    assert LinearRegression().fit(X_out[442:], y_out[442:]).score(X, y) > real.score(X, y) - 0.03
    assert real.score(X_out[442:], y_out[442:]) > 0.85


def test_augmenting_needs_no_target(customers):
    X, y = TabPFGenAugmenter(ratio=1).fit_resample(customers[0])
    assert (len(X), y) == (400, None)
    pd.testing.assert_series_equal(X.dtypes, customers[0].dtypes)


def test_synthetic_digits_look_like_their_class():
    X, y = load_digits(return_X_y=True)
    judge = LogisticRegression(max_iter=1000).fit(X[400:] / 16, y[400:])
    X_out, y_out = TabPFGenAugmenter(ratio=1, random_state=0).fit_resample(X[:400], y[:400])
    assert judge.score(X_out[400:] / 16, y_out[400:]) > 0.88


def test_grid_search_reaches_the_generator_in_parallel(blobs):
    pipeline = make_pipeline(TabPFGenBalancer(generator=TabPFGen()), LogisticRegression())
    grid = {"tabpfgenbalancer__generator__n_steps": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, scoring="roc_auc", error_score="raise")
    assert search.fit(*blobs).cv_results_["mean_test_score"].min() > 0.9
    assert len(pickle.loads(pickle.dumps(search)).predict(blobs[0])) == 150


def test_one_hot_columns_from_a_pipeline_stay_one_hot(customers):
    text = make_column_selector(dtype_exclude=["number", "bool"])
    encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    X, _ = make_pipeline(encoder, TabPFGenBalancer(random_state=0)).fit_resample(*customers)
    assert set(X[:, :5].ravel()) == {0, 1}
    assert (X[:, :2].sum(1) == 1).all()
    assert (X[:, 2:5].sum(1) == 1).all()


def test_a_pipeline_takes_a_mixed_frame(customers):
    X, y = customers[0].astype({"plan": "category"}), customers[1]
    pipeline = make_pipeline(TabPFGenBalancer(random_state=0), HistGradientBoostingClassifier())
    assert pipeline.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.6


def test_balanced_bagging(blobs):
    bagging = BalancedBaggingClassifier(sampler=TabPFGenBalancer(), n_estimators=3, random_state=0)
    assert bagging.fit(*blobs).score(*blobs) > 0.85
    for member in bagging.estimators_:
        assert member[-1].tree_.value[0, 0].tolist() == [0.5, 0.5]


def test_calibration_restores_the_real_class_share():
    X, y = make_classification(3000, 6, weights=[0.9], class_sep=0.7, random_state=0)
    pipeline = make_pipeline(TabPFGenBalancer(random_state=0), LogisticRegression())
    risk = CalibratedClassifierCV(pipeline, cv=3).fit(X[:900], y[:900]).predict_proba(X[900:])
    assert risk[:, 1].mean() == pytest.approx(y[:900].mean(), abs=0.02)


def test_the_seed_decides_the_rows_in_any_torch_mode(customers):
    def rows(seed):
        return TabPFGenBalancer(random_state=seed).fit_resample(*customers)[0]

    expected = rows(1)
    for mode in (torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")):
        with mode():
            pd.testing.assert_frame_equal(rows(1), expected)
    assert not rows(2).equals(expected)


@pytest.mark.parametrize("seed", [0, None])
def test_global_random_state_is_untouched(customers, seed):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before = states()
    TabPFGenBalancer(random_state=seed).fit_resample(*customers)
    assert states() == before


def test_short_work_is_silent(customers, capfd, recwarn):
    TabPFGenBalancer().fit_resample(*customers)
    assert capfd.readouterr() == ("", "")
    assert [str(w.message) for w in recwarn if w.category is not DeprecationWarning] == []


def test_a_pipelines_memory_reuses_the_rows(blobs, tmp_path):
    fits = []
    for strength in (0.1, 10):
        # Unseeded, so only the cache can give the same rows twice.
        steps = TabPFGenBalancer(), LogisticRegression(C=strength)
        fits.append(make_pipeline(*steps, memory=str(tmp_path)).fit(*blobs))
    first, second = (fit[0].generator_.sample(5)[0] for fit in fits)
    np.testing.assert_array_equal(first, second)
