"""What files and datasets say of themselves."""

import datetime
import json
import subprocess
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest
from built import VTX

import vtx

HOSTILE = "<script>alert(1)</script>\x1b[2J\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def inspected(*arguments):
    return subprocess.run([VTX, "inspect", *arguments], check=True, capture_output=True, text=True).stdout


def test_inspect_has_the_figures_of_the_command(tmp_path):
    table = pa.table({"id": np.arange(20_000) * 7 % 9973, "word": ["a", None] * 10_000, "k": [1, 1, 2, 2] * 5000})
    vtx.write_dataset(table, tmp_path, partition_by="k", index="id")
    dataset = vtx.dataset(tmp_path)
    for ours, source in [(dataset, tmp_path), (vtx.open(dataset.files[0]), dataset.files[0])]:
        report = json.loads(inspected(source, "--json"))
        assert ours.nbytes == report["bytes"]
        for row, shown in zip(ours.inspect().to_pylist(), report["columns"], strict=True):
            for key in ["bytes", "ratio", "nulls", "min", "max", "sorted"]:
                assert row[key] == shown[key], key
            assert row["column"] == shown["name"]
            assert row["index_bytes"] == (shown["index"] or {}).get("bytes")
            assert row["encodings"] == list(shown["encodings"].items())
            assert row["bytes"] == sum(shown["encodings"].values())
    assert dataset.nbytes == sum(file.stat().st_size for file in tmp_path.glob("*/*.vortex"))
    assert dataset.statistics("word") == vtx.Statistics("a", "a", 10_000)
    assert dataset.statistics("k") == vtx.Statistics(1, 2, 0)


def test_a_declared_schema_may_leave_columns_out(opened, path):
    opened(a=[1, 2], b=[3, 4])
    dataset = vtx.dataset(path, schema=pa.schema({"b": pa.int64(), "new": pa.string()}))
    assert dataset.inspect().select(["column", "nulls", "max"]).to_pylist() == [
        {"column": "b", "nulls": 0, "max": "4"},
        {"column": "new", "nulls": 2, "max": None},
    ]


def test_types_have_their_own_names(opened, path):
    columns = {
        "Duration(s)": pa.array([5, 90], pa.duration("s")),
        "Interval(MonthDayNano)": pa.array([(1, 2, 3), (4, 5, 6)], pa.month_day_nano_interval()),
        "Date64": pa.array([0, 86_400_000], pa.date64()),
        "LargeUtf8": pa.array(["a", "b"], pa.large_string()),
        "FixedSizeBinary(2)": pa.array([b"ab", b"cd"], pa.binary(2)),
        "Dictionary(Int32, Duration(ms))": pa.array([1, 2], pa.duration("ms")).dictionary_encode(),
        "List(Duration(ns))": pa.array([[1], []], pa.list_(pa.duration("ns"))),
        "arrow.uuid(FixedSizeBinary(16))": pa.array([bytes(16)] * 2, pa.uuid()),
    }
    file = opened(**{f"c{position}": column for position, column in enumerate(columns.values())})
    report = json.loads(inspected(path, "--json"))["columns"]
    assert [column["type"] for column in report] == list(columns)
    assert (report[0]["min"], report[0]["max"]) == ("PT5S", "PT90S")
    text = inspected(path)
    assert all(name in text for name in columns)
    assert file.inspect()["type"].to_pylist() == [str(column.type) for column in columns.values()]
    assert file.statistics("c0").max == datetime.timedelta(seconds=90)
    assert file.statistics("c5").min == datetime.timedelta(milliseconds=1)
    assert file.statistics("c6").min is None


def test_statistics_are_of_whole_columns(opened):
    file = opened(point=[{"x": 1}])
    with pytest.raises(ValueError, match="field within"):
        file.statistics("point.x")
    with pytest.raises(KeyError, match='nearest is "point"'):
        file.statistics("pint")


def test_text_stays_text(tmp_path):
    path = tmp_path / "<img src=x>.vortex"
    vtx.write(pa.table({HOSTILE: [HOSTILE], "s": [{HOSTILE: 1}]}), path, metadata={HOSTILE: HOSTILE})
    for table, places in [(vtx.open(path), 6), (vtx.dataset(path), 4)]:
        page = Page(table._repr_html_())
        assert page.tags == {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
        assert sum("<script>" in text for text in page.texts) == places
        assert repr(table).isprintable() and table._repr_html_().isprintable()


def test_a_wide_table_is_cut_short(path):
    columns = {f"{n}{'x' * 500}": ["y" * 5000] for n in range(300)}
    vtx.write(pa.table(columns), path, metadata={str(n): "z" * 5000 for n in range(100)})
    file = vtx.open(path)
    assert len(repr(file)) < 1000 and repr(file).endswith("and 292 more>")
    page = file._repr_html_()
    assert len(page) < 20_000 and "and 250 more" in page and "and 90 more" in page


def test_a_repr_reads_nothing(opened, path):
    file = opened(x=np.random.default_rng(0).random(100_000))
    before = file.bytes_read
    assert repr(file) == f"<vtx.File '{path}': {path.stat().st_size / 1000:.1f} kB, 100,000 rows of x: double>"
    assert str(file.statistics("x").max) in Page(file._repr_html_()).texts
    assert file.bytes_read == before

    unopened = vtx.dataset(path, schema=file.schema)
    assert repr(unopened) == f"<vtx.Dataset '{path}': 1 file of x: double>"
    assert "double" in Page(unopened._repr_html_()).texts
    assert unopened.bytes_read == 0
