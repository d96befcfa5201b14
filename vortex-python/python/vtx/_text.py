"""CSV, TSV and JSON files, read as `vtx convert` reads them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pyarrow as pa

from . import _native
from ._storage import Source, Storage, StorageOptions
from ._streams import name_of, rest_of

# Messages name the command's options. These are the keywords that stand for them.
_KEYWORDS = {
    "--type": "types",
    "--null": "nulls",
    "--date-format": "date_format",
    "--skip-rows": "skip_rows",
    "--ignore-line": "ignore_lines",
    "--encoding": "encoding",
    "--delimiter": "delimiter",
    "--decimal": "decimal",
    "--no-header": "header=False",
    "--keep-empty-rows": "keep_empty_rows=True",
    "--fill-short-rows": "fill_short_rows=True",
    "--json-key": "json_key",
    "--from": "format",
}
_OPTION = re.compile(r"(?<![^ ])--[a-z-]+")


def read_text(
    source: Source,
    *,
    format: Literal["csv", "tsv", "jsonl", "json"] | None = None,
    types: Mapping[str, str | pa.DataType] | None = None,
    nulls: str | Iterable[str] = (),
    date_format: str | None = None,
    skip_rows: int | None = None,
    ignore_lines: Iterable[int] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: bool = True,
    keep_empty_rows: bool = False,
    fill_short_rows: bool = False,
    formula_guard: bool = True,
    json_key: str | None = None,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> pa.RecordBatchReader:
    """The rows of a text file, a folder, a glob, a URL, a binary file object, bytes, or a list of those.

    Every value is checked before this returns, so each column has a type that holds them all. Several files are one
    table, whose columns match by name, and folders such as `year=2026` add theirs. What the
    command prints as a note is a `UserWarning` here.

    >>> vtx.write(vtx.read_text("sales.csv.gz", types={"zip": "text"}), "sales.vortex")
    """
    keywords = {
        "types": list((types or {}).items()),
        "nulls": [nulls] if isinstance(nulls, str) else list(nulls),
        "date_format": date_format,
        "skip_rows": skip_rows,
        "ignore_lines": list(ignore_lines),
        "encoding": encoding,
        "delimiter": delimiter,
        "decimal": decimal,
        "header": header,
        "keep_empty_rows": keep_empty_rows,
        "fill_short_rows": fill_short_rows,
        "formula_guard": formula_guard,
        "json_key": json_key,
    }
    _check_types(keywords)
    storage = Storage(storage_options, filesystem)
    inputs = _inputs(source, storage)
    table = None
    try:
        table = _native.TextTable(inputs, storage.native, format, keywords)
        schema = table.schema()
    except ValueError as error:
        raise _reworded(error) from None
    finally:
        # They may explain an error.
        for note in table.take_notes() if table else []:
            warnings.warn(_in_keywords(note), stacklevel=2)
    batches = table.read()

    def next_batch() -> pa.RecordBatch | None:
        try:
            return batches.next()
        except ValueError as error:
            raise _reworded(error) from None

    return pa.RecordBatchReader.from_batches(schema, iter(next_batch, None))


def _check_types(keywords: dict[str, Any]) -> None:
    """The two mistakes of those who come from pandas. The native module's errors would not name them."""
    for name in "header", "keep_empty_rows", "fill_short_rows", "formula_guard":
        if not isinstance(keywords[name], bool):
            raise TypeError(f"{name} is True or False, not {keywords[name]!r}")
    for column, kind in keywords["types"]:
        if not isinstance(kind, str | pa.DataType):
            raise TypeError(f"the type of {column!r} is a name such as 'int' or a pyarrow type, not {kind!r}")


def _reworded(error: ValueError) -> ValueError:
    """One that names no option may be a filesystem's own, and stays as it is."""
    message = _in_keywords(str(error))
    return error if message == str(error) else ValueError(message)


def _in_keywords(message: str) -> str:
    return _OPTION.sub(lambda option: _KEYWORDS.get(option[0], option[0]), message)


def _inputs(source: Source, storage: Storage) -> list[tuple[str, bytes | None]]:
    """The name of each input, with its content if it is no file."""
    paths, contents = storage.sources(source)
    return [(path, None) for path in paths] + [(name_of(content), rest_of(content)) for content in contents]
