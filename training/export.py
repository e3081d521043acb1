"""The networks as INT8 ONNX graphs.

ONNX Runtime's dynamic quantiser takes one scale from a whole batch, so a message's score would
depend on its neighbours. Here every scale is fixed, from a sample of the training messages.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lag_router._scoring.windows import CONTINUATION
from training.batches import Batch
from training.data import LANGUAGES
from training.fast import FastNetwork
from training.graph import RUNTIME, Graph, quantise
from training.languages import NAMES, SAY, LanguageNetwork
from training.network import SEGMENTS, Layer, Network
from training.prune import inputs_of

# AVX2 adds pairs of uint8 × int8 products in 16 bits, which weights beyond ±63 could overflow.
WEIGHT_RANGE = 63
ZERO = np.uint8(128)
MOVED = 0.85  # the usual 0.5 cost a point of macro-F1, in the layers that follow a GELU

Inputs = dict[nn.Linear, Tensor]


@torch.no_grad()
def encoder_to_onnx(network: Network, languages: LanguageNetwork, sample: list[Batch]) -> bytes:
    """A row of `scores` is the window's weight, its scope, and then the head's logits."""
    linears = [part for part in network.layers.modules() if isinstance(part, nn.Linear)]
    inputs = inputs_of(linears, network, sample)
    op = Graph()
    vectors = _embed(op, network)
    for layer in network.layers:
        vectors = _layer(op, vectors, layer, inputs)

    def by_token(layer: nn.Linear) -> str:
        return op("Add", op("MatMul", vectors, layer.weight[0]), layer.bias)

    in_message = [float(segment <= CONTINUATION) for segment in range(SEGMENTS)]
    left_out = op("Gather", [(share - 1) * 1e4 for share in in_message], "segments")
    weights = op("Add", by_token(network.weigh), left_out)
    pooled = _weighted(op, op("Softmax", weights), vectors)
    topics = op("Add", op("MatMul", vectors, network.topics.weight.T), network.topics.bias)
    centre = _weighted(op, op("Softmax", left_out), op("LpNormalization", topics))
    scope = op("Relu", op("Sub", 1.0, op("ReduceSumSquare", centre, [1])))
    weight, logits = op("ReduceLogSumExp", weights, [1]), op.dense(pooled, network.head)

    says = op("LpNormalization", op("Gather", SAY, "segments"), p=1)
    named = op.dense(_weighted(op, says, op.look_up(languages.table.weight)), languages.head)
    return op.finish(
        ["ids", "segments"],
        scores=op("Concat", weight, scope, logits, axis=1),
        features=pooled,
        picks=by_token(network.pick),
        languages=op("MatMul", op("Softmax", named), _merging_others()),
    )


@torch.no_grad()
def fast_to_onnx(network: FastNetwork) -> bytes:
    """A row of `scores` is the scope, then the head's logits."""
    op = Graph()
    vectors = op.look_up(network.table.weight)
    pooled = (op(pool, vectors, [1], keepdims=0) for pool in ("ReduceMean", "ReduceMax"))
    features = op("Relu", op.dense(op("Concat", *pooled, axis=1), network.hidden))
    scope, logits = (
        op("Sigmoid", op.dense(features, network.scope)),
        op.dense(features, network.head),
    )
    return op.finish(["ids"], scores=op("Concat", scope, logits, axis=1), features=features)


def _embed(op: Graph, network: Network) -> str:
    places = op("Slice", network.places, [0], op("Shape", "ids", start=1), [0])
    marked = op("Add", op.look_up(network.words.weight), op("Gather", network.segments, "segments"))
    return _normalised_sum(op, marked, places, network.embedded)


def _weighted(op: Graph, shares: str, vectors: str) -> str:
    return op("Squeeze", op("MatMul", op("Unsqueeze", shares, [1]), vectors), [1])


def _merging_others() -> Tensor:
    """From a probability for each name, to one for each of our languages and one for the rest."""
    return torch.eye(len(LANGUAGES) + 1)[torch.arange(len(NAMES)).clamp(max=len(LANGUAGES))]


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
