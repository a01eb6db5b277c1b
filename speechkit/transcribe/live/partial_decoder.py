"""Decides which audio of the open turn is decoded, and when."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from speechkit.audio.vad import FRAME
from speechkit.core.priority import Priority
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Segment, Transcript
from speechkit.transcribe.live.audio_buffer import AudioBuffer
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.partials import PartialScheduler, StartTask
from speechkit.transcribe.live.stable_words import Ending
from speechkit.transcribe.live.turn import Turn, has_succeeded
from speechkit.transcribe.live.turn_detector import TurnDetector
from speechkit.transcribe.windows import quietest_gap

MAX_PIECE_SAMPLES = 28 * RATE
SEARCHED_FRAMES = 250
"""With no pause, a piece ends at the quietest of its last frames."""
MAX_PENDING_PIECES = 8

OnWords: TypeAlias = Callable[[str, list[Segment]], None]
"""Takes a turn's id and its new words, once all earlier turns are finished."""


@dataclass
class PendingPause:
    at: int
    decoding: asyncio.Task[Transcript] | None = None
    """It is started at once, in case the turn ends here."""
    priority: Priority = field(default_factory=Priority)
    is_given: bool = False


class PartialDecoder:
    """The buffer holds the piece that is still growing. Positions are samples of the stream."""

    def __init__(
        self, audio: AudioBuffer, recognizer: LiveRecognizer, start: StartTask, on_words: OnWords
    ) -> None:
        self._limits = recognizer.thresholds
        self.turn = Turn(self._limits)
        self.pause: PendingPause | None = None
        self._audio = audio
        self._recognizer = recognizer
        self._start = start
        self._on_words = on_words
        self._partials = PartialScheduler(recognizer, start, self._offer)
        self._previous: Turn | None = None
        self._past_pauses: list[PendingPause] = []

    def decode_at_pause(self, at: int, may_end: bool) -> None:
        pause = self.pause = PendingPause(max(at, self._audio.first))
        self._partials.preempt(may_be_ending=True)
        if may_end or self._recognizer.free_windows() >= 0:
            pause.decoding = self._decode(pause.at, pause.priority)
            self._partials.follow(pause.decoding, pause.at, "pause")

    def resume(self, paused_seconds: float) -> None:
        pause, self.pause = self.pause, None
        if pause is None:
            return
        seconds, endings = (pause.at - self._audio.first) / RATE, self._limits.piece_pause_seconds
        if any(seconds >= piece and paused_seconds >= gap for piece, gap in endings):
            self.end_piece(pause.at, pause.decoding)
        elif self._gives_partials:
            pause.priority.may_retry = False  # It now gives only one more partial transcript.
            self._past_pauses.append(pause)
        else:
            self._partials.stop()

    def end_piece(self, end: int, decoding: asyncio.Task[Transcript] | None = None) -> None:
        self._partials.stop(but=decoding)
        self.turn.pieces.append(decoding or self._decode(end))
        self.pause, self._past_pauses = None, []
        self._audio.drop_until(end)

    def end_last_piece(self) -> None:
        audio, pause = self._audio, self.pause
        if not (pause and pause.decoding):
            self.end_piece(audio.end)
            return
        self._partials.stop(but=pause.decoding)
        samples = audio.samples(audio.first, audio.end)
        checked = self._checked(pause.decoding, samples, audio.first, pause.at)
        self.end_piece(audio.end, self._start(checked))

    async def limit(self, paused_seconds: float) -> None:
        """Keeps the piece short, and the pieces that wait to be decoded few."""
        audio = self._audio
        if audio.end - audio.first >= MAX_PIECE_SAMPLES:
            self.resume(paused_seconds)
        if audio.end - audio.first >= MAX_PIECE_SAMPLES:
            first = audio.end - SEARCHED_FRAMES * FRAME
            self.end_piece(first + quietest_gap(audio.samples(first, audio.end)) * FRAME)
        pending = [each for each in self.turn.pieces if not each.done()]
        if len(pending) > MAX_PENDING_PIECES:
            await asyncio.wait(pending[:1])

    def take_turn(self) -> Turn:
        """Hands over the turn, whose last piece has ended, and opens the next."""
        self._previous, self.turn = self.turn, Turn(self._limits)
        return self._previous

    def clear(self) -> None:
        self._partials.stop()
        for piece in self.turn.pieces:
            piece.cancel()
        self._recognizer.conclude(self.turn.transcript)
        self.turn, self.pause, self._past_pauses = Turn(self._limits), None, []
        self._audio.drop_until(self._audio.end)

    def update(self, detector: TurnDetector) -> None:
        """Give the words that are known, and start a partial decoding if one is due."""
        pause, audio = self.pause, self._audio
        if not pause:
            self._partials.preempt(may_be_ending=detector.is_silent)
        self._give(self.turn.catch_up(only_silence=not self._gives_partials))
        if self.turn.pieces or not self._gives_partials:
            return
        if pause and pause.decoding and has_succeeded(pause.decoding) and not pause.is_given:
            if detector.pause_seconds >= self._limits.long_pause_seconds:
                pause.is_given = True
                self._offer(pause.decoding.result(), "long pause")
        elif detector.is_speaking and self._partials.is_due(audio.first, audio.end):
            self._shorten()
            self._partials.decode(audio.samples(audio.first, audio.end), audio.end)

    @property
    def _gives_partials(self) -> bool:
        is_next = self._previous is None or self._previous.is_finished
        return self._recognizer.gives_partials and is_next

    def _decode(self, end: int, priority: Priority | None = None) -> asyncio.Task[Transcript]:
        samples = self._audio.samples(self._audio.first, end)
        return self._start(self._recognizer.decode(samples, priority, self._audio.first))

    async def _checked(
        self, early: asyncio.Task[Transcript], samples: Samples, first: int, paused: int
    ) -> Transcript:
        """The early decoding, unless speech has come since, too late or too soft to be detected."""
        rest = await self._recognizer.decode(samples[paused - first :], first=paused)
        if rest.segments:
            early.cancel()
            return await self._recognizer.decode(samples, first=first)
        transcript = await early
        transcript.duration += rest.duration
        transcript.warnings.add(*rest.warnings)
        return transcript

    def _shorten(self) -> None:
        """Audio whose words are given only slows each decoding down, the last one too."""
        context = self._limits.min_context_seconds * RATE
        for pause in reversed(self._past_pauses):
            if self._audio.end - pause.at < context or not pause.decoding:
                continue
            if has_succeeded(pause.decoding) and self.turn.shorten(pause.decoding.result()):
                self._audio.drop_until(pause.at)
                self._past_pauses = []  # Their decodings start too early.
                return

    def _offer(self, transcript: Transcript, ending: Ending) -> None:
        if self._gives_partials:
            self._give(self.turn.catch_up() + self.turn.offer(transcript, ending))

    def _give(self, segments: list[Segment]) -> None:
        if segments:
            self._recognizer.expect(self.turn.transcript)
            self._on_words(self.turn.id, segments)
