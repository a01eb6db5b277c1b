"""The opening of a WebSocket: its key, its subprotocol, and its refusal."""

from contextlib import suppress
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.websockets import WebSocket, WebSocketDisconnect

from speechkit.core.errors import code_of
from speechkit.server.error_replies import error_response, openai_error

PROTOCOL = "realtime"
KEY_PROTOCOL = "openai-insecure-api-key."
"""A browser can set no header, so it offers the key as a subprotocol."""
CLOSE_CODES = {
    "timeout": 1000, "unauthorized": 1008, "forbidden": 1008, "not_found": 1008,
    "overloaded": 1013, "unavailable": 1013,
}  # fmt: skip


def offered_protocols(headers: Headers) -> list[str]:
    offers = headers.getlist("sec-websocket-protocol")
    return [name.strip() for offer in offers for name in offer.split(",")]


def offered_keys(headers: Headers) -> list[str]:
    names = [name for name in offered_protocols(headers) if name.startswith(KEY_PROTOCOL)]
    keys = [name.removeprefix(KEY_PROTOCOL) for name in names[:1]]
    return [*keys, *(unquote(key, "latin-1") for key in keys)]


async def accept(socket: WebSocket) -> None:
    offered = offered_protocols(socket.headers)  # A browser gives up unless one is taken.
    await socket.accept(PROTOCOL if PROTOCOL in offered else next(iter(offered), None))


async def close(socket: WebSocket, error: Exception) -> None:
    with suppress(RuntimeError, WebSocketDisconnect):  # It may have closed already.
        await socket.close(CLOSE_CODES.get(code_of(error), 1011), code_of(error))


async def refuse(socket: WebSocket, error: Exception) -> None:
    """With an HTTP status. A browser hides that, so a page that may call gets an event."""
    can_answer = "websocket.http.response" in socket.scope.get("extensions", {})
    is_forbidden = code_of(error) == "forbidden"
    with suppress(WebSocketDisconnect):
        if can_answer and (is_forbidden or "origin" not in socket.headers):
            await socket.send_denial_response(error_response(error, "/v1/"))
            return
        if not is_forbidden:
            await accept(socket)
            await socket.send_json({"type": "error", "event_id": "event_0", **openai_error(error)})
        await close(socket, error)
