import numpy as np
import pandas as pd

from benchmarks import imputing, replacing, summaries, transfer
from benchmarks.resampling import run, smote, summarize
from benchmarks.results import Options


def test_smote_copes_with_tiny_classes(rng):
    _, y = smote(rng.normal(size=(24, 2)), np.repeat([0, 1, 2], [20, 3, 1]), seed=0)
    assert np.bincount(y).tolist() == [20, 20, 20]


def test_a_run_scores_every_method_and_resumes(tmp_path, blobs):
    pd.DataFrame(blobs[0]).assign(y=blobs[1]).to_csv(tmp_path / "blobs.csv.gz", index=False)
    arguments = ("balance", Options(tmp_path, ["blobs"], 1, "builtin", tmp_path))
    results = run(*arguments)
    assert len(results) == 4 * 3
    assert results["auc"].min() > 0.8
    assert "TabPFGen's lead" in summarize(results)
    pd.testing.assert_frame_equal(run(*arguments), results)


def test_summaries_are_scored_on_a_mixed_table(tmp_path, customers):
    pd.concat(customers, axis=1).to_csv(tmp_path / "mixed.csv.gz", index=False)
    results = summaries.run("summarize", Options(tmp_path, ["mixed"], 1, "builtin", tmp_path))
    assert len(results) == 4 * 3
    assert results["accuracy"].min() > 0.7
    assert "100 summarized" in summaries.summarize("summarize", results)


def test_a_fifth_of_the_cells_are_removed(rng):
    x = rng.normal(size=(5000, 10))
    for mechanism, n_whole in zip(imputing.MECHANISMS, (0, 3), strict=True):
        removed = imputing.remove_cells(x, mechanism, rng)
        assert (round(removed.mean(), 2), (~removed.any(0)).sum()) == (0.2, n_whole)


def test_imputers_are_scored(tmp_path, customers):
    X = customers[0][["age", "plan"]].assign(months=lambda X: 12 * X["age"] + np.arange(200) % 12)
    X.assign(y=0).to_csv(tmp_path / "mixed.csv.gz", index=False)
    results = imputing.run("impute", Options(tmp_path, ["mixed"], 1, "builtin", tmp_path))
    errors = results.groupby("method")["nrmse"].mean()
    assert errors["TabPFGen"] < 0.6 * errors["mean and mode"]
    assert "MissForest" in imputing.summarize(results)


def test_transfer_is_scored(tmp_path, rng):
    y = rng.integers(2, size=1000)
    table = pd.DataFrame(rng.normal(size=(1000, 3)) + y[:, None]).assign(y=y)
    table.to_csv(tmp_path / "blobs.csv.gz", index=False)
    results = transfer.run("transfer", Options(tmp_path, ["blobs"], 1, "builtin", tmp_path))
    scores = results[results["rows"] == 200].groupby("method")["auc"].mean()
    assert scores["pseudo-features"] > scores["shared columns"]
    assert "pseudo-features" in transfer.summarize(results)


def test_replacements_are_scored_with_and_without_tabpfn(tmp_path, customers):
    pd.concat(customers, axis=1).to_csv(tmp_path / "mixed.csv.gz", index=False)
    results = replacing.run("replace", Options(tmp_path, ["mixed"], 1, "builtin", tmp_path))
    assert results["method"].tolist() == list(replacing.METHODS)
    assert results["xgboost"].min() > 0.6
    assert "TabPFN's lead" in replacing.summarize(results)
