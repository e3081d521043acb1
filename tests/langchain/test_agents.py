import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelChoice,
    ModelFallbackMiddleware,
    ModelRouterMiddleware,
    ProviderToolSearchMiddleware,
    SummarizationMiddleware,
    ToolSearchMiddleware,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from applications import agent, insisting, tools
from for_langchain import Chat
from lag_router import LagRouterError
from lag_router._english.tool_names import is_a_search
from lag_router._scoring.model import Model
from langchain_lag_router.agents import LagDecisionModel, LagMiddleware
from scripted import CLARIFY, DECOMPOSE, DIRECT, FINAL, RETRIEVE, Script, always_new, always_same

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


class Reply(BaseModel):
    query: str


@pytest.mark.parametrize("message", [CLARIFY, "/think"])
@pytest.mark.parametrize("plain", [False, True])
def test_only_the_agents_own_model_replies_in_its_format(run, message, plain):
    middleware = [LagMiddleware(plain_questions=plain)]
    asking = create_agent(
        insisting("Reply"), middleware=middleware, response_format=ToolStrategy(Reply)
    )
    assert run(asking, message)["structured_response"] == Reply(query="0")


def test_on_an_unclear_message_the_model_keeps_its_prompt_and_can_act(run):
    model, middleware = Chat(), [LagMiddleware()]
    state = run(
        create_agent(model, tools(), system_prompt="Be kind.", middleware=middleware), CLARIFY
    )
    assert (state["lag_decision"]["route"], state["messages"][-1].text) == ("clarify", FINAL)
    assert model.offered == [["search_docs", "create_task"]]
    assert model.script.last_prompt.startswith("Be kind.\n\nThe user's message may be unclear")


def test_a_plain_question_costs_no_call(run):
    state = run(agent(model := Chat(), plain_questions=True), CLARIFY)
    assert (state["messages"][-1].text, model.offered) == ('What do you mean by "it"?', [])


def test_every_record_is_fetched_by_its_id(run):
    @tool
    def lookup_order(order_id: str) -> str:
        """Fetch an order."""
        return "Shipped."

    calls = [{"name": "lookup_order", "args": {"order_id": n}, "id": n} for n in "1234567"]
    replies = iter([*(AIMessage("", tool_calls=[call]) for call in calls), "Done."])
    model = Chat(script=lambda _: next(replies))
    state = run(create_agent(model, [lookup_order], middleware=[LagMiddleware()]), RETRIEVE)
    assert [message.text for message in state["messages"]].count("Shipped.") == 7
    assert "lag_withheld" not in state


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("search_docs", ["query", "user_id"], True),
        ("webSearch", ["what"], True),
        ("lookup_policy", ["question"], True),
        ("retrieve", ["searchTerm"], True),
        ("retrieve_invoice", ["invoice_number"], False),
        ("search_orders", ["customerId"], False),
        ("search_flights", ["origin", "destination"], False),
        ("lookup_weather", ["city"], False),
        ("research_company", ["name"], False),
        ("save_search", ["query"], False),
    ],
)
def test_a_search_is_named_like_one_and_takes_free_text(name, arguments, expected):
    assert is_a_search(name, arguments) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["tool_search", "search_for_more"])
def test_a_search_for_tools_is_never_withheld_or_halted(run, order, name):
    finder = ToolSearchMiddleware(searchable_tools=["create_task"], search_tool_name=name)
    model = insisting(name, waves=7)
    state = run(create_agent(model, tools(), middleware=[LagMiddleware(), finder][::order]), DIRECT)
    assert all(name in offered for offered in model.offered)
    assert [m.status for m in state["messages"] if m.type == "tool"] == ["success"] * 7


@pytest.mark.parametrize("order", [1, -1])
def test_a_middleware_that_names_a_withheld_tool_still_works(run, order):
    class ChatAnthropic(Chat):
        def bind_tools(self, tools, **_):
            return self

        def _get_ls_params(self, **_):
            return {"ls_provider": "anthropic"}

    search, model = always_new(), ChatAnthropic(script=insisting(waves=1).script)
    middleware = [LagMiddleware(), ProviderToolSearchMiddleware(searchable_tools=["search_docs"])]
    state = run(create_agent(model, tools(search), middleware=middleware[::order]), DIRECT)
    assert (state["messages"][-1].text, search.questions) == ("Done.", [])
    assert "call_refused" in state["lag_decision"]["flags"]


def test_the_models_own_error_is_not_retried(run):
    model = Chat(script=Script(other=ValueError("Bad request.")))
    with pytest.raises(ValueError, match="Bad request"):
        run(agent(model), DIRECT)
    assert len(model.offered) == 1


def test_what_was_withheld_is_told_for_its_own_turn_only(run):
    routed = agent(Chat(), checkpointer=InMemorySaver())
    withheld = {"version": 1, "tool": "search_docs", "cause": "route", "call_id": None}
    assert run(routed, DIRECT, THREAD)["lag_withheld"] == [withheld]
    assert run(routed, RETRIEVE, THREAD)["lag_withheld"] == []


def test_the_route_picks_the_model_and_the_tools(run):
    cheap, capable = Chat(), Chat()
    routed = agent(cheap, models={"decompose": capable}, tools={"decompose": ["search_docs"]})
    for message in (DIRECT, RETRIEVE, DECOMPOSE, CLARIFY, "Create a task for Friday"):
        run(routed, message)
    assert cheap.offered[:2] == [["create_task"], ["search_docs", "create_task"]]
    assert (capable.offered, len(cheap.offered)) == ([["search_docs"]], 4)
    assert "create_task" in cheap.offered[3]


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
