"""OpenTelemetry spans. While tracing is off they do nothing, and its library is not imported.

A span holds sizes, times, codes and the operator's own names: never text, audio or a key.
"""

import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal, Self, TypeAlias

from speechkit.core.errors import code_of
from speechkit.core.trace_export import tracer_provider

Attributes: TypeAlias = Mapping[str, str | bool | int | float | None]

PREFIX = "speechkit."


class Span:
    """A span that records nothing. Within `with`, a span is the parent of those that start."""

    trace_id: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        pass

    def set(self, **attributes: str | bool | int | float | None) -> None:
        """Set attributes of our own, whose names get PREFIX."""

    def set_standard(self, attributes: Attributes, name: str | None = None) -> None:
        """Set attributes of OpenTelemetry's conventions, and rename the span if given a name."""

    def event(self, name: str) -> None:
        pass

    def fail(self, code: str) -> None:
        pass

    def end(self, time_ns: int | None = None) -> None:
        pass

    def headers(self) -> dict[str, str]:
        """The HTTP headers that carry the trace on to another service."""
        return {}

    def adopt(self) -> None:
        """Be the parent of the spans that this task starts from now on."""


_IDLE = Span()
_current: ContextVar[Span] = ContextVar("span", default=_IDLE)
_tracer: Any = None


class _RecordingSpan(Span):
    def __init__(self, inner: Any) -> None:
        from opentelemetry import trace

        self._inner = inner
        self.context = trace.set_span_in_context(inner)
        self.trace_id = trace.format_trace_id(inner.get_span_context().trace_id)

    def __enter__(self) -> Self:
        self._outer = _current.get()
        self.adopt()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _current.set(self._outer)  # Not by a token: another task may close a generator.
        if isinstance(error, Exception):
            self.fail(code_of(error))  # Its message may quote a user's text.
        elif error is not None:
            self.set(cancelled=True)
        self.end()

    def set(self, **attributes: str | bool | int | float | None) -> None:
        self.set_standard({PREFIX + name: value for name, value in attributes.items()})

    def set_standard(self, attributes: Attributes, name: str | None = None) -> None:
        if self._inner.is_recording():
            self._inner.set_attributes({k: v for k, v in attributes.items() if v is not None})
            if name is not None:
                self._inner.update_name(name)

    def event(self, name: str) -> None:
        if self._inner.is_recording():
            self._inner.add_event(name)

    def fail(self, code: str) -> None:
        from opentelemetry.trace import StatusCode

        if self._inner.is_recording():
            self._inner.set_attribute("error.type", code)
            self._inner.set_status(StatusCode.ERROR)

    def end(self, time_ns: int | None = None) -> None:
        if self._inner.is_recording():
            self._inner.end(time_ns or time.time_ns())

    def headers(self) -> dict[str, str]:
        from opentelemetry import propagate

        propagate.inject(headers := dict[str, str](), self.context)
        return headers

    def adopt(self) -> None:
        _current.set(self)


def start_tracing() -> None:
    """Turn tracing on, if the `OTEL_*` variables or the host program ask for it."""
    global _tracer
    provider = tracer_provider()
    _tracer = provider.get_tracer("speechkit") if provider else None


def is_tracing() -> bool:
    return _tracer is not None


def flush_spans() -> None:
    """Export the pending spans now, since a signal that ends the process skips exit hooks."""
    if _tracer is not None and (flush := getattr(tracer_provider(), "force_flush", None)):
        flush()


def current_span() -> Span:
    return _current.get()


def span(name: str, parent: Span | None = None, kind: Literal["CLIENT"] | None = None) -> Span:
    """Start a span under `parent`, or else under the current span or the host program's."""
    if _tracer is None:
        return _IDLE
    return _start(name, getattr(parent or _current.get(), "context", None), kind or "INTERNAL")


def server_span(name: str, headers: Mapping[str, str]) -> Span:
    """Start a request's span, under its `traceparent` header."""
    if _tracer is None:
        return _IDLE
    from opentelemetry import context, propagate

    return _start(name, propagate.extract(headers, context.get_current()), "SERVER")


def _start(name: str, context: Any, kind: str) -> Span:
    from opentelemetry.trace import SpanKind

    return _RecordingSpan(_tracer.start_span(name, context, SpanKind[kind]))
