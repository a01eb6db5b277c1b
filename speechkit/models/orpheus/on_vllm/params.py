"""How a generation's sampling travels to vLLM's workers."""

from typing import Any

from vllm.sampling_params import RequestOutputKind, SamplingParams

from speechkit.core.options import Sampling
from speechkit.models.orpheus.sampler import Draw
from speechkit.models.orpheus.vocabulary import SPEECH_IDS, STOP_IDS

DRAW_KEY = "speechkit_draw"


def slot_params(sampling: Sampling) -> Any:
    """vLLM is asked only for an argmax, so it skips its own passes over the whole vocabulary.

    It must not be asked for logprobs: our sampler gives none, and our scheduler merges outputs.
    """
    return _params(sampling, temperature=0.0, extra_args={DRAW_KEY: list(Draw.of(sampling))})


def requested_draw(params: Any) -> Draw | None:
    """A request's draw, or None for the requests with which vLLM warms itself up."""
    values = (params.extra_args or {}).get(DRAW_KEY)
    return Draw(*values) if values else None


def stock_params(sampling: Sampling) -> Any:
    return _params(
        sampling,
        temperature=sampling.temperature,
        top_p=max(sampling.top_p, 1e-6),  # The same single token, without rounding to 0.
        top_k=min(sampling.top_k, SPEECH_IDS.stop),
        repetition_penalty=sampling.repetition_penalty,
        # vLLM reads -1 as no seed. Seeding every request would turn off its fast sampler.
        seed=None if sampling.seed is None else sampling.seed % 2**63,
    )


def _params(sampling: Sampling, **drawing: Any) -> Any:
    return SamplingParams(
        **drawing,
        max_tokens=sampling.max_new_tokens,
        stop_token_ids=list(STOP_IDS),
        detokenize=False,
        skip_clone=True,  # Each request has its own, so vLLM need not make a deep copy.
        output_kind=RequestOutputKind.DELTA,
    )
