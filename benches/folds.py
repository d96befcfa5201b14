"""Matrix products in SQL, from Rust and through `vtx sql`, beside the rule off and beside DuckDB on tables in memory.

`src/bin/folds.rs` writes the tables and takes the times in Rust. The command's include its start, and writing Arrow.
"""

import argparse
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

import vtx
from racing import median_seconds, milliseconds, print_header, print_row, ratio, scratch_folder

ROOT = Path(__file__).resolve().parent.parent


def built_programs() -> Path:
    packages = ["-p", "vortex-benches", "-p", "vortex-cli", "--features", "vortex-benches/sql,vortex-cli/sql"]
    build = ["cargo", "build", "--quiet", "--release", "--locked", *packages, "--bin", "folds", "--bin", "vtx"]
    subprocess.run(build, cwd=ROOT, check=True)
    return ROOT / "target" / "release"


def check_equal(ours: pa.Table, theirs: pa.Table) -> None:
    order = [(key, "ascending") for key in ours.column_names[:-1]]
    for column, expected in zip(ours.sort_by(order).columns, theirs.sort_by(order).columns, strict=True):
        np.testing.assert_allclose(column, expected, atol=1e-9)


def other_times(command: Path, case: Path, rounds: int) -> dict[str, float]:
    """The seconds of DuckDB and of the command for the tables and the query in one folder."""
    query = (case / "query.sql").read_text()
    answer = case / "answer.arrow"
    arguments = ["--output", str(answer), "--force"]
    engine = duckdb.connect()
    for file in case.glob("*.vortex"):
        engine.from_arrow(vtx.read(file)).create(file.stem)
        arguments += ["--table", f"{file.stem}={file}"]

    def run(statements: str) -> None:
        subprocess.run([command, "sql", statements, *arguments], check=True, capture_output=True)

    def run_duckdb() -> pa.Table:
        return engine.sql(query).to_arrow_table()

    run(query)
    check_equal(pa.ipc.open_file(answer).read_all(), run_duckdb())
    jobs = {"on": lambda: run(query), "off": lambda: run(f"SET vortex.folds = false; {query}"), "DuckDB": run_duckdb}
    return median_seconds(jobs, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--programs", type=Path, help="the folder with `folds` and `vtx` [default: a release build]")
    options = parser.parse_args()
    programs = options.programs or built_programs()
    with scratch_folder() as folder:
        report = subprocess.check_output([programs / "folds", str(options.rounds), folder], text=True)
        figures = ["Rust ms", "off / on", "DuckDB ms", "DuckDB / Rust", "command ms", "off / on", "DuckDB / command"]
        print_header(["Tables"], figures)
        for index, row in enumerate(report.splitlines()[2:]):
            name, on, _, gain = row.strip("| ").split(" | ")
            rust = float(on) / 1000
            times = other_times(programs / "vtx", folder / str(index), options.rounds)
            in_rust = [milliseconds(rust), ratio(float(gain))]
            beside_duckdb = [milliseconds(times["DuckDB"]), ratio(times["DuckDB"] / rust)]
            by_command = [ratio(times[peer] / times["on"]) for peer in ["off", "DuckDB"]]
            print_row(name, *in_rust, *beside_duckdb, milliseconds(times["on"]), *by_command)


if __name__ == "__main__":
    main()
