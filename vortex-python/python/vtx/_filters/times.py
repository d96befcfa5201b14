"""Functions of dates and timestamps.

Far from today the libraries' calendars wrap around, give null or fail. Each also has its own edition of the zones'
rules, so all that we assume of a zone is that its clocks are less than a day from UTC.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import date

import pyarrow as pa

from .values import T, Tree, Value, cast_to, computed, constant, require

_CALENDAR = (date.min, date.max)
# Nanoseconds reach from 1677 to 2262, so that these days can be moved by `_MOST_SHIFT_SECONDS`.
_MODERN_TIMES = (date(1750, 1, 1), date(2200, 1, 1))
_MOST_SHIFT_SECONDS = 50 * 365 * 86_400
_TICKS_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_CLOCK_FIELDS = ("hour", "minute", "second")


def _is_on_utc_clock(kind: pa.DataType) -> bool:
    return bool(T.is_date32(kind) or (T.is_timestamp(kind) and kind.tz in (None, "UTC")))


def _outside(moment: Value, days: tuple[date, date]) -> list[Tree]:
    first, last = days
    return [("<", moment.tree, constant(first)), (">", moment.tree, constant(last))]


def off_calendar(moment: Value) -> list[Tree]:
    """The doubts about reading a moment's date. Nanoseconds cannot leave the calendar."""
    if T.is_timestamp(moment.type) and moment.type.unit == "ns":
        return []
    return _outside(moment, _CALENDAR)


def to_date(moment: Value) -> Value:
    kind = moment.type
    require(T.is_timestamp(kind))
    if _is_on_utc_clock(kind):
        # The days of any count of microseconds fit in a date.
        doubts = [] if kind.unit == "us" else off_calendar(moment)
        return computed(cast_to(moment.tree, pa.date32()), pa.date32(), [moment], doubts)
    in_utc = cast_to(cast_to(moment.tree, pa.timestamp(kind.unit, "UTC")), pa.date32())
    day_before = computed(("call", "-", in_utc, constant(1)), pa.date32(), [moment], _outside(moment, _MODERN_TIMES))
    return replace(day_before, at_most=("call", "+", in_utc, constant(1)))


def field(name: str, moment: Value, kind: pa.DataType) -> Value:
    """The part that `extract` has this name for, as an integer of `kind`."""
    if _is_on_utc_clock(moment.type):
        require(T.is_timestamp(moment.type) or name not in _CLOCK_FIELDS)
        return computed(("call", "extract", ("text", name), moment.tree), kind, [moment], off_calendar(moment))
    # No other part of a date stays between those of the days around it.
    require(name == "year")
    day = to_date(moment)
    earliest = computed(("call", "year", day.tree), kind, [replace(day, at_most=None)])
    return replace(earliest, at_most=("call", "year", day.at_most))


def truncate(period: str, moment: Value) -> Value:
    """The start of a year, a day, an hour or the like. Weeks start on Monday."""
    require(T.is_timestamp(moment.type) and _is_on_utc_clock(moment.type))
    tree = ("call", "date_trunc", ("text", period), moment.tree)
    return computed(tree, moment.type, [moment], _outside(moment, _MODERN_TIMES))


def shift(op: str, moment: Value, length: Value, kind: pa.DataType) -> Value:
    """A timestamp `+` or `-` a constant duration."""
    require(op in ("+", "-") and T.is_timestamp(moment.type) and T.is_duration(length.type) and length.is_literal)
    ticks = length.tree[1][0].value
    require(ticks is not None and abs(ticks) <= _MOST_SHIFT_SECONDS * _TICKS_IN_SECOND[length.type.unit])
    return computed(("call", op, moment.tree, length.tree), kind, [moment], _outside(moment, _MODERN_TIMES))
