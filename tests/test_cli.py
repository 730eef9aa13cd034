import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tabpfgen.cli import main


@pytest.fixture
def table(customers, rng):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=200), "D")
    return customers[0].assign(
        joined=days,
        postcode=rng.choice(["01067", "10115", "04109"], 200),
        country=rng.choice(["NA", "None", "Côte", 'a "b",\nc'], 200),
        outcome=customers[1],
    )


@pytest.fixture
def run(tmp_path, capsys):
    """Run a command on this content, and return the output's text or else the error's line."""

    def run(content, *options, name="in.csv", command="balance", target="outcome"):
        source, output = tmp_path / name, tmp_path / "out.csv"
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        output.unlink(missing_ok=True)
        arguments = [command, str(source), "-o", str(output), "--seed", "0", *options]
        status = main(arguments + ["--target", target] * bool(target))
        error = capsys.readouterr().err
        assert (bool(status), error.count("\n")) == (not output.exists(), status)
        return (
            error if status else output.read_text("latin-1" if "cp1252" in options else "utf-8-sig")
        )

    return run


def cells(text, **options):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, **options)


def test_impute_fills_blanks_and_leaves_every_other_cell_as_written(run, table):
    real = cells(table.to_csv(index=False, float_format="%.2f", na_rep="?"))
    real.loc[:9, ["plan", "postcode", "joined", "outcome"]], real["empty"] = "", ""
    real.loc[10:12, "age"], real["spend"] = (
        ["<18", "NA", "41.0"],
        real["spend"].str.replace(".", ","),
    )
    out = cells(run(real.to_csv(index=False, sep=";"), command="impute"), sep=";")
    blank = real.isin(["", "?"]).assign(outcome=False, empty=False, age=real["age"] == "NA")
    pd.testing.assert_frame_equal(out != real, blank)
    forms = {
        "spend": r"\d+,\d\d",
        "joined": r"202\d-\d\d-\d\d",
        "postcode": r"\d{5}",
        "age": r"\d\d",
    }
    for name, form in forms.items():
        assert out[name][blank[name]].str.fullmatch(form).all()


def test_rows_of_several_batches_make_one_file(run, rng):
    table = pd.DataFrame({"x": rng.integers(999, size=100), "k": rng.choice(["é", "b"], 100)})
    text = run(
        "\ufeff" + table.to_csv(index=False), "--ratio", "1400", command="augment", target=None
    )
    assert cells(text)["synthetic"].value_counts().to_dict() == {"true": 140_000, "false": 100}
    assert "\ufeff" not in text


def test_impute_numbers_its_draws(run, table):
    text = table.to_csv(index=False)
    out = cells(run(text, "--draws", "3", command="impute", target=None))
    assert out["draw"].tolist() == np.repeat(["1", "2", "3"], 200).tolist()
    differs = out["spend"][:200].to_numpy() != out["spend"][200:400].to_numpy()
    assert differs.tolist() == table["spend"].isna().tolist()
    assert "--marker" in run(text, "--draws", "2", "--marker", "age", command="impute")
    assert "at least 1" in run(text, "--draws", "0", command="impute")


def test_balance_writes_the_real_rows_as_read_then_valid_ones(run, table):
    text = table.to_csv(index=False, float_format="%.2f", na_rep="?")
    real, out = cells(text), cells(run(text))
    assert out["outcome"].value_counts().tolist() == [160, 160]
    assert out.pop("synthetic").tolist() == ["false"] * 200 + ["true"] * 120
    pd.testing.assert_frame_equal(out[:200], real)
    for name in ("plan", "member", "postcode", "country"):
        assert set(out[name]) == set(real[name])
    for name, form in {
        "age": r"\d\d",
        "spend": r"\d+\.\d\d|\?",
        "joined": r"202\d-\d\d-\d\d",
    }.items():
        assert out[name].str.fullmatch(form).all()
    assert not set(out["spend"]) <= set(real["spend"])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: "Customers, 2024\n\n" + text,
        lambda text: "Customers" + "," * 8 + "\n" + text + "\n" + "," * 8 + "\n",
        lambda text: text.replace("outcome", " Outcome", 1),
    ],
)
def test_layout_does_not_change_the_result(run, table, save):
    text = table.to_csv(index=False)
    assert run(save(text)).split("\n", 1)[1] == run(text).split("\n", 1)[1]


def test_containers_and_encodings_do_not_change_the_result(run, table):
    text = table.to_csv(index=False)
    expected = run(text)
    assert run(table.to_csv(index=False, lineterminator="\r\n")) == expected
    assert run(gzip.compress(text.encode()), name="in.csv.gz") == expected
    assert run(table.to_csv(index=False, sep="\t"), name="in.tsv") == expected
    assert run(text.encode("cp1252"), "--encoding", "cp1252") == expected
    assert "--encoding" in run(text.encode("cp1252"))


def test_a_european_file_gives_the_same_values_in_its_own_spelling(run, table):
    expected = cells(run(table.to_csv(index=False)))
    out = cells(
        run(table.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")), sep=";"
    )
    assert out["spend"].str.replace(",", ".").equals(expected["spend"])
    assert pd.to_datetime(out["joined"], dayfirst=True).equals(pd.to_datetime(expected["joined"]))


def test_labels_padded_with_spaces_stay_one_class(run, table):
    text = table.assign(outcome=" " + table["outcome"]).to_csv(index=False)
    assert cells(run(text))["outcome"].value_counts().to_dict() == {" stays": 160, " leaves": 160}


def test_summarize_writes_so_many_rows_and_columns_in_the_files_order(run, table):
    text = table[["outcome", *table.columns[:-1]]].to_csv(index=False)
    out = cells(run(text, "--rows", "20", "--features", "3", command="summarize"))
    assert out["outcome"].value_counts().to_dict() == {"stays": 16, "leaves": 4}
    assert (out.columns[0], out.shape[1]) == ("outcome", 4)
    assert {"age", "plan"} <= set(out.columns)
    pd.testing.assert_frame_equal(cells(run(text, command="summarize")), cells(text))
    assert "cannot hold all 2 classes" in run(text, "--rows", "1", command="summarize")


def test_money_keeps_its_spelling_and_its_signal(run, table, rng):
    amounts = 1000 + 900 * rng.random(200) + 5000 * (table["outcome"] == "leaves")
    new = cells(run(table.assign(owed=amounts.map("${:,.2f}".format)).to_csv(index=False)))[200:]
    assert new["owed"].str.fullmatch(r"\$\d,\d{3}\.\d\d").all()
    assert (new["owed"] > "$5").mean() > 0.9


@pytest.mark.parametrize(
    ("spell", "option", "choice"),
    [
        (lambda i: f"{i % 9 + 1},{i:03}", "--decimal", ","),
        (lambda i: f"{i % 12 + 1}/{i % 11 + 1}/2020", "--dates", "day-first"),
    ],
)
def test_what_is_ambiguous_is_asked(run, table, spell, option, choice):
    text = table[["plan", "outcome"]].assign(odd=[*map(spell, range(200))]).to_csv(index=False)
    assert f"column 'odd' can be read two ways. Pass {option}" in run(text)
    assert len(cells(run(text, option, choice))) == 320


def test_strategy_ratio_and_types(run, table):
    text = table.to_csv(index=False)
    assert len(cells(run(text, "--strategy", "0.5"))) == 240
    assert len(cells(run(text, "--strategy", "leaves=50,stays=170"))) == 220
    out = cells(
        run(text, "--ratio", "2", "--type", "Spend=categorical", command="augment", target="")
    )
    assert len(out) == 600
    assert set(out["spend"]) == set(cells(text)["spend"])


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t.replace("outcome", "outcomes"), [], "The nearest are 'outcomes'"),
        (lambda t: t.replace("region", "age"), [], "'age' occurs more than once"),
        (lambda t: t.replace("region", "synthetic"), [], "--marker"),
        (lambda t: t.replace(",stays", ",", 1), [], "target is missing"),
        (lambda t: t.replace(",stays", ",stays,1", 1), [], "more cells than the header"),
        (lambda t: t.split("\n")[0], [], "no rows"),
        (lambda t: t.replace("\n", "\nyears,EUR\n", 1), [], "such as 'years' in column 'age'"),
        (lambda t: t.replace("\n", "\n-,-\n", 1), [], "If they are units"),
        (lambda t: "", [], "is empty"),
        (lambda t: t + "inf,1,basic,N,True,,,,stays", [], "'age' holds infinity"),
        (lambda t: t + '1,"open', [], "quotes are closed"),
        (lambda t: t, ["--strategy", "left=90"], "The classes are"),
        (lambda t: t, ["--type", "plan=numeric"], "'plan' is declared numeric"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(run, table, spoil, options, message):
    assert message in run(spoil(table.to_csv(index=False)), *options)


def test_an_existing_file_survives_all_but_a_finished_forced_run(tmp_path, table, monkeypatch):
    path = tmp_path / "table.csv"
    table.to_csv(path, index=False)
    before, arguments = (
        path.read_bytes(),
        ["balance", str(path), "--target=outcome", "-o", str(path)],
    )
    assert main(arguments) == 1

    def full_disk(self, file, **options):
        file.write("half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pd.DataFrame, "to_csv", full_disk)
        assert main([*arguments, "--force"]) == 1
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    assert main([*arguments, "--force"]) == 0
    assert len(pd.read_csv(path)) == 320


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "tabpfgen", "balance", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in result.stdout
    assert "torch" not in result.stderr


def test_demo_compares_three_methods(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()[-3:]
    assert [line.split()[0] for line in lines] == ["No", "SMOTE", "TabPFGen"]
    scores = np.array([line.split()[-3:] for line in lines], dtype=float)
    assert (scores[:, 0] > 0.75).all()
    assert scores[2, 2] > scores[0, 2]


def test_replace_gives_no_id_rare_word_or_odd_spelling_away(run, table):
    real = cells(table.to_csv(index=False, float_format="%.2f", na_rep="?"))
    real["name"] = [f"Person {k}" for k in range(200)]
    real.loc[0, ["spend", "country"]] = "ask Mr Smith", "Tuvalu"
    real.loc[1, "age"] = "+45"
    text = run(real.to_csv(index=False), "--rows", "1000", command="replace")
    out = cells(text)
    assert (len(out), out.columns.tolist()) == (1000, real.columns.tolist())
    assert not any(word in text for word in ("Person", "Smith", "Tuvalu", "+45"))
    assert out["spend"].str.fullmatch(r"\d+\.\d\d|\?").all()
    assert set(out["postcode"]) == set(real["postcode"])


def test_replace_audits_the_file_that_it_writes(run, table, tmp_path, monkeypatch):
    from tabpfgen.commands import evaluate as audit

    seen, evaluate = [], audit.evaluate
    monkeypatch.setattr(audit, "evaluate", lambda *a, **k: seen.extend(a) or evaluate(*a, **k))
    page = tmp_path / "report.html"
    options = "--report", str(page), "--sensitive", "PLAN"
    out = cells(run(table.to_csv(index=False), *options, command="replace"))
    real, synthetic, holdout, _ = seen
    assert (len(real), len(holdout), len(out)) == (133, 67, 200)
    assert not set(real.index) & set(holdout.index)
    assert synthetic["age"].tolist() == out["age"].astype(int).tolist()
    assert "Disclosure of &#39;plan&#39;" in page.read_text()
    assert "already exists" in run(table.to_csv(index=False), *options, command="replace")


@pytest.mark.parametrize("command", ["replace", "balance"])
def test_constraints_can_be_typed(run, table, command):
    table["left"] = table["joined"] + pd.to_timedelta(table["age"] % 5, "D")
    rules = "age >= 30", "joined<=2022-12-31", "left>=joined"
    options = [word for rule in rules for word in ("--constraint", rule)]
    out = cells(
        run(table.to_csv(index=False), *options, "--together", "plan,region", command=command)
    )
    new = out[200:] if command == "balance" else out
    assert new["age"].astype(int).min() >= 30
    assert new["joined"].max() <= "2022-12-31"
    assert (new["left"] >= new["joined"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--constraint", "age"], "takes a rule such as"),
        (["--constraint", "age>3"], "takes a bound as in"),
        (["--constraint", "age<=spent"], "nearest are 'spend'"),
        (["--together", "age"], "two or more columns"),
        (["--sensitive", "age"], "Give --report"),
        (["--min-count", "45"], "of class 'leaves'"),
        (["--report", "report.pdf"], "must end in .html"),
        (["--report", "report.html", "--holdout-share", "2"], "between 0 and 1"),
        (["--report", "report.html", "--sensitive", "agge"], "nearest are 'age'"),
    ],
)
def test_replace_refuses_bad_options(run, table, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in run(table.to_csv(index=False), *options, command="replace")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_evaluate_flags_a_copy_and_says_what_it_could_not_assess(table, tmp_path, capsys):
    real, copy, holdout = (str(tmp_path / f"{name}.csv") for name in ("real", "copy", "holdout"))
    table[:100].to_csv(real, index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    table[:100].rename(columns=str.upper).to_csv(copy, index=False)
    table[100:].to_csv(holdout, index=False)
    page = tmp_path / "report.html"
    assert main(["evaluate", real, copy, "--holdout", holdout, "-o", str(page)]) == 3
    assert "100 of 100 training rows" in capsys.readouterr().out
    assert "Do not release" in page.read_text()
    assert main(["evaluate", real, holdout, "--target", "outcome"]) == 0
    assert "Privacy was not assessed" in capsys.readouterr().out
    table.assign(joined=44_000 + table.index).to_csv(copy, index=False)
    assert main(["evaluate", real, copy]) == 1
    assert "'joined' holds dates in the real table, but not" in capsys.readouterr().err
