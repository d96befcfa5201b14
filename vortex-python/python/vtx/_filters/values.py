"""A library's value as one of our trees, with what is known of where the two differ.

A tree is a tuple whose first item says what the others are: `("column", path)`, `("literal", array)`,
`("<", left, right)`, `("call", name, *arguments)` and so on. `src/filter.rs` reads them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from .._native import MAX_DEPTH

Tree = tuple[Any, ...]
T = pa.types

# One of their tests or functions becomes at most this many levels of ours.
_LEVELS_IN_STEP = 4
# So the very deepest terms stay with their library.
MAX_PUSHED_DEPTH = MAX_DEPTH - _LEVELS_IN_STEP
# Some functions name their argument twice, so that nesting them doubles the size of a tree.
_MAX_COMPUTED_DEPTH = 12 * _LEVELS_IN_STEP


class Inexact(Exception):
    """This term stays with its library."""


@dataclass(frozen=True)
class Value:
    """A column, a literal, a condition or a computed value."""

    tree: Tree
    # The type that the library gives it. Ours holds the same values, but may be wider or narrower.
    type: pa.DataType
    # Conditions that are true at least for the rows where `tree` differs from the library's value, or alone fails.
    doubts: tuple[Tree, ...] = ()
    # If this is set, all that we know is that the library's value lies between `tree` and this.
    at_most: Tree | None = None
    # At least the levels of `tree` that lie around tests of columns.
    depth: int = 0
    # For an Enum of Polars: its categories, in their order.
    categories: tuple[str, ...] | None = None

    @property
    def is_literal(self) -> bool:
        return bool(self.tree[0] == "literal")

    @property
    def constant(self) -> Any:
        """The value of a literal that is not null."""
        if not self.is_literal or self.tree[1].null_count:
            raise Inexact
        return self.tree[1][0].as_py()


def decoded(kind: pa.DataType) -> pa.DataType:
    """An ordered dictionary compares by its own order, so it stays as it is."""
    if (T.is_dictionary(kind) and not kind.ordered) or T.is_run_end_encoded(kind):
        return kind.value_type
    return kind


def unordered(value: Value) -> Value:
    """The value where the order of a dictionary does not matter."""
    if T.is_dictionary(value.type):
        return replace(value, type=value.type.value_type, categories=None)
    return value


def family(kind: pa.DataType) -> object:
    """Values of one family compare in every library as they do in ours. Most types are a family of their own."""
    kind = decoded(kind)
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


def require(holds: object) -> None:
    if not holds:
        raise Inexact


def column(path: list[str], schema: pa.Schema) -> Value:
    kind: Any = schema
    for name in path:
        require(isinstance(kind, pa.Schema | pa.StructType) and kind.get_field_index(name) >= 0)
        kind = kind.field(name).type
    return Value(("column", path), kind)


def literal(array: pa.Array) -> Value:
    return Value(("literal", array), array.type)


def constant(value: Any, kind: pa.DataType | None = None) -> Tree:
    return ("literal", pa.array([value], kind))


def cast_to(tree: Tree, kind: pa.DataType) -> Tree:
    return ("cast", tree, pa.array([], kind))


def derived(tree: Tree, kind: pa.DataType, inputs: Sequence[Value], doubts: Iterable[Tree], levels: int) -> Value:
    """A value that is made from `inputs`, and is in doubt wherever they are."""
    require(all(value.at_most is None for value in inputs))
    inherited = [doubt for value in inputs for doubt in value.doubts]
    depth = max(value.depth for value in inputs) + levels
    return Value(tree, kind, (*inherited, *doubts), depth=depth)


def computed(tree: Tree, kind: pa.DataType, inputs: Sequence[Value], doubts: Iterable[Tree] = ()) -> Value:
    """The result of a function. The libraries type one of literals alone by its value, so it stays with them."""
    require(not all(value.is_literal for value in inputs))
    result = derived(tree, kind, inputs, doubts, _LEVELS_IN_STEP)
    require(result.depth <= _MAX_COMPUTED_DEPTH)
    return result


def pushed(terms: Iterable[Any], convert: Callable[[Any], Value]) -> tuple[Tree | None, bool]:
    """A tree that keeps at least the rows that pass all of `terms`, and whether it keeps just those."""
    trees = []
    is_exact = True
    for term in terms:
        try:
            condition = convert(term)
            require(T.is_boolean(condition.type) and condition.depth <= MAX_PUSHED_DEPTH)
        except (Inexact, LookupError, TypeError, AttributeError):  # the last three: a form that a new release changed
            is_exact = False
            continue
        if condition.doubts:
            # The doubts come first, so that nothing is computed for the rows that they let pass.
            trees.append(("or", *condition.doubts, condition.tree))
            is_exact = False
        else:
            trees.append(condition.tree)
    if not trees:
        return None, is_exact
    return ("and", *trees), is_exact
