"""A routing step for a Workflow of your own: a message in, and a typed event out."""

from collections.abc import Mapping, Sequence
from typing import Any

from llama_index.core.llms import ChatMessage
from llama_index.core.workflow import Event, HumanResponseEvent, InputRequiredEvent
from pydantic import Field, ValidationError

from lag_router import Decision, Router
from lag_router._kit import (
    GivenHints,
    InputError,
    Targets,
    as_turn,
    engine_of,
    off_loop,
    plain_question_for,
    router_or_default,
    stands_aside,
    with_own_targets,
    without,
)

__all__ = ["LagEventRouter", "RouteEvent"]


class RouteEvent(Event):
    """Make a subclass for each step that a message can go to."""

    decision: Decision
    query: str = Field(repr=False)
    """What to search for. In shadow and off, it is the message as it was written."""
    messages: list[ChatMessage] = Field(repr=False)
    """The conversation, which ends with the message."""


class LagEventRouter:
    """Name the event for each route. A route with none gets the `retrieve` event.

    `routes` has an event for each Route of your own.
    """

    def __init__(
        self,
        *,
        retrieve: type[RouteEvent],
        direct: type[RouteEvent] | None = None,
        decompose: type[RouteEvent] | None = None,
        clarify: type[RouteEvent] | None = None,
        routes: Mapping[Any, type[RouteEvent]] | None = None,
        router: Router | None = None,
    ) -> None:
        self._router, own = with_own_targets(router_or_default(router), routes, None, "event")
        optional = {"direct": direct, "decompose": decompose, "clarify": clarify}
        events = {"retrieve": retrieve} | {route: e for route, e in optional.items() if e} | own
        for route, event in events.items():
            if not (isinstance(event, type) and issubclass(event, RouteEvent)):
                raise InputError(f"The event for {route} should be a subclass of RouteEvent.")
        self._targets = Targets[type[RouteEvent]](events, "event")
        self._asked_back = without(self._router, "clarify")

    async def route(
        self,
        message: str | ChatMessage,
        history: Sequence[Any] | None = None,
        force: str | None = None,
        hints: GivenHints = None,
    ) -> Any:
        """The event of the message's route, for a step to return."""
        return await self._event(self._router, _conversation(message, history), force, hints)

    async def ask_back(
        self, ctx: Any, event: RouteEvent, question: str | None = None, *, hints: GivenHints = None
    ) -> Any:
        """Stream an InputRequiredEvent, wait for a HumanResponseEvent, and route that reply.

        The reply is not asked about again. Without a `question`, one is made with no LLM.
        """
        message = as_turn(event.messages[-1])["content"]
        asked = question or await off_loop(lambda: plain_question_for(self._router, message))
        waiting = InputRequiredEvent(prefix=asked)  # type: ignore[call-arg]
        reply = await ctx.wait_for_event(HumanResponseEvent, waiter_event=waiting, timeout=None)
        if not isinstance(said := reply.get("response"), str):
            raise InputError('Send the reply as HumanResponseEvent(response="...").')
        earlier = [*event.messages, ChatMessage(role="assistant", content=asked)]
        return await self._event(self._asked_back, _conversation(said, earlier), None, hints)

    async def _event(
        self, router: Router, messages: list[ChatMessage], force: str | None, hints: GivenHints
    ) -> RouteEvent:
        *history, message = map(as_turn, messages)
        decided = await router.aroute(message["content"], history, force, hints)
        excluded = engine_of(router).excluded_sources(decided)
        decision, (kind,) = self._targets.shortlist(decided, excluded).settled()
        query = (messages[-1].content or "") if stands_aside(router, force) else decision.query
        return kind(decision=decision, query=query, messages=messages)


def _conversation(message: str | ChatMessage, history: Sequence[Any] | None) -> list[ChatMessage]:
    last = ChatMessage(content=message) if isinstance(message, str) else message
    try:
        return [ChatMessage.model_validate(each) for each in (*(history or ()), last)]
    except ValidationError:
        raise InputError(
            "The message should be a str or a ChatMessage, and its history a list of ChatMessages."
        ) from None
