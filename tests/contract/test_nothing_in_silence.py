"""Whatever an agent is denied is flagged in its state, and only a search is ever halted."""

import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent

from langchain_lag_router.agents import LagMiddleware
from llama_index_lag_router.agents import LagAgent
from openai_server import Call, replying
from scripted import MESSAGES, router_with

ARGUMENTS = {"search_docs": "query", "lookup_order": "order_id", "create_task": "text"}


def tools(ran):
    def search_docs(query: str) -> str:
        """Search."""
        return ran.add(query) or "The same."

    def lookup_order(order_id: str) -> str:
        """Fetch an order."""
        return ran.add(order_id) or "The same."

    def create_task(text: str) -> str:
        """Create a task."""
        return ran.add(text) or "The same."

    return [search_docs, lookup_order, create_task]


def middleware(server, tools, router, message, is_async):
    agent = create_agent(server.langchain(), tools, middleware=[LagMiddleware(router=router)])
    asked = {"messages": message}
    state = asyncio.run(agent.ainvoke(asked)) if is_async else agent.invoke(asked)
    return state["messages"][-1].text, state


def lag_agent(server, tools, router, message, is_async):
    async def run():
        return await LagAgent(llm=server.llama_index(), tools=tools, router=router).run(message)

    output = asyncio.run(run())
    return str(output), output


@pytest.mark.parametrize("entry", [middleware, lag_agent])
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    message=st.sampled_from([*MESSAGES.values(), "/quick Write a haiku"]),
    waves=st.lists(st.lists(st.sampled_from([*ARGUMENTS]), min_size=1, max_size=3), max_size=6),
    t_max=st.integers(1, 4),
    is_async=st.booleans(),
)
def test_all_that_is_taken_away_is_flagged(server, entry, message, waves, t_max, is_async):
    def call(name, id):
        return Call(name, {ARGUMENTS[name]: id}, id)

    calls = [
        [call(name, f"{w}.{n}") for n, name in enumerate(wave)] for w, wave in enumerate(waves)
    ]
    ran, router = set(), router_with(halting={"t_max": t_max})
    server.follow(replying(*calls, "Done."))
    reply, state = entry(server, tools(ran), router, message, is_async)

    told, flags = state.get("lag_withheld", []), state["lag_decision"]["flags"]
    refused = {call.id for wave in calls[: len(server.offered)] for call in wave} - ran
    withheld = {name for offered in server.offered for name in ARGUMENTS if name not in offered}
    assert {each["call_id"] for each in told} - {None} == refused
    assert {each["tool"] for each in told if each["call_id"] is None} == withheld
    assert ("call_refused" in flags, "tool_withheld" in flags) == (bool(refused), bool(withheld))
    assert ("gave_up" in flags) == (reply != "Done.")
    if state["lag_decision"]["mode"] != "quick":  # there the person has asked for no tools
        assert {each["tool"] for each in told} <= {"search_docs"}
