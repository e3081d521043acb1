"""The user's embedder at work: once on some fixed texts, and then on each message."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from lag_router._calls import awaited, time_left
from lag_router._scoring.embeddings import BATCH, Embedder, as_embedder, query_method
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.vectors import Array, unit
from lag_router._text import clip
from lag_router._types import Flag

T = TypeVar("T")

_CHARACTERS = 2000  # of any one text: embedders refuse or cut longer ones


class Embedded(Generic[T]):
    """It keeps only what its owner makes of the fixed texts' vectors."""

    def __init__(self, texts: Sequence[str], embedder: Any, gateway: Gateway) -> None:
        self._texts, self._embedder, self._gateway = texts, embedder, gateway
        self._cache_key = object()  # keeps two embedders' vectors apart
        self._made: T | None = None
        self._width: int | None = None
        self._batches: list[Array] = []  # so that a load that fails midway goes on from there
        # By process, since a fork can't wait for an embedder that may hang.
        self._loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_made": self._made, "_width": self._width}
        return Embedded, (self._texts, self._embedder, self._gateway), state

    def load(self, make: Callable[[Array], T], timeout: float | None) -> T:
        if self._made is not None:
            return self._made
        lock, wait = self._loading[os.getpid()], time_left(timeout)
        if not lock.acquire(timeout=-1 if wait is None else wait):
            raise TimeoutError("The examples are still being embedded.")
        try:
            if self._made is None:
                self._made = make(self._fixed_vectors(timeout))
            return self._made
        finally:
            lock.release()

    def vectors(self, messages: Sequence[str], timeout: float, *, as_queries: bool) -> Array:
        """Many models prefix a query, which is to be compared with documents, in its own way."""
        one_by_one = query_method(self._embedder) if as_queries else None
        embedder = one_by_one or as_embedder(self._embedder)

        def rows(missing: list[str]) -> list[Array]:
            vectors = embed(embedder, missing, timeout, self._width)
            return [row.copy() for row in vectors]  # a view would keep its batch in the cache

        each = partial(self._gateway.each, "embedder", asker=self._cache_key)
        batches = _batches(messages, 1 if one_by_one else BATCH)
        return np.stack([row for batch in batches for row in each(batch, rows, timeout)])

    def _fixed_vectors(self, timeout: float | None) -> Array:
        for batch in _batches(self._texts[len(self._batches) * BATCH :], BATCH):
            work = partial(embed, as_embedder(self._embedder), batch, timeout)
            self._batches.append(self._gateway.call("embedder", timeout, work))
        batches, self._batches = self._batches, []
        self._width = batches[0].shape[1]
        return np.concatenate(batches)


def flag_for(error: Exception) -> Flag:
    return "embedder_timeout" if isinstance(error, TimeoutError) else "embedder_failed"


def embed(
    embedder: Embedder, texts: Sequence[str], timeout: float | None, width: int | None = None
) -> Array:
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


def _batches(texts: Sequence[str], size: int) -> Iterator[list[str]]:
    for start in range(0, len(texts), size):
        yield [clip(text, _CHARACTERS) for text in texts[start : start + size]]
