"""A partitioned folder of small files, beside Polars, pyarrow and DuckDB on the same rows in Parquet.

Each job lists the folder, opens it and reads it. A first call is that of a new process, which has nothing cached.
"""

import argparse
import multiprocessing
import resource
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import vtx
from generated_tables import clicks
from racing import Job, milliseconds, print_header, print_row, race, scratch_folder, seconds

FILES = 2000
FILES_PER_PARTITION = 20
ROWS_PER_FILE = 1000
# For the cost of each file, the folder is made this many times as large, with links.
COPIES = 10
# The default on macOS, and so the least that a user is likely to have.
MOST_OPEN_FILES = 256


@dataclass
class Query:
    name: str
    # The column and its value, unless all rows are wanted.
    equality: tuple[str, int] | None
    # What `vtx.dataset` is told of the table, so that it need not merge the files' schemas.
    schema: pa.Schema | None = None


@dataclass
class FirstCall:
    seconds: float
    grown_bytes: int


ONE_PARTITION = Query("One partition", ("day", 7))
QUERIES = [
    Query("All rows", None),
    ONE_PARTITION,
    Query("One partition, with `schema=`", ("day", 7), clicks(1).schema.append(pa.field("day", pa.int64()))),
    Query("One id", ("id", 1_234_567)),
]


def write_folders(root: Path) -> None:
    writers: dict[str, Callable[[pa.Table, Path], object]] = {"vortex": vtx.write, "parquet": pq.write_table}
    for number in range(FILES):
        table = clicks(ROWS_PER_FILE, first_id=number * ROWS_PER_FILE)
        for extension, write in writers.items():
            partition = root / extension / f"day={number // FILES_PER_PARTITION}"
            partition.mkdir(parents=True, exist_ok=True)
            write(table, partition / f"{number}.{extension}")


def link_more_partitions(folder: Path) -> None:
    partitions = list(folder.iterdir())
    for number in range(len(partitions), COPIES * len(partitions)):
        copy = folder / f"day={number}"
        copy.mkdir()
        for file in partitions[number % len(partitions)].iterdir():
            (copy / file.name).hardlink_to(file)


def contenders(query: Query, root: Path) -> dict[str, Job]:
    expression = None
    where = "true"
    if query.equality:
        column, value = query.equality
        expression = pc.field(column) == value
        where = f"{column} = {value}"
    parquet = root / "parquet"
    engine = duckdb.connect()
    return {
        "vtx": lambda: len(vtx.dataset(root / "vortex", schema=query.schema).to_table(filter=expression)),
        "Polars": lambda: len(pl.scan_parquet(parquet).filter(pl.sql_expr(where)).collect()),
        "pyarrow": lambda: len(ds.dataset(parquet, partitioning="hive").to_table(filter=expression)),
        "DuckDB": lambda: len(engine.sql(f"FROM '{parquet}/*/*.parquet' WHERE {where}").to_arrow_table()),
    }


def peak_bytes() -> int:
    """Unlike `getrusage`, this does not count the peak of the parent process. It needs Linux."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def call_once(query: Query, root: Path, contender: str) -> FirstCall:
    job = contenders(query, root)[contender]
    before = peak_bytes()
    return FirstCall(seconds(job), peak_bytes() - before)


def first_call(query: Query, root: Path, contender: str, rounds: int) -> FirstCall:
    """The medians of as many new processes as there are rounds."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as processes:
        calls = [processes.apply(call_once, (query, root, contender)) for _ in range(rounds)]
    return FirstCall(
        statistics.median(call.seconds for call in calls), statistics.median_low(call.grown_bytes for call in calls)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_OPEN_FILES, hard_limit))

    with scratch_folder() as root:
        write_folders(root)
        print_header(["Job", "Fastest peer"], ["vtx ms", "peer ms", "First call: vtx ms", "peer ms"])
        for query in QUERIES:
            peers = contenders(query, root)
            outcome = race(peers.pop("vtx"), peers, rounds)
            peer = outcome.fastest_peer
            first_calls = [first_call(query, root, contender, rounds).seconds for contender in ("vtx", peer)]
            print_row(query.name, peer, *map(milliseconds, [outcome.ours, outcome.peers[peer], *first_calls]))

        link_more_partitions(root / "vortex")
        files = COPIES * FILES
        call = first_call(ONE_PARTITION, root, "vtx", rounds)
        print(
            f"\nWith {files:,} files, a first call for one partition takes {call.seconds / files * 1e6:.0f} µs",
            f"and {call.grown_bytes / files / 1000:.0f} kB for each file.",
        )


if __name__ == "__main__":
    main()
