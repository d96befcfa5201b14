"""Indexes from every writer, through every change, and for every reader."""

import datetime as dt
import json
import re
import subprocess
import uuid

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import vortex
from built import VTX

import vtx

ROWS = 150_000


@pytest.fixture(scope="module")
def table():
    ids = np.random.default_rng(1).integers(0, 2**62, ROWS)
    return pa.table({"id": ids, "url": pa.array(ids).cast(pa.string()), "part": ids % 2, "fare": ids % 1000 / 10})


def run(*arguments):
    return subprocess.run([VTX, *arguments], capture_output=True, text=True)


def indexes(source):
    """The indexed columns of a sound table, each of which every file must have."""
    assert run("verify", source).returncode == 0
    summary = json.loads(run("inspect", source, "--json").stdout)
    found = {column["name"]: column["index"] for column in summary["columns"] if column["index"]}
    assert all(index["files"] == summary["files"] for index in found.values())
    return list(found)


def test_the_reference_reads_indexed_files(path, table):
    vtx.write(table, path, index=["id", "url"])
    assert vortex.open(str(path)).to_arrow().read_all().cast(table.schema).equals(table)


@pytest.mark.parametrize("name", ["id", "url"])
def test_every_reader_uses_the_index(path, table, name):
    vtx.write(table, path, index=name)
    keys = table[name].take([77, 140_000]).to_pylist()
    listed = ", ".join(map(repr, keys))
    for read in [
        lambda source: source.lookup(name, keys, ["id"]),
        lambda source: source.to_table(["id"], f"{name} IN ({listed})"),
        lambda source: source.to_table(["id"], pc.field(name).isin(keys)),
        lambda source: source.to_polars().filter(pl.col(name).is_in(keys)).select("id").collect().to_arrow(),
    ]:
        source = vtx.dataset(path)
        assert read(source)["id"].equals(table["id"].take([77, 140_000]))
        assert source.bytes_read < ROWS
    source = vtx.dataset(path)
    assert duckdb.sql(f"SELECT id FROM source WHERE {name} = {keys[0]!r}").fetchall() == [(table["id"][77].as_py(),)]
    assert source.bytes_read < ROWS


def test_uuids_are_found_by_their_text(path):
    ids = [uuid.UUID(int=int(number)) for number in np.random.default_rng(1).integers(0, 2**62, 50_000)]
    with vtx.Writer(path, index="id") as writer:
        writer.write(pa.table({"id": pa.array([each.bytes for each in ids], pa.uuid())}))
    file = vtx.open(path)
    assert file.lookup("id", [str(ids[5])])["id"].to_pylist() == [ids[5]]
    assert file.scan(where=f"id = '{ids[9]}'").read_all()["id"].to_pylist() == [ids[9]]
    assert file.bytes_read < 100_000


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (pa.int32(), pa.int64()),
        (pa.uint32(), pa.int32()),
        (pa.uint64(), pa.int64()),
        (pa.int32(), pa.float64()),
        (pa.timestamp("s"), pa.timestamp("ns")),
        (pa.timestamp("ms", "UTC"), pa.timestamp("us", "Asia/Tokyo")),
        (pa.duration("s"), pa.duration("ms")),
        (pa.time32("ms"), pa.time64("ns")),
        (pa.date32(), pa.date64()),
        (pa.date32(), pa.timestamp("s")),
        (pa.dictionary(pa.int32(), pa.string()), pa.large_string()),
    ],
    ids=str,
)
def test_keys_compare_by_value_in_files_of_other_types(tmp_path, narrow, wide):
    numbers = pa.array(np.random.default_rng(1).integers(0, 2_000_000, 60_000), pa.int32())
    if pa.types.is_dictionary(narrow):
        values = numbers.cast(pa.string()).dictionary_encode()
    else:
        values = numbers.cast(pa.int32() if narrow.bit_width == 32 else pa.int64()).cast(narrow)
    vtx.write(pa.table({"key": values}), tmp_path / "a.vortex", index="key")
    vtx.write(pa.table({"key": values[:1].cast(wide)}), tmp_path / "b.vortex")
    everything = vtx.read(tmp_path)
    keys = everything["key"].take([0, 50_000])
    source = vtx.dataset(tmp_path)
    footer_bytes = source.bytes_read
    assert source.lookup("key", keys).equals(everything.filter(pc.is_in(everything["key"], keys)))
    if wide != pa.float64():
        assert source.bytes_read - footer_bytes < 100_000


def test_changes_keep_indexes(tmp_path, table):
    table = table[:4000]
    vtx.write_dataset(table[:2000], tmp_path, partition_by="part", index="id")
    vtx.write_dataset(table[2000:3000], tmp_path, mode="append")
    source = vtx.dataset(tmp_path)
    assert source.delete(f"id = {table['id'][5]}") == 1
    assert source.upsert(table[2990:], on="id").rows_removed == 10
    assert indexes(tmp_path) == ["id"]
    source.optimize(sort_by="fare")
    assert indexes(tmp_path) == ["id"]

    # Each partition has one file, which is rewritten only because it lacks an index.
    assert source.optimize(index="url").files_added == 2
    assert source.optimize(index=["url", "id"]).files_added == 0
    assert indexes(tmp_path) == ["id", "url"]
    assert source.lookup("url", table["url"][4:7]).sort_by("id").equals(table.take([4, 6]).sort_by("id"))

    source.delete("true")
    vtx.write_dataset(table, tmp_path, mode="append")
    assert indexes(tmp_path) == ["id", "url"]
    vtx.write_dataset(table, tmp_path, mode="overwrite")
    assert indexes(tmp_path) == []


def test_the_command_writes_keeps_and_shows_indexes(tmp_path, path, table):
    vtx.write(table[:4000], path, index="id")
    assert run("convert", path, tmp_path / "copy.vortex", "--index", "url", "--compact").returncode == 0
    assert indexes(tmp_path / "copy.vortex") == ["id", "url"]
    assert run("convert", path, f"{tmp_path}/folder/", "--partition-by", "part").returncode == 0
    assert run("optimize", tmp_path / "folder", "--index", "url, part").returncode == 0
    assert indexes(tmp_path / "folder") == ["id", "url", "part"]
    assert run("convert", path, tmp_path / "t.arrow").returncode == 0
    assert run("convert", tmp_path / "t.arrow", path, tmp_path / "mixed.vortex").returncode == 0
    assert indexes(tmp_path / "mixed.vortex") == ["id"]
    assert re.search(r"\nindexes\nid +1\d\.\d\d kB, 3\.\d bytes a row\n", run("inspect", path).stdout)
    assert "--index is for Vortex" in run("convert", path, tmp_path / "t.parquet", "--index", "id").stderr


@pytest.mark.parametrize(("name", "message"), [("nothing", "no column"), ("fare", "only integers, strings")])
def test_a_wrong_column_is_refused_before_anything_changes(tmp_path, path, table, name, message):
    vtx.write(table[:10], path)
    for write in [
        lambda: vtx.write(table, tmp_path / "new.vortex", index=name),
        lambda: vtx.write_dataset(table, tmp_path / "new", index=name),
        lambda: vtx.dataset(tmp_path).optimize(index=name),
    ]:
        with pytest.raises(ValueError, match=message):
            write()
    assert list(tmp_path.iterdir()) == [path]


def test_a_field_or_a_folders_column_is_refused(tmp_path):
    table = pa.table({"point": [{"x": 1}]})
    with pytest.raises(ValueError, match="not a field within one"):
        vtx.write(table, tmp_path / "t.vortex", index="point.x")
    (tmp_path / "year=2026").mkdir()
    vtx.write(table, tmp_path / "year=2026/t.vortex")
    with pytest.raises(ValueError, match="no file stores"):
        vtx.dataset(tmp_path).optimize(index="year")


def test_a_damaged_index_is_named_and_can_be_built_again(tmp_path, path, table):
    vtx.write(table[:4000].select(["id"]), path, index="id")
    stored = bytearray(path.read_bytes())
    stored[-5000] ^= 1
    path.write_bytes(stored)
    assert 'the index of column "id"' in run("verify", path).stderr
    assert run("convert", path, tmp_path / "mended.vortex").returncode == 0
    assert indexes(tmp_path / "mended.vortex") == ["id"]


def test_a_time_between_a_files_ticks_is_not_in_it(tmp_path):
    noon = dt.datetime(2026, 1, 1, 12)
    later = noon + dt.timedelta(milliseconds=500)
    seconds = [noon + dt.timedelta(seconds=step) for step in (1, 0, -1)]
    vtx.write(pa.table({"at": pa.array(seconds, pa.timestamp("s"))}), tmp_path / "a.vortex", index="at")
    vtx.write(pa.table({"at": pa.array([later, noon], pa.timestamp("ms"))}), tmp_path / "b.vortex", index="at")
    source = vtx.dataset(tmp_path)
    assert source.lookup("at", [later])["at"].to_pylist() == [later]
    assert source.lookup("at", [noon])["at"].to_pylist() == [noon, noon]
