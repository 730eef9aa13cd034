"""Draw Langevin chains descending TabPFN's energy, for two columns and each of three classes.

The table is Forina et al.'s wines. The chains start from one Gaussian q(x) that knows nothing of
the classes, and sample q(x) p(y|x). To show every step, this uses the package's inner parts.
"""

from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from torch.nn.functional import cross_entropy

from tabpfgen.core.langevin import adjusted_langevin
from tabpfgen.model._tabpfn import load_model
from tabpfgen.model.context import Context

COLUMNS, N_CHAINS, N_STEPS, N_PATHS = ["alcohol", "flavanoids"], 60, 60, 5

wine, model, rng = load_wine(as_frame=True), load_model("builtin", "cpu"), np.random.default_rng(0)
x, y = model.put(scale(wine.data[COLUMNS])), model.put(wine.target.to_numpy(copy=True))
context, ticks = Context(model, x, y), torch.linspace(-3, 3, 50)
grid = torch.cartesian_prod(ticks, ticks)


def energy(rows: torch.Tensor, label: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return -log p(label|row) for each row, and its gradient."""
    labels = torch.full((len(rows),), label)
    return context.query(rows, labels, partial(cross_entropy, reduction="none"), gradient=True)


figure, mean_energies = Figure((10, 3.7), layout="constrained"), []
for label, axes in enumerate(figure.subplots(1, 3, sharey=True)):
    potential, steps = partial(energy, label=label), [model.put(rng.normal(size=(N_CHAINS, 2)))]
    for _ in range(N_STEPS):
        steps.append(adjusted_langevin(steps[-1], potential, n_steps=1, step_size=0.06, rng=rng))
    paths = torch.stack(steps, dim=1)
    energies = potential(paths.reshape(-1, 2))[0].reshape(N_CHAINS, -1)
    mean_energies.append(energies.mean(0)[[0, -1]].tolist())

    total = (potential(grid)[0] + grid.square().sum(1) / 2).reshape(len(ticks), -1)
    axes.contourf(ticks, ticks, total.T, levels=14, cmap="Blues", alpha=0.75)
    # The chains that fell farthest are followed until TabPFN first finds their class likely.
    shown = (energies[:, -1] - energies[:, 0]).argsort()[:N_PATHS]
    for chain in shown:
        arrival = (energies[chain] < 0.2).int().argmax()
        axes.plot(*paths[chain, : arrival + 1].T, color="C1", linewidth=1.2)
    axes.scatter(*x[y == label].T, 9, "black", label="real rows of the class")
    axes.scatter(
        *paths[shown, 0].T, 28, "white", edgecolors="C1", zorder=3, label="a chain's start"
    )
    axes.scatter(*steps[-1].T, 12, "C3", zorder=3, label="synthetic rows")
    axes.set(title=f"cultivar {label + 1}", xlabel=COLUMNS[0], xlim=(-3, 3), ylim=(-3, 3))

figure.axes[0].set_ylabel(COLUMNS[1])
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
figure.savefig("chains.png", dpi=90)
print("Mean energy of each class, at the start and the end:", np.round(mean_energies, 2), sep="\n")
