"""Scans and takes from a store that is as slow as S3, beside Polars on Parquet from the same store."""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import vtx
from racing import median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder
from slow_store import slow_store


@dataclass
class Question:
    name: str
    ours: Callable[[vtx.File], pa.Table]
    theirs: Callable[[pl.LazyFrame], pl.LazyFrame]


def events(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    numbers = pa.array(random.integers(0, 1 << 30, rows)).cast(pa.string())
    return pa.table(
        {
            "id": np.arange(rows),
            "user": random.integers(0, 1 << 62, rows),
            "amount": random.integers(0, 100_000, rows) / 100,
            "kind": pa.array(random.choice(["view", "click", "buy", "leave"], rows)),
            "note": pc.binary_join_element_wise("order ", numbers, ""),
        }
    )


def questions(table: pa.Table) -> list[Question]:
    rows = sorted(set(np.random.default_rng(1).integers(0, len(table), 100).tolist()))
    row = rows[len(rows) // 2]
    user = table["user"][row].as_py()
    return [
        Question("All rows", lambda file: file.scan().read_all(), lambda frame: frame),
        Question("One column", lambda file: file.scan(["amount"]).read_all(), lambda frame: frame.select("amount")),
        Question("One row", lambda file: file.take([row]), lambda frame: frame.filter(pl.col("id") == row)),
        Question("100 rows", lambda file: file.take(rows), lambda frame: frame.filter(pl.col("id").is_in(rows))),
        Question(
            "One unsorted key, no index",
            lambda file: file.lookup("user", [user]),
            lambda frame: frame.filter(pl.col("user") == user),
        ),
    ]


def measure(question: Question, url: str, rounds: int) -> None:
    # The store ignores a URL's folders, so a new folder gives the same file, of which nothing is cached.
    folders = itertools.count()

    def open_unseen() -> vtx.File:
        return vtx.open(f"{url}/{question.name}/{next(folders)}/t.vortex")

    def ask_polars() -> pl.DataFrame:
        return question.theirs(pl.scan_parquet(f"{url}/t.parquet")).collect()

    file = open_unseen()
    if not pl.DataFrame(question.ours(file)).equals(ask_polars()):
        raise AssertionError(f"{question.name}: the answers differ")
    times = median_seconds({"first": lambda: question.ours(open_unseen()), "polars": ask_polars}, rounds)
    # These come last, so that the unseen files do not push this one out of the cache.
    question.ours(vtx.open(f"{url}/t.vortex"))
    times |= median_seconds({"again": lambda: question.ours(vtx.open(f"{url}/t.vortex"))}, rounds)
    print_row(
        question.name,
        f"{file.bytes_read / 1e6:.2f}",
        *(milliseconds(times[name]) for name in ("first", "again", "polars")),
        *(ratio(times["polars"] / times[name]) for name in ("first", "again")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    table = events(args.rows)
    with scratch_folder() as folder, slow_store(folder) as url:
        vtx.write(table, folder / "t.vortex")
        pq.write_table(table, folder / "t.parquet", compression="zstd", row_group_size=1 << 17)
        print_header(["Job"], ["MB", "First, ms", "Again, ms", "Polars, ms", "Ratio, first", "Ratio, again"])
        for question in questions(table):
            measure(question, url, args.rounds)


if __name__ == "__main__":
    main()
