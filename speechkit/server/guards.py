"""What stands before every route: the request id, access, the limits, the span and the log line."""

import asyncio
import logging
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from speechkit.core import caller
from speechkit.core.errors import code_of, log_unexpected
from speechkit.core.settings import variable
from speechkit.core.tracing import Span, server_span
from speechkit.parameters.uploads import check_upload_size
from speechkit.runtime.metrics import arrival
from speechkit.server import sockets
from speechkit.server.access import Access
from speechkit.server.error_replies import RefusedError, error_response, status_of
from speechkit.server.exchange import READER_STALL_SECONDS, SWITCHED, Exchange, Reply
from speechkit.server.late_key import LateKey
from speechkit.server.playground_routes import STATE_PATH
from speechkit.server.service import Service

logger = logging.getLogger(__name__)

REQUEST_ID = re.compile(r"[\w.:=/+@-]{1,200}", re.ASCII)
ENVELOPE_BYTES = 2**16
"""What a form or a JSON object may add to the file in it."""
UPLOADS_AT_ONCE = 4
"""All bodies together may be this many of the largest."""
LEAST_BODY_BUDGET = 2**28
IN_MID_STREAM = " in mid-stream"
PROBES = ("/health", "/metrics", STATE_PATH)
HTTP_ATTRIBUTES = ("http.request.method", "http.route", "http.response.status_code")
STOPPED = f"The server stopped before it could finish ({variable('drain_seconds')})."


class Guards:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._access = Access(service.settings)
        self._working: set[Exchange] = set()
        self._running: defaultdict[str | None, set[Reply]] = defaultdict(set)
        self._keyless_sockets = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self._app(scope, receive, send)
            return
        started, headers = time.perf_counter(), Headers(scope=scope)
        method = scope.get("method", "WEBSOCKET")
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        given = headers.get("x-request-id", "")
        # All are set each time, since a connection keeps those of its last request.
        caller.request_id.set(id := given if REQUEST_ID.fullmatch(given) else str(uuid.uuid4()))
        caller.key_name.set(None)
        arrival.set(started if scope["type"] == "http" else None)
        late_key = None
        if self._access.waits_for_key(scope, path, headers):
            late_key = LateKey(receive, send, id)
            receive, send = late_key.receive, late_key.send
        reply = Reply(send, id)
        if scope["type"] == "http":
            reply = Exchange(receive, send, id, partial(self._check_body, path=path))
        with Span() if path in PROBES else server_span(method, headers) as span:
            outcome = await self._outcome(scope, receive, reply, path, late_key)
            # The route's pattern and not the path, which can hold a user's text.
            route = getattr(scope.get("route"), "path", "-")
            if reply.status != SWITCHED:  # That was counted when it opened.
                self._service.metrics.requests.labels(route, reply.status).inc()
            seconds, key = time.perf_counter() - started, caller.key_name.get()
            code = outcome.removesuffix(IN_MID_STREAM) or None
            facts = {"method": method, "route": route, "status": reply.status}
            logger.log(
                logging.DEBUG if path in PROBES else logging.INFO,
                "%s %s %s %s %.3fs %s",
                *(id, *facts.values(), seconds, outcome),
                extra=facts | {"seconds": round(seconds, 3), "code": code},
            )
            span.set(request_id=id, key_name=key, outcome=outcome or None)
            span.set_standard(
                dict(zip(HTTP_ATTRIBUTES, facts.values(), strict=True)), f"{method} {route}"
            )

    async def _outcome(
        self, scope: Scope, receive: Receive, reply: Reply, path: str, late_key: LateKey | None
    ) -> str:
        """Answer the request. Gives the code of any failure."""
        error: Exception
        try:
            offers = await self._late_offers(scope, late_key) if late_key else []
            await self._serve(scope, receive, reply, path, offers)
            return ""
        except asyncio.CancelledError:  # uvicorn would log it as a crash. Nothing else awaits us.
            error = RefusedError("unavailable", STOPPED)
        except Exception as failure:
            error = failure
            if reply.status != SWITCHED:  # A conversation counts its own.
                self._service.metrics.failed(error)
        try:
            return await self._report(error, scope, receive, reply, path)
        finally:
            # Its frames hold it in turn, and under load nothing collects a cycle that old.
            error.__traceback__ = None

    async def _report(
        self, error: Exception, scope: Scope, receive: Receive, reply: Reply, path: str
    ) -> str:
        if reply.status is not None:  # With no last chunk the connection breaks: the client knows.
            log_unexpected(error)
            return code_of(error) + ("" if reply.status == SWITCHED else IN_MID_STREAM)
        async with asyncio.timeout(READER_STALL_SECONDS):
            if scope["type"] == "http":
                await error_response(error, path)(scope, receive, reply.send)
            else:
                await sockets.refuse(WebSocket(scope, receive, reply.send), error, path)
                reply.status = status_of(error)
        return code_of(error)

    async def _late_offers(self, scope: Scope, late_key: LateKey) -> list[str]:
        """They are counted apart, so that strangers cannot take the places of those with keys."""
        service = self._service
        service.check_text_sockets(self._keyless_sockets, "are waiting to send a key")
        self._keyless_sockets += 1
        try:
            return await late_key.offers(scope, service.settings.max_key_wait_seconds)
        finally:
            self._keyless_sockets -= 1

    async def _serve(
        self, scope: Scope, receive: Receive, reply: Reply, path: str, late_offers: list[str]
    ) -> None:
        if credential := self._access.admit(scope, path, Headers(scope=scope), late_offers):
            caller.key_name.set(credential.key.name)
            scope["auth"] = credential
        if not isinstance(reply, Exchange):
            with self._place_of_key(reply):
                await self._app(scope, receive, reply.send)
        elif scope["method"] == "POST":
            with self._place_of_key(reply), self._service.place_of_request():
                self._check_body(int(Headers(scope=scope).get("content-length") or 0), path)
                self._working.add(reply)
                try:
                    await reply.run(self._app, scope)
                finally:
                    self._working.discard(reply)
        else:
            await reply.run(self._app, scope)

    @contextmanager
    def _place_of_key(self, reply: Reply) -> Iterator[None]:
        settings, running = self._service.settings, self._running[caller.key_name.get()]
        limit = settings.max_requests_per_key if settings.needs_key else None
        # A caller who has had its reply may be back before that request is cleared away.
        if limit and sum(not other.is_answered for other in running) >= limit:
            raise RefusedError(
                "overloaded",
                f"This key has {limit} requests or conversations running already "
                f"({variable('max_requests_per_key')}). Try again shortly.",
            )
        running.add(reply)
        try:
            yield
        finally:
            running.discard(reply)

    def _check_body(self, size: int, path: str) -> None:
        settings = self._service.settings
        may_be_base64 = path in ("/", "/predict", "/v1/audio/speech")
        check_upload_size((size * 3 // 4 if may_be_base64 else size) - ENVELOPE_BYTES, settings)
        budget = max(LEAST_BODY_BUDGET, UPLOADS_AT_ONCE * settings.max_upload_bytes)
        if size > ENVELOPE_BYTES and sum(other.body_bytes for other in self._working) > budget:
            raise RefusedError("overloaded", "Too many large uploads at once. Try again shortly.")
