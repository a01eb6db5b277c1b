"""One session with Nemotron VoiceChat, on a vLLM-Omni 0.30 server."""

import asyncio
import base64
import json
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from speechkit.core.errors import EngineError, LimitError
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.tracing import current_span

INPUT_RATE = 16_000
OUTPUT_RATE = 22_050
FRAME_SAMPLES = 1280
FRAME_SECONDS = FRAME_SAMPLES / INPUT_RATE
FRAME_BYTES = 4 * FRAME_SAMPLES
AUDIO_TIMEOUT_SECONDS = 0.25
"""Audio this late is taken to have stopped. Any sooner, jitter would put gaps into words."""
MAX_CATCH_UP_SECONDS = 1.0
MAX_LATE_FRAMES = 60
KEPT_QUIET_FRAMES = 6
QUIET_PEAK = 0.01
HEARTBEAT_SECONDS = 30
EVENTS_PER_ACK = 16
OPEN_SECONDS = 30
CLOSE_SECONDS = 2
MAX_EVENT_BYTES = 15 * 2**20
ENDINGS = ("session.closed", "session.expired", "session.replaced")


class DuplexLink:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._socket: ClientConnection | None = None
        self._unsent = bytearray()
        self._audio_arrived = asyncio.Event()
        self._acknowledged = self._quiet_frames = 0
        self._late_frames = MAX_LATE_FRAMES  # Audio piles up while the session opens.

    async def open(self, instructions: str, tools: list[dict[str, Any]]) -> None:
        session = {
            "model": self._settings.duplex_model,
            "modalities": ["audio", "text"],
            "instructions": instructions or None,
            "tools": [{k: v for k, v in tool.items() if v is not None} for tool in tools],
            "input_audio_format": "pcm_f32le",
            "sample_rate_hz": INPUT_RATE,
            "output_audio_format": "pcm16",
            "turn_detection": None,
            "extra_body": {"auto_response": True},
        }
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                self._socket = await connect(
                    socket_url(self._settings.duplex_url or ""),
                    additional_headers=current_span().headers(),
                    max_size=MAX_EVENT_BYTES,
                    compression=None,
                    close_timeout=CLOSE_SECONDS,
                )
                await self.send({"type": "session.update", "session": session})
                while (event := await self.receive())["type"] != "session.created":
                    if event["type"] == "error":
                        is_busy = event["error"]["code"] == "resource_exhausted"
                        raise EngineError(
                            "Nemotron VoiceChat refused the session",
                            quoting=event["error"]["message"],
                            code="overloaded" if is_busy else None,
                        )
        except (OSError, WebSocketException) as error:
            raise EngineError(
                f"Nemotron VoiceChat (SPEECHKIT_DUPLEX_URL) cannot be reached: "
                f"{type(error).__name__}."
            ) from None

    def say(self, samples: Samples, is_last: bool = False) -> None:
        """Queue the caller's audio, at INPUT_RATE. The last of it is padded to a whole frame."""
        limit = self._settings.max_turn_seconds
        if len(self._unsent) / 4 + len(samples) > limit * INPUT_RATE:
            raise LimitError(
                f"This audio was not added: the model hears in real time, and {limit:g} s may "
                "wait for it (SPEECHKIT_MAX_TURN_SECONDS).",
                param="audio",
            )
        self._unsent += samples.astype("<f4").tobytes()
        if is_last:
            self._unsent += bytes(-len(self._unsent) % FRAME_BYTES)
        self._audio_arrived.set()

    def drop_unsent(self) -> None:
        self._unsent.clear()

    def check_result(self, output: str) -> None:
        if len(output) > (limit := self._settings.max_history_characters):
            raise LimitError(
                f"A tool's result may be {limit:,} characters (SPEECHKIT_MAX_HISTORY_CHARACTERS).",
                param="item.output",
            )

    async def send_frames(self) -> None:
        """Send a frame every 80 ms, silent or not: the model speaks one for each that it gets."""
        due = heartbeat = time.monotonic()
        while True:
            await asyncio.sleep(due - time.monotonic())
            while len(self._unsent) < FRAME_BYTES and self._audio_arrived.is_set():
                self._audio_arrived.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._audio_arrived.wait(), AUDIO_TIMEOUT_SECONDS)
            frame = self._next_frame()
            await self.send(
                {
                    "type": "input_audio_buffer.append",
                    "audio": base64.b64encode(frame).decode(),
                    "format": "pcm_f32le",
                    "sample_rate_hz": INPUT_RATE,
                }
            )
            due = max(due + FRAME_SECONDS, time.monotonic() - MAX_CATCH_UP_SECONDS)
            if due - heartbeat >= HEARTBEAT_SECONDS:
                heartbeat = due
                await self.send({"type": "session.heartbeat"})

    def _next_frame(self) -> bytes:
        """Audio that comes late would delay all after it, so the time is won back in pauses."""
        while True:
            if len(self._unsent) < FRAME_BYTES:
                self._late_frames = min(self._late_frames + 1, MAX_LATE_FRAMES)
            frame = bytes(self._unsent[:FRAME_BYTES]).ljust(FRAME_BYTES, b"\0")
            del self._unsent[:FRAME_BYTES]
            is_quiet = np.abs(np.frombuffer(frame, "<f4")).max() < QUIET_PEAK
            self._quiet_frames = self._quiet_frames + 1 if is_quiet else 0
            is_behind = self._late_frames and len(self._unsent) >= 2 * FRAME_BYTES
            if not is_behind or self._quiet_frames <= KEPT_QUIET_FRAMES:
                return frame
            self._late_frames -= 1

    async def send(self, event: dict[str, Any]) -> None:
        assert self._socket is not None
        with suppress(WebSocketException):  # `receive` reports it, after the server's last words.
            await self._socket.send(json.dumps(event))

    async def receive(self) -> dict[str, Any]:
        """The next event, with any error in OpenAI's shape. The session's end is raised."""
        assert self._socket is not None
        try:
            event: dict[str, Any] = json.loads(await self._socket.recv())
            kind, number = event["type"], event.get("server_event_seq") or 0
        except WebSocketException:
            raise EngineError("The connection to Nemotron VoiceChat was lost.") from None
        except (ValueError, TypeError, KeyError):
            raise EngineError("Nemotron VoiceChat's server sent something unreadable.") from None
        if kind in ENDINGS:
            raise EngineError(
                "Nemotron VoiceChat ended the session", quoting=f"{event.get('reason', kind)}."
            )
        if number >= self._acknowledged + EVENTS_PER_ACK:  # Or its replay log would overflow.
            self._acknowledged = number
            await self.send({"type": "session.event_ack", "server_event_seq": number})
        if kind == "error":
            given = event.get("error")
            given = given if isinstance(given, dict) else {"message": given, **event, "type": None}
            event["error"] = {key: given.get(key) for key in ("code", "message", "param")} | {
                "type": given.get("type") or "server_error",
                "event_id": given.get("event_id"),
            }
        return event

    async def close(self) -> None:
        """A bare disconnect would hold the model's only slot for 30 s."""
        if self._socket is None:
            return
        with suppress(TimeoutError, EngineError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await self.send({"type": "session.close"})
                while True:  # Until it confirms, so that the next caller finds the slot free.
                    await self.receive()
        await self._socket.close()


def socket_url(url: str) -> str:
    """The socket's URL, with flags without which the model refuses the server's session."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    if not path.endswith(("/realtime", "/duplex")):
        path = path.removesuffix("/v1") + "/v1/realtime"
    query = urlencode(dict(parse_qsl(parts.query)) | {"duplex": "1", "autostart": "0"})
    return parts._replace(
        scheme=parts.scheme.replace("http", "ws"), path=path, query=query
    ).geturl()
