"""How many streams a GPU carries, by arithmetic: a step is as long as its memory traffic."""

from dataclasses import dataclass

from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS, TOKENS_PER_SECOND

USABLE_BANDWIDTH = 0.7
"""The share of the maker's figure that kernels reach."""
MEAN_CONTEXT_TOKENS = 600
SAMPLER_BYTES = 3e6
"""For each stream and step: mostly one fill and one argmax at the vocabulary's width."""
CODEC_BYTES = 160e6 / FRAME_TOKENS
"""For each stream and step. SNAC's decoder moves 160 MB a frame."""

PART_TOKENS = 2 * MEAN_CONTEXT_TOKENS
"""The cache that a generation may come to need."""
DEFAULT_STREAM_LIMITS = range(128, 512)
"""Fewer would waste a slow card on whole files. The most, and the extra permit, fill vLLM's
largest CUDA graph."""
PERMITS_PER_REAL_TIME_STREAM = 4 / 3
PACED_SHARE = 0.9
"""Of the real-time batch. The rest is for reading prompts, and for the estimate's error."""
SLOW_DEVICE_BATCH = 16
"""Where no batch is in real time, a stream's own look-ahead is what lets it keep up. On a GPU,
this many make a step a quarter longer than one does."""


@dataclass(frozen=True)
class Traffic:
    """What a language model reads from memory."""

    weight_bytes: float
    """At each step, whatever the batch."""
    cache_bytes_per_token: float

    @property
    def stream_bytes(self) -> float:
        """What one more stream adds to a step."""
        return MEAN_CONTEXT_TOKENS * self.cache_bytes_per_token + SAMPLER_BYTES + CODEC_BYTES


ORPHEUS_3B = Traffic(weight_bytes=5.8e9, cache_bytes_per_token=112 * 1024)
"""In bfloat16, with the sliced head."""


def real_time_streams(bytes_per_second: float, model: Traffic = ORPHEUS_3B) -> int:
    """The largest batch in which each stream keeps up with its listener. It may be 0."""
    step_bytes = USABLE_BANDWIDTH * bytes_per_second / TOKENS_PER_SECOND
    return max(0, int((step_bytes - model.weight_bytes) / model.stream_bytes))


def lone_stream_speed(bytes_per_second: float, model: Traffic = ORPHEUS_3B) -> float:
    """Seconds of speech that one stream gets in a second."""
    steps = USABLE_BANDWIDTH * bytes_per_second / (model.weight_bytes + model.stream_bytes)
    return steps / TOKENS_PER_SECOND


def plan_admission(
    asked: int | None, real_time: int = 0, cache_tokens: int | None = None
) -> AdmissionControl:
    """The limits of a device that carries `real_time` streams, unless the total is `asked`."""
    total = round(real_time * PERMITS_PER_REAL_TIME_STREAM)
    total = min(max(total, DEFAULT_STREAM_LIMITS[0]), DEFAULT_STREAM_LIMITS[-1])
    if cache_tokens is not None:  # More would push each other out, and be computed twice.
        total = min(total, max(1, cache_tokens // PART_TOKENS))
    return AdmissionControl(
        asked or total, int(real_time * PACED_SHARE) if real_time else SLOW_DEVICE_BATCH
    )
