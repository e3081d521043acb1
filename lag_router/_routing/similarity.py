"""How well each source fits a question: by the user's embedder, or else by BM25."""

import math
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lag_router._errors import MissingExtraError
from lag_router._routing.embedding import BATCH, Vectors, embed, unit
from lag_router._routing.keywords import Keywords
from lag_router._routing.sources import Embedder, Source
from lag_router._telemetry import log_fallback
from lag_router._text import clip

_CHARACTERS = 2000  # of any one text: embedders refuse or cut longer ones


class Match(NamedTuple):
    scores: Vectors  # one for each source
    nearness: float = math.inf  # to the nearest source. Only an embedder can tell.
    flags: tuple[str, ...] = ()

    def rivals(self, allowed: Collection[int], margin: float, most: int) -> list[int]:
        """The best of the allowed sources, then those within the margin of it."""
        narrowed = len(allowed) < len(self.scores)
        positions = np.array(sorted(allowed)) if narrowed else np.arange(len(self.scores))
        scores = self.scores[positions]
        close = np.flatnonzero(scores >= scores.max() - margin)
        return list(map(int, positions[close[np.argsort(-scores[close], kind="stable")[:most]]]))


class Similarity:
    def __init__(self, sources: Sequence[Source], embedder: Embedder | None) -> None:
        self._sources = sources
        self._embedder = embedder
        self._centres: Vectors | None = None
        self._lock = threading.Lock()
        if len(sources) > 1 and embedder is None:
            _ = self._keywords  # so that a missing extra raises here

    def __reduce__(self) -> tuple[Any, ...]:
        return Similarity, (self._sources, self._embedder), {"_centres": self._centres}

    def load(self, timeout: float | None = None) -> None:
        with self._lock:
            if self._sources and self._embedder and self._centres is None:
                rows = [self._embed([s.description, *s.examples], timeout) for s in self._sources]
                self._centres = unit(np.stack([each.mean(0) for each in rows]))

    def match(self, questions: Sequence[Sequence[str]], timeout: float) -> list[Match]:
        """Each question comes in one or more wordings."""
        if not questions or self._embedder is None:
            return [self._by_keywords(wordings) for wordings in questions]
        try:
            self.load(timeout)
            vectors = iter(self._embed([text for each in questions for text in each], timeout))
            scores = [np.stack([self._centres @ next(vectors) for _ in each]) for each in questions]
            return [Match(each.mean(0), each.max()) for each in scores]
        except Exception as error:
            log_fallback("The embedder", error, "keywords choose the source")
            flags = ("embedder_timeout" if isinstance(error, TimeoutError) else "embedder_failed",)
            return [self._by_keywords(wordings)._replace(flags=flags) for wordings in questions]

    def _embed(self, texts: Sequence[str], timeout: float | None) -> Vectors:
        assert self._embedder
        texts = [clip(text, _CHARACTERS) for text in texts]
        batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
        return np.concatenate([embed(self._embedder, batch, timeout) for batch in batches])

    def _by_keywords(self, wordings: Sequence[str]) -> Match:
        if len(self._sources) > 1:
            with suppress(MissingExtraError):
                scores = self._keywords.scores(wordings)
                return Match(scores, flags=() if scores.any() else ("no_keywords",))
        return Match(np.zeros(len(self._sources), np.float32))

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(self._sources)
