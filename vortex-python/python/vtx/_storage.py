"""How the paths of one call are reached: with `storage_options`, or through a `filesystem`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from . import _native
from ._streams import Contents, StreamWriter, Writable, is_contents, is_path

Path = str | os.PathLike[str]
Source: TypeAlias = Path | Contents | Sequence[Path] | Sequence[Contents]
Target = Path | Writable
StorageOptions = Mapping[str, Any] | None


def _as_text(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        # It is where s3fs has the endpoint and the region.
        if name == "client_kwargs" and isinstance(value, Mapping):
            yield from _as_text(value)
        elif isinstance(value, bool):
            yield name, str(value).lower()
        elif isinstance(value, int | float) and name.lower().endswith("timeout"):
            yield name, f"{value * 1000:.0f}ms"
        elif isinstance(value, str | int | os.PathLike):
            yield name, str(value)
        elif value is not None:
            raise TypeError(f"the storage option {name!r} is text, an integer or a boolean, not {type(value).__name__}")


class Storage:
    """It pickles as what the caller passed, and so has nothing from the environment or a profile."""

    def __init__(self, options: StorageOptions = None, filesystem: Any = None) -> None:
        if not isinstance(options, Mapping | None):
            raise TypeError(f"storage_options is a dict, not {type(options).__name__}")
        self.options = dict(options) if options else None
        self.filesystem = filesystem
        self._mount = None
        if filesystem is None:
            self.native = _native.Storage(list(_as_text(options or {})), None)
            return
        if options:
            raise ValueError("give either storage_options or a filesystem, which has options of its own")
        # Importing pyarrow's filesystems takes a while.
        from ._filesystem import Mount

        self._mount = Mount(filesystem)
        self.native = _native.Storage(list(_as_text(self._mount.options)), self._mount.files)

    def locate(self, path: Any) -> str:
        """The path or URL by which the native module knows `path`."""
        if not is_path(path):
            raise TypeError(f"expected a path, not {type(path).__name__}")
        text = os.fsdecode(path)
        return text if self._mount is None else self._mount.locate(text)

    def path_of(self, location: str) -> str:
        """The inverse of `locate`."""
        return location if self._mount is None else self._mount.path_of(location)

    def check_has_no_filesystem(self) -> None:
        if self.filesystem is not None:
            raise ValueError("a filesystem is for paths, and not for a file object or bytes")

    def sources(self, source: Any) -> tuple[list[str], list[Contents]]:
        """The locations in a `Source`, and its buffers and file objects. One of the two lists is empty."""
        is_several = isinstance(source, Iterable) and not is_path(source) and not is_contents(source)
        members = list(source) if is_several else [source]
        contents = [member for member in members if is_contents(member)]
        if not contents:
            return [self.locate(member) for member in members], []
        if len(contents) < len(members):
            raise TypeError("a list has either paths, or file objects and bytes")
        self.check_has_no_filesystem()
        return [], contents

    def target(self, target: Target) -> str | StreamWriter:
        """What the native module writes one file to."""
        if is_path(target):
            location = self.locate(target)
            _native.check_extension(location)
            return location
        self.check_has_no_filesystem()
        return StreamWriter(target)

    def __reduce__(self) -> tuple[type[Storage], tuple[StorageOptions, Any]]:
        return Storage, (self.options, self.filesystem)
