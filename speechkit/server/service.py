"""What the routes share: the kit, its readiness, and the metrics."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from speechkit.core.errors import describe
from speechkit.kit import SpeechKit
from speechkit.server.error_replies import RefusedError
from speechkit.server.http_metrics import Metrics
from speechkit.server.slots import Holder, Pool, Slots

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
        self.slots = slots = Slots(
            self.settings,
            Pool("max_requests", "requests", lambda: self.capacity, Holder.REQUEST, Holder.CONTEXT),
            Pool("max_text_sockets", "sockets", lambda: self.socket_capacity, Holder.SOCKET),
            Pool("max_conversations", "conversations", self._conversations, Holder.CONVERSATION),
            Pool("max_dubs", "dubs", lambda: self.settings.max_dubs, Holder.DUB),
        )
        self.duplex_lock = asyncio.Lock()
        self.metrics.conversations.set_function(lambda: slots.count(Holder.CONVERSATION))
        self.metrics.queue.set_function(lambda: slots.count(Holder.REQUEST))
        self.metrics.text_sockets.set_function(lambda: slots.count(Holder.SOCKET))

    @property
    def is_ready(self) -> bool:
        return self.kit.runtime.is_ready

    @property
    def capacity(self) -> int:
        """The most requests that may be running or waiting."""
        model = self.kit.runtime.catalog.loaded_synthesizer
        by_model = max(REQUESTS_PER_PART * model.parallel_parts, model.max_streams) if model else 0
        return self.settings.max_requests or max(LEAST_CAPACITY, by_model)

    def _conversations(self) -> int:
        by_model = 0
        if model := self.kit.runtime.catalog.loaded_synthesizer:
            by_model = max(CONVERSATIONS_PER_PART * model.parallel_parts, model.real_time_streams)
        return self.settings.max_conversations or max(LEAST_CONVERSATIONS, by_model)

    @property
    def socket_capacity(self) -> int:
        return self.settings.max_text_sockets or SOCKETS_PER_REQUEST * self.capacity

    def unavailable(self, with_cause: bool = True) -> RefusedError:
        if self.failure is None:
            return RefusedError("unavailable", "The models are loading.")
        cause = describe(self.failure) if with_cause else "The log says why."
        return RefusedError("unavailable", f"The models could not be loaded. {cause}")

    def require_ready(self) -> None:
        if not self.is_ready:
            raise self.unavailable()

    async def supervise(self, on_failure: Callable[[], None]) -> None:
        """Warm up, and again whenever an engine has died, until that fails."""
        while True:
            if not self.is_ready:
                logger.info("Loading the models.")
                try:
                    await self.kit.bridge.acall(self.kit.runtime.warm_up())
                except Exception as error:
                    logger.error("The models could not be loaded: %s", describe(error))
                    self.failure = error
                    on_failure()
                    return
                logger.info("Ready.")
            await asyncio.sleep(WATCH_SECONDS)


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


ServiceDependency = Annotated[Service, Depends(_service)]
