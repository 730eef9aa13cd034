"""The samplers that add synthetic rows to the real ones."""

from collections.abc import Callable, Mapping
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
from tabpfgen.table.containers import stack
from tabpfgen.table.limits import check_request
from tabpfgen.table.target import is_whole, read_target, refuse_false_classes

_AUTO_ROWS = 5000
_MAX_AUTO_RATIO = 10
_STRATEGY = "The sampling strategy"


class _AddingSampler(GeneratingSampler):
    """Returns the real rows unchanged, then synthetic ones."""

    def _fit_resample(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        X_new, y_new = self._generate(X, y)
        self.synthetic_mask_ = np.arange(len(X) + len(X_new)) >= len(X)
        return stack(X, X_new), None if y is None else stack(y, y_new)

    def _fit_for_classifiers(self, X: pd.DataFrame, y: pd.Series | None, **options: Any) -> None:
        """Fit `generator_`, with the energy that serves classifiers if there are classes."""
        generator = self._new_generator("density").set_params(**options)
        if (
            generator.energy == "auto"
            and generator.method == "density"
            and read_target(y, len(X), generator.target_type).type == "classes"
        ):
            generator.set_params(energy="tilted")
        generator.fit(X, y)


# SMOTEENN and SMOTETomek take only instances of SMOTE. None of its method is used.
class TabPFGenBalancer(_AddingSampler, SMOTE):
    """Balance classes with synthetic rows: a drop-in for `SMOTE`, `SMOTENC` and `SMOTEN`.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn. A float is the wanted ratio of minority to majority, for two
        classes. A string names the classes to raise to the majority's count: "minority",
        "not minority", "not majority" (which is "auto") or "all". A dict, or a function of y that
        returns one, gives the wanted count of each class that it lists.
    generator : TabPFGen, optional
        How to generate. It is cloned. A target that looks like a quantity, or has a class in two
        spellings, is refused unless the generator has `target_type="classes"`.
    random_state : int or RandomState, optional
        If given, it replaces the generator's.

    Attributes
    ----------
    sampling_strategy_ : dict
        The number of rows added to each class.
    synthetic_mask_ : ndarray of bool
        True for the output's synthetic rows.
    generator_ : TabPFGen
        The fitted generator.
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
        if not is_whole(target):
            raise ValueError(
                "Unknown label type: continuous. Balancing needs classes; cut the target into "
                "classes, or augment the table instead."
            )
        if pd.api.types.infer_dtype(target) in ("mixed", "mixed-integer"):
            raise ValueError("The target mixes types of labels. Make them all text or all numbers.")
        if clone_generator(self.generator, None).target_type != "classes":
            refuse_false_classes(target)
        if isinstance(self.sampling_strategy, Mapping):
            # imbalanced-learn's own sums would overflow.
            check_request(sum(self.sampling_strategy.values()) - len(target), _STRATEGY)
        self.sampling_strategy_ = check_sampling_strategy(
            self.sampling_strategy, np.asarray(target), self._sampling_type
        )
        check_request(sum(self.sampling_strategy_.values()), _STRATEGY)

    def _fit_generator(self, X: pd.DataFrame, y: pd.Series) -> tuple[int, Any]:
        self._fit_for_classifiers(X, y, target_type="classes")
        wanted = [label for label, count in self.sampling_strategy_.items() for _ in range(count)]
        return len(wanted), wanted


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
        self._fit_for_classifiers(X, y)
        return round(self.sampling_strategy_ * len(X)), None
