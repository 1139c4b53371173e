"""Writing an ONNX graph whose linear layers run in integer arithmetic."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from byheart.embedding.network import open_session
from byheart.embedding.rounding import Array, hadamard, rotate, round_with_feedback, step_sizes

# Rotation keeps an outlier from setting the rounding step. Larger blocks cost more than they gain.
BLOCK = 16
_MICROSOFT = {"DynamicQuantizeMatMul", "FastGelu", "QuickGelu", "RotaryEmbedding"}


class Graph:
    """Values are named by strings. Any other argument becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Array] = {}
        self._unrounded: dict[str, tuple[str, Array]] = {}

    def input(self, name: str, dtype: type, *shape: int) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, [1, "tokens", *shape]))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def many(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if operator in _MICROSOFT else None
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(1, operator, *inputs, **attributes)[0]

    def rotate(self, value: str, width: int, block: int = BLOCK) -> str:
        blocks = self("MatMul", self("Reshape", value, [-1, block]), hadamard(block))
        return self("Reshape", blocks, [1, -1, width])

    def linear(self, rotated: str, weight: Array, *bias: Array, block: int = BLOCK) -> str:
        """`value @ weight.T + bias`, given the value after its rotation by `block`."""
        weight = rotate(weight, block)
        sizes = step_sizes(weight)
        steps = weight.T / sizes
        rounded = self.constant(np.rint(steps).astype(np.int8))
        self._unrounded[rounded] = rotated, steps
        return self("DynamicQuantizeMatMul", rotated, rounded, sizes, "", *bias)

    def levelled_linear(self, value: str, weight: Array) -> str:
        """For a value whose tokens differ a thousandfold in size, yet share one rounding step."""
        width = weight.shape[1]
        level, gain = self.many(
            2, "SimplifiedLayerNormalization", value, np.ones(width), epsilon=1e-12
        )
        return self("Div", self.linear(self.rotate(level, width), weight), gain)

    def calibrate(self, feeds: Iterable[dict[str, Array]]) -> None:
        """Round the weights again, to suit the values that they meet on these inputs."""
        values = sorted({value for value, _ in self._unrounded.values()})
        session = open_session(self.serialize(*values), threads=1, optimize=False)
        runs = [dict(zip(values, session.run(values, feed), strict=True)) for feed in feeds]
        for name, (value, steps) in self._unrounded.items():
            met = np.concatenate([run[value][0] for run in runs])
            self._constants[name] = round_with_feedback(steps, met)

    def serialize(self, *outputs: str) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "model",
            self._inputs,
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        data: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=11
        ).SerializeToString()
        return data
