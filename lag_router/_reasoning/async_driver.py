"""Serves the loop's requests from async code. Sync services run on threads, off the event loop."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from lag_router._calls import off_loop, on_thread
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


class AsyncDriver:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def events(self, flow: Flow[None]) -> AsyncGenerator[Event, None]:
        cursor = Cursor(flow)
        while (request := cursor.request) is not None:
            if isinstance(request, Event):
                yield request
                cursor.send(None)
            elif isinstance(request, Write):
                pieces = []
                async with aclosing(self._write(request)) as written:
                    async for piece in written:
                        pieces.append(piece)
                        yield Event("token", piece)
                cursor.send("".join(pieces))
            else:
                await self._serve(cursor, request)

    async def _finish(self, flow: Flow[Any]) -> Any:
        cursor = Cursor(flow)
        while cursor.request is not None:
            await self._serve(cursor, cursor.request)
        return cursor.result

    async def _serve(self, cursor: Cursor, request: Request) -> None:
        try:
            result = await self._result_of(request)
        except Exception as error:
            cursor.throw(error)
        else:
            cursor.send(result)

    async def _result_of(self, request: Request) -> Any:
        match request:
            case Call(timeout=timeout):
                async with _within(timeout):
                    return await self._call(request)
            case Span(question, flow):
                return await self._services["span"](question, partial(self._finish, flow))
            case Together(flows):
                tasks = [asyncio.create_task(self._finish(flow)) for flow in flows]
                try:
                    return await asyncio.gather(*tasks)
                finally:
                    for task in tasks:
                        task.cancel()
        raise AssertionError(f"Only the outermost flow may yield {request}.")

    async def _call(self, call: Call) -> Any:
        result = await _invoke(self._services[call.service], *call.arguments)
        if not isinstance(result, Iterator | AsyncIterator):
            return result
        items: list[Any] = []
        async with aclosing(_items(result)) as source:
            while len(items) < MAX_ITEMS and (item := await anext(source, _END)) is not _END:
                items.append(item)
        return items

    async def _write(self, write: Write) -> AsyncGenerator[str, None]:
        async with _within(write.timeout):
            reply = await _invoke(self._services["llm"], write.messages)
        streams = isinstance(reply, Iterator | AsyncIterator)
        async with aclosing(_items(reply if streams else iter([reply]))) as items:
            while True:
                async with _within(write.timeout):
                    item = await anext(items, _END)
                if item is _END:
                    return
                if piece := as_text(item):
                    yield piece


@asynccontextmanager
async def _within(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if limit.expired():
            raise CallTimeoutError(seconds) from None
        raise


async def _invoke(service: Callable[..., Any], *arguments: Any) -> Any:
    if inspect.iscoroutinefunction(service) or inspect.isasyncgenfunction(service):
        result = service(*arguments)
    else:
        result = await off_loop(partial(service, *arguments))
    return await result if inspect.isawaitable(result) else result


async def _items(source: Iterator[Any] | AsyncIterator[Any]) -> AsyncGenerator[Any, None]:
    if isinstance(source, Iterator):
        pull = partial(on_thread, partial(next, source, _END), copy_context())
        while (item := await asyncio.wrap_future(pull())) is not _END:
            yield item
        return
    try:
        async for item in source:
            yield item
    finally:
        if isinstance(source, AsyncGenerator):
            await source.aclose()
