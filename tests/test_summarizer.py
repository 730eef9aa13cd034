import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_digits
from tabpfn import TabPFNClassifier
from tabpfn.preprocessing.steps.squashing_scaler_transformer import SquashingScaler

from tabpfgen import FeatureReducer, Sketcher, TabPFGen, TabPFGenSummarizer, builtin_checkpoint
from tabpfgen.reduce.distill import squash


def stock():
    return TabPFNClassifier(model_path=builtin_checkpoint(), n_estimators=4)


def test_a_summary_beats_its_start_and_random_rows_in_a_pipeline(device):
    X, y = load_digits(return_X_y=True)

    def accuracy(sampler):
        # Rounding, which differs between devices, moves one summary's accuracy by up to 0.02.
        pipeline, scores = make_pipeline(FeatureReducer(12), sampler, stock()), []
        for seed in range(3):
            sampler.set_params(random_state=seed)
            scores.append(pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]))
        return np.mean(scores)

    generator = TabPFGen(device=device)
    summary = accuracy(TabPFGenSummarizer(30, max_steps=150, generator=generator))
    assert summary > accuracy(TabPFGenSummarizer(30, max_steps=0, generator=generator)) + 0.02
    assert summary > accuracy(Sketcher(30)) + 0.1


@pytest.mark.parametrize("method", ["mutual_info", "pca"])
def test_a_mixed_frame_goes_through_the_pipeline(customers, method):
    X, y = customers
    summarizer = TabPFGenSummarizer(20, max_steps=50, random_state=0)
    pipeline = make_pipeline(FeatureReducer(4, method), summarizer, stock())
    assert pipeline.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7


def test_the_distiller_scales_as_the_stock_classifier_does(rng):
    x = np.column_stack([rng.lognormal(size=60), rng.random(60) < 0.1, np.ones(60)])
    x[[3, 55], 0] = np.nan
    ours = torch.cat(squash(torch.tensor(x[:50]), torch.tensor(x[50:])))
    np.testing.assert_allclose(ours, SquashingScaler().fit(x[:50]).transform(x), atol=1e-6)


def test_moved_rows_are_valid_and_keep_their_rules(rng):
    n = 1500
    level, price = rng.integers(6, size=n), rng.lognormal(3, 1, n).round(2)
    X = pd.DataFrame({"price": price, "years": 2 * level, "school": np.array([*"fbdace"])[level]})
    X = X.join(pd.get_dummies(rng.choice(["n", "s", "e"], n)))
    y = (np.sin(3 * np.log(price)) + (level > 2) + X["n"] > 1).to_numpy()
    summarizer = TabPFGenSummarizer(20, random_state=0)
    out, _ = summarizer.fit_resample(X, y)
    assert summarizer.n_steps_ > 0
    assert out["price"].between(price.min(), price.max()).all()
    assert out["price"].equals(out["price"].round(2))
    assert (out["school"] == np.array([*"fbdace"])[out["years"] // 2]).all()
    assert (out[["n", "s", "e"]].sum(axis=1) == 1).all()


def test_it_stops_early_when_there_is_nothing_to_learn(rng):
    summarizer = TabPFGenSummarizer(20, max_steps=10**6, random_state=0)
    summarizer.fit_resample(rng.normal(size=(300, 3)), rng.integers(2, size=300))
    assert summarizer.n_steps_ < 1000


def test_more_classes_and_columns_than_the_checkpoint_takes(rng):
    y = np.arange(600) % 15
    X = rng.normal(size=(600, 130)) + y[:, None]
    X_out, y_out = TabPFGenSummarizer(30, max_steps=25, random_state=0).fit_resample(X, y)
    assert np.bincount(y_out).tolist() == [2] * 15
    assert np.corrcoef(X_out.mean(1), y_out)[0, 1] > 0.95


def test_a_continuous_target_or_none(rng):
    X = rng.normal(size=(800, 3))
    y = X[:, 0] + 0.2 * rng.normal(size=800)
    X_out, y_out = TabPFGenSummarizer(40, max_steps=50, random_state=0).fit_resample(X, y)
    assert np.corrcoef(X_out[:, 0], y_out)[0, 1] > 0.85
    X_out, y_out = TabPFGenSummarizer(40, max_steps=25, random_state=0).fit_resample(X)
    assert (X_out.shape, y_out) == ((40, 3), None)


def test_the_seed_decides_the_rows_in_any_torch_mode(blobs):
    summarizer = TabPFGenSummarizer(10, max_steps=50, random_state=0)
    expected, _ = summarizer.fit_resample(*blobs)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            np.testing.assert_array_equal(summarizer.fit_resample(*blobs)[0], expected)
