"""Some columns and rows of a table as a lazy frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from .._arguments import Columns
from .._filters import Tree, from_polars
from .source import polars_schema

# From the columns, and from a condition that may drop rows which Polars would, to the frames of the query.
Read = Callable[[list[str] | dict[str, str], Tree | None], Iterator[pl.DataFrame]]


def query_frame(read: Read, columns: Columns, result: pa.Schema) -> pl.LazyFrame:
    """`result` is the schema of `columns`. Polars' projections narrow the query, and so do its filters on names."""
    is_computed = isinstance(columns, Mapping)

    def source(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = result.names if wanted is None else wanted
        tested = [] if predicate is None else predicate.meta.root_names()
        # A frame without columns would lose its number of rows.
        needed = list(dict.fromkeys(wanted + tested)) or result.names[:1]
        condition = None
        # Polars means the limit to come before the filter.
        if predicate is not None and limit is None and not is_computed:
            condition, _is_exact = from_polars(predicate, result)
        narrowed = {name: columns[name] for name in needed} if isinstance(columns, Mapping) else needed
        for frame in read(narrowed, condition):
            if limit is not None:
                frame = frame.head(limit)
                limit -= len(frame)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame[wanted] if wanted else frame
            if limit == 0:
                return

    return register_io_source(source, schema=polars_schema(result))
