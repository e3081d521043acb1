"""Calls the embedder that chooses sources, and checks what it returns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lag_router._scoring.embeddings import Embedder
from lag_router._threads import awaited

Vectors = NDArray[np.float32]

BATCH = 64  # texts a call, which hosted embedders accept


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
