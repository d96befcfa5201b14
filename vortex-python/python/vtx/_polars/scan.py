"""A dataset as a lazy frame."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import polars as pl
from polars.io.plugins import register_io_source

from .._filters import from_polars
from .source import Holder, frames, polars_schema

# The releases whose private hooks `provider` is tested with. A change in those could give wrong answers.
_RELEASES_WITH_KNOWN_HOOKS = ("2.2.",)


def lazy_frame(holder: Holder) -> pl.LazyFrame:
    schema = polars_schema(holder._native.schema)
    if pl.__version__.startswith(_RELEASES_WITH_KNOWN_HOOKS):
        # Even a patch release may move what is private.
        with contextlib.suppress(ImportError):
            from .provider import provided_frame

            return provided_frame(holder, schema)
    return _plugin(holder, schema)


def _plugin(holder: Holder, schema: pl.Schema) -> pl.LazyFrame:
    """Polars' public interface. It takes no row counts, so joins run in the order in which they are written."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = schema.names() if columns is None else columns
        # Polars means the limit to come before the filter.
        first_rows = None if limit is None else (0, limit)
        if predicate is None:
            yield from frames(holder._native, wanted, first_rows, None)
            return
        needed = list(dict.fromkeys(wanted + predicate.meta.root_names()))
        # These releases are not known to mean by each term what we do, so they have the last word on all of them.
        condition, _is_exact = from_polars(predicate, holder._native.schema)
        for frame in frames(holder._native, needed, first_rows, condition):
            yield frame.filter(predicate)[wanted]

    return register_io_source(source, schema=schema)
