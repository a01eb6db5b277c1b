"""One response: the chat model's reply, as text or speech, and its tool calls."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

import numpy as np

from speechkit.converse.history import ConversationItem, History, SpokenPhrase
from speechkit.converse.response import Observer, Response
from speechkit.converse.turn_trace import TurnTrace
from speechkit.core.chat import ChatEnd, ChatMessage, ToolCall
from speechkit.core.errors import ChatError, EngineError
from speechkit.core.ids import new_id
from speechkit.core.options import SpeechOptions
from speechkit.core.protocols import ChatModel
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.tracing import span
from speechkit.speak.mode import CONVERSATION
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Mark, from_deltas
from speechkit.speak.task import SpeechTask
from speechkit.text.length import SLOW_CHARACTERS_PER_SECOND, spoken_length

CHUNK_SECONDS = 0.1
"""Audio leaves in pieces this long, so that an interruption can fall between any two."""
NO_ANSWER = "The chat model gave an empty answer."
THINKING_COUNTS = " It ran out of tokens, and its thinking counts towards max_output_tokens."


class Responder:
    def __init__(
        self,
        response: Response,
        history: History,
        observer: Observer,
        settings: Settings,
        trace: TurnTrace,
        speech: SpeechTask,
    ) -> None:
        self.response = response
        self.trace = trace
        self._history = history
        self._observer = observer
        self._max_characters = settings.max_text_characters
        self._speech = speech
        self._message: ConversationItem | None = None
        self._report = SpeechReport()
        self._after: ConversationItem | None = None

    @property
    def has_calls(self) -> bool:
        return bool(self.response.end and self.response.end.calls)

    async def run(
        self, chat: ChatModel, messages: Sequence[ChatMessage], speech: SpeechOptions | None
    ) -> None:
        await self._give(self._reply(chat, messages), speech)
        end = self.response.end
        if self._message is None and end and not end.calls:
            # A model may rightly have nothing to add to a tool's result.
            if end.finish_reason == "stop" and messages[-1].role != "tool":
                raise ChatError(NO_ANSWER, code="chat_empty")
            hint = THINKING_COUNTS if end.finish_reason == "length" else ""
            self.response.warnings.append(NO_ANSWER + hint)

    async def recite(self, text: str, speech: SpeechOptions | None) -> None:
        async def whole() -> AsyncGenerator[str, None]:
            yield text

        await self._give(whole(), speech)
        if speech is not None and not (self._message and self._message.audio_seconds):
            # A text may be only an emoji, and clients take a response with no audio for a failure.
            silence = np.zeros(round(CHUNK_SECONDS * OUTPUT_RATE), np.float32)
            await self._add_audio(self._message or self._add_text("", True), silence, OUTPUT_RATE)
        self.response.end = ChatEnd()

    def finish(self, cancelled: str | None = None, error: Exception | None = None) -> None:
        """Close the response in one step, so that nothing of it can follow."""
        response, end = self.response, self.response.end
        response.warnings += [*(end.warnings if end else ()), *self._report.warnings]
        if cancelled or error or end is None:
            response.status = "cancelled" if cancelled else "failed"
            response.reason, response.error = cancelled, error
        elif self._report.lost_words:  # Clients take "incomplete" for a limit that they set.
            response.status = "failed"
            response.error = EngineError("Part of the text was not spoken.")
        elif end.finish_reason != "stop":
            is_filtered = end.finish_reason == "content_filter"
            response.status = "incomplete"
            response.reason = "content_filter" if is_filtered else "max_output_tokens"
        else:
            response.status = "completed"
        if message := self._message:
            message.status = "completed" if response.status == "completed" else "incomplete"
            if message.is_audio and (cancelled or error):
                message.keep_until(message.audio_seconds)
            self._close(message)
        for call in end.calls if end and not (cancelled or error) else ():
            self._call(call)
        self._observer.response_done(response)
        self.trace.reach("done")
        self.trace.span.set(status=response.status)
        self.trace.release()

    async def _reply(
        self, chat: ChatModel, messages: Sequence[ChatMessage]
    ) -> AsyncGenerator[str, None]:
        written = 0
        with span("chat", self.trace.span, "CLIENT") as traced:
            async with aclosing(chat.reply(messages, self.response.options.chat)) as reply:
                async for piece in reply:
                    self.trace.reach("first_token")
                    if isinstance(piece, ChatEnd):
                        traced.set(prompt_tokens=piece.prompt_tokens, tokens=piece.generated_tokens)
                        self.response.end = piece
                        continue
                    piece = piece if written else piece.lstrip()
                    if (written := written + len(piece)) > self._max_characters:
                        self.response.warnings.append(
                            f"The reply was cut at {self._max_characters:,} characters "
                            "(SPEECHKIT_MAX_TEXT_CHARACTERS)."
                        )
                        self.response.end = ChatEnd(finish_reason="length")
                        return
                    if piece:
                        yield piece

    async def _give(self, reply: AsyncGenerator[str, None], speech: SpeechOptions | None) -> None:
        self._after = next(reversed(self._history.items), None)
        await (self._write(reply) if speech is None else self._speak(reply, speech))

    async def _write(self, reply: AsyncGenerator[str, None]) -> None:
        async with aclosing(reply):
            async for piece in reply:
                await self._observer.caught_up()
                self._add_text(piece, is_audio=False)

    async def _speak(self, reply: AsyncGenerator[str, None], options: SpeechOptions) -> None:
        script = from_deltas(reply, options, self._speech.early_start())
        async with aclosing(self._speech.stream(script, self._report, CONVERSATION)) as pieces:
            async for piece in pieces:
                match piece:
                    case Mark(str() as text):
                        item = self._add_text(text, is_audio=True)
                        # Until its true end is known, a slow pace errs towards words not heard.
                        guess = spoken_length(text) / SLOW_CHARACTERS_PER_SECOND / options.speed
                        phrase = SpokenPhrase(text, item.audio_seconds, item.audio_seconds + guess)
                        item.phrases.append(phrase)
                    case Mark():
                        phrase.end = item.audio_seconds
                    case np.ndarray():
                        await self._add_audio(item, piece, self._report.sample_rate)

    def _add_text(self, text: str, is_audio: bool) -> ConversationItem:
        if self._message is None:
            self._message = ConversationItem("assistant", is_audio=is_audio, status="in_progress")
            self._open(self._message)
        self._message.text += text
        self._observer.wrote(self.response, self._message, text)
        return self._message

    async def _add_audio(self, item: ConversationItem, samples: Samples, rate: int) -> None:
        self.trace.reach("first_audio")
        step = round(CHUNK_SECONDS * rate)
        for first in range(0, len(samples), step):
            await self._observer.caught_up()
            item.audio_seconds += len(chunk := samples[first : first + step]) / rate
            self._observer.spoke(self.response, item, chunk, rate)

    def _call(self, call: ToolCall) -> None:
        # Some servers number their calls from zero in every reply.
        call_id = new_id("call") if self._history.has("call", call.id) else call.id
        self._open(
            item := ConversationItem("call", status="in_progress", call_id=call_id, name=call.name)
        )
        item.text, item.status, item.extra_content = call.arguments, "completed", call.extra_content
        self._observer.wrote(self.response, item, item.text)
        self._close(item)

    def _open(self, item: ConversationItem) -> None:
        self.response.output.append(item)
        if self.response.options.joins_history:
            # Ahead of what was said since, which the model has yet to see and to answer.
            after, self._after = self._after, item
            self._history.add(item, after.id if after and after in self._history.items else None)
        self._observer.output_started(self.response, item)
        if self.response.options.joins_history:
            self._observer.item_added(item, self._history.before(item))

    def _close(self, item: ConversationItem) -> None:
        self._observer.output_done(self.response, item)
        if self.response.options.joins_history:
            self._observer.item_done(item, self._history.before(item))
