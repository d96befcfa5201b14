import pickle

import datafusion
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import vtx

NAN = float("nan")


def dataset_of(folder, files):
    for name, columns in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        vtx.write(pa.table(columns), folder / f"{name}.vortex")
    return vtx.dataset(folder)


def ask_duckdb(source, sql):
    engine = duckdb.connect()
    if isinstance(source, pa.Table):
        # DuckDB's own table, so that no filter goes through pyarrow.
        engine.execute("CREATE TABLE t AS FROM source")
    else:
        engine.execute("CREATE VIEW t AS FROM source")
    return engine.sql(sql).fetchall()


def ask_polars(source, sql):
    frame = pl.LazyFrame(source) if isinstance(source, pa.Table) else source.to_polars()
    return pl.SQLContext(t=frame).execute(sql).collect().rows()


def ask_datafusion(source, sql):
    context = datafusion.SessionContext()
    if isinstance(source, pa.Table):
        context.register_record_batches("t", [source.to_batches()])
    else:
        context.register_table("t", source)
    return [tuple(row.values()) for row in context.sql(sql).to_pylist()]


engines = pytest.mark.parametrize("ask", [ask_duckdb, ask_polars, ask_datafusion])


@engines
def test_engines_give_what_they_give_in_memory(tmp_path, ask):
    x, s = [1.0, NAN, None, -0.0, 5.0, -NAN], ["ab", "b", None, "a%", "", "c"]
    dataset = dataset_of(tmp_path, {"y=1/p": {"n": range(6), "x": x, "s": s}, "y=2/p": {"x": x, "n": range(6, 12)}})
    whole = pa.table({"n": range(12), "x": x * 2, "s": s + [None] * 6, "y": [1] * 6 + [2] * 6})
    assert dataset.to_table().schema == whole.schema
    conditions = ["x > 100", "x < 2", "x = CAST('NaN' AS DOUBLE)", "x >= 0.0", "x <> 1", "x IS NULL", "n % 5 = 0"]
    conditions += ["s LIKE 'a%'", "s IS NULL AND y = 1", "s IN ('b', 'c') OR y > 1", "n BETWEEN 4 AND 7", "s <> 'b'"]
    for condition in conditions:
        sql = f"SELECT n FROM t WHERE {condition} ORDER BY n"
        assert ask(dataset, sql) == ask(whole, sql), condition
    assert ask(dataset, "SELECT count(*) FROM t") == [(12,)]


@engines
def test_filters_and_projections_reach_the_scan(tmp_path, ask):
    rows = 400_000
    columns = {"n": np.arange(rows), "a": np.random.rand(rows), "b": np.random.rand(rows)}
    dataset = dataset_of(tmp_path, {"y=1/p": columns, "y=2/p": columns})
    # With all else damaged, only a query that is pushed down has an answer.
    for name, spared in (("y=1", 0), ("y=2", 1_200_000)):
        path = tmp_path / name / "p.vortex"
        whole = path.read_bytes()
        path.write_bytes(whole[:spared] + bytes(len(whole) - 30_000 - spared) + whole[-30_000:])
    dataset = vtx.dataset(tmp_path)
    assert ask(dataset, "SELECT a FROM t WHERE y = 2 AND n = 77") == [(columns["a"][77],)]
    with pytest.raises(Exception, match="checksum"):
        ask(dataset, "SELECT b FROM t WHERE y = 2 AND n = 77")


def test_schemas_evolve(tmp_path):
    files = {"0": {"a": pa.array([1], pa.int32())}, "1": {"b": ["x"], "a": [2**40]}}
    dataset = dataset_of(tmp_path, files)
    assert dataset.to_table(filter=pc.field("b").is_null()).to_pylist() == [{"a": 1, "b": None}]
    assert dataset.to_table(["a"], pc.field("a") > 2**35).to_pylist() == [{"a": 2**40}]
    assert vtx.dataset(str(tmp_path / "[0].vortex")).count_rows() == 1
    with pytest.raises(ValueError, match=r'2\.vortex: column "a" is Utf8, but is Int64 in .*1\.vortex'):
        dataset_of(tmp_path, {"2": {"a": ["x"]}})
    with pytest.raises(FileNotFoundError):
        vtx.dataset(tmp_path / "none*")


def test_splits_pickle_and_cover_each_row_once(tmp_path):
    dataset = dataset_of(tmp_path, {"zip=007/p": {"n": range(25)}, "zip=12/p": {"n": range(25, 30)}})
    splits = pickle.loads(pickle.dumps(dataset.splits(10)))
    assert len(splits) == 4
    assert pa.concat_tables(split.to_table() for split in splits) == pickle.loads(pickle.dumps(dataset)).to_table()
    assert splits[0].to_table(["zip"])["zip"][0].as_py() == "007"
