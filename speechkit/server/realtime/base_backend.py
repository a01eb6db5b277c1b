"""What the two back ends share: reading events, answering bad ones, and ending."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TypeAlias

from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError
from speechkit.core.settings import Settings
from speechkit.core.tasks import Tasks
from speechkit.server.error_replies import RefusedError
from speechkit.server.realtime.connection import RealtimeConnection, read_event
from speechkit.wire.fields import Json

Handlers: TypeAlias = Mapping[str, Callable[[Json], Awaitable[None]]]

CLOSE_SECONDS = 5


class RealtimeBackend(ABC):
    def __init__(self, connection: RealtimeConnection, settings: Settings) -> None:
        self.connection = connection
        self.tasks = Tasks()
        self._idle_seconds = settings.max_idle_seconds
        self._max_values = settings.max_json_values
        self._ending: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    @property
    def is_busy(self) -> bool:
        """A caller who is waiting for us is not idle."""
        return False

    @abstractmethod
    async def open(self) -> Handlers:
        """Greet the caller, and say what handles each type of event."""

    @abstractmethod
    async def close(self) -> None: ...

    def run_or_end(self, work: Awaitable[None]) -> None:
        """Run it in the background. Its failure ends the conversation."""

        async def watched() -> None:
            try:
                await work
            except Exception as error:
                if not self._ending.done():
                    self._ending.set_result(error)

        self.tasks.start(watched())

    async def serve(self) -> Exception | None:
        """Converse until the caller leaves. An error that ends it is sent, and returned."""
        self.run_or_end(self.connection.deliver())
        self.run_or_end(self._read())
        try:
            if isinstance(error := await self._ending, ConnectionError):
                return None
            self.connection.emit_error(error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.connection.caught_up(), CLOSE_SECONDS)
            return error
        finally:
            await self.tasks.close()
            await self.close()

    async def _read(self) -> None:
        handlers = await self.open()
        while True:
            message, event = await self._next_message(), {}
            try:
                event = await read_event(message, self._max_values)
                kind = event.get("type")
                if not isinstance(kind, str) or kind not in handlers:
                    raise InvalidRequestError(
                        f"{show(kind) if kind else 'A missing type'} is not an event here. "
                        f"These are: {', '.join(handlers)}.",
                        param="type",
                        code="invalid_event",
                    )
                await handlers[kind](event)
            except Exception as error:
                self.connection.emit_error(error, event.get("event_id"))
            await self.connection.has_room()

    async def _next_message(self) -> str | bytes:
        arrival = asyncio.ensure_future(self.connection.receive())
        try:
            while not (await asyncio.wait([arrival], timeout=self._idle_seconds))[0]:
                if not self.is_busy:
                    waited = f"{self._idle_seconds:g} s (SPEECHKIT_MAX_IDLE_SECONDS)"
                    raise RefusedError("timeout", f"No event came for {waited}.")
            return arrival.result()
        finally:
            arrival.cancel()
