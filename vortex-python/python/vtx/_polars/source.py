"""A dataset's schema and rows, as each of Polars' interfaces takes them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol

import polars as pl
import pyarrow as pa

from .._filters import Tree
from .._native import Table as NativeTable

# Polars panics at some of the types that it lacks.
_REFUSALS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Holder(Protocol):
    """A file or a dataset. Unlike its native half it pickles, and it shows the changes that are made through it."""

    @property
    def _native(self) -> NativeTable: ...


def polars_schema(schema: pa.Schema) -> pl.Schema:
    try:
        return pl.Schema(schema)
    except _REFUSALS:
        for field in schema:
            _check_type(field)
        raise


def _check_type(field: pa.Field) -> None:
    try:
        pl.Schema(pa.schema([field]))
    except _REFUSALS as refusal:
        raise TypeError(f"column {field.name!r} is {field.type}, which Polars cannot read") from refusal


def frames(
    dataset: NativeTable, columns: Sequence[str], span: tuple[int, int | None] | None, condition: Tree | None
) -> Iterator[pl.DataFrame]:
    """The rows that meet `condition`. `span` has the first row to look at, and the most rows from there."""
    rows = None if span is None else _within(dataset.count(None), *span)
    return map(pl.DataFrame, dataset.frames(columns, condition, rows))


def _within(rows: int, start: int, count: int | None) -> tuple[int, int]:
    """A slice as a range. To Polars, one that reaches past the end is no error."""
    stop = rows if count is None else min(start + count, rows)
    return min(start, rows), stop
