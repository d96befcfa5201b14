"""Servers that lack features, fail, fall silent or replace a file, all on loopback."""

import base64
import io
import itertools
import os
import signal
import threading
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from test_s3 import convert_while
from web_server import Server, use_as_s3

import vtx


@pytest.fixture
def site(monkeypatch):
    with Server() as server:
        use_as_s3(server.site.url, monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.site
        server.site.closed.set()
        server.shutdown()


def events(rows, seed=0):
    random = np.random.default_rng(seed)
    numbers = pa.array(random.integers(0, 1 << 30, rows)).cast(pa.string())
    columns = {"id": np.arange(rows), "user": random.integers(0, 1 << 62, rows)}
    return pa.table(columns | {"note": pc.binary_join_element_wise("order ", numbers, "")})


def stored(table, path):
    vtx.write(table, path)
    return path.read_bytes()


@pytest.fixture(scope="module")
def table():
    return events(150_000)


@pytest.fixture(scope="module")
def file_bytes(table, tmp_path_factory):
    return stored(table, tmp_path_factory.mktemp("web") / "t.vortex")


CSV = b"n\n" + b"".join(b"%d\n" % number for number in range(50_000))


def check_reads(site, table, file_bytes):
    site.files = {"/t.vortex": file_bytes, "/t.csv": CSV}
    assert vtx.open(f"{site.url}/t.vortex").take([70_000]) == table.take([70_000])
    assert vtx.read(f"{site.url}/t.vortex") == table
    assert vtx.read_text(f"{site.url}/t.csv").read_all()["n"].to_pylist() == list(range(50_000))


def test_no_request_is_spent_on_the_size_and_a_known_row_costs_one(site, table, file_bytes):
    site.files["/t.vortex"] = file_bytes
    file = vtx.open(f"{site.url}/t.vortex")
    assert site.requests == [("GET", "/t.vortex")]
    assert file.take([70_000]) == table.take([70_000])
    assert file.bytes_read < 500_000
    site.requests.clear()
    assert vtx.open(f"{site.url}/t.vortex").take([70_000]) == table.take([70_000])
    assert site.requests == [("GET", "/t.vortex")]


@pytest.mark.parametrize("lacks", ["head", "length", "ranges", "suffixes", "tags", "head length ranges tags"])
def test_a_server_may_lack_features(site, table, file_bytes, lacks):
    site.lacks = set(lacks.split())
    check_reads(site, table, file_bytes)
    site.files["/empty.vortex"] = b""
    with pytest.raises(ValueError, match="not a Vortex file"):
        vtx.open(f"{site.url}/empty.vortex")
    with pytest.raises(FileNotFoundError):
        vtx.read(f"{site.url}/none.vortex")


def test_a_tag_may_be_weak_in_some_answers(site, table, file_bytes):
    prefixes = itertools.cycle(["W/", ""])
    site.meddle = lambda handler: setattr(handler, "tag_prefix", next(prefixes))
    check_reads(site, table, file_bytes)


def cut_off(handler, after):
    def send_some(body):
        handler.wfile.write(body[:after])
        handler.close_connection = len(body) > after

    handler.send_body = send_some


@pytest.mark.parametrize("lacks", ["", "tags", "ranges"])
def test_failed_and_cut_off_requests_are_tried_again(site, table, file_bytes, lacks):
    site.lacks = set(lacks.split())
    # Each kind of request for each file meets each fault once, and is then answered.
    faults = {}

    def meddle(handler):
        is_of_use = "Range" not in handler.headers or "ranges" not in site.lacks
        kind = (handler.path, handler.command, is_of_use, handler.headers.get("Range", "")[:7] == "bytes=-")
        fault = next(faults.setdefault(kind, iter([503, "cut"])), None)
        return cut_off(handler, 5000) if fault == "cut" else fault and handler.answer(fault)

    site.meddle = meddle
    check_reads(site, table, file_bytes)


@pytest.mark.parametrize("status", [429, 500, "timeout", "hang up"])
def test_s3_is_asked_again(site, table, file_bytes, status):
    site.files["/b/t.vortex"] = file_bytes

    def meddle(handler):
        if len(site.requests) > 1:
            return False
        if status == "hang up":
            handler.close_connection = True
            return True
        if status == "timeout":
            return handler.answer(400, body=b"<Error><Code>RequestTimeout</Code></Error>")
        return handler.answer(status)

    site.meddle = meddle
    assert len(vtx.open("s3://b/t.vortex")) == len(table)
    assert site.requests == [("GET", "/b/t.vortex")] * 2


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(site, file_bytes):
    site.files["/t.vortex"] = file_bytes
    times = []

    def meddle(handler):
        times.append(time.monotonic())
        return len(times) == 1 and handler.answer(429, {"Retry-After": "1"})

    site.meddle = meddle
    vtx.open(f"{site.url}/t.vortex")
    assert times[1] - times[0] >= 1


def test_a_replaced_file_is_never_mixed_with_the_old_one(site, table, file_bytes, tmp_path):
    url = f"{site.url}/t.vortex"
    site.files["/t.vortex"] = file_bytes
    file = vtx.open(url)
    assert file.take([5]) == table.take([5])
    other = events(150_000, seed=1)
    site.files["/t.vortex"] = stored(other, tmp_path / "other.vortex")
    with pytest.raises(OSError, match="replaced"):
        file.take([100_000])
    assert vtx.open(url).take([5]) == other.take([5])


def test_a_download_does_not_go_on_with_another_version(site):
    site.files["/t.csv"] = CSV

    def meddle(handler):
        if handler.command == "GET" and "Range" not in handler.headers:
            cut_off(handler, 5000)
        elif site.requests.count(("GET", "/t.csv")) > 1:
            site.files["/t.csv"] = CSV.replace(b"1", b"2")

    site.meddle = meddle
    with pytest.raises(OSError, match="replaced"):
        vtx.read_text(f"{site.url}/t.csv")


MONDAY = {"Last-Modified": "Mon, 05 Jan 2026 00:00:00 GMT"}
TUESDAY = {"Last-Modified": "Tue, 06 Jan 2026 00:00:00 GMT"}
WEAK = {"ETag": 'W/"v"'}
STRONG = {"ETag": '"v"'}


def describe(handler, validators):
    """Makes the answer have no other tag and time than these."""
    answer = handler.answer

    def answer_with_validators(status, headers=(), body=b""):
        others = {name: value for name, value in dict(headers).items() if name not in ("ETag", "Last-Modified")}
        return answer(status, others | validators, body)

    handler.answer = answer_with_validators


def change_after_cut(site, before, after, new_bytes):
    site.files["/t.csv"] = CSV
    cuts = []

    def meddle(handler):
        describe(handler, after if cuts else before)
        if cuts:
            site.files["/t.csv"] = new_bytes
        elif handler.command == "GET" and "Range" not in handler.headers:
            cuts.append(cut_off(handler, 5000))

    site.meddle = meddle


@pytest.mark.parametrize("lacks", ["", "ranges"])
@pytest.mark.parametrize(
    ("before", "after", "added", "message"),
    [
        ({}, {}, b"", "cannot tell"),
        (WEAK, WEAK, b"", "cannot tell"),
        (STRONG, WEAK, b"", "cannot tell"),
        (STRONG, {}, b"", "replaced"),
        (WEAK | MONDAY, WEAK | TUESDAY, b"", "replaced"),
        (WEAK | MONDAY, WEAK | MONDAY, b"2\n", "replaced"),
        (WEAK | MONDAY, {"ETag": 'W/"w"'} | MONDAY, b"", "replaced"),
    ],
)
def test_a_download_goes_on_only_if_the_server_vouches_for_it(site, lacks, before, after, added, message):
    site.lacks = set(lacks.split())
    change_after_cut(site, before, after, CSV.replace(b"1", b"2") + added)
    with pytest.raises(OSError, match=message):
        vtx.read_text(f"{site.url}/t.csv")


@pytest.mark.parametrize("validators", [STRONG, MONDAY, WEAK | MONDAY])
def test_a_strong_tag_or_a_time_lets_a_download_go_on(site, validators):
    change_after_cut(site, validators, validators, CSV)
    assert vtx.read_text(f"{site.url}/t.csv").read_all()["n"].to_pylist() == list(range(50_000))


def test_a_shorter_file_is_said_to_have_replaced_the_old_one(site, file_bytes):
    site.files["/t.vortex"] = file_bytes
    file = vtx.open(f"{site.url}/t.vortex")
    site.files["/t.vortex"] = file_bytes[:1000]
    with pytest.raises(OSError, match="replaced"):
        file.take([100_000])


@pytest.mark.parametrize("lacks", ["ranges", "length ranges", "head length ranges"])
def test_a_server_without_ranges_sends_a_file_once(site, table, file_bytes, lacks):
    site.lacks = set(lacks.split())
    site.files["/t.vortex"] = file_bytes
    asked = []
    site.meddle = lambda handler: asked.append((handler.command, handler.headers["Range"]))
    assert vtx.open(f"{site.url}/t.vortex").scan().read_all() == table
    assert asked.count(("GET", None)) == 1


def write_few(url):
    vtx.write(events(10), url)


def write_many(url):
    vtx.write(events(20_000), url)


@pytest.mark.parametrize("status", [401, 403, 404, 410])
@pytest.mark.parametrize("call", [vtx.open, vtx.read, vtx.read_text, vtx.dataset, write_few, write_many])
def test_a_login_is_sent_but_never_shown(site, call, status):
    logins = set()

    def refuse(handler):
        logins.add(handler.headers["Authorization"])
        handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        return handler.answer(status)

    site.meddle = refuse
    name = "t.csv" if call is vtx.read_text else "t.vortex"
    with pytest.raises(OSError) as raised:
        call(f"{site.url}/{name}".replace("//", "//bob:hunter%402@"))
    assert "hunter" not in str(raised.value) and "bob" not in str(raised.value)
    assert logins == {"Basic " + base64.b64encode(b"bob:hunter@2").decode()}


@pytest.mark.parametrize("scheme", ["s3", "unknown"])
def test_no_scheme_shows_a_password(site, scheme):
    with pytest.raises((OSError, ValueError)) as raised:
        vtx.open(f"{scheme}://bob:hunter2@127.0.0.1/t.vortex")
    assert "hunter" not in str(raised.value)


def test_each_login_has_its_own_client(site, file_bytes):
    site.files["/t.vortex"] = file_bytes
    right = "Basic " + base64.b64encode(b"bob:right").decode()
    site.meddle = lambda handler: handler.headers["Authorization"] != right and handler.answer(401)
    vtx.open(f"{site.url}/t.vortex".replace("//", "//bob:right@"))
    with pytest.raises(PermissionError):
        vtx.open(f"{site.url}/t.vortex".replace("//", "//bob:wrong@"))


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("write", [write_few, write_many])
@pytest.mark.parametrize("store", ["web", "s3"])
def test_a_redirected_write_fails(site, store, write, status):
    site.files["/login"] = b"Who are you?"

    def redirect(handler):
        if handler.path == "/login":
            return False
        handler.rfile.read(int(handler.headers["Content-Length"]))
        return handler.answer(status, {"Location": "/login"})

    site.meddle = redirect
    with pytest.raises(OSError, match=str(status)):
        write("s3://b/t.vortex" if store == "s3" else f"{site.url}/b/t.vortex")
    assert site.requests == [("PUT", "/b/t.vortex")]


@pytest.mark.parametrize("whose", ["ours", "theirs"])
@pytest.mark.parametrize(("store", "rows"), [("web", 10), ("web", 2_500_000), ("s3", 10)])
def test_a_write_that_is_tried_again_knows_its_own_object(site, store, rows, whose):
    def store_and_fail(handler):
        if handler.command != "PUT" or site.files:
            return False
        body = handler.rfile.read(int(handler.headers["Content-Length"]))
        site.files[handler.path] = body if whose == "ours" else b"?" + body[1:]
        return handler.answer(500)

    site.meddle = store_and_fail
    url = "s3://b/t.vortex" if store == "s3" else f"{site.url}/b/t.vortex"
    said = convert_while(url, rows, lambda: None)
    assert site.requests.count(("PUT", "/b/t.vortex")) == 2
    if whose == "ours":
        assert said.startswith(f"{rows:,} rows")
        assert len(vtx.open(url)) == rows
    else:
        assert "already exists" in said


@pytest.mark.parametrize("ending", ["success", "failed"])
def test_a_draft_stays_until_azure_has_copied_it(site, monkeypatch, ending):
    for name in [name for name in os.environ if name.startswith("AZURE_")]:
        monkeypatch.delenv(name)
    settings = {"STORAGE_ENDPOINT": site.url, "MSI_ENDPOINT": site.url, "ALLOW_HTTP": "true"}
    for name, value in (settings | {"STORAGE_ACCOUNT_NAME": "a", "STORAGE_ACCOUNT_KEY": "dGVzdA=="}).items():
        monkeypatch.setenv(f"AZURE_{name}", value)
    statuses = iter(["pending", "pending", ending])
    steps = []

    def pass_for_azure(handler):
        handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        if handler.command in ("POST", "DELETE"):
            steps.append("delete")
            return False
        if "x-ms-copy-source" in handler.headers or steps:
            steps.append(next(statuses))
            return handler.answer(200, STRONG | MONDAY | {"x-ms-copy-status": steps[-1]})
        return handler.command == "PUT" and handler.answer(201, STRONG)

    site.meddle = pass_for_azure
    said = convert_while("az://c/t.vortex", 2_500_000, lambda: None)
    assert steps[:4] == ["pending", "pending", ending, "delete"]
    assert ("failed to copy" in said) == (ending == "failed")


def test_only_silence_times_out(site, table, file_bytes, monkeypatch):
    monkeypatch.setenv("AWS_TIMEOUT", "500ms")
    site.files["/b/t.vortex"] = file_bytes

    def trickle(handler, body):
        step = len(body) // 20 + 1
        for start in range(0, len(body), step):
            handler.wfile.write(body[start : start + step])
            time.sleep(0.04)

    def stall(handler, body):
        handler.wfile.write(body[:100])
        site.closed.wait()

    # The first answer never starts, the second stops, and the third takes longer than the limit.
    def meddle(handler):
        if len(site.requests) == 1:
            return site.closed.wait()
        send = stall if len(site.requests) == 2 else trickle
        handler.send_body = lambda body: send(handler, body)
        return False

    site.meddle = meddle
    assert len(vtx.open("s3://b/t.vortex")) == len(table)
    assert len(site.requests) == 3


def test_an_upload_goes_on_for_as_long_as_it_is_taken(site, monkeypatch, tmp_path):
    # An upload may be silent for four times as long.
    monkeypatch.setenv("AWS_TIMEOUT", "250ms")
    table = events(1_000_000).select(["user"])
    table = table.append_column("again", table["user"][::-1])

    def take_slowly(handler, size):
        body = io.BytesIO()
        while body.tell() < size:
            body.write(handler.rfile.read(min(size - body.tell(), 200_000)))
            time.sleep(0.02)
        return body.getvalue()

    def meddle(handler):
        handler.take_body = lambda size: take_slowly(handler, size)
        return len(site.requests) == 1 and site.closed.wait()

    site.meddle = meddle
    vtx.write(table, "s3://b/t.vortex")
    assert site.requests == [("PUT", "/b/t.vortex")] * 2
    assert site.files["/b/t.vortex"] == stored(table, tmp_path / "t.vortex")


def test_a_large_file_goes_to_a_web_server_in_one_request(site, tmp_path):
    table = pa.table({"x": np.random.default_rng(0).integers(0, 1 << 63, 2_500_000)})
    vtx.write(table, f"{site.url}/t.vortex")
    assert site.requests == [("PUT", "/t.vortex")]
    assert site.files["/t.vortex"] == stored(table, tmp_path / "t.vortex")


@pytest.mark.parametrize("rows", [10, 2_500_000], ids=["small", "large"])
def test_a_web_server_is_told_not_to_overwrite(site, rows):
    def appear_at_the_last_moment(handler):
        if handler.command == "PUT":
            site.files["/t.vortex"] = b"theirs"

    site.meddle = appear_at_the_last_moment
    assert "already exists" in convert_while(f"{site.url}/t.vortex", rows, lambda: None)
    assert site.files["/t.vortex"] == b"theirs"


@pytest.mark.parametrize(
    "call",
    [
        lambda: vtx.open("s3://b/t.vortex"),
        lambda: vtx.read("s3://b/t.vortex"),
        lambda: vtx.dataset("s3://b/folder"),
        lambda: vtx.dataset(["s3://b/a.vortex", "s3://b/b.vortex", "s3://b/c.vortex"]),
        lambda: vtx.read_text("s3://b/t.csv"),
        lambda: vtx.write(events(10), "s3://b/t.vortex"),
        lambda: vtx.write_dataset(events(10), "s3://b/folder"),
    ],
    ids=["open", "read", "folder", "list", "text", "write", "write folder"],
)
def test_ctrl_c_ends_the_wait_for_a_silent_store(site, call):
    def meddle(_):
        if len(site.requests) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        return site.closed.wait()

    site.meddle = meddle
    with pytest.raises(KeyboardInterrupt):
        call()
    # A wait that had run out would have been followed by the same request again.
    assert len(set(site.requests)) == len(site.requests)
