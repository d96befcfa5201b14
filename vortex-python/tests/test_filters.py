"""Filters and lookups on times of any unit, and at the limit of depth."""

import datetime
import itertools
import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import vtx

UNITS = ["s", "ms", "us", "ns"]


def rows(reader):
    return reader.read_all()["row"].to_pylist()


@pytest.mark.parametrize("stored, given", list(itertools.product(UNITS, UNITS)))
def test_durations_agree_with_pyarrow(opened, stored, given):
    ticks = [3, 3_000, 3_000_000, 3_000_000_000, None]
    file = opened(a=pa.array(ticks, pa.duration(stored)), b=pa.array(ticks[::-1], pa.duration(given)), row=range(5))
    table = file.scan().read_all()
    three = pa.scalar(3, pa.duration(given))
    for compare, other in itertools.product([operator.eq, operator.lt], [three, pc.field("b")]):
        where = compare(pc.field("a"), other)
        assert rows(file.scan(where=where)) == table.filter(where)["row"].to_pylist()
    equal = table.filter(pc.field("a") == three)["row"].to_pylist()
    assert file.lookup("a", pa.array([three]))["row"].to_pylist() == equal


def test_timedeltas_are_keys(opened):
    file = opened(wait=pa.array([3, 3_000, 3_000_000], pa.duration("ms")), row=range(3))
    assert file.lookup("wait", [datetime.timedelta(seconds=3)])["row"].to_pylist() == [1]
    assert rows(file.scan(where="wait = INTERVAL 3 SECOND")) == [1]


@pytest.mark.parametrize("kind", [pa.duration, pa.timestamp])
def test_polars_keeps_its_own_meaning_across_units(opened, path, kind):
    file = opened(a=pa.array([3, 4], kind("ms")), b=pa.array([3_001, 3_000], kind("us")), row=range(2))
    frame = pl.from_arrow(file.scan().read_all())
    for where in [pl.col("a") == pl.col("b"), pl.col("a") == frame["b"][0]]:
        assert vtx.dataset(path).to_polars().filter(where).collect().equals(frame.filter(where))


def nested(depth):
    """The same filter as text and for pyarrow."""
    text = "row IN (1)"
    expression = pc.field("row").isin([1])
    for level in range(depth):
        if level % 2:
            text = f"(row < 9 AND {text})"
            expression = (pc.field("row") < 9) & expression
        else:
            text = f"(row > 9 OR {text})"
            expression = (pc.field("row") > 9) | expression
    return text, expression


@pytest.fixture
def small_stack():
    usual = threading.stack_size(2 << 20)
    with ThreadPoolExecutor(1) as thread:
        yield thread
    threading.stack_size(usual)


def test_a_filter_may_be_128_deep(opened, small_stack):
    file = opened(row=range(3))
    for depth in range(120, 129):
        for where in nested(depth):
            assert rows(small_stack.submit(file.scan, where=where).result()) == [1]
    for where in nested(129):
        with pytest.raises(ValueError, match="at most 128 deep"):
            file.scan(where=where)
