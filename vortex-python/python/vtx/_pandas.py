"""pandas frames as Arrow tables, in which each row keeps its label."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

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

    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    is_changed = False
    for position, level in enumerate(levels):
        # pyarrow cannot build a categorical index of these, so they are stored as the values themselves.
        if isinstance(level, pd.CategoricalIndex) and isinstance(level.categories, pd.IntervalIndex | pd.PeriodIndex):
            values = level.categories.array.take(level.codes, allow_fill=True)
            levels[position] = pd.Index(values, name=level.name)
            is_changed = True
    if is_changed:
        frame = frame.set_axis(levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))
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
    return pa.Table.from_pandas(frame, preserve_index=False)


def without_row_numbers(frame: pd.DataFrame, schema: pa.Schema | None) -> pd.DataFrame:
    """For a frame that joins a folder of `schema`. Whole numbers without a name, as a filter or a slice leaves them,
    say where rows were in the frame, which means nothing there."""
    has_a_column = schema is not None and _UNNAMED_INDEX in schema.names
    if _is_anonymous(frame.index) and frame.index.dtype.kind in "iu" and not has_a_column:
        return frame.reset_index(drop=True)
    return frame
