"""What lets our threads call the user's file objects and filesystems: in turn, after a fork, and up to the exit."""

from __future__ import annotations

import atexit
import os
import threading
import weakref

from . import _native

_guard = threading.Lock()
_locks: weakref.WeakValueDictionary[int, threading.RLock] = weakref.WeakValueDictionary()


def lock_for(key: int) -> threading.RLock:
    """The lock of all who use the object with this `id`, such as two files that were opened from one object."""
    with _guard:
        return _locks.setdefault(key, threading.RLock())


def _start_afresh() -> None:
    """A forked child has none of the threads that held a lock."""
    global _guard
    _guard = threading.Lock()
    _locks.clear()
    _native.forget_callbacks()


class _LastAtExit:
    """`atexit` drops its functions once it has called them all, so the user's own can still read file objects."""

    def __call__(self) -> None:
        pass

    def __del__(self) -> None:
        _native.stop_callbacks()


atexit.register(_LastAtExit())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
