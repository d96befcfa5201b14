"""Vortex as a data source of Spark 4.

>>> import vtx.spark
>>> vtx.spark.register(spark)
>>> spark.read.format("vortex").load("flights/").write.format("vortex").mode("append").save("copy/")
"""

from __future__ import annotations

import pickle
import re
from functools import cached_property
from typing import ClassVar

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceWriter
from pyspark.sql.types import StructType

from ._cluster import spark_types
from ._cluster.shared_write import FileOptions, SharedWrite
from ._cluster.spark_options import Options
from ._cluster.spark_read import FilteringReader, Reader, stored_name
from ._cluster.spark_write import Writer
from ._open import dataset
from ._storage import Storage, StorageOptions

__all__ = ["register"]

_READ_OPTIONS = ["path", "paths", "columns", "where", "push_filters", "split_rows"]
_WRITE_OPTIONS = ["path", "partition_by", "partitionOverwriteMode", "sort_by", "index", "compact"]


def register(session: SparkSession, name: str = "vortex", *, storage_options: StorageOptions = None) -> None:
    """Makes `format(name)` read and write Vortex in this session. Its executors need `vtx` too.

    `storage_options` are as in `vtx.open`. They reach the executors, but unlike a read's options show in no plan.
    """

    # Spark sends a local class by value, and so with these attributes.
    class Registered(_VortexSource):
        format_name = name
        storage = Storage(storage_options)
        has_times = session.conf.get("spark.sql.timeType.enabled", "false") == "true"

    session.dataSource.register(Registered)


def _overwrite_mode(options: Options) -> str:
    # The session's own setting cannot be read from here, and to guess it wrong would delete partitions.
    if options.names("partition_by") and options.text("partitionOverwriteMode") is None:
        raise ValueError(
            "to overwrite with partition_by, give the option partitionOverwriteMode: "
            "static replaces the whole table, and dynamic only the partitions that get rows"
        )
    is_dynamic = options.choice("partitionOverwriteMode", ["static", "dynamic"]) == "dynamic"
    return "replace_partitions" if is_dynamic else "overwrite"


def _location(path: str) -> str:
    """Hadoop writes `file:/a` for a URL without a host, which would pass for a relative path."""
    scheme = re.match(r"([a-zA-Z]\w+):/(?!/)", path)
    if scheme is None:
        return path
    if scheme[1] != "file":
        raise ValueError(f"{scheme[0]} is a filesystem of Hadoop's: give a local path or the URL of a store")
    return path.removeprefix("file:")


class _VortexSource(DataSource):
    format_name: ClassVar[str]
    storage: ClassVar[Storage]
    has_times: ClassVar[bool]

    @classmethod
    def name(cls) -> str:
        return cls.format_name

    @cached_property
    def _pickled_table(self) -> bytes:
        """The files as `load()` found them, which Spark keeps with this object."""
        options = Options(self.options, _READ_OPTIONS)
        sources = options.names("paths")
        if path := options.text("path"):
            sources.append(path)
        if not sources:
            raise ValueError("give load() a file, a folder, a glob, or a list of them")
        return pickle.dumps(dataset(list(map(_location, sources)), storage_options=self.storage.options))

    def schema(self) -> StructType:
        stored = pickle.loads(self._pickled_table).schema
        names = Options(self.options, _READ_OPTIONS).names("columns") or stored.names
        return spark_types.spark_schema([stored.field(stored_name(name, stored)) for name in names], self.has_times)

    def reader(self, schema: StructType) -> DataSourceReader:
        options = Options(self.options, _READ_OPTIONS)
        listed = [name.lower() for name in options.names("columns")]
        if listed and listed != [name.lower() for name in schema.names]:
            raise ValueError("give either a schema or the option columns")
        kind = FilteringReader if options.flag("push_filters") else Reader
        return kind(self._pickled_table, schema, options)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        options = Options(self.options, _WRITE_OPTIONS)
        folder = options.text("path")
        if not folder:
            raise ValueError("give save() a folder")
        mode = _overwrite_mode(options) if overwrite else "append"
        files = FileOptions(options.flag("compact"), options.names("sort_by"), options.names("index"))
        stored = spark_types.arrow_schema(schema)
        keys = options.names("partition_by")
        return Writer(SharedWrite(_location(folder), self.storage, stored, keys, mode, {}, files))
