"""Finds where a speaker starts, pauses and resumes, in a live stream of 16 kHz audio."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from speechkit.audio.vad import FRAME, FRAME_SECONDS, VoiceDetector
from speechkit.core.speech import Samples
from speechkit.transcribe.live.endings import Endings

START_FRAMES = 2
"""One frame may be a click, and a word as short as "no" fills several."""
PAUSE_FRAMES = 4
"""A pause is longer than the closure of a consonant."""
MAX_GAIN = 10.0

VadEvent: TypeAlias = Literal["start", "pause", "resume"]


@dataclass(frozen=True)
class TurnRules:
    threshold: float = 0.5
    padding_seconds: float = 0.3
    """This much before its speech is counted into a turn."""
    silence_seconds: float = 0.5
    """This silence ends a turn. With `endings`, it ends only one that sounds finished."""
    endings: Endings | None = None
    idle_seconds: float | None = None
    """A silence this long makes a turn of its own."""
    responds: bool = True
    interrupts: bool = True


class TurnDetector:
    def __init__(self) -> None:
        self._voice = VoiceDetector(max_gain=MAX_GAIN)
        self.position = 0
        """How many samples the VAD has seen."""
        self.pause_seconds = 0.0
        """The length of the pause under way, or else of the last one."""
        self.forget_turn()

    @property
    def is_silent(self) -> bool:
        return not self._speech_run

    @property
    def is_pausing(self) -> bool:
        return self.is_in_turn and self.is_silent

    @property
    def is_speaking(self) -> bool:
        return self.is_in_turn and not self.is_silent

    def forget_turn(self) -> None:
        self.is_in_turn = False
        self._speech_run = self._silence_run = 0

    def push(self, samples: Samples, threshold: float) -> Iterator[tuple[VadEvent | None, int]]:
        """For each frame, any change and its sample. A start is where the speech began."""
        self._voice.threshold = threshold
        for is_speech in self._voice.push(samples).tolist():
            self.position += FRAME
            change = self._step(is_speech)
            yield change, self.position - (START_FRAMES * FRAME if change == "start" else 0)

    def _step(self, is_speech: bool) -> VadEvent | None:
        had_paused = self._silence_run >= PAUSE_FRAMES
        self._speech_run = self._speech_run + 1 if is_speech else 0
        self._silence_run = 0 if is_speech else self._silence_run + 1
        if not self.is_in_turn:
            self.is_in_turn = self._speech_run >= START_FRAMES
            return "start" if self.is_in_turn else None
        if is_speech:
            return "resume" if had_paused else None
        self.pause_seconds = self._silence_run * FRAME_SECONDS
        return "pause" if self._silence_run == PAUSE_FRAMES else None
