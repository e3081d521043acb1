"""Serve a flow's requests: from ordinary code with threads, or from async code with tasks."""

import asyncio
import inspect
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import aclosing, closing, suppress
from contextvars import Context, copy_context
from functools import partial
from itertools import islice
from typing import Any

from lag_router._calls import HungCalls, awaited, off_loop, side_by_side, within
from lag_router._errors import raise_if_control_flow
from lag_router._reasoning.answer import Event
from lag_router._reasoning.services import (
    Call,
    CallTimeoutError,
    Flow,
    Inside,
    Request,
    Together,
    Write,
)

_MAX_ITEMS = 20_000  # read from an iterator that is not streamed to the user
_END = object()


class _Cursor:
    """A flow, paused at its current request. That is None once it has returned its `result`."""

    def __init__(self, flow: Flow[Any]) -> None:
        self._flow = flow
        self.request: Request | None = None
        self.result: Any = None
        self.send(None)

    def send(self, result: Any) -> None:
        self._advance(self._flow.send, result)

    def throw(self, error: Exception) -> None:
        raise_if_control_flow(error)
        self._advance(self._flow.throw, error)

    def _advance(self, resume: Callable[[Any], Request], value: Any) -> None:
        try:
            self.request = resume(value)
        except StopIteration as stop:
            self.request, self.result = None, stop.value


class SyncDriver:
    """A lone call with no timeout runs inline."""

    def __init__(self) -> None:
        self._stopped = threading.Event()

    def events(self, flow: Flow[None]) -> Generator[Event, None, None]:
        try:
            cursor = _Cursor(flow)
            while (request := cursor.request) is not None:
                if isinstance(request, Event):
                    yield request
                    cursor.send(None)
                elif isinstance(request, Write):
                    yield from _write(*request)
                    cursor.send(None)
                else:
                    self._serve(cursor)
        finally:
            self._stopped.set()

    def finish(self, flow: Flow[Any]) -> Any:
        cursor = _Cursor(flow)
        while cursor.request is not None:
            self._serve(cursor)
        return cursor.result

    def _serve(self, cursor: _Cursor) -> None:
        if self._stopped.is_set():  # the caller has gone, and this is a step's own thread
            raise CancelledError
        try:
            match cursor.request:
                case Call() as call:
                    result = _in_time(call, partial(_call, call))
                case Inside(wrapper, flow):
                    result = wrapper(partial(self.finish, flow))
                case Together(flows):
                    result = side_by_side([partial(self.finish, flow) for flow in flows])
        except Exception as error:
            cursor.throw(error)
        else:
            cursor.send(result)


def _in_time(call: Call, work: Callable[[], Any], context: Context | None = None) -> Any:
    return within(call.timeout, work, call.hung, context, CallTimeoutError)


def _start(call: Call) -> Any:
    return awaited(call.function(*call.arguments), call.timeout, CallTimeoutError)


def _call(call: Call) -> Any:
    if not isinstance(result := _start(call), Iterator | AsyncIterator):
        return result
    with closing(_items(result, call.timeout)) as items:
        return list(islice(items, _MAX_ITEMS))


def _write(call: Call, text_of: Callable[[Any], str]) -> Generator[Event, None, None]:
    # One context throughout, since a streaming client may set variables and reset them later.
    in_time = partial(_in_time, call, context=copy_context())
    items = _items(in_time(partial(_start, call)), call.timeout)
    try:
        while (item := in_time(partial(next, items, _END))) is not _END:
            if piece := text_of(item):
                yield Event("token", piece)
    finally:
        with suppress(ValueError):  # it is still running, on a thread that timed out
            items.close()


def _items(reply: Any, timeout: float | None) -> Generator[Any, None, None]:
    if isinstance(reply, Iterator):
        yield from reply
    elif isinstance(reply, AsyncIterator):
        while (item := awaited(anext(reply, _END), timeout, CallTimeoutError)) is not _END:
            yield item
    else:
        yield reply


async def async_events(flow: Flow[None]) -> AsyncGenerator[Event, None]:
    """Sync functions run on threads, off the event loop."""
    cursor = _Cursor(flow)
    while (request := cursor.request) is not None:
        if isinstance(request, Event):
            yield request
            cursor.send(None)
        elif isinstance(request, Write):
            call = request.call
            reply = await _awithin(call.timeout, _astart(call))
            async with aclosing(_aitems(reply, call.hung)) as items:
                while (item := await _awithin(call.timeout, anext(items, _END))) is not _END:
                    if piece := request.text_of(item):
                        yield Event("token", piece)
            cursor.send(None)
        else:
            await _aserve(cursor)


async def _afinish(flow: Flow[Any]) -> Any:
    cursor = _Cursor(flow)
    while cursor.request is not None:
        await _aserve(cursor)
    return cursor.result


async def _aserve(cursor: _Cursor) -> None:
    try:
        match cursor.request:
            case Call() as call:
                result = await _awithin(call.timeout, _acall(call))
            case Inside(wrapper, flow):
                result = await wrapper(partial(_afinish, flow))
            case Together(flows):
                tasks = [asyncio.create_task(_afinish(flow)) for flow in flows]
                try:
                    result = await asyncio.gather(*tasks)
                finally:
                    for task in tasks:
                        task.cancel()
    except Exception as error:
        cursor.throw(error)
    else:
        cursor.send(result)


async def _awithin(seconds: float | None, work: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except TimeoutError:
        if limit.expired():
            raise CallTimeoutError(seconds) from None
        raise


async def _astart(call: Call) -> Any:
    work = partial(call.function, *call.arguments)
    is_async = inspect.iscoroutinefunction(work) or inspect.isasyncgenfunction(work)
    result = work() if is_async else await off_loop(work, hung=call.hung)
    return await result if inspect.isawaitable(result) else result


async def _acall(call: Call) -> Any:
    if not isinstance(result := await _astart(call), Iterator | AsyncIterator):
        return result
    items: list[Any] = []
    async with aclosing(_aitems(result, call.hung)) as source:
        while len(items) < _MAX_ITEMS and (item := await anext(source, _END)) is not _END:
            items.append(item)
    return items


async def _aitems(reply: Any, hung: HungCalls | None) -> AsyncGenerator[Any, None]:
    if isinstance(reply, Iterator):
        pull = partial(off_loop, partial(next, reply, _END), copy_context(), hung)
        while (item := await pull()) is not _END:
            yield item
    elif isinstance(reply, AsyncIterator):
        try:
            async for item in reply:
                yield item
        finally:
            if isinstance(reply, AsyncGenerator):
                await reply.aclose()
    else:
        yield reply
