"""Polars' expressions as our trees.

Polars gives a source its filter with all casts written out, so the arguments of a function have one type.
"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import pyarrow as pa

from . import conditions, functions, numbers, times
from .values import (
    MAX_PUSHED_DEPTH,
    Inexact,
    T,
    Tree,
    Value,
    column,
    constant,
    decoded,
    family,
    literal,
    pushed,
    require,
)

_JUNCTIONS = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
# `/` is not here: Polars multiplies by the reciprocal of a single divisor, so that 3 / 10 is not 0.3.
_OPERATORS = {"Plus": "+", "Minus": "-", "Multiply": "*"}
_DIVISIONS = {"FloorDivide": "//", "Modulus": "%"}
_SIGNS = {"Negate": "-", "Abs": "abs"}
_EXTREMES = {"MinHorizontal": "least", "MaxHorizontal": "greatest"}
_SEARCHES = {"StartsWith": "starts_with", "EndsWith": "ends_with"}
_CASES = {"Lowercase": "lower", "Uppercase": "upper"}
_TRIMS = {"StripChars": "trim", "StripCharsStart": "ltrim", "StripCharsEnd": "rtrim"}
_FIELDS = {name: name.lower() for name in ("Year", "Quarter", "Month", "Week", "Day", "Hour", "Minute", "Second")}
_FIELDS |= {"WeekDay": "isodow", "OrdinalDay": "doy"}
# The other fields are bytes.
_WIDE_FIELDS = {"Year": pa.int32(), "OrdinalDay": pa.int16()}
_PERIODS = {"1y": "year", "1q": "quarter", "1mo": "month", "1w": "week", "1d": "day", "1h": "hour", "1m": "minute"}
_TYPES = {f"{sign}Int{bits}": pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)}
_TYPES |= {"Float32": pa.float32(), "Float64": pa.float64(), "Date": pa.date32(), "String": pa.large_string()}
# Without these, a regular expression stands for itself.
_REGEX_SIGNS = frozenset(r"\.+*?()|[]{}^$")


def _literal(node: dict[str, Any]) -> pa.Array:
    import polars as pl

    # JSON has no NaN or infinity, and its parsers may round.
    try:
        literal = pl.Expr.deserialize(json.dumps(node).encode(), format="json")
    except pl.exceptions.PolarsError:
        raise Inexact from None
    if json.loads(literal.meta.serialize(format="json")) != node:
        raise Inexact
    series = pl.select(literal).to_series()
    # Arrow has no such integers, and a series of several values is no constant.
    require(len(series) == 1 and "Int128" not in str(series.dtype))
    return series.to_arrow()


def _variant(node: Any) -> tuple[str, Any]:
    """The name of a variant of one of Polars' enums, and its contents, if it has any."""
    if isinstance(node, str):
        return node, None
    require(len(node) == 1)
    ((name, body),) = node.items()
    return name, body


def _column(path: list[str], schema: pa.Schema) -> Value:
    """Polars has no timestamps in seconds, and multiplies those as it reads them."""
    stored = column(path, schema)
    if T.is_timestamp(stored.type) and stored.type.unit == "s":
        return replace(stored, doubts=tuple(times.off_calendar(stored)))
    return stored


def _convert(node: dict[str, Any], schema: pa.Schema, depth: int = 0) -> Value:
    require(depth <= MAX_PUSHED_DEPTH)

    def inner(argument: dict[str, Any]) -> Value:
        return _convert(argument, schema, depth + 1)

    kind, body = _variant(node)
    if kind == "Column":
        return _column([body], schema)
    if kind == "Literal":
        return literal(_literal(node))
    if kind == "BinaryExpr":
        return _operator(body["op"], inner(body["left"]), inner(body["right"]))
    if kind == "Cast":
        return functions.cast(inner(body["expr"]), _TYPES[body["dtype"]["Literal"]])
    if kind == "Ternary":
        choices = [inner(body["truthy"]), inner(body["falsy"])]
        return functions.choose(inner(body["predicate"]), choices[0], choices[1], _shared_type(choices))
    require(kind == "Function")
    inputs = [inner(argument) for argument in body["input"]]
    name, details = _variant(body["function"])
    if name == "StructExpr" and inputs[0].tree[0] == "column":
        return _column([*inputs[0].tree[1], details["FieldByName"]], schema)
    if name in _NAMESPACES:
        return _NAMESPACES[name](*_variant(details), inputs)
    return _function(name, details, inputs)


def _shared_type(values: list[Value]) -> pa.DataType:
    first = decoded(values[0].type)
    for value in values:
        require(decoded(value.type) == first or family(value.type) == family(first) == "text")
    return first


def _check_units(left: pa.DataType, right: pa.DataType) -> None:
    """Polars brings times of two units to the coarser one, and so takes values for equal that are not."""
    units = set()
    for kind in (decoded(left), decoded(right)):
        if T.is_timestamp(kind) and kind.unit == "s":
            units.add("ms")
        elif T.is_timestamp(kind) or T.is_duration(kind):
            units.add(kind.unit)
    require(len(units) <= 1)


def _compare(op: str, left: Value, right: Value) -> Value:
    _check_units(left.type, right.type)
    return conditions.compare(op, left, right)


def _operator(op: str, left: Value, right: Value) -> Value:
    if op in _COMPARISONS:
        return _compare(_COMPARISONS[op], left, right)
    if op in _JUNCTIONS:
        return conditions.logic(_JUNCTIONS[op], [left, right])
    if op in _DIVISIONS:
        return numbers.divide_down(_DIVISIONS[op], left, right, _shared_type([left, right]))
    if T.is_timestamp(left.type):
        _check_units(left.type, right.type)
        return times.shift(_OPERATORS[op], left, right, left.type)
    return numbers.wrapping(_OPERATORS[op], left, right, _shared_type([left, right]))


def _function(name: str, options: Any, inputs: list[Value]) -> Value:
    if name in _SIGNS:
        return numbers.change_sign(_SIGNS[name], *inputs)
    if name in ("Floor", "Ceil"):
        return numbers.to_whole(name.lower(), *inputs)
    if name == "Round" and options["decimals"] == 0:
        return numbers.rounded(*inputs)
    if name in ("FillNull", "Coalesce"):
        return functions.coalesce(inputs, _shared_type(inputs))
    return functions.extreme(_EXTREMES[name], inputs, _shared_type(inputs))


def _condition(name: str, options: Any, inputs: list[Value]) -> Value:
    subject = inputs[0]
    if name == "IsNull":
        return conditions.is_null(subject)
    if name == "IsNotNull":
        return conditions.is_valid(subject)
    if name == "Not":
        return conditions.logic("not", inputs)
    if name == "IsNan" and family(subject.type) == "float":
        return conditions.condition(("=", subject.tree, constant(float("nan"))), [subject])
    if name == "IsBetween":
        from_low, to_high = _BETWEEN[options["closed"]]
        return conditions.logic("and", [_compare(from_low, subject, inputs[1]), _compare(to_high, subject, inputs[2])])
    require(name == "IsIn" and options == {"nulls_equal": False} and inputs[1].is_literal)
    values = inputs[1].tree[1].flatten().drop_null()
    require(len(values))
    _check_units(subject.type, values.type)
    conditions.check_comparable(subject, literal(values))
    return conditions.is_in(subject, values)


def _of_text(name: str, options: Any, inputs: list[Value]) -> Value:
    text = inputs[0]
    if name in _SEARCHES:
        return conditions.search(_SEARCHES[name], text, inputs[1].constant)
    if name == "Contains" and (options["literal"] or _REGEX_SIGNS.isdisjoint(inputs[1].constant)):
        return conditions.search("contains", text, inputs[1].constant)
    if name == "LenChars":
        return functions.characters(text, pa.uint32())
    if name in _CASES:
        return functions.change_case(_CASES[name], text)
    if name in _TRIMS:
        return functions.trim(_TRIMS[name], text, inputs[1].constant)
    require(name == "Slice")
    _, start, count = inputs
    takes_the_rest = count.is_literal and T.is_null(count.type)
    return functions.substring(text, _integer(start), None if takes_the_rest else _integer(count))


def _of_time(name: str, _: Any, inputs: list[Value]) -> Value:
    if name == "Date":
        return times.to_date(inputs[0])
    if name == "Truncate":
        return times.truncate(_PERIODS[inputs[1].constant], inputs[0])
    return times.field(_FIELDS[name], inputs[0], _WIDE_FIELDS.get(name, pa.int8()))


def _of_list(name: str, options: Any, inputs: list[Value]) -> Value:
    if name == "Length":
        return functions.list_length(inputs[0], pa.uint32())
    if name == "Contains":
        return functions.list_contains(*inputs)
    require(name == "Get" and isinstance(options, bool))
    # The only option is `null_on_oob`.
    get = functions.element_or_null if options else functions.element
    return get(inputs[0], _integer(inputs[1]))


def _integer(value: Value) -> int:
    require(T.is_integer(value.type))
    return int(value.constant)


_NAMESPACES = {"Boolean": _condition, "StringExpr": _of_text, "TemporalExpr": _of_time, "ListExpr": _of_list}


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
        if _JUNCTIONS.get(binary.get("op")) == "and":
            unsplit += [binary["left"], binary["right"]]
        else:
            terms.append(node)
    tree, _ = pushed(terms, lambda term: _convert(term, schema))
    return tree
