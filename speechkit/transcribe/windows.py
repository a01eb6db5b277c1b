"""Cuts a stream of audio into windows of speech, in its pauses."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.levels import frame_levels, quietest_frame
from speechkit.audio.vad import FRAME, FRAME_SECONDS, TARGET_PEAK, VoiceDetector, frames_in
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, TimeSpan

VAD_PROBABILITY = 0.35
"""This is below Silero's usual 0.5, as a missed word costs more than an empty window."""
MAX_GAIN = 50.0
MARGIN_FRAMES = frames_in(0.4)
"""This much is kept around speech, for the soft sounds that the detector misses."""
LONG_PAUSE_FRAMES = frames_in(2.0)
"""Such a pause always ends a window. Recognizers invent words in silence, and lose their timing."""
ONSET_DELAY_FRAMES = frames_in(0.3)
CLEAR_PAUSE_FRAMES = frames_in(0.5)
SENTENCE_PAUSE_FRAMES = frames_in(0.35)
SHORT_WINDOW_SECONDS = 15
OUTSIDE_GAP_FRAMES, INSIDE_GAP_FRAMES = frames_in(0.3), frames_in(1.5)
"""A gap's edge is sought this far each way, since a word that is stretched over it lies inside."""
MIN_PART_FRAMES = frames_in(0.4)
MIN_SPEECH_FRAMES = frames_in(0.1)
"""Anything shorter is a click."""


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and the end of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def quietest_gap(samples: Samples) -> int:
    """The frame at which to cut speech that has no pause."""
    # Four frames are summed, so that the closure of a consonant is not taken for a gap.
    return quietest_frame(frame_levels(samples, FRAME) ** 2, 4)


@dataclass(frozen=True, eq=False)
class Window:
    """An unbroken stretch of the recording, so its times need only an offset."""

    first_frame: int
    samples: Samples
    is_speech: NDArray[np.bool_]
    speaker: str | None = None
    channel: int | None = None

    @property
    def start(self) -> float:
        return self.first_frame * FRAME_SECONDS

    @property
    def duration(self) -> float:
        return len(self.samples) / RECOGNITION_RATE

    @property
    def has_speech(self) -> bool:
        return bool(self.is_speech.sum() >= MIN_SPEECH_FRAMES)

    @property
    def speech_duration(self) -> float:
        return int(self.is_speech.sum()) * FRAME_SECONDS

    def holds(self, seconds: float) -> bool:
        """Whether this time of the recording lies in it."""
        return self.start <= seconds <= self.start + self.duration

    def speech_between(self, start: float, end: float) -> list[tuple[float, float]]:
        """The stretches of speech within these times, all counted from the window's start."""
        first = max(0, int(start / FRAME_SECONDS))
        flags = self.is_speech[first : math.ceil(end / FRAME_SECONDS)]
        spans = [((first + a) * FRAME_SECONDS, (first + b) * FRAME_SECONDS) for a, b in runs(flags)]
        return [(max(a, start), min(b, end)) for a, b in spans if max(a, start) < min(b, end)]

    def speech_seconds(self, start: float, end: float) -> float:
        return sum(b - a for a, b in self.speech_between(start, end))

    def levels(self) -> Samples:
        """The level of each whole frame."""
        return frame_levels(self.samples[: len(self.samples) // FRAME * FRAME], FRAME)

    def levelled(self) -> Samples:
        """The samples with quiet stretches of speech raised. Beside loud ones they are missed."""
        points, gains = [], []
        for start, end in runs(self.is_speech):
            peak = float(np.abs(self.samples[start * FRAME : end * FRAME]).max())
            points += [start * FRAME, end * FRAME]
            gains += [max(1, TARGET_PEAK / max(peak, TARGET_PEAK / MAX_GAIN))] * 2
        if max(gains, default=1) == 1:
            return self.samples
        raised = self.samples * np.interp(np.arange(len(self.samples)), points, gains)
        return np.asarray(raised.clip(-1, 1), np.float32)

    def inner_pauses(self) -> list[tuple[int, int]]:
        """The frames of each pause that could part two sentences."""
        speech = pairwise(runs(self.is_speech))
        return [(a[1], b[0]) for a, b in speech if b[0] - a[1] >= SENTENCE_PAUSE_FRAMES]

    def halves(self) -> list[Self]:
        count = len(self.is_speech)
        # A long window must really shrink, or its larger half would fail as it did.
        if self.duration <= SHORT_WINDOW_SECONDS and (pauses := self.inner_pauses()):
            cut = sum(min(pauses, key=lambda pause: abs(sum(pause) - count))) // 2
        else:
            cut = self.best_cut(count * 3 // 10, count * 7 // 10)
        return [half for half in (self.part(0, cut), self.part(cut, count)) if half.has_speech]

    def cut_around(self, gaps: Iterable[TimeSpan]) -> list[Self]:
        """The window in parts, with each gap in one of its own, cut in the nearest pauses."""
        count, cuts = len(self.is_speech), [0]
        for first, end in ((frames_in(start), frames_in(end)) for start, end in gaps):
            inside = min(INSIDE_GAP_FRAMES, (end - first) // 2)
            ranges = [(first - OUTSIDE_GAP_FRAMES, first + inside)]
            ranges += [(end - inside, end + OUTSIDE_GAP_FRAMES)]
            for earliest, latest in ranges:
                if earliest <= 0 or latest >= count:
                    continue
                cut = self.best_cut(earliest, latest)
                sides = self.is_speech[cuts[-1] : cut], self.is_speech[cut:]
                if min(side.sum() for side in sides) >= MIN_PART_FRAMES:
                    cuts.append(cut)
        return [self.part(*span) for span in pairwise([*cuts, count])]

    def part(self, first: int, end: int) -> Self:
        samples = self.samples[first * FRAME : end * FRAME]
        flags = self.is_speech[first:end]
        return replace(self, first_frame=self.first_frame + first, samples=samples, is_speech=flags)

    def overlap(self, other: "Window") -> Self:
        """The frames that it shares with another window of the same audio."""
        first = other.first_frame - self.first_frame
        return self.part(max(0, first), max(0, first + len(other.is_speech)))

    def best_cut(self, earliest: int, latest: int) -> int:
        """The middle of the clearest pause, the later the better; else the quietest moment."""
        if pauses := runs(~self.is_speech[earliest:latest]):
            start, end = max(
                pauses, key=lambda run: (min(run[1] - run[0], CLEAR_PAUSE_FRAMES), run[0])
            )
            return earliest + (start + end) // 2
        return earliest + quietest_gap(self.samples[earliest * FRAME : latest * FRAME])


@dataclass(frozen=True)
class WindowSize:
    seconds: float = 29.0
    ends_at_pauses: bool = True
    """A model that names speakers itself has to hear across pauses, to know a voice again."""


class Windower:
    """Cuts a stream into windows, and holds little more than one, however long the stream."""

    def __init__(
        self,
        size: WindowSize = WindowSize(),
        first_frame: int = 0,
        channel: int | None = None,
    ) -> None:
        self._size = size
        self._detector = VoiceDetector(VAD_PROBABILITY, MAX_GAIN)
        nothing = np.empty(0, np.float32)
        self._held = Window(first_frame, nothing, np.empty(0, np.bool_), channel=channel)

    @property
    def earliest_frame(self) -> int:
        """No window that is still to come starts before this."""
        return self._held.first_frame

    def push(self, samples: Samples, final: bool = False) -> list[Window]:
        held = self._held
        audio = np.concatenate([held.samples, samples])
        padding = np.zeros(-len(audio) % FRAME if final else 0, np.float32)
        flags = self._detector.push(np.concatenate([samples, padding]))
        self._held = replace(held, samples=audio, is_speech=np.concatenate([held.is_speech, flags]))
        windows = []
        while (end := self._next_end(final)) is not None:
            window = self._held.part(0, end)
            self._drop(end)
            if window.has_speech:
                windows.append(_with_onsets(window))
        return windows

    def _drop(self, frames: int) -> None:
        self._held = self._held.part(frames, len(self._held.is_speech) + 1)

    def _next_end(self, final: bool) -> int | None:
        """Drops leading silence, and says where the first window ends if that is known yet."""
        flags = self._held.is_speech
        self._drop(max(0, (int(flags.argmax()) if flags.any() else len(flags)) - MARGIN_FRAMES))
        flags = self._held.is_speech
        speech = runs(flags)
        if not speech:
            return None
        longest = int(self._size.seconds / FRAME_SECONDS)
        pause = LONG_PAUSE_FRAMES if self._size.ends_at_pauses else longest
        following = [start for start, _ in speech[1:]] + [len(flags) + (pause if final else 0)]
        for (_, end), resumes in zip(speech, following, strict=True):
            if end <= longest and resumes - end >= pause:
                return min(end + MARGIN_FRAMES, longest, len(flags))
        if speech[-1][1] > longest:
            return self._held.best_cut(longest * 6 // 10, longest)
        return None


def _with_onsets(window: Window) -> Window:
    """After a silence the detector wakes late, so each start moves back to where the sound does."""
    loudness, flags = window.levels(), window.is_speech.copy()
    for start, _ in runs(window.is_speech[: len(loudness)]):
        audible = max(0.1 * loudness[start : start + ONSET_DELAY_FRAMES].max(), 3 * loudness.min())
        for frame in range(start - 1, max(-1, start - 1 - ONSET_DELAY_FRAMES), -1):
            if loudness[frame] <= audible:
                break
            flags[frame] = True
    return replace(window, is_speech=flags)
