"""The frame grammar and the sliced head, as they run inside vLLM's workers.

The default container does not install our package, so there is no entry point to register the
model with. Workers import this module because it is named as their extension.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from vllm import ModelRegistry
from vllm.logger import init_logger
from vllm.model_executor.models.llama import LlamaForCausalLM
from vllm.v1.sample.logits_processor import LogitsProcessor, MoveDirectionality

from speechkit.engines.vllm import lifeline
from speechkit.orpheus.grammar import FrameGrammar
from speechkit.orpheus.vocabulary import SPEECH_IDS

logger = init_logger("vllm.speechkit")  # Under vLLM's logger, which workers have a handler for.

PLAIN_METHODS = ("UnquantizedEmbeddingMethod", "UnquantizedLinearMethod")


class WorkerExtension(lifeline.WorkerExtension):
    def speech_head_is_sliced(self: Any) -> bool:
        return self.model_runner.get_model().speech_rows is not None


class FrameGrammarProcessor(LogitsProcessor):  # type: ignore[misc]
    """Applies the grammar to a whole batch, for the V1 model runner."""

    def __init__(self, vllm_config: Any, device: torch.device, is_pin_memory: bool) -> None:
        self._grammar = FrameGrammar(device)
        self._pin = is_pin_memory
        # vLLM's own growing lists. Only their lengths are read, which needs no device sync.
        self._outputs: list[list[int]] = [
            [] for _ in range(vllm_config.scheduler_config.max_num_seqs)
        ]

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        rows = self._outputs
        for row in batch_update.removed:
            rows[row] = []
        for row, _, _, output_ids in batch_update.added:
            rows[row] = output_ids
        for source, target, direction in batch_update.moved:
            left_behind = rows[target] if direction == MoveDirectionality.SWAP else []
            rows[target], rows[source] = rows[source], left_behind

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        generated = torch.from_numpy(np.fromiter(map(len, self._outputs), np.int64, len(logits)))
        if self._pin:
            generated = generated.pin_memory()
        return self._grammar.apply(logits, generated.to(logits.device, non_blocking=True))


def reason_to_keep_whole(head: Any, dtype: torch.dtype) -> str | None:
    """Why rows of this head cannot simply be multiplied by themselves, if they cannot."""
    weight = getattr(head, "weight", None)
    if type(getattr(head, "quant_method", None)).__name__ not in PLAIN_METHODS:
        return "it is quantized or wrapped"
    if getattr(head, "tp_size", 1) != 1:
        return "it is sharded"
    if weight is None or weight.ndim != 2 or len(weight) < SPEECH_IDS.stop or weight.dtype != dtype:
        return "its weights have been repacked"
    return None


class SpeechHeadLlama(LlamaForCausalLM):  # type: ignore[misc]
    """Computes logits for the speech rows only, under a fifth of the vocabulary."""

    @cached_property
    def speech_rows(self) -> torch.Tensor | None:
        reason = reason_to_keep_whole(self.lm_head, self.model.norm.weight.dtype)
        if self.logits_processor.scale != 1:
            reason = "its logits are scaled"
        if reason:
            logger.warning("The output head stays whole: %s.", reason)
            return None
        rows: torch.Tensor = self.lm_head.weight.data[SPEECH_IDS.start : SPEECH_IDS.stop]
        return rows

    def compute_logits(self, hidden_states: torch.Tensor) -> Any:
        if self.speech_rows is None:
            return super().compute_logits(hidden_states)
        shape = (len(hidden_states), self.config.vocab_size)
        logits = hidden_states.new_full(shape, -torch.inf, dtype=torch.float32)
        logits[:, SPEECH_IDS.start : SPEECH_IDS.stop] = hidden_states @ self.speech_rows.T
        return logits


ModelRegistry.register_model(SpeechHeadLlama.__name__, SpeechHeadLlama)


def tuned_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """The engine arguments, with the grammar and the head added to the user's own."""
    processors = arguments.get("logits_processors") or []
    overrides = arguments.get("hf_overrides") or {}
    return arguments | {
        "logits_processors": [*processors, f"{__name__}:{FrameGrammarProcessor.__name__}"],
        "hf_overrides": {"architectures": [SpeechHeadLlama.__name__], **overrides},
        "worker_extension_cls": f"{__name__}.{WorkerExtension.__name__}",
    }
