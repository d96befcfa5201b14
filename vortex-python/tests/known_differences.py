"""Where our values are not DuckDB's, and why. `docs/functions.md` lists the same differences.

A rule is given the innermost step of an expression that differs, in one row, and says whether it explains that.
"""

import math
import re
from decimal import Decimal

import pyarrow as pa

# In place of a value.
FAILS = "<fails>"
ZONED = pa.timestamp("us", "UTC")
COMPARISON = r"^_ (=|<>|<=?|>=?|IS DISTINCT FROM) |BETWEEN| IN |^nullif|^CASE _"

KNOWN_DIFFERENCES = []


def known(rule):
    KNOWN_DIFFERENCES.append(rule)
    return rule


@known
def a_term_or_a_null_settles_the_answer_before_an_error(step):
    """Which arguments are computed at all is each engine's choice."""
    if step.their_value == FAILS:
        return FAILS in step.arguments and step.has_form(r" (AND|OR|IN) ")
    has_null = None in step.arguments or step.has_form("NULL")
    return step.our_value == FAILS and step.their_value is None and has_null


@known
def a_comparison_is_exact(step):
    """DuckDB first casts both sides to one type, which may overflow, or round a number to a float."""
    if not step.has_form(COMPARISON) or FAILS in step.arguments:
        return False
    if step.their_value == FAILS:
        return step.our_value != FAILS and len(set(step.types)) > 1
    if len(step.arguments) != 2 or None in step.arguments or not any(map(pa.types.is_floating, step.types)):
        return False
    return step.types[0] != step.types[1] and math.isclose(*step.arguments, rel_tol=2**-23)


@known
def duckdb_overflows_on_the_way(step):
    """It takes some fields by way of nanoseconds, casts by way of microseconds, and has two infinite dates."""
    if step.their_value not in (FAILS, None) or step.our_value in (FAILS, None):
        return False
    if step.ours.type == pa.date32():
        return abs(step.our_value) >= 2**31 - 1
    if step.has_form(r"CAST\(_ AS TIME|^coalesce") and any(map(is_beyond_microseconds, step.arguments, step.types)):
        return True
    is_field = step.has_form(r"^(epoch|hour|minute|second|extract|year|quarter|month|week|day|isodow)")
    return is_field and is_beyond_nanoseconds(step.arguments[0], step.types[0])


def is_beyond_nanoseconds(value, type):
    tick = {pa.timestamp("s"): 10**9, pa.timestamp("ms"): 10**6}.get(type)
    return tick and isinstance(value, int) and abs(value) * tick >= 2**63


def is_beyond_microseconds(value, type):
    if type == pa.date32() and isinstance(value, int):
        return abs(value) * 86_400 * 10**6 >= 2**63
    year = isinstance(value, str) and re.match(r"(\d+)-", value)
    return year and int(year[1]) > 290_000


@known
def a_hugeint_has_38_digits(step):
    return "int128" in step.ours.message and isinstance(step.their_value, Decimal) and step.their_value.adjusted() >= 38


@known
def duckdb_prints_a_float_with_more_digits(step):
    if (
        not step.has_form(r"AS VARCHAR|\|\|")
        or not isinstance(step.arguments[-1], float)
        or {step.our_value, step.their_value} & {FAILS, None}
    ):
        return False
    start = len(step.arguments[0]) if step.has_form(r"\|\|") else 0
    ours = step.our_value[start:]
    theirs = step.their_value[start:]
    read_back = pa.array([ours, theirs]).cast(step.types[-1])
    return len(ours) <= len(theirs) and ours[:5] == theirs[:5] and read_back[0] == read_back[1]


@known
def duckdb_lacks_the_cast(step):
    if step.their_value not in (FAILS, None):
        return False
    if step.has_form("AS TIMESTAMP_S"):
        return step.types == [pa.timestamp("ns")]
    return step.has_form("AS U[A-Z]*INT") and step.types == [pa.string()] and step.our_value == 0


@known
def a_difference_overflows_its_64_bits(step):
    return step.form == "epoch(_ - _)" and re.search(r"range for duration|to timestamp\(ns\)", step.ours.message)


@known
def a_nan_is_printed_without_a_sign(step):
    return isinstance(step.their_value, str) and step.their_value.replace("-nan", "nan") == step.our_value


@known
def duckdb_truncates_by_way_of_a_skipped_midnight(step):
    """It goes to the start of the month or the year first, and keeps the time that the clocks showed then."""
    is_zoned = step.has_form(r"date_trunc\('(quarter|decade|century|millennium)") and step.types == [ZONED]
    return (
        is_zoned
        and FAILS not in (step.our_value, step.their_value)
        and 0 < step.their_value - step.our_value <= 3600 * 10**6
    )


@known
def duckdb_drops_nanoseconds(step):
    """It rounds them to microseconds first, which may carry into the next day."""
    if not step.has_form(
        r"^(epoch|extract|date_trunc|year|quarter|month|week|day|isodow|hour|minute|second)|AS (DATE|TIME)\)"
    ):
        return False
    for value, type in zip(step.arguments, step.types, strict=True):
        has_nanoseconds = type == pa.timestamp("ns") and isinstance(value, int) and value % 1000 != 0
        # A field only changes if the time is moved forward: by rounding up, or towards 1970.
        if has_nanoseconds and (step.has_form("^epoch") or value % 1000 >= 500 or value < 0):
            return True
    return False


@known
def duckdb_counts_years_before_christ_upwards_in_a_zone(step):
    first_day = -719_162 * 86_400 * 10**6
    return (
        step.has_form(r"year|decade|century|millennium")
        and step.types[0] == ZONED
        and isinstance(step.arguments[0], int)
        and step.arguments[0] < first_day + 86_400 * 10**6
    )


@known
def a_sum_of_floats_is_rounded_in_another_order(step):
    if not isinstance(step.our_value, float) or not isinstance(step.their_value, float):
        return False
    if step.has_form("^epoch"):
        return math.isclose(step.our_value, step.their_value, rel_tol=1e-15, abs_tol=1e-10)
    is_long = step.has_form("^array_") and len(step.arguments[0]) >= 16
    return is_long and math.isclose(step.our_value, step.their_value, rel_tol=1e-6)


@known
def duckdb_loses_the_sign_of_zero(step):
    return (
        step.has_form("^(least|greatest)")
        and step.our_value == step.their_value == 0.0
        and step.ours.type == step.theirs.type
    )


@known
def duckdb_says_that_an_empty_list_lacks_null(step):
    return step.has_form("contains") and step.arguments == [[], None] and step.their_value is False


def explain(difference):
    for rule in KNOWN_DIFFERENCES:
        if rule(difference):
            return rule.__name__.replace("_", " ")
    return None
