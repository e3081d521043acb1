"""A chat over uploaded documents.

The gate: a message that is far from the documents' overview is answered without a search.
The arbiter: a small LLM settles the few messages that the model is unsure of.
"""

from lag_router import Config, Router, Source
from llama_index_lag_router import LagChatEngine


def build(llm, small_llm, embedder, retriever, overview, **settings):
    router = Router(
        Config(sources={"off_topic": "direct"}, cache={"size": 1000}, **settings),
        sources=[Source("documents", overview)],
        embedder=embedder,
        arbiter=small_llm,
    )
    return LagChatEngine(llm, retriever, router=router)


def ask(engine, message, *, uploaded, is_open=False):
    return engine.chat(message, hints={"sources": int(uploaded > 0), "in_view": is_open})
