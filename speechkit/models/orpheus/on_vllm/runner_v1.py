"""The slot sampler, as a logits processor of vLLM's V1 model runner."""

from typing import Any

import numpy as np
import torch
from vllm.v1.sample.logits_processor import LogitsProcessor

from speechkit.models.orpheus.on_vllm.params import requested_draw
from speechkit.models.orpheus.sampler import Draw, SlotSampler


class SlotProcessor(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, device: torch.device, is_pin_memory: bool) -> None:
        size = vllm_config.scheduler_config.max_num_seqs
        self._sampler = SlotSampler(size, device)
        # Where each row of the batch has its state, so that moving a row copies nothing.
        self._indices = np.arange(size)
        # vLLM's own growing lists, which it brings up to date before it samples.
        self._outputs: list[list[int]] = [[] for _ in range(size)]

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        for row, params, prompt, output in batch_update.added:
            index = int(self._indices[row])
            self._outputs[index] = output
            self._sampler.start(index, requested_draw(params) or Draw())
            self._sampler.note(index, self._sampler.to_device([*(prompt or ()), *output]))
        for source, target, _ in batch_update.moved:  # A row that is left empty may hold anything.
            self._indices[[source, target]] = self._indices[[target, source]]

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        indices = self._indices[: len(logits)]
        outputs = [self._outputs[index] for index in indices.tolist()]
        # Not our own last draw: vLLM discards one that falls in the middle of a long prompt.
        newest = [output[-1] if output else 0 for output in outputs]
        self._sampler.note(*self._sampler.to_device(np.array([indices, newest])))
        return self._sampler.impose(logits, indices, np.fromiter(map(len, outputs), np.int64))
