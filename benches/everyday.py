"""Everyday jobs from Python, beside the fastest way to do each with Parquet and zstd.

`frames` and `filters` run on each table, and `shapes` on tables of its own. Each job opens its file anew.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tables
import vtx
from generated_tables import clicks
from questions import narrow_range, one_string
from racing import Job, Race, Scores, scratch_folder
from twins import Twins, write_twins

GROUPS = ["frames", "filters", "shapes"]
SHUFFLED_ROWS = 10_000
MOST_STRINGS_LOOKED_UP = 1000


def parquet_writers(table: pa.Table, path: Path) -> dict[str, Job]:
    frame = pl.DataFrame(table)
    return {
        "Polars": lambda: frame.write_parquet(path),
        "pyarrow": lambda: pq.write_table(table, path, compression="zstd"),
    }


def reading(name: str, files: Twins, columns: list[str] | None = None) -> Race:
    peers: dict[str, Job] = {
        "Polars": lambda: len(pl.read_parquet(files.parquet, columns=columns)),
        "pyarrow": lambda: len(pq.ParquetFile(files.parquet).read(columns)),
    }
    return Race(name, lambda: len(vtx.read(files.vortex, columns)), peers)


def filtering(name: str, files: Twins, where: str, ours: Job | None = None) -> Race:
    engine = duckdb.connect()
    peers: dict[str, Job] = {
        "Polars": lambda: len(pl.scan_parquet(files.parquet).filter(pl.sql_expr(where)).collect()),
        "DuckDB": lambda: len(engine.sql(f"FROM '{files.parquet}' WHERE {where}").to_arrow_table()),
    }
    return Race(name, ours or (lambda: len(vtx.read(files.vortex, where=where))), peers)


def frames(table: pa.Table, folder: Path) -> Iterator[Race]:
    files = write_twins(table, folder)
    output = folder / "output"
    frame = pl.DataFrame(table)
    writers = parquet_writers(table, output)
    yield Race("write from Arrow", lambda: vtx.write(table, output), writers)
    yield Race("write from Polars", lambda: vtx.write(frame, output), {"Polars": writers["Polars"]})
    yield reading("read to Arrow", files)
    yield Race(
        "read to Polars",
        lambda: len(vtx.dataset(files.vortex).to_polars().collect()),
        {"Polars": lambda: len(pl.read_parquet(files.parquet))},
    )
    # pandas makes a Python object of each such value, which would be nearly all of the time.
    if not any(pa.types.is_nested(kind) or pa.types.is_decimal(kind) for kind in table.schema.types):
        yield Race(
            "read to pandas",
            lambda: len(vtx.read(files.vortex).to_pandas()),
            {"pandas": lambda: len(pd.read_parquet(files.parquet))},
        )
    rows = np.random.default_rng(3).integers(0, len(table), SHUFFLED_ROWS)
    takers: dict[str, Job] = {
        "Polars": lambda: len(pl.read_parquet(files.parquet)[rows]),
        "pyarrow": lambda: len(pq.read_table(files.parquet).take(rows)),
    }
    yield Race(f"take {SHUFFLED_ROWS:,} shuffled rows", lambda: len(vtx.open(files.vortex).take(rows)), takers)


def filters(table: pa.Table, folder: Path) -> Iterator[Race]:
    files = write_twins(table, folder)
    if numbers := narrow_range(table):
        yield filtering("60% of the rows", files, f'"{numbers.column}" <= {numbers.low}')
    text = one_string(table)
    if not text:
        return
    # The start of the longest word in one value.
    word = max(re.findall("[A-Za-z0-9]+", str(text.low)) or ["a"], key=len)[:8]
    yield filtering("`LIKE '%word%'`", files, f"\"{text.column}\" LIKE '%{word}%'")
    yield filtering("`ILIKE '%word%'`", files, f"\"{text.column}\" ILIKE '%{word}%'")
    yield filtering("a string that is absent", files, f"\"{text.column}\" = '{word}~absent'")

    distinct = pc.unique(table[text.column].drop_null())
    count = min(MOST_STRINGS_LOOKED_UP, max(1, len(distinct) // 20))
    keys = distinct.take(np.random.default_rng(5).choice(len(distinct), count, replace=False))
    is_wanted = pl.col(text.column).is_in(keys.to_pylist())
    yield Race(
        "look up strings",
        lambda: len(vtx.open(files.vortex).lookup(text.column, keys)),
        {"Polars": lambda: len(pl.scan_parquet(files.parquet).filter(is_wanted).collect())},
    )


def shape(name: str, table: pa.Table, folder: Path) -> Iterator[Race]:
    files = write_twins(table, folder)
    output = folder / "output"
    yield Race(f"{name}: write", lambda: vtx.write(table, output), parquet_writers(table, output))
    yield reading(f"{name}: read", files)
    if table.num_columns > 1:
        yield reading(f"{name}: read one column", files, table.column_names[:1])


def shapes(folder: Path) -> Iterator[Race]:
    random = np.random.default_rng(1)
    yield from shape("100 rows", clicks(100), folder)
    wide = {f"c{number}": random.integers(0, 1000, 2000) / 10 for number in range(5000)}
    yield from shape("5,000 columns", pa.table(wide), folder)
    blobs = {"id": range(1000), "image": [random.bytes(100_000) for _ in range(1000)]}
    yield from shape("blobs of 100 kB", pa.table(blobs), folder)
    tokens = random.zipf(1.2, 20_000_000) % 50_000
    lists = pa.ListArray.from_arrays(np.arange(0, len(tokens) + 1, 1000), tokens)
    yield from shape("lists of 1,000 tokens", pa.table({"tokens": lists}), folder)

    table = clicks(10_000_000)
    files = write_twins(table, folder)
    key = table["user"][len(table) * 3 // 4].as_py()
    yield filtering(
        "one unsorted key of 10 million",
        files,
        f'"user" = {key}',
        lambda: len(vtx.open(files.vortex).lookup("user", [key])),
    )


def main() -> None:
    parser = tables.argument_parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="Parquet files [default: those of tables.py, but lineitem]")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()

    scores = Scores(options.rounds)
    on_tables = [group for group in (frames, filters) if group.__name__ in options.groups]
    # It would take longer than all the others together.
    names = [name for name in tables.TABLES if name != "lineitem"]
    for group in on_tables:
        for file in options.files or tables.paths_of(names, options.cache):
            with scratch_folder() as folder:
                scores.run(file.stem, group(tables.read(file), folder))
    if "shapes" in options.groups:
        with scratch_folder() as folder:
            scores.run("", shapes(folder))
    scores.print_summary()
    scores.print_losses()


if __name__ == "__main__":
    main()
