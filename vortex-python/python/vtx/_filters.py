"""Other libraries' filters, as the trees that the native module takes.

A term whose meaning we cannot match exactly is left out, and stays with the library that it came from.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from . import _native

Tree = tuple[Any, ...]
T = pa.types

_MOST_DEPTH = 100
_JUNCTIONS = {"and_kleene": "and", "or_kleene": "or"}
_COMPARISONS = {"equal": "=", "not_equal": "<>", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_PATTERNS = {"starts_with": "{}%", "ends_with": "%{}", "match_substring": "%{}%"}
_POLARS_OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_POLARS_OPERATORS |= {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}


class Inexact(Exception):
    """This term stays with its library."""


@dataclass
class _Call:
    name: str
    arguments: list[Any] = field(default_factory=list)
    options: Any = None


def _family(kind: pa.DataType) -> object:
    """Values of one family compare in every library as they do in ours. Most types are a family of their own."""
    kind = kind.value_type if T.is_dictionary(kind) and not kind.ordered else kind
    if T.is_string(kind) or T.is_large_string(kind) or T.is_string_view(kind):
        return "text"
    if T.is_binary(kind) or T.is_large_binary(kind) or T.is_binary_view(kind):
        return "bytes"
    if T.is_integer(kind):
        return "integer"
    if kind in (pa.float32(), pa.float64()):
        return "float"
    if T.is_decimal(kind):
        return "decimal"
    if T.is_timestamp(kind):
        return ("timestamp", kind.tz is None)
    if T.is_date(kind) or T.is_time(kind) or T.is_boolean(kind):
        return kind
    raise Inexact


def type_at(path: list[str], schema: pa.Schema) -> pa.DataType:
    kind: Any = schema
    for name in path:
        if not isinstance(kind, pa.Schema | pa.StructType) or kind.get_field_index(name) < 0:
            raise Inexact
        kind = kind.field(name).type
    return kind


def _compare(op: str, left: Tree, right: Tree, schema: pa.Schema) -> Tree:
    sides = (left, right)
    if any(side[0] not in ("column", "literal") for side in sides):
        raise Inexact
    families = [_family(type_at(side[1], schema) if side[0] == "column" else side[1].type) for side in sides]
    # A small whole number means the same at every width of float.
    is_small = [
        side[0] == "literal" and family == "integer" and abs(side[1][0].as_py() or 0) < 2**24
        for side, family in zip(sides, families, strict=True)
    ]
    if families[0] != families[1] and not (any(is_small) and {"float", "decimal"} & set(families)):
        raise Inexact
    return (op, left, right)


def _is_null(subject: Tree, schema: pa.Schema) -> Tree:
    if subject[0] == "column" and T.is_union(type_at(subject[1], schema)):
        raise Inexact
    return ("is null", subject)


def _pushed(terms: Iterable[Any], convert: Callable[[Any], Tree]) -> tuple[Tree | None, bool]:
    """The AND of the terms that convert, and whether all did."""
    trees, is_exact = [], True
    for term in terms:
        try:
            trees.append(convert(term))
        except (Inexact, LookupError, TypeError, AttributeError):  # the last three: a form that a new release changed
            is_exact = False
    return ("and", *trees) if trees else None, is_exact


def _parse(expression: Any) -> tuple[Any, list[str]]:
    """pyarrow shows the inside of an expression only in its pickled form: a batch of literals, and a list of steps."""
    file = pa.ipc.open_file(expression.__reduce__()[1][0])
    values, stack, columns = file.get_batch(0), [_Call("")], []
    steps = iter(_native.metadata_pairs(file.schema.serialize().to_pybytes()))
    for step, text in steps:
        if step == "call":
            stack.append(_Call(text))
        elif step == "end":
            call, parent = stack.pop(), stack[-1]
            if call.name not in _JUNCTIONS or call.name != parent.name:
                parent.arguments.append(call)
            else:
                parent.arguments = parent.arguments + call.arguments if parent.arguments else call.arguments
        elif step == "options":
            stack[-1].options = values.column(int(text))[0]
        elif step == "literal":
            stack[-1].arguments.append(("literal", values.column(int(text))))
        else:
            path = [text] if step == "field_ref" else [next(steps)[1] for _ in range(int(text))]
            columns.append(path[0])
            stack[-1].arguments.append(("column", path))
    return stack[0].arguments[0], list(dict.fromkeys(columns))


def _from_call(node: Any, schema: pa.Schema, depth: int = 0) -> Tree:
    if not isinstance(node, _Call):
        if node[0] == "column":
            type_at(node[1], schema)
        return tuple(node)
    if depth > _MOST_DEPTH:
        raise Inexact
    name, options = node.name, node.options
    inner = [_from_call(argument, schema, depth + 1) for argument in node.arguments]
    if name in _JUNCTIONS:
        return (_JUNCTIONS[name], *inner)
    if name in _COMPARISONS:
        return _compare(_COMPARISONS[name], inner[0], inner[1], schema)
    if name == "invert":
        return ("not", inner[0])
    if name == "is_valid":
        return ("not", _is_null(inner[0], schema))
    if name == "is_null" and not (options and options["nan_is_null"].as_py()):
        return _is_null(inner[0], schema)
    family = _family(type_at(inner[0][1], schema)) if inner and inner[0][0] == "column" else None
    if name == "is_nan" and family == "float":
        return ("not", ("<=", inner[0], ("literal", pa.array([float("inf")]))))
    if name == "is_in" and family != "float":
        values = options["value_set"].values
        if values.null_count == 0 and _family(values.type) == family and options["null_matching_behavior"].as_py() < 2:
            return ("and", ("in", inner[0], values), ("not", ("is null", inner[0])))
    if name in _PATTERNS and family == "text" and not options["ignore_case"].as_py():
        pattern = options["pattern"].as_py()
        pattern = pattern.decode() if isinstance(pattern, bytes) else pattern
        return ("like", inner[0], _PATTERNS[name].format("".join("\\" + letter for letter in pattern)))
    raise Inexact


def from_pyarrow(expression: Any, schema: pa.Schema) -> tuple[Tree | None, bool, list[str]]:
    """A tree that keeps at least the expression's rows, whether it keeps just those, and the columns that it names."""
    if type(expression).__name__ != "Expression":
        raise TypeError(f"a filter is a SQL string or a pyarrow expression, not {type(expression).__name__}")
    try:
        root, columns = _parse(expression)
    except pa.ArrowNotImplementedError:  # it names a column by position
        return None, False, schema.names
    terms = root.arguments if isinstance(root, _Call) and root.name == "and_kleene" else [root]
    tree, is_exact = _pushed(terms, lambda term: _from_call(term, schema))
    return tree and ("ieee", tree), is_exact, columns


def without_views(column: pa.Field) -> pa.Field:
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.with_type(plain.get(column.type, column.type))


def apply(expression: Any, batch: pa.RecordBatch, columns: list[str]) -> pa.RecordBatch:
    """The rows that pyarrow keeps. It has few kernels for views, so those are copied."""
    import pyarrow.dataset as ds

    copied = batch.cast(pa.schema(map(without_views, batch.schema))) if len(batch.schema) else batch
    keep = ds.dataset(copied.select(columns)).to_table(columns={"keep": expression}, use_threads=False)["keep"]
    kept = copied.filter(keep.combine_chunks())
    return kept if kept.schema.equals(batch.schema) else kept.cast(batch.schema)


def _polars_literal(node: dict[str, Any]) -> pa.Array:
    import polars as pl

    # JSON has no NaN or infinity, and its parsers may round.
    try:
        literal = pl.Expr.deserialize(json.dumps(node).encode(), format="json")
    except pl.exceptions.PolarsError:
        raise Inexact from None
    if json.loads(literal.meta.serialize(format="json")) != node:
        raise Inexact
    return pl.select(literal).to_series().to_arrow()


def _from_polars(node: dict[str, Any], schema: pa.Schema, depth: int = 0) -> Tree:
    ((kind, body),) = node.items()
    if depth > _MOST_DEPTH:
        raise Inexact
    if kind == "Column":
        type_at([body], schema)
        return ("column", [body])
    if kind == "Literal":
        return ("literal", _polars_literal(node))
    if kind == "BinaryExpr":
        op, left, right = (
            _POLARS_OPERATORS[body["op"]],
            *(_from_polars(body[s], schema, depth + 1) for s in ("left", "right")),
        )
        if op not in ("and", "or"):
            return _compare(op, left, right, schema)
        if all(side[0] not in ("column", "literal") for side in (left, right)):  # on numbers they work bit by bit
            return (op, left, right)
    if kind == "Function":
        function, (subject, *rest) = (
            body["function"]["Boolean"],
            [_from_polars(n, schema, depth + 1) for n in body["input"]],
        )
        if function in ("IsNull", "IsNotNull"):
            return _is_null(subject, schema) if function == "IsNull" else ("not", _is_null(subject, schema))
        if function == "Not" and subject[0] not in ("column", "literal"):
            return ("not", subject)
        if function == {"IsBetween": {"closed": "Both"}}:
            return ("and", _compare(">=", subject, rest[0], schema), _compare("<=", subject, rest[1], schema))
        if function == {"IsIn": {"nulls_equal": False}} and rest[0][0] == "literal":
            values = rest[0][1].flatten().drop_null()
            if len(values) and _compare("=", subject, ("literal", values), schema):
                return ("in", subject, values)
    raise Inexact


def from_polars(expression: Any, schema: pa.Schema) -> Tree | None:
    """A tree that keeps at least the expression's rows."""
    import polars as pl

    try:
        open_terms, terms = [json.loads(expression.meta.serialize(format="json"))], []
    except (pl.exceptions.PolarsError, RecursionError):
        return None
    while open_terms:
        binary = open_terms[-1].get("BinaryExpr", {})
        if _POLARS_OPERATORS.get(binary.get("op")) == "and":
            open_terms[-1:] = [binary["left"], binary["right"]]
        else:
            terms.append(open_terms.pop())
    return _pushed(terms, lambda term: _from_polars(term, schema))[0]


def for_file(tree: Tree | None, own: pa.Schema, whole: pa.Schema, constants: dict[str, Any]) -> Tree | None:
    """The terms of a dataset's filter that one of its files can apply. Columns that it lacks become constants."""

    def convert(node: Tree) -> Tree:
        if node[0] != "column":
            inner = tuple(convert(part) if isinstance(part, tuple) else part for part in node)
            if inner[0] == "like" and inner[1][0] == "literal":
                raise Inexact
            return inner
        path, kind = node[1], type_at(node[1], whole)
        if path[0] in constants:
            return ("literal", pa.array([constants[path[0]]], kind))
        if path[0] not in own.names:
            return ("literal", pa.nulls(1))
        if type_at(path, own) != kind and _family(type_at(path, own)) != _family(kind):
            raise Inexact
        return node

    if tree is not None and tree[0] == "ieee":
        inner = for_file(tree[1], own, whole, constants)
        return inner and ("ieee", inner)
    return tree and _pushed(tree[1:], convert)[0]
