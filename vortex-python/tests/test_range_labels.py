"""An index that counts evenly, which pandas only notes in Parquet and Arrow."""

import subprocess

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from built import VTX

import vtx

FRAME = pd.DataFrame({"a": [1, 2, 3, 4], "k": [7, 7, 7, 7]}, pd.RangeIndex(101, 105, name="id"))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return subprocess.run([VTX, *arguments], check=True, capture_output=True, text=True).stdout


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_index_type=False)


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(101, 104, name="id"), pd.RangeIndex(9, 2, -3, name="a"), pd.RangeIndex(5, 8)], ids=str
)
def test_labels_that_parquet_only_notes_stay_with_their_rows(index, tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3], "k": [7, 7, 7]}, index)
    source, target = tmp_path / "t.parquet", tmp_path / "t.vortex"
    frame.to_parquet(source)

    def check(path):
        pd.testing.assert_frame_equal(vtx.dataset(path).to_pandas(), frame[::-1], check_index_type=False)

    for data in pq.read_table(source), pq.ParquetFile(source), ds.dataset(source):
        vtx.write(data, target, sort_by="a desc")
        check(target)
    subprocess.run([VTX, "convert", source, target, "--force", "--sort-by", "a desc"], check=True)
    check(target)
    if index.name:
        vtx.write_dataset(pq.read_table(source), tmp_path / "one", partition_by="k", sort_by="a desc")
        check(tmp_path / "one")
        subprocess.run([VTX, "convert", source, f"{tmp_path}/two/", "--sort-by", "a desc"], check=True)
        check(tmp_path / "two")
    # The note is then of other rows.
    vtx.write(pq.read_table(source)[:2], target, sort_by="a desc")
    assert vtx.open(target).schema.names == ["a", "k"]


def test_a_named_range_is_a_column_of_every_result():
    FRAME.to_parquet("t.parquet")
    for data in pq.read_table("t.parquet"), pq.ParquetFile("t.parquet"), ds.dataset("t.parquet"):
        vtx.write(data, "t.vortex")
        assert_same(vtx.open("t.vortex").to_pandas(where="a > 2"), FRAME[2:])
    run("convert", "t.parquet", "t.vortex", "--force")
    assert_same(vtx.open("t.vortex").take([3, 2, 1, 0]).to_pandas(), FRAME[::-1])
    assert run("convert", "t.parquet", "-", "--to", "csv").split()[:2] == ["a,k,id", "1,7,101"]
    for columns, expected in ("id", ["id", "103"]), ("id,k", ["id,k", "103,7"]), ("a", ["a", "3"]):
        assert run("scan", "t.parquet", "--columns", columns, "--rows", "2", "--format", "csv").split() == expected


def test_each_of_several_inputs_has_its_own_labels():
    # In the last, the labels do not count evenly, and so are a column already.
    parts = [FRAME[:2], FRAME[2:].set_axis(pd.RangeIndex(50, 52, name="id")), FRAME.iloc[[0, 1, 3]]]
    names = [f"{number}.parquet" for number in range(3)]
    for part, name in zip(parts, names, strict=True):
        part.to_parquet(name)

    run("convert", *names, "one.vortex")
    run("convert", *names, "folder/")
    vtx.write(map(pq.read_table, names), "pieces.vortex")
    for result in "one.vortex", "folder", "pieces.vortex":
        assert_same(vtx.dataset(result).to_pandas(), pd.concat(parts))
    assert run("scan", "*.parquet", "--columns", "k", "--limit", "1", "--format", "csv").split() == ["k", "7"]
    vtx.write_dataset(ds.dataset(names[:2]), "other")
    assert_same(vtx.dataset("other").to_pandas(), pd.concat(parts[:2]))


def test_a_sorting_writer_keeps_labels_with_their_rows():
    with vtx.Writer("t.vortex", sort_by="a desc") as writer:
        writer.write(pa.Table.from_pandas(FRAME))
    assert_same(vtx.open("t.vortex").to_pandas(), FRAME[::-1])


def test_a_stream_whose_labels_would_be_lost_is_refused(tmp_path):
    table = pa.Table.from_pandas(FRAME)
    with pytest.raises(ValueError, match="only noted as a range"):
        vtx.write(table.to_reader(2), "t.vortex", sort_by="a desc")
    with pytest.raises(ValueError, match="only noted as a range"):
        vtx.write_dataset(table.to_batches(2), "folder")
    assert not list(tmp_path.rglob("*.vortex"))


def test_labels_that_stay_a_note_never_land_on_other_rows():
    table = pa.Table.from_pandas(FRAME)
    with vtx.Writer("t.vortex", table.schema) as writer:
        writer.write(table)
    file = vtx.open("t.vortex")
    assert_same(file.to_pandas(), FRAME)
    run("scan", "t.vortex", "--rows", "3,2,1,0", "-o", "taken.parquet")
    for moved in file.take([3, 2, 1, 0]), file.shuffled(4, seed=1).read_all(), pq.read_table("taken.parquet"):
        assert moved.to_pandas().index.tolist() == [0, 1, 2, 3]
