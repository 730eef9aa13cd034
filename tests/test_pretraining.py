import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.ensemble import ExtraTreesClassifier

from pretraining import prior
from pretraining.batches import PARTS, draw_batches
from pretraining.checkpoint import ARCHITECTURE, CONFIG, FILE_NAME, INFERENCE_CONFIG
from pretraining.muon import Muon
from pretraining.train import Recipe, Trainer, train
from tabpfgen import builtin_checkpoint
from tabpfgen.model._tabpfn import build_network, load_model, save_checkpoint

BRIEF = {"bf16": False, "compiled": False}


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


def test_a_run_ends_on_contexts_of_2000_rows_and_100_columns():
    batches = [
        batch for step in range(940, 1000) for batch in draw_batches(step, steps=1000, seed=0)
    ]
    assert max(len(batch.labels) for batch in batches) >= 2000
    assert max(batch.x.shape[2] for batch in batches) == 100


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    shapes = [(32, 64), (64, 32), (32, 32)]
    ours, theirs = ([torch.nn.Parameter(torch.zeros(shape)) for shape in shapes] for _ in range(2))
    optimizers = Muon(ours), torch.optim.Muon(theirs, 0.01, 0.02, adjust_lr_fn="match_rms_adamw")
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


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    train(tmp_path / "whole", Recipe(steps=2), **BRIEF)
    train(tmp_path / "paused", Recipe(steps=2), stop_at=1, **BRIEF)
    early = (tmp_path / "paused" / FILE_NAME).read_bytes()
    train(tmp_path / "paused", Recipe(steps=2), loaders=1, **BRIEF)
    whole, resumed = (load_file(tmp_path / run / FILE_NAME) for run in ("whole", "paused"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert (tmp_path / "paused" / FILE_NAME).read_bytes() != early
    assert load_model(tmp_path / "whole" / FILE_NAME).max_classes == prior.MAX_CLASSES
    with pytest.raises(ValueError, match="holds a run with"):
        train(tmp_path / "paused", Recipe(steps=2, seed=1), **BRIEF)


def test_a_step_without_a_finite_gradient_leaves_the_weights_alone(tmp_path):
    trainer = Trainer(tmp_path, Recipe(start_from=str(builtin_checkpoint())), "cpu")
    before = [weight.clone() for weight in trainer.weights]
    batch = draw_batches(1, steps=10, seed=0, parts=[0])[0]
    trainer.advance([batch._replace(chances=batch.chances * torch.nan)], 1, bf16=False)
    torch.testing.assert_close(trainer.weights, before, rtol=0, atol=0)
    assert trainer.advance([batch], 1, bf16=False).isfinite().all()
    assert not all(map(torch.equal, trainer.weights, before))


def test_two_workers_take_the_step_that_one_does(tmp_path):
    start = str(builtin_checkpoint())
    train(tmp_path / "one", Recipe(steps=2, start_from=start), **BRIEF)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    options = ["--output", tmp_path / "two", "--start-from", start, "--steps", "2"]
    command = [*launch, f"--nproc-per-node={PARTS}", "-m", "pretraining.train", *options]
    subprocess.run([*command, "--fp32", "--eager"], cwd=Path(__file__).parents[1], check=True)
    one, two = (torch.load(tmp_path / run / "state.pt") for run in ("one", "two"))
    assert one["n_tables"] == two["n_tables"]
    # The optimizers' averages hold the gradients, of which early steps take too little to tell.
    for alone, shared in zip(one["optimizers"], two["optimizers"], strict=True):
        torch.testing.assert_close(shared["state"], alone["state"], rtol=1e-2, atol=1e-5)


def test_a_run_can_start_from_a_checkpoint_with_fewer_layers(tmp_path):
    config, path = CONFIG | {"nlayers": 2}, tmp_path / "shallow.safetensors"
    shallow = build_network(ARCHITECTURE, config)
    shallow.load_state_dict(load_model("builtin", "cpu").network.state_dict(), strict=False)
    save_checkpoint(path, shallow, ARCHITECTURE, config, INFERENCE_CONFIG)
    grown = Trainer(tmp_path / "run", Recipe(start_from=str(path)), "cpu").network
    x, y = torch.randn(30, 1, 3), torch.arange(20.0) % 2
    torch.testing.assert_close(grown(x, y), shallow(x, y))
