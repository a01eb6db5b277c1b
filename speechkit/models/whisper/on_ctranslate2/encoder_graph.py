"""Writes Whisper's encoder as an int8 ONNX graph."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from speechkit.models.whisper.on_ctranslate2.encoder import ENCODER_FILES, PROBE_FILE, PROBE_SIZE
from speechkit.models.whisper.on_ctranslate2.tensor_reader import TensorReader

_MICROSOFT = "com.microsoft"
_INPUT_STEPS = 127
_LEAST_PEAK = 1e-12


def write_encoders(weights: TensorReader, layers: int, heads: int, folder: Path) -> None:
    """Writes each encoder. It takes `mel`, [1, bins, frames], with even frames up to 3,000."""
    for bits, file in ENCODER_FILES.items():
        graph = _Graph(weights, bits)
        states = graph.embedded("mel")
        for index in range(layers):
            states = graph.layer(states, f"layers.{index}", heads)
        onnx.save(graph.model("mel", graph.norm(states, "layer_norm")), folder / file)

    # The probe is saved too, because importing onnx would add a second to every start.
    graph = _Graph(weights, bits=8)
    sums = graph.product(graph.quantized("rows"), np.ones((PROBE_SIZE, PROBE_SIZE)))
    onnx.save(graph.model("rows", sums), folder / PROBE_FILE)


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: TensorReader, bits: int) -> None:
        self._weights = weights
        self._weight_steps = 2 ** (bits - 1) - 1
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def embedded(self, mel: str) -> str:
        for name, stride in (("conv1", 1), ("conv2", 2)):
            mel = self._node("Conv", mel, *self._parameters(name), pads=[1, 1], strides=[stride])
            mel = self._node("Gelu", mel, domain=_MICROSOFT)
        positions = self._constant(self._read("embed_positions.weight"))
        steps = self._node("Shape", mel, start=2)
        positions = self._node("Slice", positions, self._constant([0], np.int64), steps)
        return self._node("Add", self._node("Transpose", mel, perm=[0, 2, 1]), positions)

    def layer(self, states: str, name: str, heads: int) -> str:
        rows = self.quantized(self.norm(states, f"{name}.self_attn_layer_norm"))
        projected = [self._linear(rows, f"{name}.self_attn.{letter}_proj") for letter in "qkv"]
        attended = self._node("MultiHeadAttention", *projected, domain=_MICROSOFT, num_heads=heads)
        change = self._linear(self.quantized(attended), f"{name}.self_attn.out_proj")
        states = self._node("Add", states, change)

        rows = self.quantized(self.norm(states, f"{name}.final_layer_norm"))
        wide = self._node("Gelu", self._linear(rows, f"{name}.fc1"), domain=_MICROSOFT)
        return self._node("Add", states, self._linear(self.quantized(wide), f"{name}.fc2"))

    def norm(self, states: str, name: str) -> str:
        return self._node("LayerNormalization", states, *self._parameters(name))

    def model(self, source: str, result: str) -> Any:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(source, TensorProto.FLOAT, [1, None, None])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, None, None])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9)

    def quantized(self, states: str) -> tuple[str, str]:
        """Returns bytes and a scale for each step. ONNX Runtime's single scale costs 8 dB."""
        peaks = self._node("ReduceMax", self._node("Abs", states), axes=[-1])
        peaks = self._node("Max", peaks, self._constant(_LEAST_PEAK))
        scales = self._node("Div", peaks, self._constant(_INPUT_STEPS))
        scaled = self._node("Div", states, scales)
        return self._node("QuantizeLinear", scaled, self._constant(1), self._zero()), scales

    def product(self, rows: tuple[str, str], matrix: Any) -> str:
        values, row_scales = rows
        scales = np.abs(matrix).max(axis=0).clip(_LEAST_PEAK) / self._weight_steps
        product = self._node(
            "MatMulIntegerToFloat",
            values,
            self._constant(np.round(matrix / scales), np.int8),
            self._constant(1),
            self._constant(scales),
            self._zero(),
            domain=_MICROSOFT,
        )
        return self._node("Mul", product, row_scales)

    def _linear(self, rows: tuple[str, str], name: str) -> str:
        product = self.product(rows, self._read(f"{name}.weight").T)
        if name.endswith("k_proj"):  # Whisper's keys have no bias.
            return product
        return self._node("Add", product, self._constant(self._read(f"{name}.bias")))

    def _parameters(self, name: str) -> list[str]:
        return [self._constant(self._read(f"{name}.{part}")) for part in ("weight", "bias")]

    def _read(self, name: str) -> Any:
        return self._weights.read(f"encoder.{name}").astype(np.float32)

    def _zero(self) -> str:
        return self._constant(_INPUT_STEPS + 1, np.uint8)

    def _constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name
