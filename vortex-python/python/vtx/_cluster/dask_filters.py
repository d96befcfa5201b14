"""Dask's predicates as our trees, with the meaning that pandas gives them.

That depends on the dtype. Beside NumPy's missing values, NaN and NaT, and a missing category, a comparison is false,
and `!=` is true. Beside `pd.NA` it is null, as in SQL.
"""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr import _expr as dx
from dask.dataframe.dask_expr._accessor import FunctionMap, PropertyMap

from .._filters.values import MAX_PUSHED_DEPTH, Inexact, Tree, constant, require

_COMPARISONS = {dx.EQ: "=", dx.NE: "<>", dx.LT: "<", dx.LE: "<=", dx.GT: ">", dx.GE: ">="}
_JUNCTIONS = {dx.And: "and", dx.Or: "or"}
_BETWEEN = {"both": (">=", "<="), "neither": (">", "<"), "left": (">=", "<"), "right": (">", "<=")}
# Each row of their result depends on that row alone.
_ROW_BY_ROW = (dx.Binop, dx.Unaryop, dx.Projection, dx.Between, dx.IsNa, dx.NotNull, dx.Abs, dx.Round)
# Below this, an integer is the same as a float, to which NumPy may convert it.
_EXACT_IN_FLOAT = 2**53

IsTable = Callable[[Any], bool]


def terms_of(predicate: Any) -> list[Any]:
    """The terms of an AND of booleans."""
    sides = [predicate.left, predicate.right] if type(predicate) is dx.And else []
    if sides and all(isinstance(side, dx.Expr) and side.ndim == 1 and side._meta.dtype.kind == "b" for side in sides):
        return [term for side in sides for term in terms_of(side)]
    return [predicate]


def is_row_by_row(node: Any, is_table: IsTable) -> bool:
    """Whether it gives each row the same value after others are dropped. `x > x.mean()` does not."""
    if not isinstance(node, dx.Expr):
        return bool(pd.api.types.is_scalar(node))
    if is_table(node):
        return True
    if isinstance(node, dx.Isin):
        return isinstance(node.operand("values"), dx._DelayedExpr) and is_row_by_row(node.frame, is_table)
    if isinstance(node, dx.Projection):
        return is_row_by_row(node.frame, is_table)
    if isinstance(node, PropertyMap | FunctionMap):
        # Among the methods of times, `tz_localize` may look at neighbouring rows.
        is_local = node.accessor == "str" or (node.accessor == "dt" and not isinstance(node, FunctionMap))
        return is_local and all(is_row_by_row(part, is_table) for part in node.dependencies())
    return isinstance(node, _ROW_BY_ROW) and all(is_row_by_row(part, is_table) for part in node.operands)


class _Column:
    def __init__(self, node: Any, is_table: IsTable, schema: pa.Schema) -> None:
        require(isinstance(node, dx.Projection) and node.ndim == 1 and is_table(node.frame))
        name = node.operand("columns")
        self.tree: Tree = ("column", [name])
        self.dtype = node._meta.dtype
        self.kind = schema.field(name).type
        # Whether a NaN among these is missing depends on the release of pandas and on its options.
        require(self.dtype.kind != "f" or self.dtype in (np.float32, np.float64))
        require(not isinstance(self.kind, pa.BaseExtensionType) and not pa.types.is_nested(self.kind))

    def is_present(self) -> Tree:
        has_value = ("not", ("is null", self.tree))
        if self.dtype.kind == "f":
            return ("and", has_value, ("<=", self.tree, constant(float("inf"))))
        return has_value

    def compare(self, op: str, value: Any) -> Tree:
        require(op in ("=", "<>") or not isinstance(self.dtype, pd.CategoricalDtype))
        test = (op, self.tree, ("literal", self._literal(value)))
        if getattr(self.dtype, "na_value", None) is pd.NA:
            return test
        if op == "<>":
            return ("or", ("not", self.is_present()), test)
        return ("and", self.is_present(), test)

    def is_in(self, values: Any) -> Tree:
        """It is never null, whatever the dtype."""
        require(isinstance(values, np.ndarray | list | tuple | set) and len(values))
        # pandas converts the values of other kinds by rules of its own.
        if self.dtype.kind in "iu":
            require(all(isinstance(value, int | np.integer) for value in values))
            literals = pa.array([_number(value, self.dtype) for value in values])
        else:
            require(self._holds_text() and all(isinstance(value, str) for value in values))
            literals = pa.array(list(map(str, values)))
        return ("and", self.is_present(), ("in", self.tree, literals))

    def _holds_text(self) -> bool:
        kind = self.kind.value_type if pa.types.is_dictionary(self.kind) else self.kind
        return kind in (pa.string(), pa.large_string(), pa.string_view())

    def _literal(self, value: Any) -> pa.Array:
        """One that compares with the column in our way just as `value` does in pandas'."""
        if self._holds_text():
            require(isinstance(value, str))
            return pa.array([str(value)])
        require(not pa.types.is_dictionary(self.kind))
        if pa.types.is_timestamp(self.kind):
            return _timestamp(value, has_zone=self.kind.tz is not None)
        if pa.types.is_date32(self.kind):
            require(type(value) is datetime.date)
        elif pa.types.is_decimal(self.kind):
            require(type(value) is int and abs(value) < _EXACT_IN_FLOAT or _is_finite_decimal(value))
        elif self.dtype.kind == "b":
            require(isinstance(value, bool | np.bool_))
        else:
            require(self.dtype.kind in "iuf")
            value = _number(value, self.dtype)
        return pa.array([value])


def _is_finite_decimal(value: Any) -> bool:
    return isinstance(value, decimal.Decimal) and value.is_finite()


def _number(value: Any, dtype: Any) -> int | float:
    require(isinstance(value, int | float | np.integer) and not isinstance(value, bool))
    number: int | float = float(value) if isinstance(value, float) else int(value)
    if isinstance(number, int) and dtype.kind in "iu":
        require(abs(number) < 2**63)
        return number
    require(abs(number) < _EXACT_IN_FLOAT)
    # NumPy may first round it to the column's type.
    require(dtype != np.float32 or float(np.float32(number)) == number)
    return number


def _timestamp(value: Any, has_zone: bool) -> pa.Array:
    require(isinstance(value, datetime.datetime | np.datetime64 | str))
    try:
        time = pd.Timestamp(value)
    except ValueError:
        raise Inexact from None
    require(time is not pd.NaT and (time.tz is not None) == has_zone)
    return pa.array([time], pa.timestamp(time.unit, "UTC" if has_zone else None))


def _values_of(node: Any) -> Any:
    """What `isin` was given, which Dask keeps as the one literal of a delayed object."""
    require(isinstance(node, dx._DelayedExpr))
    graph = dict(node.obj.dask)
    require(len(graph) == 1)
    values = graph[node.obj.key]
    return getattr(values, "value", values)


def _convert(node: Any, is_table: IsTable, schema: pa.Schema, depth: int) -> Tree:
    require(depth < MAX_PUSHED_DEPTH)
    kind = type(node)
    if kind in _JUNCTIONS:
        return (_JUNCTIONS[kind], *(_convert(side, is_table, schema, depth + 1) for side in node.operands))
    if kind is dx.Invert:
        return ("not", _convert(node.frame, is_table, schema, depth + 1))
    if kind in _COMPARISONS:
        return _Column(node.left, is_table, schema).compare(_COMPARISONS[kind], node.right)
    if kind is dx.Between:
        column = _Column(node.frame, is_table, schema)
        require(node.inclusive in _BETWEEN)
        above, below = _BETWEEN[node.inclusive]
        return ("and", column.compare(above, node.left), column.compare(below, node.right))
    if kind is dx.Isin:
        return _Column(node.frame, is_table, schema).is_in(_values_of(node.operand("values")))
    if kind is dx.NotNull:
        return _Column(node.frame, is_table, schema).is_present()
    if kind is dx.IsNa:
        return ("not", _Column(node.frame, is_table, schema).is_present())
    column = _Column(node, is_table, schema)
    require(column.dtype.kind == "b")
    return column.compare("=", True)


def translate(term: Any, is_table: IsTable, schema: pa.Schema) -> Tree | None:
    """The tree that keeps just the rows that `term` does, if we have one."""
    try:
        return _convert(term, is_table, schema, 0)
    except Inexact:
        return None
