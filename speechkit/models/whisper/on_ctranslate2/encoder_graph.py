"""Writes Whisper's encoder as an int8 ONNX graph."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from speechkit.models.onnx_graph import MICROSOFT, GraphBuilder, write_probe
from speechkit.models.whisper.on_ctranslate2.encoder import ENCODER_FILES
from speechkit.models.whisper.on_ctranslate2.tensor_reader import TensorReader


def write_encoders(weights: TensorReader, layers: int, heads: int, folder: Path) -> None:
    """Writes each encoder. It takes `mel`, [1, bins, frames], with even frames up to 3,000."""
    for bits, file in ENCODER_FILES.items():
        graph = _Graph(weights, bits)
        states = graph.embedded("mel")
        for index in range(layers):
            states = graph.layer(states, f"layers.{index}", heads)
        model = graph.model({"mel": [1, None, None]}, graph.norm(states, "layer_norm"))
        onnx.save(model, folder / file)
    write_probe(folder)


class _Graph(GraphBuilder):
    def __init__(self, weights: TensorReader, bits: int) -> None:
        super().__init__(bits)
        self._weights = weights

    def embedded(self, mel: str) -> str:
        for name, stride in (("conv1", 1), ("conv2", 2)):
            mel = self.node("Conv", mel, *self._parameters(name), pads=[1, 1], strides=[stride])
            mel = self.node("Gelu", mel, domain=MICROSOFT)
        positions = self.constant(self._read("embed_positions.weight"))
        steps = self.node("Shape", mel, start=2)
        positions = self.node("Slice", positions, self.constant([0], np.int64), steps)
        return self.node("Add", self.node("Transpose", mel, perm=[0, 2, 1]), positions)

    def layer(self, states: str, name: str, heads: int) -> str:
        rows = self.quantized(self.norm(states, f"{name}.self_attn_layer_norm"))
        projected = [self._linear(rows, f"{name}.self_attn.{letter}_proj") for letter in "qkv"]
        attended = self.node("MultiHeadAttention", *projected, domain=MICROSOFT, num_heads=heads)
        change = self._linear(self.quantized(attended), f"{name}.self_attn.out_proj")
        states = self.node("Add", states, change)

        rows = self.quantized(self.norm(states, f"{name}.final_layer_norm"))
        wide = self.node("Gelu", self._linear(rows, f"{name}.fc1"), domain=MICROSOFT)
        return self.node("Add", states, self._linear(self.quantized(wide), f"{name}.fc2"))

    def norm(self, states: str, name: str) -> str:
        return self.node("LayerNormalization", states, *self._parameters(name))

    def _linear(self, rows: tuple[str, str], name: str) -> str:
        product = self.product(rows, self._read(f"{name}.weight").T)
        if name.endswith("k_proj"):  # Whisper's keys have no bias.
            return product
        return self.node("Add", product, self.constant(self._read(f"{name}.bias")))

    def _parameters(self, name: str) -> list[str]:
        return [self.constant(self._read(f"{name}.{part}")) for part in ("weight", "bias")]

    def _read(self, name: str) -> Any:
        return self._weights.read(f"encoder.{name}").astype(np.float32)
