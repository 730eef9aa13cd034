"""The score of regression-stratified sampling. It has nothing to do with the chains' energy."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, check_scalar, column_or_1d


def pdf_energy_score(
    y_true: ArrayLike, y_pred: ArrayLike, reference: ArrayLike | None = None, bins: int = 100
) -> float:
    """Score a regressor on a sample, weighting each row by how common its true value is.

    The range of `reference` is cut into equal-width bins. With D the share of `reference` in a
    true value's bin, a prediction in that bin earns D, and any other earns -D times its distance
    in bins (Bahrami et al., 2024). The score is the total, and higher is better.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        The true and the predicted values.
    reference : array-like, optional
        The whole table's target. By default, `y_true`.
    bins : int, default=100
        The number of bins.
    """
    check_scalar(bins, "bins", (int, np.integer), min_val=1)
    named = {
        "y_true": y_true,
        "y_pred": y_pred,
        "reference": y_true if reference is None else reference,
    }
    true, predicted, whole = (
        column_or_1d(check_array(values, ensure_2d=False, dtype=float, input_name=name))
        for name, values in named.items()
    )
    check_consistent_length(true, predicted)
    edges = np.histogram_bin_edges(whole, bins)
    # Bins go on past the range, so that a wild prediction costs more than a near one.
    true_bin, predicted_bin, whole_bin = (
        np.where(
            values == edges[-1], bins - 1, np.floor((values - edges[0]) / np.ptp(edges) * bins)
        )
        for values in (true, predicted, whole)
    )
    shares = np.bincount(whole_bin.astype(int), minlength=bins + 1) / len(whole)
    weights = shares[true_bin.clip(-1, bins).astype(int)]
    distances = np.abs(predicted_bin - true_bin)
    return float(weights @ np.where(distances == 0, 1, -distances))
