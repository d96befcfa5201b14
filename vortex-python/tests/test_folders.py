"""Folders as people really have them: from several tools, with odd days and odd names."""

import datetime as dt
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import vtx


@pytest.fixture
def folder_of(tmp_path):
    def write(*tables, **named):
        for name, table in {**dict(enumerate(tables)), **named}.items():
            path = tmp_path / f"{name}.vortex"
            path.parent.mkdir(parents=True, exist_ok=True)
            vtx.write(table, path)
        return vtx.dataset(tmp_path)

    return write


def test_scan_take_and_lookup_work_across_files(folder_of, tmp_path):
    dataset = folder_of(**{f"y={y}/p": pa.table({"n": range(10 * y, 10 * y + 10)}) for y in range(3)})
    assert len(dataset) == 30
    assert dataset.scan(["n"], where="y = 1", limit=2).read_all().to_pydict() == {"n": [10, 11]}
    assert dataset.take([29, 0, 29]).to_pydict() == {"n": [29, 0, 29], "y": [2, 0, 2]}
    assert dataset.lookup("n", [25, 3, 99], ["y"]).to_pydict() == {"y": [0, 2]}
    assert dataset.lookup(["y", "n"], [(1, 15), (2, 15)]).to_pydict() == {"n": [15], "y": [1]}
    assert vtx.read(tmp_path, ["y"], where="n > 28") == vtx.read([tmp_path / "*/*.vortex"], ["y"], where="n = 29")
    with pytest.raises(IndexError, match="row 30 "):
        dataset.take([30])


def test_an_option_is_used_or_refused(folder_of):
    dataset = folder_of(pa.table({"a": [1, 2, 3]}))
    assert len(dataset.to_table(where="a > 1")) == dataset.count_rows(where=pc.field("a") * 2 > 2) == 2
    assert [len(batch) for batch in dataset.to_batches(batch_size=2)] == [2, 1]
    for options in [{"filters": pc.field("a") > 1}, {"columns": {"a": pc.field("a") * 2, "b": "a"}}]:
        with pytest.raises(TypeError):
            dataset.to_table(**options)


@pytest.mark.parametrize(
    "mask", [[True, False], np.array([True, False]), pa.array([True]), [np.True_], pd.Series([True])]
)
def test_take_refuses_a_mask(opened, mask):
    with pytest.raises(TypeError, match="mask"):
        opened(a=[1, 2]).take(mask)


@pytest.mark.parametrize("row", [-1, 2, 2**64 - 1, 2**200])
def test_take_names_a_row_that_is_not_there(opened, row):
    with pytest.raises(IndexError, match=f"row {row} "):
        opened(a=[1, 2]).take([0, row])


@pytest.mark.parametrize("kind", [pd.Timestamp, pd.Timedelta])
def test_keys_keep_their_nanoseconds(opened, kind):
    file = opened(n=[0, 1], t=pd.Series([kind(1000), kind(1001)]))
    assert file.lookup("t", [kind(1001)])["n"].to_pylist() == [1]


def enum(values, categories):
    return pl.DataFrame({"x": pl.Series(values, dtype=pl.Enum(categories))})


def test_an_enum_that_grows_keeps_its_values_and_its_order(folder_of):
    found = folder_of(enum(["c"], ["a", "c"]), enum(["b"], ["a", "b", "c"])).to_polars().collect()
    assert found.equals(enum(["c", "b"], ["a", "b", "c"]))
    assert found.schema["x"] == pl.Enum(["a", "b", "c"])


@pytest.mark.parametrize(
    "other", [enum(["b"], ["c", "b", "a"]), pl.DataFrame({"x": ["b"]}), pd.DataFrame({"x": ["b"]})]
)
def test_an_enum_beside_what_it_cannot_hold_keeps_its_values(folder_of, other):
    assert folder_of(enum(["c"], ["a", "c"]), other).to_polars().collect()["x"].to_list() == ["c", "b"]


def test_pandas_types_and_the_index_survive_a_new_column(folder_of):
    first = pd.DataFrame({"n": pd.array([2**53 + 1, None], "Int64")}, pd.Index(["p", "q"], name="k"))
    second = pd.DataFrame({"n": [5], "extra": pd.array([1], "Int8")}, pd.Index(["r"], name="k"))
    expected = pd.DataFrame(
        {"n": pd.array([2**53 + 1, None, 5], "Int64"), "extra": pd.array([None, None, 1], "Int8")},
        pd.Index(["p", "q", "r"], name="k"),
    )
    dataset = folder_of(first, second)
    pd.testing.assert_frame_equal(dataset.to_table().to_pandas(), expected)
    pd.testing.assert_frame_equal(dataset.to_table(["k", "n"]).to_pandas(), expected[["n"]])


def test_categories_of_several_files_become_one(folder_of):
    def sizes(values, categories):
        return pd.DataFrame({"x": pd.Categorical(values, categories, ordered=True)})

    dataset = folder_of(sizes(["L"], ["S", "L"]), sizes(["M"], ["S", "M", "L"]))
    for table in [dataset, pickle.loads(pickle.dumps(dataset))]:
        pd.testing.assert_frame_equal(table.to_table().to_pandas(), sizes(["L", "M"], ["S", "M", "L"]))


def test_binned_columns_come_back(folder_of):
    frame = pd.DataFrame({"x": pd.cut([1, 5, 9], 3)})
    expected = pd.concat([frame, frame], ignore_index=True)
    pd.testing.assert_frame_equal(folder_of(frame, frame).to_table().to_pandas(), expected)


@pytest.mark.parametrize(
    ("old", "new"),
    [([["a"]], [["b"]]), ([[{"n": 1, "at": {"city": "Oslo"}}]], [[{"at": {"city": "Lyon"}, "n": 2}]]), ([[]], [[1.5]])],
)
def test_pandas_beside_polars(folder_of, old, new):
    assert folder_of(pd.DataFrame({"x": old}), pl.DataFrame({"x": new})).to_table()["x"].to_pylist() == old + new


def test_periods_of_two_frequencies_are_refused(folder_of):
    month, day = (pd.DataFrame({"x": pd.period_range("2020", periods=1, freq=unit)}) for unit in "MD")
    with pytest.raises(ValueError, match=r'1\.vortex: column "x".*0\.vortex'):
        folder_of(month, day)


def test_a_schema_settles_a_conflict(folder_of, tmp_path):
    with pytest.raises(ValueError, match="schema"):
        folder_of(**{"y=1/a": pa.table({"x": [1]}), "y=2/a": pa.table({"x": ["b"]})})
    dataset = vtx.dataset(tmp_path, schema=pa.schema({"y": pa.string(), "x": pa.string()}))
    assert dataset.to_table().to_pydict() == {"y": ["1", "2"], "x": ["1", "b"]}


def test_a_pickled_dataset_does_not_read_a_file_that_was_replaced(folder_of, tmp_path):
    pickled = pickle.dumps(folder_of(pa.table({"x": [1]})))
    vtx.write(pa.table({"x": [8, 9]}), tmp_path / "0.vortex")
    with pytest.raises(OSError, match="replaced"):
        pickle.loads(pickled).to_table()


def test_partitions_that_look_like_dates_compare_with_dates(folder_of):
    days = folder_of(**{f"day=2024-01-0{n}/p": pa.table({"n": [n]}) for n in (1, 2, 3)})
    second = dt.date(2024, 1, 2)
    for where in [
        "day > DATE '2024-01-02'",
        "day > '2024-01-02'",
        pc.field("day") > second,
        pc.field("day") > str(second),
    ]:
        assert days.scan(where=where).read_all()["n"].to_pylist() == [3]
    assert days.to_table(["n"], pc.field("day").isin([str(second)]))["n"].to_pylist() == [2]
    assert days.to_polars().filter(pl.col("day") > second).collect()["n"].to_list() == [3]
    assert duckdb.sql("SELECT n FROM days WHERE day > DATE '2024-01-02'").fetchall() == [(3,)]


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"id": [1], "x": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2), "f4"))}),
        pl.DataFrame({"id": [1], "x": pl.Series([["a"]], dtype=pl.List(pl.Categorical))}),
        pl.DataFrame({"id": [1], "x": pl.Series([{"e": "a"}], dtype=pl.Struct({"e": pl.Enum(["a"])}))}),
    ],
)
def test_to_polars_takes_what_polars_takes(folder_of, table):
    found = folder_of(table).to_polars().collect()
    assert found.schema == pl.DataFrame(table).schema
    assert found.rows() == pl.DataFrame(table).rows()


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.duration("ns"), pa.time64("ns")], ids=str)
def test_keys_may_be_any_column(folder_of, kind):
    table = pa.table({"x": pa.array([1001, 1000], kind), "i": [0, 1]})
    dataset = folder_of(table)
    for keys in (table[:1], pl.from_arrow(table[:1])):
        assert dataset.lookup("x", keys["x"])["i"].to_pylist() == [0]
        assert dataset.lookup(["x", "i"], keys)["i"].to_pylist() == [0]


def test_keys_may_be_categories_or_a_frame(folder_of):
    frame = pd.DataFrame({"x": pd.Categorical(["a", "b"]), "i": [0, 1]})
    dataset = folder_of(frame, frame)
    assert len(dataset.lookup("x", dataset.to_table()["x"])) == 4
    assert dataset.lookup(["x", "i"], frame[1:])["i"].to_pylist() == [1, 1]


def test_a_nullable_integer_stays_one_when_it_widens(folder_of):
    narrow = pd.DataFrame({"x": pd.array([1, None], "Int32")})
    dataset = folder_of(narrow, pd.DataFrame({"x": [2**60 + 1]}))
    expected = pd.DataFrame({"x": pd.array([1, None, 2**60 + 1], "Int64")})
    pd.testing.assert_frame_equal(dataset.to_table().to_pandas(), expected)


def test_an_empty_frame_has_no_say_in_the_labels(folder_of):
    frame = pd.DataFrame({"x": [1.5]}, index=pd.Index([7], name="i"))
    pd.testing.assert_frame_equal(folder_of(pd.DataFrame(), frame).to_table().to_pandas(), frame)


def test_an_index_that_only_some_files_have_is_a_column(folder_of):
    frame = pd.DataFrame({"x": [1, 2, 3, 4]})
    merged = folder_of(frame, frame.iloc[[0, 1, 3]]).to_table().to_pandas()
    assert list(merged.columns) == ["x", "__index_level_0__"]
