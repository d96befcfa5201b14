"""Binary file objects and bytes, in place of paths."""

import gzip
import io
import os
import pickle
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import vtx

ROWS = 300_000


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    return pa.table({"n": np.arange(ROWS), "x": random.integers(0, 1 << 62, ROWS), "y": random.random(ROWS)})


@pytest.fixture(scope="module")
def stored(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("objects") / "t.vortex"
    vtx.write(table, path)
    return path


@pytest.fixture(scope="module")
def data(stored):
    return stored.read_bytes()


class Mishap(Exception):
    pass


class Watched(io.BytesIO):
    """Counts what is read, moves at most `most` bytes in a call, and raises once it has a `mishap`."""

    most = sys.maxsize
    bytes_read = 0
    mishap = None

    def read(self, size):
        if self.mishap:
            raise self.mishap
        piece = super().read(min(size, self.most))
        self.bytes_read += len(piece)
        return piece

    def write(self, data):
        if self.mishap:
            raise self.mishap
        return super().write(data[: self.most])


def in_a_zip(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("t", data)
    return zipfile.ZipFile(archive).open("t")


SOURCES = {
    "bytes": lambda path: path.read_bytes(),
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "unaligned view": lambda path: memoryview(b"x" + path.read_bytes())[1:],
    "strided view": lambda path: memoryview(np.repeat(np.frombuffer(path.read_bytes(), np.uint8), 2).tobytes())[::2],
    "buffer": lambda path: pa.py_buffer(path.read_bytes()),
    "BytesIO": lambda path: io.BytesIO(path.read_bytes()),
    "buffered": lambda path: path.open("rb"),
    "raw": lambda path: path.open("rb", buffering=0),
    "read and write": lambda path: path.open("r+b"),
    "zip": lambda path: in_a_zip(path.read_bytes()),
    "fsspec": lambda path: fsspec.filesystem("file").open(path),
    "OSFile": lambda path: pa.OSFile(str(path)),
    "memory map": lambda path: pa.memory_map(str(path)),
    "BufferReader": lambda path: pa.BufferReader(path.read_bytes()),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_is_read_and_left_open(table, stored, kind):
    source = SOURCES[kind](stored)
    assert vtx.read(source) == table
    assert vtx.open(source).take([ROWS - 1, 3]) == table.take([ROWS - 1, 3])
    assert vtx.dataset([source, source]).scan(where="n = 7").read_all() == table.take([7, 7])
    assert vtx.read_array(source, ["n"]).to_arrow().field("n") == table["n"].chunk(0)
    assert not getattr(source, "closed", False)


def test_a_compressed_file_is_not_read_through_its_descriptor(table, tmp_path):
    with gzip.open(tmp_path / "t.gz", "wb") as file:
        vtx.write(table[:100], file)
    with gzip.open(tmp_path / "t.gz") as file:
        assert vtx.read(file) == table[:100]


def test_only_what_could_change_is_copied(table, data):
    own = bytes(bytearray(data))
    references = sys.getrefcount(own)
    file = vtx.open(own)
    assert sys.getrefcount(own) > references
    del own
    assert file.scan().read_all() == table

    changing = bytearray(data)
    files = [vtx.open(source) for source in (changing, memoryview(changing).toreadonly(), pa.py_buffer(changing))]
    changing[:] = bytes(len(data))
    assert all(file.scan().read_all() == table for file in files)


def test_a_few_rows_take_a_few_ranges(table, data):
    source = Watched(data)
    assert vtx.open(source).take([200_000]) == table.take([200_000])
    assert source.bytes_read < len(data) / 10


def test_short_reads_and_writes(table, data):
    file = Watched()
    file.most = 40_001
    vtx.write(table, file)
    assert file.getvalue() == data
    assert vtx.read(file) == table

    text = Watched(b"n\n1\n2\n")
    text.most = 1
    assert vtx.read_text(text, format="csv").read_all()["n"].to_pylist() == [1, 2]


def test_text_from_bytes():
    reader = vtx.read_text([b"n\n1\n", memoryview(b"n\n2.5\n")], format="csv")
    assert reader.read_all()["n"].to_pylist() == [1, 2.5]


def test_threads_share_one_object_through_several_files(table, data):
    source = Watched(data)
    source.most = 10_000
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: vtx.read(source) == table, range(8)))


@pytest.mark.parametrize("mishap", [Mishap("mine"), ValueError("mine"), FileNotFoundError(2, "mine")], ids=repr)
def test_an_exception_comes_back_as_itself(table, data, mishap):
    source = Watched(data)
    file = vtx.open(source)
    dataset = vtx.dataset(source)
    source.mishap = mishap
    for call in [
        lambda: vtx.open(source),
        lambda: vtx.dataset(source),
        lambda: file.scan().read_all(),
        lambda: file.scan(where="y < 0.5").read_all(),
        lambda: file.take([5]),
        lambda: file.shuffled(10, seed=0).read_next_batch(),
        file.verify,
        dataset.to_table,
        lambda: vtx.read_text(source, format="csv"),
        lambda: vtx.write(table, source),
    ]:
        with pytest.raises(type(mishap)) as raised:
            call()
        assert raised.value is mishap
    source.mishap = None
    assert file.take([5]) == table.take([5])


def test_what_cannot_work_is_named(table, stored, tmp_path):
    with stored.open() as text, pytest.raises(TypeError, match="binary mode"):
        vtx.open(text)
    with pytest.raises(TypeError, match="binary mode"):
        vtx.write(table, io.StringIO())
    with stored.open("rb") as file:
        opened = vtx.open(file)
        with pytest.raises(io.UnsupportedOperation, match=r"t\.vortex is not writable"):
            vtx.write(table, file)
    with pytest.raises(ValueError, match=r"t\.vortex is closed"):
        vtx.open(file)
    with pytest.raises(ValueError, match="closed file"):
        opened.scan().read_all()
    with (tmp_path / "out").open("wb") as file, pytest.raises(io.UnsupportedOperation, match="not readable"):
        vtx.open(file)
    with pytest.raises(TypeError, match="expected a path"):
        vtx.write(table, b"t.vortex")
    with pytest.raises(TypeError, match="expected a path"):
        vtx.write_dataset(table, io.BytesIO())
    with pytest.raises(TypeError, match="either paths"):
        vtx.dataset([stored, stored.read_bytes()])
    with pytest.raises(ValueError, match="the bytes"):
        vtx.open(b"")
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(vtx.open(stored.read_bytes()))
    with pytest.raises(NotImplementedError, match="no path or URL"):
        pickle.dumps(vtx.dataset(stored.read_bytes()))


def test_an_object_that_shrinks(data):
    source = io.BytesIO(data)
    file = vtx.open(source)
    source.truncate(1000)
    with pytest.raises(OSError, match="ends before"):
        file.scan().read_all()


def test_a_pipe_is_written_but_not_read(table, data):
    near, far = os.pipe()
    with open(near, "rb") as reading, open(far, "wb", buffering=0) as writing:
        with pytest.raises(io.UnsupportedOperation, match="not seekable"):
            vtx.open(reading)
        received = []
        reader = threading.Thread(target=lambda: received.append(reading.read(len(data))))
        reader.start()
        vtx.write(table, writing)
        reader.join()
        assert received == [data]

        os.set_blocking(far, False)
        with pytest.raises(BlockingIOError, match="has to be one that blocks"):
            vtx.write(table, writing)


def test_every_writer_flushes_and_leaves_open(table, data, tmp_path):
    with (tmp_path / "t").open("wb") as file:
        with vtx.Writer(file) as writer:
            writer.write(table[:5])
        assert vtx.read(tmp_path / "t") == table[:5]
        assert not file.closed
    stream = pa.BufferOutputStream()
    vtx.write_array([1, 2], stream)
    assert vtx.read(stream.getvalue())["value"].to_pylist() == [1, 2]

    class WithoutCounts(list):
        write = list.append

    pieces = WithoutCounts()
    vtx.write(table, pieces)
    assert b"".join(pieces) == data


def test_polars_reads_an_object_on_its_own_threads(table, data):
    frame = vtx.dataset(Watched(data)).to_polars().select("n").collect()
    assert frame["n"].to_list() == table["n"].to_pylist()


EXIT_DURING_A_SCAN = """
import atexit, io, sys, time
atexit.register(lambda: print(len(vtx.read(io.BytesIO(data)))))
import vtx

class Slow(io.BytesIO):
    def read(self, size):
        for _ in range(20):
            time.sleep(0.001)
        return super().read(size)

data = open(sys.argv[1], "rb").read()
scans = [vtx.open(Slow(data)).scan() for _ in range(3)]
for scan in scans:
    scan.read_next_batch()
"""


def test_python_exits_while_threads_read_and_its_exit_functions_still_can(stored):
    done = subprocess.run([sys.executable, "-c", EXIT_DURING_A_SCAN, stored], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"%d" % ROWS, b"")


def test_a_child_that_is_forked_during_a_read_does_not_wait_for_it(table, data):
    parent = os.getpid()
    is_reading = threading.Event()
    has_forked = threading.Event()

    class Stalling(io.BytesIO):
        def read(self, size):
            if os.getpid() == parent:
                is_reading.set()
                has_forked.wait()
            return super().read(size)

    source = Stalling(data)
    reader = threading.Thread(target=vtx.open, args=[source])
    reader.start()
    is_reading.wait()
    if not (child := os.fork()):
        try:
            os._exit(int(vtx.read(source) != table))
        finally:
            os._exit(1)
    has_forked.set()
    reader.join()
    assert os.waitpid(child, 0)[1] == 0
