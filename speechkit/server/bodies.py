"""Request bodies, read by their content and not by their label."""

import asyncio
import json
from typing import Any

from starlette.requests import Request

from speechkit.core.errors import InvalidRequestError

THREAD_ABOVE_BYTES = 2**16


async def read_body(request: Request) -> bytes:
    # Not `request.body()`, which would keep a copy for as long as the reply streams.
    return b"".join([chunk async for chunk in request.stream()])


def starts_as_json(body: bytes) -> bool:
    head = body[:1024]
    return head.decode(json.detect_encoding(head), errors="replace").lstrip().startswith("{")


async def parse_json(body: bytes) -> Any:
    try:
        if len(body) > THREAD_ABOVE_BYTES:
            return await asyncio.to_thread(json.loads, body)
        return json.loads(body)
    except UnicodeDecodeError:
        raise InvalidRequestError("The body is not valid JSON: it is not UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"The body is not valid JSON: {error}") from None
