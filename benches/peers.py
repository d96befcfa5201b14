"""Size and speed beside the reference Vortex, Parquet and Lance. `benches/peers` installs them and runs this."""

import functools
import os
import shutil
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import lance
import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import vortex
import vortex.expr

import tables
import vtx
from questions import Condition, Lookup, narrow_range, one_string, random_rows, some_keys
from racing import Job, median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder

# A table, or batches that are read only as they are asked for.
Rows: TypeAlias = pa.Table | Iterable[pa.RecordBatch]
# Bytes for "size", and else seconds: by format, and then by measure.
Figures = dict[str, dict[str, float]]

MEASURES = ["size", "write", "scan", "range", "equals", "take 100", "take 1", "lookup"]
KEYS_LOOKED_UP = 1000
# Each peer, and the mode of ours that it is compared with.
RIVALS = {"reference": "vtx", "Parquet": "vtx", "Lance": "vtx", "reference, compact": "vtx, compact"}
MANUAL_CHART = Path(__file__).resolve().parent.parent / "docs" / "peers.svg"


@dataclass
class Reader:
    """One way to read a format. Each job opens the file anew, but for `take_from_open`."""

    scan: Callable[[], Rows] | None = None
    filter: Callable[[Condition], Rows] | None = None
    lookup: Callable[[Lookup], Rows] | None = None
    take: Callable[[list[int]], Rows] | None = None
    take_from_open: Callable[[list[int]], Rows] | None = None


@dataclass
class Format:
    """A file that has been written. Where there are several ways to do a job, the fastest counts."""

    writers: list[Callable[[str], object]]
    readers: list[Reader]


def ours(table: pa.Table, path: str, *, compact: bool) -> Format:
    # Both Vortex writers get strings in the reference's own layout.
    views = tables.with_strings_as(table, pa.string_view())
    write = functools.partial(vtx.write, views, compact=compact)
    write(path)
    reader = Reader(
        scan=lambda: vtx.open(path).scan(),
        filter=lambda condition: vtx.open(path).scan(where=condition.sql()),
        lookup=lambda lookup: vtx.open(path).lookup(lookup.column, lookup.keys),
        take=lambda rows: vtx.open(path).take(rows),
        take_from_open=vtx.open(path).take,
    )
    return Format([write], [reader])


def reference(table: pa.Table, path: str, *, options: Any) -> Format:
    vortex.set_worker_threads(os.cpu_count())
    write = functools.partial(options.write, tables.with_strings_as(table, pa.string_view()))
    write(path)

    def dtype(column: str) -> Any:
        return vortex.array(table[column].chunk(0)[:1]).dtype

    def between(condition: Condition) -> Any:
        column = vortex.expr.column(condition.column)
        low = vortex.expr.literal(dtype(condition.column), condition.low)
        if condition.low == condition.high:
            return column == low
        return (column >= low) & (column <= vortex.expr.literal(dtype(condition.column), condition.high))

    def among(lookup: Lookup) -> Any:
        keys = vortex.expr.literal(vortex.list_(dtype(lookup.column)), lookup.keys)
        return vortex.expr.list_contains(keys, vortex.expr.column(lookup.column))

    def take(file: Any, rows: list[int]) -> Rows:
        return file.to_arrow(indices=vortex.array(pa.array(rows, pa.uint64())))

    def reader(*, memory_map: bool) -> Reader:
        opened = functools.partial(vortex.open, path, memory_map=memory_map)
        return Reader(
            scan=lambda: opened().to_arrow(),
            filter=lambda condition: opened().to_arrow(expr=between(condition)),
            lookup=lambda lookup: opened().to_arrow(expr=among(lookup)),
            take=lambda rows: take(opened(), rows),
            take_from_open=functools.partial(take, opened()),
        )

    return Format([write], [reader(memory_map=False), reader(memory_map=True)])


def parquet(table: pa.Table, path: str) -> Format:
    write = functools.partial(pq.write_table, table, compression="zstd")
    write(path)

    def where(condition: pl.Expr | bool) -> Rows:
        return pl.scan_parquet(path).filter(condition).collect().to_arrow(compat_level=pl.CompatLevel.newest())

    with_polars = Reader(
        scan=lambda: where(True),
        filter=lambda condition: where(pl.sql_expr(condition.sql())),
        lookup=lambda lookup: where(pl.col(lookup.column).is_in(lookup.keys)),
    )
    with_pyarrow = Reader(
        scan=lambda: pq.ParquetFile(path).iter_batches(),
        take=lambda rows: ds.dataset(path).take(rows),
        take_from_open=ds.dataset(path).take,
    )
    return Format([write, pl.DataFrame(table).write_parquet], [with_polars, with_pyarrow])


def lance_format(table: pa.Table, path: str) -> Format:
    def write(folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        lance.write_dataset(table, folder)

    def where(condition: str) -> Rows:
        return lance.dataset(path).to_table(filter=condition)

    write(path)
    reader = Reader(
        scan=lambda: lance.dataset(path).to_batches(),
        filter=lambda condition: where(condition.sql(quote="`")),
        lookup=lambda lookup: where(f"`{lookup.column}` IN ({', '.join(map(str, lookup.keys))})"),
        take=lambda rows: lance.dataset(path).take(rows),
        take_from_open=lance.dataset(path).take,
    )
    return Format([write], [reader])


FORMATS: dict[str, Callable[[pa.Table, str], Format]] = {
    "vtx": functools.partial(ours, compact=False),
    "reference": functools.partial(reference, options=vortex.io.VortexWriteOptions.default()),
    "Parquet": parquet,
    "Lance": lance_format,
    "vtx, compact": functools.partial(ours, compact=True),
    "reference, compact": functools.partial(reference, options=vortex.io.VortexWriteOptions.compact()),
}


class Question:
    """A call that each `Reader` is asked to make, and its right answer."""

    def __init__(self, method: str, arguments: list[object], answer: pa.Table) -> None:
        self.method = method
        self.arguments = arguments
        # In Polars, the layouts of one type are equal.
        self.answer = pl.DataFrame(answer)

    def job_for(self, reader: Reader, contender: str) -> Job | None:
        """The call as a job, once it has given the right answer. A peer that cannot give it is left out."""
        read = getattr(reader, self.method)
        if not read:
            return None
        try:
            found = read(*self.arguments)
            table = found if isinstance(found, pa.Table) else pa.Table.from_batches(list(found))
            assert pl.DataFrame(table).equals(self.answer), "a wrong answer"
        except Exception as error:
            if contender not in RIVALS:
                raise
            print(f"{contender} is left out of one {self.method}: {str(error)[:200]}", file=sys.stderr)
            return None
        return lambda: drain(read(*self.arguments))


def drain(rows: Rows) -> None:
    if not isinstance(rows, pa.Table):
        for _ in rows:
            pass


def questions_about(table: pa.Table) -> dict[str, Question]:
    rows = random_rows(table, 100)
    one_row = [rows[len(rows) // 2]]
    questions = {
        "scan": Question("scan", [], table),
        "take 100": Question("take", [rows], table.take(rows)),
        "take 1": Question("take_from_open", [one_row], table.take(one_row)),
    }
    for measure, condition in (("range", narrow_range(table)), ("equals", one_string(table))):
        if condition:
            questions[measure] = Question("filter", [condition], condition.apply(table))
    if lookup := some_keys(table, KEYS_LOOKED_UP):
        questions["lookup"] = Question("lookup", [lookup], table.filter(pc.field(lookup.column).isin(lookup.keys)))
    return questions


def bytes_on_disk(path: Path) -> int:
    """The size of a file, or of all files in a folder."""
    return sum(part.stat().st_size for part in [path, *path.rglob("*")] if part.is_file())


def measure_table(table: pa.Table, folder: Path, rounds: int) -> Figures:
    questions = questions_about(table)
    figures: Figures = {}
    # By the format, the measure, and the number of the way to do it.
    jobs: dict[tuple[str, str, int], Job] = {}
    for position, (name, make) in enumerate(FORMATS.items()):
        path = folder / str(position)
        written = make(table, str(path))
        figures[name] = {"size": bytes_on_disk(path)}
        for way, write in enumerate(written.writers):
            jobs[name, "write", way] = functools.partial(write, f"{path}-again")
        for way, reader in enumerate(written.readers):
            for measure, question in questions.items():
                if job := question.job_for(reader, name):
                    jobs[name, measure, way] = job

    for (name, measure, _), taken in median_seconds(jobs, rounds).items():
        figures[name][measure] = min(taken, figures[name].get(measure, taken))
    return figures


def print_figures(title: str, figures: Figures) -> None:
    for name, measured in figures.items():
        times = [milliseconds(measured[job]) if job in measured else "" for job in MEASURES[1:]]
        print_row(title, name, f"{measured['size'] / 1e6:.1f}", *times)


def ratios_of(peer: str, figures: Figures) -> dict[str, float]:
    """For each measure that the peer has, its figure over ours."""
    return {measure: theirs / figures[RIVALS[peer]][measure] for measure, theirs in figures[peer].items()}


def mean_ratios(peer: str, results: dict[str, Figures]) -> dict[str, float]:
    """For each measure, the geometric mean across the tables that have it."""
    by_table = [ratios_of(peer, figures) for figures in results.values()]
    means = {}
    for measure in MEASURES:
        if ratios := [own[measure] for own in by_table if measure in own]:
            means[measure] = statistics.geometric_mean(ratios)
    return means


def print_ratios(label: str, ratios: dict[str, float]) -> None:
    print_row(label, *(ratio(ratios[measure]) if measure in ratios else "" for measure in MEASURES))


def print_best_peers(results: dict[str, Figures]) -> None:
    """Each table beside whichever peer is best at each measure, with the default settings."""
    print_header(["Best peer / vtx"], MEASURES)
    for title, figures in results.items():
        by_peer = [ratios_of(peer, figures) for peer, mode in RIVALS.items() if mode == "vtx"]
        measures = {measure for ratios in by_peer for measure in ratios}
        print_ratios(title, {measure: min(own[measure] for own in by_peer if measure in own) for measure in measures})


def print_losses(results: dict[str, Figures]) -> None:
    print_header(["Where we lose", "measure", "peer", "our mode"], ["peer / vtx"])
    for title, figures in results.items():
        for peer, mode in RIVALS.items():
            for measure, value in ratios_of(peer, figures).items():
                if value < 1:
                    print_row(title, measure, peer, mode, ratio(value))
        # Compact mode is our answer to a smaller Parquet file, so it must be known where that fails too.
        if (value := figures["Parquet"]["size"] / figures["vtx, compact"]["size"]) < 1:
            print_row(title, "size", "Parquet", "vtx, compact", ratio(value))


def draw(ratios: Figures, path: Path) -> None:
    # With a fixed salt and no date, the same figures give the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vtx"})
    axes = pd.DataFrame(ratios).plot.bar(logy=True, rot=0, figsize=(9, 3.5), width=0.85)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_ylabel("peer / vtx (above 1, vtx wins)")
    axes.yaxis.set_major_formatter("{x:g}")
    for bars in axes.containers:
        axes.bar_label(bars, fmt=lambda value: f"{value:.1f}" if value < 10 else f"{value:.0f}", fontsize=8)
    plt.savefig(path, bbox_inches="tight", metadata={"Date": None})


def main() -> None:
    parser = tables.argument_parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="Parquet files [default: all that tables.py makes]")
    parser.add_argument("--chart", type=Path, help="an SVG file for the means [default: without files, the manual's]")
    options = parser.parse_args()

    print_header(["table", "format"], ["MB", *(f"{job} ms" for job in MEASURES[1:])])
    results = {}
    for file in options.files or tables.paths_of(tables.TABLES, options.cache):
        with scratch_folder() as folder:
            results[file.stem] = measure_table(tables.read(file), folder, options.rounds)
        print_figures(file.stem, results[file.stem])

    means = {peer: mean_ratios(peer, results) for peer in RIVALS}
    print_header(["Peer / vtx"], MEASURES)
    for peer, ratios in means.items():
        print_ratios(peer, ratios)
    print_best_peers(results)
    print_losses(results)
    if options.chart or not options.files:
        draw({peer: means[peer] for peer, mode in RIVALS.items() if mode == "vtx"}, options.chart or MANUAL_CHART)


if __name__ == "__main__":
    main()
