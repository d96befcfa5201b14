"""`filesystem=`, with filesystems of fsspec and of pyarrow."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.fs as pafs
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from test_file_objects import Mishap
from test_s3 import client, noise  # noqa: F401

import vtx

TABLE = pa.table({"id": [1, 2, 3], "k": ["a/b", "é ?", "a/b"]})


class Unknown(LocalFileSystem):
    """All that we know of it is that it is one of fsspec's."""


class UnknownToPyArrow(pafs.FSSpecHandler):
    pass


@pytest.fixture
def memory():
    yield MemoryFileSystem()
    MemoryFileSystem.store.clear()


def s3_of_pyarrow(request, **settings):
    request.getfixturevalue("client")
    endpoint = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    settings |= {"access_key": "test", "secret_key": "test", "region": "us-east-1"}
    return pafs.S3FileSystem(scheme="http", endpoint_override=endpoint, **settings)


CHANGEABLE = ["local", "fsspec local", "subtree", "memory", "wrapped memory", "folder in memory", "s3"]
OTHERS = ["unknown", "unknown to pyarrow", "special s3"]


@pytest.fixture
def place(request, tmp_path, memory):
    """A filesystem, and an empty folder in it."""
    in_bucket = f"bucket/{tmp_path.name}"
    return {
        "local": lambda: (pafs.LocalFileSystem(), str(tmp_path)),
        "fsspec local": lambda: (fsspec.filesystem("file"), str(tmp_path)),
        "subtree": lambda: (pafs.SubTreeFileSystem(str(tmp_path.parent), pafs.LocalFileSystem()), tmp_path.name),
        "memory": lambda: (memory, "/data"),
        "wrapped memory": lambda: (pafs.PyFileSystem(pafs.FSSpecHandler(memory)), "/data"),
        "folder in memory": lambda: (DirFileSystem("/outer", memory), "data"),
        "s3": lambda: (s3_of_pyarrow(request), in_bucket),
        "unknown": lambda: (Unknown(), str(tmp_path)),
        "unknown to pyarrow": lambda: (pafs.PyFileSystem(UnknownToPyArrow(memory)), "/data"),
        "special s3": lambda: (s3_of_pyarrow(request, default_metadata={"Content-Language": "en"}), in_bucket),
    }[request.param]()


def as_pyarrow(filesystem):
    return filesystem if isinstance(filesystem, pafs.FileSystem) else pafs.PyFileSystem(pafs.FSSpecHandler(filesystem))


def files_in(filesystem, folder):
    found = as_pyarrow(filesystem).get_file_info(pafs.FileSelector(folder, allow_not_found=True, recursive=True))
    return sorted(info.base_name for info in found if info.is_file)


@pytest.mark.parametrize("place", CHANGEABLE + OTHERS, indirect=True)
def test_files_are_written_replaced_listed_and_pickled(place):
    filesystem, folder = place
    paths = [f"{folder}/a b.vortex", f"{folder}/c#1.vortex"]
    large = noise(100_000)
    vtx.write(TABLE, paths[0], filesystem=filesystem)
    vtx.write(large, paths[0], filesystem=filesystem)
    with vtx.Writer(paths[1], filesystem=filesystem) as writer:
        writer.write(large[:2])
    assert files_in(filesystem, folder) == ["a b.vortex", "c#1.vortex"]
    with as_pyarrow(filesystem).open_input_file(paths[0]) as theirs:
        assert vtx.read(theirs) == large

    file = pickle.loads(pickle.dumps(vtx.open(paths[0], filesystem=filesystem)))
    assert file.path == paths[0]
    assert file.take([77_777]) == large.take([77_777])
    for source in folder, f"{folder}/*.vortex", paths:
        dataset = vtx.dataset(source, filesystem=filesystem)
        assert dataset.files == paths
        assert vtx.read(source, filesystem=filesystem) == pa.concat_tables([large, large[:2]])
    assert pickle.loads(pickle.dumps(dataset.splits()[1])).to_table() == large[:2]
    with pytest.raises(FileNotFoundError, match="none"):
        vtx.read(f"{folder}/none.vortex", filesystem=filesystem)

    with as_pyarrow(filesystem).open_output_stream(f"{folder}/t.csv.gz") as text:
        text.write(b"n\n1\n")
    assert vtx.read_text(folder, filesystem=filesystem).read_all().to_pydict() == {"n": [1]}


@pytest.mark.parametrize("place", CHANGEABLE, indirect=True)
def test_a_dataset_changes(place):
    filesystem, folder = place
    vtx.write_dataset(TABLE, folder, partition_by="k", filesystem=filesystem)
    with pytest.raises(FileExistsError):
        vtx.write_dataset(TABLE, folder, filesystem=filesystem)
    table = vtx.dataset(folder, filesystem=filesystem)
    assert table.delete("id = 1") == 1
    table.upsert(pa.table({"id": [3, 4], "k": ["é ?", "é ?"]}), "id")
    table.optimize("id")
    assert vtx.read(folder, filesystem=filesystem).to_pydict() == {"id": [2, 3, 4], "k": ["é ?"] * 3}
    assert sum(name.endswith(".vortex") for name in files_in(filesystem, folder)) == 1


@pytest.mark.parametrize("place", OTHERS, indirect=True)
def test_a_change_that_could_not_be_all_or_nothing_is_refused(place):
    filesystem, folder = place
    vtx.write(TABLE, f"{folder}/t.vortex", filesystem=filesystem)
    with pytest.raises(NotImplementedError, match="only if it is absent"):
        vtx.write_dataset(TABLE, folder, mode="append", filesystem=filesystem)
    with pytest.raises(NotImplementedError, match="only if it is absent"):
        vtx.dataset(folder, filesystem=filesystem).delete("id = 1")
    assert files_in(filesystem, folder) == ["t.vortex"]


def test_a_filesystem_that_overwrites_in_silence_is_found_out(memory):
    class Careless(MemoryFileSystem):
        def pipe_file(self, path, value, **_):
            super().pipe_file(path, value)

    with pytest.raises(NotImplementedError, match="Careless"):
        vtx.write_dataset(TABLE, "/t", filesystem=Careless())
    assert not memory.store


def test_changes_at_once_lose_nothing(memory):
    vtx.write_dataset(pa.table({"id": range(8), "n": [0] * 8}), "memory://t", filesystem=memory)

    def set_row(row):
        vtx.dataset("t", filesystem=memory).upsert(pa.table({"id": [row], "n": [1]}), "id")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(set_row, range(8)))
    assert vtx.read("t", filesystem=memory).sort_by("id").to_pydict() == {"id": list(range(8)), "n": [1] * 8}


class Failing(MemoryFileSystem):
    cachable = False
    mishap = None
    bytes_read = 0

    def cat_file(self, path, start=None, end=None):
        if self.mishap:
            raise self.mishap
        self.bytes_read += end - start
        return super().cat_file(path, start, end)

    def _open(self, path, mode="rb", **options):
        file = super()._open(path, mode, **options)
        if self.mishap and mode == "wb":

            def write(_):
                raise self.mishap

            file.write = write
        return file


def test_its_exception_comes_back_and_nothing_is_lost(memory):
    filesystem = Failing()
    table = noise(300_000)
    vtx.write(table, "/t/old.vortex", filesystem=filesystem)
    file = vtx.open("/t/old.vortex", filesystem=filesystem)
    filesystem.mishap = Mishap("see https://example.com/?why")
    for call in [
        lambda: file.scan().read_all(),
        lambda: vtx.dataset("/t", filesystem=filesystem),
        lambda: vtx.write(TABLE, "/t/old.vortex", filesystem=filesystem),
        lambda: vtx.write(TABLE, "/t/new.vortex", filesystem=filesystem),
        lambda: vtx.write_dataset(TABLE, "/t", mode="overwrite", filesystem=filesystem),
    ]:
        with pytest.raises(Mishap) as raised:
            call()
        assert raised.value is filesystem.mishap
    assert vtx.read("/t", filesystem=memory) == table
    assert [name for name in files_in(memory, "/t") if not name.startswith("change.")] == ["old.vortex"]


def test_a_large_file_goes_in_pieces_and_is_read_by_ranges(memory):
    filesystem = Failing()
    table = pa.table({"x": np.random.default_rng(0).integers(0, 1 << 63, 2_500_000)})
    vtx.write(table, "/t.vortex", filesystem=filesystem)
    file = vtx.open("/t.vortex", filesystem=filesystem)
    assert file.take([2_400_000]) == table.take([2_400_000])
    assert filesystem.bytes_read < memory.size("/t.vortex") / 20
    assert file.verify()
    vtx.write(table[:1_000_000], "/t.vortex", filesystem=filesystem)
    with pytest.raises(OSError, match="replaced"):
        file.scan().read_all()


@pytest.mark.parametrize("place", ["memory", "unknown"], indirect=True)
def test_a_name_is_not_taken_for_a_pattern(place):
    filesystem, folder = place
    for name in ["a1", "a[1]", "a[1]"]:
        vtx.write(pa.table({"name": [name]}), f"{folder}/{name}.vortex", filesystem=filesystem)
    assert vtx.read(folder, filesystem=filesystem)["name"].to_pylist() == ["a1", "a[1]"]


def test_a_change_removes_only_its_own_file(memory):
    for name in ["a1", "a[1]"]:
        vtx.write(pa.table({"name": [name]}), f"/t/{name}.vortex", filesystem=memory)
    assert vtx.dataset("/t", filesystem=memory).delete("name = 'a[1]'") == 1
    assert vtx.read("/t", filesystem=memory)["name"].to_pylist() == ["a1"]


@pytest.mark.parametrize("place", ["memory", "s3"], indirect=True)
def test_a_pickled_file_notices_one_of_the_same_shape_in_its_place(place):
    filesystem, folder = place
    path = f"{folder}/t.vortex"
    vtx.write(pa.table({"s": ["old"]}), path, filesystem=filesystem)
    pickled = pickle.dumps(vtx.open(path, filesystem=filesystem))
    vtx.write(pa.table({"s": ["a new one " * 9]}), path, filesystem=filesystem)
    with pytest.raises(OSError, match="replaced"):
        pickle.loads(pickled)


def test_paths_in_a_folder_of_memory_are_given_back_as_they_came(memory):
    filesystem = pafs.SubTreeFileSystem("outer", pafs.PyFileSystem(pafs.FSSpecHandler(memory)))
    vtx.write(TABLE, "t.vortex", filesystem=filesystem)
    assert vtx.open("t.vortex", filesystem=filesystem).path == "t.vortex"


def test_a_file_is_written_into_an_archive(tmp_path):
    archive = fsspec.filesystem("zip", fo=tmp_path / "t.zip", mode="w")
    vtx.write(TABLE, "t.vortex", filesystem=archive)
    archive.close()
    archive = fsspec.filesystem("zip", fo=tmp_path / "t.zip")
    assert archive.find("") == ["t.vortex"]
    assert vtx.read("t.vortex", filesystem=archive) == TABLE


def test_mistakes_are_named(memory, tmp_path):
    with pytest.raises(TypeError, match="pyarrow or of fsspec, not str"):
        vtx.open("t.vortex", filesystem="memory")
    with pytest.raises(ValueError, match="either storage_options or a filesystem"):
        vtx.open("t.vortex", filesystem=memory, storage_options={"region": "x"})
    with pytest.raises(ValueError, match="is for paths"):
        vtx.write(TABLE, io.BytesIO(), filesystem=memory)
    with pytest.raises(ValueError, match="give a path in it"):
        vtx.open("memory://t.vortex", filesystem=pafs.LocalFileSystem())
    with pytest.raises(ValueError, match=r"'\.\.'"):
        vtx.open("../t.vortex", filesystem=DirFileSystem(str(tmp_path), fsspec.filesystem("file")))


def test_many_text_objects_keep_few_files_open(memory):
    for number in range(300):
        memory.pipe(f"/texts/{number:03}.csv", b"n\n%d\n" % number)
    before = len(os.listdir("/dev/fd"))
    reader = vtx.read_text("/texts", filesystem=memory)
    assert len(os.listdir("/dev/fd")) < before + 50
    assert reader.read_all()["n"].to_pylist() == list(range(300))
