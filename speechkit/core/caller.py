"""Who the work in hand is for. The server sets these, and they follow its tasks and threads."""

from contextvars import ContextVar

key_name: ContextVar[str | None] = ContextVar("key_name", default=None)
"""That of one of SPEECHKIT_API_KEYS. It owns stored voices, and labels the metrics."""
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
