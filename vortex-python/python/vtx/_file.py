"""Reading one file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import pyarrow as pa

from . import _filters, _native
from ._extensions import restored

Strings = Literal["view", "dictionary"] | None


def limited(batches: Iterable[pa.RecordBatch], limit: int | None) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch[:limit]
        if limit is not None and (limit := limit - len(batch)) <= 0:
            return


def _keys(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, str | bytes):
        raise TypeError("keys must be a sequence of keys")
    try:
        array = pa.array(values)
    except OverflowError:
        array = pa.array(values, pa.decimal128(38, 0))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


class File:
    """An open file. Threads may share it, and it pickles as its path."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = os.fspath(path)
        self._native = _native.File(path)
        self.path = path if "://" in path or os.path.isabs(path) else os.path.abspath(path)

    @property
    def schema(self) -> pa.Schema:
        """The schema that was written."""
        return restored(self._native.schema)

    @property
    def metadata(self) -> dict[str, str]:
        """The pairs that the writer was given."""
        return self._native.metadata

    @property
    def bytes_read(self) -> int:
        """The bytes read so far through this handle."""
        return self._native.bytes_read

    def scan(
        self,
        columns: Sequence[str] | None = None,
        *,
        where: Any = None,
        limit: int | None = None,
        strings: Strings = None,
    ) -> pa.RecordBatchReader:
        """The rows for which `where`, a SQL condition or a pyarrow expression, is true, in the order of the file.

        Dots in `columns` reach into structs. `strings` gives text as views or dictionaries, which may be faster.
        """
        tree = None if where is None else ("sql", where)
        if not isinstance(where, str | None):
            tree, is_exact, needed = _filters.from_pyarrow(where, self.schema)
            if not is_exact:
                return restored(self._scan_then_filter(columns, where, tree, needed, limit, strings))
        batches = self._native.scan(columns, filter=tree, limit=limit, strings=strings)
        return restored(pa.RecordBatchReader.from_batches(batches.schema, batches))

    def _scan_then_filter(
        self,
        columns: Sequence[str] | None,
        where: Any,
        tree: _filters.Tree | None,
        needed: list[str],
        limit: int | None,
        strings: Strings,
    ) -> pa.RecordBatchReader:
        schema = self._native.scan(columns, limit=0, strings=strings).schema
        read = self._native.scan(list(dict.fromkeys(schema.names + needed)), filter=tree)
        kept = (_filters.apply(where, batch, needed).select(schema.names) for batch in read)
        return pa.RecordBatchReader.from_batches(schema, limited((_cast(batch, schema) for batch in kept), limit))

    def take(self, indices: Any, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows at `indices`, a list or an array, in that order. Indices may repeat."""
        if not isinstance(indices, list):
            indices = _keys(indices).to_pylist()
        batches = self._native.scan(columns, indices=indices)
        return restored(pa.Table.from_batches(list(batches), batches.schema))

    def lookup(self, column: str | Sequence[str], keys: Any, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows whose `column` is one of `keys`, in the order of the file. A null key matches nothing.

        For several key columns, give a list of names, and as keys a list of tuples or a table with those columns.
        """
        if isinstance(column, str):
            parts = [(column, keys)]
        elif isinstance(keys, pa.Table | pa.RecordBatch):
            parts = [(name, keys[name]) for name in column]
        else:
            parts = list(zip(column, list(zip(*keys, strict=True)) or [()] * len(column), strict=True))
        batches = self._native.scan(columns, keys=[(name, _keys(values)) for name, values in parts])
        return restored(pa.Table.from_batches(list(batches), batches.schema))

    def verify(self) -> bool:
        """Checks the whole file, and raises if it is damaged. False means that it has no checksums to check."""
        return self._native.verify()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._native.rows

    def __reduce__(self) -> tuple[type[File], tuple[str]]:
        return File, (self.path,)

    def __repr__(self) -> str:
        return f"<vtx.File {self.path!r}: {len(self):,} rows of {describe(self.schema)}>"


def _cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema):
        return batch
    columns = zip(batch.columns, schema.types, strict=True)
    encoded = [c.cast(t.value_type).dictionary_encode() if pa.types.is_dictionary(t) else c for c, t in columns]
    return pa.RecordBatch.from_arrays(encoded, schema.names).cast(schema)


def describe(schema: pa.Schema) -> str:
    shown = [f"{field.name}: {field.type}" for field in list(schema)[:8]]
    return ", ".join(shown + [f"and {len(schema) - 8:,} more"] * (len(schema) > 8))


def open(path: str | os.PathLike[str]) -> File:
    """Opens a file, or an object at an `s3://`, `gs://`, `az://` or `https://` URL."""
    return File(path)


def read(
    path: str | os.PathLike[str], columns: Sequence[str] | None = None, *, where: Any = None, strings: Strings = None
) -> pa.Table:
    """The result of `File.scan` as a table."""
    return File(path).scan(columns, where=where, strings=strings).read_all()
