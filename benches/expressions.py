"""Computed filters and projections beside Polars and DuckDB on Parquet."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
from polars import col
from polars.testing import assert_frame_equal

import tables
import vtx
from racing import Outcome, mean_ratio, median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder

# A vector that is near some of the table's, and is the same in every run.
QUERY_VECTOR = [round(random.Random(seed).gauss(0, 1), 4) for seed in range(384)]
QUERY_NORM = math.hypot(*QUERY_VECTOR)


@dataclass
class Query:
    """One question, in SQL for vtx and DuckDB, and as Polars asks it."""

    name: str
    table: str
    columns: dict[str, str]
    where: str | None
    in_polars: Callable[[pl.LazyFrame], pl.LazyFrame]

    def sql(self, path: Path) -> str:
        columns = ", ".join(f'{text} AS "{name}"' for name, text in self.columns.items())
        return f"SELECT {columns} FROM '{path}' WHERE {self.where or 'true'}"


def plain(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def exact(name: str) -> pl.Expr:
    """Polars rounds a product of decimals to the scale of its sides, so they are given room first."""
    return col(name).cast(pl.Decimal(38, 6))


def similarity() -> pl.Expr:
    vector = col("vector")
    query = pl.lit(pl.Series([QUERY_VECTOR], dtype=pl.Array(pl.Float32, len(QUERY_VECTOR))))
    return (vector * query).arr.sum() / ((vector * vector).arr.sum().sqrt() * QUERY_NORM)


QUERIES = [
    Query(
        "large discounted prices",
        "lineitem",
        plain("l_orderkey"),
        "l_extendedprice * (1 - l_discount) > 90000",
        lambda rows: rows.filter(exact("l_extendedprice") * (1 - col("l_discount")) > 90000).select("l_orderkey"),
    ),
    Query(
        "charge of every row",
        "lineitem",
        {"charge": "l_extendedprice * (1 - l_discount) * (1 + l_tax)"},
        None,
        lambda rows: rows.select(charge=exact("l_extendedprice") * (1 - col("l_discount")) * (1 + col("l_tax"))),
    ),
    Query(
        "discounts of one year",
        "lineitem",
        {"discount": "l_extendedprice * l_discount"},
        "year(l_shipdate) = 1995",
        lambda rows: rows.filter(col("l_shipdate").dt.year() == 1995).select(
            discount=exact("l_extendedprice") * col("l_discount")
        ),
    ),
    Query(
        "days between two dates",
        "lineitem",
        plain("l_orderkey", "l_shipmode"),
        "l_receiptdate - l_commitdate > 90",
        lambda rows: rows.filter((col("l_receiptdate") - col("l_commitdate")).dt.total_days() > 90).select(
            "l_orderkey", "l_shipmode"
        ),
    ),
    Query(
        "one day by a cast",
        "flights_3m",
        plain("origin", "destination", "delay"),
        "date::DATE = '2001-03-01'",
        lambda rows: rows.filter(col("date").cast(pl.Date) == date(2001, 3, 1)).select(
            "origin", "destination", "delay"
        ),
    ),
    Query(
        "routes as text",
        "flights_3m",
        {"route": "origin || '-' || destination"},
        None,
        lambda rows: rows.select(route=pl.concat_str("origin", "destination", separator="-")),
    ),
    Query(
        "speed and a CASE",
        "flights",
        {
            "mph": "distance / air_time * 60",
            "status": "CASE WHEN arr_delay > 15 THEN 'late' WHEN arr_delay IS NULL THEN 'lost' ELSE 'on time' END",
        },
        None,
        lambda rows: rows.select(
            mph=col("distance") / col("air_time") * 60,
            status=pl.when(col("arr_delay") > 15)
            .then(pl.lit("late"))
            .when(col("arr_delay").is_null())
            .then(pl.lit("lost"))
            .otherwise(pl.lit("on time")),
        ),
    ),
    Query(
        "evening flights by day",
        "flights",
        {"day": "date_trunc('day', time_hour)", "delays": "dep_delay + coalesce(arr_delay, 0)"},
        "hour(time_hour) >= 20",
        lambda rows: rows.filter(col("time_hour").dt.hour() >= 20).select(
            day=col("time_hour").dt.truncate("1d"), delays=col("dep_delay") + col("arr_delay").fill_null(0)
        ),
    ),
    Query(
        "a word in lower case",
        "cities",
        plain("name", "population"),
        "contains(lower(name), 'saint')",
        lambda rows: rows.filter(col("name").str.to_lowercase().str.contains("saint", literal=True)).select(
            "name", "population"
        ),
    ),
    Query(
        "similar vectors",
        "vectors",
        plain("token"),
        f"array_cosine_similarity(vector, {QUERY_VECTOR}::FLOAT[384]) > 0.1",
        lambda rows: rows.filter(similarity() > 0.1).select("token"),
    ),
]


def write_table(name: str, cache: Path, scratch: Path) -> None:
    """Each format gets the table from its own writer, with the default settings. Parquet's are zstd."""
    table = tables.load(name, cache)
    vtx.write(table, scratch / f"{name}.vortex")
    pl.DataFrame(table).write_parquet(scratch / f"{name}.parquet")


def contenders(query: Query, scratch: Path) -> dict[str, Callable[[], pa.Table | pl.DataFrame]]:
    """Each opens its file anew, and gives the whole answer in memory."""
    parquet = scratch / f"{query.table}.parquet"
    engine = duckdb.connect()
    engine.execute("SET TimeZone = 'UTC'")
    # Parquet has no lists of a fixed size, so there DuckDB needs its function for lists.
    sql = query.sql(parquet).replace("array_cosine", "list_cosine")
    return {
        "vtx": lambda: vtx.read(scratch / f"{query.table}.vortex", query.columns, where=query.where),
        "Polars": lambda: query.in_polars(pl.scan_parquet(parquet)).collect(),
        "DuckDB": lambda: engine.sql(sql).to_arrow_table(),
    }


def measure(query: Query, scratch: Path, rounds: int) -> Outcome:
    """The answers are first found equal, to within the rounding of floats."""
    runs = contenders(query, scratch)
    ours = pl.DataFrame(runs["vtx"]())
    assert len(ours), query.name
    for peer in ("Polars", "DuckDB"):
        assert_frame_equal(pl.DataFrame(runs[peer]()).cast(ours.schema), ours, rel_tol=1e-12, abs_tol=0)
    times = median_seconds(runs, rounds)
    return Outcome(times.pop("vtx"), times)


def main() -> None:
    options = tables.argument_parser(__doc__).parse_args()
    print_header(["Query", "Table"], ["vtx ms", "Polars ms", "DuckDB ms", "Faster peer / vtx"])
    ratios = []
    with scratch_folder() as scratch:
        for table in {query.table for query in QUERIES}:
            write_table(table, options.cache, scratch)
        for query in QUERIES:
            outcome = measure(query, scratch, options.rounds)
            ratios.append(outcome.ratio)
            times = map(milliseconds, [outcome.ours, *outcome.peers.values()])
            print_row(query.name, f"`{query.table}`", *times, ratio(outcome.ratio))
    print_row("geometric mean", "", "", "", "", mean_ratio(ratios))


if __name__ == "__main__":
    main()
