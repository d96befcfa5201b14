"""`vtx convert`, as a new process, beside Polars and DuckDB, which are running already and convert to or from Parquet.

With `--large`, it instead takes the time and the memory for one large CSV, in the temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv

import tables
from racing import Job, Race, Scores, print_header, print_row, scratch_folder
from twins import write_twins

ROOT = Path(__file__).resolve().parent.parent
# A process starts with its parent's peak of memory, so a small one in between has to run the command.
PRINT_PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class FileFormat:
    name: str
    extension: str
    duckdb_options: str
    scan: Callable[[Path], pl.LazyFrame]
    sink: Callable[[pl.LazyFrame, Path], object]


PARQUET = FileFormat(
    "Parquet", "parquet", "FORMAT parquet, COMPRESSION zstd", pl.scan_parquet, pl.LazyFrame.sink_parquet
)
JSON_LINES = FileFormat("JSON Lines", "jsonl", "FORMAT json", pl.scan_ndjson, pl.LazyFrame.sink_ndjson)
CSV = FileFormat(
    "CSV", "csv", "FORMAT csv", lambda path: pl.scan_csv(path, try_parse_dates=True), pl.LazyFrame.sink_csv
)


def built_command() -> Path:
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked", "-p", "vortex-cli"], cwd=ROOT, check=True)
    return ROOT / "target" / "release" / "vtx"


def conversions(command: Path, table: pa.Table, folder: Path) -> Iterator[Race]:
    files = write_twins(table, folder)
    engine = duckdb.connect()

    def copy(source: Path, target: Path, to: FileFormat) -> None:
        engine.execute(f"COPY (FROM '{source}') TO '{target}' ({to.duckdb_options})")

    def ours(source: Path, extension: str) -> Job:
        arguments: list[str | Path] = [command, "convert", source, folder / f"output.{extension}", "--force"]

        def run() -> None:
            subprocess.run(arguments, check=True, capture_output=True)

        return run

    def peers(source: Path, of: FileFormat, to: FileFormat) -> dict[str, Job]:
        target = folder / f"output.{to.extension}"
        return {"DuckDB": lambda: copy(source, target, to), "Polars": lambda: to.sink(of.scan(source), target)}

    is_flat = not any(pa.types.is_nested(kind) for kind in table.schema.types)
    for other in [CSV, JSON_LINES, PARQUET] if is_flat else [JSON_LINES, PARQUET]:
        source = files.parquet
        if other is not PARQUET:
            source = folder / f"input.{other.extension}"
            copy(files.parquet, source, other)
        yield Race(f"{other.name} in", ours(source, "vortex"), peers(source, other, PARQUET))
        yield Race(f"{other.name} out", ours(files.vortex, other.extension), peers(files.parquet, PARQUET, other))


def convert_large(command: Path, flights: pa.Table, gigabytes: float) -> None:
    """The CSV is `flights` over and over. A fraction in its last row then makes the command start again."""
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(flights, text)
    header, first_row, other_rows = text.getvalue().to_pybytes().split(b"\n", 2)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "large.csv")

        def append(rows: bytes) -> None:
            with source.open("ab") as file:
                file.write(rows)

        def measure(title: str) -> None:
            arguments: list[str | Path] = [command, "convert", source, Path(folder, "large.vortex"), "--force"]
            start = time.perf_counter()
            kilobytes = int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KILOBYTES, *arguments]))
            taken = time.perf_counter() - start
            megabytes = kilobytes * 1024 / 1e6
            print_row(title, f"{source.stat().st_size / 1e9:.1f}", f"{taken:.1f}", f"{megabytes:.0f}")

        append(header + b"\n")
        while source.stat().st_size < gigabytes * 1e9:
            append(other_rows)
        print_header(["CSV"], ["GB", "s", "peak MB"])
        measure("with the types of its first rows")
        append(first_row.replace(b",", b".5,", 1) + b"\n")
        measure("with a wider type in its last row")


def main() -> None:
    parser = tables.argument_parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="Parquet files [default: the real tables of tables.py]")
    parser.add_argument("--command", type=Path, help="the vtx command [default: a release build of this checkout]")
    parser.add_argument("--large", type=float, metavar="GB")
    options = parser.parse_args()
    command = options.command or built_command()
    if options.large:
        convert_large(command, tables.load("flights", options.cache), options.large)
        return

    # Polars guesses a text file's types from its first rows, and has no text for some types.
    scores = Scores(options.rounds, excused=(duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException))
    for file in options.files or tables.paths_of(tables.REAL_TABLES, options.cache):
        with scratch_folder() as folder:
            scores.run(file.stem, conversions(command, tables.read(file), folder))
    scores.print_summary()
    scores.print_losses()


if __name__ == "__main__":
    main()
