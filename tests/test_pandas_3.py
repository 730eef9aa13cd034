"""pandas 3's strings and copy-on-write, which pandas 2.3 can switch on."""

import pandas as pd
import pytest

import tabpfgen
from tabpfgen.cli import main

pytestmark = pytest.mark.filterwarnings("error::pandas.errors.ChainedAssignmentError")


@pytest.fixture
def switch_on():
    return lambda: pd.option_context("future.infer_string", True, "mode.copy_on_write", True)


def as_text(table):
    return pd.DataFrame(table).to_csv()


@pytest.mark.parametrize(
    "sampler",
    [
        tabpfgen.TabPFGenBalancer(),
        tabpfgen.TabPFGenAugmenter(ratio=0.5),
        tabpfgen.TabPFGenReplacer(),
        tabpfgen.TabPFGenSummarizer(20, max_steps=3),
        tabpfgen.Sketcher(20, "kmeans"),
    ],
    ids=type,
)
def test_samplers_give_the_same_rows_and_keep_the_string_dtype(sampler, customers, switch_on):
    X, y = customers
    expected = sampler.set_params(random_state=0).fit_resample(X, y)
    with switch_on():
        X, y = X.astype({"plan": "str"}), y.astype("str")
        before = X.copy()
        new_X, new_y = sampler.fit_resample(X, y)
        assert new_X["plan"].dtype == new_y.dtype == "str"
        pd.testing.assert_frame_equal(X, before)
    assert [as_text(new_X), as_text(new_y)] == list(map(as_text, expected))


def test_imputing_and_auditing_give_the_same_results(customers, switch_on):
    X = customers[0].assign(outcome=customers[1])
    X.loc[::9, "plan"] = None

    def results(X):
        filled = tabpfgen.TabPFGenImputer(random_state=0).fit_transform(X)
        return as_text(filled), str(tabpfgen.evaluate(X[::3], X[1::3], X[2::3], "outcome"))

    expected = results(X)
    with switch_on():
        assert (
            results(X.astype({"plan": "string", "outcome": "str"}).astype({"plan": "str"}))
            == expected
        )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("command", ["balance --target outcome", "replace", "impute"])
def test_commands_write_the_same_cells(command, suffix, customers, switch_on, tmp_path):
    table = customers[0].assign(outcome=customers[1], day=pd.date_range("2020", periods=200))
    write, read = (
        getattr(side, f"{verb}_{suffix.replace('xlsx', 'excel')}")
        for side, verb in ((table, "to"), (pd, "read"))
    )
    write(source := tmp_path / f"in.{suffix}", index=False)

    def run(name):
        output = tmp_path / f"{name}.{suffix}"
        assert main([*command.split(), str(source), "-o", str(output), "--seed", "0"]) == 0
        return as_text(read(output))

    expected = run("old")
    with switch_on():
        assert run("new") == expected
