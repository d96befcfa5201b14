"""Lets queries outlast the main thread, and the interpreter exit while Polars still has one of our readers.

Polars winds a reader up only after its query has returned, and never if the query waits for someone to take its next
batch. A thread of Polars that runs Python while the interpreter ends aborts the process, and one that waits hangs it.
"""

from __future__ import annotations

import atexit
import concurrent.futures.thread
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars._utils.threading

# A reader that is still open after this long belongs to a query that waits, and will not run again.
_MOST_SECONDS_TO_WAIT = 0.5
# After it has closed a reader, Polars still drops its objects. Nothing tells when that is over.
_SECONDS_TO_SETTLE = 0.02


class _OpenReaders:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers: set[int] = set()
        self._settled_at = 0.0

    def add(self, reader: object) -> None:
        with self._changed:
            self._readers.add(id(reader))

    def remove(self, reader: object) -> None:
        with self._changed:
            self._readers.discard(id(reader))
            self._settled_at = time.monotonic() + _SECONDS_TO_SETTLE
            self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._readers, _MOST_SECONDS_TO_WAIT)
        time.sleep(max(self._settled_at - time.monotonic(), 0))


open_readers = _OpenReaders()
atexit.register(open_readers.wait)


def do_not_wait_for_this_thread() -> None:
    """Polars takes our frames on a daemon thread of an executor, and Python joins even those when it exits.

    There is no public way to prevent that. In a Python without these private names, this does nothing.
    """
    executors = concurrent.futures.thread
    # An executor starts a thread and then lists it, both under this lock.
    with getattr(executors, "_global_shutdown_lock", contextlib.nullcontext()):
        getattr(executors, "_threads_queues", {}).pop(threading.current_thread(), None)


class LastingExecutor(ThreadPoolExecutor):
    """Python's executors refuse work once the main thread has returned. This one then does it on the calling thread."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        try:
            return super().submit(function, *args, **keywords)
        except RuntimeError as refusal:
            # It says "after interpreter shutdown" only until one of its threads has noticed, and then "after shutdown".
            if "cannot schedule new futures" not in str(refusal):
                raise
        done: Future[Any] = Future()
        done.set_result(function(*args, **keywords))
        return done


# Polars makes each call of a reader through an executor, so a query would fail midway when the main thread returns.
polars._utils.threading.ThreadPoolExecutor = LastingExecutor  # type: ignore[attr-defined]
