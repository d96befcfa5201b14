"""From anything that holds a table to record batches."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from . import _arrow_datasets, _duckdb_rows, _extensions, _pandas, _progress, _range_labels
from ._polars import export as _polars
from ._table import Table


class Input(NamedTuple):
    schema: pa.Schema
    batches: Iterable[pa.RecordBatch]


def is_instance(data: Any, module: str, name: str) -> bool:
    """Whether `data` is a `module.name`. It cannot be if the module was never imported."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def _is_column(data: Any) -> bool:
    if is_instance(data, "dask.dataframe", "Series"):
        return False
    if isinstance(data, pa.Array | pa.ChunkedArray) or type(data).__name__ == "Series":
        return True
    return hasattr(data, "__arrow_c_array__") and not hasattr(data, "__arrow_c_stream__")


def _table_batches(table: pa.Table) -> list[pa.RecordBatch]:
    if table.num_rows == 0 and all(column.num_chunks for column in table.columns):
        # `to_batches` would give none, and lose the categories.
        return [pa.RecordBatch.from_arrays([column.chunk(0) for column in table.columns], schema=table.schema)]
    return list(table.to_batches())


def _as_frame(data: Any) -> Any:
    """A series as a frame, which keeps its name and its index. Anything else is left as it is."""
    if not (is_instance(data, "polars", "Series") or is_instance(data, "pandas", "Series")):
        return data
    # Polars has an empty name for none.
    is_nameless = data.name is None or str(data.name) == ""
    return data.to_frame("value" if is_nameless else data.name)


def batches_of(data: Any) -> Input:
    data = _as_frame(data)
    if isinstance(data, pa.RecordBatch):
        return Input(data.schema, [data])
    if isinstance(data, pa.Table):
        return Input(data.schema, _table_batches(data))
    if isinstance(data, pa.RecordBatchReader):
        return Input(data.schema, data)
    if is_instance(data, "pandas", "DataFrame"):
        return batches_of(_pandas.whole_table(data))
    if is_instance(data, "polars", "DataFrame"):
        return batches_of(_polars.to_table(data))
    if is_instance(data, "polars", "LazyFrame"):
        return _pieces(_polars.pieces(data))
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        return batches_of(pa.RecordBatchReader.from_stream(_duckdb_rows.exportable(data)))
    if _is_column(data):
        column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
        return batches_of(pa.table({"value": column}))
    if hasattr(data, "__arrow_c_stream__"):
        return batches_of(pa.RecordBatchReader.from_stream(data))
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return Input(*_arrow_datasets.rows_of(data))
    if is_instance(data, "pyarrow.dataset", "Scanner"):
        return batches_of(data.to_reader())
    if is_instance(data, "pyarrow.parquet", "ParquetFile"):
        # One call for all row groups would keep the bytes of each until the end.
        row_groups = (data.iter_batches(row_groups=[number]) for number in range(data.num_row_groups))
        return Input(data.schema_arrow, itertools.chain.from_iterable(row_groups))
    if isinstance(data, Iterator | list | tuple):
        return _pieces(iter(data))
    raise not_a_table(data)


def _rows_in(data: Any) -> int | None:
    """For Arrow data that can tell without being read."""
    if isinstance(data, pa.Table | pa.RecordBatch | Table):
        return len(data)
    if is_instance(data, "pyarrow.parquet", "ParquetFile"):
        return int(data.metadata.num_rows)
    return _arrow_datasets.rows_if_one_file(data) if is_instance(data, "pyarrow.dataset", "Dataset") else None


def with_range_labels(given: Input, data: Any, *, only_named: bool = True) -> Input:
    """`given`, which are the rows of `data`, with a column for pandas' labels if those are only noted as a range."""
    labels = _range_labels.noted_in(given.schema, only_named=only_named)
    if labels is None or labels.rows != _rows_in(data):
        return given
    return Input(*_range_labels.with_column(labels, given.schema, given.batches))


def not_a_table(data: Any) -> TypeError:
    return TypeError(
        f"expected Arrow data or a pandas, Polars or DuckDB table, not {type(data).__name__}{_advice_on(data)}"
    )


def _advice_on(data: Any) -> str:
    if isinstance(data, str | os.PathLike):
        return "; the data comes first, and then the path"
    if isinstance(data, Mapping):
        return "; pyarrow.table makes one of columns, and pyarrow.Table.from_pylist of rows"
    if is_instance(data, "numpy", "ndarray"):
        return "; pyarrow.array makes a column of one axis, and FixedShapeTensorArray.from_numpy_ndarray of more"
    if is_instance(data, "pyarrow.parquet", "ParquetDataset"):
        return "; open the same files with pyarrow.dataset.dataset, which is streamed"
    if is_instance(data, "dask.dataframe", "Series"):
        return "; to_frame() makes a frame of it"
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return "; a frame of Dask's goes to write_dataset, or else needs compute() first"
    return ""


def with_progress(given: Input, data: Any, progress: bool) -> Input:
    """`given`, which are the rows of `data`, under a bar if `progress` asks for one."""
    if not progress:
        return given
    # Anything else would have to be read to be counted.
    in_memory = isinstance(data, pa.Table | pa.RecordBatch) or any(
        is_instance(data, module, "DataFrame") for module in ("pandas", "polars")
    )
    return Input(given.schema, _progress.counted(given.batches, "writing", len(data) if in_memory else None))


def _pieces(pieces: Iterator[Any]) -> Input:
    """Tables, frames or batches that follow each other. The first gives the schema."""

    def checked(piece: Any) -> Any:
        if isinstance(piece, Iterator | list | tuple) and not isinstance(piece, pa.RecordBatchReader):
            raise TypeError(f"expected tables, frames or record batches, not a sequence of {type(piece).__name__}")
        return piece

    try:
        first = piece_of(checked(next(pieces)), None, 0)
    except StopIteration:
        raise ValueError("there are no batches, and so there is no schema; give a table without rows") from None

    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        later = (piece_of(checked(piece), first.schema, rows) for piece in pieces)
        for piece in itertools.chain([first], later):
            for batch in piece.batches:
                rows += batch.num_rows
                yield batch

    return Input(first.schema, batches())


def piece_of(data: Any, schema: pa.Schema | None, rows_before: int) -> Input:
    """`batches_of` for rows that follow `rows_before` others of `schema`, or that give a table its schema."""
    data = _as_frame(data)
    if is_instance(data, "pandas", "DataFrame"):
        return batches_of(_pandas.piece_table(data, schema, rows_before))
    given = batches_of(data)
    # Unless the file has a column to spare for labels, the piece's notes need not be read.
    if schema is not None and len(schema) <= len(given.schema):
        return given
    labels = _range_labels.noted_in(given.schema, only_named=True)
    if labels is None:
        return given
    column = labels.schema.field(-1).name
    if schema is not None and column not in schema.names:
        return given
    if labels.rows == _rows_in(data):
        return Input(*_range_labels.with_column(labels, given.schema, given.batches))
    if schema is None:
        return given
    raise ValueError(
        f"the piece has no labels for the index {column!r}, but only pandas' note of "
        "other rows; make pieces with from_pandas(preserve_index=True), or with False to store none"
    )


def storable(given: Input, schema: pa.Schema | None = None) -> Iterator[pa.RecordBatch]:
    """The batches, with types that can be stored. Those of `schema` are known to be."""
    for batch in given.batches:
        own = batch.schema
        stored = own if schema is not None and own.equals(schema) else _extensions.storable(own)
        yield batch if stored is own else _extensions.relabel(batch, stored)


def storable_batches(data: Any, table: pa.Schema | None = None) -> Input:
    """Rows for a folder, whose schema is `table` if it must be kept, with types that can be stored."""

    def prepared(piece: Any) -> Any:
        piece = _as_frame(piece)
        if not is_instance(piece, "pandas", "DataFrame"):
            return piece
        return _pandas.piece_table(_pandas.without_row_numbers(piece, table), table, 0)

    is_several = isinstance(data, Iterator | list | tuple) and not hasattr(data, "__arrow_c_stream__")
    given = batches_of(map(prepared, data) if is_several else prepared(data))
    given = with_range_labels(given, data)
    if labels := _range_labels.noted_in(given.schema, only_named=True):
        given = Input(given.schema, _range_labels.unless_lost(labels, given.batches))
    schema = _extensions.storable(given.schema)
    return Input(schema, storable(given, schema if schema is given.schema else None))
