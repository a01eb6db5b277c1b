"""A first guess at what a GPU carries, by arithmetic: a step is as long as its memory traffic."""

from dataclasses import dataclass

from speechkit.core.settings import Settings
from speechkit.models.orpheus.admission import SLOW_DEVICE_BATCH, AdmissionControl
from speechkit.models.orpheus.step_timer import REAL_TIME_STEP_SECONDS, StepTime, StepTimer
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS

USABLE_BANDWIDTH = 0.7
"""The share of the maker's figure that kernels reach."""
MEAN_CONTEXT_TOKENS = 600
SAMPLER_BYTES = 3e6
"""One stream's sampling in a step: at worst a fill and an argmax at the vocabulary's width."""
CODEC_BYTES = 160e6 / FRAME_TOKENS
"""One stream's decoding in a step. SNAC's plain decoder moves 160 MB a frame."""

PART_TOKENS = 900
"""The cache for each permit: a part of the default 120 characters, slowly spoken, at its end."""
DEFAULT_STREAM_LIMITS = range(128, 512)
"""The bounds of an engine's default permits.

Fewer would waste a slow card on whole files. The most, and the extra permit, fill vLLM's largest
CUDA graph.
"""
HEADROOM = 2
"""How much faster than the guess an engine may be, and still have a large enough batch."""


@dataclass(frozen=True)
class Traffic:
    """What a language model reads from memory."""

    weight_bytes: float
    """The bytes that each step reads, whatever the batch."""
    cache_bytes_per_token: float

    @property
    def stream_bytes(self) -> float:
        """What one more stream adds to a step."""
        return MEAN_CONTEXT_TOKENS * self.cache_bytes_per_token + SAMPLER_BYTES + CODEC_BYTES


ORPHEUS_3B = Traffic(weight_bytes=5.8e9, cache_bytes_per_token=112 * 1024)
"""Orpheus 3B's traffic in bfloat16, with the sliced head."""


def guess_step_time(bytes_per_second: float, model: Traffic = ORPHEUS_3B) -> StepTime:
    """The step time that this bandwidth gives. A CPU has none, and is taken to be too slow."""
    if not (usable := USABLE_BANDWIDTH * bytes_per_second):
        return StepTime.carrying(0)
    return StepTime(model.weight_bytes / usable, model.stream_bytes / usable)


def lone_stream_speed(bytes_per_second: float) -> float:
    """Seconds of speech that one stream gets in a second."""
    return REAL_TIME_STEP_SECONDS / guess_step_time(bytes_per_second).seconds(1)


def default_permits(guess: StepTime, cache_tokens: int | None = None) -> int:
    """How many generations one engine may run at once, unless a setting says."""
    permits = min(max(guess.streams(HEADROOM), DEFAULT_STREAM_LIMITS[0]), DEFAULT_STREAM_LIMITS[-1])
    if cache_tokens is None:
        return permits
    # More would push each other out, and be computed twice.
    return min(permits, max(1, cache_tokens // PART_TOKENS))


def plan_admission(
    settings: Settings,
    guess: StepTime | None = None,
    permits: int | None = None,
    paced: int = SLOW_DEVICE_BATCH,
) -> AdmissionControl:
    """Admission that starts from the guess, and then follows the engine's steps."""
    guess = guess or StepTime.carrying(0)
    permits = permits or settings.max_streams or default_permits(guess)
    return AdmissionControl(permits, paced, StepTimer(guess), settings.max_stream_wait_seconds)
