"""Finding the DuckDB extension."""

import os
import sys
from pathlib import Path

EXTENSION = Path(__file__).with_name("vortex.duckdb_extension")

# Where the footer of an extension names the release of DuckDB that it is for, counted back from the end.
RELEASE_FROM_END = 352
RELEASE_BYTES = 32


def _release_of_extension() -> str:
    with EXTENSION.open("rb") as file:
        file.seek(-RELEASE_FROM_END, os.SEEK_END)
        return file.read(RELEASE_BYTES).rstrip(b"\0").decode().removeprefix("v")


def duckdb_extension() -> str:
    """The path of the DuckDB extension, which adds `read_vortex(source)`, `FROM 'x.vortex'` and `COPY ... TO`.

    >>> connection = duckdb.connect(config={"allow_unsigned_extensions": True})
    >>> connection.load_extension(vtx.duckdb_extension())

    It is built for one release of DuckDB. If another has been imported, this raises ImportError.
    """
    instead = "DuckDB can query a vtx.dataset(...) without it"
    if not EXTENSION.exists():
        raise FileNotFoundError(f"this build of vtx lacks the DuckDB extension, which `pip install` builds; {instead}")
    release = _release_of_extension()
    imported = getattr(sys.modules.get("duckdb"), "__version__", release)
    if imported != release:
        raise ImportError(f"the extension is for DuckDB {release}, and this is DuckDB {imported}; {instead}")
    return str(EXTENSION)
