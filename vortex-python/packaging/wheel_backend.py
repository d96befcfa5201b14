"""The build backend: Hatchling's, with the native parts added to its wheels.

The setting `build-args` holds arguments for `cargo build`, as in `pip install . -C build-args='--features sql'`.
"""

import shlex
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import native_parts
from hatchling.build import build_sdist as build_sdist
from hatchling.build import get_requires_for_build_editable as get_requires_for_build_editable
from hatchling.builders.wheel import WheelBuilder

Settings = Mapping[str, str | list[str]] | None

# As the feature `abi3-py310` of pyo3 says.
PYTHON_TAG = "cp310-abi3"


class NativeWheel(WheelBuilder):
    def __init__(self, parts: native_parts.Parts, libraries: list[Path]) -> None:
        super().__init__(str(native_parts.ROOT))
        self.native_data = {
            "pure_python": False,
            "tag": f"{PYTHON_TAG}-{parts.platform.wheel}",
            "force_include": {str(library): f"vtx/{library.name}" for library in libraries},
            # The installer puts the program itself on the PATH, so no Python starts with it.
            "shared_scripts": {str(parts.command): parts.command.name},
        }

    def get_default_build_data(self) -> dict[str, Any]:
        return {**super().get_default_build_data(), **self.native_data}

    def write(self, folder: str, kind: str) -> str:
        (wheel,) = self.build(directory=folder, versions=[kind])
        return Path(wheel).name


def compile_parts(settings: Settings, folder: Path) -> native_parts.Parts:
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("vtx needs the stable ABI of CPython, which PyPy and free-threaded builds lack")
    given = (settings or {}).get("build-args", "")
    return native_parts.build(shlex.split(given if isinstance(given, str) else " ".join(given)), folder)


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        parts = compile_parts(config_settings, Path(folder))
        return NativeWheel(parts, parts.libraries).write(wheel_directory, "standard")


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    parts = compile_parts(config_settings, native_parts.SOURCES)
    return NativeWheel(parts, libraries=[]).write(wheel_directory, "editable")
