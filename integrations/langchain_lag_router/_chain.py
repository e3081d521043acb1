"""LagChain: routes a message and writes the answer too."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.utils import AddableDict

from lag_router import Answer
from lag_router._kit import Event, outcome_fields, reply_flags
from langchain_lag_router._base import RoutedRunnable
from langchain_lag_router._services import Bridge, Parts, documents_in
from langchain_lag_router._settings import annotate

Output = dict[str, Any]


class LagChain(RoutedRunnable[Output], Parts):
    """Returns a dict: answer, context, decision, steps, halt, partial, clarification, flags, usage.

    When it streams, the first chunk has all but `answer` and `usage`, and the rest have `answer`.
    The last also has `usage`, and any `flags` that the reply itself earned.
    """

    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Output:
        pipeline = Bridge(self, self.router, config, is_async=False)
        return _output(pipeline.ask(*self._arguments(input, config)))

    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Output:
        pipeline = Bridge(self, self.router, config, is_async=True)
        return _output(await pipeline.aask(*self._arguments(input, config)))

    def _stream(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Output]:
        pipeline = Bridge(self, self.router, config, is_async=False, streams=True)
        chunks = _Chunks()
        with closing(pipeline.stream(*self._arguments(input, config))) as events:
            for event in events:
                yield from chunks(event)

    async def _astream(
        self, input: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Output]:
        pipeline = Bridge(self, self.router, config, is_async=True, streams=True)
        chunks = _Chunks()
        async with aclosing(pipeline.astream(*self._arguments(input, config))) as events:
            async for event in events:
                for chunk in chunks(event):
                    yield chunk


def _output(answer: Answer) -> Output:
    return {"answer": answer.text, **_evidence(answer)}


def _evidence(answer: Answer) -> Output:
    annotate(answer.decision, halt=answer.halt)
    return {"context": documents_in(answer), **outcome_fields(answer)}


class _Chunks:
    """`with_fallbacks` commits to us at our first chunk, so that waits until the LLM has spoken."""

    def __init__(self) -> None:
        self._held: list[Output] = []

    def __call__(self, event: Event) -> list[Output]:
        if chunk := _chunk(event):
            self._held.append(chunk)
        if event.kind not in ("token", "answer"):
            return []
        ready, self._held = self._held, []
        return ready


def _chunk(event: Event) -> Output | None:
    """Streamed dicts are added together, so nothing is sent twice."""
    kind, value = event
    if kind == "evidence":
        return AddableDict({k: v for k, v in _evidence(value).items() if k != "usage"})
    if kind == "token":
        return AddableDict(answer=value)
    if kind == "answer":
        late = {"flags": flags} if (flags := reply_flags(value)) else {}
        return AddableDict(answer="", usage=value.usage, **late)
    return None
