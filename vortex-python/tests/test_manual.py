"""The manual's examples run. A page's blocks of one language run together, in a folder that has the files they name."""

import contextlib
import gzip
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from built import BUILD, ROOT
from web_server import use_as_s3

import vtx

PAGES = {path.relative_to(ROOT).as_posix(): path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}

# The test that runs each of these in a way of its own.
RUN_APART = {
    ("docs/c.md", "c"): "test_c_library.test_the_manual",
    ("docs/c.md", "sh"): "test_c_library.test_the_example",
    ("docs/duckdb.md", "sql"): "test_duckdb_extension.test_the_manual",
    ("docs/sql.md", "sh"): "test_manual.test_workers",
}
# A line that builds, tests or measures the checkout. Only the paths in it are checked.
CHECKOUT_COMMAND = re.compile(r"^(?:\w+=\S+ )*(?:cargo |pip |pytest |scripts/|benches/).*", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [page for page in sorted(PAGES) if blocks(page, language) and (page, language) not in RUN_APART]


def shell(script):
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], check=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    shell("vtx convert examples/trips.csv trips.vortex")
    shutil.copy("examples/trips.csv", "flights.csv")
    Path("sales.csv").write_text("day,zip,amount\n31/01/2026,00123,-\n01/02/2026,90210,4.5\n")
    Path("log.jsonl.gz").write_bytes(gzip.compress(b'{"level": "info"}\n'))


@pytest.fixture
def bucket(monkeypatch):
    """`s3://bucket/`, on loopback."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    use_as_s3(endpoint, monkeypatch)
    client = boto3.client("s3", endpoint_url=endpoint, aws_access_key_id="test", aws_secret_access_key="test")
    client.create_bucket(Bucket="bucket")
    for key in "trips.vortex", "t/trips.vortex":
        client.upload_file("trips.vortex", "bucket", key)
    yield
    # All of moto's servers in one process share their buckets.
    for found in client.list_objects_v2(Bucket="bucket").get("Contents", []):
        client.delete_object(Bucket="bucket", Key=found["Key"])
    server.stop()


@pytest.fixture
def example(request):
    """Gives a page's code in some languages, once the bucket is there if it needs one."""

    def code_of(page, *languages):
        code = "\n".join(block for language in languages for block in blocks(page, language))
        code = CHECKOUT_COMMAND.sub("", code) if languages == ("sh",) else code
        stores = set(re.findall(r"\w+://[\w.:-]*", code))
        assert stores <= {"s3://bucket"}, "an example must not leave this machine"
        if stores:
            request.getfixturevalue("bucket")
        return code

    return code_of


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(example, page):
    exec(example(page, "python"), {})


@pytest.mark.parametrize("page", pages_with("py"))
def test_python_with_large_packages(example, page):
    """A block that is marked `py` imports a package that `requirements-dev.txt` leaves out."""
    for package in re.findall(r"^(?:import|from) (\w+)", "".join(blocks(page, "py")), re.MULTILINE):
        pytest.importorskip(package)
    exec(example(page, "python", "py"), {})


@pytest.mark.parametrize("page", pages_with("sql"))
def test_sql(example, page):
    subprocess.run(["vtx", "sql", example(page, "sql")], check=True)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands(example, page):
    shell(example(page, "sh"))
    for line in CHECKOUT_COMMAND.findall("".join(blocks(page, "sh"))):
        line = re.sub(r"^benches/run (\w+)", r"benches/\1.py", line)
        for path in re.findall(r"(?<!\S)(?:scripts|benches|fuzz/seeds|vortex-\w+)/\S+", line):
            assert (ROOT / path).exists(), line


@contextlib.contextmanager
def worker(command):
    """The address at which it listens."""
    with subprocess.Popen(shlex.split(command), stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("listening on "), line
            yield line.strip().partition("://")[2]
        finally:
            process.kill()


def test_workers(bucket):
    (block,) = blocks("docs/sql.md", "sh")
    make_token, serve, query = block.replace("\\\n", "").splitlines()
    machines = re.findall(r"https://([\d.:]+)", query)
    shell(f"""
        {make_token}
        certificate() {{ openssl req -x509 -newkey rsa:2048 -nodes "$@"; }}
        certificate -subj /CN=ca -keyout ca.key -out ca.pem
        certificate -subj /CN=worker -keyout worker.key -out worker.pem -CA ca.pem -CAkey ca.key \\
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    """)
    serve = re.sub(r"--listen \S+", "--listen 127.0.0.1:0", serve)
    with contextlib.ExitStack() as workers:
        for machine in machines:
            query = query.replace(machine, workers.enter_context(worker(serve)))
        assert str(len(vtx.open("trips.vortex"))) in subprocess.check_output(shlex.split(query), text=True)


def test_no_example_is_left_out():
    doc_tests = (ROOT / "vortex-file/src/lib.rs").read_text()
    for page, text in PAGES.items():
        for language in re.findall(r"^ *```(\S+)", text, re.MULTILINE):
            if language == "rust":
                assert f'include_str!("../../{page}")' in doc_tests, page
            elif language != "text" and (page, language) not in RUN_APART:
                assert language in ("python", "py", "sql", "sh") and blocks(page, language), (page, language)
    for test in RUN_APART.values():
        module, function = test.split(".")
        assert f"def {function}(" in Path(__file__).with_stem(module).read_text()


def test_filters():
    rows = re.findall(r"^\|.*\| (`.*`) \|$", PAGES["docs/filters.md"], re.MULTILINE)
    conditions = re.findall("`(.*?)`", "".join(rows))
    assert conditions
    for condition in conditions:
        assert len(vtx.read("trips.vortex", where=condition)) > 0, condition


def test_the_calls_beside_those_for_parquet():
    names = {}
    exec(blocks("docs/from-parquet.md", "python")[0], names)
    pairs = re.findall(r"^\| `(.*)` \| `(.*)` \|$", PAGES["docs/from-parquet.md"], re.MULTILINE)
    assert len(pairs) > 10
    for pair in pairs:
        theirs, ours = (eval(call, names) for call in pair)
        if isinstance(theirs, int) or hasattr(theirs, "equals"):
            assert ours == theirs if isinstance(theirs, int) else ours.equals(theirs), pair


def test_the_readme_shows_what_its_first_commands_print():
    commands, shown = blocks("README.md", "sh")[1], blocks("README.md", "text")[0]
    printed = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True, check=True)
    assert printed.stderr.partition(", in ")[0] + "\n" + printed.stdout == re.sub(", in .*", "", shown)


def test_links():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
            assert ((ROOT / page).parent / target).exists(), (page, target)
