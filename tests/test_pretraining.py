import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightgbm import LGBMRegressor
from safetensors.torch import load_file
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from tabpfn import TabPFNRegressor

from pretraining import prior
from pretraining.batches import PARTS, Batch, draw_batches
from pretraining.business import business_table
from pretraining.checkpoint import configure
from pretraining.muon import Muon
from pretraining.network import inherit, new_network, predict, training_attention
from pretraining.objective import loss
from pretraining.train import train_both
from pretraining.trainer import Recipe, Trainer
from tabpfgen import builtin_checkpoint
from tabpfgen.model import FILE_NAMES
from tabpfgen.model._tabpfn import load_model

BRIEF = {"half": False, "compiled": False}
START, FILE_NAME = str(builtin_checkpoint()), FILE_NAMES["classifier"]
# A seed whose first steps hold no long table.
SHORT = 3


def test_the_prior_gives_valid_tables_whose_labels_can_be_learnt(rng):
    gains = []
    for n_columns in rng.integers(1, 40, size=60):
        X, chances = prior.draw_table(rng, 256, n_columns)
        assert X.shape == (256, n_columns)
        assert not np.isinf(X).any()
        assert chances.shape == (256, prior.MAX_CLASSES)
        np.testing.assert_allclose(chances.clip(0).sum(1), 1)
        y = prior.draw_labels(rng, chances)
        accuracy = (
            ExtraTreesClassifier(20, random_state=0).fit(X[:192], y[:192]).score(X[192:], y[192:])
        )
        gains.append(accuracy - (y[192:] == np.bincount(y[:192]).argmax()).mean())
    assert np.mean(gains) > 0.08


def test_the_chances_of_clusters_average_to_the_class_shares(rng):
    shares = np.array([0.6, 0.3, 0.1])
    for _ in range(20):
        _, chances = prior._class_clusters(rng, 20_000, 4, shares)
        np.testing.assert_allclose(chances.mean(0), shares, atol=0.015)


def test_the_prior_gives_quantities_that_can_be_learnt(rng):
    scores = []
    for n_columns in rng.integers(1, 40, size=60):
        X, draws = prior.draw_regression_table(rng, 256, n_columns)
        assert (X.shape, len(draws)) == ((256, n_columns), 256)
        assert np.isfinite(draws).all()
        forest = ExtraTreesRegressor(20, random_state=0).fit(X[:192], draws[:192, 0])
        scores.append(forest.score(X[192:], draws[192:, 0]))
    assert np.median(scores) > 0.2


def test_business_tables_have_effects_that_no_sum_of_columns_gives(rng):
    leads = []
    for _ in range(20):
        X, scores = business_table(rng, rng.normal(size=(1000, 4)), 1)
        deep, stumps = (
            LGBMRegressor(max_depth=depth, learning_rate=0.3, n_jobs=1, verbose=-1)
            .fit(X[:700], scores[:700, 0])
            .score(X[700:], scores[700:, 0])
            for depth in (4, 1)
        )
        leads.append(deep - stumps)
    assert np.mean(np.array(leads) > 0.05) >= 0.2


def test_a_run_has_contexts_of_nearly_5000_rows_and_of_100_columns():
    steps = (draw_batches(step, task="classifier", seed=0, parts=[0]) for step in range(150))
    shapes = np.array([(len(batch.y), batch.x.shape[2]) for step in steps for batch in step])
    assert shapes.max(0).tolist() == [4992, 100]


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    shapes = [(32, 64), (64, 32), (32, 32)]
    ours, theirs = ([torch.nn.Parameter(torch.zeros(shape)) for shape in shapes] for _ in range(2))
    optimizers = Muon(ours), torch.optim.Muon(theirs, 0.01, 0.04, adjust_lr_fn="match_rms_adamw")
    for group in optimizers[0].param_groups:
        group["lr"] = 0.01
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * other.norm()


def test_a_paused_run_of_both_networks_ends_with_the_same_weights(tmp_path):
    recipe = Recipe(steps=3, seed=SHORT, start_from=START)
    assert train_both(tmp_path / "whole", recipe, **BRIEF)
    assert not train_both(tmp_path / "paused", recipe, deadline=0, **BRIEF)
    early = (tmp_path / "paused" / FILE_NAME).read_bytes()
    assert train_both(tmp_path / "paused", recipe, loaders=1, **BRIEF)
    assert (tmp_path / "paused" / FILE_NAME).read_bytes() != early
    for name in FILE_NAMES.values():
        whole, resumed = (load_file(tmp_path / run / name) for run in ("whole", "paused"))
        torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert load_model(tmp_path / "whole" / FILE_NAME).max_classes == prior.MAX_CLASSES
    stock = TabPFNRegressor(model_path=tmp_path / "whole" / FILE_NAMES["regressor"], n_estimators=1)
    x = np.arange(40.0)[:, None]
    assert stock.fit(x, x[:, 0] + 100).predict(x) == pytest.approx(120, abs=20)
    with pytest.raises(ValueError, match="holds a run with"):
        train_both(tmp_path / "paused", replace(recipe, seed=SHORT + 1), **BRIEF)


def test_a_run_by_the_clock_ends_when_its_time_is_spent(tmp_path):
    assert train_both(tmp_path, Recipe(minutes=1e-6, seed=SHORT), regressor_share=1, **BRIEF)
    assert not (tmp_path / FILE_NAME).exists()
    trainer = Trainer(tmp_path, Recipe("regressor", minutes=1000, seed=SHORT), "cpu")
    assert trainer.step == 1
    assert 0 < trainer.progress < 1


@pytest.mark.parametrize("task", FILE_NAMES)
def test_steps_lower_the_loss_and_skip_a_gradient_that_is_not_finite(tmp_path, task, device):
    trainer = Trainer(tmp_path, Recipe(task, rate=0.05), device)
    batch = draw_batches(0, task=task, seed=SHORT, parts=[0])[0]
    batch = Batch(*(tensor[:, :2].contiguous().to(device) for tensor in batch))
    before = loss(trainer.network, batch).item()
    trainer.advance([batch._replace(answers=batch.answers * torch.nan)])
    for _ in range(6):
        trainer.advance([batch])
    assert loss(trainer.network, batch).item() < before
    assert trainer.totals[1] == (task == "classifier")


def test_two_workers_take_the_step_that_one_does(tmp_path):
    train_both(tmp_path / "one", Recipe(steps=2, seed=SHORT, start_from=START), **BRIEF)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    options = ["--output", tmp_path / "two", "--start-from", START, "--steps=2", f"--seed={SHORT}"]
    command = [*launch, f"--nproc-per-node={PARTS}", "-m", "pretraining.train", *options]
    subprocess.run([*command, "--fp32", "--eager"], cwd=Path(__file__).parents[1], check=True)
    one, two = (torch.load(tmp_path / run / "classifier.pt") for run in ("one", "two"))
    assert one["counts"][:2] == two["counts"][:2]
    # The optimizers' averages hold the gradients, of which early steps take too little to tell.
    for alone, shared in zip(one["optimizers"], two["optimizers"], strict=True):
        torch.testing.assert_close(shared["state"], alone["state"], rtol=1e-2, atol=1e-5)


def test_a_wider_and_deeper_network_starts_with_a_smaller_ones_function():
    torch.manual_seed(0)
    small, large = (new_network(configure("classifier", *size)) for size in ((16, 2), (48, 6)))
    for name, weight in small.named_parameters():
        weight.data += 0.15 * torch.randn_like(weight) * ("rope" not in name)
    inherit(large, small)
    x, y = torch.randn(30, 1, 3), torch.arange(20.0) % 2
    torch.testing.assert_close(large(x, y), small(x, y), atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="does not fit"):
        inherit(small, large)


@pytest.mark.parametrize("task", FILE_NAMES)
def test_training_computes_what_the_stock_network_does(task):
    network = load_model("builtin", "cpu", task).network
    x, y = torch.randn(30, 2, 3), torch.arange(40.0).view(20, 2) % 3
    x[2, 0, 1] = torch.nan
    with training_attention():
        ours = predict(network, x, y)
    torch.testing.assert_close(ours, network(x, y), atol=1e-3, rtol=1e-3)
