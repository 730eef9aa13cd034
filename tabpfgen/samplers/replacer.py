"""The sampler that returns synthetic rows in place of the real ones."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval

from tabpfgen.generator import TabPFGen
from tabpfgen.privacy.people import People
from tabpfgen.samplers.generating import GeneratingSampler


class TabPFGenReplacer(GeneratingSampler):
    """Replace a sensitive table with synthetic rows. The target may be continuous or absent.

    The new rows are those of new people, who have about as many each as the real ones. Ids become
    placeholders, values that few people hold are withheld, and the model is smoothed until attacks
    on trial runs fail. That is measured protection, not differential privacy. The fitted replacer
    holds real rows.

    Parameters
    ----------
    n_rows : int, optional
        Rows to return, in the table's class shares. By default, as many as came in.
    generator : TabPFGen, optional
        How to generate. It is cloned. Naming the method "density" or "paper" gives up privacy.
    random_state : int or RandomState, optional
        If given, it replaces the generator's.

    Attributes
    ----------
    sampling_strategy_ : int
        The number of rows returned.
    generator_ : TabPFGen
        The fitted generator.
    people_, column_treatments_
        The generator's: whom it found in the table, and what it does with each column.

    References
    ----------
    Reiter, Using CART to generate partially synthetic public use microdata, Journal of Official
    Statistics 21 (2005).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> replacer = TabPFGenReplacer(100, random_state=0)
    >>> replacer.fit_resample(X, y)[0].shape
    (100, 13)
    >>> print(replacer.people_)
    178 people with one row each
    """

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_rows": [Interval(Integral, 1, None, closed="left"), None],
        **GeneratingSampler._parameter_constraints,
    }

    def __init__(
        self,
        n_rows: int | None = None,
        *,
        generator: TabPFGen | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_rows = n_rows
        self.generator = generator
        self.random_state = random_state

    @property
    def people_(self) -> People | None:
        """Whom the generator found in the table."""
        return self.generator_.people_

    @property
    def column_treatments_(self) -> dict[Hashable, str] | None:
        """What the generator does with each column."""
        return self.generator_.column_treatments_

    def _read(self, X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series | None]:
        table, target = super()._read(X, y)
        # The index may say whose row it is.
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table, target

    def _plan(self, table: pd.DataFrame, target: pd.Series | None) -> None:
        self.sampling_strategy_ = self.n_rows or len(table)

    def _fit_resample(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[pd.DataFrame, Any]:
        return self._generate(X, y)

    def _fit_generator(self, X: pd.DataFrame, y: pd.Series | None) -> tuple[int, Any]:
        self._new_generator("private").fit(X, y, n_rows=self.sampling_strategy_)
        return self.sampling_strategy_, None
