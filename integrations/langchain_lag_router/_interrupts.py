"""Gives each search that calls `interrupt` its own reply.

LangGraph matches replies to a node's interrupts by their order, which work that runs side by side
does not have. So the first interrupt in the plan's order is the one that is raised, and a node that
resumes does one thing at a time.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import RunnableConfig

from lag_router._kit import Flow, Inside, Together


def in_order(flow: Flow[None], config: RunnableConfig, *, is_async: bool) -> Flow[None]:
    if (task := config.get("configurable", {}).get("__pregel_scratchpad")) is None:
        return flow
    resumes = bool(task.resume) or task.get_null_resume(False) is not None
    hold = _aheld if is_async else _held

    def ordered(flow: Flow[Any]) -> Flow[Any]:
        resume: Callable[[Any], Any] = flow.send
        result: Any = None
        while True:
            try:
                request = resume(result)
            except StopIteration as finished:
                return finished.value
            try:
                resume, result = flow.send, (yield from served(request))
            except Exception as error:
                if _is_interrupt(error):
                    raise
                resume, result = flow.throw, error

    def served(request: Any) -> Flow[Any]:
        if isinstance(request, Inside):
            return (yield request._replace(flow=ordered(request.flow)))
        if not isinstance(request, Together):
            return (yield request)
        if not resumes:
            results = yield Together([held(each) for each in request.flows])
            if interrupt := next(filter(_is_interrupt, results), None):
                raise interrupt
            return results
        results = []
        for each in request.flows:
            results.append((yield from ordered(each)))
        return results

    def held(flow: Flow[Any]) -> Flow[Any]:
        return (yield Inside(hold, ordered(flow)))

    return ordered(flow)


def _is_interrupt(value: object) -> bool:
    from langgraph.errors import GraphInterrupt  # it is installed wherever a graph runs

    return isinstance(value, GraphInterrupt)


def _held(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception as error:
        if _is_interrupt(error):
            return error
        raise


async def _aheld(work: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await work()
    except Exception as error:
        if _is_interrupt(error):
            return error
        raise
