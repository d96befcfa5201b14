"""A real S3 server on loopback, with an explicit endpoint and static credentials."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import VTX
from moto.server import ThreadedMotoServer
from web_server import use_as_s3

import vtx


@pytest.fixture(scope="module")
def client():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        use_as_s3(endpoint, patch)
        client = boto3.client("s3", endpoint_url=endpoint, aws_access_key_id="test", aws_secret_access_key="test")
        client.create_bucket(Bucket="bucket")
        yield client
    server.stop()


def noise(rows):
    return pa.table({"n": np.arange(rows), "x": np.random.randint(0, 2**63, rows)})


def test_a_file_goes_up_in_parts_and_comes_back(client):
    table, url = noise(2_500_000), "s3://bucket/large.vortex"
    vtx.write(table, url)
    assert client.head_object(Bucket="bucket", Key="large.vortex")["ETag"].endswith('-2"')
    file = vtx.open(url)
    assert file.take([2_400_000, 3]).equals(table.take([2_400_000, 3]))
    assert file.scan(where="n = 77").read_all().equals(table.slice(77, 1))
    assert file.bytes_read < 4 << 20
    assert vtx.read(url).equals(table)
    vtx.write(noise(10), url)
    with pytest.raises(OSError):
        file.scan().read_all()


def test_a_failed_upload_is_aborted(client):
    with pytest.raises(KeyError), vtx.Writer("s3://bucket/failed.vortex") as writer:
        while not client.list_multipart_uploads(Bucket="bucket").get("Uploads"):
            writer.write(noise(1_000_000))
        raise KeyError
    assert not client.list_multipart_uploads(Bucket="bucket").get("Uploads")
    with pytest.raises(FileNotFoundError, match="s3://bucket/failed.vortex"):
        vtx.open("s3://bucket/failed.vortex")


def test_a_folder_is_a_dataset(client):
    for year in (2023, 2024):
        vtx.write(pa.table({"n": [year % 10]}), f"s3://bucket/set/year={year}/p.vortex")
    assert vtx.dataset("s3://bucket/set").to_table().to_pydict() == {"n": [3, 4], "year": [2023, 2024]}


def test_a_hash_is_part_of_a_name(client):
    for run in (2, 3):
        vtx.write(pa.table({"n": [run]}), f"s3://bucket/runs/run#{run}.vortex")
    keys = [found["Key"] for found in client.list_objects_v2(Bucket="bucket", Prefix="runs/")["Contents"]]
    assert keys == ["runs/run#2.vortex", "runs/run#3.vortex"]
    assert vtx.read("s3://bucket/runs/run#2.vortex")["n"].to_pylist() == [2]


def test_urls_and_local_paths_mean_the_same(client, tmp_path):
    names = [
        "a.vortex",
        "my dir/b.vortex",
        "my dir/deep/c.vortex",
        "t=12%3A30/d.vortex",
        "x[1]/e.vortex",
        "_x/f.vortex",
    ]
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        vtx.write(pa.table({"n": [number]}), tmp_path / name)
        client.upload_file(tmp_path / name, "bucket", f"same/{name}")
    globs = ["*.vortex", "*/*.vortex", "**/[bc].vortex", "my dir/?.vortex"]
    for source in ["", "my dir/", "my dir", "t=12%3A30", "t=12%3A30/d.vortex", "x[1]", "x[1]/e.vortex", *globs]:
        remote = vtx.dataset(f"s3://bucket/same/{source}")
        assert remote.to_table() == vtx.read(f"{tmp_path}/{source}"), source
        assert pickle.loads(pickle.dumps(remote)).to_table() == remote.to_table()
    assert vtx.read("s3://bucket/same", ["t"], where="n = 3").to_pylist() == [{"t": "12:30"}]
    with pytest.raises(FileNotFoundError):
        vtx.dataset("s3://bucket/none")


def test_a_forked_child_reads_an_inherited_object(client):
    table = noise(100_000)
    vtx.write(table, "s3://bucket/forked.vortex")
    file = vtx.open("s3://bucket/forked.vortex")
    if not (child := os.fork()):
        try:
            os._exit(int(file.scan().read_all() != table))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def convert_while(url, rows, meanwhile):
    """Converts without `--force`. The command has looked for the object by the time that it has read most rows."""
    command = [VTX, "convert", "-", url, "--from", "arrow"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        table = noise(rows)
        with pa.ipc.new_stream(process.stdin, table.schema) as stream:
            stream.write_table(table, max_chunksize=10_000)
            meanwhile()
        return process.communicate()[1].decode()


@pytest.mark.parametrize("rows", [100_000, 2_500_000], ids=["one request", "in parts"])
def test_an_object_that_appears_meanwhile_is_not_overwritten(client, rows):
    key = f"race-{rows}.vortex"
    said = convert_while(
        f"s3://bucket/{key}", rows, lambda: client.put_object(Bucket="bucket", Key=key, Body=b"theirs")
    )
    assert "already exists" in said
    assert client.get_object(Bucket="bucket", Key=key)["Body"].read() == b"theirs"
    assert not client.list_multipart_uploads(Bucket="bucket").get("Uploads")
    convert_while(f"s3://bucket/free-{key}", rows, lambda: None)
    assert len(vtx.open(f"s3://bucket/free-{key}")) == rows


PYTHON_UPLOAD = "import sys, pyarrow, vtx; vtx.write(pyarrow.ipc.open_stream(sys.stdin.buffer), sys.argv[1])"


@pytest.mark.parametrize("program", [[VTX, "convert", "--from", "arrow", "-"], [sys.executable, "-c", PYTHON_UPLOAD]])
def test_ctrl_c_leaves_no_parts(client, program):
    table = noise(500_000)
    with subprocess.Popen([*program, "s3://bucket/stopped.vortex"], stdin=subprocess.PIPE, bufsize=0) as process:
        stream = pa.ipc.new_stream(process.stdin, table.schema)
        while not client.list_multipart_uploads(Bucket="bucket").get("Uploads"):
            stream.write_table(table)
        process.send_signal(signal.SIGINT)
        # Python notices the signal only once its read of the pipe has ended.
        with contextlib.suppress(OSError):
            while process.poll() is None:
                stream.write_table(table.slice(0, 1000))
    assert process.returncode in (130, -signal.SIGINT)
    assert not client.list_multipart_uploads(Bucket="bucket").get("Uploads")
    assert not client.list_objects_v2(Bucket="bucket", Prefix="stopped").get("Contents")


def test_marks_of_folders_are_no_files_but_an_empty_file_is_an_error(client):
    for folder in ("k=1", "k=1/part.vortex", "k=2"):
        client.put_object(Bucket="bucket", Key=f"marked/{folder}/", Body=b"")
    vtx.write(noise(3), "s3://bucket/marked/k=1/part.vortex/0.vortex")
    for source in ("", "*", "k=*", "k=1/*"):
        assert len(vtx.read(f"s3://bucket/marked/{source}")) == 3
    client.put_object(Bucket="bucket", Key="marked/k=2/empty.vortex", Body=b"")
    with pytest.raises(ValueError, match=r"empty\.vortex"):
        vtx.read("s3://bucket/marked/")


def test_a_table_changes(client):
    url = "s3://bucket/a table/"
    vtx.write_dataset(pa.table({"id": [1, 2, 3], "k": ["a/b", "é?", "a/b"]}), url, partition_by="k")
    vtx.write_dataset(pa.table({"id": [4], "k": ["é?"]}), url, mode="append")
    with pytest.raises(FileExistsError):
        vtx.write_dataset(noise(1), url)
    vtx.write(noise(1), "s3://bucket/one.vortex")
    with pytest.raises(ValueError, match="it is a file"):
        vtx.write_dataset(noise(1), "s3://bucket/one.vortex", mode="append")
    table = vtx.dataset(url)
    assert table.delete("id = 1") == 1
    table.upsert(pa.table({"id": [3, 5], "k": ["é?", None]}), "id")
    table.optimize()
    assert table.to_table().to_pydict() == {"id": [2, 4, 3, 5], "k": ["é?", "é?", "é?", None]}
    keys = [entry["Key"] for entry in client.list_objects_v2(Bucket="bucket", Prefix="a table/")["Contents"]]
    data = [f"s3://bucket/{key}" for key in keys if not key.endswith(".commit")]
    assert data == table.files
    assert [path.split("/")[4] for path in data] == ["k=%C3%A9%3F", "k=__HIVE_DEFAULT_PARTITION__"]


def test_the_command_merges_objects_of_several_formats_into_a_folder(client):
    parquet = pa.BufferOutputStream()
    pq.write_table(pa.table({"n": pa.array([1], pa.int8())}), parquet)
    client.put_object(Bucket="bucket", Key="mixed/k=a/run#1.parquet", Body=parquet.getvalue().to_pybytes())
    client.put_object(Bucket="bucket", Key="mixed/k=b/run#2.csv", Body=b"n\n300\n")
    vtx.write(pa.table({"n": [2]}), "s3://bucket/mixed/k=c/run#3.vortex")
    subprocess.run([VTX, "convert", "s3://bucket/mixed", "s3://bucket/merged/", "--partition-by", "k"], check=True)
    assert vtx.read("s3://bucket/merged/").to_pydict() == {"n": [1, 300, 2], "k": ["a", "b", "c"]}
    scan = [VTX, "scan", "s3://bucket/mixed/k=a/run#1.parquet", "--columns", "n", "--format", "csv"]
    assert subprocess.run(scan, capture_output=True, check=True).stdout == b"n\n1\n"
