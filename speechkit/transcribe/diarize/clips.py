"""The short clips of a window whose voices are compared, and the turns that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.vad import FRAME, FRAME_SECONDS, frames_in
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.transcribe.windows import MIN_SPEECH_FRAMES, Window, runs

DIP_FRAMES = 3
CUT_REACH_FRAMES = frames_in(0.6)


@dataclass(frozen=True)
class Clip:
    """A stretch of speech, in frames of its window."""

    first: int
    end: int
    follows_pause: bool

    def cut_from(self, samples: Samples) -> Samples:
        return samples[self.first * FRAME : self.end * FRAME]


def clips_of(window: Window, limits: SpeakerThresholds) -> list[Clip]:
    """Overlapping clips that never reach across a clear pause, where speakers change most."""
    size, step, clips = frames_in(limits.clip_seconds), frames_in(limits.step_seconds), []
    for first, end in _stretches(window, limits):
        extra = max(0, end - first - size)
        starts = np.linspace(first, first + extra, 1 + round(extra / step)).astype(int)
        clips += [Clip(a, min(a + size, end), a == first) for a in starts.tolist()]
    return clips


def shared_seconds(clips: Sequence[Clip]) -> list[float]:
    """The length of each stretch of a window's speech, shared equally among its clips."""
    starts = [index for index, clip in enumerate(clips) if clip.follows_pause]
    return [
        (clips[end - 1].end - clips[first].first) * FRAME_SECONDS / (end - first)
        for first, end in pairwise([*starts, len(clips)])
        for _ in range(first, end)
    ]


def turns_of(window: Window, clips: Sequence[Clip], speakers: Sequence[str]) -> list[Window]:
    """The whole window, cut where the speaker changes."""
    cuts, names = [0], [speakers[0]]
    for (before, after), speaker in zip(pairwise(clips), speakers[1:], strict=True):
        if speaker == names[-1]:
            continue
        cut = _cut(window, before, after, earliest=cuts[-1] + 1)
        # A recognizer would invent words for a turn that has none.
        if window.is_speech[cuts[-1] : cut].sum() < MIN_SPEECH_FRAMES:
            names[-1] = speaker
        elif window.is_speech[cut:].sum() >= MIN_SPEECH_FRAMES:
            cuts.append(cut)
            names.append(speaker)
    spans = pairwise([*cuts, len(window.is_speech) + 1])
    return [
        replace(window.part(*span), speaker=name) for span, name in zip(spans, names, strict=True)
    ]


def _stretches(window: Window, limits: SpeakerThresholds) -> list[tuple[int, int]]:
    stretches: list[tuple[int, int]] = []
    pause, alone = frames_in(limits.min_pause_seconds), frames_in(limits.min_alone_seconds)
    for first, end in runs(window.is_speech):
        is_close = stretches and first - stretches[-1][1] < pause
        # A quick reply leaves only the briefest gap, so one counts if both sides can stand alone.
        if is_close and min(end - first, stretches[-1][1] - stretches[-1][0]) < alone:
            first = stretches.pop()[0]
        stretches.append((first, end))
    least = frames_in(limits.min_clip_seconds)
    long = [(a, b) for a, b in _with_scraps_joined(stretches, least) if b - a >= least]
    power = np.convolve(window.levels() ** 2, np.ones(DIP_FRAMES), "same")
    pieces = [piece for first, end in long for piece in _between_dips(power, first, end, limits)]
    return pieces or [(stretches[0][0], stretches[-1][1])]


def _with_scraps_joined(stretches: list[tuple[int, int]], least: int) -> list[tuple[int, int]]:
    """The VAD hears a distant voice in scraps that are too short for a clip, so each is joined
    to its nearest neighbour, if that is near."""
    firsts, ends = [first for first, _ in stretches], [end for _, end in stretches]
    for gap, resumes in sorted((b - a, b) for (_, a), (b, _) in pairwise(stretches)):
        at = firsts.index(resumes)
        if gap < least and min(ends[at - 1] - firsts[at - 1], ends[at] - firsts[at]) < least:
            del ends[at - 1], firsts[at]
    return list(zip(firsts, ends, strict=True))


def _between_dips(
    power: NDArray[np.floating], first: int, end: int, limits: SpeakerThresholds
) -> list[tuple[int, int]]:
    """The VAD bridges the gap before a quick reply, which is still the quietest moment near it."""
    alone = frames_in(limits.min_alone_seconds)
    inner = power[first + alone : max(0, end - alone)]
    if not len(inner) or inner.min() >= limits.dip_power_share * np.median(power[first:end]):
        return [(first, end)]
    cut = first + alone + int(inner.argmin())
    return _between_dips(power, first, cut, limits) + _between_dips(power, cut, end, limits)


def _cut(window: Window, before: Clip, after: Clip, earliest: int) -> int:
    if after.follows_pause:
        return window.best_cut(before.end, after.first) if before.end < after.first else after.first
    middle = (after.first + before.end) // 2
    first = max(earliest, middle - CUT_REACH_FRAMES)
    return window.best_cut(first, min(max(first, middle) + CUT_REACH_FRAMES, after.end - 1))
