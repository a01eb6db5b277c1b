"""The caller's connection as a back end sees it: events in, and a queue of events out."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import orjson

from speechkit.core.errors import InvalidRequestError
from speechkit.core.ids import new_id
from speechkit.server.error_replies import openai_error
from speechkit.server.http_metrics import Metrics
from speechkit.wire.fields import Json
from speechkit.wire.json_reader import check_json_size, parse
from speechkit.wire.realtime.beta import to_beta
from speechkit.wire.realtime.session import Session

MAX_SETTINGS_CHARACTERS = 2**20
"""The size of an event that carries no audio."""
MAX_QUEUED_EVENTS = 32
AUDIO_EVENTS = ("input_audio_buffer.append", "conversation.item.create")


class RealtimeConnection:
    def __init__(
        self,
        receive: Callable[[], Awaitable[str | bytes]],
        send: Callable[[str], Awaitable[None]],
        is_beta: bool,
        metrics: Metrics,
    ) -> None:
        """`receive` and `send` raise ConnectionError once the caller has gone."""
        self.receive = receive
        self._send = send
        self._is_beta = is_beta
        self._metrics = metrics
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._session_id = new_id("sess")

    def emit(self, type: str, **fields: Any) -> None:
        event: Json | None = {"type": type, "event_id": new_id("event"), **fields}
        if event and (self._is_beta or type.startswith("transcription_session.")):
            event = to_beta(event | {"type": type.removeprefix("transcription_")})
        if event:
            self._outbox.put_nowait(orjson.dumps(event).decode())

    def emit_session(
        self, type: str, session: Session, capabilities: Json, warnings: Sequence[str] = ()
    ) -> None:
        body = session.described(self._session_id) | {"capabilities": capabilities}
        self.emit(type, session=body, warnings=[*warnings, *session.warnings()])

    def emit_error(self, error: Exception, event_id: object = None) -> None:
        event_id = event_id if isinstance(event_id, str) else None
        self.emit("error", error=self.error_json(error) | {"event_id": event_id})

    def error_json(self, error: Exception) -> Json:
        self._metrics.failed(error)
        body: Json = openai_error(error)["error"]
        if isinstance(error, InvalidRequestError):
            body["type"] = "invalid_request_error"
        return body

    async def caught_up(self) -> None:
        """Whatever emits without end waits here, which bounds the queue."""
        await self._outbox.join()

    async def has_room(self) -> None:
        """Wait only if the queue is full, since the reader must keep up with the microphone."""
        if self._outbox.qsize() > MAX_QUEUED_EVENTS:
            await self.caught_up()

    async def deliver(self) -> None:
        while True:
            await self._send(await self._outbox.get())
            self._outbox.task_done()


async def read_event(message: str | bytes, max_values: int) -> Json:
    def read() -> Any:
        text = message if isinstance(message, str) else message.decode("latin-1")
        check_json_size(text, max_values)
        # Unlike json, orjson refuses NaN and lone surrogates, which could not be sent on.
        return orjson.loads(message)

    if isinstance(message, bytes) and not message.lstrip().startswith(b"{"):
        raise InvalidRequestError(
            "Send events as JSON, and audio as base64 in input_audio_buffer.append.",
            code="invalid_json",
        )
    try:
        event = await parse(len(message), read)
        if isinstance(event, dict) and event.get("type") not in AUDIO_EVENTS:
            require_sendable(event, len(message))
    except json.JSONDecodeError as error:
        raise InvalidRequestError(
            f"The event is not valid JSON: {error}", code="invalid_json"
        ) from None
    if not isinstance(event, dict):
        raise InvalidRequestError("An event must be a JSON object.", code="invalid_event")
    return event


def require_sendable(event: object, size: int) -> None:
    """Refuse settings that could not be sent back to the caller, or on to the chat server."""
    try:
        orjson.dumps({"echoed": {"as": event}})
    except orjson.JSONEncodeError:
        raise InvalidRequestError(
            "The JSON is nested too deeply, or is not valid Unicode.", code="invalid_json"
        ) from None
    if size > MAX_SETTINGS_CHARACTERS:
        raise InvalidRequestError(
            f"An event without audio may be {MAX_SETTINGS_CHARACTERS:,} characters.",
            code="limit_exceeded",
        )
