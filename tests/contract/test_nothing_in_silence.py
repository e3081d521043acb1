"""Whatever an agent is denied is flagged in its state, and only a search is ever halted."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from for_langchain import Chat
from langchain_lag_router.agents import LagMiddleware
from scripted import MESSAGES

ARGUMENTS = {"search_docs": "query", "lookup_order": "order_id", "create_task": "text"}


@settings(max_examples=25)
@given(
    message=st.sampled_from([*MESSAGES.values(), "/quick Write a haiku"]),
    waves=st.lists(st.lists(st.sampled_from([*ARGUMENTS]), min_size=1, max_size=3), max_size=6),
    t_max=st.integers(1, 4),
    is_async=st.booleans(),
)
def test_all_that_is_taken_away_is_flagged(message, waves, t_max, is_async):
    def tool(name, argument):
        schema = {"type": "object", "properties": {argument: {"type": "string"}}}
        return StructuredTool.from_function(
            lambda **given: ran.add(given[argument]) or "The same.",
            None,
            name,
            name,
            args_schema=schema,
        )

    def call(name, id):
        return {"name": name, "args": {ARGUMENTS[name]: id}, "id": id}

    calls = [
        [call(name, f"{w}.{n}") for n, name in enumerate(wave)] for w, wave in enumerate(waves)
    ]
    ran, replies = set(), iter([*(AIMessage("", tool_calls=wave) for wave in calls), "Done."])
    model = Chat(script=lambda _: next(replies))
    agent = create_agent(
        model, [*map(tool, ARGUMENTS, ARGUMENTS.values())], middleware=[LagMiddleware()]
    )
    asked = {"messages": message}, {"configurable": {"lag_t_max": t_max}}
    state = asyncio.run(agent.ainvoke(*asked)) if is_async else agent.invoke(*asked)

    told, flags = state.get("lag_withheld", []), state["lag_decision"]["flags"]
    refused = {call["id"] for wave in calls[: len(model.offered)] for call in wave} - ran
    withheld = {name for offered in model.offered for name in ARGUMENTS if name not in offered}
    assert {each["call_id"] for each in told} - {None} == refused
    assert {each["tool"] for each in told if each["call_id"] is None} == withheld
    assert ("call_refused" in flags, "tool_withheld" in flags) == (bool(refused), bool(withheld))
    assert ("gave_up" in flags) == (state["messages"][-1].text != "Done.")
    if state["lag_decision"]["mode"] != "quick":  # there the person has asked for no tools
        assert {each["tool"] for each in told} <= {"search_docs"}
