"""One suite of routing and halting cases, through every entry point, sync and async."""

import asyncio
from functools import partial

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.query_engine import RouterQueryEngine

import llama_index_lag_router as llama
from for_langchain import Chat, Store
from for_llama_index import Index, Model
from lag_router import ROUTES, Config, Pipeline, Router
from langchain_lag_router import LagChain, LagDecider, LagRetriever, LagRouter
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import decompose_node, route_edge
from scripted import (
    CHAIN,
    DECOMPOSE,
    MESSAGES,
    RETRIEVE,
    Script,
    Search,
    always_new,
    always_same,
)

# Each takes (script, search, router) and gives (object, method, input, a reader of the result).
# The reader returns the route and the halt, or None for what that entry point doesn't report.


def of_fields(fields):
    return fields["decision"].route, fields["halt"]


def pipeline(script, search, router):
    return Pipeline(script, search, router=router), "ask", str, lambda a: of_fields(vars(a))


def chain(script, search, router, force=None):
    parts = {"llm": Chat(script=script), "retriever": Store(search=search), "router": router}
    return LagChain(**parts, force=force), "invoke", str, of_fields


def branches(*parts):
    chains = {route: chain(*parts, force=route)[0] for route in ROUTES}
    return LagRouter(**chains, router=parts[2]), "invoke", str, of_fields


def graph(script, search, router):
    parts = {"llm": Chat(script=script), "retriever": Store(search=search), "router": router}
    built = StateGraph(MessagesState)
    for route in ROUTES:
        built.add_node(route, decompose_node(**parts, force=route))
    built.add_conditional_edges(START, route_edge(**{r: r for r in ROUTES}, router=router))

    def read(state):
        outcome = state["messages"][-1].response_metadata["lag"]
        return outcome["decision"]["route"], outcome["halt"]

    return built.compile(), "invoke", lambda text: {"messages": text}, read


def engine(script, search, router, kind=llama.LagQueryEngine, method="query"):
    built = kind(Model(script=script), Index(search), router=router)
    return built, method, str, lambda response: of_fields(response.metadata)


def router_engine(script, search, router):
    tools = llama.route_tools(Index(search), Model(script=script), router=router)
    built = RouterQueryEngine(llama.LagSelector(router=router), tools, Model())
    return built, "query", str, lambda response: of_fields(response.metadata)


def decider(script, search, router):
    return LagDecider(router=router), "invoke", str, lambda decision: (decision.route, None)


def agent(script, search, router):
    built = create_agent(Chat(script=script), middleware=[LagMiddleware(router=router)])
    return built, "invoke", lambda t: {"messages": t}, lambda s: (s["lag_decision"]["route"], None)


def langchain_retriever(script, search, router):
    built = LagRetriever(llm=Chat(script=script), retriever=Store(search=search), router=router)
    return built, "invoke", str, lambda _: (None, None)


def llama_retriever(script, search, router):
    built = llama.LagRetriever(Index(search), Model(script=script), router=router)
    return built, "retrieve", str, lambda _: (None, None)


chat_engine = partial(engine, kind=llama.LagChatEngine, method="chat")
ANSWERING = [pipeline, chain, branches, graph, engine, router_engine, chat_engine]


@pytest.fixture(params=["sync", "async"])
def through(request):
    def run(entry, message, search, script=None, parts=None, **settings):
        router = Router(Config(**settings), **(parts or {}))
        target, method, wrap, read = entry(script or Script(plan=CHAIN), search, router)
        if request.param == "sync":
            return read(getattr(target, method)(wrap(message)))
        return read(asyncio.run(getattr(target, f"a{method}")(wrap(message))))

    return run


@pytest.mark.parametrize("entry", [*ANSWERING, decider, agent])
@pytest.mark.parametrize(
    ("route", "message"), [*MESSAGES.items(), ("clarify", " "), ("retrieve", "锅炉的压力是多少")]
)
def test_all_agree_on_the_route(through, entry, route, message):
    assert through(entry, message, always_new())[0] == route


@pytest.mark.parametrize("entry", [*ANSWERING, langchain_retriever, llama_retriever])
@pytest.mark.parametrize(
    ("make_search", "halting", "halt", "steps"),
    [
        (always_new, {}, "done", 4),
        (always_new, {"t_max": 1}, "t_max", 1),
        (always_same, {}, "saturated", 2),
        (always_same, {"gamma": 1}, "done", 4),
        (lambda: Search(lambda _: []), {}, "no_evidence", 1),
    ],
)
def test_all_agree_on_the_halt(through, entry, make_search, halting, halt, steps):
    search = make_search()
    reported = through(entry, DECOMPOSE, search, halting=halting)
    assert reported == (("decompose", halt) if entry in ANSWERING else (None, None))
    assert len(search.questions) == steps + 1


@pytest.mark.parametrize("entry", [*ANSWERING, agent])
def test_all_confirm_a_lone_command_without_an_llm(through, entry):
    script = Script()
    assert (through(entry, "/think", Search(), script)[0], script.calls) == ("direct", [])


@pytest.mark.parametrize("entry", [*ANSWERING, decider, agent])
def test_the_production_controls_reach_them_all(through, entry, tmp_path):
    def route(**controls):
        return through(entry, RETRIEVE, always_new(), **controls)[0]

    arbiter, shadow = Script(other="direct"), {"state": "shadow", "file": tmp_path / "shadow.jsonl"}
    guarded = {"arbiter": arbiter, "redact": lambda text: text.replace("boiler", "[part]")}
    assert route(rules={"boiler": {"phrases": ["boiler"], "route": "direct"}}) == "direct"
    assert route(rollout={"state": "off", "route": "direct"}) == "direct"
    assert route(rollout=shadow, parts={"old_router": lambda *_: "direct"}) == "direct"
    assert route(grey={"decompose": 1}, parts=guarded) == "direct"
    assert (len(arbiter.calls), "brew [part]" in arbiter.last_prompt) == (1, True)
    assert len(shadow["file"].read_text().splitlines()) == 1
