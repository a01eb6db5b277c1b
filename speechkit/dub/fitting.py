"""Speaks lines, and fits each to the time that it has."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from math import inf
from typing import TypeVar

import numpy as np

from speechkit.audio.levels import audible_part
from speechkit.audio.tempo import change_speed
from speechkit.core.lease import Lease
from speechkit.core.options import SpeechOptions
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.transcript import Segment, Word
from speechkit.dub.casting import Casting
from speechkit.dub.result import Dub, Line
from speechkit.speak.journal import Journal
from speechkit.speak.mode import BY_PARTS
from speechkit.speak.renderer import silence
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.script import Mark, Say, Script
from speechkit.speak.task import SpeechTask

MAX_SPEED = 1.35
LEAST_SPEED_UP = 1.001
MOST_LISTED = 10
TOO_FAST = "Some lines were sped up to fit after they were verified, so they count as unchecked."

T = TypeVar("T", Segment, Word, SpokenPart)


async def fitted(
    lines: Sequence[Line],
    options: Callable[[Line], SpeechOptions],
    stops: Sequence[float],
    speech: SpeechTask,
    report: SpeechReport,
    journal: Journal | None,
) -> AsyncGenerator[tuple[Line, Samples], None]:
    """Each line's speech, with its times filled in.

    A line has room up to the next, or to the next of `stops`. These are in order: the starts of
    speech that is not dubbed, and last the end.
    """

    async def script() -> Script:
        for line in lines:
            yield Say(line.text, options(line), "phrase")
            yield Mark()

    starts = [*(line.original_start for line in lines[1:]), stops[-1]]
    slots = (
        (line, min(start, stops[bisect_left(stops, line.original_end, hi=len(stops) - 1)]))
        for line, start in zip(lines, starts, strict=False)
    )
    chunks, free_from, made = [np.zeros(0, np.float32)], 0, 0
    captions = checks = 0
    async with aclosing(speech.stream(script(), report, BY_PARTS, journal)) as items:
        async for item in items:
            if isinstance(item, np.ndarray):
                chunks.append(item)
            elif isinstance(item, Mark):
                (line, limit), raw, chunks = next(slots), np.concatenate(chunks), chunks[:1]
                start = max(round(line.original_start * OUTPUT_RATE), free_from)
                room = limit * OUTPUT_RATE - start
                part, line.speed, samples = await asyncio.to_thread(_fit, raw, room)
                free_from = start + len(samples)
                line.start, line.end = start / OUTPUT_RATE, free_from / OUTPUT_RATE
                _retime(report, captions, checks, line, (made + part.start) / OUTPUT_RATE)
                if line.speed > 1 and line.speed * options(line).speed > MAX_SPEED:
                    _withdraw_scores(report, checks)
                captions, checks = len(report.captions), len(report.checked_parts)
                made += len(raw)
                yield line, samples
    report.warnings.add(*_lateness(lines))


def _fit(raw: Samples, room: float) -> tuple[slice, float, Samples]:
    samples = raw[part := audible_part(raw, OUTPUT_RATE)]
    speed = min(len(samples) / room if room > 0 else inf, MAX_SPEED)
    if speed < LEAST_SPEED_UP or not len(samples):
        return part, 1.0, samples
    return part, speed, change_speed(samples, speed, OUTPUT_RATE)


def _retime(report: SpeechReport, captions: int, checks: int, line: Line, origin: float) -> None:
    """Moves what the report has gained to where the line now lies. It began at `origin`."""
    start, end = line.start or 0, line.end or 0

    def moved(piece: T) -> T:
        first, last = (start + (at - origin) / line.speed for at in (piece.start, piece.end))
        return replace(piece, start=min(max(first, start), end), end=min(max(last, start), end))

    report.captions[captions:] = [
        replace(moved(each), words=tuple(map(moved, each.words)))
        for each in report.captions[captions:]
    ]
    report.checked_parts[checks:] = map(moved, report.checked_parts[checks:])


def _withdraw_scores(report: SpeechReport, first: int) -> None:
    """Fitting has made these parts faster than they were heard, and than is known to be clear."""
    for index, part in enumerate(report.checked_parts[first:], first):
        if part.check and part.check.score is not None:
            report.checked_parts[index] = replace(part, check=part.check.unheard())
            report.warnings.add(TOO_FAST)


def _lateness(lines: Sequence[Line]) -> list[str]:
    if not (late := [line for line in lines if line.is_late]):
        return []
    latest = sorted(late, key=lambda line: -line.delay)[:MOST_LISTED]
    listed = ", ".join(
        f"{line.original_start:.1f}s by {line.delay:.1f}s"
        for line in sorted(latest, key=lambda line: line.original_start)
    )
    return [
        f"{len(late)} of {len(lines)} lines start late, since the line before each is too long "
        f"even at {MAX_SPEED} times its speed. Shorten those. The latest are at {listed}."
    ]


async def read_at_times(
    dub: Dub,
    options: SpeechOptions,
    lease: Lease,
    speech: SpeechTask,
    report: SpeechReport,
    journal: Journal | None,
) -> AsyncGenerator[Samples, None]:
    """`dub` has the lines, and gets their voices. The options' own voice is for those with no
    speaker, and is the first that is given to a speaker."""
    with lease() as models:
        lines = dub.lines
        own = (await models.voice(options, "\n".join(line.text for line in lines))).voice
        language = own.languages[0] if len(own.languages) == 1 else None
        others = [
            voice
            for voice in await models.voices(language)
            if voice.name != own.name and (language or voice.model == own.model)
        ]
        casting = Casting(models, None, [own, *others], report.warnings, reads_labels=True)
        if any(line.speaker is None for line in lines):
            casting.assigned[""] = own
        voices = await casting.cast(lines, {})
        dub.voices = {speaker: voice.name for speaker, voice in voices.items()}

        def speaking(line: Line) -> SpeechOptions:
            voice, language = voices[line.speaker], options.language or line.language
            model = options.model if voice.model == own.model else None
            return replace(options, voice=voice.resolved, model=model, language=language)

        end, position = max(line.original_end for line in lines), 0
        # The last line has all the time there is.
        async with aclosing(fitted(lines, speaking, [inf], speech, report, journal)) as spoken:
            async for line, samples in spoken:
                start = round((line.start or 0) * OUTPUT_RATE)
                for block in silence(start - position):
                    yield block
                position, dub.progress = start + len(samples), line.original_end / (end or 1)
                yield samples
        for block in silence(round(end * OUTPUT_RATE) - position):
            yield block
