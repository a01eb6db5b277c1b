"""Finds where a speaker's turns start, pause and end, in a live stream of 16 kHz audio."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from speechkit.audio.vad import FRAME, FRAME_SECONDS, VoiceDetector
from speechkit.core.speech import Samples

START_FRAMES = 2
"""One frame may be a click, and a word as short as "no" fills several."""
PAUSE_FRAMES = 4
"""Longer than the closure of a consonant."""
MAX_GAIN = 10.0

Change: TypeAlias = Literal["start", "pause", "resume", "stop"]


@dataclass(frozen=True)
class TurnRules:
    threshold: float = 0.5
    padding_seconds: float = 0.3
    """Counted into a turn before its speech."""
    silence_seconds: float = 0.5
    """What ends a turn."""
    responds: bool = True
    interrupts: bool = True


class TurnDetector:
    def __init__(self) -> None:
        self._voice = VoiceDetector(max_gain=MAX_GAIN)
        self._frames = 0
        self.forget_turn()

    def forget_turn(self) -> None:
        self._is_in_turn = False
        self._speech_run = self._silence_run = 0

    def push(self, samples: Samples, rules: TurnRules) -> list[tuple[Change, int]]:
        """Each change and its sample in the stream. A start is where the speech began."""
        self._voice.threshold = rules.threshold
        changes: list[tuple[Change, int]] = []
        for is_speech in self._voice.push(samples).tolist():
            self._frames += 1
            if change := self._step(is_speech, rules):
                frame = self._frames - (START_FRAMES if change == "start" else 0)
                changes.append((change, frame * FRAME))
        return changes

    def _step(self, is_speech: bool, rules: TurnRules) -> Change | None:
        had_paused = self._silence_run >= PAUSE_FRAMES
        self._speech_run = self._speech_run + 1 if is_speech else 0
        self._silence_run = 0 if is_speech else self._silence_run + 1
        if not self._is_in_turn:
            self._is_in_turn = self._speech_run >= START_FRAMES
            return "start" if self._is_in_turn else None
        if is_speech:
            return "resume" if had_paused else None
        if self._silence_run * FRAME_SECONDS >= rules.silence_seconds:
            self.forget_turn()
            return "stop"
        return "pause" if self._silence_run == PAUSE_FRAMES else None
