"""A real S3 server on loopback, with an explicit endpoint and static credentials."""

import os

import boto3
import numpy as np
import pyarrow as pa
import pytest
from moto.server import ThreadedMotoServer

import vtx


@pytest.fixture(scope="module")
def client():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
        settings |= {"ALLOW_HTTP": "true", "DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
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
