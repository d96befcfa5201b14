"""`vtx.read_text`, on what other programs write."""

import datetime
import gzip
import io

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import vtx

TABLE = pa.table(
    {
        "n": [1, None, -(2**63)],
        "x": [0.1 + 0.2, 1e300, None],
        "s": ['a "b",\nc', None, "漢 é"],
        "ok": [True, False, None],
        "day": [datetime.date(2024, 2, 29), None, datetime.date(1, 1, 1)],
        "at": [datetime.datetime(2024, 1, 31, 10, 30, 0, 5), datetime.datetime(1969, 1, 1), None],
    }
)


def with_duckdb(table, path):
    duckdb.from_arrow(table).write_csv(path)


def with_polars(table, path):
    pl.from_arrow(table).write_csv(path)


@pytest.mark.parametrize("write", [with_duckdb, with_polars, pyarrow.csv.write_csv])
def test_reads_what_others_write(write, tmp_path):
    write(TABLE, str(tmp_path / "t.csv"))
    reader = vtx.read_text(tmp_path / "t.csv")
    assert isinstance(reader, pa.RecordBatchReader)
    vtx.write(reader, tmp_path / "t.vortex")
    assert vtx.read(tmp_path / "t.vortex") == TABLE


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.zst", "t.jsonl.gz"])
def test_reads_compressed_files(name, tmp_path):
    duckdb.from_arrow(TABLE).query("t", f"COPY t TO '{tmp_path / name}'")
    assert vtx.read_text(tmp_path / name).read_all() == TABLE


def test_many_files_are_one_table(tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"s;n\nx;0,5\n"))
    (tmp_path / "_SUCCESS").write_text("")
    for source in (tmp_path, tmp_path / "*.csv*", [tmp_path / "a.csv", tmp_path / "b.csv.gz"]):
        assert vtx.read_text(source).read_all().to_pydict() == {"n": [1.0, 0.5], "s": [None, "x"]}
    for missing in ("c.csv", "*.tsv"):
        with pytest.raises(FileNotFoundError):
            vtx.read_text(tmp_path / missing)


def test_options():
    file = io.BytesIO("title\n1:Zoë:01/02/24:1,5\nunits\n2:-\n".encode("cp1252"))
    reader = vtx.read_text(
        file,
        format="csv",
        types={"column_1": pa.int8(), "column_4": "float"},
        nulls="-",
        date_format="%d/%m/%y",
        skip_rows=1,
        ignore_lines=[3],
        encoding="cp1252",
        delimiter=":",
        decimal="comma",
        header=False,
        fill_short_rows=True,
    )
    assert reader.schema.types == [pa.int8(), pa.string(), pa.date32(), pa.float64()]
    rows = [list(row.values()) for row in reader.read_all().to_pylist()]
    assert rows == [[1, "Zoë", datetime.date(2024, 2, 1), 1.5], [2, None, None, None]]


def test_messages_name_keywords():
    with pytest.raises(ValueError, match=r"line 2.*use date_format"):
        vtx.read_text(io.BytesIO(b"day\n01/02/2024\n"), format="csv")
    with pytest.raises(ValueError, match=r"does not fit Int64; use nulls or types"):
        vtx.read_text(io.BytesIO(b"a\nx\n"), format="csv", types={"a": "int"}).read_all()
    with pytest.warns(UserWarning, match="see skip_rows"):
        vtx.read_text(io.BytesIO(b"Title\n\na,b\n1,x\n"), format="csv")
    with pytest.raises(ValueError, match="format="):
        vtx.read_text(__file__)


def test_an_option_that_does_nothing_is_not_passed_over():
    with pytest.raises(ValueError, match="json_key is not for the format"):
        vtx.read_text(b"a\n1\n", format="csv", json_key="rows")
    with pytest.raises(ValueError, match="delimiter is not for the format"):
        vtx.read_text(b'{"a": 1}', format="jsonl", delimiter=";")
    with pytest.raises(TypeError, match="header is True or False"):
        vtx.read_text(b"a\n1\n", format="csv", header=None)
    with pytest.raises(TypeError, match="the type of 'a' is a name"):
        vtx.read_text(b"a\n1\n", format="csv", types={"a": int})
    with pytest.warns(UserWarning, match="no column has only dates that fit date_format"):
        vtx.read_text(b"day\n01/02/2020\n", format="csv", date_format="%d/%m/%y")
