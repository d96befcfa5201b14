"""URLs with a signature in their query, which must reach the server as it is, and no one else."""

import gzip
import io
import pickle
import subprocess

import duckdb
import duckdb_support
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import VTX
from test_s3 import client, noise  # noqa: F401
from test_web import site  # noqa: F401

import vtx

QUERY = "?X-Amz-Credential=a%2Fb&z=*&a=[1]&when?=%7e+%2B&X-Amz-Signature=hunter2/x.y/"
TABLE = noise(100_000)


@pytest.fixture
def signed(site):  # noqa: F811
    """Stores bytes, and gives a URL for them. The server refuses all but a GET of exactly that."""

    def check(handler):
        is_signed = handler.command == "GET" and handler.path in site.files and "Authorization" not in handler.headers
        return not is_signed and handler.answer(403, body=f"you asked for {handler.path}".encode())

    def sign(name, content=None):
        if content is None:
            stream = io.BytesIO()
            vtx.write(TABLE, stream)
            content = stream.getvalue()
        site.files[f"/{name}{QUERY}"] = content
        return f"{site.url}/{name}{QUERY}"

    site.meddle = check
    return sign


def command(*arguments, status=0):
    done = subprocess.run([VTX, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "hunter" not in done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("lacks", ["", "suffixes", "ranges", "tags length"])
@pytest.mark.parametrize("name", ["t.vortex", "a%20%2A%2f%41//*"])
def test_python(site, signed, name, lacks):  # noqa: F811
    site.lacks = set(lacks.split())
    url = signed(name)
    assert vtx.read(url) == TABLE
    file = vtx.open(url)
    dataset = vtx.dataset(url)
    assert "hunter" not in repr([file, dataset, dataset.splits()])
    for table in file, dataset:
        assert pickle.loads(pickle.dumps(table)).take([99_999]) == TABLE.take([99_999])
    assert set(site.requests) == {("GET", f"/{name}{QUERY}")}


def test_lists_have_partitions_and_text_has_its_format(signed):
    years = vtx.dataset([signed("year=1/t.vortex"), signed("year=2/t.vortex")])
    assert years.schema.names == ["n", "x", "year"]
    assert years.count_rows("year = 2") == len(TABLE)
    assert vtx.read_text(signed("t.csv.gz", gzip.compress(b"n\n1\n"))).read_all().to_pydict() == {"n": [1]}


def test_no_error_has_the_signature(signed):
    expired = signed("t.vortex") + "0"
    for call, kind in [
        (lambda: vtx.open(expired), PermissionError),
        (lambda: vtx.read(expired), PermissionError),
        (lambda: vtx.dataset([expired, expired]), PermissionError),
        (lambda: vtx.read_text(expired, format="csv"), PermissionError),
        (lambda: vtx.read_text(signed("t.unknown")), ValueError),
        (lambda: vtx.read(signed("empty.vortex", b"")), ValueError),
        (lambda: vtx.read(signed("t.vortex"), ["none"]), (KeyError, ValueError)),
        (lambda: vtx.dataset(signed("t.vortex")).delete("true"), ValueError),
        (lambda: vtx.write(TABLE, signed("t.parquet")), ValueError),
        (lambda: vtx.Writer(expired).close(), ValueError),
        (lambda: vtx.write_dataset(TABLE, expired), NotImplementedError),
        (lambda: vtx.open("s3://b/t.vortex?X-Amz-Signature=hunter2"), NotImplementedError),
    ]:
        with pytest.raises(kind) as raised:
            call()
        assert "hunter" not in str(raised.value)
    assert "hunter" not in repr(vtx.Writer(expired))


def test_the_command(site, signed, tmp_path):  # noqa: F811
    url = signed("t.vortex")
    assert command("scan", url, "--columns", "n", "--where", "n = 7", "--format", "csv") == "n\n7\n"
    assert "t.vortex: ok" in command("verify", url)
    command("inspect", url)
    command("inspect", url, "--json", "--html", "-")
    parquet = pa.BufferOutputStream()
    pq.write_table(TABLE[:1], parquet)
    others = [signed("t.parquet", parquet.getvalue().to_pybytes()), signed("t.csv", b"n\n-1\n")]
    command("convert", url, *others, tmp_path / "all.vortex")
    assert vtx.read(tmp_path / "all.vortex")["n"][-2:].to_pylist() == [0, -1]
    for other, least in zip(others, [0, -1], strict=True):
        assert command("sql", f"SELECT min(n) AS n FROM '{other}'", "--format", "csv") == f"n\n{least}\n"
    assert all(method == "GET" and path in site.files for method, path in site.requests)

    assert "403" in command("scan", url + "0", status=1)
    assert "unexpected argument" in command("inspect", url, url, status=2)


def test_sql(site, signed):  # noqa: F811
    url = signed("t.vortex")
    external = f"CREATE EXTERNAL TABLE t STORED AS VORTEX LOCATION '{url}';"
    assert "99999" in command("sql", f"SELECT max(n) FROM '{url}'")
    assert "99999" in command("sql", f"SELECT max(a.n) FROM '{url}' a JOIN '{url}' b USING (n)")
    assert "99999" in command("sql", "SELECT max(n) FROM t", "--table", f"t={url}")
    assert "99999" in command("sql", f"{external} SELECT max(n) FROM t")
    assert "t.vortex" in command("sql", f"{external} SHOW CREATE TABLE t", "--format", "csv")
    for explain in "EXPLAIN FORMAT indent", "EXPLAIN VERBOSE", "EXPLAIN ANALYZE":
        assert "t.vortex" in command("sql", f"{explain} SELECT max(x) FROM '{url}' WHERE n > 7", "--format", "csv")
    login = site.url.replace("//", "//bob:hunter2@")
    assert "o.vortex" in command("sql", f"EXPLAIN VERBOSE COPY (SELECT 1) TO '{login}/o.vortex'", "--format", "csv")
    for mistake in f"SELECT none FROM '{url}'", f"FROM '{url}0'", f"SELECT 1 FROM t a '{url}'":
        command("sql", mistake, status=1)


def test_duckdb(site, signed):  # noqa: F811
    url = signed("t.vortex")
    connection = duckdb_support.connect()
    for table in f"'{url}'", f"read_vortex('{url}')", f"read_vortex(['{url}'])":
        assert connection.sql(f"SELECT max(n) FROM {table}").fetchall() == [(99_999,)]
        assert "hunter" not in str(connection.sql(f"EXPLAIN SELECT max(n) FROM {table}").fetchall())
    with pytest.raises(duckdb.Error, match="403") as raised:
        connection.execute("FROM read_vortex(?)", [url + "0"])
    assert "hunter" not in str(raised.value)

    connection.execute(f"SET allowed_directories = ['{site.url}/open/']; SET enable_external_access = false")
    assert connection.execute("SELECT count(*) FROM read_vortex(?)", [signed("open/t.vortex")]).fetchone() == (100_000,)
    with pytest.raises(duckdb.PermissionException):
        connection.sql(f"FROM read_vortex('{site.url}/t.vortex?/../open/t.vortex')")


@pytest.mark.parametrize("rows", [10, 2_500_000], ids=["small", "spooled"])
def test_urls_that_boto_signs(client, rows):  # noqa: F811
    table = noise(rows)
    key = {"Bucket": "bucket", "Key": "signed/a b+é.vortex"}
    vtx.write(table, client.generate_presigned_url("put_object", key))
    assert vtx.read("s3://bucket/signed/a b+é.vortex") == table
    assert vtx.read(client.generate_presigned_url("get_object", key)) == table
