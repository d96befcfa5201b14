"""Sizes, statistics and encodings as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from . import _native

_SUMMARY = pa.schema(
    {
        "column": pa.string(),
        "type": pa.string(),
        "bytes": pa.int64(),
        "ratio": pa.float64(),
        "nulls": pa.int64(),
        "min": pa.string(),
        "max": pa.string(),
        "sorted": pa.bool_(),
        "index_bytes": pa.int64(),
        "encodings": pa.map_(pa.string(), pa.int64()),
    }
)


@dataclass(frozen=True)
class Statistics:
    """What the footers say of a column. `None` stands for unknown. Bounds leave out NaN, and shorten long strings."""

    min: Any
    max: Any
    nulls: int | None


def statistics(table: _native.Table, name: str) -> Statistics:
    if not isinstance(name, str):
        raise TypeError(f"statistics takes a column's name, not {name!r}")
    (position,) = table.input_columns([name])
    if table.schema.field(position).name != name:
        raise ValueError(f"there are statistics of whole columns, and {name!r} is a field within one")
    summary = table.summary(position)
    return Statistics(_as_python(summary.min[0]), _as_python(summary.max[0]), summary.nulls)


def _as_python(bound: pa.Scalar) -> Any:
    """A time past the year 9999, which often stands for infinity, stays a scalar of pyarrow's."""
    try:
        return bound.as_py()
    except OverflowError:
        return bound


def column_table(table: _native.Table, schema: pa.Schema) -> pa.Table:
    """A row for each column of `table`, whose types users know as those of `schema`."""
    rows = []
    for position, field in enumerate(schema):
        summary = table.summary(position)
        rows.append(
            {
                "column": field.name,
                "type": str(field.type),
                "bytes": summary.bytes,
                "ratio": summary.ratio,
                "nulls": summary.nulls,
                "min": summary.min_text,
                "max": summary.max_text,
                "sorted": summary.is_sorted,
                "index_bytes": summary.index_bytes,
                "encodings": summary.encodings(),
            }
        )
    return pa.Table.from_pylist(rows, _SUMMARY)
