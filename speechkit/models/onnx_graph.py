"""Builds an ONNX graph from a checkpoint's tensors. It is slow to import, so import it late."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from speechkit.models.int8_probe import PROBE_FILE, PROBE_SIZE

MICROSOFT = "com.microsoft"
_INPUT_STEPS = 127
_LEAST_PEAK = 1e-12


def write_probe(folder: Path) -> None:
    """The probe is saved, because importing onnx would add a second to every start."""
    graph = GraphBuilder(bits=8)
    sums = graph.product(graph.quantized("rows"), np.ones((PROBE_SIZE, PROBE_SIZE)))
    onnx.save(graph.model({"rows": [1, None, None]}, sums), folder / PROBE_FILE)


class GraphBuilder:
    """Each method adds to the graph, and returns the name of its result."""

    def __init__(self, bits: int) -> None:
        """A weight in `product` has this many `bits`."""
        self._weight_steps = 2 ** (bits - 1) - 1
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._tensor(np.asarray(value, dtype), name))
        return name

    def quantized(self, states: str) -> tuple[str, str]:
        """Returns bytes and a scale for each step. ONNX Runtime's single scale costs 8 dB."""
        peaks = self.node("ReduceMax", self.node("Abs", states), axes=[-1])
        peaks = self.node("Max", peaks, self.constant(_LEAST_PEAK))
        scales = self.node("Div", peaks, self.constant(_INPUT_STEPS))
        scaled = self.node("Div", states, scales)
        return self.node("QuantizeLinear", scaled, self.constant(1), self._zero()), scales

    def product(self, rows: tuple[str, str], matrix: Any) -> str:
        values, row_scales = rows
        scales = np.abs(matrix).max(axis=0).clip(_LEAST_PEAK) / self._weight_steps
        product = self.node(
            "MatMulIntegerToFloat",
            values,
            self.constant(np.round(matrix / scales), np.int8),
            self.constant(1),
            self.constant(scales),
            self._zero(),
            domain=MICROSOFT,
        )
        return self.node("Mul", product, row_scales)

    def model(self, inputs: Mapping[str, Sequence[int | None]], result: str) -> Any:
        """The whole model. `inputs` has each one's shape, and the result is one row of frames."""
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, None, None])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9)

    def _zero(self) -> str:
        return self.constant(_INPUT_STEPS + 1, np.uint8)

    def _tensor(self, array: Any, name: str) -> Any:
        return numpy_helper.from_array(array, name)
