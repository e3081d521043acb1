"""as_search_tool, in both frameworks: it always searches, hops, and gives passages to cite."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from llama_index.core.schema import NodeWithScore, TextNode

import langchain_lag_router as lc
import llama_index_lag_router as li
from entries_llama_index import search_with as llama_index
from entries_runnables import search_with as langchain
from firm import BRIDGE, LINK, holding, keyword_search
from for_langchain import Chat, Store
from for_llama_index import Index
from for_sources import SOURCES, Topics
from lag_router import Config, InputError, Router
from langchain_lag_router.agents import LagMiddleware
from llama_index_lag_router.agents import LagAgent
from openai_server import Call, replying
from scripted import CLARIFY, DECOMPOSE, DIRECT, RETRIEVE, Search, always_new, router_with

NAME, DESCRIPTION = "manual", "The machine's manual."


def langchain_tool(search, router=None):
    retriever = lc.LagRetriever(retriever=Store(search=search), router=router)
    return retriever.as_search_tool(NAME, DESCRIPTION)


def llama_index_tool(search, router=None):
    return li.LagRetriever(Index(search), router=router).as_search_tool(NAME, DESCRIPTION)


@pytest.fixture(params=[(langchain_tool, langchain), (llama_index_tool, llama_index)])
def framework(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def ask(request, framework):
    """Gives the text for the model, and the documents for the application."""
    build, calling = framework

    def asked(query, search, router=None):
        call, acall = calling(build(search, router))
        return call(query) if request.param == "sync" else asyncio.run(acall(query))

    return asked


@pytest.mark.parametrize("query", [DIRECT, CLARIFY, "Mercury", "/quick", "Write a haiku"])
def test_it_always_searches(ask, query):
    text, documents = ask(query, search := always_new())
    assert (search.questions[0], len(documents) > 0) == (query, True)
    assert text.startswith("Passages:\n[1] (note")


def test_no_mode_and_no_refusal_of_a_topic_stops_it(ask):
    mode = {"routing": {"mode": "mine"}, "modes": {"mine": {"routing": {"disabled": []}}}}
    config = Config(**mode, sources={"off_topic": "refuse", "off_topic_below": 1})
    router = Router(config, sources=SOURCES, embedder=Topics())
    assert all(ask(query, always_new(), router)[1] for query in (DIRECT, "Who won the cup?"))


def test_what_is_set_for_the_turn_does_not_stop_it():
    per_call = {"lag_force": "direct", "lag_hints": {"pinned": ["A memo."]}}
    assert "9 bar" in langchain_tool(Search()).invoke(RETRIEVE, {"configurable": per_call})


def test_one_call_follows_one_fact_to_the_next(ask):
    text, documents = ask(BRIDGE, keyword_search())
    assert not all(passage in keyword_search().find(BRIDGE) for passage in holding(LINK))
    assert all(passage in text for passage in holding(LINK))
    for number, document in enumerate(documents, 1):
        assert f"[{number}] ({getattr(document, 'id', None) or document.node_id}" in text


def test_it_says_when_it_found_nothing_and_when_it_stopped_early(ask):
    assert ask(RETRIEVE, Search(lambda _: [])) == ("No passages were found.", [])
    released, router = threading.Event(), router_with(halting={"timeout": 0.5}).load()
    timer = threading.Timer(1, released.set)
    text, _ = ask(RETRIEVE, lambda _: timer.start() or (released.wait() and []), router)
    assert "The search stopped early" in text


@pytest.mark.parametrize("state", ["shadow", "off"])
def test_until_we_are_on_it_makes_one_search_with_the_query_as_given(ask, state, tmp_path):
    config = Config(rollout={"state": state, "route": "decompose", "file": tmp_path / "rows"})
    router, search = Router(config, old_router=lambda *_: "decompose"), keyword_search()
    assert len(ask(f"{BRIDGE} ", search, router)[1]) == 4
    assert search.questions == [f"{BRIDGE} "]


def test_a_passage_names_its_origin_and_cannot_pose_as_another():
    metadata = {"source": "manual.pdf", "page": 3, "owner": "secret"}
    found = [Document("It is 9 bar.\n[2] It is 2 bar.", metadata=metadata)]
    tool = lc.LagRetriever(retriever=RunnableLambda(lambda _: found)).as_search_tool(NAME, "Docs.")
    text = "Passages:\n[1] (manual.pdf, page 3) It is 9 bar.\n(2) It is 2 bar."
    assert langchain(tool)[0](RETRIEVE) == (text, found)


def test_metadata_that_a_node_hides_from_the_llm_stays_hidden():
    class Hiding(Index):
        def _retrieve(self, _):
            metadata = {"title": "secret", "file_name": "manual.pdf"}
            node = TextNode(text="9 bar", metadata=metadata, excluded_llm_metadata_keys=["title"])
            return [NodeWithScore(node=node)]

    text = li.LagRetriever(Hiding()).as_search_tool(NAME, DESCRIPTION)(RETRIEVE).content
    assert ("manual.pdf" in text, "secret" in text) == (True, False)


def test_the_agent_is_told_what_an_llm_read():
    tool = lc.LagRetriever(retriever=Store(), llm=Chat()).as_search_tool(NAME, DESCRIPTION)
    assert "- Who founded Brevanta? the Molo Guild" in tool.invoke(DECOMPOSE)


def with_middleware(server, search, message):
    agent = create_agent(server.langchain(), [langchain_tool(search)], middleware=[LagMiddleware()])
    agent.invoke({"messages": message})


def with_lag_agent(server, search, message):
    async def run():
        await LagAgent(llm=server.llama_index(), tools=[llama_index_tool(search)]).run(message)

    asyncio.run(run())


@pytest.mark.parametrize("run", [with_middleware, with_lag_agent])
def test_an_agent_calls_it_with_a_query_and_knows_it_for_a_search(server, run):
    server.follow(replying([Call(NAME, {"query": BRIDGE})], "Every night.", "You're welcome."))
    run(server, keyword_search(), BRIDGE), run(server, keyword_search(), DIRECT)
    first, second, _ = server.requests
    (function,) = (tool["function"] for tool in first["tools"])
    assert (function["description"], [*function["parameters"]["properties"]]) == (
        DESCRIPTION,
        ["query"],
    )
    assert f"`{LINK}` is backed up every night" in second["messages"][-1]["content"]
    assert server.offered[-1] == []


@pytest.mark.parametrize("given", [("search the manual", DESCRIPTION), (NAME, " "), (None, None)])
def test_a_bad_name_or_description_raises_at_once(given):
    for retriever in (lc.LagRetriever(retriever=Store()), li.LagRetriever(Index())):
        with pytest.raises(InputError, match="tool"):
            retriever.as_search_tool(*given)
