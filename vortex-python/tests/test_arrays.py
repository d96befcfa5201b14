"""`vtx.array` against pyarrow, Polars and numpy."""

import datetime as dt
import operator
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import vtx

NOON = dt.datetime(2024, 3, 1, 12)
DAY = dt.timedelta(days=1)


def column(values, kind=None):
    """Some hundred rows with nulls, sliced so that bitmaps start inside a byte."""
    return pa.array([*values, None] * 100, kind).slice(3, 290)


ORDERED = [
    column([True, False]),
    *(column([1, 100, 7], kind) for kind in [pa.int8(), pa.uint16(), pa.int32(), pa.uint64()]),
    *(column([1.5, -2.25, 1e9], kind) for kind in [pa.float32(), pa.float64()]),
    *(column(["b", "", "é" * 20], kind) for kind in [pa.string(), pa.large_string()]),
    column([b"\xff", b"a"]),
    column([b"ab", b"cd"], pa.binary(2)),
    *(column([Decimal("1.25"), Decimal("-3.10")], kind) for kind in [pa.decimal128(9, 2), pa.decimal256(50, 2)]),
    *(column([NOON.date(), dt.date(1960, 1, 1)], kind) for kind in [pa.date32(), pa.date64()]),
    *(column([NOON, NOON + DAY], pa.timestamp(unit, zone)) for unit, zone in [("s", None), ("ns", "Asia/Tokyo")]),
    *(column([dt.time(1), dt.time(23, 59)], kind) for kind in [pa.time32("s"), pa.time64("ns")]),
    column([DAY, -DAY], pa.duration("ms")),
]
OTHERS = [
    pa.nulls(290),
    column(["b", "", "é" * 20], pa.string_view()),
    column([Decimal("1.25"), Decimal("-3.10")], pa.decimal32(5, 2)),
    column(["x", "y"]).dictionary_encode(),
    pc.run_end_encode(column([1, 1, 2])),
    column([[1, None], []]),
    column([["a"], ["b", "c"]], pa.large_list(pa.string())),
    column([[DAY], []]),
    column([[1.0, 2.0], [3.0, 4.0]], pa.list_(pa.float32(), 2)),
    column([{"a": 1, "b": ["x"]}, {"a": None, "b": None}]),
    column([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
    column([pa.MonthDayNano([1, 2, 3]), pa.MonthDayNano([0, 0, -1])]),
    column([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes], pa.uuid()),
]
COMPARISONS = {
    operator.eq: pc.equal,
    operator.ne: pc.not_equal,
    operator.lt: pc.less,
    operator.le: pc.less_equal,
    operator.gt: pc.greater,
    operator.ge: pc.greater_equal,
}


def name(values):
    return str(values.type)


def assert_same(found, expected):
    arrow = pa.array(found)
    arrow.validate(full=True)
    assert found.type == arrow.type == expected.type
    assert arrow.to_pylist() == expected.to_pylist()


@pytest.fixture(params=["plain", "compressed", "compact"])
def make(request):
    if request.param == "plain":
        return vtx.array
    return lambda values: vtx.array(values).compress(compact=request.param == "compact")


@pytest.mark.parametrize("values", ORDERED + OTHERS, ids=name)
def test_every_type_comes_back_and_gives_its_rows(make, values):
    array = make(values)
    rows = values.to_pylist()
    assert_same(array, values)
    assert_same(array[5:-7], values[5:-7])
    assert_same(array[9:2], values[0:0])
    assert_same(pickle.loads(pickle.dumps(array)), values)
    assert list(array) == rows
    assert [array[0], array[-2]] == [rows[0], rows[-2]]
    assert array[::-3].to_pylist() == rows[::-3]
    assert array.take([7, None, 0, 7]).to_pylist() == [rows[7], None, rows[0], rows[7]]
    assert array.filter(np.arange(290) % 7 == 0).to_pylist() == rows[::7]
    assert array.null_count == rows.count(None)
    assert array.is_null().to_pylist() == [row is None for row in rows]
    assert array.equals(values)
    assert repr(array).startswith(f"<vtx.Array of 290 {values.type}: [")


@pytest.mark.parametrize("values", ORDERED + OTHERS[1:], ids=name)
def test_every_type_is_chosen_among(make, values):
    array = make(values)
    rows = values.to_pylist()
    first = array.filter(array.is_valid())[:1]
    filled = array.fill_null(first[0])
    assert filled.type == values.type
    assert filled.to_pylist() == [first[0] if row is None else row for row in rows]
    assert (array == first[0]).to_pylist() == [None if row is None else row == first[0] for row in rows]
    chosen = vtx.array(np.arange(290) % 2 == 0).if_else(array, array[::-1])
    assert chosen.type == values.type
    assert chosen.to_pylist() == [rows[-1 - row] if row % 2 else rows[row] for row in range(290)]
    joined = vtx.concat([array[:5], values])
    assert joined.type == values.type
    assert joined.to_pylist() == rows[:5] + rows


@pytest.mark.parametrize("values", ORDERED, ids=name)
def test_comparisons_agree_with_pyarrow(make, values):
    array = make(values)
    scalar = values.drop_null()[0]
    for ours, theirs in COMPARISONS.items():
        assert_same(ours(array[1:], array[:-1]), theirs(values[1:], values[:-1]))
        assert_same(ours(array, scalar), theirs(values, scalar))
        assert_same(ours(array, scalar.as_py()), theirs(values, scalar))


def test_floats_compare_as_in_polars(make):
    values = [0.0, -0.0, float("nan"), -float("nan"), float("inf"), None, 1.5] * 50
    for compare in COMPARISONS:
        for other in [0.0, -0.0, float("nan"), float("inf"), 1]:
            assert compare(make(values), other).to_pylist() == compare(pl.Series(values), other).to_list()


def test_arithmetic_agrees_with_numpy(make):
    rng = np.random.default_rng(0)
    integers = rng.integers(1000, 1100, 3000, dtype=np.int32)
    for other in [7, 2.5, np.int32(3), rng.integers(1, 9, 3000, dtype=np.int64), rng.random(3000)]:
        for compute in [operator.add, operator.sub, operator.mul, operator.truediv]:
            np.testing.assert_array_equal(compute(make(integers), other), compute(integers, other), strict=True)
            np.testing.assert_array_equal(compute(other, make(integers)), compute(other, integers), strict=True)
    np.testing.assert_array_equal(-make(integers), -integers, strict=True)


def test_times_and_decimals_compute(make):
    moments = make(pa.array([NOON, None], pa.timestamp("s")))
    assert (moments + DAY).to_pylist() == [NOON + DAY, None]
    assert (NOON + DAY - moments).to_pylist() == [DAY, None]
    assert (moments < NOON + dt.timedelta(microseconds=1)).to_pylist() == [True, None]
    assert (moments < pd.Timestamp(NOON) + pd.Timedelta(1, "ns")).to_pylist() == [True, None]
    assert (moments == np.datetime64(NOON)).to_pylist() == [True, None]
    assert (moments > "2024-03-01").to_pylist() == [True, None]
    assert (make(pa.array([DAY], pa.duration("s"))) > DAY / 2).to_pylist() == [True]
    assert (make([Decimal("19.99")]) * 3 + Decimal("0.005")).to_pylist() == [Decimal("59.975")]


def test_a_nested_value_is_not_cut_to_fit():
    assert (vtx.array([[1], [2]]) < [1.5]).to_pylist() == [True, False]
    with pytest.raises(ValueError, match="no type in common"):
        operator.eq(vtx.array([{"a": 1}]), {"a": 1, "b": 2})


def test_logic_agrees_with_pyarrow(make):
    left = pa.array([True, False, None] * 3)
    right = pa.array([True] * 3 + [False] * 3 + [None] * 3)
    assert_same(make(left) & right, pc.and_kleene(left, right))
    assert_same(make(left) | right, pc.or_kleene(left, right))
    assert_same(False | make(left), pc.or_kleene(left, False))
    assert_same(~make(left), pc.invert(left))
    assert_same(make(left).if_else("yes", "no"), pc.if_else(left.fill_null(False), "yes", "no"))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1", None, "-7"], pa.int8()),
        ([1, None, 300], pa.string()),
        ([1, None, 300], pa.decimal128(25, 2)),
        ([NOON, None], pa.date32()),
        ([DAY, None], pa.duration("s")),
        ([[DAY], None], pa.list_(pa.duration("s"))),
        (["a", "b", "a"], pa.dictionary(pa.int8(), pa.string())),
        ([None, None], pa.float32()),
    ],
)
def test_casts_agree_with_pyarrow(make, values, kind):
    assert_same(make(values).cast(kind), pa.array(values).cast(kind))


def test_search_agrees_with_numpy(make):
    values = np.sort(np.random.default_rng(0).integers(0, 5000, 50_000))
    sought = np.array([-1, 0, 77, 4999, 6000])
    array = make(values)
    for side in ["left", "right"]:
        np.testing.assert_array_equal(array.search_sorted(sought, side), values.searchsorted(sought, side))
        assert array.search_sorted(77, side) == values.searchsorted(77, side)


def test_other_libraries_give_and_take_it():
    for series in [pl.Series([1, None, 3]), pl.Series(["a", None]), pl.Series([[1], None]), pl.Series([{"a": 1}])]:
        assert pl.Series(vtx.array(series).compress()).equals(series, check_dtypes=True)
    assert vtx.array(pd.Series([1.5, None])).to_pylist() == [1.5, None]
    categories = pd.Series(pd.cut([1, 5, 9], 2))
    assert_same(vtx.array(categories).compress(), pa.array(categories))
    assert vtx.array(np.arange(6).reshape(2, 3).T).to_pylist() == [[0, 3], [1, 4], [2, 5]]
    assert vtx.array(row * row for row in range(3)).to_pylist() == [0, 1, 4]
    assert_same(vtx.array(pa.chunked_array([[1], [], [2, 3]])), pa.array([1, 2, 3]))
    assert_same(vtx.array(pa.chunked_array([], pa.string())), pa.array([], pa.string()))
    assert_same(vtx.array([1, 2], "int8"), pa.array([1, 2], pa.int8()))
    assert pa.array(vtx.array([1, 2]), pa.float32()).type == pa.float32()
    for table in [pa.table({"a": [1, 2]}), pl.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": [1, 2]})]:
        assert vtx.array(table).compress()["a"].to_pylist() == [1, 2]


@pytest.mark.parametrize("values", ORDERED + OTHERS, ids=name)
def test_every_type_goes_through_a_file(make, values, path):
    vtx.write_array(make(values), path)
    assert vtx.read(path).column("value").to_pylist() == values.to_pylist()
    assert_same(vtx.read_array(path)["value"], values)


def test_a_table_keeps_its_encodings_in_a_file(path):
    numbers = np.random.default_rng(0).geometric(0.01, 200_000)
    table = pa.table({"a": numbers, "b": -numbers})
    compact = vtx.array(table).compress(compact=True)
    vtx.write_array(compact, path)
    assert vtx.read(path) == table
    read = vtx.read_array(path, ["b"])
    assert read.type == pa.struct([("b", pa.int64())])
    assert "vortex.pco" in read.tree()
    assert read.nbytes == compact["b"].nbytes
    with pytest.raises(KeyError, match="no 'c' among"):
        vtx.read_array(path, ["c"])

    levels = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), ["low", "high", "unused"], ordered=True)
    vtx.write_array(vtx.array(levels).compress(), path)
    assert vtx.read_array(path)["value"].to_arrow() == levels
    vtx.write_array(vtx.array(table)[:0], path)
    assert vtx.read_array(path)["a"].to_pylist() == []


def test_compression_saves_memory_and_compute_keeps_it():
    years = vtx.array(np.random.default_rng(0).integers(1990, 2020, 300_000))
    assert years.nbytes == 2_400_000
    compressed = years.compress()
    assert compressed.nbytes < 200_000
    assert "fastlanes.for" in compressed.tree()
    assert (compressed + 1).nbytes == compressed.nbytes


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda numbers: vtx.array("text"), TypeError, "sequence of values"),
        (lambda numbers: vtx.array(5), TypeError, "sequence of values"),
        (lambda numbers: vtx.Array([1]), TypeError, "vtx.array"),
        (lambda numbers: numbers[3], IndexError, "row 3"),
        (lambda numbers: numbers[1.0], TypeError, "integer"),
        (lambda numbers: numbers["a"], TypeError, "no fields"),
        (lambda numbers: numbers.take([-1]), IndexError, "row -1"),
        (lambda numbers: numbers.take([0.5]), ValueError, "indices"),
        (lambda numbers: numbers.filter([True]), ValueError, "1 bits for 3 rows"),
        (lambda numbers: numbers.filter([1, 0, 1]), ValueError, "bools"),
        (lambda numbers: numbers + [1, 2], ValueError, "do not pair up"),
        (lambda numbers: numbers + "a", ValueError, "there is no"),
        (lambda numbers: numbers < "a", ValueError, "no type in common"),
        (lambda numbers: numbers * 2**62, ValueError, "verflow"),
        (lambda numbers: numbers.cast(pa.uint8()), ValueError, "300"),
        (lambda numbers: numbers.search_sorted(1, "middle"), ValueError, "side"),
        (lambda numbers: numbers > 1 and numbers < 3, TypeError, "neither true nor false"),
        (lambda numbers: vtx.concat([]), ValueError, "no arrays"),
        (lambda numbers: vtx.array(pa.array([b"ab", None], pa.binary(2))).fill_null(b"a"), ValueError, "length"),
        (lambda numbers: vtx.concat([[[DAY]], [[1]]]), TypeError, "no type in common"),
    ],
)
def test_misuse_is_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call(vtx.array([1, 2, 300]))


def test_no_value_is_changed_to_fit_a_type():
    assert vtx.array([1.0, None], pa.int32()).to_pylist() == [1, None]
    for values, kind in ([1.5], pa.int32()), ([[{"a": 1.5}]], pa.list_(pa.struct([("a", pa.int8())]))):
        with pytest.raises(ValueError, match="is no int"):
            vtx.array(values, kind)
    with pytest.raises(TypeError, match="no field 'b'"):
        vtx.array([[{"a": 1}]]).cast(pa.list_(pa.struct([("b", pa.int8())])))


def test_a_uuid_compares_with_its_text():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    assert (vtx.array(pa.array([own.bytes for own in ids], pa.uuid())) == str(ids[1])).to_pylist() == [False, True]


def test_dictionaries_join_beyond_their_narrow_keys():
    kind = pa.dictionary(pa.int8(), pa.string())
    halves = [[f"{side}{n}" for n in range(100)] for side in "ab"]
    assert vtx.concat([pa.array(half, kind) for half in halves]).to_pylist() == halves[0] + halves[1]


def test_a_union_is_written(path):
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])])
    vtx.write_array(union, path)
    assert vtx.read(path)["value"].to_pylist() == [1, "b"]
