"""vLLM's worker, with the slot sampler in place of its own, so that no logits are wide.

The change comes after the warm-up, whose requests use every option over the whole vocabulary.
Without it, the slot sampler draws the same tokens as a logits processor.
"""

from pkgutil import resolve_name
from typing import Any

from vllm.platforms import current_platform

from speechkit.core.errors import describe
from speechkit.models.orpheus.on_vllm.tuning import logger

if current_platform.is_cpu():
    from vllm.v1.worker.cpu_worker import CPUWorker as Worker
else:
    from vllm.v1.worker.gpu_worker import Worker


class SpeechWorker(Worker):  # type: ignore[misc]
    def compile_or_warm_up_model(self) -> Any:
        times = super().compile_or_warm_up_model()
        if reason := replace_sampler(self.model_runner):
            logger.warning("Sampling stays as wide as the vocabulary: %s.", reason)
        return times


def replace_sampler(runner: Any) -> str | None:
    """Puts the slot sampler in place of the runner's, or gives the reason why it cannot."""
    *theirs, ours = runner.model_config.logits_processors
    if theirs:
        return "other logits processors read it"
    if runner.parallel_config.world_size > 1:
        return "the model is spread over several workers"
    try:
        narrow = runner.get_model().narrow_logits
        runner.sampler = resolve_name(ours.replace("SlotProcessor", "DirectSampler"))(runner)
    except AttributeError as error:
        return f"this model or runner is not one that the tuned path knows ({describe(error)})"
    narrow()
    return None
