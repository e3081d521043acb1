"""Every entry point searches with the decision's query, and reads either framework's history."""

import asyncio

import pytest
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.llms import ChatMessage, ImageBlock
from llama_index.core.query_engine import RouterQueryEngine
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.tools import RetrieverTool

import llama_index_lag_router as li
from answerers import CONVERSING
from for_langchain import Chat, Store
from for_llama_index import Index, Model
from for_sources import HANDBOOK, MANUAL, Topics
from langchain_lag_router import LagDecider, LagRetriever, LagRouter
from langchain_lag_router.graph import route_edge
from scripted import CLARIFY, RETRIEVE, Script, Search, router_with, turns

GOLD = turns("What does the Gold plan cover?", "Dental and optical care.")
FOLLOW_UP = "How much does it cost?"
ASKED = {"input": FOLLOW_UP, "chat_history": GOLD}
WRAPPED = f"[2025-03-04 09:12] {RETRIEVE}"
ROUTER = router_with(reasoning={"rewrite": False})


@pytest.fixture(scope="module")
def router():
    return ROUTER


@pytest.fixture(scope="module")
def query(router):
    query = router.route(FOLLOW_UP, GOLD).query
    assert "Gold" in query
    return query


@pytest.mark.parametrize(
    "history",
    [
        [SystemMessage("Be kind."), HumanMessage([{"text": GOLD[0]["content"]}]), GOLD[1]],
        [HumanMessage(GOLD[0]["content"]), AIMessageChunk(GOLD[1]["content"])],
        [ChatMessage(**turn) for turn in GOLD],
    ],
)
def test_a_frameworks_messages_count_as_their_dicts_do(router, history):
    assert router.route(FOLLOW_UP, history) == router.route(FOLLOW_UP, GOLD)


@pytest.mark.parametrize(
    "turn",
    [
        ToolMessage("Error 41 in the pump.", tool_call_id="1"),
        ChatMessage(role="tool", content="Error 41 in the pump."),
        ChatMessage(blocks=[ImageBlock(image=b"a picture")]),
    ],
)
def test_their_tool_results_and_pictures_are_read(router, turn):
    assert router.route(CLARIFY, [turn]).route != "clarify"


@pytest.mark.parametrize(("user", "other"), [(HumanMessage, AIMessage), (ChatMessage, ChatMessage)])
def test_a_command_in_them_holds_however_long_ago(router, user, other):
    assert router.route(RETRIEVE, [user("/think"), *[other("Right.")] * 50]).mode == "think"


@pytest.mark.parametrize(("entry", "method"), CONVERSING)
def test_all_that_answer_search_with_it(entry, method, router, query):
    entry(method, script := Script(), search := Search(lambda _: ["$20"]), router, FOLLOW_UP, GOLD)
    assert (search.questions, script.purposes) == ([query], ["answer"])


BRANCHES = {
    "bare": lambda store: store,
    "bound": lambda store: store.with_config(tags=["mine"]).with_retry(),
    "configurable": lambda store: store.configurable_fields(search=ConfigurableField("search")),
    "with fallbacks": lambda store: store.with_fallbacks([Store()]),
    "piped": lambda store: store | str,
    "ours": lambda store: LagRetriever(retriever=store, llm=Chat(), router=ROUTER),
    "reads it": lambda store: lambda _, config: store.invoke(_decision(config).query),
}


def _decision(config):
    return config["configurable"]["lag_decision"]


@pytest.mark.parametrize("kind", BRANCHES)
def test_a_branch_searches_with_it(kind, router, query):
    store = Store()
    chain = LagRouter(retrieve=BRANCHES[kind](store), router=router)
    chain.invoke(ASKED), list(chain.stream(ASKED)), chain.batch([ASKED])
    asyncio.run(chain.ainvoke(ASKED))
    assert store.search.questions == [query] * 4


def test_each_of_several_retrievers_searches_with_it():
    store, router = Store(), router_with(sources={"margin": 1})
    several = {HANDBOOK: store, MANUAL: store}
    LagRouter(retrieve=several, embedder=Topics(), router=router).invoke({"input": WRAPPED})
    assert store.search.questions == [RETRIEVE] * 2


@pytest.mark.parametrize("given", [WRAPPED, {"input": WRAPPED, "chat_history": GOLD}])
def test_while_we_are_off_a_retriever_gets_the_message_as_written(given):
    store = Store()
    LagRouter(retrieve=store, router=router_with(rollout={"state": "off"})).invoke(given)
    assert store.search.questions == [WRAPPED]


def test_it_stays_out_of_a_traces_metadata(router):
    runs = RunCollectorCallbackHandler()
    chain = LagRouter(retrieve=RunnableLambda(str) | Store(), router=router)
    chain.invoke(ASKED, {"callbacks": [runs]})
    metadata = str([run.extra for run in runs.traced_runs[0].child_runs])
    assert ("lag_decision" in metadata, "Gold" in metadata) == (True, False)


def test_a_node_after_the_edge_gets_it(router, query):
    def search(state, config):
        store.invoke(LagDecider(router=router).invoke(state, config).query)

    store, graph = Store(), StateGraph(MessagesState).add_node(search)
    graph.add_conditional_edges(START, route_edge(retrieve="search", router=router))
    graph.compile().invoke({"messages": [*GOLD, ("user", FOLLOW_UP)]})
    assert store.search.questions == [query]


def test_the_retriever_of_create_retrieval_chain_searches_with_it(router, query):
    store = Store()
    LagRetriever(retriever=store, llm=Chat(), router=router).with_history().invoke(ASKED)
    assert store.search.questions == [query]


def test_route_tools_search_with_it():
    index = Index()
    RouterQueryEngine(li.LagSelector(), li.route_tools(index, Model()), Model()).query(WRAPPED)
    assert index.search.questions == [RETRIEVE]


@pytest.mark.parametrize(("state", "embedded"), [("on", RETRIEVE), ("off", WRAPPED)])
def test_a_router_retrievers_tool_embeds_it_and_the_question_stays_whole(state, embedded):
    class Vectors(Index):
        def _retrieve(self, query_bundle):
            seen.append((query_bundle.embedding_strs, query_bundle.query_str))
            return []

    seen, selector = [], li.LagSelector(router=router_with(rollout={"state": state}))
    RouterRetriever(selector, [RetrieverTool.from_defaults(Vectors())], Model()).retrieve(WRAPPED)
    assert seen == [([embedded], WRAPPED)]
