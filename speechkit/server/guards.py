"""What stands before every route: the request id, the key, the limits, and the log line."""

import asyncio
import hmac
import logging
import re
import time
import uuid

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from speechkit.core.errors import code_of, log_unexpected
from speechkit.parameters.uploads import check_upload_size
from speechkit.runtime.metrics import arrival
from speechkit.server.error_replies import RefusedError, error_response
from speechkit.server.exchange import READER_STALL_SECONDS, Exchange
from speechkit.server.service import Service

logger = logging.getLogger(__name__)

REQUEST_ID = re.compile(r"[\w.:=/+@-]{1,200}", re.ASCII)
ENVELOPE_BYTES = 2**16
"""What a form or a JSON object may add to the file in it."""
UPLOADS_AT_ONCE = 4
"""All bodies together may be this many of the largest."""
LEAST_BODY_BUDGET = 2**28


def request_id_of(headers: Headers) -> str:
    given = headers.get("x-request-id", "")
    return given if REQUEST_ID.fullmatch(given) else str(uuid.uuid4())


def bearer_key(headers: Headers) -> str | None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else None


def matches_key(given: str | None, key: SecretStr) -> bool:
    """`given` is as a header holds it: a character for each byte."""
    expected = key.get_secret_value().encode()
    return given is not None and hmac.compare_digest(given.encode("latin-1"), expected)


class Guards:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._working: set[Exchange] = set()
        service.metrics.queue.set_function(lambda: len(self._working))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        arrival.set(None)  # A connection may have served a request before it became a WebSocket.
        if scope["type"] != "http":  # The one WebSocket route admits its own callers.
            await self._app(scope, receive, send)
            return
        arrival.set(started := time.perf_counter())
        headers = Headers(scope=scope)
        request_id = request_id_of(headers)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        exchange = Exchange(receive, send, request_id, lambda size: self._check_body(size, path))
        outcome = ""
        try:
            self._check_key(scope["method"], path, headers)
            if scope["method"] == "POST":
                self._admit(int(headers.get("content-length") or 0), path)
                self._working.add(exchange)
            await exchange.run(self._app, scope)
        except Exception as error:
            self._service.metrics.errors.labels(code_of(error)).inc()
            outcome = code_of(error)
            if exchange.status is None:
                async with asyncio.timeout(READER_STALL_SECONDS):
                    await error_response(error, path)(scope, receive, exchange.send)
            else:  # Returning without the last chunk breaks the connection, so the client knows.
                log_unexpected(error)
                outcome += " in mid-stream"
        finally:
            self._working.discard(exchange)
            # The route's pattern and not the path, which can hold a user's text.
            route = getattr(scope.get("route"), "path", "-")
            self._service.metrics.requests.labels(route, exchange.status).inc()
            logger.log(
                logging.DEBUG if path in ("/health", "/metrics") else logging.INFO,
                "%s %s %s %s %.3fs %s",
                *(request_id, scope["method"], route, exchange.status),
                *(time.perf_counter() - started, outcome),
            )

    def _check_key(self, method: str, path: str, headers: Headers) -> None:
        key = self._service.settings.api_key
        is_page = method in ("GET", "HEAD") and (path == "/" or path.startswith("/playground/"))
        if key is None or is_page or path == "/health":
            return
        if not matches_key(bearer_key(headers), key):
            raise RefusedError("unauthorized", "Send the API key as 'Authorization: Bearer KEY'.")

    def _admit(self, declared_bytes: int, path: str) -> None:
        service = self._service
        service.require_ready()
        if len(self._working) >= service.capacity:
            raise RefusedError(
                "overloaded",
                f"{service.capacity} requests are already running or waiting "
                "(SPEECHKIT_MAX_REQUESTS). Try again shortly.",
            )
        self._check_body(declared_bytes, path)

    def _check_body(self, size: int, path: str) -> None:
        settings = self._service.settings
        may_be_base64 = path in ("/", "/predict", "/v1/audio/speech")
        check_upload_size((size * 3 // 4 if may_be_base64 else size) - ENVELOPE_BYTES, settings)
        budget = max(LEAST_BODY_BUDGET, UPLOADS_AT_ONCE * settings.max_upload_bytes)
        if size > ENVELOPE_BYTES and sum(other.body_bytes for other in self._working) > budget:
            raise RefusedError("overloaded", "Too many large uploads at once. Try again shortly.")
