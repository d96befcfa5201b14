"""Filters give the same rows through the extension as on a table in DuckDB's memory, and they reach the scan."""

import random

import duckdb
import pytest
from duckdb_support import connect, scan_in_plan

import vtx

ROWS = 10_000
FLOATS = ["'nan'", "'-nan'", "'inf'", "'-inf'", "'-0.0'", "0", "0.1", "1.5", "-2", "16777217"]
TEXTS = ["''", "'a'", "'A'", "'á'", "'ab'", "'a%'", "'a_b'", r"'a\b'", "'B'", "'more than twelve bytes'"]
# The clocks of Oslo show 02:30 twice on the first of these days.
MOMENTS = ["'2026-10-25 00:30:00'", "'2026-10-25 02:30:00'", "'2026-10-25'", "'1969-12-31 23:59:59'"]
FINE_MOMENTS = [*MOMENTS, "'2026-10-25 00:30:00.0005'", "'2026-10-25 00:30:00.000000001'"]
INFINITIES = ["'infinity'", "'-infinity'"]
NUMBERS = ["0", "1", "-1", "127", "1.5", "1.25", "1.255", "300", "1e0", "18446744073709551615", "'nan'::DOUBLE"]
TIMES = [
    f"{moment}::{kind}"
    for moment in FINE_MOMENTS + INFINITIES
    for kind in ["DATE", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ"]
]
UUIDS = [f"'{digit * 8}-0000-0000-0000-000000000001'" for digit in "078f"]

# Each column's type, its values, and further constants to compare it with.
COLUMNS = {
    "flag": ("BOOLEAN", ["true", "false"], []),
    "tiny": ("TINYINT", ["-128", "-1", "0", "1", "127"], NUMBERS),
    "big": ("BIGINT", ["-9223372036854775808", "0", "1", "300", "9223372036854775807"], NUMBERS),
    "unsigned": ("UBIGINT", ["0", "1", "18446744073709551615"], NUMBERS),
    "huge": ("HUGEINT", ["-1", "0", "18446744073709551615"], NUMBERS),
    "single": ("FLOAT", FLOATS, [*NUMBERS, "0.1::DOUBLE", "16777217::DOUBLE"]),
    "wide": ("DOUBLE", FLOATS, [*NUMBERS, "0.1::FLOAT"]),
    "other": ("DOUBLE", FLOATS, NUMBERS),
    "price": ("DECIMAL(9, 2)", ["-1", "0", "1.25", "1.26", "300"], NUMBERS),
    "exact": ("DECIMAL(30, 3)", ["-1", "0", "1.255", "18446744073709551615"], NUMBERS),
    "word": ("VARCHAR", TEXTS, []),
    "name": ("VARCHAR", TEXTS, []),
    "bytes": ("BLOB", ["''", "'a'", r"'\x00'", r"'\xFF'"], []),
    "id": ("UUID", UUIDS, []),
    "day": ("DATE", MOMENTS + INFINITIES, TIMES),
    "seconds": ("TIMESTAMP_S", MOMENTS + INFINITIES, TIMES),
    "moment": ("TIMESTAMP", FINE_MOMENTS + INFINITIES, TIMES),
    "nanos": ("TIMESTAMP_NS", FINE_MOMENTS + INFINITIES, TIMES),
    "zoned": ("TIMESTAMPTZ", FINE_MOMENTS + INFINITIES, TIMES),
    "clock": ("TIME", ["'00:00:00'", "'12:00:00.5'", "'23:59:59'"], []),
    "span": ("INTERVAL", ["'1 month'", "'30 days'", "'24 hours'", "'1 day'"], []),
}
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
CASTS = ["INTEGER", "DECIMAL(38, 1)", "FLOAT", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMPTZ", "VARCHAR"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """A connection that has the same rows in the table `memory` and in the view `file`."""
    path = tmp_path_factory.mktemp("filters") / "t.vortex"
    connection = connect()
    connection.execute("SET TimeZone = 'Europe/Oslo'")
    items = ["range AS n"]
    for name, (kind, values, _) in COLUMNS.items():
        choices = ", ".join(f"({value})::{kind}" for value in [*values, "NULL"])
        # The last zone has fewer values, so that its bounds matter.
        count = f"if(n < 8192, {len(values) + 1}, 2)"
        items.append(f"[{choices}][1 + (hash(n, '{name}') % {count})::INTEGER] AS {name}")
    items.append("if(n % 7 = 0, NULL, {'Part': tiny, 'word': word}) AS pair")
    connection.execute(f"CREATE TABLE memory AS SELECT {', '.join(items)} FROM range({ROWS})")
    connection.execute(f"COPY memory TO '{path}'; CREATE VIEW file AS FROM '{path}'")
    return connection


def random_test(rng):
    name = rng.choice(list(COLUMNS))
    kind, values, others = COLUMNS[name]
    subject = rng.choice([name] * 4 + [f"{name}::{rng.choice(CASTS)}"])
    if name == "tiny":
        subject = rng.choice([subject, "pair.part"])
    if kind == "VARCHAR":
        subject = rng.choice([name, name, "pair.word", f"{name} COLLATE nocase", f"{name} COLLATE de"])

    def constant():
        return rng.choice([f"({value})::{kind}" for value in values] * 2 + others + ["NULL"])

    forms = [
        f"{subject} {rng.choice(OPERATORS)} {constant()}",
        f"{constant()} {rng.choice(OPERATORS)} {subject}",
        f"{subject} {rng.choice(['>', '>='])} {constant()} AND {subject} {rng.choice(['<', '<='])} {constant()}",
        f"{subject} BETWEEN {constant()} AND {constant()}",
        f"{subject} IN ({', '.join(constant() for _ in range(rng.randint(2, 8)))})",
        f"{subject} IS NULL",
        f"{subject} {rng.choice(OPERATORS)} {rng.choice([own for own in COLUMNS if COLUMNS[own][0][0] == kind[0]])}",
    ]
    if kind == "VARCHAR":
        pattern = rng.choice(["'a%'", "'%b'", "'%a%'", "'a_b'", r"'a\%'", "'%e%e%'", "'_'"])
        function = rng.choice(["starts_with", "contains", "ends_with"])
        forms += [f"{subject} LIKE {pattern}", f"{function}({subject}, {rng.choice(TEXTS)})"] * 3
    return rng.choice(forms)


def random_filter(rng, depth):
    if depth == 0:
        return random_test(rng)
    left = random_filter(rng, depth - 1)
    right = random_filter(rng, rng.randrange(depth))
    return rng.choice([f"({left}) AND ({right})", f"({left}) OR ({right})", f"NOT ({left})"])


def summary(connection, table, condition):
    [row] = connection.sql(f"SELECT count(*), sum(hash(n)) FROM {table} WHERE {condition}").fetchall()
    return row


def rows_scanned(connection, condition):
    return scan_in_plan(connection, f"SELECT count(*) FROM file WHERE {condition}")["intermediate_rows"]


@pytest.mark.parametrize(("seed", "collation"), [(0, ""), (1, ""), (2, ""), (3, "nocase.noaccent")])
def test_random_filters(tables, seed, collation):
    rng = random.Random(seed)
    tables.execute(f"SET default_collation = '{collation}'")
    pushed = 0
    for _ in range(150):
        condition = random_filter(rng, rng.choice([0, 0, 1, 2]))
        try:
            expected = summary(tables, "memory", condition)
        except (duckdb.BinderException, duckdb.ConversionException):
            continue
        assert summary(tables, "file", condition) == expected, condition
        pushed += 0 < rows_scanned(tables, condition) < ROWS
    tables.execute("RESET default_collation")
    assert pushed > 40


@pytest.mark.parametrize(
    "condition",
    [
        "flag",
        "NOT flag",
        "tiny < 1",
        "tiny < 0.5",
        "unsigned = 18446744073709551615",
        "big IN (0, 1, 2, 3, 4, 5, 6, 7)",
        "big NOT IN (0, 1)",
        "wide = 'nan'",
        "wide > 1e300",
        "wide = 0",
        "single < 0.1::DOUBLE",
        "wide < other",
        "price BETWEEN 1 AND 1.25",
        "exact > 1.2549",
        "word >= 'a' OR day IS NULL",
        "word LIKE 'a_b'",
        "word LIKE '%twelve%'",
        "word LIKE 'a%'",
        "word LIKE '%b'",
        "bytes > 'a'",
        f"id > {UUIDS[1]}",
        "day < TIMESTAMP '2026-10-25 00:30:00'",
        "seconds = '2026-10-25 02:30:00'",
        "nanos > '2026-10-25 00:30:00'",
        "zoned = '2026-10-25 02:30:00'",
        "clock > '12:00:00'",
        "pair.part = 1",
        "pair IS NULL",
        "tiny IS DISTINCT FROM 1",
    ],
)
def test_the_scan_gives_only_the_rows_that_pass(tables, condition):
    expected = summary(tables, "memory", condition)
    assert summary(tables, "file", condition) == expected
    assert rows_scanned(tables, condition) == expected[0]
    assert 0 < expected[0] < ROWS


def test_what_we_cannot_test_is_left_to_duckdb(tables):
    assert rows_scanned(tables, "word COLLATE nocase = 'a'") == ROWS
    assert rows_scanned(tables, "n < 100 AND word COLLATE nocase = 'a'") == 100


def test_parameters_reach_the_scan_anew_each_time(tables):
    tables.execute("PREPARE below AS SELECT count(*) FROM file WHERE n < $1")
    assert [tables.execute(f"EXECUTE below({n})").fetchall() for n in (5, 500, 50)] == [[(5,)], [(500,)], [(50,)]]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT (SELECT sum(n) FROM {0} WHERE n < 10), (SELECT sum(n) FROM {0} WHERE n > 9000)",
        # The long list becomes a join, which both sides have in common.
        "SELECT sum(n) FROM {0} WHERE n IN (1, 2, 3, 4, 5, 6, 7, 99) "
        "UNION ALL SELECT sum(n) FROM {0} WHERE n NOT IN (1, 2, 3, 4, 5, 6, 7, 99)",
        "WITH few AS NOT MATERIALIZED (FROM {0} WHERE n < 99) SELECT count(*) FROM few a, few b WHERE a.n < 9",
        "WITH every AS (FROM {0}) SELECT count(*) FROM every a, every b WHERE a.n < 9 AND b.n > 9990",
        "SELECT n, count(*) OVER (PARTITION BY tiny) FROM {0} WHERE n < 99",
        "SELECT a.n, b.n FROM (FROM {0} WHERE n < 9) a LEFT JOIN {0} b ON a.n = b.n AND b.n > 4",
        "SELECT n FROM (FROM {0} LIMIT 10) WHERE n > 5",
    ],
)
def test_plans_that_share_or_copy_a_scan(tables, query):
    assert sorted(tables.sql(query.format("file")).fetchall()) == sorted(tables.sql(query.format("memory")).fetchall())


def test_a_partition_that_is_ruled_out_is_not_read(tmp_path):
    connection = connect()
    rows = connection.sql("SELECT range % 2 AS part, hash(range) AS n FROM range(100_000)")
    vtx.write_dataset(rows, tmp_path / "t", partition_by="part")
    [other] = (tmp_path / "t/part=1").iterdir()
    with other.open("r+b") as file:
        file.seek(10_000)
        file.write(b"damage")
    counted = connection.execute(f"SELECT count(DISTINCT n) FROM read_vortex('{tmp_path}/t') WHERE part = 0")
    assert counted.fetchall() == [(50_000,)]
