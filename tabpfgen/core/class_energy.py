"""Energies from TabPFN's logits, for tables of any number of rows, columns and classes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from tabpfgen._arrays import Floats, Ints
from tabpfgen.model._tabpfn import Model
from tabpfgen.model.context import Context
from tabpfgen.reduce.columns import informative_columns
from tabpfgen.reduce.strata import at_most

# Each query attends to every context row, so a longer context slows every step.
CONTEXT_ROWS = 1000
# Chains take turns among views with different rows and orders of columns and classes. That gives
# the output the variety of an ensemble while each chain pays for one member.
_N_VIEWS = 4


@dataclass(frozen=True)
class View:
    """A part of the table that fits the model.

    `slots` gives each class its label in this view. Where the classes outnumber the model's
    labels, the view serves some of them and the others share one label. `log_shift` turns logits
    for the context's class shares into logits for the table's.
    """

    rows: Ints
    columns: Ints
    slots: Ints
    log_shift: Floats


def plan_views(
    x: Floats, labels: Ints, shares: Floats, model: Model, rng: np.random.Generator
) -> tuple[list[View], Ints]:
    """Return the views, and for each class the numbers of the views that serve it."""
    n_classes = len(shares)
    n_groups = 1 if n_classes <= model.max_classes else -(-n_classes // (model.max_classes - 1))
    views: list[View] = []
    serving = np.zeros((n_classes, -(-_N_VIEWS // n_groups)), dtype=np.int64)
    for turn in range(serving.shape[1]):
        for group in np.array_split(rng.permutation(n_classes), n_groups):
            slots = np.full(n_classes, len(group))
            slots[group] = np.arange(len(group))
            serving[group, turn] = len(views)
            views.append(make_view(x, labels, slots, shares, model, rng))
    return views, serving


def make_view(
    x: Floats, labels: Ints, slots: Ints, shares: Floats, model: Model, rng: np.random.Generator
) -> View:
    """Pick as many rows and columns as the model takes."""
    rows = at_most(min(model.max_rows, CONTEXT_ROWS), slots[labels], rng)
    seen = slots[labels[rows]]
    columns = rng.permutation(informative_columns(x[rows], seen, model.max_columns))
    return View(rows, columns, slots, np.log(np.bincount(slots, shares) / np.bincount(seen)))


class Energy:
    """The model's part of the energy of a row with label y.

    It is `-log p(y|x)`, or with `normalized=False` the published `-logit[y]`. Each view's context
    is encoded once, when a chain first needs it.
    """

    def __init__(
        self, model: Model, x: Floats, labels: Ints, views: list[View], normalized: bool
    ) -> None:
        self.model, self.x, self.labels, self.views = model, x, labels, views
        self.normalized = normalized
        self._contexts: dict[int, Context] = {}

    def __call__(
        self, x: Tensor, labels: Ints, routes: Ints, gradient: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Return each row's energy in the view that `routes` names, and the gradients."""
        values, gradients = x.new_zeros(len(x)), torch.zeros_like(x)
        for number, view, chains in self._by_view(routes):
            if number not in self._contexts:
                self._contexts[number] = Context(self.model, *self._real(view))
            cells = self.model.put(chains)[:, None], self.model.put(view.columns)
            of_logits = partial(self._of_logits, log_shift=self.model.put(view.log_shift))
            values[cells[0][:, 0]], gradients[cells] = self._contexts[number].query(
                x[cells], self.model.put(view.slots[labels[chains]]), of_logits, gradient
            )
        # A missing cell has no gradient.
        return values, gradients.masked_fill(x.isnan(), 0)

    def swapped(self, x: Tensor, labels: Ints, routes: Ints) -> tuple[Tensor, Tensor]:
        """Return the real rows' mean energy with the rows `x` as context, once for each row.

        The gradients are those of the sum. Real rows stand in for classes that `x` lacks.
        """
        values, gradients = x.new_zeros(len(x)), torch.zeros_like(x)
        for _, view, chains in self._by_view(routes):
            real_x, real_y = self._real(view)
            cells = self.model.put(chains)[:, None], self.model.put(view.columns)
            y = self.model.put(view.slots[labels[chains]])
            absent = ~torch.isin(real_y, y)
            with torch.enable_grad():
                rows = x[cells].requires_grad_()
                context = torch.cat([rows, real_x[absent]]), torch.cat([y, real_y[absent]])
                logits = self.model.outputs(*context, real_x)
                value = self._of_logits(logits, real_y, self.model.put(view.log_shift)).mean()
                gradients[cells] = torch.autograd.grad(value * len(rows), rows)[0]
            values[cells[0][:, 0]] = value.detach()
        return values, gradients.masked_fill(x.isnan(), 0)

    def _of_logits(self, logits: Tensor, y: Tensor, log_shift: Tensor) -> Tensor:
        if self.normalized:
            logits = (logits + log_shift).log_softmax(1)
        return -logits.gather(1, y[:, None])[:, 0]

    def _by_view(self, routes: Ints) -> list[tuple[int, View, Ints]]:
        """List the views in use with their chains. A view without columns has nothing to say."""
        used = [n for n in np.unique(routes).tolist() if len(self.views[n].columns)]
        return [(n, self.views[n], np.flatnonzero(routes == n)) for n in used]

    def _real(self, view: View) -> tuple[Tensor, Tensor]:
        x, y = self.x[np.ix_(view.rows, view.columns)], view.slots[self.labels[view.rows]]
        return self.model.put(x), self.model.put(y)
