"""The pages, row groups and statistics of the Parquet that `vtx convert` writes and reads, on tables of some size."""

from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from test_convert_parquet import LEAVES, convert, folder, read, sql, stream  # noqa: F401

import vtx

ROWS = 140_000


def with_nulls(values, random, share):
    return pc.if_else(pa.array(random.random(len(values)) < share), pa.scalar(None, values.type), values)


def in_lists(items, rows, random, share_of_nulls):
    """`items` dealt out to lists, of which many have one item or none."""
    ends = np.sort(random.integers(0, len(items) + 1, rows - 1))
    offsets = np.concatenate([[0], ends, [len(items)]])
    mask = (random.random(rows) < share_of_nulls) & (np.diff(offsets) == 0)
    return pa.ListArray.from_arrays(offsets.astype("int32"), items, mask=pa.array(mask))


@pytest.fixture(scope="module")
def table():
    """More than one row group, with columns for every width of code, for runs and for plain pages."""
    random = np.random.default_rng(1)
    columns = {f"bits_{bits}": random.integers(0, 2**bits, ROWS) * 1_000_003 for bits in [0, 1, 3, 7, 8, 9, 13, 40]}
    columns["runs"] = np.repeat(np.arange(ROWS), random.integers(1, 30, ROWS))[:ROWS]
    columns["floats"] = with_nulls(pa.array(random.normal(size=ROWS)), random, 0.5)
    columns["bools"] = with_nulls(pa.array(random.random(ROWS) < 0.5), random, 0.01)
    words = pa.array(random.integers(0, 3000, ROWS)).cast(pa.string())
    columns["words"] = with_nulls(pc.binary_join_element_wise("more than twelve bytes ", words, ""), random, 0.1)
    columns["unique"] = pc.binary_join_element_wise("é" * 10, pa.array(random.permutation(ROWS)).cast(pa.string()), "")
    columns["late"] = pa.array(np.arange(ROWS), mask=np.arange(ROWS) < 100_000)
    columns["lists"] = in_lists(pa.concat_arrays([columns["floats"]] * 2), ROWS, random, 0.5)
    inner = in_lists(columns["words"], ROWS, random, 0.5)
    structs = pa.StructArray.from_arrays(
        [inner, columns["bools"]], ["a", "b"], mask=pa.array(random.random(ROWS) < 0.2)
    )
    columns["deep"] = in_lists(structs, ROWS, random, 0.3)
    return pa.table(columns)


@pytest.mark.parametrize("batch_rows", [ROWS, 9_999])
def test_others_read_our_pages(table, batch_rows):
    convert(stream(pa.Table.from_batches(table.to_batches(batch_rows))), "a.parquet")
    assert pq.read_metadata("a.parquet").num_row_groups == 2
    assert pq.read_table("a.parquet").equals(table)
    assert sql("FROM 'a.parquet'").cast(table.schema).equals(table)
    assert pl.read_parquet("a.parquet").equals(pl.from_arrow(table))
    assert read("a.parquet").equals(table)


def test_a_dictionary_may_have_codes_of_three_bytes():
    values = pa.array(np.arange(70_000)).cast(pa.string())
    table = pa.table({"x": pa.DictionaryArray.from_arrays(np.arange(70_000, dtype="int32")[::-1], values)})
    convert(stream(table), "a.parquet")
    for got in [pq.read_table("a.parquet"), sql("FROM 'a.parquet'"), read("a.parquet")]:
        assert got["x"].to_pylist() == table["x"].to_pylist()


@pytest.mark.parametrize("row_group_rows", [97, 50_000, ROWS])
def test_row_groups_of_any_size_give_the_same_vortex_file(table, row_group_rows, tmp_path):
    pq.write_table(table, "a.parquet", row_group_size=row_group_rows)
    vtx.write(pq.read_table("a.parquet"), "expected.vortex")
    assert (tmp_path / convert("a.parquet", "a.vortex")).read_bytes() == (tmp_path / "expected.vortex").read_bytes()


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_we_read_small_and_large_chunks_of_zstd(table, version):
    pq.write_table(table, "a.parquet", compression="zstd", data_page_version=version, row_group_size=ROWS - 100)
    assert read("a.parquet").equals(table)


def test_we_read_the_zstd_of_duckdb_and_polars(table):
    part = table.slice(0, 5000)
    pl.from_arrow(part).write_parquet("polars.parquet", row_group_size=700)
    duckdb.from_arrow(part).write_parquet("duckdb.parquet", compression="zstd")
    for name in ["polars.parquet", "duckdb.parquet"]:
        assert read(name).to_pydict() == part.to_pydict()


def statistics(path):
    return pq.read_metadata(path).row_group(0).column(0).statistics


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("leaf", LEAVES)
def test_statistics_are_those_of_pyarrow(leaf, repeats):
    table = pa.table({"x": pa.concat_arrays([leaf] * repeats)})
    pq.write_table(table, "theirs.parquet", store_decimal_as_integer=True)
    theirs = statistics("theirs.parquet")
    ours = statistics(convert(stream(table), "ours.parquet"))
    if theirs is not None:
        assert (ours.min_raw, ours.max_raw, ours.null_count) == (theirs.min_raw, theirs.max_raw, theirs.null_count)


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        (["a" + "é" * 50, "z" * 64 + "!"], ("a" + "é" * 31, "z" * 63 + "{")),
        (["a" + "\U0010ffff" * 20], ("a" + "\U0010ffff" * 15, "b")),
        ([b"\x01" + b"\xff" * 70], (b"\x01" + b"\xff" * 63, b"\x02")),
        ([b"\xff" * 70], (None, None)),
        ([1.0, float("nan")], (None, None)),
        ([0.0], (-0.0, 0.0)),
        ([-0.0] * 20, (-0.0, 0.0)),
    ],
)
def test_bounds_lie_around_long_strings_zeros_and_nans(values, bounds):
    ours = statistics(convert(stream(pa.table({"x": values})), "a.parquet"))
    assert repr((ours.min, ours.max)) == repr(bounds)
    assert repr(pq.read_table("a.parquet")["x"].to_pylist()) == repr(values)


@pytest.mark.parametrize("precision", range(1, 39))
def test_decimals_of_every_width_come_and_go(precision):
    most = 10**precision - 1
    values = [Decimal(number) for number in [most, -most, 0, -1, 1]] * 4 + [None]
    table = pa.table({"x": pa.array(values, pa.decimal128(precision, 0))})
    pq.write_table(table, "a.parquet", store_schema=False)
    assert read("a.parquet").equals(table)
    assert pq.read_table(convert("a.parquet", "b.parquet")).equals(table)
