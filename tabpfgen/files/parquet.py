"""Parquet files, whose columns keep their types."""

import json
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tabpfgen.files.layout import Dialect, Layout
from tabpfgen.table import limits

# The name under which pandas stores row labels that have no name, or that of a column.
ROW_LABELS = re.compile(r"__index_level_\d+__")
_HEX = "\\x"


def read(path: Path, layout: Layout) -> tuple[pd.DataFrame, Dialect]:
    """Return the file's columns and its stored index, in types that pandas can work on."""
    pa.array(pd.PeriodIndex([], freq="D").array)  # Arrow knows pandas' types once it has met one.
    try:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, path)
            if layout.is_modelled:
                names = [n for n in file.schema_arrow.names if not ROW_LABELS.fullmatch(n)]
                limits.check_width(len(names), layout.target is not None)
            int96 = {column.path for column in file.schema if column.physical_type == "INT96"}
            table = file.read()
        columns = list(zip(table.column_names, table.columns, strict=True))
        columns = [(n, _finest(path, n, own) if n in int96 else own) for n, own in columns]
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a whole Parquet file ({error}).") from error
    columns = _with_named_index(columns, table.schema, len(table))
    if not len(table) or not columns:
        raise ValueError(f"{path} has no rows.")
    # A dictionary lists every value, and would carry withheld ones into a replaced table.
    columns = [
        (name, own.cast(own.type.value_type) if pa.types.is_dictionary(own.type) else own)
        for name, own in columns
    ]
    cells = pd.concat([_to_pandas(name, own).rename(name) for name, own in columns], axis=1)
    return cells, Dialect(encoding=layout.encoding, types={n: own.type for n, own in columns})


def write(path: Path, batches: Iterable[pd.DataFrame], like: Dialect) -> None:
    """Write batches of rows, in the types that the columns were read from or else the first's."""
    tables = (pa.Table.from_pandas(cells, preserve_index=False) for cells in batches)
    first = next(tables)
    types = {n: _type_for(first[n], like.types.get(n)) for n in first.column_names}
    schema = pa.schema(types, _index_metadata([n for n in types if ROW_LABELS.fullmatch(n)]))
    with pq.ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            columns = [_cast(table[name], wanted) for name, wanted in types.items()]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _finest(path: Path, name: str, microseconds: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return INT96 times in nanoseconds, unless some lie outside the years that those reach."""
    with pq.ParquetFile(path) as file:
        nanoseconds = file.read([name])[name]
    floored = pc.floor_temporal(nanoseconds, unit="microsecond").cast(microseconds.type, safe=False)
    return nanoseconds if floored.equals(microseconds) else microseconds


def _with_named_index(
    columns: list[tuple[str, pa.ChunkedArray]], schema: pa.Schema, n_rows: int
) -> list[tuple[str, pa.ChunkedArray]]:
    """Make a column of a named index that pandas stored as a range, or not under its name."""
    notes, stored = schema.pandas_metadata or {}, dict(columns)
    names = {own.get("field_name"): own["name"] for own in notes.get("columns", [])}
    for level in notes.get("index_columns", []):
        if isinstance(level, dict):
            name, labels = level["name"], range(level["start"], level["stop"], level["step"])
            # Tools that filter a file's rows often leave pandas' notes on it as they were.
            if name is None or len(labels) != n_rows:
                continue
            own = pa.chunked_array([np.arange(labels.start, labels.stop, labels.step)])
        elif (
            ROW_LABELS.fullmatch(level)
            and level in stored
            and names.get(level) not in (None, level)
        ):
            name, own = names[level], stored[level]
            columns = [column for column in columns if column[0] != level]
        else:
            continue
        if (name := str(name)) not in stored or not own.equals(stored[name]):
            columns = [*columns, (f"{name} (index)" if name in stored else name, own)]
    return columns


def _to_pandas(name: str, cells: pa.ChunkedArray) -> pd.Series:
    kind = cells.type
    if isinstance(kind, pa.UuidType):
        cells = pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    elif isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "pandas.period":
            return cells.to_pandas()
        cells = cells.cast(pa.bool_() if isinstance(kind, pa.Bool8Type) else kind.storage_type)
    if pa.types.is_nested(cells.type):
        raise ValueError(
            f"Column {name!r} holds lists or other collections. Give one value in each cell, or "
            "drop it."
        )
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    elif pa.types.is_decimal32(cells.type) or pa.types.is_decimal64(cells.type):
        cells = cells.cast(pa.decimal128(cells.type.precision, cells.type.scale))
    elif cells.type == pa.string_view():
        cells = cells.cast(pa.large_string())
    elif _is_binary(cells.type):
        cells = pa.array(map(_bytes_as_text, cells.to_pylist()), pa.large_string())
    return pd.Series(pd.arrays.ArrowExtensionArray(cells))


def _is_binary(kind: pa.DataType) -> bool:
    is_fixed = pa.types.is_fixed_size_binary(kind)
    return is_fixed or kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _bytes_as_text(cell: bytes | None) -> str | None:
    """Return the text that some writers store as bytes, and any other bytes in hexadecimal."""
    if cell is None:
        return None
    with suppress(UnicodeDecodeError):
        if (text := cell.decode()).isprintable() and not text.startswith(_HEX):
            return text
    return _HEX + cell.hex()


def _text_as_bytes(cell: str | None) -> bytes | None:
    if cell is None:
        return None
    return bytes.fromhex(cell.removeprefix(_HEX)) if cell.startswith(_HEX) else cell.encode()


def _type_for(cells: pa.ChunkedArray, read_as: pa.DataType | None) -> pa.DataType:
    """Return the type that a column was read from, unless placeholders no longer fit it."""
    if read_as is None or read_as == cells.type:
        return cells.type
    try:
        if isinstance(read_as, pa.JsonType):
            for cell in cells.drop_null()[:1].to_pylist():
                json.loads(cell)
        is_same = _to_pandas("", _cast(cells[:0], read_as)).dtype == pd.ArrowDtype(cells.type)
        return _cast(cells, read_as).type if is_same else cells.type
    except (ValueError, pa.ArrowException):
        return cells.type


def _cast(cells: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if isinstance(wanted, pa.UuidType):
        ids = [cell and uuid.UUID(cell).bytes for cell in cells.to_pylist()]
        return pa.chunked_array([pa.array(ids, wanted)])
    if isinstance(wanted, pa.BaseExtensionType) and cells.type != wanted:
        cells = _cast(cells, wanted.storage_type)
    elif _is_binary(wanted):
        cells = pa.chunked_array([pa.array(map(_text_as_bytes, cells.to_pylist()), wanted)])
    return cells.cast(wanted)


def _index_metadata(labels: list[str]) -> dict[str, str] | None:
    """Return the notes by which pandas reads these columns as an index without a name."""
    plain = {"name": None, "pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [plain | {"field_name": name} for name in labels]
    return {"pandas": json.dumps({"index_columns": labels, "columns": columns})} if labels else None
