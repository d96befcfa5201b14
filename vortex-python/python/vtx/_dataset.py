"""Many files as one table, for DuckDB, Polars and DataFusion."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds

from . import _filters, _native
from ._file import File, describe, limited

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Split:
    """Some rows of one file of a dataset. It pickles, so that another process can read it."""

    file: File
    start: int
    stop: int
    schema: pa.Schema
    partition: dict[str, Any]

    def to_table(self, columns: Sequence[str] | None = None, filter: ds.Expression | None = None) -> pa.Table:
        """These rows, with the dataset's schema."""
        return Dataset([self], self.schema).to_table(columns, filter)

    def _batches(self, schema: pa.Schema, tree: _filters.Tree | None) -> Iterator[pa.RecordBatch]:
        own = self.file.schema
        stored = [name for name in schema.names if own.get_field_index(name) >= 0]
        tree = _filters.for_file(tree, own, self.schema, self.partition)
        for batch in self.file._native.scan(stored, filter=tree, rows=(self.start, self.stop)):
            yield (
                pa.RecordBatch.from_arrays([self._column(batch, f) for f in schema], schema=schema) if schema else batch
            )

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name not in batch.schema.names:
            return pa.repeat(pa.scalar(self.partition.get(field.name), field.type), len(batch))
        try:
            return batch[field.name].cast(field.type)
        except pa.ArrowException as cause:
            raise ValueError(f"{self.file.path}: column {field.name!r}: {cause}") from cause


@dataclass(frozen=True)
class Scanner:
    """The part of pyarrow's scanner that engines use."""

    projected_schema: pa.Schema
    _batches: Callable[[], Iterable[pa.RecordBatch]]

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._batches())

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def to_table(self) -> pa.Table:
        return self.to_reader().read_all()

    def count_rows(self) -> int:
        return sum(map(len, self.to_batches()))

    def head(self, num_rows: int) -> pa.Table:
        return pa.Table.from_batches(limited(self.to_batches(), num_rows), self.projected_schema)


class Dataset(ds.Dataset):
    """Files that are read as one table. DuckDB finds it by the name of its variable. Make one with `vtx.dataset`."""

    def __init__(self, splits: Sequence[Split], schema: pa.Schema) -> None:
        self._splits, self._schema = list(splits), schema

    @property
    def schema(self) -> pa.Schema:
        """The columns of all files, widened where they differ, and then the partition columns."""
        return self._schema

    @property
    def files(self) -> list[File]:
        """The open files."""
        return [split.file for split in self._splits]

    def splits(self, rows: int = 1 << 20) -> list[Split]:
        """The dataset in parts of at most `rows` rows."""
        starts = ((split, start) for split in self._splits for start in range(split.start, split.stop, rows))
        return [replace(split, start=start, stop=min(start + rows, split.stop)) for split, start in starts]

    def _project(self, columns: Sequence[str] | None) -> pa.Schema:
        if missing := [name for name in columns or [] if name not in self.schema.names]:
            raise ValueError(f"there is no column {missing[0]!r}")
        return self.schema if columns is None else pa.schema([self.schema.field(name) for name in columns])

    def _batches(self, columns: Sequence[str], tree: _filters.Tree | None) -> Iterator[pa.RecordBatch]:
        schema = self._project(list(dict.fromkeys(columns)))
        return (batch for split in self._splits for batch in split._batches(schema, tree))

    def scanner(self, columns: Sequence[str] | None = None, filter: ds.Expression | None = None, **_: Any) -> Scanner:
        """Some columns of the rows for which a pyarrow expression is true."""
        schema = self._project(columns)
        tree, is_exact, needed = (None, True, []) if filter is None else _filters.from_pyarrow(filter, self.schema)

        def batches() -> Iterator[pa.RecordBatch]:
            for split in self._splits:
                own = _filters.for_file(tree, split.file.schema, self.schema, split.partition)
                is_done = is_exact and (tree is None or (own is not None and len(own[1]) == len(tree[1])))
                read = self._project(list(dict.fromkeys(schema.names + ([] if is_done else needed))))
                for batch in split._batches(read, tree):
                    yield (batch if is_done else _filters.apply(filter, batch, needed)).select(schema.names)

        return Scanner(schema, batches)

    def to_batches(
        self, columns: Sequence[str] | None = None, filter: Any = None, **_: Any
    ) -> Iterator[pa.RecordBatch]:
        """`scanner` as batches."""
        return self.scanner(columns, filter).to_batches()

    def to_table(self, columns: Sequence[str] | None = None, filter: Any = None, **_: Any) -> pa.Table:
        """`scanner` as a table."""
        return self.scanner(columns, filter).to_table()

    def head(self, num_rows: int, columns: Sequence[str] | None = None, filter: Any = None, **_: Any) -> pa.Table:
        """The first rows of `scanner`."""
        return self.scanner(columns, filter).head(num_rows)

    def count_rows(self, filter: Any = None, **_: Any) -> int:
        """The number of rows for which a pyarrow expression is true."""
        return self.scanner([], filter).count_rows()

    def to_polars(self) -> Any:
        """A lazy frame, whose projections and filters reach the files."""
        import polars as pl
        from polars.io.plugins import register_io_source

        def source(columns: list[str] | None, predicate: Any, limit: int | None, _: int | None) -> Iterator[Any]:
            columns = self.schema.names if columns is None else columns
            needed = columns + ([] if predicate is None else predicate.meta.root_names())
            # Polars means the limit to come before the filter.
            tree = None if predicate is None or limit is not None else _filters.from_polars(predicate, self.schema)
            for frame in map(pl.DataFrame, limited(self._batches(needed, tree), limit)):
                yield (frame if predicate is None else frame.filter(predicate))[columns]

        return register_io_source(source, schema=pl.DataFrame(self.schema.empty_table()).schema)

    def __datafusion_table_provider__(self, session: object) -> object:
        if not hasattr(_native, "table_provider"):
            raise NotImplementedError(
                "this build has no SQL; get it with: pip install . -C build-args='--features sql'"
            )
        fields = pa.schema([self.schema.field(name) for name in self._splits[0].partition])
        partitions = pa.RecordBatch.from_pylist([split.partition for split in self._splits], fields)
        return _native.table_provider([file.path for file in self.files], self.schema, partitions)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scanner().to_reader().__arrow_c_stream__(requested_schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._splits, self._schema)

    def __repr__(self) -> str:
        rows = sum(split.stop - split.start for split in self._splits)
        return f"<vtx.Dataset: {len(self._splits):,} files, {rows:,} rows of {describe(self.schema)}>"


def _unsupported(name: str) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise NotImplementedError(f"a vtx dataset has no {name}; use to_table() first")

    return refuse


# These would reach for the C++ dataset that this subclass does not have.
for _name in ("filter", "get_fragments", "_get_fragments", "join", "join_asof", "replace_schema", "sort_by", "take"):
    setattr(Dataset, _name, _unsupported(_name))
Dataset.partition_expression = ds.scalar(True)


def _find(source: str) -> tuple[str, list[str]]:
    """The folder below which folder names are partitions, and the files."""
    is_url = "://" in source
    source = source if is_url else os.path.abspath(source)
    wildcard = None if os.path.exists(source) else _WILDCARD.search(source)
    if not wildcard and (source.endswith(".vortex") if is_url else not os.path.isdir(source)):
        return source.rpartition("/" if is_url else os.sep)[0], [source]
    base = source[: wildcard.start()].rpartition("/" if is_url else os.sep)[0] if wildcard else source.rstrip("/")
    if is_url:
        found = fnmatch.filter(_native.list_objects(base), source if wildcard else "*.vortex")
    else:
        found = glob.glob(source if wildcard else os.path.join(glob.escape(base), "**", "*.vortex"), recursive=True)
    if not found:
        raise FileNotFoundError(f"{source}: no Vortex files")
    return base, sorted(found)


def _partitions(paths: list[str], base: str) -> pa.Table:
    """A row for each file. A column is of integers only if that changes none of its values."""
    folders = (re.split(r"[/\\]", path[len(base) :])[:-1] for path in paths)
    pairs = ((name.partition("=") for name in names if "=" in name) for names in folders)
    rows = [{unquote(key): unquote(value) for key, _, value in own} for own in pairs]
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [None if row.get(name) == _HIVE_NULL else row.get(name) for row in rows]
        is_whole = all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts)
        columns[name] = pa.array(texts, pa.string()).cast(pa.int64() if is_whole else pa.string())
    return pa.table(columns)


def _nullable(field: pa.Field) -> pa.Field:
    is_struct = pa.types.is_struct(field.type)
    return (field.with_type(pa.struct(map(_nullable, field.type))) if is_struct else field).with_nullable(True)


def _merged(known: pa.Field, new: pa.Field, file: File) -> pa.Field:
    sides = [pa.schema([_nullable(_filters.without_views(side))]) for side in (known, new)]
    try:
        return known if known.equals(new) else pa.unify_schemas(sides, promote_options="permissive").field(0)
    except pa.ArrowException as cause:
        raise ValueError(
            f"{file.path}: column {new.name!r} is {new.type}, but {known.type} in earlier files"
        ) from cause


def dataset(source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> Dataset:
    """One table from a file, a folder, a glob, a URL of any of those, or a list of them.

    Folders named like `year=2024` become columns. Files may differ: columns match by name, missing ones are null,
    and narrow types widen.
    """
    found = [_find(os.fspath(one)) for one in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not found:
        raise ValueError("a dataset needs at least one file")
    paths = [path for _, paths in found for path in paths]
    base = os.path.commonprefix([base + "/" for base, _ in found]).rpartition("/")[0]
    with ThreadPoolExecutor(16) as pool:
        files = list(pool.map(File, paths))
    fields: dict[str, pa.Field] = {}
    for file in files:
        for field in file.schema:
            fields[field.name] = _merged(fields[field.name], field, file) if field.name in fields else field
    everywhere = set(fields).intersection(*(file.schema.names for file in files))
    partitions = _partitions(paths, base)
    partitions = partitions.select([name for name in partitions.column_names if name not in fields])
    columns = [field if field.name in everywhere else field.with_nullable(True) for field in fields.values()]
    schema = pa.schema(columns + list(partitions.schema), files[0].schema.metadata if len(files) == 1 else None)
    values = partitions.to_pylist() if partitions.num_columns else [{}] * len(files)
    return Dataset([Split(f, 0, len(f), schema, row) for f, row in zip(files, values, strict=True)], schema)
