import copy

import pytest
from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.base.base_selector import MultiSelection, SingleSelection
from llama_index.core.callbacks import CallbackManager, CBEventType, LlamaDebugHandler
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, Memory, StaticMemoryBlock
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.core.prompts import PromptTemplate
from llama_index.core.query_engine import RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.schema import ImageNode, MetadataMode, NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import QueryEngineTool, RetrieverTool, ToolMetadata
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters

from for_llama_index import AsyncModel, Index, Model
from lag_router import LagRouterError
from llama_index_lag_router import (
    LagChatEngine,
    LagQuery,
    LagQueryEngine,
    LagRetriever,
    LagSelector,
    route_tools,
)
from scripted import (
    CHAIN,
    CLARIFY,
    DECOMPOSE,
    DIRECT,
    FINAL,
    MESSAGES,
    RETRIEVE,
    Script,
    Search,
    always_new,
    turns,
)


def tools(*names):
    return [ToolMetadata("A tool.", name) for name in names]


def picks(selector, choices):
    return [selector.select(choices, message).ind for message in MESSAGES.values()]


class Picking(LagSelector):
    """Stands for a user's own selector."""

    def __init__(self, index):
        super().__init__()
        self.index = index

    def _select(self, choices, query):
        self.seen = [choice.name for choice in choices]
        return MultiSelection(selections=[SingleSelection(index=self.index, reason="mine")])

    async def _aselect(self, choices, query):
        return self._select(choices, query)


def test_a_tool_named_after_a_route_serves_it_and_the_rest_serve_retrieve():
    assert picks(LagSelector(), tools("clarify", "docs", "direct")) == [2, 1, 1, 0]
    assert picks(LagSelector(), ["unnamed", "also unnamed"]) == [0, 0, 0, 0]


def test_tools_are_given_by_name_position_or_themselves():
    alike = [QueryEngineTool.from_defaults(LagQueryEngine(Model(), Index())) for _ in range(3)]
    choices = [*(tool.metadata for tool in alike), *tools("chat")]
    assert picks(LagSelector(direct="chat", decompose=0, clarify=alike[2]), choices) == [3, 1, 0, 2]
    assert picks(copy.deepcopy(LagSelector(direct=choices[3])), choices) == [3, 0, 0, 0]


@pytest.mark.parametrize("target", ["absent", "twin", 3, -1])
def test_a_target_that_fits_no_tool_or_two_lists_the_names(target):
    with pytest.raises(LagRouterError, match="0: 'docs', 1: 'twin', 2: 'twin'"):
        LagSelector(direct=target).select(tools("docs", "twin", "twin"), RETRIEVE)


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: LagSelector().select(tools("direct"), DIRECT), "serve retrieve"),
        (lambda: LagSelector(direct=1.5), "not float"),
        (lambda: LagQueryEngine(Model(), Search()), "as_retriever"),
        (lambda: LagQueryEngine("gpt", Index()), "LlamaIndex LLM"),
        (lambda: LagQueryEngine(Model(), Index(), embeder=None), "no argument embeder"),
        (lambda: LagQueryEngine(Model(), Index(), force="search"), "force"),
        (lambda: LagRetriever(Index(), Model(), force="direct"), "retrieve or decompose"),
    ],
)
def test_a_callers_mistake_says_how_to_mend_it(mistake, says):
    with pytest.raises(LagRouterError, match=says):
        mistake()


@pytest.mark.parametrize(("theirs", "index"), [(1, 2), (-1, 1), (7, 1)])
async def test_the_users_selector_chooses_among_one_routes_tools(theirs, index):
    own = Picking(theirs)
    selector, choices = LagSelector(selector=own), tools("direct", "hr", "it")
    assert selector.select(choices, RETRIEVE).ind == index
    assert (await selector.aselect(choices, RETRIEVE)).ind == index
    assert (own.seen, selector.select(choices, DIRECT).ind) == (["hr", "it"], 0)


def test_a_query_with_an_image_has_its_referent():
    query = QueryBundle("Can you fix this?", image_path="photo.png")
    assert LagSelector().select(tools("docs", "clarify"), query).ind == 0


async def test_it_selects_in_a_router_retriever():
    deep = LagRetriever(Index(), Model(), force="decompose")
    both = [
        RetrieverTool.from_defaults(Index()),
        RetrieverTool.from_defaults(deep, name="decompose"),
    ]
    retriever = RouterRetriever(LagSelector(), both, llm=Model())
    assert (len(retriever.retrieve(RETRIEVE)), len(await retriever.aretrieve(DECOMPOSE))) == (1, 2)


@pytest.mark.parametrize("model", [Model, AsyncModel])
@pytest.mark.parametrize(("route", "message"), MESSAGES.items())
async def test_every_route_streams_with_its_sources(model, route, message):
    whole = LagQueryEngine(model(), Index()).query(message)
    engine = RouterQueryEngine(
        LagSelector(), route_tools(Index(), model(), streaming=True), model()
    )
    synced, awaited = engine.query(message), await engine.aquery(message)
    assert synced.source_nodes == awaited.source_nodes == whole.source_nodes
    assert synced.metadata["selector_result"].decision.route == route
    tokens = list(synced.response_gen)
    assert tokens == [token async for token in awaited.async_response_gen()]
    assert ("".join(tokens), len(tokens)) == (whole.response, 1 if route == "clarify" else 5)


async def test_a_real_index_keeps_its_filters_and_embeds_each_sub_question():
    embedded = []

    class Embedding(MockEmbedding):
        def _get_query_embedding(self, query):
            embedded.append(query)
            return self._get_vector()

        async def _aget_query_embedding(self, query):
            return self._get_query_embedding(query)

    nodes = [TextNode(text=f"For {name}.", metadata={"tenant": name}) for name in ("acme", "other")]
    index = VectorStoreIndex(nodes, embed_model=Embedding(embed_dim=2))
    only_acme = MetadataFilters(filters=[MetadataFilter(key="tenant", value="acme")])
    engine = LagQueryEngine(Model(), index.as_retriever(filters=only_acme))
    for response in (engine.query(DECOMPOSE), await engine.aquery(DECOMPOSE)):
        assert [found.node_id for found in response.source_nodes] == [nodes[0].node_id]
    assert len(set(embedded)) == 3
    assert [tool.metadata.name for tool in route_tools(index, Model())] == list(MESSAGES)


def test_postprocessors_callbacks_and_embeddings_are_used():
    strict = [SimilarityPostprocessor(similarity_cutoff=0.9)]
    response = LagQueryEngine(Model(), Index(), node_postprocessors=strict).query(RETRIEVE)
    assert (response.source_nodes, response.metadata["halt"]) == ([], "no_evidence")

    debug, index = LlamaDebugHandler(print_trace_on_end=False), Index(always_new())
    index.callback_manager = CallbackManager([debug])
    llm = Model(script=Script(plan=CHAIN), callback_manager=index.callback_manager)
    response = LagQueryEngine(llm, index, embedder=MockEmbedding(embed_dim=2)).query(DECOMPOSE)
    kinds = (CBEventType.QUERY, CBEventType.RETRIEVE, CBEventType.LLM)
    assert [len(debug.get_event_pairs(kind)) for kind in kinds] == [1, 3, 4]
    assert response.metadata["halt"] == "saturated"


def test_the_callers_own_bundle_and_nodes_without_text_survive():
    class Pictures(Index):
        def _retrieve(self, query_bundle):
            self.bundle = query_bundle
            return [NodeWithScore(node=ImageNode(image_path="pump.png"))]

    pictures, bundle = Pictures(), QueryBundle(RETRIEVE, custom_embedding_strs=["It is 9 bar."])
    assert len(LagRetriever(pictures, Model()).retrieve(bundle)) == 1
    assert pictures.bundle is bundle


async def test_the_chat_engine_reads_memory_blocks():
    llm, block = Model(), StaticMemoryBlock(static_content="The user is Ada.")
    await LagChatEngine(llm, Index(), memory=Memory.from_defaults(memory_blocks=[block])).achat(
        DIRECT
    )
    assert "The user is Ada." in llm.script.last_prompt


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("model", [Model, AsyncModel])
async def test_the_llms_own_system_prompt_shapes_the_answer_and_not_the_steps(model, streaming):
    llm = model(system_prompt="Reply in Dutch.")
    engine = LagQueryEngine(llm, Index(), streaming=streaming)
    awaited = await engine.aquery(DECOMPOSE)
    assert str(await awaited.get_response() if streaming else awaited) == FINAL
    assert str(engine.query(DECOMPOSE)) == FINAL
    prompted = [turns[0]["content"].endswith("in Dutch.") for _, turns in llm.script.calls]
    assert prompted == [False, False, False, True] * 2


def test_a_pinned_document_comes_back_as_a_node_with_text():
    deck = Document(
        text="Q3 rose.", metadata={"owner": "Ada"}, excluded_llm_metadata_keys=["owner"]
    )
    query = LagQuery(RETRIEVE, hints={"pinned": [deck]})
    (found,) = LagQueryEngine(Model(), Index()).query(query).source_nodes
    assert (found.text, found.node_id, found.metadata) == (deck.text, deck.id_, deck.metadata)
    assert found.get_content(MetadataMode.LLM) == deck.text


def test_prompts_are_read_and_updated_the_usual_way():
    llm = Model()
    engine = LagQueryEngine(llm, Index())
    engine.update_prompts({"answer": PromptTemplate("In {verse}.")})
    engine.query(RETRIEVE)
    assert llm.script.last_prompt.startswith("In {verse}.")
    assert engine.get_prompts()["answer"].get_template() == "In {verse}."
    assert RouterQueryEngine(LagSelector(), route_tools(Index(), llm), llm).get_prompts()


def test_the_retriever_gives_an_engine_the_step_answers_and_always_searches():
    llm, index = Model(), Index(always_new())
    engine = RetrieverQueryEngine.from_args(LagRetriever(index, llm), llm=llm)
    steps = [node.metadata.get("lag_steps") for node in engine.query(DECOMPOSE).source_nodes]
    assert steps[2] == [{"question": "Who founded Brevanta?", "answer": "the Molo Guild"}]
    assert "the Molo Guild" in llm.script.last_prompt
    assert str(engine.query(DIRECT)) == str(engine.query(CLARIFY)) == FINAL


@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
async def test_the_chat_engine_carries_history(method):
    index = Index()
    engine = LagChatEngine(Model(), index)

    async def say(*given):
        response = getattr(engine, method)(*given)
        response = await response if method.startswith("a") else response
        if method == "stream_chat":
            list(response.response_gen)
        elif method == "astream_chat":
            _ = [token async for token in response.async_response_gen()]
        return response

    assert (await say(CLARIFY)).metadata["clarification"].question == "What should I fix?"
    answer = await say("the brew pressure")
    assert (str(answer), len(answer.source_nodes), len(engine.chat_history)) == (FINAL, 1, 4)
    await say("How long is it?", [ChatMessage("What does the warranty cover?")])
    clarified, follow_up = index.search.questions
    assert (clarified, "warranty" in follow_up) == (f"{CLARIFY}\nthe brew pressure", True)
    engine.reset()
    assert engine.chat_history == []


@pytest.mark.parametrize("kind", [ChatMemoryBuffer, Memory])
async def test_a_system_message_outlives_the_memorys_window(kind):
    memory, llm = kind.from_defaults(token_limit=60), Model()
    said = [ChatMessage(**turn) for turn in turns(*["Tell me more about the boiler."] * 26)]
    await memory.aput_messages([ChatMessage(role="system", content="Reply in Dutch."), *said])
    engine = LagChatEngine(llm, Index(), memory=memory)
    await engine.achat(DIRECT)
    assert llm.script.last_prompt.count("Reply in Dutch.") == 1
    list(engine.stream_chat(RETRIEVE).response_gen)
    assert llm.script.last_prompt.count("Reply in Dutch.") == 1


def test_the_steps_are_shown_to_the_llm_but_not_embedded():
    node = LagRetriever(Index(), Model()).retrieve(DECOMPOSE)[0].node
    assert "lag_steps" in node.get_content(MetadataMode.LLM)
    assert node.get_content(MetadataMode.EMBED) == node.text


def test_a_pinned_document_outlives_a_similarity_cutoff():
    found = LagRetriever(Index(), None).retrieve(LagQuery(RETRIEVE, hints={"pinned": "Q3 rose."}))
    assert SimilarityPostprocessor(similarity_cutoff=0.9).postprocess_nodes(found) == found != []
