"""Casts, choices, and the functions of text and of lists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from . import numbers, times
from .conditions import condition
from .values import T, Tree, Value, cast_to, computed, constant, decoded, family, require

# Larger positions in text and lists stay with the library, so that no sum of two overflows.
_MOST_POSITION = 2**31


def cast(value: Value, kind: pa.DataType) -> Value:
    """The casts that mean the same however strict they are asked to be, but for doubtful rows."""
    require(not value.is_literal and not T.is_dictionary(kind))
    if value.type == kind or family(value.type) == family(kind) == "text":
        return replace(value, type=kind)
    if T.is_date32(kind):
        return times.to_date(value)
    require(family(kind) in ("integer", "float"))
    return numbers.cast(value, kind)


def _alternatives(choices: Sequence[Value], kind: pa.DataType) -> tuple[list[Value], list[Tree]]:
    """The values among which a function chooses, and their trees in the type of its result."""
    if family(kind) in ("integer", "float"):
        coerced = [numbers.coerced(choice, kind) for choice in choices]
        return coerced, [cast_to(choice.tree, kind) for choice in coerced]
    require(all(family(choice.type) == family(kind) for choice in choices))
    if family(kind) == "text":
        return list(choices), [_text(choice) for choice in choices]
    require(T.is_date32(kind) or T.is_boolean(kind))
    return list(choices), [cast_to(choice.tree, kind) for choice in choices]


def coalesce(choices: Sequence[Value], kind: pa.DataType) -> Value:
    inputs, trees = _alternatives(choices, kind)
    return computed(("call", "coalesce", *trees), kind, inputs)


def extreme(name: str, choices: Sequence[Value], kind: pa.DataType) -> Value:
    """`least` or `greatest`, which pass over nulls. The libraries pass over NaNs too, and we do not."""
    require(family(kind) == "integer" or T.is_date32(kind))
    inputs, trees = _alternatives(choices, kind)
    return computed(("call", name, *trees), kind, inputs)


def choose(test: Value, if_true: Value, otherwise: Value, kind: pa.DataType) -> Value:
    """A test that is null chooses `otherwise`."""
    require(T.is_boolean(test.type))
    inputs, trees = _alternatives([if_true, otherwise], kind)
    return computed(("call", "if", test.tree, *trees), kind, [test, *inputs])


def null_with(test: Value, value: Value) -> Value:
    """`value`, but null wherever `test` is."""
    return computed(("call", "if", ("is null", test.tree), constant(None), value.tree), value.type, [test, value])


def _text(value: Value) -> Tree:
    """A literal from Arrow is only bytes, which is enough to compare with, but not for a function."""
    require(family(value.type) == "text")
    return ("text", value.constant) if value.is_literal else value.tree


def characters(text: Value, kind: pa.DataType) -> Value:
    """The number of code points."""
    return computed(("call", "length", _text(text)), kind, [text])


def change_case(name: str, text: Value) -> Value:
    """`lower` or `upper`. Beyond ASCII, each library has its own rules, and its own edition of Unicode."""
    beyond_ascii = ("call", "regexp_matches", _text(text), ("text", r"[^\x00-\x7F]"))
    return computed(("call", name, _text(text)), decoded(text.type), [text], [beyond_ascii])


def trim(name: str, text: Value, unwanted: str) -> Value:
    """`trim`, `ltrim` or `rtrim` of given characters. The libraries do not agree on what white space is."""
    return computed(("call", name, _text(text), ("text", unwanted)), decoded(text.type), [text])


def substring(text: Value, start: int, count: int | None) -> Value:
    """`start` counts code points from 0. Without a `count`, it takes all the rest."""
    require(0 <= start < _MOST_POSITION and (count is None or 0 <= count < _MOST_POSITION))
    span = [constant(start + 1)] if count is None else [constant(start + 1), constant(count)]
    return computed(("call", "substring", _text(text), *span), decoded(text.type), [text])


def _element_type(lists: Value) -> pa.DataType:
    require(T.is_list(lists.type) or T.is_large_list(lists.type))
    require(lists.tree[0] == "column")
    return lists.type.value_type


def list_length(lists: Value, kind: pa.DataType) -> Value:
    _element_type(lists)
    return computed(("call", "len", lists.tree), kind, [lists])


def element_or_null(lists: Value, index: int) -> Value:
    """`index` counts from 0, or back from -1."""
    kind = _element_type(lists)
    require(family(kind) in ("integer", "float", "text") and abs(index) < _MOST_POSITION)
    position = index + 1 if index >= 0 else index
    return computed(("call", "[]", lists.tree, constant(position)), kind, [lists])


def element(lists: Value, index: int) -> Value:
    """The same where the library fails for a list that is too short."""
    found = element_or_null(lists, index)
    needed = index + 1 if index >= 0 else -index
    return replace(found, doubts=(*found.doubts, ("<", ("call", "len", lists.tree), constant(needed))))


def list_contains(lists: Value, sought: Value) -> Value:
    kind = family(_element_type(lists))
    require(kind in ("integer", "text") and family(sought.type) == kind and sought.constant is not None)
    return condition(("call", "list_contains", lists.tree, _text(sought) if kind == "text" else sought.tree), [lists])
