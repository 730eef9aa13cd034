"""The chains on the contrast energy, which move private rows."""

import numpy as np
import pandas as pd
import pytest

from tabpfgen import TabPFGen
from tabpfgen.core import flow
from tabpfgen.core.cells import cut_cells
from tabpfgen.core.contrast import gaussian_moves, tabpfn_moves
from tabpfgen.core.flow import Flow, Steps
from tabpfgen.model._tabpfn import load_model
from tabpfgen.proposals.rows import Rows
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.owners import Owners
from tabpfgen.table.target import read_target

CPU = ("builtin", "cpu")


def ring(rng, n):
    angle, radius = rng.uniform(0, 2 * np.pi, n), rng.normal(1, 0.08, n)
    return pd.DataFrame({"a": radius * np.cos(angle), "b": radius * np.sin(angle)})


def shuffled(frame, rng, owners=None):
    """Return a table, and rows that have its columns' values and none of their relations."""
    n = len(frame)
    table = LabelledTable(frame, read_target(None, n, "auto"), np.arange(n), None, owners=owners)
    quantiles = rng.permuted(rng.uniform(table.encoded.low, table.encoded.high), axis=0)
    return table, Rows(quantiles, table.encoded.codes.copy(), np.zeros(n, int), np.arange(n))


def cells_of(table, rows, rng):
    return table.cells(rows.quantiles, rows.codes, rng)


def test_cells_are_of_one_size_and_hold_every_row(rng):
    cells = cut_cells(rng.normal(size=(503, 3)), rng.normal(size=(211, 3)), 5, rng)
    assert (cells.real.shape, cells.chains.shape) == ((5, 101), (5, 43))
    assert (set(cells.real.flat), set(cells.chains.flat)) == (set(range(503)), set(range(211)))


def test_gaussian_moves_reach_a_correlation_and_ignore_chance(rng):
    real = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (1, 2000))
    chains = rng.normal(size=(1, 2000, 2))
    for _ in range(10):
        chains += gaussian_moves(real, chains, 1e-3)
    assert np.corrcoef(chains[0].T)[0, 1] == pytest.approx(0.8, abs=0.04)
    alike = rng.normal(size=(2, 50, 100, 8))
    assert gaussian_moves(*alike, 0.02).std() < gaussian_moves(*alike, 0).std() / 2


def test_tabpfn_points_each_cell_to_its_own_real_rows(rng, device):
    real, chains = rng.normal(size=(2, 2, 100, 3)).astype(np.float32)
    real[0, :, 0] += 1.5
    real[1, :, 2] -= 1.5
    moves, spreads = tabpfn_moves(load_model("builtin", device), real, chains)
    assert np.abs(moves.mean(1)).argmax(1).tolist() == [0, 2]
    assert moves[0, :, 0].mean() > 0.5 > -0.5 > moves[1, :, 2].mean()
    assert spreads.min() > 0.5


def test_tabpfn_finds_a_ring_that_covariances_miss(rng):
    table, start = shuffled(ring(rng, 140), rng)  # One cell.
    spreads = []
    for size in (1e-9, flow.STEP_SIZE):
        rows = start.take(np.arange(140))
        Flow(table, Steps(CPU, 8, size, stops_early=False))(rows, np.random.default_rng(0))
        spreads.append(np.hypot(*cells_of(table, rows, rng).to_numpy().T).std())
        assert (np.sort(rows.quantiles, 0) == np.sort(start.quantiles, 0)).all()
    assert spreads[1] < 0.85 * spreads[0]


def test_an_easy_table_stops_asking_tabpfn(rng, monkeypatch):
    asked = []
    monkeypatch.setattr(flow, "tabpfn_moves", lambda *a: asked.append(1) or tabpfn_moves(*a))
    table, rows = shuffled(pd.DataFrame(rng.normal(size=(500, 6))), rng)
    Flow(table, Steps(CPU, 6))(rows, rng)
    early = len(asked)
    Flow(table, Steps(CPU, 6, stops_early=False))(rows, rng)
    assert early <= 2 < len(asked) - early


def test_spikes_missing_cells_given_and_personal_numbers_stay(rng):
    x = rng.normal(size=600)
    frame = pd.DataFrame({name: x + rng.normal(0, 0.3, 600) for name in ("free", "given", "other")})
    frame["spike"] = (x + rng.normal(0, 0.3, 600)).clip(0)
    frame["gaps"] = np.where(rng.random(600) < 0.3, np.nan, x + rng.normal(0, 0.3, 600))
    frame["personal"] = rng.normal(size=300).repeat(2)
    table, rows = shuffled(frame, rng, Owners(np.arange(600) // 2))
    before = cells_of(table, rows, rng)
    Flow(table, Steps(CPU))(rows, rng, given=[1])
    after = cells_of(table, rows, rng)
    assert after["free"].corr(after["other"]) > 0.6
    assert after[["given", "personal"]].equals(before[["given", "personal"]])
    assert (after["spike"] == 0).equals(before["spike"] == 0)
    assert after["gaps"].isna().equals(before["gaps"].isna())


@pytest.mark.parametrize("where", [None, {"side": "left"}])
def test_default_rows_lie_nearer_a_curve_than_the_proposals(rng, where):
    frame = ring(rng, 2000).assign(side=rng.choice(["left", "right"], 2000))
    # So much smoothing leaves the chains room under the privacy limit.
    fitted = [TabPFGen(n_steps=n, smoothing=8, random_state=0).fit(frame) for n in (0, None)]
    quick, moved = (generator.sample(800, where=where)[0] for generator in fitted)
    assert fitted[0].n_steps_ == 0 < fitted[1].n_steps_
    assert np.hypot(moved["a"], moved["b"]).std() < 0.9 * np.hypot(quick["a"], quick["b"]).std()
    assert fitted[1].leak_["membership_auc"] <= 0.025


def test_steps_that_cannot_be_taken_are_reported(rng):
    frame = pd.DataFrame(rng.choice(list("abc"), (200, 3)))
    with pytest.warns(UserWarning, match="take 0 steps"):
        TabPFGen(n_steps=3, random_state=0).fit(frame)


@pytest.mark.parametrize(
    "options", [{"swap_weight": 2}, {"method": "density", "smoothing": 3}], ids=["swap", "smooth"]
)
def test_an_option_that_the_method_does_not_use_is_reported(blobs, options):
    with pytest.warns(UserWarning, match=f"{list(options)[-1]} has no effect"):
        TabPFGen(n_steps=0, **options).fit(*blobs)


def test_a_long_table_of_mostly_categories_takes_steps_only_if_asked(rng):
    frame = ring(rng, 9000).assign(**{name: rng.choice(list("xyz"), 9000) for name in "cde"})
    table, _ = shuffled(frame, rng)
    assert Flow(table, Steps(CPU)).reach == 0
    assert Flow(table, Steps(CPU, stops_early=False)).reach == pytest.approx(0.4)
