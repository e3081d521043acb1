"""Arithmetic on vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(vectors: Array) -> Array:
    """A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def dots(rows: Array, others: Array) -> Array:
    """Not "@": on a busy machine, waking BLAS's threads takes longer than the product."""
    return np.asarray(np.einsum("ad,bd->ab", rows, others))


def logistic(logits: Array) -> Array:
    return 0.5 + np.tanh(logits / 2) / 2


def softmax(logits: Array) -> Array:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)))
