"""Orpheus's language model on vLLM."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings
from speechkit.core.speech import Sampling
from speechkit.engines.vllm.embedding import EmbeddedEngine, device_arguments, prepare_environment
from speechkit.orpheus.vocabulary import SPEECH_IDS, STOP_IDS

# A GPU would get the V2 runner, whose logits processors have another interface.
TUNED_ENVIRONMENT = {"VLLM_USE_V2_MODEL_RUNNER": "0"}


class VllmTokenEngine:
    def __init__(
        self, folder: Path, dtype: str, gpu_share: float | None, settings: Settings
    ) -> None:
        self.parallel_parts = 16 if gpu_share is None else 32
        prepare_environment()
        arguments: dict[str, Any] = {
            "model": str(folder),
            "dtype": dtype,
            "max_model_len": settings.max_model_len,
            "enable_prefix_caching": True,
            "skip_tokenizer_init": True,
            **device_arguments(gpu_share),
            **settings.vllm_args,
        }
        if settings.tuned:
            if find_spec("vllm.v1.worker.gpu_model_runner") is None:
                raise SetupError(
                    "This vLLM has no V1 model runner, which the tuned path needs. "
                    "Install vLLM 0.32.0, or set SPEECHKIT_TUNED=false."
                )
            from speechkit.engines.vllm.tuning import tuned_arguments

            arguments = tuned_arguments(arguments)
        self.engine = EmbeddedEngine(arguments, TUNED_ENVIRONMENT if settings.tuned else {})

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: int
    ) -> AsyncGenerator[Sequence[int], None]:
        request = {"prompt_token_ids": list(prompt)}
        async with aclosing(self.engine.generate(request, _params(sampling), priority)) as outputs:
            async for output in outputs:
                yield output.token_ids

    @property
    def is_dead(self) -> bool:
        return self.engine.is_dead

    def close(self) -> None:
        self.engine.close()


def _params(sampling: Sampling) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    return SamplingParams(
        temperature=sampling.temperature,
        top_p=max(sampling.top_p, 1e-6),  # The same single token, without rounding to 0.
        top_k=min(sampling.top_k, SPEECH_IDS.stop),
        max_tokens=sampling.max_new_tokens,
        repetition_penalty=sampling.repetition_penalty,
        # vLLM reads -1 as no seed. Seeding every request would turn off its fast sampler.
        seed=None if sampling.seed is None else sampling.seed % 2**63,
        stop_token_ids=list(STOP_IDS),
        detokenize=False,
        output_kind=RequestOutputKind.DELTA,
    )
