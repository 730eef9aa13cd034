"""Generators that are fitted to a whole table. Each returns a function that draws rows."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.peers.coding import Coded
from benchmarks.peers.pool import Draw


def _sdv(name: str, table: Coded, seed: int) -> Draw:
    from sdv import single_table
    from sdv.metadata import Metadata

    columns = {
        key: {"sdtype": "categorical" if key in table.categories else "numerical"}
        for key in table.frame
    }
    model = getattr(single_table, name)(
        Metadata.load_from_dict({"tables": {"t": {"columns": columns}}})
    )
    model.fit({"t": table.frame})
    return lambda n_rows: model.sample(n_rows)["t"]


def _arf(table: Coded, seed: int) -> Draw:
    from arfpy import arf

    # arfpy calls np.in1d, which NumPy has dropped.
    shim = partial(patch.object, np, "in1d", np.isin, create=True)
    with shim():
        rows = table.frame.astype(dict.fromkeys(table.categories, "category"))
        model = arf.arf(rows, verbose=False, random_state=seed)
        model.forde()
    return partial(_within, shim, model.forge)


def _trees(table: Coded, seed: int) -> Draw:
    from synthpop import Synthpop

    # py-synthpop calls Series.iteritems, which pandas has dropped.
    shim = partial(patch.object, pd.Series, "iteritems", pd.Series.items, create=True)
    types = {key: "category" if key in table.categories else "float" for key in table.frame}
    model = Synthpop(seed=seed)
    _within(shim, model.fit, table.frame.astype(types), types)
    return partial(_within, shim, model.generate)


def _within(shim: Callable[[], Any], work: Callable[..., Any], *arguments: Any) -> Any:
    with shim(), redirect_stdout(io.StringIO()):
        return work(*arguments)


# Each generator's package, and its fit.
_FITS: dict[str, tuple[str, Callable[[Coded, int], Draw]]] = {
    "Gaussian copula": ("sdv", partial(_sdv, "GaussianCopulaSynthesizer")),
    "CTGAN": ("sdv", partial(_sdv, "CTGANSynthesizer")),
    "TVAE": ("sdv", partial(_sdv, "TVAESynthesizer")),
    "ARF": ("arfpy.arf", _arf),
    "sequential trees": ("synthpop", _trees),
}
NAMES = tuple(_FITS)


def prepare(method: str, table: Coded, seed: int) -> Callable[[], Draw]:
    """Load and seed a generator's package, and return the fit, which can then be timed alone."""
    package, fit = _FITS[method]
    try:
        import_module(package)
    except ModuleNotFoundError as error:
        raise ValueError(f'It needs {error.name}. Run pip install ".[benchmarks]".') from error
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
    return partial(fit, table, seed)
