"""Whisper with adapters, as it runs inside vLLM's workers, and the engine's arguments for it.

vLLM knows which adapter each decoder token has, and would use that list for every layer. But the
rows of the encoder, and of cross-attention's keys and values, are frames of audio. So those layers
are kept from vLLM, and adapted here by a number that travels with each window's features.

They run only in a step that has new windows, which vLLM neither compiles nor records as a graph.
"""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import torch
from vllm import ModelRegistry
from vllm.model_executor.models.module_mapping import MultiModelKeys

from speechkit.core.errors import SetupError
from speechkit.models.lora.adapter import Adapter
from speechkit.models.lora.restate import read_restated, restated
from speechkit.models.lora.slots import on_audio
from speechkit.models.whisper.frames import FRAMES_PER_STATE
from speechkit.models.whisper.on_vllm import caching_model
from speechkit.models.whisper.on_vllm.caching_model import CachingWhisper, EncodingKey, with_model

FOLDERS_VARIABLE = "SPEECHKIT_ENGINE_ADAPTERS"
"""The variable that names the adapters' folders. In the config they would key the compile cache."""
LABEL = "adapter_number"
ENCODER, DECODER = "model.encoder", "model.decoder"
FUSED_LAYERS = {
    "self_attn.q_proj": ("self_attn.qkv_proj", 0),
    "self_attn.k_proj": ("self_attn.qkv_proj", 1),
    "self_attn.v_proj": ("self_attn.qkv_proj", 2),
    "self_attn.out_proj": ("self_attn.out_proj", 0),
    "encoder_attn.k_proj": ("encoder_attn.kv_proj", 0),
    "encoder_attn.v_proj": ("encoder_attn.kv_proj", 1),
    "fc1": ("mlp.fc1", 0),
    "fc2": ("mlp.fc2", 0),
}
"""For each matrix, vLLM's layer, and its index among those that are fused there."""


class AdaptedWorkerExtension(caching_model.CachingWorkerExtension):
    """Adds nothing to the worker: importing this module registers the model."""


class _Factors(NamedTuple):
    down: torch.Tensor
    up: torch.Tensor
    columns: slice


class _WindowShape(NamedTuple):
    adapter: int
    rows: int


class AdaptedWhisper(CachingWhisper):
    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        # Without kv_proj, which vLLM would take for its own if an adapter has any v_proj.
        self.packed_modules_mapping = {"qkv_proj": ["q_proj", "k_proj", "v_proj"]}
        logging.getLogger("vllm.lora.model_manager").addFilter(_is_not_about_the_encoder)
        self._windows: list[_WindowShape] = []
        """The windows that the layers are about to see."""
        like = self.model.encoder.conv1.weight
        layers: dict[str, dict[int, list[_Factors]]] = defaultdict(lambda: defaultdict(list))
        for number, folder in json.loads(os.environ[FOLDERS_VARIABLE]):
            for matrix, pair in read_restated(Path(folder)).items():
                side, _, index, kind = matrix.split(".", 3)
                layer, index_in_layer = FUSED_LAYERS[kind]
                down, up = (torch.from_numpy(factor).to(like) for factor in pair)
                columns = slice(index_in_layer * len(up), (index_in_layer + 1) * len(up))
                layers[f"{side}.layers.{index}.{layer}"][number].append(_Factors(down, up, columns))
        for name, factors in layers.items():
            self.model.get_submodule(name).register_forward_hook(partial(self._adapt, factors))

    def get_mm_mapping(self) -> Any:
        """vLLM leaves a model's tower alone."""
        return MultiModelKeys.from_string_field(language_model=DECODER, tower_model=ENCODER)

    def embed_multimodal(self, **inputs: Any) -> list[torch.Tensor]:
        windows = super().embed_multimodal(**inputs)
        # A runner may encode in several calls, and reorder the results, before it calls `forward`.
        for window, key in zip(windows, inputs.get("key", ()), strict=False):
            setattr(window, LABEL, EncodingKey(*key.tolist()).adapter)
        return windows

    def encode(self, features: Sequence[torch.Tensor], adapters: Sequence[int]) -> Any:
        rows = features[0].shape[-1] // FRAMES_PER_STATE
        self._windows = [_WindowShape(adapter, rows) for adapter in adapters]
        return super().encode(features, adapters)

    def forward(
        self,
        input_ids: torch.Tensor,
        positions: torch.Tensor,
        encoder_outputs: list[torch.Tensor] | None = None,
        **others: Any,
    ) -> Any:
        self._windows = [
            _WindowShape(getattr(each, LABEL), len(each)) for each in encoder_outputs or ()
        ]
        return super().forward(input_ids, positions, encoder_outputs, **others)

    def _adapt(
        self, factors: Mapping[int, list[_Factors]], _layer: Any, inputs: Any, outputs: Any
    ) -> None:
        """Adds to a layer's output, in which the windows lie in order."""
        rows = inputs[0].reshape(-1, inputs[0].shape[-1])
        results = outputs[0].view(len(rows), -1)
        start = 0
        for number, run in groupby(self._windows, lambda window: window.adapter):
            span = slice(start, start := start + sum(window.rows for window in run))
            for down, up, columns in factors.get(number, ()):
                results[span, columns].addmm_(rows[span] @ down.T, up.T)


ModelRegistry.register_model(AdaptedWhisper.__name__, AdaptedWhisper)


def _is_not_about_the_encoder(record: logging.LogRecord) -> bool:
    """vLLM warns that each of its layers will be ignored."""
    return not any(str(value).startswith(f"{ENCODER}.") for value in record.args or ())


def with_adapters(
    arguments: dict[str, Any], adapters: Sequence[Adapter], numbers: Mapping[str | None, int]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The engine's arguments, with this model in them, and its environment."""
    if arguments.get("tensor_parallel_size", 1) != 1:  # Sharding would split these layers.
        raise SetupError("Whisper's adapters need tensor_parallel_size to be 1. Leave it out.")
    folders = [
        (numbers[adapter.name], str(restated(updates)))
        for adapter in adapters
        if (updates := on_audio(adapter.updates))
    ]
    arguments = with_model(arguments, AdaptedWhisper, AdaptedWorkerExtension)
    return arguments, {FOLDERS_VARIABLE: json.dumps(folders)}
