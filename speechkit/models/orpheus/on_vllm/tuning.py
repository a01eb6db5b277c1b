"""The tuned path: the sliced head, as it runs inside vLLM's workers, and the engine's arguments.

The default container does not install our package, so there is no entry point to register the
model with. Workers import this module because it is named as their extension.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import vllm
from vllm import ModelRegistry
from vllm.logger import init_logger
from vllm.model_executor.models.llama import LlamaForCausalLM

from speechkit.core.errors import SetupError
from speechkit.models.orpheus.sampler import speech_logits
from speechkit.models.orpheus.vocabulary import SPEECH_IDS
from speechkit.models.vllm import parent_watch

logger = init_logger("vllm.speechkit")  # Under vLLM's logger, which workers have a handler for.

PLAIN_METHODS = ("UnquantizedEmbeddingMethod", "UnquantizedLinearMethod")
SPECULATION = ("speculative_config", "spec_method", "spec_model", "spec_tokens")
RUNNER_VARIABLE = "VLLM_USE_V2_MODEL_RUNNER"
VLLM_FOLDER = Path(vllm.__file__).parent
RUNNER_FILES = {
    1: "v1/worker/gpu_model_runner.py",
    2: "v1/worker/gpu/sample/logits_processor/interface.py",
}


class OrpheusWorkerExtension(parent_watch.WorkerExtension):
    def speech_head_is_sliced(self: Any) -> bool:
        return self.model_runner.get_model().speech_rows is not None

    def speech_sampler(self: Any) -> list[bool]:
        """Whether ours has taken the place of vLLM's, and whether it is then one kernel."""
        processor = getattr(self.model_runner.sampler, "processor", None)
        return [processor is not None, processor is not None and processor.sampler.is_fused]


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

    _is_narrow = False
    _kept: torch.Tensor | None = None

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

    def narrow_logits(self) -> None:
        """Gives only the logits of SPEECH_IDS from now on. vLLM's own sampler cannot read them."""
        self._is_narrow, self._kept = True, None

    def compute_logits(self, hidden_states: torch.Tensor) -> Any:
        if self.speech_rows is None:
            logits = super().compute_logits(hidden_states)
            return speech_logits(logits) if self._is_narrow else logits
        speech = hidden_states @ self.speech_rows.T
        if self._is_narrow:
            return speech
        logits = self._room_for_logits(hidden_states).fill_(-torch.inf)
        speech_logits(logits).copy_(speech)
        return logits

    def _room_for_logits(self, hidden_states: torch.Tensor) -> torch.Tensor:
        """torch recycles a GPU's memory, but on a CPU new pages cost 15 times their filling."""
        rows = len(hidden_states)
        if self._kept is not None and len(self._kept) >= rows:
            return self._kept[:rows]
        room = hidden_states.new_empty((rows, self.config.vocab_size), dtype=torch.float32)
        self._kept = room if room.is_cpu else None
        return room


ModelRegistry.register_model(SpeechHeadLlama.__name__, SpeechHeadLlama)


def tuned(arguments: dict[str, Any], on_gpu: bool) -> tuple[dict[str, Any], dict[str, str]]:
    """The engine's arguments, with the sampler and the head added, and its environment."""
    if asked := [name for name in SPECULATION if arguments.get(name)]:
        raise SetupError(
            f"SPEECHKIT_VLLM_ARGS has {asked[0]}, but the tuned path draws one token a step and "
            "has no speculative decoding. Remove it, or set SPEECHKIT_TUNED=false."
        )
    processors = arguments.get("logits_processors") or []
    overrides = arguments.get("hf_overrides") or {}
    runner = model_runner(on_gpu, has_own_processors=bool(processors))
    ours = {
        "logits_processors": [
            *processors,
            f"{__package__}.runner_v{runner}:SlotProcessorV{runner}",
        ],
        "hf_overrides": {"architectures": [SpeechHeadLlama.__name__], **overrides},
        "worker_extension_cls": f"{__name__}.{OrpheusWorkerExtension.__name__}",
    }
    defaults = {
        "scheduler_cls": f"{__package__}.frame_scheduler.FrameScheduler",
        "worker_cls": f"{__package__}.worker.SpeechWorker",
    }
    # A vLLM that has lost V1 warns of the variable. One whose V2 we cannot use must be told so.
    environment = {RUNNER_VARIABLE: "1" if runner == 2 else "0"} if 1 in installed_runners() else {}
    return defaults | arguments | ours, environment


def installed_runners() -> set[int]:
    return {runner for runner, file in RUNNER_FILES.items() if (VLLM_FOLDER / file).is_file()}


def model_runner(on_gpu: bool, has_own_processors: bool) -> int:
    """Which of vLLM's model runners to use. Each has its own kind of logits processor."""
    if not (has := installed_runners()):
        raise SetupError(
            "This vLLM has no model runner that the tuned path knows. "
            "Install vLLM 0.32.0, or set SPEECHKIT_TUNED=false."
        )
    # V2 needs Triton, and the user's processors are taken to be V1's unless V2 is asked for.
    by_default = on_gpu and not has_own_processors
    wants_v2 = bool(int(os.environ.get(RUNNER_VARIABLE, "1" if by_default else "0")))
    return max(has) if wants_v2 else min(has)
