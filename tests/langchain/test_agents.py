import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelChoice,
    ModelFallbackMiddleware,
    ModelRouterMiddleware,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from applications import agent, insisting, tools
from for_langchain import Chat
from lag_router import LagRouterError
from lag_router._scoring.model import Model
from langchain_lag_router.agents import LagDecisionModel, LagMiddleware
from scripted import CLARIFY, DECOMPOSE, DIRECT, RETRIEVE, Script, always_new, always_same

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture(params=["sync", "async"])
def run(request):
    def last_state(agent, message, config=None):
        state = {"messages": [("user", message)]}
        if request.param == "sync":
            return agent.invoke(state, config)
        return asyncio.run(agent.ainvoke(state, config))

    return last_state


def test_a_turn_is_scored_once(run, monkeypatch):
    calls, predict = [], Model.predict
    monkeypatch.setattr(
        Model, "predict", lambda m, read: calls.append([e.text for e in read]) or predict(m, read)
    )
    state = run(agent(insisting(waves=3), always_new()), DECOMPOSE)
    assert (calls, state["lag_decision"]["route"]) == ([[DECOMPOSE]], "decompose")


def test_it_asks_back_once_and_drops_the_previous_structured_response(run):
    class Reply(BaseModel):
        query: str

    model = insisting("Reply")
    asking = create_agent(
        model,
        middleware=[LagMiddleware()],
        response_format=ToolStrategy(Reply),
        checkpointer=InMemorySaver(),
    )
    assert run(asking, RETRIEVE, THREAD)["structured_response"] == Reply(query="0")
    asked = run(asking, " ", THREAD)
    assert (asked["messages"][-1].text[-1], asked["structured_response"]) == ("?", None)
    assert run(asking, CLARIFY, THREAD)["structured_response"] == Reply(query="1")


def test_the_route_picks_the_model_and_the_tools(run):
    cheap, capable = Chat(), Chat()
    routed = agent(cheap, models={"decompose": capable}, tools={"decompose": ["search_docs"]})
    for message in (DIRECT, RETRIEVE, DECOMPOSE, CLARIFY, "Create a task for Friday"):
        run(routed, message)
    assert cheap.offered[:2] == [["create_task"], ["search_docs", "create_task"]]
    assert (capable.offered, len(cheap.offered)) == ([["search_docs"]], 3)
    assert "create_task" in cheap.offered[2]


def test_a_hidden_tool_does_not_run_even_if_called(run):
    search = always_new()
    state = run(agent(insisting(waves=1), search), DIRECT)
    assert (search.questions, state["messages"][2].status) == ([], "error")


@pytest.mark.parametrize("at_once", [1, 4])
def test_searches_stop_at_t_max_in_every_turn_and_the_agent_ends(run, at_once):
    search, model = always_new(), insisting(at_once=at_once)
    limited = agent(model, search, InMemorySaver())
    config = {"configurable": {"thread_id": "1", "lag_t_max": 3}}
    for searches in (3, 6):
        assert "could not finish" in run(limited, DECOMPOSE, config)["messages"][-1].text
        assert (len(search.questions), model.offered[-1]) == (searches, ["create_task"])


def test_a_summary_in_the_middle_of_a_turn_does_not_lift_t_max(run):
    search = always_new()
    summary = SummarizationMiddleware(Chat(), trigger=("messages", 5), keep=("messages", 2))
    middleware = [LagMiddleware(), summary]
    limited = create_agent(
        insisting(), tools(search), middleware=middleware, checkpointer=InMemorySaver()
    )
    for searches in (5, 10):
        first, *_, last = run(limited, DECOMPOSE, THREAD)["messages"]
        assert ("summary" in first.text, "could not finish" in last.text) == (True, True)
        assert len(search.questions) == searches


@pytest.mark.parametrize(("gamma", "searches"), [(0.9, 2), (1, 5)])
def test_searches_stop_when_they_find_nothing_new(run, gamma, searches):
    search = always_same()
    run(agent(insisting(), search), DECOMPOSE, {"configurable": {"lag_gamma": gamma}})
    assert len(search.questions) == searches


def test_other_tools_are_not_limited_unless_named_as_searches(run):
    for options, created in [({}, 8), ({"search_tools": ["create_task"]}, 2)]:
        state = run(agent(insisting("create_task", waves=8), **options), RETRIEVE)
        assert [message.text for message in state["messages"]].count("Created.") == created


def test_listed_first_it_leaves_a_fallback_working(run):
    broken = Chat(script=Script(other=OSError()))
    middleware = [
        LagMiddleware(models={"retrieve": broken}),
        ModelFallbackMiddleware(Chat(script=lambda _: "spare")),
    ]
    assert (
        run(create_agent(Chat(), middleware=middleware), RETRIEVE)["messages"][-1].text == "spare"
    )


def test_the_decision_model_drives_langchains_own_router(run):
    def routed(**labels):
        choices = {n: ModelChoice(Chat(script=lambda _, n=n: n), n) for n in ("fast", "powerful")}
        classifier = LagDecisionModel(**labels)
        router = ModelRouterMiddleware(choices=choices, instructions="Pick.", classifier=classifier)
        return create_agent(Chat(), middleware=[router])

    both = routed(retrieve="fast", decompose="powerful")
    chosen = [run(both, message)["messages"][-1].text for message in (DIRECT, RETRIEVE, DECOMPOSE)]
    assert chosen == ["fast", "fast", "powerful"]
    forced = run(both, RETRIEVE, {"configurable": {"lag_force": "decompose"}})
    assert forced["messages"][-1].text == "powerful"
    with pytest.raises(LagRouterError, match="'fast', 'powerful'"):
        run(routed(), RETRIEVE)


def test_a_misspelt_route_is_an_error():
    with pytest.raises(LagRouterError, match="direct, retrieve"):
        LagMiddleware(models={"retreive": Chat()})
