"""One open file."""

from __future__ import annotations

import os

from . import _native
from ._table import Table


class File(Table):
    """An open file. Threads may share it, and it pickles as its path.

    >>> vtx.open("flights.vortex").take([7, 0, 7])
    """

    _native: _native.File

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = os.fspath(path)
        self._adopt(_native.File(path), path)

    @classmethod
    def _if_one(cls, source: str | os.PathLike[str]) -> File | None:
        """The file that `source` is, or None if it has to be opened as a dataset."""
        path = os.fspath(source)
        native = _native.File.if_one(path)
        if native is None:
            return None
        file = cls.__new__(cls)
        file._adopt(native, path)
        return file

    def _adopt(self, native: _native.File, path: str) -> None:
        self._native = native
        self.path = path if "://" in path or os.path.isabs(path) else os.path.abspath(path)

    @property
    def metadata(self) -> dict[str, str]:
        """The pairs that the writer was given."""
        return self._native.metadata

    def verify(self) -> bool:
        """Checks the whole file, and raises if it is damaged. False means that it has no checksums to check."""
        return self._native.verify()

    def __len__(self) -> int:
        return self._native.rows

    def __reduce__(self) -> tuple[type[File], tuple[str]]:
        return File, (self.path,)

    def __repr__(self) -> str:
        return f"<vtx.File {self.path!r}: {self._describe()}>"
