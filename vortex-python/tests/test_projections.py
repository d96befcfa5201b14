"""Computed columns, wherever columns are taken."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import vtx

TOTAL = {"total": "price * quantity"}


@pytest.fixture
def path(tmp_path):
    items = pa.array(["tea", "rye", "12"]).dictionary_encode()
    table = pa.table({"item": items, "price": [2, 3, 4], "quantity": [5, None, 7], "at": [{"x": 1}] * 3})
    vtx.write(table, tmp_path / "t.vortex")
    return tmp_path / "t.vortex"


def test_every_call_takes_them(path):
    dataset = vtx.dataset(path)
    for table in (vtx.open(path), dataset):
        assert table.scan(TOTAL, where="price + 1 > 3", limit=1).read_all().to_pydict() == {"total": [None]}
        assert table.take([2, 0], TOTAL).to_pydict() == {"total": [28, 10]}
        assert table.lookup("item", ["tea"], TOTAL).to_pydict() == {"total": [10]}
    for whole in (vtx.read(path, TOTAL), dataset.to_table(TOTAL), dataset.head(3, TOTAL)):
        assert whole.to_pydict() == {"total": [10, None, 28]}


def test_a_filter_that_pyarrow_evaluates_comes_first(path):
    columns = {"price": "item::INT + at.x", "name": "item", "loud": "upper(item)", "one": "1"}
    found = vtx.read(path, columns, where=pc.sqrt(pc.field("price")) >= 2)
    assert found.to_pydict() == {"price": [13], "name": ["12"], "loud": ["12"], "one": [1]}
    assert found.schema == vtx.read(path, columns, where="price >= 4").schema


def test_pandas_does_not_give_them_the_types_of_stored_columns(tmp_path):
    vtx.write(pd.DataFrame({"n": pd.array([1, 2], "Int64")}), tmp_path / "t.vortex")
    assert vtx.read(tmp_path / "t.vortex", {"n": "n / 2"}).to_pandas()["n"].tolist() == [0.5, 1]


def test_mistakes_are_named(path):
    with pytest.raises(ValueError, match='column 9, in `quantty`.*the nearest is "quantity"'):
        vtx.read(path, {"total": "price * quantty"})
    with pytest.raises(ValueError, match="`item::INT`: cannot cast 'tea'"):
        vtx.read(path, {"n": "item::INT"})
    with pytest.raises(TypeError, match="needs a SQL expression as a string, not Expression"):
        vtx.read(path, {"n": pc.field("price")})
