"""Many files as one table, and the ways in which DuckDB, Polars and DataFusion read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from . import _filters, _native
from ._arguments import Columns, check_count, explains_keywords, keyword_advice, names
from ._display import Display
from ._extensions import restored
from ._frames import FrameSource
from ._input import storable_batches
from ._layouts import plain_schema
from ._native import Changed
from ._native import Dataset as NativeDataset
from ._pyarrow_base import PyArrowBase, is_asked_by_duckdb
from ._storage import Storage

# Options of pyarrow's scanner that say how to work, and not what to give. Engines pass them.
_SCANNER_HINTS = frozenset(
    {"batch_readahead", "fragment_readahead", "fragment_scan_options", "use_threads", "cache_metadata", "memory_pool"}
)


@dataclass(frozen=True)
class Scanner:
    """The part of pyarrow's scanner that engines use. Each call runs the scan anew."""

    _run: Callable[[int | None], pa.RecordBatchReader]

    @property
    def projected_schema(self) -> pa.Schema:
        return self._run(0).schema

    def to_reader(self) -> pa.RecordBatchReader:
        return self._run(None)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        yield from self.to_reader()

    def to_table(self) -> pa.Table:
        return self.to_reader().read_all()

    def count_rows(self) -> int:
        return sum(map(len, self.to_batches()))

    def head(self, num_rows: int) -> pa.Table:
        return self._run(num_rows).read_all()


class Dataset(FrameSource, PyArrowBase):
    """Files that are read as one table. DuckDB finds it by the name of its variable. Make one with `vtx.dataset`.

    >>> vtx.dataset("flights/").scan(["carrier"], where="year = 2024").read_all()

    It is the files as they were when they were listed, also after pickling. One that was replaced is never read.
    """

    _native: NativeDataset

    def __init__(self, native: NativeDataset, storage: Storage) -> None:
        self._storage = storage
        self._show(native)

    def _show(self, native: NativeDataset) -> None:
        self._native = native
        self._schema = restored(native.schema)
        super().__init__(self._schema)

    @property
    def schema(self) -> pa.Schema:
        """The columns, and their types."""
        # DuckDB pushes no filter into a dataset that declares a layout which pyarrow cannot filter, as we can. It takes
        # each scan's layouts from the scan itself, so that nothing has to be converted for it.
        if is_asked_by_duckdb():
            return plain_schema(self._schema)
        return self._schema

    @property
    def files(self) -> list[str]:
        """The paths or URLs of the files, in order."""
        return [self._storage.path_of(location) for location in self._native.paths]

    def splits(self, rows: int = 1 << 20) -> list[Split]:
        """The dataset in parts of at most `rows` rows."""
        check_count(rows, "the number of rows in a split", least=1)
        splits = []
        for position, file_rows in enumerate(self._native.file_rows()):
            file = self._subset([position])
            splits += [Split(file, start, min(start + rows, file_rows)) for start in range(0, file_rows, rows)]
        return splits

    def _subset(self, positions: Sequence[int]) -> Dataset:
        return Dataset(self._native.subset(positions), self._storage)

    def delete(self, where: Any) -> int:
        """Deletes from the folder the rows for which `where` is true, and says how many those were.

        `where` is a SQL condition or a pyarrow expression. Like `upsert` and `optimize`, this works on the folder as it
        is now, happens whole or not at all, and leaves this object showing the result.
        """
        tree, is_exact, _ = self._translate(where)
        if where is None:
            raise TypeError("delete needs a condition; 'true' deletes every row")
        if tree is None or not is_exact:
            raise ValueError(f"cannot delete by {where}, which only pyarrow can evaluate; write it as SQL")
        native, changed = _native.delete(self._native, tree)
        self._show(native)
        return changed.rows_removed

    def upsert(self, data: Any, on: str | Iterable[str]) -> Changed:
        """Puts the rows of `data` in place of those with the same values in the columns `on`, and adds the rest.

        `data` is anything that `vtx.write` takes, with all the table's columns. Null or repeated keys are an error.
        """
        keys = names(on, "on")
        schema, batches = storable_batches(data, self.schema)
        native, changed = _native.upsert(self._native, schema, iter(batches), keys)
        self._show(native)
        return changed

    @explains_keywords
    def optimize(
        self,
        sort_by: str | Iterable[str] | None = None,
        index: str | Iterable[str] | None = None,
        *,
        compact: bool = False,
    ) -> Changed:
        """Merges the small files of each partition. With `sort_by`, as in `vtx.write`, it sorts each partition.

        `index` names columns that every file is to have an index for, beside those that it has.
        `compact` makes the rewritten files as small as can be.
        """
        native, changed = _native.optimize(self._native, compact, names(sort_by, "sort_by"), names(index, "index"))
        self._show(native)
        return changed

    def scanner(
        self,
        columns: Columns = None,
        filter: Any = None,
        *,
        where: Any = None,
        batch_size: int | None = None,
        **hints: Any,
    ) -> Scanner:
        """`scan` as pyarrow's datasets have it. `filter` is another name for `where`.

        The values of a dict of `columns` may also all be pyarrow expressions.
        """
        if unknown := hints.keys() - _SCANNER_HINTS:
            advice = keyword_advice(min(unknown), ["columns", "filter", "where", "batch_size"])
            raise TypeError(f"a dataset's scan has no option {min(unknown)!r}; {advice}")
        if filter is not None and where is not None:
            raise TypeError("give either filter or where")
        condition = where if filter is None else filter
        if batch_size is not None:
            check_count(batch_size, "batch_size")

        def run(limit: int | None) -> pa.RecordBatchReader:
            if isinstance(columns, Mapping) and columns and all(map(_filters.is_expression, columns.values())):
                inputs = _filters.columns_of(columns.values(), self.schema)
                return _filters.project(columns, self._scan(inputs, condition, limit=limit, batch_rows=batch_size))
            return self._scan(columns, condition, limit=limit, batch_rows=batch_size)

        return Scanner(run)

    def to_batches(self, columns: Columns = None, filter: Any = None, **options: Any) -> Iterator[pa.RecordBatch]:
        """`scanner` as batches."""
        return self.scanner(columns, filter, **options).to_batches()

    def to_table(self, columns: Columns = None, filter: Any = None, **options: Any) -> pa.Table:
        """`scanner` as a table."""
        return self.scanner(columns, filter, **options).to_table()

    def head(self, num_rows: int, columns: Columns = None, filter: Any = None, **options: Any) -> pa.Table:
        """The first rows of `scanner`."""
        return self.scanner(columns, filter, **options).head(num_rows)

    def count_rows(self, filter: Any = None, **options: Any) -> int:
        """The number of rows for which `filter` is true."""
        if not options:
            tree, is_exact, _ = self._translate(filter)
            if is_exact:
                return self._native.count(tree)
        return self.scanner([], filter, **options).count_rows()

    def __datafusion_table_provider__(self, session: object) -> object:
        if not hasattr(_native, "table_provider"):
            raise NotImplementedError(
                "this build has no SQL; get it with: pip install . -C build-args='--features sql'"
            )
        return _native.table_provider(self._native)

    def __bool__(self) -> bool:
        # Libraries test for None this way, which must not count the rows.
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(), self._storage)

    def _display(self) -> Display:
        return Display("vtx.Dataset", self._native, self._schema, self._native.is_open, len(self.files))


def _unpickle(description: bytes, storage: Storage) -> Dataset:
    return Dataset(NativeDataset.from_bytes(description, storage.native), storage)


@dataclass(frozen=True)
class Split:
    """Some rows of one file of a dataset. It pickles, so that another process can read it."""

    _file: Dataset
    start: int
    stop: int

    @property
    def schema(self) -> pa.Schema:
        """That of the whole dataset."""
        return self._file.schema

    @explains_keywords
    def to_table(self, columns: Columns = None, filter: Any = None) -> pa.Table:
        """These rows, with the dataset's schema."""
        return self._file._scan(columns, filter, rows=(self.start, self.stop)).read_all()
