"""A dataset gives Polars what a frame in memory would, and takes its queries' results as they come."""

import datetime as dt
import operator
import pickle
import random
import re
import subprocess
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import vtx
from vtx._polars import scan

NAN = float("nan")
INF = float("inf")
OSLO = ZoneInfo("Europe/Oslo")
SIZES = pl.Enum(["S", "M", "L", "unused"])
TEXTS = ["", "a", "ab", "a.b", "a%b", "a\nb", "ba", "é", "a long text, which no view holds in itself"]
# The last two are the same on the clock, in the night when summer time ends.
MOMENTS = [dt.datetime(2024, 10, 27, hour, 30, tzinfo=OSLO, fold=fold) for hour, fold in [(0, 0), (2, 0), (2, 1)]]
PRICES = [Decimal(text) for text in ("0", "0.07", "0.1", "0.3", "-1.25", "24", "9999999999999.99")]
VALUES = {
    "integer": (pl.Int64, [-(2**63), -1, 0, 1, 24, 2**63 - 1]),
    "float": (pl.Float64, [NAN, -NAN, -0.0, 0.0, 0.1, 24.0, INF, -INF]),
    "narrow": (pl.Float32, [NAN, -0.0, 0.0, 0.1, 24.0, INF]),
    "price": (pl.Decimal(15, 2), PRICES),
    "wide": (pl.Decimal(38, 10), [Decimal("0.1"), Decimal(24), Decimal("9" * 28), Decimal("-1e-10")]),
    "oslo": (pl.Datetime("us", "Europe/Oslo"), MOMENTS),
    "utc": (pl.Datetime("ns", "UTC"), [moment.astimezone(dt.timezone.utc) for moment in MOMENTS]),
    "day": (pl.Date, [dt.date(1969, 12, 31), dt.date(2024, 10, 27)]),
    "text": (pl.String, TEXTS),
    "category": (pl.Categorical, TEXTS),
    "size": (SIZES, ["S", "M", "L"]),
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS += [pl.Expr.eq_missing, pl.Expr.ne_missing]
REGEXES = ["^a", "b$", "a.b", r"a\.b", "(?s)a.b", "(?s)^a.*b$", "(?s)^.$", "^$", "a%", "a|é", r"a\b", "(?s).*?", "a*"]


@pytest.fixture(params=["provider", "plugin"])
def lazy(request, path, monkeypatch):
    """Writes a table, and reads it through each of Polars' two interfaces."""
    if request.param == "plugin":
        monkeypatch.setattr(scan, "_RELEASES_WITH_KNOWN_HOOKS", ())

    def write(table):
        vtx.write(table, path)
        return vtx.dataset(path).to_polars()

    return write


def random_frame(rng, rows=200):
    columns = [pl.Series(name, rng.choices([*values, None], k=rows), dtype) for name, (dtype, values) in VALUES.items()]
    return pl.DataFrame(columns).with_row_index("row")


def random_test(rng):
    pick = rng.choice
    name = pick(list(VALUES))
    dtype, values = VALUES[name]
    column = pl.col(name)
    number = pl.col(pick(["integer", "float", "narrow", "price", "wide"]))
    text = pick([pl.col("text"), pl.col("category").cast(pl.String), pl.col("size").cast(pl.String)])
    listed = pl.Series(rng.sample([*values, None], 2), dtype=dtype).implode()
    forms = [
        *[lambda: pick(COMPARISONS)(column, pick(values))] * 4,
        lambda: pick(COMPARISONS)(number, pick([0, 24, 0.1, 0.3, 0.07, -0.0, Decimal("0.075"), Decimal("0.1")])),
        lambda: pick(COMPARISONS)(number, pl.col(pick(["integer", "float", "price", "wide"]))),
        lambda: pick(COMPARISONS)(*map(pl.col, rng.sample(["text", "category", "size"], 2))),
        lambda: pick(COMPARISONS)(pl.lit(pick(values), dtype), column),
        lambda: pick(COMPARISONS)(pl.col("oslo").dt.date(), pl.col("day")),
        lambda: column.is_in(listed, nulls_equal=pick([True, False])),
        lambda: column.is_between(pl.lit(pick(values)), pl.lit(pick(values))),
        lambda: pick([column.is_null, column.is_not_null])(),
        lambda: getattr(
            pl.col(pick(["float", "narrow"])), pick(["is_nan", "is_not_nan", "is_finite", "is_infinite"])
        )(),
        lambda: text.str.contains(pick(REGEXES)),
        lambda: text.str.contains_any(rng.sample(TEXTS, 2)),
        lambda: pl.col(pick(["category", "size"])).cat.starts_with(pick(["a", "a%", "S"])),
    ]
    return pick(forms)()


def test_random_filters_give_the_rows_that_they_give_in_memory(lazy):
    answered = 0
    for seed in range(3):
        rng = random.Random(seed)
        frame = random_frame(rng)
        ours = lazy(frame)
        for _ in range(200):
            test = random_test(rng)
            where = rng.choice([test, ~test, test | random_test(rng), ~(test & random_test(rng))])
            try:
                expected = frame.lazy().filter(where).select("row").collect()
            except pl.exceptions.PolarsError:
                continue
            assert ours.filter(where).select("row").collect().equals(expected), (seed, str(where))
            answered += 1
    assert answered > 450


def test_a_decimal_becomes_the_float_that_it_does_in_polars(lazy):
    units = np.random.default_rng(0).integers(1 - 10**15, 10**15, 2000).tolist()
    for scale in (2, 7, 15):
        prices = pl.Series([Decimal(unit).scaleb(-scale) for unit in units], dtype=pl.Decimal(15, scale))
        frame = pl.DataFrame({"price": prices, "float": prices.cast(pl.Float64)})
        assert len(lazy(frame).filter(pl.col("price") == pl.col("float")).collect()) == len(frame)


@pytest.fixture(scope="module")
def sorted_file(tmp_path_factory):
    """A few rows in its middle differ from all others."""
    rows = 400_000
    is_rare = pl.int_range(rows).is_between(200_000, 200_009)
    text = pl.when(is_rare).then(pl.lit("M")).otherwise(pl.lit("S"))
    frame = pl.select(
        text=text,
        category=text.cast(pl.Categorical),
        size=text.cast(pl.Enum(["M", "S"])),
        price=is_rare.cast(pl.Int64).cast(pl.Decimal(15, 2)),
        float=pl.when(is_rare).then(NAN).otherwise(1.0),
        payload=pl.Series(np.random.default_rng(0).integers(2**62, size=rows)),
    )
    path = tmp_path_factory.mktemp("sorted") / "t.vortex"
    vtx.write(frame, path)
    return path, frame


@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame.filter(pl.col("size") < "S"),
        lambda frame: frame.filter(pl.col("size").is_in(["M"])),
        lambda frame: frame.filter(pl.col("category") == "M"),
        lambda frame: frame.filter(pl.col("category").cat.starts_with("M")),
        lambda frame: frame.filter(pl.col("text").eq_missing("M")),
        lambda frame: frame.filter(pl.col("text").str.contains_any(["M", "L"])),
        lambda frame: frame.filter(pl.sql_expr("text LIKE '%M%_%' OR text LIKE 'M%'")),
        lambda frame: frame.filter(pl.col("price") > 0.5),
        lambda frame: frame.filter(~pl.col("float").is_finite()),
        lambda frame: frame.filter(pl.col("text") == "M").top_k(10, by="payload").sort("payload"),
        lambda frame: frame.slice(200_000, 10),
        lambda frame: frame.tail(10),
    ],
)
def test_filters_and_slices_skip_bytes(sorted_file, query):
    path, frame = sorted_file
    dataset = vtx.dataset(path)
    found = query(dataset.to_polars()).collect()
    assert len(found) == 10
    assert_frame_equal(found, query(frame))
    assert 0 < dataset.bytes_read < path.stat().st_size / 3


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_queries_give_what_they_give_in_memory(lazy, engine):
    frame = random_frame(random.Random(0)).with_columns(pair=pl.struct("size", "price"), sizes=pl.concat_list("size"))
    ours = lazy(frame)
    is_big = pl.col("integer") > 0
    other = pl.LazyFrame({"row": pl.Series([3, 5, 900], dtype=pl.UInt32)})
    queries = [
        lambda rows: rows,
        lambda rows: rows.select(pl.len()),
        lambda rows: rows.filter(is_big).select(pl.len()),
        lambda rows: rows.select(pl.col("price").min(), pl.col("day").max(), pl.col("text").null_count()),
        lambda rows: rows.head(0),
        lambda rows: rows.filter(False),
        lambda rows: rows.filter(pl.lit(None, pl.Boolean) | is_big),
        lambda rows: rows.filter(pl.col("text").str.contains("a|b"), is_big).top_k(3, by="row"),
        lambda rows: pl.concat([rows.top_k(3, by="row"), rows.filter(is_big).bottom_k(3, by="row")]),
        lambda rows: rows.head(900),
        lambda rows: rows.slice(190, 50),
        lambda rows: rows.slice(900, 5),
        lambda rows: rows.slice(-900, 705),
        lambda rows: rows.slice(150),
        lambda rows: rows.slice(20, 50).filter(is_big),
        lambda rows: rows.filter(is_big).slice(5, 7),
        lambda rows: rows.with_row_index().filter(is_big),
        lambda rows: rows.with_row_index(offset=7).filter(pl.col("index") < 12),
        lambda rows: rows.with_row_index().tail(5).select("index"),
        lambda rows: rows.with_row_index().filter(pl.col("index") < 12).join(other, on="row").sort("row"),
        lambda rows: rows.filter(pl.col("pair").struct.field("size") > "S"),
        lambda rows: rows.filter(pl.col("row").map_batches(lambda row: row > 190, pl.Boolean, is_elementwise=True)),
        lambda rows: rows.sort("float", "row").head(3),
        lambda rows: rows.join(rows.filter(is_big), on="row").sort("row"),
        lambda rows: pl.concat([rows.filter(is_big), rows.head(3)]),
    ]
    for name in frame.columns:
        queries.append(lambda rows, name=name: rows.filter(pl.col(name).is_null()).join(other, on="row", how="anti"))
        queries.append(lambda rows, name=name: rows.join(rows.head(1), on=name, how="semi").sort("row"))
    for number, query in enumerate(queries):
        found = query(ours).collect(engine=engine)
        assert found.sort(pl.first()).equals(query(frame.lazy()).collect().sort(pl.first())), number


def test_the_frames_of_a_large_scan_keep_their_order(lazy):
    frame = pl.select(row=pl.int_range(600_000)).with_columns(text=pl.col("row").cast(pl.String))
    ours = lazy(frame)
    assert_frame_equal(ours.collect(), frame)
    for where in (pl.col("row") % 7 == 0, pl.col("text").str.contains("[17]$")):
        assert_frame_equal(ours.filter(where).collect(), frame.filter(where))
        assert_frame_equal(ours.filter(where).head(3).collect(), frame.filter(where).head(3))


def test_polars_orders_joins_by_our_row_counts(tmp_path):
    tables = {}
    for name, rows in {"large": 100_000, "small": 10}.items():
        vtx.write(pl.DataFrame({"key": range(rows)}), tmp_path / f"{name}.vortex")
        tables[name] = vtx.dataset(tmp_path / f"{name}.vortex").to_polars()
    plan = tables["large"].join(tables["small"], on="key").explain()
    assert re.findall(r"ESTIMATED ROWS: (\d+)", plan) == ["100000", "10"]
    assert "BUILD SIDE: PreferRight" in plan


def test_a_filter_on_partitions_opens_no_other_file(tmp_path):
    vtx.write_dataset(pl.DataFrame({"day": [1, 2], "x": [10, 20]}), tmp_path / "t", partition_by="day")
    next((tmp_path / "t" / "day=1").glob("*.vortex")).write_bytes(b"damaged")
    dataset = vtx.dataset(tmp_path / "t", schema=pa.schema({"x": pa.int64(), "day": pa.int64()}))
    assert dataset.to_polars().filter(day=2).collect().rows() == [(20, 2)]
    with pytest.raises(Exception, match="day=1"):
        dataset.to_polars().collect()


def test_a_lazy_frame_pickles_and_follows_changes(tmp_path):
    vtx.write_dataset(pl.DataFrame({"x": [1, 2, 3]}), tmp_path / "t")
    dataset = vtx.dataset(tmp_path / "t")
    frame = dataset.to_polars()
    assert pickle.loads(pickle.dumps(frame)).collect()["x"].to_list() == [1, 2, 3]
    assert frame.select(pl.len()).collect().item() == 3
    dataset.delete("x = 2")
    assert frame.select(pl.len()).collect().item() == 2
    assert frame.collect()["x"].to_list() == [1, 3]


def test_a_lazy_frame_keeps_its_columns_when_the_table_gains_one(tmp_path):
    vtx.write_dataset(pl.DataFrame({"x": [1, 2]}), tmp_path / "t")
    dataset = vtx.dataset(tmp_path / "t")
    frame = dataset.to_polars()
    vtx.write_dataset(pl.DataFrame({"x": [3], "y": ["new"]}), tmp_path / "t", mode="append")
    dataset.delete("x = 2")
    assert dataset.schema.names == ["x", "y"]
    assert_frame_equal(frame.collect(), pl.DataFrame({"x": [1, 3]}), check_row_order=False)


def test_the_public_interface_serves_where_a_private_hook_is_gone(path, monkeypatch):
    monkeypatch.delitem(sys.modules, "vtx._polars.provider", raising=False)
    monkeypatch.delattr("polars.io._utils.null_count_dtype")
    vtx.write(pl.DataFrame({"x": [1, 2]}), path)
    assert vtx.dataset(path).to_polars().filter(x=2).collect()["x"].to_list() == [2]


def nestings(values):
    """Columns of three rows, which hold these three values."""
    yield values
    yield pa.ListArray.from_arrays([0, 2, None, 3], values)
    yield pa.LargeListArray.from_arrays([0, 0, 1, 3], pa.StructArray.from_arrays([values], ["inner"]))
    yield pa.FixedSizeListArray.from_arrays(values, 1)
    yield pa.MapArray.from_arrays([0, 2, 2, 3], pa.array(["a", "b", "c"]), values)


NUMBERS = ["int8", "uint64", "float16", "float32", "date32", "time32[s]", "time64[us]", "duration[s]", "timestamp[s]"]
STRINGS = ["string", "large_string", "string_view", "binary", "large_binary", "binary_view"]
DECIMALS = [pa.decimal32(5, 1), pa.decimal64(15, 1), pa.decimal128(38, 1)]
LEAVES = [
    *[pa.array([1, None, 2], kind) for kind in NUMBERS],
    *[pa.array(["a", None, TEXTS[-1]], kind) for kind in STRINGS],
    *[pa.array([Decimal("1.5"), None, Decimal(-2)], kind) for kind in DECIMALS],
    *[pa.array(values).dictionary_encode() for values in (["b", None, "a"], [7, None, 7], [b"b", None, b"a"])],
    pa.nulls(3),
    pa.array([True, None, False]),
    pa.array([0, None, 86_400_000], pa.date64()),
    pa.array([1, None, 2], pa.timestamp("ns", "Europe/Oslo")),
    pa.array([b"ab", None, b"cd"], pa.binary(2)),
    pa.array([b"a" * 16, None, b"b" * 16], pa.uuid()),
    pa.array(["1", None, "[]"], pa.json_()),
    pa.array([{}, None, {}], pa.struct([])),
]


@pytest.mark.parametrize("values", LEAVES, ids=lambda values: str(values.type))
def test_every_type_that_polars_takes(lazy, values):
    table = pa.table({f"x{number}": column for number, column in enumerate(nestings(values))})
    expected = pl.DataFrame(table.to_batches()[0])
    ours = lazy(table)
    assert ours.collect_schema() == expected.schema
    assert_frame_equal(ours.collect(), expected)
    assert_frame_equal(ours.collect(engine="streaming"), expected)
    assert_frame_equal(ours.slice(1).collect(), expected[1:])
    assert_frame_equal(lazy(expected.lazy()).collect(), expected)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([Decimal(1)], pa.decimal256(20, 0)),
        pa.array([[1]], pa.list_view(pa.int8())),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
    ],
    ids=lambda values: str(values.type),
)
def test_a_type_that_polars_lacks_is_named(lazy, values):
    with pytest.raises(Exception, match="odd.*Polars cannot read"):
        lazy(pa.table({"odd": values})).collect()


def test_a_query_without_rows_keeps_its_types(path):
    frame = random_frame(random.Random(0))
    vtx.write(frame.lazy().filter(pl.col("row") > 900), path)
    assert_frame_equal(vtx.dataset(path).to_polars().collect(), frame.clear())


def test_the_pieces_of_a_query_keep_their_order_and_their_categories(tmp_path):
    frames = [random_frame(random.Random(seed), 5) for seed in range(20)]
    query = pl.concat([frame.lazy() for frame in frames])
    vtx.write(query, tmp_path / "t.vortex")
    vtx.write_dataset(query, tmp_path / "t")
    for name in ("t.vortex", "t"):
        assert_frame_equal(vtx.dataset(tmp_path / name).to_polars().collect(), pl.concat(frames))


def test_a_query_that_fails_late_leaves_no_file(path):
    pieces = [pl.LazyFrame({"x": [text] * 200_000}) for text in ("1", "2", "three")]
    with pytest.raises(pl.exceptions.InvalidOperationError, match="three"):
        vtx.write(pl.concat(pieces).cast(pl.Int64), path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize(
    "ending",
    [
        "batches = rows.collect_batches(); next(batches); time.sleep(0.1)",
        "batches = rows.filter(pl.col('x').sin() > 0).collect_batches(); next(batches); time.sleep(0.1)",
        "next(rows.collect_batches())",
        "rows.sink_batches(lambda _: True)",
        "rows.filter(pl.col('x') > 5).head(1).collect()",
    ],
)
def test_the_interpreter_exits_while_a_query_is_unfinished(path, ending):
    vtx.write(pl.select(x=pl.int_range(5_000_000)), path)
    code = f"import sys, time, polars as pl, vtx; rows = vtx.dataset(sys.argv[1]).to_polars(); {ending}"
    assert subprocess.run([sys.executable, "-c", code, path], timeout=30).returncode == 0


QUERY_LATE = """
import atexit, sys, threading, polars as pl, vtx

def query():
    print(rows.filter(pl.col("x") > 3, pl.col("x").sin() < 2).collect().height)

def query_after_main():
    threading.main_thread().join()
    query()

def query_while_main_returns():
    def pause(batch):
        started.set()
        threading.main_thread().join()
        return batch

    kept = rows.filter(pl.col("x") > 3, pl.col("x").sin() < 2)
    print(kept.map_batches(pause, streamable=True).collect(engine="streaming").height)

if sys.argv[2] == "atexit":
    atexit.register(query)
rows = vtx.dataset(sys.argv[1]).to_polars()
query()
if sys.argv[2] == "after":
    threading.Thread(target=query_after_main).start()
if sys.argv[2] == "during":
    started = threading.Event()
    threading.Thread(target=query_while_main_returns).start()
    started.wait()
"""


@pytest.mark.parametrize("when", ["during", "after", "atexit"])
def test_a_query_outlasts_the_main_thread(path, when):
    vtx.write(pl.select(x=pl.int_range(3_000_004)), path)
    ended = subprocess.run([sys.executable, "-c", QUERY_LATE, path, when], timeout=30, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.split()) == (0, ["3000000"] * 2), ended.stderr


def test_a_lazy_frame_is_a_plain_one(lazy):
    frame = lazy(pa.table({"a": [2, 1]}))
    assert type(frame) is pl.LazyFrame
    aligned = pl.align_frames(frame, frame.filter(a=1), pl.LazyFrame({"a": [3]}), on="a")
    assert aligned[0].collect()["a"].to_list() == [1, 2, 3]


WRITE_A_LARGE_QUERY = """
import sys, polars as pl, vtx
from polars.io.plugins import register_io_source

def source(*_):
    for piece in range(250):
        yield pl.select(x=pl.repeat(piece, 500_000, dtype=pl.Int64)).rechunk()

getattr(vtx, sys.argv[1])(register_io_source(source, schema={"x": pl.Int64}), sys.argv[2])
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("write", ["write", "write_dataset"])
def test_a_query_is_written_in_bounded_memory(tmp_path, monkeypatch, write):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    target = tmp_path / ("t.vortex" if write == "write" else "t")
    mebibytes = int(subprocess.check_output([sys.executable, "-c", WRITE_A_LARGE_QUERY, write, target]))
    assert len(vtx.dataset(target)) == 125_000_000
    assert mebibytes < 500
