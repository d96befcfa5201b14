"""DuckDB pushes its filters into a dataset, whatever the layouts of its columns."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import vtx

ROWS = 300_000
LONG = "a long text, which no view holds in itself"


@pytest.fixture(scope="module")
def polars_file(tmp_path_factory):
    row = pl.int_range(ROWS)
    size = pl.when(row == 77).then(pl.lit("L")).otherwise(pl.lit("S"))
    frame = pl.select(
        id=row,
        name=row.cast(pl.String).str.zfill(20),
        size=size.cast(pl.Enum(["S", "L"])),
        category=size.cast(pl.Categorical),
        tags=pl.concat_list(size.cast(pl.Categorical)),
        pair=pl.struct(text=size, bytes=size.cast(pl.Binary)),
        payload=pl.Series(np.random.default_rng(0).integers(2**62, size=ROWS)),
    )
    path = tmp_path_factory.mktemp("polars") / "t.vortex"
    vtx.write(frame, path)
    return path, frame


@pytest.mark.parametrize(
    "condition",
    [
        "id = 77",
        "id IN (77, -5, 900000)",
        f"name = '{77:020}'",
        "size = 'L'",
        "size IN ('L', 'M', 'XL')",
        "category < 'S'",
        "pair.text = 'L'",
    ],
)
def test_filters_reach_a_file_from_polars(polars_file, condition):
    path, frame = polars_file
    dataset = vtx.dataset(path)
    assert duckdb.sql(f"FROM dataset WHERE {condition}").fetchall() == [frame.row(77)]
    assert 0 < dataset.bytes_read < path.stat().st_size / 10
    assert dataset.schema == vtx.open(path).schema
    assert dataset.schema.field("name").type == pa.string_view()


VIEWS = pa.array(["a", None, LONG], pa.string_view())
LAYOUTS = {
    "view": VIEWS,
    "binary view": VIEWS.cast(pa.binary_view()),
    "list of views": pa.ListArray.from_arrays([0, 1, 1, 3], VIEWS),
    "map of views": pa.MapArray.from_arrays([0, 1, 1, 3], pa.array(["k", "l", "m"], pa.string_view()), VIEWS),
    "list view": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8())),
    "dictionary of views": pa.DictionaryArray.from_arrays([0, None, 2], VIEWS),
    "nested dictionary": pa.StructArray.from_arrays([pa.array(["a", None, "b"]).dictionary_encode()], ["key"]),
    "runs of text": pa.RunEndEncodedArray.from_arrays([1, 3], ["a", LONG]),
    "runs of floats": pa.RunEndEncodedArray.from_arrays([1, 3], [0.5, 1.5]),
    "JSON in views": pa.ExtensionArray.from_storage(
        pa.json_(pa.string_view()), pa.array(["1", None, "[]"], "string_view")
    ),
}
CONDITIONS = {
    "view": ["x > 'a'", "x IN ('a', 'b', 'z')"],
    "binary view": ["x = 'a'::BLOB"],
    "dictionary of views": ["x > 'a'"],
    "nested dictionary": ["x.key = 'b'"],
    "runs of text": ["x = 'a'"],
    "runs of floats": ["x < 1", "x IN (0.5, 2.5, 7.5)"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_what_duckdb_gives_in_memory(path, layout):
    table = pa.table({"id": [1, 2, 3], "share": [0.5, 1.5, 2.5], "x": LAYOUTS[layout]})
    vtx.write(table, path)
    engine = duckdb.connect()
    engine.register("ours", vtx.dataset(path))
    engine.from_arrow(table).create("theirs")
    # The scan leaves a list of floats to pyarrow, which then has to filter the other columns too.
    for condition in ["true", "id > 1", "share IN (0.5, 2.5, 7.5)", "x IS NULL", *CONDITIONS.get(layout, [])]:
        found = engine.sql(f"FROM ours WHERE {condition}")
        expected = engine.sql(f"FROM theirs WHERE {condition}")
        assert found.types == expected.types
        assert found.fetchall() == expected.fetchall(), condition
