"""The samplers that add synthetic rows to the real ones."""

from collections.abc import Callable, Mapping
from itertools import count
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.utils import check_sampling_strategy
from sklearn.utils._param_validation import Interval, StrOptions

from tabpfgen.generator import TabPFGen, clone_generator
from tabpfgen.samplers.generating import GeneratingSampler
from tabpfgen.samplers.ranges import confine, number_ranges, plan_ranges
from tabpfgen.table.containers import stack
from tabpfgen.table.labelled import with_target
from tabpfgen.table.limits import check_request
from tabpfgen.table.target import Target, is_quantity, is_whole, read_target, refuse_false_classes

_AUTO_ROWS = 5000
_MAX_AUTO_RATIO = 10
_STRATEGY = "The sampling strategy"


class _AddingSampler(GeneratingSampler):
    """Returns the real rows unchanged, then synthetic ones."""

    def _fit_resample(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        X_new, y_new = self._generate(X, y)
        self.synthetic_mask_ = np.arange(len(X) + len(X_new)) >= len(X)
        return stack(X, X_new), None if y is None else stack(y, y_new)

    def _fit_for_training(self, X: pd.DataFrame, y: pd.Series | None, **options: Any) -> None:
        """Fit `generator_`, with the energy that serves a student if there is a target."""
        generator = self._new_generator("density").set_params(**options)
        if (
            generator.energy == "auto"
            and generator.method == "density"
            and read_target(y, len(X), generator.target_type).type is not None
        ):
            generator.set_params(energy="tilted")
        generator.fit(X, y)


# SMOTEENN and SMOTETomek take only instances of SMOTE. None of its method is used.
class TabPFGenBalancer(_AddingSampler, SMOTE):
    """Balance classes with synthetic rows: a drop-in for `SMOTE`, `SMOTENC` and `SMOTEN`.

    With a continuous target it adds rows where that is rare, as SMOGN does.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn. A float is the wanted ratio of minority to majority, for two
        classes. A string names the classes to raise to the majority's count: "minority",
        "not minority", "not majority" (which is "auto") or "all". A dict, or a function of y that
        returns one, gives the wanted count of each class that it lists.

        For a continuous target, the rare ranges are its outer tenths, where those are thin. A
        string raises each to half of the other rows, and a float to that ratio. A dict gives the
        wanted count of each range `(low, high)`, in which None is no bound.
    generator : TabPFGen, optional
        How to generate. It is cloned. A target that looks like an id, or has a class in two
        spellings, is refused unless the generator has `target_type="classes"`.
    random_state : int or RandomState, optional
        If given, it replaces the generator's.

    Attributes
    ----------
    sampling_strategy_ : dict
        The number of rows added to each class or range.
    target_type_ : {"classes", "continuous"}
        How the target was read.
    synthetic_mask_ : ndarray of bool
        True for the output's synthetic rows.
    generator_ : TabPFGen
        The fitted generator.

    References
    ----------
    Ma, Dankar, Stein, Yu and Caterini, TabPFGen: tabular data generation with TabPFN, arXiv
    2406.05216.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> X_out, y_out = TabPFGenBalancer(random_state=0).fit_resample(X, y)
    >>> np.bincount(y_out).tolist()
    [71, 71, 71]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseOverSampler._parameter_constraints,
        **_AddingSampler._parameter_constraints,
    }

    def __init__(
        self,
        *,
        sampling_strategy: float | str | Mapping[Any, int] | Callable[..., Any] = "auto",
        generator: TabPFGen | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.generator = generator
        self.random_state = random_state

    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        if target is None:
            raise ValueError("Balancing requires y to be passed, but the target y is None.")
        if pd.api.types.infer_dtype(target) in ("mixed", "mixed-integer"):
            raise ValueError("The target mixes types of labels. Make them all text or all numbers.")
        declared = clone_generator(self.generator, None).target_type
        self.target_type_ = "continuous" if is_quantity(target, declared) else "classes"
        if self.target_type_ == "continuous":
            read_target(target, len(target), "continuous")
            self.sampling_strategy_ = plan_ranges(target, self.sampling_strategy)
            if not self.sampling_strategy_:
                raise ValueError(
                    "Unknown label type: continuous, with no rare range. The target has "
                    f"{target.nunique():,} different values, spread evenly. Balancing needs "
                    "classes, or ranges named in sampling_strategy. If the values are classes, "
                    "set target_type to 'classes'."
                )
            check_request(sum(self.sampling_strategy_.values()), _STRATEGY)
            return
        if not is_whole(target):
            raise ValueError("Unknown label type: continuous. Name the classes, or number them.")
        if declared != "classes":
            refuse_false_classes(target)
        if isinstance(self.sampling_strategy, Mapping):
            if any(isinstance(key, tuple) for key in set(self.sampling_strategy) - set(target)):
                raise ValueError(
                    "sampling_strategy names a range, but the target is read as classes. If it is "
                    "a quantity, set target_type to 'continuous'."
                )
            # imbalanced-learn's own sums would overflow.
            check_request(sum(self.sampling_strategy.values()) - len(target), _STRATEGY)
        self.sampling_strategy_ = check_sampling_strategy(
            self.sampling_strategy, np.asarray(target), self._sampling_type
        )
        check_request(sum(self.sampling_strategy_.values()), _STRATEGY)

    def _fit_generator(self, X: pd.DataFrame, y: pd.Series) -> tuple[int, Any]:
        added: dict[Any, int] = self.sampling_strategy_
        if self.target_type_ == "classes":
            self._fit_for_training(X, y, target_type="classes")
        else:
            # The ranges are the classes, and the quantity is one more column.
            whole = with_target(X, Target(y, "continuous", np.zeros(len(y), dtype=int)))
            if not any(isinstance(name, str) for name in X.columns):
                # scikit-learn refuses column names of mixed types.
                whole.columns = [*X.columns, next(n for n in count() if n not in set(X.columns))]
            types = clone_generator(self.generator, None).column_types or {}
            self._fit_for_training(
                whole,
                pd.Series(number_ranges(y, list(added))),
                target_type="classes",
                column_types={**types, whole.columns[-1]: "numeric"},
            )
            added = dict(enumerate(added.values(), 1))
        wanted = [label for label, n_rows in added.items() for _ in range(n_rows)]
        return len(wanted), wanted

    def _finish(self, X_new: Any, y_new: Any, X: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, Any]:
        if self.target_type_ == "classes":
            return X_new, y_new
        values = confine(X_new.iloc[:, -1], y_new.to_numpy(), y, list(self.sampling_strategy_))
        return X_new.iloc[:, :-1].set_axis(X.columns, axis=1), values.rename(y.name)


class TabPFGenAugmenter(_AddingSampler):
    """Add synthetic rows in the table's class shares. The target may be continuous or absent.

    Parameters
    ----------
    ratio : float or "auto", default="auto"
        Synthetic rows for each real one. "auto" adds ten times the table's rows, up to 5,000.
    generator : TabPFGen, optional
        How to generate. It is cloned.
    random_state : int or RandomState, optional
        If given, it replaces the generator's.

    Attributes
    ----------
    sampling_strategy_ : float
        The ratio that was used.
    synthetic_mask_ : ndarray of bool
        True for the output's synthetic rows.
    generator_ : TabPFGen
        The fitted generator.

    References
    ----------
    Bucilua, Caruana and Niculescu-Mizil, Model compression, KDD 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> X_out, y_out = TabPFGenAugmenter(ratio=2, random_state=0).fit_resample(X, y)
    >>> X_out.shape
    (534, 13)
    """

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "ratio": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        **_AddingSampler._parameter_constraints,
    }

    def __init__(
        self,
        *,
        ratio: float | str = "auto",
        generator: TabPFGen | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.ratio = ratio
        self.generator = generator
        self.random_state = random_state

    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        auto = min(_AUTO_ROWS / len(table), _MAX_AUTO_RATIO)
        self.sampling_strategy_ = float(auto if self.ratio == "auto" else self.ratio)
        check_request(self.sampling_strategy_ * len(table), "ratio")

    def _fit_generator(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[int, Any]:
        self._fit_for_training(X, y)
        return round(self.sampling_strategy_ * len(X)), None
