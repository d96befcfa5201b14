"""A DuckDB relation in types that survive its export to Arrow."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from ._arguments import quoted

# The export drops a time's offset, wraps these integers at half their range, and gives the inner bytes of bits.
_ALTERED = {"time with time zone", "uhugeint", "bit"}


def _with_text(kind: Any) -> str | None:
    """The SQL of `kind` with text for each type that the export alters, or None if it has no such type."""
    if kind.id in _ALTERED:
        return "VARCHAR"
    if kind.id not in ("list", "array", "map", "struct", "union"):
        return None
    # An array's children end with its size, and a union's start with its tag.
    children = {"array": kind.children[:1], "union": kind.children[1:]}.get(kind.id, kind.children)
    changed = [_with_text(child) for _, child in children]
    if not any(changed):
        return None
    types = [new or str(child) for new, (_, child) in zip(changed, children, strict=True)]
    if kind.id == "list":
        return f"{types[0]}[]"
    if kind.id == "array":
        return f"{types[0]}[{kind.children[1][1]}]"
    if kind.id == "map":
        return f"MAP({', '.join(types)})"
    members = [f"{quoted(name)} {sql}" for (name, _), sql in zip(children, types, strict=True)]
    return f"{kind.id}({', '.join(members)})"


def _exports_losslessly(relation: Any) -> bool:
    """Whether `arrow_lossless_conversion` is set. A relation does not tell its connection."""
    probe = pa.table(relation.limit(0).project("NULL::BIT"))
    return isinstance(probe.schema.field(0).type, pa.BaseExtensionType)


def exportable(relation: Any) -> Any:
    """With text for the types that the export alters, as our extension's `COPY` stores them."""
    casts = [_with_text(kind) for kind in relation.types]
    if not any(casts) or _exports_losslessly(relation):
        return relation
    columns = []
    for number, (name, cast) in enumerate(zip(relation.columns, casts, strict=True), start=1):
        value = f"CAST(#{number} AS {cast})" if cast else f"#{number}"
        columns.append(f"{value} AS {quoted(name)}")
    return relation.project(", ".join(columns))
