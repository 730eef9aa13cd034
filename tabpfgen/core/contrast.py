"""The contrast energy `log q(x) - log p(x)`, of the chains' density q and the table's p.

It is flat once the chains match the table. Within a cell, its Gaussian part follows from means and
covariances. The rest is minus TabPFN's logit for "real", with real rows and chains as two classes.
Both functions take batches of cells, each standardized, and return a move for every chain.

References
----------
Ansari, Ang and Soh, Refining deep generative models via discriminator gradient flow, ICLR 2021.
"""

import numpy as np
import torch

from tabpfgen._arrays import Floats
from tabpfgen.model._tabpfn import Model
from tabpfgen.model.context import in_batches, rows_in_batch

# Added to each variance, so that a direction which hardly varies does not set the step.
_RIDGE = 0.05
# Real rows, and as many chains, in a cell's context. Many small contexts beat one large one.
CONTEXT_ROWS = 100
# How early long gradients are shortened, and how far steps follow the cell's correlations.
_CLIP, _PRECONDITIONING = 0.1, 0.7


def gaussian_moves(real: Floats, chains: Floats, noise: float) -> Floats:
    """Move the chains' mean and covariance toward the real rows', by what chance cannot explain.

    `noise` is the variance that sampling alone gives the difference of two standardized means.
    """
    width = real.shape[2]
    means = [x.mean(1, keepdims=True) for x in (real, chains)]
    real, chains = real - means[0], chains - means[1]
    covariances = [x.mT @ x / x.shape[1] for x in (real, chains)]
    factor = np.linalg.cholesky((covariances[0] + covariances[1]) / 2 + _RIDGE * np.eye(width))
    whiten = np.linalg.inv(factor).mT
    shift = (means[0] - means[1]) @ whiten
    # James and Stein's shrinkage for the means, and a soft threshold for the eigenvalues.
    shift *= (1 - width * noise / (np.square(shift).sum(2, keepdims=True) + 1e-9)).clip(0)
    excess, axes = np.linalg.eigh(whiten.mT @ (covariances[0] - covariances[1]) @ whiten)
    excess = np.sign(excess) * (np.abs(excess) - np.sqrt(width * noise)).clip(0)
    stretch = whiten @ (axes * excess[:, None]) @ axes.mT / 2
    return (shift + chains @ stretch) @ factor.mT


def tabpfn_moves(model: Model, real: Floats, chains: Floats) -> tuple[Floats, Floats]:
    """Move the chains up TabPFN's logit for "real". Also return its spread in each cell."""
    n = min(real.shape[1], chains.shape[1], CONTEXT_ROWS)
    context = np.concatenate([real[:, :n], chains[:, :n]], axis=1)
    with model.own_modes():
        logits, slopes = _logits(model, context, chains)
    slopes /= np.sqrt(1 + _CLIP * np.square(slopes).mean(2, keepdims=True))
    correlations = context.mT @ context / (2 * n)
    moves = _PRECONDITIONING * slopes @ correlations + (1 - _PRECONDITIONING) * slopes
    return moves, logits.std(0)


@torch.enable_grad()
def _logits(model: Model, context: Floats, chains: Floats) -> tuple[Floats, Floats]:
    """Return the chains' logits and their gradients. The first half of a context is real."""
    (n_cells, n_chains, width), n = chains.shape, context.shape[1] // 2
    seen, queries = (model.put(x).transpose(0, 1) for x in (context, chains))
    is_real = (torch.arange(2 * n, device=model.device) < n)[:, None]
    logits, gradients = queries.new_empty(queries.shape[:2]), torch.empty_like(queries)

    def run(cells: slice) -> None:
        outputs = model.encode_batch(seen[:, cells], is_real.expand_as(seen[:, cells, 0]))
        for start in range(0, n_chains, n_queries):
            part = slice(start, start + n_queries), cells
            rows = queries[part].detach().requires_grad_()
            found = outputs(rows).diff()[..., 0]
            # Queries never see each other, so the sum's gradient is each row's own.
            gradients[part] = torch.autograd.grad(found.sum(), rows)[0]
            logits[part] = found.detach()

    batch_rows = rows_in_batch(model, width)
    n_queries = min(n_chains, batch_rows)
    in_batches(n_cells, max(batch_rows // max(n_queries, n), 1), run)
    return logits.cpu().numpy(), gradients.nan_to_num(0, 0, 0).transpose(0, 1).cpu().numpy()
