"""An ONNX graph, written node by node."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own, fused operators


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and name its output. An input that is not a name becomes a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = name or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def look_up(self, table: Tensor) -> str:
        """The rows of the table for the input's ids, stored as INT8."""
        rounded, scales = quantise(table, 127)
        rows = self("Cast", self("Gather", rounded, "ids"), to=TensorProto.FLOAT)
        return self("Mul", rows, self("Gather", scales[:, None], "ids"))

    def dense(self, vectors: str, layer: nn.Linear) -> str:
        return self("Gemm", vectors, layer.weight, layer.bias, transB=1)

    def finish(self, inputs: list[str], **outputs: str) -> bytes:
        """Each input is a row of integers for each window, and each output a row of floats."""
        for name, given in outputs.items():
            self("Identity", given, name=name)
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self._nodes,
            "lag-router",
            [describe(name, TensorProto.INT64, ["batch", "tokens"]) for name in inputs],
            [describe(name, TensorProto.FLOAT, ["batch", None]) for name in outputs],
            self._constants,
        )
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=9)
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def quantise(matrix: Tensor, limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round to integers within ±limit, with one scale a row."""
    values = matrix.detach().numpy()
    scales = np.abs(values).max(axis=1).clip(min=1e-12) / limit
    return np.round(values / scales[:, None]).astype(np.int8), scales
