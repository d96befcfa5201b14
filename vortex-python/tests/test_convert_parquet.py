"""`vtx convert` to and from Parquet, against pyarrow and DuckDB."""

import datetime as dt
import subprocess
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import VTX

import vtx

KEYS = [uuid.UUID(int=0x1234 << 100 | 77), uuid.UUID(int=2**128 - 1)]
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 58), dt.datetime(2021, 6, 1, 23, 4, 5)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(source, target):
    return subprocess.run([VTX, "convert", source, target, "--force"], capture_output=True, text=True)


def convert(source, target):
    done = run(source, target)
    assert done.returncode == 0, done.stderr
    return target


def refusal(source, target):
    done = run(source, target)
    assert done.returncode == 1 and not Path(target).exists()
    return done.stderr


def stream(table):
    with pa.ipc.new_stream("in.arrows", table.schema) as writer:
        writer.write_table(table)
    return "in.arrows"


def read(source):
    return pa.ipc.open_file(Path(convert(source, "read.arrow")).read_bytes()).read_all()


def sql(query):
    with duckdb.connect() as connection:
        return pa.table(connection.sql(query))


def dictionary(keys, values, ordered=False):
    return pa.DictionaryArray.from_arrays(pa.array(keys, pa.int8()), values, ordered=ordered)


def assert_same_values(got, expected):
    assert got.column_names == expected.column_names
    for name in expected.column_names:
        assert got[name].to_pylist() == expected[name].to_pylist(), name


def leaves():
    """Two values and a null of each type that both pyarrow and Parquet have."""
    for bits in [8, 16, 32, 64]:
        yield [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1], pa.type_for_alias(f"int{bits}")
        yield [0, 2**bits - 1], pa.type_for_alias(f"uint{bits}")
    for kind in [pa.float16(), pa.float32(), pa.float64()]:
        yield [-1.5, float("inf")], kind
    for kind in [pa.string(), pa.large_string(), pa.string_view()]:
        yield ["more than twelve bytes, é", ""], kind
    for kind in [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)]:
        yield [b"\xff\x00", b"ab"], kind
    for kind in [pa.decimal32(5, 2), pa.decimal64(15, 2), pa.decimal128(30, 2), pa.decimal256(38, 2)]:
        yield [Decimal("-999.99"), Decimal("0.01")], kind
    for unit in ["s", "ms", "us", "ns"]:
        yield TIMES, pa.timestamp(unit)
        yield TIMES, pa.timestamp(unit, "Europe/Oslo")
        yield [dt.timedelta(seconds=-5), dt.timedelta(days=3)], pa.duration(unit)
    for kind in [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]:
        yield [dt.time(0, 0, 1), dt.time(23, 59, 59)], kind
    for kind in [pa.date32(), pa.date64()]:
        yield [dt.date(1, 1, 1), dt.date(9999, 12, 31)], kind
    yield [True, False], pa.bool_()
    yield [None, None], pa.null()
    yield [key.bytes for key in KEYS], pa.uuid()
    yield ['{"a":1}', "[]"], pa.json_()


def six_rows(values, kind):
    first, second = values
    return pa.array([first, second, None, first, second, first], kind)


LEAVES = [pytest.param(six_rows(values, kind), id=str(kind)) for values, kind in leaves()]
INTERVALS = six_rows([(14, 3, 4_000_000), (0, 0, (2**32 - 1) * 10**6)], pa.month_day_nano_interval())
ORDERED = dictionary([2, 0, None, 2, 0, 0], pa.array(["lo", "mid", "hi"]), ordered=True)


def in_containers(leaf):
    """Six rows of `leaf` in each container, with null and empty containers among them."""
    mask = pa.array([False, False, False, True, False, False])
    offsets = [0, 1, 3, 3, 3, 5, 6]
    struct = pa.StructArray.from_arrays([pa.array(range(6)), leaf], ["n", "x"], mask=mask)
    lists = pa.ListArray.from_arrays(offsets, struct, mask=mask)
    return {
        "flat": leaf,
        "struct": struct,
        "list": pa.ListArray.from_arrays(offsets, leaf, mask=mask),
        "large_list": pa.LargeListArray.from_arrays(offsets, leaf, mask=mask),
        "fixed_list": pa.FixedSizeListArray.from_arrays(pa.concat_arrays([leaf, leaf]), 2),
        "map": pa.MapArray.from_arrays(offsets, pa.array(list("abcdef")), leaf, mask=mask),
        "deep": pa.ListArray.from_arrays([0, 0, 2, 5, 5, 6, 6], lists, mask=mask),
    }


def in_pyarrows_containers(leaf):
    """pyarrow cannot write views within a list of structs."""
    columns = in_containers(leaf)
    if leaf.type in (pa.string_view(), pa.binary_view()):
        return {name: columns[name] for name in ["flat", "list", "fixed_list"]}
    return columns


def in_encodings(leaf):
    """Six rows of `leaf` in the forms that pyarrow cannot always write to Parquet."""
    keys = [5, 1, None, 2, 0, 1]
    containers = in_containers(leaf)
    columns = {
        "list_view": pa.ListViewArray.from_arrays([4, 0, 0, 1, 3, 2], [2, 3, 0, 1, 2, 1], leaf),
        "dictionary_of_lists": dictionary(keys, containers["list"]),
        "dictionary_of_structs": dictionary(keys, containers["struct"]),
        "runs": pa.RunEndEncodedArray.from_arrays([2, 3, 6], leaf.slice(0, 3)),
    }
    if not isinstance(leaf.type, pa.BaseExtensionType | pa.DictionaryType):
        columns["dictionary"] = dictionary(keys, leaf)
        columns["list_of_dictionary"] = in_containers(columns["dictionary"])["list"]
    return columns


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(1, 4), table.slice(0, 0), table])


@pytest.mark.parametrize("leaf", [*LEAVES, pytest.param(ORDERED, id="ordered")])
def test_pyarrow_reads_what_we_write(leaf):
    table = chunked(in_containers(leaf) | in_encodings(leaf))
    assert_same_values(pq.read_table(convert(stream(table), "a.parquet")), table)
    back = read("a.parquet")
    assert_same_values(back, table)
    for name in in_containers(leaf):
        assert back[name].type == table[name].type, name


@pytest.mark.parametrize("leaf", [*LEAVES, pytest.param(ORDERED, id="ordered")])
def test_duckdb_reads_ours_as_it_reads_pyarrows(leaf):
    table = chunked(in_pyarrows_containers(leaf))
    pq.write_table(table, "theirs.parquet")
    vtx.write(table, "a.vortex")
    ours = sql(f"FROM '{convert('a.vortex', 'ours.parquet')}'")
    theirs = sql("FROM 'theirs.parquet'")
    assert ours.schema.types == theirs.schema.types
    assert_same_values(ours, theirs)


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize("leaf", [*LEAVES, pytest.param(ORDERED, id="ordered")])
def test_we_read_what_pyarrow_writes(leaf, store_schema):
    pq.write_table(chunked(in_pyarrows_containers(leaf)), "a.parquet", store_schema=store_schema, row_group_size=7)
    expected = pq.read_table("a.parquet")
    got = vtx.read(convert("a.parquet", "a.vortex"))
    assert_same_values(got, expected)
    assert got["flat"].type == (leaf.type if store_schema else expected["flat"].type)


@pytest.mark.parametrize(
    "values",
    [
        [True, False],
        [7, -1],
        [1.5, 2.5],
        TIMES,
        [Decimal("1.5"), Decimal("2.5")],
        pa.array([b"ab", b"cd"], pa.binary(2)),
    ],
    ids=lambda values: str(pa.array(values).type),
)
@pytest.mark.parametrize("ordered", [False, True])
def test_we_read_pyarrows_dictionaries(values, ordered):
    table = chunked(in_containers(dictionary([1, 0, None, 1, 1, 0], pa.array(values), ordered)))
    pq.write_table(table, "a.parquet")
    got = read("a.parquet")
    assert_same_values(got, table)
    # The file does not hold their order, so they must not claim one.
    assert not getattr(got["flat"].type, "ordered", False)


def test_a_dictionary_may_use_every_key():
    table = pa.table({"x": dictionary(range(128), pa.array(map(str, range(128))))})
    pq.write_table(table, "a.parquet")
    assert read("a.parquet").equals(table)


@pytest.mark.parametrize("make", [str, int])
def test_dictionaries_may_together_outgrow_their_keys(make):
    chunks = [dictionary(range(100), pa.array(map(make, range(start, start + 100)))) for start in [0, 20, 100]]
    table = pa.table({"x": pa.chunked_array(chunks)})
    assert_same_values(pq.read_table(convert(stream(table), "a.parquet")), table)
    assert_same_values(vtx.read(convert("a.parquet", "a.vortex")), table)
    assert pq.read_metadata("a.parquet").num_row_groups == 2


@pytest.mark.parametrize(
    "value",
    [
        "INTERVAL '14 months 3 days 4 ms'",
        "INTERVAL '1000 hours'",
        f"UUID '{KEYS[0]}'",
        """JSON '{"a": 1}'""",
        "TIMESTAMPTZ '2021-06-01 23:00:00+02'",
        "TIMESTAMP '9999-12-31'",
        "TIMESTAMP_NS '2021-06-01 01:02:03.123456789'",
        "TIME '23:59:59.5'",
        "12345678901234567890.123",
    ],
)
def test_duckdbs_values_come_back_to_it(value):
    columns = "x, [x, NULL] AS list, {'x': x} AS struct, MAP {'k': x} AS map"
    duckdb.sql(f"COPY (SELECT {columns} FROM (VALUES ({value}), (NULL)) t(x)) TO 'theirs.parquet'")
    convert(convert("theirs.parquet", "a.vortex"), "ours.parquet")
    query = "SELECT typeof(COLUMNS(*)), COLUMNS(*)::VARCHAR FROM '{}.parquet'"
    assert duckdb.sql(query.format("ours")).fetchall() == duckdb.sql(query.format("theirs")).fetchall()


def test_intervals_keep_every_part():
    table = chunked(in_containers(INTERVALS) | in_encodings(INTERVALS))
    assert_same_values(sql(f"FROM '{convert(stream(table), 'a.parquet')}'").select(["flat"]), table.select(["flat"]))
    assert_same_values(vtx.read(convert("a.parquet", "a.vortex")), table)


@pytest.mark.parametrize(
    "column, cause",
    [
        (pa.array([(-1, 0, 0)], pa.month_day_nano_interval()), "negative"),
        (pa.array([(0, 0, 1)], pa.month_day_nano_interval()), "whole milliseconds"),
        (pa.array([(0, 0, 2**32 * 10**6)], pa.month_day_nano_interval()), "below 2^32"),
        (pa.array([2**62], pa.timestamp("s")), "does not fit"),
        (pa.array([2**30]).cast(pa.int32()).view(pa.time32("s")), "no time of day"),
        (pa.array([1]).view(pa.date64()), "whole days"),
        (pa.array([86_400_000 * 2**31]).view(pa.date64()), "whole days"),
        (pa.array([b""], pa.binary(0)), "unsupported"),
        (pa.array([{}]), "unsupported"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "unsupported"),
    ],
    ids=lambda value: str(getattr(value, "type", value)),
)
def test_what_parquet_cannot_hold_is_refused(column, cause):
    message = refusal(stream(pa.table({"odd": pa.ListArray.from_arrays([0, 1], column)})), "a.parquet")
    assert '"odd"' in message and cause in message


@pytest.mark.parametrize("precision, scale", [(3, -2), (2, 5), (1, 0)])
def test_odd_decimals_keep_their_values(precision, scale):
    table = pa.table({"x": pa.array([-7, None], pa.int32()).view(pa.decimal32(precision, scale))})
    assert_same_values(read(convert(stream(table), "a.parquet")), table)
    assert_same_values(pq.read_table(convert(stream(table), "a.parquet")), table)


def write_int96(*columns, **options):
    with pq.ParquetWriter(
        "a.parquet", pa.table(columns[0]).schema, use_deprecated_int96_timestamps=True, **options
    ) as writer:
        for part in columns:
            writer.write_table(pa.table(part))
    return "a.parquet"


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize(
    "values, unit",
    [
        ([dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999999)], "us"),
        ([1_600_000_000_123_456_789, -(2**63) + 1], "ns"),
    ],
)
def test_int96_takes_the_unit_that_holds_it(values, unit, use_dictionary):
    kind = pa.timestamp(unit)
    ordinary, odd = in_containers(six_rows(TIMES, kind)), in_containers(six_rows(values, kind))
    got = read(write_int96(ordinary, odd, store_schema=False, use_dictionary=use_dictionary))
    assert got["flat"].type == kind
    assert_same_values(got, pa.concat_tables([pa.table(ordinary), pa.table(odd)]))


def test_int96_that_no_unit_holds_is_refused():
    times = pa.array([1_600_000_000_000_000_000, 1_600_000_000_000_000_001], pa.timestamp("ns"))
    path = Path(write_int96({"t": times}, compression="none", use_dictionary=False))
    julian_day = 2_440_588 + 1_600_000_000 // 86_400
    path.write_bytes(path.read_bytes().replace(julian_day.to_bytes(4, "little"), (5_373_484).to_bytes(4, "little"), 1))
    message = refusal(path, "a.vortex")
    assert '"t"' in message and "INT96" in message


@pytest.mark.parametrize("int96", [True, False])
def test_sparks_tag_changes_no_value(int96):
    table = pa.table({"t": pa.array([1_600_000_000_123_456_789], pa.timestamp("ns"))})
    with pq.ParquetWriter("a.parquet", table.schema, use_deprecated_int96_timestamps=int96, store_schema=False) as file:
        file.write_table(table)
        file.add_key_value_metadata({"org.apache.spark.version": "3.5.0"})
    assert read("a.parquet")["t"].equals(table["t"])


@pytest.mark.parametrize("unit, stored", [("ns", "us"), ("ns", "ms"), ("ms", "us"), ("s", "us")])
def test_a_zone_survives_a_change_of_unit(unit, stored):
    table = pa.table(in_containers(six_rows(TIMES, pa.timestamp(unit, "Europe/Oslo"))))
    pq.write_table(table, "a.parquet", coerce_timestamps=stored)
    got = read("a.parquet")
    assert got.schema.types == pq.read_table("a.parquet").schema.types
    assert got["flat"].type == pa.timestamp(stored, "Europe/Oslo")
    assert_same_values(got, table)


def test_ordered_categories_keep_their_order_and_the_unused_ones():
    categories = [f"c{number}" for number in range(300, 0, -1)]
    codes = [row * row % 299 - 1 for row in range(150_000)]
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, categories, ordered=True), "n": codes})
    vtx.write(frame, "a.vortex")
    pd.testing.assert_frame_equal(pd.read_parquet(convert("a.vortex", "a.parquet")), frame)
    pd.testing.assert_frame_equal(vtx.read(convert("a.parquet", "b.vortex")).to_pandas(), frame)
    expected = pa.array(frame.c).to_pylist()
    assert sql("FROM 'a.parquet'")["c"].to_pylist() == pl.read_parquet("a.parquet")["c"].to_list() == expected


def test_nested_ordered_categories_keep_their_order():
    convert(stream(pa.table(in_containers(ORDERED))), "a.parquet")
    for table in [pq.read_table("a.parquet"), read("a.parquet")]:
        leaf = table["deep"].chunk(0).values.values.field("x")
        assert (leaf.type.ordered, leaf.dictionary.to_pylist()) == (True, ["lo", "mid", "hi"])


def test_categories_of_another_order_start_a_row_group():
    orders = [[], ["b", "a"], ["b", "a", "c"], ["b"], ["a", "b"]]
    chunks = [dictionary([0 if order else None], pa.array(order, pa.string()), True) for order in orders]
    table = pa.table({"c": pa.chunked_array(chunks)})
    got = pq.read_table(convert(stream(table), "a.parquet"))
    assert_same_values(got, table)
    assert [chunk.dictionary.to_pylist() for chunk in got["c"].chunks] == [["b", "a", "c"], ["a", "b"]]


def test_ordered_categories_may_be_all_null_or_repeat():
    columns = {
        "empty": dictionary([None] * 4, pa.array([], pa.string()), True),
        "repeats": dictionary([3, 2, 1, 0], pa.array(["b", None, "b", "a"]), True),
    }
    table = pa.table(columns)
    convert(stream(table), "a.parquet")
    for got in [pq.read_table("a.parquet"), sql("FROM 'a.parquet'"), read("a.parquet")]:
        assert_same_values(got, table)


def test_polars_enums_survive_both_ways():
    frame = pl.DataFrame({"e": pl.Series(["hi", None, "lo"], dtype=pl.Enum(["lo", "mid", "hi"]))})
    frame.write_parquet("theirs.parquet")
    vtx.write(frame, "a.vortex")
    for source in ["theirs.parquet", "a.vortex"]:
        got = pl.read_parquet(convert(source, "ours.parquet"))
        assert (got.schema, got.rows()) == (frame.schema, frame.rows())
        assert pq.read_table("ours.parquet")["e"].to_pylist() == frame["e"].to_list()
