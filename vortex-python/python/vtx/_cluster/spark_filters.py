"""Spark's filters as our trees. The two agree on nulls, NaN, the two zeros and the order of strings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as spark

from .._filters.patterns import escaped
from .._filters.values import Inexact, T, Tree, column, family, require, unordered
from .spark_types import arrow_schema, spark_schema

_COMPARISONS: dict[type, str] = {
    spark.EqualTo: "=",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
}
_PATTERNS: dict[type, str] = {spark.StringStartsWith: "{}%", spark.StringEndsWith: "%{}", spark.StringContains: "%{}%"}
# On its way to Python, a decimal is rounded to this many digits.
_DIGITS_KEPT = 28


def _literals(values: Sequence[Any], stored: pa.DataType, shown: pa.DataType) -> pa.Array:
    """Values to test a column with, which Spark sees as `shown`."""
    require(family(stored) and None not in values)
    # A caller's own schema may have converted the column.
    require(arrow_schema(spark_schema([pa.field("", stored)], has_times=True)).types == [shown])
    require(not T.is_decimal(shown) or shown.precision <= _DIGITS_KEPT)
    try:
        return pa.array(values, shown)
    except (pa.ArrowException, OverflowError):
        raise Inexact from None


def _convert(test: Any, stored: pa.Schema, shown: pa.Schema) -> Tree:
    if isinstance(test, spark.Not):
        return ("not", _convert(test.child, stored, shown))
    subject = unordered(column(list(test.attribute), stored))
    shown_type = column(list(test.attribute), shown).type
    is_null = ("is null", subject.tree)

    def literal() -> Tree:
        return ("literal", _literals([test.value], subject.type, shown_type))

    if isinstance(test, spark.IsNull):
        return is_null
    if isinstance(test, spark.IsNotNull):
        return ("not", is_null)
    if type(test) in _COMPARISONS:
        return (_COMPARISONS[type(test)], subject.tree, literal())
    if isinstance(test, spark.EqualNullSafe):
        return ("and", ("not", is_null), ("=", subject.tree, literal()))
    if isinstance(test, spark.In):
        # Whether Spark finds one zero among values that have the other depends on how many they are.
        require(not T.is_floating(shown_type) and test.value)
        return ("in", subject.tree, _literals(test.value, subject.type, shown_type))
    require(type(test) in _PATTERNS and family(subject.type) == "text" and isinstance(test.value, str))
    return ("like", subject.tree, _PATTERNS[type(test)].format(escaped(test.value)))


def translate(test: spark.Filter, stored: pa.Schema, shown: pa.Schema) -> Tree | None:
    """The tree that keeps just the rows that `test` does, if we have one. Spark sees the table as `shown`."""
    try:
        return _convert(test, stored, shown)
    except Inexact:
        return None
