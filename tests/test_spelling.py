import pandas as pd
import pytest

from tabpfgen.files.spelling import Spelling


def read(words):
    return Spelling(pd.DataFrame({"x": words}, dtype="string"), ",", None, None, set())


@pytest.mark.parametrize(
    ("words", "values", "new", "spelled"),
    [
        (["1", "-20", "+3"], [1, -20, 3], -7, "-7"),
        (["9007199254740993", "1"], [9007199254740993, 1], 5, "5"),
        (["1.50", "2.25"], [1.5, 2.25], 2.0, "2.00"),
        ([".5", "1e-3", "2."], [0.5, 0.001, 2], 0.25, "0.25"),
        (["1.234,5", "\u22122,0"], [1234.5, -2], 5000.5, "5.000,5"),
        (["($1,200.00)", "$3.10", "$-2.00"], [-1200, 3.1, -2], 1000.5, "$1,000.50"),
        (["12 %", "7 %", "3-"], [12, 7, -3], 9, "9 %"),
        (["\uff11\uff12", "\uff0d\uff13\uff0e\uff15"], [12, -3.5], 7.5, "7.5"),
    ],
)
def test_numbers_are_read_and_spelled_as_written(words, values, new, spelled):
    spelling = read(words)
    assert spelling.table["x"].tolist() == values
    assert spelling.spell(pd.DataFrame({"x": [new]}), 0)["x"].tolist() == [spelled]


@pytest.mark.parametrize("words", [["007", "12"], ["$1", "€2"], ["1" * 20, "2"], ["1-2", "3"]])
def test_codes_stay_text(words):
    assert read(words).table["x"].tolist() == words


@pytest.mark.parametrize(
    ("form", "spelled"),
    [
        ("{:.1f} km/h", "7.5 km/h"),
        ("{:.1f}°C", "7.5°C"),
        ("{:.1f} m²", "7.5 m²"),
        ("SEK {:.2f}", "SEK 7.50"),
        ("R$ {:.2f}", "R$ 7.50"),
        ("{:.2f} zł", "7.50 zł"),
    ],
)
def test_a_unit_is_read_and_kept(form, spelled):
    values = [k + 0.1 for k in range(12)]
    spelling = read([*map(form.format, values)])
    assert spelling.table["x"].tolist() == values
    assert spelling.spell(pd.DataFrame({"x": [7.5]}), 0)["x"].tolist() == [spelled]


@pytest.mark.parametrize(
    "words",
    [
        [f"MRN {k}" for k in range(7000, 7030)],
        [f"{k}@example.org" for k in range(30)],
        [f"{k}.jpg" for k in range(30)],
        [f"+1202555{k}" for k in range(1000, 1030)],
        [*(f"{k}.5k" for k in range(1, 25)), *map(str, range(900, 910))],
        ["4G", "5G"],
        ["2.1", "2.10", "2.2"] * 5,
    ],
)
def test_what_only_has_digits_in_it_stays_text(words):
    assert read(words).table["x"].tolist() == words


def test_words_and_bounds_among_numbers_are_missing_and_listed():
    strays = ["refused", "don't know", "not asked", "pending", "<LOD", "< 0.2", "100+"]
    spelling = read([*map(str, range(40)), "#DIV/0!", *strays])
    assert spelling.table["x"].dropna().tolist() == list(range(40))
    assert spelling.stray_words() == [f"{word!r} in x" for word in strays]


@pytest.mark.parametrize(
    ("words", "values", "spelled"),
    [
        (["2020-02-03", "25.12.2020", "26.12.2020"], ["2020-02-03", "2020-12-25"], "04.05.2021"),
        (["7/4/1976", "12/25/61", "1/2/2003 8:15"], ["1976-07-04", "1961-12-25"], "5/4/2021"),
        (["03OCT1999", "28FEB2001"], ["1999-10-03", "2001-02-28"], "04MAY2021"),
        (["March 2020", "May 2020", "June 2020"], ["2020-03-01", "2020-05-01"], "May 2021"),
    ],
)
def test_dates_are_read_in_several_forms_and_spelled_in_the_usual_one(words, values, spelled):
    spelling = read(words)
    assert spelling.table["x"][:2].tolist() == pd.to_datetime(values).tolist()
    new = pd.DataFrame({"x": pd.to_datetime(["2021-05-04"])})
    assert spelling.spell(new, 0)["x"].tolist() == [spelled]


@pytest.mark.parametrize(
    ("words", "minutes", "spelled"),
    [
        (["08:05", "130:15"], [485, 7815], "13:07"),
        (["12:30 am", "1:15 pm"], [30, 795], "1:07 pm"),
        (["0:01:30", "2:00:00"], [1.5, 120], "13:07:00"),
    ],
)
def test_times_are_read_and_spelled_as_written(words, minutes, spelled):
    spelling = read(words)
    assert (spelling.table["x"].dt.total_seconds() / 60).tolist() == minutes
    new = pd.DataFrame({"x": pd.to_timedelta(["13:07:00"])})
    assert spelling.spell(new, 0)["x"].tolist() == [spelled]


@pytest.mark.parametrize(
    ("words", "is_typed"),
    [
        (["5", "5.50", "12.25", "NA"], True),
        (["1", "1.0", "0"], True),
        (["8", "8.0", "9.5333333"], True),
        (["296", "296.0", "300.4"], False),
        (["6.20", "7.5"], False),
        (["9007199254740993", "0.5"], False),
        (["24.12.1999", "2000-01-13"], True),
        (["24.12.99"], False),
        (["$5", "$6"], False),
    ],
)
def test_text_gives_way_to_values_only_where_nothing_is_lost(words, is_typed):
    spelling = read(words)
    spelling.prefer_types(unless=[])
    assert (spelling.cells["x"].dtype != "string") == is_typed
