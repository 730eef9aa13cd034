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
