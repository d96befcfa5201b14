import pyarrow as pa
import pytest

import vtx


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.vortex"


@pytest.fixture
def opened(path):
    """Writes these columns, and opens the file."""

    def write(**columns):
        vtx.write(pa.table(columns), path)
        return vtx.open(path)

    return write
