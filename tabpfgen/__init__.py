"""Synthetic tabular data from TabPFN energies and batched Langevin chains."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabpfgen.generate.generator import TabPFGen
    from tabpfgen.model import builtin_checkpoint
    from tabpfgen.samplers import TabPFGenAugmenter, TabPFGenBalancer

__version__ = "0.1.0"
__all__ = ["TabPFGen", "TabPFGenAugmenter", "TabPFGenBalancer", "builtin_checkpoint"]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "TabPFGen": "generate.generator",
    "TabPFGenAugmenter": "samplers",
    "TabPFGenBalancer": "samplers",
    "builtin_checkpoint": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabpfgen' has no attribute {name!r}")
    return getattr(import_module(f"tabpfgen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
