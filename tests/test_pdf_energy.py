import numpy as np
import pytest

from tabpfgen import pdf_energy_score

# Four bins of width 1, with shares 0.5, 0.3, 0 and 0.2.
REFERENCE = [0, 0.1, 0.2, 0.3, 0.4, 1.1, 1.2, 1.3, 3.5, 4]


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [
        ([0.5], [0.9], 0.5),
        ([0.5], [2.5], -1),
        ([4], [3.1], 0.2),
        ([1.5], [10.5], -0.3 * 9),
        ([2.5, -7, 99], [0, 0, 0], 0),
        ([0.5, 1.5], [0.5, 0.5], 0.5 - 0.3),
    ],
)
def test_scores_worked_out_from_the_definition(true, predicted, expected):
    assert pdf_energy_score(true, predicted, REFERENCE, bins=4) == pytest.approx(expected)


def test_the_reference_defaults_to_the_true_values():
    assert pdf_energy_score(REFERENCE, REFERENCE, bins=4) == pytest.approx(2.5 + 0.9 + 0.4)


def test_missing_values_are_refused():
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        pdf_energy_score([1, 2], [1, np.nan])
