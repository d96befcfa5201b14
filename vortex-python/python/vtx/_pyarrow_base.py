"""What it takes to be one of pyarrow's datasets, which is all that DuckDB pushes filters into."""

from __future__ import annotations

import io
import sys
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.dataset as ds

_REFUSAL = "pyarrow's own scanner cannot read a vtx.Dataset; use dataset.scan(where=...), which is a RecordBatchReader"


def is_asked_by_duckdb() -> bool:
    """Whether the function that calls this was itself called by DuckDB's adapter for pyarrow's datasets."""
    asker = sys._getframe(1).f_back
    return asker is not None and str(asker.f_globals.get("__name__")).startswith("duckdb._sources.")


class _RefusingFile(io.BytesIO):
    def seek(self, *_: Any) -> NoReturn:
        raise TypeError(_REFUSAL)

    def read(self, *_: Any) -> NoReturn:
        raise TypeError(_REFUSAL)


class PyArrowBase(ds.UnionDataset):
    """A pyarrow dataset whose subclass does the scanning.

    `Scanner.from_dataset`, `join` and the like bypass a subclass and use the C++ object beneath. They crash if there
    is none, and an empty one would give wrong answers. So there is one, of a file that says what to do instead.
    """

    def __init__(self, schema: pa.Schema) -> None:
        file_format = ds.IpcFileFormat()
        fragment = file_format.make_fragment(pa.PythonFile(_RefusingFile(), mode="r"))
        super().__init__(schema, [ds.FileSystemDataset([fragment], schema, file_format)])

    def filter(self, expression: Any) -> NoReturn:
        raise TypeError(_REFUSAL)
