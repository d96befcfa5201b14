"""Between pandas frames and Arrow tables, so that each row keeps its label."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ._arguments import quoted

if TYPE_CHECKING:
    import pandas as pd

# pyarrow's name for the column of an index that has none.
_UNNAMED_INDEX = "__index_level_0__"


def index_columns(schema: pa.Schema) -> list[str]:
    """The columns that pandas makes its index of. A range is stored as none."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str) and schema.get_field_index(name) >= 0]


def _is_anonymous(index: pd.Index) -> bool:
    return bool(index.nlevels == 1 and index.name is None)


def _counts_from(index: pd.Index, start: int) -> bool:
    import pandas as pd

    return bool(index.equals(pd.RangeIndex(start, start + len(index))))


def has_default_index(frame: pd.DataFrame) -> bool:
    """Whether the index only numbers the rows. Any other needs a column, or a filter would leave its labels behind."""
    import pandas as pd

    index = frame.index
    return isinstance(index, pd.RangeIndex) and _is_anonymous(index) and _counts_from(index, 0)


def _with_index_columns(frame: pd.DataFrame) -> pa.Table:
    import pandas as pd

    for position in range(frame.index.nlevels):
        level = frame.index.get_level_values(position)
        # pyarrow cannot build a categorical index of these, so they are stored as the values themselves.
        if isinstance(level, pd.CategoricalIndex) and isinstance(level.categories, pd.IntervalIndex | pd.PeriodIndex):
            values = level.categories.array.take(level.codes, allow_fill=True)
            frame = frame.set_axis(_with_level(frame.index, position, values))
    return pa.Table.from_pandas(frame, preserve_index=True)


def whole_table(frame: pd.DataFrame) -> pa.Table:
    """For a frame that is all of a file."""
    if has_default_index(frame):
        return pa.Table.from_pandas(frame)
    return _with_index_columns(frame)


def piece_table(frame: pd.DataFrame, schema: pa.Schema | None, rows_before: int) -> pa.Table:
    """For a frame that follows `rows_before` rows in a file of `schema`, or that gives the file its schema."""
    if schema is None:
        needs_column = not has_default_index(frame)
    elif not _is_anonymous(frame.index):
        needs_column = True
    else:
        needs_column = schema.get_field_index(_UNNAMED_INDEX) >= 0 and _UNNAMED_INDEX not in frame.columns
        # Labels that number the rows of the piece, or of the file, say nothing. Others must not be lost.
        if not (needs_column or _counts_from(frame.index, 0) or _counts_from(frame.index, rows_before)):
            raise ValueError(
                "the file has no column for this frame's index: "
                "drop it with reset_index(drop=True), or name the index of every piece"
            )
    if needs_column:
        return _with_index_columns(frame)
    # With `preserve_index=False`, pyarrow would not note the type and the name of the columns' labels either.
    return pa.Table.from_pandas(frame.reset_index(drop=True))


def without_row_numbers(frame: pd.DataFrame, schema: pa.Schema | None) -> pd.DataFrame:
    """For a frame that joins a folder of `schema`. Whole numbers without a name, as a filter or a slice leaves them,
    say where rows were in the frame, which means nothing there."""
    has_a_column = schema is not None and _UNNAMED_INDEX in schema.names
    if _is_anonymous(frame.index) and frame.index.dtype.kind in "iu" and not has_a_column:
        return frame.reset_index(drop=True)
    return frame


def with_notes_on(table: pa.Table, expressions: Mapping[str, str], stored: pa.Schema) -> pa.Table:
    """`table`, the result of `expressions`, with what pandas has noted of the `stored` columns that they only name."""
    notes = stored.pandas_metadata
    if notes is None:
        return table
    stored_names = set(stored.names)
    by_field = {note["field_name"]: note for note in notes["columns"] if note.get("field_name") in stored_names}
    by_spelling = by_field | {quoted(name): note for name, note in by_field.items()}
    stored_index = index_columns(stored)
    columns, index = [], []
    for name, expression in expressions.items():
        note = by_spelling.get(expression.strip())
        if note is None or table.schema.field(name).type != stored.field(note["field_name"]).type:
            continue
        if name == note["field_name"] and name in stored_index:
            columns.append(note)
            index.append(name)
        else:
            columns.append(note | {"name": name, "field_name": name})
    index.sort(key=stored_index.index)
    notes |= {"columns": columns, "index_columns": index, "column_indexes": []}
    return table.replace_schema_metadata((table.schema.metadata or {}) | {b"pandas": json.dumps(notes)})


def frame_of(table: pa.Table, **options: Any) -> pd.DataFrame:
    """pyarrow's `to_pandas`, which by itself drops the zone of categories that are timestamps."""
    frame = table.to_pandas(**options)
    if not any(map(_zone_of_categories, table.schema.types)):
        return frame
    index = index_columns(table.schema)
    columns = [field for field in table.schema if field.name not in index]
    for position, field in enumerate(columns):
        if zone := _zone_of_categories(field.type):
            frame.isetitem(position, _in_zone(frame.iloc[:, position].array, zone))
    for level, name in enumerate(index):
        if zone := _zone_of_categories(table.schema.field(name).type):
            frame.index = _with_level(frame.index, level, _in_zone(frame.index.get_level_values(level).array, zone))
    return frame


def _zone_of_categories(kind: pa.DataType) -> str | None:
    return getattr(kind.value_type, "tz", None) if pa.types.is_dictionary(kind) else None


def _in_zone(values: Any, zone: str) -> Any:
    # A `types_mapper` may have made something else of them.
    if not hasattr(values, "categories") or values.categories.tz is not None:
        return values
    return values.rename_categories(values.categories.tz_localize("UTC").tz_convert(zone))


def _with_level(index: pd.Index, level: int, values: Any) -> pd.Index:
    import pandas as pd

    levels = [index.get_level_values(position) for position in range(index.nlevels)]
    levels[level] = pd.Index(values, name=index.names[level])
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
