"""Adds the characters' times to the audio of phrases, as it goes by. No audio waits for them."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

import numpy as np

from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.speak.character_times import PartTimer, TimedText
from speechkit.speak.result import SpokenPart
from speechkit.speak.script import Mark, PartMark

USUAL_PACE = 16.0
"""Letters a second, until the voice has shown its own."""
USUAL_PACE_SECONDS = 3.0
"""It counts for as much as this much of the voice's speech."""
LEAD_SECONDS = 0.5
"""A word is timed this long before a listener gets to it, since a later estimate is better."""
WHOLE_SHARE, WHOLE_SECONDS = 0.65, 0.4
"""A first chunk this long is taken for the whole part. Word of a part's end may come much later."""


@dataclass(frozen=True)
class Times:
    written: TimedText
    """These join to the text as it was written."""
    spoken: TimedText
    """These join to the words that the voice was given."""
    ends_phrase: bool
    """The last word is whole, though no space follows it."""


@dataclass(frozen=True)
class TimedChunk:
    samples: Samples = field(default_factory=lambda: np.zeros(0, np.float32))
    times: Times | None = None
    """They may be those of audio that has gone before."""
    ends_part: bool = False


async def with_times(
    source: AsyncGenerator[Samples | SpokenPart | Mark, None],
    speed: float,
    clock: Callable[[], float] = time.monotonic,
) -> AsyncGenerator[TimedChunk, None]:
    """`source` speaks a script of `from_deltas`, whose texts are announced."""
    length, seconds = USUAL_PACE * speed * USUAL_PACE_SECONDS, USUAL_PACE_SECONDS
    written, position, played_out = "", 0.0, 0.0
    timer: PartTimer | None = None
    async with aclosing(source):
        async for item in source:
            samples = item if isinstance(item, np.ndarray) else TimedChunk().samples
            position += len(samples) / OUTPUT_RATE
            played_out = max(played_out, now := clock()) + len(samples) / OUTPUT_RATE
            if isinstance(item, PartMark):
                timer = PartTimer(written, item.wording, position)
                written = written[len(timer.written) :]
            elif isinstance(item, Mark):
                if written:  # Markup, or words that gave no audio.
                    unsaid = TimedText(written, [position] * (len(written) + 1))
                    yield TimedChunk(times=Times(unsaid, TimedText("", [position]), True))
                written = item.label or ""
            else:
                ends_part, times = isinstance(item, SpokenPart), None
                if timer is not None:
                    least = max(WHOLE_SECONDS, WHOLE_SHARE * timer.length * seconds / length)
                    is_whole = not timer.seconds and len(samples) / OUTPUT_RATE >= least
                    timer.add_audio(samples)
                    due = position - max(0, played_out - now - LEAD_SECONDS)
                    if is_whole or ends_part:
                        length, seconds = length + timer.length, seconds + timer.seconds
                        times, timer = Times(*timer.rest(), True), None
                    elif texts := timer.so_far(length / seconds, due):
                        times = Times(*texts, False)
                yield TimedChunk(samples, times, ends_part)
