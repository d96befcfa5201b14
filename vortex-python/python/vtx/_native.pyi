import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

__version__: str

class Batches(Iterator[pa.RecordBatch]):
    schema: pa.Schema
    def __next__(self) -> pa.RecordBatch: ...

class File:
    rows: int
    bytes_read: int
    metadata: dict[str, str]
    schema: pa.Schema
    def __init__(self, path: str | os.PathLike[str]) -> None: ...
    def verify(self) -> bool: ...
    def scan(
        self,
        columns: Sequence[str] | None,
        *,
        filter: tuple[Any, ...] | None = None,
        limit: int | None = None,
        strings: str | None = None,
        rows: tuple[int, int] | None = None,
        indices: Sequence[int] | None = None,
        keys: Sequence[tuple[str, pa.Array]] | None = None,
    ) -> Batches: ...

class Writer:
    def __init__(self, path: str | os.PathLike[str], schema: pa.Schema, compact: bool) -> None: ...
    def write(self, batch: pa.RecordBatch) -> None: ...
    def finish(self, metadata: dict[str, str]) -> None: ...
    def abort(self) -> None: ...

def field_metadata(field: pa.Field) -> dict[str, str]: ...
def list_objects(url: str) -> list[str]: ...
def metadata_pairs(schema: bytes) -> list[tuple[str, str]]: ...
def table_provider(files: Sequence[str], schema: pa.Schema, partitions: pa.RecordBatch) -> object: ...
