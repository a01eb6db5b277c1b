"""The opening of a WebSocket: its key, its subprotocol, and its refusal."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.websockets import WebSocket, WebSocketDisconnect

from speechkit.core.errors import InvalidRequestError, code_of
from speechkit.server.error_replies import error_response, openai_error
from speechkit.server.policies import policy_of

PROTOCOL = "realtime"
KEY_PROTOCOL = "openai-insecure-api-key."
"""A browser can set no header, so it offers the key as a subprotocol."""
KEY_HEADER = "xi-api-key"
KEY_FIELDS = (KEY_HEADER, "xi_api_key", "authorization", "single_use_token")
"""Where ElevenLabs' clients put a key, in a socket's query or its first message."""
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


def keys_in(fields: Mapping[str, object]) -> list[str]:
    """The keys among a query's or a message's fields, as a header would hold them."""
    values = (value for name in KEY_FIELDS if isinstance(value := fields.get(name), str))
    keys = (re.sub(r"(?i)\Abearer ", "", value).strip() for value in values)
    return [key.encode(errors="replace").decode("latin-1") for key in keys if key]


def error_message(error: Exception) -> dict[str, Any]:
    """An error as a message of ElevenLabs' protocol."""
    body = openai_error(error)["error"]
    named = {"param": body["param"]} if body["param"] else {}
    return {"error": body["code"], "message": body["message"], "code": _close_code(error), **named}


async def accept(socket: WebSocket) -> None:
    offered = offered_protocols(socket.headers)  # A browser gives up unless one is taken.
    await socket.accept(PROTOCOL if PROTOCOL in offered else next(iter(offered), None))


async def close(socket: WebSocket, error: Exception) -> None:
    with suppress(RuntimeError, WebSocketDisconnect):  # It may have closed already.
        await socket.close(_close_code(error), code_of(error))


def _close_code(error: Exception) -> int:
    return CLOSE_CODES.get(code_of(error), 1008 if isinstance(error, InvalidRequestError) else 1011)


async def refuse(socket: WebSocket, error: Exception) -> None:
    """Refuse with an HTTP status. A browser hides that, so a page that may call gets an event."""
    can_answer = "websocket.http.response" in socket.scope.get("extensions", {})
    is_forbidden = code_of(error) == "forbidden"
    is_for_text = policy_of(socket.scope).has_text_sockets
    with suppress(WebSocketDisconnect):
        if can_answer and (is_forbidden or "origin" not in socket.headers):
            await socket.send_denial_response(
                error_response(error, "elevenlabs" if is_for_text else "openai")
            )
            return
        if not is_forbidden:
            await accept(socket)
            event = {"type": "error", "event_id": "event_0"}
            await socket.send_json(
                error_message(error) if is_for_text else event | openai_error(error)
            )
        await close(socket, error)
