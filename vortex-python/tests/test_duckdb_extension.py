"""The DuckDB extension: loading it, its sources, COPY, errors, and DuckDB's limits on access."""

import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from built import ROOT
from duckdb_support import connect, scan_in_plan
from test_s3 import client  # noqa: F401

import vtx

# No hexadecimal word passes, and no statistics show that.
RARE = "word LIKE '%x%y'"
COMMAND = Path(sys.executable).with_name("duckdb")


@pytest.fixture
def connection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return connect()


def numbers(values):
    return pa.table({"n": values})


def column(connection, query):
    return [value for (value,) in connection.sql(query).fetchall()]


def test_sources(connection, tmp_path):
    for year in (2025, 2026):
        Path(f"t/year={year}").mkdir(parents=True)
        vtx.write(numbers([year % 10]), f"t/year={year}/a.vortex")
    both = [(5, 2025), (6, 2026)]
    for table in [
        "read_vortex('t')",
        "read_vortex('t/*/*.vortex')",
        "'t/**/*.vortex'",
        f"read_vortex('file://{tmp_path}/t')",
    ]:
        assert connection.sql(f"FROM {table}").fetchall() == both
    listed = ["t/year=2026/a.vortex", "t/year=2025/a.vortex"]
    assert connection.execute("FROM read_vortex(?)", [listed]).fetchall() == both[::-1]
    assert column(connection, "SELECT a.n FROM 't/year=2025/a.vortex'") == [5]
    connection.execute(f"SET home_directory = '{tmp_path}'")
    assert connection.sql("FROM read_vortex('~/t')").fetchall() == both


@pytest.mark.parametrize("argument", ["NULL", "1", "[]", "['a.vortex', NULL]", "'a.vortex', unknown := 1"])
def test_bad_arguments(connection, argument):
    vtx.write(numbers([1]), "a.vortex")
    with pytest.raises((duckdb.InvalidInputException, duckdb.BinderException)):
        connection.sql(f"FROM read_vortex({argument})")


def test_a_store(connection, client):  # noqa: F811
    connection.execute("COPY (SELECT range AS n FROM range(600_000)) TO 's3://bucket/duck/a.vortex'")
    assert np.array_equal(connection.sql("FROM 's3://bucket/duck/a.vortex'").fetchnumpy()["n"], np.arange(600_000))
    assert column(connection, "FROM read_vortex('s3://bucket/duck/') WHERE n = 500_000") == [500_000]

    connection.execute("SET allowed_directories = ['s3://bucket/duck/']; SET enable_external_access = false")
    assert column(connection, "SELECT count(*) FROM 's3://bucket/duck/a.vortex'") == [600_000]
    with pytest.raises(duckdb.PermissionException):
        connection.sql("FROM 's3://bucket/other.vortex'")


def test_order_and_counts_on_many_threads(connection):
    rows = 700_000
    connection.execute(f"SET threads = 4; COPY (SELECT range AS n FROM range({rows})) TO 'a.vortex'")
    connection.execute("COPY (FROM 'a.vortex') TO 'b.vortex'; CREATE TABLE t AS FROM 'b.vortex' WHERE n <> 5")
    assert np.array_equal(connection.sql("FROM 'b.vortex'").fetchnumpy()["n"], np.arange(rows))
    assert np.array_equal(connection.sql("FROM t").fetchnumpy()["n"], np.delete(np.arange(rows), 5))
    assert column(connection, "FROM 'b.vortex' LIMIT 2 OFFSET 400_000") == [400_000, 400_001]
    assert column(connection, "SELECT count(*) FROM 'b.vortex'") == [rows]
    assert scan_in_plan(connection, "FROM 'b.vortex'")["extra_info"]["Estimated Cardinality"] == str(rows)


def test_progress(connection):
    vtx.write(numbers(np.arange(400_000)), "a.vortex")
    connection.execute("SET threads = 1; SET enable_progress_bar = true; SET enable_progress_bar_print = false")
    connection.execute("SET progress_bar_time = 0; SET max_streaming_buffer_size = '10kB'")
    seen = [connection.query_progress() for _ in connection.sql("FROM 'a.vortex'").to_arrow_reader(50_000)]
    assert len({percent for percent in seen if 0 < percent < 100}) > 2


def test_a_prepared_statement_sees_the_files_of_the_moment(connection):
    vtx.write(numbers([1]), "a.vortex")
    connection.execute("PREPARE counted AS SELECT count(n) FROM 'a.vortex'")
    for rows in (2, 3):
        vtx.write(numbers(range(rows)), "a.vortex")
        assert column(connection, "EXECUTE counted") == [rows]
    vtx.write(numbers(["text"]), "a.vortex")
    with pytest.raises(duckdb.InvalidInputException, match="prepare it again"):
        connection.execute("EXECUTE counted")


def test_a_prepared_statement_sees_new_nulls(connection):
    vtx.write(numbers([1]), "a.vortex")
    connection.execute("PREPARE missing AS SELECT count(*) FROM 'a.vortex' WHERE n IS NULL")
    assert column(connection, "EXECUTE missing") == [0]
    vtx.write(numbers([1, None]), "a.vortex")
    assert column(connection, "EXECUTE missing") == [1]


def test_one_files_type_is_not_forced_on_the_text_of_another(connection):
    connection.execute("COPY (SELECT 5::UHUGEINT AS n) TO 'a.vortex'; COPY (SELECT '007' AS n) TO 'b.vortex'")
    assert column(connection, "FROM read_vortex(['a.vortex'])") == [5]
    assert column(connection, "FROM '*.vortex'") == ["5", "007"]


def test_a_column_may_have_the_name_of_the_hidden_one(connection):
    connection.execute("COPY (SELECT 4 AS __vortex_placeholder) TO 'a.vortex'")
    assert column(connection, "FROM 'a.vortex'") == [4]


def test_copy(connection):
    rows = "(SELECT range AS n, nullif(range % 3, 2) AS part FROM range(9))"
    [(_, count, size, *_)] = connection.execute(f"COPY {rows} TO 'a.bin' (FORMAT vortex, RETURN_STATS)").fetchall()
    assert (count, size) == (9, Path("a.bin").stat().st_size)
    assert vtx.read("a.bin").equals(connection.sql(f"FROM {rows}").to_arrow_table())

    connection.execute(f"COPY {rows} TO 't' (FORMAT vortex, PARTITION_BY part)")
    assert connection.sql("FROM read_vortex('t') ORDER BY n").fetchall() == connection.sql(f"FROM {rows}").fetchall()

    connection.execute(f"COPY (FROM {rows} WHERE n < 0) TO 'empty.vortex'")
    assert connection.sql("FROM 'empty.vortex'").columns == ["n", "part"]
    assert column(connection, "SELECT count(*) FROM 'empty.vortex'") == [0]


def test_compact_files_are_smaller(connection):
    for name, option in [("fast", "false"), ("small", "true")]:
        connection.execute(
            f"COPY (SELECT (range * range)::VARCHAR FROM range(9999)) TO '{name}.vortex' (COMPACT {option})"
        )
    assert Path("small.vortex").stat().st_size < Path("fast.vortex").stat().st_size


def test_copy_writes_indexes(connection):
    rows = "SELECT hash(range) AS key, md5(range::VARCHAR) AS word FROM range(20_000)"
    connection.execute(f"COPY ({rows}) TO 'copied.vortex' (INDEX (key, word))")
    vtx.write(vtx.read("copied.vortex"), "written.vortex", index=["key", "word"])
    assert Path("copied.vortex").read_bytes() == Path("written.vortex").read_bytes()
    assert column(connection, "SELECT count(*) FROM 'copied.vortex' WHERE word = md5('77')") == [1]


@pytest.mark.parametrize("option", ["COMPRESSION zstd", "COMPACT 'very'", "HEADER", "INDEX (missing)"])
def test_copy_refuses_options_that_it_lacks(connection, option):
    with pytest.raises(duckdb.Error, match=f"(?i){option.split()[0]}"):
        connection.execute(f"COPY (SELECT 1) TO 'a.vortex' ({option})")
    assert not list(Path().iterdir())


def test_a_failed_copy_leaves_the_old_file(connection):
    vtx.write(numbers([1]), "a.vortex")
    failing = "SELECT if(range < 200_000, range, error('broken')) FROM range(300_000)"
    with pytest.raises(duckdb.Error, match="broken"):
        connection.execute(f"COPY ({failing}) TO 'a.vortex'")
    assert column(connection, "FROM 'a.vortex'") == [1]
    assert list(Path().iterdir()) == [Path("a.vortex")]


def test_a_missing_file(connection):
    for source in ["missing.vortex", "*.vortex"]:
        with pytest.raises(duckdb.IOException, match=re.escape(source)):
            connection.sql(f"FROM '{source}'")
    assert column(connection, "SELECT 1") == [1]


def test_damaged_files(connection):
    rng = np.random.default_rng(0)
    table = pa.table({"n": rng.integers(0, 10**6, 5000), "word": rng.choice(["a", "b", "c"], 5000)})
    vtx.write(table, "whole.vortex")
    whole = Path("whole.vortex").read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in (999, len(whole) - 99, len(whole) - 1)]
    for index, damaged in enumerate([b"", b"not Vortex", whole[: len(whole) // 2], *flipped]):
        Path(f"{index}.vortex").write_bytes(damaged)
        with pytest.raises(duckdb.IOException, match=f"{index}.vortex"):
            connection.sql(f"FROM '{index}.vortex'").fetchall()
        assert len(connection.sql("FROM 'whole.vortex'").fetchall()) == 5000


@pytest.fixture(params=["true", RARE], ids=["all", "none"])
def long_query(request, connection):
    """Left alone, it would run for far longer than the tests do, whether it finds all rows or none."""
    connection.execute("COPY (SELECT md5(range::VARCHAR) AS word FROM range(200_000)) TO 'a.vortex'")
    return f"SELECT max(sha256(word)) FROM read_vortex(repeat(['a.vortex'], 10_000)) WHERE {request.param}"


def test_an_interrupt(connection, long_query):
    threading.Timer(1, connection.interrupt).start()
    with pytest.raises(duckdb.InterruptException):
        connection.execute(long_query)
    assert column(connection, "SELECT count(*) FROM 'a.vortex'") == [200_000]


def test_a_scan_that_long_finds_nothing_gives_no_stray_rows(connection):
    """It hands DuckDB rows that the filter drops, so that it can be interrupted."""
    connection.execute("COPY (SELECT range AS n, md5(range::VARCHAR) AS word FROM range(200_000)) TO 'a.vortex'")
    vtx.write(pa.table({"n": [-1], "word": ["x0y"]}), "b.vortex")
    sources = "repeat(['a.vortex'], 100) || ['b.vortex']"
    assert column(connection, f"SELECT n FROM read_vortex({sources}) WHERE {RARE}") == [-1]


def test_ctrl_c(connection, long_query):
    # With more threads, DuckDB's Python client is late to see a signal, whatever it reads.
    connection.execute("SET threads = 1")
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(RuntimeError, match="interrupted"):
            connection.execute(long_query)
    finally:
        timer.cancel()
    assert column(connection, "SELECT count(*) FROM 'a.vortex'") == [200_000]


def test_allowed_directories(connection, tmp_path):
    for folder in ("open", "closed", "linking"):
        Path(folder).mkdir()
        vtx.write(numbers([1]), f"{folder}/a.vortex")
    Path("linking/b.vortex").symlink_to(tmp_path / "closed/a.vortex")
    connection.execute("PREPARE earlier AS FROM 'closed/a.vortex'")
    connection.execute("SET allowed_directories = ['open', 'linking']; SET enable_external_access = false")

    connection.execute("COPY (SELECT 2 AS n) TO 'open/b.vortex'")
    assert column(connection, "FROM read_vortex('open')") == column(connection, "FROM 'open/*.vortex'") == [1, 2]
    sources = ["closed", "closed/a.vortex", "*/a.vortex", "open/../closed", "linking", f"file://{tmp_path}/closed"]
    statements = [f"FROM read_vortex('{source}')" for source in sources]
    for statement in [*statements, "EXECUTE earlier", "COPY (SELECT 1) TO 'closed/b.vortex' (USE_TMP_FILE false)"]:
        with pytest.raises(duckdb.PermissionException):
            connection.execute(statement)
    assert not Path("closed/b.vortex").exists()


def test_a_disabled_file_system(connection):
    vtx.write(numbers([1]), "a.vortex")
    connection.execute("SET disabled_filesystems = 'LocalFileSystem'")
    with pytest.raises(duckdb.PermissionException):
        connection.execute("FROM read_vortex('a.vortex')")


def test_it_loads_in_duckdbs_own_command(tmp_path):
    script = f"LOAD '{vtx.duckdb_extension()}'; COPY (FROM range(5)) TO 'a.vortex'; SELECT sum(range) FROM 'a.vortex'"
    command = [COMMAND, "-unsigned", "-noheader", "-csv", "-c", script]
    assert subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout == "10\n"


def test_another_release_of_duckdb(monkeypatch):
    monkeypatch.setattr(duckdb, "__version__", "1.5.0")
    with pytest.raises(ImportError, match=r"for DuckDB 2\.0\.1, and this is DuckDB 1\.5\.0.*vtx\.dataset"):
        vtx.duckdb_extension()


def test_the_manual(connection):
    vtx.write(vtx.read_text(ROOT / "examples/trips.csv"), "trips.vortex")
    page = (ROOT / "docs/duckdb.md").read_text()
    names = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    statements = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert statements
    for sql in statements:
        names["connection"].execute(sql)
