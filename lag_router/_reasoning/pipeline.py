"""The Pipeline: gives the loop its services, and picks a driver."""

from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from typing import Any

from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer, Event
from lag_router._reasoning.async_driver import AsyncDriver
from lag_router._reasoning.envelope import CountTokens
from lag_router._reasoning.loop import respond
from lag_router._reasoning.models import check_keys
from lag_router._reasoning.prompts import Overrides, Prompts
from lag_router._reasoning.requests import Flow
from lag_router._reasoning.run import Run, retriever_of
from lag_router._reasoning.sync_driver import SyncDriver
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

Service = Callable[..., Any]
Models = Service | Mapping[str, Service]

# The calls whose replies the user never sees.
STEP_PURPOSES = ("plan", "read", "rewrite", "look")


class Pipeline:
    """Routes a message and carries the route out. Any of the functions may be async.

    llm(messages) -> str, or an iterator of str, which streams
    retriever(question) -> Passages, or a dict with one such function for each source
    planner(question) -> sub-questions, in which "#1" stands for the first one's answer
    reader(question, passages) -> str, or None where the passages don't say
    embedder(texts) -> vectors, for γ, and for the sources if the router has no embedder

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
        retrievers: Mapping[Any, Any] = (
            by_name(retriever) if isinstance(retriever, Mapping) else {None: retriever}
        )
        searches = {retriever_of(source): each for source, each in retrievers.items()}
        given = {
            "llm": llm,
            **searches,
            "planner": planner,
            "reader": reader,
            "embedder": None if embedder is None else as_embedder(embedder),
            "step_llm": step_llm,
            "count_tokens": count_tokens,
        }
        for name, service in given.items():
            if name in ("llm", "step_llm") and isinstance(service, Mapping):
                check_keys(name, service, self.router.config)
                for model in service.values():
                    _check_function(name, model)
            elif service is not None or name in searches:
                _check_function(name, service)
        if isinstance(retriever, Mapping):
            self.router = with_engine(
                self.router, engine_of(self.router).choosing_among(retriever, embedder)
            )
        self._prompts = Prompts(prompts, self.router.config.budget)
        services = {
            **given,
            **dict.fromkeys(STEP_PURPOSES, llm if step_llm is None else step_llm),
            "clarify": llm,
            "understand": engine_of(self.router).understand,
            "span": _untraced,
        }
        self._services = {name: each for name, each in services.items() if each is not None}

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
        return _answer([event async for event in self.astream(message, history, force, hints)])

    def gather(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        """Do the same work as `ask`, without writing the final text."""
        run, flow = self._start(message, history, force, hints, write=False)
        return _answer([*SyncDriver(run.services).events(flow)])

    async def agather(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Answer:
        run, flow = self._start(message, history, force, hints, write=False)
        return _answer([event async for event in AsyncDriver(run.services).events(flow)])

    def stream(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> Generator[Event, None, None]:
        """Yield progress, then the final answer's tokens, then the Answer."""
        run, flow = self._start(message, history, force, hints, write=True)
        return SyncDriver(run.services).events(flow)

    def astream(
        self,
        message: Content,
        history: History | None = None,
        force: Route | None = None,
        hints: GivenHints = None,
    ) -> AsyncGenerator[Event, None]:
        run, flow = self._start(message, history, force, hints, write=True)
        return AsyncDriver(run.services).events(flow)

    def _start(
        self,
        message: Content,
        history: History | None,
        force: Route | None,
        hints: GivenHints,
        *,
        write: bool,
    ) -> tuple[Run, Flow[None]]:
        check_force(force)
        config = self.router.config
        conversation = Conversation.read(message, history, config.budget.message, hints)
        budget = engine_of(self.router).config_for(mode_of(conversation, config)).budget
        if budget.message != config.budget.message:
            conversation = Conversation.read(
                message, conversation.as_given[1], budget.message, hints
            )
        run = Run(self.router, self._prompts, self._services, conversation.hints)
        if conversation.message.clipped:
            run.flags.add("message_trimmed")
        return run, respond(run, conversation, force, write=write)


def _check_function(name: str, given: object) -> None:
    if not callable(given):
        raise InputError(
            f"{name}= takes a function, not {type(given).__name__}. "
            "For a framework's objects, use LagChain or LagQueryEngine."
        )


def _untraced(_question: str, step: Callable[[], Any]) -> Any:
    return step()


def _answer(events: list[Event]) -> Answer:
    answer: Answer = events[-1].value
    return answer
