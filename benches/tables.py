"""Makes the benchmarks' tables, as Parquet files in a folder. A file that is there already is kept.

The real tables come from packages, which pip and npm fetch. The others come from seeded generators. So every run
gives the same rows. `packaged_tables.py` credits the data, which stays under its own terms.
"""

import argparse
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import generated_tables as generated
import packaged_tables as packaged

DEFAULT_FOLDER = Path(__file__).resolve().parent.parent / "target" / "tables"

REAL_TABLES: dict[str, Callable[[], pa.Table]] = {
    "cities": packaged.cities,
    "digits": packaged.digits,
    "flights": packaged.flights,
    "flights_3m": packaged.flights_3m,
    "ip_ranges": packaged.ip_ranges,
    "source_code": packaged.source_code,
    "wordnet": packaged.wordnet,
}
TABLES: dict[str, Callable[[], pa.Table]] = {
    **REAL_TABLES,
    "orders": lambda: packaged.tpch("orders"),
    "lineitem": lambda: packaged.tpch("lineitem"),
    "events": generated.events,
    "ledger": generated.ledger,
    "sensors": generated.sensors,
    "server_logs": generated.server_logs,
    "survey": generated.survey,
    "trades": generated.trades,
    "variants": generated.variants,
    "vectors": generated.vectors,
}


def path_of(name: str, folder: Path) -> Path:
    """The file of one of `TABLES`, which is made if it is missing."""
    path = folder / f"{name}.parquet"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave half a file under the real name.
        unfinished = path.with_suffix(f".{os.getpid()}.tmp")
        pq.write_table(TABLES[name](), unfinished, compression="zstd")
        unfinished.rename(path)
    return path


def paths_of(names: Iterable[str], folder: Path) -> list[Path]:
    return [path_of(name, folder) for name in names]


def with_strings_as(table: pa.Table, kind: pa.DataType) -> pa.Table:
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return table.cast(pa.schema([field.with_type(kind) if field.type in strings else field for field in table.schema]))


def read(path: Path) -> pa.Table:
    """A Parquet file, with plain strings. pyarrow cannot filter, take or partition views."""
    return with_strings_as(pq.read_table(path), pa.string())


def load(name: str, folder: Path) -> pa.Table:
    return read(path_of(name, folder))


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """With the options of every benchmark that uses these tables."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=DEFAULT_FOLDER, help="for tables [default: target/tables]")
    return parser


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(TABLES)} [default: all]")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in TABLES]:
        parser.error(f"there is no table named {unknown[0]}")
    for name in options.names or TABLES:
        print(path_of(name, options.folder), flush=True)


if __name__ == "__main__":
    main()
