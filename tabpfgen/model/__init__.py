"""Frozen TabPFN checkpoints, and contexts that answer queries with gradients."""

from pathlib import Path


def builtin_checkpoint() -> Path:
    """Return the path of the built-in weights, usable as `TabPFNClassifier(model_path=...)`."""
    # `tabpfn` reads a checkpoint's version from its name, so the name must hold "v3".
    return Path(__file__).parent / "weights" / "tabpfgen-v3.safetensors"
