"""Spark's tasks as the parts of one write. The driver's calls each run in a process of their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

from . import spark_types
from .shared_write import SharedWrite
from .spark_read import task_threads


@dataclass
class _Written(WriterCommitMessage):
    part: bytes


class Writer(DataSourceArrowWriter):
    def __init__(self, write: SharedWrite) -> None:
        self._write = write

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        # Instants come in the session's zone, and are stored in UTC.
        return _Written(self._write.write_part(map(spark_types.bare, iterator), task_threads()))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        """Spark passes the message of one attempt at each task."""
        parts = [message.part for message in messages if isinstance(message, _Written)]
        if len(parts) < len(messages):
            raise RuntimeError("a task has not finished, so nothing is committed")
        self._write.commit(parts)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._write.abort()
