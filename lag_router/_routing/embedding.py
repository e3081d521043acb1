"""The one place where the Router's embedder is called."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lag_router._routing.sources import Embedder
from lag_router._threads import within

Vectors = NDArray[np.float32]

BATCH = 64  # texts a call, which hosted embedders accept


def embed(embedder: Embedder, texts: Sequence[str], timeout: float | None) -> Vectors:
    """One call, for one unit vector a text. A zero vector stays zero."""
    vectors = np.asarray(within(timeout, embedder, list(texts)), dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
        raise ValueError(f"Got an array of shape {vectors.shape} for {len(texts)} texts.")
    if not np.isfinite(vectors).all():
        raise ValueError("An embedding is not finite.")
    return unit(vectors)


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
