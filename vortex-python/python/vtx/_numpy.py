"""Columns of numbers and of tensors as one NumPy array."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ._layouts import plain_schema
from ._native import cast_rows

T = pa.types
NDArray = np.ndarray[Any, Any]

# A float64 holds every integer up to this one.
_MOST_EXACT_INTEGER = 2**53


def to_numpy(reader: pa.RecordBatchReader, rows: int | None, is_one_column: bool) -> NDArray:
    """The columns of `reader`, which has `rows` rows if that is known. Each value is copied once, into the result.

    A column of tensors, or any that `is_one_column`, gives its own shape. Other columns stand side by side.
    """
    names = reader.schema.names
    # This finds a type that does not fit before anything is read.
    no_rows = [_values(pa.nulls(0, field.type), field.name) for field in plain_schema(reader.schema)]
    batches: Iterable[pa.RecordBatch] = reader
    if rows is None:
        held = deque(reader)
        rows = sum(map(len, held))
        batches = _drained(held)
    blocks = _blocks(batches, reader.schema)
    if len(names) == 1 and (is_one_column or no_rows[0].ndim > 1):
        return _end_to_end((columns[0] for columns in blocks), rows, no_rows[0], names[0])
    return _side_by_side(blocks, rows, _common_type(no_rows, names), names)


def _drained(held: deque[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Lets go of each batch as soon as it is copied."""
    while held:
        yield held.popleft()


def _blocks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[list[NDArray]]:
    """The columns of each batch that has rows."""
    plain = plain_schema(schema)
    is_plain = plain.equals(schema)
    for batch in filter(len, batches):
        columns = (batch if is_plain else cast_rows(batch, plain)).columns
        yield [_values(column, name) for column, name in zip(columns, schema.names, strict=True)]


def _end_to_end(blocks: Iterable[NDArray], rows: int, no_rows: NDArray, name: str) -> NDArray:
    result = no_rows
    start = 0
    for block in blocks:
        if start == 0:
            # Permuted axes keep their order in memory, so that each block is one plain copy.
            result = np.empty_like(block, shape=(rows, *block.shape[1:]))
        elif block.shape[1:] != result.shape[1:]:
            raise _ragged(name)
        result[start : start + len(block)] = block
        start += len(block)
    return result


def _side_by_side(blocks: Iterable[list[NDArray]], rows: int, dtype: np.dtype[Any], names: list[str]) -> NDArray:
    result = np.empty((rows, len(names)), dtype, order="F")
    start = 0
    for columns in blocks:
        for position, values in enumerate(columns):
            _check_exact(values, dtype, names[position])
            result[start : start + len(values), position] = values
        start += len(columns[0]) if columns else 0
    return result


def _common_type(columns: list[NDArray], names: list[str]) -> np.dtype[Any]:
    for values, name in zip(columns, names, strict=True):
        if values.ndim > 1:
            raise TypeError(f"column {name!r} has a shape of its own; ask for it alone, with to_numpy({name!r})")
        are_numbers = values.dtype.kind in "biuf" and columns[0].dtype.kind in "biuf"
        if not are_numbers and values.dtype != columns[0].dtype:
            raise TypeError(
                f"no array holds both column {names[0]!r} of {columns[0].dtype} and column {name!r} of {values.dtype}"
            )
    return np.result_type(*{values.dtype for values in columns}) if columns else np.dtype(float)


def _check_exact(values: NDArray, dtype: np.dtype[Any], name: str) -> None:
    """NumPy's common type holds every value, but where it makes floats of 64-bit integers."""
    may_round = dtype.kind == "f" and values.dtype.kind in "iu" and values.itemsize == 8
    if may_round and max(int(values.max()), -int(values.min())) > _MOST_EXACT_INTEGER:
        raise ValueError(f"column {name!r} has integers too large for the {dtype} that the other columns need")


def _values(array: pa.Array, name: str) -> NDArray:
    """`array` with an axis for its rows, and those of each row after it. Numbers are not copied."""
    kind = array.type
    if array.null_count:
        raise ValueError(
            f"column {name!r} has nulls, which a NumPy array cannot hold; "
            "leave them out with where=, or fill them with coalesce() in a dict of columns"
        )
    if isinstance(kind, pa.FixedShapeTensorType):
        stored = _values(array.storage, name).reshape(len(array), *kind.shape)
        # The type's shape is the one in memory. Axis i of the tensor is axis permutation[i] of that.
        permutation = kind.permutation or range(len(kind.shape))
        return stored.transpose(0, *(axis + 1 for axis in permutation))
    if T.is_fixed_size_list(kind) or T.is_list(kind) or T.is_large_list(kind):
        elements = _values(array.flatten(), name)
        return elements.reshape(len(array), _list_length(array, name), *elements.shape[1:])
    if T.is_dictionary(kind):
        return _values(array.dictionary_decode(), name)
    is_number = T.is_integer(kind) or T.is_floating(kind) or T.is_boolean(kind)
    if not (is_number or T.is_timestamp(kind) or T.is_date(kind) or T.is_duration(kind)):
        raise TypeError(
            f"column {name!r} holds {kind}, and to_numpy takes numbers, booleans, dates, timestamps, durations "
            "and tensors of those; leave it out, cast it in a dict of columns, or use to_pandas"
        )
    values: NDArray = array.to_numpy(zero_copy_only=False)
    return values


def _list_length(lists: pa.Array, name: str) -> int:
    if T.is_fixed_size_list(lists.type):
        return int(lists.type.list_size)
    if len(lists) == 0:
        return 0
    lengths = np.diff(lists.offsets.to_numpy())
    if (lengths != lengths[0]).any():
        raise _ragged(name)
    return int(lengths[0])


def _ragged(name: str) -> ValueError:
    return ValueError(f"column {name!r} has lists of different lengths, which make no one array")
