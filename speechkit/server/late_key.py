"""A key that comes in a WebSocket's first message, as ElevenLabs' protocol allows."""

import asyncio
from contextlib import suppress

import orjson
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from speechkit.core.settings import variable
from speechkit.server import sockets
from speechkit.server.error_replies import RefusedError
from speechkit.server.exchange import Reply
from speechkit.server.slots import overloaded

MAX_MESSAGE_CHARACTERS = 2**17
"""The limit on a message that is read before anyone knows whose it is."""


class LateKey:
    """Opens the socket and reads its first message. To those above it, neither has happened."""

    def __init__(self, receive: Receive, send: Send, request_id: str) -> None:
        self._receive = receive
        self._send = send
        self._request_id = request_id
        self._again: list[Message] = []
        self._is_open = self._has_left = False
        self._wait: asyncio.Timeout | None = None
        self._must_give_way = False

    def give_up(self) -> None:
        self._must_give_way = True
        if self._wait is not None and not self._wait.expired():
            self._wait.reschedule(0)

    async def offers(self, scope: Scope, seconds: float) -> list[str]:
        await sockets.accept(
            WebSocket(scope, self._receive, Reply(self._send, self._request_id).send)
        )
        self._is_open, self._again = True, [{"type": "websocket.connect"}]
        scope["extensions"] = {}  # It is too late for an HTTP status.
        try:
            async with asyncio.timeout(0 if self._must_give_way else seconds) as self._wait:
                self._again.append(message := await self._receive())
        except TimeoutError:
            if self._must_give_way:
                raise overloaded("Too many sockets have sent no key", "max_text_sockets") from None
            fault = f"No API key came in {seconds:g} s ({variable('max_key_wait_seconds')})."
            raise RefusedError("unauthorized", fault) from None
        self._has_left = message["type"] == "websocket.disconnect"
        if len(data := message.get("text") or message.get("bytes") or "") > MAX_MESSAGE_CHARACTERS:
            fault = f"A message with the key may be {MAX_MESSAGE_CHARACTERS:,} characters."
            raise RefusedError("unauthorized", fault)
        with suppress(orjson.JSONDecodeError):
            if isinstance(fields := orjson.loads(data), dict):
                return sockets.keys_in(fields)
        return []

    async def receive(self) -> Message:
        return self._again.pop(0) if self._again else await self._receive()

    async def send(self, message: Message) -> None:
        if not (self._has_left or (self._is_open and message["type"] == "websocket.accept")):
            await self._send(message)
