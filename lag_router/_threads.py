"""Daemon threads. An executor joins its own at exit, so one hung call would hold the process."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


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


def within(timeout: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, sync or async, from sync code. Past the timeout it is left to itself."""

    def call() -> Any:
        return awaited(function(*arguments), timeout)

    return call() if timeout is None else _result(on_thread(call), timeout)


def awaited(result: Any, timeout: float | None = None) -> Any:
    """What a function returned, or if it was async, what that comes to."""
    return _result(on_loop(result), timeout) if inspect.isawaitable(result) else result


def _result(future: Future[T], timeout: float | None) -> T:
    if not wait([future], timeout).done:
        future.cancel()
        raise TimeoutError(f"No reply within {timeout} s.")
    return future.result()


_starting = threading.Lock()
# A coroutine that calls a sync Pipeline blocks its own loop, so that Pipeline needs another.
_depth = ContextVar("depth", default=0)
_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


@cache
def _loop_of(_process: int, _nesting: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="lag-router-loop", daemon=True).start()
    return loop
