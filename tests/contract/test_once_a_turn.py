"""The parts of one turn decide once between them, and a forced route keeps its tier."""

import asyncio

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.query_engine import RouterQueryEngine
from llama_index.core.tools import QueryEngineTool

from for_langchain import Chat, Store
from for_llama_index import Index, Model
from langchain_lag_router import LagChain, LagRouter
from langchain_lag_router.graph import decide_node, decompose_node, route_edge
from llama_index_lag_router import LagQueryEngine, LagSelector, route_tools
from scripted import RETRIEVE, Script
from signals import scored


def graph(router):
    built = StateGraph(MessagesState).add_node("decide", decide_node(router=router))
    built.add_node(
        "answer", decompose_node(llm=Chat(), retriever=Store(), force=None, router=router)
    )
    built.add_conditional_edges(START, route_edge(retrieve="decide", router=router))
    return built.add_edge("decide", "answer").compile(), "invoke", {"messages": RETRIEVE}


def branches(router):
    chain = LagChain(llm=Chat(), retriever=Store(), router=router)
    return LagRouter(retrieve=chain, router=router), "invoke", RETRIEVE


def router_engine(router):
    tool = QueryEngineTool.from_defaults(LagQueryEngine(Model(), Index(), router=router))
    return RouterQueryEngine(LagSelector(router=router), [tool], Model()), "query", RETRIEVE


def two_turns(entry, router):
    target, method, given = entry(router)
    getattr(target, method)(given)
    asyncio.run(getattr(target, f"a{method}")(given))


@pytest.mark.parametrize("entry", [graph, branches, router_engine])
def test_each_turn_asks_a_provider_and_the_arbiter_once(entry):
    read, arbiter = [], Script(other="retrieve")
    settings = {"grey": {"decompose": 1}, "parts": {"arbiter": arbiter}}
    two_turns(entry, scored(depth=lambda text: read.append(text) or 1, **settings))
    assert (len(read), len(arbiter.calls)) == (2, 2)


@pytest.mark.parametrize("entry", [graph, branches, router_engine])
def test_each_turn_asks_the_old_router_once_and_writes_one_row(entry, tmp_path):
    asked, rollout = [], {"state": "shadow", "file": tmp_path / "shadow.jsonl"}
    parts = {"old_router": lambda *given: asked.append(given) or "retrieve"}
    two_turns(entry, scored(rollout=rollout, parts=parts))
    assert (len(asked), len(rollout["file"].read_text().splitlines())) == (2, 2)


@pytest.mark.parametrize(("depth", "tier"), [(0.4, "simple"), (1.55, "standard")])
def test_a_forced_retrieve_keeps_the_messages_tier(depth, tier):
    router = scored(depth=depth)
    engine = RouterQueryEngine(
        LagSelector(router=router), route_tools(Index(), Model(), router=router), Model()
    )
    forced = [router.route(RETRIEVE, force="retrieve"), engine.query(RETRIEVE).metadata["decision"]]
    assert {decision.tier for decision in (router.route(RETRIEVE), *forced)} == {tier}
