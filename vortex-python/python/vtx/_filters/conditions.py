"""The tests and the logic that pyarrow and Polars have in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from .patterns import escaped
from .values import Inexact, T, Tree, Value, derived, family, literal, require, unordered

# Every whole number below this is a float32, and so means the same at every width of float.
_EXACT_IN_FLOAT32 = 2**24
_SWAPPED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_PATTERNS = {"starts_with": "{}%", "ends_with": "%{}", "contains": "%{}%"}


def condition(tree: Tree, inputs: Sequence[Value], doubts: Iterable[Tree] = ()) -> Value:
    return derived(tree, pa.bool_(), inputs, doubts, levels=0)


def logic(connective: str, terms: Sequence[Value]) -> Value:
    """An "and", an "or" or a "not". On numbers, those of Polars work bit by bit."""
    require(all(T.is_boolean(term.type) for term in terms))
    return derived((connective, *(term.tree for term in terms)), pa.bool_(), terms, (), levels=1)


def as_dates(values: pa.Array, other: pa.DataType) -> pa.Array:
    """Text beside a column of dates stands for dates, since pyarrow's own partitions of dates are text."""
    if T.is_date32(other) and family(values.type) == "text":
        try:
            return values.cast(other)
        except pa.ArrowInvalid:
            raise Inexact from None
    return values


def _is_small_integer(value: Value) -> bool:
    if not value.is_literal or family(value.type) != "integer":
        return False
    return all(abs(number or 0) < _EXACT_IN_FLOAT32 for number in value.tree[1].to_pylist())


def check_comparable(left: Value, right: Value) -> None:
    families = {family(left.type), family(right.type)}
    if len(families) > 1:
        require(families & {"float", "decimal"} and (_is_small_integer(left) or _is_small_integer(right)))
    # We bind a condition that is compared several times over, and nesting multiplies that.
    for side in (left, right):
        require(not T.is_boolean(side.type) or side.tree[0] in ("column", "literal"))


def compare(op: str, left: Value, right: Value) -> Value:
    if op in ("=", "<>"):
        left = unordered(left)
        right = unordered(right)
    if right.is_literal:
        right = literal(as_dates(right.tree[1], left.type))
    check_comparable(left, right)
    if left.at_most and right.is_literal:
        return _compare_estimate(op, left, right.tree)
    if right.at_most and left.is_literal:
        return _compare_estimate(_SWAPPED[op], right, left.tree)
    return condition((op, left.tree, right.tree), [left, right])


def _compare_estimate(op: str, estimate: Value, bound: Tree) -> Value:
    """The answer is that of the estimate's low end, unless it changes on the way to the high end."""
    low_is_before = "<" if op in ("<", ">=") else "<="
    high_is_after = ">" if op in (">", "<=") else ">="
    straddles = ("and", (low_is_before, estimate.tree, bound), (high_is_after, estimate.at_most, bound))
    return condition((op, estimate.tree, bound), [replace(estimate, at_most=None)], [straddles])


def is_in(subject: Value, values: pa.Array) -> Value:
    """Null where the subject is. `values` has no nulls."""
    require(not T.is_boolean(subject.type) or subject.tree[0] == "column")
    tree = ("in", subject.tree, values)
    if subject.at_most is None:
        return condition(tree, [subject])
    require(len(values) and family(values.type) != "float")
    in_order = values.sort()
    reaches_least = (">=", subject.at_most, ("literal", in_order[:1]))
    reaches_greatest = ("<=", subject.tree, ("literal", in_order[-1:]))
    return condition(tree, [replace(subject, at_most=None)], [("and", reaches_least, reaches_greatest)])


def is_null(subject: Value) -> Value:
    # A union's nulls are those of its members.
    require(not T.is_union(subject.type))
    # The ends of an estimate are null just where the value is.
    return derived(("is null", subject.tree), pa.bool_(), [replace(subject, at_most=None)], (), levels=1)


def is_valid(subject: Value) -> Value:
    return logic("not", [is_null(subject)])


def like(text: Value, pattern: str) -> Value:
    require(family(text.type) == "text" and not text.is_literal)
    return condition(("like", text.tree, pattern), [text])


def search(name: str, text: Value, sought: str) -> Value:
    """`starts_with`, `ends_with` or `contains`."""
    return like(text, _PATTERNS[name].format(escaped(sought)))
