"""One table as a Vortex file, and as the Parquet file that the peers read."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import vtx

# Near DuckDB's default. pyarrow's is eight times that, which leaves too few groups for the peers' threads to share.
ROW_GROUP_ROWS = 1 << 17


@dataclass
class Twins:
    vortex: Path
    parquet: Path


def write_twins(table: pa.Table, folder: Path, name: str = "table") -> Twins:
    files = Twins(folder / f"{name}.vortex", folder / f"{name}.parquet")
    vtx.write(table, files.vortex)
    pq.write_table(table, files.parquet, compression="zstd", row_group_size=ROW_GROUP_ROWS)
    return files
