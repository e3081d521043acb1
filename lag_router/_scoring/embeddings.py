"""Outside embedders, and the scope provider over them."""

import statistics
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from lag_router._calls import awaited
from lag_router._config.operations import Http, Providers
from lag_router._errors import InputError, needs_extra
from lag_router._scoring.remote import HttpEmbedder

Embedder = Callable[[list[str]], Any]

# LangChain's and LlamaIndex's. The core can't import their classes.
_METHODS = ("embed_documents", "get_text_embedding_batch")
_encoding = threading.Lock()  # a tokenizer that two threads set up at once raises


def as_embedder(given: Any) -> Embedder:
    embedder = next((getattr(given, name) for name in _METHODS if hasattr(given, name)), given)
    if not callable(embedder):
        raise InputError(
            "embedder= takes a function from a list of texts to their vectors, or either "
            f"framework's embedding model, not {type(given).__name__}."
        )
    return embedder  # type: ignore[no-any-return]


def configured_embedder(providers: Providers) -> Embedder | None:
    named = providers.embedder
    if isinstance(named, Http):
        return HttpEmbedder(named.url, named.dimensions, named.key_variable, providers.timeout)
    return None if named is None else SentenceEmbedder(named.name)


@dataclass(frozen=True)
class EmbeddingVariance:
    """The LAG paper's scope: the variance across the dimensions of the message's embedding.

    It is no default, because for a unit vector it is close to 1/d whatever the text.
    """

    embedder: Any

    def __post_init__(self) -> None:
        as_embedder(self.embedder)

    def __call__(self, message: str) -> float:
        (vector,) = awaited(as_embedder(self.embedder)([message]))
        return statistics.pvariance(map(float, vector))


@dataclass(frozen=True)
class SentenceEmbedder:
    """A sentence-transformers model, by hub name or folder. It loads once a process."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        _load(self.name)  # so that a missing extra or a wrong name raises here, not in a fallback

    def __call__(self, texts: list[str]) -> list[list[float]]:
        with _encoding:
            vectors = _load(self.name).encode(texts, show_progress_bar=False)
        return list(vectors.tolist())


@cache
def _load(name: str) -> Any:
    with needs_extra("sentence-transformers", "sentence_transformers"):
        from sentence_transformers import SentenceTransformer
    return SentenceTransformer(name)
