"""The transformer that fills missing cells."""

import os
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted, check_scalar

from tabpfgen._arrays import Bools, Ints, seeded
from tabpfgen.impute.filler import Filler
from tabpfgen.table.containers import (
    accept_tables,
    check_columns,
    note_columns,
    read_xy,
    restore_rows,
)
from tabpfgen.table.filling import Cells
from tabpfgen.table.kinds import infer_kinds
from tabpfgen.table.limits import check_request
from tabpfgen.table.rules.columns import Columns
from tabpfgen.table.rules.mending import Mender

# The fit reads this much of a table, and more rows where those have few cells of a column.
_FIT_CELLS, _FIT_ROWS, _KNOWN_ROWS = 1_000_000, (2000, 20_000), 1000
_DRAW_CELLS = 2_000_000


class UnfilledWarning(UserWarning):
    """A column's missing cells were left, as they do not apply or cannot be learnt."""


class TabPFGenImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill missing numbers, dates and categories from the rest of their rows.

    `transform` gives the best guess, and `sample` gives draws for multiple imputation. Known cells
    never change. The fitted imputer holds real rows.

    Parameters
    ----------
    column_types : dict, optional
        As in `TabPFGen`.
    rules : "auto" or None, default="auto"
        "auto" finds formulas and orders, which filled cells keep, and leaves the cells that do not
        apply, such as a living patient's date of death.
    model : str or path, default="builtin"
        The TabPFN that helps with the categories of short tables, as in `TabPFGen`.
    device : str or torch.device, default="auto"
        Where that model runs.
    verbose : bool or "auto", default="auto"
        Whether to show progress. "auto" does on long work in a terminal or notebook.
    random_state : int or RandomState, optional
        Seed of the fit, and of the sequence of `sample` calls after it.

    Attributes
    ----------
    column_types_ : dict
        The type of each column.
    rules_ : list
        The rules that were found.
    unfilled_ : list
        The columns that are left as they are: ids, and those with no known cell.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "column_types": [Mapping, None],
        "rules": [StrOptions({"auto"}), None, "boolean"],
        "model": [str, os.PathLike],
        "device": "no_validation",
        "verbose": ["verbose", StrOptions({"auto"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        column_types: Mapping[Any, str] | None = None,
        rules: str | None = "auto",
        model: str | os.PathLike[str] = "builtin",
        device: Any = "auto",
        verbose: bool | str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.column_types = column_types
        self.rules = rules
        self.model = model
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the known cells. `y` is ignored, as new rows will not have one."""
        self._validate_params()
        table, model = read_xy(X, None)[0], (self.model, self.device)
        if model != ("builtin", "auto"):
            from tabpfgen.model._tabpfn import load_model

            load_model(*model)  # A bad model or device is refused before the work.
        note_columns(self, table)
        self._rng = rng = seeded(self.random_state)
        table = table.take(_rows_to_fit(table.notna().to_numpy(), rng)).reset_index(drop=True)
        kinds = infer_kinds(table, self.column_types)
        self._cells = cells = Cells(table, kinds)
        self._filler = None
        if len(cells.modelled):
            x = cells.read(table)
            self._filler = Filler(x, cells.is_category, cells.flags, model, self.verbose, rng)
        self._mender = Mender(Columns(table, kinds), finds_rules=bool(self.rules))
        self.rules_ = self._mender.rules
        self.column_types_ = dict(zip(table.columns, kinds, strict=True))
        self.unfilled_ = table.columns[cells.unfilled].tolist()
        return self

    def transform(self, X: Any) -> Any:
        """Return X with the likeliest category, or the expected number, in each missing cell."""
        return restore_rows(X, self._fill(self._read(X), None))

    def sample(self, X: Any, n_draws: int = 5) -> list[Any]:
        """Return copies of X whose missing cells are drawn at random. Every call gives others."""
        check_scalar(n_draws, "n_draws", Integral, min_val=1)
        table = self._read(X)
        check_request(int(n_draws) * len(table), "n_draws")
        draws = list[Any]()
        while len(draws) < n_draws:
            n_copies = min(n_draws - len(draws), max(_DRAW_CELLS // table.size, 1))
            copies = pd.concat([table] * n_copies, ignore_index=True)
            filled = self._fill(copies, self._rng)
            starts = range(0, len(filled), len(table))
            draws += [restore_rows(X, filled[start : start + len(table)]) for start in starts]
        return draws

    def _read(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = read_xy(X, None)[0]
        check_columns(self, table, self._cells.table.columns)
        if left := [j for j in self._cells.unfilled if table.iloc[:, j].isna().any()]:
            warnings.warn(
                f"Cells of {', '.join(map(repr, table.columns[left].tolist()))} were left missing: "
                "an id, or a column that was empty in the fit, cannot be learnt.",
                UnfilledWarning,
                stacklevel=3,
            )
        return self._mender.deduce(table)

    def _fill(self, table: pd.DataFrame, rng: np.random.Generator | None) -> pd.DataFrame:
        x = self._cells.read(table)
        filled = self._cells.write(table, x if self._filler is None else self._filler.fill(x, rng))
        if not self.rules_:
            return filled
        mended = self._mender.mend(table, filled)
        if left := table.columns[(mended.count() < filled.count()).to_numpy()].tolist():
            warnings.warn(
                f"Cells of {', '.join(map(repr, left))} were left missing where they do not apply. "
                "See rules_, or pass rules=None to fill them.",
                UnfilledWarning,
                stacklevel=3,
            )
        return mended

    def __sklearn_tags__(self) -> Tags:
        tags = accept_tables(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _rows_to_fit(known: Bools, rng: np.random.Generator) -> Ints:
    order = rng.permutation(len(known))
    chosen = np.arange(len(known)) < np.clip(_FIT_CELLS // known.shape[1], *_FIT_ROWS)
    for j in np.flatnonzero(known[order[chosen]].sum(0) < _KNOWN_ROWS):
        chosen[np.flatnonzero(known[order, j])[:_KNOWN_ROWS]] = True
    return np.sort(order[chosen])
