"""The generator: every choice about how synthetic rows are made."""

import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_scalar

from tabpfgen._arrays import Ints, seeded
from tabpfgen.generate.source import Settings, Source
from tabpfgen.model._tabpfn import load_model
from tabpfgen.reduce.strata import apportion, at_most
from tabpfgen.table.containers import accept_tables, empty_like, note_columns, read_xy, restore_xy
from tabpfgen.table.labelled import LabelledTable
from tabpfgen.table.target import read_target

# Steps and step size for each method.
_DEFAULTS = {"density": (2, 0.5), "paper": (200, 0.01)}
# The fit reads at most this much of a table, cutting only its largest classes.
_FIT_ROWS = (2000, 20_000)
_FIT_CELLS = 3_000_000


class TabPFGen(BaseEstimator):
    """Generate rows with Langevin chains on the energy of a frozen TabPFN.

    Nothing is trained: the model reads the table as its context. The rows are not private, and a
    fitted generator holds real rows.

    Parameters
    ----------
    model : str or path, default="builtin"
        "builtin"; one of Prior Labs' versions "v2", "v2.5", "v2.6", "v3" and "v3.5", which
        `tabpfn` downloads; or the path of a checkpoint.
    method : {"density", "paper"}, default="density"
        "density" starts chains from a density q fitted to the table. "paper" is the published
        algorithm (Ma et al., arXiv 2406.05216), whose rows stay close to real ones.
    energy : {"auto", "exact", "tilted"}, default="auto"
        "exact" samples `q(x) p(y|x)`. "tilted" samples `q(x|y) p(y|x)`, which helps classifiers
        but exaggerates how the classes differ. "auto" is exact for `sample`, and tilted in the
        balancer and the augmenter. With a target that is not classes, "auto" draws from q alone
        unless `n_steps` is given. Not used by `method="paper"`.
    n_steps : int, optional
        Langevin steps: by default 2, or 200 for "paper". With 0, TabPFN has no say.
    step_size : float, optional
        By default 0.5, or 0.01 for "paper".
    swap_weight : float, default=1.0
        Weight of the swap term in `method="paper"`. With 0, it is the paper's "core" variant.
    column_types : dict, optional
        "numeric", "categorical" or "id" by column name, for columns whose type is not to be
        inferred.
    target_type : {"auto", "classes", "continuous"}, default="auto"
        "auto" reads whole numbers as classes when there are at most 50 different ones.
    device : str or torch.device, default="auto"
        "auto" takes CUDA, then MPS, then the CPU.
    n_jobs : int, optional
        Blocks of chains to run at once. It does not change the rows.
    verbose : bool or "auto", default="auto"
        Whether to show progress. "auto" does on long work in a terminal or notebook.
    random_state : int or RandomState, optional
        Seed of the fit, and of the sequence of `sample` calls after it.

    Attributes
    ----------
    column_types_ : dict
        The type of each column.
    target_type_ : {"classes", "continuous", None}
        How the target was read.
    classes_ : ndarray or None
        The labels, for a target of classes.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "model": [str, os.PathLike],
        "method": [StrOptions(set(_DEFAULTS))],
        "energy": [StrOptions({"auto", "exact", "tilted"})],
        "n_steps": [Interval(Integral, 0, None, closed="left"), None],
        "step_size": [Interval(Real, 0, None, closed="neither"), None],
        "swap_weight": [Interval(Real, 0, None, closed="left")],
        "column_types": [Mapping, None],
        "target_type": [StrOptions({"auto", "classes", "continuous"})],
        "device": [str, torch.device],
        "n_jobs": [Integral, None],
        "verbose": ["verbose", StrOptions({"auto"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        model: str | os.PathLike[str] = "builtin",
        method: str = "density",
        energy: str = "auto",
        n_steps: int | None = None,
        step_size: float | None = None,
        swap_weight: float = 1.0,
        column_types: Mapping[Any, str] | None = None,
        target_type: str = "auto",
        device: str | torch.device = "auto",
        n_jobs: int | None = None,
        verbose: bool | str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.energy = energy
        self.n_steps = n_steps
        self.step_size = step_size
        self.swap_weight = swap_weight
        self.column_types = column_types
        self.target_type = target_type
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Read a table, with classes, a continuous target or none as `y`."""
        self._validate_params()
        table, values = read_xy(X, y)
        if len(table) < 2:
            raise ValueError("X has 1 sample, and new rows cannot be learnt from one. Give more.")
        load_model(self.model, self.device)  # A bad model or device is refused before the work.
        note_columns(self, table)
        self._like, self._rng = (empty_like(X), empty_like(y)), seeded(self.random_state)
        target = read_target(values, len(table), self.target_type)
        rows = at_most(np.clip(_FIT_CELLS // table.shape[1], *_FIT_ROWS), target.codes, self._rng)
        self._table = LabelledTable(table, target, rows, self.column_types)
        self._source = Source(self._table.encoded, self._table.labels, self._settings(), self._rng)
        self.target_type_, self.column_types_ = target.type, self._table.column_types
        self.classes_ = None if target.classes is None else target.classes.to_numpy()
        return self

    def sample(self, n_rows: int, y: Any = None) -> tuple[Any, Any]:
        """Return `n_rows` new rows and their targets, in the containers that `fit` was given.

        The classes keep the table's shares, unless `y` names one class for all rows or one for
        each. Every call gives different rows.
        """
        check_is_fitted(self)
        check_scalar(n_rows, "n_rows", Integral, min_val=0)
        labels = self._choose_labels(n_rows, y)
        drawn = self._source.draw(labels, self._rng, self.n_jobs, self.verbose)
        return restore_xy(*self._table.decode(*drawn, labels, self._rng), self._like)

    def _settings(self) -> Settings:
        n_steps, step_size = _DEFAULTS[self.method]
        # On a quantity's bins, the exact energy weakens relations and the tilted one inflates them.
        if (self.method, self.energy) == ("density", "auto") and self._table.classes is None:
            n_steps = 0
        energy = "exact" if self.energy == "auto" else self.energy
        return Settings(
            model=self.model,
            device=self.device,
            energy="paper" if self.method == "paper" else energy,
            n_steps=n_steps if self.n_steps is None else self.n_steps,
            step_size=self.step_size or step_size,
            swap_weight=self.swap_weight,
        )

    def _choose_labels(self, n_rows: int, y: Any) -> Ints:
        if y is None:
            counts = apportion(n_rows, self._source.labels.shares)
            return self._rng.permutation(np.repeat(np.arange(len(counts)), counts))
        if self._table.classes is None:
            raise ValueError("y can only be chosen when the generator was fitted on classes.")
        wanted = list(y) if pd.api.types.is_list_like(y) else [y] * n_rows
        if len(wanted) != n_rows:
            raise ValueError(f"y must be one class, or {n_rows} of them; got {len(wanted)}.")
        numbers = {label: number for number, label in enumerate(self._table.classes)}
        if unknown := set(wanted) - set(numbers):
            raise ValueError(f"y={unknown.pop()!r} is not among the classes {list(numbers)}.")
        return np.array([numbers[label] for label in wanted], dtype=np.int64)

    def __sklearn_tags__(self) -> Tags:
        return accept_tables(super().__sklearn_tags__())


def clone_generator(
    generator: TabPFGen | None, random_state: int | np.random.RandomState | None
) -> TabPFGen:
    """Return a sampler's own checked copy of its generator, with its seed if it has one."""
    copy = TabPFGen() if generator is None else clone(generator)
    copy._validate_params()
    return copy if random_state is None else copy.set_params(random_state=random_state)
