"""What the routes share: the kit, its readiness, and the metrics."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request

from speechkit.core.errors import describe
from speechkit.core.settings import variable
from speechkit.kit import SpeechKit
from speechkit.server.error_replies import RefusedError
from speechkit.server.http_metrics import Metrics

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.25
LEAST_CAPACITY = 64
REQUESTS_PER_PART = 16
LEAST_CONVERSATIONS = 16
CONVERSATIONS_PER_PART = 4
SOCKETS_PER_REQUEST = 4
"""An agent holds its socket through a whole call, and speaks for a small share of it."""


class Service:
    def __init__(self, kit: SpeechKit) -> None:
        self.kit = kit
        self.settings = kit.settings
        self.metrics = Metrics(kit.runtime.metrics)
        self.started_at = int(time.time())
        self.failure: Exception | None = None
        """Why the models could not be loaded."""
        self.conversations = self._requests = self._text_sockets = self._dubs = 0
        self.duplex_slot = asyncio.Lock()
        self.metrics.conversations.set_function(lambda: self.conversations)
        self.metrics.queue.set_function(lambda: self._requests)
        self.metrics.text_sockets.set_function(lambda: self._text_sockets)

    @property
    def is_ready(self) -> bool:
        return self.kit.runtime.is_ready

    @property
    def capacity(self) -> int:
        """The most requests that may be running or waiting."""
        model = self.kit.runtime.synthesizer.loaded
        by_model = max(REQUESTS_PER_PART * model.parallel_parts, model.max_streams) if model else 0
        return self.settings.max_requests or max(LEAST_CAPACITY, by_model)

    @property
    def conversation_capacity(self) -> int:
        by_model = 0
        if model := self.kit.runtime.synthesizer.loaded:
            by_model = max(CONVERSATIONS_PER_PART * model.parallel_parts, model.real_time_streams)
        return self.settings.max_conversations or max(LEAST_CONVERSATIONS, by_model)

    @contextmanager
    def place_of_conversation(self) -> Iterator[None]:
        if self.conversations >= self.conversation_capacity:
            raise _overloaded(
                f"{self.conversations} conversations are open already", "max_conversations"
            )
        self.conversations += 1
        try:
            yield
        finally:
            self.conversations -= 1

    @contextmanager
    def place_of_request(self) -> Iterator[None]:
        """For an HTTP request, or a socket's context that has text to speak."""
        self.require_ready()
        if self._requests >= self.capacity:
            raise _overloaded(
                f"{self.capacity} requests are already running or waiting", "max_requests"
            )
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    @contextmanager
    def place_of_dub(self) -> Iterator[None]:
        if self._dubs >= self.settings.max_dubs:
            raise _overloaded(f"{self._dubs} recordings are being dubbed already", "max_dubs")
        self._dubs += 1
        try:
            yield
        finally:
            self._dubs -= 1

    @contextmanager
    def place_of_text_socket(self) -> Iterator[None]:
        self.check_text_sockets(self._text_sockets, "are open already")
        self._text_sockets += 1
        try:
            yield
        finally:
            self._text_sockets -= 1

    def check_text_sockets(self, count: int, state: str) -> None:
        if count >= (self.settings.max_text_sockets or SOCKETS_PER_REQUEST * self.capacity):
            raise _overloaded(f"{count} sockets for text {state}", "max_text_sockets")

    def unavailable(self, with_cause: bool = True) -> RefusedError:
        if self.failure is None:
            return RefusedError("unavailable", "The models are loading.")
        cause = describe(self.failure) if with_cause else "The log says why."
        return RefusedError("unavailable", f"The models could not be loaded. {cause}")

    def require_ready(self) -> None:
        if not self.is_ready:
            raise self.unavailable()

    async def supervise(self) -> None:
        """Warm up, and again whenever an engine has died. Returns only if that fails."""
        while True:
            if not self.is_ready:
                logger.info("Loading the models.")
                try:
                    await self.kit.bridge.acall(self.kit.runtime.warm_up())
                except Exception as error:
                    logger.error("The models could not be loaded: %s", describe(error))
                    self.failure = error
                    return
                logger.info("Ready.")
            await asyncio.sleep(WATCH_SECONDS)


def _overloaded(state: str, setting: str) -> RefusedError:
    return RefusedError("overloaded", f"{state} ({variable(setting)}). Try again shortly.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDependency = Annotated[Service, Depends(_service)]
