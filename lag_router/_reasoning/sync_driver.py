"""Serves the loop's requests from ordinary code. A lone call with no timeout runs inline."""

import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from contextlib import closing, suppress
from contextvars import Context, copy_context
from functools import partial
from itertools import islice
from typing import Any

from lag_router._calls import on_loop, on_thread
from lag_router._reasoning.answer import Event
from lag_router._reasoning.replies import as_text
from lag_router._reasoning.requests import (
    MAX_ITEMS,
    Call,
    CallTimeoutError,
    Cursor,
    Flow,
    Request,
    Services,
    Span,
    Together,
    Write,
)

_END = object()


class SyncDriver:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._stopped = threading.Event()

    def events(self, flow: Flow[None]) -> Generator[Event, None, None]:
        try:
            cursor = Cursor(flow)
            while (request := cursor.request) is not None:
                if isinstance(request, Event):
                    yield request
                    cursor.send(None)
                elif isinstance(request, Write):
                    cursor.send((yield from self._write(request)))
                else:
                    self._serve(cursor, request)
        finally:
            self._stopped.set()

    def finish(self, flow: Flow[Any]) -> Any:
        cursor = Cursor(flow)
        while cursor.request is not None:
            self._serve(cursor, cursor.request)
        return cursor.result

    def _serve(self, cursor: Cursor, request: Request) -> None:
        if self._stopped.is_set():  # the caller has gone, and this is a step's own thread
            raise CancelledError
        try:
            result = self._result_of(request)
        except Exception as error:
            cursor.throw(error)
        else:
            cursor.send(result)

    def _result_of(self, request: Request) -> Any:
        match request:
            case Call(timeout=timeout):
                return _within(timeout, partial(self._call, request))
            case Span(question, flow):
                return self._services["span"](question, partial(self.finish, flow))
            case Together([flow]):
                return [self.finish(flow)]
            case Together(flows):
                futures = [on_thread(partial(self.finish, flow)) for flow in flows]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()  # raise now, rather than after the others have ended
                return [future.result() for future in futures]
        raise AssertionError(f"Only the outermost flow may yield {request}.")

    def _call(self, call: Call) -> Any:
        result = _awaited(self._services[call.service](*call.arguments), call.timeout)
        if not isinstance(result, Iterator | AsyncIterator):
            return result
        with closing(_items(result, call.timeout)) as items:
            return list(islice(items, MAX_ITEMS))

    def _write(self, write: Write) -> Generator[Event, None, str]:
        context = copy_context()  # a streaming client may set variables and reset them later
        start = partial(self._services["llm"], write.messages)
        reply = _within(write.timeout, lambda: _awaited(start(), write.timeout), context)
        streams = isinstance(reply, Iterator | AsyncIterator)
        items = _items(reply if streams else iter([reply]), write.timeout)
        pieces = []
        try:
            while (item := _within(write.timeout, partial(next, items, _END), context)) is not _END:
                if piece := as_text(item):
                    pieces.append(piece)
                    yield Event("token", piece)
        finally:
            with suppress(ValueError):  # it is still running, on a thread that timed out
                items.close()
        return "".join(pieces)


def _within(timeout: float | None, work: Callable[[], Any], context: Context | None = None) -> Any:
    return work() if timeout is None else _wait_for(on_thread(work, context), timeout)


def _awaited(result: Awaitable[Any] | Any, timeout: float | None) -> Any:
    return _wait_for(on_loop(result), timeout) if inspect.isawaitable(result) else result


def _wait_for(future: Future[Any], timeout: float | None) -> Any:
    try:
        if not wait([future], timeout).done:
            raise CallTimeoutError(timeout)
        return future.result()
    finally:
        future.cancel()


def _items(
    source: Iterator[Any] | AsyncIterator[Any], timeout: float | None
) -> Generator[Any, None, None]:
    if isinstance(source, Iterator):
        yield from source
        return
    while (item := _awaited(anext(source, _END), timeout)) is not _END:
        yield item
