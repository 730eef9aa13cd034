"""Synthetic tabular data from TabPFN energies and batched Langevin chains."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabpfgen.evaluation import evaluate
    from tabpfgen.generator import TabPFGen
    from tabpfgen.impute.imputer import TabPFGenImputer
    from tabpfgen.impute.transfer import PseudoFeatures
    from tabpfgen.model import builtin_checkpoint
    from tabpfgen.reduce.features import FeatureReducer
    from tabpfgen.reduce.score import pdf_energy_score
    from tabpfgen.related.replacing import replace_tables
    from tabpfgen.samplers.adding import TabPFGenAugmenter, TabPFGenBalancer
    from tabpfgen.samplers.replacer import TabPFGenReplacer
    from tabpfgen.samplers.sketcher import Sketcher
    from tabpfgen.samplers.summarizer import TabPFGenSummarizer
    from tabpfgen.table.constraints import Below, Between, Formula, Lookup, NotApplicable, Together

__version__ = "0.1.0"
__all__ = [
    "Below",
    "Between",
    "FeatureReducer",
    "Formula",
    "Lookup",
    "NotApplicable",
    "PseudoFeatures",
    "Sketcher",
    "TabPFGen",
    "TabPFGenAugmenter",
    "TabPFGenBalancer",
    "TabPFGenImputer",
    "TabPFGenReplacer",
    "TabPFGenSummarizer",
    "Together",
    "builtin_checkpoint",
    "evaluate",
    "pdf_energy_score",
    "replace_tables",
]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Below": "table.constraints",
    "Between": "table.constraints",
    "FeatureReducer": "reduce.features",
    "Formula": "table.constraints",
    "Lookup": "table.constraints",
    "NotApplicable": "table.constraints",
    "PseudoFeatures": "impute.transfer",
    "Sketcher": "samplers.sketcher",
    "TabPFGen": "generator",
    "TabPFGenAugmenter": "samplers.adding",
    "TabPFGenBalancer": "samplers.adding",
    "TabPFGenImputer": "impute.imputer",
    "TabPFGenReplacer": "samplers.replacer",
    "TabPFGenSummarizer": "samplers.summarizer",
    "Together": "table.constraints",
    "builtin_checkpoint": "model",
    "evaluate": "evaluation",
    "pdf_energy_score": "reduce.score",
    "replace_tables": "related.replacing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabpfgen' has no attribute {name!r}")
    return getattr(import_module(f"tabpfgen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
