"""Read and write Vortex files.

>>> vtx.write(table, "flights.vortex")
>>> vtx.read("flights.vortex", ["carrier"], where="dep_delay > 60")
"""

from typing import TYPE_CHECKING, Any

from ._file import File, open, read
from ._native import __version__
from ._writer import Writer, write

if TYPE_CHECKING:
    from ._dataset import Dataset, Split, dataset

__all__ = ["Dataset", "File", "Split", "Writer", "__version__", "dataset", "open", "read", "write"]


def __getattr__(name: str) -> Any:
    # Importing pyarrow.dataset takes longer than reading most files.
    if name in ("Dataset", "Split", "dataset"):
        from . import _dataset

        return getattr(_dataset, name)
    raise AttributeError(f"module 'vtx' has no attribute {name!r}")
