"""Other libraries' filters, as the trees that the native module takes.

A tree is a tuple whose first item says what the others are: `("column", path)`, `("literal", array)`,
`("<", left, right)`, `("and", *terms)` and so on. `src/filter.rs` reads them.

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

# How many ANDs, ORs and NOTs may lie around one another, as in the native module.
_MAX_DEPTH = 128
# One of their tests can become a few levels of ours, so the very deepest terms stay with their library.
_MAX_PUSHED_DEPTH = _MAX_DEPTH - 4
# Every whole number below this is a float32, and so means the same at every width of float.
_EXACT_IN_FLOAT32 = 2**24
# pyarrow's `null_matching_behavior`s MATCH and SKIP. With no null among the values, both make a null row false.
_NULL_IS_NOT_IN = (0, 1)

_JUNCTIONS = {"and_kleene": "and", "or_kleene": "or"}
_COMPARISONS = {"equal": "=", "not_equal": "<>", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_PATTERNS = {"starts_with": "{}%", "ends_with": "%{}", "match_substring": "%{}%"}
_POLARS_JUNCTIONS = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_POLARS_COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}


class Inexact(Exception):
    """This term stays with its library."""


def _decoded(kind: pa.DataType) -> pa.DataType:
    """An ordered dictionary compares by its own order, so it stays as it is."""
    if T.is_dictionary(kind) and not kind.ordered:
        return kind.value_type
    return kind


def _family(kind: pa.DataType) -> object:
    """Values of one family compare in every library as they do in ours. Most types are a family of their own."""
    kind = _decoded(kind)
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
    if T.is_duration(kind):
        return "duration"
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


def _column(path: list[str], schema: pa.Schema) -> Tree:
    type_at(path, schema)  # raises if there is no such column
    return ("column", path)


def _is_operand(tree: Tree) -> bool:
    return tree[0] in ("column", "literal")


def _operand_type(operand: Tree, schema: pa.Schema) -> pa.DataType:
    if operand[0] == "column":
        return type_at(operand[1], schema)
    if operand[0] == "literal":
        return operand[1].type
    raise Inexact


def _is_small_integer(operand: Tree) -> bool:
    if operand[0] != "literal" or _family(operand[1].type) != "integer":
        return False
    return all(abs(value or 0) < _EXACT_IN_FLOAT32 for value in operand[1].to_pylist())


def _as_dates(values: pa.Array, other: pa.DataType) -> pa.Array:
    """Text beside a column of dates stands for dates, since pyarrow's own partitions of dates are text."""
    if T.is_date32(other) and _family(values.type) == "text":
        try:
            return values.cast(other)
        except pa.ArrowInvalid:
            raise Inexact from None
    return values


def _compare(op: str, left: Tree, right: Tree, schema: pa.Schema) -> Tree:
    if right[0] == "literal":
        right = ("literal", _as_dates(right[1], _operand_type(left, schema)))
    families = {_family(_operand_type(side, schema)) for side in (left, right)}
    if len(families) == 1:
        return (op, left, right)
    if families & {"float", "decimal"} and (_is_small_integer(left) or _is_small_integer(right)):
        return (op, left, right)
    raise Inexact


def _is_null(subject: Tree, schema: pa.Schema) -> Tree:
    # A union's nulls are those of its members.
    if subject[0] == "column" and T.is_union(type_at(subject[1], schema)):
        raise Inexact
    return ("is null", subject)


def _pushed(terms: Iterable[Any], convert: Callable[[Any], Tree]) -> tuple[Tree | None, bool]:
    """The AND of the terms that convert, and whether all did."""
    trees = []
    is_exact = True
    for term in terms:
        try:
            trees.append(convert(term))
        except (Inexact, LookupError, TypeError, AttributeError):  # the last three: a form that a new release changed
            is_exact = False
    if not trees:
        return None, is_exact
    return ("and", *trees), is_exact


@dataclass
class _Call:
    """A call of one of pyarrow's functions. Its arguments are calls, columns and literals."""

    name: str
    arguments: list[Any] = field(default_factory=list)
    options: Any = None
    # The most ANDs, ORs and NOTs that lie around one another within the arguments.
    inner_depth: int = 0

    def add_call(self, call: _Call) -> None:
        depth = call.inner_depth
        if call.name in _JUNCTIONS and call.name == self.name:
            # A chain stays flat. It mostly grows on the left, where the list is taken over and not copied.
            self.arguments = self.arguments + call.arguments if self.arguments else call.arguments
        else:
            self.arguments.append(call)
            if call.name in _JUNCTIONS or call.name == "invert":
                depth += 1
        if depth > _MAX_DEPTH:
            raise ValueError(f"a filter may be nested at most {_MAX_DEPTH} deep")
        self.inner_depth = max(self.inner_depth, depth)


def _parse(expression: Any) -> tuple[Any, list[str]]:
    """The root of a pyarrow expression, and the columns that it names.

    pyarrow shows the inside of an expression only in its pickled form: a batch of literals, and a list of steps.
    """
    file = pa.ipc.open_file(expression.__reduce__()[1][0])
    literals = file.get_batch(0)
    steps = iter(_native.metadata_pairs(file.schema.serialize().to_pybytes()))
    open_calls = [_Call("")]
    columns = []
    for step, text in steps:
        if step == "call":
            open_calls.append(_Call(text))
        elif step == "end":
            finished = open_calls.pop()
            open_calls[-1].add_call(finished)
        elif step == "options":
            open_calls[-1].options = literals.column(int(text))[0]
        elif step == "literal":
            open_calls[-1].arguments.append(("literal", literals.column(int(text))))
        else:
            # A nested field gives the length of its path, and then a step for each name.
            path = [text] if step == "field_ref" else [next(steps)[1] for _ in range(int(text))]
            columns.append(path[0])
            open_calls[-1].arguments.append(("column", path))
    return open_calls[0].arguments[0], list(dict.fromkeys(columns))


def _from_call(node: Any, schema: pa.Schema, depth: int = 0) -> Tree:
    if not isinstance(node, _Call):
        return _column(node[1], schema) if node[0] == "column" else tuple(node)
    if depth > _MAX_PUSHED_DEPTH:
        raise Inexact
    inner = [_from_call(argument, schema, depth + 1) for argument in node.arguments]
    if node.name in _JUNCTIONS:
        return (_JUNCTIONS[node.name], *inner)
    if node.name in _COMPARISONS:
        return _compare(_COMPARISONS[node.name], inner[0], inner[1], schema)
    if node.name == "invert":
        return ("not", inner[0])
    if node.name == "is_valid":
        return ("not", _is_null(inner[0], schema))
    if node.name == "is_null" and not (node.options and node.options["nan_is_null"].as_py()):
        return _is_null(inner[0], schema)
    if inner and inner[0][0] == "column":
        return _from_column_call(node, inner[0], schema)
    raise Inexact


def _from_column_call(call: _Call, column: Tree, schema: pa.Schema) -> Tree:
    """The tests that we take only of a column, and only of some types."""
    family = _family(_operand_type(column, schema))
    options = call.options
    if call.name == "is_nan" and family == "float":
        return ("not", ("<=", column, ("literal", pa.array([float("inf")]))))
    # pyarrow looks floats up by their bits.
    if call.name == "is_in" and family != "float":
        values = _as_dates(options["value_set"].values, _operand_type(column, schema))
        is_plain = values.null_count == 0 and options["null_matching_behavior"].as_py() in _NULL_IS_NOT_IN
        if is_plain and _family(values.type) == family:
            return ("and", ("in", column, values), ("not", ("is null", column)))
    if call.name in _PATTERNS and family == "text" and not options["ignore_case"].as_py():
        text = options["pattern"].as_py()
        if isinstance(text, bytes):
            text = text.decode()
        escaped = "".join("\\" + letter for letter in text)
        return ("like", column, _PATTERNS[call.name].format(escaped))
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
    if tree is not None:
        tree = ("ieee", tree)
    return tree, is_exact, columns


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


def _polars_compare(op: str, left: Tree, right: Tree, schema: pa.Schema) -> Tree:
    """Polars compares times of two units in the coarser one, and so takes values for equal that are not."""
    kinds = [_decoded(_operand_type(side, schema)) for side in (left, right)]
    units = {kind.unit for kind in kinds if T.is_timestamp(kind) or T.is_duration(kind)}
    if len(units) > 1:
        raise Inexact
    return _compare(op, left, right, schema)


def _from_polars(node: dict[str, Any], schema: pa.Schema, depth: int = 0) -> Tree:
    if depth > _MAX_PUSHED_DEPTH:
        raise Inexact
    ((kind, body),) = node.items()
    if kind == "Column":
        return _column([body], schema)
    if kind == "Literal":
        return ("literal", _polars_literal(node))
    if kind == "BinaryExpr":
        left = _from_polars(body["left"], schema, depth + 1)
        right = _from_polars(body["right"], schema, depth + 1)
        return _from_polars_operator(body["op"], left, right, schema)
    if kind == "Function":
        function = body["function"]["Boolean"]
        inputs = [_from_polars(argument, schema, depth + 1) for argument in body["input"]]
        return _from_polars_function(function, inputs, schema)
    raise Inexact


def _from_polars_operator(op: str, left: Tree, right: Tree, schema: pa.Schema) -> Tree:
    if op in _POLARS_COMPARISONS:
        return _polars_compare(_POLARS_COMPARISONS[op], left, right, schema)
    # On numbers, AND and OR work bit by bit.
    if op in _POLARS_JUNCTIONS and not _is_operand(left) and not _is_operand(right):
        return (_POLARS_JUNCTIONS[op], left, right)
    raise Inexact


def _from_polars_function(function: Any, inputs: list[Tree], schema: pa.Schema) -> Tree:
    subject = inputs[0]
    if function == "IsNull":
        return _is_null(subject, schema)
    if function == "IsNotNull":
        return ("not", _is_null(subject, schema))
    if function == "Not" and not _is_operand(subject):
        return ("not", subject)
    if function == {"IsBetween": {"closed": "Both"}}:
        from_low = _polars_compare(">=", subject, inputs[1], schema)
        up_to_high = _polars_compare("<=", subject, inputs[2], schema)
        return ("and", from_low, up_to_high)
    if function == {"IsIn": {"nulls_equal": False}} and inputs[1][0] == "literal":
        values = inputs[1][1].flatten().drop_null()
        if len(values):
            _polars_compare("=", subject, ("literal", values), schema)  # raises if they do not compare alike
            return ("in", subject, values)
    raise Inexact


def from_polars(expression: Any, schema: pa.Schema) -> Tree | None:
    """A tree that keeps at least the expression's rows."""
    import polars as pl

    try:
        root = json.loads(expression.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, RecursionError):
        return None
    # Each term of the outermost AND is pushed or left on its own.
    unsplit = [root]
    terms = []
    while unsplit:
        node = unsplit.pop()
        binary = node.get("BinaryExpr", {})
        if _POLARS_JUNCTIONS.get(binary.get("op")) == "and":
            unsplit += [binary["left"], binary["right"]]
        else:
            terms.append(node)
    tree, _ = _pushed(terms, lambda term: _from_polars(term, schema))
    return tree
