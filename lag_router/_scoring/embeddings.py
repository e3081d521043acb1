"""Providers over outside embedders."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from lag_router._errors import needs_extra


@dataclass(frozen=True)
class EmbeddingVariance:
    """The LAG paper's scope: the variance across the dimensions of the message's embedding.

    It is no default, because for a unit vector it is close to 1/d whatever the text.
    """

    embedder: Callable[[list[str]], Sequence[Sequence[float]]]

    def __call__(self, message: str) -> float:
        (vector,) = self.embedder([message])
        return statistics.pvariance(map(float, vector))


@dataclass(frozen=True)
class SentenceEmbedder:
    """A sentence-transformers model, by hub name or folder. It loads once a process."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        _load(self.name)  # so that a missing extra or a wrong name raises here, not in a fallback

    def __call__(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = (
            _load(self.name).encode(texts, show_progress_bar=False).tolist()
        )
        return vectors


@cache
def _load(name: str) -> Any:
    with needs_extra("sentence-transformers", "sentence_transformers"):
        from sentence_transformers import SentenceTransformer
    return SentenceTransformer(name)
