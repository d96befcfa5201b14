"""Writing and changing folders, with what people really have: every type, frames, and odd values."""

import datetime as dt
import decimal
import os
import pickle
import random
import subprocess
import sys
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
import vortex
from test_random_tables import random_table

import vtx


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def by_id(source):
    return sorted(vtx.read(source).to_pylist(), key=lambda row: row["id"])


@pytest.fixture
def folder(tmp_path):
    table = pa.table({"id": [1, 2, 3, 4], "k": ["a", "b", "a", "b"], "v": pa.array([10, None, 30, 40], pa.int32())})
    vtx.write_dataset(table, tmp_path / "t", partition_by="k")
    return tmp_path / "t"


PARTITION_VALUES = [
    pa.array([None, "", "a/b", "..", ".", "../../x", "007", "7", "Zürich", "a=b", "a%2Fb", " ", "\0\n", "NULL"]),
    pa.array(["__HIVE_DEFAULT_PARTITION__", None, "*?[a]", "a\\b"], pa.string_view()),
    pa.array(["1", "2"], pa.large_string()),
    pa.array(["b", "a", None]).dictionary_encode(),
    pa.array([None, None], pa.int16()),
    pa.array([None, None]),
    pa.array([-128, 0, None], pa.int8()),
    pa.array([0, 2**64 - 1], pa.uint64()),
    pa.array([True, False, None]),
    pa.array([0.1, -0.0, 0.0, 1e300, float("inf"), float("nan"), None]),
    pa.array([0.1, 1.5], pa.float32()),
    pa.array([decimal.Decimal("1.50"), decimal.Decimal("-0.01")], pa.decimal128(9, 2)),
    pa.array([dt.date(1, 1, 1), dt.date(2024, 2, 29), None]),
    pa.array([dt.date(2024, 2, 29)], pa.date64()),
    pa.array([1, 86_399_999_000], pa.time64("us")),
    pa.array([0, 1000, -1000], pa.timestamp("ns")),
    pa.array([1729989000, 1729992600], pa.timestamp("s", "Europe/Oslo")),
]


@pytest.mark.parametrize("values", PARTITION_VALUES, ids=lambda values: str(values.type))
def test_partition_values_come_back_as_they_were(tmp_path, values):
    table = pa.table({"the/key=": values, "id": range(len(values))})
    folder = tmp_path / "deep/down/t"
    vtx.write_dataset(table, folder, partition_by="the/key=")
    assert all(path.parent.parent == folder for path in tmp_path.rglob("*.vortex"))
    assert vtx.read(folder).schema == table.schema
    assert repr(by_id(folder)) == repr(table.to_pylist())
    # With a schema, it is the folders' names that are read.
    declared = vtx.dataset(folder, schema=table.schema).to_table().to_pylist()
    assert repr(sorted(declared, key=lambda row: row["id"])) == repr(table.to_pylist())

    replaced = vtx.write_dataset(table, folder, mode="replace_partitions")
    assert (replaced.rows_removed, replaced.rows_added) == (len(table), len(table))


def test_folders_are_named_as_pyarrow_names_them(tmp_path):
    table = pa.table({"a": ["x y", "é/", None], "b": [1, None, -3], "v": [1, 2, 3]})
    vtx.write_dataset(table, tmp_path / "ours", partition_by=["a", "b"])
    ds.write_dataset(table, tmp_path / "theirs", format="ipc", partitioning=["a", "b"], partitioning_flavor="hive")
    ours, theirs = ({path.relative_to(root) for path in root.glob("*=*/*")} for root in tmp_path.iterdir())
    assert ours == theirs


@pytest.mark.parametrize("seed", range(120))
def test_every_type_goes_through_every_change(tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    count = len(table)
    table = table.append_column("id", pa.array(range(count), pa.int64()))
    table = table.append_column("k", pa.array([rng.randrange(3) for _ in range(count)], pa.int8()))
    table = table.replace_schema_metadata({"owner": "us"})
    rows = table.to_pylist()

    def check(expected):
        assert vtx.dataset(tmp_path).schema.equals(table.schema, check_metadata=True)
        assert by_id(tmp_path) == expected
        assert all(vtx.open(path).metadata == {"source": "test"} for path in tmp_path.rglob("*.vortex"))

    partition_by = rng.choice([None, "k"])
    for part in table.slice(0, count // 2), table.slice(count // 2):
        vtx.write_dataset(part, tmp_path, partition_by=partition_by, mode="append", metadata={"source": "test"})
    check(rows)
    dataset = vtx.dataset(tmp_path)
    assert dataset.delete("id IN (0, 5, 6, 30)") == len({0, 5, 6, 30} & set(range(count)))
    check([row for row in rows if row["id"] not in (0, 5, 6, 30)])
    dataset.upsert(table.slice(0, 31), "id")
    check(rows)
    dataset.optimize(rng.choice([None, "id desc"]))
    check(rows)
    assert dataset.delete("true") == count
    check([])


def test_the_reference_reads_a_folder_at_rest(tmp_path):
    rng = np.random.default_rng(1)
    rows = 300_000
    table = pa.table({"id": np.arange(rows), "k": rng.integers(0, 2, rows), "x": rng.integers(0, 10**6, rows) / 100})
    vtx.write_dataset(table, tmp_path, partition_by="k")
    dataset = vtx.dataset(tmp_path)
    for change in [
        lambda: dataset.delete("id IN (7, 8, 9)"),
        lambda: dataset.upsert(table.slice(5, 3), "id"),
        lambda: dataset.delete("x < 100"),
        lambda: dataset.optimize(),
        lambda: dataset.optimize("x"),
    ]:
        change()
        theirs = [vortex.open(str(path)).to_arrow().read_all() for path in sorted(tmp_path.rglob("*.vortex"))]
        assert pa.concat_tables(theirs).equals(dataset.to_table())


def test_frames_relations_and_generators(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "k": pd.Categorical(["b", "a"], ["c", "b", "a"], ordered=True)})
    frame = frame.assign(n=pd.array([1, None], "Int16")).set_index("id")
    vtx.write_dataset(frame, tmp_path / "pandas", partition_by="k")
    table = vtx.dataset(tmp_path / "pandas")
    table.upsert(frame.iloc[:1], "id")
    table.optimize()
    pd.testing.assert_frame_equal(table.to_table().to_pandas().sort_index(), frame)

    plain = pa.table({"id": [1, 2], "k": [5, 6]})
    sources = [pl.from_arrow(plain), pl.from_arrow(plain).lazy(), duckdb.from_arrow(plain), ds.dataset(plain)]
    sources += [(plain.slice(row, 1) for row in (0, 1)), [plain.slice(0, 1).to_pandas(), plain.slice(1)]]
    for source in sources:
        vtx.write_dataset(source, tmp_path / "t", partition_by="k", mode="overwrite")
        assert vtx.read(tmp_path / "t").equals(plain)


def test_the_object_shows_each_change(folder):
    table = vtx.dataset(folder)
    vtx.write_dataset(pa.table({"id": [5], "k": ["c"], "note": ["new"]}), folder, mode="append")
    assert len(table) == 4
    assert table.delete(pc.field("v") > 10) == 2
    assert table.schema.names == ["id", "k", "v", "note"]
    assert duckdb.sql('SELECT id, note FROM "table" ORDER BY id').fetchall() == [(1, None), (2, None), (5, "new")]
    assert pickle.loads(pickle.dumps(table)).delete("id = 5") == 1
    assert vtx.dataset(folder).schema.names == ["id", "k", "v", "note"]


def test_an_upsert_moves_rows_between_partitions_and_keeps_the_types(folder):
    table = vtx.dataset(folder)
    schema = table.schema
    changed = table.upsert(pl.DataFrame({"v": [1, 2], "k": ["c", "a"], "id": [1, 9]}), on=["id"])
    assert (changed.rows_added, changed.rows_removed) == (2, 1)
    assert table.schema == schema
    assert [tuple(row.values()) for row in by_id(folder)[::4]] == [(1, "c", 1), (9, "a", 2)]
    table.upsert(pa.table({"id": [2, 2], "k": ["a", "b"], "v": [7, 8]}), on=["k", "id"])
    assert table.lookup("id", [2])["v"].to_pylist() == [7, 8]


def test_optimizing_can_make_files_compact(tmp_path):
    # Small steps, which only entropy coding gains by.
    table = pa.table({"level": [abs(n % 400 - 200) + n * n % 3 for n in range(20_000)]})
    sizes = []
    for compact in False, True:
        for _ in range(2):
            vtx.write_dataset(table, tmp_path / str(compact), mode="append")
        dataset = vtx.dataset(tmp_path / str(compact))
        dataset.optimize(compact=compact)
        sizes += map(os.path.getsize, dataset.files)
    assert len(sizes) == 2 and sizes[1] < 0.8 * sizes[0]


def test_compact_text_with_random_digits_is_no_larger(tmp_path):
    table = pa.table({"text": [f"line {n * n} of a long and repetitive log" for n in range(20_000)]})
    vtx.write(table, tmp_path / "usual.vortex")
    vtx.write(table, tmp_path / "compact.vortex", compact=True)
    assert (tmp_path / "compact.vortex").stat().st_size <= (tmp_path / "usual.vortex").stat().st_size


def failing_source():
    yield pa.table({"id": [9], "k": ["z"], "v": [1]})
    raise KeyError("the source")


def append(folder, **columns):
    vtx.write_dataset(pa.table(columns), folder, mode="append")


def upsert(folder, on="id", **columns):
    vtx.dataset(folder).upsert(pa.table(columns), on)


ONE_ROW = pa.table({"id": [9], "k": ["z"], "v": [1]})
REFUSED = [
    (FileExistsError, "a table already", lambda t: vtx.write_dataset(ONE_ROW, t)),
    (ValueError, "the mode is", lambda t: vtx.write_dataset(ONE_ROW, t, mode="replace")),
    (ValueError, "no such column", lambda t: vtx.write_dataset(ONE_ROW, t, mode="overwrite", partition_by="K")),
    (ValueError, "twice", lambda t: vtx.write_dataset(ONE_ROW, t, mode="overwrite", partition_by=["k", "k"])),
    (ValueError, "partitioned by", lambda t: vtx.write_dataset(ONE_ROW, t, mode="append", partition_by="v")),
    (
        ValueError,
        "partitioned by",
        lambda t: vtx.write_dataset(ONE_ROW, t, mode="replace_partitions", partition_by="v"),
    ),
    (ValueError, "nope", lambda t: vtx.write_dataset(ONE_ROW, t, mode="append", sort_by="nope")),
    (KeyError, "the source", lambda t: vtx.write_dataset(failing_source(), t, mode="overwrite")),
    (KeyError, "the source", lambda t: vtx.dataset(t).upsert(failing_source(), "id")),
    (ValueError, "no such column", lambda t: append(t, id=[9])),
    (ValueError, '"v" is Utf8, but is Int32', lambda t: append(t, id=[9], k=["z"], v=["one"])),
    (ValueError, "the most is 255", lambda t: append(t, id=[8, 9], k=["y", "z" * 300], v=[1, 2])),
    (ValueError, "same key, \\(9\\)", lambda t: upsert(t, id=[9, 1, 9], k=["a"] * 3, v=[1, 2, 3])),
    (ValueError, "is null in row 1", lambda t: upsert(t, id=[9, None], k=["a"] * 2, v=[1, 2])),
    (ValueError, '"v" is missing', lambda t: upsert(t, id=[1], k=["a"])),
    (ValueError, '"w" is not expected', lambda t: upsert(t, id=[1], k=["a"], v=[1], w=[1])),
    (ValueError, '"v"', lambda t: upsert(t, id=[1], k=["a"], v=[2**40])),
    (ValueError, "no column", lambda t: upsert(t, "nope", id=[1], k=["a"], v=[1])),
    (ValueError, "at least one key", lambda t: upsert(t, [], id=[1], k=["a"], v=[1])),
    (TypeError, "needs a condition", lambda t: vtx.dataset(t).delete(None)),
    (ValueError, "nope", lambda t: vtx.dataset(t).delete("nope = 1")),
    (ValueError, "write it as SQL", lambda t: vtx.dataset(t).delete(pc.bit_wise_and(pc.field("id"), 1) == 1)),
    (ValueError, "belong in it", lambda t: upsert(t / "k=a", id=[1], k=["b"], v=[1])),
    (ValueError, "belong in it", lambda t: append(t / "k=a", id=[8, 9], k=["a", "b"], v=[1, 2])),
    (ValueError, "one whole folder", lambda t: vtx.dataset(t / "*/*.vortex").delete("id = 1")),
    (ValueError, "nope", lambda t: vtx.dataset(t).optimize("nope")),
]


@pytest.mark.parametrize(("kind", "cause", "change"), REFUSED, ids=[cause for _, cause, _ in REFUSED])
def test_a_refused_change_changes_nothing(folder, kind, cause, change):
    before = everything_in(folder)
    with pytest.raises(kind, match=cause):
        change(folder)
    assert everything_in(folder) == before


def test_an_append_is_refused_if_its_values_do_not_fit_the_merged_type(tmp_path):
    append(tmp_path, x=[0.5])
    before = everything_in(tmp_path)
    with pytest.raises(ValueError, match="cannot join the table"):
        append(tmp_path, x=[2**60 + 1])
    assert everything_in(tmp_path) == before
    append(tmp_path, x=pa.array([None], pa.string()))
    append(tmp_path, x=[3])
    assert vtx.read(tmp_path)["x"].to_pylist() == [0.5, None, 3]


@pytest.mark.parametrize("order", [1, -1])
def test_so_is_one_whose_nested_values_do_not(tmp_path, order):
    first, second = [[[2**60 + 1]], [[0.5]]][::order]
    append(tmp_path, x=first)
    with pytest.raises(ValueError, match="cannot join the table"):
        append(tmp_path, x=second)
    assert vtx.read(tmp_path)["x"].to_pylist() == first


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ([1], [2.5, None]),
        (pa.array([1], pa.int8()), [1000, None]),
        ([{"a": 1}], [{"a": 1, "b": 2}, None]),
        ([None], ["text", None]),
        (pa.array([None], pa.float64()), ["text", None]),
    ],
)
@pytest.mark.parametrize("condition", ["id = 1", "id > 0"])
def test_the_schema_outlives_the_rows_that_gave_it(tmp_path, narrow, wide, condition):
    append(tmp_path, id=[0], x=narrow)
    vtx.write_dataset(pa.table({"id": [1, 2], "x": wide}, metadata={"by": "us"}), tmp_path, mode="append")
    table = vtx.dataset(tmp_path)
    schema = table.schema
    for change in lambda: table.delete(condition), table.optimize, lambda: table.delete("true"):
        change()
        assert table.schema.equals(schema, check_metadata=True)
        assert table.to_table().schema == schema
    assert table.optimize().files_added == 0


def test_a_column_of_folder_names_keeps_its_type(tmp_path):
    for month in "01", "10":
        (tmp_path / f"month={month}").mkdir()
        vtx.write(pa.table({"id": [int(month)]}), tmp_path / f"month={month}/data.vortex")
    table = vtx.dataset(tmp_path)
    table.delete("month = '01'")
    assert table.to_table().to_pylist() == [{"id": 10, "month": "10"}]


def test_a_partition_does_not_store_all_of_a_large_dictionary(tmp_path):
    names = pa.array([f"name {n}" for n in range(5000)])
    table = pa.table({"id": [0, 1], "k": pa.DictionaryArray.from_arrays([7, 4000], names)})
    assert vtx.write_dataset(table, tmp_path, partition_by="k").files_added == 2
    assert all(path.stat().st_size < 5000 for path in tmp_path.rglob("*.vortex"))
    assert by_id(tmp_path) == table.to_pylist()


def test_uuids_are_keys(tmp_path):
    ids = [uuid.UUID(int=n << 70) for n in range(3)]
    table = pa.table({"id": pa.array([own.bytes for own in ids], pa.uuid()), "v": [0, 1, 2]})
    vtx.write_dataset(table, tmp_path)
    dataset = vtx.dataset(tmp_path)
    assert dataset.upsert(table.slice(1, 1), "id").rows_removed == 1
    for keys in [ids[2]], [str(ids[2])], [ids[2].bytes]:
        assert dataset.lookup("id", keys)["v"].to_pylist() == [2]


def test_slices_of_a_frame_leave_their_row_numbers_behind(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3, 4]})
    for piece in frame[:2], frame[2:], [frame[:0], frame[4:]]:
        vtx.write_dataset(piece, tmp_path, mode="append")
    vtx.dataset(tmp_path).upsert(frame[frame.id > 2], "id")
    pd.testing.assert_frame_equal(vtx.read(tmp_path).to_pandas(), frame)


def test_a_declared_schema_serves_each_change(tmp_path):
    vtx.write(pa.table({"id": [1], "x": [7]}), tmp_path / "a.vortex")
    schema = pa.schema({"id": pa.int64(), "x": pa.string()})
    vtx.dataset(tmp_path, schema=schema).upsert(pa.table({"id": [2], "x": ["8"]}), "id")
    vtx.write(pa.table({"id": [3], "x": ["nine"]}), tmp_path / "z.vortex")
    table = vtx.dataset(tmp_path, schema=schema)
    assert table.optimize().files_added == 1
    assert table.to_table()["x"].to_pylist() == ["7", "8", "nine"]


@pytest.mark.skipif(os.name != "posix", reason="it needs permissions and links")
def test_permissions_stay_and_a_file_under_two_names_is_refused(folder):
    table = vtx.dataset(folder)
    os.chmod(table.files[0], 0o640)
    table.delete("id = 1")
    append(folder, id=[9], k=["a"], v=[1])
    table.optimize()
    assert os.stat(table.files[0]).st_mode & 0o777 == 0o640
    (folder / "latest").symlink_to("k=a")
    with pytest.raises(ValueError, match="are one file"):
        table.optimize("id")


@pytest.mark.skipif(sys.platform != "linux", reason="its link stands for a file system that ignores case")
@pytest.mark.parametrize("value", ["A", "a."])
def test_a_partition_that_the_file_system_takes_for_another_is_refused(folder, value):
    # Such a system lists each file once, so the link leads to a folder that is not listed.
    other = folder / "_unlisted/k=a"
    other.mkdir(parents=True)
    (folder / f"k={value}").symlink_to(other)
    with pytest.raises(OSError, match=f'cannot tell "k={value}" from "k=a"'):
        append(folder, id=[9], k=[value], v=[1])
    assert not list(other.iterdir())


def test_other_files_are_left_alone(folder):
    others = ["README.md", "k=a/notes.txt", "k=a/_old.vortex", ".hidden/x.vortex", "_backup/k=a/x.vortex"]
    for name in others:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    vtx.write_dataset(pa.table({"id": [1], "k": ["a"]}), folder, mode="replace_partitions")
    vtx.dataset(folder).delete("k = 'a'")
    vtx.write_dataset(ONE_ROW, folder, mode="overwrite")
    assert [(folder / name).read_text() for name in others] == others
    assert vtx.read(folder).equals(ONE_ROW)


def test_a_folder_that_another_tool_wrote(tmp_path):
    for month, ids in ("01", [1, 2]), ("02", [3, 4]), ("300", [5]):
        (tmp_path / f"month={month}").mkdir()
        vortex.io.write(pa.table({"id": ids}), str(tmp_path / f"month={month}/data.vortex"))
    table = vtx.dataset(tmp_path)
    assert table.delete("month = '01' AND id = 2") == 1
    assert table.to_table().to_pydict() == {"id": [1, 3, 4, 5], "month": ["01", "02", "02", "300"]}
    vtx.write_dataset(pa.table({"id": [6], "month": [2]}), tmp_path, mode="replace_partitions")
    assert [tuple(row.values()) for row in by_id(tmp_path)] == [(1, 1), (5, 300), (6, 2)]


def test_deleting_the_journal_at_rest_loses_nothing(folder):
    vtx.dataset(folder).delete("id = 1")
    rows = by_id(folder)
    for record in (folder / "_vtx").iterdir():
        record.unlink()
    assert by_id(folder) == rows
    assert vtx.dataset(folder).delete("id = 2") == 1


@pytest.mark.skipif(os.name != "posix", reason="it needs limits on resources")
def test_a_full_disk_and_few_descriptors(folder):
    script = """
import resource, signal, sys, numpy as np, pyarrow as pa, pytest, vtx
rng = np.random.default_rng(1)
table = pa.table({"id": rng.integers(0, 2**62, 50_000), "k": rng.integers(0, 1000, 50_000).astype(str)})
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
assert vtx.write_dataset(table, sys.argv[1] + "-many", partition_by="k").files_added == 1000
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
# The first fails in its data, and the second in its record.
for partition_by in None, "k":
    with pytest.raises(OSError, match="too large"):
        vtx.write_dataset(table, sys.argv[1], partition_by=partition_by, mode="overwrite")
"""
    before = everything_in(folder)
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert everything_in(folder) == before
