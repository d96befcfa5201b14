"""The C library: its example from C and C++, and its functions through ctypes, with pyarrow on the other side."""

import ctypes
import errno
import os
import random
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from built import BUILD, ROOT
from test_random_tables import LEAVES, random_table

import vtx

HEADER = (ROOT / "vortex-c/include/vtx.h").read_text()
STATUSES = {int(value): name for name, value in re.findall(r"VTX_STATUS_(\w+) = (\d+)", HEADER)}
LIBRARY = ctypes.CDLL(BUILD / ("libvtx_c.dylib" if sys.platform == "darwin" else "libvtx_c.so"))
COMPACT = 1
TRIPS = pa.table({"trip": range(100_000), "place": [{"city": f"city {n % 7}"} for n in range(100_000)]})

Callback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Stream(ctypes.Structure):
    _fields_ = [
        ("get_schema", Callback),
        ("get_next", Callback),
        ("get_last_error", ctypes.CFUNCTYPE(c_char_p, c_void_p)),
        ("release", ctypes.CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    ]

    @classmethod
    def of(cls, data):
        """The stream that `data` exports, where it lies in its capsule."""
        capsule = data.__arrow_c_stream__()
        stream = cls.from_address(capsule_pointer(capsule, b"arrow_array_stream"))
        stream.capsule = capsule
        return stream

    def read(self):
        table = pa.RecordBatchReader._import_from_c(ctypes.addressof(self)).read_all()
        table.validate(full=True)
        return table


def room():
    """Enough for any of Arrow's structs. An output need not be initialised, so it is filled with junk."""
    return ctypes.create_string_buffer(b"\xaa" * 80)


def call(name, *arguments):
    message = c_char_p(b"junk")
    arguments = [os.fsencode(argument) if isinstance(argument, str | Path) else argument for argument in arguments]
    status = STATUSES[getattr(LIBRARY, name)(*arguments, byref(message))]
    text = message.value
    LIBRARY.vtx_free_message(message)
    if status != "OK":
        raise RuntimeError(f"{status}: {text.decode()}")
    assert text is None


def fails(status, message):
    return pytest.raises(RuntimeError, match=f"^{status}: .*{message}")


def array(kind, items):
    """The two arguments for an array."""
    if items is None:
        return None, c_size_t(0)
    return (kind * len(items))(*items), c_size_t(len(items))


class Table:
    def __init__(self, source):
        self._as_parameter_ = c_void_p()
        call("vtx_open", source, byref(self._as_parameter_))

    def __del__(self):
        LIBRARY.vtx_close(self)

    def schema(self):
        schema = room()
        call("vtx_schema", self, schema)
        return pa.Schema._import_from_c(ctypes.addressof(schema))

    def count(self, where=None):
        count = c_uint64()
        call("vtx_count_rows", self, where, byref(count))
        return count.value

    def scan(self, columns=None, where=None):
        stream = Stream.from_buffer(room())
        call("vtx_scan", self, *array(c_char_p, columns), where, byref(stream))
        return stream

    def take(self, rows, columns=None):
        stream = Stream.from_buffer(room())
        call("vtx_take", self, *array(c_char_p, columns), *array(c_uint64, rows), byref(stream))
        return stream


def write(data, path, flags=0):
    stream = data if isinstance(data, Stream) else Stream.of(data)
    try:
        call("vtx_write", path, byref(stream), flags)
    finally:
        assert not stream.release


@pytest.fixture
def trips(path):
    write(TRIPS, path)
    return Table(path)


def compiled(compiler, source, folder):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    library = [f"-I{ROOT}/vortex-c/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lvtx_c"]
    subprocess.run([*compiler, *strict, source, *library, "-o", folder / "program"], check=True)
    return folder / "program"


def run_example(compiler, folder, *wrapper):
    program = compiled(compiler, ROOT / "vortex-c/examples/trips.c", folder)
    output = subprocess.check_output([*wrapper, program, folder / "trips.vortex"], text=True)
    *answers, refusal = output.splitlines()
    assert answers == ["20000 rows of trip and delay", "late trips: 57 157 257", "three delays: 93 7 7"]
    assert re.match("refused: .*fare", refusal)


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -std=c++11 -x c++"])
def test_the_example(compiler, tmp_path):
    run_example(compiler.split(), tmp_path)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_the_example_is_clean_under_valgrind(tmp_path):
    # The library's threads are alive at the exit, and Valgrind calls their own storage "possibly lost".
    leaks = ["--leak-check=full", "--show-leak-kinds=definite,indirect", "--errors-for-leak-kinds=definite,indirect"]
    run_example(["cc"], tmp_path, "valgrind", "--quiet", "--error-exitcode=1", *leaks)


def test_the_manual(tmp_path):
    (block,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)
    source = tmp_path / "manual.c"
    source.write_text(f'#include <stdio.h>\n#include "vtx.h"\nint main(void) {{\n{block}}}\n')
    program = compiled(["cc"], source, tmp_path)
    assert b"trips" in subprocess.check_output(program, cwd=tmp_path, stderr=subprocess.STDOUT)
    (tmp_path / "trips").mkdir()
    write(pa.table({"origin": ["Oslo"], "delay": [75]}), tmp_path / "trips/a.vortex")
    assert subprocess.check_output(program, cwd=tmp_path, stderr=subprocess.STDOUT) == b""


def test_the_version():
    LIBRARY.vtx_version.restype = c_char_p
    assert LIBRARY.vtx_version().decode() == vtx.__version__


def test_every_type_without_children(path):
    rng = random.Random(0)
    columns = [pa.array([draw(rng), None, draw(rng)], kind) for kind, draw in LEAVES]
    table = pa.table(columns, [str(column.type) for column in columns]).slice(1)
    write(table, path)
    assert Table(path).scan().read() == table


@pytest.mark.parametrize("seed", range(200))
def test_nested_and_sliced_tables(path, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    table = table.slice(rng.randint(0, len(table) // 2))
    if re.search("dictionary<values=extension", str([field.type for field in table.schema])):
        with fails("UNSUPPORTED", "a dictionary whose values have the extension type"):
            write(table, path)
        return
    rows = table.to_pylist()
    write(table, path, COMPACT if seed % 4 == 0 else 0)
    opened = Table(path)
    back = opened.scan().read()
    assert opened.schema() == back.schema == table.schema
    assert back.to_pylist() == rows
    indices = rng.choices(range(len(rows)), k=min(len(rows), 5))
    assert opened.take(indices).read().to_pylist() == [rows[index] for index in indices]


def test_metadata_and_the_flags_of_types_come_back(path):
    sorted_map = pa.map_(pa.string(), pa.int8(), keys_sorted=True)
    fields = [
        pa.field("length", pa.int8(), nullable=False, metadata={"unit": "m"}),
        pa.field("grade", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
        pa.field("tags", sorted_map),
        pa.field("listed", pa.list_(sorted_map)),
        pa.field("coded", pa.dictionary(pa.int8(), sorted_map)),
        pa.field("runs", pa.run_end_encoded(pa.int32(), sorted_map)),
        pa.field("either", pa.dense_union([pa.field("number", pa.int8()), pa.field("tags", sorted_map)])),
    ]
    schema = pa.schema(fields, {"source": "test"})
    write(pa.Table.from_batches([], schema), path)
    assert Table(path).schema().equals(schema, check_metadata=True)
    assert Table(path).scan().read().schema.equals(schema, check_metadata=True)
    assert vtx.read(path).schema.equals(schema, check_metadata=True)


@pytest.mark.parametrize("produce", [pl.DataFrame, duckdb.from_arrow])
def test_the_streams_of_other_libraries_are_written(path, produce):
    write(produce(TRIPS), path)
    assert vtx.read(path).cast(TRIPS.schema) == TRIPS


@pytest.mark.parametrize("flags", [0, COMPACT])
def test_a_file_has_the_bytes_that_python_writes(path, tmp_path, flags):
    write(TRIPS, path, flags)
    vtx.write(TRIPS, tmp_path / "python.vortex", compact=flags == COMPACT)
    assert path.read_bytes() == (tmp_path / "python.vortex").read_bytes()


def test_columns_filters_and_takes(trips):
    assert trips.count() == len(TRIPS)
    assert trips.count("place.city = 'city 0' AND trip < 15") == 3
    found = trips.scan([b"place.city", b"trip"], "trip IN (8, 99999)").read()
    assert [column.to_pylist() for column in found.columns] == [["city 1", "city 4"], [8, 99_999]]
    assert trips.scan([], "trip < 5").read().shape == (5, 0)
    assert trips.take([9, 0, 9], [b"trip"]).read().to_pydict() == {"trip": [9, 0, 9]}
    assert trips.take(None).read() == TRIPS.slice(0, 0)


def test_folders_and_globs(tmp_path):
    for year in (2025, 2026):
        (tmp_path / f"year={year}").mkdir()
        write(TRIPS.slice(year, 2), tmp_path / f"year={year}/part.vortex")
    assert Table(tmp_path).scan([b"trip"], "year = 2026").read().to_pydict() == {"trip": [2026, 2027]}
    assert Table(tmp_path / "*5/*.vortex").count() == 2


def test_a_url(path):
    write(TRIPS, path)
    data = path.read_bytes()

    class Ranges(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()

        def do_GET(self):
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            positions = range(len(data))[slice(int(first), int(last) + 1) if first else slice(-int(last), None)]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {positions[0]}-{positions[-1]}/{len(data)}")
            self.send_header("Content-Length", str(len(positions)))
            self.end_headers()
            self.wfile.write(data[positions.start : positions.stop])

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert Table(f"http://127.0.0.1:{server.server_port}/{path.name}").scan().read() == TRIPS
        finally:
            server.shutdown()


def test_a_stream_outlives_its_table_and_can_be_written_over_its_file(path):
    write(TRIPS, path)
    write(Table(path).scan(where="trip < 10"), path)
    assert vtx.read(path) == TRIPS.slice(0, 10)


def test_threads_share_a_table(trips):
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda row: trips.scan(where=f"trip >= {row}").read(), range(0, 100_000, 10_000))
        assert list(found) == [TRIPS.slice(row) for row in range(0, 100_000, 10_000)]


def test_each_failure_has_its_status(trips, tmp_path):
    with fails("NOT_FOUND", "missing.vortex"):
        Table(tmp_path / "missing.vortex")
    with fails("CORRUPT", "trips.csv"):
        Table(ROOT / "examples/trips.csv")
    with fails("INVALID", "fare"):
        trips.scan([b"fare"])
    with fails("INVALID", ""):
        trips.count("trip >")
    with fails("OUT_OF_BOUNDS", str(2**64 - 1)):
        trips.take([0, 2**64 - 1])
    with fails("IO", "t.vortex"):
        write(TRIPS, tmp_path / "t.vortex/below.vortex")
    with fails("INVALID", "unknown flags: 0x2"):
        write(TRIPS, tmp_path / "new.vortex", 3)


@pytest.mark.parametrize("name", ["x.parquet", "x.CSV", "x.vortex.zst"])
def test_the_extension_of_another_format_is_refused(tmp_path, name):
    with fails("INVALID", "another format"):
        write(TRIPS, tmp_path / name)
    assert not list(tmp_path.iterdir())
    write(TRIPS, tmp_path / f"{name}.vortex")


def test_null_pointers_are_errors(trips, path):
    none = c_size_t(0)
    one = c_size_t(1)
    calls = [
        ("source", "vtx_open", None, room()),
        ("table", "vtx_open", path, None),
        ("table", "vtx_schema", None, room()),
        ("schema", "vtx_schema", trips, None),
        ("table", "vtx_count_rows", None, None, room()),
        ("count", "vtx_count_rows", trips, None, None),
        ("table", "vtx_scan", None, None, none, None, room()),
        ("columns", "vtx_scan", trips, None, one, None, room()),
        ("a column's name", "vtx_scan", trips, *array(c_char_p, [None]), None, room()),
        ("stream", "vtx_scan", trips, None, none, None, None),
        ("table", "vtx_take", None, None, none, None, none, room()),
        ("rows", "vtx_take", trips, None, none, None, one, room()),
        ("stream", "vtx_take", trips, None, none, None, none, None),
        ("path", "vtx_write", None, byref(Stream.of(TRIPS)), 0),
        ("stream", "vtx_write", path, None, 0),
    ]
    for argument, *failing in calls:
        with fails("INVALID", f"{argument} is NULL"):
            call(*failing)
    with fails("INVALID", "the stream is released"):
        write(Stream(), path)

    stream = trips.scan()
    assert stream.get_next(byref(stream), None) == errno.EINVAL
    stream.release(byref(stream))


def test_a_failed_call_leaves_nothing_to_release(trips):
    table = c_void_p(1)
    assert STATUSES[LIBRARY.vtx_open(None, byref(table), None)] == "INVALID"
    assert table.value is None
    stream = Stream.from_buffer(room())
    assert STATUSES[LIBRARY.vtx_scan(trips, None, c_size_t(0), b"fare", byref(stream), None)] == "INVALID"
    assert not stream.release


def test_text_that_is_not_utf8_is_an_error(trips, path):
    values = pa.table({"text": pa.array([b"\xff"]).view(pa.string())})
    name = pa.RecordBatchReader.from_batches(pa.schema([pa.field(b"\xff", pa.int8())]), [])
    calls = [
        lambda: Table(b"\xff"),
        lambda: trips.count(b"\xff"),
        lambda: trips.scan([b"\xff"]),
        lambda: write(TRIPS, os.fsencode(path) + b"\xff"),
        lambda: write(values, path),
        lambda: write(name, path),
    ]
    for failing in calls:
        with fails("INVALID", "(UTF-8|utf8)"):
            failing()


@pytest.mark.parametrize(
    ("chunks", "message"),
    [([[1, 2]], "struct"), ([[{"a": 1}, None]], "a row of a table cannot be null")],
)
def test_a_stream_must_be_of_rows(path, chunks, message):
    with fails("INVALID", message):
        write(pa.chunked_array(chunks), path)


# The place of a field among the 64-bit words of an ArrowSchema or an ArrowArray.
@pytest.mark.parametrize(
    ("callback", "word", "value", "message"),
    [
        ("get_schema", 4, -1, "n_children is -1"),
        ("get_schema", 4, 0, "has 0 children"),
        ("get_schema", 5, 0, "children is null"),
        ("get_next", 3, 1, "has 1 buffers"),
        ("get_next", 4, 0, "has 0 children"),
        ("get_next", 5, 0, "buffers is null"),
        ("get_next", 6, 0, "children is null"),
    ],
)
def test_a_column_that_lacks_its_parts_is_refused(path, callback, word, value, message):
    stream = Stream.of(pa.table({"lists": [[1, 2]]}))
    original = Callback(ctypes.cast(getattr(stream, callback), c_void_p).value)
    words = ctypes.POINTER(ctypes.c_int64)
    children_word, release_word = {"get_schema": (5, 7), "get_next": (6, 8)}[callback]

    def damaged(own, out):
        code = original(own, out)
        children = ctypes.cast(ctypes.cast(out, words)[children_word], words)
        column = ctypes.cast(children[0], words)
        column[word] = value
        # pyarrow could not release it any more.
        column[release_word] = 0
        return code

    replacement = Callback(damaged)
    setattr(stream, callback, replacement)
    with fails("INVALID", message):
        write(stream, path)


@pytest.mark.parametrize("levels", [70, 500])
def test_a_schema_that_is_too_deep_is_refused(path, levels):
    kind = pa.int8()
    for _ in range(levels):
        kind = pa.list_(kind)
    with fails("LIMIT", ""):
        write(pa.Table.from_batches([], pa.schema({"deep": kind})), path)


def test_a_failed_input_leaves_the_old_file(trips, path):
    def batches():
        yield from TRIPS.slice(0, 5).to_batches()
        raise OSError("the sensor is gone")

    with fails("INPUT", "the sensor is gone"):
        write(pa.RecordBatchReader.from_batches(TRIPS.schema, batches()), path)

    silent = Stream.of(TRIPS)
    silent.get_next = Callback(lambda stream, out: errno.EPIPE)
    with fails("INPUT", os.strerror(errno.EPIPE)):
        write(silent, path)

    assert list(path.parent.iterdir()) == [path]
    assert vtx.read(path) == TRIPS


def test_a_stream_that_meets_damage_stays_failed(path):
    write(pa.table({"noise": [random.Random(row).random() for row in range(20_000)]}), path)
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)
    stream = Table(path).scan()
    for _ in range(2):
        assert stream.get_next(byref(stream), room()) == errno.EBADMSG
        assert b"checksum" in stream.get_last_error(byref(stream))
    stream.release(byref(stream))
