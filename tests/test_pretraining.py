import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.ensemble import ExtraTreesClassifier

from pretraining.prior import MAX_CLASSES, draw_table
from pretraining.train import train
from tabpfgen.model._tabpfn import load_model


def test_the_prior_gives_valid_tables_whose_labels_can_be_learnt(rng):
    gains = []
    for n_columns in rng.integers(1, 40, size=60):
        X, y = draw_table(rng, 256, n_columns)
        assert X.shape == (256, n_columns)
        assert not np.isinf(X).any()
        assert 0 <= y.min() <= y.max() < MAX_CLASSES
        accuracy = (
            ExtraTreesClassifier(20, random_state=0).fit(X[:192], y[:192]).score(X[192:], y[192:])
        )
        gains.append(accuracy - (y[192:] == np.bincount(y[:192]).argmax()).mean())
    assert np.mean(gains) > 0.08


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    options = {"steps": 3, "bf16": False, "compiled": False}
    name = "tabpfgen-v3.safetensors"
    train(tmp_path / "whole", **options)
    train(tmp_path / "paused", stop_at=1, **options)
    early = (tmp_path / "paused" / name).read_bytes()
    train(tmp_path / "paused", **options)
    whole, resumed = (load_file(tmp_path / run / name) for run in ("whole", "paused"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert (tmp_path / "paused" / name).read_bytes() != early
    assert load_model(tmp_path / "whole" / name).max_classes == MAX_CLASSES
    with pytest.raises(ValueError, match="holds a run with"):
        train(tmp_path / "paused", seed=1, **options)
