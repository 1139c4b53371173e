"""Writing an ONNX graph whose linear layers run in integer arithmetic."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]

# With 8 bits, the sum of two products can overflow AVX2's 16-bit lanes.
_WEIGHT_STEPS = 63
_MICROSOFT = {
    "DynamicQuantizeMatMul",
    "Gelu",
    "MultiHeadAttention",
    "QuickGelu",
    "RotaryEmbedding",
    "SkipLayerNormalization",
    "SkipSimplifiedLayerNormalization",
}


def hadamard(size: int) -> Array:
    """An orthonormal matrix that is its own inverse, and spreads each channel over all."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.sqrt(2)
    return matrix


def rotate(array: Array, block: int) -> Array:
    """Multiply the last axis by a Hadamard matrix, block by block."""
    rotated: Array = array.reshape(-1, block) @ hadamard(block)
    return rotated.reshape(array.shape)


class Graph:
    """Values are named by strings. Any other argument becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: type, *shape: int) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, [1, "tokens", *shape]))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def many(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if operator in _MICROSOFT else None
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(1, operator, *inputs, **attributes)[0]

    def linear(self, value: str, weight: Array, bias: Array | None = None) -> str:
        """`value @ weight.T + bias`, with a scale for each output channel."""
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _WEIGHT_STEPS
        steps = np.rint(weight / scale[:, None]).astype(np.int8)
        optional = () if bias is None else ("", bias)
        return self("DynamicQuantizeMatMul", value, steps.T, scale, *optional)

    def rotated_linear(
        self, value: str, weight: Array, bias: Array | None = None, block: int = 32
    ) -> str:
        """The same, with both sides rotated first, so that no outlier sets the rounding step."""
        blocks = self("MatMul", self("Reshape", value, [-1, block]), hadamard(block))
        rotated = self("Reshape", blocks, [1, -1, weight.shape[1]])
        return self.linear(rotated, rotate(weight, block), bias)

    def save(self, output: str, path: Path) -> None:
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "model", self._inputs, [result], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
