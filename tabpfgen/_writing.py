"""Files that are written whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# The signals by which a job is told to stop. By default they end Python without any clean-up.
_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP", "SIGXCPU")]
_draft_folders: set[str] = set()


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
def drafting(path: Path, force: bool = True) -> Iterator[Path]:
    """Yield a path to write to, whose file becomes `path` if the block ends without an error.

    The draft's folder is deleted with all that it holds, however the block ends.
    """
    final = path.resolve()
    with scratch_folder(final.parent) as folder:
        yield (draft := Path(folder, path.name))
        try:
            # Creating the file claims its name, so that of two jobs only one can have it.
            final.touch(exist_ok=False)
        except FileExistsError:
            if not force:
                raise ValueError(
                    f"{path} appeared during the run, and was left as it is. Choose another name, "
                    "or pass --force."
                ) from None
            draft.chmod(final.stat().st_mode)
        draft.replace(final)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[str]:
    """Yield a folder that a signal to stop deletes too. Signals that are handled stay so."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [stop for stop in _STOPS if is_main and signal.getsignal(stop) == signal.SIG_DFL]
    folder = TemporaryDirectory(dir=parent, prefix=".tabpfgen-")
    _draft_folders.add(folder.name)
    try:
        for stop in taken:
            signal.signal(stop, _delete_drafts_and_stop)
        with folder:
            yield folder.name
    finally:
        _draft_folders.discard(folder.name)
        for stop in taken:
            signal.signal(stop, signal.SIG_DFL)


def _delete_drafts_and_stop(stop: int, _: object) -> None:
    for folder in list(_draft_folders):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(stop, signal.SIG_DFL)
    signal.raise_signal(stop)
    # The first process of a container is not ended by a signal's default action.
    os._exit(128 + stop)
