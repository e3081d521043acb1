"""How well each source fits a question: by the user's embedder, or else by BM25."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lag_router._calls import awaited, time_left
from lag_router._errors import MissingExtraError
from lag_router._scoring.embeddings import BATCH, Embedder, as_embedder, query_method
from lag_router._scoring.gateway import Gateway
from lag_router._sources.keywords import Keywords
from lag_router._sources.source import Source
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._types import Flag

Vectors = NDArray[np.float32]

_CHARACTERS = 2000  # of any one text: embedders refuse or cut longer ones
# Fitted on benchmarks/sources/dev.json.
_DESCRIPTION_WEIGHT = 3  # in examples
_BARE_ALLOWANCE = 0.04  # questions lie further from a description alone than from one with examples
_KEYWORD_SCALE = 0.2  # so that the default margin means "within a fifth of the best BM25 score"


class Match(NamedTuple):
    scores: Vectors  # one for each source
    nearness: float = math.inf  # to the nearest source. Only an embedder can tell.
    flags: tuple[Flag, ...] = ()

    def rivals(self, allowed: Collection[int], margin: float, most: int) -> list[int]:
        """The best of the allowed sources, then those within the margin of it."""
        narrowed = len(allowed) < len(self.scores)
        positions = np.array(sorted(allowed)) if narrowed else np.arange(len(self.scores))
        scores = self.scores[positions]
        close = np.flatnonzero(scores >= scores.max() - margin)
        return list(map(int, positions[close[np.argsort(-scores[close], kind="stable")[:most]]]))


class Similarity:
    """A source is one vector, the centre of its description and examples, however many it has."""

    def __init__(self, sources: Sequence[Source], embedder: Any, gateway: Gateway) -> None:
        self._sources = sources
        self._embedder = embedder
        self._gateway = gateway
        self._cache_key = object()  # keeps two embedders' vectors apart
        self._allowances = np.array([0 if s.examples else _BARE_ALLOWANCE for s in sources])
        self._centres: Vectors | None = None
        self._embedded: list[Vectors] = []  # so that a load that fails midway goes on from there
        # By process, since a fork can't wait for an embedder that may hang.
        self._loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        if len(sources) > 1 and embedder is None:
            _ = self._keywords  # so that a missing extra raises here

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Similarity,
            (self._sources, self._embedder, self._gateway),
            {"_centres": self._centres},
        )

    def load(self, timeout: float | None = None) -> None:
        if self._embedder is None or self._centres is not None:
            return
        lock, wait = self._loading[os.getpid()], time_left(timeout)
        if not lock.acquire(timeout=-1 if wait is None else wait):
            raise TimeoutError("The sources are still being embedded.")
        try:
            if self._centres is None:
                self._centres = self._find_centres(as_embedder(self._embedder), timeout)
        finally:
            lock.release()

    def match(self, questions: Sequence[Sequence[str]], timeout: float) -> list[Match]:
        """Each question comes in one or more wordings."""
        if not questions or self._embedder is None:
            return [self._by_keywords(wordings) for wordings in questions]
        try:
            self.load(timeout)
            texts = [text for wordings in questions for text in wordings]
            vectors = np.stack(self._embed_questions(texts, timeout))
            ends = np.cumsum([len(wordings) for wordings in questions])
            return [self._by_vectors(each) for each in np.split(vectors, ends[:-1])]
        except Exception as error:
            log_fallback("The embedder", error, "keywords choose the source")
            is_late = isinstance(error, TimeoutError)
            flag: Flag = "embedder_timeout" if is_late else "embedder_failed"
            return [self._by_keywords(wordings, flag) for wordings in questions]

    def _find_centres(self, embedder: Embedder, timeout: float | None) -> Vectors:
        texts = [
            text for source in self._sources for text in (source.description, *source.examples)
        ]
        for batch in _batches(texts[len(self._embedded) * BATCH :], BATCH):
            work = partial(embed, embedder, batch, timeout)
            self._embedded.append(self._gateway.call("embedder", timeout, work))
        batches, self._embedded = self._embedded, []
        vectors = np.concatenate(batches)
        starts = np.cumsum([0, *(1 + len(source.examples) for source in self._sources[:-1])])
        vectors[starts] *= _DESCRIPTION_WEIGHT
        return unit(np.add.reduceat(vectors, starts))

    def _embed_questions(self, questions: Sequence[str], timeout: float) -> list[Vectors]:
        one_by_one = query_method(self._embedder)
        embedder = one_by_one or as_embedder(self._embedder)

        def rows(missing: list[str]) -> list[Vectors]:
            assert self._centres is not None
            vectors = embed(embedder, missing, timeout, width=self._centres.shape[1])
            return [row.copy() for row in vectors]  # a view would keep its batch in the cache

        return [
            row
            for batch in _batches(questions, 1 if one_by_one else BATCH)
            for row in self._gateway.each("embedder", batch, rows, timeout, asker=self._cache_key)
        ]

    def _by_vectors(self, wordings: Vectors) -> Match:
        assert self._centres is not None
        # Not "@": on a busy machine, waking BLAS's threads takes longer than the product.
        cosines = np.einsum("wd,sd->ws", wordings, self._centres)
        return Match(cosines.mean(0), float((cosines + self._allowances).max()))

    def _by_keywords(self, wordings: Sequence[str], *flags: Flag) -> Match:
        scores = np.zeros(len(self._sources), np.float32)
        if len(self._sources) > 1:
            with suppress(MissingExtraError):
                found = self._keywords.scores("\n".join(wordings))
                scores = found / (found.max() or 1) * np.float32(_KEYWORD_SCALE)
            flags = flags if scores.any() else (*flags, "no_keywords")
        return Match(scores, flags=flags)

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(
            [
                " ".join([s.name.replace("_", " "), s.description, *s.examples])
                for s in self._sources
            ]
        )


def embed(
    embedder: Embedder, texts: Sequence[str], timeout: float | None, width: int | None = None
) -> Vectors:
    """One call, for one unit vector a text. A zero vector stays zero."""
    vectors = np.asarray(awaited(embedder(list(texts)), timeout), dtype=np.float32)
    if (
        vectors.ndim != 2
        or not vectors.size
        or vectors.shape != (len(texts), width or vectors.shape[-1])
    ):
        raise ValueError(f"Got an array of shape {vectors.shape} for {len(texts)} texts.")
    if not np.isfinite(vectors).all():
        raise ValueError("An embedding is not finite.")
    return unit(vectors)


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def _batches(texts: Sequence[str], size: int) -> Iterator[list[str]]:
    for start in range(0, len(texts), size):
        yield [clip(text, _CHARACTERS) for text in texts[start : start + size]]
