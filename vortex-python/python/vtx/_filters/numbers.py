"""Arithmetic, rounding and casts of numbers. Where the libraries' integers wrap around, ours fail."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from .values import Inexact, T, Tree, Value, cast_to, computed, constant, decoded, family, literal, require

# The most digits in a decimal of 64 bits. We keep the product of two such in 64 bits, where it may overflow.
_WORD_DIGITS = 18
# The whole numbers up to these are exact in a float of so many bits. pyarrow refuses to convert larger ones.
_EXACT_IN_FLOAT = {32: 2**24, 64: 2**53}


def _limits(kind: pa.DataType) -> tuple[int, int]:
    """The least and the greatest integer of a type."""
    kind = decoded(kind)
    if T.is_signed_integer(kind):
        return -(1 << kind.bit_width - 1), (1 << kind.bit_width - 1) - 1
    return 0, (1 << kind.bit_width) - 1


def _outside(integer: Value, low: int, high: int) -> list[Tree]:
    """The tests for values that lie outside `low` to `high`, as far as the type has any."""
    least, most = _limits(integer.type)
    tests = []
    if low > least:
        tests.append(("<", integer.tree, constant(low, decoded(integer.type))))
    if high < most:
        tests.append((">", integer.tree, constant(high, decoded(integer.type))))
    return tests


def cast(number: Value, kind: pa.DataType) -> Value:
    """A cast that keeps the value. Where it cannot, the libraries fail, wrap around, round or give null."""
    if decoded(number.type) == kind:
        return replace(number, type=kind)
    families = (family(number.type), family(kind))
    if families == ("integer", "integer"):
        doubts = _outside(number, *_limits(kind))
    elif families == ("integer", "float"):
        most = _EXACT_IN_FLOAT[kind.bit_width]
        doubts = _outside(number, -most, most)
    else:
        require(families == ("float", "float") and kind == pa.float64())
        doubts = []
    # An estimate stays one where the cast changes no value.
    if number.at_most and not doubts and family(number.type) == family(kind):
        return replace(number, type=kind)
    return computed(cast_to(number.tree, kind), kind, [number], doubts)


def coerced(number: Value, kind: pa.DataType) -> Value:
    """An argument as the type in which a function works."""
    if not number.is_literal:
        return cast(number, kind)
    require(family(number.type) in ("integer", "float"))
    try:
        return literal(number.tree[1].cast(kind))
    except pa.ArrowInvalid:
        raise Inexact from None


def _call(name: str, kind: pa.DataType, arguments: list[Value], doubts: list[Tree]) -> Value:
    """A function that works in `kind`, the type of all its arguments."""
    for argument in arguments:
        # A null would make the result null before the other side is computed.
        require(not argument.is_literal or argument.constant is not None)
    typed = [cast_to(argument.tree, kind) for argument in arguments]
    return computed(("call", name, *typed), kind, arguments, doubts)


def checked(op: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`+`, `-` or `*` in `kind`, where overflow is an error."""
    require(family(kind) in ("integer", "float"))
    return _call(op, kind, [coerced(left, kind), coerced(right, kind)], [])


def wrapping(op: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`+`, `-` or `*` in `kind`, where integers wrap around."""
    if family(kind) != "integer":
        return checked(op, left, right, kind)
    left = coerced(left, kind)
    right = coerced(right, kind)
    return _call(op, kind, [left, right], _may_overflow(op, left, right))


def _may_overflow(op: str, left: Value, right: Value) -> list[Tree]:
    least, most = _limits(left.type)
    if op != "-" and left.is_literal and not right.is_literal:
        return _may_overflow(op, right, left)
    if right.is_literal:
        other = right.constant
        if op == "*":
            largest = most // max(abs(other), 1)
            return _outside(left, -largest, largest)
        added = other if op == "+" else -other
        return _outside(left, least - added, most - added)
    if left.is_literal:
        return _outside(right, left.constant - most, left.constant - least)
    if op == "-" and least == 0:
        return [("<", left.tree, right.tree)]
    # Where both sides vary, each may use half of the room.
    largest = (1 << most.bit_length() // 2) - 1 if op == "*" else most // 2
    return _outside(left, -largest, largest) + _outside(right, -largest, largest)


def decimal(op: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`+`, `-` or `*` whose result, a decimal of `kind`, has room for every digit."""
    require(T.is_decimal128(kind))
    sides = []
    for side in (left, right):
        require(not side.is_literal or side.constant is not None)
        if T.is_integer(side.type):
            sides.append(cast_to(side.tree, pa.decimal128(len(str(_limits(side.type)[1])), 0)))
        else:
            require(T.is_decimal128(side.type) and 0 <= side.type.scale <= side.type.precision)
            precision = max(side.type.precision, _WORD_DIGITS + 1)
            sides.append(cast_to(side.tree, pa.decimal128(precision, side.type.scale)))
    return computed(("call", op, *sides), kind, [left, right])


def divide(op: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`/` of floats, or `//` or `%` of integers, which round towards zero.

    Each library has its own answers for a divisor of 0, and for the least integer divided by -1.
    """
    require(family(kind) == ("float" if op == "/" else "integer"))
    left = coerced(left, kind)
    right = coerced(right, kind)
    awkward = [0] if op == "/" else [0, -1]
    if right.is_literal:
        require(right.constant not in awkward)
        return _call(op, kind, [left, right], [])
    return _call(op, kind, [left, right], [("in", right.tree, pa.array(awkward))])


def divide_down(op: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`//` or `%` of integers that round down, which is towards zero if neither side is negative."""
    result = divide(op, left, right, kind)
    doubts = []
    for side in (left, right):
        if side.is_literal:
            require(side.constant >= 0)
        else:
            doubts += _outside(side, 0, _limits(side.type)[1])
    return replace(result, doubts=(*result.doubts, *doubts))


def change_sign(name: str, number: Value) -> Value:
    """`-` or `abs`, both of which overflow for the least integer."""
    kind = decoded(number.type)
    if family(kind) == "float":
        return _call(name, kind, [number], [])
    require(T.is_signed_integer(kind))
    _, most = _limits(kind)
    return _call(name, kind, [number], _outside(number, -most, most))


def to_whole(name: str, number: Value) -> Value:
    """`floor` or `ceil`."""
    require(family(number.type) == "float")
    return _call(name, decoded(number.type), [number], [])


def rounded(number: Value) -> Value:
    """A float rounded to a whole number, whichever way halves go."""
    return replace(to_whole("floor", number), at_most=to_whole("ceil", number).tree)
