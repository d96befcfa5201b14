"""pandas only notes an index that counts evenly. Its labels are lost, or land on other rows, once the rows move."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa

from . import _extensions
from ._native import RangeLabels


def noted_in(schema: pa.Schema, *, only_named: bool = False) -> RangeLabels | None:
    """The labels, unless they only number the rows."""
    if b'"range"' not in (schema.metadata or {}).get(b"pandas", b""):
        return None
    labels = RangeLabels.of(_extensions.storable(schema))
    return None if labels is None or (only_named and not labels.has_name) else labels


def schema_with(labels: RangeLabels, schema: pa.Schema) -> pa.Schema:
    """With a last column for the `labels` that it notes."""
    return schema.append(labels.schema.field(-1)).with_metadata(labels.schema.metadata)


def with_column(
    labels: RangeLabels, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """All the rows that `labels` are of, with a last column for those."""
    labelled = schema_with(labels, schema)

    def with_labels(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays([*batch.columns, labels.take(len(batch))], schema=labelled)

    return labelled, map(with_labels, batches)


def check_not_lost(labels: RangeLabels | None, moved_rows: int) -> None:
    """Whether the note is of a stream's rows, and not of some table that they were part of, shows only at its end."""
    if labels is not None and labels.rows == moved_rows > 0:
        raise ValueError(
            "pandas' index of these rows is only noted as a range, and would be lost: give them as one table or "
            "ParquetFile, or drop the index with replace_schema_metadata()"
        )


def unless_lost(labels: RangeLabels, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The `batches`, and then `check_not_lost`."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        yield batch
    check_not_lost(labels, rows)


def dropped_from(schema: pa.Schema) -> pa.Schema:
    """For rows in another order."""
    if noted_in(schema) is None:
        return schema
    return schema.with_metadata(RangeLabels.dropped_from(schema).metadata)
