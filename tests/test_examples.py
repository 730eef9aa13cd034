"""Each example runs, and shows what it says that it does."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_calibration_brings_the_risk_back_to_the_class_share(run):
    found = run("balance_and_calibrate")
    risks, share = found["scores"]["mean risk"], found["y"].mean()
    assert risks["TabPFGen"] > share + 0.04
    assert risks["TabPFGen, calibrated"] == pytest.approx(share, abs=0.02)


def test_a_replaced_table_has_no_record_number_and_gets_a_report(run):
    found = run("replace_and_audit")
    assert set(found["synthetic"]["record"]).isdisjoint(found["real"]["record"])
    assert found["report"].to_dict()["privacy"]["status"] != "fail"
    assert "Disclosure of" in Path("audit.html").read_text("utf-8")


def test_augmenting_a_tiny_table_helps_xgboost(run):
    means = run("augment_a_tiny_table")["scores"].mean()
    assert means["augmented"] > means["real rows"] + 0.03


def test_a_summary_is_a_better_context_than_random_rows(run):
    scores = run("compact_context")["scores"]
    assert scores["30 summarized rows"] > scores["30 random rows"] + 0.05


def test_imputed_cells_are_nearer_than_the_neighbours_mean(run):
    errors = run("fill_missing_cells")["errors"]
    assert errors["TabPFGen"] < errors["nearest rows"] < errors["mean"]


def test_the_pictured_chains_descend(run):
    assert all(end < start / 2 for start, end in run("plot_chains")["mean_energies"])
    assert Path("chains.png").stat().st_size > 10_000


def test_borrowed_rows_help(run):
    scores = run("borrow_rows")["scores"]
    assert (scores[["aligned rows", "stacking"]].min(axis=1) > scores["own rows"]).all()


def test_a_real_regressor_is_preferred_to_the_mean(run):
    scores = run("choose_a_regressor")["scores"]
    assert max(scores, key=scores.get) != "mean"
