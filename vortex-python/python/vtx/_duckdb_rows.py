"""A DuckDB relation in types that survive its export to Arrow."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from ._arguments import quoted

# The export drops a time's offset, gives the inner bytes of bits, and wraps large integers, for which the cast fails.
_SAFE_TYPES = {"time with time zone": "VARCHAR", "bit": "VARCHAR", "uhugeint": "DECIMAL(38,0)"}


def _safe_type(kind: Any) -> str | None:
    """The SQL of `kind` with another type for each that the export alters, or None if it has no such type."""
    if kind.id in _SAFE_TYPES:
        return _SAFE_TYPES[kind.id]
    children = _children(kind)
    changed = [_safe_type(child) for _, child in children]
    if not any(changed):
        return None
    types = [new or str(child) for new, (_, child) in zip(changed, children, strict=True)]
    match kind.id:
        case "list":
            return f"{types[0]}[]"
        case "array":
            return f"{types[0]}[{dict(kind.children)['size']}]"
        case "map" | "tuple":
            return f"{kind.id}({', '.join(types)})"
        case _:
            members = [f"{quoted(name)} {sql}" for (name, _), sql in zip(children, types, strict=True)]
            return f"{kind.id}({', '.join(members)})"


def _children(kind: Any) -> list[tuple[str, Any]]:
    """The names and the types directly within `kind`, without an array's size or a union's tag."""
    match kind.id:
        case "list" | "map" | "struct" | "tuple":
            return list(kind.children)
        case "array":
            return list(kind.children[:1])
        case "union":
            return list(kind.children[1:])
        case _:
            return []


def _exports_losslessly(relation: Any) -> bool:
    """Whether `arrow_lossless_conversion` is set. A relation does not tell its connection."""
    probe = pa.table(relation.limit(0).project("NULL::BIT"))
    return isinstance(probe.schema.field(0).type, pa.BaseExtensionType)


def exportable(relation: Any) -> Any:
    """With a cast for each column whose values the export would alter."""
    casts = [_safe_type(kind) for kind in relation.types]
    if not any(casts) or _exports_losslessly(relation):
        return relation
    columns = []
    for number, (name, cast) in enumerate(zip(relation.columns, casts, strict=True), start=1):
        value = f"CAST(#{number} AS {cast})" if cast else f"#{number}"
        columns.append(f"{value} AS {quoted(name)}")
    return relation.project(", ".join(columns))
