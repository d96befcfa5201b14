"""How files and datasets show in a terminal and in a notebook. Neither reads anything."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from . import _native

_COLUMNS_IN_TEXT = 8
_COLUMNS_IN_HTML = 50
_PAIRS_IN_HTML = 10
_CELL_CHARACTERS = 60
_NAME_CHARACTERS = 200
# Jupyter would take the text between two dollar signs for a formula.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Display:
    """A table to show. Its sizes and statistics are left out unless it `has_footers`, which have been read."""

    kind: str
    table: _native.Table
    schema: pa.Schema
    has_footers: bool = True
    files: int | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)

    def text(self) -> str:
        shown = [f"{_fit(own.name)}: {_fit(own.type)}" for own in itertools.islice(self.schema, _COLUMNS_IN_TEXT)]
        if len(self.schema) > len(shown):
            shown.append(f"and {len(self.schema) - len(shown):,} more")
        columns = ", ".join(shown) or "no columns"
        return f"<{self._title()}: {', '.join(self._sizes())} of {columns}>"

    def html(self) -> str:
        headline = ", ".join([*self._sizes(), _count(len(self.schema), "column")])
        headings = ["column", "type", "size", "nulls", "min", "max"] if self.has_footers else ["column", "type"]
        columns = map(self._cells, range(min(len(self.schema), _COLUMNS_IN_HTML)))
        parts = [f"<p><b>{html.escape(self._title())}</b>: {headline}</p>", _table(headings, columns, len(self.schema))]
        if self.metadata:
            pairs = itertools.islice(self.metadata.items(), _PAIRS_IN_HTML)
            parts.append(_table(["metadata", "value"], pairs, len(self.metadata)))
        return f'<div class="{_NO_FORMULAS}">{"".join(parts)}</div>'

    def _title(self) -> str:
        return f"{self.kind} '{_fit(self.table.name, _NAME_CHARACTERS)}'"

    def _sizes(self) -> list[str]:
        sizes = [] if self.files is None else [_count(self.files, "file")]
        if self.has_footers:
            sizes += [_size(self.table.nbytes()), _count(self.table.count(None), "row")]
        return sizes

    def _cells(self, position: int) -> list[object]:
        column = self.schema.field(position)
        if not self.has_footers:
            return [column.name, column.type]
        summary = self.table.summary(position)
        nulls = "" if summary.nulls is None else f"{summary.nulls:,}"
        return [column.name, column.type, _size(summary.bytes), nulls, summary.min_text or "", summary.max_text or ""]


def _table(headings: list[str], rows: Iterable[Iterable[object]], all_rows: int) -> str:
    """`rows` are the first of `all_rows`."""
    lines = [_row("td", cells) for cells in rows]
    if all_rows > len(lines):
        lines.append(_row("td", [f"and {all_rows - len(lines):,} more"]))
    return f"<table><thead>{_row('th', headings)}</thead><tbody>{''.join(lines)}</tbody></table>"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(_fit(cell))}</{tag}>" for cell in cells) + "</tr>"


def _fit(value: object, width: int = _CELL_CHARACTERS) -> str:
    """The value as short text, without the characters that would steer a terminal or reverse the line."""
    text = str(value)
    if len(text) > width:
        text = text[: width - 1] + "…"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _size(size: int) -> str:
    for unit, unit_bytes in [("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)]:
        if size >= unit_bytes:
            return f"{size / unit_bytes:.1f} {unit}"
    return f"{size} B"
