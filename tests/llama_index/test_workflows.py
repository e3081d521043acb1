"""LagEventRouter, in a Workflow as a team would write it."""

import json

import pytest
from llama_index.core.llms import ChatMessage
from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    StartEvent,
    StopEvent,
    Workflow,
    step,
)

from lag_router import InputError, Route
from llama_index_lag_router.workflows import LagEventRouter, RouteEvent
from scripted import CLARIFY, DECOMPOSE, DIRECT, RETRIEVE, router_with, turns


class Chat(RouteEvent): ...


class Search(RouteEvent): ...


class Ask(RouteEvent): ...


EVENTS = LagEventRouter(direct=Chat, retrieve=Search, clarify=Ask)


class Assistant(Workflow):
    question = None

    @step
    async def route(self, ev: StartEvent) -> Chat | Search | Ask:
        return await EVENTS.route(ev.message, ev.get("history"))

    @step
    async def ask(self, ctx: Context, ev: Ask) -> Chat | Search:
        return await EVENTS.ask_back(ctx, ev, self.question)

    @step
    async def finish(self, ev: Chat | Search) -> StopEvent:
        return StopEvent(result=ev)


async def question_from(handler):
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            return event.prefix
    return None


@pytest.mark.parametrize(
    ("message", "kind", "unavailable"),
    [(DIRECT, Chat, False), (ChatMessage(RETRIEVE), Search, False), (DECOMPOSE, Search, True)],
)
async def test_a_message_becomes_its_routes_event_or_else_retrieves(message, kind, unavailable):
    event = await Assistant().run(message=message)
    assert (type(event), "route_unavailable" in event.decision.flags) == (kind, unavailable)


async def test_an_event_holds_the_query_and_the_conversation_but_does_not_show_them():
    history = turns("What does the Gold plan cover?", "Dental and optical care.")
    event = await Assistant().run(message="How much does it cost?", history=history)
    assert ("Gold" in event.query, "Gold" in repr(event)) == (True, False)
    assert [message.role for message in event.messages] == ["user", "assistant", "user"]


@pytest.mark.parametrize("is_saved", [False, True])
async def test_it_asks_a_person_back_and_routes_the_reply(is_saved):
    handler = Assistant().run(message=CLARIFY)
    assert await question_from(handler) == 'What do you mean by "it"?'
    if is_saved:
        saved, workflow = json.dumps(handler.ctx.to_dict()), Assistant()
        await handler.cancel_run()
        handler = workflow.run(ctx=Context.from_dict(workflow, json.loads(saved)))
    handler.ctx.send_event(HumanResponseEvent(response="the low brew pressure"))
    event = await handler
    assert (type(event), len(event.messages)) == (Search, 3)
    assert "low brew pressure" in event.query


@pytest.mark.parametrize(("reply", "searched"), [("2", "grinder"), ("fix it", "fix it")])
async def test_a_reply_may_pick_an_option_and_is_never_asked_about(reply, searched):
    workflow = Assistant()
    workflow.question = "Which do you mean?\n1. the boiler\n2. the grinder"
    handler = workflow.run(message=CLARIFY)
    assert await question_from(handler) == workflow.question
    handler.ctx.send_event(HumanResponseEvent(response=reply))
    assert searched in (await handler).query


async def test_while_we_are_off_the_query_is_the_message_as_written():
    off = LagEventRouter(direct=Chat, retrieve=Search, router=router_with(rollout={"state": "off"}))
    event = await off.route(message := f"[2025-03-04 09:12] {DIRECT}")
    assert (type(event), event.query) == (Search, message)


async def test_a_route_of_the_applications_own_has_its_event():
    handoff = Route("handoff", "Wants to speak to a person", ["get me a human"])
    events = LagEventRouter(retrieve=Search, routes={handoff: Chat})
    assert [type(await events.route(each)) for each in ("get me a human", RETRIEVE)] == [
        Chat,
        Search,
    ]


async def test_a_mistake_names_its_remedy():
    with pytest.raises(InputError, match="subclass of RouteEvent"):
        LagEventRouter(retrieve=StopEvent)
    with pytest.raises(InputError, match="a str or a ChatMessage"):
        await EVENTS.route(7)
