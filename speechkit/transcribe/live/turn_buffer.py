"""Holds the speaker's audio, cuts it into turns, and has each transcribed while it lasts."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from speechkit.audio.vad import FRAME
from speechkit.core.effort import Effort
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Segment, Transcript
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.partials import Partials, Start
from speechkit.transcribe.live.stable_words import Ending
from speechkit.transcribe.live.tape import Tape
from speechkit.transcribe.live.turn import Turn, has_succeeded
from speechkit.transcribe.live.turn_detector import TurnDetector, TurnRules

LEAST_LEAD = round(0.6 * RATE)
"""The detector wakes late, so the recognizer hears this much before it, whatever the padding."""
IDLE_SAMPLES = 30 * RATE
"""Audio with no speech found in it is kept this long, for a caller who commits it anyway."""
SETTLING = ((8 * RATE, 0.35), (20 * RATE, 0))
"""A piece so long is final at a pause of so many seconds, so it is not heard again and again."""
LONGEST_PIECE = 28 * RATE
SEARCHED_FRAMES = 250
"""With no pause, a piece ends at the quietest of its last frames."""
CONTEXT_SAMPLES = 4 * RATE
"""A piece is not shortened to less."""
LONG_PAUSE_SECONDS = 0.6
"""All words before such a pause are given, though the turn goes on."""
SHORTEST_COMMIT_SECONDS = 0.1
BACKLOG = 8
"""Pieces that may wait for the recognizer before the audio does."""


@dataclass(frozen=True)
class TurnStart:
    item_id: str
    at: float


@dataclass
class _Pause:
    """What was started at a pause, in case the turn ends there."""

    at: int
    hearing: asyncio.Task[Transcript] | None = None
    chance: asyncio.Task[float] | None = None
    effort: Effort = field(default_factory=Effort)
    wait: float | None = None
    is_given: bool = False


class TurnBuffer:
    def __init__(
        self,
        recognizer: LiveRecognizer,
        start: Start,
        on_words: Callable[[str, list[Segment]], None],
        max_seconds: float,
    ) -> None:
        """`on_words` gets a turn's id and its new words, once all earlier turns are finished."""
        self._recognizer = recognizer
        self._start_task = start
        self._on_words = on_words
        self._limit = round(max_seconds * RATE)
        self._detector = TurnDetector()
        self._tape = Tape()
        self._partials = Partials(recognizer, start, self._offer)
        self._previous: Turn | None = None
        self._turn = Turn()
        self._first = 0  # Of the turn. Its settled pieces are off the tape.
        self._speech_from: int | None = None
        self._is_announced = False
        self._pause: _Pause | None = None
        self._past_pauses: list[_Pause] = []

    @property
    def is_in_turn(self) -> bool:
        """Whether speech has been announced."""
        return self._is_announced

    @property
    def is_quiet(self) -> bool:
        return self._detector.is_silent and not self.is_in_turn

    @property
    def seconds(self) -> float:
        """Of the whole stream."""
        return self._tape.end / RATE

    def require_room(self, samples: int) -> None:
        if self._tape.end + samples - (self._speech_from or self._tape.end) > self._limit:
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
        self._tape.add(samples)
        for change, at in self._detector.push(samples, (rules or TurnRules()).threshold):
            if change == "start":
                self._begin(at, rules)
            elif change == "pause":
                self._hear_early(at, rules)
            elif change == "resume":
                self._resume()
            if rules and self._detector.is_in_turn and not self._is_announced:
                self._is_announced = True
                padded = (self._speech_from or at) - round(rules.padding_seconds * RATE)
                yield TurnStart(self._turn.id, max(self._first, padded) / RATE)
            if rules and self._detector.is_pausing and await self._has_ended(rules):
                yield self._end_at_pause(max(at, self._tape.first))
        if rules and self.is_in_turn and self._tape.end - self._first >= self._limit:
            yield self.commit()  # The speech goes on in a turn of its own.
        elif rules and not self.is_in_turn and not self._turn.pieces:
            self._drop_until(self._tape.end - min(IDLE_SAMPLES, self._limit))
        else:
            if not (rules and self._pause):
                self._bound_piece()
            self._listen()
            if len(unheard := [each for each in self._turn.pieces if not each.done()]) > BACKLOG:
                await asyncio.wait(unheard[:1])

    def add(self, samples: Samples) -> None:
        """The last of the audio before `commit` or `clear`."""
        self._tape.add(samples)
        for _ in self._detector.push(samples, TurnRules().threshold):
            pass

    def commit(self) -> Turn:
        held, pause = self._tape.end - self._first, self._pause
        if held < SHORTEST_COMMIT_SECONDS * RATE and not self.is_in_turn:
            raise InvalidRequestError(
                f"The buffer holds {held * 1000 // RATE} ms of audio; at least 100 ms is needed.",
                code="input_audio_buffer_commit_empty",
            )
        audio = self._tape.samples(self._tape.first, self._tape.end)
        if pause and pause.hearing:
            self._partials.stop(but=pause.hearing)
            work = self._checked(pause.hearing, audio, pause.at - self._tape.first)
        else:
            work = self._recognizer.hear(audio)
        return self._end(self._start_task(work), self._tape.end, self._tape.end)

    def commit_silence(self) -> Turn:
        """A turn of what has been silent, less its end, which may be the soft start of speech."""
        end = max(self._tape.first, self._tape.end - LEAST_LEAD)
        return self._end(self._hear(end), end, end)

    def clear(self) -> None:
        for piece in self._turn.pieces:
            piece.cancel()
        self._reset(self._tape.end)

    def _begin(self, at: int, rules: TurnRules | None) -> None:
        if self._speech_from:
            return
        self._speech_from = max(at, 1)
        if rules and not self._turn.pieces:
            self._drop_until(at - max(LEAST_LEAD, round(rules.padding_seconds * RATE)))
        elif at - self._tape.first > 4 * LEAST_LEAD:  # It may hold speech too soft for us.
            self._settle(self._hear(at - LEAST_LEAD), at - LEAST_LEAD)

    def _hear_early(self, at: int, rules: TurnRules | None) -> None:
        pause = self._pause = _Pause(max(at, self._tape.first))
        self._partials.give_way(may_be_ending=True)
        if model := rules and rules.endings and rules.endings.model:
            recent = self._tape.samples(at - model.heard_samples, at)
            pause.chance = self._start_task(model.finished(recent))
        if rules or self._recognizer.spare() >= 0:  # With no rules, no commit may be near.
            pause.hearing = self._hear(pause.at, pause.effort)
            self._partials.follow(pause.hearing, pause.at, "pause")

    def _resume(self) -> None:
        pause, self._pause = self._pause, None
        if pause is None:
            return
        if pause.chance:
            pause.chance.cancel()
        length, seconds = pause.at - self._tape.first, self._detector.pause_seconds
        if any(length >= least and seconds >= silence for least, silence in SETTLING):
            self._settle(pause.hearing or self._hear(pause.at), pause.at)
        elif self._gives_partials:
            pause.effort.is_quick = True  # It is now only one more partial hearing.
            self._past_pauses.append(pause)
        else:
            self._partials.stop()

    async def _has_ended(self, rules: TurnRules) -> bool:
        pause, seconds = self._pause, self._detector.pause_seconds
        if seconds < rules.silence_seconds:
            return False
        if not (pause and pause.chance and pause.hearing and rules.endings):
            return True
        if pause.wait is None:
            await asyncio.wait([pause.chance, pause.hearing])
            heard = pause.hearing.result() if has_succeeded(pause.hearing) else Transcript()
            pause.wait = rules.endings.wait(pause.chance.result(), heard)
        return seconds >= pause.wait

    def _end_at_pause(self, at: int) -> Turn:
        if (pause := self._pause) and pause.hearing:
            self._partials.stop(but=pause.hearing)
            # What the recognizer has not heard may hold the soft start of the next turn.
            return self._end(pause.hearing, at, pause.at)
        return self._end(self._hear(at), at, at)

    def _end(self, last: asyncio.Task[Transcript], stopped_at: int, next_first: int) -> Turn:
        turn = self._previous = self._turn
        turn.pieces.append(last)
        turn.stopped_at = stopped_at / RATE if self.is_in_turn else None
        self._reset(next_first)
        return turn

    def _reset(self, first: int) -> None:
        self._partials.stop()
        self._detector.forget_turn()
        self._turn, self._pause, self._is_announced = Turn(), None, False
        self._speech_from, self._first, self._past_pauses = None, first, []
        self._tape.drop_until(first)

    def _drop_until(self, place: int) -> None:
        self._tape.drop_until(place)
        self._first = self._tape.first

    def _bound_piece(self) -> None:
        if self._tape.end - self._tape.first < LONGEST_PIECE:
            return
        if self._pause:
            self._resume()
        if self._tape.end - self._tape.first >= LONGEST_PIECE:
            cut = self._tape.quietest(self._tape.end - SEARCHED_FRAMES * FRAME, SEARCHED_FRAMES)
            self._settle(self._hear(cut), cut)

    def _settle(self, hearing: asyncio.Task[Transcript], end: int) -> None:
        self._partials.stop(but=hearing)
        self._turn.pieces.append(hearing)
        self._past_pauses = []
        self._tape.drop_until(end)

    def _hear(self, end: int, effort: Effort | None = None) -> asyncio.Task[Transcript]:
        samples = self._tape.samples(self._tape.first, end)
        return self._start_task(self._recognizer.hear(samples, given=effort))

    async def _checked(
        self, early: asyncio.Task[Transcript], audio: Samples, heard: int
    ) -> Transcript:
        """The early hearing, unless speech has come since, too late or too soft to be detected."""
        rest = await self._recognizer.hear(audio[heard:])
        if rest.segments:
            early.cancel()
            return await self._recognizer.hear(audio)
        transcript = await early
        transcript.duration += rest.duration
        return transcript

    @property
    def _gives_partials(self) -> bool:
        is_next = self._previous is None or self._previous.is_finished
        return self._recognizer.gives_partials and is_next

    def _listen(self) -> None:
        pause, tape = self._pause, self._tape
        if not pause:
            self._partials.give_way(may_be_ending=self._detector.is_silent)
        if not self._gives_partials:
            return
        self._give(self._turn.catch_up())
        if self._turn.pieces:
            return
        if pause and pause.hearing and has_succeeded(pause.hearing) and not pause.is_given:
            if self._detector.pause_seconds >= LONG_PAUSE_SECONDS:
                pause.is_given = True
                self._offer(pause.hearing.result(), "long pause")
        elif self._detector.is_speaking and self._partials.is_due(tape.first, tape.end):
            self._shorten()
            self._partials.hear(tape.samples(tape.first, tape.end), tape.end)

    def _shorten(self) -> None:
        """Audio whose words are given only slows each hearing down, the last one too."""
        for pause in reversed(self._past_pauses):
            if self._tape.end - pause.at < CONTEXT_SAMPLES or not pause.hearing:
                continue
            if has_succeeded(pause.hearing) and self._turn.shorten(pause.hearing.result()):
                self._tape.drop_until(pause.at)
                self._past_pauses = []  # Their hearings start too early.
                return

    def _offer(self, heard: Transcript, ending: Ending) -> None:
        if self._gives_partials:
            self._give(self._turn.catch_up() + self._turn.offer(heard, ending))

    def _give(self, segments: list[Segment]) -> None:
        if segments:
            self._recognizer.expect(self._turn.transcript)
            self._on_words(self._turn.id, segments)
