"""Whose keys sign a request. One server on loopback plays S3, and each service that hands out credentials."""

import hashlib
import io
import json
import pickle
import re
import socket
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pytest
from built import VTX
from test_s3 import client  # noqa: F401
from test_web import site  # noqa: F401
from web_server import use_as_s3

import vtx

TABLE = pa.table({"n": [1, 2]})
URL = "s3://b/t.vortex"


def from_now(**time):
    return (datetime.now(timezone.utc) + timedelta(**time)).strftime("%Y-%m-%dT%H:%M:%SZ")


def temporary(key):
    return {"AccessKeyId": key, "SecretAccessKey": "hunter2", "Token": "hunter3", "Expiration": from_now(hours=1)}


class Aws:
    def __init__(self, server, home, patch):
        self.url = server.url
        self.home = home
        self.patch = patch
        # The key and the region of each request for the object, and its session token.
        self.signatures = []
        self.requests_to_services = []
        server.meddle = self.answer
        stream = io.BytesIO()
        vtx.write(TABLE, stream)
        server.files["/b/t.vortex"] = stream.getvalue()
        # The endpoint stays, and holds for every service.
        self.set(ACCESS_KEY_ID=None, SECRET_ACCESS_KEY=None, DEFAULT_REGION=None, ALLOW_HTTP=None)
        self.set(CONFIG_FILE=home / "config", SHARED_CREDENTIALS_FILE=home / "credentials")
        patch.setenv("HOME", str(home))
        # A request that missed the endpoint would still come only here.
        patch.setenv("HTTPS_PROXY", server.url)

    def set(self, **variables):
        for name, value in variables.items():
            if value is None:
                self.patch.delenv(f"AWS_{name}")
            else:
                self.patch.setenv(f"AWS_{name}", str(value))

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(re.sub(r"(?m)^ {8}", "", text))

    def answer(self, handler):
        signed = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", handler.headers.get("Authorization", ""))
        if handler.path.startswith("/b/"):
            self.signatures.append(signed and (*signed.groups(), handler.headers["x-amz-security-token"]))
            return False
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0))).decode()
        self.requests_to_services.append((signed and signed[1], f"{handler.path} {body} {handler.headers}"))
        return handler.answer(200, body=self.service(handler.path, body).encode())

    def service(self, path, body):
        if action := re.search(r"Action=(\w+)", body):
            fields = temporary(action[1]) | {"SessionToken": "hunter3"}
            xml = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
            for tag in "Credentials", f"{action[1]}Result", f"{action[1]}Response":
                xml = f"<{tag}>{xml}</{tag}>"
            return xml
        if path.startswith("/federation/credentials"):
            fields = {"accessKeyId": "sso", "secretAccessKey": "hunter2", "sessionToken": "hunter3"}
            return json.dumps({"roleCredentials": fields | {"expiration": 4_000_000_000_000}})
        return json.dumps(temporary("container"))

    def signer(self, **options):
        """Who signs a read with these options."""
        self.signatures.clear()
        assert vtx.read(URL, storage_options=options) == TABLE
        [signature] = set(self.signatures)
        return signature


@pytest.fixture
def aws(site, tmp_path, monkeypatch):  # noqa: F811
    return Aws(site, tmp_path, monkeypatch)


@pytest.fixture
def profiles(aws):
    aws.write("config", "[default]\nregion = eu-west-1\n[profile work]\nregion = eu-north-1\n[profile empty]\n")
    keys = "[{0}]\naws_access_key_id = {0}\naws_secret_access_key = hunter2\n"
    aws.write("credentials", keys.format("default") + keys.format("work"))


def test_options_win_over_variables_and_those_over_profiles(aws, profiles):
    assert aws.signer() == ("default", "eu-west-1", None)
    aws.set(PROFILE="work")
    assert aws.signer() == ("work", "eu-north-1", None)
    aws.set(ACCESS_KEY_ID="variable", SECRET_ACCESS_KEY="hunter2", SESSION_TOKEN="hunter3")
    assert aws.signer() == aws.signer(anon=False) == ("variable", "eu-north-1", "hunter3")
    assert aws.signer(profile="default") == ("default", "eu-west-1", None)
    assert aws.signer(AWS_ACCESS_KEY_ID="given", secret_access_key="hunter2") == ("given", "eu-north-1", None)
    aws.set(REGION="us-west-2")
    assert aws.signer(profile="work") == ("work", "us-west-2", None)
    s3fs_style = {"key": "given", "secret": "hunter2", "token": "own", "client_kwargs": {"region_name": "sa-east-1"}}
    assert aws.signer(**s3fs_style) == ("given", "sa-east-1", "own")
    assert aws.signer(anon=True) is None
    assert not aws.requests_to_services


def test_the_command_has_profiles_too(aws, profiles):
    aws.set(PROFILE="work")
    subprocess.run([VTX, "verify", URL], check=True)
    assert set(aws.signatures) == {("work", "eu-north-1", None)}


def test_a_new_login_is_noticed(aws, profiles):
    assert aws.signer()[0] == "default"
    aws.write("credentials", "[default]\naws_access_key_id = rotated\naws_secret_access_key = hunter2\n")
    assert aws.signer()[0] == "rotated"


def test_where_the_endpoint_comes_from(aws, profiles, site):  # noqa: F811
    def folder_asked_for(**options):
        with pytest.raises(FileNotFoundError):
            vtx.open(URL, storage_options=options)
        return site.requests[-1][1].split("/")[2]

    aws.write(
        "config",
        f"""
        [default]
        endpoint_url = {aws.url}/b/profile
        [profile work]
        endpoint_url = {aws.url}/b/profile
        services = own
        [services own]
        s3 =
          endpoint_url = {aws.url}/b/services
        """,
    )
    aws.set(ENDPOINT_URL=f"{aws.url}/b/variable")
    assert folder_asked_for() == "variable"
    aws.set(ENDPOINT_URL_S3=f"{aws.url}/b/for-s3")
    assert folder_asked_for() == "for-s3"
    assert folder_asked_for(endpoint_url=f"{aws.url}/b/given") == "given"
    aws.set(ENDPOINT_URL=None, ENDPOINT_URL_S3=None)
    assert folder_asked_for() == "profile"
    assert folder_asked_for(profile="work") == "services"


def test_a_role_is_assumed_once(aws, profiles):
    aws.write("config", "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/r\nsource_profile = work\n")
    assert aws.signer(profile="role") == aws.signer(profile="role") == ("AssumeRole", "us-east-1", "hunter3")
    [(signer, _)] = aws.requests_to_services
    assert signer == "work"


def test_web_identity(aws):
    aws.write("token", "my-identity")
    aws.set(WEB_IDENTITY_TOKEN_FILE=aws.home / "token", ROLE_ARN="arn:aws:iam::123456789012:role/r")
    assert aws.signer()[0] == "AssumeRoleWithWebIdentity"
    assert "my-identity" in aws.requests_to_services[0][1]


def test_single_sign_on(aws):
    aws.write(
        "config",
        f"""
        [default]
        sso_session = firm
        sso_account_id = 123456789012
        sso_role_name = reader
        [sso-session firm]
        sso_region = us-east-1
        sso_start_url = {aws.url}/start
        """,
    )
    token = {"accessToken": "my-login", "expiresAt": from_now(hours=1)}
    aws.write(f".aws/sso/cache/{hashlib.sha1(b'firm').hexdigest()}.json", json.dumps(token))
    assert aws.signer()[0] == "sso"
    assert "my-login" in aws.requests_to_services[0][1]


def test_a_container(aws):
    aws.set(CONTAINER_CREDENTIALS_FULL_URI=f"{aws.url}/container")
    assert aws.signer() == ("container", "us-east-1", "hunter3")


def test_no_proxy_sees_the_credentials_of_a_container(aws):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        aws.patch.setenv("HTTP_PROXY", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        aws.patch.setenv("NO_PROXY", "127.0.0.1")
        aws.set(CONTAINER_CREDENTIALS_FULL_URI=f"{aws.url.replace('127.0.0.1', 'localhost')}/container")
        assert aws.signer() == ("container", "us-east-1", "hunter3")


def test_keys_in_the_url_of_a_bucket_are_refused(aws):
    with pytest.raises(ValueError, match="only a web URL can have a login") as raised:
        vtx.open("s3://key:hunter2@b/t.vortex")
    assert "hunter" not in str(raised.value) and not aws.signatures


@pytest.mark.parametrize("name", ["key", "secret", "token", "region", "endpoint"])
@pytest.mark.parametrize("stray", ["\n", " ", "é"])
def test_a_stray_character_in_an_option_is_named(aws, name, stray):
    options = {"key": "k", "secret": "hunter2", "token": "hunter3", "region": "us-east-1", "endpoint": aws.url}
    with pytest.raises(ValueError, match=f"{name}.* has a space") as raised:
        vtx.open(URL, storage_options=options | {name: options[name] + stray})
    assert "hunter" not in str(raised.value)


def test_a_timeout_may_be_seconds_and_a_folder_is_no_file(aws):
    assert aws.signer(key="k", secret="s", timeout=30, connect_timeout=1.5)[0] == "k"
    with pytest.raises(ValueError, match="is a folder"):
        vtx.write(TABLE, "s3://b/folder/", storage_options={"key": "k", "secret": "s"})


def test_without_any_credentials(aws):
    with pytest.raises(PermissionError, match="no AWS credentials were found"):
        aws.signer()
    assert not aws.requests_to_services and not aws.signatures


PROCESS = """
import json, pathlib, sys
home = pathlib.Path(sys.argv[0]).parent
with open(home / "calls", "a") as calls:
    calls.write("x")
    key = f"call{calls.tell()}"
answer = json.loads((home / "answer").read_text())
print(json.dumps({"Version": 1, "AccessKeyId": key, "SecretAccessKey": "hunter2"} | answer))
"""


@pytest.fixture
def process(aws):
    aws.write("process.py", PROCESS)
    aws.write("config", f"[default]\ncredential_process = {sys.executable} {aws.home}/process.py\n")
    return lambda **answer: aws.write("answer", json.dumps(answer))


def test_credentials_are_kept_until_they_expire(aws, process):
    process(Expiration=from_now(seconds=-1))
    assert aws.signer()[0] == "call1"
    process(Expiration=from_now(hours=1))
    assert aws.signer()[0] == aws.signer()[0] == "call2"
    assert (aws.home / "calls").read_text() == "xx"


def test_what_is_wrong_is_named_without_a_secret(aws, profiles):
    for options, kind, message in [
        ({"profile": "none"}, ValueError, 'no AWS profile "none"'),
        ({"profile": "empty"}, PermissionError, '"empty" has no credentials'),
        ({"secret_acess_key": "hunter2"}, ValueError, 'no storage option "secret_acess_key"'),
        ({"secret": "hunter2"}, OSError, "AccessKeyId"),
        ({"secret": b"hunter2"}, TypeError, "'secret' is text"),
        ({"role_arn": "r"}, ValueError, "AWS_ROLE_ARN"),
    ]:
        with pytest.raises(kind, match=message) as raised:
            aws.signer(**options)
        assert "hunter" not in str(raised.value)

    aws.write("credentials", "[default]\naws_secret_access_key hunter2\n")
    with pytest.raises(ValueError, match="line 2") as raised:
        aws.signer()
    assert "hunter" not in str(raised.value)
    assert aws.signer(key="given", secret="hunter2")[0] == "given"


def test_a_process_that_fails(aws, process):
    process(Version=7)
    with pytest.raises(PermissionError, match="unknown version") as raised:
        aws.signer()
    assert "hunter" not in str(raised.value)
    process()
    assert aws.signer()


def write_to(url, **more):
    (vtx.write_dataset if url.endswith("/") else vtx.write)(TABLE, url, **more)


@pytest.mark.parametrize("call", [vtx.open, vtx.dataset, write_to])
@pytest.mark.parametrize("url", [URL, "s3://b/folder/"])
def test_a_refusal_does_not_repeat_the_request(site, call, url):  # noqa: F811
    def refuse(handler):
        handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        said = f"<Error><Code>ExpiredToken</Code><Message>Too late.</Message><Was>{handler.headers}</Was></Error>"
        return handler.answer(403, body=said.encode())

    site.meddle = refuse
    options = {"key": "hunter1", "secret": "hunter2", "token": "hunter3"}
    with pytest.raises(PermissionError) as raised:
        call(url, storage_options=options | {"endpoint": site.url.replace("//", "//bob:hunter4@")})
    assert "hunter" not in str(raised.value) and "Signature" not in str(raised.value)
    assert "Too late." in str(raised.value) or "HEAD" in str(raised.value)


def test_a_bucket_in_another_region(site):  # noqa: F811
    site.meddle = lambda handler: handler.answer(301, {"x-amz-bucket-region": "eu-north-1"})
    with pytest.raises(OSError, match='the bucket is in "eu-north-1"'):
        vtx.open(URL)


def test_a_pickle_has_only_what_was_passed(aws, profiles):
    def pickles(**options):
        dataset = vtx.dataset(URL, storage_options=options)
        tables = [vtx.open(URL, storage_options=options), dataset, dataset.splits()[0]]
        assert "hunter" not in repr(tables)
        return map(pickle.dumps, tables)

    for pickled in pickles(profile="work"):
        assert not re.search(rb"hunter|eu-north|127\.0\.0\.1", pickled)
    aws.set(ACCESS_KEY_ID="variable", SECRET_ACCESS_KEY="hunter2")
    for pickled in pickles():
        assert not re.search(rb"hunter|variable", pickled)
    for pickled in pickles(key="given", secret="hunter2"):
        aws.signatures.clear()
        table = pickle.loads(pickled)
        assert (table.to_table() if isinstance(table, vtx.Split) else table.scan().read_all()) == TABLE
        assert {key for key, _, _ in aws.signatures} <= {"given"}


def test_every_call_takes_options(client, site, monkeypatch):  # noqa: F811
    use_as_s3(site.url, monkeypatch)
    options = {"storage_options": {"endpoint": client.meta.endpoint_url, "key": "given", "secret": "hunter2"}}
    vtx.write(TABLE, "s3://bucket/given/a.vortex", **options)
    with vtx.Writer("s3://bucket/given/b.vortex", **options) as writer:
        writer.write(TABLE)
    vtx.write_array(vtx.read_array("s3://bucket/given/a.vortex", **options), "s3://bucket/given/c.vortex", **options)
    vtx.write_dataset(TABLE, "s3://bucket/given", mode="append", **options)
    assert len(vtx.open("s3://bucket/given/c.vortex", **options)) == 2

    dataset = pickle.loads(pickle.dumps(vtx.dataset("s3://bucket/given", **options)))
    assert dataset.delete("n = 1") == 4
    dataset.upsert(pa.table({"n": [2]}), "n")
    dataset.optimize(index="n")
    assert vtx.read("s3://bucket/given/*.vortex", **options).to_pydict() == {"n": [2]}

    client.put_object(Bucket="bucket", Key="given/t.csv", Body=b"n\n1\n2\n")
    assert vtx.read_text("s3://bucket/given/*.csv", **options).read_all() == TABLE
    assert not site.requests
