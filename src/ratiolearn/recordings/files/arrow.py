"""Parquet, as one file or a folder of them, and Feather."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ratiolearn.recordings.files.recording import (
    Changes,
    ReadOptions,
    Recording,
    blocks,
    column_names,
)


def read_arrow(path: Path, options: ReadOptions) -> Recording:
    from pyarrow import dataset

    kind = "feather" if path.suffix.lower() == ".feather" else "parquet"
    parts = sorted(dataset.dataset(path, format=kind).files, key=_natural)
    folders = {"partitioning": "hive", "partition_base_dir": path.as_posix()}
    data = dataset.dataset(parts, format=kind, **folders if path.is_dir() else {})
    options.check_size(data.count_rows(), len(data.schema))
    index = (data.schema.pandas_metadata or {}).get("index_columns", [])
    fields = sorted(data.schema.names, key=lambda field: field not in index)
    names = column_names(re.sub(r"__index_level_\d+__", "index", field) for field in fields)
    named = dict(zip(names, fields, strict=True))
    table = pd.DataFrame({name: _plain(data, field) for name, field in named.items()}, copy=False)
    table.index += 1
    copiers: Any = {"parquet": partial(_copy, data, named)}
    return Recording(path, table, stored=partial(_stored, data, named), copiers=copiers)


def write_parquet(path: Path, table: pd.DataFrame, schema: Any = None) -> None:
    from pyarrow import parquet

    schema = schema or pa.Schema.from_pandas(table, preserve_index=False)
    with parquet.ParquetWriter(path, schema) as writer:
        for rows in blocks(*table.shape):
            arrays = [pa.array(table[f.name].iloc[rows], f.type) for f in schema]
            writer.write_table(pa.table(arrays, schema=schema))


def _natural(name: str) -> list[str]:
    """An order in which part.2 comes before part.10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _plain(data: Any, field: str) -> pd.Series:
    """A column with its categories spelled out, and its decimals and gaps as floats."""
    column = data.to_table([field]).column(0)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    return column.to_pandas()


def _stored(
    data: Any, fields: dict[str, str], recording: Recording, names: list[str]
) -> dict[str, pd.Series]:
    rows = recording.table.index
    table = data.to_table([fields[name] for name in names])
    return {
        name: pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False)
        .iloc[rows - 1]
        .set_axis(rows)
        for name, column in zip(names, table.columns, strict=True)
    }


def _copy(
    data: Any, fields: dict[str, str], path: Path, recording: Recording, changes: Changes
) -> None:
    """A changed column that held no floats now does, and loses what pandas noted of its type."""
    schema, notes = data.schema, data.schema.pandas_metadata
    for name in (fields[name] for name in changes):
        if not pa.types.is_floating(schema.field(name).type):
            schema = schema.set(schema.get_field_index(name), pa.field(name, pa.float64()))
            if notes:
                notes["columns"] = [each for each in notes["columns"] if each["field_name"] != name]
                schema = schema.with_metadata(schema.metadata | {b"pandas": json.dumps(notes)})
    others = [field for name, field in fields.items() if name not in changes]
    # Rows that are no samples, such as those of events, stay in their places.
    rows = pd.RangeIndex(1, data.count_rows() + 1)
    kept = data.to_table(others).to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
    new = {fields[k]: pd.Series(v, recording.table.index, copy=False) for k, v in changes.items()}
    write_parquet(path, pd.DataFrame(dict(kept.set_axis(rows)) | new, rows, copy=False), schema)
