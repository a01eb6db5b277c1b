"""The WebSockets /v1/text-to-speech/{voice}/stream-input and multi-stream-input."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from speechkit.core.errors import spelled
from speechkit.core.settings import variable
from speechkit.server import sockets
from speechkit.server.elevenlabs.connection import SpeechConnection
from speechkit.server.elevenlabs.context import Terms
from speechkit.server.exchange import SWITCHED
from speechkit.server.service import Service
from speechkit.server.slots import Holder
from speechkit.wire.elevenlabs import request
from speechkit.wire.fields import Fields

router = APIRouter()

LAST_WORDS_SECONDS = 5
"""For an error and the close. The client may have stopped reading."""


@router.websocket("/v1/text-to-speech/{voice}/stream-input")
async def stream_input(socket: WebSocket, voice: str) -> None:
    await _serve(socket, voice, is_multi=False)


@router.websocket("/v1/text-to-speech/{voice}/multi-stream-input")
async def multi_stream_input(socket: WebSocket, voice: str) -> None:
    await _serve(socket, voice, is_multi=True)


async def _serve(socket: WebSocket, voice: str, is_multi: bool) -> None:
    """What it raises before it accepts, the guards send as a refusal."""
    service: Service = socket.app.state.service
    service.require_ready()
    with service.slots.take(Holder.SOCKET):
        terms = await _terms(voice, Fields(socket.query_params), service)
        await sockets.accept(socket)
        service.metrics.requests.labels(socket.scope["route"].path, SWITCHED).inc()
        try:
            await SpeechConnection(socket, service, terms, is_multi).serve()
        except Exception as error:
            service.metrics.failed(error)
            await _close(socket, error)
            raise  # For the log line.
    await _close(socket, None)


async def _close(socket: WebSocket, error: Exception | None) -> None:
    with suppress(RuntimeError, WebSocketDisconnect, TimeoutError):
        async with asyncio.timeout(LAST_WORDS_SECONDS):
            if error is None:
                await socket.close()
            else:
                await socket.send_json(sockets.error_message(error))
                await sockets.close(socket, error)


async def _terms(voice: str, query: Fields, service: Service) -> Terms:
    runtime, warnings = service.kit.runtime, query.warnings
    query.skip(*sockets.KEY_FIELDS)
    format, options = request.read_format(query), request.speech_options(voice, query)
    longest = service.settings.max_idle_seconds
    idle = query.number("inactivity_timeout")
    if idle is not None and not idle > 0:
        raise query.refusal("inactivity_timeout", "a positive number of seconds")
    if idle is not None and idle > longest:
        name = variable("max_idle_seconds")
        warnings.add(f"inactivity_timeout was held to {longest:g} s ({name}).")
    from_start, has_sentences = query.flag("sync_alignment"), query.flag("auto_mode")
    options = await service.kit.bridge.acall(request.resolve(runtime, options, warnings))
    with spelled(request.SPELLINGS):
        await service.kit.bridge.acall(runtime.check_speech(options))
    idle = min(idle or longest, longest)
    return Terms(options, format, idle, from_start, has_sentences, tuple(request.unread(query)))
