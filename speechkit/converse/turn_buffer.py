"""Holds the caller's audio, cuts it into turns, and starts transcribing at each pause."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from speechkit.converse.history import new_id
from speechkit.converse.turn_detector import TurnDetector, TurnRules
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript

LEAST_LEAD_SECONDS = 0.6
"""The detector wakes late, so the recognizer hears this much before it, whatever the padding."""
IDLE_SECONDS = 30
"""Audio with no speech found in it is kept this long, for a caller who commits it anyway."""
SETTLED_SECONDS = 20
"""A piece this long is final at its next pause, so a long turn is not heard again and again."""
SHORTEST_COMMIT_SECONDS = 0.1
SAMPLE_BYTES = 4


@dataclass(frozen=True)
class TurnStart:
    item_id: str
    at: float


@dataclass(frozen=True)
class Turn:
    item_id: str
    pieces: list[asyncio.Task[Transcript]]
    stopped_at: float | None
    """None if no speech had been announced."""


class TurnBuffer:
    def __init__(
        self, transcribe: Callable[[Samples], asyncio.Task[Transcript]], max_seconds: float
    ) -> None:
        self._transcribe = transcribe
        self._limit = round(max_seconds * RATE)
        self._detector = TurnDetector()
        self._audio = bytearray()
        self._first = 0  # The place in the stream of the first sample held.
        self._item_id: str | None = None
        self._pieces: list[asyncio.Task[Transcript]] = []
        self._settled = 0  # How many of the samples held are in those pieces.
        self._early: tuple[asyncio.Task[Transcript], int] | None = None

    @property
    def is_in_turn(self) -> bool:
        return self._item_id is not None

    def require_room(self, samples: int) -> None:
        if self._held + samples > self._limit:
            raise LimitError(
                f"This audio was not added: the buffer holds at most {self._limit / RATE:g} s "
                "(SPEECHKIT_MAX_TURN_SECONDS). Commit or clear it.",
                param="audio",
            )

    def push(self, samples: Samples, rules: TurnRules | None) -> list[TurnStart | Turn]:
        """With no rules, the audio waits for `commit`."""
        self._audio += samples.tobytes()
        changes = self._detector.push(samples, rules or TurnRules())
        if rules is None:
            self._detector.forget_turn()
            self._drop_early()
            return []
        found: list[TurnStart | Turn] = []
        for change, at in changes:
            if change == "start":
                found += self._start(at, rules)
            elif change == "pause":
                count = max(0, at - self._first)
                self._early = self._transcribe(self._samples(self._settled, count)), count
            elif change == "resume":
                self._resume()
            else:
                found.append(self._end(max(0, at - self._first)))
        if not self.is_in_turn:
            self._drop(self._held - min(IDLE_SECONDS * RATE, self._limit))
        elif self._held >= self._limit:  # The speech goes on in a turn of its own.
            found.append(self.commit())
        return found

    def commit(self) -> Turn:
        if self._held < SHORTEST_COMMIT_SECONDS * RATE and not self.is_in_turn:
            raise InvalidRequestError(
                f"The buffer holds {self._held * 1000 // RATE} ms of audio; at least 100 ms is "
                "needed.",
                code="input_audio_buffer_commit_empty",
            )
        self._detector.forget_turn()
        self._drop_early()  # Speech may have come back since, too recently to be detected.
        return self._end(self._held)

    def clear(self) -> None:
        self._detector.forget_turn()
        self._drop_early()
        for piece in self._pieces:
            piece.cancel()
        self._reset(self._held)

    @property
    def _held(self) -> int:
        return len(self._audio) // SAMPLE_BYTES

    def _start(self, at: int, rules: TurnRules) -> list[TurnStart]:
        if self.is_in_turn:  # Detection was switched off and on again within it.
            return []
        start = max(self._first, at - round(rules.padding_seconds * RATE))
        self._drop(min(start, at - round(LEAST_LEAD_SECONDS * RATE)) - self._first)
        self._item_id = new_id("item")
        return [TurnStart(self._item_id, start / RATE)]

    def _resume(self) -> None:
        if self._early and self._early[1] - self._settled >= SETTLED_SECONDS * RATE:
            (piece, self._settled), self._early = self._early, None
            self._pieces.append(piece)
        self._drop_early()

    def _end(self, count: int) -> Turn:
        last = self._early[0] if self._early else None
        pieces = [*self._pieces, last or self._transcribe(self._samples(self._settled, count))]
        stopped_at = (self._first + count) / RATE if self.is_in_turn else None
        turn = Turn(self._item_id or new_id("item"), pieces, stopped_at)
        # What the recognizer has not heard may hold the soft start of the next turn.
        self._reset(self._early[1] if self._early else count)
        return turn

    def _reset(self, count: int) -> None:
        self._drop(count)
        self._item_id, self._early, self._pieces, self._settled = None, None, [], 0

    def _drop_early(self) -> None:
        if self._early:
            self._early[0].cancel()
            self._early = None

    def _drop(self, count: int) -> None:
        if count > 0:
            del self._audio[: count * SAMPLE_BYTES]
            self._first += count

    def _samples(self, first: int, end: int) -> Samples:
        return np.frombuffer(self._audio[first * SAMPLE_BYTES : end * SAMPLE_BYTES], np.float32)
