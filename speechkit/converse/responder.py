"""One response: the chat model's reply, as text or speech, and its tool calls."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial

from speechkit.audio.fade import Joiner
from speechkit.converse.history import History, Item, Phrase, new_id
from speechkit.converse.response import Observer, Response
from speechkit.converse.voicing import Voicing
from speechkit.core.chat import ChatEnd, ChatMessage, ToolCall
from speechkit.core.protocols import ChatModel
from speechkit.core.speech import Samples, SpeechOptions
from speechkit.speak.result import SpeechReport, audio_only
from speechkit.speak.speaker import Speaker
from speechkit.text.length import SLOW_CHARACTERS_PER_SECOND, spoken_length

CHUNK_SECONDS = 0.1
"""Audio leaves in pieces this long, so that an interruption can fall between any two."""


class Responder:
    def __init__(
        self, response: Response, history: History, observer: Observer, max_characters: int
    ) -> None:
        self.response = response
        self._history = history
        self._observer = observer
        self._max_characters = max_characters
        self._message: Item | None = None
        self._lost_words = False
        self._after: Item | None = None
        self.has_calls = False

    async def run(
        self,
        chat: ChatModel,
        messages: Sequence[ChatMessage],
        voice: tuple[Speaker, SpeechOptions] | None,
    ) -> None:
        self._after = next(reversed(self._history.items), None)
        reply = self._bounded(chat.reply(messages, self.response.options.chat))
        await (self._write(reply) if voice is None else self._speak(reply, *voice))

    def finish(self, cancelled: str | None = None, error: Exception | None = None) -> None:
        """Close the response in one step, so that nothing of it can follow."""
        response, end = self.response, self.response.end
        if cancelled or error or end is None:
            response.status = "cancelled" if cancelled else "failed"
            response.reason, response.error = cancelled, error
        elif end.finish_reason != "stop" or self._lost_words:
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

    async def _bounded(
        self, reply: AsyncGenerator[str | ChatEnd, None]
    ) -> AsyncGenerator[str | ChatEnd, None]:
        written = 0
        async with aclosing(reply):
            async for piece in reply:
                if isinstance(piece, str):
                    piece = piece if written else piece.lstrip()
                    if (written := written + len(piece)) > self._max_characters:
                        break
                else:
                    self.has_calls = bool(piece.calls)
                if piece:
                    yield piece
        if written > self._max_characters:
            self.response.warnings.append(
                f"The reply was cut at {self._max_characters:,} characters "
                "(SPEECHKIT_MAX_TEXT_CHARACTERS)."
            )
            yield ChatEnd(finish_reason="length")

    async def _write(self, reply: AsyncGenerator[str | ChatEnd, None]) -> None:
        async with aclosing(reply):
            async for piece in reply:
                if isinstance(piece, ChatEnd):
                    self.response.end = piece
                else:
                    await self._observer.caught_up()
                    self._add_text(piece, is_audio=False)

    async def _speak(
        self, reply: AsyncGenerator[str | ChatEnd, None], speaker: Speaker, options: SpeechOptions
    ) -> None:
        rate = speaker.synthesizer.sample_rate
        joiner = Joiner(rate)
        voicing = Voicing(partial(self._phrase_audio, speaker, options))
        async with aclosing(voicing.run(reply)) as pieces:
            async for piece in pieces:
                if isinstance(piece, ChatEnd):
                    self.response.end = piece
                elif isinstance(piece, str):
                    item = self._add_text(piece, is_audio=True)
                    # Until its true end is known, a slow pace errs towards words not heard.
                    guess = spoken_length(piece) / SLOW_CHARACTERS_PER_SECOND / options.speed
                    phrase = Phrase(piece, item.audio_seconds, item.audio_seconds + guess)
                    item.phrases.append(phrase)
                elif piece is None:
                    await self._add_audio(item, joiner.end_part(), rate)
                    phrase.end = item.audio_seconds
                else:
                    await self._add_audio(item, joiner.push(piece, join_follows=True), rate)

    async def _phrase_audio(
        self, speaker: Speaker, options: SpeechOptions, text: str
    ) -> AsyncGenerator[Samples, None]:
        report, warnings = SpeechReport(), self.response.warnings
        async with aclosing(audio_only(speaker.stream(text, options, report, live=True))) as chunks:
            async for chunk in chunks:
                yield chunk
        warnings += [warning for warning in report.warnings if warning not in warnings]
        self._lost_words |= report.lost_words

    def _add_text(self, text: str, is_audio: bool) -> Item:
        if self._message is None:
            self._message = Item("assistant", is_audio=is_audio, status="in_progress")
            self._open(self._message)
        self._message.text += text
        self._observer.wrote(self.response, self._message, text)
        return self._message

    async def _add_audio(self, item: Item, samples: Samples, rate: int) -> None:
        step = round(CHUNK_SECONDS * rate)
        for first in range(0, len(samples), step):
            await self._observer.caught_up()
            item.audio_seconds += len(chunk := samples[first : first + step]) / rate
            self._observer.spoke(self.response, item, chunk, rate)

    def _call(self, call: ToolCall) -> None:
        # Some servers number their calls from zero in every reply.
        call_id = new_id("call") if self._history.has("call", call.id) else call.id
        self._open(item := Item("call", status="in_progress", call_id=call_id, name=call.name))
        item.text, item.status = call.arguments, "completed"
        self._observer.wrote(self.response, item, item.text)
        self._close(item)

    def _open(self, item: Item) -> None:
        self.response.output.append(item)
        if self.response.options.joins_history:
            # Ahead of what was said since, which the model has yet to see and to answer.
            after, self._after = self._after, item
            self._history.add(item, after.id if after and after in self._history.items else None)
        self._observer.output_started(self.response, item)
        if self.response.options.joins_history:
            self._observer.item_added(item, self._history.before(item))

    def _close(self, item: Item) -> None:
        self._observer.output_done(self.response, item)
        if self.response.options.joins_history:
            self._observer.item_done(item, self._history.before(item))
