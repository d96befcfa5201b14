"""Files and datasets as pandas, Polars and NumPy have them."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import vtx
from vtx._input import batches_of

ROWS = 3000
TABLE = pa.table(
    {
        "n": np.arange(ROWS),
        "word": [f"w{n % 7}" if n % 11 else None for n in range(ROWS)],
        "point": [{"x": n % 5} for n in range(ROWS)],
    }
)
# Each with the pyarrow expression that means the same. The scan cannot take the last one.
CONDITIONS = [
    (None, pc.scalar(True)),
    ("n % 2 = 0 AND n > 10", (pc.bit_wise_and(pc.field("n"), 1) == 0) & (pc.field("n") > 10)),
    ("n < 0", pc.scalar(False)),
    ([("n", ">", 5), ("word", "in", ["w1", "w2"])], (pc.field("n") > 5) & pc.field("word").isin(["w1", "w2"])),
    ([[("n", "<", 5)], [("n", "=", 99)]], (pc.field("n") < 5) | (pc.field("n") == 99)),
    (pc.utf8_reverse(pc.field("word")) == "3w",) * 2,
]


@pytest.fixture(params=["file", "dataset"])
def stored(request, tmp_path):
    """Writes a table as one file or as two, and opens that."""

    def write(table):
        if request.param == "file":
            vtx.write(table, tmp_path / "t.vortex")
            return vtx.open(tmp_path / "t.vortex")
        half = len(table) // 2
        vtx.write(table[:half], tmp_path / "0.vortex")
        vtx.write(table[half:], tmp_path / "1.vortex")
        return vtx.dataset(tmp_path)

    return write


@pytest.mark.parametrize(("where", "twin"), CONDITIONS)
def test_columns_and_filters(stored, where, twin):
    table = stored(TABLE)
    kept = TABLE.filter(twin)
    for columns, expected in [
        (None, kept),
        (["word", "n"], kept.select(["word", "n"])),
        (["point.x"], kept.flatten().select(["point.x"])),
        ({"twice": "n * 2"}, pa.table({"twice": pc.multiply(kept["n"], 2)})),
    ]:
        pd.testing.assert_frame_equal(table.to_pandas(columns, where=where), expected.to_pandas())
        assert table.to_polars(columns, where=where).collect().equals(pl.DataFrame(expected))
    assert table.to_numpy("n", where=where).tolist() == kept["n"].to_pylist()


@pytest.mark.parametrize("columns", [None, ["word", "n"], {"n": "n + 1", "word": "upper(word)"}])
@pytest.mark.parametrize("where", [None, "n >= 1000", pc.utf8_reverse(pc.field("word")) != "3w"])
def test_queries_on_a_lazy_frame(stored, columns, where):
    table = stored(TABLE)
    twin = pl.DataFrame(table.scan(columns, where=where).read_all()).lazy()
    for query in [
        lambda frame: frame.filter(pl.col("n") > 2000).select("word"),
        lambda frame: frame.head(1700).filter(pl.col("n") > 1600),
        lambda frame: frame.filter(pl.col("n") > 1600).head(3),
        lambda frame: frame.slice(700, 9),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.with_row_index().filter(pl.col("n") == 2001),
    ]:
        assert query(table.to_polars(columns, where=where)).collect().equals(query(twin).collect())


def test_a_lazy_frame_reads_only_what_its_query_needs(opened):
    file = opened(n=np.arange(200_000), noise=np.random.default_rng(0).random(200_000))
    frame = file.to_polars(["n", "noise"], where="n > 5")
    assert frame.select(pl.col("n").max()).collect().item() == 199_999
    assert len(frame.filter(pl.col("n") < 0).collect()) == 0
    assert file.bytes_read < file.nbytes / 10
    assert len(pickle.loads(pickle.dumps(file.to_polars())).collect()) == 200_000


def test_pandas_keeps_its_labels(stored):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": pd.array([5, None, 7, 8])}, index=pd.Index(list("wxyz"), name="key"))
    table = stored(frame)
    columns = ["b"]
    pd.testing.assert_frame_equal(table.to_pandas(columns, where="a > 1"), frame[frame.a > 1][["b"]])
    assert columns == ["b"]
    assert table.to_pandas(types_mapper=pd.ArrowDtype).a.dtype == pd.ArrowDtype(pa.int64())
    changed = table.to_pandas()
    changed.iloc[0, 0] = 9


@pytest.mark.parametrize("permutation", [None, *itertools.permutations(range(3))])
def test_tensors(stored, permutation):
    in_memory = np.arange(10 * 24, dtype="f4").reshape(10, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), [2, 3, 4], permutation=permutation)
    column = pa.ExtensionArray.from_storage(kind, pa.FixedSizeListArray.from_arrays(in_memory.ravel(), 24))
    table = stored(pa.table({"n": range(10), "t": column}))
    result = table.to_numpy("t")
    order = permutation or range(3)
    assert result.shape == (10, *(kind.shape[axis] for axis in order)) and result.dtype == "f4"
    for place in np.ndindex(2, 3, 4):
        assert result[(7, *(place[axis] for axis in order))] == in_memory[(7, *place)]
    np.testing.assert_array_equal(table.to_numpy(["t"], where="n IN (3, 8)"), result[[3, 8]], strict=True)
    np.testing.assert_array_equal(table.to_numpy("t", where="n < 0"), result[:0], strict=True)


NUMBERS = np.arange(24).reshape(4, 3, 2)
DAYS = np.arange(4).astype("datetime64[D]")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        *(
            (pa.array(NUMBERS.ravel().astype(own)), NUMBERS.ravel().astype(own))
            for own in ["?", "u1", "u8", "f2", "f8"]
        ),
        (pa.array(DAYS), DAYS),
        (pa.array(range(4), pa.timestamp("ms", "Asia/Tokyo")), np.arange(4).astype("datetime64[ms]")),
        (pa.array(range(4), pa.duration("s")), np.arange(4).astype("timedelta64[s]")),
        (pa.array([7, 8, 7, 7]).dictionary_encode(), np.array([7, 8, 7, 7])),
        (pc.run_end_encode(pa.array([7, 7, 7, 8])), np.array([7, 7, 7, 8])),
        (pa.array(NUMBERS.tolist(), pa.list_(pa.list_(pa.int64(), 2), 3)), NUMBERS),
        (pa.array(NUMBERS.tolist(), pa.large_list(pa.list_(pa.int64()))), NUMBERS),
        (pa.array(NUMBERS[:, 0].tolist(), pa.list_view(pa.int64())), NUMBERS[:, 0]),
    ],
)
def test_each_type_that_numpy_holds(stored, column, expected):
    result = stored(pa.table({"x": column})[1:]).to_numpy("x")
    np.testing.assert_array_equal(result, expected[1:], strict=True)
    assert result.flags.writeable


def test_columns_side_by_side(stored):
    table = stored(pa.table({"a": pa.array([1, 2], pa.int8()), "b": [0.5, 1.5], "c": [True, False]}))
    np.testing.assert_array_equal(table.to_numpy(), np.array([[1, 0.5, 1], [2, 1.5, 0]]), strict=True)
    np.testing.assert_array_equal(table.to_numpy(["a"]), np.array([[1], [2]], "i1"), strict=True)
    assert table.to_numpy([]).shape == (2, 0)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"x": [1.0, None]}, ValueError, "'x' has nulls"),
        ({"x": [[1, 2], None]}, ValueError, "'x' has nulls"),
        ({"x": pa.array([[1, 2], [3, None]], pa.list_(pa.int8(), 2))}, ValueError, "'x' has nulls"),
        ({"x": pa.DictionaryArray.from_arrays([0, 1], [5, None])}, ValueError, "'x' has nulls"),
        ({"x": [[1, 2], [3]]}, ValueError, "different lengths"),
        ({"x": ["a", "b"]}, TypeError, "'x' holds string"),
        ({"x": pa.array([1, 2], pa.decimal128(20, 0))}, TypeError, "'x' holds decimal"),
        ({"n": [1, 2], "x": [[1], [2]]}, TypeError, "'x' has a shape of its own"),
        ({"n": [1, 2], "x": DAYS[:2]}, TypeError, "both column 'n'"),
        ({"f": [0.5, 1], "x": [0, -(2**53) - 1]}, ValueError, "'x' has integers too large"),
    ],
)
def test_what_numpy_cannot_hold(stored, columns, error, message):
    with pytest.raises(error, match=message):
        stored(pa.table(columns)).to_numpy()


def test_numpy_allocates_only_the_result(opened):
    file = opened(x=pa.FixedSizeListArray.from_arrays(np.arange(4_000_000, dtype="i4"), 8))
    file.to_numpy("x", where="false")
    tracemalloc.start()
    result = file.to_numpy("x")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * result.nbytes
    assert (result.ravel() == np.arange(4_000_000)).all()


def test_progress(tmp_path, path, capsys):
    table = pa.table({"n": np.arange(2_500_000)})
    vtx.write(table, tmp_path / "quiet.vortex")
    assert capsys.readouterr().err == ""
    vtx.write(table, path, progress=True)
    assert "2.50M/2.50M" in capsys.readouterr().err
    assert path.read_bytes() == (tmp_path / "quiet.vortex").read_bytes()
    vtx.write_dataset(iter([table[:700], table[:200]]), tmp_path / "folder", progress=True)
    assert "writing: 900 rows" in capsys.readouterr().err
    assert vtx.read(path, progress=True).equals(table)
    assert "2.50M/2.50M" in capsys.readouterr().err
    assert len(vtx.open(path).to_pandas(where="n < 300", progress=True)) == 300
    assert "reading: 300 rows" in capsys.readouterr().err
    assert len(vtx.open(path).scan(limit=500, progress=True).read_all()) == 500
    assert "500/500" in capsys.readouterr().err


def test_pyarrow_sources(tmp_path, path):
    folder = tmp_path / "parquet"
    folder.mkdir()
    pq.write_table(TABLE[:1000], folder / "0.parquet", row_group_size=300)
    pq.write_table(TABLE[1000:], folder / "1.parquet", row_group_size=300)
    for source, expected in [
        (ds.dataset(folder), TABLE),
        (ds.dataset(folder).filter(pc.field("n") >= 1500), TABLE[1500:]),
        (ds.dataset(folder).scanner(columns=["word"]), TABLE.select(["word"])),
        (pq.ParquetFile(folder / "0.parquet"), TABLE[:1000]),
    ]:
        vtx.write(source, path)
        assert vtx.read(path).equals(expected)


def test_a_partitioned_pyarrow_dataset(tmp_path, path):
    for file_format in ["parquet", "arrow"]:
        folder = tmp_path / file_format
        ds.write_dataset(TABLE, folder, format=file_format, partitioning=["word"], partitioning_flavor="hive")
        source = ds.dataset(folder, format=file_format, partitioning="hive")
        vtx.write(source, path)
        assert vtx.read(path).equals(source.to_table())


def test_a_pyarrow_dataset_is_read_no_faster_than_it_is_written(tmp_path):
    table = pa.table({"x": np.random.default_rng(0).random(1 << 22)})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1 << 16, compression="none", use_dictionary=False)
    for source in [ds.dataset(tmp_path), pq.ParquetFile(tmp_path / "t.parquet")]:
        before = pa.total_allocated_bytes()
        held = [pa.total_allocated_bytes() - before for _ in batches_of(source).batches]
        assert 0 < max(held) < table.nbytes / 4


def test_a_generator_is_not_held(path):
    before = pa.total_allocated_bytes()
    most_held = 0

    def batches():
        nonlocal most_held
        for _ in range(200):
            most_held = max(most_held, pa.total_allocated_bytes() - before)
            yield pa.record_batch({"n": pa.repeat(7, 1 << 17)})

    vtx.write(batches(), path)
    assert len(vtx.open(path)) == 200 << 17
    assert 0 < most_held < 100 << 20


def test_arrow_dtypes_with_parameters_can_be_read_back(path):
    columns = {
        "list": pa.array([[1], None]),
        "struct": pa.array([{"a": 1}, None]),
        "decimal": pa.array([1, None], pa.decimal128(5, 2)),
        "bytes": pa.array([b"abc", None], pa.binary(3)),
        "time": pa.array([1, None], pa.timestamp("us", "UTC")),
    }
    table = pa.table(columns)
    vtx.write(table.to_pandas(types_mapper=pd.ArrowDtype), path)
    assert pa.table(vtx.open(path).to_pandas()).to_pydict() == table.to_pydict()
    assert vtx.open(path).to_pandas(["time"]).time.dtype == pd.ArrowDtype(table["time"].type)


def test_an_array_leaves_the_index_out(path):
    vtx.write(pd.DataFrame({"a": [1, 2]}, index=[7, 3]), path)
    assert vtx.open(path).to_numpy().tolist() == [[1], [2]]


def test_a_bound_past_the_calendar_stays_a_scalar(path):
    endless = pa.array([0, 2**63 - 1], pa.timestamp("us"))
    vtx.write(pa.table({"t": endless}), path)
    assert vtx.open(path).statistics("t").max == endless[1]


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "Polars"])
def test_a_series_keeps_its_name_and_its_index(library, path, tmp_path):
    frame = library.DataFrame({"total": [3, 4]})
    if library is pd:
        frame.index = pd.Index(["a", "b"], name="key")
    vtx.write(frame, path)
    expected = vtx.read(path)
    for data in frame["total"], [frame["total"][:1], frame["total"][1:]]:
        vtx.write(data, path)
        assert vtx.read(path) == expected
    vtx.write_dataset(frame["total"], tmp_path / "folder")
    assert vtx.read(tmp_path / "folder") == expected


@pytest.mark.parametrize("labels", [pd.Index([0, 7], name="sensor"), pd.to_datetime(["2020", "2021"])], ids=str)
def test_pieces_keep_the_labels_of_columns(labels, path, tmp_path):
    frame = pd.DataFrame([[1, 2], [3, 4]], columns=labels)
    vtx.write([frame[:1], frame[1:]], path)
    vtx.write_dataset(frame, tmp_path / "folder")
    for source in path, tmp_path / "folder":
        pd.testing.assert_frame_equal(vtx.dataset(source).to_pandas(), frame)


def test_columns_beside_computed_ones_keep_their_dtypes_and_the_index(path):
    frame = pd.DataFrame({"big n": pd.array([2**60 + 1, None], "Int64"), "m": [1, 2]})
    frame.index = pd.MultiIndex.from_arrays([["a", "b"], [5, 6]], names=["the key", None])
    vtx.write(frame, path)
    found = vtx.open(path).to_pandas({"n": '"big n"', "m": "m / 2", "same": "m"})
    pd.testing.assert_frame_equal(found, pd.DataFrame({"n": frame["big n"], "m": frame.m / 2, "same": frame.m}))


def test_categories_keep_their_zone(path):
    times = pd.date_range("2020", periods=2, tz="Asia/Tokyo")
    frame = pd.DataFrame({"n": [1, 2], "at": pd.Categorical(times[::-1], list(times))}, index=["a", "b"])
    vtx.write(frame, path)
    pd.testing.assert_frame_equal(vtx.open(path).to_pandas(), frame)
    assert list(vtx.open(path).to_dask().compute(scheduler="sync")["at"]) == list(frame["at"])
    for indexed in frame.set_index("at"), frame.set_index("at", append=True):
        vtx.write(indexed, path)
        pd.testing.assert_frame_equal(vtx.open(path).to_pandas(), indexed)
