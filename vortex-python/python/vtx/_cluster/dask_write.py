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
    schema = storable_batches(_sample(frame)).schema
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


def _sample(frame: DataFrame) -> pd.DataFrame:
    """Rows that give the table its schema. Only values tell the type of objects, and that of unknown categories."""
    meta = frame._meta
    for column in [meta.index, *(values for _, values in meta.items())]:
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if column.dtype == object or (is_categorical and not has_known_categories(column)):
            return frame.partitions[0].compute()
    return meta


def _write_partition(partition: pd.DataFrame, write: SharedWrite, schema: pa.Schema) -> bytes:
    return write.write_part(storable_batches(partition, schema).batches, threads=1)
