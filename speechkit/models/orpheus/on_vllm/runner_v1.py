"""The slot sampler on vLLM's V1 model runner: as a logits processor, or as the runner's sampler."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from vllm.v1.outputs import SamplerOutput
from vllm.v1.sample.logits_processor import LogitsProcessor

from speechkit.models.orpheus.on_vllm.params import requested_draw
from speechkit.models.orpheus.sampler import Draw, SlotSampler


class SlotProcessorV1(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, device: torch.device, is_pin_memory: bool) -> None:
        size = vllm_config.scheduler_config.max_num_seqs
        self.sampler = SlotSampler(size, device, vllm_config.model_config.dtype)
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
            self.sampler.start(index, requested_draw(params) or Draw())
            self.sampler.note(index, self.sampler.to_device([*(prompt or ()), *output]))
        for source, target, _ in batch_update.moved:  # A row that is left empty may hold anything.
            self._indices[[source, target]] = self._indices[[target, source]]

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        indices, generated = self.rows(len(logits))
        # Not our own last draw: vLLM discards one that falls in the middle of a long prompt.
        newest = [(self._outputs[index] or [0])[-1] for index in indices.tolist()]
        self.sampler.note(*self.sampler.to_device(np.array([indices, newest])))
        return self.sampler.force_argmax(logits, indices, generated)

    def rows(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each row's index in the sampler, and its count of tokens so far."""
        indices = self._indices[:count]
        return indices, np.array([len(self._outputs[index]) for index in indices.tolist()])


class DirectSamplerV1:
    """Takes the place of the runner's sampler, and reads the logits of SPEECH_IDS alone."""

    def __init__(self, runner: Any) -> None:
        processors = runner.input_batch.logitsprocs.all
        (self.processor,) = (each for each in processors if isinstance(each, SlotProcessorV1))
        self._is_discarded = runner.discard_request_mask.np
        # Else each step waits for the last one's tokens, and searches every request's list.
        runner.input_batch.logitsprocs_need_output_token_ids = False

    def __call__(self, logits: torch.Tensor, sampling_metadata: Any) -> Any:
        indices, generated = self.processor.rows(len(logits))
        is_kept = ~self._is_discarded[: len(logits)]
        chosen = self.processor.sampler.choose_speech(logits, indices, generated, is_kept)
        return SamplerOutput(sampled_token_ids=chosen.int()[:, None], logprobs_tensors=None)
