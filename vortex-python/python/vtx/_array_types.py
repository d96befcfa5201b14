"""From Python's objects to Arrow columns, and what the native arrays know of each Arrow type."""

from __future__ import annotations

import contextlib
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from ._input import batches_of, is_instance


def is_column(value: Any) -> bool:
    """Whether it holds a value for each row, as opposed to being one value."""
    if isinstance(value, str | bytes | bytearray | Mapping | pa.Scalar | pa.MonthDayNano):
        return False
    if getattr(value, "ndim", None) == 0:
        return False
    return isinstance(value, Iterable) or hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def is_numpy_number(value: Any) -> bool:
    return is_instance(value, "numpy", "generic") and value.dtype.kind in "biuf"


def column(values: Any, kind: pa.DataType | None) -> pa.ChunkedArray:
    """The values, as `kind` if that is given. A table becomes a column of structs."""
    if not is_column(values) and not is_instance(values, "polars", "LazyFrame"):
        raise TypeError(f"expected a sequence of values, not {type(values).__name__}")
    if isinstance(values, pa.ChunkedArray):
        result = values
    elif is_instance(values, "polars", "Series"):
        result = _table(values).column(0)
    elif _is_table(values):
        table = _table(values)
        result = pa.chunked_array([batch.to_struct_array() for batch in table.to_batches()], pa.struct(table.schema))
    else:
        result = _plain_column(values, kind)
    return result if kind is None or result.type == kind else result.cast(kind)


def _is_table(values: Any) -> bool:
    if is_instance(values, "pandas", "Series"):
        return False
    return hasattr(values, "__arrow_c_stream__") or is_instance(values, "polars", "LazyFrame")


def _table(values: Any) -> pa.Table:
    piece = batches_of(values)
    return pa.Table.from_batches(piece.batches, piece.schema)


def _plain_column(values: Any, kind: pa.DataType | None) -> pa.ChunkedArray:
    if is_instance(values, "numpy", "ndarray") and values.ndim > 1:
        # Each axis but the first becomes a level of fixed-size lists.
        result = pa.array(values.reshape(-1))
        for size in reversed(values.shape[1:]):
            result = pa.FixedSizeListArray.from_arrays(result, size)
    elif isinstance(values, pa.Array):
        result = values
    else:
        if kind is not None and not hasattr(values, "dtype"):
            values = list(values)
            _check_keeps_fractions(values, kind)
        result = pa.array(values, kind)
    # pyarrow itself makes chunks of more than 2 GiB of strings.
    return result if isinstance(result, pa.ChunkedArray) else pa.chunked_array([result])


def _check_keeps_fractions(values: Iterable[Any], kind: pa.DataType) -> None:
    """To make integers of Python's floats, pyarrow drops their fractions."""
    kind = value_type(kind)
    if pa.types.is_integer(kind):
        for value in values:
            if isinstance(value, float) and not value.is_integer():
                raise ValueError(f"{value} is no {kind}")
    elif pa.types.is_struct(kind):
        for field in kind:
            _check_keeps_fractions([row.get(field.name) for row in values if isinstance(row, Mapping)], field.type)
    elif holds_lists(kind) and not pa.types.is_map(kind):
        _check_keeps_fractions(
            [item for row in values if isinstance(row, list | tuple) for item in row], kind.value_type
        )


def check_has_fields(source: pa.DataType, target: pa.DataType) -> None:
    """In a cast, pyarrow makes nulls of a field that the source lacks."""
    if pa.types.is_struct(source) and pa.types.is_struct(target):
        for field in target:
            if source.get_field_index(field.name) < 0:
                raise TypeError(f"{source} has no field {field.name!r} to cast")
            check_has_fields(source.field(field.name).type, field.type)
    elif source.num_fields == target.num_fields == 1 and holds_lists(source) and holds_lists(target):
        check_has_fields(source.field(0).type, target.field(0).type)


def one_row(value: Any, neighbour: pa.DataType) -> pa.Array:
    """One value, in the type that it should have beside values of `neighbour`."""
    if isinstance(value, pa.Scalar):
        return pa.repeat(value, 1)
    neighbour = value_type(neighbour)
    if neighbour == pa.uuid() and isinstance(value, str):
        value = uuid.UUID(value).bytes
    if not is_plain(neighbour):
        row = pa.array([value], neighbour)
        # To fit a nested type, pyarrow drops fractions and fields. Such a value keeps a type of its own.
        if not pa.types.is_nested(neighbour) or row[0].as_py() == value:
            return row
    if is_instance(value, "pandas", "Timestamp") or is_instance(value, "pandas", "Timedelta"):
        # In a list, pyarrow would take them for Python's own, which have no nanoseconds.
        row = pa.array(sys.modules["pandas"].Series([value]))
    else:
        row = pa.array([value])
    # Python's times are in microseconds, which need not be forced on a column in seconds.
    if _differ_in_unit(row.type, neighbour):
        with contextlib.suppress(pa.ArrowInvalid):
            return row.cast(neighbour)
    return row


def _differ_in_unit(left: pa.DataType, right: pa.DataType) -> bool:
    if pa.types.is_timestamp(left) and pa.types.is_timestamp(right):
        return (left.tz is None) == (right.tz is None)
    return any(is_kind(left) and is_kind(right) for is_kind in (pa.types.is_time, pa.types.is_duration))


def value_type(kind: pa.DataType) -> pa.DataType:
    """The type apart from dictionaries and runs."""
    while pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        kind = kind.value_type
    return kind


def is_plain(kind: pa.DataType) -> bool:
    """Whether it has no children, and the native array knows all that there is to know of its values."""
    kind = value_type(kind)
    return not (pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind) or is_opaque(kind))


def is_opaque(kind: pa.DataType) -> bool:
    """Whether the native array sees only the storage, and not what that means. Such values mix with no other type."""
    kind = value_type(kind)
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_union(kind) or pa.types.is_interval(kind):
        return True
    children = [kind.field(index).type for index in range(kind.num_fields)]
    return any(is_opaque(child) or pa.types.is_duration(value_type(child)) for child in children)


def holds_lists(kind: pa.DataType) -> bool:
    kind = value_type(kind)
    return bool(pa.types.is_nested(kind)) and not pa.types.is_struct(kind) and not pa.types.is_union(kind)


def contains(kind: pa.DataType, wanted: Callable[[pa.DataType], bool]) -> bool:
    """Whether the type, or any within it, is wanted."""
    if isinstance(kind, pa.BaseExtensionType):
        return contains(kind.storage_type, wanted)
    children = (kind.field(index).type for index in range(kind.num_fields))
    return wanted(kind) or any(contains(child, wanted) for child in children)


def has_narrow_keys(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32)
