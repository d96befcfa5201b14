"""A dataset as one of Polars' own scans, by the hooks that it reads Delta Lake and Lance with.

While it plans a query, Polars asks a provider for a scan. Only from such a scan does it take the row count and the
bounds by which it orders joins. The scan's reader then gets the columns, a slice and the terms of the filter.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
from polars._plr import PyLazyFrame
from polars.io._utils import null_count_dtype
from polars.io.external_reader import FileReader, FileReaderBuilder, FilterExpr, ReaderCapabilities
from polars.io.scan_options._options import ScanOptions

from .. import _native
from .._filters import from_polars
from .shutdown import LastingExecutor, do_not_wait_for_this_thread, open_readers
from .source import Holder, frames

# Polars only compares it with the one that it got before, to tell us that it still has that scan. We never
# take up that offer, and make a new scan for each query, so one key does for a table that changes.
_VERSION_KEY = ""
# What plans show. It is no path, in which Polars would look for a store and for partitions.
_SOURCE_NAME = "vtx.dataset"


def provided_frame(holder: Holder, schema: pl.Schema) -> pl.LazyFrame:
    """The frame that queries start from. It is of no subclass, since Polars compares the exact types of frames."""
    plan = PyLazyFrame.new_from_dataset_object(_Provider(holder, schema))
    frame = pl.LazyFrame._from_pyldf(plan)
    # Only this object has the shortcut: no copy does, nor a frame that derives from it.
    frame.collect = partial(_collect_whole, holder, holder._native, plan)  # type: ignore[method-assign]
    return frame


def _collect_whole(holder: Holder, dataset: _native.Table, plan: PyLazyFrame, **options: Any) -> Any:
    """A whole table needs no planning, which takes longer than a small read."""
    # After a change, the table may have other columns than the frame.
    if not options and dataset is holder._native:
        pieces = list(frames(dataset, dataset.schema.names, None, None))
        if pieces and pieces[0].width:
            return pl.concat(pieces, rechunk=False)
    return pl.LazyFrame._from_pyldf(plan).collect(**options)


class _Provider:
    """Polars' plans hold it, and pickle it."""

    def __init__(self, holder: Holder, schema: pl.Schema) -> None:
        self._holder = holder
        self._schema = schema
        self._statistics = _Statistics(holder._native, schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Provider, (self._holder, self._schema)

    def schema(self) -> pl.Schema:
        return self._schema

    def to_dataset_scan(
        self, *, filter_columns: Sequence[str] = (), statistics_columns: Sequence[str] = (), **_: Any
    ) -> tuple[pl.LazyFrame, str]:
        """`statistics_columns` are keys of joins. The other arguments only foretell what the reader will get."""
        if self._statistics.dataset is not self._holder._native:
            self._statistics = _Statistics(self._holder._native, self._schema)
        statistics = self._statistics
        dataset = statistics.dataset
        options = ScanOptions(expand_paths=False)
        # Counting opens every file, which a filter on partitions may spare. Only a join makes that worth it.
        if statistics_columns or not filter_columns:
            options.row_count = (dataset.count(None), 0)
        if statistics_columns:
            options.table_statistics = statistics.of(frozenset([*filter_columns, *statistics_columns]))
        builder = _ReaderBuilder(dataset, self._schema)
        scan = PyLazyFrame.new_from_external_reader_builder([_SOURCE_NAME], builder, self._schema, options)
        return pl.LazyFrame._from_pyldf(scan), _VERSION_KEY


class _Statistics:
    """What the footers say, as a frame of one row. What is null is unknown, and so is a count that is too large."""

    def __init__(self, dataset: _native.Table, schema: pl.Schema) -> None:
        self.dataset = dataset
        self._schema = schema
        self._known: dict[frozenset[str], pl.DataFrame] = {}

    def of(self, names: frozenset[str]) -> pl.DataFrame:
        if names not in self._known:
            columns = [pl.Series("len", [self.dataset.count(None)], pl.get_index_type(), strict=False)]
            for position, (name, dtype) in enumerate(self._schema.items()):
                if name in names:
                    columns += self._of_column(position, name, dtype)
            self._known[names] = pl.DataFrame(columns)
        return self._known[names]

    def _of_column(self, position: int, name: str, dtype: pl.DataType) -> list[pl.Series]:
        nulls = None
        least = [None]
        greatest = [None]
        # Polars may skip the whole scan by these bounds, so it gets only those that it orders and scales as we do.
        if dtype.is_integer() or dtype.is_decimal() or dtype == pl.Date:
            bounds = self.dataset.summary(position)
            nulls = bounds.nulls
            least = bounds.min
            greatest = bounds.max
        return [
            pl.Series(f"{name}_nc", [nulls], null_count_dtype(dtype), strict=False),
            pl.Series(f"{name}_min", least, dtype),
            pl.Series(f"{name}_max", greatest, dtype),
        ]


@dataclass(eq=False)
class _ReaderBuilder(FileReaderBuilder):
    """To Polars the dataset is one file, so that one scan shares out its tasks among all our threads."""

    dataset: _native.Table
    schema: pl.Schema

    def reader_capabilities(self) -> ReaderCapabilities:
        return ReaderCapabilities(pre_slice=True, supported_filter="full")

    def build_file_reader(self, source: str | bytes, multi_scan_context: dict[Any, Any]) -> FileReader:
        return _Reader(self.dataset, self.schema)


class _Reader(FileReader):
    def __init__(self, dataset: _native.Table, schema: pl.Schema) -> None:
        self._dataset = dataset
        self._schema = schema
        open_readers.add(self)

    def on_drop(self) -> None:
        open_readers.remove(self)

    def schema(self) -> pl.Schema:
        return self._schema

    def n_rows_in_file(self, limit: int | None = None) -> int:
        return self._dataset.count(None)

    def collect_batches(
        self,
        *,
        columns: Sequence[str],
        row_index: tuple[str, int] | None,
        pre_slice: tuple[int, int | None] | None,
        filters: Sequence[FilterExpr],
        num_pipelines: int,
    ) -> Iterator[pl.DataFrame]:
        """`columns` include those that the `filters` name."""
        if row_index is not None:
            raise NotImplementedError("Polars asked for a row index, which is not among this reader's capabilities")
        pushed = []
        left_to_polars = []
        for term in filters:
            tree, is_exact = from_polars(term.expr, self._dataset.schema)
            if tree is not None:
                pushed.append(tree)
            if not is_exact:
                left_to_polars.append(term.expr)
        read = frames(self._dataset, columns, pre_slice, ("and", *pushed) if pushed else None)
        if left_to_polars:
            read = _filtered(read, left_to_polars, num_pipelines)
        # As a generator, this runs on the thread that hands the frames over.
        do_not_wait_for_this_thread()
        yield from read


def _filtered(read: Iterator[pl.DataFrame], terms: list[pl.Expr], threads: int) -> Iterator[pl.DataFrame]:
    """Polars evaluates a term on one thread, so it is given several frames at once."""
    with LastingExecutor(threads) as pool:
        running: deque[Future[pl.DataFrame]] = deque()
        for frame in read:
            running.append(pool.submit(frame.filter, terms))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
