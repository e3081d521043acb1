"""The networks as INT8 ONNX graphs.

ONNX Runtime's dynamic quantiser takes one scale from a whole batch, so a message's score would
depend on its neighbours. Here every scale is fixed, from a sample of the training messages.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lag_router._scoring.tokens import HEAD_TOKENS, TAIL_TOKENS
from training.descent import Batch
from training.fast import FastNetwork
from training.graph import RUNTIME, Graph, quantise
from training.network import Layer, Network
from training.prune import inputs_of

# AVX2 adds pairs of uint8 × int8 products in 16 bits, which weights beyond ±63 could overflow.
WEIGHT_RANGE = 63
ZERO = np.uint8(128)
MOVED = 0.85  # the usual 0.5 cost a point of macro-F1, in the layers that follow a GELU

Inputs = dict[nn.Linear, Tensor]


@torch.no_grad()
def encoder_to_onnx(network: Network, sample: list[Batch]) -> bytes:
    linears = [part for part in network.layers.modules() if isinstance(part, nn.Linear)]
    inputs = inputs_of(linears, network, sample)
    op = Graph()
    vectors = _embed(op, network.embeddings)
    for layer in network.layers:
        vectors = _layer(op, vectors, layer, inputs)
    pooled = op("ReduceMean", vectors, [1], keepdims=0)
    return op.finish(_scope(op, vectors, network.topics), pooled, network.head)


@torch.no_grad()
def fast_to_onnx(network: FastNetwork) -> bytes:
    op = Graph()
    vectors = op.look_up(network.table.weight)
    pooled = (op(pool, vectors, [1], keepdims=0) for pool in ("ReduceMean", "ReduceMax"))
    features = op("Relu", op.dense(op("Concat", *pooled, axis=1), network.hidden))
    return op.finish(op("Sigmoid", op.dense(features, network.scope)), features, network.head)


def _embed(op: Graph, embeddings: Any) -> str:
    places = embeddings.position_embeddings.weight[: HEAD_TOKENS + TAIL_TOKENS + 2]
    places = places + embeddings.token_type_embeddings.weight[0]
    used = op("Slice", places, [0], op("Shape", "ids", start=1), [0])
    words = op.look_up(embeddings.word_embeddings.weight)
    return _normalised_sum(op, words, used, embeddings.LayerNorm)


def _normalised_sum(op: Graph, first: str, second: str, norm: nn.LayerNorm) -> str:
    summed = op("Add", first, second)
    return op("LayerNormalization", summed, norm.weight, norm.bias, epsilon=norm.eps)


def _layer(op: Graph, vectors: str, layer: Layer, inputs: Inputs) -> str:
    def multiply(given: str, by: nn.Linear) -> str:
        rounded, weights, scales = _in_integers(op, given, by, inputs[by])
        arguments = rounded, weights, 1.0, scales, ZERO, "", by.bias
        return op("MatMulIntegerToFloat", *arguments, domain=RUNTIME)

    rounded, weights, scales = _in_integers(op, vectors, layer.project, inputs[layer.project])
    arguments = rounded, weights, layer.project.bias, 1.0, scales, "", ZERO
    attended = op("QAttention", *arguments, num_heads=layer.heads, domain=RUNTIME)
    vectors = _normalised_sum(op, multiply(attended, layer.mix), vectors, layer.mixed)
    widened = op("Gelu", multiply(vectors, layer.widen))
    return _normalised_sum(op, multiply(widened, layer.narrow), vectors, layer.narrowed)


def _in_integers(op: Graph, given: str, layer: nn.Linear, sample: Tensor) -> tuple[str, Any, Any]:
    """Return the rounded input, the rounded weights, and the scales of their product.

    A few of an encoder's dimensions are far larger than the rest. Moving most of that into the
    weights lets one scale serve them all (SmoothQuant, Xiao et al. 2023).
    """
    peaks = sample.abs().amax(0).clamp(min=1e-3)
    steps = peaks**MOVED / layer.weight.abs().amax(0).clamp(min=1e-3) ** (1 - MOVED)
    steps *= (peaks / steps).max() / 127
    weights, scales = quantise(layer.weight * steps, WEIGHT_RANGE)
    return op("QuantizeLinear", op("Mul", given, 1 / steps), 1.0, ZERO), weights.T, scales


def _scope(op: Graph, vectors: str, topics: nn.Linear) -> str:
    projected = op("Add", op("MatMul", vectors, topics.weight.T), topics.bias)
    centre = op("ReduceMean", op("LpNormalization", projected), [1], keepdims=0)
    return op("Relu", op("Sub", 1.0, op("ReduceSumSquare", centre, [1])))
