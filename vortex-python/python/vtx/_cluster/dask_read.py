"""A table as a source in Dask's query planner, which then hands it projections, filters and counts."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from dask._collections import new_collection
from dask.dataframe import DataFrame
from dask.dataframe.dask_expr import _expr as dx
from dask.dataframe.dask_expr._reductions import Len
from dask.dataframe.dask_expr.io import BlockwiseIO
from dask.task_spec import Task
from dask.tokenize import tokenize

from .._filters import Tree
from .._table import Table
from . import dask_filters
from .dask_types import PandasForm
from .portions import Portion, all_of, condition_for, portions

# Dask runs a task on each of its own threads.
_THREADS = 1


def dask_frame(table: Table, columns: Sequence[str], where: Any, split_rows: int | None) -> DataFrame:
    condition = condition_for(table, where)
    source = _Source(table, columns, condition, split_rows)
    frame: DataFrame = new_collection(ReadVortex(source, list(source.meta.columns), condition))
    return frame


class _Source:
    """What no rewriting of a query changes. Dask shows and hashes it with every step, so both are short."""

    def __init__(self, table: Table, columns: Sequence[str], condition: Tree | None, split_rows: int | None) -> None:
        self.schema = table.schema
        self.form = PandasForm(table, columns)
        self.meta = self.form.meta()
        # A frame has at least one partition.
        self.portions = portions(table, len(columns), condition, split_rows) or [Portion(table, 0, 0)]
        self.first_rows = [0, *itertools.accumulate(map(len, self.portions))]
        self.token = tokenize(pickle.dumps((table, columns, condition, split_rows)))

    def __dask_tokenize__(self) -> str:
        return self.token

    def __repr__(self) -> str:
        return f"<{self.first_rows[-1]:,} rows>"


def _read(
    portion: Portion, first_row: int, form: PandasForm, columns: list[str], condition: Tree | None
) -> pd.DataFrame:
    needed = form.needed_for(columns)
    rows = portion.scan(needed, condition, _THREADS).read_all()
    if not len(rows) and len(portion) and any(map(pa.types.is_dictionary, rows.schema.types)):
        # Only a batch has categories, and ordered ones must be the same in all partitions.
        first = Portion(portion.files, portion.start, portion.start + 1)
        rows = first.scan(needed, None, _THREADS).read_all()
        return form.frame(rows, pd.RangeIndex(1)).iloc[:0]

    # A row keeps its label, whether the scan or Dask has dropped the others.
    if condition is None or form.has_stored_index or len(rows) in (0, len(portion)):
        return form.frame(rows, pd.RangeIndex(first_row, first_row + len(rows)))
    numbers = portion.passing(condition, _THREADS).to_numpy().astype("int64")
    return form.frame(rows, pd.Index(numbers + (first_row - portion.start)))


class ReadVortex(dx.PartitionsFiltered, BlockwiseIO):
    _parameters = ["source", "columns", "condition", "_partitions"]
    _defaults = {"_partitions": None}
    _absorb_projections = True

    @property
    def columns(self) -> list[str]:
        return list(self.operand("columns"))

    @functools.cached_property
    def _meta(self) -> pd.DataFrame:
        return self.source.meta[self.columns]

    def _divisions(self) -> tuple[int | None, ...]:
        *starts, rows = self.source.first_rows
        if self.source.form.has_stored_index or not rows:
            return (None,) * (len(starts) + 1)
        return (*starts, rows - 1)

    def _filtered_task(self, name: Any, index: int) -> Task:
        source = self.source
        read = functools.partial(
            _read, source.portions[index], source.first_rows[index], source.form, self.columns, self.condition
        )
        return Task(name, read, _data_producer=True)

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if isinstance(parent, dx.Filter) and parent.frame._name == self._name:
            return self._absorb(parent.predicate)
        if isinstance(parent, Len) and self.condition is None:
            return dx.Literal(sum(len(self.source.portions[index]) for index in self._partitions))
        if isinstance(parent, Len | dx.Index) and self.columns:
            return type(parent)(self.substitute_parameters({"columns": []}))
        return super()._simplify_up(parent, dependents)

    def _filter_passthrough_available(self, parent: Any, dependents: Any) -> bool:
        """While this holds, Dask puts no projection between the filter `parent` and this frame."""
        return self._absorb(parent.predicate) is not None

    def _has_our_rows(self, node: Any) -> bool:
        """Whether it reads the same rows, though perhaps other columns."""
        if not isinstance(node, ReadVortex):
            return False
        return bool(node.substitute_parameters({"columns": self.columns})._name == self._name)

    def _absorb(self, predicate: Any) -> Any:
        """What takes the place of a filter of this frame, if the scan can do any of it."""
        if predicate.ndim != 1 or not dask_filters.is_row_by_row(predicate, self._has_our_rows):
            return None
        trees = []
        others = []
        for term in dask_filters.terms_of(predicate):
            tree = dask_filters.translate(term, self._has_our_rows, self.source.schema)
            if tree is None:
                others.append(term)
            else:
                trees.append(tree)
        if not trees:
            return None

        narrowed = {"condition": all_of(self.condition, *trees)}
        frame = self.substitute_parameters(narrowed)
        if not others:
            return frame
        rest = functools.reduce(dx.And, others)
        for read in list(rest.find_operations(ReadVortex)):
            rest = rest.substitute(read, read.substitute_parameters(narrowed))
        return dx.Filter(frame, rest)
