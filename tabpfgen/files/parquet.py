"""Parquet files, whose columns keep their types."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tabpfgen.table import limits


def read(path: Path) -> pd.DataFrame:
    """Return the file's columns, a stored index among them."""
    try:
        with pq.ParquetFile(path) as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, path)
            table = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file ({error}).") from error
    # A dictionary lists every value, and would carry withheld ones into a replaced table.
    plain = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(plain)).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def write(path: Path, batches: Iterable[pd.DataFrame]) -> None:
    """Write batches of rows, with the types of the first."""
    tables = (pa.Table.from_pandas(cells, preserve_index=False) for cells in batches)
    schema = (first := next(tables)).schema.remove_metadata()
    with pq.ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))
