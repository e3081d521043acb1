"""Several targets for a route, in LangChain and in LlamaIndex."""

import asyncio
import operator
import sys
from typing import Annotated, TypedDict

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.base.base_selector import MultiSelection, SingleSelection
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.core.query_engine import CustomQueryEngine, RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.schema import TextNode
from llama_index.core.tools import QueryEngineTool, RetrieverTool, ToolMetadata

import langchain_lag_router as lc
import llama_index_lag_router as li
from for_langchain import Chat, Store
from for_llama_index import Index, Model
from for_sources import (
    HANDBOOK,
    MANUAL,
    MUSEUMS,
    MUSEUMS_PLAN,
    OFF_TOPIC,
    ON_BOILER,
    ON_BOTH,
    ON_LEAVE,
    SOURCES,
    WEB,
    ChainEmbeddings,
    IndexEmbedding,
    Topics,
)
from lag_router import LagRouterError, Router, Source
from langchain_lag_router.graph import route_edge
from scripted import DIRECT, FINAL, Script, Search
from signals import scored

FORCED = {"configurable": {"lag_force": "retrieve"}}


def finding(text):
    return Search(lambda _: [text])


def stores():
    return {source: Store(search=finding(source.name)) for source in (HANDBOOK, MANUAL)}


def branches():
    return {source: lambda _, name=source.name: name for source in (HANDBOOK, MANUAL)}


def test_lag_router_has_a_branch_for_each_source_and_one_for_off_topic():
    chain = lc.LagRouter(
        retrieve=branches(), direct=lambda _: "chat", off_topic=lambda _: "no", embedder=Topics()
    )
    outputs = chain.batch([ON_LEAVE, ON_BOILER, DIRECT, OFF_TOPIC])
    assert outputs == ["handbook", "manual", "chat", "no"]
    assert "retrieve: manual" in {edge.data for edge in chain.get_graph().edges}


def test_a_dict_is_a_branch_for_each_source_only_if_its_keys_are_sources():
    named = {source.name: branch for source, branch in branches().items()}
    assert (
        lc.LagRouter(retrieve=named, router=Router(sources=SOURCES)).invoke(ON_BOILER) == "manual"
    )
    assert lc.LagRouter(retrieve=named).invoke(ON_BOILER) == {name: name for name in named}


async def test_close_branches_all_run_if_their_outputs_can_be_joined():
    def output(**fields):
        return lc.LagRouter(embedder=Topics(), **fields).ainvoke(ON_BOTH, FORCED)

    assert {d.page_content for d in await output(retrieve=stores())} == {"handbook", "manual"}
    assert await output(retrieve=branches(), combine=sorted) == ["handbook", "manual"]
    assert await output(retrieve=branches()) in ("handbook", "manual")


@pytest.mark.parametrize("name", ["handbook", "manual"])
def test_lag_router_defers_to_the_old_router_only_when_close(name):
    chain = lc.LagRouter(retrieve=branches(), embedder=Topics(), selector=lambda _: name)
    assert chain.batch([ON_BOTH, ON_LEAVE, ON_BOILER], FORCED) == [name, "handbook", "manual"]


def test_each_route_chooses_among_its_own_sources():
    chain = lc.LagRouter(retrieve=branches(), decompose={MANUAL: lambda _: "deep"})
    assert chain.invoke(ON_LEAVE, {"configurable": {"lag_force": "decompose"}}) == "deep"


class State(TypedDict):
    question: str
    visited: Annotated[list, operator.add]


def visits(question, **edge):
    graph = StateGraph(State)
    for node in ("handbook", "manual", "web"):
        graph.add_node(node, lambda _, node=node: {"visited": [node]})
    edge = {"retrieve": [HANDBOOK, MANUAL], "embedder": Topics(), **edge}
    graph.add_conditional_edges(START, route_edge(key="question", **edge))
    return graph.compile().invoke({"question": question}, FORCED)["visited"]


def test_an_edge_has_a_node_for_each_source():
    assert visits(ON_BOILER) == ["manual"]
    assert visits(ON_BOILER, retrieve={HANDBOOK: "handbook", MANUAL: "web"}) == ["web"]
    assert visits(OFF_TOPIC, off_topic="web") == ["web"]


def test_an_edge_between_close_sources_defers_or_fans_out_or_takes_the_best():
    assert visits(ON_BOTH, selector=lambda state: "manual") == ["manual"]
    assert visits(ON_BOTH, fan_out=True) == ["handbook", "manual"]
    assert visits(ON_BOTH, selector=lambda state: "nowhere") == visits(ON_BOTH)
    assert len(visits(ON_BOTH)) == 1


async def test_lag_chain_takes_several_retrievers_and_embeds_them_once():
    embedder = ChainEmbeddings()
    chain = lc.LagChain(llm=Chat(), retriever=stores(), embedder=embedder)
    outputs = [chain.invoke(ON_LEAVE, {"configurable": {"lag_t_max": 2}})]
    outputs.append(await chain.ainvoke(ON_BOILER))
    assert [[d.page_content for d in o["context"]] for o in outputs] == [["handbook"], ["manual"]]
    assert embedder.topics.texts.count(MANUAL.examples[0]) == 1


def test_every_sources_search_gets_the_callers_config():
    def search(question, config):
        seen.append(config["configurable"]["tenant"])
        return []

    seen, several = [], dict.fromkeys((HANDBOOK, MANUAL), RunnableLambda(search))
    retriever = lc.LagRetriever(llm=None, retriever=several, force="retrieve", embedder=Topics())
    retriever.invoke(ON_BOTH, {"configurable": {"tenant": "acme"}})
    assert seen == ["acme", "acme"]


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: lc.LagRouter(retrieve=branches(), off_topic=print), "needs sources and an embed"),
        (lambda: lc.LagRouter(retrieve={"hr": print}, embedder=Topics()), "none were given"),
        (lambda: lc.LagChain(llm=None, retriever={"hr": Store()}), "no source named 'hr'"),
        (lambda: route_edge(retrieve=["a", "b"]), "no source named 'a'"),
        (lambda: route_edge(retrieve=[MANUAL, Source("manual", "Other")]), "2 sources are named"),
        (lambda: li.LagSelector(off_topic="web"), "needs embedder"),
        (lambda: li.LagSelector(embedder=Topics()).select(["Text", ""], DIRECT), "no description"),
        (lambda: li.LagQueryEngine(Model()), "either retriever= or tools="),
    ],
)
def test_a_callers_mistake_says_how_to_mend_it(mistake, says):
    with pytest.raises(LagRouterError, match=says):
        mistake()


TOOLS = [ToolMetadata(source.description, "query_engine_tool") for source in SOURCES]


class Theirs(li.LagSelector):
    def _select(self, choices, query):
        return MultiSelection(selections=[SingleSelection(index=len(choices) - 1, reason="mine")])

    async def _aselect(self, choices, query):
        return self._select(choices, query)


@pytest.mark.parametrize("embedder", [IndexEmbedding(), None], ids=["embedder", "bm25"])
def test_lag_selector_reads_the_descriptions_of_unnamed_tools(embedder):
    selector = li.LagSelector(embedder=embedder)
    assert [selector.select(TOOLS, q).ind for q in (ON_LEAVE, ON_BOILER)] == [0, 1]
    assert selector.select(TOOLS[::-1], ON_LEAVE).ind == 2


def test_lag_selector_needs_no_extra_to_take_the_first_tool(monkeypatch):
    monkeypatch.setitem(sys.modules, "bm25s", None)
    assert "pass embedder=" in li.LagSelector().select(TOOLS, ON_BOILER).reason


def test_lag_selector_embeds_its_tools_once_and_takes_examples_from_the_router():
    router = Router(sources=[Source("a", "Text", ["Any news?"])], embedder=(embedder := Topics()))
    selector = li.LagSelector(router=router)
    choices = [TOOLS[1], ToolMetadata("Text", "a")]
    assert [selector.select(choices, "What is the weather in Oslo?").ind for _ in "12"] == [1, 1]
    assert embedder.texts.count("Any news?") == 1


async def test_lag_selector_defers_when_close_or_selects_the_best_or_if_asked_both():
    best = li.LagSelector(embedder=Topics(), router=scored()).select(TOOLS, ON_BOTH)
    assert (best.ind in (0, 1), len(best.decision.sources)) == (True, 1)
    both = li.LagSelector(embedder=Topics(), select_multi=True)
    assert set(both.select(TOOLS, ON_BOTH).inds) == {0, 1}
    selector = li.LagSelector(embedder=Topics(), selector=Theirs())
    chosen = await selector.aselect(TOOLS, ON_BOTH)
    assert (chosen.ind, chosen.decision.flags[-1]) == (2, "deferred")
    assert selector.select(TOOLS, ON_LEAVE).ind == 0


def test_lag_selector_has_a_tool_for_off_topic():
    selector = li.LagSelector(embedder=Topics(), off_topic=2)
    assert [selector.select(TOOLS, q).ind for q in (OFF_TOPIC, ON_BOILER)] == [2, 1]


def test_with_no_decompose_tool_it_selects_every_tool_that_is_needed():
    tools = [
        RetrieverTool.from_defaults(Index(finding(city)), description=f"About {city}")
        for city in ("Berlin", "Tokyo", "Toronto", "the weather")
    ]
    retriever = RouterRetriever(li.LagSelector(embedder=Topics()), tools, llm=Model())
    found = retriever.retrieve("Compare the museums of Berlin, Tokyo and Toronto")
    assert {node.text for node in found} == {"Berlin", "Tokyo", "Toronto"}


class Sql(CustomQueryEngine):
    def custom_query(self, query_str):
        return "Tokyo"


@pytest.mark.parametrize(("streams", "is_async"), [(False, False), (True, False), (False, True)])
async def test_lag_query_engine_asks_the_sql_tool_and_then_that_citys_index(streams, is_async):
    def city(name):
        index, llm = Index(finding(f"{name} has museums.")), Model(script=Script(other="The Nezu"))
        engine = RetrieverQueryEngine.from_args(index, llm=llm)
        return QueryEngineTool.from_defaults(engine, description=f"About {name}")

    sql = QueryEngineTool.from_defaults(Sql(), "sql", "A table of each city's population")
    engine = li.LagQueryEngine(
        Model(script=Script(plan=MUSEUMS_PLAN)),
        tools=[sql, city("Berlin"), city("Tokyo")],
        embedder=IndexEmbedding(),
        reader=lambda question, passages: passages[0].text,
        force="decompose",
        streaming=streams,
    )
    response = await engine.aquery(MUSEUMS) if is_async else engine.query(MUSEUMS)
    steps = [(step.sources, step.answer) for step in response.metadata["steps"]]
    assert steps == [(("sql",), "Tokyo"), (("query_engine_tool_2",), "The Nezu")]
    assert "Tokyo has museums." in [node.text for node in response.source_nodes]
    assert str(response) == FINAL


async def test_llama_indexs_retriever_takes_tools_or_a_dict():
    indexes = {source: Index(finding(source.name)) for source in (HANDBOOK, MANUAL)}
    tools = [RetrieverTool.from_defaults(i, description=s.description) for s, i in indexes.items()]
    for several in (indexes, tools):
        found = await li.LagRetriever(several, None, embedder=Topics()).aretrieve(ON_BOILER)
        assert [node.text for node in found] == ["manual"]


@pytest.mark.parametrize("signals", [{"depth": 0}, {"ambiguity": 1}], ids=["direct", "clarify"])
def test_a_route_with_no_target_falls_to_the_best_source(signals):
    parts = {"router": scored(**signals), "embedder": Topics()}
    assert lc.LagRouter(retrieve=branches(), **parts).invoke(ON_BOILER) == "manual"
    edge = route_edge(retrieve=[HANDBOOK, MANUAL], key="question", **parts)
    assert edge({"question": ON_BOILER}, {}) == "manual"
    selector = li.LagSelector(**parts)
    assert [selector.select(TOOLS, q).ind for q in (ON_BOILER, DIRECT)] == [1, 0]


def test_off_topic_is_not_made_direct_where_there_is_no_direct_branch():
    router = scored(sources={"off_topic": "direct"})
    chain = lc.LagRouter(
        retrieve=branches(), off_topic=lambda _: "no", router=router, embedder=Topics()
    )
    assert chain.invoke(OFF_TOPIC) == "no"


@pytest.mark.parametrize("name", ["handbook", "manual"])
async def test_the_old_router_is_taken_in_any_of_its_usual_forms(name):
    async def asynchronous(_):
        loops.append(asyncio.get_running_loop())
        return name

    loops, named = [], RunnableLambda(lambda _: name)
    for selector in (asynchronous, lambda _, config: name, lambda _: [name], named, named | str):
        chain = lc.LagRouter(retrieve=branches(), embedder=Topics(), selector=selector)
        assert await chain.ainvoke(ON_BOTH, FORCED) == name
        assert visits(ON_BOTH, selector=selector) == [name]
    assert loops[0] is asyncio.get_running_loop()


@pytest.mark.parametrize("source", [HANDBOOK, MANUAL])
def test_an_old_router_may_return_the_branch_which_then_runs_once(source):
    several = stores()
    selector = RunnableLambda(lambda _: several[source])
    lc.LagRouter(retrieve=several, embedder=Topics(), selector=selector).invoke(ON_BOTH, FORCED)
    assert [s for s, store in several.items() for _ in store.search.questions] == [source]


def test_a_selector_s_interrupt_passes_through():
    def pause(*_):
        raise GraphInterrupt

    for parts in ({"selector": pause}, {"router": Router(selector=pause)}):
        with pytest.raises(GraphInterrupt):
            lc.LagRouter(retrieve=branches(), embedder=Topics(), **parts).invoke(ON_BOTH, FORCED)


def test_an_external_off_topic_node_is_held_to_search_in():
    router = scored(parts={"sources": [MANUAL, WEB], "embedder": Topics()})
    edge = route_edge(retrieve=["manual"], off_topic="web", key="question", router=router)
    internal = {"configurable": {"lag_hints": {"search_in": "internal"}}}
    assert [edge({"question": OFF_TOPIC}, c) for c in ({}, internal)] == ["web", "manual"]


async def test_a_tool_s_async_retriever_is_awaited():
    class AsyncOnly(Index):
        def _retrieve(self, query_bundle):
            raise NotImplementedError

        async def _aretrieve(self, query_bundle):
            return Index._retrieve(self, query_bundle)

    tool = RetrieverTool.from_defaults(AsyncOnly(finding("found")), description="The boiler")
    assert [node.text for node in await li.LagRetriever([tool], None).aretrieve(ON_BOILER)] == [
        "found"
    ]


@pytest.mark.parametrize(("depth", "selected"), [(1, 1), (4, 2)], ids=["close", "decompose"])
async def test_tools_with_different_embedders_stream_or_are_merged(depth, selected):
    llm, engines, retrievers = Model(), [], []
    for width, source in enumerate((HANDBOOK, MANUAL), 2):
        nodes = [TextNode(text=source.name)]
        index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=width))
        named = {"name": source.name, "description": source.description}
        engines.append(
            QueryEngineTool.from_defaults(index.as_query_engine(llm, streaming=True), **named)
        )
        retrievers.append(RetrieverTool.from_defaults(index.as_retriever(), **named))
    selector = li.LagSelector(embedder=Topics(), router=scored(depth=depth))
    engine = RouterQueryEngine(selector, engines, llm)
    for response in (engine.query(ON_BOTH), await engine.aquery(ON_BOTH)):
        assert len(response.source_nodes) == selected
        assert hasattr(response, "response_gen") == (selected == 1)
    assert len(RouterRetriever(selector, retrievers, llm=llm).retrieve(ON_BOTH)) == selected


async def test_an_engines_answer_outlives_a_similarity_cutoff():
    strict = [SimilarityPostprocessor(similarity_cutoff=0.9)]
    tools = [QueryEngineTool.from_defaults(Sql(), "sql", "Cities")]
    engine = li.LagQueryEngine(Model(), tools=tools, node_postprocessors=strict)
    for response in (engine.query(ON_BOILER), await engine.aquery(ON_BOILER)):
        assert [node.text for node in response.source_nodes] == ["Tokyo"]
