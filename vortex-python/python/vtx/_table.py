"""What a file and a dataset both answer."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NoReturn

import pyarrow as pa

from . import _filters, _native, _progress, _range_labels
from ._arguments import Columns as Columns
from ._arguments import as_array, as_condition, check_count, checked_columns, explains_keywords, keys_by_column
from ._extensions import restored
from ._native import Batches

Strings = Literal["view", "dictionary"] | None
RowRange = tuple[int, int]


class Table:
    """Rows that can be scanned, taken and looked up. Threads may share it."""

    _native: _native.Table

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns, and their types."""
        return restored(self._native.schema)

    @property
    def bytes_read(self) -> int:
        """The bytes read so far through this object."""
        return self._native.bytes_read

    @explains_keywords
    def scan(
        self,
        columns: Columns = None,
        *,
        where: Any = None,
        limit: int | None = None,
        strings: Strings = None,
        progress: bool = False,
    ) -> pa.RecordBatchReader:
        """The rows for which `where`, a SQL condition or a pyarrow expression, is true, in the order of the table.

        `columns` is a list of names, in which dots reach into structs, or a dict from names to SQL expressions.
        `strings` gives text as views or dictionaries, which may be faster. `progress` shows a bar.
        `where` may also be the `filters` of `pyarrow.parquet`, such as `[("a", ">", 1)]`.
        """
        reader = self._scan(columns, where, limit=limit, strings=strings)
        if not progress:
            return reader
        # How many rows pass a filter is known only afterwards.
        total = len(self) if where is None else None
        if total is not None and limit is not None:
            total = min(total, limit)
        return pa.RecordBatchReader.from_batches(reader.schema, _progress.counted(reader, "reading", total))

    def _scan(
        self,
        columns: Columns,
        where: Any,
        *,
        limit: int | None = None,
        strings: Strings = None,
        rows: RowRange | None = None,
        batch_rows: int | None = None,
    ) -> pa.RecordBatchReader:
        columns = checked_columns(columns)
        where = as_condition(where)
        if limit is not None:
            check_count(limit, "a limit")
        tree, is_exact, needed = self._translate(where)
        if is_exact:
            batches = self._native.scan(
                columns, filter=tree, limit=limit, strings=strings, rows=rows, batch_rows=batch_rows
            )
            return restored(pa.RecordBatchReader.from_batches(batches.schema, batches))
        # The scan drops the rows that it can, and pyarrow has the last word on the others.
        schema = self._native.scan(columns, limit=0, strings=strings, filter=tree).schema
        with_needed = list(dict.fromkeys(self._inputs(columns, schema) + needed))
        read = self._native.scan(with_needed, filter=tree, rows=rows, batch_rows=batch_rows)
        kept = (_project(_filters.apply(where, batch, needed), columns, schema) for batch in read)
        return restored(pa.RecordBatchReader.from_batches(schema, limited(kept, limit)))

    def _inputs(self, columns: Columns, result: pa.Schema) -> list[str]:
        """The columns that a result is made from."""
        if isinstance(columns, Mapping):
            return [self.schema.field(position).name for position in self._native.input_columns(columns)]
        return list(result.names)

    def _translate(self, where: Any) -> tuple[_filters.Tree | None, bool, list[str]]:
        if where is None:
            return None, True, []
        if isinstance(where, str):
            return ("sql", where), True, []
        return _filters.from_pyarrow(as_condition(where), self.schema)

    def _subset(self, positions: Sequence[int]) -> Table:
        """The files at these positions. A file has only itself."""
        return self

    def take(self, indices: Any, columns: Columns = None) -> pa.Table:
        """The rows at `indices`, a list or an array of row numbers, in that order. Indices may repeat."""
        columns = checked_columns(columns)
        if not isinstance(indices, list):
            indices = as_array(indices, "indices")
            # What is no row number gets the same error as in a list.
            if indices.null_count or not pa.types.is_integer(indices.type):
                indices = indices.to_pylist()
        table = self._collect(self._native.scan(columns, indices=indices), columns)
        if self._has_range_labels:
            table = table.replace_schema_metadata(_range_labels.dropped_from(table.schema).metadata)
        return table

    @cached_property
    def _has_range_labels(self) -> bool:
        return _range_labels.noted_in(self._native.schema) is not None

    def lookup(self, column: str | Sequence[str], keys: Any, columns: Columns = None) -> pa.Table:
        """The rows whose `column` is one of `keys`, in the order of the table. A null key matches nothing.

        For several key columns, give a list of names, and as keys a list of tuples, a table or a frame.
        """
        columns = checked_columns(columns)
        if isinstance(column, str):
            parts = [(column, keys)]
        elif not isinstance(column, Iterable):
            raise TypeError(f"lookup takes a column's name, or a list of names, and then the keys, not {column!r}")
        elif hasattr(keys, "columns"):
            parts = [(name, keys[name]) for name in column]
        else:
            parts = list(zip(column, keys_by_column(keys, len(column)), strict=True))
        arrays = [(name, as_array(values, "keys")) for name, values in parts]
        return self._collect(self._native.scan(columns, keys=arrays), columns)

    def _collect(self, batches: Batches, columns: Columns) -> pa.Table:
        stored = batches.schema
        table = pa.Table.from_batches(batches.collect(), stored)
        # Looking for types to restore would be a tenth of a one-row take.
        has_none_to_restore = columns is None and stored is self.schema
        return table if has_none_to_restore else restored(table)

    @explains_keywords
    def shuffled(
        self,
        batch_size: int,
        *,
        seed: int,
        columns: Columns = None,
        where: Any = None,
        shard: tuple[int, int] = (0, 1),
        start: int = 0,
    ) -> pa.RecordBatchReader:
        """Each row once, in an order that `seed` picks, and in batches that each draw on the whole table.

        `columns` and `where` are as in `scan`. `shard=(i, n)` gives the part `i`, from 0, of `n` parts of equal size to
        within a row. `start` skips that many of its batches. A shard, or an epoch with `start`, still reads every block
        that it has a row of: from an object store, that is all of a table of up to about 128 MiB.
        """
        columns = checked_columns(columns)
        where = as_condition(where)
        options = {"batch_size": batch_size, "seed": seed, "shard": shard, "start": start, "mask": None}
        tree, is_exact, needed = self._translate(where)
        if not is_exact:
            verdicts = [_filters.verdicts(where, batch) for batch in self._native.scan(needed)]
            options["mask"] = pa.chunked_array(verdicts, pa.bool_()).combine_chunks()
        batches = self._native.shuffled(columns, tree, options)
        schema = _range_labels.dropped_from(batches.schema) if self._has_range_labels else batches.schema
        return restored(pa.RecordBatchReader.from_batches(schema, batches))

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One row, as a dict of Python values. A negative index counts from the end."""
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        """Several rows in one take. PyTorch's `DataLoader` asks for its batches this way."""
        rows: list[dict[str, Any]] = self.take([self._row_number(index) for index in indices]).to_pylist()
        return rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The rows as dicts, from one scan. Without this, Python would take them one by one."""
        for batch in self.scan():
            yield from batch.to_pylist()

    def __reversed__(self) -> NoReturn:
        raise TypeError("a table cannot be read backwards; use take")

    def __contains__(self, item: object) -> NoReturn:
        raise TypeError("a table has no `in`; look for a column in table.schema.names, and for rows with lookup")

    def _row_number(self, index: int) -> int:
        if isinstance(index, bool) or not hasattr(index, "__index__"):
            raise TypeError(f"a table is indexed by a row's number, not by {index!r}; use take or scan")
        number = operator.index(index)
        if number < 0 and -number <= len(self):
            return number + len(self)
        return number

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._native.count(None)


def limited(batches: Iterable[pa.RecordBatch], limit: int | None) -> Iterator[pa.RecordBatch]:
    """The first `limit` rows of `batches`."""
    if limit is None:
        yield from batches
        return
    for batch in batches:
        yield batch[:limit]
        limit -= len(batch)
        if limit <= 0:
            return


def _project(batch: pa.RecordBatch, columns: Columns, schema: pa.Schema) -> pa.RecordBatch:
    """The result for a batch that has its inputs."""
    if not isinstance(columns, Mapping) or not columns:
        return _cast(batch.select(schema.names), schema)
    arrays = [_native.evaluate(text, batch) for text in columns.values()]
    return _cast(pa.RecordBatch.from_arrays(arrays, schema.names), schema)


def _cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`batch`, whose strings are as they were written, in the form that the caller asked for."""
    if batch.schema.equals(schema):
        return batch
    columns = []
    for column, kind in zip(batch.columns, schema.types, strict=True):
        if pa.types.is_dictionary(kind) and column.type != kind:
            column = column.cast(kind.value_type).dictionary_encode()
        columns.append(column)
    return pa.RecordBatch.from_arrays(columns, schema.names).cast(schema)
