"""Cutting a table into tasks of about equal work, from part of one large file to many small ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from .. import _native
from .._extensions import restored
from .._filters import Tree
from .._table import Table

# A task's work is counted in decoded bytes. Both engines advise partitions of about the greater size.
_MOST_BYTES = 128 << 20
_LEAST_BYTES = 16 << 20
# A table gets this many tasks before they grow beyond the least size, so that one machine's cores all have work.
_TASKS_BEFORE_GROWING = 16
# The decoded size is guessed from the number of values, or from the file's size where the values are large.
_BYTES_PER_VALUE = 8
_LEAST_COMPRESSION = 2
# Opening a file counts as this much, so that a task has at most 128 of them.
_BYTES_TO_OPEN = 1 << 20
# Our writer's chunks end at multiples of this, so a cut there leaves none to be read twice.
_STRIPE_ROWS = 1 << 17


class _File(NamedTuple):
    position: int
    rows: int
    size: int


@dataclass(frozen=True)
class Portion:
    """Some rows of one file, or all those of several. It pickles."""

    files: Table
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def scan(self, columns: Sequence[str], condition: Tree | None, threads: int) -> pa.RecordBatchReader:
        batches = self._scan(condition, threads).batches(columns)
        return restored(pa.RecordBatchReader.from_batches(batches.schema, batches))

    def passing(self, condition: Tree, threads: int) -> pa.Array:
        """The numbers that the rows which pass have in `files`."""
        return self._scan(condition, threads).row_numbers()

    def _scan(self, condition: Tree | None, threads: int) -> _native.PortionScan:
        return _native.PortionScan(self.files._native, (self.start, self.stop), condition, threads)


def all_of(*conditions: Tree | None) -> Tree | None:
    given = [condition for condition in conditions if condition is not None]
    return ("and", *given) if given else None


def condition_for(table: Table, where: Any) -> Tree | None:
    """A user's `where`. A mistake in it shows now, and not in every task."""
    condition, is_exact, _ = table._translate(where)
    if not is_exact:
        raise ValueError(f"only pyarrow can evaluate {where}; write it as SQL")
    if condition is not None:
        table._native.scan([], filter=condition, limit=0)
    return condition


def portions(table: Table, column_count: int, condition: Tree | None, most_rows: int | None) -> list[Portion]:
    """The files that `condition` leaves, in order. `most_rows` takes the place of our own choice of size."""
    files = [_File(*file) for file in _native.files_to_read(table._native, condition)]
    files = [file for file in files if file.rows]
    if most_rows is not None:
        work = [file.rows for file in files]
        task_work = most_rows
    else:
        share = column_count / max(len(table.schema), 1)
        work = [_decoded_bytes(file, column_count, share) + _BYTES_TO_OPEN for file in files]
        task_work = min(max(sum(work) // _TASKS_BEFORE_GROWING, _LEAST_BYTES), _MOST_BYTES)

    result = []
    for group, group_work in _groups(files, work, task_work):
        subset = table._subset([file.position for file in group])
        rows = sum(file.rows for file in group)
        step = most_rows or _rows_in_piece(rows, math.ceil(group_work / task_work))
        result += [Portion(subset, start, min(start + step, rows)) for start in range(0, rows, step)]
    return result


def _decoded_bytes(file: _File, column_count: int, share: float) -> int:
    return max(file.rows * column_count * _BYTES_PER_VALUE, int(file.size * share * _LEAST_COMPRESSION))


def _groups(files: list[_File], work: list[int], task_work: int) -> Iterator[tuple[list[_File], int]]:
    """Neighbours that fit in one task, and their work. A file that does not fit is alone."""
    group: list[_File] = []
    group_work = 0
    for file, file_work in zip(files, work, strict=True):
        if group and group_work + file_work > task_work:
            yield group, group_work
            group = []
            group_work = 0
        group.append(file)
        group_work += file_work
    if group:
        yield group, group_work


def _rows_in_piece(rows: int, pieces: int) -> int:
    step = math.ceil(rows / pieces)
    if pieces == 1 or step < _STRIPE_ROWS:
        return step
    return round(step / _STRIPE_ROWS) * _STRIPE_ROWS
