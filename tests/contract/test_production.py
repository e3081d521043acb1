"""The production controls from both frameworks, and the examples that use them."""

import asyncio
import subprocess
import sys

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.query_engine import RouterQueryEngine
from llama_index.core.schema import TextNode
from llama_index.core.tools import ToolMetadata

import llama_index_lag_router as llama
from examples.production import assistant, code_assistant, document_chat
from for_langchain import Chat, Store
from for_llama_index import Index, Model
from for_sources import MANUAL, OFF_TOPIC, WEB, IndexEmbedding, Topics
from lag_router import LagRouterError, Passage, Router, Source
from langchain_lag_router import LagChain, LagDecider, LagRetriever, LagRouter
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import decompose_node, route_edge
from places import ROOT
from scripted import CHAIN, DECOMPOSE, DIRECT, FINAL, RETRIEVE, Script, always_new, turns
from signals import scored

HAIKU = "Write a haiku about rain"


def hinted(**hints):
    return {"configurable": {"lag_hints": hints, "thread_id": "1"}}


def by_depth(**settings):
    return scored(depth=lambda text: {DECOMPOSE: 2, HAIKU: 0}.get(text, 1), **settings)


def tools(*names):
    return [tool(name, description="A tool.")(lambda query: "Done.") for name in names]


def used(models):
    """The one that was called since the last time."""
    (name,) = [name for name, model in models.items() if model.script.calls]
    models[name].script.calls.clear()
    return name


def test_the_code_assistant_chooses_between_two_models():
    models = {"cheap": Chat(), "capable": Chat()}
    agent = code_assistant.build(*models.values(), tools("search_code"))
    for question, options, model in [
        ("LGTM, thanks", {}, "cheap"),
        ("Where is the retry limit set?", {}, "cheap"),
        ("Where is the retry limit set?", {"repositories": 9, "repository": "api"}, "cheap"),
        ("Where is the retry limit set?", {"trace": True}, "capable"),
        ("What is the blast radius of renaming Client?", {}, "capable"),
        ("Where are all callers of parse_config?", {}, "capable"),
    ]:
        assert code_assistant.ask(agent, question, **options) == FINAL
        assert used(models) == model, (question, options)


def test_the_document_chat_has_a_gate_and_an_arbiter():
    def chat(message, uploaded=1, **settings):
        arbiter, index = Model(script=Script(other="direct")), Index()
        parts = (Model(), arbiter, IndexEmbedding(), index, MANUAL.description)
        response = document_chat.ask(
            document_chat.build(*parts, **settings), message, uploaded=uploaded
        )
        assert response.response == FINAL
        return response.metadata["flags"], len(index.search.questions), len(arbiter.script.calls)

    sure = {"clarify": 0, "direct": 0, "decompose": 0}
    assert chat(RETRIEVE, grey=sure) == ((), 1, 0)
    assert chat(OFF_TOPIC, grey=sure) == (("off_topic",), 0, 0)
    assert chat(RETRIEVE, uploaded=0) == (("nothing_to_search",), 0, 0)
    assert chat(RETRIEVE, grey={"decompose": 1}) == (("arbitrated",), 0, 1)


def test_the_assistant_has_tiers_modes_and_an_envelope():
    models, store, history = {"cheap": Chat(), "capable": Chat()}, Store(), []
    chain = assistant.build(*models.values(), store)

    def say(message, pinned=()):
        result = assistant.ask(
            chain,
            [*history, ("user", message)],
            user={"name": "Ada", "timezone": "UTC"},
            calendar=lambda _: "Dentist at 3",
            memories=lambda _: ["Likes tea"],
            pinned=pinned,
        )
        history.extend([("user", message), ("ai", result["answer"])])
        prompt = "".join(m.script.last_prompt for m in models.values() if m.script.calls)
        held = [word for word in ("Ada", "Q3", "9 bar", "Dentist", "tea") if word in prompt]
        return result["decision"].mode, used(models), held, "context_trimmed" in result["flags"]

    everything, long = ["Ada", "9 bar", "Dentist", "tea"], ["Q3 rose. " * 900, "Q3 fell. " * 900]
    assert say("/quick hello") == ("quick", "cheap", ["Ada"], False)
    assert say(RETRIEVE) == ("auto", "cheap", everything, False)
    assert say("Summarise the deck", long)[2:] == (["Ada", "Q3"], True)
    assert say(f"/think {RETRIEVE}", long) == (
        "think",
        "capable",
        ["Ada", "Q3", "Dentist", "tea"],
        False,
    )
    assert len(store.search.questions) == 1


def test_the_metrics_example_serves_them_on_loopback():
    command = [sys.executable, "-m", "examples.production.metrics", "--port", "0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as served:
        url = served.stdout.readline().strip()
        print(DIRECT, file=served.stdin, flush=True)
        assert served.stdout.readline() == "direct trivial\n"
        page = httpx.get(url, trust_env=False).text
    assert url.startswith("http://127.0.0.1:")
    assert "lag_complexity_requests_total 1.0" in page


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream"])
def test_a_chain_takes_a_model_for_each_tier(method):
    models = {"cheap": Chat(), "capable": Chat()}
    call = getattr(LagChain(llm=models, retriever=Store(), router=by_depth()), method)
    for message, model in ((RETRIEVE, "cheap"), (DECOMPOSE, "capable")):
        asyncio.run(call(message)) if method == "ainvoke" else list(call(message))
        assert used(models) == model


@pytest.mark.parametrize("streaming", [False, True])
def test_an_engine_takes_a_model_for_each_tier(streaming):
    models = {"cheap": Model(), "capable": Model()}
    engine = llama.LagQueryEngine(models, Index(), router=by_depth(), streaming=streaming)
    for message, model in ((RETRIEVE, "cheap"), (DECOMPOSE, "capable")):
        assert str(engine.query(message)) == FINAL
        assert used(models) == model


@pytest.mark.parametrize(
    "make",
    [
        lambda: LagChain(llm={"chaep": Chat()}, retriever=Store()),
        lambda: llama.LagQueryEngine({"chaep": Model()}, Index()),
        lambda: LagMiddleware(models={"chaep": Chat()}),
    ],
)
def test_a_misspelt_model_is_refused_at_once(make):
    with pytest.raises(LagRouterError, match="cheap, capable, trivial"):
        make()


def test_langchain_passes_hints_everywhere():
    deck, parts = Document("The deck.", id="deck"), {"llm": Chat(), "retriever": Store()}
    assert LagDecider().batch([RETRIEVE], hinted(sources=0))[0].route == "direct"
    assert LagRetriever(**parts).invoke(RETRIEVE, hinted(pinned=[deck, "Notes."])) == [
        deck,
        Document("Notes."),
    ]
    graph = StateGraph(MessagesState).add_node("answer", decompose_node(**parts))
    graph.add_node("chat", lambda _: {"messages": [AIMessage("Chat.")]})
    graph.add_conditional_edges(START, route_edge(retrieve="answer", direct="chat"))
    graph = graph.compile(InMemorySaver())
    assert graph.invoke({"messages": RETRIEVE}, hinted(sources=0))["messages"][-1].text == "Chat."
    graph.invoke({"messages": RETRIEVE}, hinted(pinned=[deck], live=lambda _: "Rain."))
    assert "[1] The deck.\n\nLive data:\n- Rain." in parts["llm"].script.last_prompt


async def test_llama_index_passes_hints_everywhere():
    deck, llm, index = TextNode(text="The deck."), Model(), Index()
    query = llama.LagQuery(RETRIEVE, hints={"pinned": [deck, "Notes."]})
    engine = RouterQueryEngine(llama.LagSelector(), llama.route_tools(index, llm), llm=llm)
    for nodes in (
        engine.query(query).source_nodes,
        (await engine.aquery(query)).source_nodes,
        llama.LagRetriever(index, llm).retrieve(query),
        llama.LagChatEngine(llm, index).stream_chat(RETRIEVE, hints=query.hints).source_nodes,
    ):
        assert (nodes[0].node, nodes[1].text) == (deck, "Notes.")
    response = engine.query(llama.LagQuery(RETRIEVE, hints={"sources": 0}))
    assert (response.metadata["decision"].route, index.search.questions) == ("direct", [])


def test_a_command_outlives_the_frameworks_windows():
    for first in (("user", "/think"), {"role": "user", "content": "/think"}, ("/think", "OK.")):
        messages = [("user", "hi"), first, *turns(*["Fine."] * 200), ("user", DIRECT)]
        assert LagDecider().invoke(messages).mode == "think"
    memory = ChatMemoryBuffer(token_limit=20, tokenizer_fn=str.split)
    engine = llama.LagChatEngine(Model(), Index(), memory=memory)
    modes = [engine.chat(each).metadata["decision"].mode for each in ["/think", *[DIRECT] * 6]]
    assert set(modes) == {"think"}


def test_neither_a_selector_nor_a_missing_branch_gets_round_search_in():
    other = type(MANUAL)("service", MANUAL.description, MANUAL.examples)
    branches = {source: lambda _, name=source.name: name for source in (WEB, MANUAL, other)}
    chain = LagRouter(retrieve=branches, embedder=Topics(), selector=lambda _: "web")
    assert chain.invoke(RETRIEVE) == chain.invoke(DIRECT) == "web"
    for message in (RETRIEVE, DIRECT):
        assert chain.invoke(message, hinted(search_in="internal")) == "manual"
    with pytest.raises(LagRouterError, match="rules out every source"):
        LagRouter(retrieve={WEB: branches[WEB]}).invoke(RETRIEVE, hinted(search_in="internal"))

    selector = llama.LagSelector(router=Router(sources=[WEB, MANUAL], embedder=Topics()))
    offered = [ToolMetadata(source.description, source.name) for source in (WEB, MANUAL)]
    for message in ("What is in the news?", DIRECT):
        assert selector.select(offered, message).inds == [0]
        query = llama.LagQuery(message, hints={"search_in": "internal"})
        assert selector.select(offered, query).inds == [1]


def test_with_a_redactor_a_selector_s_error_is_not_quoted(caplog):
    caplog.set_level("DEBUG", "lag_router")
    branches = dict.fromkeys((WEB, MANUAL), lambda _: "Done.")
    router = Router(redact=lambda text: "")
    chain = LagRouter(retrieve=branches, selector=lambda text: {}[text], router=router)
    assert chain.invoke(DIRECT) == "Done."
    assert "KeyError" in caplog.text
    assert DIRECT not in caplog.text


def test_the_middleware_follows_modes_search_in_and_the_envelope():
    llm, router = Chat(), by_depth(parts={"sources": [MANUAL, WEB]})
    agent = create_agent(
        llm,
        tools("search_docs", "web", "create_task"),
        system_prompt="Be brief.",
        middleware=[LagMiddleware(router=router)],
        checkpointer=InMemorySaver(),
    )

    def offered(message, **hints):
        assert "lag_context" not in agent.invoke({"messages": message}, hinted(**hints))
        return llm.offered[-1]

    assert agent.invoke({"messages": "/quick"}, hinted())["messages"][-1].text.endswith("quick.")
    assert offered(HAIKU) == []
    assert offered("Create a task for Friday") == ["search_docs", "web", "create_task"]
    assert offered(RETRIEVE, search_in="internal") == ["search_docs", "create_task"]
    assert "search_docs" not in offered(RETRIEVE, pinned="The deck.", live=lambda _: "Rain.")
    system = llm.script.calls[-1][1][0]["content"]
    assert system.startswith("Be brief.\n\nIt is ")
    assert system.endswith("[1] The deck.\n\nLive data:\n- Rain.")
    offered(RETRIEVE)
    assert llm.script.calls[-1][1][0]["content"] == "Be brief."


@pytest.mark.parametrize("document", [Document("Q3."), TextNode(text="Q3."), Passage("Q3.")])
def test_one_document_may_be_pinned_without_a_list(document):
    chain = LagChain(llm=Chat(), retriever=Store(), router=by_depth())
    found = chain.invoke(RETRIEVE, hinted(pinned=document))["context"]
    assert [each.page_content for each in found] == ["Q3."]


def test_a_call_s_own_limit_beats_its_mode_s():
    router = scored(
        depth=lambda t: 1 + (t == DECOMPOSE), modes={"think": {"halting": {"t_max": 8}}}
    )
    parts = {"llm": Chat(script=Script(plan=CHAIN)), "retriever": Store(search=always_new())}
    chain = LagChain(router=router, **parts)
    assert (
        len(chain.invoke(f"/think {DECOMPOSE}", {"configurable": {"lag_t_max": 2}})["steps"]) == 2
    )


def test_search_in_withholds_a_provider_s_own_tool():
    class WithOwnTools(Chat):
        def bind_tools(self, tools, **_):
            return self.bind(tools=[tool["type"] for tool in tools])

    llm, web = WithOwnTools(), Source("web_search", "The news", external=True)
    middleware = LagMiddleware(router=by_depth(parts={"sources": [MANUAL, web]}))
    own = [{"type": "web_search"}, {"type": "code_interpreter"}]
    agent = create_agent(llm, own, middleware=[middleware])
    for where in ("smart", "internal"):
        agent.invoke({"messages": RETRIEVE}, hinted(search_in=where))
    assert llm.offered == [["web_search", "code_interpreter"], ["code_interpreter"]]
