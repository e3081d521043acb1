"""Routes of the application's own, in both frameworks."""

import json

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SingleSelection
from llama_index.core.tools import ToolMetadata

from for_langchain import Chat, Store
from for_llama_index import Index, Model
from for_routes import ABOUT_CANCELLING, CANCEL, FOR_A_PERSON, HANDOFF, OWN, TO_CANCEL, Letters
from for_sources import HANDBOOK, MANUAL, ON_BOILER, Topics
from lag_router import ROUTES, Config, InputError, Route, Router
from langchain_lag_router import LagChain, LagRouter
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import route_edge
from llama_index_lag_router import LagQueryEngine, LagSelector
from scripted import FINAL

WANTED = {FOR_A_PERSON: "person", TO_CANCEL: "billing", ABOUT_CANCELLING: "search"}
TOOLS = [ToolMetadata(name, name) for name in ("search", "person", "billing")]


def says(name):
    return lambda _: name


def by_runnable(routes, **parts):
    branches = {key: says(name) for key, name in routes.items()}
    return LagRouter(retrieve=says("search"), routes=branches, **parts).invoke


def by_edge(routes, **parts):
    graph = StateGraph(MessagesState)
    for tool in TOOLS:
        graph.add_node(tool.name, lambda state: {})
    graph.add_conditional_edges(START, route_edge(retrieve="search", routes=routes, **parts))
    return lambda message: next(iter(next(graph.compile().stream({"messages": message}))))


def by_selector(routes, **parts):
    selector = LagSelector(routes=routes, **parts)
    return lambda message: TOOLS[selector.select(TOOLS, message).ind].name


everywhere = pytest.mark.parametrize("build", [by_runnable, by_edge, by_selector])


@everywhere
def test_a_route_is_given_as_itself_or_by_its_name_in_the_router(build):
    choose = build({HANDOFF: "person", "cancel": "billing"}, router=Router(routes=[CANCEL]))
    assert {message: choose(message) for message in WANTED} == WANTED


@everywhere
def test_the_embedder_serves_the_routes_and_sees_their_examples_once(build):
    embedder = Letters()
    choose = build({HANDOFF: "person", CANCEL: "billing"}, embedder=embedder)
    assert {message: choose(message) for message in WANTED} == WANTED
    assert embedder.texts.count(HANDOFF.examples[0]) == 1


@everywhere
@pytest.mark.parametrize(
    ("routes", "declared", "complaint"),
    [
        ({}, [CANCEL], "'cancel' has no"),
        ({HANDOFF: "person"}, [CANCEL], "'cancel' has no"),
        ({"handof": "person"}, [], "no route of its own named 'handof'"),
        ({CANCEL: "billing", "cancel": "person"}, [CANCEL], "named 'cancel'"),
        ({Route("cancel", "Another"): "billing"}, [CANCEL], "named 'cancel'"),
    ],
)
def test_a_clash_or_a_route_with_no_branch_is_refused_when_it_is_built(
    build, routes, declared, complaint
):
    with pytest.raises(InputError, match=complaint):
        build(routes, router=Router(routes=declared))


def test_a_branch_is_drawn_and_streams_and_batches():
    routed = LagRouter(retrieve=says("search"), routes={CANCEL: says("billing")})
    assert "cancel" in {edge.data for edge in routed.get_graph().edges}
    assert list(routed.stream(TO_CANCEL)) == ["billing"]
    assert routed.batch([TO_CANCEL, ABOUT_CANCELLING]) == ["billing", "search"]


def test_chains_and_engines_still_answer_and_flag_what_they_could_not_carry_out():
    router = Router(routes=OWN)
    chained = LagChain(llm=Chat(), retriever=Store(), router=router).invoke(TO_CANCEL)
    queried = LagQueryEngine(Model(), Index(), router=router).query(TO_CANCEL)
    for decision in chained["decision"], queried.metadata["decision"]:
        assert decision.route in ROUTES
        assert "route_unavailable" in decision.flags


def test_an_agent_can_have_a_model_for_a_route():
    usual, retention = Chat(), Chat()
    middleware = LagMiddleware(router=Router(routes=OWN), models={"cancel": retention})
    state = create_agent(usual, middleware=[middleware]).invoke({"messages": TO_CANCEL})
    assert state["messages"][-1].text == FINAL
    assert (len(usual.script.calls), len(retention.script.calls)) == (0, 1)


class Picks(BaseSelector):
    def _select(self, choices, query):
        index = 2 if "cancel" in query.query_str else 0
        return MultiSelection(selections=[SingleSelection(index=index, reason="")])

    _aselect = _get_prompts = _update_prompts = None


def test_in_shadow_the_old_selectors_route_and_source_are_recorded(tmp_path):
    file = tmp_path / "shadow.jsonl"
    config = Config(rollout={"state": "shadow", "file": file})
    parts = {"router": Router(config, old_router=lambda *_: "retrieve"), "embedder": Topics()}
    routed = LagRouter(
        retrieve={HANDBOOK: says("handbook"), MANUAL: says("manual")},
        routes={CANCEL: says("billing")},
        selector=lambda message: "cancel" if "cancel" in message else "handbook",
        **parts,
    )
    tools = [*(ToolMetadata(s.description, s.name) for s in (HANDBOOK, MANUAL)), TOOLS[2]]
    selector = LagSelector(routes={CANCEL: "billing"}, selector=Picks(), **parts)
    assert [routed.invoke(each) for each in (ON_BOILER, TO_CANCEL)] == ["handbook", "billing"]
    assert [selector.select(tools, each).ind for each in (ON_BOILER, TO_CANCEL)] == [0, 2]
    rows = map(json.loads, file.read_text().splitlines())
    assert [(row["route"], row.get("source"), row.get("lag_source")) for row in rows] == 2 * [
        ("retrieve", "handbook", "manual"),
        ("cancel", None, None),
    ]
