"""What the benchmarks share: timing contenders in turns, and printing the figures as the manual's Markdown."""

import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Job = Callable[[], object]
Name = TypeVar("Name", bound=Hashable)

# One timing of a short job is mostly noise, so in each round a job repeats until it has had this many seconds.
SHORTEST_TURN = 0.02


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Where it can be, it is in memory, so that no disk is measured."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        yield Path(folder)


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def median_seconds(jobs: Mapping[Name, Job], rounds: int) -> dict[Name, float]:
    """The jobs take turns, in a new order each round, so that a slow spell of the machine hits them alike."""
    times: dict[Name, list[float]] = {name: [] for name in jobs}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(jobs), len(jobs)):
            turn: list[float] = []
            while sum(turn) < SHORTEST_TURN:
                turn.append(seconds(jobs[name]))
            times[name].append(statistics.median(turn))
    return {name: statistics.median(taken) for name, taken in times.items()}


@dataclass
class Outcome:
    """The median seconds of a race."""

    ours: float
    peers: dict[str, float]

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=lambda peer: self.peers[peer])

    @property
    def ratio(self) -> float:
        """The fastest peer's time over ours. Above 1, we win."""
        return self.peers[self.fastest_peer] / self.ours


def race(ours: Job, peers: Mapping[str, Job], rounds: int) -> Outcome:
    """Each job returns its answer or a summary of it, and all must agree before any is timed."""
    answer = ours()
    for peer, job in peers.items():
        if (theirs := job()) != answer:
            raise AssertionError(f"vtx gives {str(answer)[:200]}, and {peer} gives {str(theirs)[:200]}")
    times = median_seconds({"vtx": ours, **peers}, rounds)
    return Outcome(times.pop("vtx"), times)


def print_header(labels: Sequence[str], figures: Sequence[str]) -> None:
    """Starts a table. The columns of labels come first, and those of figures are aligned right."""
    print()
    print_row(*labels, *figures)
    print("|" + "---|" * len(labels) + "--:|" * len(figures))


def print_row(*cells: object) -> None:
    print("|" + "".join(f" {cell} |" if cell != "" else " |" for cell in cells), flush=True)


def milliseconds(taken: float) -> str:
    """Seconds, as a cell of milliseconds."""
    value = 1000 * taken
    if value < 1:
        return f"{value:.2f}"
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def ratio(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:,.0f}"


def mean_ratio(values: Iterable[float]) -> str:
    """The geometric mean, as a cell."""
    return ratio(statistics.geometric_mean(values))
