"""One request's connection: its body's limit, its hang-up, and its stalls."""

import asyncio
import math
import time
from asyncio import FIRST_COMPLETED
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechkit.core.request_work import new_request, outlasting_work
from speechkit.core.tasks import cancel_and_wait
from speechkit.server.error_replies import RefusedError

UPLOAD_STALL_SECONDS = 60
READER_STALL_SECONDS = 600
"""This is generous, since a player that has filled its buffer reads nothing for minutes."""
HUNG_UP = 499
SWITCHED = 101
STARTS = ("http.response.start", "websocket.http.response.start", "websocket.accept")


class Reply:
    """Notes the status of what is sent, over HTTP or a WebSocket, and adds our headers."""

    def __init__(self, send: Send, request_id: str) -> None:
        self.status: int | None = None
        self.is_answered = False
        self._send = send
        self._request_id = request_id

    async def send(self, message: Message) -> None:
        if (kind := message["type"]) in STARTS:
            self.status = message.get("status", SWITCHED)
            tag = (b"x-request-id", self._request_id.encode())
            message["headers"] = [*message["headers"], tag, (b"x-content-type-options", b"nosniff")]
        elif kind != "websocket.send" and not message.get("more_body"):
            self.is_answered = True
        await self._send(message)


class Exchange(Reply):
    def __init__(
        self, receive: Receive, send: Send, request_id: str, check_body: Callable[[int], None]
    ) -> None:
        super().__init__(send, request_id)
        self.body_bytes = 0
        self._receive = receive
        self._check_body = check_body
        self._is_read = asyncio.Event()
        self._refusal: Exception | None = None
        self._hung_up = asyncio.Event()
        self._send_deadline = math.inf  # `run` checks it: a timer for each chunk would cost more.

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        """Run the app, and cancel it if the client leaves or breaks a limit.

        It returns, and the request's slot comes free, only when all its work has ended.
        """
        with new_request():
            async with outlasting_work():
                await self._run(app, scope)

    async def _run(self, app: ASGIApp, scope: Scope) -> None:
        work = asyncio.ensure_future(app(scope, self._receive_body, self.send))
        watcher = asyncio.create_task(self._watch())
        stopped = asyncio.create_task(self._hung_up.wait())
        try:
            while not (work.done() or stopped.done()):
                if (left := min(self._send_deadline - time.monotonic(), READER_STALL_SECONDS)) <= 0:
                    raise TimeoutError("The client stopped reading.")
                await asyncio.wait([work, stopped], timeout=left, return_when=FIRST_COMPLETED)
            if work.done() or self.is_answered:
                await work
            elif self._refusal is not None:
                raise self._refusal
            else:
                self.status = HUNG_UP
        finally:
            await cancel_and_wait([work, watcher, stopped])

    async def send(self, message: Message) -> None:
        self._send_deadline = time.monotonic() + READER_STALL_SECONDS
        await super().send(message)
        self._send_deadline = math.inf

    async def _receive_body(self) -> Message:
        # A refusal is not raised into the app, whose body parsers would replace it with their own.
        if not self._is_read.is_set():
            try:
                async with asyncio.timeout(UPLOAD_STALL_SECONDS):
                    message = await self._receive()
                if message["type"] == "http.request":
                    self.body_bytes += len(message.get("body", b""))
                    self._check_body(self.body_bytes)
                    if not message.get("more_body"):
                        self._is_read.set()
                    return message
            except TimeoutError:
                self._refusal = RefusedError("timeout", "The upload stalled.")
            except Exception as error:
                self._refusal = error
            self._hung_up.set()
        return await asyncio.Future[Message]()  # Until `run` cancels the app.

    async def _watch(self) -> None:
        await self._is_read.wait()
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._hung_up.set()
