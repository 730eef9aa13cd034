"""The generator: every choice about how synthetic rows are made."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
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
from tabpfgen._progress import progress_bar
from tabpfgen.core.blocks import BLOCK_ROWS, Request, run_blocks
from tabpfgen.core.class_energy import CONTEXT_ROWS
from tabpfgen.core.flow import N_STEPS, STEP_SIZE, Steps
from tabpfgen.core.labels import label_batches
from tabpfgen.core.private_rows import PrivateSource
from tabpfgen.core.redraw import complete_rows, make_histories, redraw_invalid
from tabpfgen.core.training_rows import Settings, Source
from tabpfgen.model._tabpfn import load_model
from tabpfgen.privacy.calibration import MAX_SMOOTHING, Protection, calibrate
from tabpfgen.privacy.people import People
from tabpfgen.privacy.reading import Reading
from tabpfgen.privacy.schema import Schema
from tabpfgen.table.constraints import Constraint
from tabpfgen.table.containers import accept_tables, empty_like, note_columns, read_xy, restore_xy
from tabpfgen.table.limits import check_request
from tabpfgen.table.owners import Owners

# Steps and step size for each method.
_DEFAULTS = {"private": (N_STEPS, STEP_SIZE), "density": (2, 0.5), "paper": (200, 0.01)}
_UNUSED = {
    "private": ("swap_weight",),
    "density": ("swap_weight", "order_by", "min_count", "smoothing"),
    "paper": ("energy", "person", "order_by", "min_count", "smoothing"),
}
_BATCH_CELLS = 1_500_000


class TabPFGen(BaseEstimator):
    """Generate rows for a table, with a frozen TabPFN that reads it as its context.

    By default the rows are private, by measurement and not in the sense of differential privacy.
    The fitted generator itself holds real rows.

    Parameters
    ----------
    model : str or path, default="builtin"
        "builtin"; one of Prior Labs' versions "v2", "v2.5", "v2.6", "v3" and "v3.5", which
        `tabpfn` downloads; or the path of a checkpoint.
    method : {"auto", "private", "density", "paper"}, default="auto"
        "private" proposes columns one after another, moves the rows down the contrast energy and
        draws their target from p(y|x). "density" runs Langevin chains on the class energy, from a
        mixture q fitted to the table, and is not private.
        "paper" is the published algorithm (Ma et al., arXiv 2406.05216), whose rows stay close to
        real ones. "auto" is "density" in the balancer and the augmenter and with the tilted
        energy, and otherwise "private".
    energy : {"auto", "exact", "tilted"}, default="auto"
        For "density". "exact" samples `q(x) p(y|x)`. "tilted" samples `q(x|y) p(y|x)` and takes
        the noise out of the targets, which helps a model to learn but exaggerates relations.
        "auto" is exact for `sample`, and tilted in the balancer and the augmenter.
    n_steps : int, optional
        The chains' steps. By default "private" takes up to 4, "density" 2 and "paper" 200.
        "private" takes fewer than asked where more would leak. 0 is the quick mode, in which no
        chain runs and TabPFN takes no part.
    step_size : float, optional
        Of a step along TabPFN's gradient: by default 0.15, 0.5 and 0.01 for those methods.
    swap_weight : float, default=1.0
        Weight of the swap term in `method="paper"`. With 0, it is the paper's "core" variant.
    column_types : dict, optional
        "numeric", "categorical" or "id" by column name, for columns whose type is not to be
        inferred.
    target_type : {"auto", "classes", "continuous"}, default="auto"
        "auto" reads whole numbers as classes when there are at most 50 different ones.
    constraints : list of Between, Below, Together, Formula, Lookup and NotApplicable, optional
        Rules for every new row. Real rows that break one are not learnt from.
    rules : "auto" or None, default="auto"
        "auto" finds the rules that the table obeys, and new rows obey them too.
    person : "auto", column name, list of column names or None, default="auto"
        What says whose row it is; with "private", a level of the index counts as a column. "auto"
        finds it from the content, and None means that everyone has one row.
    order_by : "auto", column name or None, default="auto"
        With "private", the column that orders a person's rows into a history, in which each row
        follows from those before it. "auto" finds it, and None leaves the rows without an order.
    min_count : int, default=5
        With "private", no category, class or extreme value is given out that fewer people hold.
    smoothing : float, default=1.0
        The least smoothing that "private" tries, up to 32. More leaks less, and keeps less detail.
    device : str or torch.device, default="auto"
        "auto" takes CUDA, then MPS, then the CPU.
    n_jobs : int, optional
        Blocks of rows to run at once, in threads or on joblib's active backend. It does not change
        the rows.
    verbose : bool or "auto", default="auto"
        Whether to show progress. "auto" does on long work in a terminal or notebook.
    random_state : int or RandomState, optional
        Seed of the fit, and of the sequence of `sample` calls after it.

    Attributes
    ----------
    method_ : str
        The method that was used.
    n_steps_ : int
        The most steps that a chain takes.
    smoothing_ : float or None
        The smoothing that "private" settled on.
    leak_ : dict or None
        What each of four attacks on "private" rows is expected to gain over chance.
    people_ : People or None
        Whom "private" found: `basis`, `columns`, `n_people` and `n_rows`. `str` gives one line.
    order_by_ : column name or None
        The column that orders each person's rows.
    column_treatments_ : dict or None
        What "private" does with each column, in a few words.
    rules_ : list
        The rules that were found, which can be passed back as `constraints`.
    column_types_ : dict
        The type of each column.
    target_type_ : {"classes", "continuous", None}
        How the target was read.
    classes_ : ndarray or None
        The labels, for a target of classes.

    References
    ----------
    Ma, Dankar, Stein, Yu and Caterini, TabPFGen: tabular data generation with TabPFN, arXiv
    2406.05216.

    Ansari, Ang and Soh, Refining deep generative models via discriminator gradient flow, ICLR 2021.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> X_new, y_new = TabPFGen(random_state=0).fit(X, y).sample(20, y=1)
    >>> X_new.shape, set(y_new.tolist())
    ((20, 13), {1})
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "model": [str, os.PathLike],
        "method": [StrOptions({"auto", *_DEFAULTS})],
        "energy": [StrOptions({"auto", "exact", "tilted"})],
        "n_steps": [Interval(Integral, 0, None, closed="left"), None],
        "step_size": [Interval(Real, 0, None, closed="neither"), None],
        "swap_weight": [Interval(Real, 0, None, closed="left")],
        "column_types": [Mapping, None],
        "target_type": [StrOptions({"auto", "classes", "continuous"})],
        "constraints": [list, tuple, None],
        "rules": [StrOptions({"auto"}), None, "boolean"],
        "person": [Hashable, list],
        "order_by": [Hashable],
        "min_count": [Interval(Integral, 1, None, closed="left")],
        "smoothing": [Interval(Real, 1, MAX_SMOOTHING, closed="both")],
        "device": [str, torch.device],
        "n_jobs": [Integral, None],
        "verbose": ["verbose", StrOptions({"auto"})],
        "random_state": ["random_state"],
    }
    # In a child table, the columns of its parent. `replace_tables` sets them before the fit.
    _inherited: Sequence[Hashable] = ()

    def __init__(
        self,
        *,
        model: str | os.PathLike[str] = "builtin",
        method: str = "auto",
        energy: str = "auto",
        n_steps: int | None = None,
        step_size: float | None = None,
        swap_weight: float = 1.0,
        column_types: Mapping[Any, str] | None = None,
        target_type: str = "auto",
        constraints: Sequence[Constraint] | None = None,
        rules: str | None = "auto",
        person: Hashable | list[Hashable] = "auto",
        order_by: Hashable = "auto",
        min_count: int = 5,
        smoothing: float = 1.0,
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
        self.constraints = constraints
        self.rules = rules
        self.person = person
        self.order_by = order_by
        self.min_count = min_count
        self.smoothing = smoothing
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, n_rows: int | None = None) -> Self:
        """Read a table, with classes, a continuous target or none as `y`.

        More private rows tell an attacker more. If you will give out more than the table has,
        pass their number as `n_rows`, and the model is smoothed for that many.
        """
        self._validate_params()
        check_request(n_rows or 0, "n_rows")
        table, values = read_xy(X, y)
        method = self._choose_method()
        self._warn_unused(method)
        if len(table) < 2:
            raise ValueError("X has 1 sample, and new rows cannot be learnt from one. Give more.")
        load_model(self.model, self.device)  # A bad model or device is refused before the work.
        note_columns(self, table)
        self._like, self._rng = (empty_like(X), empty_like(y)), seeded(self.random_state)
        schema = Schema(
            self.column_types or {},
            self.target_type,
            list(self.constraints or ()),
            bool(self.rules),
            self.person,
            self.min_count,
            self.order_by,
            self._inherited,
        )
        self._source: Source | PrivateSource
        self._reading: Reading | None = None
        self.people_: People | None = None
        self.column_treatments_: dict[Hashable, str] | None = None
        self.smoothing_: float | None = None
        self.leak_: dict[str, float] | None = None
        if method == "private":
            index = X.index if isinstance(X, pd.DataFrame) else None
            self._table, self._reading = schema.read_private(table, index, values, self._rng)
            self._source = self._calibrate((n_rows or 0) / len(table))
            self.people_ = self._reading.people
            self.column_treatments_ = self._reading.treatments(self._table)
        else:
            self._table = schema.read(table, values, self._rng)
            self._source = Source(self._table, self._settings(method), self._rng)
            self.n_steps_ = self._source.settings.n_steps
        clock = self._table.clock
        self.order_by_ = None if clock is None else self._table.columns[clock]
        labelled = () if self._reading is None else self._reading.relabelled
        self.column_types_ = {
            name: "id" if name in labelled else self._table.column_types[name] for name in table
        }
        classes, self.rules_ = self._table.classes, self._table.rules
        self.method_, self.target_type_ = method, self._table.target_type
        self.classes_ = None if classes is None else classes.to_numpy()
        return self

    def _calibrate(self, release: float) -> PrivateSource:
        steps = Steps((self.model, self.device), *self._steps("private"), self.n_steps is None)
        protection = Protection(self.min_count, self.smoothing, release)
        with progress_bar(self.verbose, desc="Fitting", unit=" stages") as bar:
            source, leak = calibrate(self._table, steps, protection, self._rng, bar.update)
        self.smoothing_, self.leak_ = source.smoothing.local, leak._asdict()
        self.n_steps_ = source.steps.count
        if self.n_steps_ < (self.n_steps or bool(self.step_size)):
            warnings.warn(
                f"The chains take {self.n_steps_} steps on this table: more would leak, or it has "
                "too few people or no numbers to move.",
                stacklevel=3,
            )
        return source

    def sample(
        self, n_rows: int | None = None, y: Any = None, where: Any = None
    ) -> tuple[Any, Any]:
        """Return `n_rows` new rows and their targets, in the containers that `fit` was given.

        The classes keep the table's shares, unless `y` names one class for all rows or one for
        each. `where` maps columns to a value, a list of values, a `slice(low, high)` that includes
        both ends, or None for a missing cell; the other columns, and the classes, follow from
        those. Every call gives different rows, of different people. A person's rows follow one
        another, unless `y` names a class for each row. They are a history, if the table has an
        order, unless `y` or `where` sets something that changes in its course.

        With a DataFrame as `where`, each of its rows gets one new row, which has those cells.
        """
        (rows,) = self._sample(n_rows, y, where, is_split=False)
        return rows

    def sample_batches(
        self, n_rows: int | None = None, y: Any = None, where: Any = None
    ) -> Iterator[tuple[Any, Any]]:
        """Yield as many rows of each class as `sample` returns, in batches of bounded memory."""
        return self._sample(n_rows, y, where, is_split=True)

    def _sample(self, n_rows: Any, y: Any, where: Any, is_split: bool) -> Iterator[tuple[Any, Any]]:
        check_is_fitted(self)
        if where is not None and not isinstance(where, Mapping | pd.DataFrame):
            raise ValueError(f"where must be a dict of columns and values; got {where!r}.")
        if isinstance(where, pd.DataFrame):
            if n_rows not in (None, len(where)):
                raise ValueError(f"n_rows is {n_rows}, but where has {len(where)}. Leave it out.")
            n_rows, is_split = len(where), False
        check_scalar(n_rows, "n_rows", Integral, min_val=0)
        check_request(n_rows, "n_rows")
        table, source, rng = self._table, self._source, self._rng
        batch_rows = BLOCK_ROWS * max(_BATCH_CELLS // (BLOCK_ROWS * (len(table.columns) + 10)), 1)
        batches = label_batches(
            n_rows, y, table.classes, source.shares, batch_rows if is_split else n_rows, rng
        )
        conditions, is_listed = None, pd.api.types.is_list_like(y)
        where = where if where is not None and len(where.keys()) else None
        if isinstance(source, PrivateSource) and self._reading is not None:
            in_order = self._reading.is_history(table, y, where)
            source = source.keeping(() if where is None else where, in_order, rng)
            table = source.table
            if isinstance(where, pd.DataFrame):
                completer = partial(source.completer, keep_labels=y is not None, rng=rng)
                keys = self._reading.people.columns
                yield self._restore(
                    *complete_rows(where, next(batches), completer, table, keys, rng)
                )
                return
            if where is not None:
                self._reading.refuse_labels(where, "where cannot set it")
                conditions = table.conditions(where)
        elif where is not None:
            raise ValueError(f"where needs method='private', not {self.method_!r}.")
        request = Request(n_rows, y is not None, conditions)

        def checked(labels: Ints) -> Ints:
            if conditions is not None and y is not None:
                table.refuse_clashes(conditions, labels)
            return labels

        batches = map(checked, chain([next(batches)], batches))
        with progress_bar(self.verbose, total=n_rows, unit="row") as progress:
            if isinstance(source, PrivateSource) and table.clock is not None and n_rows:
                makers = source.makers_for_people(request, rng)
                dealt = ((labels, source.deal(labels, rng)) for labels in batches)
                for own in dealt if is_listed else source.deal.whole(batches, n_rows, rng):
                    yield self._restore(*make_histories(*own, makers, table, conditions, rng))
                    progress.update(len(own[0]))
                return
            make, remake = source.makers(request, rng)
            # The swap term makes each block a context: it must fit the model, and mix the classes.
            size = CONTEXT_ROWS if self.method_ == "paper" else BLOCK_ROWS
            for labels in batches:
                rows = run_blocks(make, labels, table.encoded, size, rng, self.n_jobs, progress)
                if table.constraints or conditions is not None:
                    rows = redraw_invalid(rows, remake, table, table.constraints, conditions, rng)
                if table.owners.repeat and not is_listed:
                    rows = rows.take(Owners(rows.people).in_turn)
                people = Owners(rows.people) if table.owners.repeat else None
                cells = table.cells(rows.quantiles, rows.codes, rng, conditions, people)
                yield self._restore(cells, rows.labels)

    def _restore(self, cells: pd.DataFrame, labels: Ints) -> tuple[Any, Any]:
        """Return new rows as X and y, in the caller's containers."""
        new = self._table.split(cells, labels)
        if self._reading is not None:
            new = self._reading.restore_index(*new)
        return restore_xy(*new, self._like)

    def _choose_method(self) -> str:
        if (self.method, self.energy) == ("private", "tilted"):
            raise ValueError(
                "energy='tilted' exaggerates relations, and its rows are not private. Leave it "
                "out, or choose method='density' if that is wanted."
            )
        if self.method != "auto":
            return self.method
        return "density" if self.energy == "tilted" else "private"

    def _warn_unused(self, method: str) -> None:
        defaults = TabPFGen().get_params()
        for name in _UNUSED[method]:
            if getattr(self, name) != defaults[name]:
                warnings.warn(f"{name} has no effect with method={method!r}.", stacklevel=3)

    def _steps(self, method: str) -> tuple[int, float]:
        n_steps, step_size = _DEFAULTS[method]
        return n_steps if self.n_steps is None else self.n_steps, self.step_size or step_size

    def _settings(self, method: str) -> Settings:
        n_steps, step_size = self._steps(method)
        # On a quantity's bins the energy weakens relations, and the teacher's mean needs no chain.
        is_plain = method == "density" and self.energy != "exact" and self.n_steps is None
        if is_plain and self._table.classes is None:
            n_steps = 0
        energy = "exact" if self.energy == "auto" else self.energy
        return Settings(
            model=self.model,
            device=self.device,
            energy="paper" if method == "paper" else energy,
            n_steps=n_steps,
            step_size=step_size,
            swap_weight=self.swap_weight,
            is_quick=self.n_steps == 0,
            may_distil=self.n_steps is None and self.step_size is None,
        )

    def __sklearn_tags__(self) -> Tags:
        return accept_tables(super().__sklearn_tags__())


def clone_generator(
    generator: TabPFGen | None, random_state: int | np.random.RandomState | None
) -> TabPFGen:
    """Return a sampler's own checked copy of its generator, with its seed if it has one."""
    copy = TabPFGen() if generator is None else clone(generator)
    copy._validate_params()
    return copy if random_state is None else copy.set_params(random_state=random_state)
