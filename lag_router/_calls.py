"""Calling the user's functions: threads, timeouts, side by side, and the cache.

The threads are daemons. An executor joins its own at exit, so one hung call would hold the process.
"""

import asyncio
import hashlib
import inspect
import math
import os
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator, MutableMapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from time import monotonic
from typing import Any, TypeVar

from lag_router._errors import needs_extra
from lag_router._forks import no_fork

T = TypeVar("T")
Late = Callable[[float | None], Exception]  # makes the error for a call that took too long

# A call that times out keeps its thread, so a function that hangs could otherwise use them all up.
_MAX_HUNG_CALLS = 256


class OverloadedError(RuntimeError):
    def __init__(self) -> None:
        super().__init__("Too many earlier calls have timed out, and still not returned.")


class HungCalls:
    """One function's calls that were given up on and have not returned. It caps them."""

    def __init__(self) -> None:
        # By process, since a forked child has none of its parent's threads.
        self._left: defaultdict[int, set[Future[Any]]] = defaultdict(set)

    @contextmanager
    def watching(self, work: Callable[[], T], context: Context | None) -> Iterator[Future[T]]:
        if len(left := self._left[os.getpid()]) >= _MAX_HUNG_CALLS:
            raise OverloadedError
        future = on_thread(work, context)
        try:
            yield future
        finally:
            left.add(future)
            future.add_done_callback(left.discard)


def on_thread(work: Callable[[], T], context: Context | None = None) -> Future[T]:
    """Start `work` with the caller's context variables, which carry a trace's parent run."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    inside = copy_context() if context is None else context

    def run() -> None:
        try:
            future.set_result(inside.run(work))  # it is left first, since the caller may reuse it
        except StopIteration as error:  # asyncio refuses to deliver this one, and would hang
            future.set_exception(RuntimeError(f"A call raised {error!r}."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="lag-router", daemon=True).start()
    return future


async def off_loop(
    work: Callable[[], T], context: Context | None = None, hung: HungCalls | None = None
) -> T:
    """Run sync code from async code. What it awaits comes back to the caller's loop.

    The loop's own executor would not do: once full, it could not serve those awaits.
    """
    context = copy_context() if context is None else context
    context.run(_callers_loop.set, asyncio.get_running_loop())
    with (hung or HungCalls()).watching(work, context) as future:
        return await asyncio.wrap_future(future)


def on_loop(awaitable: Awaitable[T]) -> Future[T]:
    """Await from sync code. One loop serves every call, as async clients bind to their first."""

    depth, loop = _depth.get(), _callers_loop.get()

    async def run() -> T:
        _depth.set(depth + 1)
        _callers_loop.set(None)
        return await awaitable

    if loop is None or not loop.is_running():
        with no_fork, _starting:
            loop = _loop_of(os.getpid(), depth)
    return asyncio.run_coroutine_threadsafe(run(), loop)


def _late(seconds: float | None) -> Exception:
    return TimeoutError(f"No reply within {seconds} s.")


def within(
    timeout: float | None,
    work: Callable[[], T],
    hung: HungCalls | None,
    context: Context | None = None,
    late: Late = _late,
) -> T:
    """With no timeout, `work` runs inline. Past one, it is left to itself."""
    if timeout is None:
        return work()
    if timeout <= 0:
        raise late(0)
    with (hung or HungCalls()).watching(work, context) as future:
        return _result(future, timeout, late)


@contextmanager
def deadline(seconds: float | None, messages: int = 1) -> Iterator[None]:
    """Allow each of so many messages `seconds`, for all the waits that ask for `time_left`."""
    token = _deadline.set((seconds, monotonic() + seconds * messages) if seconds else None)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_left(timeout: float | None = None) -> float | None:
    """A wait's own timeout, unless the deadline comes sooner."""
    if (limit := _deadline.get()) is None:
        return timeout
    each, end = limit
    return max(min(timeout or math.inf, each, end - monotonic()), 0)


def awaited(result: Any, timeout: float | None = None, late: Late = _late) -> Any:
    """What a function returned, or if it was async, what that comes to."""
    return _result(on_loop(result), timeout, late) if inspect.isawaitable(result) else result


def _result(future: Future[T], timeout: float | None, late: Late = _late) -> T:
    try:
        if not wait([future], timeout).done:
            raise late(timeout)
        return future.result()
    finally:
        future.cancel()


def side_by_side(works: Sequence[Callable[[], T]], at_most: int | None = None) -> list[T]:
    """The results, in order. An error is raised at once, and a lone piece of work runs inline."""
    if len(works) < 2:
        return [work() for work in works]
    results, size = [], at_most or len(works)
    for start in range(0, len(works), size):
        futures = [on_thread(work) for work in works[start : start + size]]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        results += [future.result() for future in futures]
    return results


class Cache:
    """Each provider's results, under a digest of all that it was given. It holds no text."""

    def __init__(self, size: int, ttl: float) -> None:
        with needs_extra("production", "cachetools"):
            from cachetools import TTLCache
        self._results: MutableMapping[Hashable, Any] = TTLCache(size, ttl)
        self._lock = threading.Lock()

    def recall(self, provider: Hashable, given: object) -> Any:
        key = provider, _digest(given)
        with no_fork, self._lock:
            return self._results.get(key)

    def keep(self, provider: Hashable, given: object, result: object) -> None:
        key = provider, _digest(given)
        with no_fork, self._lock:
            self._results[key] = result


def _digest(given: object) -> bytes:
    return hashlib.sha256(repr(given).encode()).digest()


_starting = threading.Lock()
_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)
# A coroutine that calls a sync Pipeline blocks its own loop, so that Pipeline needs another.
_depth = ContextVar("depth", default=0)
_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


@cache
def _loop_of(_process: int, _nesting: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="lag-router-loop", daemon=True).start()
    return loop
