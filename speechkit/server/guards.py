"""What stands before every route: the request id, access, the limits, the span and the log line."""

import asyncio
import logging
import re
import time
import uuid
from collections import Counter
from contextlib import suppress
from functools import partial

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from speechkit.core.caller import Caller, current_caller, request_id
from speechkit.core.errors import code_of, log_unexpected
from speechkit.core.metrics import arrival
from speechkit.core.settings import variable
from speechkit.core.tracing import Span, server_span
from speechkit.server import sockets
from speechkit.server.access import Access
from speechkit.server.error_replies import RefusedError, error_response, status_of
from speechkit.server.exchange import READER_STALL_SECONDS, SWITCHED, Exchange, Reply
from speechkit.server.keys import EXPIRED, EXPIRY_GRACE_SECONDS
from speechkit.server.late_key import LateKey
from speechkit.server.policies import policy_of
from speechkit.server.service import Service
from speechkit.server.slots import Holder, overloaded
from speechkit.wire.uploads import check_upload_size

logger = logging.getLogger(__name__)

REQUEST_ID = re.compile(r"[\w.:=/+@-]{1,200}", re.ASCII)
ENVELOPE_BYTES = 2**16
"""What a form or a JSON object may add to the file in it."""
UPLOADS_AT_ONCE = 4
"""All bodies together may be this many of the largest."""
LEAST_BODY_BUDGET = 2**28
IN_MID_STREAM = " in mid-stream"
HTTP_ATTRIBUTES = ("http.request.method", "http.route", "http.response.status_code")
STOPPED = f"The server stopped before it could finish ({variable('drain_seconds')})."


class Guards:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._access = Access(service.settings)
        self._working: dict[Exchange, Caller] = {}
        self._keyless: list[LateKey] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self._app(scope, receive, send)
            return
        started, headers = time.perf_counter(), Headers(scope=scope)
        method, policy = scope.get("method", "WEBSOCKET"), policy_of(scope)
        given = headers.get("x-request-id", "")
        # All are set each time, since a connection keeps those of its last request.
        request_id.set(id := given if REQUEST_ID.fullmatch(given) else str(uuid.uuid4()))
        current_caller.set(Caller())
        arrival.set(started if scope["type"] == "http" else None)
        late_key = None
        if self._access.waits_for_key(scope, headers):
            late_key = LateKey(receive, send, id)
            receive, send = late_key.receive, late_key.send
        reply = Reply(send, id)
        if scope["type"] == "http":
            reply = Exchange(receive, send, id, partial(self._check_body, scope))
        with Span() if policy.is_polled else server_span(method, headers) as span:
            outcome = await self._outcome(scope, receive, reply, late_key)
            # The route's pattern and not the path, which can hold a user's text.
            route = getattr(scope.get("route"), "path", "-")
            if reply.status != SWITCHED:  # That was counted when it opened.
                self._service.metrics.requests.labels(route, reply.status).inc()
            seconds, key = time.perf_counter() - started, current_caller.get().key_name
            code = outcome.removesuffix(IN_MID_STREAM) or None
            facts = {"method": method, "route": route, "status": reply.status}
            logger.log(
                logging.DEBUG if policy.is_polled else logging.INFO,
                "%s %s %s %s %.3fs %s",
                *(id, *facts.values(), seconds, outcome),
                extra=facts | {"seconds": round(seconds, 3), "code": code},
            )
            span.set(request_id=id, key_name=key, outcome=outcome or None)
            span.set_standard(
                dict(zip(HTTP_ATTRIBUTES, facts.values(), strict=True)), f"{method} {route}"
            )

    async def _outcome(
        self, scope: Scope, receive: Receive, reply: Reply, late_key: LateKey | None
    ) -> str:
        """Answer the request. Gives the code of any failure."""
        error: Exception
        try:
            offers = await self._late_offers(scope, late_key) if late_key else []
            await self._serve(scope, receive, reply, offers)
            return ""
        except asyncio.CancelledError:  # uvicorn would log it as a crash. Nothing else awaits us.
            error = RefusedError("unavailable", STOPPED)
        except Exception as failure:
            error = failure
            if reply.status != SWITCHED:  # A conversation counts its own.
                self._service.metrics.failed(error)
        try:
            return await self._report(error, scope, receive, reply)
        finally:
            # Its frames hold it in turn, and under load nothing collects a cycle that old.
            error.__traceback__ = None

    async def _report(self, error: Exception, scope: Scope, receive: Receive, reply: Reply) -> str:
        if reply.status is not None:  # With no last chunk the connection breaks: the client knows.
            log_unexpected(error)
            return code_of(error) + ("" if reply.status == SWITCHED else IN_MID_STREAM)
        async with asyncio.timeout(READER_STALL_SECONDS):
            if scope["type"] == "http":
                await error_response(error, policy_of(scope).errors)(scope, receive, reply.send)
            else:
                await sockets.refuse(WebSocket(scope, receive, reply.send), error)
                reply.status = status_of(error)
        return code_of(error)

    async def _late_offers(self, scope: Scope, late_key: LateKey) -> list[str]:
        """Wait for a socket's key. It has no slot yet, so strangers cannot take those of keys.

        The longest wait gives way, since a real client sends its key at once.
        """
        if len(self._keyless) >= self._service.socket_capacity:
            self._keyless.pop(0).give_up()
        self._keyless.append(late_key)
        try:
            return await late_key.offers(scope, self._service.settings.max_key_wait_seconds)
        finally:
            with suppress(ValueError):
                self._keyless.remove(late_key)

    async def _serve(
        self, scope: Scope, receive: Receive, reply: Reply, late_offers: list[str]
    ) -> None:
        if credential := self._access.admit(scope, Headers(scope=scope), late_offers):
            current_caller.set(credential.caller)
            scope["auth"] = credential
        if not isinstance(reply, Exchange):  # A socket's route knows which slot it needs.
            await self._app(scope, receive, reply.send)
        elif scope["method"] == "POST":
            self._service.require_ready()
            with self._service.slots.take(Holder.REQUEST, lambda: reply.is_answered):
                self._check_body(scope, int(Headers(scope=scope).get("content-length") or 0))
                self._working[reply] = current_caller.get()
                try:
                    await reply.run(self._app, scope)
                finally:
                    del self._working[reply]
        else:
            await reply.run(self._app, scope)

    def _check_body(self, scope: Scope, size: int) -> None:
        if (credential := scope.get("auth")) and credential.seconds_left < -EXPIRY_GRACE_SECONDS:
            raise RefusedError("unauthorized", f"{EXPIRED} The upload took too long.")
        settings = self._service.settings
        upload_bytes = size * 3 // 4 if policy_of(scope).takes_base64 else size
        check_upload_size(upload_bytes - ENVELOPE_BYTES, settings)
        if size <= ENVELOPE_BYTES:
            return
        budget = max(LEAST_BODY_BUDGET, UPLOADS_AT_ONCE * settings.max_upload_bytes)
        caller, held = current_caller.get(), Counter[Caller]()
        for other, owner in self._working.items():
            held[owner] += other.body_bytes
        if held.total() > budget:
            raise RefusedError("overloaded", "Too many large uploads at once. Try again shortly.")
        if who := caller.over_share(held, budget):
            raise overloaded(f"{who} has its share of the room for uploads", "max_upload_bytes")
