"""Pieces of replies that several routes share."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import orjson
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from speechkit.core.errors import EngineError
from speechkit.core.options import MAX_NEW_TOKENS
from speechkit.core.speech import Check
from speechkit.server.error_replies import openai_error
from speechkit.server.service import Service
from speechkit.speak.result import SpeechReport

MAX_WARNING_HEADER = 2000


def require_all_words(report: SpeechReport, max_new_tokens: int = MAX_NEW_TOKENS) -> None:
    """Many clients show only a reply's audio, so one that lost words must fail.

    A request that lowers `max_new_tokens` has asked for the cut.
    """
    if report.lost_words and max_new_tokens >= MAX_NEW_TOKENS:
        told = " ".join(report.warnings)[-MAX_WARNING_HEADER:]
        raise EngineError("Part of the text was not spoken", quoting=told)


def outcome_headers(warnings: Sequence[str], finish_reason: str | None = None) -> dict[str, str]:
    """Headers with the warnings and the finish reason. Escaping keeps a user's text inert."""
    headers = {"x-speechkit-finish-reason": finish_reason} if finish_reason else {}
    kept: list[str] = []
    for warning in warnings:
        if len(json.dumps([*kept, warning])) > MAX_WARNING_HEADER:
            kept.append(f"{len(warnings) - len(kept)} more did not fit this header.")
            break
        kept.append(warning)
    if kept:
        headers["x-speechkit-warnings"] = json.dumps(kept).replace("\x7f", "\\u007f")
    return headers


def speech_headers(warnings: Sequence[str], report: SpeechReport) -> dict[str, str]:
    """The headers of a whole audio file: its outcome, and each part's verification."""
    headers = outcome_headers([*warnings, *report.warnings], report.finish_reason)
    if checks := [part.check for part in report.checked_parts if part.check]:
        listed = ",".join(f"{_score(check)}/{check.tries}" for check in checks)
        if len(listed) > MAX_WARNING_HEADER:
            listed = listed[:MAX_WARNING_HEADER].rpartition(",")[0] + ",..."
        headers["x-speechkit-verification"] = listed
    return headers


def _score(check: Check) -> str:
    return "null" if check.score is None else f"{check.score:.2f}"


def token_usage(prompt: int, generated: int) -> dict[str, Any]:
    return {"input_tokens": prompt, "output_tokens": generated, "total_tokens": prompt + generated}


def event(data: dict[str, Any]) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"


class Streamed(StreamingResponse):
    """Sends a stream whose first chunk is at hand, and closes the stream however that ends."""

    def __init__(
        self,
        first: bytes,
        rest: AsyncGenerator[bytes, None],
        media_type: str,
        headers: dict[str, str],
    ) -> None:
        unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        super().__init__(rest, media_type=media_type, headers=headers | unbuffered)
        self._first = first
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._rest):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": self._first, "more_body": True})
            async for chunk in self._rest:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": b""})


async def with_error_event(
    events: AsyncGenerator[bytes, None], service: Service, breaks: bool = False
) -> AsyncGenerator[bytes, None]:
    """A failure before the first event is raised, to become a status. A later one is an event.

    With `breaks` it is raised after its event too, which breaks the connection.
    """
    async with aclosing(events):
        yield await anext(events)
        try:
            async for item in events:
                yield item
        except Exception as error:
            if not breaks:  # Otherwise the guards count it.
                service.metrics.failed(error)
            yield event({"type": "error", **openai_error(error)})
            if breaks:
                raise
