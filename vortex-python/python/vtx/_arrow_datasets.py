"""The rows of a pyarrow dataset, in order. With its defaults, a scanner reads on however far its consumer lags."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from . import _pandas, _range_labels
from ._native import RangeLabels


def rows_of(dataset: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """An index of pandas' that has a name is a column, whether a file stores it or only notes it as a range."""
    fragments = _parquet_fragments(dataset)
    if not fragments:
        return dataset.schema, dataset.to_batches(use_threads=False, fragment_readahead=1)
    schema = _schema_with_labels(dataset.schema, fragments[0])
    return schema, (batch for fragment in fragments for batch in _batches_of(fragment, schema))


def rows_if_one_file(dataset: Any) -> int | None:
    """The rows of several files are in no order that one note could be about."""
    fragments = _parquet_fragments(dataset)
    is_one_file = len({fragment.path for fragment in fragments}) == 1
    return sum(map(_rows_in, fragments)) if is_one_file else None


def _rows_in(fragment: Any) -> int:
    # `count_rows` gives those of the whole file, even for some of its row groups.
    return sum(group.num_rows for group in fragment.row_groups)


def _parquet_fragments(dataset: Any) -> list[Any]:
    import pyarrow.dataset as ds

    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        # A dataset that has a filter refuses to give its fragments.
        with contextlib.suppress(ValueError):
            return list(dataset.get_fragments())
    return []


def _own_labels(fragment: Any) -> RangeLabels | None:
    """Those that its file notes, if they are of just its rows."""
    labels = _range_labels.noted_in(fragment.physical_schema, only_named=True)
    return labels if labels is not None and labels.rows == _rows_in(fragment) else None


def _schema_with_labels(schema: pa.Schema, first_fragment: Any) -> pa.Schema:
    labels = _range_labels.noted_in(schema, only_named=True)
    if labels is not None and _own_labels(first_fragment) is not None:
        return _range_labels.schema_with(labels, schema)
    is_partitioned = len(schema) > len(first_fragment.physical_schema)
    # Each partition notes the range of the whole frame, whose order is lost.
    return _range_labels.dropped_from(schema) if is_partitioned else schema


def _batches_of(fragment: Any, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    index = _pandas.index_columns(schema)
    lacks_index = len(index) == 1 and index[0] not in fragment.physical_schema.names
    labels = _own_labels(fragment) if lacks_index else None
    for row_group in fragment.split_by_row_group():
        for batch in row_group.to_batches(schema=schema):
            yield batch if labels is None else _filled(batch, index[0], labels)


def _filled(batch: pa.RecordBatch, name: str, labels: RangeLabels) -> pa.RecordBatch:
    """With `labels` in place of the nulls that pyarrow gives for a column that the file lacks."""
    field = batch.schema.field(name)
    return batch.set_column(batch.schema.get_field_index(name), field, labels.take(len(batch)).cast(field.type))
