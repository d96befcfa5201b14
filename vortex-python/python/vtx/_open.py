"""From a path, a folder, a glob, a URL, a file object or bytes to something that can be read."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from . import _extensions, _native
from ._arguments import Columns, as_schema, explains_keywords
from ._dataset import Dataset
from ._file import File
from ._storage import Path, Source, Storage, StorageOptions
from ._streams import Contents, contents_of, is_contents, is_path
from ._table import Strings


@explains_keywords
def open(path: Path | Contents, *, storage_options: StorageOptions = None, filesystem: Any = None) -> File:
    """Opens a file, an object at an `s3://`, `gs://`, `az://` or `https://` URL, a binary file object, or bytes.

    `storage_options` is a dict of a store's settings, such as `profile`, `region`, `endpoint`, `access_key_id` and
    `secret_access_key`. With a `filesystem` of pyarrow or fsspec, `path` is a path in that.
    """
    return File(path, storage_options=storage_options, filesystem=filesystem)


@explains_keywords
def dataset(
    source: Source,
    *,
    schema: pa.Schema | None = None,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> Dataset:
    """One table from a file, a folder, a glob, a URL of any of those, or a list of them. Or from what `open` takes.

    Folders named like `year=2024` become columns. Files may differ: columns match by name, missing ones are null,
    and narrow types widen. Where no type holds them all, `schema` says which to cast to.
    """
    stored = None if schema is None else _extensions.storable(as_schema(schema))
    return _dataset_at(source, Storage(storage_options, filesystem), stored)


@explains_keywords
def read(
    path: Source,
    columns: Columns = None,
    *,
    where: Any = None,
    strings: Strings = None,
    progress: bool = False,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> pa.Table:
    """The result of `scan` on a file, or on anything else that `dataset` takes, as a table."""
    table = _table_at(path, Storage(storage_options, filesystem))
    return table.scan(columns, where=where, strings=strings, progress=progress).read_all()


def _dataset_at(source: Source, storage: Storage, schema: pa.Schema | None) -> Dataset:
    paths, contents = storage.sources(source)
    return Dataset(_native.Dataset(paths, list(map(contents_of, contents)), storage.native, schema), storage)


def _table_at(source: Any, storage: Storage) -> File | Dataset:
    if is_contents(source):
        return File(source, storage_options=storage.options, filesystem=storage.filesystem)
    if is_path(source) and (file := File._if_one(source, storage)) is not None:
        return file
    return _dataset_at(source, storage, None)
