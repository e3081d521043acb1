"""A forked child has only the thread that forked, so a lock that another held would never open."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from weakref import WeakSet

_joining = threading.RLock()
_every_threads: WeakSet[threading.RLock] = WeakSet()
_taken: list[threading.RLock] = []


class _NoFork(threading.local):
    """A fork waits until every thread has left this block. Threads don't wait for each other."""

    def __init__(self) -> None:
        self._own = threading.RLock()
        with _joining:
            _every_threads.add(self._own)

    def __enter__(self) -> None:
        self._own.acquire()

    def __exit__(self, *_: object) -> None:
        self._own.release()


no_fork = _NoFork()


def _wait_for_every_thread() -> None:
    _joining.acquire()
    _taken[:] = [_joining, *_every_threads]
    for lock in _taken[1:]:
        lock.acquire()


def _let_them_go_on() -> None:
    for _ in range(len(_taken)):  # the last to open lets another fork begin
        _taken.pop().release()


def around_forks(before: Callable[[], object], after: Callable[[], object]) -> None:
    """What is registered last is done first."""
    if hasattr(os, "register_at_fork"):  # Windows can't fork
        os.register_at_fork(before=before, after_in_parent=after, after_in_child=after)


around_forks(_wait_for_every_thread, _let_them_go_on)
