"""Converts a Hugging Face Whisper checkpoint to int8, once, without torch."""

import logging
from collections.abc import Sequence
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.checkpoints.files import read_config, weight_files
from speechkit.models.checkpoints.tensor_file import stamp
from speechkit.models.lora.adapter import Adapter
from speechkit.models.lora.updates import identity_of
from speechkit.models.whisper.checkpoint import generation_config
from speechkit.models.whisper.on_ctranslate2.tensor_reader import TensorReader

logger = logging.getLogger(__name__)

_REVISION = 3  # Raise it when the same checkpoint would convert differently.
_SIZES = ("encoder_layers", "encoder_attention_heads", "decoder_layers", "decoder_attention_heads")


def converted(
    folder: Path,
    vocabulary: Sequence[str],
    language_ids: Sequence[int],
    adapter: Adapter | None = None,
) -> Path:
    """The cached CTranslate2 model, with its ONNX encoder. `vocabulary` has every token, by id."""
    config = _settings(folder, adapter)
    stamps = [stamp(path) for path in weight_files(folder)]
    inputs = [config, list(vocabulary), sorted(language_ids)]

    def write(target: Path) -> None:
        # Slow to import, so a cached model must not come here.
        from speechkit.models.whisper.on_ctranslate2.encoder_graph import write_encoders

        logger.info("Converting %s for CTranslate2, into %s", folder, target.parent)
        weights = TensorReader(folder, adapter.updates if adapter else {})
        _build(weights, config, vocabulary, language_ids).save(str(target))
        layers, heads = config["encoder_layers"], config["encoder_attention_heads"]
        write_encoders(weights, layers, heads, target)

    identity = [_REVISION, version("ctranslate2"), stamps, inputs]
    if adapter:
        identity.append(identity_of(adapter.updates))
    return cached_folder("ctranslate2", identity, write)


def _settings(folder: Path, adapter: Adapter | None) -> dict[str, Any]:
    """The model's settings, under those for generation, which older checkpoints lack."""
    config = read_config(folder)
    if missing := [name for name in _SIZES if not isinstance(config.get(name), int)]:
        raise SetupError(f"{folder} is not a Whisper checkpoint: its config has no {missing[0]}.")
    if (activation := config.get("activation_function", "gelu")) != "gelu":
        raise SetupError(f"CTranslate2 runs Whisper with gelu, and {folder} uses {activation}.")
    generation = generation_config(folder, adapter)
    return config | {name: value for name, value in generation.items() if value is not None}


def _build(
    weights: TensorReader,
    config: dict[str, Any],
    vocabulary: Sequence[str],
    language_ids: Sequence[int],
) -> Any:
    # This imports torch where that is installed, so a cached model must not come here.
    from ctranslate2.specs import WhisperSpec

    spec = WhisperSpec(*(config[name] for name in _SIZES))
    _SpecWriter(weights).model(spec, tied=config.get("tie_word_embeddings", True))
    if len(vocabulary) != spec.get_vocabulary_size():
        raise SetupError(
            f"The tokenizer has {len(vocabulary)} tokens, "
            f"but the weights in {weights.folder} are for {spec.get_vocabulary_size()}."
        )
    spec.register_vocabulary(vocabulary)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = sorted(language_ids)
    spec.config.alignment_heads = _alignment_heads(config)
    spec.validate()
    # Naming float32 widens what is not quantized, so float16 weights can stay small until now.
    spec.optimize("int8_float32")
    return spec


def _alignment_heads(config: dict[str, Any]) -> list[tuple[int, int]]:
    """The heads that give word times. A distilled model may still list its teacher's."""
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    listed = config.get("alignment_heads") or []
    present = [(layer, head) for layer, head in listed if layer < layers and head < heads]
    return present or list(product(range(layers // 2, layers), range(heads)))


class _SpecWriter:
    """Puts each tensor where CTranslate2's specification wants it."""

    def __init__(self, weights: TensorReader) -> None:
        self._weights = weights

    def model(self, spec: Any, tied: bool) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        self._stack(spec.encoder, "encoder")
        self._stack(spec.decoder, "decoder")
        # Of two tied tensors, a checkpoint may keep either.
        names = ["decoder.embed_tokens.weight", "proj_out.weight"]
        if tied:
            names = [name for name in names if name in self._weights] or names
        spec.decoder.embeddings.weight = self._weights.read(names[0])
        spec.decoder.projection.weight = self._weights.read(names[-1])

    def _stack(self, spec: Any, side: str) -> None:
        spec.position_encodings.encodings = self._weights.read(f"{side}.embed_positions.weight")
        self._norm(spec.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(spec.layer):
            name = f"{side}.layers.{index}"
            self._attention(layer.self_attention, f"{name}.self_attn", ["qkv"])
            if side == "decoder":
                self._attention(layer.attention, f"{name}.encoder_attn", ["q", "kv"])
            self._linear(layer.ffn.linear_0, f"{name}.fc1")
            self._linear(layer.ffn.linear_1, f"{name}.fc2")
            self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    def _attention(self, spec: Any, name: str, fused: list[str]) -> None:
        for linear, letters in zip(spec.linear[:-1], fused, strict=True):
            matrices = [self._weights.read(f"{name}.{letter}_proj.weight") for letter in letters]
            biases = [
                np.zeros(len(matrix), matrix.dtype)  # Whisper's keys have no bias.
                if letter == "k"
                else self._weights.read(f"{name}.{letter}_proj.bias")
                for letter, matrix in zip(letters, matrices, strict=True)
            ]
            linear.weight, linear.bias = np.concatenate(matrices), np.concatenate(biases)
        self._linear(spec.linear[-1], f"{name}.out_proj")
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def _linear(self, spec: Any, name: str) -> None:
        spec.weight = self._weights.read(f"{name}.weight")
        spec.bias = self._weights.read(f"{name}.bias")

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma = self._weights.read(f"{name}.weight")
        spec.beta = self._weights.read(f"{name}.bias")
