"""Builds the wheel: maturin's backend, after the DuckDB extension has been put among the module's files.

As a program, it makes an extension of a library that cargo has built:

    python vortex-duckdb/wheel_backend.py target/release/libvortex_duckdb.so [vortex.duckdb_extension]
"""

import argparse
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
IN_MODULE = ROOT / "vortex-python/python/vtx/vortex.duckdb_extension"

# The release that `libduckdb-sys` has the bindings for. Its C API is not stable yet, so no other loads the extension.
DUCKDB_RELEASE = "v2.0.1"
FIELD_BYTES = 32
SIGNATURE_BYTES = 256

# What DuckDB calls the parts of a Rust target.
PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}
SYSTEMS = {
    "linux-gnu": "linux_{}",
    "linux-musl": "linux_{}_musl",
    "apple-darwin": "osx_{}",
    "windows-msvc": "windows_{}",
    "windows-gnu": "windows_{}_mingw",
}


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def duckdb_platform(target: str | None) -> str | None:
    """DuckDB's name for a Rust target, or for this machine, if it has one."""
    target = target or output_of("rustc", "--print", "host-tuple").strip()
    processor = PROCESSORS.get(target.partition("-")[0])
    for system, name in SYSTEMS.items():
        if processor and target.endswith(system):
            return name.format(processor)
    return None


def write_extension(library: Path, extension: Path, platform: str) -> None:
    """An extension is a library with a footer: eight fields, the last one first, and an empty signature."""
    version = output_of("cargo", "pkgid", "-p", "vortex-duckdb").strip().rpartition("#")[2].rpartition("@")[2]
    fields = ["", "", "", "C_STRUCT_UNSTABLE", f"v{version}", DUCKDB_RELEASE, platform, "4"]
    footer = b"".join(field.encode().ljust(FIELD_BYTES, b"\0") for field in fields) + bytes(SIGNATURE_BYTES)
    # A process that has loaded the old file keeps it.
    extension.unlink(missing_ok=True)
    extension.write_bytes(library.read_bytes() + footer)


def build_extension(maturin_arguments: list[str]) -> None:
    """Builds it with the profile and for the target that maturin is given."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target", default=os.environ.get("CARGO_BUILD_TARGET"))
    options, _ = parser.parse_known_args(maturin_arguments)
    platform = duckdb_platform(options.target)
    if platform is None:
        IN_MODULE.unlink(missing_ok=True)
        return
    command = ["cargo", "build", "--locked", "-p", "vortex-duckdb", "--profile", options.profile]
    # With the module selected too, the crates that both use get the features that maturin will ask for, and are built
    # only once. On macOS, the module links only with maturin's flags.
    if not platform.startswith("osx"):
        command += ["-p", "vortex-python"]
    if options.target:
        command += ["--target", options.target]
    for line in output_of(*command, "--message-format=json-render-diagnostics").splitlines():
        message = json.loads(line)
        if message["reason"] == "compiler-artifact" and message["target"]["name"] == "vortex_duckdb":
            write_extension(Path(message["filenames"][0]), IN_MODULE, platform)


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    import maturin

    build_extension(maturin.get_maturin_pep517_args(config_settings))
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    import maturin

    build_extension(maturin.get_maturin_pep517_args(config_settings))
    return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


def __getattr__(hook: str) -> Any:
    """The other hooks of a backend are maturin's."""
    import maturin

    return getattr(maturin, hook)


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes a DuckDB extension of the library of vortex-duckdb.")
    parser.add_argument("library", type=Path)
    parser.add_argument("extension", type=Path, nargs="?", default=IN_MODULE)
    arguments = parser.parse_args()
    platform = duckdb_platform(None)
    if platform is None:
        parser.error("DuckDB has no extensions for this kind of machine")
    write_extension(arguments.library, arguments.extension, platform)


if __name__ == "__main__":
    main()
