import pickle
import re
import subprocess
import sys
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from tabpfgen.evaluation import evaluate

TEXTS = ["<script>x", "=1+1", "$x^$", "日本語"]
HEADER = "<script>$\\bad$\x07"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "email": [f"person{i}@secret.org" for i in range(500)],
            HEADER: rng.choice(TEXTS, 500),
            "income": rng.normal(50, 10, 500),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=500), "D"),
            "illness": rng.choice(["flu", "cold"], 500),
            "y": rng.choice(["<b>yes", "no"], 500),
        }
    )
    table.loc[:3, ["income", "illness", "y"]] = [987_654.0, "kuru", "deceased"]
    return table


@pytest.fixture(scope="module")
def report(table):
    """The report on a copy, whose synthetic rows are as secret as the real ones."""
    return evaluate(table[:300], table[:300], table[300:], "y", sensitive=HEADER)


@pytest.fixture(scope="module")
def page(report):
    return report.to_html()


def plot_texts(page):
    images = [b64decode(data) for data in re.findall(r'base64,([^"]+)"', page)]
    found = (ElementTree.fromstring(image).iterfind(".//{*}text") for image in images)
    return [text.text for texts in found for text in texts]


def test_the_verdict_comes_first_then_the_figures_then_the_plots(page):
    marks = ["Do not release", "not differential privacy", "Membership AUC", "<img"]
    assert sorted(marks, key=page.index) == marks


def test_the_page_needs_nothing_else(page):
    assert not re.search(r"<script|<link|href=|url\(|https?:", page)
    assert set(re.findall(r'src="(\w+):', page)) == {"data"}


def test_text_stays_text(page):
    assert "<b>" not in page
    assert HEADER in unescape(page)
    assert set(TEXTS) <= set(plot_texts(page))


def test_nothing_rare_is_given_away(report, page):
    shown = [re.sub(r'base64,[^"]+', "", page), *plot_texts(page), str(report), report.to_dict()]
    for text in (str(shown), pickle.dumps(report).decode("latin-1")):
        assert not re.search("secret|kuru|deceased|987654", text)
    (income,) = (h.axes[0] for h in report.histograms if [a.name for a in h.axes] == ["income"])
    assert income.edges.max() < 100


def test_no_cell_rests_on_fewer_than_five_rows(report):
    for histogram in report.histograms:
        for counts in (300 * histogram.real, 300 * histogram.synthetic):
            if counts.ndim == 1 and histogram.axes[0].edges is not None:
                # Merged bins have one height.
                counts = np.bincount(np.r_[0, np.diff(counts) != 0].cumsum(), counts)
            assert np.nanmin(counts) > 4.99
    assert {len(histogram.axes) for histogram in report.histograms} == {1, 2}


def test_a_wide_table_gets_a_bounded_page_with_its_worst_column(rng):
    real, synthetic = (pd.DataFrame(rng.normal(size=(300, 60))) for _ in range(2))
    synthetic[57] += 3
    report = evaluate(real, synthetic)
    assert len(report.histograms) == 30
    assert "57" in [histogram.axes[0].name for histogram in report.histograms]


@pytest.mark.parametrize("n", [1, 4, 12])
def test_a_tiny_table_without_a_holdout_says_so(table, n):
    page = evaluate(table[10 : 10 + n], table[100:120]).to_html()
    assert "Privacy was not assessed" in page
    assert ">pass<" not in page


def test_the_notebook_view_is_a_frame_and_leaves_matplotlib_alone(report, page):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        view = report._repr_html_()
        assert matplotlib.rcParams["font.size"] == 30
    assert re.fullmatch("<iframe sandbox [^<>]*></iframe>", view)
    assert unescape(re.search('srcdoc="([^"]*)"', view)[1]) == page


def test_save_replaces_a_file_and_leaves_no_draft(report, page, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    report.save(str(path))
    assert path.read_text(encoding="utf-8") == page
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [("real.csv", ".html"), ("no/r.html", "folder")])
def test_save_refuses_a_bad_path(report, tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        report.save(tmp_path / name)


def test_the_printed_report_is_short(report):
    assert str(report).startswith("Do not release")
    assert len(str(report).splitlines()) < 40


def test_heavy_libraries_are_not_imported_up_front():
    code = "import sys, tabpfgen.evaluation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"faiss", "jinja2", "matplotlib", "sdmetrics", "torch", "xgboost"} & set(loaded)
