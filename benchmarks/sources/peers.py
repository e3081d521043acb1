"""The other routers, each as a function from a question to the name of a source."""

from collections.abc import Callable
from functools import cache as once
from typing import Any

from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.selectors import EmbeddingSingleSelector
from llama_index.core.tools import ToolMetadata
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

from benchmarks.cache import cache
from lag_router import SentenceEmbedder, Source

Choose = Callable[[str], str | None]

_minilm = once(SentenceEmbedder)


def embed(texts: list[str]) -> list[list[float]]:
    """all-MiniLM-L6-v2, which every router here shares."""
    if missing := [text for text in dict.fromkeys(texts) if ("minilm", text) not in cache]:
        for text, vector in zip(missing, _minilm()(missing), strict=True):
            cache["minilm", text] = vector
    return [cache["minilm", text] for text in texts]


class _IndexEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text: str) -> list[float]:
        return embed([text])[0]

    _get_query_embedding = _aget_query_embedding = _get_text_embedding


class _Encoder(DenseEncoder):
    name: str = "minilm"

    def __call__(self, docs: list[Any]) -> list[list[float]]:
        return embed(docs)


def embedding_selector(sources: list[Source]) -> Choose:
    """It has no place for examples but the description."""
    selector = EmbeddingSingleSelector.from_defaults(_IndexEmbedding())
    tools = [ToolMetadata("\n".join([s.description, *s.examples]), s.name) for s in sources]
    return lambda question: sources[selector.select(tools, question).ind].name


def semantic_router(sources: list[Source]) -> Choose:
    """Its defaults, under which it never abstains."""
    routes = [Route(name=s.name, utterances=[s.description, *s.examples]) for s in sources]
    router = IndexedRouter(encoder=_Encoder(), routes=routes)
    return lambda question: router(question).name


def llm_selector(sources: list[Source], llm: Callable[[list[Any]], str]) -> Choose:
    listed = "\n".join(f"- {source.name}: {source.description}" for source in sources)
    instruction = f"Choose the source that can answer. Reply with its name alone.\n{listed}"

    def choose(question: str) -> str | None:
        asked = f"Question: {question}\nWhich source: {' or '.join(s.name for s in sources)}?"
        turns = [{"role": "system", "content": instruction}, {"role": "user", "content": asked}]
        reply = llm(turns).lower()
        return min((s.name for s in sources if s.name in reply), key=reply.index, default=None)

    return choose
