"""TPC-H at scale 1 in another engine, on our files and on what that engine reads by itself."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import packaged_tables
import racing
import vtx

ROOT = Path(__file__).parents[1]
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
# As many as in our stripes, and about as many as in DuckDB's own row groups.
ROW_GROUP_ROWS = 1 << 17
# Floats are summed in different orders, so answers agree only to about this many digits.
COMPARED_DIGITS = 8

Rows = list[tuple[Any, ...]]
# Runs a query. Each engine has one that is named Parquet.
Contender = Callable[[str], Rows | pa.Table]


def tpch_queries() -> list[str]:
    command = ["cargo", "run", "--quiet", "-p", "vortex-testkit", "--features", "tpch", "--example", "tpch_queries"]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return printed.split(";")[:-1]


def write_tables(folder: Path) -> None:
    """Each table as Vortex, and as Parquet with zstd."""
    for name in TABLES:
        table = packaged_tables.tpch(name)
        vtx.write(table, folder / f"{name}.vortex")
        pq.write_table(table, folder / f"{name}.parquet", compression="zstd", row_group_size=ROW_GROUP_ROWS)


def in_duckdb(folder: Path) -> dict[str, Contender]:
    ours = duckdb.connect(config={"allow_unsigned_extensions": True})
    ours.load_extension(vtx.duckdb_extension())
    parquet = duckdb.connect()
    with duckdb.connect(folder / "own.duckdb") as loading:
        for path in folder.glob("*.parquet"):
            ours.execute(f"CREATE VIEW {path.stem} AS FROM '{path.with_suffix('.vortex')}'")
            parquet.execute(f"CREATE VIEW {path.stem} AS FROM '{path}'")
            loading.execute(f"CREATE TABLE {path.stem} AS FROM '{path}'")
    own = duckdb.connect(folder / "own.duckdb", read_only=True)

    def contender(connection: duckdb.DuckDBPyConnection) -> Contender:
        return lambda query: connection.sql(query).fetchall()

    return {"Vortex": contender(ours), "Parquet": contender(parquet), "own storage": contender(own)}


def in_polars(folder: Path) -> dict[str, Contender]:
    def contender(frames: dict[str, pl.LazyFrame]) -> Contender:
        context = pl.SQLContext(frames)
        return lambda query: context.execute(query).collect().rows()

    ours = {name: vtx.dataset(folder / f"{name}.vortex").to_polars() for name in TABLES}
    parquet = {name: pl.scan_parquet(folder / f"{name}.parquet") for name in TABLES}
    in_memory = {name: frame.collect().lazy() for name, frame in parquet.items()}
    return {"Vortex": contender(ours), "Parquet": contender(parquet), "memory": contender(in_memory)}


def through_command(folder: Path) -> dict[str, Contender]:
    """A new process for each of our queries, beside one session of DataFusion's wheel that has its tables already."""
    command = os.environ.get("VTX") or str(Path(sys.executable).with_name("vtx"))
    tables = [f"--table={name}={folder / name}.vortex" for name in TABLES]
    context = datafusion.SessionContext()
    for name in TABLES:
        context.register_parquet(name, folder / f"{name}.parquet")

    def ours(query: str) -> pa.Table:
        arguments = [command, "sql", "--format=arrow", *tables, "--", query]
        return pa.ipc.open_file(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout).read_all()

    return {"Vortex": ours, "Parquet": lambda query: context.sql(query).to_arrow_table()}


ENGINES = {"duckdb": in_duckdb, "polars": in_polars, "command": through_command}


def comparable(rows: Rows | pa.Table) -> list[str]:
    if isinstance(rows, pa.Table):
        rows = list(zip(*rows.to_pydict().values(), strict=True))

    def rounded(cell: Any) -> Any:
        return f"{cell:.{COMPARED_DIGITS}g}" if isinstance(cell, float) else cell

    return sorted(str([rounded(cell) for cell in row]) for row in rows)


def race(contenders: dict[str, Contender], query: str, rounds: int) -> dict[str, float]:
    """The median seconds of each contender, once their answers are seen to agree."""
    answers = [comparable(run(query)) for run in contenders.values()]
    if any(answer != answers[0] for answer in answers):
        raise ValueError(f"the answers differ for {query}")
    return racing.median_seconds({name: partial(run, query) for name, run in contenders.items()}, rounds)


def report(contenders: dict[str, Contender], rounds: int) -> None:
    """Prints the times, and how many times as fast as Parquet the others are."""
    ratios: dict[str, list[float]] = {name: [] for name in contenders if name != "Parquet"}
    racing.print_header(["query"], [*(f"{name} ms" for name in contenders), *(f"Parquet / {name}" for name in ratios)])
    for number, query in enumerate(tpch_queries(), 1):
        seconds = race(contenders, query, rounds)
        for name, own in ratios.items():
            own.append(seconds["Parquet"] / seconds[name])
        times = map(racing.milliseconds, seconds.values())
        racing.print_row(number, *times, *(racing.ratio(own[-1]) for own in ratios.values()))
    racing.print_row("geometric mean", *[""] * len(contenders), *map(racing.mean_ratio, ratios.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with racing.scratch_folder() as folder:
        write_tables(folder)
        report(ENGINES[options.engine](folder), options.rounds)


if __name__ == "__main__":
    main()
