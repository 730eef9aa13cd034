"""Files that are written whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse a file of another type."""
    if not path.name.lower().endswith(suffixes):
        raise ValueError(f"{path} must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}.")


def check_output(path: Path, suffixes: tuple[str, ...], force: bool) -> None:
    """Refuse, before the work starts, a path that cannot or must not be written."""
    check_suffix(path, suffixes)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not force:
        raise ValueError(f"{path} already exists. Choose another name, or pass --force.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"The folder {path.parent} does not exist or cannot be written to.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a path to write to, whose file becomes `path` if the block ends without an error."""
    final = path.resolve()
    with TemporaryDirectory(dir=final.parent, prefix=".tabpfgen-") as folder:
        yield (draft := Path(folder, path.name))
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
