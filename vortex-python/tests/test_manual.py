"""The manual's examples run. Those in Rust are doc tests of `vortex-file`."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import vtx

ROOT = Path(__file__).parents[2]
VTX = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug/vtx")


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def run(*arguments):
    subprocess.run([VTX, *arguments], check=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run("convert", "examples/trips.csv", "trips.vortex")


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/changes.md", "docs/indexes.md", "docs/toolkit.md", "docs/training.md"]
)
def test_python(page):
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", ["README.md", "docs/sql.md", "docs/indexes.md"])
def test_sql(page):
    run("sql", "\n".join(blocks(page, "sql")))


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md", "docs/indexes.md"])
def test_commands(page):
    commands = re.findall(r"^vtx (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    assert commands
    for command in commands:
        run(*shlex.split(command, comments=True))


def test_filters():
    rows = re.findall(r"^\|.*\| (`.*`) \|$", (ROOT / "docs/filters.md").read_text(), re.MULTILINE)
    conditions = re.findall("`(.*?)`", "".join(rows))
    assert conditions
    for condition in conditions:
        assert len(vtx.read("trips.vortex", where=condition)) > 0, condition


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
