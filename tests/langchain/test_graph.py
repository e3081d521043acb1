import asyncio
import enum
import json
import threading
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from applications import assistant
from for_langchain import Chat, Store
from lag_router import LagRouterError
from langchain_lag_router.graph import clarify_node, decide_node, decompose_node, route_edge
from scripted import CLARIFY, DECOMPOSE, DIRECT, FINAL, RETRIEVE, Script

THREAD = {"configurable": {"thread_id": "1"}}


class DictState(TypedDict, total=False):
    question: str
    answer: str
    decision: dict
    documents: list


@dataclass
class DataState:
    question: str
    answer: str = ""
    decision: dict = field(default_factory=dict)
    documents: list = field(default_factory=list)


class ModelState(BaseModel):
    question: str
    answer: str = ""
    decision: dict = {}
    documents: list = []


def says(text):
    return lambda _: {"messages": [AIMessage(text)]}


def branching(edge, *nodes):
    graph = StateGraph(MessagesState)
    for node in nodes:
        graph.add_node(node, says(node))
    return graph.add_conditional_edges(START, edge).compile()


def test_a_route_with_no_node_goes_to_retrieve_and_the_edge_is_drawn():
    class Node(str, enum.Enum):  # noqa: UP042, since this is the kind that people have
        CHAT = "chat"

    graph = branching(route_edge(retrieve="search", direct=Node.CHAT), "search", "chat", "other")
    tool_turn = [("user", DIRECT), ToolMessage("What is X?", tool_call_id="1")]
    for messages, node in [(DIRECT, "chat"), (CLARIFY, "search"), (tool_turn, "chat")]:
        assert graph.invoke({"messages": messages})["messages"][-1].text == node
    assert {e.target for e in graph.get_graph().edges if e.source == START} == {"search", "chat"}
    forced = graph.invoke({"messages": RETRIEVE}, {"configurable": {"lag_force": "direct"}})
    assert forced["messages"][-1].text == "chat"


def test_mistakes_show_at_once():
    with pytest.raises(ValueError, match="serch"):
        branching(route_edge(retrieve="serch"), "search")
    with pytest.raises(LagRouterError, match="names of nodes"):
        route_edge(retrieve=says("x"))
    with pytest.raises(LagRouterError, match="key="):
        route_edge(retrieve="search")({"prompt": "hi"}, {})


@pytest.mark.parametrize("state", [DictState, DataState, ModelState])
async def test_state_of_ones_own_is_read_written_and_checkpointed(state):
    node = decompose_node(llm=Chat(), retriever=Store(), key="question", context_key="documents")
    graph = StateGraph(state)
    graph.add_node("decide", decide_node(key="question")).add_node("research", node)
    graph.add_node("ask", clarify_node(key="question")).add_edge(START, "decide")
    graph.add_conditional_edges(
        "decide", route_edge(retrieve="research", clarify="ask", key="question")
    )
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph.compile(saver).invoke({"question": DECOMPOSE}, THREAD)
        stored = graph.compile(saver).get_state(THREAD).values
    assert (stored["answer"], len(stored["documents"])) == (FINAL, 2)
    assert json.loads(json.dumps(stored["decision"])) == stored["decision"]
    assert (stored["decision"]["route"], stored["decision"]["version"]) == ("decompose", 1)
    asked = await graph.compile().ainvoke({"question": CLARIFY})
    assert asked["answer"] == 'What do you mean by "it"?'


@pytest.mark.parametrize(
    ("message", "shown"), [(DECOMPOSE, FINAL), (CLARIFY, "What should I fix?")]
)
async def test_the_user_is_streamed_the_reply_once_and_nothing_else(message, shown):
    graph, state = assistant(Chat()), {"messages": message}
    synced = [chunk.text for chunk, _ in graph.stream(state, stream_mode="messages")]
    awaited = [chunk.text async for chunk, _ in graph.astream(state, stream_mode="messages")]
    assert "".join(synced) == "".join(awaited) == shown
    assert message == CLARIFY or len(synced) >= 5


def test_messages_may_stand_under_a_key_of_ones_own():
    class State(TypedDict):
        chat: Annotated[list, add_messages]

    graph = StateGraph(State).add_node(
        "a", decompose_node(llm=Chat(), retriever=Store(), key="chat")
    )
    assert (
        graph.add_edge(START, "a").compile().invoke({"chat": DECOMPOSE})["chat"][-1].text == FINAL
    )


def test_a_plain_question_back_is_resolved_by_the_next_turn():
    store = Store()
    graph = assistant(Chat(), InMemorySaver(), store=store)
    assert graph.invoke({"messages": CLARIFY}, THREAD)["messages"][-1].text == "What should I fix?"
    reply = graph.invoke({"messages": "the low brew pressure"}, THREAD)["messages"][-1]
    assert (reply.text, reply.response_metadata["lag"]["flags"]) == (FINAL, ["clarified"])
    assert store.search.questions == [f"{CLARIFY}\nthe low brew pressure"]


def test_an_interrupt_resumes_after_a_restart_without_asking_the_llm_again(tmp_path):
    path = str(tmp_path / "graph.db")
    with SqliteSaver.from_conn_string(path) as saver:
        paused = assistant(Chat(), saver, pauses=True).invoke({"messages": CLARIFY}, THREAD)
    assert paused["__interrupt__"][0].value["question"] == "What should I fix?"

    llm = Chat(script=Script(clarify="Another question?"))
    with SqliteSaver.from_conn_string(path) as saver:
        state = assistant(llm, saver, pauses=True).invoke(Command(resume="brew pressure"), THREAD)
    texts = [message.text for message in state["messages"]]
    assert texts == [CLARIFY, "What should I fix?", "brew pressure", FINAL]
    assert llm.script.purposes == ["answer"]


async def test_an_async_interrupt_joins_the_chosen_option_to_the_question():
    llm = Chat(script=Script(clarify="Which one?\n- the pump\n- the boiler"))
    graph = StateGraph(DictState).add_node(
        "ask", clarify_node(llm=llm, interrupt=True, key="question")
    )
    graph = graph.add_edge(START, "ask").compile(InMemorySaver())
    await graph.ainvoke({"question": CLARIFY}, THREAD)
    assert await graph.ainvoke(Command(resume="2"), THREAD) == {
        "question": f"{CLARIFY}\nthe boiler"
    }
    assert llm.script.purposes == ["clarify"]


def test_a_retrievers_own_interrupt_is_not_swallowed():
    graph = assistant(Chat(), InMemorySaver(), store=RunnableLambda(lambda _: interrupt("May I?")))
    assert graph.invoke({"messages": DECOMPOSE}, THREAD)["__interrupt__"][0].value == "May I?"


async def test_a_parsed_reply_is_streamed_once():
    graph, state = assistant(Chat() | StrOutputParser()), {"messages": DECOMPOSE}
    synced = [chunk.text for chunk, _ in graph.stream(state, stream_mode="messages")]
    awaited = [chunk.text async for chunk, _ in graph.astream(state, stream_mode="messages")]
    assert ("".join(synced), "".join(awaited), len(synced) >= 5) == (FINAL, FINAL, True)


@pytest.mark.parametrize(("last", "reply"), [(2, "the boiler"), ("the valve", "the valve")])
def test_a_number_picks_an_option_and_anything_else_is_asked_again(last, reply):
    llm = Chat(script=Script(clarify="Which one?\n- the pump\n- the boiler"))
    graph = assistant(llm, InMemorySaver(), pauses=True)
    graph.invoke({"messages": CLARIFY}, THREAD)
    for unusable in (7, True, ["the pump"]):
        paused = graph.invoke(Command(resume=unusable), THREAD)
        assert paused["__interrupt__"][0].value["question"] == "Which one?"
    assert graph.invoke(Command(resume=last), THREAD)["messages"][2].text == reply


@pytest.mark.parametrize("is_async", [False, True])
def test_each_parallel_step_gets_its_own_approval(is_async):
    def search(question):
        if question == "Who makes the pump?" and not approved:  # the later step asks first
            later_has_asked.wait(5)
        if question != DECOMPOSE:
            try:
                approved.append((question, interrupt(question)))
            finally:
                later_has_asked.set()
        return Store().invoke("Atlas-7")

    def run(given):
        return (
            asyncio.run(graph.ainvoke(given, THREAD)) if is_async else graph.invoke(given, THREAD)
        )

    approved, later_has_asked = [], threading.Event()
    steps = ["Who makes the pump?", "Who makes the valve?", "Who makes the tank?"]
    node = decompose_node(
        llm=Chat(), planner=lambda q: steps * (q == DECOMPOSE), retriever=RunnableLambda(search)
    )
    graph = (
        StateGraph(MessagesState).add_node("a", node).add_edge(START, "a").compile(InMemorySaver())
    )
    state = run({"messages": DECOMPOSE})
    for step in steps:
        assert state["__interrupt__"][0].value == step
        state = run(Command(resume=step))
    assert (set(approved), state["messages"][-1].text) == ({(s, s) for s in steps}, FINAL)
