"""With `reasoning.one_call`, the only LLM call is the final one, at every entry point."""

import pytest
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool, ToolMetadata

from answerers import ANSWERING, CONVERSING
from firm import BRIDGE, LINK, holding, keyword_search
from for_llama_index import Index, Model
from lag_router import ROUTES, LLMDepth, Pipeline, Source
from langchain_lag_router import LagRouter
from llama_index_lag_router import LagQueryEngine, LagSelector
from scripted import FINAL, Script, Search, turns
from signals import scored

REASONING = {"one_call": True, "second_look": True, "rewrite": True}
# Each is a close call, on which an arbiter would be asked.
SIGNALS = {
    "direct": {"depth": 0.25},
    "retrieve": {"depth": 1.55},
    "decompose": {"depth": 1.65},
    "clarify": {"ambiguity": 0.85},
}


def named(value):
    return getattr(value, "__name__", value)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("entry", "method"), ANSWERING, ids=named)
def test_a_message_costs_one_call_and_a_question_back_none(entry, method, route):
    script = Script()
    router = scored(**SIGNALS[route], reasoning=REASONING, parts={"arbiter": script})
    outcome = entry(method, script, keyword_search(), router, BRIDGE, [])
    expected = {"direct": ["direct"], "clarify": []}.get(route, ["answer"])
    assert (script.purposes, outcome.usage["llm_calls"]) == (expected, len(expected))
    if expected == ["answer"]:
        assert holding(LINK)[1] in script.last_prompt
        assert "not found" not in script.last_prompt


@pytest.mark.parametrize(("entry", "method"), CONVERSING, ids=named)
def test_a_follow_up_is_searched_with_no_rewrite(entry, method):
    script, search = Script(), keyword_search()
    history = turns("What does the Kestrel van carry?", "900 kilograms.")
    router = scored(reasoning=REASONING)
    outcome = entry(method, script, search, router, "And how many does it seat?", history)
    assert (script.purposes, outcome.text) == (["answer"], FINAL)
    assert "Kestrel" in search.questions[0]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_query_engine_among_the_tools_only_retrieves(is_async):
    llm = Model(script=(script := Script()))
    tool = QueryEngineTool.from_defaults(
        RetrieverQueryEngine.from_args(Index(keyword_search()), llm)
    )
    engine = LagQueryEngine(llm, tools=[tool], router=scored(depth=2, reasoning=REASONING))
    response = await engine.aquery(BRIDGE) if is_async else engine.query(BRIDGE)
    assert script.purposes == ["answer"]
    assert [node.text for node in response.source_nodes[:2]] == holding(LINK)


def test_nothing_else_that_may_be_an_llm_is_asked():
    asked = []

    def llm(*given):
        asked.append(given)
        return "1"

    twins = [Source(name, "delivery slots") for name in ("north", "south")]
    router = scored(depth=LLMDepth(llm), reasoning=REASONING, parts={"selector": llm})
    retrievers = dict.fromkeys(twins, Search(lambda _: ["Slots open at six."]))
    pipeline = Pipeline(Script(), retrievers, router=router, planner=llm, reader=llm, step_llm=llm)
    for route in (None, "retrieve", "decompose"):
        assert pipeline.ask("When do delivery slots open?", force=route).text == FINAL

    router = scored(reasoning=REASONING)
    branches = dict.fromkeys(twins, str.upper)
    assert LagRouter(retrieve=branches, selector=llm, router=router).invoke("delivery slots")
    selector = LagSelector(
        router=router, selector=LLMSingleSelector.from_defaults(Model(script=llm))
    )
    tools = [ToolMetadata("leases and rent", "a"), ToolMetadata("delivery slots", "b")]
    assert selector.select(tools, "When do delivery slots open?").ind == 1
    assert asked == []
