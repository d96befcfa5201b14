"""Writing one file, from anything that holds a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pyarrow as pa

from . import _extensions, _native, _range_labels
from ._arguments import as_schema, explains_keywords, names, text_pairs
from ._input import Input, batches_of, not_a_table, piece_of, storable, with_progress, with_range_labels
from ._storage import Storage, StorageOptions, Target
from ._streams import StreamWriter, is_path


def _name_of(target: str | StreamWriter) -> str:
    return _native.display_name(target) if isinstance(target, str) else target.name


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
        path: Target,
        schema: pa.Schema | None = None,
        *,
        compact: bool = False,
        metadata: Mapping[str, str] | None = None,
        sort_by: str | Iterable[str] | None = None,
        index: str | Iterable[str] | None = None,
        storage_options: StorageOptions = None,
        filesystem: Any = None,
    ) -> None:
        self.metadata = text_pairs(metadata)
        self._storage = Storage(storage_options, filesystem)
        self._target = self._storage.target(path)
        self._name = _name_of(self._target)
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
        self._native = _native.Writer(
            self._target, self._storage.native, stored, self._compact, self._sort_by, self._index
        )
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
                raise ValueError(f"{self._name} was not written: the writer was abandoned, or never got a schema")
            if self._sort_by:
                _range_labels.check_not_lost(_range_labels.noted_in(self._schema), self._rows)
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
        return f"<vtx.Writer {self._name!r}, {self._state}>"


@explains_keywords
def write(
    data: Any,
    path: Target,
    *,
    compact: bool = False,
    metadata: Mapping[str, str] | None = None,
    sort_by: str | Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
    progress: bool = False,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> None:
    """Writes a file or an object, whole or not at all. An old one is replaced.

    `data` is a pandas or Polars frame, a DuckDB relation, any Arrow table, stream or dataset, or a list or generator
    of those. An array, or a series without a name, becomes the column `value`. `compact` gives the smallest file,
    which takes longer to read.

    `sort_by` is a column's name or a list of them, each of which `desc` may follow. Nulls come last, and equal rows
    keep their order. The table may be larger than memory.

    `index` is a column's name or a list of them. Lookups and filters then find a few of their values without a scan.
    Integers, strings, binaries, UUIDs and times can be indexed.

    `path` may be a binary file object, which is flushed and left open. It keeps what it has got if the write fails.
    `storage_options` and `filesystem` are as in `vtx.open`.
    """
    if is_path(data):
        # Otherwise the error would be about `path`.
        raise not_a_table(data)
    # Not `writer.write`, which takes a pandas frame for one piece of many.
    with Writer(
        path,
        compact=compact,
        metadata=metadata,
        sort_by=sort_by,
        index=index,
        storage_options=storage_options,
        filesystem=filesystem,
    ) as writer:
        given = with_range_labels(batches_of(data), data, only_named=not writer._sort_by)
        writer._write_batches(with_progress(given, data, progress))
