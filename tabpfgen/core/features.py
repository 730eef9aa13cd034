"""Rows as TabPFN sees them: every variable as the normal score of its middle rank."""

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from tabpfgen._arrays import Floats, Ints
from tabpfgen.proposals.rows import Rows, to_scores
from tabpfgen.table.labelled import LabelledTable

_MAX_KNOTS = 2000
# Weight, in rows, of the table's class shares when a category's own shares are estimated.
_PRIOR_ROWS = 20


class Features:
    """Maps a chain's scores and codes to the model's input, numeric variables first.

    All scores that decode to one tied value map to one input, so the model teachers the row that
    will be written. `real` holds the table's own rows, in which the variable `hidden` is made
    constant so that no context takes it.
    """

    def __init__(self, labelled: LabelledTable, hidden: int | None) -> None:
        self.table = table = labelled.encoded
        labels = labelled.labels.of_rows
        scores = ndtri(table.middles())
        scores[table.high - table.low == 1] = np.nan
        n_knots = min(len(labels), _MAX_KNOTS)
        self.knots = np.zeros((n_knots, scores.shape[1]), dtype=np.float32)
        for j, column in enumerate(scores.T):
            ordered = np.sort(column[~np.isnan(column)])
            self.knots[:, j] = ordered[
                ((np.arange(n_knots) + 0.5) * len(ordered) / n_knots).astype(int)
            ]
        self.levels = np.zeros((table.codes.max(initial=0) + 1, table.codes.shape[1]), np.float32)
        for j, codes in enumerate(table.codes.T):
            self.levels[: codes.max() + 1, j] = _level_scores(
                codes, labels, labelled.owners.holders(codes)
            )
        discrete = np.take_along_axis(self.levels, table.codes, axis=0)
        self.real = np.hstack([scores, discrete], dtype=np.float32)
        if hidden is not None:
            self.real[:, hidden] = 0

    def __call__(self, scores: Tensor, codes: Ints) -> Tensor:
        """Return the model's input for these rows, on the device of `scores`."""
        knots = torch.from_numpy(self.knots).to(scores)
        places = (torch.special.ndtr(scores) * len(knots) - 0.5).clamp(0, len(knots) - 1)
        left = places.nan_to_num().long().clamp(max=len(knots) - 2)
        numeric = knots.gather(0, left).lerp(knots.gather(0, left + 1), places - left)
        missing = torch.from_numpy(self.table.missing(codes)).to(scores.device)
        numeric = numeric.masked_fill(missing, torch.nan)
        discrete = torch.from_numpy(np.take_along_axis(self.levels, codes, axis=0)).to(scores)
        return torch.cat([numeric, discrete], dim=1)

    def of(self, rows: Rows) -> Floats:
        """Return the model's input for new rows."""
        scores = torch.from_numpy(to_scores(rows.quantiles).astype(np.float32))
        return self(scores, rows.codes).numpy()


def _level_scores(codes: Ints, labels: Ints, people: Ints) -> Floats:
    """Order categories along the main direction in which their class shares differ."""
    counts = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    sizes, shares = counts.sum(1), counts.sum(0) / len(labels)
    excess = (counts - sizes[:, None] * shares) / (sizes[:, None] + _PRIOR_ROWS) / np.sqrt(shares)
    # The order of categories that few people hold would only restate their labels.
    excess[(people < 5) & (len(sizes) > 2)] = 0
    direction = np.linalg.svd(excess * np.sqrt(sizes[:, None]), full_matrices=False)[2][0]
    order = np.argsort(excess @ direction, kind="stable")
    scores = np.empty(len(sizes))
    scores[order] = ndtri((sizes[order].cumsum() - sizes[order] / 2) / len(labels))
    return scores
