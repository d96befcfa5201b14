"""Changes in processes that are killed, and in several processes at once."""

import collections
import multiprocessing
import os
import random
import signal
import time

import pyarrow as pa
import pytest
import vortex

import vtx

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs signals and a fork server")

KILLS = 200
GROUP_ROWS = 12


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["vtx", "pandas", "vortex", "pytest"])
    return context


def table_of(rows):
    """For a dict from ids to values."""
    ids = pa.array(rows, pa.int64())
    return pa.table({"id": ids, "part": pa.array([n % 4 for n in rows], pa.int8()), "value": list(rows.values())})


def rows_in(table):
    rows = dict(zip(table["id"].to_pylist(), table["value"].to_pylist(), strict=True))
    assert len(rows) == len(table)
    return rows


def read_at_rest(folder):
    """As a reader that knows nothing of the journal."""
    left = [path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".vortex", ".commit")]
    assert all(path.parent.name == "_vtx" and path.suffix == ".draft" for path in left)
    return pa.concat_tables(vortex.open(str(path)).to_arrow().read_all() for path in folder.rglob("*.vortex"))


def step(number, rows):
    """A change that depends only on its number, and the rows after it."""
    rng = random.Random(number)
    fresh = {1000 + 10 * number + n: number for n in range(rng.randint(2, 9))}
    some = {n: number for n in rng.sample(range(60), 20)}
    other_parts = {n: value for n, value in rows.items() if n % 4 not in {m % 4 for m in fresh}}

    def write(new, mode):
        return lambda folder: vtx.write_dataset(table_of(new), folder, partition_by="part", mode=mode)

    return rng.choice(
        [
            (write(fresh, "append"), rows | fresh),
            (write(fresh, "replace_partitions"), other_parts | fresh),
            (write(some, "overwrite"), some),
            (lambda folder: vtx.dataset(folder).upsert(table_of(some), "id"), rows | some),
            (lambda folder: vtx.dataset(folder).delete("id < 30"), {n: v for n, v in rows.items() if n >= 30}),
            (lambda folder: vtx.dataset(folder).optimize(), rows),
            (lambda folder: vtx.dataset(folder).optimize("value"), rows),
        ]
    )


def change_for_ever(folder, first, begun):
    for number in range(first, first + 10**6):
        begun.value = number
        step(number, {})[0](folder)


def test_a_kill_leaves_the_old_table_or_the_new_one(tmp_path, processes):
    rng = random.Random(1)
    rows = {1: 0, 2: 0}
    vtx.write_dataset(table_of(rows), tmp_path, partition_by="part")
    first = 1
    outcomes = collections.Counter()
    for _ in range(KILLS):
        begun = processes.RawValue("q", 0)
        victim = processes.Process(target=change_for_ever, args=(tmp_path, first, begun))
        victim.start()
        while begun.value <= first and victim.is_alive():
            time.sleep(0.001)
        time.sleep(rng.random() * 0.02)
        victim.kill()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL

        for number in range(first, begun.value):
            rows = step(number, rows)[1]
        new = step(begun.value, rows)[1]
        seen = rows_in(vtx.read(tmp_path))
        assert seen in (rows, new)
        outcomes[any((tmp_path / "_vtx").glob("change.*"))] += 1

        change, rows = step(begun.value + 1, seen)
        change(tmp_path)
        assert rows_in(read_at_rest(tmp_path)) == rows
        first = begun.value + 2
    # Many kills came in the middle of a change.
    assert outcomes[True] > KILLS // 10


def group_rows(group):
    """Rows in every partition, which one change adds and one removes."""
    return {group * GROUP_ROWS + n: group for n in range(GROUP_ROWS)}


def work(folder, worker, results):
    rng = random.Random(worker)
    groups = []
    for turn in range(30):
        action = rng.choice(["append", "append", "delete", "upsert", "optimize"]) if groups else "append"
        if action == "append":
            groups.append(worker * 100 + turn)
            vtx.write_dataset(table_of(group_rows(groups[-1])), folder, mode="append")
        elif action == "delete":
            assert vtx.dataset(folder).delete(f"value = {groups.pop(rng.randrange(len(groups)))}") == GROUP_ROWS
        elif action == "upsert":
            # All the workers upsert this group.
            assert vtx.dataset(folder).upsert(table_of(group_rows(0)), "id").rows_removed == GROUP_ROWS
        else:
            vtx.dataset(folder).optimize(rng.choice([None, "id"]))
    results.put(groups)


def test_four_processes_change_a_folder_while_a_fifth_reads(tmp_path, processes):
    vtx.write_dataset(table_of(group_rows(0)), tmp_path, partition_by="part")
    results = processes.SimpleQueue()
    workers = [processes.Process(target=work, args=(tmp_path, worker, results)) for worker in range(1, 5)]
    for worker in workers:
        worker.start()
    reads = 0
    while any(worker.is_alive() for worker in workers):
        try:
            rows = rows_in(vtx.read(tmp_path))
        except FileNotFoundError as error:
            assert "open the table again" in str(error)
            continue
        assert set(collections.Counter(rows.values()).values()) == {GROUP_ROWS}
        reads += 1
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert reads > 0

    expected = group_rows(0)
    for _ in workers:
        for group in results.get():
            expected |= group_rows(group)
    assert rows_in(vtx.read(tmp_path)) == rows_in(read_at_rest(tmp_path)) == expected


def test_ctrl_c_undoes_a_change(tmp_path):
    vtx.write_dataset(table_of({1: 1}), tmp_path)
    before = set(tmp_path.rglob("*"))

    def batches():
        yield table_of(group_rows(1))
        signal.raise_signal(signal.SIGINT)
        yield table_of(group_rows(2))

    with pytest.raises(KeyboardInterrupt):
        vtx.write_dataset(batches(), tmp_path, mode="overwrite")
    assert set(tmp_path.rglob("*")) == before
