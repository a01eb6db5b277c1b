"""Errors as each kind of client expects them."""

from typing import Any

from starlette.responses import JSONResponse, PlainTextResponse, Response

from speechkit.core.errors import (
    InvalidRequestError,
    SpeechKitError,
    code_of,
    describe,
    log_unexpected,
)
from speechkit.server.policies import ErrorDialect

RETRY_AFTER_SECONDS = {429: 1, 503: 5}
STATUS_BY_CODE = {
    "invalid_request": 400,
    "limit_exceeded": 400,
    "unsupported": 400,  # Not 501, which OpenAI's client would try again.
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "timeout": 408,
    "conflict": 409,
    "too_large": 413,
    "no_audio": 422,
    "overloaded": 429,
    "unavailable": 503,
}


class RefusedError(SpeechKitError):
    """The server's own refusal of a request."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, code=code)


def status_of(error: Exception) -> int:
    """The realtime protocol has codes of its own for a caller's faults."""
    return STATUS_BY_CODE.get(
        code_of(error), 400 if isinstance(error, InvalidRequestError) else 500
    )


def openai_error(error: Exception) -> dict[str, Any]:
    log_unexpected(error)
    status = status_of(error)
    kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "server_error")
    param = getattr(error, "param", None)
    body = {"message": describe(error), "type": kind, "param": param, "code": code_of(error)}
    return {"error": body}


def error_response(error: Exception, dialect: ErrorDialect, status: int | None = None) -> Response:
    status = status or status_of(error)
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    if status in RETRY_AFTER_SECONDS:
        headers["retry-after"] = str(RETRY_AFTER_SECONDS[status])
    if dialect == "elevenlabs":
        detail = openai_error(error)["error"]
        return JSONResponse({"detail": detail | {"status": detail["code"]}}, status, headers)
    if dialect == "openai":
        return JSONResponse(openai_error(error), status, headers)
    log_unexpected(error)
    if dialect == "hfendpoints":
        is_field_at_fault = status == 400 and getattr(error, "param", None) is not None
        return PlainTextResponse(describe(error), 403 if is_field_at_fault else status, headers)
    return JSONResponse({"error": describe(error)}, status, headers)
