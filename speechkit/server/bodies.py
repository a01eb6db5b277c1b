"""Request bodies, read by their content and not by their label."""

import io
import math
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from speechkit.core.errors import InvalidRequestError, TooLargeError
from speechkit.core.request_work import outlasting_work
from speechkit.core.settings import Settings, variable
from speechkit.wire.json_reader import parse_json

MAX_FIELD_BYTES = 16 * 2**20
"""A reference clip comes as a text field, which Starlette would cap at 1 MiB."""
BYTES_PER_CHARACTER = 12
"""JSON may write a character as two escapes."""
OTHER_FIELDS_BYTES = 2**20


class UploadRoute(APIRoute):
    """A route whose form has a file."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with outlasting_work():  # The form's files are closed next.
            await super().handle(scope, receive, send)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_upload(request: Request) -> Response:
            # It can hold no file, and Starlette before 1.0 reads any number of its fields.
            kind = request.headers.get("content-type", "").partition(";")[0]
            if kind.strip().lower() == "application/x-www-form-urlencoded":
                raise InvalidRequestError("Send the recording as a file, in multipart/form-data.")
            await request.form(max_part_size=MAX_FIELD_BYTES)  # The request keeps it.
            return await handle(request)

        return handle if self.body_field is None else handle_upload


async def read_body(request: Request, most: float = math.inf) -> bytes:
    """Read the body, but stop once there are more than `most` bytes."""
    # Not `request.body()`, which would keep a copy for as long as the reply streams.
    body = io.BytesIO()  # Its value is not a copy, as joined chunks would be.
    async for chunk in request.stream():
        body.write(chunk)
        if body.tell() > most:
            break
    return body.getvalue()


async def read_text_body(request: Request, settings: Settings) -> bytes:
    """Read a body that can hold no audio, and so need not be as large as an upload."""
    most = BYTES_PER_CHARACTER * max(settings.max_stream_characters, settings.max_text_characters)
    room = most + OTHER_FIELDS_BYTES
    if len(body := await read_body(request, room)) > room:
        raise TooLargeError(
            f"The body is over {most:,} bytes, which no text needs "
            f"({variable('max_stream_characters')})."
        )
    return body


async def read_json(request: Request, settings: Settings) -> Any:
    """The value of a JSON body that holds no audio."""
    return await parse_json(await read_text_body(request, settings), settings)


def openapi_body(model: type[BaseModel], *binary_types: str) -> dict[str, Any]:
    """OpenAPI's description of the body, for a route that reads it itself."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    content |= {name: {"schema": {"type": "string", "format": "binary"}} for name in binary_types}
    return {"requestBody": {"required": True, "content": content}}
