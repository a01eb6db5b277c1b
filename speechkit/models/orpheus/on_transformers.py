"""Orpheus's language model on plain transformers, for where vLLM is not installed."""

import inspect
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import torch
import transformers

from speechkit.core.batcher import Batcher
from speechkit.core.options import Sampling
from speechkit.core.protocols import TokenEngine
from speechkit.models.orpheus.sampler import Draw, SlotSampler
from speechkit.models.orpheus.stock_sampler import Chooser, stock_chooser
from speechkit.models.orpheus.vocabulary import STOP_IDS

MAX_SEQUENCES = 8
"""The most sequences that run at once. Each holds a cache of its own."""


@dataclass
class _Sequence:
    ids: list[int]
    choose: Chooser
    cache: Any = None


class TransformersTokenEngine(TokenEngine):
    """Sequences take turns, a token at a time. Nothing is batched."""

    parallel_parts = 1

    def __init__(self, folder: Path, dtype: str, device: str, tuned: bool) -> None:
        # From 5.27 on, it would fetch code for a GPU's layers from the Hub.
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, use_kernels=False
        )
        is_renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_name = "cache" if is_renamed else "past_key_values"
        self._model = model.to(device).eval()
        self._device = device
        self._tuned = tuned
        self._steps = Batcher("transformers", self._step)

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        choose = _in_slot(sampling, len(prompt)) if self._tuned else stock_chooser(sampling)
        sequence = _Sequence(list(prompt), choose)
        for _ in range(sampling.max_new_tokens):
            token = await self._steps.submit(sequence, int(priority))
            yield [token]
            if token in STOP_IDS:
                return

    def close(self) -> None:
        self._steps.close()

    @torch.inference_mode()
    def _step(self, sequences: list[_Sequence]) -> list[int]:
        (sequence,) = sequences
        ids = torch.tensor([sequence.ids])
        new = ids if sequence.cache is None else ids[:, -1:]
        cache = {self._cache_name: sequence.cache}
        output = self._model(new.to(self._device), **cache, use_cache=True, logits_to_keep=1)
        sequence.cache = output[self._cache_name]
        sequence.ids.append(sequence.choose(ids, output.logits[:, -1].float().cpu()))
        return sequence.ids[-1:]


def _in_slot(sampling: Sampling, prompt_length: int) -> Chooser:
    sampler = SlotSampler(1, "cpu")
    sampler.start(0, Draw.of(sampling))

    def choose(ids: torch.Tensor, logits: torch.Tensor) -> int:
        sampler.note(0, ids[0])
        generated = np.array([ids.shape[1] - prompt_length])
        return int(sampler.choose(logits, np.array([0]), generated))

    return choose
