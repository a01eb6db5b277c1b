"""GET /v1/realtime: runs a back end for the caller, on the kit's loop."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from speechkit.server import sockets
from speechkit.server.error_replies import RefusedError
from speechkit.server.exchange import SWITCHED
from speechkit.server.realtime.connection import RealtimeConnection
from speechkit.server.realtime.nemotron_backend import NemotronBackend
from speechkit.server.realtime.pipeline_backend import PipelineBackend
from speechkit.server.realtime.session_models import session_models
from speechkit.server.service import Service, ServiceDependency
from speechkit.server.slots import Holder
from speechkit.wire.realtime.session import Session

router = APIRouter()

T = TypeVar("T")

PATH = "/v1/realtime"
BETA_PROTOCOL = "openai-beta.realtime-v1"
DUPLEX_WAIT_SECONDS = 1
"""A caller who reconnects may be here before the last connection has been cleared away."""


@router.websocket(PATH)
async def realtime(socket: WebSocket, service: ServiceDependency) -> None:
    """What it raises before it accepts, the guards send as a refusal."""
    service.require_ready()
    session = _first_session(socket)
    is_duplex = service.settings.duplex_url is not None and session.type != "transcription"
    await service.kit.bridge.acall(session_models(service.kit.runtime, session))
    with service.slots.take(Holder.CONVERSATION):
        async with _duplex_slot(service.duplex_lock) if is_duplex else nullcontext():
            await sockets.accept(socket)
            service.metrics.requests.labels(PATH, SWITCHED).inc()
            error = await _converse(socket, service, session, is_duplex)
    if error:
        await sockets.close(socket, error)
        raise error  # For the log line.


def _first_session(socket: WebSocket) -> Session:
    """A client secret's settings, with the query's on top."""
    session = Session.of_secret(socket.auth.session or {})
    changes = {}
    if socket.query_params.get("intent") == "transcription":
        changes["type"] = "transcription"
    if model := socket.query_params.get("model"):
        changes["model"] = model[:200]
    return session.model_copy(update=changes)


@asynccontextmanager
async def _duplex_slot(lock: asyncio.Lock) -> AsyncIterator[None]:
    try:
        await asyncio.wait_for(lock.acquire(), DUPLEX_WAIT_SECONDS)
    except TimeoutError:
        fault = "Nemotron VoiceChat holds one conversation at a time."
        raise RefusedError("overloaded", fault) from None
    try:
        yield
    finally:
        lock.release()


async def _converse(
    socket: WebSocket, service: Service, session: Session, is_duplex: bool
) -> Exception | None:
    loop = asyncio.get_running_loop()
    beta_header = socket.headers.get("openai-beta", "").replace(" ", "")
    protocols = sockets.offered_protocols(socket.headers)
    is_beta = "realtime=v1" in beta_header or BETA_PROTOCOL in protocols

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
        connection = RealtimeConnection(receive, send, is_beta, service.metrics)
        backend = NemotronBackend if is_duplex else PipelineBackend
        return await backend(connection, session, service).serve()

    return await service.kit.bridge.acall(serve())


async def _within(seconds: float, work: Coroutine[Any, Any, None]) -> None:
    async with asyncio.timeout(seconds):
        await work
