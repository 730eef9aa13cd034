"""The chains on energies whose answers are known."""

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from tabpfgen.core.chains import run_from_density
from tabpfgen.core.langevin import adjusted_langevin, normal_like, sgld
from tabpfgen.proposals.copula import Draws

N = 20_000


def start(rng, width=2):
    return normal_like(torch.empty(N, width), rng)


def quadratic(x):
    return 1.5 * (x - 2).square().sum(1), 3 * (x - 2)


def test_without_a_potential_the_gaussian_stays(rng):
    first = start(rng)
    x = adjusted_langevin(first, lambda x: (0 * x[:, 0], 0 * x), n_steps=3, step_size=2, rng=rng)
    assert x.var().item() == pytest.approx(1, abs=0.03)
    assert (x * first).mean().item() == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("step_size", [0.1, 0.4])
def test_small_and_large_steps_reach_the_same_gaussian(rng, device, step_size):
    x = adjusted_langevin(
        start(rng).to(device), quadratic, n_steps=60, step_size=step_size, rng=rng
    )
    assert x.mean().item() == pytest.approx(1.5, abs=0.02)
    assert x.var().item() == pytest.approx(0.25, abs=0.01)


def test_a_probit_tilt_gives_a_skew_normal(rng):
    def probit(x):
        x = x.clone().requires_grad_()
        value = -torch.special.log_ndtr(3 * x[:, 0])
        return value.detach(), torch.autograd.grad(value.sum(), x)[0]

    x = adjusted_langevin(start(rng, 1), probit, n_steps=150, step_size=0.1, rng=rng)
    mean = (2 / np.pi) ** 0.5 * 3 / 10**0.5
    assert x.mean().item() == pytest.approx(mean, abs=0.02)
    assert x.var().item() == pytest.approx(1 - mean**2, abs=0.02)


def test_sgld_samples_a_quadratic_energy(rng):
    x = sgld(start(rng), quadratic, n_steps=300, step_size=0.01, noise=0.02**0.5, rng=rng)
    assert x.mean().item() == pytest.approx(2, abs=0.02)
    assert x.var().item() == pytest.approx(1 / 3, abs=0.02)


def test_a_diverging_energy_leaves_no_nan(rng):
    def cliff(x):
        broken = torch.where(x > 1, torch.nan, 0 * x)
        return broken.sum(1), broken

    first = start(rng)
    assert adjusted_langevin(first, cliff, n_steps=5, step_size=1, rng=rng).isfinite().all()
    assert sgld(first, cliff, n_steps=5, step_size=1, noise=1, rng=rng).isfinite().all()


class TwoBumps:
    """Bumps at -4 and 4, and a fair coin. Class c picks the right one with chance right[c]."""

    factors = np.array([[[0.5]], [[1.0]]], dtype=np.float32)

    def __init__(self, right):
        self.right = np.array(right)

    def draw(self, labels, rng):
        components = (rng.random(len(labels)) < self.right[labels]).astype(int)
        centres = (8 * components[:, None] - 4).astype(np.float32)
        return Draws(components, centres, rng.integers(2, size=(len(labels), 1)))


def run(density, energy, labels, rng, mixing=None, n_steps=25, floor=-np.inf):
    options = {"n_steps": n_steps, "step_size": 0.2, "device": torch.device("cpu")}
    x, codes = run_from_density(
        density, energy, labels, mixing=mixing, floor=floor, rng=rng, **options
    )
    return x[:, 0].numpy(), codes[:, 0]


def slope(x, codes, chains, gradient):
    return -0.25 * x[:, 0], torch.full_like(x, -0.25)


def test_a_tilted_mixture_gets_its_exact_weights_and_shapes(rng):
    labels = np.arange(2 * N) % 2
    x, _ = run(TwoBumps([0.2, 0.05]), slope, labels, rng)
    # Tilting N(m, v) by exp(t x) multiplies its mass by exp(t m + t^2 v / 2) and moves it by t v.
    gain = np.exp(0.25 * 8 + 0.25**2 * (1 - 0.25) / 2)
    for label, weight in enumerate([0.2, 0.05]):
        expected = weight * gain / (weight * gain + 1 - weight)
        assert (x[labels == label] > 0).mean() == pytest.approx(expected, abs=0.012)
    assert (x[x > 0].mean(), x[x > 0].std()) == pytest.approx((4.25, 1), abs=0.03)
    assert (x[x < 0].mean(), x[x < 0].std()) == pytest.approx((-3.9375, 0.5), abs=0.02)


def test_an_energy_on_a_category_sets_its_share(rng):
    def heads(x, codes, chains, gradient):
        return -np.log(3) * torch.from_numpy(codes[:, 0]).float(), 0 * x

    _, codes = run(TwoBumps([0.5]), heads, np.zeros(N, dtype=int), rng, n_steps=8)
    assert codes.mean() == pytest.approx(0.75, abs=0.012)


@pytest.mark.parametrize("floor", [-np.inf, 0])
def test_the_exact_energy_recovers_a_class_that_the_tilted_one_exaggerates(rng, floor):
    density, shares, labels = TwoBumps([0.3, 0.7]), np.array([0.8, 0.2]), np.ones(N, dtype=int)
    left, right = 0.2 * 0.3 / (0.2 * 0.3 + 0.8 * 0.7), 0.2 * 0.7 / (0.2 * 0.7 + 0.8 * 0.3)

    def bayes(x, codes, chains, gradient):
        return -torch.where(x[:, 0] > 0, right, left).log(), 0 * x

    exact, _ = run(density, bayes, labels, rng, mixing=shares, floor=floor)
    tilted, _ = run(density, bayes, labels, rng, floor=floor)
    assert (exact > 0).mean() == pytest.approx(0.7, abs=0.012)
    assert (tilted > 0).mean() == pytest.approx(0.7 * right / (0.7 * right + 0.3 * left), abs=0.012)


@pytest.mark.parametrize("mixing", [None, np.array([0.7, 0.3])])
def test_stopping_settled_chains_saves_work_and_changes_no_distribution(rng, mixing):
    labels, work = np.arange(2 * N) % 2, []

    def logistic(x, codes, chains, gradient):
        work[-1] += len(x)
        sign = torch.from_numpy(2.0 * labels[chains] - 1).float()[:, None]
        return torch.nn.functional.softplus(-sign * (x - 3))[:, 0], -sign / (
            1 + (sign * (x - 3)).exp()
        )

    found = []
    for floor in (-np.inf, 0):
        work.append(0)
        found.append(run(TwoBumps([0.4, 0.6]), logistic, labels, rng, mixing, 1, floor)[0])
    assert work[1] < 0.8 * work[0]
    for label in (0, 1):
        assert ks_2samp(*(x[labels == label] for x in found)).pvalue > 0.01
