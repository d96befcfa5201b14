"""What `filesystem=` stands for: a place that we reach by ourselves, or the few calls that make it a store."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import sys
import uuid
from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any

import pyarrow.fs as pafs

from ._callbacks import lock_for

# The size of a file, and when it was written in seconds since 1970, or 0.
Status = tuple[int, int]

# Under these protocols, `pipe_file(mode="create")` is one step. Elsewhere it looks first, and then writes.
_OBJECT_STORES = frozenset({"memory", "s3", "gs", "abfs"})
# What fsspec's filesystems call the time of a file.
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "created")
# With any of these, only pyarrow's own client does what its `S3FileSystem` is told to.
_SPECIAL_S3_SETTINGS = ("role_arn", "default_metadata", "force_virtual_addressing", "tls_ca_file_path")


def _is_of_fsspec(filesystem: object, module: str, name: str) -> bool:
    """Whether it is of just this class. Without importing fsspec, which is optional."""
    return type(filesystem) is getattr(sys.modules.get(f"fsspec.implementations.{module}"), name, None)


class Mount:
    """Turns the paths of a filesystem into the paths and URLs that the native module takes, and back."""

    def __init__(self, filesystem: Any) -> None:
        self._folder = ""
        self._filesystem = self._unwrapped(filesystem)
        self.options: dict[str, object] = {}
        self.files: Files | None = None
        self._scheme = ""
        if type(self._filesystem) is pafs.LocalFileSystem or _is_of_fsspec(
            self._filesystem, "local", "LocalFileSystem"
        ):
            self._folder = self._folder and os.path.abspath(self._folder)
        elif (options := _options_of_s3(self._filesystem)) is not None:
            self._scheme = "s3://"
            self.options = options
        else:
            self._scheme = "fs://"
            self.files = Files(self._filesystem)

    def _unwrapped(self, filesystem: Any) -> Any:
        """The filesystem beneath those that only wrap it, or stand for a folder of it."""
        while True:
            if isinstance(filesystem, pafs.PyFileSystem) and type(filesystem.handler) is pafs.FSSpecHandler:
                filesystem = filesystem.handler.fs
            elif isinstance(filesystem, pafs.SubTreeFileSystem):
                self._folder = posixpath.join(filesystem.base_path, self._folder.lstrip("/"))
                filesystem = filesystem.base_fs
            elif _is_of_fsspec(filesystem, "dirfs", "DirFileSystem"):
                self._folder = posixpath.join(filesystem.path, self._folder.lstrip("/"))
                filesystem = filesystem.fs
            else:
                return filesystem

    def locate(self, path: str) -> str:
        if self._folder:
            if ".." in path.replace(os.sep, "/").split("/"):
                raise ValueError("a path in a filesystem that stands for a folder cannot have '..' in it")
            path = posixpath.join(self._folder, path.lstrip("/"))
        if hasattr(self._filesystem, "_strip_protocol"):
            path = self._filesystem._strip_protocol(path)
        if "://" in path:
            raise ValueError("with a filesystem, give a path in it; a URL, a web one too, needs no filesystem")
        is_relative = self._scheme == "fs://" and not path.startswith("/")
        return self._scheme + ("./" if is_relative else "") + path

    def path_of(self, location: str) -> str:
        path = location.removeprefix("fs://./").removeprefix(self._scheme)
        if not self._folder:
            return path
        # fsspec's memory puts a slash before a folder that has none.
        return path.lstrip("/").removeprefix(self._folder.strip("/")).lstrip("/")


def _options_of_s3(filesystem: object) -> dict[str, object] | None:
    """The storage options that do what pyarrow's `S3FileSystem` does. Unlike it, our client can change a dataset."""
    if type(filesystem).__name__ != "S3FileSystem" or not isinstance(filesystem, pafs.FileSystem):
        return None
    # Its pickle is the only place that has its settings. It has no credentials but those that it was given.
    [settings] = filesystem.__reduce__()[1]
    if any(settings.get(name) for name in _SPECIAL_S3_SETTINGS) or settings["proxy_options"]["host"]:
        return None
    options = {name: settings[name] for name in ("region", "session_token")}
    options |= {"key": settings["access_key"], "secret": settings["secret_key"], "anon": settings["anonymous"]}
    if endpoint := settings["endpoint_override"]:
        options["endpoint"] = endpoint if "://" in endpoint else f"{settings['scheme']}://{endpoint}"
    for theirs, ours in [("request_timeout", "timeout"), ("connect_timeout", "connect_timeout")]:
        if settings[theirs] > 0:
            options[ours] = f"{settings[theirs] * 1000:.0f}ms"
    return {name: value for name, value in options.items() if value}


def _has_own(filesystem: Any, method: str) -> bool:
    """Whether a filesystem of fsspec's does more about this than their base class."""
    return getattr(type(filesystem), method) is not getattr(sys.modules["fsspec"].AbstractFileSystem, method)


class _FsspecHandler(pafs.FSSpecHandler):
    @staticmethod
    def _create_file_info(path: str, info: dict[str, Any]) -> pafs.FileInfo:
        """pyarrow knows only one name for a file's time, without which a replaced file could go unnoticed."""
        times = (info.get(key) for key in _TIME_KEYS)
        time = next((time for time in times if isinstance(time, datetime | float | int)), None)
        return pafs.FSSpecHandler._create_file_info(path, info | {"mtime": time})

    # fsspec's `rm`, `copy` and `mv` take a path for a pattern, by which `a[1].vortex` would mean `a1.vortex`.

    def delete_file(self, path: str) -> None:
        if not self.fs.exists(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        self.fs.rm_file(path)

    def copy_file(self, source: str, target: str) -> None:
        self.fs.cp_file(source, target)

    def move(self, source: str, target: str) -> None:
        # A filesystem that has an `mv` of its own renames just that file.
        if _has_own(self.fs, "mv"):
            self.fs.mv(source, target)
        else:
            self.copy_file(source, target)
            self.delete_file(source)


def _status(info: pafs.FileInfo) -> Status:
    if info.size is None:
        raise OSError(f"{info.path}: the filesystem does not tell its size")
    return info.size, max(info.mtime_ns or 0, 0) // 1_000_000_000


class Files:
    """The calls that `src/filesystem.rs` makes, from many threads."""

    def __init__(self, filesystem: Any) -> None:
        self._fsspec: Any = None
        self._keeps_what_is_there = False
        if isinstance(filesystem, pafs.FileSystem):
            self._arrow = filesystem
        elif "fsspec" in sys.modules and isinstance(filesystem, sys.modules["fsspec"].AbstractFileSystem):
            self._fsspec = filesystem
            self._arrow = pafs.PyFileSystem(_FsspecHandler(filesystem))
        else:
            raise TypeError(f"filesystem is one of pyarrow or of fsspec, not {type(filesystem).__name__}")

    def _turn(self) -> AbstractContextManager[object]:
        """fsspec's blocking filesystems have one connection or one archive, or share a store with their whole class."""
        if self._fsspec is None or self._fsspec.async_impl:
            return contextlib.nullcontext()
        return lock_for(id(type(self._fsspec)))

    def _forget_listing(self, path: str) -> None:
        if self._fsspec is not None:
            self._fsspec.invalidate_cache(path)

    def _info(self, path: str) -> pafs.FileInfo:
        with self._turn():
            self._forget_listing(path)
            return self._arrow.get_file_info(path)

    def stat(self, path: str) -> Status:
        info = self._info(path)
        if not info.is_file:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return _status(info)

    def read(self, path: str, start: int, length: int) -> bytes:
        with self._turn():
            # A file that fsspec opens reads megabytes ahead.
            if self._fsspec is not None:
                return bytes(self._fsspec.cat_file(path, start=start, end=start + length))
            with self._arrow.open_input_file(path) as file:
                return bytes(file.read_at(length, start))

    def list(self, folder: str) -> list[tuple[str, int, int]]:
        """The files at any depth, by their paths below `folder`."""
        with self._turn(), contextlib.suppress(NotADirectoryError):
            self._forget_listing(folder)
            found = self._arrow.get_file_info(pafs.FileSelector(folder, allow_not_found=True, recursive=True))
            start = len(folder.strip("/"))
            return [(info.path.strip("/")[start:].lstrip("/"), *_status(info)) for info in found if info.is_file]
        return []

    def delete(self, path: str) -> None:
        with self._turn():
            self._arrow.delete_file(path)

    def copy(self, source: str, target: str) -> None:
        with self._turn():
            self._arrow.copy_file(source, target)

    def _holds_objects(self) -> bool:
        """Whether a file appears only once it is closed, and can be created in one step."""
        protocols = getattr(self._fsspec, "protocol", ())
        return not _OBJECT_STORES.isdisjoint([protocols] if isinstance(protocols, str) else protocols)

    def _needs_draft(self, path: str) -> bool:
        if self._holds_objects():
            return bool(self._info(path).is_file)
        # An archive cannot rename its files, and nobody reads it while it is written.
        return self._fsspec is None or _has_own(self._fsspec, "mv") or _has_own(self._fsspec, "cp_file")

    def replace(self, path: str, pieces: Iterable[bytes]) -> bool:
        """The new file has a hidden name until it is whole, unless nobody could see it before or lose by it."""
        with self._turn():
            draft = path
            if self._needs_draft(path):
                draft = posixpath.join(posixpath.dirname(path), f".vtx-{uuid.uuid4().hex}")
            # Without `compression`, pyarrow would go by the extension.
            stream = self._arrow.open_output_stream(draft, compression=None)
            try:
                with stream:
                    for piece in pieces:
                        stream.write(piece)
                if draft != path:
                    self._arrow.move(draft, path)
            except BaseException:
                # The caller gets the error that matters.
                with contextlib.suppress(Exception):
                    self._arrow.delete_file(draft)
                raise
        return True

    def create(self, path: str, pieces: Iterable[bytes]) -> bool:
        """Makes a small file unless it is there, and says whether it did. Every change to a dataset rests on this."""
        if not self._holds_objects():
            raise self._refusal()
        data = b"".join(pieces)
        is_made = self._create(path, data)
        # Old releases and some servers overwrite in silence. A change's first file is its own, so we try that twice.
        if is_made and not self._keeps_what_is_there:
            if self._create(path, data):
                self.delete(path)
                raise self._refusal()
            self._keeps_what_is_there = True
        return is_made

    def _create(self, path: str, data: bytes) -> bool:
        with self._turn():
            try:
                self._fsspec.pipe_file(path, data, mode="create")
            except OSError as error:
                # Not every store's refusal becomes a FileExistsError.
                if isinstance(error, FileExistsError) or self._info(path).is_file:
                    return False
                raise
        return True

    def _refusal(self) -> NotImplementedError:
        name = type(self._arrow if self._fsspec is None else self._fsspec).__name__
        return NotImplementedError(
            f"a dataset cannot be changed through this {name}, which has no way to create a file only if it is absent; "
            "without one, a change is not all-or-nothing. Give a URL and storage_options, or write single files"
        )
