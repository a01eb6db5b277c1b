"""Puts our routes into the live app of Hugging Face's default container.

Its own web layer runs one call at a time, cannot stream or return audio, and refuses some valid
requests. This relies on its internals, so an app of any other shape is left alone.
"""

import asyncio
import gc
import logging
import signal
import sys
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import ASGIApp, Receive, Scope, Send

from speechkit.core.errors import SetupError
from speechkit.core.settings import variable
from speechkit.kit import SpeechKit
from speechkit.server.app import create_app
from speechkit.server.logs import start_logging
from speechkit.wire.realtime.audio import MAX_MESSAGE_BYTES

logger = logging.getLogger(__name__)

HOST_MODULE = "webservice_starlette"
HOST_PATHS = {"/", "/health", "/predict", "/metrics"}


class _EveryPath(BaseRoute):
    def __init__(self, app: ASGIApp, supervisor: asyncio.Task[None]) -> None:
        self._app = app
        self._supervisor = supervisor  # A loop holds its tasks only weakly.

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope.pop("router", None)
        await self._app(scope, receive, send)


def take_over_routes(kit: SpeechKit) -> bool:
    """Call while the container builds the handler. False, with a log line, if it cannot be done."""
    host = getattr(sys.modules.get(HOST_MODULE), "app", None)
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return _stay_plain(kit, "the handler is not being built on the app's event loop")
    if not isinstance(host, Starlette):
        return _stay_plain(kit, f"there is no Starlette app in a module {HOST_MODULE}")
    if {getattr(route, "path", None) for route in host.routes} != HOST_PATHS:
        return _stay_plain(
            kit, "the app's routes are not those of huggingface-inference-toolkit 0.5.6"
        )

    if kit.settings.log_format == "json":
        start_logging(kit.settings, owns_process=False)
    _widen_messages()
    app = create_app(kit)
    service = app.state.service
    service.metrics.add_container_names()
    # If the models cannot be loaded, the process ends, so that the platform replaces this replica.
    supervisor = loop.create_task(service.supervise(lambda: signal.raise_signal(signal.SIGTERM)))
    host.router.routes.insert(0, _EveryPath(app, supervisor))
    # The container's server ends by a signal, which skips exit hooks.
    getattr(host.router, "on_shutdown", []).extend([supervisor.cancel, kit.close])
    logger.info("speechkit's routes are in the container's app.")
    return True


def _widen_messages() -> None:
    """The container starts uvicorn with its defaults, and gives an app no way to reach them."""
    for candidate in gc.get_objects():
        if issubclass(type(candidate), uvicorn.Config):  # `isinstance` would wake lazy modules.
            candidate.ws_max_size = max(candidate.ws_max_size, MAX_MESSAGE_BYTES)


def _stay_plain(kit: SpeechKit, reason: str) -> bool:
    if kit.settings.needs_key:  # A plain handler sees no headers, and would be open.
        name = variable("api_keys" if kit.settings.api_keys else "api_key")
        raise SetupError(f"{name} cannot be enforced: {reason}.")
    logger.warning("SPEECHKIT_ROUTES is set, but %s. Staying a plain handler.", reason)
    return False
