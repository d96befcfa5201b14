"""Checking arguments, with errors that say what to write instead."""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import pyarrow as pa

# Names, or a dict from the names of the result to SQL expressions.
Columns = Sequence[str] | Mapping[str, str] | None

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# Keywords of pandas, Polars and pyarrow, and ours for the same thing.
_OUR_KEYWORDS = {
    "filter": "where",
    "filters": "where",
    "predicate": "where",
    "where": "filter",
    "usecols": "columns",
    "nrows": "limit",
    "n_rows": "limit",
    "compression": "compact",
    "compression_level": "compact",
    "partition_cols": "partition_by",
    "existing_data_behavior": "mode",
    "sorting_columns": "sort_by",
    "read_dictionary": "strings",
    "dtype_backend": "types_mapper",
    "sep": "delimiter",
    "separator": "delimiter",
    "dtype": "types",
    "na_values": "nulls",
}
# Those of ours that belong to one call.
_ONLY_IN = {"partition_by": "vtx.write_dataset", "mode": "vtx.write_dataset", "limit": "scan of a file or a dataset"}


def explains_keywords(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Makes the error for an unknown keyword name the one that was probably meant."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        for keyword in keywords:
            if keyword not in known:
                advice = keyword_advice(keyword, known)
                raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {keyword!r}; {advice}")
        return function(*arguments, **keywords)

    return checked


def keyword_advice(keyword: str, known: Sequence[str]) -> str:
    ours = _OUR_KEYWORDS.get(keyword, keyword)
    if ours in known:
        return f"use {ours}="
    if ours in _ONLY_IN:
        return f"{_ONLY_IN[ours]} takes {ours}="
    if nearest := difflib.get_close_matches(keyword, known, n=1):
        return f"did you mean {nearest[0]}=?"
    return f"it takes {', '.join(known)}"


def checked_columns(columns: Any) -> Columns:
    """`columns` as a list or a mapping."""
    if columns is None:
        return None
    if isinstance(columns, str):
        raise TypeError(f"columns is a list of names, such as [{columns!r}]")
    if isinstance(columns, set | frozenset) or not isinstance(columns, Iterable):
        raise TypeError(f"columns is a list of names, or a dict from names to SQL, not {type(columns).__name__}")
    checked = columns if isinstance(columns, Mapping) else list(columns)
    for name in checked:
        if not isinstance(name, str):
            raise TypeError(f"columns are given by their names, as in schema.names, and {name!r:.80} is not one")
    return checked


def check_count(count: Any, argument: str, least: int = 0) -> None:
    """For a number of rows."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"{argument} is a whole number, not {count!r}")
    if count < least:
        raise ValueError(f"{argument} is at least {least}, not {count}")
    if count >= 2**64:
        raise ValueError(f"{argument} is below 2**64, not {count}")


def as_schema(schema: Any) -> pa.Schema:
    if isinstance(schema, pa.Schema):
        return schema
    try:
        return pa.schema(schema)
    except TypeError as error:
        raise TypeError(f"schema takes a pyarrow schema, or names with pyarrow types: {error}") from None


def as_condition(where: Any) -> Any:
    """`where`, but that the `filters` of `pyarrow.parquet` become the expression that they are there."""
    if type(where).__module__.startswith("polars.expr"):
        raise TypeError("where takes SQL or a pyarrow expression; Polars' own go in to_polars().filter(...)")
    if not isinstance(where, list | tuple):
        return where
    # The terms of a list must all be true. Of a list of such lists, any one must be.
    groups = [where] if all(map(_is_term, where)) else where
    if not all(isinstance(group, list | tuple) and group and all(map(_is_term, group)) for group in groups):
        raise TypeError(f"a filter is like \"a > 1\", pc.field('a') > 1 or [('a', '>', 1)], not {where!r:.80}")
    from pyarrow.parquet import filters_to_expression

    return filters_to_expression(groups)


def _is_term(term: Any) -> bool:
    return isinstance(term, list | tuple) and len(term) == 3 and isinstance(term[0], str) and isinstance(term[1], str)


def keys_by_column(keys: Iterable[Any], columns: int) -> list[tuple[Any, ...]]:
    """The values of each column, of keys that are tuples."""
    listed = list(keys) if isinstance(keys, Iterable) else [keys]
    for key in listed:
        if isinstance(key, str | bytes) or not hasattr(key, "__len__"):
            raise TypeError(f"for a list of columns, keys is a list of tuples, and {key!r:.80} is not one")
        if len(key) != columns:
            raise ValueError(f"each key has a value for each of {columns} columns, but {key!r:.80} has {len(key)}")
    return list(zip(*listed, strict=True)) or [()] * columns


def _has_nanoseconds(value: Any) -> bool:
    return bool(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0))


def as_array(values: Any, argument: str) -> pa.Array:
    """Keys or row numbers as an array, with no value changed."""
    if isinstance(values, pa.Array):
        return values
    # `pa.array` would take these one Python object at a time, which has no nanoseconds. It knows pandas' series.
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        return pa.chunked_array(values).combine_chunks()
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{argument} must be a sequence, such as a list, not {values!r:.80}")
    if isinstance(values, Iterator):
        values = list(values)
    try:
        array = pa.array(values)
    except OverflowError:
        array = pa.array(values, pa.decimal128(38, 0))
    # pyarrow takes pandas' times for Python's, which end at microseconds.
    is_time = pa.types.is_timestamp(array.type) or pa.types.is_duration(array.type)
    if is_time and array.type.unit == "us" and any(map(_has_nanoseconds, values)):
        finer = pa.timestamp("ns", array.type.tz) if pa.types.is_timestamp(array.type) else pa.duration("ns")
        array = pa.array(values, finer)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def text_pairs(metadata: Mapping[str, str] | None) -> dict[str, str]:
    """The argument `metadata`. A mistake in it must not show only once all rows are written."""
    if isinstance(metadata, str):
        raise TypeError(f"metadata is a dict from text to text, not {metadata!r:.80}")
    pairs = dict(metadata or {})
    for key, value in pairs.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"metadata is a dict from text to text, and {key!r}: {value!r:.80} is no such pair")
    return pairs


def names(given: str | Iterable[str] | None, argument: str) -> list[str]:
    """An argument that is one column or several, in order."""
    if given is None:
        return []
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if isinstance(given, Mapping | set | frozenset) or not all(isinstance(name, str) for name in listed):
        advice = ""
        if argument == "index" and isinstance(given, bool):
            advice = "; a frame's own index is always kept, and reset_index(drop=True) drops it"
        elif argument == "sort_by":
            advice = "; a direction follows the name, as in 'delay desc'"
        raise TypeError(f"{argument} takes a name or a list of names, not {given!r}{advice}")
    return listed


def quoted(name: str) -> str:
    """A name as SQL spells it, whatever is in it."""
    return '"' + name.replace('"', '""') + '"'
