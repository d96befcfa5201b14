"""Read and write Vortex files.

>>> vtx.write(table, "flights.vortex")
>>> vtx.read("flights.vortex", ["carrier"], where="dep_delay > 60")
"""

from ._array import Array, array, concat, read_array, write_array
from ._dataset import Dataset, Split
from ._duckdb import duckdb_extension
from ._errors import ColumnNotFoundError
from ._file import File
from ._native import Changed, __version__
from ._open import dataset, open, read
from ._settings import Settings, configure, settings
from ._summary import Statistics
from ._text import read_text
from ._write_dataset import write_dataset
from ._writer import Writer, write

__all__ = [
    "Array",
    "Changed",
    "ColumnNotFoundError",
    "Dataset",
    "File",
    "Settings",
    "Split",
    "Statistics",
    "Writer",
    "__version__",
    "array",
    "concat",
    "configure",
    "dataset",
    "duckdb_extension",
    "open",
    "read",
    "read_array",
    "read_text",
    "settings",
    "write",
    "write_array",
    "write_dataset",
]
