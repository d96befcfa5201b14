"""Lookups by a random key through an index, beside Lance with its B-tree; and what the index costs."""

import argparse
import binascii
import itertools
from collections.abc import Callable
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import vtx
from racing import median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder, seconds

KEY_COUNTS = [1, 1000]
# No call asks for the keys of the one before, or it would only measure a cache of results.
KEY_SETS = 200
FILES = 1000
ROWS_IN_EACH_FILE = 10_000
ABSENT_KEYS = 100
# A checksum covers 2,048 bytes.
BYTES_BETWEEN_FLIPS = 1024
UUID_DASHES = [8, 12, 16, 20]

# From a list of keys to their rows.
Lookup = Callable[[list[object]], pa.Table]


def integer_keys(rng: np.random.Generator, rows: int) -> pa.Array:
    return pa.array(rng.integers(0, 2**63, rows))


def text_keys(rng: np.random.Generator, rows: int) -> pa.Array:
    """The text of random UUIDs."""
    digits = np.frombuffer(binascii.hexlify(rng.bytes(16 * rows)), np.uint8).reshape(rows, 32)
    text = np.insert(digits, UUID_DASHES, ord("-"), axis=1)
    offsets = np.arange(rows + 1, dtype=np.int32) * text.shape[1]
    return pa.Array.from_buffers(pa.string(), rows, [None, pa.py_buffer(offsets), pa.py_buffer(text)])


KINDS = {"64-bit": integer_keys, "36 characters": text_keys}


def table_of(kind: str, rows: int) -> pa.Table:
    """Few other columns, since each one more would make the index a smaller part of a write."""
    rng = np.random.default_rng(1)
    key = KINDS[kind](rng, rows)
    return pa.table({"key": key, "amount": rng.integers(0, 10**6, rows) / 100, "visits": rng.integers(0, 1000, rows)})


def in_lance(dataset: lance.LanceDataset, keys: list[object]) -> pa.Table:
    return dataset.to_table(filter=f"key IN ({', '.join(map(repr, keys))})")


def measure_writes(table: pa.Table, folder: Path, rounds: int) -> list[str]:
    """Leaves both contenders' files in `folder`."""
    plain = folder / "plain.vortex"
    indexed = folder / "indexed.vortex"
    jobs = {"plain": lambda: vtx.write(table, plain), "indexed": lambda: vtx.write(table, indexed, index="key")}
    times = median_seconds(jobs, rounds)
    our_bytes = indexed.stat().st_size - plain.stat().st_size

    dataset = lance.write_dataset(table, folder / "lance")
    btree_time = seconds(lambda: dataset.create_scalar_index("key", "BTREE"))
    btree_bytes = sum(file.stat().st_size for file in (folder / "lance/_indices").rglob("*") if file.is_file())
    return [
        milliseconds(times["plain"]),
        milliseconds(times["indexed"]),
        f"{times['indexed'] / times['plain'] - 1:.0%}",
        f"{our_bytes / len(table):.2f}",
        milliseconds(btree_time),
        f"{btree_bytes / len(table):.1f}",
    ]


def measure_lookups(table: pa.Table, count: int, ours: Lookup, theirs: Lookup, rounds: int) -> list[str]:
    rng = np.random.default_rng(count)
    row_sets = [np.sort(rng.choice(len(table), count, replace=False)) for _ in range(KEY_SETS)]
    key_sets = [table["key"].take(rows).to_pylist() for rows in row_sets]
    for lookup in (ours, theirs):
        if lookup(key_sets[0]).sort_by("key") != table.take(row_sets[0]).sort_by("key"):
            raise AssertionError("a lookup gives the wrong rows")
        # An open table has had its chance to fill its caches.
        for keys in key_sets[: max(3, KEY_SETS // count)]:
            lookup(keys)
    our_keys = itertools.cycle(reversed(key_sets))
    their_keys = itertools.cycle(reversed(key_sets))
    times = median_seconds({"vtx": lambda: ours(next(our_keys)), "Lance": lambda: theirs(next(their_keys))}, rounds)
    return [milliseconds(times["vtx"]), milliseconds(times["Lance"]), ratio(times["Lance"] / times["vtx"])]


def measure_kind(kind: str, table: pa.Table, folder: Path, rounds: int) -> list[list[str]]:
    """Cold, each call opens the table, and so finds nothing in a cache but the operating system's."""
    file = vtx.open(folder / "indexed.vortex")
    dataset = lance.dataset(folder / "lance")
    states: dict[str, tuple[Lookup, Lookup]] = {
        "cold": (
            lambda keys: vtx.open(folder / "indexed.vortex").lookup("key", keys),
            lambda keys: in_lance(lance.dataset(folder / "lance"), keys),
        ),
        "open": (lambda keys: file.lookup("key", keys), lambda keys: in_lance(dataset, keys)),
    }
    return [
        [kind, f"{count:,}", state, *measure_lookups(table, count, ours, theirs, rounds)]
        for count in KEY_COUNTS
        for state, (ours, theirs) in states.items()
    ]


def damage_values(path: Path, plain: bytes) -> None:
    """Flips a bit in every checked block of the file's values. Those are the bytes that it shares with `plain`."""
    stored = np.fromfile(path, np.uint8)
    end = np.flatnonzero(stored[: len(plain)] != np.frombuffer(plain, np.uint8))[0]
    stored[:end:BYTES_BETWEEN_FLIPS] ^= 1
    stored.tofile(path)


def reads_values(file: vtx.File, key: object) -> bool:
    try:
        file.lookup("key", [key])
    except ValueError as error:
        if "checksum" not in str(error):
            raise
        return True
    return False


def absent_keys(folder: Path, rounds: int) -> str:
    """To count the files whose values a lookup reads, those are damaged, so that any read of them fails."""
    table = table_of("64-bit", FILES * ROWS_IN_EACH_FILE)
    for name in ("plain", "indexed"):
        (folder / name).mkdir()
    names = [f"{number}.vortex" for number in range(FILES)]
    for number, name in enumerate(names):
        rows = table.slice(number * ROWS_IN_EACH_FILE, ROWS_IN_EACH_FILE)
        vtx.write(rows, folder / "plain" / name)
        vtx.write(rows, folder / "indexed" / name, index="key")
    absent = integer_keys(np.random.default_rng(2), ABSENT_KEYS).to_pylist()
    plain = vtx.dataset(folder / "plain")
    indexed = vtx.dataset(folder / "indexed")
    jobs = {"plain": lambda: plain.lookup("key", absent[:1]), "indexed": lambda: indexed.lookup("key", absent[:1])}
    times = median_seconds(jobs, rounds)

    files_read = np.zeros(len(absent), int)
    for number, name in enumerate(names):
        damage_values(folder / "indexed" / name, (folder / "plain" / name).read_bytes())
        file = vtx.open(folder / "indexed" / name)
        if not reads_values(file, table["key"][number * ROWS_IN_EACH_FILE].as_py()):
            raise AssertionError("the damage is not noticed")
        files_read += [reads_values(file, key) for key in absent]
    return (
        f"An absent key reads values from {files_read.mean():.2f} of {FILES:,} files, and at most {files_read.max()}. "
        f"It takes {milliseconds(times['indexed'])} ms, and {milliseconds(times['plain'])} without the index."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    writes = []
    lookups = []
    for kind in KINDS:
        table = table_of(kind, arguments.rows)
        with scratch_folder() as folder:
            writes.append([kind, *measure_writes(table, folder, arguments.rounds)])
            lookups += measure_kind(kind, table, folder, arguments.rounds)

    print_header(["Key", "Keys", "Table"], ["vtx ms", "Lance ms", "Lance / vtx"])
    for row in lookups:
        print_row(*row)
    print_header(["Key"], ["Write ms", "With index", "More", "Bytes a row", "B-tree ms", "B-tree bytes a row"])
    for row in writes:
        print_row(*row)
    print()
    with scratch_folder() as folder:
        print(absent_keys(folder, arguments.rounds))


if __name__ == "__main__":
    main()
