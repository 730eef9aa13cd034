"""When progress is shown."""

from typing import Any

from tqdm.auto import tqdm

_SECONDS_BEFORE_AUTO = 5


def progress_bar(verbose: bool | str, **options: Any) -> Any:
    """Return a bar. With "auto" it appears only on long work, in a terminal or a notebook."""
    if verbose == "auto":
        return tqdm(disable=None, delay=_SECONDS_BEFORE_AUTO, **options)
    return tqdm(disable=not verbose, **options)
