"""Polars' expressions as our trees.

Polars gives a source its filter with all casts written out, so the arguments of a function have one type.
"""

from __future__ import annotations

import json
import math
import operator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa

from . import conditions, functions, numbers, times
from .patterns import like_pattern
from .values import (
    MAX_PUSHED_DEPTH,
    Inexact,
    T,
    Tree,
    Value,
    cast_to,
    column,
    computed,
    constant,
    decoded,
    family,
    literal,
    pushed,
    require,
    unordered,
)

_JUNCTIONS = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_ORDER_TESTS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
_ORDER_TESTS |= {">=": operator.ge}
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
# A float64 holds each whole number of this many digits, so that one division gives the nearest to such a decimal.
_DIGITS_IN_FLOAT64 = 15
# Polars casts an integer to this before it compares it with a decimal.
_WHOLE_DECIMAL = {"Decimal": [38, 0]}
# We search for one word after another, and Polars for all at once.
_MOST_SOUGHT_WORDS = 8


def _literal(body: Any) -> pa.Array:
    """The usual ones are read here, since asking Polars would take longer than a small scan."""
    match body:
        case {"Scalar": {"Decimal": [int(units), int(precision), int(scale)]}} if abs(units) < 10**precision:
            return pa.array([Decimal(f"{units}e-{scale}")], pa.decimal128(precision, scale))
        case {"Scalar": dict(scalar)} if len(scalar) == 1:
            name, value = _variant(scalar)
            if name in _TYPES and isinstance(value, int | str):
                return pa.array([value], _TYPES[name])
    return _evaluated({"Literal": body})


def _evaluated(node: dict[str, Any]) -> pa.Array:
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
    stored = column(path, schema)
    if T.is_dictionary(stored.type):
        return _dictionary(stored, schema)
    # Polars has no timestamps in seconds, and multiplies those as it reads them.
    if T.is_timestamp(stored.type) and stored.type.unit == "s":
        return replace(stored, doubts=tuple(times.off_calendar(stored)))
    return stored


def _dictionary(stored: Value, schema: pa.Schema) -> Value:
    """To Polars only an Enum has an order of its own, whatever Arrow's type says."""
    import polars as pl

    name, *inner_names = stored.tree[1]
    dtype: Any = pl.Schema(pa.schema([schema.field(name)]))[name]
    for inner_name in inner_names:
        dtype = dtype.to_schema()[inner_name]
    if not isinstance(dtype, pl.Enum):
        return unordered(stored)
    ordered = pa.dictionary(stored.type.index_type, stored.type.value_type, ordered=True)
    return replace(stored, type=ordered, categories=tuple(dtype.categories))


def _convert(node: dict[str, Any], schema: pa.Schema, depth: int = 0) -> Value:
    require(depth <= MAX_PUSHED_DEPTH)

    def inner(argument: dict[str, Any]) -> Value:
        return _convert(argument, schema, depth + 1)

    kind, body = _variant(node)
    if kind == "Column":
        return _column([body], schema)
    if kind == "Literal":
        return literal(_literal(body))
    if kind == "BinaryExpr":
        return _operator(body["op"], inner(body["left"]), inner(body["right"]))
    if kind == "Cast":
        return _cast(inner(body["expr"]), body["dtype"]["Literal"])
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


def _cast(value: Value, dtype: Any) -> Value:
    if dtype == "String":
        return functions.cast(unordered(value), _TYPES[dtype])
    if dtype == _WHOLE_DECIMAL and T.is_integer(value.type):
        kind = pa.decimal128(*dtype["Decimal"])
        return computed(cast_to(value.tree, kind), kind, [value])
    if dtype == "Float64" and T.is_decimal(value.type):
        require(value.type.scale <= value.type.precision <= _DIGITS_IN_FLOAT64)
        return computed(cast_to(value.tree, pa.float64()), pa.float64(), [value])
    return functions.cast(value, _TYPES[dtype])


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
    if left.categories is not None:
        return _compare_enum(op, unordered(left), left.categories, right.constant)
    require(right.categories is None)
    _check_units(left.type, right.type)
    return conditions.compare(op, left, right)


def _compare_enum(op: str, text: Value, categories: tuple[str, ...], bound: Any) -> Value:
    """A test for the categories that lie on the right side of `bound`, which has to be one of them."""
    require(bound in categories)
    bound_place = categories.index(bound)
    passing = [name for place, name in enumerate(categories) if _ORDER_TESTS[op](place, bound_place)]
    require(passing)
    return conditions.is_in(text, pa.array(passing))


def _equals_without_nulls(left: Value, right: Value) -> Value:
    """`eq_missing` with a constant, which is false for a null."""
    require(right.constant is not None)
    return conditions.logic("and", [_compare("=", left, right), conditions.is_valid(left)])


def _operator(op: str, left: Value, right: Value) -> Value:
    if op in _COMPARISONS:
        return _compare(_COMPARISONS[op], left, right)
    if op == "EqValidity":
        return _equals_without_nulls(left, right)
    if op == "NotEqValidity":
        return conditions.logic("not", [_equals_without_nulls(left, right)])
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


def _is_nan(number: Tree) -> Tree:
    return ("=", number, constant(math.nan))


def _is_finite(number: Tree) -> Tree:
    """NaN lies above infinity."""
    return ("<", ("call", "abs", number), constant(math.inf))


def _is_infinite(number: Tree) -> Tree:
    return ("in", number, pa.array([-math.inf, math.inf]))


_FLOAT_TESTS = {"IsNan": _is_nan, "IsFinite": _is_finite, "IsInfinite": _is_infinite}


def _condition(name: str, options: Any, inputs: list[Value]) -> Value:
    subject = inputs[0]
    if name == "IsNull":
        return conditions.is_null(subject)
    if name == "IsNotNull":
        return conditions.is_valid(subject)
    if name == "Not":
        return conditions.logic("not", inputs)
    if name in _FLOAT_TESTS and family(subject.type) == "float":
        return conditions.condition(_FLOAT_TESTS[name](subject.tree), [subject])
    if name == "IsNotNan":
        return conditions.logic("not", [_condition("IsNan", options, inputs)])
    if name == "IsBetween":
        from_low, to_high = _BETWEEN[options["closed"]]
        return conditions.logic("and", [_compare(from_low, subject, inputs[1]), _compare(to_high, subject, inputs[2])])
    require(name == "IsIn" and options.keys() == {"nulls_equal"})
    listed = _items(inputs[1])
    found = _is_in(unordered(subject), listed.drop_null())
    if not options["nulls_equal"]:
        return found
    if listed.null_count:
        return conditions.logic("or", [found, conditions.is_null(subject)])
    return conditions.logic("and", [found, conditions.is_valid(subject)])


def _items(listing: Value) -> pa.Array:
    require(listing.is_literal)
    items = listing.tree[1].flatten()
    return items.dictionary_decode() if T.is_dictionary(items.type) else items


def _is_in(subject: Value, values: pa.Array) -> Value:
    require(len(values))
    _check_units(subject.type, values.type)
    conditions.check_comparable(subject, literal(values))
    return conditions.is_in(subject, values)


def _of_text(name: str, options: Any, inputs: list[Value]) -> Value:
    text = inputs[0]
    if name in _SEARCHES:
        return conditions.search(_SEARCHES[name], text, inputs[1].constant)
    if name == "Contains" and options["literal"]:
        return conditions.search("contains", text, inputs[1].constant)
    if name == "Contains":
        return conditions.like(text, like_pattern(inputs[1].constant))
    if name == "ContainsAny" and not options["ascii_case_insensitive"]:
        words = _items(inputs[1]).to_pylist()
        require(0 < len(words) <= _MOST_SOUGHT_WORDS and None not in words)
        return conditions.logic("or", [conditions.search("contains", text, word) for word in words])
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


def _of_category(name: str, sought: Any, inputs: list[Value]) -> Value:
    return conditions.search(_SEARCHES[name], unordered(inputs[0]), sought)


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
_NAMESPACES |= {"Categorical": _of_category}


def _is_bound_of_top_k(node: dict[str, Any]) -> bool:
    """Such a term would only spare Polars some rows. A source gets just its name, which nothing can evaluate."""
    return bool(node.get("Display", {}).get("fmt_str", "").startswith("dynamic_pred"))


def from_polars(expression: Any, schema: pa.Schema) -> tuple[Tree | None, bool]:
    """A tree that keeps at least the expression's rows, and whether it keeps just those."""
    import polars as pl

    try:
        root = json.loads(expression.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, RecursionError):
        return None, False
    # Each term of the outermost AND is pushed or left on its own.
    unsplit = [root]
    terms = []
    while unsplit:
        node = unsplit.pop()
        binary = node.get("BinaryExpr", {})
        if _JUNCTIONS.get(binary.get("op")) == "and":
            unsplit += [binary["left"], binary["right"]]
        elif not _is_bound_of_top_k(node):
            terms.append(node)
    return pushed(terms, lambda term: _convert(term, schema))
