"""Pretraining of the built-in checkpoint, on synthetic tables only. Not part of the wheel."""
