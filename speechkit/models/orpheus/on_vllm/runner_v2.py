"""The slot sampler, as a logits processor of vLLM's V2 model runner."""

from typing import Any

import numpy as np
import torch
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor

from speechkit.models.orpheus.on_vllm.params import requested_draw
from speechkit.models.orpheus.sampler import SlotSampler


class SlotProcessor(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._requests = req_states
        self._sampler = SlotSampler(req_states.max_num_reqs, req_states.device)
        self._is_speech = np.zeros(req_states.max_num_reqs, bool)
        self._added: list[int] = []

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        draw = requested_draw(sampling_params)
        self._is_speech[req_idx] = draw is not None
        if draw is not None:
            self._sampler.start(req_idx, draw)
            self._added.append(req_idx)
        return draw is not None

    def apply_staged_writes(self) -> None:
        """By now the prompts are on the device, with what a preempted request had generated."""
        for index in self._added:
            length = self._requests.prefill_len.np[index]
            self._sampler.note(index, self._requests.all_token_ids.gpu[index, :length])
        self._added.clear()

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        indices = ctx.idx_mapping_np
        if not self._is_speech[indices].any():
            return logits  # A warm-up, whose temperature would make our largest float overflow.
        self._sampler.note(ctx.idx_mapping, ctx.input_ids)
        lengths = ctx.seq_lens_upper_bound_np[: len(indices)]
        generated = np.maximum(lengths - self._requests.prompt_len.np[indices], 0)
        return self._sampler.impose(logits, indices, generated)
