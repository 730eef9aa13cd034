"""The model layer, on the built-in checkpoint and on random weights of every architecture."""

import copy
import dataclasses
import os

import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score
from tabpfn import TabPFNClassifier, TabPFNRegressor, model_loading
from tabpfn.architectures import ARCHITECTURES
from tabpfn.architectures.shared.bar_distribution import FullSupportBarDistribution

from tabpfgen import TabPFGen, TabPFGenBalancer, builtin_checkpoint
from tabpfgen.core.class_energy import Energy, plan_views
from tabpfgen.core.learners import TabPFN
from tabpfgen.model._tabpfn import build_network, load_model, save_checkpoint
from tabpfgen.model.context import Context

V2 = {"emsize": 32, "nlayers": 2, "nhead": 2}
V3 = {
    **{"embed_dim": 16, "nlayers": 2, "icl_num_heads": 2, "feat_agg_num_cls_tokens": 2},
    **{"dist_embed_num_blocks": 1, "dist_embed_num_heads": 2, "dist_embed_num_inducing_points": 4},
    **{"feat_agg_num_blocks": 2, "feat_agg_num_heads": 2, "decoder_head_dim": 16},
}
PLAIN = {
    "PREPROCESS_TRANSFORMS": [{"name": "none", "categorical_name": "numeric"}],
    "FINGERPRINT_FEATURE": False,
    "FEATURE_SHIFT_METHOD": None,
    "CLASS_SHIFT_METHOD": None,
}


@pytest.fixture(scope="module", params=["builtin", *ARCHITECTURES])
def checkpoint(request, tmp_path_factory):
    if request.param == "builtin":
        return builtin_checkpoint()
    config = {"max_num_classes": 10, "num_buckets": 10, **(V3 if "v3" in request.param else V2)}
    path = tmp_path_factory.mktemp("weights") / "random.safetensors"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = build_network(request.param, config)
        # A fresh network has zeroed output projections, and so a gradient of exactly 0.
        for weight in network.parameters():
            weight.data += 0.15 * torch.randn_like(weight)
    save_checkpoint(path, network, request.param, config, PLAIN | {"SOFTMAX_TEMPERATURE": 0.8})
    return path


@pytest.fixture
def task(rng):
    y = np.arange(60) % 3
    x = torch.tensor(rng.normal(size=(72, 5)), dtype=torch.float32)
    x[:60, 0] += torch.tensor(y)
    return x[:60], torch.tensor(y), x[60:]


def label_energy(logits, y):
    return torch.nn.functional.cross_entropy(logits, y, reduction="none")


def test_logits_are_the_stock_classifiers(checkpoint, task):
    x, y, queries = task
    queries[0, 1] = 80  # Far enough out to be clipped.
    stock = TabPFNClassifier(
        model_path=checkpoint,
        n_estimators=1,
        device="cpu",
        inference_precision=torch.float32,
        inference_config=PLAIN,
    ).fit(x.numpy(), y.numpy())
    ours = load_model(checkpoint, "cpu").encode(x, y)(queries).softmax(1)
    np.testing.assert_allclose(ours, stock.predict_proba(queries.numpy()), atol=1e-4)


@pytest.mark.parametrize("architecture", ["builtin", *ARCHITECTURES])
def test_a_versions_regressor_gives_the_stock_regressors_mean(
    architecture, task, tmp_path, monkeypatch
):
    path = builtin_checkpoint("regressor")
    if architecture != "builtin":
        monkeypatch.setattr(model_loading, "get_cache_dir", lambda: tmp_path)
        (path,), *_ = model_loading.resolve_model_path(None, "regressor", "v3.5")
        config = {"max_num_classes": 10 * (architecture == "tabpfn_v3_5"), "num_buckets": 10}
        config |= V3 if "v3" in architecture else V2
        network = build_network(architecture, config)
        for weight in network.parameters():
            weight.data += 0.15 * torch.randn_like(weight)
        network.criterion = FullSupportBarDistribution(torch.linspace(-3, 3, 11))
        save_checkpoint(path, network, architecture, config, PLAIN)
    x, _, queries = task
    y = 50 + 7 * x[:, 0] + x[:, 1]
    stock = TabPFNRegressor(
        model_path=path,
        n_estimators=1,
        device="cpu",
        inference_precision=torch.float32,
        inference_config=PLAIN | {"REGRESSION_Y_PREPROCESS_TRANSFORMS": (None,)},
    ).fit(x.numpy(), y.numpy())
    model = load_model("builtin" if architecture == "builtin" else "v3.5", "cpu", "regressor")
    for ours in (model.encode(x, y)(queries), model.outputs(x, y, queries)):
        np.testing.assert_allclose(ours[:, 0], stock.predict(queries.numpy()), atol=0.02)


def test_builtin_regressor_predicts_a_real_table_with_honest_intervals():
    X, y = load_diabetes(return_X_y=True)
    stock = TabPFNRegressor(model_path=builtin_checkpoint("regressor")).fit(X[::2], y[::2])
    low, high = stock.predict(X[1::2], output_type="quantiles", quantiles=[0.05, 0.95])
    forest = RandomForestRegressor(random_state=0).fit(X[::2], y[::2])
    assert stock.score(X[1::2], y[1::2]) > forest.score(X[1::2], y[1::2])
    assert np.mean((low < y[1::2]) & (y[1::2] < high)) == pytest.approx(0.9, abs=0.06)
    with pytest.raises(ValueError, match="'classifier' or 'regressor'"):
        builtin_checkpoint("regression")


def test_the_teacher_predicts_a_quantity_beyond_the_reach_of_bins(rng):
    x = rng.normal(size=(400, 3)).astype(np.float32)
    y = (100 + np.exp(x[:, 0])).astype(float)
    found = TabPFN(x[:300], y[:300], None, ("builtin", "cpu"), rng)(x[300:])[:, 0]
    assert np.square(found - y[300:]).mean() < 0.1 * y.var()


def test_cached_equals_uncached(checkpoint, task, device):
    x, y, queries = (part.to(device) for part in task)
    x[3, 2] = queries[1, 2] = torch.nan
    model = load_model(checkpoint, device)
    cached, uncached = model.encode(x, y)(queries), model.outputs(x, y, queries)
    torch.testing.assert_close(cached, uncached, atol=1e-3, rtol=1e-3)


def test_context_labels_matter(checkpoint, task):
    x, y, queries = task
    model = load_model(checkpoint, "cpu")
    assert (model.encode(x, y)(queries) - model.encode(x, y.flip(0))(queries)).abs().max() > 1e-3


@pytest.mark.parametrize("normalized", [True, False])
def test_energy_gradient_matches_finite_differences(checkpoint, task, rng, normalized):
    x, y, queries = task
    model = load_model(checkpoint, "cpu")
    views, serving = plan_views(x.numpy(), y.numpy(), np.array([0.6, 0.3, 0.1]), model, rng)
    energy = Energy(model, x.numpy(), y.numpy(), views, normalized)
    labels = np.arange(12) % 3
    routes = serving[labels, np.arange(12) % serving.shape[1]]
    _, gradient = energy(queries, labels, routes)

    numeric, step = torch.empty_like(gradient), 2e-3
    for j, shift in enumerate(step * torch.eye(5)):
        up, down = (energy(queries + s, labels, routes, gradient=False)[0] for s in (shift, -shift))
        numeric[:, j] = (up - down) / (2 * step)
    # v3.5 ranks cells against the context. Autograd cannot see those stairs, so leave out the
    # cells whose two probes lie on different ones.
    smooth = ((queries[:, None] - x).abs() > step).all(1)
    assert smooth.float().mean() > 0.8
    assert (gradient.norm(dim=1) > 0).all()
    assert gradient.norm() > 1e-2
    assert (gradient - numeric)[smooth].norm() < 0.03 * gradient.norm()


def test_swap_gradient_matches_finite_differences(task, rng):
    x, y, queries = task
    model = load_model("builtin", "cpu")
    views, _ = plan_views(x.numpy(), y.numpy(), np.ones(3) / 3, model, rng)
    energy = Energy(model, x.numpy(), y.numpy(), views, normalized=False)
    labels, routes = np.arange(12) % 2, np.zeros(12, dtype=int)
    _, gradient = energy.swapped(queries, labels, routes)
    shift = 1e-2 * gradient / gradient.norm()
    up, down = (energy.swapped(queries + s, labels, routes)[0].sum() for s in (shift, -shift))
    assert gradient.norm() > 1e-2
    assert (up - down).item() / 2e-2 == pytest.approx(gradient.norm().item(), rel=0.05)


@pytest.mark.parametrize("method", ["density", "paper"])
def test_every_architecture_generates(checkpoint, customers, method, device):
    generator = TabPFGen(model=checkpoint, method=method, n_steps=2, device=device, random_state=0)
    X, y = TabPFGenBalancer(generator=generator).fit_resample(*customers)
    assert y.value_counts().tolist() == [160, 160]
    assert X["age"].between(18, 79).all()


def test_running_out_of_memory_shrinks_the_batch(task):
    x, y, queries = task
    context = Context(load_model("builtin", "cpu"), x, y)
    expected = context.query(queries, y[:12], label_energy, gradient=True)

    def on_a_small_device(logits, y):
        if len(y) > 5:
            raise torch.OutOfMemoryError
        return label_energy(logits, y)

    batched = context.query(queries, y[:12], on_a_small_device, gradient=True)
    assert context.batch_rows <= 5
    torch.testing.assert_close(batched, expected, atol=1e-4, rtol=1e-3)


def test_views_respect_a_checkpoints_limits_and_keep_the_tables_prior(rng):
    model = load_model("builtin", "cpu")
    model = dataclasses.replace(copy.copy(model), max_rows=100, max_columns=4, max_classes=3)
    labels = np.repeat(np.arange(5), [900, 60, 30, 9, 1])
    x = rng.normal(size=(1000, 12))
    x[:, 7] += 3 * labels
    views, serving = plan_views(x, labels, np.bincount(labels) / 1000, model, rng)
    for label, numbers in enumerate(serving):
        for view in (views[n] for n in numbers):
            assert (len(view.rows) <= 100, len(view.columns), view.slots.max() < 3) == (1, 4, 1)
            assert (view.slots == view.slots[label]).sum() == 1
            assert label in labels[view.rows]


def test_a_cut_context_still_predicts_the_tables_class_shares(rng):
    labels = (rng.random(20_000) < 0.03).astype(int)
    x = (rng.normal(size=(20_000, 3)) + 0.5 * labels[:, None]).astype(np.float32)
    model = load_model("builtin", "cpu")
    views, _ = plan_views(x, labels, np.bincount(labels) / 20_000, model, rng)
    ones = np.ones(2000, dtype=int)
    values, _ = Energy(model, x, labels, views, True)(torch.tensor(x[:2000]), ones, 0 * ones, False)
    assert labels[views[0].rows].mean() > 0.4
    assert (-values).exp().mean().item() == pytest.approx(0.03, abs=0.01)


def test_builtin_checkpoint_classifies_a_real_table_in_the_stock_classifier():
    X, y = load_breast_cancer(return_X_y=True)
    stock = TabPFNClassifier(model_path=builtin_checkpoint()).fit(X[::2], y[::2])
    assert roc_auc_score(y[1::2], stock.predict_proba(X[1::2])[:, 1]) > 0.98


def test_the_stock_classifier_takes_more_columns_than_one_estimator_sees(rng):
    y = np.arange(80) % 2
    X = rng.normal(size=(80, 300)) + y[:, None]
    stock = TabPFNClassifier(model_path=builtin_checkpoint()).fit(X[:60], y[:60])
    assert stock.score(X[60:], y[60:]) > 0.9


def test_the_stock_classifier_gives_an_estimator_5000_rows_of_a_longer_table(rng):
    X = rng.normal(size=(6100, 2))
    y = X.sum(1) > 0
    stock = TabPFNClassifier(
        model_path=builtin_checkpoint(), n_estimators=1, ignore_pretraining_limits=True
    ).fit(X[100:], y[100:])
    assert len(stock.executor_.ensemble_members[0].y_train) == 5000
    assert stock.score(X[:100], y[:100]) > 0.9


def test_a_failed_download_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr(model_loading, "get_cache_dir", lambda: tmp_path)
    monkeypatch.setattr(model_loading, "download_model", lambda *a, **k: [OSError("offline")])
    with pytest.raises(ValueError, match=r"(?s)v2 weights could not be downloaded.*'builtin'"):
        load_model("v2")


def test_a_version_loads_from_tabpfns_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(model_loading, "get_cache_dir", lambda: tmp_path)
    (path,), *_ = model_loading.resolve_model_path(None, "classifier", "v2")
    config = {"max_num_classes": 10, "num_buckets": 10, **V2}
    torch.save(
        {"state_dict": build_network("tabpfn_v2", config).state_dict(), "config": config}, path
    )
    model = load_model("v2", "cpu")
    assert (model.temperature, model.max_columns, model.outlier_std) == (0.9, 500, 12)


def test_bad_models_and_devices_are_named(tmp_path):
    (tmp_path / "notes.ckpt").write_text("not weights")
    with pytest.raises(ValueError, match="'v9' is not a checkpoint file"):
        load_model("v9")
    with pytest.raises(ValueError, match=r"notes\.ckpt is not a TabPFN classifier checkpoint"):
        load_model(tmp_path / "notes.ckpt")
    for device in ("cuda:99", "gpu"):
        with pytest.raises(ValueError, match=f"device='{device}' cannot be used"):
            load_model("builtin", device)


def has_v2():
    (path,), *_ = model_loading.resolve_model_path(None, "classifier", "v2")
    return path.exists() or bool(os.environ.get("TABPFGEN_TEST_DOWNLOAD"))


@pytest.mark.skipif(not has_v2(), reason="set TABPFGEN_TEST_DOWNLOAD=1 to fetch the v2 weights")
def test_prior_labs_v2_sharpens_the_minority(blobs):
    def minority_mean(**options):
        generator = TabPFGen(energy="tilted", random_state=0, **options).fit(*blobs)
        return generator.sample(500, y=1)[0].mean()

    assert minority_mean(model="v2") > minority_mean(n_steps=0) + 0.03
