import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import results, settings, tables
from benchmarks.__main__ import main
from benchmarks.experiments import imputing
from benchmarks.peers import oversamplers
from benchmarks.peers.coding import Coded
from benchmarks.report import page, rankings, statistics
from benchmarks.run import Run, Task
from tabpfgen.evaluation.scores import class_scores

ROOT = Path(__file__).parents[1]


def test_the_tiny_setting_runs_resumes_and_reports(tmp_path):
    command, path = ["tiny", "--jobs", "1", "-o", str(tmp_path)], tmp_path / "results.csv"
    assert main([*command, "--experiments", "balance"]) == 0
    first = path.read_text()
    assert main(command) == 0
    assert path.read_text().startswith(first)

    rows, text = results.read(path), (tmp_path / "report.md").read_text("utf-8")
    assert results.finished(rows) == set(settings.tasks("tiny", Run(tmp_path)))
    assert len(rows) == path.read_text().count("\n") - 1
    assert rows.query("measure == 'auc' and experiment == 'balance'")["value"].min() > 0.9
    membership = rows.query("measure == 'membership'").set_index("method")["value"]
    assert membership["TabPFGen"] < 0.65 < membership["SMOTE"]
    assert all(part in text for part in ("## Balancing", "## Imputing", "Every task ran."))
    assert (tmp_path / "utility-privacy.png").stat().st_size > 5000


def test_a_users_own_file_is_compared_and_a_missing_peer_is_listed(tmp_path, customers, capsys):
    pd.concat(customers, axis=1).to_csv(source := tmp_path / "own.csv", index=False, sep=";")
    command = ["tiny", "--jobs=1", f"--file={source}", f"--output={tmp_path}"]
    assert main([*command, "--target=outcome", "--experiments=replace"]) == 0
    assert "| SMOTENC |" in capsys.readouterr().out
    assert main([*command, "--target=plan"]) == 1
    assert "Name another folder" in capsys.readouterr().err

    command = ["full", "--jobs=1", "--tables=wine", "--methods=TabDDPM", "--experiments=replace"]
    command += [f"--synthcity-python={sys.executable}", f"--output={tmp_path / 'peer'}"]
    assert main(command) == 0
    assert "TabDDPM, on wine: ModuleNotFoundError" in capsys.readouterr().out


def test_the_docs_show_the_published_results():
    for path, text in page.published_pages(ROOT).items():
        assert path.read_text("utf-8") == text


def test_holm_corrects_the_exact_wilcoxon_test():
    ahead = np.arange(1.0, 7)
    leads = pd.DataFrame({"a": ahead, "b": ahead * [-1, 1, 1, 1, 1, 1], "tied": 0.0})
    assert statistics.wilcoxon_holm(leads).to_dict() == {
        "a": 3 * 2 / 64,
        "b": 2 * 4 / 64,
        "tied": 1,
    }


def test_intervals_and_ranks_have_their_known_values():
    assert statistics.interval(pd.Series([1, 2, 3])) == pytest.approx((2, 4.3027 / 3**0.5), 1e-4)
    scores = pd.DataFrame({"a": [0.9, 0.5], "b": [0.8, 0.5]})
    assert statistics.mean_ranks(scores).tolist() == [1.25, 1.75]


def test_a_method_on_fewer_tables_is_compared_on_those_alone(tmp_path):
    aucs = {("easy", "TabPFGen"): 0.9, ("hard", "TabPFGen"): 0.6, ("easy", "TabDDPM"): 0.8}
    for (table, method), auc in aucs.items():
        figures = {("XGBoost", measure): auc for measure in rankings.SCORES}
        results.append(tmp_path / "results.csv", Task("replace", table, "", 0, method), figures)
    text = rankings.by_model(results.read(tmp_path / "results.csv"))
    assert "| TabPFGen | .750 |" in text
    assert "| TabDDPM | 1 | 1 | .800 / .900 |" in text


def test_class_scores_have_their_known_values():
    chances = np.array([0.1, 0.6, 0.4, 0.8])
    found = class_scores(np.array([0, 0, 1, 1]), np.c_[1 - chances, chances])
    expected = {"auc": 0.75, "average_precision": 5 / 6, "balanced_accuracy": 0.5, "brier": 0.1925}
    assert found == pytest.approx(expected)


def test_smote_copes_with_tiny_classes(rng):
    rows = pd.DataFrame(rng.normal(size=(24, 2))).assign(y=np.repeat([0, 1, 2], [20, 3, 1]))
    new = oversamplers.oversample(
        "SMOTE", Coded(tables.Table(rows, True)), pd.Series([0, 17, 19]), 0
    )
    assert np.bincount(new["target"]).tolist() == [0, 17, 19]


def test_a_fifth_of_the_cells_are_removed(rng):
    x = rng.normal(size=(5000, 10))
    for mechanism, n_whole in zip(imputing.MECHANISMS, (0, 3), strict=True):
        removed = imputing.remove_cells(x, mechanism, rng)
        assert (round(removed.mean(), 2), (~removed.any(0)).sum()) == (0.2, n_whole)


def test_seconds_on_the_cpu_and_on_a_gpu_stand_side_by_side(tmp_path):
    figures = {("balance", "CPU"): 8, ("balance", "GPU"): 2, ("replace", "CPU"): 5}
    task = Task("devices", "adult", "", 0, "TabPFGen")
    results.append(tmp_path / "results.csv", task, figures | {("replace", "GPU"): 4})
    text = page.sections(results.read(tmp_path / "results.csv"), {})["With a GPU"]
    assert "| CPU / GPU | adult |" in text
    assert "| balance | 8.0 / 2.0 |\n| replace | 5.0 / 4.0 |" in text
