"""How many frames Whisper's encoder is given, and which of its states tell a phrase's language."""

from collections.abc import Awaitable, Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import HOP
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.speech import Samples
from speechkit.core.transcript import Recognition

FULL_FRAMES = 3000
SHORT_FRAMES = (1500, 2000, 2500)
"""A window need not be padded to 30 s, but under 15 s, or with little padding, Whisper loops."""
LEAST_PADDING_FRAMES = 200
SHORT_CONFIDENCE = 0.67
FRAMES_PER_STATE = 2
SAMPLES_PER_STATE = FRAMES_PER_STATE * HOP
PART_STATES, PADDING_STATES = 96, 32
"""A part's language is detected from so many states, evenly spaced. Without some of the padding's,
a fifth of the answers are wrong."""
EXCERPT_FRAMES = 1000
"""An excerpt's length with its padding. In less, turbo takes other languages for English."""

SampleSpans = Sequence[tuple[int, int]]


def least_frames(samples: Samples, short_languages: Collection[str]) -> int:
    """Returns the fewest frames to which the window may be padded."""
    needed = len(samples) // HOP + LEAST_PADDING_FRAMES
    return next((size for size in SHORT_FRAMES if short_languages and size >= needed), FULL_FRAMES)


async def with_least_padding(
    decode: Callable[[int], Awaitable[Recognition]],
    frames: int,
    options: TranscribeOptions,
    short_languages: Collection[str],
    priority: Priority,
) -> Recognition:
    """Decodes these few frames if the language allows it, and all of them if that goes badly."""
    if frames < FULL_FRAMES and options.language in short_languages and not options.translate:
        result = await decode(frames)
        is_sound = (result.confidence or 0) >= SHORT_CONFIDENCE and not result.truncated
        if is_sound or not priority.may_retry:
            return result
    return await decode(FULL_FRAMES)


def part_indices(samples: Samples, frames: int, spans: SampleSpans) -> NDArray[np.int64]:
    """Returns, for each span of samples, a row of indices into the window's states."""
    states = frames // FRAMES_PER_STATE
    end = min(len(samples) // SAMPLES_PER_STATE, states - 1)
    padding = np.linspace(end, states, PADDING_STATES, endpoint=False)
    own = (np.linspace(*span, PART_STATES, endpoint=False) for span in spans)
    indices = np.array([np.append(each / SAMPLES_PER_STATE, padding) for each in own])
    return indices.astype(np.int64).clip(max=states - 1)


def excerpts(samples: Samples, spans: SampleSpans) -> list[Samples]:
    """Returns as much of each span as fits in EXCERPT_FRAMES."""
    longest = (EXCERPT_FRAMES - LEAST_PADDING_FRAMES) * HOP
    return [samples[first:end][:longest] for first, end in spans]
