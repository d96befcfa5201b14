"""The CSV and JSON that `vtx convert` writes, read back by other tools."""

import csv
import datetime as dt
import gzip
import json
import random
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pytest
from test_convert_parquet import convert, folder, refusal, stream  # noqa: F401
from test_random_tables import random_table

import vtx


def same(value, kind, written):
    """Whether `written`, as Python's JSON parser gives it with all numbers as text, is the scalar `value`."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return written is None if value.value is None else same(value.value, kind.value_type, written)
    if not value.is_valid:
        return written is None
    if isinstance(kind, pa.BaseExtensionType):
        return same(value.value, kind.storage_type, written)
    if pa.types.is_struct(kind):
        return list(written) == kind.names and all(same(value[f.name], f.type, written[f.name]) for f in kind)
    if pa.types.is_map(kind):
        keys, items = value.values.flatten()
        pairs = zip(items, written.values(), strict=True)
        return keys.to_pylist() == list(written) and all(same(a, kind.item_type, b) for a, b in pairs)
    if pa.types.is_nested(kind):
        return all(same(a, kind.value_type, b) for a, b in zip(value.values, written, strict=True))
    if pa.types.is_floating(kind):
        return np.dtype(kind.to_pandas_dtype()).type(written) == value.as_py()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return Decimal(written) == value.as_py()
    if pa.types.is_timestamp(kind):
        return pa.scalar(written).cast(kind) == value
    if pa.types.is_date(kind):
        return dt.datetime.fromisoformat(written).date() == value.as_py()
    if pa.types.is_time(kind):
        return dt.time.fromisoformat(written) == value.as_py()
    if pa.types.is_duration(kind):
        seconds = Decimal(written.replace("PT", "").replace("P", "").rstrip("SD"))
        return seconds * 1000 ** ["s", "ms", "us", "ns"].index(kind.unit) == value.value
    if pa.types.is_interval(kind):
        return "-1 days" in written
    plain = value.as_py()
    return written == (plain.hex() if isinstance(plain, bytes) else plain)


def parse(text):
    return json.loads(text, parse_float=str, parse_int=str)


def as_cell(written):
    if isinstance(written, bool):
        return str(written).lower()
    return "" if written is None else written


@pytest.mark.parametrize("seed", range(150))
def test_every_type_and_nesting(seed):
    table = random_table(random.Random(seed))
    source = "in.vortex"
    vtx.write(table, source)
    if "union" in str(table.schema):
        assert "unsupported in JSON" in refusal(source, "out.json")
        assert "unsupported in CSV" in refusal(source, "out.csv")
        return

    rows = parse(Path(convert(source, "out.json")).read_text())
    with open(convert(source, "out.csv"), newline="") as file:
        cells = list(csv.DictReader(file))
    for name in table.column_names:
        for value, row, csv_row in zip(table[name], rows, cells, strict=True):
            assert same(value, value.type, row[name])
            if isinstance(row[name], list | dict):
                assert parse(csv_row[name]) == row[name]
            else:
                assert csv_row[name] == as_cell(row[name])


@pytest.mark.parametrize("packing", ["", ".gz", ".zst"])
def test_other_tools_read_a_file_of_many_parts(packing):
    rows = range(40_000)
    table = pa.table(
        {
            "id": rows,
            "share": [None if row % 7 == 0 else row / 7 for row in rows],
            "text": [f'é "{row}",\\\n\t😀' for row in rows],
        }
    )
    source = stream(table)
    lines = convert(source, f"out.jsonl{packing}")
    cells = convert(source, f"out.csv{packing}")
    array = convert(source, f"out.json{packing}")

    assert pyarrow.json.read_json(lines) == table
    assert pyarrow.csv.read_csv(cells, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)) == table
    assert pl.read_ndjson(lines).equals(pl.from_arrow(table))
    assert pl.read_csv(cells).equals(pl.from_arrow(table))
    with duckdb.connect() as connection:
        for path in (lines, cells, array):
            assert pa.table(connection.sql(f"FROM '{path}'")) == table
    if packing == ".gz":
        assert json.loads(gzip.decompress(Path(array).read_bytes())) == table.to_pylist()
