"""Threads, forks, signals and memory. Each case runs in a process of its own, since a fault there may kill it."""

import subprocess
import sys
import textwrap

import numpy as np
import pyarrow as pa
import pytest

import vtx

PRELUDE = """
import os, signal, sys, threading, numpy as np, pyarrow as pa, vtx

def mebibytes(key):
    return int(next(line for line in open('/proc/self/status') if line.startswith(key)).split()[1]) >> 10

def in_a_child(work):
    '''Fails if `work` hangs or raises in a forked child.'''
    if not os.fork():
        signal.alarm(20)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.wait()[1] == 0
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def run(code, folder):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"exit {done.returncode}: {done.stderr[-1000:]}"
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("processes")
    rows = 400_000
    text = pa.array(np.random.default_rng(0).integers(0, 10**9, rows)).cast(pa.string())
    vtx.write(pa.table({"id": np.arange(rows), "s": text}), path / "a.vortex")
    return path


@pytest.mark.parametrize("opener", ["open", "dataset"])
def test_threads_that_share_a_scan_get_each_row_once(folder, opener):
    code = f"""
    table = vtx.{opener}('a.vortex')
    for _ in range(30):
        scan, counts = table.scan(['id']), []
        threads = [threading.Thread(target=lambda: counts.extend(map(len, scan))) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert sum(counts) == len(table)
    """
    run(code, folder)


def test_a_forked_child_leaves_its_parents_writer_alone(tmp_path):
    code = """
    writer = vtx.Writer('a.vortex')
    writer.write(pa.table({'a': [1]}))
    if not os.fork():
        try:
            writer.write(pa.table({'a': [2]}))
        except ValueError as error:
            sys.exit('forked' not in str(error))
        sys.exit(1)
    assert os.wait()[1] == 0
    if not os.fork():
        sys.exit(0)
    os.wait()
    writer.close()
    assert vtx.read('a.vortex').to_pylist() == [{'a': 1}]
    """
    run(code, tmp_path)


def test_a_forked_child_is_refused_an_inherited_scan_and_can_start_its_own(folder):
    code = """
    file = vtx.open('a.vortex')
    for _ in range(5):
        scan = file.scan()
        first = scan.read_next_batch()

        def work():
            try:
                scan.read_all()
            except ValueError:
                assert len(file.scan(['id']).read_all()) == len(file)
                vtx.write(first, f'{os.getpid()}.out')
            else:
                raise AssertionError

        in_a_child(work)
        assert len(first) + len(scan.read_all()) == len(file)
    """
    run(code, folder)


@pytest.mark.parametrize("opener", ["open", "dataset"])
def test_a_child_that_is_forked_beside_busy_threads_can_take(folder, opener):
    code = f"""
    table, is_over = vtx.{opener}('a.vortex'), False
    expected = table.take([5, 300_000])

    def keep_busy(seed):
        random = np.random.default_rng(seed)
        while not is_over:
            table.take(random.integers(0, len(table), 100).tolist())

    def work():
        assert table.take([5, 300_000]) == expected

    threads = [threading.Thread(target=keep_busy, args=(seed,)) for seed in range(3)]
    [thread.start() for thread in threads]
    try:
        for _ in range(60):
            in_a_child(work)
    finally:
        is_over = True
    """
    run(code, folder)


@pytest.mark.parametrize("call", ["vtx.read('a.vortex', where=where)", "vtx.dataset('a.vortex').count_rows(where)"])
def test_ctrl_c_stops_a_scan_that_finds_nothing(folder, call):
    # Left alone, it would run for far longer than the test waits.
    code = f"""
    where = ' OR '.join(f"s LIKE '%x{{term}}%'" for term in range(20_000))
    vtx.read('a.vortex', ['id'])
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(3)
    try:
        {call}
    except KeyboardInterrupt:
        print('stopped')
    """
    assert run(code, folder) == "stopped\n"


@linux_only
@pytest.mark.parametrize(
    ("count", "batch"),
    [
        (60, "pa.record_batch({'a': np.arange(10**6) + i}).slice(0, 100)"),
        (60, "pa.record_batch({'a': np.arange(10**6) + i}).slice(0, 10_000)"),
        (60, "pa.table({'a': np.arange(10**6) + i}).slice(900_000, 10_000)"),
        (50_000, "pa.record_batch({'s': pa.array([str(i)], pa.string())})"),
    ],
)
def test_a_writer_does_not_keep_its_input(tmp_path, count, batch):
    code = f"""
    vtx.write(pa.table({{'a': [1]}}), 'a.vortex')
    before = mebibytes('VmRSS')
    with vtx.Writer('a.vortex') as writer:
        for i in range({count}):
            writer.write({batch})
    print(mebibytes('VmHWM') - before)
    """
    assert int(run(code, tmp_path)) < 100


@pytest.mark.parametrize("rows", [2**56 + 1, 2**50])
def test_too_many_rows_are_refused_at_once(path, rows):
    batch = pa.record_batch({"a": pa.Array.from_buffers(pa.null(), rows, [None])})
    with pytest.raises(ValueError, match="at most"):
        vtx.write(batch, path)


@linux_only
def test_many_files_need_few_descriptors(tmp_path):
    code = """
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    for number in range(300):
        vtx.write(pa.table({'n': [number]}), f'{number:03}.vortex')
    table = vtx.dataset('.')
    assert table.to_table()['n'].to_pylist() == list(range(300))
    assert table.take(range(299, -1, -1))['n'].to_pylist() == list(range(299, -1, -1))
    for number in range(300):
        assert len(vtx.open(f'{number:03}.vortex').take([0])) == 1
    """
    run(code, tmp_path)


@pytest.mark.parametrize(
    "call",
    [
        "ds.Scanner.from_dataset(table).to_table()",
        "ds.dataset(pa.table({'id': [1]})).join(table, 'id')",
        "table.sort_by('id')",
        "table.filter(ds.field('id') > 1)",
    ],
)
def test_pyarrow_refuses_a_dataset_where_it_needs_one_of_its_own(folder, call):
    code = f"""
    import pyarrow.dataset as ds
    table = vtx.dataset('a.vortex')
    try:
        {call}
    except TypeError:
        print('refused')
    """
    assert run(code, folder) == "refused\n"
