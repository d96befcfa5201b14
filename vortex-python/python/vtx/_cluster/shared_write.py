"""One write whose rows come from many tasks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from .. import _native
from .._storage import Path, Storage


@dataclass(frozen=True)
class FileOptions:
    """How each process writes its files."""

    compact: bool
    sort_by: list[str]
    index: list[str]


class SharedWrite:
    """It pickles. Tasks call `write_part`, as often as they like, and one process then commits or aborts."""

    def __init__(
        self,
        folder: Path,
        storage: Storage,
        schema: pa.Schema,
        partition_by: list[str],
        mode: str,
        metadata: Mapping[str, str],
        options: FileOptions,
    ) -> None:
        self._options = options
        self._storage = storage
        self._description = self._writer().begin(storage.locate(folder), schema, partition_by, mode, dict(metadata))

    def write_part(self, batches: Iterable[pa.RecordBatch], threads: int) -> bytes:
        """No reader sees the rows unless the result is committed."""
        return self._writer().write_part(self._description, iter(batches), threads)

    def commit(self, parts: Iterable[bytes]) -> _native.Changed:
        return self._writer().commit(self._description, list(parts))

    def abort(self) -> None:
        """It never changes the table, so it does no harm after a commit."""
        self._writer().abort(self._description)

    def _writer(self) -> _native.SharedWriter:
        options = self._options
        return _native.SharedWriter(self._storage.native, options.compact, options.sort_by, options.index)
