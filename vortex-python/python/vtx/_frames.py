"""What a file and a dataset both turn into: frames, arrays, and accounts of themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _pandas, _summary
from ._arguments import Columns, check_count, checked_columns, explains_keywords, quoted
from ._display import Display
from ._filters import Tree
from ._table import Table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl


class FrameSource(Table):
    """A table that other libraries get in their own forms. `columns`, `where` and `progress` are as in `scan`."""

    @explains_keywords
    def to_pandas(
        self,
        columns: Columns = None,
        *,
        where: Any = None,
        types_mapper: Callable[[pa.DataType], Any] | None = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """A pandas frame. A stored index comes along with any columns. `types_mapper` is as in pyarrow."""
        columns = checked_columns(columns)
        index = [] if columns is None else _pandas.index_columns(self.schema)
        if isinstance(columns, list):
            columns += [name for name in index if name not in columns]
        elif isinstance(columns, Mapping):
            columns = {**columns, **{name: quoted(name) for name in index if name not in columns}}
        table = self.scan(columns, where=where, progress=progress).read_all()
        if isinstance(columns, Mapping):
            table = _pandas.with_notes_on(table, columns, self.schema)
        return _pandas.frame_of(table, types_mapper=types_mapper)

    @explains_keywords
    def to_polars(self, columns: Columns = None, *, where: Any = None) -> pl.LazyFrame:
        """A lazy frame, whose projections and filters reach the files. `collect()` reads it."""
        import polars as pl

        from ._polars.query import query_frame
        from ._polars.scan import lazy_frame

        if columns is None and where is None:
            return lazy_frame(self)
        columns = checked_columns(columns)
        if isinstance(columns, Mapping):
            columns = dict(columns)
        tree, is_exact, _ = self._translate(where)

        def read(needed: list[str] | dict[str, str], condition: Tree | None) -> Iterator[pl.DataFrame]:
            if not is_exact:
                return map(pl.DataFrame, self._scan(needed, where, strings="view"))
            terms = [term for term in (tree, condition) if term is not None]
            return map(pl.DataFrame, self._native.frames(needed, ("and", *terms) if terms else None, None))

        # Mistakes show now, and not inside Polars' own errors when the frame is collected.
        return query_frame(read, columns, self._scan(columns, where, limit=0).schema)

    @explains_keywords
    def to_dask(self, columns: list[str] | None = None, *, where: Any = None, split_rows: int | None = None) -> Any:
        """A Dask frame, whose projections and filters reach the files.

        A partition has about 16 to 128 MiB, or else at most `split_rows` rows.
        """
        from ._cluster.dask_read import dask_frame

        if split_rows is not None:
            check_count(split_rows, "the number of rows in a split", least=1)
        names = checked_columns(columns)
        if isinstance(names, Mapping):
            raise TypeError("to_dask takes a list of names; Dask's `assign` computes columns")
        return dask_frame(self, self.schema.names if names is None else names, where, split_rows)

    @explains_keywords
    def to_numpy(
        self, columns: str | Columns = None, *, where: Any = None, progress: bool = False
    ) -> np.ndarray[Any, Any]:
        """One writable array, whose first axis is the rows. Nulls are an error.

        One name gives that column: numbers have no further axis, and tensors, fixed-size lists and lists of one length
        add theirs. Several columns of numbers give `(rows, columns)`, in NumPy's common type. By default they are all
        but those of a pandas index.
        """
        from ._numpy import to_numpy

        if columns is None and (index := _pandas.index_columns(self.schema)):
            columns = [name for name in self.schema.names if name not in index]
        native = self._native
        reader = self.scan([columns] if isinstance(columns, str) else columns, where=where, progress=progress)
        # Another thread may have changed a dataset meanwhile.
        rows = native.count(None) if where is None and native is self._native else None
        return to_numpy(reader, rows, is_one_column=isinstance(columns, str))

    @property
    def nbytes(self) -> int:
        """The size of the files."""
        return self._native.nbytes()

    def statistics(self, column: str) -> _summary.Statistics:
        """A column's bounds and its number of nulls, from the footers."""
        return _summary.statistics(self._native, column)

    def inspect(self) -> pa.Table:
        """What `vtx inspect` shows, with a row for each column. It reads a little of each stored chunk.

        `ratio` is the uncompressed size over `bytes`, `min` and `max` are text, and `encodings` has the bytes of each.
        """
        return _summary.column_table(self._native, self.schema)

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()
