"""Where spans go, by the standard `OTEL_*` variables."""

import logging
import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.core.extras import install_advice

logger = logging.getLogger(__name__)

HTTP = "http/protobuf"
EXPORTERS = {HTTP: "http", "grpc": "grpc"}


def otlp_setting(name: str) -> str | None:
    """The variable for traces, or else that for every signal."""
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")


def exporter_names() -> list[str]:
    if os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    listed = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if otlp_setting("ENDPOINT") else "")
    names = [name.strip().lower() for name in listed.split(",")]
    return [name for name in names if name not in ("", "none")]


def tracer_provider() -> Any:
    """The host program's tracer provider, or else our own. None if tracing is off."""
    if trace := sys.modules.get("opentelemetry.trace"):
        provider = trace.get_tracer_provider()
        if not isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
            return provider
    return _own_provider() if exporter_names() else None


@cache
def _own_provider() -> Any:
    """Platforms set these variables for every program, so a fault in them only warns."""
    try:
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import set_tracer_provider

        exporters = list(map(_exporter, exporter_names()))
    except ImportError:
        logger.warning("Tracing is off: OpenTelemetry is not installed. %s", install_advice("otel"))
        return None
    except SetupError as error:
        logger.warning("Tracing is off: %s", error)
        return None
    resource = Resource.create({"service.name": "speechkit"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    set_tracer_provider(provider)  # vLLM writes its spans to the global one.
    return provider


def _exporter(name: str) -> Any:
    if name == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(out=sys.stderr)  # Standard output may be carrying audio.
    if name != "otlp":
        raise SetupError("OTEL_TRACES_EXPORTER must be otlp, console or none.")
    if (kind := EXPORTERS.get(otlp_setting("PROTOCOL") or HTTP)) is None:
        raise SetupError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(EXPORTERS)}.")
    module = import_module(f"opentelemetry.exporter.otlp.proto.{kind}.trace_exporter")
    return module.OTLPSpanExporter()
