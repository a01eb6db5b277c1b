"""Writes a CTC model as an ONNX graph, without torch. It takes one input of any length."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.tensor_file import StoredTensor
from speechkit.models.ctc.checkpoint import HEAD, CtcCheckpoint, is_language_weight
from speechkit.models.onnx_graph import MICROSOFT, GraphBuilder

WEIGHTS_FILE = "weights.bin"
"""ONNX's own file holds 2 GB at most. Writing apart also keeps one tensor in memory at a time."""
LARGEST_INLINE_BYTES = 2**14
ALIGNMENT = 2**16
"""A tensor that starts on a page, of any system, can be mapped into memory."""
ROTATED_CHANNELS = 32
TORCH_EPSILON = 1e-5


def write_graph(
    checkpoint: CtcCheckpoint, tensors: Mapping[str, StoredTensor], bits: int | None, file: Path
) -> None:
    """With no `bits`, it is in float32. A language's own weights are inputs, by their names."""
    with file.with_name(WEIGHTS_FILE).open("wb") as weights:
        kind = _BertGraph if checkpoint.is_bert else _Wav2Vec2Graph
        onnx.save(kind(checkpoint, tensors, bits, weights).whole(), file)


class _CtcGraph(GraphBuilder):
    """States are [1, frames, channels]. Names are transformers' own, less the model's prefix."""

    def __init__(
        self,
        checkpoint: CtcCheckpoint,
        tensors: Mapping[str, StoredTensor],
        bits: int | None,
        weights: BinaryIO,
    ) -> None:
        super().__init__(bits or 8)
        self._checkpoint, self._config = checkpoint, checkpoint.config
        self._is_quantized, self._file = bits is not None, weights
        self._stored_names = {
            name if name.startswith(HEAD) else name.partition(".")[2]: name for name in tensors
        }
        self._tensors = tensors
        self._epsilon = self._config.get("layer_norm_eps", TORCH_EPSILON)
        self._inputs: dict[str, list[int | None]] = {}
        self._rotated: dict[str, tuple[str, str]] = {}

    def whole(self) -> Any:
        logits = self._exact_linear(self._encoded("features"), HEAD)
        return self.model({"features": [1, None, None], **self._inputs}, logits)

    def _encoded(self, features: str) -> str:
        raise NotImplementedError

    def _exact_linear(self, states: str, name: str) -> str:
        matrix = self.node("Transpose", self._parameter(f"{name}.weight"))
        return self._biased(self.node("MatMul", states, matrix), name)

    def _linear(self, states: str, name: str) -> str:
        matrix = self._read(f"{name}.weight")
        matrix = matrix.reshape(len(matrix), -1)  # It may be a convolution of one frame.
        if not self._is_quantized:
            return self._biased(self.node("MatMul", states, self.constant(matrix.T)), name)
        rows = self._rotated_rows(states, matrix.shape[1])
        return self._biased(self.product(rows, _rotate(matrix).T), name)

    def _rotated_rows(self, states: str, width: int) -> tuple[str, str]:
        """A few large channels would set the scale for all. A rotation spreads them out, and the
        same rotation of the weights undoes it. That gains 7 dB."""
        if states not in self._rotated:
            rotation = _rotation(width)
            blocks = self._reshaped(states, -1, len(rotation))
            rotated = self.node("MatMul", blocks, self.constant(rotation))
            self._rotated[states] = self.quantized(self._reshaped(rotated, 1, -1, width))
        return self._rotated[states]

    def _biased(self, states: str, name: str) -> str:
        if f"{name}.bias" not in self._stored_names:
            return states
        return self.node("Add", states, self._parameter(f"{name}.bias"))

    def _convolution(self, states: str, name: str, weight: Any = None, **attributes: Any) -> str:
        weight = self._read(f"{name}.weight") if weight is None else weight
        convolved = self.node("Conv", self._swapped(states), self.constant(weight), **attributes)
        return self._biased(self._swapped(convolved), name)

    def _halving(self, states: str, name: str, padding: int) -> str:
        """The gated convolution with which `add_adapter` lowers the frame rate."""
        strides, width = [self._config["adapter_stride"]], self._config["output_hidden_size"]
        states = self._convolution(states, name, strides=strides, pads=[padding, padding])
        return self._gated(states, width)

    def _narrowed(self, states: str, epsilon: float) -> str:
        if self._config["output_hidden_size"] == self._config["hidden_size"]:
            return states
        return self._norm(self._linear(states, "adapter.proj"), "adapter.proj_layer_norm", epsilon)

    def _attention(self, queries: str, keys: str, values: str, *masks: str) -> str:
        """The `masks` are that of the keys, and then a bias for the scores."""
        inputs = [queries, keys, values, *(["", *masks] if masks else [])]
        heads = self._config["num_attention_heads"]
        return self.node("MultiHeadAttention", *inputs, domain=MICROSOFT, num_heads=heads)

    def _feed_forward(self, states: str, name: str, activation: str) -> str:
        wide = self._activated(self._linear(states, f"{name}.intermediate_dense"), activation)
        return self._linear(wide, f"{name}.output_dense")

    def _norm(self, states: str, name: str, epsilon: float | None = None) -> str:
        scale, shift = (self._parameter(f"{name}.{part}") for part in ("weight", "bias"))
        epsilon = epsilon or self._epsilon
        return self.node("LayerNormalization", states, scale, shift, epsilon=epsilon)

    def _activated(self, states: str, activation: str) -> str:
        if activation == "gelu":
            return self.node("Gelu", states, domain=MICROSOFT)
        if activation == "relu":
            return self.node("Relu", states)
        return self.node("Mul", states, self.node("Sigmoid", states))

    def _gated(self, states: str, width: int) -> str:
        gates = self.node("Sigmoid", self._sliced(states, 2, width, 2 * width))
        return self.node("Mul", self._sliced(states, 2, 0, width), gates)

    def _sliced(self, states: str, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.node("Slice", states, *map(self._integers, (start, end, axis, step)))

    def _swapped(self, states: str) -> str:
        return self.node("Transpose", states, perm=[0, 2, 1])

    def _reshaped(self, states: str, *shape: int) -> str:
        return self.node("Reshape", states, self._integers(*shape))

    def _integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def _parameter(self, name: str) -> str:
        values = self._read(name)
        if not (self._checkpoint.has_adapters and is_language_weight(name)):
            return self.constant(values)
        self._inputs[stored := self._stored_names[name]] = [None] * values.ndim
        return stored

    def _read(self, name: str) -> Any:
        if name not in self._stored_names:
            raise SetupError(f"{self._checkpoint.model.name} has no tensor '{name}'.")
        return self._tensors[self._stored_names[name]].read().astype(np.float32, copy=False)

    def _tensor(self, array: Any, name: str) -> Any:
        if array.nbytes <= LARGEST_INLINE_BYTES:
            return super()._tensor(array, name)
        offset = self._file.seek(-self._file.tell() % ALIGNMENT, 1)
        place = {"location": WEIGHTS_FILE, "offset": offset}
        place["length"] = self._file.write(array.tobytes())
        return onnx.TensorProto(
            name=name,
            dims=array.shape,
            data_type=onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
        )


class _Wav2Vec2Graph(_CtcGraph):
    def _encoded(self, features: str) -> str:
        config, states = self._config, features
        for index, stride in enumerate(config["conv_stride"]):
            states = self._feature_layer(states, index, stride)
        if config.get("feat_proj_layer_norm", True):
            states = self._norm(states, "feature_projection.layer_norm")
        states = self._exact_linear(states, "feature_projection.projection")
        states = self.node("Add", states, self._positions(states))
        norms_first = config.get("do_stable_layer_norm", False)
        if not norms_first:
            states = self._norm(states, "encoder.layer_norm")
        for index in range(config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layers.{index}", norms_first)
        if norms_first:
            states = self._norm(states, "encoder.layer_norm")
        if config.get("add_adapter"):
            states = self._narrowed(states, TORCH_EPSILON)
            for index in range(config["num_adapter_layers"]):
                states = self._halving(states, f"adapter.layers.{index}.conv", padding=1)
        return states

    def _feature_layer(self, states: str, index: int, stride: int) -> str:
        name = f"feature_extractor.conv_layers.{index}"
        if index and self._is_quantized:
            states = self._convolution_by_taps(states, f"{name}.conv", stride)
        else:
            states = self._convolution(states, f"{name}.conv", strides=[stride])
        if self._config["feat_extract_norm"] == "layer":
            states = self._norm(states, f"{name}.layer_norm", TORCH_EPSILON)
        elif not index:  # Its group norm has one channel in each group.
            affine = (self._parameter(f"{name}.layer_norm.{part}") for part in ("weight", "bias"))
            states = self.node("InstanceNormalization", self._swapped(states), *affine)
            states = self._swapped(states)
        return self._activated(states, self._config["feat_extract_activation"])

    def _convolution_by_taps(self, states: str, name: str, stride: int) -> str:
        """One integer product for each tap, so that each frame keeps a scale of its own."""
        weight = self._read(f"{name}.weight")
        _, width, taps = weight.shape
        products = []
        for tap in range(taps):
            end = tap + 1 - taps or np.iinfo(np.int64).max
            rows = self._rotated_rows(states, width)
            values, scales = (self._sliced(each, 1, tap, end, stride) for each in rows)
            products.append(self.product((values, scales), _rotate(weight[:, :, tap]).T))
        return self._biased(self.node("Sum", *products), name)

    def _positions(self, states: str) -> str:
        name = "encoder.pos_conv_embed.conv"
        parts = ("weight_g", "weight_v")
        if f"{name}.weight_g" not in self._stored_names:  # As torch 2.1 and later save them.
            parts = ("parametrizations.weight.original0", "parametrizations.weight.original1")
        length, direction = (self._read(f"{name}.{part}") for part in parts)
        weight = length * direction / np.sqrt((direction**2).sum((0, 1), np.float64, keepdims=True))
        taps, groups = weight.shape[2], self._config["num_conv_pos_embedding_groups"]
        pads = [taps // 2, (taps - 1) // 2]
        states = self._convolution(states, name, weight, group=groups, pads=pads)
        return self._activated(states, self._config["feat_extract_activation"])

    def _layer(self, states: str, name: str, norms_first: bool) -> str:
        def attend(states: str) -> str:
            inputs = (self._linear(states, f"{name}.attention.{each}_proj") for each in "qkv")
            return self._linear(self._attention(*inputs), f"{name}.attention.out_proj")

        def feed(states: str) -> str:
            return self._feed_forward(states, f"{name}.feed_forward", self._config["hidden_act"])

        for change, norm in ((attend, f"{name}.layer_norm"), (feed, f"{name}.final_layer_norm")):
            if norms_first:
                states = self.node("Add", states, change(self._norm(states, norm)))
            else:
                states = self._norm(self.node("Add", states, change(states)), norm)
        if not self._checkpoint.has_adapters:
            return states
        normed = self._norm(states, f"{name}.adapter_layer.norm", TORCH_EPSILON)
        narrow = self.node("Relu", self._exact_linear(normed, f"{name}.adapter_layer.linear_1"))
        return self.node(
            "Add", states, self._exact_linear(narrow, f"{name}.adapter_layer.linear_2")
        )


class _BertGraph(_CtcGraph):
    def _encoded(self, features: str) -> str:
        config = self._config
        states = self._norm(features, "feature_projection.layer_norm")
        states = self._exact_linear(states, "feature_projection.projection")
        distances, length = self._distances(states), self._unpadded_rows(features)
        mask = self._mask(states, length)
        kept = self._reshaped(self.node("Cast", mask, to=onnx.TensorProto.FLOAT), 1, -1, 1)
        states = self.node("Mul", states, kept)
        for index in range(config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layers.{index}", distances, mask, kept)
        if config.get("use_intermediate_ffn_before_adapter"):
            states = self._add_half(states, self._feed_forward(states, "intermediate_ffn", "relu"))
        if config.get("add_adapter"):
            states = self._narrowed(states, self._epsilon)
            for index in range(config["num_adapter_layers"]):
                length = self._downsampled(length)
                states = self._downsampling_layer(states, f"adapter.layers.{index}", length)
        return states

    def _unpadded_rows(self, features: str) -> str:
        last = self.node("Gather", features, self.constant(-1, np.int64), axis=1)
        is_real = self.node("Sign", self.node("ReduceMax", self.node("Abs", last), keepdims=0))
        before = self.node("Sub", self._frames(features), self.constant(1, np.int64))
        return self.node("Add", before, self.node("Cast", is_real, to=onnx.TensorProto.INT64))

    def _downsampled(self, length: str) -> str:
        stride, taps = self._config["adapter_stride"], self._config["adapter_kernel_size"]
        widened = self.node("Add", length, self.constant(stride - taps % 2, np.int64))
        return self.node("Div", widened, self.constant(stride, np.int64))

    def _frames(self, states: str) -> str:
        return self.node("Squeeze", self.node("Shape", states, start=1, end=2))

    def _positions(self, states: str) -> str:
        zero, one = (self.constant(n, np.int64) for n in (0, 1))
        return self.node("Range", zero, self._frames(states), one)

    def _mask(self, states: str, length: str) -> str:
        is_real = self._reshaped(self.node("Less", self._positions(states), length), 1, -1)
        return self.node("Cast", is_real, to=onnx.TensorProto.INT32)

    def _distances(self, states: str) -> str:
        """For each head, query and key, the row of the embedding of their distance."""
        left, right = (self._config[f"{s}_max_position_embeddings"] for s in ("left", "right"))
        zero, shift, last = (self.constant(n, np.int64) for n in (0, left, left + right))
        keys = self._positions(states)
        offsets = self.node("Sub", self.node("Add", keys, shift), self._reshaped(keys, -1, 1))
        heads = self._integers(1, self._config["num_attention_heads"], 1, 1)
        return self.node("Expand", self.node("Clip", offsets, zero, last), heads)

    def _layer(self, states: str, name: str, distances: str, mask: str, kept: str) -> str:
        def feed(states: str, name: str) -> str:
            normed, activation = (
                self._norm(states, f"{name}_layer_norm"),
                self._config["hidden_act"],
            )
            return self._add_half(states, self._feed_forward(normed, name, activation))

        states = feed(states, f"{name}.ffn1")
        normed = self._norm(states, f"{name}.self_attn_layer_norm")
        attended = self._attend(normed, f"{name}.self_attn", mask, distances)
        states = self.node("Add", states, attended)
        convolved = self._convolution_module(states, f"{name}.conv_module", kept)
        states = self.node("Add", states, convolved)
        return self._norm(feed(states, f"{name}.ffn2"), f"{name}.final_layer_norm")

    def _attend(self, states: str, name: str, mask: str, distances: str = "") -> str:
        queries, keys, values = (self._linear(states, f"{name}.linear_{each}") for each in "qkv")
        masks = [mask]
        if distances:
            embedding = self._read(f"{name}.distance_embedding.weight")
            heads, size = self._config["num_attention_heads"], embedding.shape[1]
            by_head = self._reshaped(queries, 1, -1, heads, size)
            by_head = self.node("Transpose", by_head, perm=[0, 2, 1, 3])
            scores = self.node("MatMul", by_head, self.constant(embedding.T / math.sqrt(size)))
            masks.append(self.node("GatherElements", scores, distances, axis=3))
        return self._linear(self._attention(queries, keys, values, *masks), f"{name}.linear_out")

    def _convolution_module(self, states: str, name: str, kept: str) -> str:
        width, taps = self._config["hidden_size"], self._config["conv_depthwise_kernel_size"]
        states = self._linear(self._norm(states, f"{name}.layer_norm"), f"{name}.pointwise_conv1")
        states = self.node("Mul", self._gated(states, width), kept)
        states = self._convolution(
            states, f"{name}.depthwise_conv", group=width, pads=[taps - 1, 0]
        )
        states = self._norm(states, f"{name}.depthwise_layer_norm")
        states = self._activated(states, self._config["hidden_act"])
        return self._linear(states, f"{name}.pointwise_conv2")

    def _downsampling_layer(self, states: str, name: str, length: str) -> str:
        padding = self._config["adapter_stride"] // 2
        residual, halved = (
            self._halving(self._norm(states, f"{path}_layer_norm"), f"{path}_conv", padding)
            for path in (f"{name}.residual", f"{name}.self_attn")
        )
        attended = self._attend(halved, f"{name}.self_attn", self._mask(halved, length))
        states = self.node("Add", residual, attended)
        normed = self._norm(states, f"{name}.ffn_layer_norm")
        change = self._feed_forward(normed, f"{name}.ffn", self._config["adapter_act"])
        return self.node("Add", states, change)

    def _add_half(self, states: str, change: str) -> str:
        return self.node("Add", states, self.node("Mul", change, self.constant(0.5)))


def _rotation(width: int) -> Any:
    """An orthonormal Hadamard matrix, whose size divides the width."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < math.gcd(width, ROTATED_CHANNELS):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix / math.sqrt(len(matrix))


def _rotate(matrix: Any) -> Any:
    rotation = _rotation(matrix.shape[1])
    return (matrix.reshape(-1, len(rotation)) @ rotation).reshape(matrix.shape)
