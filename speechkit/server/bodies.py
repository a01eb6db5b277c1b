"""Request bodies, read by their content and not by their label."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import Request

from speechkit.core.errors import InvalidRequestError

THREAD_ABOVE_BYTES = 2**16

T = TypeVar("T")


async def parse(size: int, parser: Callable[..., T], *arguments: object) -> T:
    """On a thread if the input is large, so that it holds up no other request."""
    if size > THREAD_ABOVE_BYTES:
        return await asyncio.to_thread(parser, *arguments)
    return parser(*arguments)


async def read_body(request: Request) -> bytes:
    # Not `request.body()`, which would keep a copy for as long as the reply streams.
    return b"".join([chunk async for chunk in request.stream()])


def starts_as_json(body: bytes) -> bool:
    head = body[:1024]
    return head.decode(json.detect_encoding(head), errors="replace").lstrip().startswith("{")


async def parse_json(body: bytes) -> Any:
    try:
        return await parse(len(body), json.loads, body)
    except UnicodeDecodeError:
        raise InvalidRequestError("The body is not valid JSON: it is not UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"The body is not valid JSON: {error}") from None


def openapi_body(model: type[BaseModel], *binary_types: str) -> dict[str, Any]:
    """For a route that reads its body itself."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    content |= {name: {"schema": {"type": "string", "format": "binary"}} for name in binary_types}
    return {"requestBody": {"required": True, "content": content}}
