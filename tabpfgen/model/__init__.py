"""Frozen TabPFN checkpoints, and contexts that answer queries with gradients."""

from pathlib import Path
from typing import Literal

type Task = Literal["classifier", "regressor"]

# `tabpfn` reads a checkpoint's version from its name, so each name must hold "v3".
FILE_NAMES: dict[Task, str] = {
    "classifier": "tabpfgen-v3.safetensors",
    "regressor": "tabpfgen-v3-regressor.safetensors",
}


def builtin_checkpoint(task: Task = "classifier") -> Path:
    """Return the built-in weights, as a `model_path` for `TabPFNClassifier` or the regressor."""
    if task not in FILE_NAMES:
        raise ValueError(f"task must be 'classifier' or 'regressor'; got {task!r}.")
    return Path(__file__).parent / "weights" / FILE_NAMES[task]
