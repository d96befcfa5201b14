"""Writing."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from . import _native


def _batches(data: Any, incremental: bool = False) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame):
        # A counting index is stored as one range, which holds for one frame only.
        counts = incremental and isinstance(data.index, pandas.RangeIndex)
        data = pa.Table.from_pandas(data, preserve_index=data.index.name is not None if counts else None)
    elif polars and isinstance(data, polars.LazyFrame):
        data = data.collect()
    if isinstance(data, pa.RecordBatch):
        return data.schema, [data]
    if isinstance(data, pa.Table):
        return data.schema, data.to_batches()
    if isinstance(data, pa.RecordBatchReader):
        return data.schema, data
    is_column = isinstance(data, pa.Array | pa.ChunkedArray) or type(data).__name__ == "Series"
    if is_column or (hasattr(data, "__arrow_c_array__") and not hasattr(data, "__arrow_c_stream__")):
        column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
        return _batches(pa.table({"value": column}))
    if hasattr(data, "__arrow_c_stream__"):
        return _batches(pa.RecordBatchReader.from_stream(data))
    raise TypeError(f"expected Arrow data or a pandas, Polars or DuckDB table, not {type(data).__name__}")


class Writer:
    """Writes a file piece by piece. The file appears when the writer closes, and after an exception not at all.

    >>> with vtx.Writer("log.vortex") as writer:
    ...     writer.write(batch)
    ...     writer.metadata["source"] = "sensor 4"

    Without a schema, that of the first piece is used.
    """

    metadata: dict[str, str]
    """Pairs that are stored in the file. They may change until the writer closes."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: pa.Schema | None = None,
        *,
        compact: bool = False,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        self.metadata = dict(metadata or {})
        self._path, self._compact, self._state = os.fspath(path), compact, "open"
        self._native = None if schema is None else _native.Writer(self._path, schema, compact)

    def write(self, data: Any) -> None:
        """Adds rows: anything that `vtx.write` takes. If that fails, the file is abandoned."""
        if self._state != "open":
            raise ValueError(f"the writer is {self._state}")
        try:
            schema, batches = _batches(data, incremental=True)
            self._native = self._native or _native.Writer(self._path, schema, self._compact)
            for batch in batches:
                self._native.write(batch)
        except BaseException:
            self.abort()
            raise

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


def write(
    data: Any, path: str | os.PathLike[str], *, compact: bool = False, metadata: Mapping[str, str] | None = None
) -> None:
    """Writes a file or an object, whole or not at all. An old one is replaced.

    `data` is a pandas or Polars frame, a DuckDB relation, or any Arrow table or stream. An array becomes the column
    `value`. `compact` gives the smallest file, which takes longer to read.
    """
    schema, batches = _batches(data)
    with Writer(path, schema, compact=compact, metadata=metadata) as writer:
        for batch in batches:
            writer.write(batch)
