"""Whisper as it runs inside vLLM's workers, where it keeps its latest encodings.

vLLM's own encoder cache is off for a model with cross-attention, on both of its runners. Here a
request names its encoding, and the states of it that the decoder is to attend to. It brings its
features all the same, so an encoding that has been evicted costs only time.
"""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from vllm import ModelRegistry
from vllm.model_executor.models.whisper import WhisperForConditionalGeneration

from speechkit.models.vllm import parent_watch
from speechkit.models.whisper.frames import FRAMES_PER_STATE

KEPT_PER_SEQUENCE = 2
"""How many encodings are kept for each sequence, since a window also waits between requests."""


class CachingWorkerExtension(parent_watch.WorkerExtension):
    """Importing this module registers the model."""

    def encoded_frames(self: Any) -> int:
        """How many frames the encoder has read for requests."""
        return int(self.get_model().encoded_frames)


class EncodingKey(NamedTuple):
    frames: int
    adapter: int
    audio: int


class CachingWhisper(WhisperForConditionalGeneration):  # type: ignore[misc]
    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        scheduler = vllm_config.scheduler_config
        self.encoded_frames = 0
        self._batch_frames: int = FRAMES_PER_STATE * scheduler.max_num_encoder_input_tokens
        self._capacity: int = KEPT_PER_SEQUENCE * scheduler.max_num_seqs
        self._kept: OrderedDict[EncodingKey, torch.Tensor] = OrderedDict()
        """The latest encodings, in the host's memory, since vLLM has shared out the GPU's."""

    def embed_multimodal(self, **inputs: Any) -> list[torch.Tensor]:
        features = inputs["input_features"]
        if "key" not in inputs:  # The windows with which vLLM measures its memory.
            return [*self.encode(features, [0] * len(features))]
        keys = [EncodingKey(*key.tolist()) for key in inputs["key"]]
        states = self._states(dict(zip(keys, features, strict=True)))
        return [
            states[key].index_select(0, state_indices)
            for key, state_indices in zip(keys, inputs["state_indices"], strict=True)
        ]

    def encode(self, features: Sequence[torch.Tensor], adapters: Sequence[int]) -> Any:
        """The states of each of these equally long windows."""
        return super().embed_multimodal(input_features=features)

    def _states(self, features: dict[EncodingKey, torch.Tensor]) -> dict[EncodingKey, torch.Tensor]:
        states = {}
        for key in filter(self._kept.__contains__, features):
            self._kept.move_to_end(key)
            states[key] = self._kept[key].to(features[key].device, non_blocking=True)
        for batch in self._batches(sorted(features.keys() - states.keys())):
            made = self.encode([features[key] for key in batch], [key.adapter for key in batch])
            for key, own in zip(batch, made, strict=True):
                states[key] = own
                # The copy back is queued on the same stream as this one, so neither has to wait.
                self._kept[key] = own.to("cpu", non_blocking=True, copy=True)
                self.encoded_frames += key.frames
        while len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        return states

    def _batches(self, keys: list[EncodingKey]) -> list[list[EncodingKey]]:
        """vLLM counts only the states that are attended to, so a step may bring more than fit."""
        batches = []
        for frames, run in groupby(keys, lambda key: key.frames):
            alike, size = [*run], max(1, self._batch_frames // frames)
            batches += [alike[first : first + size] for first in range(0, len(alike), size)]
        return batches


ModelRegistry.register_model(CachingWhisper.__name__, CachingWhisper)


def with_model(
    arguments: dict[str, Any],
    model: type[CachingWhisper] = CachingWhisper,
    extension: type = CachingWorkerExtension,
) -> dict[str, Any]:
    """The engine's arguments, with this model in them. Importing `extension` registers it."""
    # vLLM takes the first, but 0.19's V2 runner knows cross-attention only by the second.
    names = [model.__name__, WhisperForConditionalGeneration.__name__]
    return arguments | {
        "hf_overrides": {**(arguments.get("hf_overrides") or {}), "architectures": names},
        "worker_extension_cls": f"{extension.__module__}.{extension.__name__}",
    }
