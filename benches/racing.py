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
Errors = tuple[type[BaseException], ...]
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


def race(ours: Job, peers: Mapping[str, Job], rounds: int, excused: Errors = ()) -> Outcome:
    """Each job returns its answer or a summary of it, and all must agree before any is timed.

    A peer that raises one of the `excused` errors cannot do the job, and is left out.
    """
    answer = ours()
    jobs = {"vtx": ours}
    for peer, job in peers.items():
        try:
            theirs = job()
        except excused:
            continue
        if theirs != answer:
            raise AssertionError(f"vtx gives {str(answer)[:200]}, and {peer} gives {str(theirs)[:200]}")
        jobs[peer] = job
    times = median_seconds(jobs, rounds)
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


@dataclass
class Race:
    name: str
    ours: Job
    peers: Mapping[str, Job]


class Scores:
    """Runs the same races on several tables, and sums them up."""

    def __init__(self, rounds: int, excused: Errors = ()) -> None:
        self.rounds = rounds
        self.excused = excused
        # By the name of the race, and then of the table.
        self.outcomes: dict[str, dict[str, Outcome]] = {}

    def run(self, table: str, races: Iterable[Race]) -> None:
        for entry in races:
            outcome = race(entry.ours, entry.peers, self.rounds, self.excused)
            if outcome.peers:
                self.outcomes.setdefault(entry.name, {})[table] = outcome

    def print_summary(self) -> None:
        print_header(["Fastest peer / vtx"], ["tables", "geometric mean", "least"])
        for name, outcomes in self.outcomes.items():
            ratios = [outcome.ratio for outcome in outcomes.values()]
            print_row(name, len(ratios), mean_ratio(ratios), ratio(min(ratios)))

    def print_losses(self) -> None:
        print_header(["Where we lose", "table", "peer"], ["vtx ms", "peer ms", "peer / vtx"])
        for name, outcomes in self.outcomes.items():
            for table, outcome in outcomes.items():
                if outcome.ratio < 1:
                    peer = outcome.fastest_peer
                    times = map(milliseconds, [outcome.ours, outcome.peers[peer]])
                    print_row(name, table, peer, *times, ratio(outcome.ratio))
