"""Holds the speaker's audio, and cuts it into turns."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript
from speechkit.transcribe.live.audio_buffer import AudioBuffer
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.partial_decoder import OnWords, PartialDecoder
from speechkit.transcribe.live.partials import StartTask
from speechkit.transcribe.live.turn import Turn, has_succeeded
from speechkit.transcribe.live.turn_detector import TurnDetector, TurnRules

MIN_LEAD_SAMPLES = round(0.6 * RATE)
"""The detector wakes late, so the recognizer gets this much before it, whatever the padding."""
IDLE_SAMPLES = 30 * RATE
"""Audio with no speech found in it is kept this long, for a caller who commits it anyway."""
SHORTEST_COMMIT_SECONDS = 0.1


@dataclass(frozen=True)
class TurnStart:
    item_id: str
    at: float


class TurnBuffer:
    def __init__(
        self, recognizer: LiveRecognizer, start: StartTask, on_words: OnWords, max_seconds: float
    ) -> None:
        self.is_in_turn = False
        """Whether speech has been announced."""
        self._start_task = start
        self._limit = round(max_seconds * RATE)
        self._detector = TurnDetector()
        self._audio = AudioBuffer()
        self._decoder = PartialDecoder(self._audio, recognizer, start, on_words)
        self._first = 0  # The turn's first sample. Its ended pieces have left the buffer.
        self._speech_from: int | None = None
        self._end_prob: asyncio.Task[float] | None = None

    @property
    def is_quiet(self) -> bool:
        return self._detector.is_silent and not self.is_in_turn

    @property
    def seconds(self) -> float:
        """The length of the whole stream so far."""
        return self._audio.end / RATE

    def require_room(self, samples: int) -> None:
        if self._spoken + samples > self._limit:
            raise LimitError(
                f"This audio was not added: the buffer holds at most {self._limit / RATE:g} s "
                "(SPEECHKIT_MAX_TURN_SECONDS). Commit or clear it.",
                param="audio",
            )

    async def push(
        self, samples: Samples, rules: TurnRules | None
    ) -> AsyncGenerator[TurnStart | Turn, None]:
        """With no rules, the audio waits for `commit`. It waits for any verdict on a pause, so
        that the turns are the same however fast the audio comes."""
        audio, detector, decoder = self._audio, self._detector, self._decoder
        audio.add(samples)
        for change, at in detector.push(samples, (rules or TurnRules()).threshold):
            if change == "start":
                self._begin(at, rules)
            elif change == "pause":
                self._pause(at, rules)
            elif change == "resume":
                self._cancel_end_prob()
                decoder.resume(detector.pause_seconds)
            if rules and self._speech_from is not None and not self.is_in_turn:
                self.is_in_turn = True
                padded = self._speech_from - round(rules.padding_seconds * RATE)
                yield TurnStart(decoder.turn.id, max(self._first, padded) / RATE)
            if rules and detector.is_pausing and await self._has_ended(rules):
                # What the recognizer has not decoded may hold the soft start of the next turn.
                at, pause = max(at, audio.first), decoder.pause
                decoder.end_piece(pause.at if pause else at, pause.decoding if pause else None)
                yield self._end(at)
        if rules and self.is_in_turn and self._spoken >= self._limit:
            yield self.commit()  # The speech goes on in a turn of its own.
        elif rules and not self.is_in_turn and not decoder.turn.pieces:
            self._drop_until(audio.end - min(IDLE_SAMPLES, self._limit))
        else:
            if not (rules and decoder.pause):
                await decoder.limit(detector.pause_seconds)
            decoder.update(detector)

    def add(self, samples: Samples) -> None:
        """Takes the last of the audio before `commit` or `clear`."""
        self._audio.add(samples)
        for _ in self._detector.push(samples, TurnRules().threshold):
            pass

    def commit(self) -> Turn:
        held = self._audio.end - self._first
        if held < SHORTEST_COMMIT_SECONDS * RATE and not self.is_in_turn:
            raise InvalidRequestError(
                f"The buffer holds {held * 1000 // RATE} ms of audio; at least 100 ms is needed.",
                code="input_audio_buffer_commit_empty",
            )
        self._decoder.end_last_piece()
        return self._end(self._audio.end)

    def commit_silence(self) -> Turn:
        """A turn of what has been silent, less its end, which may be the soft start of speech."""
        self._decoder.end_piece(end := max(self._audio.first, self._audio.end - MIN_LEAD_SAMPLES))
        return self._end(end)

    def clear(self) -> None:
        self._decoder.clear()
        self._reset()

    @property
    def _spoken(self) -> int:
        """The turn's samples, less any silence before its speech."""
        return 0 if self._speech_from is None else self._audio.end - self._speech_from

    def _begin(self, at: int, rules: TurnRules | None) -> None:
        self._speech_from = at
        if rules and not self._decoder.turn.pieces:
            self._drop_until(at - max(MIN_LEAD_SAMPLES, round(rules.padding_seconds * RATE)))
        elif at - self._audio.first > 4 * MIN_LEAD_SAMPLES:  # It may hold speech too soft for us.
            self._decoder.end_piece(at - MIN_LEAD_SAMPLES)

    def _pause(self, at: int, rules: TurnRules | None) -> None:
        if model := rules and rules.endings and rules.endings.model:
            recent = self._audio.samples(at - model.context_samples, at)
            self._end_prob = self._start_task(model.end_probability(recent))
        self._decoder.decode_at_pause(at, may_end=rules is not None)

    async def _has_ended(self, rules: TurnRules) -> bool:
        pause, prob, seconds = self._decoder.pause, self._end_prob, self._detector.pause_seconds
        if seconds < rules.silence_seconds:
            return False
        if not (prob and pause and pause.decoding and rules.endings):
            return True
        if not (prob.done() and pause.decoding.done()):
            await asyncio.wait([prob, pause.decoding])
        # Whichever has failed has no say.
        words = pause.decoding.result() if has_succeeded(pause.decoding) else Transcript()
        return seconds >= rules.endings.wait(prob.result() if has_succeeded(prob) else 1, words)

    def _end(self, at: int) -> Turn:
        turn = self._decoder.take_turn()
        turn.stopped_at = at / RATE if self.is_in_turn else None
        self._reset()
        return turn

    def _reset(self) -> None:
        self._detector.forget_turn()
        self._cancel_end_prob()
        self._first, self._speech_from, self.is_in_turn = self._audio.first, None, False

    def _cancel_end_prob(self) -> None:
        if self._end_prob:
            self._end_prob.cancel()
            self._end_prob = None

    def _drop_until(self, position: int) -> None:
        self._audio.drop_until(position)
        self._first = self._audio.first
