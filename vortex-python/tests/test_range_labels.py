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
    FRAME[:0].to_parquet("empty.parquet")
    for step in 1, -1:
        vtx.write_dataset(ds.dataset(["empty.parquet", *names][::step]), "other", mode="overwrite")
        assert_same(vtx.dataset("other").to_pandas(), pd.concat(parts[::step]))


def test_a_note_of_other_rows_labels_none():
    FRAME.assign(k=[7, 8, 7, 8]).to_parquet("parts", partition_cols=["k"])
    vtx.write(ds.dataset("parts", partitioning="hive"), "t.vortex")
    assert vtx.open("t.vortex").to_pandas().index.tolist() == [0, 1, 2, 3]

    FRAME.to_parquet("t.parquet", row_group_size=2)
    whole = ds.dataset("t.parquet")
    groups = next(whole.get_fragments()).split_by_row_group()
    for kept, labels in (groups, [101, 102, 103, 104]), (groups[1:], [0, 1]):
        vtx.write(ds.FileSystemDataset(kept, whole.schema, whole.format, whole.filesystem), "t.vortex")
        assert vtx.open("t.vortex").to_pandas().index.tolist() == labels

    table = pa.Table.from_pandas(FRAME)
    with pytest.raises(ValueError, match="no labels for the index 'id'"):
        vtx.write([table, table[:2]], "t.vortex")


def test_a_sorted_folder_and_a_query_number_their_rows_afresh():
    unnamed = FRAME.rename_axis(None)
    vtx.write_dataset(pa.Table.from_pandas(unnamed), "folder", sort_by="a desc")
    assert_same(vtx.dataset("folder").to_pandas(), unnamed[::-1].reset_index(drop=True))
    unnamed.to_parquet("t.parquet")
    run("sql", "SELECT * FROM 't.parquet' ORDER BY a DESC", "-o", "answer.parquet")
    assert pd.read_parquet("answer.parquet").index.tolist() == [0, 1, 2, 3]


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
    FRAME.to_feather("t.arrow", compression="uncompressed")
    for target in ["t.vortex", "--sort-by", "a desc"], ["folder/"]:
        refused = subprocess.run([VTX, "convert", "t.arrow", *target], capture_output=True, text=True)
        assert "only noted as a range" in refused.stderr
    assert not list(tmp_path.rglob("*.vortex"))

    # A file knows how many rows it has.
    run("convert", "t.arrow", "plain.vortex")
    run("convert", "plain.vortex", "t.vortex", "--sort-by", "a desc")
    vtx.write_dataset(vtx.open("plain.vortex"), "folder", sort_by="a desc")
    for result in "t.vortex", "folder":
        assert_same(vtx.dataset(result).to_pandas(), FRAME[::-1])


def test_labels_that_stay_a_note_never_land_on_other_rows():
    table = pa.Table.from_pandas(FRAME)
    with vtx.Writer("t.vortex", table.schema) as writer:
        writer.write(table)
    file = vtx.open("t.vortex")
    assert_same(file.to_pandas(), FRAME)
    run("scan", "t.vortex", "--rows", "3,2,1,0", "-o", "taken.parquet")
    for moved in file.take([3, 2, 1, 0]), file.shuffled(4, seed=1).read_all(), pq.read_table("taken.parquet"):
        assert moved.to_pandas().index.tolist() == [0, 1, 2, 3]
