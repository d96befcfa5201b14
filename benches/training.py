"""A shuffled epoch beside a plain scan of the same file, and beside random takes from Lance."""

import argparse
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import vtx
from packaged_tables import tpch
from racing import median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder

DOCUMENTS = 200_000
DOCUMENT_TOKENS = (32, 1000)
VOCABULARY = 50_000
# A whole epoch of takes would run for minutes. Each costs the same, so these many rows are timed and scaled up.
ROWS_FROM_LANCE = 32_768


def token_lists() -> pa.Table:
    """Documents of varying length, whose tokens follow Zipf's law."""
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(random.integers(*DOCUMENT_TOKENS, DOCUMENTS))])
    tokens = (VOCABULARY ** random.random(offsets[-1], np.float32)).astype(np.int32)
    return pa.table({"id": np.arange(DOCUMENTS), "tokens": pa.ListArray.from_arrays(offsets, tokens)})


def count_rows(batches: Iterable[pa.RecordBatch | pa.Table]) -> int:
    return sum(map(len, batches))


def scan(path: Path) -> int:
    return count_rows(vtx.open(path).scan())


def scan_in_batches(path: Path, batch_size: int) -> int:
    return count_rows(vtx.dataset(path).scanner(batch_size=batch_size).to_reader())


def epoch(path: Path, batch_size: int) -> int:
    return count_rows(vtx.open(path).shuffled(batch_size, seed=0))


def takes(dataset: lance.LanceDataset, rows: int, batch_size: int) -> int:
    picked = np.random.default_rng(0).choice(rows, ROWS_FROM_LANCE, replace=False)
    return count_rows(dataset.take(indices) for indices in picked.reshape(-1, batch_size))


def measure(title: str, table: pa.Table, batch_sizes: list[int], folder: Path, rounds: int) -> None:
    path = folder / f"{title}.vortex"
    vtx.write(table, path)
    theirs = lance.write_dataset(table, folder / f"{title}.lance")
    for batch_size in batch_sizes:
        jobs = {
            "scan": partial(scan, path),
            "batches": partial(scan_in_batches, path, batch_size),
            "epoch": partial(epoch, path, batch_size),
            "Lance": partial(takes, theirs, len(table), batch_size),
        }
        if [job() for job in jobs.values()] != [len(table)] * 3 + [ROWS_FROM_LANCE]:
            raise AssertionError(f"a wrong number of rows from {title}")
        times = median_seconds(jobs, rounds)
        times["Lance"] *= len(table) / ROWS_FROM_LANCE
        ratios = [ratio(times[other] / times["epoch"]) for other in ("scan", "Lance")]
        print_row(title, f"{batch_size:,}", *map(milliseconds, times.values()), *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    times = ["Scan ms", "In such batches", "Epoch ms", "Lance ms"]
    print_header(["Table"], ["Batch", *times, "Scan / epoch", "Lance / epoch"])
    with scratch_folder() as folder:
        measure("lineitem", tpch("lineitem"), [1024, 8192, 32_768], folder, rounds)
        measure("tokens", token_lists(), [64, 1024], folder, rounds)


if __name__ == "__main__":
    main()
