"""Takes turns: listens all the time, answers when the caller has finished, and allows barge-in."""

import asyncio
from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any, TypeVar

from speechkit.converse.history import ConversationItem, History, chat_messages, understood_text
from speechkit.converse.responder import Responder
from speechkit.converse.response import Observer, Response, ResponseOptions
from speechkit.converse.turn_trace import TurnTrace
from speechkit.core.errors import InvalidRequestError, LimitError, UnsupportedError
from speechkit.core.protocols import ChatModel
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.tasks import Tasks
from speechkit.core.tracing import current_span
from speechkit.core.transcript import RECOGNITION_RATE, Transcript
from speechkit.speak.task import SpeechTask
from speechkit.text.validation import check_text_length
from speechkit.text.words import join_texts
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.turn import Turn
from speechkit.transcribe.live.turn_buffer import TurnBuffer, TurnStart
from speechkit.transcribe.live.turn_detector import TurnRules
from speechkit.transcribe.unreliable import unreliable_warning

T = TypeVar("T")

BLOCK_SAMPLES = RECOGNITION_RATE // 2
"""A long recording is taken in steps, between which other work gets the loop."""
MAX_WAITING_TURNS = 4
TRUNCATION_SLACK_SECONDS = 0.1
NO_CHAT_MODEL = (
    "A response needs a chat model: set SPEECHKIT_CHAT_URL to an OpenAI-compatible server. "
    "Transcription works without one."
)


class Conversation:
    """`rules`, `defaults` and the options of `recognizer` may be changed at any time."""

    def __init__(
        self,
        recognizer: LiveRecognizer,
        speech: SpeechTask,
        chat: ChatModel | None,
        observer: Observer,
        settings: Settings,
    ) -> None:
        self.rules: TurnRules | None = TurnRules()
        self.recognizer = recognizer
        self.defaults = ResponseOptions()
        self.history = History(settings.max_history_characters)
        self._speech = speech
        self._chat = chat
        self._observer = observer
        self._settings = settings
        self._tasks = Tasks()
        self._turns = TurnBuffer(
            recognizer, self._start_decoding, observer.heard, settings.max_turn_seconds
        )
        self._waiting: list[asyncio.Task[Exception | None]] = []
        self._active: tuple[Responder, asyncio.Task[None]] | None = None
        self._owes_response = False
        self._unreported: str | None = None  # Why the chat model lacks some of the latest words.
        self._idle_since = 0.0  # In the caller's audio. An answer that is playing puts it ahead.
        self._span = current_span()
        self._open_trace: TurnTrace | None = None
        self._unanswered: TurnTrace | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._active or self._waiting)

    async def hear(self, samples: Samples) -> None:
        """Take the caller's next audio, at RECOGNITION_RATE."""
        if self.rules is None:
            self._turns.require_room(len(samples))
        for first in range(0, len(samples), BLOCK_SAMPLES):
            async for found in self._turns.push(samples[first : first + BLOCK_SAMPLES], self.rules):
                if isinstance(found, TurnStart):
                    self._barge_in(found)
                else:
                    self._take_turn(found, responds=bool(self.rules and self.rules.responds))
            self._check_idle()
            await self._apply_backpressure()

    async def commit(self, tail: Samples) -> None:
        """End the turn now. `tail` is the last of its audio, which a resampler had held back."""
        self._turns.add(tail)
        self._take_turn(self._turns.commit(), responds=False)
        await self._apply_backpressure()

    def clear(self, tail: Samples) -> None:
        self._turns.add(tail)
        self._turns.clear()
        if trace := self._take_open_trace():
            trace.release()
        self._respond_if_owed()

    async def add(
        self, item: ConversationItem, after: str | None, audio: Samples | None = None
    ) -> None:
        self.history.check(item, after)
        limit = self._settings.max_turn_seconds
        if audio is not None and len(audio) > limit * RECOGNITION_RATE:
            raise LimitError(
                f"An item's audio may be {limit:g} s (SPEECHKIT_MAX_TURN_SECONDS).", param="item"
            )
        self.history.add(item, after)
        if audio is not None:
            turn = Turn()
            turn.pieces.append(self._start_decoding(self.recognizer.decode(audio)))
            self._await_transcript(item, turn, responds=False)
        self._observer.item_added(item, self.history.before(item))
        if audio is None:
            self._finish_item(item)
        await self._apply_backpressure()

    def delete(self, item_id: str) -> None:
        self._stop_speaking(item := self.history.find(item_id))
        if item in self.history.items:
            self.history.items.remove(item)
            self._observer.item_deleted(item)

    def truncate(self, item_id: str, seconds: float) -> None:
        """The caller heard only this much of an answer."""
        item = self.history.find(item_id)
        if item.kind != "assistant" or not item.is_audio:
            raise InvalidRequestError("Only the model's audio can be truncated.", param="item_id")
        if seconds > item.audio_seconds + TRUNCATION_SLACK_SECONDS:
            raise InvalidRequestError(
                f"audio_end_ms is past the item's {item.audio_seconds * 1000:.0f} ms of audio.",
                param="audio_end_ms",
            )
        self._stop_speaking(item)
        item.keep_until(min(seconds, item.audio_seconds))
        self._idle_since = self._turns.seconds

    def respond(self, options: ResponseOptions) -> Response:
        if options.recital is not None:
            check_text_length(len(options.recital), self._settings, "max_text_characters")
        elif self._chat is None:
            raise UnsupportedError(NO_CHAT_MODEL)
        if self._active:
            raise InvalidRequestError(
                f"Response {self._active[0].response.id} is still in progress.",
                code="conversation_already_has_active_response",
            )
        self._owes_response &= not options.joins_history
        trace, self._unanswered = self._unanswered or TurnTrace(self._span), None
        responder = Responder(
            Response(options), self.history, self._observer, self._settings, trace, self._speech
        )
        self._observer.response_started(responder.response)
        work = self._respond(responder, list(self._waiting))
        self._active = responder, self._tasks.start(work)
        return responder.response

    def cancel(self, response_id: str | None = None) -> None:
        if not self._active or response_id not in (None, self._active[0].response.id):
            raise InvalidRequestError(
                "Cancellation failed: no such response is in progress.",  # LiveKit knows it so.
                code="response_cancel_not_active",
            )
        self._active[1].cancel()
        self._end_response(cancelled="client_cancelled")

    async def close(self) -> None:
        self._turns.clear()
        await self._tasks.close()
        for trace in (self._open_trace, self._unanswered, self._active and self._active[0].trace):
            if trace:
                trace.release()
        if self._chat is not None:
            await self._chat.aclose()

    async def _apply_backpressure(self) -> None:
        await asyncio.sleep(0)
        while len(self._waiting) > MAX_WAITING_TURNS:
            await asyncio.wait(self._waiting[:1])

    def _check_idle(self) -> None:
        now, rules = self._turns.seconds, self.rules
        if not (rules and rules.idle_seconds) or self.is_busy or self._turns.is_in_turn:
            self._idle_since = max(self._idle_since, now)
        elif now - self._idle_since >= rules.idle_seconds and self._turns.is_quiet:
            turn = self._turns.commit_silence()
            self._observer.timed_out(turn.id, self._idle_since, now)
            self._take_turn(turn, rules.responds)
            self._owes_response |= rules.responds
            self._idle_since = now

    def _barge_in(self, start: TurnStart) -> None:
        self._idle_since = self._turns.seconds
        self._open_trace = self._open_trace or TurnTrace(self._span)
        self._observer.speech_started(start.item_id, start.at)
        if self._active and self.rules and self.rules.interrupts:
            responder, task = self._active
            if responder.response.options.joins_history:
                # If this was only a cough, an answer that had not begun is still wanted, and so
                # is a tool call that had not gone out.
                has_begun = any(item.audio_seconds for item in responder.response.output)
                self._owes_response |= self.rules.responds and (
                    responder.has_calls or not has_begun
                )
                task.cancel()
                self._end_response(cancelled="turn_detected")

    def _stop_speaking(self, item: ConversationItem) -> None:
        if self._active and item in self._active[0].response.output:
            self.cancel()

    def _take_turn(self, turn: Turn, responds: bool) -> None:
        if turn.stopped_at is not None:
            self._observer.speech_stopped(turn.id, turn.stopped_at)
        self.history.add(item := ConversationItem("user", id=turn.id, is_audio=True))
        self._await_transcript(item, turn, responds)
        self._observer.committed(item, self.history.before(item))
        self._observer.item_added(item, self.history.before(item))

    def _start_decoding(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        trace = self._open_trace = self._open_trace or TurnTrace(self._span)
        context = copy_context()
        context.run(trace.span.adopt)
        return context.run(self._tasks.start, work)

    def _take_open_trace(self) -> TurnTrace | None:
        trace, self._open_trace = self._open_trace, None
        return trace

    def _await_transcript(self, item: ConversationItem, turn: Turn, responds: bool) -> None:
        item.status = "in_progress"
        if self._unanswered:
            self._unanswered.release()
        trace = self._unanswered = self._take_open_trace() or TurnTrace(self._span)
        trace.begin_wait()
        trace.hold()
        task = self._tasks.start(self._finish_turn(item, turn, responds, self._waiting[:], trace))
        task.add_done_callback(lambda _: trace.release())
        task.add_done_callback(lambda _: self.recognizer.conclude(turn.transcript))
        self._waiting.append(task)

    async def _finish_turn(
        self,
        item: ConversationItem,
        turn: Turn,
        responds: bool,
        earlier: list[asyncio.Task[Exception | None]],
        trace: TurnTrace,
    ) -> Exception | None:
        """Put a turn's words into its item, in the order of the turns. Gives any failure."""
        await asyncio.wait([*turn.pieces, *earlier])
        trace.span.adopt()
        trace.reach("transcript")
        outcome: Transcript | Exception
        try:
            self._observer.heard(item.id, turn.finish())
        except Exception as error:
            outcome, item.status = error, "incomplete"
        else:
            outcome = turn.transcript
            if lost := [each for each in outcome.segments if each.is_unreliable]:
                item.understood = join_texts([item.text, understood_text(outcome.segments)])
                self._unreported = unreliable_warning(lost, "the chat model was told only that")
            item.text, item.status = join_texts([item.text, outcome.text]), "completed"
            self._owes_response |= responds and bool(item.text)
        self._observer.transcribed(item, outcome)
        self._finish_item(item)
        del self._waiting[0]
        self._respond_if_owed()
        return outcome if isinstance(outcome, Exception) else None

    def _finish_item(self, item: ConversationItem) -> None:
        if item in self.history.items:
            self._observer.item_done(item, self.history.before(item))
            self._make_room(item)

    def _make_room(self, newest: ConversationItem) -> None:
        for item in self.history.make_room(newest):
            self._observer.item_deleted(item)

    def _respond_if_owed(self) -> None:
        must_wait = self._turns.is_in_turn and self.rules is not None and self.rules.interrupts
        if self._owes_response and not (self.is_busy or must_wait):
            self._owes_response = False
            try:
                self.respond(self.defaults)
            except UnsupportedError as error:
                self._observer.failed(error)

    async def _respond(
        self, responder: Responder, waiting: list[asyncio.Task[Exception | None]]
    ) -> None:
        options = responder.response.options
        responder.trace.span.adopt()
        try:
            speech = await self._speech.resolve_voice(options.speech) if options.speech else None
            for turn in waiting:
                if failure := await asyncio.shield(turn):
                    raise failure  # An answer to words that were not heard would mislead.
            if not self._waiting:
                self._owes_response &= not options.joins_history
            items = self.history.items if options.context is None else options.context
            if options.recital is not None:
                await responder.recite(options.recital, speech)
            elif self._chat is not None:
                responder.response.warnings += filter(None, [self._unreported])
                self._unreported = None
                messages = chat_messages(options.instructions, items)
                await responder.run(self._chat, messages, speech)
        except Exception as error:
            if responder.response.status == "in_progress":
                self._end_response(error=error)
        else:
            self._end_response()

    def _end_response(self, cancelled: str | None = None, error: Exception | None = None) -> None:
        assert self._active is not None
        (responder, _), self._active = self._active, None
        responder.finish(cancelled, error)
        if output := responder.response.output:
            self._make_room(output[-1])
        if playing := 0 if cancelled else sum(item.audio_seconds for item in output):
            self._idle_since = max(self._idle_since, self._turns.seconds) + playing
        if cancelled != "turn_detected":
            self._respond_if_owed()
