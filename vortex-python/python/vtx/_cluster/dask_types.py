"""Arrow's columns as pandas', with one dtype in every partition.

pyarrow would pick a dtype by the rows at hand: integers become floats, and are rounded, wherever one is null.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import clear_known_categories

from .. import _native
from .._errors import no_such_column
from .._layouts import plain_schema
from .._pandas import frame_of, index_columns
from .._table import Table

T = pa.types


def _without_index(schema: pa.Schema) -> pa.Schema:
    """With pandas' notes only on the dtypes, so that each field becomes one column, under its own name."""
    notes = schema.pandas_metadata
    if notes is None:
        return schema
    columns = [column | {"name": column["field_name"]} for column in notes["columns"]]
    notes |= {"index_columns": [], "column_indexes": [], "columns": columns}
    return schema.with_metadata({"pandas": json.dumps(notes)})


def _with_only(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return pa.schema(map(schema.field, names), schema.metadata)


def _index_names(schema: pa.Schema) -> dict[str, Any]:
    """The columns that hold a stored index, and the names of its levels."""
    notes = schema.pandas_metadata or {}
    names = {column["field_name"]: column["name"] for column in notes.get("columns", [])}
    stored = index_columns(schema)
    # Dask has no index of several levels, so those stay columns.
    return {level: names.get(level) for level in stored} if len(stored) == 1 else {}


def _own_dtype(table: Table, field: pa.Field, default: Any) -> Any:
    """The dtype to use for a column in place of pyarrow's `default`, or None."""
    kind = field.type
    if T.is_string(kind) or T.is_large_string(kind):
        # As in `read_parquet`, also where pandas' notes say otherwise.
        return pd.StringDtype("pyarrow")
    if T.is_union(kind):
        raise TypeError(f"column {field.name!r} is a union, which pandas cannot hold")
    if T.is_nested(kind):
        return pd.ArrowDtype(kind)
    if isinstance(default, pd.api.extensions.ExtensionDtype):
        return None
    if default.kind in "iub":
        may_have_nulls = table._native.summary(table.schema.get_field_index(field.name)).nulls != 0
        return pd.Series(dtype=default).convert_dtypes().dtype if may_have_nulls else None
    # Dask takes a column of objects for text, and would convert it to that.
    return pd.ArrowDtype(kind) if default.kind == "O" else None


class PandasForm:
    """How the rows of one table become frames."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._index = _index_names(table.schema)
        whole = _without_index(plain_schema(table.schema))
        if unknown := [name for name in columns if name not in whole.names]:
            raise no_such_column(unknown[0], whole.names)
        self._schema = _with_only(whole, dict.fromkeys(self.needed_for(columns)))
        # pyarrow has no default for some nested types.
        flat = [field.name for field in self._schema if not T.is_nested(field.type)]
        defaults = self._no_rows().select(flat).to_pandas().dtypes
        self._dtypes: dict[str, Any] = {}
        for field in self._schema:
            if (dtype := _own_dtype(table, field, defaults.get(field.name))) is not None:
                self._dtypes[field.name] = dtype

    @property
    def has_stored_index(self) -> bool:
        return bool(self._index)

    def needed_for(self, columns: Iterable[str]) -> list[str]:
        return [*columns, *self._index]

    def meta(self) -> pd.DataFrame:
        """Dask's description of every partition."""
        return clear_known_categories(self.frame(self._no_rows(), pd.RangeIndex(0)))

    def _no_rows(self) -> pa.Table:
        return pa.Table.from_batches([], self._schema)

    def frame(self, rows: pa.Table, row_numbers: pd.Index) -> pd.DataFrame:
        schema = _with_only(self._schema, rows.schema.names)
        if not rows.schema.equals(schema):
            rows = pa.Table.from_batches([_native.conform_rows(batch, schema) for batch in rows.to_batches()], schema)
        rows = rows.replace_schema_metadata(schema.metadata)

        own = [name for name in schema.names if name in self._dtypes]
        others = frame_of(rows.drop_columns(own), use_threads=False)
        columns = {
            name: self._dtypes[name].__from_arrow__(rows[name]) if name in self._dtypes else others[name].array
            for name in schema.names
        }
        for stored, level in self._index.items():
            row_numbers = pd.Index(columns.pop(stored), name=level)
        return pd.DataFrame(columns, index=row_numbers, columns=pd.Index(list(columns), dtype=str), copy=False)
