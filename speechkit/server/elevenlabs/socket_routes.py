"""The WebSockets /v1/text-to-speech/{voice}/stream-input and multi-stream-input."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from speechkit.core.errors import spelled
from speechkit.server import sockets
from speechkit.server.elevenlabs.connection import SpeechConnection
from speechkit.server.exchange import SWITCHED
from speechkit.server.service import Service, ServiceDependency
from speechkit.server.slots import Holder
from speechkit.wire.elevenlabs import request
from speechkit.wire.fields import Fields

router = APIRouter()

CLOSE_SECONDS = 5
"""The time allowed for sending an error and closing, as the client may have stopped reading."""


@router.websocket("/v1/text-to-speech/{voice}/stream-input")
async def stream_input(socket: WebSocket, voice: str, service: ServiceDependency) -> None:
    await _serve(socket, voice, service, is_multi=False)


@router.websocket("/v1/text-to-speech/{voice}/multi-stream-input")
async def multi_stream_input(socket: WebSocket, voice: str, service: ServiceDependency) -> None:
    await _serve(socket, voice, service, is_multi=True)


async def _serve(socket: WebSocket, voice: str, service: Service, is_multi: bool) -> None:
    """What it raises before it accepts, the guards send as a refusal."""
    service.require_ready()
    with service.slots.take(Holder.SOCKET):
        query = await _read_query(voice, Fields(socket.query_params), service)
        await sockets.accept(socket)
        service.metrics.requests.labels(socket.scope["route"].path, SWITCHED).inc()
        try:
            await SpeechConnection(socket, service, query, is_multi).serve()
        except Exception as error:
            service.metrics.failed(error)
            await _close(socket, error)
            raise  # For the log line.
    await _close(socket, None)


async def _close(socket: WebSocket, error: Exception | None) -> None:
    with suppress(RuntimeError, WebSocketDisconnect, TimeoutError):
        async with asyncio.timeout(CLOSE_SECONDS):
            if error is None:
                await socket.close()
            else:
                await socket.send_json(sockets.error_message(error))
                await sockets.close(socket, error)


async def _read_query(voice: str, fields: Fields, service: Service) -> request.SocketQuery:
    runtime, call = service.kit.runtime, service.kit.bridge.acall
    fields.skip(*sockets.KEY_FIELDS)
    query = request.read_socket_query(voice, fields, service.settings)
    options = await call(request.resolve(runtime, query.options, query.warnings))
    with spelled(request.SPELLINGS):
        await call(runtime.speech.check(options))
    return replace(query, options=options)
