"""Arrow's types as Spark's, and back. Spark takes one Arrow layout for each of its own, at every depth."""

from __future__ import annotations

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from .._extensions import relabel, with_children

T = pa.types

_MOST_DIGITS = 38
# Unsigned integers widen as they do in Spark's reading of Parquet.
_REPLACEMENTS = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
}
_LISTS = (T.is_list, T.is_large_list, T.is_fixed_size_list, T.is_list_view, T.is_large_list_view)


def _bare_field(field: pa.Field) -> pa.Field:
    pairs = {key: value for key, value in (field.metadata or {}).items() if b"ARROW:extension:" not in key}
    return pa.field(field.name, _bare_type(field.type), field.nullable, pairs)


def _bare_type(kind: pa.DataType) -> pa.DataType:
    """The same layout without what Spark has no place for: extension types, and the zone in which an instant shows."""
    if isinstance(kind, pa.BaseExtensionType):
        return _bare_type(kind.storage_type)
    if T.is_timestamp(kind) and kind.tz is not None:
        return pa.timestamp(kind.unit, "UTC")
    if T.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _bare_type(kind.value_type), kind.ordered)
    if T.is_run_end_encoded(kind):
        return pa.run_end_encoded(kind.run_end_type, _bare_type(kind.value_type))
    if kind.num_fields == 0:
        return kind
    return with_children(kind, [_bare_field(kind.field(index)) for index in range(kind.num_fields)])


def bare(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Nothing is copied."""
    return relabel(batch, pa.schema(map(_bare_field, batch.schema)))


def _known_field(field: pa.Field, has_times: bool) -> pa.Field:
    # As for Spark's own files, anything may be null.
    return field.with_type(_known_type(field.type, has_times)).with_nullable(True)


def _known_type(kind: pa.DataType, has_times: bool) -> pa.DataType:
    """A type that Spark has a name for, and that holds the values of a bare one."""
    if T.is_dictionary(kind) or T.is_run_end_encoded(kind):
        return _known_type(kind.value_type, has_times)
    if T.is_struct(kind):
        return pa.struct([_known_field(field, has_times) for field in kind])
    if T.is_map(kind):
        return pa.map_(_known_type(kind.key_type, has_times), _known_type(kind.item_type, has_times))
    if any(is_list(kind) for is_list in _LISTS):
        return pa.list_(_known_type(kind.value_type, has_times))
    if T.is_decimal(kind) and kind.scale <= _MOST_DIGITS:
        scale = max(kind.scale, 0)
        digits = max(kind.precision - kind.scale, 0) + scale
        return pa.decimal128(min(digits, _MOST_DIGITS), scale)
    if T.is_time(kind):
        if not has_times:
            raise TypeError(f"Spark has {kind} only if spark.sql.timeType.enabled is set before `register`")
        return pa.time64("ns")
    if T.is_decimal(kind) or T.is_interval(kind) or T.is_union(kind):
        raise TypeError(f"Spark has no type for {kind}")
    return _REPLACEMENTS.get(kind, kind)


def spark_schema(fields: list[pa.Field], has_times: bool) -> StructType:
    known = []
    for field in fields:
        try:
            known.append(_known_field(_bare_field(field), has_times))
        except TypeError as error:
            raise TypeError(f"column {field.name!r}: {error}; the option `columns` can leave it out") from None
    return from_arrow_schema(pa.schema(known), prefer_timestamp_ntz=True)


def arrow_schema(schema: StructType) -> pa.Schema:
    """That of the batches which Spark takes."""
    fields = []
    for field in schema:
        try:
            fields += to_arrow_schema(StructType([field]), timezone="UTC")
        except PySparkException:
            kind = field.dataType.simpleString()
            raise TypeError(f"column {field.name!r}: Spark does not pass {kind} to or from Python") from None
    return pa.schema(fields)
