"""Calling the user's functions: threads, timeouts, side by side, and the cache.

The threads are daemons. An executor joins its own at exit, so one hung call would hold the process.
"""

import asyncio
import hashlib
import inspect
import os
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, MutableMapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from lag_router._errors import needs_extra

T = TypeVar("T")
Late = Callable[[float | None], Exception]  # makes the error for a call that took too long

# A call that times out keeps its thread, so a provider that hangs could otherwise use them all up.
_MAX_HUNG_CALLS = 256


class OverloadedError(RuntimeError):
    """Too many calls to one provider have timed out, and still not returned."""


def on_thread(work: Callable[[], T], context: Context | None = None) -> Future[T]:
    """Start `work` with the caller's context variables, which carry a trace's parent run."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # asyncio refuses to deliver this one, and would hang
            future.set_exception(RuntimeError(f"A call raised {error!r}."))
        except BaseException as error:
            future.set_exception(error)

    context = copy_context() if context is None else context
    threading.Thread(target=context.run, args=(run,), name="lag-router", daemon=True).start()
    return future


async def off_loop(work: Callable[[], T]) -> T:
    """Run sync code from async code. What it awaits comes back to the caller's loop.

    The loop's own executor would not do: once full, it could not serve those awaits.
    """
    context = copy_context()
    context.run(_callers_loop.set, asyncio.get_running_loop())
    return await asyncio.wrap_future(on_thread(work, context))


def on_loop(awaitable: Awaitable[T]) -> Future[T]:
    """Await from sync code. One loop serves every call, as async clients bind to their first."""

    depth, loop = _depth.get(), _callers_loop.get()

    async def run() -> T:
        _depth.set(depth + 1)
        _callers_loop.set(None)
        return await awaitable

    if loop is None or not loop.is_running():
        with _starting:
            loop = _loop_of(os.getpid(), depth)
    return asyncio.run_coroutine_threadsafe(run(), loop)


def _late(seconds: float | None) -> Exception:
    return TimeoutError(f"No reply within {seconds} s.")


def within(
    timeout: float | None, work: Callable[[], T], context: Context | None = None, late: Late = _late
) -> T:
    """With no timeout, `work` runs inline. Past one, it is left to itself."""
    return work() if timeout is None else _result(on_thread(work, context), timeout, late)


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


class HungCalls:
    """Counts each provider's calls that have timed out and not returned, and caps them."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def within(self, timeout: float, work: Callable[[], T], provider: Hashable) -> T:
        if self._counts[provider] >= _MAX_HUNG_CALLS:
            raise OverloadedError
        future = on_thread(work)
        try:
            return _result(future, timeout)
        finally:
            if not future.done():
                self._count(provider, 1)
                future.add_done_callback(lambda _: self._count(provider, -1))

    def _count(self, provider: Hashable, change: int) -> None:
        with self._lock:
            self._counts[provider] += change


class Cache:
    """Each provider's results, under a digest of all that it was given. It holds no text."""

    def __init__(self, size: int, ttl: float) -> None:
        with needs_extra("production", "cachetools"):
            from cachetools import TTLCache
        self._results: MutableMapping[Hashable, Any] = TTLCache(size, ttl)
        self._lock = threading.Lock()

    def recall(self, provider: Hashable, given: object) -> Any:
        key = provider, _digest(given)
        with self._lock:
            return self._results.get(key)

    def keep(self, provider: Hashable, given: object, result: object) -> None:
        key = provider, _digest(given)
        with self._lock:
            self._results[key] = result


def _digest(given: object) -> bytes:
    return hashlib.sha256(repr(given).encode()).digest()


_starting = threading.Lock()
# A coroutine that calls a sync Pipeline blocks its own loop, so that Pipeline needs another.
_depth = ContextVar("depth", default=0)
_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


@cache
def _loop_of(_process: int, _nesting: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="lag-router-loop", daemon=True).start()
    return loop
