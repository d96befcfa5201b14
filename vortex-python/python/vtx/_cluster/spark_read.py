"""A table as Spark's partitions."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceReader, Filter, InputPartition
from pyspark.sql.types import StructType

from .. import _native
from .._errors import no_such_column
from .._table import Table
from . import spark_filters, spark_types
from .portions import all_of, condition_for, portions
from .spark_options import Options


def task_threads() -> int:
    """What `spark.task.cpus` gives each task."""
    context = TaskContext.get()
    return 1 if context is None else int(context.cpus())


def stored_name(name: str, schema: pa.Schema) -> str:
    """As is Spark's way, case matters only where it tells columns apart."""
    if name in schema.names:
        return name
    alike: list[str] = [own for own in schema.names if own.lower() == name.lower()]
    if len(alike) != 1:
        raise no_such_column(name, schema.names)
    return alike[0]


class Reader(DataSourceReader):
    """Every task gets a copy. So the list of all files stays pickled, and is opened only for planning."""

    def __init__(self, pickled_table: bytes, schema: StructType, options: Options) -> None:
        table: Table = pickle.loads(pickled_table)
        self._pickled_table = pickled_table
        self._stored = table.schema
        self._shown = spark_types.arrow_schema(schema)
        self._columns = [stored_name(name, table.schema) for name in schema.names]
        self._condition = condition_for(table, options.text("where"))
        self._split_rows = options.count("split_rows")

    def partitions(self) -> list[InputPartition]:
        table = pickle.loads(self._pickled_table)
        found = portions(table, len(self._columns), self._condition, self._split_rows)
        return [InputPartition(portion) for portion in found]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        # Where there are no partitions, Spark makes one up.
        if partition.value is None:
            return
        for batch in partition.value.scan(self._columns, self._condition, task_threads()):
            yield _native.conform_rows(spark_types.bare(batch), self._shown)


class FilteringReader(Reader):
    """Takes over the filters of a query.

    It cannot be the default. Spark keeps one reader for each `load()`, and hands the one that took a query's filters
    to that DataFrame's other scans, without telling it. Those then lack rows.
    """

    def pushFilters(self, filters: list[Filter]) -> Iterable[Filter]:
        others = []
        for test in filters:
            tree = spark_filters.translate(test, self._stored, self._shown)
            if tree is None:
                others.append(test)
            else:
                self._condition = all_of(self._condition, tree)
        return others
