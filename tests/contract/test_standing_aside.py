"""In shadow and off, an application does exactly what it did without us."""

import asyncio
import json
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.base_selector import MultiSelection, SingleSelection
from llama_index.core.query_engine import RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.tools import QueryEngineTool, RetrieverTool

import langchain_lag_router as lc
import llama_index_lag_router as li
from applications import tools
from for_langchain import Chat
from for_llama_index import Index, Model, agent_tools
from for_sources import HANDBOOK, MANUAL, ON_BOILER, ON_LEAVE, SOURCES, Topics
from lag_router import ROUTES, Config, Router
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import route_edge
from llama_index_lag_router.agents import LagAgent
from openai_server import insisting
from scripted import MESSAGES, Search, always_same

PLACES = ["direct", "handbook", "manual", "decompose"]


class Application:
    """Its parts log every call. Each method builds it with our router, or else without us."""

    def __init__(self, router, pick):
        self.router, self.pick, self.log = router, pick, []

    def noted(self, name, result):
        return lambda *given: self.log.append((name, repr(given))) or result

    def search(self, name):
        return Search(self.noted(name, [f"From {name}.", f"From {name}."]))

    def agent(self):
        def script(messages):
            self.log.append((model.offered[-1], messages))
            call = {"name": "search_docs", "args": {"query": "it"}, "id": str(n := next(replies))}
            return AIMessage("", tool_calls=[call]) if n < 2 * self.pick else "Done."

        replies, model = count(), Chat(script=script)
        steering = {"models": dict.fromkeys(ROUTES, Chat()), "tools": {"retrieve": []}}
        middleware = [LagMiddleware(**steering, router=self.router)] if self.router else []
        built = create_agent(model, tools(self.search("docs")), middleware=middleware)
        return built, "invoke", lambda text: {"messages": text}, texts_in

    def edge(self):
        old = self.noted("old", [*PLACES, "elsewhere"][self.pick])
        graph = StateGraph(MessagesState)
        for place in (*PLACES, "elsewhere"):
            graph.add_node(place, lambda _, place=place: {"messages": [AIMessage(place)]})

        def edge(state):
            return old(texts_in(state))

        if self.router:
            nodes = {"direct": "direct", "decompose": "decompose", "retrieve": [HANDBOOK, MANUAL]}
            edge = route_edge(**nodes, selector=edge, embedder=Topics(), router=self.router)
        built = graph.add_conditional_edges(START, edge).compile()
        return built, "invoke", lambda text: {"messages": text}, texts_in

    def branches(self):
        runs = [RunnableLambda(self.noted(place, place)) for place in (*PLACES, "elsewhere")]
        built = old = RunnableLambda(self.noted("old", runs[self.pick]))
        if self.router:
            ours = {"direct": runs[0], "retrieve": {HANDBOOK: runs[1], MANUAL: runs[2]}}
            built = lc.LagRouter(**ours, selector=old, embedder=Topics(), router=self.router)
        return built, "invoke", str, str

    def langchain_retriever(self):
        built = RunnableLambda(self.noted("store", [Document("Twice.")] * 2))
        if self.router:
            llm = Chat(script=self.noted("llm", ""))
            built = lc.LagRetriever(retriever=built, llm=llm, router=self.router)
        return built, "invoke", str, list

    def llama_retriever(self):
        built = Index(self.search("index"))
        if self.router:
            built = li.LagRetriever(built, Model(script=self.noted("llm", "")), router=self.router)
        return built, "retrieve", str, list

    def selector(self):
        picked = MultiSelection(selections=[SingleSelection(index=self.pick % 4, reason="Mine.")])
        old = Old(self.noted("old", picked))
        return (
            li.LagSelector(selector=old, embedder=Topics(), router=self.router)
            if self.router
            else old
        )

    def router_engine(self):
        llm = Model(script=self.noted("llm", "An answer."))
        engines = {p: RetrieverQueryEngine.from_args(Index(self.search(p)), llm) for p in PLACES}
        held = [QueryEngineTool.from_defaults(e, p, f"About {p}") for p, e in engines.items()]
        return RouterQueryEngine(self.selector(), held, llm), "query", str, str

    def router_retriever(self):
        held = [
            RetrieverTool.from_defaults(Index(self.search(p)), name=p, description=p)
            for p in PLACES
        ]
        return RouterRetriever(self.selector(), held, llm=Model()), "retrieve", str, list

    def run(self, entry, message, is_async):
        target, method, wrap, read = getattr(self, entry)()
        if is_async:
            return read(asyncio.run(getattr(target, f"a{method}")(wrap(message)))), self.log
        return read(getattr(target, method)(wrap(message))), self.log


class Old(li.LagSelector):
    def __init__(self, choose):
        super().__init__()
        self.choose = choose

    def _select(self, choices, query):
        return self.choose([choice.name for choice in choices], query.query_str)

    async def _aselect(self, choices, query):
        return self._select(choices, query)


def texts_in(state):
    return [(message.text, message.response_metadata) for message in state["messages"]]


ENTRIES = ["agent", "edge", "branches", "router_engine", "router_retriever"]


@pytest.mark.parametrize("entry", [*ENTRIES, "langchain_retriever", "llama_retriever"])
@pytest.mark.parametrize("state", ["shadow", "off"])
@settings(max_examples=8)
@given(
    message=st.sampled_from(
        [*MESSAGES.values(), ON_LEAVE, f" {ON_BOILER}\n", "/quick", "/think hi"]
    ),
    route=st.sampled_from(ROUTES),
    pick=st.integers(0, 4),
    is_async=st.booleans(),
)
def test_the_calls_and_the_reply_are_the_same(entry, state, message, route, pick, is_async):
    with TemporaryDirectory() as folder:
        file = Path(folder) / "shadow.jsonl"
        config = Config(rollout={"state": state, "route": route, "file": file})
        ours = Application(Router(config, old_router=lambda *_: route), pick)
        theirs = Application(None, pick)
        assert ours.run(entry, message, is_async) == theirs.run(entry, message, is_async)
        assert state == "off" or len(file.read_text().splitlines()) == 1


@pytest.mark.parametrize("state", ["shadow", "off"])
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    message=st.sampled_from([*MESSAGES.values(), "/quick", "/think hi"]),
    route=st.sampled_from(ROUTES),
    waves=st.integers(0, 6),
)
def test_a_lag_agent_sends_what_a_function_agent_does(server, state, message, route, waves):
    async def run(kind, **options):
        server.follow(insisting(waves=waves))
        shared = {"llm": server.llama_index(), "tools": agent_tools(search := always_same())}
        handler = kind(**shared, **options).run(message)
        events = [type(event) async for event in handler.stream_events()]
        return str(await handler), events, server.requests, search.questions

    with TemporaryDirectory() as folder:
        file = Path(folder) / "shadow.jsonl"
        config = Config(rollout={"state": state, "route": route, "file": file})
        steering = {"models": dict.fromkeys(ROUTES, Model()), "tools_for": {"retrieve": []}}
        ours = run(LagAgent, **steering, router=Router(config, old_router=lambda *_: route))
        assert asyncio.run(ours) == asyncio.run(run(FunctionAgent))
        assert state == "off" or len(file.read_text().splitlines()) == 1


def test_the_row_holds_the_selectors_choice_and_no_other_router_is_asked(tmp_path):
    file = tmp_path / "shadow.jsonl"
    router = Router(Config(rollout={"state": "shadow", "file": file}), old_router=lambda *_: 1 / 0)
    Application(router, pick=3).run("router_engine", MESSAGES["direct"], is_async=False)
    row = json.loads(file.read_text())
    assert (row["route"], row["lag_route"]) == ("decompose", "direct")
    assert row["old_ms"] > 0


def test_an_input_that_we_cannot_read_is_no_fault():
    off = Router(Config(rollout={"state": "off"}))
    assert lc.LagRouter(retrieve=str, selector=lambda _: "retrieve", router=off).invoke(7) == "7"


def test_a_routers_own_selector_chooses_every_source():
    config = Config(rollout={"state": "off"})
    router = Router(config, sources=SOURCES, embedder=Topics(), selector=lambda _, all: all[-1])
    assert router.route(ON_BOILER).sources == ("web",)
