"""The mistakes of a newcomer raise the exceptions that people catch, and are named."""

import bz2
import errno
import gzip
import lzma
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import vtx

TABLE = pa.table({"Name": ["a", "b"], "age": [1, 2]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vtx.write(TABLE, "t.vortex")
    vtx.write_dataset(TABLE, "table")
    (tmp_path / "empty").mkdir()


def file():
    return vtx.open("t.vortex")


@pytest.mark.parametrize(
    ("call", "kind", "number", "name"),
    [
        (vtx.open, FileNotFoundError, errno.ENOENT, "none.vortex"),
        (vtx.read, FileNotFoundError, errno.ENOENT, "none.vortex"),
        (vtx.read, FileNotFoundError, errno.ENOENT, "empty/*.vortex"),
        (vtx.dataset, FileNotFoundError, errno.ENOENT, "empty"),
        (vtx.read_array, FileNotFoundError, errno.ENOENT, "none.vortex"),
        (vtx.read_text, FileNotFoundError, errno.ENOENT, "none.csv"),
        (vtx.open, IsADirectoryError, errno.EISDIR, "table"),
        (vtx.open, NotADirectoryError, errno.ENOTDIR, "t.vortex/x.vortex"),
        (lambda path: vtx.write(TABLE, path), FileNotFoundError, errno.ENOENT, "none/t.vortex"),
        (lambda path: vtx.write(TABLE, path), IsADirectoryError, errno.EISDIR, "empty"),
        (lambda path: vtx.write_dataset(TABLE, path), FileExistsError, errno.EEXIST, "table"),
    ],
)
def test_files_that_fail(call, kind, number, name):
    with pytest.raises(kind) as raised:
        call(name)
    assert raised.value.errno == number
    assert os.path.abspath(raised.value.filename) == os.path.abspath(name)
    assert "os error" not in str(raised.value)


@pytest.mark.parametrize(
    "call",
    [
        lambda: vtx.read("t.vortex", ["name"]),
        lambda: vtx.read("table", where="name = 'a'"),
        lambda: vtx.read("t.vortex", where=pc.field("name") == "a"),
        lambda: vtx.read("t.vortex", where=[("name", "=", "a")]),
        lambda: vtx.read("t.vortex", {"x": "upper(name)"}),
        lambda: file().to_pandas(["name"]),
        lambda: file().to_polars(["name"]),
        lambda: file().to_polars(where="name = 'a'"),
        lambda: file().to_numpy("name"),
        lambda: file().take([0], ["name"]),
        lambda: file().lookup("name", ["a"]),
        lambda: vtx.write(TABLE, "u.vortex", sort_by="name"),
        lambda: vtx.write(TABLE, "u.vortex", index="name"),
        lambda: vtx.write_dataset(TABLE, "u", partition_by="name"),
        lambda: vtx.dataset("table").upsert(TABLE, on="name"),
        lambda: vtx.dataset("table").delete("name = 'a'"),
        lambda: vtx.dataset("table").optimize(sort_by="name"),
        lambda: vtx.dataset("table").optimize(index="name"),
    ],
)
def test_a_misspelt_column(call):
    with pytest.raises(vtx.ColumnNotFoundError, match='"name"') as raised:
        call()
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, KeyError) and isinstance(error, ValueError)
    assert str(error) == raised.value.args[0]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: vtx.read("t.vortex", columns="Name"), TypeError, r"such as \['Name'\]"),
        (lambda: vtx.read("t.vortex", columns=[0]), TypeError, "by their names"),
        (lambda: vtx.read("t.vortex", columns={"age"}), TypeError, "not set"),
        (lambda: vtx.read("t.vortex", columns=1), TypeError, "not int"),
        (lambda: vtx.read("t.vortex", filters=[("age", ">", 1)]), TypeError, "'filters'; use where="),
        (lambda: vtx.read("t.vortex", colums=["age"]), TypeError, "did you mean columns="),
        (lambda: vtx.read("t.vortex", engine="pyarrow"), TypeError, "it takes .*columns, where"),
        (lambda: vtx.read("t.vortex", nrows=1), TypeError, "scan .* takes limit="),
        (lambda: vtx.read("t.vortex", where=("age", ">", 1)), TypeError, r"\[\('a', '>', 1\)\]"),
        (lambda: vtx.read("t.vortex", where=["age > 1"]), TypeError, "a filter is like"),
        (lambda: vtx.read("t.vortex", where=[]), TypeError, "a filter is like"),
        (lambda: vtx.read("t.vortex", where=[("age", "~", 1)]), ValueError, "operator"),
        (lambda: vtx.read("t.vortex", where=np.array([True, False])), TypeError, "a filter is a SQL string"),
        (lambda: vtx.dataset("table").to_table(filters=[]), TypeError, "use where="),
        (lambda: vtx.dataset("table").splits(1.5), TypeError, "whole number"),
        (lambda: vtx.dataset("table").to_table(batch_size=-1), ValueError, "batch_size is at least"),
        (lambda: vtx.dataset("table").splits()[0].to_table(where="age > 1"), TypeError, "use filter="),
        (lambda: vtx.dataset("table", schema={"age": int}), TypeError, "schema takes"),
        (lambda: vtx.Writer("u.vortex", TABLE), TypeError, "schema takes"),
        (lambda: vtx.write(TABLE, "u.vortex", sort_by=[("age", "descending")]), TypeError, "'delay desc'"),
        (lambda: file().to_polars(where=pl.col("age") > 1), TypeError, r"to_polars\(\).filter"),
        (lambda: file().scan(limit=2**70), ValueError, "a limit is below"),
        (lambda: file().scan(limit="1"), TypeError, "whole number"),
        (lambda: file().to_pandas(filter="age > 1"), TypeError, "use where="),
        (lambda: file().take(1), TypeError, "indices must be a sequence"),
        (lambda: file().lookup("age", 1), TypeError, "keys must be a sequence"),
        (lambda: file().lookup(["Name", "age"], ("a", 1)), TypeError, "list of tuples"),
        (lambda: file().lookup(["Name", "age"], [("a",)]), ValueError, "each of 2 columns"),
        (lambda: vtx.write("u.csv", "u.vortex"), TypeError, "data comes first"),
        (lambda: vtx.write({"a": [1]}, "u.vortex"), TypeError, "pyarrow.table"),
        (lambda: vtx.write([{"a": 1}], "u.vortex"), TypeError, "from_pylist"),
        (lambda: vtx.write(np.zeros((2, 2)), "u.vortex"), TypeError, "from_numpy_ndarray"),
        (lambda: vtx.write(TABLE, "u.vortex", index=False), TypeError, "reset_index"),
        (lambda: vtx.write(TABLE, "u.vortex", compression="zstd"), TypeError, "use compact="),
        (lambda: vtx.write(TABLE, "u", partition_cols=["age"]), TypeError, "write_dataset takes partition_by="),
        (lambda: vtx.write(TABLE, "u.vortex", metadata={"rows": 2}), TypeError, "metadata .*'rows'"),
        (lambda: vtx.write_dataset(TABLE, "u", partition_cols=["age"]), TypeError, "use partition_by="),
    ],
)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_columns_may_be_any_ordered_names():
    for columns in [("age",), pd.Index(["age"]), np.array(["age"]), iter(["age"]), {"age": 0}.keys()]:
        assert vtx.read("t.vortex", columns).equals(TABLE.select(["age"]))


def written_by(write):
    sink = pa.BufferOutputStream()
    write(sink)
    return sink.getvalue().to_pybytes()


def ipc(start):
    def write(sink):
        with start(sink, TABLE.schema) as writer:
            writer.write(TABLE)

    return written_by(write)


CSV = b"ORCID,age\n" + b"a,1\n" * 50_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written_by(lambda sink: pq.write_table(TABLE, sink)), "Parquet; .*--from parquet"),
        (ipc(pa.ipc.new_file), "Feather.*--from arrow"),
        (ipc(pa.ipc.new_stream), "Arrow stream.*--from arrow"),
        (CSV, "CSV.*--from csv"),
        (CSV.decode().encode("utf-16"), "UTF-16"),
        (b"a\tb\n1\t2\n", "--from tsv"),
        (b' {"a": 1}\n', "JSON"),
        (gzip.compress(CSV), "gzip"),
        (bz2.compress(CSV), "bzip2"),
        (lzma.compress(CSV), "xz"),
        (pa.compress(CSV, "zstd", asbytes=True), "zstd"),
        (b"", "it is empty"),
        (bytes(100), "neither starts nor ends"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_not_called_corrupt(tmp_path, content, message):
    (tmp_path / "other").write_bytes(content)
    for call in [vtx.open, vtx.read, vtx.dataset]:
        with pytest.raises(ValueError, match=f"other: this is not a Vortex file: .*{message}") as raised:
            call("other")
        assert "corrupt data" not in str(raised.value)


def test_a_file_that_was_cut_is_corrupt(path):
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="corrupt data: .*its end is missing"):
        vtx.open(path)
