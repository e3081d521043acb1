"""The applications, before and after the switch, and the demo."""

import difflib
import importlib
import re
import sys
from unittest.mock import Mock

import pytest
from langchain_core.messages import AIMessage
from langchain_core.vectorstores import InMemoryVectorStore

from examples import demo
from for_langchain import Chat, Store
from for_llama_index import Index, Model
from for_sources import ChainEmbeddings, IndexEmbedding
from lag_router import ROUTES
from places import ROOT
from scripted import CLARIFY, DECOMPOSE, DIRECT, FINAL, RETRIEVE, Script, always_new, turns

VERSIONS = ["before", "after"]


def build(version, name, *parts):
    return importlib.import_module(f"examples.{version}.{name}").build(*parts)


@pytest.mark.parametrize("name", ["graph", "chain", "agent", "engine", "adaptive", "cities"])
def test_the_docs_show_a_switch_of_at_most_five_lines(name):
    old, new = ((ROOT / "examples" / v / f"{name}.py").read_text().splitlines() for v in VERSIONS)
    changed = [line for line in difflib.ndiff(old, new) if line[0] in "+-" and line[2:]]
    docs = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert 1 <= len(changed) <= 5
    assert all(f"\n{line[0]}{line[2:]}\n" in docs for line in changed)


@pytest.mark.parametrize(("version", "calls"), [("before", 2), ("after", 1)])
@pytest.mark.parametrize(
    ("message", "node"), [(DIRECT, "chat"), (CLARIFY, "ask"), (RETRIEVE, "research")]
)
def test_the_graph_reaches_every_branch_with_one_call_fewer(version, calls, message, node):
    llm = Chat(script=Script(other=node))
    (update,) = build(version, "graph", llm, Store()).stream({"messages": message})
    assert (list(update), len(llm.script.calls)) == ([node], calls)


@pytest.mark.parametrize(
    ("version", "message", "calls", "sources"),
    [
        ("before", RETRIEVE, 2, 1),
        ("before", DECOMPOSE, 2, 1),
        ("after", DIRECT, 1, 0),
        ("after", RETRIEVE, 1, 1),
        ("after", "How long is it?", 1, 1),
        ("after", DECOMPOSE, 4, 3),
    ],
)
def test_the_chain_keeps_its_prompt_and_streams_a_string(version, message, calls, sources):
    llm, history = Chat(), turns("What does the warranty cover?", "It covers the boilers.")
    chain = build(version, "chain", llm, Store(search=always_new()))
    chunks = list(chain.stream({"question": message, "chat_history": history}))
    assert ("".join(chunks), len(chunks) >= 5, len(llm.script.calls)) == (FINAL, True, calls)
    assert len(re.findall(r"^\(S\d\)", llm.script.last_prompt, re.MULTILINE)) == sources


@pytest.mark.parametrize(
    ("version", "message", "calls", "searches"),
    [
        ("before", CLARIFY, 2, 1),
        ("before", DIRECT, 2, 1),
        ("before", RETRIEVE, 2, 1),
        ("after", CLARIFY, 2, 1),
        ("after", DIRECT, 1, 0),
        ("after", RETRIEVE, 2, 1),
    ],
)
def test_the_agent_still_searches_when_it_should(version, message, calls, searches):
    def eager(messages):
        if llm.offered[-1] and messages[-1]["role"] == "user":
            call = {"name": "search_manual", "args": {"query": message}, "id": "1"}
            return AIMessage("", tool_calls=[call])
        return FINAL

    llm, store = Chat(script=eager), Store()
    build(version, "agent", llm, store).invoke({"messages": message})
    assert (len(llm.offered), len(store.search.questions)) == (calls, searches)


@pytest.mark.parametrize(("version", "calls"), [("before", 2), ("after", 1)])
@pytest.mark.parametrize(("message", "tool"), [(RETRIEVE, 0), (DECOMPOSE, 1)])
def test_the_engine_reaches_every_tool_with_one_call_fewer(version, calls, message, tool):
    llm = Model(script=Script(other=f'[{{"choice": {tool + 1}, "reason": "It fits."}}]'))
    response = build(version, "engine", llm, Index()).query(message)
    assert (response.metadata["selector_result"].ind, len(llm.script.calls)) == (tool, calls)


@pytest.mark.parametrize(("version", "calls"), [("before", 2), ("after", 1)])
@pytest.mark.parametrize(
    ("message", "node"),
    [("What are the types of agent memory?", "store"), ("What is the weather in Oslo?", "web")],
)
def test_the_adaptive_graph_searches_the_same_place(version, calls, message, node):
    llm, store = Chat(script=Script(other=node)), InMemoryVectorStore(ChainEmbeddings())
    store.add_texts(["An agent has short-term and long-term memory."])
    updates = build(version, "adaptive", llm, store, Store()).stream({"messages": message})
    visited = [name for update in updates for name in update]
    assert (visited, len(llm.script.calls)) == ([node, "generate"], calls)


@pytest.mark.parametrize(("version", "selections"), [("before", 1), ("after", 0)])
@pytest.mark.parametrize(
    ("message", "tool", "found"),
    [
        ("Which city has the highest population?", 0, "[('Tokyo',)]"),
        ("When did Toronto's main museum open?", 1, "1914"),
        ("Where is the National Museum in Tokyo?", 2, "Ueno"),
        ("Tell me about the museums of Berlin", 3, "Museum Island"),
    ],
)
def test_the_cities_engine_asks_the_same_tool(version, selections, message, tool, found):
    def reply(messages):
        prompts.append(prompt := str(messages))
        if "Some choices are given" in prompt:
            return f'[{{"choice": {tool + 1}, "reason": "It fits."}}]'
        return "SELECT city FROM city_stats ORDER BY population DESC LIMIT 1"

    prompts = []
    response = build(version, "cities", Model(script=reply), IndexEmbedding()).query(message)
    assert response.metadata["selector_result"].ind == tool
    assert found in response.source_nodes[0].text
    assert sum("Some choices are given" in prompt for prompt in prompts) == selections


def test_the_demo_takes_all_four_branches_in_both_frameworks(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["demo"])
    demo.main()
    shown = capsys.readouterr().out
    for framework in ("LangChain", "LlamaIndex"):
        assert set(re.findall(rf"{framework} +the (\w+) branch", shown)) == set(ROUTES)
    assert "Descale every three months" in shown


def test_the_demo_can_answer_a_bridge_with_one_call_in_each_framework(monkeypatch):
    models = Chat(), Model()
    monkeypatch.setitem(sys.modules, "examples.servers", Mock(chat_models=lambda *_: models))
    monkeypatch.setattr("sys.argv", ["demo", demo.MESSAGES[3], "--llm", "URL", "--one-call"])
    demo.main()
    assert [model.script.purposes for model in models] == [["answer"], ["answer"]]


def test_the_demo_answers_when_it_has_an_llm():
    message = "How often should I descale the Atlas-7?"
    assert demo.langchain_chain(Chat()).invoke(message) == FINAL
    assert str(demo.llama_index_engine(Model()).query(message)) == FINAL


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("lag_agent", ["0 searches", "small model", "withheld: saturated", "large model"]),
        ("search_tool", ["[1] Pump", "Ostrel", "Documents", "nodes"]),
        ("workflow", ["no search is needed", "found: Descaling", "What do you mean"]),
    ],
)
async def test_the_agent_examples_run_with_no_key(name, shown, capsys):
    await importlib.import_module(f"examples.agents.{name}").main()
    printed = capsys.readouterr().out
    assert all(each in printed for each in shown)
