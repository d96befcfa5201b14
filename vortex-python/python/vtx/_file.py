"""One open file."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ._display import Display
from ._frames import FrameSource
from ._native import File as NativeFile
from ._native import display_name
from ._storage import Path, Storage, StorageOptions
from ._streams import Contents, contents_of, is_contents


@dataclass(frozen=True)
class _Fingerprint:
    """What tells a file from one that has taken its place."""

    rows: int
    names: list[str]
    metadata: dict[str, str]
    version: str | None


class File(FrameSource):
    """An open file. Threads may share it, and it pickles as its path and options. Unpickling raises if it was replaced.

    >>> vtx.open("flights.vortex").take([7, 0, 7])
    """

    _native: NativeFile

    path: str | None
    """The path or URL, with any password or signature that it has. A file object or bytes have none."""

    def __init__(
        self, path: Path | Contents, *, storage_options: StorageOptions = None, filesystem: Any = None
    ) -> None:
        storage = Storage(storage_options, filesystem)
        if is_contents(path):
            storage.check_has_no_filesystem()
            self._adopt(NativeFile.of_contents(contents_of(path)), None, storage)
        else:
            location = storage.locate(path)
            self._adopt(NativeFile(location, storage.native), location, storage)

    @classmethod
    def _if_one(cls, source: Path, storage: Storage) -> File | None:
        """The file that `source` is, or None if it has to be opened as a dataset."""
        location = storage.locate(source)
        native = NativeFile.if_one(location, storage.native)
        if native is None:
            return None
        file = cls.__new__(cls)
        file._adopt(native, location, storage)
        return file

    def _adopt(self, native: NativeFile, location: str | None, storage: Storage) -> None:
        self._native = native
        self._storage = storage
        self.path = None
        if location is not None:
            location = location if "://" in location or os.path.isabs(location) else os.path.abspath(location)
            self.path = storage.path_of(location)

    @property
    def metadata(self) -> dict[str, str]:
        """The pairs that the writer was given."""
        return self._native.metadata

    def verify(self) -> bool:
        """Checks the whole file, and raises if it is damaged. False means that it has no checksums to check."""
        return self._native.verify()

    def __len__(self) -> int:
        return self._native.rows

    def __reduce__(self) -> tuple[Callable[[str], File], tuple[str], _Fingerprint]:
        if self.path is None:
            raise TypeError("a file that was opened from a file object or from bytes cannot be pickled")
        reopen = partial(File, storage_options=self._storage.options, filesystem=self._storage.filesystem)
        return reopen, (self.path,), self._fingerprint()

    def __setstate__(self, pickled: _Fingerprint) -> None:
        if self._fingerprint() != pickled:
            raise OSError(f"{display_name(str(self.path))} was replaced after it was opened; open it again")

    def _fingerprint(self) -> _Fingerprint:
        return _Fingerprint(len(self), self.schema.names, self.metadata, self._native.version)

    def _display(self) -> Display:
        return Display("vtx.File", self._native, self.schema, metadata=self.metadata)
