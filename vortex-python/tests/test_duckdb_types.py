"""Every type goes into DuckDB through the extension, and out of it through COPY."""

import datetime as dt
import random
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from duckdb_support import connect, types_and_text
from test_random_tables import random_table

import vtx

ALL_TYPES = duckdb.sql("FROM test_all_types()").columns
# Arrow's decimals and intervals lack the extremes of these.
SMALLER = {
    "hugeint": "hugeint // 2",
    "interval": "if(interval IS NULL, NULL, INTERVAL '999 months 3 days 5 microseconds')",
}


@pytest.fixture(scope="module")
def connection():
    return connect()


def assert_comes_back(connection, path, query):
    connection.execute(f"CREATE OR REPLACE TABLE written AS {query}; COPY written TO '{path}'")
    assert types_and_text(connection, f"'{path}'") == types_and_text(connection, "written")


@pytest.mark.parametrize("name", [name for name in ALL_TYPES if "enum" not in name])
def test_duckdbs_types_come_back(connection, path, name):
    value = SMALLER.get(name, f'"{name}"')
    # In Arrow, a union whose member is null is null itself.
    nested = "[value, NULL] AS list, {'a': value} AS struct, MAP {1: value} AS map, "
    nested += "CASE WHEN value IS NOT NULL THEN union_value(u := value) END AS union"
    assert_comes_back(connection, path, f"SELECT {value} AS value, {nested} FROM test_all_types()")


@pytest.mark.parametrize("value", ["""'{"a": [1]}'::JSON""", "{'a': 1}::VARIANT", "['[1]'::JSON]", "sum(1)"])
def test_further_types_come_back(connection, path, value):
    assert_comes_back(connection, path, f"SELECT {value} AS value UNION ALL SELECT NULL")


def test_an_enum_comes_back_as_text(connection, path):
    connection.execute(f"COPY (SELECT small_enum, [medium_enum] AS list FROM test_all_types()) TO '{path}'")
    expected = "(SELECT small_enum::VARCHAR AS small_enum, [medium_enum::VARCHAR] AS list FROM test_all_types())"
    assert types_and_text(connection, f"'{path}'") == types_and_text(connection, expected)


def test_a_hugeint_of_39_digits_needs_the_lossless_setting(connection, path):
    query = "SELECT hugeint FROM test_all_types()"
    with pytest.raises(duckdb.Error, match="hugeint.*digits"):
        connection.execute(f"COPY ({query}) TO '{path}'")
    assert_comes_back(connect(arrow_lossless_conversion=True), path, query)


def test_an_interval_that_arrow_cannot_hold_is_an_error(connection, path):
    with pytest.raises(duckdb.Error):
        connection.execute(f"COPY (SELECT INTERVAL 3_000_000 HOUR) TO '{path}'")


def test_other_readers_get_arrows_own_types(connection, path):
    key = uuid.UUID(int=2**127 + 5)
    connection.execute(f"COPY (SELECT '{key}'::UUID AS id, '1'::JSON AS json, sum(2) AS total) TO '{path}'")
    table = vtx.read(path)
    assert table.schema.types == [pa.uuid(), pa.json_(), pa.decimal128(38, 0)]
    assert table.to_pylist() == [{"id": key, "json": "1", "total": 2}]


def test_a_column_that_was_converted_since_is_not_cast_back(connection, path):
    connection.execute(f"COPY (SELECT sum(1) AS total) TO '{path}'")
    field = vtx.read(path).schema.field(0).with_type(pa.float64())
    vtx.write(pa.table([[0.5]], schema=pa.schema([field])), path)
    assert connection.sql(f"FROM '{path}'").fetchall() == [(0.5,)]


@pytest.mark.parametrize(
    ("array", "kind", "value"),
    [
        (pa.array([np.float16(1.5)]), "FLOAT", 1.5),
        (pa.array([Decimal("1.25")], pa.decimal256(20, 2)), "DECIMAL(20,2)", Decimal("1.25")),
        (pa.array([Decimal(10**50)], pa.decimal256(60, 0)), "VARCHAR", str(10**50)),
        (pa.array([Decimal(1200)], pa.decimal128(3, -2)), "DECIMAL(5,0)", 1200),
        (pa.array([dt.date(2026, 3, 1)], pa.date64()), "DATE", dt.date(2026, 3, 1)),
        (pa.array([[]], pa.list_(pa.int8(), 0)), "TINYINT[]", []),
        (pa.array([[np.float16(2)]], pa.list_(pa.float16())), "FLOAT[]", [2.0]),
        (
            pa.UnionArray.from_dense(
                pa.array([7], pa.int8()),
                pa.array([0], pa.int32()),
                [pa.array([1]), pa.array(["a"])],
                ["n", "s"],
                [3, 7],
            ),
            "UNION(n BIGINT, s VARCHAR)",
            "a",
        ),
    ],
)
def test_arrow_types_that_duckdb_lacks(connection, path, array, kind, value):
    vtx.write(pa.table({"c": array}), path)
    assert connection.sql(f"SELECT typeof(c), c FROM '{path}'").fetchall() == [(kind, value)]


def comparable(value):
    """One form for what pyarrow gives of a value, before and after DuckDB has chosen a type for it."""
    match value:
        case dict():
            return {key: comparable(item) for key, item in value.items()}
        case pa.MonthDayNano():
            return (value.months, value.days, int(value.nanoseconds / 1000))
        case pd.Timedelta() if value.unit == "ns":
            return (0, 0, int(value.value / 1000))
        case dt.timedelta():
            return (0, 0, value // dt.timedelta(microseconds=1))
        case list() | tuple():
            return [comparable(item) for item in value]
        case Decimal():
            return f"{value:f}"
        case uuid.UUID():
            return str(value)
    return value


@pytest.mark.parametrize("seed", range(150))
def test_random_arrow_tables(connection, tmp_path, seed):
    table = random_table(random.Random(seed))
    path = tmp_path / "in.vortex"
    vtx.write(table, path)
    assert comparable(connection.sql(f"FROM '{path}'").to_arrow_table().to_pylist()) == comparable(table.to_pylist())
    assert_comes_back(connection, tmp_path / "out.vortex", f"FROM '{path}'")


@pytest.mark.parametrize("options", ["", "(COMPACT)"])
def test_many_rows_with_nulls(connection, path, options):
    """Vectors start within batches, and after a filter within blocks."""
    kinds = ["TINYINT", "INTEGER", "DOUBLE", "DECIMAL(4, 1)", "DECIMAL(9, 1)", "DECIMAL(18, 1)", "DECIMAL(30, 1)"]
    values = [f"(n % 199 - 99)::{kind}" for kind in kinds]
    values += ["'word ' || n % 9", "'a longer word ' || n % 5000", "[n, NULL]", "{'a': n::VARCHAR}", "n % 3 = 0"]
    items = [f"if(hash(n, {index}) % 5 = 0, NULL, {value}) AS c{index}" for index, value in enumerate(values)]
    connection.execute(f"CREATE OR REPLACE TABLE many AS SELECT range AS n, {', '.join(items)} FROM range(21_001)")
    connection.execute(f"COPY many TO '{path}' {options}")
    for condition in ["true", "n > 777 AND c1 > -50"]:
        ours, theirs = (f"SELECT hash(t) FROM {table} t WHERE {condition}" for table in (f"'{path}'", "many"))
        assert connection.sql(ours).fetchall() == connection.sql(theirs).fetchall()


def test_dictionaries_and_constants_stay_what_they_are(connection, path):
    words = np.random.default_rng(0).choice(["Oslo", "Lyon", "more than twelve bytes"], 5000)
    vtx.write(pa.table({"word": words, "one": [1] * 5000, "same": ["text"] * 5000}), path)
    forms = connection.sql(f"SELECT DISTINCT vector_type(COLUMNS(*)) FROM '{path}'").fetchall()
    assert forms == [("DICTIONARY_VECTOR", "CONSTANT_VECTOR", "CONSTANT_VECTOR")]


def test_names(connection, path):
    vtx.write(pa.table([[1], [2], [3], [4], [5]], names=["a", "A", "source", "files", "b.c"]), path)
    rows = connection.sql(f"""FROM '{path}' WHERE a_1 = 2 AND source = 3 AND "b.c" = 5""")
    assert rows.columns == ["a", "A_1", "source", "files", "b.c"]
    assert rows.fetchall() == [(1, 2, 3, 4, 5)]
