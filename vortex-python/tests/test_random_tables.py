"""Seeded random tables of every type, nested, sliced and chunked, go in and come back as pyarrow has them."""

import datetime as dt
import decimal
import itertools
import random

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

import vtx

WORDS = ["", "a", "é", "more than twelve bytes", "more than twelve bytes, too"]
UNITS = ["s", "ms", "us", "ns"]


def integers(bits, signed):
    least = -(2 ** (bits - 1)) if signed else 0
    return lambda rng: rng.choice([least, least + 2**bits - 1, rng.randrange(100)])


def decimals(precision, scale):
    return lambda rng: decimal.Decimal(f"{rng.choice([1 - 10**precision, rng.randrange(1000)])}e{-scale}")


# Each type without children, and how to draw a value of it.
LEAVES = [
    (pa.null(), lambda rng: None),
    (pa.bool_(), lambda rng: rng.random() < 0.5),
    *[(pa.type_for_alias(f"int{bits}"), integers(bits, True)) for bits in (8, 16, 32, 64)],
    *[(pa.type_for_alias(f"uint{bits}"), integers(bits, False)) for bits in (8, 16, 32, 64)],
    (pa.float16(), lambda rng: np.float16(rng.random())),
    *[(kind, lambda rng: rng.choice([rng.random(), 1.25, float("inf")])) for kind in (pa.float32(), pa.float64())],
    (pa.decimal32(7, 2), decimals(7, 2)),
    (pa.decimal64(15, 0), decimals(15, 0)),
    (pa.decimal128(38, 5), decimals(38, 5)),
    (pa.decimal256(20, 2), decimals(20, 2)),
    (pa.decimal256(70, 9), decimals(70, 9)),
    *[(kind, lambda rng: dt.date(2020, 1, rng.randint(1, 31))) for kind in (pa.date32(), pa.date64())],
    *[(pa.time32(unit), lambda rng: rng.randrange(86_400)) for unit in UNITS[:2]],
    *[(pa.time64(unit), lambda rng: 1000 * rng.randrange(86_400)) for unit in UNITS[2:]],
    *[(pa.timestamp(unit, zone), integers(32, True)) for unit in UNITS for zone in (None, "Europe/Oslo")],
    *[(pa.duration(unit), integers(32, True)) for unit in UNITS],
    (pa.month_day_nano_interval(), lambda rng: (rng.randrange(9), -1, rng.randrange(10**12))),
    *[(kind, lambda rng: rng.choice(WORDS)) for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.json_())],
    *[(kind, lambda rng: rng.randbytes(rng.randrange(20))) for kind in (pa.binary(), pa.large_binary())],
    (pa.binary_view(), lambda rng: rng.randbytes(rng.randrange(20))),
    (pa.binary(3), lambda rng: rng.randbytes(3)),
    (pa.uuid(), lambda rng: rng.randbytes(16)),
]


def null_mask(rng, length):
    share = rng.choice([0, 0.3, 0.3, 1])
    return pa.array([rng.random() < share for _ in range(length)], pa.bool_())


def random_maker(rng, depth):
    """A function that makes arrays of one random type, of any length. Each is a slice, and so are its children."""
    make = leaf_maker(rng) if depth == 0 else rng.choice(CONTAINERS)(rng, lambda: random_maker(rng, depth - 1))

    def make_slice(length):
        before = rng.choice([0, 1, 9])
        return make(before + length + rng.choice([1, 2])).slice(before, length)

    return make_slice


def leaf_maker(rng, _child=None):
    kind, draw = rng.choice(LEAVES)
    return lambda length: pa.array([None if null else draw(rng) for null in null_mask(rng, length).to_pylist()], kind)


def struct_maker(rng, child):
    fields = [child(), child()]
    return lambda length: pa.StructArray.from_arrays(
        [make(length) for make in fields], ["a", "b"], mask=null_mask(rng, length)
    )


def random_offsets(rng, length):
    return list(itertools.accumulate(rng.randrange(3) for _ in range(length + 1)))


def list_maker(rng, child):
    elements = child()
    layout = rng.choice([pa.ListArray, pa.LargeListArray])

    def make(length):
        offsets = random_offsets(rng, length)
        return layout.from_arrays(offsets, elements(offsets[-1] + 1), mask=null_mask(rng, length))

    return make


def list_view_maker(rng, child):
    elements = child()
    layout = rng.choice([pa.ListViewArray, pa.LargeListViewArray])

    def make(length):
        starts = [rng.randrange(5) for _ in range(length)]
        sizes = [rng.randrange(3) for _ in range(length)]
        return layout.from_arrays(starts, sizes, elements(7), mask=null_mask(rng, length))

    return make


def fixed_list_maker(rng, child):
    elements = child()
    size = rng.randint(1, 3)
    return lambda length: pa.FixedSizeListArray.from_arrays(elements(size * length), size, mask=null_mask(rng, length))


def map_maker(rng, child):
    values = child()

    def make(length):
        offsets = random_offsets(rng, length)
        keys = pa.array(map(str, range(offsets[-1])), pa.string())
        return pa.MapArray.from_arrays(offsets, keys, values(offsets[-1]), mask=null_mask(rng, length))

    return make


def union_maker(rng, child):
    members = [child(), child()]
    codes = [5, 2]
    is_dense = rng.random() < 0.5

    def make(length):
        ids = pa.array(rng.choices(codes, k=length), pa.int8())
        children = [member(length) for member in members]
        if is_dense:
            return pa.UnionArray.from_dense(ids, pa.array(range(length), pa.int32()), children, ["a", "b"], codes)
        return pa.UnionArray.from_sparse(ids, children, ["a", "b"], codes)

    return make


def dictionary_maker(rng, child):
    values = child()
    key_type = rng.choice([pa.int8(), pa.uint16(), pa.int32(), pa.uint64()])

    def make(length):
        keys = [None if null else rng.randrange(4) for null in null_mask(rng, length).to_pylist()]
        return pa.DictionaryArray.from_arrays(pa.array(keys, key_type), values(4))

    return make


def runs_maker(rng, child):
    values = child()
    # pyarrow cannot import runs of runs, and aborts on null runs of an extension type.
    while pa.types.is_run_end_encoded(kind := values(0).type) or "extension" in str(kind):
        values = child()
    end_type = rng.choice([pa.int16(), pa.int32(), pa.int64()])

    def make(length):
        ends = [end for end in range(1, length) if rng.random() < 0.4] + [length]
        return pa.RunEndEncodedArray.from_arrays(pa.array(ends, end_type), values(len(ends)))

    return make


CONTAINERS = [
    leaf_maker,
    struct_maker,
    struct_maker,
    list_maker,
    list_view_maker,
    fixed_list_maker,
    map_maker,
    union_maker,
    dictionary_maker,
    runs_maker,
]


def random_table(rng):
    rows = rng.choice([0, 1, 12, 40])
    columns = {}
    for name in "xy":
        make = random_maker(rng, rng.randrange(4))
        cuts = [0, *sorted(rng.choices(range(rows + 1), k=rng.randrange(3))), rows]
        columns[name] = pa.chunked_array([make(end - start) for start, end in itertools.pairwise(cuts)])
    return pa.table(columns)


@pytest.mark.parametrize("seed", range(400))
def test_arrow_tables(path, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    rows = table.to_pylist()

    vtx.write(table, path, compact=seed % 4 == 0)
    back = vtx.read(path)
    back.validate(full=True)
    assert back.schema == table.schema
    assert back.to_pylist() == rows

    cut = rng.randint(0, len(rows))
    with vtx.Writer(path) as writer:
        writer.write(table.slice(cut))
        writer.write(table.slice(0, cut).select(["y", "x"]))
    rows = rows[cut:] + rows[:cut]
    assert vtx.read(path).to_pylist() == rows
    indices = rng.choices(range(len(rows)), k=min(len(rows), 5))
    assert vtx.open(path).take(indices).to_pylist() == [rows[index] for index in indices]


def pandas_columns(rng, rows):
    numbers = np.array([rng.randrange(1, 100) for _ in range(rows)])
    words = rng.choices([*WORDS, None], k=rows)
    return [
        numbers,
        numbers / 7,
        numbers > 50,
        pd.array([None if number % 3 == 0 else 2**60 + int(number) for number in numbers], "Int64"),
        pd.array(words, "string"),
        pd.Categorical(words, WORDS[::-1], ordered=rng.random() < 0.5),
        pd.cut(numbers, [0, 10, 50, 90]),
        pd.to_datetime(numbers, unit="D", utc=True).tz_convert("Europe/Oslo"),
        pd.to_timedelta(numbers, unit="s"),
        pd.to_datetime(numbers, unit="D").to_period("W"),
        pd.Categorical(pd.to_datetime(numbers, unit="D").to_period("M")),
        pd.IntervalIndex.from_arrays(numbers, numbers + 1),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_pandas_frames(path, seed):
    rng = random.Random(seed)
    rows = rng.choice([2, 30])
    index = rng.choice(
        [
            pd.RangeIndex(rows, name="id"),
            pd.RangeIndex(7, 7 + 3 * rows, 3),
            pd.Index([f"k{row}" for row in range(rows)]),
            pd.period_range("2020", periods=rows, freq="M", name="month"),
            pd.MultiIndex.from_product([["a", "b"], range(rows // 2)], names=["letter", None]),
        ]
    )
    frame = pd.DataFrame(dict(zip("abcd", rng.sample(pandas_columns(rng, rows), 4), strict=True))).set_axis(index)

    vtx.write(frame, path)
    pd.testing.assert_frame_equal(vtx.read(path).to_pandas(), frame)

    cut = rng.randrange(1, rows)
    with vtx.Writer(path) as writer:
        writer.write(frame.iloc[:cut])
        writer.write(frame.iloc[cut:, ::-1])
    indices = rng.choices(range(rows), k=rows)
    pd.testing.assert_frame_equal(vtx.open(path).take(indices).to_pandas(), frame.iloc[indices])


def polars_column(rng, rows, depth):
    if depth > 0:
        inner = polars_column(rng, 2 * rows, depth - 1)
        pairs = pl.DataFrame({"x": inner, "row": [row // 2 for row in range(2 * rows)]})
        lists = pairs.group_by("row", maintain_order=True).agg("x")["x"]
        structs = pl.DataFrame({"a": inner[:rows], "b": inner[rows:]}).to_struct()
        return rng.choice([lists, lists.list.to_array(2), structs])
    if rng.random() < 0.4:
        dtype = rng.choice([pl.String, pl.Binary, pl.Categorical, pl.Enum(WORDS)])
        return pl.Series(rng.choices([*WORDS, None], k=rows), dtype=pl.String).cast(dtype)
    times = [pl.Date, pl.Time, pl.Duration("ms"), pl.Datetime("ns", "Europe/Oslo")]
    dtype = rng.choice([pl.Boolean, pl.Int8, pl.UInt64, pl.Float32, pl.Decimal(9, 2), *times])
    return pl.Series(rng.choices([*range(9), None], k=rows), dtype=pl.Int64).cast(dtype)


@pytest.mark.parametrize("seed", range(40))
def test_polars_frames(path, seed):
    rng = random.Random(seed)
    whole = pl.DataFrame({name: polars_column(rng, 30, rng.randrange(3)) for name in "abc"})
    frame = pl.concat([whole[3:20], whole[25:]], rechunk=False)

    vtx.write(frame, path)
    polars.testing.assert_frame_equal(pl.DataFrame(vtx.read(path)), frame)

    with vtx.Writer(path) as writer:
        writer.write(frame[:7])
        writer.write(frame[7:].select("c", "b", "a"))
    indices = rng.choices(range(len(frame)), k=9)
    polars.testing.assert_frame_equal(pl.DataFrame(vtx.open(path).take(indices)), frame[indices])
