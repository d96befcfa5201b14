"""Writing a Dask frame: each partition where it is computed, and then one commit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import pandas as pd
import pyarrow as pa
from dask.base import compute
from dask.dataframe import DataFrame
from dask.dataframe.utils import has_known_categories
from dask.delayed import delayed

from .._input import storable_batches
from .._native import Changed
from .shared_write import SharedWrite


def write_frame(frame: DataFrame, begin: Callable[[pa.Schema], SharedWrite]) -> Changed:
    schema = _schema(frame)
    write = begin(schema)
    try:
        write_partition = delayed(_write_partition, pure=False)
        tasks = [write_partition(partition, write, schema) for partition in frame.to_delayed()]
        parts = compute(*tasks)
    except BaseException:
        # What this fails to remove is hidden, and a later change clears it away.
        with contextlib.suppress(OSError):
            write.abort()
        raise
    return write.commit(parts)


def _schema(frame: DataFrame) -> pa.Schema:
    """Only values tell the type of objects and of unknown categories, so partitions are computed until they have."""
    if _meta_tells_types(frame._meta):
        return storable_batches(frame._meta).schema
    schema = None
    for partition in frame.partitions:
        own = storable_batches(partition.compute()).schema
        schema = own if schema is None else _with_nulls_typed(schema, own)
        if not any(map(_lacks_a_type, schema.types)):
            break
    assert schema is not None
    return pa.schema(map(_with_room_for_categories, schema), schema.metadata)


def _meta_tells_types(meta: pd.DataFrame) -> bool:
    for column in [meta.index, *(values for _, values in meta.items())]:
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if column.dtype == object or (is_categorical and not has_known_categories(column)):
            return False
    return True


def _lacks_a_type(data_type: pa.DataType) -> bool:
    if pa.types.is_dictionary(data_type):
        return _lacks_a_type(data_type.value_type)
    children = (data_type.field(index).type for index in range(data_type.num_fields))
    return pa.types.is_null(data_type) or any(map(_lacks_a_type, children))


def _with_nulls_typed(schema: pa.Schema, later: pa.Schema) -> pa.Schema:
    fields = [later.field(field.name) if _lacks_a_type(field.type) else field for field in schema]
    return pa.schema(fields, later.metadata)


def _with_room_for_categories(field: pa.Field) -> pa.Field:
    """Another partition may have more of them."""
    if not pa.types.is_dictionary(field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered))


def _write_partition(partition: pd.DataFrame, write: SharedWrite, schema: pa.Schema) -> bytes:
    return write.write_part(storable_batches(partition, schema).batches, threads=1)
