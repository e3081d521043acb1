import asyncio
import json
import operator
import threading
from functools import reduce

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from for_langchain import Chat, Store
from lag_router import LagRouterError
from lag_router._scoring.model import Model
from langchain_lag_router import LagChain, LagRetriever, LagRouter
from scripted import (
    CHAIN,
    CLARIFY,
    DECOMPOSE,
    DIRECT,
    FINAL,
    MESSAGES,
    RETRIEVE,
    Script,
    always_new,
    always_same,
    loopback,
    turns,
)

FIELDS = {"answer", "context", "decision", "steps", "halt", "partial", "clarification", "flags"}
BATCHES = {
    "use_multipart_endpoint": False,
    "size_limit": 100,
    "scale_up_nthreads_limit": 1,
    "scale_up_qsize_trigger": 100,
    "scale_down_nempty_trigger": 1,
}


def chain(**parts):
    return LagChain(**{"llm": Chat(), "retriever": Store(), **parts})


def for_tenant(question, config):
    return [Document(f"{config['configurable']['tenant']}: {question}")]


def test_the_output_holds_the_users_own_documents():
    document = Document("The brew boiler runs at 9 bar.")
    output = chain(retriever=RunnableLambda(lambda _: [document])).invoke(RETRIEVE)
    assert (set(output), output["answer"], output["halt"]) == ({*FIELDS, "usage"}, FINAL, "done")
    assert output["context"][0] is document


@pytest.mark.parametrize("message", MESSAGES.values())
async def test_streamed_chunks_add_up_to_the_output(message):
    whole = chain().invoke(message)
    for chunks in (list(chain().stream(message)), [c async for c in chain().astream(message)]):
        assert reduce(operator.add, chunks) == whole
        assert [set(chunk) for chunk in chunks[:2]] == [FIELDS - {"answer"}, {"answer"}]
        assert len(chunks) == (3 if message == CLARIFY else 7)


async def test_only_inner_calls_are_tagged_nostream():
    events = [event async for event in chain().astream_events(DECOMPOSE, version="v2")]
    starts = [event for event in events if event["event"] == "on_chat_model_start"]
    tagged = [(event["name"], "nostream" in event["tags"]) for event in starts]
    assert tagged == [("plan", True), ("read", True), ("read", True), ("Chat", False)]


@pytest.mark.parametrize("make", [LagChain, LagRetriever])
@pytest.mark.parametrize(
    "retriever",
    [
        RunnableLambda(for_tenant),
        lambda config: RunnableLambda(lambda question: for_tenant(question, config)),
    ],
)
async def test_every_search_gets_the_callers_config(make, retriever):
    runnable, config = make(llm=lambda _: Chat(), retriever=retriever), {"tenant": "acme"}
    config = {"configurable": config}
    streamed = reduce(operator.add, runnable.stream(DECOMPOSE, config))
    for got in (
        runnable.invoke(DECOMPOSE, config),
        await runnable.ainvoke(DECOMPOSE, config),
        streamed,
    ):
        documents = got["context"] if make is LagChain else got
        assert [document.page_content[:4] for document in documents] == ["acme"] * 3


def test_a_configurable_retriever_is_configured():
    store = Store().configurable_fields(search=ConfigurableField(id="search"))
    search = always_new()
    LagRetriever(llm=Chat(), retriever=store).invoke(
        DECOMPOSE, {"configurable": {"search": search}}
    )
    assert len(search.questions) == 3
    assert "search" in {spec.id for spec in chain(retriever=store).config_specs}


async def test_the_model_and_the_retriever_may_be_async_only():
    class AsyncStore(Store):
        def _get_relevant_documents(self, query, *, run_manager):
            raise NotImplementedError

        async def _aget_relevant_documents(self, query, *, run_manager):
            return await Store().ainvoke(query)

    async def reply(messages):
        return await Chat().ainvoke(messages)

    runnable = chain(llm=RunnableLambda(reply), retriever=AsyncStore())
    streamed = reduce(operator.add, runnable.stream(DECOMPOSE))
    assert await runnable.ainvoke(DECOMPOSE) == runnable.invoke(DECOMPOSE) == streamed
    assert streamed == chain().invoke(DECOMPOSE)


def test_gamma_and_t_max_are_set_per_call():
    runnable = chain(llm=Chat(script=Script(plan=CHAIN)), retriever=Store(search=always_same()))
    settings = [{}, {"lag_gamma": 1}, {"lag_t_max": 1}, {"lag_force": "direct"}]
    outputs = runnable.batch([DECOMPOSE] * 4, [{"configurable": each} for each in settings])
    halts = [(output["halt"], len(output["steps"])) for output in outputs]
    assert halts == [("saturated", 2), ("done", 4), ("t_max", 1), ("done", 0)]
    with pytest.raises(LagRouterError, match="t_max"):
        runnable.invoke(DECOMPOSE, {"configurable": {"lag_t_max": 0}})


def test_langchains_embeddings_measure_gamma():
    class Alike(Embeddings):
        def embed_documents(self, texts):
            return [[1.0, 1.0]] * len(texts)

        embed_query = None

    parts = {"llm": Chat(script=Script(plan=CHAIN)), "retriever": Store(search=always_new())}
    assert chain(**parts, embedder=Alike()).invoke(DECOMPOSE)["halt"] == "saturated"


def test_a_forced_branch_still_reads_the_history():
    store = Store()
    router = LagRouter(retrieve=chain(retriever=store, force="retrieve"))
    history = turns("What does the warranty cover?", "It covers the boilers.")
    router.invoke({"question": "How long is it?", "chat_history": history})
    (query,) = store.search.questions
    assert ("warranty" in query, query.endswith("How long is it?")) == (True, True)


def test_the_system_prompt_outlives_a_long_history():
    llm = Chat()
    chain(llm=llm).invoke([("system", "Reply in French."), *turns(*["More."] * 100), RETRIEVE])
    assert "Reply in French." in llm.script.last_prompt


def test_the_models_own_exception_reaches_a_fallback():
    broken = chain(llm=Chat(script=Script(answer=OSError())))
    mended = broken.with_fallbacks([chain()], exceptions_to_handle=(OSError,))
    assert mended.invoke(RETRIEVE)["answer"] == FINAL


def test_wrong_parts_are_explained():
    with pytest.raises(LagRouterError, match="retreiver"):
        LagRetriever(llm=Chat(), retreiver=Store())
    with pytest.raises(LagRouterError, match="RunnableLambda"):
        chain(retriever=lambda question: []).invoke(RETRIEVE)
    with pytest.raises(LagRouterError, match="list of Documents"):
        chain(retriever=RunnableLambda(str)).invoke(RETRIEVE)


def test_the_retriever_adds_step_answers_to_copies():
    document = Document("The Atlas-7 is made by Brevanta.", metadata={"page": 3})
    llm = Chat()
    (found,) = LagRetriever(llm=llm, retriever=RunnableLambda(lambda _: [document])).invoke(
        DECOMPOSE
    )
    assert found.metadata["lag_steps"][0] == {
        "question": "Who makes the Atlas-7?",
        "answer": "Brevanta",
    }
    assert (found.metadata["page"], document.metadata) == (3, {"page": 3})
    assert "answer" not in llm.script.purposes


def test_the_retriever_skips_small_talk_and_passes_on_search_options():
    options = []
    search = RunnableLambda(lambda question, **given: options.append(given) or [])
    retriever = LagRetriever(llm=Chat(), retriever=search)
    assert retriever.invoke(DIRECT, k=1) == retriever.invoke(CLARIFY, k=2) == []
    assert options == [{"k": 2}]


async def test_200_concurrent_questions_do_not_mix_or_block_the_loop(monkeypatch):
    threads, predict = set(), Model.predict
    monkeypatch.setattr(
        Model, "predict", lambda m, texts: threads.add(threading.get_ident()) or predict(m, texts)
    )
    script = Script(plan=lambda q: f"1. Who makes {q[-9:-1]}?\n2. Who founded #1?", answer=str)
    branch = chain(llm=Chat(script=script), retriever=RunnableLambda(for_tenant), force="decompose")
    router, numbers = LagRouter(retrieve=branch), range(100, 300)
    questions = [DECOMPOSE.replace("7", str(number)) for number in numbers]
    configs = [{"configurable": {"tenant": number}} for number in numbers]
    outputs = await asyncio.gather(*map(router.ainvoke, questions, configs))
    for number, question, output in zip(numbers, questions, outputs, strict=True):
        assert (output["answer"], output["steps"][0].question[-4:-1]) == (question, str(number))
        assert {document.page_content[:3] for document in output["context"]} == {str(number)}
    assert threading.get_ident() not in threads


async def test_each_step_is_a_child_run_that_holds_its_search_and_reading():
    runs = RunCollectorCallbackHandler()
    chain().invoke(DECOMPOSE, {"callbacks": [runs]})
    await chain().ainvoke(DECOMPOSE, {"callbacks": [runs]})
    assert len(runs.traced_runs) == 2
    for root in runs.traced_runs:
        steps = [run for run in root.child_runs if run.name == "step"]
        assert [[child.name for child in step.child_runs] for step in steps] == [
            ["Store", "read"]
        ] * 2


def test_langsmith_gets_the_route_the_signals_and_the_halt_only_when_tracing_is_on():
    from langsmith import Client, tracing_context

    runs = {}

    def respond(path, body):
        for run in (*body.get("post", ()), *body.get("patch", ())):
            runs.setdefault(run["id"], {}).update({k: v for k, v in run.items() if v is not None})
        return 200, "application/json", json.dumps({"batch_ingest_config": BATCHES})

    with loopback(respond) as url:
        client = Client(api_url=url, api_key="unused")
        for enabled in (None, True):
            assert runs == {}
            with tracing_context(enabled=enabled, client=client):
                chain().invoke(DECOMPOSE)
            client.flush()
    (root,) = (run for run in runs.values() if run["name"] == "LagChain")
    metadata = root["extra"]["metadata"]
    assert (metadata["lag_route"], metadata["lag_halt"]) == ("decompose", "done")
    assert metadata["lag_total"] > metadata["lag_depth"] > 0
    assert [r["parent_run_id"] for r in runs.values() if r["name"] == "step"] == [root["id"]] * 2


async def test_a_fallback_answers_a_stream_whose_llm_is_down():
    broken = chain(llm=Chat(script=Script(answer=OSError())))
    for first in (broken, LagRouter(retrieve=broken)):
        mended = first.with_fallbacks([chain()])
        for chunks in (list(mended.stream(RETRIEVE)), [c async for c in mended.astream(RETRIEVE)]):
            assert reduce(operator.add, chunks)["answer"] == FINAL


async def test_with_history_is_no_base_retriever_and_so_is_given_the_history():
    """create_retrieval_chain hands a BaseRetriever only `input`, and anything else the dict."""
    store = Store()
    search = LagRetriever(retriever=store, llm=Chat()).with_history()
    asked = {
        "input": "How long is it?",
        "chat_history": turns("What does the warranty cover?", "Boilers."),
    }
    assert not isinstance(search, BaseRetriever)
    assert search.invoke(asked) == await search.ainvoke(asked) != []
    assert "warranty" in store.search.questions[0]
