"""Threads, the cache and the memory limit."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from built import VTX

import vtx


@pytest.fixture(autouse=True)
def restore():
    before = vtx.settings()
    yield
    vtx.configure(**dataclasses.asdict(before))


def run(command, **variables):
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_each_setting_changes_alone():
    vtx.configure(threads=3, cache_bytes="1 MiB", memory_limit=2e9)
    assert vtx.settings() == vtx.Settings(3, 1 << 20, 2 * 10**9)
    vtx.configure(cache_bytes=0)
    assert vtx.settings() == vtx.Settings(3, 0, 2 * 10**9)
    vtx.configure(memory_limit=None)
    assert vtx.settings() == vtx.Settings(3, 0, None)


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        *(({"threads": count}, ValueError) for count in (0, -1, 1.5, 10**6, "many")),
        *(({"threads": count}, TypeError) for count in (True, None, [2])),
        *(({"memory_limit": size}, ValueError) for size in (0, -1, "2 bananas", "", float("nan"), 2**70)),
        ({"thread": 2}, TypeError),
    ],
)
def test_a_bad_value_changes_nothing(wrong, error):
    before = vtx.settings()
    with pytest.raises(error, match=next(iter(wrong))):
        vtx.configure(cache_bytes=12345, **wrong)
    assert vtx.settings() == before


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_threads_reach_an_open_file(opened):
    def threads():
        return {task.name for task in Path("/proc/self/task").iterdir()}

    file = opened(x=np.random.default_rng(0).random(1_000_000))
    file.scan().read_all()
    for count in (1, 6):
        vtx.configure(threads=count)
        before = threads()
        file.scan().read_all()
        assert len(threads() - before) == count - 1


def test_the_cache_reaches_an_open_file(opened):
    file = opened(x=np.random.default_rng(0).random(100_000))

    def bytes_for_a_repeated_take():
        file.take([7])
        before = file.bytes_read
        file.take([7])
        return file.bytes_read - before

    assert bytes_for_a_repeated_take() == 0
    vtx.configure(cache_bytes=0)
    assert bytes_for_a_repeated_take() > 0


def test_the_memory_limit_bounds_work_but_not_results(opened, path):
    file = opened(x=np.arange(4_000_000) % 1000)
    vtx.configure(memory_limit="8MB")
    assert file.scan().read_all().nbytes >= 32_000_000
    vtx.configure(memory_limit=100)
    with pytest.raises(MemoryError, match="memory_limit"):
        file.scan().read_all()
    with pytest.raises(MemoryError):
        vtx.write(pa.table({"x": np.arange(100_000) % 1000}), path)
    vtx.configure(memory_limit=None)
    assert len(vtx.read(path)) == 4_000_000


def test_variables(opened, path):
    show = [sys.executable, "-c", "import vtx; print(vtx.settings())"]
    shown = run(show, VORTEX_THREADS="5", VORTEX_CACHE_BYTES="1kB", VORTEX_MEMORY_LIMIT="1GiB", VORTEX_SIMD="")
    assert shown.stdout == f"{vtx.Settings(5, 1000, 1 << 30)}\n"
    refused = run(show, VORTEX_THREADS="0")
    assert refused.returncode == 1 and "ValueError: VORTEX_THREADS" in refused.stderr

    opened(x=np.arange(100_000) % 1000)
    assert run([VTX, "verify", path], VORTEX_MEMORY_LIMIT="1GB").returncode == 0
    assert "memory budget of 100," in run([VTX, "verify", path], VORTEX_MEMORY_LIMIT="100").stderr
    for name in ["VORTEX_THREADS", "VORTEX_CACHE_BYTES", "VORTEX_MEMORY_LIMIT", "VORTEX_SIMD"]:
        refused = run([VTX, "verify", path], **{name: "lots"})
        assert refused.returncode == 1 and name in refused.stderr
