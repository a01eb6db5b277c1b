"""An open socket: its messages, and the contexts that they open and close."""

import asyncio
import json
import time
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from speechkit.core.errors import InvalidRequestError, LimitError, SpeechKitError
from speechkit.core.settings import variable
from speechkit.core.tasks import cancel_and_wait
from speechkit.server.elevenlabs.context import SpeechContext
from speechkit.server.error_replies import RefusedError, status_of
from speechkit.server.keys import EXPIRED, EXPIRY_GRACE_SECONDS, Credential
from speechkit.server.service import Service
from speechkit.server.sockets import KEY_FIELDS, error_message
from speechkit.text.clean import require_unicode
from speechkit.wire.elevenlabs.request import SocketQuery
from speechkit.wire.fields import Fields, Json
from speechkit.wire.json_reader import parse_json

MAX_ID_CHARACTERS = 200
MAX_BROKEN_TEXTS = 1000
REST_LOST = "was not spoken, since its start failed. Flush or close the context, and send it all."
UNSPOKEN = "The context was closed before any of it was spoken. To hear it, flush it first."
FAULT_AFTER_SECONDS = 6
"""Pipecat stops speaking for good after three sockets in a row have closed within 5 s."""


class SpeechConnection:
    """With one context, any failure ends the socket. With several, it ends only its own context.

    Pipecat reads no error message, so a fault of the server's also ends the socket, once idle.
    """

    def __init__(
        self, socket: WebSocket, service: Service, query: SocketQuery, is_multi: bool
    ) -> None:
        self._socket = socket
        self._service = service
        self._settings = service.settings
        self._query = query
        self._is_multi = is_multi
        self._tasks: dict[SpeechContext, asyncio.Task[None]] = {}
        self._latest: dict[str | None, SpeechContext] = {}
        self._broken_texts: dict[str | None, None] = {}
        self._credential: Credential = socket.auth
        self._is_closing = False
        self._expired: RefusedError | None = None
        self._fault: Exception | None = None
        self._opened_at = self._active_at = time.monotonic()
        self._ended: asyncio.Future[BaseException | None] = asyncio.Future()

    async def serve(self) -> None:
        """Returns at a normal end or a hang-up. What it raises has ended the socket."""
        reader = asyncio.create_task(self._read())
        reader.add_done_callback(self._note_end)
        try:
            if self._credential.is_token:
                grace = self._credential.seconds_left + EXPIRY_GRACE_SECONDS
                if not (await asyncio.wait([self._ended], timeout=grace))[0]:
                    self._expire()
            error = await self._ended
        finally:
            await cancel_and_wait([reader, *self._tasks.values()])
        if self._fault is not None and error is not self._fault:
            self._service.metrics.failed(self._fault)
        if error is not None and not isinstance(error, ConnectionError):
            raise error

    async def _read(self) -> None:
        while True:
            await self._handle(await self._receive())

    async def _handle(self, data: bytes) -> None:
        id, fields = None, None
        try:
            fields = Fields(await parse_json(data, self._settings, "message"))
            fields.skip(*KEY_FIELDS)
            id = _context_id(fields) if self._is_multi else None
            await self._apply(fields, id)
        except SpeechKitError as error:
            if not self._is_multi or isinstance(error, _StalledError):
                raise
            if fields and fields.is_set("text") and not _ends_text(fields):
                self._note_broken_text(id)
            context = self._latest.get(id) if fields else None
            if context is not None and not context.is_closed:  # Its text now lacks this message.
                await cancel_and_wait([self._tasks[context]])
                await self._finish(context, error)
            else:
                self._service.metrics.failed(error)
                await self._send(error_message(error) | {"contextId": id})

    def _note_broken_text(self, id: str | None) -> None:
        """Refuse the rest of that context's text too, since alone it may say the opposite."""
        self._broken_texts[id] = None
        if len(self._broken_texts) > MAX_BROKEN_TEXTS:
            del self._broken_texts[next(iter(self._broken_texts))]

    async def _receive(self) -> bytes:
        idle = self._query.idle_seconds
        # A context has a clock of its own.
        while (left := idle if self._tasks else self._active_at + idle - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    message = await self._socket.receive()
                if message["type"] == "websocket.disconnect":
                    raise ConnectionError
                self._active_at = time.monotonic()
                return message.get("bytes") or (message.get("text") or "").encode()
        raise self._idleness()

    async def _apply(self, fields: Fields, id: str | None) -> None:
        text, context = fields.text("text"), self._latest.get(id)
        closes_socket = fields.flag("close_socket") or (text == "" and not self._is_multi)
        closes_context = fields.flag("close_context")
        if id in self._broken_texts:
            if _ends_text(fields):
                del self._broken_texts[id]
            if text and text.strip():
                raise InvalidRequestError.about("text", REST_LOST)
        is_open = context is not None and not context.is_closed
        is_under_way = context is not None and is_open and not context.is_flushed
        if text and text.strip() and not is_under_way and self._credential.seconds_left <= 0:
            self._expire()
        if self._expired is not None:
            pass  # What came in time is still spoken, and may still be interrupted.
        elif context is not None and is_open:
            self._write(context, text or "", fields)
        elif (text and not (closes_context and text.isspace())) or fields.is_set("voice_settings"):
            self._write(context := self._open(id, fields), text or "", fields)
        if closes_socket or (closes_context and not self._is_multi):
            if not (self._is_multi or self._is_closing or self._tasks):
                self._open(id, fields)  # So that a final message comes.
            self._close()
        elif closes_context and context is not None:
            brings_words = bool(text and text.strip())
            if (context.is_flushed or brings_words) and not context.is_closed:
                context.close()
            else:
                await self._interrupt(id)

    def _close(self) -> None:
        self._is_closing = True
        for each in self._tasks:
            each.close()
        self._end_if_done()

    def _expire(self) -> None:
        if not self._is_closing:
            self._expired = RefusedError("unauthorized", f"{EXPIRED} Later text was not spoken.")
            self._close()

    async def _interrupt(self, id: str | None) -> None:
        """Stop every context of this id: one that was used again may still have an earlier one."""
        contexts = [each for each in self._tasks if each.id == id]
        await cancel_and_wait([self._tasks[each] for each in contexts])
        for context in contexts:
            if not (context.has_spoken or context.is_flushed):
                context.warn(UNSPOKEN)
            await self._finish(context)

    def _open(self, id: str | None, fields: Fields) -> SpeechContext:
        if self._is_closing:
            raise InvalidRequestError.about("text", "came after the message that ended the stream.")
        if len(self._tasks) >= (limit := self._settings.max_contexts):
            raise LimitError(f"A socket may open {limit} contexts ({variable('max_contexts')}).")
        context = SpeechContext(id, fields, self._query, self._service)
        earlier = self._tasks[self._latest[id]] if id in self._latest else None
        self._latest[id] = context
        self._tasks[context] = task = asyncio.create_task(self._speak(context, earlier))
        task.add_done_callback(self._note_end)
        return context

    def _write(self, context: SpeechContext, text: str, fields: Fields) -> None:
        require_unicode(text, "text")
        queued = len(text) + sum(each.queued_characters for each in self._tasks)
        if queued > (limit := self._settings.max_queued_characters):
            raise LimitError(
                f"Over {limit:,} characters are waiting to be spoken "
                f"({variable('max_queued_characters')}). Send more as the audio comes.",
                param="text",
            )
        context.take(text, fields)

    async def _speak(self, context: SpeechContext, earlier: asyncio.Task[None] | None) -> None:
        if earlier is not None:  # It has the same id, so their audio could not be told apart.
            await asyncio.wait([earlier])
        try:
            await context.speak(self._send)
        except Exception as error:
            if isinstance(error, ConnectionError | _StalledError):
                raise
            if not (context.is_closed or context.is_flushed):
                self._note_broken_text(context.id)
            await self._finish(context, error)
        else:
            await self._finish(context)

    async def _finish(self, context: SpeechContext, error: Exception | None = None) -> None:
        if context not in self._tasks:
            return
        context.close()
        if self._latest.get(context.id) is context:
            del self._latest[context.id]
        if context.has_timed_out:
            context.warn(str(self._idleness()))
        if error is not None and not self._is_multi:
            await self._send(context.message())
            raise error
        if error is not None:
            if self._fault is None and status_of(error) == 500:
                self._fault = error  # It is counted when it ends the socket.
            else:
                self._service.metrics.failed(error)
            await self._send(context.message(**error_message(error)))
        await self._send(context.message(isFinal=True))
        del self._tasks[context]
        if context.has_timed_out and not self._is_multi:
            raise self._idleness()
        self._end_if_done()

    async def _send(self, message: Json) -> None:
        try:
            async with asyncio.timeout(seconds := self._settings.max_idle_seconds):
                await self._socket.send_text(json.dumps(message, separators=(",", ":")))
        except TimeoutError:
            fault = f"The client read nothing for {seconds:g} s ({variable('max_idle_seconds')})."
            raise _StalledError("timeout", fault) from None
        except (WebSocketDisconnect, RuntimeError, OSError) as error:
            raise ConnectionError from error
        self._active_at = time.monotonic()

    def _idleness(self) -> RefusedError:
        return RefusedError(
            "timeout",
            f"No message came for {self._query.idle_seconds:g} s (inactivity_timeout, which "
            f"{variable('max_idle_seconds')} limits).",
        )

    def _end_if_done(self) -> None:
        if self._tasks or self._ended.done():
            return
        wait = self._opened_at + FAULT_AFTER_SECONDS - time.monotonic()
        if self._is_closing or (self._fault and wait <= 0):
            self._ended.set_result(self._fault or self._expired)
        elif self._fault:
            asyncio.get_running_loop().call_later(wait, self._end_if_done)

    def _note_end(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self._ended.done():
            self._ended.set_result(error)


class _StalledError(RefusedError):
    """The client has stopped reading, so no context can go on."""


def _ends_text(fields: Fields) -> bool:
    return fields.is_set("flush") or fields.is_set("close_context")


def _context_id(fields: Fields) -> str | None:
    id = fields.text("context_id") or fields.text("contextId") or None
    if id is not None and len(id) > MAX_ID_CHARACTERS:
        raise LimitError.about("context_id", f"is over {MAX_ID_CHARACTERS} characters.")
    return id
