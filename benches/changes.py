"""Partitioned writes, deletes and upserts of TPC-H's `lineitem`, beside the peers. The files are on disk."""

import functools
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import deltalake
import duckdb
import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

import tables
import vtx
from racing import Outcome, milliseconds, print_header, print_row, ratio, seconds

KEYS = ["l_orderkey", "l_linenumber"]
# Each works on the folder that it is given.
FolderJob = Callable[[str], object]


@dataclass
class Contender:
    job: FolderJob
    # The quantities in the folder, which show whether the job was done right.
    quantities: Callable[[str], pa.ChunkedArray]
    # The folder that the job starts from, if it changes one.
    original: Path | None = None


@dataclass
class Change:
    name: str
    expected: pa.Table
    contenders: dict[str, Contender]


def in_vortex(folder: str) -> pa.ChunkedArray:
    return vtx.read(folder, ["l_quantity"])[0]


def in_parquet(folder: str) -> pa.ChunkedArray:
    return ds.dataset(folder).to_table(["l_quantity"])[0]


def in_delta(folder: str) -> pa.ChunkedArray:
    return deltalake.DeltaTable(folder).to_pyarrow_table(columns=["l_quantity"])[0]


def in_lance(folder: str) -> pa.ChunkedArray:
    return lance.dataset(folder).to_table(["l_quantity"])[0]


def partitioned_write(table: pa.Table, key: str) -> Change:
    frame = pl.DataFrame(table)
    engine = duckdb.connect()
    engine.register("source", table)
    partitions = len(table[key].unique())

    def with_pyarrow(folder: str) -> None:
        hive = ds.partitioning(pa.schema([table.field(key)]), flavor="hive")
        ds.write_dataset(table, folder, format="parquet", partitioning=hive, max_partitions=partitions)

    def with_duckdb(folder: str) -> None:
        engine.execute(f"COPY source TO '{folder}' (FORMAT parquet, PARTITION_BY ({key}))")

    contenders = {
        "vtx": Contender(lambda folder: vtx.write_dataset(table, folder, partition_by=key), in_vortex),
        "Polars": Contender(lambda folder: frame.write_parquet(folder, partition_by=key), in_parquet),
        "DuckDB": Contender(with_duckdb, in_parquet),
        "pyarrow": Contender(with_pyarrow, in_parquet),
    }
    return Change(f"{partitions:,} partitions", table, contenders)


def changes(table: pa.Table, scratch: Path) -> Iterator[Change]:
    vtx.write_dataset(table, scratch / "vtx")
    deltalake.write_deltalake(scratch / "delta", table)
    lance.write_dataset(table, scratch / "lance")

    def change(name: str, expected: pa.Table, ours: FolderJob, delta: FolderJob, of_lance: FolderJob) -> Change:
        contenders = {
            "vtx": Contender(ours, in_vortex, scratch / "vtx"),
            "deltalake": Contender(delta, in_delta, scratch / "delta"),
            "Lance": Contender(of_lance, in_lance, scratch / "lance"),
        }
        return Change(name, expected, contenders)

    order = table["l_orderkey"][len(table) // 3].as_py()
    where = f"l_orderkey = {order}"
    yield change(
        "Delete one order",
        table.filter(pc.field("l_orderkey") != order),
        lambda folder: vtx.dataset(folder).delete(where),
        lambda folder: deltalake.DeltaTable(folder).delete(where),
        lambda folder: lance.dataset(folder).delete(where),
    )

    is_chosen = np.random.default_rng(1).random(len(table)) < 0.01
    rows = table.filter(is_chosen)
    position = table.schema.get_field_index("l_quantity")
    rows = rows.set_column(position, table.field(position), rows["l_discount"])

    def with_delta(folder: str) -> object:
        same_key = " AND ".join(f"old.{key} = new.{key}" for key in KEYS)
        merge = deltalake.DeltaTable(folder).merge(rows, same_key, source_alias="new", target_alias="old")
        return merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def with_lance(folder: str) -> object:
        merge = lance.dataset(folder).merge_insert(KEYS)
        return merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)

    expected = pa.concat_tables([table.filter(~is_chosen), rows])
    yield change(
        "Upsert 1% of the rows, at random",
        expected,
        lambda folder: vtx.dataset(folder).upsert(rows, KEYS),
        with_delta,
        with_lance,
    )


def measure(change: Change, scratch: Path, rounds: int) -> Outcome:
    """Unlike the jobs of other benchmarks, these cannot simply repeat: each turn needs a fresh folder."""
    times: dict[str, list[float]] = {name: [] for name in change.contenders}
    folder = scratch / "work"
    for turn in range(rounds):
        for name, contender in change.contenders.items():
            if contender.original:
                shutil.copytree(contender.original, folder, copy_function=os.link)
            # No one pays for writing out what another has left in the cache.
            os.sync()
            times[name].append(seconds(functools.partial(contender.job, str(folder))))
            if turn == 0:
                found = contender.quantities(str(folder))
                if (len(found), pc.sum(found)) != (len(change.expected), pc.sum(change.expected["l_quantity"])):
                    raise AssertionError(f"{name} gives a wrong table for: {change.name}")
            shutil.rmtree(folder)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    return Outcome(medians.pop("vtx"), medians)


def cells(outcome: Outcome) -> list[str]:
    return [milliseconds(taken) for taken in (outcome.ours, *outcome.peers.values())]


def main() -> None:
    parser = tables.argument_parser(__doc__)
    parser.add_argument("--partition-by", nargs="*", default=["l_returnflag", "l_shipmode", "month"])
    options = parser.parse_args()
    table = tables.load("lineitem", options.cache)
    with tempfile.TemporaryDirectory() as scratch:
        print_header(["Write, in ms"], ["vtx", "Polars", "DuckDB", "pyarrow", "Fastest peer / vtx"])
        for key in options.partition_by:
            keyed = table
            if key == "month":
                keyed = table.append_column(key, pc.floor_temporal(table["l_shipdate"], unit="month"))
            write = partitioned_write(keyed, key)
            outcome = measure(write, Path(scratch), options.rounds)
            print_row(write.name, *cells(outcome), ratio(outcome.ratio))

        print_header(["Change, in ms"], ["vtx", "`deltalake`", "Lance", "`deltalake` / vtx"])
        for change in changes(table, Path(scratch)):
            outcome = measure(change, Path(scratch), options.rounds)
            print_row(change.name, *cells(outcome), ratio(outcome.peers["deltalake"] / outcome.ours))


if __name__ == "__main__":
    main()
