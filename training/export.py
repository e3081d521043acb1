"""The network as an INT8 ONNX graph: token ids in; scope, depth, ambiguity and language out.

The graph is written out here because ONNX Runtime's dynamic quantiser takes one scale from a whole
batch, so a message's score would depend on its neighbours. Here every token has its own scale.
"""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from lag_router._scoring.tokens import HEAD_TOKENS, TAIL_TOKENS
from training.network import AMBIGUITY, DEPTH_STEPS, FOREIGN, Network

# AVX2 adds pairs of uint8 × int8 products in 16 bits, which weights beyond ±63 could overflow.
WEIGHT_RANGE = 63


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and name its output. An input that is not a name becomes a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


@torch.no_grad()
def to_onnx(network: Network) -> bytes:
    op = _Graph()
    vectors = _embed(op, network.encoder.embeddings)
    for layer in network.encoder.encoder.layer:
        attended = _attend(op, vectors, layer.attention.self)
        vectors = _residual(op, attended, vectors, layer.attention.output)
        (widened,) = _linear(op, vectors, layer.intermediate.dense)
        vectors = _residual(op, op("Gelu", widened), vectors, layer.output)
    signals = op("Concat", _scope(op, vectors), *_heads(op, vectors, network.head), axis=1)

    graph = helper.make_graph(
        op.nodes,
        "lag-router",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info(signals, TensorProto.FLOAT, ["batch", 4])],
        op.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def _embed(op: _Graph, embeddings: Any) -> str:
    table, scales = _quantise(embeddings.word_embeddings.weight, 127)
    words = op("Cast", op("Gather", table, "ids"), to=TensorProto.FLOAT)
    words = op("Mul", words, op("Gather", scales[:, None], "ids"))
    places = embeddings.position_embeddings.weight[: HEAD_TOKENS + TAIL_TOKENS + 2]
    places = places + embeddings.token_type_embeddings.weight[0]
    used = op("Slice", places, [0], op("Shape", "ids", start=1), [0])
    return _normalise(op, op("Add", words, used), embeddings.LayerNorm)


def _attend(op: _Graph, vectors: str, attention: Any) -> str:
    size = attention.attention_head_size
    query, key, value = (
        op("Reshape", projected, [0, 0, -1, size])
        for projected in _linear(op, vectors, attention.query, attention.key, attention.value)
    )
    query = op("Transpose", query, perm=[0, 2, 1, 3])
    key = op("Transpose", key, perm=[0, 2, 3, 1])
    value = op("Transpose", value, perm=[0, 2, 1, 3])
    shares = op("Softmax", op("Mul", op("MatMul", query, key), size**-0.5))
    mixed = op("Transpose", op("MatMul", shares, value), perm=[0, 2, 1, 3])
    return op("Reshape", mixed, [0, 0, -1])


def _residual(op: _Graph, change: str, vectors: str, block: Any) -> str:
    (projected,) = _linear(op, change, block.dense)
    return _normalise(op, op("Add", projected, vectors), block.LayerNorm)


def _linear(op: _Graph, vectors: str, *layers: nn.Linear) -> list[str]:
    """Quantise each token's vector once, and multiply it by each layer in integers."""
    peak = op("Max", op("ReduceMax", op("Abs", vectors), [-1]), 1e-6)
    zero = np.uint8(128)
    quantised = op("QuantizeLinear", op("Div", vectors, peak), 1 / 127, zero)
    outputs = []
    for layer in layers:
        weights, scales = _quantise(layer.weight, WEIGHT_RANGE)
        product = op("Cast", op("MatMulInteger", quantised, weights.T, zero), to=TensorProto.FLOAT)
        outputs.append(op("Add", op("Mul", op("Mul", product, scales / 127), peak), layer.bias))
    return outputs


def _normalise(op: _Graph, vectors: str, norm: nn.LayerNorm) -> str:
    return op("LayerNormalization", vectors, norm.weight, norm.bias, epsilon=norm.eps)


def _scope(op: _Graph, vectors: str) -> str:
    """The mean squared distance of the unit token vectors from their centre."""
    unit = op("Div", vectors, op("ReduceL2", vectors, [-1]))
    offsets = op("Sub", unit, op("ReduceMean", unit, [1]))
    return op("ReduceMean", op("ReduceSumSquare", offsets, [-1]), [1], keepdims=0)


def _heads(op: _Graph, vectors: str, head: nn.Linear) -> tuple[str, str]:
    pooled = op("ReduceMean", vectors, [1], keepdims=0)
    chances = op("Sigmoid", op("Gemm", pooled, head.weight, head.bias, transB=1))
    # The expected look-ups are Σ P(n > k) = p0 · (1 + p1 · (1 + p2 · (1 + p3))).
    depth = op("Gather", chances, [DEPTH_STEPS - 1], axis=1)
    for step in reversed(range(DEPTH_STEPS - 1)):
        depth = op("Mul", op("Gather", chances, [step], axis=1), op("Add", depth, 1.0))
    return depth, op("Gather", chances, [AMBIGUITY, FOREIGN], axis=1)


def _quantise(matrix: Tensor, limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round to integers within ±limit, with one scale a row."""
    values = matrix.detach().numpy()
    scales = np.abs(values).max(axis=1).clip(min=1e-12) / limit
    return np.round(values / scales[:, None]).astype(np.int8), scales
