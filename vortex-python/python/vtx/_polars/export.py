"""Polars' queries as frames, and its frames as Arrow tables, also for the dtypes that Arrow lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import polars as pl

# The most digits of a decimal that Polars reads, and the most that a 128-bit integer has.
_POLARS_DIGITS = 38
_INTEGER_DIGITS = 39


def _is_kind(dtype: Any, *names: str) -> bool:
    """By name, since older versions of Polars lack some dtypes."""
    return dtype.base_type().__name__ in names


def _children(dtype: Any) -> list[Any]:
    if _is_kind(dtype, "List", "Array"):
        return [dtype.inner]
    if _is_kind(dtype, "Struct"):
        return [field.dtype for field in dtype.fields]
    if _is_kind(dtype, "Map"):
        return [dtype.key, dtype.value]
    return []


def _contains(dtype: Any, *names: str) -> bool:
    return _is_kind(dtype, *names) or any(_contains(child, *names) for child in _children(dtype))


def _replace_wide_integers(dtype: Any, replacement: Any) -> Any:
    import polars as pl

    if _is_kind(dtype, "Int128", "UInt128"):
        return replacement
    children = [_replace_wide_integers(child, replacement) for child in _children(dtype)]
    if _is_kind(dtype, "Array"):
        return pl.Array(children[0], dtype.size)
    if _is_kind(dtype, "Struct"):
        return pl.Struct({field.name: child for field, child in zip(dtype.fields, children, strict=True)})
    if _is_kind(dtype, "List", "Map"):
        return dtype.base_type()(*children)
    return dtype


def _with_wide_decimals(field: pa.Field, dtype: Any) -> pa.Field:
    """The Arrow field, with a decimal that holds any 128-bit integer wherever `dtype` has one."""
    if _is_kind(dtype, "Int128", "UInt128"):
        return field.with_type(pa.decimal256(_INTEGER_DIGITS, 0))
    if not _contains(dtype, "Int128", "UInt128"):
        return field
    kind = field.type.field(0).type if _is_kind(dtype, "Map") else field.type
    children = [_with_wide_decimals(kind.field(index), child) for index, child in enumerate(_children(dtype))]
    if _is_kind(dtype, "Map"):
        return field.with_type(pa.map_(*children))
    if _is_kind(dtype, "Struct"):
        return field.with_type(pa.struct(children))
    if _is_kind(dtype, "Array"):
        return field.with_type(pa.list_(children[0], dtype.size))
    return field.with_type(pa.large_list(children[0]))


def _with_wide_integers(schema: pl.Schema) -> dict[str, Any]:
    """The columns that hold 128-bit integers. It refuses those that hold Python objects."""
    found = {}
    for name, dtype in schema.items():
        if not _contains(dtype, "Object", "Int128", "UInt128"):
            continue
        if _contains(dtype, "Object"):
            raise TypeError(f"column {name!r} holds Python objects, which Polars would give as memory addresses")
        found[name] = dtype
    return found


def pieces(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The result of a query, while Polars computes it. There is at least one piece."""
    import polars as pl

    schema = query.collect_schema()
    # The type for 128-bit integers depends on all their values. Older versions of Polars cannot stream.
    if _with_wide_integers(schema) or not hasattr(query, "collect_batches"):
        yield query.collect()
        return
    is_empty = True
    for frame in query.collect_batches():
        is_empty = False
        yield frame
    if is_empty:
        yield pl.DataFrame(schema=schema)


def to_table(frame: pl.DataFrame) -> pa.Table:
    """128-bit integers become decimals: of the size that Polars reads, unless a value is too large for it."""
    import polars as pl

    too_large = {}
    for name, dtype in _with_wide_integers(frame.schema).items():
        try:
            column = frame[name].cast(_replace_wide_integers(dtype, pl.Decimal(_POLARS_DIGITS, 0)))
        except pl.exceptions.InvalidOperationError:
            # Text is the only exact form that both Polars and Arrow have for these.
            column = frame[name].cast(_replace_wide_integers(dtype, pl.String))
            too_large[name] = dtype
        frame = frame.with_columns(column)

    table = pa.RecordBatchReader.from_stream(frame).read_all()
    for name, dtype in too_large.items():
        index = table.schema.get_field_index(name)
        field = _with_wide_decimals(table.field(index), dtype)
        table = table.set_column(index, field, table.column(index).cast(field.type))
    return table
