"""The Pipeline: gives the loop its services, and picks a driver."""

from collections.abc import AsyncGenerator, Generator, Mapping
from functools import partial
from typing import Any

from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer, Event
from lag_router._reasoning.drivers import SyncDriver, async_events
from lag_router._reasoning.envelope import CountTokens
from lag_router._reasoning.loop import respond
from lag_router._reasoning.prompts import Overrides, Prompts, openings_with
from lag_router._reasoning.run import Run
from lag_router._reasoning.services import Flow, Models, Service, Services, check_keys, for_each
from lag_router._routing.conversation import Conversation, mode_of
from lag_router._routing.hints import GivenHints
from lag_router._routing.router import (
    Router,
    check_force,
    engine_of,
    router_or_default,
    with_engine,
)
from lag_router._scoring.embeddings import as_embedder
from lag_router._sources.targets import by_name
from lag_router._types import Content, History, Route


class Pipeline:
    """Routes a message and carries the route out. Any of the functions may be async.

    - `llm(messages)` -> str, or an iterator of str, which streams
    - `retriever(question)` -> Passages, or a dict with one such function for each source
    - `planner(question)` -> sub-questions, in which "#1" stands for the first one's answer
    - `reader(question, passages)` -> str, or None where the passages don't say
    - `embedder(texts)` -> vectors, for γ, and for the sources if the router has no embedder

    The planner and the reader default to prompts over `step_llm`, which defaults to `llm`. Either
    may be a dict with a model for each tier, such as {"cheap": small, "capable": large}.
    """

    def __init__(
        self,
        llm: Models | None = None,
        retriever: Service | Mapping[Any, Service] | None = None,
        *,
        router: Router | None = None,
        planner: Service | None = None,
        reader: Service | None = None,
        embedder: Any = None,
        step_llm: Models | None = None,
        prompts: Overrides | None = None,
        count_tokens: CountTokens | None = None,
    ) -> None:
        self.router = router_or_default(router)
        search: Mapping[Any, Any] = (
            by_name(retriever) if isinstance(retriever, Mapping) else {None: retriever}
        )
        embed = None if embedder is None else as_embedder(embedder)
        _check_models("llm", llm, self.router)
        for source, each in search.items():
            _check_function(f"retriever {source}" if source else "retriever", each)
        for name, each in ("planner", planner), ("reader", reader), ("count_tokens", count_tokens):
            if each is not None:
                _check_function(name, each)
        _check_models("step_llm", step_llm, self.router)
        if isinstance(retriever, Mapping):
            self.router = choosing_among(self.router, retriever, embedder)
        self._prompts = Prompts(openings_with(prompts), self.router.config.budget)
        inner = llm if step_llm is None else step_llm
        self._services = Services(
            search,
            write=llm,
            clarify=llm,
            plan=inner,
            read=inner,
            rewrite=inner,
            look=inner,
            planner=planner,
            reader=reader,
            embed=embed,
            count_tokens=count_tokens,
        )

    def ask(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        """Answer a message, or ask back."""
        return _answer([*self.stream(message, history, force, hints)])

    async def aask(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        """The async form of `ask`."""
        return _answer([event async for event in self.astream(message, history, force, hints)])

    def gather(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        """Do the same work as `ask`, without writing the final text."""
        flow = self._start(message, history, force, hints, write=False)
        return _answer([*SyncDriver().events(flow)])

    async def agather(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        """The async form of `gather`."""
        flow = self._start(message, history, force, hints, write=False)
        return _answer([event async for event in async_events(flow)])

    def stream(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Generator[Event, None, None]:
        """Yield progress, then the final answer's tokens, then the Answer."""
        flow = self._start(message, history, force, hints, write=True)
        return SyncDriver().events(flow)

    def astream(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> AsyncGenerator[Event, None]:
        """The async form of `stream`."""
        flow = self._start(message, history, force, hints, write=True)
        return async_events(flow)

    def _start(
        self,
        message: Content,
        history: History | None,
        force: Route | None,
        hints: GivenHints,
        *,
        write: bool,
    ) -> Flow[None]:
        check_force(force)
        config = self.router.config
        conversation = Conversation.read(message, history, config.budget.message, hints)
        budget = engine_of(self.router).config_for(mode_of(conversation, config)).budget
        if budget.message != config.budget.message:
            conversation = Conversation.read(
                message, conversation.as_given[1], budget.message, hints
            )
        run = Run(self.router, self._services, self._prompts, conversation.hints)
        if conversation.message.clipped:
            run.flags.add("message_trimmed")
        return respond(run, conversation, force, write=write)


def choosing_among(router: Router, retrievers: Mapping[Any, Any], embedder: Any) -> Router:
    """The router, with just the sources that these stand for."""
    by_name(retrievers)  # so that a mistake raises now
    return with_engine(router, engine_of(router).choosing_among(retrievers, embedder))


def _check_models(name: str, models: object, router: Router) -> None:
    check_keys(name, models, router.config)
    for_each(models, partial(_check_function, name))


def _check_function(name: str, given: object) -> None:
    if not callable(given):
        raise InputError(
            f"{name}= takes a function, not {type(given).__name__}. "
            "For a framework's objects, use LagChain or LagQueryEngine."
        )


def _answer(events: list[Event]) -> Answer:
    answer: Answer = events[-1].value
    return answer
