"""GET /v1/realtime: admits a caller, and runs a back end for it on the kit's loop."""

import asyncio
import ipaddress
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from speechkit.core.errors import SpeechKitError, code_of
from speechkit.server.error_replies import RefusedError, error_response, openai_error
from speechkit.server.guards import bearer_key, matches_key, request_id_of
from speechkit.server.realtime.connection import Connection
from speechkit.server.realtime.nemotron_backend import NemotronBackend
from speechkit.server.realtime.pipeline_backend import PipelineBackend
from speechkit.server.realtime.session import Session
from speechkit.server.service import Service

logger = logging.getLogger(__name__)
router = APIRouter()

T = TypeVar("T")

PATH = "/v1/realtime"
PROTOCOL = "realtime"
KEY_PROTOCOL = "openai-insecure-api-key."
"""A browser can set no header, so it offers the key as a subprotocol."""
BETA_PROTOCOL = "openai-beta.realtime-v1"
SLOT_SECONDS = 1
"""A caller who reconnects may be here before the last connection has been cleared away."""
CLOSE_CODES = {"timeout": 1000, "unauthorized": 1008, "overloaded": 1013, "unavailable": 1013}


@router.websocket(PATH)
async def realtime(socket: WebSocket) -> None:
    service: Service = socket.app.state.service
    request_id, start = request_id_of(socket.headers), time.perf_counter()
    transcribes = socket.query_params.get("intent") == "transcription"
    is_duplex = service.settings.duplex_url is not None and not transcribes
    session = Session(
        type="transcription" if transcribes else "realtime",
        model=socket.query_params.get("model", "speechkit")[:200],
    )
    error: Exception | None
    try:
        _check_caller(socket, service)
        async with _place(service, is_duplex):
            await socket.accept(_protocol(socket), [(b"x-request-id", request_id.encode())])
            service.metrics.requests.labels(PATH, 101).inc()
            error = await _converse(socket, service, session, is_duplex)
    except RefusedError as refusal:
        service.metrics.errors.labels(refusal.code).inc()
        await _refuse(socket, error := refusal)
    except SpeechKitError as closed:
        error = closed
    outcome = code_of(error) if error else ""
    if error:
        with suppress(RuntimeError, WebSocketDisconnect):  # It may have closed already.
            await socket.close(CLOSE_CODES.get(outcome, 1011), outcome)
    logger.info("%s WEBSOCKET %s %.3fs %s", request_id, PATH, time.perf_counter() - start, outcome)


def _offered(socket: WebSocket) -> list[str]:
    offers = socket.headers.getlist("sec-websocket-protocol")
    return [name.strip() for offer in offers for name in offer.split(",")]


def _protocol(socket: WebSocket) -> str | None:
    """A browser gives up unless one of its offers is taken."""
    return PROTOCOL if PROTOCOL in (offered := _offered(socket)) else next(iter(offered), None)


def _check_caller(socket: WebSocket, service: Service) -> None:
    if (key := service.settings.api_key) is not None:
        offers = [n.removeprefix(KEY_PROTOCOL) for n in _offered(socket) if KEY_PROTOCOL in n][:1]
        given = [bearer_key(socket.headers), *offers, *(unquote(n, "latin-1") for n in offers)]
        if not any(matches_key(text, key) for text in given):
            raise RefusedError(
                "unauthorized",
                "Send the API key as 'Authorization: Bearer KEY', or from a browser as the "
                f"subprotocol '{KEY_PROTOCOL}KEY'.",
            )
    elif _is_foreign_page(socket):
        raise RefusedError(
            "unauthorized", "A page from another site may connect only if SPEECHKIT_API_KEY is set."
        )
    service.require_ready()


def _is_foreign_page(socket: WebSocket) -> bool:
    """Browsers let any site open a WebSocket to localhost, and spend its chat key."""
    headers = socket.headers
    if "origin" not in headers or "x-forwarded-for" in headers:
        return False
    return _is_local(f"//{headers.get('host')}") and not _is_local(headers["origin"])


def _is_local(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host.split(".")[-1] == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@asynccontextmanager
async def _place(service: Service, is_duplex: bool) -> AsyncIterator[None]:
    if service.conversations >= service.conversation_capacity:
        raise RefusedError(
            "overloaded",
            f"{service.conversations} conversations are open already "
            "(SPEECHKIT_MAX_CONVERSATIONS). Try again shortly.",
        )
    service.conversations += 1
    try:
        if is_duplex:
            try:
                await asyncio.wait_for(service.duplex_slot.acquire(), SLOT_SECONDS)
            except TimeoutError:
                raise RefusedError(
                    "overloaded", "Nemotron VoiceChat holds one conversation at a time."
                ) from None
        try:
            yield
        finally:
            if is_duplex:
                service.duplex_slot.release()
    finally:
        service.conversations -= 1


async def _refuse(socket: WebSocket, error: RefusedError) -> None:
    """With an HTTP status; but a browser hides that from its page, so it gets an event."""
    can_answer = "websocket.http.response" in socket.scope.get("extensions", {})
    with suppress(WebSocketDisconnect):
        if can_answer and "origin" not in socket.headers:
            await socket.send_denial_response(error_response(error, PATH))
        else:
            await socket.accept(_protocol(socket))
            await socket.send_json({"type": "error", "event_id": "event_0", **openai_error(error)})


async def _converse(
    socket: WebSocket, service: Service, session: Session, is_duplex: bool
) -> Exception | None:
    loop = asyncio.get_running_loop()
    beta_header = socket.headers.get("openai-beta", "").replace(" ", "")
    is_beta = "realtime=v1" in beta_header or BETA_PROTOCOL in _offered(socket)

    async def on_socket_loop(work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
        except (WebSocketDisconnect, RuntimeError, OSError) as error:
            raise ConnectionError from error

    async def receive() -> str | bytes:
        message = await on_socket_loop(socket.receive())
        if message["type"] == "websocket.disconnect":
            raise ConnectionError
        return message.get("text") or message.get("bytes") or ""

    async def send(text: str) -> None:
        # A caller who reads nothing for this long has gone.
        await on_socket_loop(_within(service.settings.max_idle_seconds, socket.send_text(text)))

    async def serve() -> Exception | None:
        connection = Connection(receive, send, is_beta, service.metrics)
        backend = NemotronBackend if is_duplex else PipelineBackend
        return await backend(connection, session, service).serve()

    return await service.kit.bridge.acall(serve())


async def _within(seconds: float, work: Coroutine[Any, Any, None]) -> None:
    async with asyncio.timeout(seconds):
        await work
