"""Row numbers that come as arrays."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import vtx


@pytest.fixture
def file(tmp_path):
    vtx.write(pa.table({"x": range(100, 200)}), tmp_path / "x.vortex")
    return vtx.open(tmp_path / "x.vortex")


@pytest.mark.parametrize("kind", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_every_integer_type_sliced_or_strided(file, kind):
    rows = np.array([9, 0, 99, 9, 5], kind)
    forms = [rows[1:], np.repeat(rows, 2)[2::2], pa.array(rows)[1:], pl.Series(rows)[1:]]
    for indices in [*forms, pa.chunked_array([rows[1:3], rows[3:]])]:
        assert file.take(indices)["x"].to_pylist() == [100, 199, 109, 105]
    assert len(file.take(rows[:0])) == 0


@pytest.mark.parametrize("row", [np.int8(-1), np.int64(100), np.uint64(2**64 - 1)])
def test_a_row_out_of_bounds_is_named(file, row):
    with pytest.raises(IndexError, match=f"row {row} is out of bounds"):
        file.take(np.array([0, row], row.dtype))


@pytest.mark.parametrize("indices", [pa.array([1, None]), np.array([1.0]), np.array([True, False])])
def test_what_is_no_row_number_is_refused(file, indices):
    with pytest.raises(TypeError):
        file.take(indices)
