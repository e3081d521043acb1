import copy
import pickle
from operator import itemgetter

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import (
    ConfigurableField,
    RunnableBranch,
    RunnableLambda,
    RunnablePassthrough,
)
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from for_langchain import Chat
from lag_router import ROUTES, LagRouterError
from lag_router._scoring.model import Model
from langchain_lag_router import LagDecider, LagRouter
from scripted import CLARIFY, DECOMPOSE, DIRECT, FINAL, MESSAGES, RETRIEVE, router_with

CALL = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])


def named(**more):
    return LagRouter(**{route: lambda _, route=route: route for route in ROUTES}, **more)


@pytest.mark.parametrize(
    "shape",
    [
        DECOMPOSE,
        HumanMessage(DECOMPOSE),
        ("human", DECOMPOSE),
        {"role": "user", "content": DECOMPOSE},
        [SystemMessage("Be brief."), ("user", DECOMPOSE)],
        [HumanMessage(DECOMPOSE), CALL, ToolMessage("thanks", tool_call_id="1")],
        [{"type": "text", "text": DECOMPOSE}],
        HumanMessage([{"type": "input_text", "text": "Hello"}, DECOMPOSE]),
        ChatPromptTemplate([("human", "{q}")]).invoke({"q": DECOMPOSE}),
        {"question": DECOMPOSE, "language": "en"},
        {"input": DECOMPOSE, "chat_history": []},
        {"messages": [HumanMessage(DECOMPOSE)]},
        {"anything": DECOMPOSE},
        {"question": DECOMPOSE, "type": "faq", "content": "", "history": [["hi", None]]},
        [HumanMessage(DECOMPOSE), CALL, HumanMessage([{"type": "tool_result", "content": "x"}])],
    ],
    ids=lambda shape: type(shape).__name__,
)
def test_every_input_shape_reaches_its_branch_unchanged(shape):
    assert LagRouter(retrieve=str, decompose=lambda given: given).invoke(shape) is shape


@pytest.mark.parametrize(
    "history",
    [
        [HumanMessage("What is the warranty?"), AIMessage("It covers the boilers.")],
        [("What is the warranty?", "It covers the boilers.")],
        "Human: What is the warranty?\nAI: It covers the boilers.",
    ],
)
def test_chat_history_settles_a_follow_up(history):
    assert named().invoke({"question": "How long is it?", "chat_history": history}) == "retrieve"


def test_a_question_is_not_its_own_history():
    assert named().invoke({"question": CLARIFY, "messages": [("user", CLARIFY)]}) == "clarify"


def test_images_count_as_referents_and_alone_are_asked_about():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    assert named().invoke(HumanMessage(["Can you fix this?", image])) != "clarify"
    assert named().invoke(HumanMessage([image])) == "clarify"


@pytest.mark.parametrize("bad", [None, 7, {}, [], {"a": "x", "b": "y"}, [AIMessage("hi")], [7]])
def test_input_with_no_message_names_the_shapes_we_take(bad):
    with pytest.raises(LagRouterError, match="Pass a str, a message"):
        named().invoke(bad)


def test_key_names_the_message():
    assert named(key="b").invoke({"a": DIRECT, "b": RETRIEVE}) == "retrieve"


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"retrieve": str, "decomposee": str}, "decomposee"),
        ({"direct": str}, "retrieve: Field required"),
        ({"retrieve": "search"}, "a branch is a Runnable"),
        ({"retrieve": str, "router": {}}, "takes a Router"),
    ],
)
def test_a_wrong_argument_is_named(fields, says):
    with pytest.raises(LagRouterError, match=says):
        LagRouter(**fields)


def test_a_branch_reads_the_decision_and_a_missing_one_falls_to_retrieve():
    seen = LagRouter(retrieve=lambda _, config: config["metadata"]["lag_decision"]).invoke(CLARIFY)
    assert (seen["route"], seen["flags"]) == ("retrieve", ["route_unavailable"])


async def test_a_batch_is_scored_in_one_model_call(monkeypatch):
    calls, predict = [], Model.predict
    monkeypatch.setattr(
        Model, "predict", lambda m, read: calls.append([e.text for e in read]) or predict(m, read)
    )
    inputs = [*MESSAGES.values(), None]
    synced = named().batch(inputs, return_exceptions=True)
    awaited = await named().abatch(inputs, return_exceptions=True)
    assert synced[:4] == awaited[:4] == list(ROUTES)
    assert isinstance(synced[4], LagRouterError)
    assert calls == [[RETRIEVE, DECOMPOSE, CLARIFY]] * 2


async def test_a_branch_streams_through():
    router = LagRouter(retrieve=Chat() | StrOutputParser())
    chunks = list(router.stream(RETRIEVE))
    assert ("".join(chunks), len(chunks) >= 5) == (FINAL, True)
    assert [chunk async for chunk in router.astream(RETRIEVE)] == chunks
    events = [event async for event in router.astream_events(RETRIEVE, version="v2")]
    tokens = [event for event in events if event["event"] == "on_chat_model_stream"]
    assert tokens[0]["parent_ids"][0] == events[0]["run_id"]


async def test_each_call_is_one_run_with_the_branch_as_its_child():
    runs = RunCollectorCallbackHandler()
    config, router = {"callbacks": [runs]}, LagRouter(retrieve=Chat())
    router.invoke(RETRIEVE, config)
    await router.ainvoke(RETRIEVE, config)
    list(router.stream(RETRIEVE, config))
    _ = [chunk async for chunk in router.astream(RETRIEVE, config)]
    tree = [(run.name, [child.name for child in run.child_runs]) for run in runs.traced_runs]
    assert tree == [("LagRouter", ["Chat"])] * 4


def test_retries_and_fallbacks_work():
    faults = [OSError()]

    def flaky(_):
        if faults:
            raise faults.pop()
        return "mended"

    assert (
        LagRouter(retrieve=flaky).with_retry(wait_exponential_jitter=False).invoke("x") == "mended"
    )
    broken = LagRouter(retrieve=lambda _: 1 / 0)
    assert broken.with_fallbacks([named()]).invoke(RETRIEVE) == "retrieve"


def test_the_route_and_the_router_are_configurable():
    configs = [{"configurable": {"lag_force": route}} for route in ROUTES]
    assert named().batch([RETRIEVE] * 4, configs) == list(ROUTES)
    tunable = named().configurable_fields(router=ConfigurableField(id="router"))
    lax = {"configurable": {"router": router_with(schedule={"tau": 9})}}
    assert (tunable.invoke(DECOMPOSE), tunable.invoke(DECOMPOSE, lax)) == ("decompose", "retrieve")


def test_branches_show_in_the_graph_and_the_config_specs():
    model = Chat().configurable_fields(offered=ConfigurableField(id="offered"))
    router = LagRouter(
        direct=model, retrieve=model | StrOutputParser(), clarify=RunnableLambda(str)
    )
    labels = {edge.data for edge in router.get_graph().edges}
    assert labels == {None, "direct", "retrieve", "clarify"}
    assert "StrOutputParser" in router.get_graph().draw_mermaid()
    assert {"offered", "lag_force"} <= {spec.id for spec in router.config_specs}


def test_a_used_router_pickles_and_copies():
    router = LagRouter(retrieve=RunnablePassthrough())
    router.invoke(RETRIEVE)
    for twin in (pickle.loads(pickle.dumps(router)), copy.deepcopy(router)):
        assert twin.invoke(RETRIEVE) == RETRIEVE


def test_the_decider_feeds_assign_and_runnable_branch():
    chain = RunnablePassthrough.assign(decision=LagDecider()) | RunnableBranch(
        (lambda given: given["decision"].route == "direct", lambda _: "chat"),
        itemgetter("question"),
    )
    assert chain.batch([{"question": DIRECT}, {"question": RETRIEVE}]) == ["chat", RETRIEVE]
    assert [*chain.stream({"question": DIRECT})] == ["chat"]
