"""From a path, a folder, a glob or a URL to something that can be read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from . import _extensions, _native
from ._arguments import Columns, as_schema, explains_keywords
from ._dataset import Dataset
from ._file import File
from ._table import Strings

Path = str | os.PathLike[str]
Source = Path | Sequence[Path]


@explains_keywords
def open(path: Path) -> File:
    """Opens a file, or an object at an `s3://`, `gs://`, `az://` or `https://` URL."""
    return File(path)


@explains_keywords
def dataset(source: Source, *, schema: pa.Schema | None = None) -> Dataset:
    """One table from a file, a folder, a glob, a URL of any of those, or a list of them.

    Folders named like `year=2024` become columns. Files may differ: columns match by name, missing ones are null,
    and narrow types widen. Where no type holds them all, `schema` says which to cast to.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    stored = None if schema is None else _extensions.storable(as_schema(schema))
    return Dataset(_native.Dataset(sources, stored))


@explains_keywords
def read(
    path: Source, columns: Columns = None, *, where: Any = None, strings: Strings = None, progress: bool = False
) -> pa.Table:
    """The result of `scan` on a file, or on anything else that `dataset` takes, as a table."""
    return _table_at(path).scan(columns, where=where, strings=strings, progress=progress).read_all()


def _table_at(path: Source) -> File | Dataset:
    if isinstance(path, str | os.PathLike) and (file := File._if_one(path)) is not None:
        return file
    return dataset(path)
