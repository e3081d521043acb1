"""The Pipeline: gives the loop its services, and picks a driver."""

from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from functools import partial
from typing import Any

from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer, Event
from lag_router._reasoning.async_driver import AsyncDriver
from lag_router._reasoning.loop import respond
from lag_router._reasoning.prompts import Overrides, Prompts
from lag_router._reasoning.requests import Flow
from lag_router._reasoning.run import Run, retriever_of
from lag_router._reasoning.sync_driver import SyncDriver
from lag_router._routing.conversation import Conversation
from lag_router._routing.router import Router, check_force, router_or_default
from lag_router._routing.targets import by_name, choosing_among
from lag_router._types import Content, History, Route

Service = Callable[..., Any]

# The calls whose replies the user never sees.
STEP_PURPOSES = ("plan", "read", "rewrite", "look")


class Pipeline:
    """Routes a message and carries the route out. Any of the functions may be async.

    llm(messages) -> str, or an iterator of str, which streams
    retriever(question) -> Passages, or a dict with one such function for each source
    planner(question) -> sub-questions, in which "#1" stands for the first one's answer
    reader(question, passages) -> str, or None where the passages don't say
    embedder(texts) -> vectors, for γ, and for the sources if the router has no embedder

    The planner and the reader default to prompts over `step_llm`, which defaults to `llm`.
    """

    def __init__(
        self,
        llm: Service | None = None,
        retriever: Service | Mapping[Any, Service] | None = None,
        *,
        router: Router | None = None,
        planner: Service | None = None,
        reader: Service | None = None,
        embedder: Service | None = None,
        step_llm: Service | None = None,
        prompts: Overrides | None = None,
    ) -> None:
        retrievers: Mapping[Any, Any] = (
            by_name(retriever) if isinstance(retriever, Mapping) else {None: retriever}
        )
        searches = {retriever_of(source): each for source, each in retrievers.items()}
        given = {
            "llm": llm,
            **searches,
            "planner": planner,
            "reader": reader,
            "embedder": embedder,
            "step_llm": step_llm,
        }
        for name, service in given.items():
            if not callable(service) and (service is not None or name in searches):
                raise InputError(
                    f"{name}= takes a function, not {type(service).__name__}. "
                    "For a framework's objects, use LagChain or LagQueryEngine."
                )
        self.router = router_or_default(router)
        if isinstance(retriever, Mapping):
            self.router = choosing_among(self.router, retriever, embedder)
            given["choose"] = partial(self.router._chooser.for_step, config=self.router.config)
        self._prompts = Prompts(prompts, self.router.config.budget)
        services = {
            **given,
            **dict.fromkeys(STEP_PURPOSES, llm if step_llm is None else step_llm),
            "clarify": llm,
            "understand": self.router._understand,
            "score": self.router.scorer.score,
            "span": _untraced,
        }
        self._services = {name: each for name, each in services.items() if each is not None}

    def ask(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Answer:
        """Answer a message, or ask back."""
        return _answer([*self.stream(message, history, force)])

    async def aask(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Answer:
        return _answer([event async for event in self.astream(message, history, force)])

    def gather(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Answer:
        """Do the same work as `ask`, without writing the final text."""
        flow = self._flow(message, history, force, write=False)
        return _answer([*SyncDriver(self._services).events(flow)])

    async def agather(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Answer:
        flow = self._flow(message, history, force, write=False)
        return _answer([event async for event in AsyncDriver(self._services).events(flow)])

    def stream(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Generator[Event, None, None]:
        """Yield progress, then the final answer's tokens, then the Answer."""
        return SyncDriver(self._services).events(self._flow(message, history, force, write=True))

    def astream(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> AsyncGenerator[Event, None]:
        return AsyncDriver(self._services).events(self._flow(message, history, force, write=True))

    def _flow(
        self, message: Content, history: History | None, force: Route | None, *, write: bool
    ) -> Flow[None]:
        check_force(force)
        config = self.router.config
        conversation = Conversation.read(message, history, config.budget.message)
        run = Run(config, self._prompts, self._services)
        if conversation.message.clipped:
            run.flags.add("message_trimmed")
        return respond(run, conversation, force, write=write)


def _untraced(_question: str, step: Callable[[], Any]) -> Any:
    return step()


def _answer(events: list[Event]) -> Answer:
    answer: Answer = events[-1].value
    return answer
