from pathlib import Path

import pytest
from populations import full_names, payslips, residents, staff

from tabpfgen.commands import evaluate as audit
from tabpfgen.commands.inputs import Input


@pytest.fixture
def panel(rng):
    return payslips(rng, staff(rng, 120).assign(x=full_names(rng, 120)))


@pytest.mark.parametrize("target", ["", "--target shift"])
def test_replace_holds_out_whole_people(cli, panel, monkeypatch, target):
    seen, evaluate = [], audit.evaluate
    monkeypatch.setattr(audit, "evaluate", lambda *a, **k: seen.extend(a) or evaluate(*a, **k))
    cli.save(panel[["x", "hours", "bonus", "shift"]], "in.csv")
    cli.run(f"replace in.csv -o out.csv --report audit.html --min-count 20 {target}")
    real, _, holdout, _ = seen
    assert real.x.nunique() + holdout.x.nunique() == 120
    assert 30 <= holdout.x.nunique() <= 40
    page = Path("audit.html").read_text(encoding="utf-8")
    assert "min_count=20" in page
    assert "In the generator" in page


@pytest.mark.parametrize("before", [None, "an earlier table"])
def test_a_failed_audit_leaves_no_table(cli, rng, monkeypatch, before):
    table = residents(rng, 300)
    cli.save(table, "in.csv")
    # The draft reads as if the generator had copied the real rows.
    monkeypatch.setattr(Input, "read_other", lambda *_: table)
    if before:
        Path("out.csv").write_text(before)
    printed = cli.run("replace in.csv -o out.csv --report audit.html --force", status=3)
    assert "out.csv was not written" in printed
    assert "Do not release" in Path("audit.html").read_text(encoding="utf-8")
    left = {path.name: path.read_text() for path in Path().rglob("*out.csv")}
    assert left == ({"out.csv": before} if before else {})


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ("", "told apart by 'x': 60"),
        ("--person BORN,zip", "told apart by 'born', 'zip': 60"),
        ("--person none", "Each row counts as one person"),
    ],
)
def test_evaluate_takes_the_person(cli, panel, option, told):
    cli.save(panel.loc[:59], "real.csv")
    cli.save(panel.loc[60:], "fresh.csv")
    assert told in cli.run(f"evaluate real.csv fresh.csv {option}")
    assert "--person" in cli.refusal("evaluate real.csv fresh.csv --person nobody")


@pytest.mark.parametrize(
    ("option", "n_people"), [("", 120), ("--person x", 120), ("--person none", 0)]
)
def test_replace_says_whose_rows_they_are(cli, panel, option, n_people):
    cli.save(panel[["x", "hours", "bonus", "shift"]], "in.csv")
    printed = cli.run(f"replace in.csv -o out.csv {option}")
    assert f"protected: {n_people or len(panel):,} people" in printed
    assert not any(name in Path("out.csv").read_text("utf-8") for name in set(panel.x))


def test_one_persons_word_for_a_missing_cell_stays_out(cli, panel):
    table = panel[["x", "hours", "bonus", "shift"]].astype({"hours": object})
    table.loc[::5, "hours"] = None
    table.loc[table.x == table.x.mode()[0], "hours"] = "suspended"
    assert (table.hours == "suspended").sum() >= 5
    cli.save(table, "in.csv")
    assert "'suspended' in hours" in cli.run("replace in.csv -o out.csv")
    assert "suspended" not in Path("out.csv").read_text("utf-8")
