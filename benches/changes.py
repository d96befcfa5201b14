"""Partitioned writes, deletes and upserts of TPC-H's `lineitem`, beside the peers.

pip install . deltalake duckdb polars pylance tpchgen-cli
tpchgen-cli parquet -s 1 --tables lineitem --output-dir data
python benches/changes.py data/lineitem.parquet
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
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
import pyarrow.parquet as pq

import vtx

KEYS = ["l_orderkey", "l_linenumber"]
# Each works on the folder that it is given.
Job = Callable[[str], object]


@dataclass
class Contender:
    job: Job
    # The quantities in the folder, which show whether the job was done right.
    quantities: Callable[[str], pa.ChunkedArray]
    # The folder that the job starts from, if it changes one.
    original: Path | None = None


@dataclass
class Race:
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


def partitioned_write(table: pa.Table, key: str) -> Race:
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
        "pyarrow": Contender(with_pyarrow, in_parquet),
        "Polars": Contender(lambda folder: frame.write_parquet(folder, partition_by=key), in_parquet),
        "DuckDB": Contender(with_duckdb, in_parquet),
    }
    return Race(f"write {partitions:,} partitions", table, contenders)


def changes(table: pa.Table, scratch: Path) -> Iterator[Race]:
    vtx.write_dataset(table, scratch / "vtx")
    deltalake.write_deltalake(scratch / "delta", table)
    lance.write_dataset(table, scratch / "lance")

    def race(name: str, expected: pa.Table, ours: Job, delta: Job, of_lance: Job) -> Race:
        contenders = {
            "vtx": Contender(ours, in_vortex, scratch / "vtx"),
            "deltalake": Contender(delta, in_delta, scratch / "delta"),
            "Lance": Contender(of_lance, in_lance, scratch / "lance"),
        }
        return Race(name, expected, contenders)

    order = table["l_orderkey"][len(table) // 3].as_py()
    where = f"l_orderkey = {order}"
    yield race(
        "delete one order",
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
    yield race(
        "upsert 1% at random", expected, lambda folder: vtx.dataset(folder).upsert(rows, KEYS), with_delta, with_lance
    )


def run(race: Race, scratch: Path, rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in race.contenders}
    folder = scratch / "work"
    for turn in range(rounds):
        for name, contender in race.contenders.items():
            if contender.original:
                shutil.copytree(contender.original, folder, copy_function=os.link)
            # No one pays for writing out what another has left in the cache.
            os.sync()
            started = time.perf_counter()
            contender.job(str(folder))
            times[name].append(time.perf_counter() - started)
            if turn == 0:
                found = contender.quantities(str(folder))
                if (len(found), pc.sum(found)) != (len(race.expected), pc.sum(race.expected["l_quantity"])):
                    raise AssertionError(f"{name} gives a wrong table for: {race.name}")
            shutil.rmtree(folder)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    figures = [f"{name} {1000 * time:.0f} ms ({time / medians['vtx']:.2f})" for name, time in medians.items()]
    print(f"{race.name}: {', '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lineitem", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--partition-by", nargs="*", default=["l_returnflag", "l_shipmode", "month"])
    arguments = parser.parse_args()
    table = pq.read_table(arguments.lineitem)
    # pyarrow cannot partition views.
    fields = [field.with_type(pa.string()) if field.type == pa.string_view() else field for field in table.schema]
    table = table.cast(pa.schema(fields))
    with tempfile.TemporaryDirectory() as scratch:
        for key in arguments.partition_by:
            keyed = table
            if key == "month":
                keyed = table.append_column(key, pc.floor_temporal(table["l_shipdate"], unit="month"))
            run(partitioned_write(keyed, key), Path(scratch), arguments.rounds)
        for race in changes(table, Path(scratch)):
            run(race, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
