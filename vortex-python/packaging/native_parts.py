"""Compiles the native parts of the wheel: the module, the DuckDB extension and the command.

As a program, it puts the first two among the Python sources. Its arguments go to `cargo build`:

    python vortex-python/packaging/native_parts.py --profile dev
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "vortex-python/python/vtx"
PACKAGES = ["vortex-python", "vortex-duckdb", "vortex-cli"]

# The release that `libduckdb-sys` has the bindings for. Its C API is not stable yet, so no other loads the extension.
DUCKDB_RELEASE = "v2.0.1"
FIELD_BYTES = 32
SIGNATURE_BYTES = 256

OLDEST_MACOS = os.environ.get("MACOSX_DEPLOYMENT_TARGET", "11.0")
MACOS_TAG = f"macosx_{max(int(OLDEST_MACOS.partition('.')[0]), 11)}_0"


@dataclass(frozen=True)
class Platform:
    """What wheels and DuckDB call a Rust target."""

    wheel: str
    duckdb: str | None


PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform("linux_x86_64", "linux_amd64"),
    "aarch64-unknown-linux-gnu": Platform("linux_aarch64", "linux_arm64"),
    "x86_64-unknown-linux-musl": Platform("linux_x86_64", "linux_amd64_musl"),
    "aarch64-unknown-linux-musl": Platform("linux_aarch64", "linux_arm64_musl"),
    "x86_64-apple-darwin": Platform(f"{MACOS_TAG}_x86_64", "osx_amd64"),
    "aarch64-apple-darwin": Platform(f"{MACOS_TAG}_arm64", "osx_arm64"),
    "x86_64-pc-windows-msvc": Platform("win_amd64", "windows_amd64"),
    "aarch64-pc-windows-msvc": Platform("win_arm64", "windows_arm64"),
}


@dataclass(frozen=True)
class Parts:
    platform: Platform
    # Those that belong beside the Python sources.
    libraries: list[Path]
    command: Path


def output_of(*command: str) -> str:
    environment = {"PYO3_PYTHON": sys.executable, **os.environ}
    if sys.platform == "darwin":
        # Otherwise the C code of dependencies is compiled for the newest release.
        environment["MACOSX_DEPLOYMENT_TARGET"] = OLDEST_MACOS
    if not shutil.which(command[0]):
        sys.exit(f"there is no `{command[0]}`: building vtx needs Rust, from https://rustup.rs")
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode != 0:
        sys.exit(f"`{' '.join(command)}` failed")
    return done.stdout


def platform_of(target: str | None) -> Platform:
    """That of a Rust target, or else of this machine."""
    if target and target not in PLATFORMS:
        sys.exit(f"there is no wheel for {target}; the targets are {', '.join(PLATFORMS)}")
    this_python = Platform(sysconfig.get_platform().replace("-", "_").replace(".", "_"), duckdb=None)
    return PLATFORMS.get(target or output_of("rustc", "--print", "host-tuple").strip(), this_python)


def compile_all(cargo_arguments: list[str]) -> dict[str, Path]:
    """The libraries and programs by their names. In one run of cargo, the crates that they share are compiled once."""
    selection = [f"--package={package}" for package in PACKAGES]
    output = output_of(
        "cargo", "build", "--locked", "--message-format=json-render-diagnostics", *selection, *cargo_arguments
    )
    messages = [json.loads(line) for line in output.splitlines()]
    return {
        message["target"]["name"]: Path(message["executable"] or message["filenames"][0])
        for message in messages
        if message["reason"] == "compiler-artifact" and message["target"]["kind"] in (["cdylib"], ["bin"])
    }


def extension_footer(duckdb_platform: str) -> bytes:
    """What makes a library an extension: eight fields, the last one first, and an empty signature."""
    version = output_of("cargo", "pkgid", "-p", "vortex-duckdb").strip().rpartition("#")[2].rpartition("@")[2]
    fields = ["", "", "", "C_STRUCT_UNSTABLE", f"v{version}", DUCKDB_RELEASE, duckdb_platform, "4"]
    return b"".join(field.encode().ljust(FIELD_BYTES, b"\0") for field in fields) + bytes(SIGNATURE_BYTES)


def place(library: Path, path: Path, footer: bytes = b"") -> Path:
    # A process that has loaded the old file keeps it.
    path.unlink(missing_ok=True)
    shutil.copy(library, path)
    with path.open("ab") as file:
        file.write(footer)
    return path


def build(cargo_arguments: list[str], folder: Path) -> Parts:
    """Compiles the parts, optimized unless the arguments name a profile, and puts the libraries in `folder`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    parser.add_argument("-r", "--release", action="store_true")
    parser.add_argument("--target", default=os.environ.get("CARGO_BUILD_TARGET"))
    options, _ = parser.parse_known_args(cargo_arguments)
    platform = platform_of(options.target)
    built = compile_all(cargo_arguments if options.profile or options.release else ["--release", *cargo_arguments])

    module_name = "_native.pyd" if platform.wheel.startswith("win") else "_native.abi3.so"
    libraries = [place(built["vtx_native"], folder / module_name)]
    if platform.duckdb:
        footer = extension_footer(platform.duckdb)
        libraries.append(place(built["vortex_duckdb"], folder / "vortex.duckdb_extension", footer))
    return Parts(platform, libraries, built["vtx"])


if __name__ == "__main__":
    build(sys.argv[1:], SOURCES)
