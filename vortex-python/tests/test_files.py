import datetime
import multiprocessing
import pickle
import signal
import subprocess

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from built import VTX

import vtx

NAN = float("nan")
x = pc.field("x")


def test_a_pandas_frame_comes_back_equal(path):
    frame = pd.DataFrame(
        {
            "level": pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True),
            "wait": pd.to_timedelta([1, 2], unit="s"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "big": pd.array([2**53 + 1, None], "Int64"),
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    for whole in (frame, frame.reset_index(drop=True).set_axis(pd.RangeIndex(5, 7))):
        vtx.write(whole, path)
        pd.testing.assert_frame_equal(vtx.read(path).to_pandas(), whole)


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"value": [1, 2]}),
        pl.LazyFrame({"value": [1, 2]}),
        pl.Series([1, 2]),
        pd.Series([1, 2]),
        duckdb.sql("SELECT * FROM range(1, 3) t(value)"),
        pa.array([1, 2]),
        pa.chunked_array([[1], [2]]),
    ],
    ids=type,
)
def test_anything_with_arrow_data_is_written(path, data):
    vtx.write(data, path, compact=True, metadata={"k": "v"})
    assert (vtx.read(path).to_pydict(), vtx.open(path).metadata) == ({"value": [1, 2]}, {"k": "v"})


def test_duckdbs_types_that_its_export_alters_are_cast(path):
    connection = duckdb.connect()
    relation = connection.sql(
        """SELECT '12:00:00+02'::TIMETZ AS "a ""b", '101'::BIT AS bits, -1::HUGEINT AS kept,
        [{'x y': 7::UHUGEINT, e: 'BIT'::ENUM('BIT')}] AS nested,
        MAP {1: '1'::BIT} AS map, ['1'::BIT]::BIT[1] AS fixed, union_value(k := '1'::BIT) AS either,
        row(1, '1'::BIT) AS unnamed"""
    )
    vtx.write(relation, path)
    stored = vtx.read(path)
    assert list(stored["unnamed"][0].as_py().values()) == [1, "1"]
    expected = ["12:00:00+02", "101", -1, [{"x y": 7, "e": "BIT"}], [(1, "1")], ["1"], "1"]
    assert stored.drop_columns("unnamed").to_pylist() == [dict(zip(relation.columns[:-1], expected, strict=True))]
    with pytest.raises(Exception, match="340282366920938463463374607431768211455"):
        vtx.write(connection.sql(f"SELECT {2**128 - 1}::UHUGEINT"), path)

    connection.execute("SET arrow_lossless_conversion = true")
    vtx.write(connection.sql("SELECT '101'::BIT AS bits"), path)
    assert connection.from_arrow(vtx.read(path)).types == ["BIT"]


def test_metadata_that_is_no_text_is_refused_by_name(path):
    with pytest.raises(ValueError, match="b'k' is not UTF-8"):
        vtx.write(pa.table({"a": [1]}, metadata={b"k": b"\xff"}), path)


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_files_own_pairs_pass_to_other_formats(path, kind):
    vtx.write(
        pa.table({"a": [1]}, metadata={"both": "schema"}),
        path,
        metadata={"source": "x", "both": "file", "pandas": "2.2"},
    )
    subprocess.run([VTX, "convert", path, path.with_suffix(f".{kind}")], check=True)
    schema = ds.dataset(path.with_suffix(f".{kind}"), format=kind).schema
    assert schema.metadata == {b"both": b"schema", b"source": b"x"}


def test_slices_are_written_as_such(path):
    rows = [None if n % 7 == 0 else {"b": n % 3 == 0, "l": [n] * (n % 3), "f": [n, -n]} for n in range(100)]
    kind = pa.struct({"b": pa.bool_(), "l": pa.list_(pa.int32()), "f": pa.list_(pa.int32(), 2)})
    whole = pa.array(rows, kind)
    table = pa.table([whole, *whole.flatten()], names=list("sblf")).slice(3, 50)
    vtx.write(table, path)
    assert vtx.read(path).equals(table)


def test_a_failed_write_leaves_the_old_file_and_raises_the_original_error(path, opened):
    batch = opened(x=[1]).scan().read_next_batch()

    def failing():
        yield from [batch] * 3
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        vtx.write(pa.RecordBatchReader.from_batches(batch.schema, failing()), path)
    with pytest.raises(ZeroDivisionError), vtx.Writer(path) as writer:
        writer.write(batch)
        writer.write(1 / 0)
    with pytest.raises(ValueError, match="UTF-8"):
        vtx.write(pa.array([b"\xff", b"a"]).view(pa.string()), path)
    assert (len(vtx.open(path)), list(path.parent.iterdir())) == (1, [path])


def test_a_writer_takes_pieces_and_late_metadata(path):
    with vtx.Writer(path) as writer:
        writer.write(pd.DataFrame({"x": [1, 2]}))
        writer.write(pd.DataFrame({"x": [3]}))
        writer.metadata["rows"] = "3"
    vtx.write(vtx.open(path).scan(), path, metadata=vtx.open(path).metadata)
    assert (vtx.read(path).to_pandas().x.tolist(), vtx.open(path).metadata) == ([1, 2, 3], {"rows": "3"})


@pytest.mark.parametrize(
    ("values", "where", "expected"),
    [
        ([1.0, 2.0, NAN], "x > 100", [2]),
        ([1.0, 2.0, NAN], x > 100, []),
        ([1.0, NAN, None, -NAN], "x = 'NaN'::double", [1, 3]),
        ([-0.0, 5.0], "x >= 0.0", [0, 1]),
        ([-0.0, 5.0], x >= 0.0, [0, 1]),
    ],
)
def test_floats_compare_as_the_caller_means(opened, values, where, expected):
    assert opened(x=values, n=range(len(values))).scan(["n"], where=where).read_all()["n"].to_pylist() == expected


def test_pyarrow_expressions_give_what_pyarrow_gives(path):
    day, s, f = datetime.date(2024, 1, 2), pc.field("s"), pc.field("f")
    table = pa.table(
        {
            "x": [1, None, 3, 4],
            "s": ["a%", "ab", None, "b"],
            "f": [NAN, -0.0, None, 2.5],
            "d": [day, None, day, datetime.date.min],
            "p": [{"q": 1}, None, {"q": None}, {"q": 2}],
        }
    )
    vtx.write(table, path)
    expressions = [
        *(~x.isin([1, 4]), x.isin([1, None]), (x > 1.5) | s.is_null(), (x * 2 == 6) & (x > 0), pc.field(0) == 1),
        *(~(f < 1), f.is_nan(), f.is_null(nan_is_null=True), f.isin([0.0]), f != f, x < f),
        *(pc.starts_with(s, "a%"), pc.match_substring(s, "b"), pc.utf8_upper(s) == "B", pc.scalar(False)),
        *(pc.field("d") == day, pc.field("p", "q") == 2),
    ]
    for expression in expressions:
        assert vtx.read(path, ["s"], where=expression).equals(table.filter(expression).select(["s"])), expression
    assert len(vtx.open(path).scan(where=x * 2 > 0, limit=2).read_all()) == 2


def test_take_and_lookup(opened):
    file = opened(x=[10, 11, 12], s=["a", "b", "a"])
    for indices in ([2, 0, 2], np.array([2, 0, 2]), pa.array([2, 0, 2]), (2, 0, 2)):
        assert file.take(indices)["x"].to_pylist() == [12, 10, 12]
    assert file.take([]).schema == file.schema
    for row in (3, -1):
        with pytest.raises(IndexError, match=f"row {row} "):
            file.take([row])
    assert file.lookup("x", [12, None, 10, 2**70], ["s"]).to_pydict() == {"s": ["a", "a"]}
    assert file.lookup(["s", "x"], [("a", 12), ("b", 10)])["x"].to_pylist() == [12]
    assert len(file.lookup("s", [])) == 0
    assert file.scan(strings="view").schema.field("s").type == pa.string_view()


def test_errors_are_the_ordinary_kinds(path, opened):
    with pytest.raises(FileNotFoundError, match="t.vortex"):
        vtx.open(path)
    with pytest.raises(TypeError, match="dict"):
        vtx.write({}, path)
    with pytest.raises(ValueError, match='the nearest is "x"'):
        opened(x=range(0, 10**6, 7), y=np.random.rand(142_858)).scan(["xx"])
    with open(path, "r+b") as file:
        file.seek(5000)
        file.write(b"damage")
    with pytest.raises(ValueError, match="checksum"):
        vtx.read(path)


def test_ctrl_c_stops_a_write(path):
    batch = pa.record_batch({"x": np.random.rand(1 << 20)})
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        vtx.write(pa.Table.from_batches([batch] * 2000), path)
    signal.signal(signal.SIGALRM, previous)
    assert not list(path.parent.iterdir())


def rows_in(file):
    return len(file.scan().read_all())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_file_pickles_and_is_read_after_a_fork(opened):
    file = opened(x=np.random.rand(400_000))
    assert rows_in(pickle.loads(pickle.dumps(file))) == 400_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(rows_in, [file]).get(60) == 400_000
    assert "400,000 rows of x: double" in repr(file)
