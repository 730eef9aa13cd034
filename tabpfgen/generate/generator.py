"""The generator: every choice about how synthetic rows are made."""

import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_scalar

from tabpfgen._arrays import Ints
from tabpfgen.generate.source import Settings, Source
from tabpfgen.generate.target import Labels, bin_variable, choose_pivot, infer_target_type
from tabpfgen.model._tabpfn import load_model
from tabpfgen.reduce.selection import apportion, select_rows
from tabpfgen.table.codec import Codec, Encoded
from tabpfgen.table.containers import (
    empty_like,
    note_columns,
    read_xy,
    restore_table,
    restore_target,
)

# Steps and step size for each method.
_DEFAULTS = {"density": (2, 0.5), "paper": (200, 0.01)}
# The fit reads at most this much of a table, cutting only its largest classes.
_FIT_ROWS = (2000, 20_000)
_FIT_CELLS = 3_000_000
# The name of a continuous target while it is a column of the table.
_TARGET = "(target)"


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
        balancer and the augmenter. Not used by `method="paper"`.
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
        table, target = read_xy(X, y)
        if len(table) < 2:
            raise ValueError("X has 1 sample, and new rows cannot be learnt from one. Give more.")
        load_model(self.model, self.device)  # A bad model or device is refused before the work.
        note_columns(self, table)
        self._columns, self._like = table.columns, (empty_like(X), empty_like(y))
        seed = self.random_state
        self._rng = np.random.default_rng(
            seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        )
        self.target_type_ = None if target is None else self.target_type
        if target is not None and self.target_type == "auto":
            self.target_type_ = infer_target_type(target)
        self._source = Source(*self._encode(table, target), self._settings(), self._rng)
        self.column_types_ = dict(zip(self._columns, self._codec.kinds, strict=False))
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
        table = self._codec.decode(*drawn, self._rng)
        like_x, like_y = self._like
        X = table.iloc[:, : len(self._columns)].set_axis(self._columns, axis=1)
        if self.target_type_ is None:
            return restore_table(X, like_x), None
        target = table.iloc[:, -1] if self.classes_ is None else self._classes.take(labels)
        return restore_table(X, like_x), restore_target(target.reset_index(drop=True), like_y)

    def _encode(self, table: pd.DataFrame, target: pd.Series | None) -> tuple[Encoded, Labels]:
        """Fit the codec. A continuous target joins the table as its last column."""
        classes, self.classes_ = np.zeros(len(table), dtype=np.int64), None
        declared = dict(self.column_types or {})
        if target is not None and self.target_type_ == "classes":
            classes = pd.factorize(target, sort=True)[0]
            self._classes = target.take(np.unique(classes, return_index=True)[1])
            self.classes_ = self._classes.to_numpy()
        elif target is not None:
            table = pd.concat([table, target.rename(_TARGET)], axis=1)
            declared[_TARGET] = "numeric"
        limit = np.clip(_FIT_CELLS // table.shape[1], *_FIT_ROWS)
        rows = select_rows(classes, limit, self._rng)
        self._codec = Codec(table.take(rows).reset_index(drop=True), declared)
        encoded = self._codec.encode()
        if self.classes_ is not None:
            return encoded, Labels(classes[rows], np.bincount(classes) / len(classes))
        pivot = choose_pivot(encoded) if target is None else self._codec.variable(-1)
        return encoded, bin_variable(encoded, pivot)

    def _settings(self) -> Settings:
        n_steps, step_size = _DEFAULTS[self.method]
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
        if self.classes_ is None:
            raise ValueError("y can only be chosen when the generator was fitted on classes.")
        wanted = list(y) if pd.api.types.is_list_like(y) else [y] * n_rows
        if len(wanted) != n_rows:
            raise ValueError(f"y must be one class, or {n_rows} of them; got {len(wanted)}.")
        numbers = {label: number for number, label in enumerate(self._classes)}
        if unknown := set(wanted) - set(numbers):
            raise ValueError(f"y={unknown.pop()!r} is not among the classes {list(numbers)}.")
        return np.array([numbers[label] for label in wanted], dtype=np.int64)

    def __sklearn_tags__(self) -> Tags:
        return accept_tables(super().__sklearn_tags__())


def accept_tables(tags: Tags) -> Tags:
    """Declare that an estimator takes text, categories, missing cells and sparse matrices."""
    inputs = tags.input_tags
    inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
    return tags
