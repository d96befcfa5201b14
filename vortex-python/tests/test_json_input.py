"""The JSON that other tools save, read by `vtx convert`."""

import json
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from test_convert_parquet import folder, read  # noqa: F401

ROWS = [
    {"id": 1, "name": 'é "😀"/\n', "share": 0.25, "tags": ["a", None], "place": {"x": 1, "on": True}},
    {"id": -(2**62), "name": None, "share": 1e-7, "tags": [], "place": None},
    {"id": 3, "name": "}]", "share": None, "tags": None, "place": {"x": None, "on": False}},
]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
def test_the_orients_of_pandas(orient, indent):
    pd.DataFrame(ROWS).to_json("in.json", orient=orient, indent=indent)
    table = read("in.json")
    if orient == "table":
        assert table["index"].to_pylist() == [0, 1, 2]
        table = table.drop_columns("index")
    if orient == "values":
        table = table.rename_columns(list(ROWS[0]))
    assert table.to_pylist() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_what_python_writes(name, newline, encoding):
    for text in (
        json.dumps(ROWS),
        json.dumps(ROWS, indent="\t", ensure_ascii=False),
        "\n\n".join(json.dumps(row, indent=2) for row in ROWS),
        "\n".join(json.dumps(row, sort_keys=row["id"] == 3) for row in ROWS),
    ):
        Path(name).write_text(text, encoding=encoding, newline=newline)
        assert read(name).to_pylist() == ROWS


def test_what_polars_and_duckdb_write():
    frame = pl.DataFrame(ROWS)
    frame.write_json("array.json")
    frame.write_ndjson("lines.json")
    Path("lists.json").write_text(json.dumps(frame.to_dict(as_series=False)))
    with duckdb.connect() as connection:
        connection.register("rows", pa.Table.from_pylist(ROWS))
        connection.execute("COPY rows TO 'duck.json.gz' (FORMAT json, ARRAY true)")
    for name in ("array.json", "lines.json", "lists.json", "duck.json.gz"):
        assert read(name).to_pylist() == ROWS
