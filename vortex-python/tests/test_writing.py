"""What a writer does with pieces that differ, and with the types that only pandas or Polars has."""

import subprocess
import sys
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vtx


def pieces(path, *tables):
    with vtx.Writer(path) as writer:
        for table in tables:
            writer.write(table)
    return vtx.read(path)


def test_nested_fields_match_by_name(path):
    first = pa.table({"at": [{"lat": 1, "lon": 2}]})
    assert pieces(path, first, pa.table({"at": [{"lon": 2, "lat": 1}]})).to_pylist() == first.to_pylist() * 2
    with pytest.raises(ValueError, match='"at.lon": cannot convert Float64 to Int64'):
        pieces(path, first, pa.table({"at": [{"lat": 1, "lon": 2.5}]}))


def test_pieces_from_pandas_and_polars_mix(path):
    rows = {"n": [1, None], "tags": [["a"], []], "s": ["x", None]}
    back = pieces(path, pl.DataFrame(rows), pd.DataFrame(rows)[["s", "n", "tags"]], pd.DataFrame(rows).tail(0))
    assert back.to_pydict() == {name: values * 2 for name, values in rows.items()}


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(4, name="id"), pd.RangeIndex(10, 14), pd.RangeIndex(0, 8, 2), pd.RangeIndex(3, -1, -1)],
    ids=repr,
)
def test_a_range_index_stays_with_its_rows(path, index):
    frame = pd.DataFrame({"v": list("abcd")}, index)
    for write in (lambda: vtx.write(frame, path), lambda: pieces(path, frame.iloc[:2], frame.iloc[2:])):
        write()
        file = vtx.open(path)
        pd.testing.assert_frame_equal(file.take([3, 2, 1, 0]).to_pandas(), frame.iloc[[3, 2, 1, 0]])
        pd.testing.assert_frame_equal(vtx.read(path, where="v = 'c'").to_pandas(), frame.iloc[[2]])


def test_an_index_that_numbers_the_rows_needs_no_column_and_no_other_is_dropped(path):
    frame = pd.DataFrame({"v": range(6)})
    assert pieces(path, frame.iloc[:2], frame.iloc[2:], frame).column_names == ["v"]
    assert pieces(path, frame.iloc[4:], frame.iloc[:2]).to_pandas().index.tolist() == [4, 5, 0, 1]
    with pytest.raises(ValueError, match="reset_index"):
        pieces(path, frame.iloc[:2], frame.iloc[4:])


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_grow_past_their_codes(path, ordered):
    names = [f"c{number:03}" for number in range(300)]
    first = pd.DataFrame({"x": pd.Categorical(["c100"], names[::100], ordered)})
    second = pd.DataFrame({"x": pd.Categorical(["c299"], names, ordered)})
    back = pieces(path, first, second).to_pandas().x
    assert back.tolist() == ["c100", "c299"]
    assert (back.cat.categories.tolist() if ordered else sorted(back.cat.categories)) == names


def test_an_empty_frame_brings_its_categories(path):
    frame = pd.DataFrame({"x": pd.Categorical(["a"], ["a"])})
    empty = pd.DataFrame({"x": pd.Categorical([], ["a", "b"])})
    assert pieces(path, frame, empty).to_pandas().x.cat.categories.tolist() == ["a", "b"]


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("nest", [lambda x: x, pl.struct, lambda x: x.implode()], ids=["plain", "struct", "list"])
def test_an_enum_grows(path, count, nest):
    def enum(values, categories):
        return pl.DataFrame({"x": pl.Series(values, dtype=pl.Enum(categories))}).select(nest(pl.col("x")))

    names = [f"é;{number}" for number in range(count)]
    first = enum([names[-1]], [names[0], names[-1]])
    back = pl.DataFrame(pieces(path, first, enum([names[1]], names)))
    assert back.schema == enum([], names).schema
    assert back["x"].to_list() == first["x"].to_list() + enum([names[1]], names)["x"].to_list()
    with pytest.raises(ValueError, match="contradicts"):
        pieces(path, first, enum([names[1]], names[::-1]))


@pytest.mark.parametrize("wrap", [lambda periods: periods, pd.Categorical], ids=["plain", "categorical"])
def test_periods_of_another_frequency_are_refused(path, wrap):
    months, days = (pd.DataFrame({"x": wrap(pd.period_range("2020", periods=1, freq=freq))}) for freq in "MD")
    assert pieces(path, months, months).to_pandas().x.tolist() == months.x.tolist() * 2
    with pytest.raises(ValueError, match="pandas.period"):
        pieces(path, months, days)


@pytest.mark.parametrize(
    "values",
    [
        pd.cut([1, 5, float("nan"), 9], 3),
        pd.cut([4, 30, 70], [0, 18, 65, 120, 200], right=False),
        pd.qcut(pd.date_range("2020", periods=4), 2),
        pd.Categorical(pd.period_range("2020", periods=3, freq="M")),
    ],
    ids=["floats", "integers", "times", "periods"],
)
def test_categories_of_intervals_and_periods_come_back(path, values):
    frame = pd.DataFrame({"x": values})
    vtx.write(frame, path)
    assert vtx.open(path).schema.types == pa.Table.from_pandas(frame).schema.types
    pd.testing.assert_frame_equal(vtx.read(path).to_pandas(), frame)
    pd.testing.assert_frame_equal(vtx.open(path).take([2, 0]).to_pandas(), frame.iloc[[2, 0]].reset_index(drop=True))
    assert len(vtx.open(path).take([]).to_pandas()) == 0

    written = path.read_bytes()
    vtx.write(vtx.read(path), path)
    assert path.read_bytes() == written


def test_a_new_process_reads_intervals_and_periods(path):
    bins = pd.cut([1, 9], [0, 5, 10])
    index = pd.MultiIndex.from_arrays([pd.period_range("2020", periods=2, freq="M"), bins])
    vtx.write(pd.DataFrame({"x": bins}, index), path)
    code = "import sys, vtx; frame = vtx.read(sys.argv[1]).to_pandas(); print(*frame.index[1], frame.x.iloc[0])"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "2020-02 (5, 10] (0, 5]\n"


def test_extension_values_of_a_nested_dictionary_come_back(path):
    keys = pa.DictionaryArray.from_arrays([0, 0], pa.array([uuid.UUID(int=7).bytes], pa.uuid()))
    table = pa.table({"x": pa.ListArray.from_arrays([0, 2], pa.StructArray.from_arrays([keys], ["key"]))})
    vtx.write(table, path)
    assert vtx.read(path).equals(table)


def test_polars_objects_are_refused(path):
    frame = pl.DataFrame({"x": [uuid.uuid4()]})
    for data in (frame, frame.lazy(), frame["x"]):
        with pytest.raises(TypeError, match="Python objects"):
            vtx.write(data, path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (pl.Int128, [7, None, 1 - 10**38]),
        (pl.Int128, [-(2**127), None, 2**127 - 1]),
        (pl.UInt128, [2**128 - 1]),
        (pl.List(pl.Int128), [[1, None], None]),
        (pl.Array(pl.UInt128, 2), [[1, 2**128 - 1]]),
        (pl.List(pl.Struct({"s": pl.String, "n": pl.Int128})), [[{"s": "1", "n": 2**127 - 1}], []]),
    ],
    ids=str,
)
def test_polars_wide_integers_keep_their_values(path, dtype, values):
    vtx.write(pl.Series(values, dtype=dtype), path)
    assert vtx.read(path)["value"].to_pylist() == values


@pytest.mark.parametrize("name", ["x.parquet", "x.CSV", "x.jsonl.gz", "x.Feather", "x.vortex.zst"])
def test_the_extension_of_another_format_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="another format"):
        vtx.write(pa.table({"a": [1]}), tmp_path / name)
    with pytest.raises(ValueError, match="another format"):
        vtx.Writer(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["csv", "x.csv.vortex", "x.vtx"])
def test_any_other_name_is_written(tmp_path, name):
    vtx.write(pa.table({"a": [1]}), tmp_path / name)
    assert len(vtx.open(tmp_path / name)) == 1


def test_a_sliced_struct_of_structs_is_written(path):
    rows = [{"a": {"b": {"c": number}}} for number in range(6)]
    vtx.write(pa.array(rows)[2:5], path)
    assert vtx.read(path)["value"].to_pylist() == rows[2:5]


@pytest.mark.parametrize("kind", [pa.large_string(), pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_text_that_is_not_utf8_is_refused(path, kind):
    if pa.types.is_dictionary(kind):
        text = pa.DictionaryArray.from_arrays([0, 1], pa.array([b"\xff", b"a"]).view(pa.string()), safe=False)
    else:
        text = pa.array([b"\xff", b"a"], pa.large_binary()).view(kind)
    with pytest.raises(ValueError, match="UTF-8"):
        vtx.write(text, path)


def test_a_decimal_with_too_many_digits_is_refused(path):
    with pytest.raises(ValueError, match='column "value": a value has too many digits'):
        vtx.write(pa.array([1000], pa.decimal256(9, 0)).view(pa.decimal256(3, 0)), path)
