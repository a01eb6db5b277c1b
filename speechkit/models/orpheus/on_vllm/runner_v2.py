"""The slot sampler on vLLM's V2 model runner: as a logits processor, or as the runner's sampler."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor
from vllm.v1.worker.gpu.sample.output import SamplerOutput

from speechkit.models.orpheus.on_vllm.params import requested_draw
from speechkit.models.orpheus.sampler import Draw, SlotSampler


class SlotProcessorV2(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._requests = req_states
        size, dtype = req_states.max_num_reqs, vllm_config.model_config.dtype
        self.sampler = SlotSampler(size, req_states.device, dtype)
        self._is_speech = np.zeros(size, bool)
        self._added: list[int] = []

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        draw = requested_draw(sampling_params)
        self._is_speech[req_idx] = draw is not None
        self.sampler.start(req_idx, draw or Draw())
        self._added.append(req_idx)
        return draw is not None

    def apply_staged_writes(self) -> None:
        """By now the prompts are on the device, with what a preempted request had generated."""
        for index in self._added:
            length = self._requests.prefill_len.np[index]
            self.sampler.note(index, self._requests.all_token_ids.gpu[index, :length])
        self._added.clear()

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        indices = ctx.idx_mapping_np
        if not self._is_speech[indices].any():
            return logits  # A warm-up, whose temperature would make our largest float overflow.
        progress = self.progress(indices, ctx.seq_lens_upper_bound_np)
        return self.sampler.force_argmax(logits, indices, *progress)

    def progress(
        self, indices: NDArray[np.integer], lengths: NDArray[np.integer]
    ) -> tuple[NDArray[np.integer], NDArray[np.bool]]:
        """Each row's count of tokens so far, and whether all of its prompt has been read."""
        lengths = lengths[: len(indices)]  # Without speculation, vLLM's upper bounds are exact.
        generated = np.maximum(lengths - self._requests.prompt_len.np[indices], 0)
        return generated, lengths >= self._requests.prefill_len.np[indices]


class DirectSamplerV2:
    """Takes the place of the runner's sampler, and reads the logits of SPEECH_IDS alone."""

    def __init__(self, runner: Any) -> None:
        processors = runner.sampler.logits_processors
        (self.processor,) = (each for each in processors if isinstance(each, SlotProcessorV2))
        self.add_request = self.processor.add_request
        self.apply_staged_writes = self.processor.apply_staged_writes
        self.penalties_state = runner.sampler.penalties_state  # The runner counts tokens into it.
        self._ones = torch.ones(runner.max_num_reqs, dtype=torch.int32, device=runner.device)
        self._zeros = torch.zeros_like(self._ones)

    def __call__(self, logits: torch.Tensor, input_batch: Any) -> Any:
        sampler, indices = self.processor.sampler, input_batch.idx_mapping_np
        lengths = input_batch.seq_lens_cpu_upper_bound.numpy()
        generated, is_kept = self.processor.progress(indices, lengths)
        counts = self._ones if is_kept.all() else sampler.to_device(is_kept.astype(np.int32))
        return SamplerOutput(
            sampled_token_ids=sampler.choose_speech(logits, indices, generated, is_kept)[:, None],
            logprobs_tensors=None,
            num_nans=None,
            num_sampled=counts[: len(indices)],
            num_rejected=self._zeros[: len(indices)],
        )
