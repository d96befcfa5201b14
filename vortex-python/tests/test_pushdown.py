"""Computed filters from pyarrow and Polars keep their meaning, and skip what they can."""

import datetime as dt
import operator
import random
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest

import vtx
from vtx import _filters

ROWS = 120
TABLES = 6
FILTERS_ON_A_TABLE = 150
NAN = float("nan")
INF = float("inf")

INTEGERS = ["int8", "uint8", "int32", "int64", "uint64"]
NUMBERS = [*INTEGERS, "float32", "float64"]
TIMESTAMPS = {
    "s": pa.timestamp("s"),
    "ms": pa.timestamp("ms", "UTC"),
    "us": pa.timestamp("us"),
    "ns": pa.timestamp("ns"),
    "oslo": pa.timestamp("us", "Europe/Oslo"),
    "apia": pa.timestamp("ns", "Pacific/Apia"),
}
TEXTS = ["", "ab", "abc", "AB", " ab ", "cab", "a%b", "a.b", "é_", "İ", "ß", "ΑΣ", "\u212a", "k", "a\nb"]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
CONSTANTS = [0, 1, 2, -1, -3, 5, 100, 1000, 2**40, 2**63 - 1, 0.5, 0.1]
BOUNDS = [0, 1, 2, 5, -2, 12, 23, 0.5, 2024, 2023]
DAYS = [dt.date(1970, 1, 1), dt.date(2024, 1, 1), dt.date(2024, 2, 29), dt.date(2024, 3, 1)]


def random_table(rng):
    """The engines fail for much that is extreme, so each table has such values in only some columns."""

    def drawn(kind, usual, extreme=()):
        pool = [*usual, *usual, None, None, *(extreme if rng.random() < 0.5 else ())]
        return pa.array(rng.choices(pool, k=ROWS), kind)

    columns = {"row": range(ROWS)}
    for name in INTEGERS:
        limits = np.iinfo(name)
        columns[name] = drawn(name, range(max(limits.min, -7), 8), [limits.min, limits.max, limits.max // 2 + 1])
    for name in ("float32", "float64"):
        usual = [-2.5, -0.0, 0.0, 0.1, 0.5, 1.0, 1.5, 4.0, 5.5]
        columns[name] = drawn(name, usual, [NAN, -NAN, INF, -INF, float(np.finfo(name).max)])
    # Around 1970, the new year and the leap day of 2024, and the summers of 1700 and 2150.
    moments = [0, 1_704_067_200, 1_709_251_200, -8_504_697_600, 5_695_920_000]
    seconds = [moment + offset for moment in moments for offset in (-86_400, -3_601, -1, 0, 3_600, 81_000)]
    for name, kind in TIMESTAMPS.items():
        ticks = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]
        # The second is in the year 2024 + 65,536, which pyarrow takes for 2024.
        extreme = [-(2**62), min(2_069_830_000_000 * ticks, 2**63 - 1)] if kind.tz in (None, "UTC") else []
        columns[name] = drawn(kind, [second * ticks - rng.randrange(2) for second in seconds], extreme)
    columns["day"] = drawn(pa.date32(), [-1, 0, 19_722, 19_723, 19_782, 19_783], [-(2**31), 23_956_400])
    prices = [Decimal(text) for text in ("0", "0.5", "-1.25", "5")]
    columns["price"] = drawn(pa.decimal128(15, 2), prices, [Decimal("9999999999999.99")])
    columns["text"] = drawn(pa.string(), TEXTS)
    columns["flag"] = drawn(pa.bool_(), [True, False])
    columns["list"] = drawn(pa.list_(pa.int64()), [[1], [5, None], [None, 1, 2]], [[]])
    columns["struct"] = drawn(pa.struct([("a", pa.int32())]), [{"a": 1}, {"a": 5}, {"a": None}])
    return pa.table(columns)


class RandomFilters:
    """A subclass lists the forms of its library's values and tests, as functions that make one."""

    def __init__(self, rng):
        self.pick = rng.choice

    def number(self, depth=2):
        if depth == 0:
            return self.column(self.pick(NUMBERS))
        return self.pick(self.numbers(lambda: self.number(self.pick(range(depth)))))()

    def text(self, depth=2):
        if depth == 0:
            return self.column("text")
        return self.pick(self.texts(self.text(self.pick(range(depth)))))()

    def timestamp(self):
        return self.column(self.pick(list(TIMESTAMPS)))

    def moment(self):
        return self.pick([self.timestamp(), self.timestamp(), self.column("day")])

    def compare(self, left, right):
        return self.pick(COMPARISONS)(left, right)

    def test(self):
        shared = [
            *[lambda: self.compare(self.number(), self.pick(BOUNDS))] * 8,
            lambda: self.compare(self.number(), self.number(1)),
            lambda: self.compare(self.text(), self.pick(["ab", "k", "AB", "b", "i"])),
            lambda: self.number().is_null(),
            lambda: self.number().is_nan(),
        ]
        return self.pick(shared + self.tests())()

    def filter(self):
        """A filter, and whether it is a single term."""
        test = self.test()
        return self.pick(
            [(test, True), (test, True), (~test, True), (test | self.test(), True), (test & self.test(), False)]
        )


class PyArrowFilters(RandomFilters):
    column = staticmethod(pc.field)

    def numbers(self, inner):
        pick = self.pick
        names = ["add", "subtract", "multiply", "divide", "modulo", "remainder"]
        binary = [getattr(pc, name + end) for name in names for end in ("", "_checked") if hasattr(pc, name)]
        binary += [pc.coalesce, pc.min_element_wise, pc.max_element_wise]
        fields = [pc.year, pc.year, pc.quarter, pc.month, pc.iso_week, pc.day, pc.day_of_year, pc.hour, pc.second]
        exact = [pc.field("price"), pc.field("int32"), pc.scalar(Decimal("1.5")), pc.scalar(Decimal("3")), 2]
        return [
            *[lambda: pick(binary)(inner(), pick(CONSTANTS))] * 3,
            lambda: pick(binary)(pc.scalar(pick(CONSTANTS)), inner()),
            lambda: pick(binary)(inner(), inner()),
            lambda: pick([pc.add, pc.subtract_checked, pc.multiply])(pc.field("price"), pick(exact)),
            lambda: pick([pc.negate, pc.abs, pc.abs_checked, pc.floor, pc.ceil, pc.round])(inner()),
            lambda: inner().cast(pick(NUMBERS), safe=pick([True, False])),
            lambda: pc.if_else(pick([pc.field("flag"), inner() > 1]), inner(), pick(CONSTANTS)),
            *[lambda: pick(fields)(self.moment())] * 2,
            lambda: pc.utf8_length(self.text(1)),
            lambda: pick([pc.list_value_length(pc.field("list")), pc.list_element(pc.field("list"), pick([0, 1]))]),
            lambda: pc.field("struct", "a"),
        ]

    def texts(self, inner):
        pick = self.pick
        return [
            lambda: pick([pc.utf8_lower, pc.utf8_upper, pc.ascii_lower])(inner),
            lambda: pick([pc.utf8_trim, pc.utf8_ltrim, pc.utf8_rtrim])(inner, pick([" ", "aé", ""])),
            lambda: pc.utf8_slice_codeunits(inner, pick([0, 1, -1]), pick([None, 0, 2, -1])),
            lambda: pc.coalesce(inner, "ab"),
            lambda: pc.if_else(pc.field("flag"), inner, "k"),
        ]

    def tests(self):
        pick = self.pick
        name = pick(list(TIMESTAMPS))
        midnight = pa.scalar(pick(DAYS)).cast(pa.timestamp("s", TIMESTAMPS[name].tz))
        periods = ["year", "quarter", "month", "week", "day", "hour", "minute"]
        return [
            lambda: self.number().isin([1, 5, 2024]),
            lambda: pick([pc.starts_with, pc.ends_with, pc.match_substring])(self.text(1), pick(["ab", "%", "_", ""])),
            lambda: self.compare(pc.field(name).cast(pa.date32()), pick(DAYS)),
            lambda: self.compare(pc.coalesce(pc.field("day"), pick(DAYS)), pick(DAYS)),
            lambda: self.compare(pc.floor_temporal(pc.field(name), unit=pick(periods)), midnight),
            lambda: self.compare(pick([pc.add, pc.subtract_checked])(pc.field(name), dt.timedelta(hours=1)), midnight),
        ]


class PolarsFilters(RandomFilters):
    column = staticmethod(pl.col)

    def numbers(self, inner):
        pick = self.pick
        binary = [operator.add, operator.sub, operator.mul] * 2 + [operator.truediv, operator.floordiv, operator.mod]
        binary += [pl.coalesce, pl.min_horizontal, pl.max_horizontal]
        fields = ["year", "year", "quarter", "month", "week", "day", "weekday", "ordinal_day", "hour", "second"]
        kinds = [pl.Int8, pl.UInt8, pl.Int32, pl.Int64, pl.UInt64, pl.Float32, pl.Float64]
        return [
            *[lambda: pick(binary)(inner(), pick(CONSTANTS))] * 3,
            lambda: pick(binary)(pl.lit(pick(CONSTANTS)), inner()),
            lambda: pick(binary)(inner(), inner()),
            lambda: getattr(inner(), pick(["neg", "abs", "floor", "ceil", "round"]))(),
            lambda: inner().cast(pick(kinds), strict=pick([True, False])),
            lambda: inner().fill_null(pick(CONSTANTS)),
            lambda: pl.when(pick([pl.col("flag"), inner() > 1])).then(inner()).otherwise(pick([*CONSTANTS, None])),
            *[lambda: getattr(self.moment().dt, pick(fields))()] * 2,
            lambda: self.text(1).str.len_chars(),
            lambda: pl.col("list").list.len(),
            lambda: pl.col("list").list.get(pick([0, 1, -1, -3]), null_on_oob=pick([True, False])),
            lambda: pl.col("struct").struct.field("a"),
        ]

    def texts(self, inner):
        pick = self.pick
        strips = [inner.str.strip_chars, inner.str.strip_chars_start, inner.str.strip_chars_end]
        return [
            pick([inner.str.to_lowercase, inner.str.to_uppercase]),
            lambda: pick(strips)(pick([" ", "aé", "", None])),
            lambda: inner.str.slice(pick([0, 1, -1]), pick([None, 0, 2])),
            lambda: inner.fill_null("ab"),
            lambda: pl.when("flag").then(inner).otherwise(pl.lit("k")),
        ]

    def tests(self):
        pick = self.pick
        naive = pl.col(pick(["s", "us", "ns"]))
        midnight = dt.datetime.combine(pick(DAYS), dt.time())
        sought = pick(["ab", "%", "_", "", "a.b"])
        return [
            lambda: self.number().is_in([1, 5, 24]),
            lambda: self.number().is_between(1, 5, closed=pick(["both", "left", "right", "none"])),
            lambda: pick([self.text(1).str.starts_with, self.text(1).str.ends_with])(sought),
            lambda: self.text(1).str.contains(sought, literal=pick([True, False])),
            lambda: pl.col("list").list.contains(pick([1, 2, None])),
            lambda: self.compare(pick([self.timestamp().dt.date(), self.timestamp().cast(pl.Date)]), pick(DAYS)),
            lambda: self.compare(naive.dt.truncate(pick(["1y", "1q", "1mo", "1w", "1d", "1h", "1m", "2d"])), midnight),
            lambda: self.compare(pick([operator.add, operator.sub])(naive, dt.timedelta(hours=1)), midnight),
        ]


@pytest.fixture
def polars_trees(monkeypatch):
    """The trees that Polars' filters become."""
    trees = []

    def spy(*arguments):
        tree, is_exact = _filters.from_polars(*arguments)
        trees.append(tree)
        return tree, is_exact

    monkeypatch.setattr("vtx._polars.provider.from_polars", spy)
    return trees


def stored(table, path):
    vtx.write(table, path)
    return vtx.dataset(path)


def test_random_pyarrow_filters_agree_with_memory(path):
    answered = pushed = exact = 0
    for seed in range(TABLES):
        rng = random.Random(seed)
        table = random_table(rng)
        dataset = stored(table, path)
        for _ in range(FILTERS_ON_A_TABLE):
            where, _ = PyArrowFilters(rng).filter()
            tree, is_exact, _ = _filters.from_pyarrow(where, table.schema)
            try:
                expected = ds.dataset(table).to_table(["row"], where)
            except pa.ArrowException:
                continue
            assert dataset.to_table(["row"], where)["row"].equals(expected["row"]), (seed, str(where))
            answered += 1
            pushed += tree is not None
            exact += is_exact
    print(f"of {answered} filters, {pushed} are pushed down and {exact} are exact")
    assert pushed > answered * 0.6 and exact > answered * 0.2


def test_random_polars_filters_agree_with_memory(path, polars_trees):
    answered = pushed = 0
    for seed in range(TABLES):
        rng = random.Random(seed)
        table = random_table(rng)
        ours = stored(table, path).to_polars()
        memory = pl.LazyFrame(table)
        for _ in range(FILTERS_ON_A_TABLE):
            where, is_one_term = PolarsFilters(rng).filter()
            try:
                expected = memory.filter(where).select("row").collect()
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                # One term may drop the rows for which another fails.
                if is_one_term:
                    with pytest.raises((pl.exceptions.PolarsError, pl.exceptions.PanicException)):
                        ours.filter(where).select("row").collect()
                continue
            polars_trees.clear()
            assert ours.filter(where).select("row").collect().equals(expected), (seed, str(where))
            answered += 1
            pushed += any(polars_trees)
    print(f"of {answered} filters, {pushed} are pushed down")
    assert pushed > answered * 0.6


@pytest.mark.parametrize(
    "where",
    [
        pc.field("x") + 1 > 5,
        pc.field("x").cast(pa.uint8()) > 5,
        pc.field("x") / (pc.field("x") - 127) > 5,
        pc.abs_checked(pc.field("x")) > 500,
        pc.list_element(pc.field("list"), 1) > 5,
    ],
    ids=str,
)
def test_what_fails_in_pyarrow_fails_here(path, where):
    table = pa.table({"x": pa.array([-128, 0, 127], pa.int8()), "list": [[1], [1, 2], None]})
    for dataset in (ds.dataset(table), stored(table, path)):
        with pytest.raises(ValueError):
            dataset.to_table(filter=where)


@pytest.fixture(scope="module")
def sorted_file(tmp_path_factory):
    x = np.arange(1_000_000)
    ts = pa.array(x * 3_000_000_000, pa.timestamp("us"))
    table = pa.table({"x": x, "ts": ts, "oslo": ts.cast(pa.timestamp("us", "Europe/Oslo"))})
    table = table.append_column("s", pa.array(["aa", "ab", "b"]).take(np.digitize(x, [500_000, 510_000])))
    table = table.append_column("payload", pa.array(np.random.default_rng(0).integers(2**62, size=len(x))))
    path = tmp_path_factory.mktemp("sorted") / "t.vortex"
    vtx.write(table, path)
    return path, table


LEAP_DAY = dt.date(2024, 2, 29)
MONOTONIC_FORMS = {
    "year": (pc.year(pc.field("ts")) == 2024, pl.col("ts").dt.year() == 2024),
    "year in a zone": (pc.year(pc.field("oslo")) == 2024, pl.col("oslo").dt.year() == 2024),
    "date": (pc.field("ts").cast(pa.date32()) == LEAP_DAY, pl.col("ts").cast(pl.Date) == LEAP_DAY),
    "date in a zone": (pc.field("oslo").cast(pa.date32()) == LEAP_DAY, pl.col("oslo").dt.date() == LEAP_DAY),
    "sum": (pc.field("x") + 1 > 999_995, pl.col("x") + 1 > 999_995),
    "wrapping difference": (pc.subtract(pc.scalar(5), pc.field("x")) > 0, 5 - pl.col("x") > 0),
    "prefix": (pc.starts_with(pc.field("s"), "ab"), pl.col("s").str.starts_with("ab")),
}


@pytest.mark.parametrize("form", MONOTONIC_FORMS)
def test_monotonic_forms_skip_bytes(sorted_file, form):
    path, table = sorted_file
    for_pyarrow, for_polars = MONOTONIC_FORMS[form]
    expected = table.filter(for_pyarrow)["payload"].to_pylist()
    assert expected
    for read in (
        lambda dataset: dataset.to_table(["payload"], for_pyarrow)["payload"].to_pylist(),
        lambda dataset: dataset.to_polars().filter(for_polars).select("payload").collect()["payload"].to_list(),
    ):
        dataset = vtx.dataset(path)
        assert read(dataset) == expected
        assert 0 < dataset.bytes_read < path.stat().st_size / 3


def test_delete_takes_only_what_is_exact(tmp_path):
    ts = pa.array([dt.datetime(2024, 2, day, 12) for day in (27, 28, 29)])
    vtx.write(pa.table({"x": [1, 5, 3], "ts": ts}), tmp_path / "t.vortex")
    dataset = vtx.dataset(tmp_path)
    with pytest.raises(ValueError, match="write it as SQL"):
        dataset.delete(pc.add(pc.field("x"), 1) > 5)
    assert dataset.delete(pc.field("x") + 1 > 5) == 1
    assert dataset.delete(pc.field("ts").cast(pa.date32()) == LEAP_DAY) == 1
    assert dataset.to_table()["x"].to_pylist() == [1]


@pytest.mark.parametrize("depth", [5, 12, 13, 100, 200])
def test_deep_computations_add_no_error(path, depth):
    table = pa.table({"x": [1, 5, None]})
    dataset = stored(table, path)
    for step in (pc.negate, lambda inner: pc.if_else(inner.isin([1]), 1, pc.field("x"))):
        value = pc.field("x")
        for _ in range(depth):
            value = step(value)
        assert dataset.to_table(filter=value > 2).equals(table.filter(value > 2))


@pytest.mark.parametrize(
    "columns",
    [
        {"sum": pc.add(pc.field("x"), 1), "same": pc.field("s"), "inner": pc.field("r", "a")},
        {"one": pc.scalar(1)},
        {"second": pc.field(1)},
    ],
)
def test_columns_may_be_pyarrow_expressions(path, columns):
    table = pa.table({"x": pa.array([1, 127, 5], pa.int8()), "s": ["a", None, "c"], "r": [{"a": 1}, None, {"a": 3}]})
    dataset = stored(table, path)
    where = pc.field("x") > 1
    expected = ds.dataset(table).to_table(columns, where)
    assert dataset.to_table(columns, where).equals(expected)
    assert dataset.head(1, columns, where).equals(expected[:1])
    assert dataset.scanner(columns).projected_schema == expected.schema


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul])
def test_decimal_arithmetic_keeps_every_digit(path, operation):
    prices = [Decimal("9999999999999.99"), Decimal("-9999999999999.99"), Decimal("1.25"), Decimal(0), None]
    table = pa.table({"price": pa.array(prices, pa.decimal128(15, 2)), "count": [2**63 - 1, 3, -(2**63), 1, 1]})
    dataset = stored(table, path)
    price = pc.field("price")
    for other in (price, pc.field("count"), pc.scalar(Decimal("1.5")), pc.scalar(Decimal(3))):
        value = operation(price, other)
        for result in ds.dataset(table).to_table({"value": value})["value"].drop_null():
            assert _filters.from_pyarrow(value == result, table.schema)[1]
            assert dataset.to_table(filter=value == result).equals(table.filter(value == result))
