"""One open file."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ._display import Display
from ._frames import FrameSource
from ._native import File as NativeFile


@dataclass(frozen=True)
class _Fingerprint:
    """What tells a file from one that has taken its place."""

    rows: int
    names: list[str]
    metadata: dict[str, str]
    size_and_time: tuple[int, int] | None


def _size_and_time(path: str) -> tuple[int, int] | None:
    """The size of a local file, and when it was written. A URL has neither."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class File(FrameSource):
    """An open file. Threads may share it, and it pickles as its path. Unpickling raises if it was replaced.

    >>> vtx.open("flights.vortex").take([7, 0, 7])
    """

    _native: NativeFile

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = os.fspath(path)
        self._adopt(NativeFile(path), path)

    @classmethod
    def _if_one(cls, source: str | os.PathLike[str]) -> File | None:
        """The file that `source` is, or None if it has to be opened as a dataset."""
        path = os.fspath(source)
        native = NativeFile.if_one(path)
        if native is None:
            return None
        file = cls.__new__(cls)
        file._adopt(native, path)
        return file

    def _adopt(self, native: NativeFile, path: str) -> None:
        self._native = native
        self.path = path if "://" in path or os.path.isabs(path) else os.path.abspath(path)
        self._size_and_time = _size_and_time(self.path)

    @property
    def metadata(self) -> dict[str, str]:
        """The pairs that the writer was given."""
        return self._native.metadata

    def verify(self) -> bool:
        """Checks the whole file, and raises if it is damaged. False means that it has no checksums to check."""
        return self._native.verify()

    def __len__(self) -> int:
        return self._native.rows

    def __reduce__(self) -> tuple[type[File], tuple[str], _Fingerprint]:
        return File, (self.path,), self._fingerprint()

    def __setstate__(self, pickled: _Fingerprint) -> None:
        if self._fingerprint() != pickled:
            raise OSError(f"{self.path} was replaced after it was opened; open it again")

    def _fingerprint(self) -> _Fingerprint:
        return _Fingerprint(len(self), self.schema.names, self.metadata, self._size_and_time)

    def _display(self) -> Display:
        return Display("vtx.File", self._native, self.schema, metadata=self.metadata)
