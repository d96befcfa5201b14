"""Writing one file, from anything that holds a table."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pyarrow as pa

from . import _extensions, _native
from ._arguments import as_schema, explains_keywords
from ._input import Input, batches_of, names, piece_of, storable, text_pairs, with_progress

# A file with one of these extensions would be taken for what it is not.
_OTHER_FORMATS = frozenset(
    {"parquet", "parq", "pq", "arrow", "arrows", "feather", "ipc", "orc", "avro", "lance"}
    | {"csv", "tsv", "psv", "tab", "txt", "json", "jsonl", "ndjson", "xml", "html"}
    | {"xls", "xlsx", "ods", "h5", "hdf5", "npy", "npz", "pickle", "pkl", "duckdb", "sqlite"}
    | {"gz", "gzip", "bz2", "xz", "zst", "zstd", "lz4", "br", "snappy", "zip", "tar", "tgz", "7z"}
)


def _check_extension(path: str) -> None:
    name = os.fsdecode(path).lower()
    if name.startswith(("http://", "https://")):
        name = name.partition("?")[0]
    _, dot, extension = name.rpartition(".")
    if dot and extension in _OTHER_FORMATS:
        raise ValueError(f"{path}: this writes Vortex, and .{extension} is the extension of another format")


class Writer:
    """Writes a file piece by piece. The file appears when the writer closes, and after an exception not at all.

    >>> with vtx.Writer("log.vortex") as writer:
    ...     writer.write(batch)
    ...     writer.metadata["source"] = "sensor 4"

    Without a schema, that of the first piece is used. Pieces are matched to it by name, and cast where no value
    changes. With `sort_by`, as in `vtx.write`, the rows of all pieces are sorted together. `index` is as there too.
    """

    metadata: dict[str, str]
    """Pairs that are stored in the file. They may change until the writer closes."""

    @explains_keywords
    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: pa.Schema | None = None,
        *,
        compact: bool = False,
        metadata: Mapping[str, str] | None = None,
        sort_by: str | Iterable[str] | None = None,
        index: str | Iterable[str] | None = None,
    ) -> None:
        self.metadata = text_pairs(metadata)
        self._path = os.fspath(path)
        _check_extension(self._path)
        self._compact = compact
        self._sort_by = names(sort_by, "sort_by")
        self._index = names(index, "index")
        self._state: Literal["open", "closed", "abandoned"] = "open"
        self._rows = 0
        self._stores_schema_as_is = False
        # Both are None until the schema is known.
        self._schema: pa.Schema | None = None
        self._native: _native.Writer | None = None
        if schema is not None:
            self._start(as_schema(schema))

    def _start(self, schema: pa.Schema) -> _native.Writer:
        stored = _extensions.storable(schema)
        self._native = _native.Writer(self._path, stored, self._compact, self._sort_by, self._index)
        self._schema = schema
        self._stores_schema_as_is = stored is schema
        return self._native

    def write(self, data: Any) -> None:
        """Adds rows: anything that `vtx.write` takes. If that fails, the file is abandoned."""
        if self._state != "open":
            raise ValueError(f"the writer is {self._state}")
        try:
            self._write_batches(piece_of(data, self._schema, self._rows))
        except BaseException:
            self.abort()
            raise

    def _write_batches(self, piece: Input) -> None:
        native = self._native or self._start(piece.schema)
        for batch in storable(piece, self._schema if self._stores_schema_as_is else None):
            native.write(batch)
            self._rows += batch.num_rows

    def close(self) -> None:
        """Makes the file appear."""
        if self._state == "closed":
            return
        try:
            if self._state == "abandoned" or self._native is None:
                raise ValueError(f"{self._path} was not written: the writer was abandoned, or never got a schema")
            self._native.finish(self.metadata)
        except BaseException:
            self.abort()
            raise
        self._state = "closed"

    def abort(self) -> None:
        """Leaves any old file as it was."""
        if self._state == "open":
            self._state = "abandoned"
        if self._native:
            self._native.abort()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()

    def __repr__(self) -> str:
        return f"<vtx.Writer {self._path!r}, {self._state}>"


@explains_keywords
def write(
    data: Any,
    path: str | os.PathLike[str],
    *,
    compact: bool = False,
    metadata: Mapping[str, str] | None = None,
    sort_by: str | Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
    progress: bool = False,
) -> None:
    """Writes a file or an object, whole or not at all. An old one is replaced.

    `data` is a pandas or Polars frame, a DuckDB relation, any Arrow table, stream or dataset, or a list or generator
    of those. An array becomes the column `value`. `compact` gives the smallest file, which takes longer to read.

    `sort_by` is a column's name or a list of them, each of which `desc` may follow. Nulls come last, and equal rows
    keep their order. The table may be larger than memory.

    `index` is a column's name or a list of them. Lookups and filters then find a few of their values without a scan.
    Integers, strings, binaries, UUIDs and times can be indexed.
    """
    # Not `writer.write`, which takes a pandas frame for one piece of many.
    with Writer(path, compact=compact, metadata=metadata, sort_by=sort_by, index=index) as writer:
        writer._write_batches(with_progress(batches_of(data), data, progress))
