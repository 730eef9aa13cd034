"""What is known of a file before it is read, and what it takes to write another like it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True)
class Layout:
    """Where a file's table lies. None leaves a choice to the reader.

    `header` is the number of the row of names, from 1, or 0 if there is none. A file that goes
    with another is expected to have its `names`, and follows `delimiter` and `header` only as far
    as these agree.
    """

    encoding: str = "utf-8"
    delimiter: str | None = None
    sheet: str | None = None
    header: int | None = None
    target: str | None = None
    names: frozenset[str] = frozenset()
    is_modelled: bool = True

    def has_names(self, row: Iterable[str]) -> bool:
        """Whether a row holds most of the expected names, in any letter case."""
        names = {name.casefold() for name in self.names}
        return len(names & {cell.strip().casefold() for cell in row}) > len(names) / 2


@dataclass(frozen=True)
class Dialect:
    """What it takes to write a file like another. `types` are those of a Parquet file's columns."""

    delimiter: str = ","
    encoding: str = "utf-8"
    types: Mapping[str, pa.DataType] = field(default_factory=dict)
