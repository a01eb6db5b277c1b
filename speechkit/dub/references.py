"""Finds the cleanest few seconds of each speaker."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf

import numpy as np

from speechkit.audio.levels import FRAME_SECONDS, levels_db, quietest_frame
from speechkit.audio.read.blocks import downmix
from speechkit.audio.read.soundtrack import Soundtrack
from speechkit.audio.read.source import AudioBlock
from speechkit.audio.resample import resample
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.dub.result import Line

SHORTEST_SECONDS, ENOUGH_SECONDS, LONGEST_SECONDS = 2.0, 5.0, 10.0
"""A longer clip takes room in every prompt, and gives no better a voice."""
MAX_PAUSE_SECONDS = 1.0
MARGIN_SECONDS = 0.15
KEPT = 3
"""This many are kept for each speaker, in case the best one's transcript is doubtful."""
CLEAN_DB = 45
"""More than this between speech and its pauses is a noise gate's work."""
SKIP_FRAMES = 10 * OUTPUT_RATE


@dataclass(frozen=True)
class SoloSpeech:
    """A stretch in which one speaker speaks alone."""

    start: float
    end: float
    line: Line


@dataclass(frozen=True)
class Reference:
    samples: Samples
    language: str | None
    score: float


def solo_stretches(lines: Sequence[Line]) -> list[SoloSpeech]:
    """Lines that nobody talks over, with short ones joined. They are in order."""
    reached = [0.0, *accumulate((line.original_end for line in lines), max)]
    starts = [*(line.original_start for line in lines[1:]), inf]
    stretches: list[SoloSpeech] = []
    is_open = False
    for line, before, after in zip(lines, reached, starts, strict=False):
        start, end = line.original_start, line.original_end
        if line.channel is None and (
            start < before - MARGIN_SECONDS or after < end - MARGIN_SECONDS
        ):
            is_open = False
            continue
        first = start - min(MARGIN_SECONDS, max(0, start - before) / 2)
        last = end + min(MARGIN_SECONDS, max(0, after - end) / 2)
        if is_open and _continues(stretches[-1], line):
            stretches[-1] = SoloSpeech(stretches[-1].start, last, stretches[-1].line)
        else:
            stretches.append(SoloSpeech(first, last, line))
        is_open = True
    return [each for each in stretches if each.end - each.start >= SHORTEST_SECONDS]


def _continues(stretch: SoloSpeech, line: Line) -> bool:
    first = stretch.line
    return (
        (first.speaker, first.original_language) == (line.speaker, line.original_language)
        and stretch.end - stretch.start < ENOUGH_SECONDS
        and line.original_start - stretch.end <= MAX_PAUSE_SECONDS
        and line.original_end - stretch.start <= LONGEST_SECONDS
    )


def first_of_each(stretches: Sequence[SoloSpeech]) -> list[SoloSpeech]:
    """The first few stretches of each speaker, which are enough to know how they sound."""
    by_speaker: dict[str | None, list[SoloSpeech]] = {}
    for stretch in stretches:
        by_speaker.setdefault(stretch.line.speaker, []).append(stretch)
    return sorted((s for own in by_speaker.values() for s in own[:KEPT]), key=lambda s: s.start)


def read_references(
    soundtrack: Soundtrack, stretches: Sequence[SoloSpeech], best: dict[str | None, list[Reference]]
) -> Generator[None, None, None]:
    """Fills `best`, the cleanest first, in short steps."""
    rate = soundtrack.reader.sample_rate
    recent = soundtrack.take(0)  # Another channel's stretch may start within it.
    for stretch in stretches:
        first = round(stretch.start * rate)
        count = round(min(stretch.end - stretch.start, LONGEST_SECONDS) * rate)
        yield from skip_to(soundtrack, first)
        kept = recent[max(0, len(recent) - max(0, soundtrack.position - first)) :]
        recent = np.concatenate([kept, soundtrack.take(max(0, count - len(kept)))])
        if len(frames := recent[:count]) >= SHORTEST_SECONDS * rate:
            own = best.setdefault(stretch.line.speaker, [])
            own.append(_reference(frames, rate, stretch))
            own[:] = sorted(own, key=lambda each: -each.score)[:KEPT]
        yield


def skip_to(soundtrack: Soundtrack, frame: float) -> Iterator[None]:
    while (left := frame - soundtrack.position) > 0:
        if not len(soundtrack.take(int(min(left, SKIP_FRAMES)))):
            return
        yield


def _reference(frames: Samples, rate: int, stretch: SoloSpeech) -> Reference:
    if (channel := stretch.line.channel) is not None:
        frames = frames[:, channel, None]
    mixed = downmix([AudioBlock(frames, rate)])
    samples = resample(np.concatenate([block.frames[:, 0] for block in mixed]), rate, OUTPUT_RATE)
    levels = levels_db(samples, OUTPUT_RATE)
    if is_cut := stretch.end - stretch.start > LONGEST_SECONDS:
        half = len(levels) // 2
        quietest = half + quietest_frame(levels[half:], 10)
        samples, levels = (
            samples[: round(quietest * FRAME_SECONDS * OUTPUT_RATE)],
            levels[:quietest],
        )
    floor, speech = np.percentile(levels, [10, 90])
    clipped = float((np.abs(samples) > 0.99).mean())
    shortfall = max(0, ENOUGH_SECONDS - len(samples) / OUTPUT_RATE)
    # A second too few, an unfinished sentence and clipping each count as so many dB of noise.
    score = min(speech - floor, CLEAN_DB) - 3 * shortfall - (5 if is_cut else 0) - 2000 * clipped
    return Reference(samples, stretch.line.original_language, float(score))
