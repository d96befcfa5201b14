"""The threads and the memory that all calls share."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from types import EllipsisType

from . import _native
from ._arguments import explains_keywords


@dataclass(frozen=True)
class Settings:
    """What is in force. `vtx.configure` says what each one means."""

    threads: int
    cache_bytes: int
    memory_limit: int | None


def settings() -> Settings:
    """The threads, the cache and the memory limit of this process."""
    return Settings(*_native.settings())


@explains_keywords
def configure(
    *,
    threads: int | EllipsisType = ...,
    cache_bytes: int | str | EllipsisType = ...,
    memory_limit: int | str | None | EllipsisType = ...,
) -> None:
    """Changes the settings that are given, for the scans and writes that start from now on.

    >>> vtx.configure(threads=4, memory_limit="2GB")

    `threads` work on one call, the caller's included. The cache keeps footers, and what takes and object stores gave.
    `memory_limit` bounds the memory that all calls together work in, but not the results that they have handed over;
    `None` lifts it. A size is a number of bytes, or text such as `"500MB"` or `"2GiB"`.
    """
    given = {"threads": threads, "cache_bytes": cache_bytes, "memory_limit": memory_limit}
    if memory_limit is None:
        del given["memory_limit"]
    changes = [(name, _as_text(name, value)) for name, value in given.items() if value is not ...]
    _native.configure(changes, lift_memory_limit=memory_limit is None)


def _as_text(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise TypeError(f"{name} is a number, not {value!r}")
    return str(value)
