"""Bytes in memory and binary file objects, in place of a path. The objects stay the caller's, and are never closed."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from . import _native
from ._callbacks import lock_for

_BYTES_PER_READ = 16 << 20
_BUFFERS = (bytes, bytearray, memoryview, pa.Buffer)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Contents: TypeAlias = bytes | bytearray | memoryview | pa.Buffer | Readable


def is_path(source: object) -> bool:
    # Some file objects, such as fsspec's local ones, pass for paths too.
    return isinstance(source, str) or (isinstance(source, os.PathLike) and not hasattr(source, "closed"))


def is_contents(source: object) -> bool:
    return not is_path(source) and (isinstance(source, _BUFFERS) or hasattr(source, "read"))


def name_of(source: object) -> str:
    """What messages call it."""
    if isinstance(source, _BUFFERS):
        return "the bytes"
    name = getattr(source, "name", None)
    return _native.display_name(name) if isinstance(name, str) and name else "the file object"


def _check_allows(file: Any, method: str, ability: str) -> None:
    if not hasattr(file, method):
        raise TypeError(f"expected a path or a binary file object with {method}(), not {type(file).__name__}")
    if getattr(file, "closed", False):
        raise ValueError(f"{name_of(file)} is closed")
    if isinstance(file, io.TextIOBase) or isinstance(getattr(file, "encoding", None), str):
        raise TypeError(f"{name_of(file)} is in text mode; a file object has to be opened in binary mode")
    # A subclass of `IOBase` that never says what it can do answers no to everything. Python's own mean it.
    is_own_answer = getattr(type(file), ability, None) is not getattr(io.IOBase, ability)
    has_said = is_own_answer or type(file) in (io.BufferedReader, io.BufferedWriter)
    if has_said and hasattr(file, ability) and not getattr(file, ability)():
        raise io.UnsupportedOperation(f"{name_of(file)} is not {ability}")


def _checked_piece(piece: object, file: object) -> bytes:
    """What a call of `read` has returned."""
    if piece is None:
        raise BlockingIOError(f"{name_of(file)} has no bytes ready; it has to be one that blocks")
    if not isinstance(piece, _BUFFERS):
        raise TypeError(f"{name_of(file)} gave {type(piece).__name__}; a file object has to be opened in binary mode")
    return bytes(piece)


def _is_plain_file(file: Any) -> bool:
    """Whether its descriptor has just its bytes. That of a compressed or otherwise wrapped file does not."""
    raw = file.raw if type(file) is io.BufferedReader else file
    return hasattr(os, "pread") and type(raw) is io.FileIO and stat.S_ISREG(os.fstat(raw.fileno()).st_mode)


class _RangeReader:
    """Reads ranges of a seekable file object, for any thread."""

    def __init__(self, file: Any) -> None:
        _check_allows(file, "read", "readable")
        _check_allows(file, "seek", "seekable")
        self._file = file
        self._is_plain = _is_plain_file(file)
        with lock_for(id(file)):
            position = file.tell()
            file.seek(0, os.SEEK_END)
            self.size: int = file.tell()
            file.seek(position)

    def read(self, start: int, length: int) -> bytes:
        file = self._file
        # These need no turns, and do not move the position that forked processes share.
        if self._is_plain:
            return self._gather(length, lambda done: os.pread(file.fileno(), length - done, start + done))
        with lock_for(id(file)):
            file.seek(start)
            return self._gather(length, lambda done: file.read(length - done))

    def _gather(self, length: int, read_after: Callable[[int], object]) -> bytes:
        """A read may give fewer bytes than it is asked for."""
        pieces = []
        done = 0
        while done < length:
            piece = _checked_piece(read_after(done), self._file)
            if not piece:
                raise OSError(f"{name_of(self._file)} ends before the {self.size:,} bytes that it had when opened")
            pieces.append(piece)
            done += len(piece)
        return b"".join(pieces)


def _unchanging(data: Any) -> pa.Buffer:
    """The bytes of `data`, which are copied if their owner could change them."""
    if isinstance(data, pa.Buffer) and not data.is_cpu:
        raise TypeError("the buffer is not in main memory")
    view = memoryview(data)
    is_fixed = view.readonly and memoryview(view.obj).readonly
    return pa.py_buffer(view if is_fixed and view.c_contiguous else view.tobytes())


def contents_of(source: object) -> _native.Contents:
    """All of a buffer or a file object, wherever its position is."""
    if isinstance(source, _BUFFERS):
        return _native.Contents.of_buffer(_unchanging(source), name_of(source))
    reader = _RangeReader(source)
    return _native.Contents.of_reader(reader.read, reader.size, name_of(source))


def rest_of(source: Any) -> bytes:
    """All of a buffer, or a file object from its position on. That need not be seekable."""
    if isinstance(source, _BUFFERS):
        return bytes(source)
    _check_allows(source, "read", "readable")
    return b"".join(iter(lambda: _checked_piece(source.read(_BYTES_PER_READ), source), b""))


class StreamWriter:
    """Writes to a file object from its position on, and never seeks."""

    def __init__(self, file: Any) -> None:
        _check_allows(file, "write", "writable")
        self._file = file
        self.name = name_of(file)

    def write(self, data: bytes) -> None:
        """A write may take fewer bytes than it is given."""
        while data:
            taken = self._file.write(data)
            # Only for a raw stream does None mean that it took nothing. Many objects just return no count.
            if taken is None and not isinstance(self._file, io.RawIOBase):
                return
            if not taken:
                raise BlockingIOError(f"{self.name} takes no more bytes; it has to be one that blocks")
            data = data[taken:]

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()
