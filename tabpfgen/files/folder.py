"""A folder of files that is written whole or not at all."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tabpfgen._writing import scratch_folder


def check_folder(path: Path, names: Collection[str], force: bool) -> None:
    """Refuse a folder that cannot be written, or holds anything but files of these `names`."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file. Give the name of a folder for the tables.")
    found = sorted(own.name for own in path.iterdir()) if path.exists() else []
    if others := [name for name in found if name not in names or (path / name).is_dir()]:
        raise ValueError(f"{path} holds {others[0]}, which would be lost. Choose another folder.")
    if found and not force:
        raise ValueError(f"{path} already exists. Choose another name, or pass --force.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"The folder {path.parent} does not exist or cannot be written to.")


@contextmanager
def drafting_folder(path: Path, names: Collection[str], force: bool) -> Iterator[Path]:
    """Yield a folder to write to, which becomes `path` if the block ends without an error."""
    final = path.resolve()
    with scratch_folder(final.parent) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        yield draft
        check_folder(path, names, force)
        if final.exists():
            draft.chmod(final.stat().st_mode)
            final.rename(Path(scratch, "old"))
        draft.rename(final)
