"""Random expressions give DuckDB's types and values, as computed columns and as filters.

`VORTEX_EXPRESSIONS=100000 pytest -s` makes a long run and prints its counts. `VORTEX_SEED` chooses other tables.

An error does not end a comparison. DuckDB's `TRY` says which rows fail: the others must give equal values once a filter
has dropped those, and one that fails must fail here too. A row that differs is traced to the innermost step that
differs, which a rule in `known_differences` must then explain.
"""

import operator
import os
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
import pyarrow as pa
from known_differences import FAILS, explain
from random_expressions import RESULT_KINDS, ROWS, ZONES, Expression, random_expression, random_table

import vtx

EXPRESSIONS = int(os.environ.get("VORTEX_EXPRESSIONS", 2000))
FIRST_SEED = int(os.environ.get("VORTEX_SEED", 0))
EXPRESSIONS_PER_TABLE = 100

OPERATORS = [("=", operator.eq), ("<>", operator.ne), ("<", operator.lt), (">=", operator.ge), (">", operator.gt)]


@dataclass
class Answer:
    """What an engine makes of an expression in some rows. `type` is `None` if it refuses the expression."""

    type: pa.DataType | None
    values: list
    message: str = ""


def plain_type(type):
    """Leaves out what the two engines are free to choose."""
    if pa.types.is_large_string(type) or pa.types.is_string_view(type) or pa.types.is_dictionary(type):
        return pa.string()
    if pa.types.is_binary_view(type):
        return pa.binary()
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.list_(plain_type(type.value_type))
    # DuckDB reads each of these in one unit.
    if pa.types.is_date(type):
        return pa.date32()
    if pa.types.is_time(type):
        return pa.time64("us")
    if pa.types.is_duration(type):
        return pa.duration("us")
    if pa.types.is_timestamp(type) and type.tz:
        return pa.timestamp("us", "UTC")
    return type


def answer_of(column):
    if column.type == pa.uuid():
        # DuckDB gives their text.
        return Answer(pa.string(), [value and str(value) for value in column.to_pylist()])
    if pa.types.is_interval(column.type):
        # DuckDB's form of a column of durations.
        return Answer(pa.duration("us"), [value and value.nanoseconds // 1000 for value in column.to_pylist()])
    type = plain_type(column.type)
    if pa.types.is_temporal(type):
        # Python's own dates end at the year 9999.
        column = column.cast(type).cast(pa.int32() if type == pa.date32() else pa.int64())
    return Answer(type, column.to_pylist())


def are_same(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float):
        # This tells the two zeros apart, and no two NaNs.
        return repr(ours) == repr(theirs)
    return ours == theirs


class Engines:
    """One table in a file of ours and in DuckDB."""

    def __init__(self, table, zone, path, database):
        vtx.write(table, path)
        self.path = path
        self.database = database
        database.execute(f"SET TimeZone = '{zone}'")
        database.register("source", table)
        database.execute("CREATE OR REPLACE TABLE t AS FROM source")

    def theirs(self, sql):
        """DuckDB's answer for every row."""
        try:
            return answer_of(self.database.sql(f"SELECT {sql} FROM t").to_arrow_table()[0])
        except duckdb.Error as error:
            message = str(error)
        try:
            tried = self.database.sql(f"SELECT TRY({sql}), TRY(({sql}) IS NULL) FROM t").to_arrow_table()
        except duckdb.Error:
            return Answer(None, [FAILS] * ROWS, message)
        answer = answer_of(tried[0])
        values = [
            FAILS if mark is None else value for value, mark in zip(answer.values, tried[1].to_pylist(), strict=True)
        ]
        return Answer(answer.type, values, message)

    def ours(self, sql, rows):
        """Our answer for these rows. They all fail if one does."""
        try:
            return answer_of(vtx.read(self.path, columns={"x": sql}, where=only(rows))[0])
        except ValueError as error:
            return Answer(None, [FAILS] * len(rows), str(error))

    def passing(self, condition, rows):
        where = condition if len(rows) == ROWS else f"({condition}) AND {only(rows)}"
        try:
            return vtx.read(self.path, columns=["id"], where=where)[0].to_pylist()
        except ValueError as error:
            return str(error)


def only(rows):
    return None if len(rows) == ROWS else f"id IN ({', '.join(map(str, rows))})"


@dataclass
class Difference:
    """A step that differs in one row, although its arguments do not."""

    expression: Expression
    types: list
    arguments: list
    ours: Answer
    theirs: Answer

    def __post_init__(self):
        self.form = self.expression.form
        self.our_value = self.ours.values[0]
        self.their_value = self.theirs.values[0]

    def has_form(self, pattern):
        return re.search(pattern, self.form) is not None

    def __str__(self):
        arguments = ", ".join(f"{value!r}: {type}" for value, type in zip(self.arguments, self.types, strict=True))
        sides = [f"{side.values[0]!r}: {side.type} {side.message[:200]}" for side in [self.ours, self.theirs]]
        return f"{self.form} of ({arguments})\n  ours: {sides[0]}\n  DuckDB: {sides[1]}\n  in: {self.expression.sql}"


class Comparison:
    """Compares expressions on one table, and remembers the answers, since tracing asks for them again."""

    def __init__(self, engines, random):
        self.engines = engines
        self.random = random
        self.their_answers = {}

    def theirs(self, expression):
        if expression.sql not in self.their_answers:
            self.their_answers[expression.sql] = self.engines.theirs(expression.sql)
        return self.their_answers[expression.sql]

    def trace(self, expression, row):
        """The innermost step that differs in `row`, if the expression does."""
        whole = self.theirs(expression)
        theirs = Answer(whole.type, [whole.values[row]], whole.message if whole.values[row] == FAILS else "")
        ours = self.engines.ours(expression.sql, [row])
        if are_same(ours.values[0], theirs.values[0]) and have_same_type(ours, theirs):
            return None
        for argument in expression.arguments:
            if inner := self.trace(argument, row):
                return inner
        arguments = [self.theirs(argument) for argument in expression.arguments]
        types = [argument.type for argument in arguments]
        return Difference(expression, types, [argument.values[row] for argument in arguments], ours, theirs)

    def differing_rows(self, expression, rows):
        """Those of `rows`, in none of which DuckDB fails, where we fail or have another value or type."""
        theirs = self.theirs(expression)
        ours = self.engines.ours(expression.sql, rows)
        if ours.type is None:
            # Halving finds one row that fails here.
            while len(rows) > 1:
                half = rows[: len(rows) // 2]
                rows = half if self.engines.ours(expression.sql, half).type is None else rows[len(half) :]
            return rows
        if not have_same_type(ours, theirs):
            return [row for row in rows if theirs.values[row] is not None] or rows
        return [row for row, value in zip(rows, ours.values, strict=True) if not are_same(value, theirs.values[row])]

    def run(self, expression, counts):
        """Adds to `counts`, and gives what is unexplained."""
        theirs = self.theirs(expression)
        succeeding = [row for row in range(ROWS) if theirs.values[row] != FAILS]
        failing = [row for row in range(ROWS) if theirs.values[row] == FAILS]
        differing = self.differing_rows(expression, succeeding) if succeeding else []
        counts["expressions"] += 1
        counts["compared values"] += len(succeeding) > len(differing)
        counts["with rows that fail"] += bool(failing)

        unexplained = []
        for row in self.sample(differing, 3) + self.sample(failing, 1):
            if difference := self.trace(expression, row):
                reason = explain(difference)
                counts[f"rows where {reason}"] += 1
                if reason is None:
                    unexplained.append(str(difference))
            elif row in differing:
                unexplained.append(f"row {row} differs only beside others in: {expression.sql}")

        if succeeding and not differing:
            unexplained += self.check_filter(expression, succeeding, counts)
        return unexplained[:1]

    def check_filter(self, expression, rows, counts):
        """Filters by a condition, or by a comparison with one of the expression's values, which may be pruned."""
        answer = self.theirs(expression)
        pivot = answer.values[self.random.choice(rows)]
        if answer.type == pa.bool_():
            condition = expression.sql
            expected = [row for row in rows if answer.values[row]]
        elif literal := literal_of(pivot, answer.type):
            symbol, holds = self.random.choice(OPERATORS)
            condition = f"({expression.sql}) {symbol} {literal}"
            valid = [row for row in rows if answer.values[row] is not None]
            expected = [row for row in valid if holds(in_sql_order(answer.values[row]), in_sql_order(pivot))]
        else:
            return []
        counts["filters"] += 1
        passing = self.engines.passing(condition, rows)
        return [] if passing == expected else [f"the filter {condition} gives {passing}, not {expected}"]

    def sample(self, rows, count):
        return self.random.sample(rows, min(count, len(rows)))


def literal_of(value, type):
    """The value in SQL, if it is of a type that is simple to write."""
    if value is None:
        return None
    if pa.types.is_integer(type) or pa.types.is_decimal(type):
        return format(Decimal(value), "f")
    if pa.types.is_floating(type):
        return f"'{value}'::DOUBLE"
    if type == pa.string():
        return "'" + value.replace("'", "''") + "'"
    if type == pa.date32() or pa.types.is_timestamp(type):
        text = (
            pa.array([value], pa.int32() if type == pa.date32() else pa.int64()).cast(type).cast(pa.string())[0].as_py()
        )
        return f"'{text}'" if re.match(r"[12]\d{3}-", text) else None
    return None


def in_sql_order(value):
    """NaN equals itself, and is above all else."""
    return (1, 0) if value != value else (0, value)


def have_same_type(ours, theirs):
    # An error has no type, and nor has what DuckDB sees to be null when it binds it.
    return ours.type is None or theirs.type is None or ours.type == theirs.type or is_all_null(ours, theirs)


def is_all_null(*answers):
    return all(value is None for answer in answers for value in answer.values)


def test_the_case_of_every_character(path):
    points = [point for point in range(1, 0x1F000) if not 0xD800 <= point < 0xE000]
    table = pa.table({"s": list(map(chr, points))})
    vtx.write(table, path)
    columns = {name: f"{name}(s)" for name in ["lower", "upper", "trim"]}
    ours = vtx.read(path, columns=columns)
    theirs = duckdb.from_arrow(table).select(", ".join(columns.values())).to_arrow_table()
    for name, our_column, their_column in zip(columns, ours.columns, theirs.columns, strict=True):
        pairs = zip(points, our_column.to_pylist(), their_column.to_pylist(), strict=True)
        # Letters that are newer than DuckDB's Unicode have no other case there.
        differing = [point for point, our, their in pairs if our != their and not is_new_letter(chr(point) + our)]
        assert differing == [], name


def is_new_letter(cases):
    return any(unicodedata.category(character) == "Cn" for character in cases)


def test_the_examples_of_the_manual(path):
    manual = (Path(__file__).parents[2] / "docs/functions.md").read_text()
    examples = re.findall(r"^\|.* \|.* \| `([^`]*)` \|$", manual, re.MULTILINE)
    assert len(examples) > 40
    vtx.write(pa.table({"id": [0]}), path)
    for example in examples:
        assert len(vtx.read(path, where=example.replace(r"\|", "|"))) == 1, example


def test_random_expressions(path):
    database = duckdb.connect(config={"threads": 1})
    # Its rewrites change which rows fail.
    database.execute("PRAGMA disable_optimizer")
    counts = Counter()
    unexplained = []
    for seed in range(FIRST_SEED, FIRST_SEED + EXPRESSIONS // EXPRESSIONS_PER_TABLE):
        random = Random(seed)
        zone = random.choice(ZONES)
        table = random_table(random, zone)
        names = defaultdict(list)
        for name in table.column_names:
            names[name.rpartition("_")[0]].append(name)
        comparison = Comparison(Engines(table, zone, path, database), random)
        for _ in range(EXPRESSIONS_PER_TABLE):
            expression = random_expression(random, names, random.choice(RESULT_KINDS), random.randint(1, 4))
            unexplained += [f"seed {seed}, {zone}: {text}" for text in comparison.run(expression, counts)]

    print(*(f"\n{count:7} {name}" for name, count in counts.most_common()))
    print(*unexplained, sep="\n")
    assert len(unexplained) == 0
    assert counts["compared values"] > 0.9 * counts["expressions"]
