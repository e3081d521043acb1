"""Embedders are asked as their servers and their models expect."""

import json

import pytest

from for_langchain import Chat, Store
from for_sources import MANUAL, ON_BOILER, SOURCES, ChainEmbeddings, IndexEmbedding, Topics
from lag_router import Config, EmbeddingVariance, Pipeline, Router, Source
from langchain_lag_router import LagChain, LagRouter
from llama_index_lag_router import LagSelector
from scripted import CHAIN, DECOMPOSE, Script, Search, loopback


def test_no_call_holds_more_than_32_texts():
    others = [Source(f"s{n}", f"Topic {n}", [f"Question {n}?"] * 5) for n in range(7)]
    router = Router(sources=[*others, MANUAL], embedder=(embedder := Topics()))
    decisions = router.route_batch([f"{ON_BOILER} {n}" for n in range(40)], force="retrieve")
    assert {decision.source for decision in decisions} == {"manual"}
    assert max(map(len, embedder.calls)) == 32


def test_nor_does_one_that_compares_passages():
    search, embedder = Search(lambda q: [f"{q} {n}" for n in range(40)]), Topics()
    Pipeline(Script(plan=CHAIN), search, embedder=embedder).gather(DECOMPOSE, force="decompose")
    assert max(map(len, embedder.calls)) == 32


def choosing(embedder):
    return [
        lambda: Router(sources=SOURCES, embedder=embedder).route_batch([ON_BOILER]),
        lambda: LagRouter(retrieve=dict.fromkeys(SOURCES, str), embedder=embedder).invoke(
            ON_BOILER
        ),
        lambda: LagChain(
            llm=Chat(), retriever=dict.fromkeys(SOURCES, Store()), embedder=embedder
        ).invoke(ON_BOILER),
        lambda: LagSelector(embedder=embedder).select(["Leave", "The boiler"], ON_BOILER),
        lambda: EmbeddingVariance(embedder)(ON_BOILER),
    ]


@pytest.mark.parametrize(
    ("kind", "method"), [(ChainEmbeddings, "embed_query"), (IndexEmbedding, "_get_query_embedding")]
)
def test_a_question_goes_through_the_query_method(kind, method):
    asked = []
    watched = type("Watched", (kind,), {method: lambda _, q: asked.append(q) or Topics()([q])[0]})
    for choose in choosing(watched()):
        asked.clear()
        choose()
        assert asked == [ON_BOILER]


def test_the_http_embedder_speaks_openais_format_too():
    def respond(_, body):
        (vector,) = Topics()([body["input"]])
        reply = {"object": "list", "data": [{"index": 0, "embedding": vector}]}
        return 200 if body.get("model") == "small" else 400, "application/json", json.dumps(reply)

    with loopback(respond) as url:
        embedder = {"type": "http", "url": url, "dimensions": 8, "model": "small"}
        router = Router(Config(providers={"embedder": embedder}), sources=SOURCES)
        decision = router.route(ON_BOILER)
    assert (decision.source, decision.flags) == ("manual", ())
